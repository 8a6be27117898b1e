//! Carries deletes that were committed during a rewrite over to its files.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use arrow_buffer::BooleanBufferBuilder;

use super::Start;
use super::task::{Done, Piece};
use crate::commit::Attempt;
use crate::live_files::{EqualityDeleteGroup, FileTask, PositionDelete};
use crate::read::{LiveRows, positions_of};
use crate::write::write_deletes;
use frazil_base::error::{Result, err};
use frazil_format::manifest::ContentFile;

/// Caches the delete files that were written for one commit, by their inputs, so that a retry does
/// not write them again.
pub(super) struct Carried<'a> {
    files: HashMap<Vec<u8>, Vec<ContentFile>>,
    spill_directory: &'a Path,
}

impl<'a> Carried<'a> {
    pub(super) fn new(spill_directory: &'a Path) -> Self {
        Self { files: HashMap::new(), spill_directory }
    }

    fn once(
        &mut self,
        attempt: &mut Attempt,
        late: (&[FileTask], &[EqualityDeleteGroup]),
        write: impl FnOnce(&Attempt) -> Result<Vec<ContentFile>>,
    ) -> Result<Vec<ContentFile>> {
        let key = postcard::to_stdvec(&late).map_err(|e| err!(Internal, "{e}"))?;
        if !self.files.contains_key(&key) {
            let files = write(attempt)?;
            attempt
                .written
                .extend(files.iter().map(|file| file.path.clone()).collect::<HashSet<_>>());
            self.files.insert(key.clone(), files);
        }
        Ok(self.files[&key].clone())
    }

    /// Writes position deletes for a task's new data files. They remove the rows that the `late`
    /// deletes, committed during the rewrite, removed from its input files.
    pub(super) fn for_rows(
        &mut self,
        attempt: &mut Attempt,
        start: &Start,
        done: &Done,
        late: &Piece,
    ) -> Result<Vec<ContentFile>> {
        if late.groups.is_empty() && late.files.iter().all(|file| file.positions.is_empty()) {
            return Ok(Vec::new());
        }
        let spill_directory = self.spill_directory;
        self.once(attempt, (&late.files, &late.groups), |attempt| {
            let storage = &attempt.table.storage;
            let mut live = BooleanBufferBuilder::new(0);
            let live_rows =
                LiveRows::find(storage, &start.scan, &late.files, &late.groups, spill_directory)?;
            live_rows.live.iter().for_each(|rows| live.append_buffer(rows));
            let deletes = done.origins.follow(storage, &live.finish(), &done.data)?;
            write_deletes(storage, &start.writes[&late.spec_id], deletes)
        })
    }

    /// Merges each deletion vector that a task wrote with the deletes that its data file has
    /// received since, because a data file may have only one vector.
    pub(super) fn for_vectors(
        &mut self,
        attempt: &mut Attempt,
        start: &Start,
        spec_id: i32,
        late: Vec<(FileTask, &ContentFile)>,
    ) -> Result<Vec<ContentFile>> {
        let (mut files, mut data) = (Vec::new(), Vec::new());
        for (mut file, vector) in late {
            file.positions.push(PositionDelete::of(vector, false));
            data.push(ContentFile { path: file.path.clone(), ..vector.clone() });
            files.push(file);
        }
        let spill_directory = self.spill_directory;
        self.once(attempt, (&files, &[]), |attempt| {
            let storage = &attempt.table.storage;
            let live_rows = LiveRows::find(storage, &start.scan, &files, &[], spill_directory)?;
            let deletes = data.iter().zip(live_rows.live.iter().map(|live| positions_of(&!live)));
            write_deletes(storage, &start.writes[&spec_id], deletes.collect())
        })
    }
}
