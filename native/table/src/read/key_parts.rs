//! Divides any number of keys by hash into parts that each fit in memory. The parts spill to disk.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use iceberg::spec::NestedFieldRef;

use super::{Context, looking_ahead};
use crate::live_files::EqualityDeleteFile;
use frazil_base::budget::Share;
use frazil_base::columns::descend_all;
use frazil_base::error::{Result, bail};
use frazil_base::interrupt::check_interrupt;
use frazil_base::row_key::Packed;
use frazil_base::spill::{Segment, Spill};
use frazil_format::row_file::{Batches, RowFile};

/// The hash table of this many keys stays in a processor's cache.
pub(super) const KEYS_PER_PART: u64 = 50_000;
const LEAST_BUFFER: usize = 4 << 10;
const MOST_BUFFER: usize = 64 << 10;

/// A record is 40 bits of row number, 24 of key length, and that key. Rows are numbered through all
/// the files.
const HEADER: usize = 8;
const LENGTH_BITS: u32 = 24;

/// The keys of some delete files or data files, in the order in which they were added.
pub(super) struct Parts {
    pub(super) hasher: RandomState,
    /// For each part, its spilled segments and its buffer of newer records.
    parts: Vec<(Vec<Segment>, Vec<u8>)>,
    /// The number of each file's first row, and last the count of all rows.
    starts: Vec<u64>,
    buffer_bytes: usize,
    spill: Spill,
}

/// Which of `count` equal ranges a hash lies in.
#[inline]
pub(super) fn range_of(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

impl Parts {
    /// Reads the keys of equality delete files. `paths` says where the key lies in `fields`.
    pub(super) fn of_deletes(
        context: &Context,
        files: &[EqualityDeleteFile],
        fields: &[NestedFieldRef],
        paths: &[Vec<usize>],
    ) -> Result<Self> {
        let keys: u64 = files.iter().map(|file| file.records).sum();
        let share = context.plan.budget.of(Share::JoinPart);
        let count = (keys.div_ceil(KEYS_PER_PART) as usize).clamp(1, share / LEAST_BUFFER);
        let mut parts = Self {
            hasher: RandomState::default(),
            parts: vec![Default::default(); count],
            starts: vec![0],
            buffer_bytes: (1 << (share / count).ilog2()).min(MOST_BUFFER),
            spill: Spill::new(context.spill_directory.clone()),
        };
        let expect =
            |file: &EqualityDeleteFile| RowFile::expect(&context.io, &file.path, file.size);
        for file in looking_ahead(files, expect) {
            let open = RowFile::open_deletes(&context.io, &file.path, file.size, file.records)?;
            parts.add(open.rows() as u64, open.read_all(fields)?, paths)?;
        }
        Ok(parts)
    }

    /// Empty parts that divide keys as these do.
    pub(super) fn alike(&self) -> Self {
        Self {
            hasher: self.hasher.clone(),
            parts: vec![Default::default(); self.count()],
            starts: vec![0],
            buffer_bytes: self.buffer_bytes,
            spill: Spill::new(self.spill.directory().into()),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.parts.len()
    }

    /// How many rows the files have.
    pub(super) fn rows(&self) -> u64 {
        self.starts.last().copied().unwrap_or_default()
    }

    /// Adds the keys of the next file. `rows` is the file's total row count.
    pub(super) fn add(
        &mut self,
        rows: u64,
        mut batches: Batches,
        paths: &[Vec<usize>],
    ) -> Result<()> {
        let start = self.rows();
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
                let part = range_of(self.hasher.hash_one(key), self.count());
                let (spilled, buffer) = &mut self.parts[part];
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
    pub(super) fn drain(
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
