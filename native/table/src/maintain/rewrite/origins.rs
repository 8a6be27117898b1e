//! Where each rewritten row came from, so that a delete of the old row can reach the new one.
//!
//! The input's rows are numbered consecutively across its files. For every batch that is written,
//! one compressed frame holds each row's output partition and its input number, delta-encoded.

use arrow_buffer::BooleanBuffer;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::write::Rewriter;
use frazil_base::error::{Result, bail, err};
use frazil_format::manifest::ContentFile;
use frazil_io::storage::Storage;

const FILE_BYTES: usize = 4 << 20;
/// At most this many bytes of frames travel in a task's result. More go into a file.
const TAIL_BYTES: usize = 64 << 10;

/// A task's frames: those in temporary files beside the data, which the commit deletes, followed by
/// those in `tail`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Origins {
    pub(super) files: Vec<String>,
    tail: Vec<u8>,
}

/// Each row's partition, and the deltas of the row numbers. The partitions are left out if all are
/// zero.
type Frame = (Vec<u32>, Vec<i64>);

#[derive(Default)]
pub(super) struct Recorder {
    origins: Origins,
    last: i64,
}

fn damaged(cause: impl std::fmt::Display) -> frazil_base::error::Error {
    err!(Corrupt, "the origins of rewritten rows are damaged: {cause}")
}

impl Recorder {
    pub(super) fn add(
        &mut self,
        numbers: &[i64],
        mut partitions: Vec<u32>,
        writer: &mut Rewriter,
    ) -> Result<()> {
        if partitions.iter().all(|partition| *partition == 0) {
            partitions.clear();
        }
        let steps =
            numbers.iter().map(|number| number - std::mem::replace(&mut self.last, *number));
        let frame: Frame = (partitions, steps.collect());
        let frame = zstd::bulk::compress(&postcard::to_stdvec(&frame).map_err(damaged)?, 1)
            .map_err(damaged)?;
        self.origins.tail.extend((frame.len() as u32).to_le_bytes());
        self.origins.tail.extend(frame);
        self.store(FILE_BYTES, writer)
    }

    fn store(&mut self, above: usize, writer: &mut Rewriter) -> Result<()> {
        let Origins { files, tail } = &mut self.origins;
        if tail.len() > above {
            tail.extend(crc32fast::hash(tail).to_le_bytes());
            files.push(writer.write_aside("-origins.tmp", tail)?);
            tail.clear();
        }
        Ok(())
    }

    pub(super) fn finish(mut self, writer: &mut Rewriter) -> Result<Origins> {
        self.store(TAIL_BYTES, writer).map(|()| self.origins)
    }
}

impl Origins {
    /// The positions, in each new data file that has any, of the input rows that are not `live`.
    pub(super) fn follow<'a>(
        &self,
        storage: &Storage,
        live: &BooleanBuffer,
        data: &'a [Vec<ContentFile>],
    ) -> Result<Vec<(&'a ContentFile, RoaringTreemap)>> {
        // By partition: how many rows it has had, and which of those are dead.
        let (mut lanes, mut number) = (vec![(0, RoaringTreemap::new()); data.len()], 0);
        let mut read = |mut frames: &[u8]| {
            while let Some((length, rest)) = frames.split_first_chunk() {
                let frame;
                (frame, frames) = (rest.split_at_checked(u32::from_le_bytes(*length) as usize))
                    .ok_or_else(|| damaged("they end early"))?;
                let frame = zstd::decode_all(frame).map_err(damaged)?;
                let (partitions, steps): Frame = postcard::from_bytes(&frame).map_err(damaged)?;
                for (row, step) in steps.into_iter().enumerate() {
                    number += step;
                    let (count, dead) =
                        &mut lanes[partitions.get(row).map_or(0, |at| *at as usize)];
                    if !live.value(number as usize) {
                        dead.insert(*count);
                    }
                    *count += 1;
                }
            }
            Ok::<_, frazil_base::error::Error>(())
        };
        for (location, content) in
            self.files.iter().zip(storage.read_each(self.files.iter().map(String::as_str)))
        {
            let content = content?;
            let checked = content
                .split_last_chunk()
                .filter(|(frames, sum)| crc32fast::hash(frames) == u32::from_le_bytes(**sum));
            read(checked.ok_or_else(|| damaged(location))?.0)?;
        }
        read(&self.tail)?;

        let mut deletes = Vec::new();
        for (files, (count, dead)) in data.iter().zip(lanes) {
            let (mut dead, mut start) = (dead.into_iter().peekable(), 0);
            for file in files {
                let end = start + file.records as u64;
                let own = std::iter::from_fn(|| dead.next_if(|row| *row < end));
                let positions: RoaringTreemap = own.map(|row| row - start).collect();
                deletes.extend((!positions.is_empty()).then_some((file, positions)));
                start = end;
            }
            if start != count {
                bail!(
                    Internal,
                    "{start} rows were rewritten, and the origins of {count} are known"
                );
            }
        }
        Ok(deletes)
    }
}
