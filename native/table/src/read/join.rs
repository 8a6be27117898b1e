//! Applies any number of equality deletes to any number of files, in linear time and fixed memory.
//!
//! This is a partitioned hash join. The keys of the deletes and of the data are divided by hash
//! into parts, which spill to disk. Each part of the deletes is then small enough for a hash table.

use std::hash::BuildHasher;
use std::ops::Range;
use std::path::Path;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use foldhash::fast::RandomState;

use super::{Context, looking_ahead};
use crate::live_files::{EqualityDeleteFile, FileTask};
use frazil_base::budget::Share;
use frazil_base::columns::descend_all;
use frazil_base::error::{Result, bail};
use frazil_base::intern::Interner;
use frazil_base::interrupt::check_interrupt;
use frazil_base::row_key::Packed;
use frazil_base::schema::positions;
use frazil_base::spill::{Segment, Spill};
use frazil_format::parquet::read::{Batches, ParquetFile};

/// The hash table of this many keys stays in a processor's cache.
const KEYS_PER_PART: u64 = 50_000;
const LEAST_BUFFER: usize = 4 << 10;
const MOST_BUFFER: usize = 64 << 10;

/// A record is 40 bits of row number, 24 of key length, and that key. Rows are numbered through all
/// the files of their side.
const HEADER: usize = 8;
const LENGTH_BITS: u32 = 24;

/// The keys of one side of the join: the deletes or the data.
struct Parts {
    hasher: RandomState,
    /// For each part, its spilled segments and its buffer of newer records.
    parts: Vec<(Vec<Segment>, Vec<u8>)>,
    /// The number of each file's first row, and last the count of all rows.
    starts: Vec<u64>,
    buffer_bytes: usize,
    spill: Spill,
}

impl Parts {
    /// Adds the keys of the next file. `rows` is the file's total row count.
    fn add(&mut self, rows: u64, mut batches: Batches, paths: &[Vec<usize>]) -> Result<()> {
        let start = self.starts.last().copied().unwrap_or_default();
        self.starts.push(start + rows);
        let mut packed = Packed::default();
        while let Some(batch) = batches.next_batch()? {
            check_interrupt()?;
            packed.fill_all(&descend_all(&batch.columns, paths)?)?;
            for (range, position) in packed.ranges().zip(batch.positions) {
                let key = &packed.data()[range];
                if key.len() >> LENGTH_BITS > 0 {
                    bail!(
                        Unsupported,
                        "equality deletes cannot be joined on a key of {} bytes",
                        key.len()
                    );
                }
                let part = (u128::from(self.hasher.hash_one(key)) * self.parts.len() as u128) >> 64;
                let (spilled, buffer) = &mut self.parts[part as usize];
                if buffer.len() + HEADER + key.len() > self.buffer_bytes {
                    spilled.push(self.spill.append(buffer)?);
                    buffer.clear();
                }
                let header = (start + position as u64) << LENGTH_BITS | key.len() as u64;
                buffer.extend_from_slice(&header.to_le_bytes());
                buffer.extend_from_slice(key);
            }
        }
        Ok(())
    }

    /// Calls `visit` for each record of a part, in order, with a buffer, the key's range in that
    /// buffer, the file's number and the row's position.
    fn drain(
        &mut self,
        part: usize,
        mut visit: impl FnMut(&[u8], Range<usize>, usize, usize),
    ) -> Result<()> {
        let mut file = 0;
        let mut records = |bytes: &[u8]| {
            let mut at = 0;
            while let Some(header) = bytes[at..].first_chunk() {
                let header = u64::from_le_bytes(*header);
                let key = at + HEADER..at + HEADER + (header % (1 << LENGTH_BITS)) as usize;
                at = key.end;
                let row = header >> LENGTH_BITS;
                if row >= self.starts[file + 1] {
                    file = self.starts.partition_point(|start| *start <= row) - 1;
                }
                visit(bytes, key, file, (row - self.starts[file]) as usize);
            }
        };
        let ((spilled, newest), mut bytes) = (std::mem::take(&mut self.parts[part]), Vec::new());
        for segment in spilled {
            bytes.clear();
            self.spill.read(segment, &mut bytes)?;
            records(&bytes);
        }
        records(&newest);
        Ok(())
    }
}

/// Clears, in the `live` rows of each task, those that one group of equality deletes removes.
pub(super) fn apply(
    context: &Context,
    number: usize,
    tasks: &[FileTask],
    live: &mut [BooleanBufferBuilder],
    spill_directory: &Path,
) -> Result<()> {
    let group = &context.groups[number];
    let members: Vec<_> =
        (0..).zip(tasks).filter(|(_, task)| task.groups.contains(&number)).collect();
    let oldest = members.iter().map(|(_, task)| task.sequence).min().unwrap_or(i64::MAX);
    let files = &group.files[group.files.partition_point(|file| file.sequence <= oldest)..];
    let fields = group.fields()?;
    let paths = positions(&fields, &group.ids);

    let (keys, share) = (
        files.iter().map(|file| file.records).sum::<u64>(),
        context.plan.budget.of(Share::JoinPart),
    );
    let count = (keys.div_ceil(KEYS_PER_PART) as usize).clamp(1, share / LEAST_BUFFER);
    let hasher = RandomState::default();
    let [mut deletes, mut rows] = [(); 2].map(|()| Parts {
        hasher: hasher.clone(),
        parts: vec![Default::default(); count],
        starts: vec![0],
        buffer_bytes: (1 << (share / count).ilog2()).min(MOST_BUFFER),
        spill: Spill::new(spill_directory.into()),
    });
    let expect =
        |file: &EqualityDeleteFile| ParquetFile::expect(&context.io, &file.path, file.size);
    for file in looking_ahead(files, expect) {
        let open = ParquetFile::open(&context.io, &file.path, file.size, file.records, false)?;
        deletes.add(file.records, open.read_all(&fields)?, &paths)?;
    }
    let expect =
        |(_, task): &(_, &FileTask)| ParquetFile::expect(&context.io, &task.path, task.size);
    for (at, task) in looking_ahead(&members, expect) {
        let wanted: BooleanBuffer = BooleanBufferBuilder::finish_cloned(&live[*at]);
        rows.add(
            task.records,
            context.open(task)?.read(&fields, &task.constants, wanted)?,
            &paths,
        )?;
    }

    for part in 0..count {
        check_interrupt()?;
        let mut numbers =
            Interner::with_capacity((keys / count as u64).min(2 * KEYS_PER_PART) as usize);
        // The highest sequence number that deletes each key. Files are in ascending order, so the
        // last one wins.
        let mut deleted_at = Vec::new();
        deletes.drain(part, |bytes, key, file, _| {
            match deleted_at.get_mut(numbers.intern(bytes, key) as usize) {
                Some(sequence) => *sequence = files[file].sequence,
                None => deleted_at.push(files[file].sequence),
            }
        })?;
        rows.drain(part, |bytes, key, member, position| {
            let (at, task) = members[member];
            if numbers.get(bytes, key).is_some_and(|key| deleted_at[key as usize] > task.sequence) {
                live[at].set_bit(position, false);
            }
        })?;
    }
    Ok(())
}
