//! Applies any number of equality deletes to any number of files, in linear time and fixed memory.
//!
//! This is a partitioned hash join. The keys of the deletes and of the data are divided by hash
//! into parts, which spill to disk. Each part of the deletes is then small enough for a hash table.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::key_parts::{KEYS_PER_PART, Parts};
use super::{Context, looking_ahead};
use crate::live_files::FileTask;
use frazil_base::error::Result;
use frazil_base::intern::Interner;
use frazil_base::interrupt::check_interrupt;
use frazil_base::schema::positions;
use frazil_format::row_file::RowFile;

/// Clears, in the `live` rows of each task, those that one group of equality deletes removes.
pub(super) fn apply(
    context: &Context,
    number: usize,
    tasks: &[FileTask],
    live: &mut [BooleanBufferBuilder],
) -> Result<()> {
    let group = &context.groups[number];
    let members: Vec<_> =
        (0..).zip(tasks).filter(|(_, task)| task.groups.contains(&number)).collect();
    let oldest = members.iter().map(|(_, task)| task.sequence).min().unwrap_or(i64::MAX);
    let files = &group.files[group.files.partition_point(|file| file.sequence <= oldest)..];
    let fields = group.fields()?;
    let paths = positions(&fields, &group.ids);

    let mut deletes = Parts::of_deletes(context, files, &fields, &paths)?;
    let (mut rows, keys, count) = (deletes.alike(), deletes.rows(), deletes.count());
    let expect = |(_, task): &(_, &FileTask)| RowFile::expect(&context.io, &task.path, task.size);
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
