//! The local engine: threads that each take a piece, parse it and write it, and then one commit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use arrow_array::ArrayRef;

use super::feed::{Feed, Piece};
use super::file_change_detector::Candidate;
use super::lanes::Lanes;
use super::pace::Pace;
use super::{Mode, Observer, Rows, Run, Work};
use crate::files::Input;
use crate::load_progress::{
    LoadProgress, OVERTAKEN, ProgressUpdate, SourcePosition, open_committer,
};
use frazil_base::error::{Error, ErrorKind, Result, bail, err};
use frazil_catalog::TableHandle;

/// What the snapshots of the local engine say of their writer.
pub(super) fn summary() -> BTreeMap<String, String> {
    let entries = [("engine-name", "frazil"), ("engine-version", frazil_base::VERSION)];
    entries.map(|(key, value)| (key.into(), value.into())).into()
}

/// Runs `work` on so many threads, and gives each its number.
fn on_threads<T: Send>(count: usize, lanes: &Lanes, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    struct Guard<'a>(&'a Lanes);
    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            self.0.has_failed.fetch_or(std::thread::panicking(), Ordering::Relaxed);
        }
    }
    let guarded = &|number| {
        let _guard = Guard(lanes);
        work(number)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..count).map(|number| scope.spawn(move || guarded(number))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// The rows between two commits.
struct Epoch<'a, 'b> {
    rows: &'a Rows,
    feed: Mutex<&'a mut Feed<'b>>,
    lanes: &'a Lanes,
    pace: &'a Pace,
    due: Option<Instant>,
    observer: &'a dyn Observer,
}

impl Epoch<'_, '_> {
    /// Writes pieces until none is left. `number` tracks the current piece, for ordering errors.
    fn work(&self, thread: usize, number: &mut u64) -> Result<()> {
        let write = |number, columns: Vec<ArrayRef>| {
            self.pace.pay(&columns).and_then(|()| self.lanes.write(thread, number, &columns))
        };
        let goes_on = || !self.lanes.has_failed.load(Ordering::Relaxed);
        while goes_on() {
            let mut feed = self.feed.lock().unwrap_or_else(PoisonError::into_inner);
            *number = feed.count;
            let is_due =
                self.due.is_some_and(|due| Instant::now() >= due || self.observer.is_stopping());
            let Some(piece) = feed.next(is_due)? else { break };
            feed.count += 1;
            drop(feed);
            match (piece, self.rows) {
                (Piece::Chunk(part, chunk), Rows::Files { plan, .. }) => {
                    write(*number, plan.decode(part, &chunk, &|| Ok(0))?)?
                }
                (Piece::Chunk(..), Rows::Table { .. }) => bail!(Internal, "a table has no text"),
                (Piece::Rows(columns), _) => write(*number, columns)?,
                (Piece::Stream(stream), _) => {
                    while goes_on()
                        && let Some(columns) = stream.next(self.observer)?
                    {
                        write(*number, columns)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs the threads. If several fail, it returns the error that comes first in the input.
    fn run(&self, threads: usize) -> Result<()> {
        let failures = on_threads(threads, self.lanes, |thread| {
            let mut number = 0;
            let error = self.work(thread, &mut number).err()?;
            self.lanes.has_failed.store(true, Ordering::Relaxed);
            Some((error.kind() == ErrorKind::Interrupted, number, error))
        });
        failures
            .into_iter()
            .flatten()
            .min_by_key(|(is_echo, number, _)| (*is_echo, *number))
            .map_or(Ok(()), |(.., error)| Err(error))
    }
}

impl Run {
    /// Does the work on this many threads. Unless the job follows its source, that is one commit.
    /// Returns false if a job that follows must try again later.
    pub fn work(&mut self, work: Work, threads: usize, observer: &dyn Observer) -> Result<bool> {
        let result = self.work_locally(work, threads.max(1), observer);
        Ok(self.or_later(result, observer)?.is_some())
    }

    fn work_locally(&mut self, work: Work, threads: usize, observer: &dyn Observer) -> Result<()> {
        let table = self.target(&work, self.job.follow.is_none() || work.replaces())?;
        self.write_locally(work, table.clone(), threads, observer).inspect_err(|error| {
            if error.kind() != frazil_base::error::ErrorKind::CommitStateUnknown {
                table.abandon();
            }
        })
    }

    fn write_locally(
        &mut self,
        mut work: Work,
        table: frazil_catalog::TableHandle,
        threads: usize,
        observer: &dyn Observer,
    ) -> Result<()> {
        let follows = self.job.follow.is_some();
        let is_plain = work.mode == Mode::Append && !work.is_replay;
        let lanes = match self.lanes.take().filter(|lanes| is_plain && lanes.fit(&work, threads)) {
            Some(lanes) => lanes,
            None => Lanes::new(
                &work,
                &table,
                work.write_plan(&table)?,
                threads,
                follows,
                &self.job.spill_directory,
            )?,
        };
        let pace = Pace::new(lanes.plan.routing()?.rate_limit);
        let (is_ordered, spill) = (!work.keys.is_empty(), self.job.spill_directory.clone());
        let mut feed = Feed::new(&work.rows, is_ordered, pace.chunk_bytes(), &spill, observer);
        loop {
            // A replay commits only at its end, the one position that the `dirty.table` has
            // recorded.
            let due = self
                .job
                .follow
                .filter(|_| !work.is_replay)
                .map(|interval| Instant::now() + interval);
            feed.count = 0;
            Epoch {
                rows: &work.rows,
                feed: Mutex::new(&mut feed),
                lanes: &lanes,
                pace: &pace,
                due,
                observer,
            }
            .run(threads)?;
            let moved = feed.take_moved();
            if let Rows::Files { plan, storage, .. } = &work.rows {
                let inputs = moved.iter().map(|(at, _)| &plan.parts[*at].input);
                Input::check_remote(
                    &Vec::from_iter(inputs.filter(|it| !it.found.is_local())),
                    storage,
                )?;
                // A log may have been emptied and filled again under the reader.
                for (at, entry) in &moved {
                    let input = &plan.parts[*at].input;
                    let SourcePosition::File(seen) = entry.reached else { continue };
                    self.unended
                        .extend((seen.is_done && seen.has_rest).then(|| input.name.clone()));
                    // These files are reopened for each range, so check that they were not
                    // replaced.
                    if plan.parts[*at].is_parquet() && input.found.is_local() {
                        input.check(storage).map_err(|error| input.naming(error))?;
                    }
                    let file = Candidate { input: input.clone(), is_stream: false };
                    if input.found.is_local()
                        && storage
                            .look_at(&input.found.location)?
                            .is_some_and(|now| now.inode == seen.inode && now != input.found)
                        && file.mark(storage, seen.size).ok() != Some(seen.mark)
                    {
                        return Err(input.naming(err!(Corrupt, "it changed while it was read")));
                    }
                }
                work.progress.entries = moved.into_iter().map(|(_, entry)| entry).collect();
            }
            // Nothing was read if the new bytes are only the start of a record.
            if follows && feed.count == 0 && matches!(work.rows, Rows::Files { .. }) {
                break;
            }
            self.commit(&table, &lanes, &work.progress, observer)?;
            if feed.is_exhausted() || observer.is_stopping() {
                break;
            }
            let load_progress = LoadProgress::of(&table.load()?, &work.sink.branch)?;
            if !feed.stamp(&load_progress.entries) {
                bail!(CommitFailed, "{OVERTAKEN}");
            }
            work.progress.forgotten.clear();
        }
        self.lanes = Some(lanes).filter(|_| is_plain && follows);
        Ok(())
    }

    fn commit(
        &mut self,
        table: &TableHandle,
        lanes: &Lanes,
        update: &ProgressUpdate,
        observer: &dyn Observer,
    ) -> Result<()> {
        let (mut pending, mut failure) = (Vec::new(), None::<Error>);
        for flushed in on_threads(lanes.len(), lanes, |number| lanes.flush(number)) {
            flushed.map_or_else(|error| failure = Some(error), |bytes| pending.extend(bytes));
        }
        let (pending, mut plan) =
            (Vec::from_iter(pending.iter().map(Vec::as_slice)), lanes.plan.clone());
        plan.options.progress = Some(update.to_text()?);

        let (mut committer, before) = (
            open_committer(
                table.clone(),
                plan.into(),
                summary(),
                self.job.spill_directory.clone(),
            )?,
            self.record_counts.dirty,
        );
        let was_sent = failure.is_none();
        match failure.map_or_else(|| committer.commit_after(&pending, &mut self.record_counts), Err)
        {
            Ok(committed) => {
                if committed.snapshots == 0 && table.is_staged() {
                    table.publish()?;
                }
                observer.committed(committed, self.record_counts.dirty - before);
                Ok(())
            }
            Err(error) => {
                if !was_sent
                    || matches!(
                        error.kind(),
                        ErrorKind::CommitFailed | ErrorKind::InvalidData | ErrorKind::AlreadyExists
                    )
                {
                    // A failed cleanup only leaves orphan files, so the commit's error is reported.
                    drop(committer.discard(&pending));
                }
                Err(error)
            }
        }
    }
}
