//! Cuts files into byte ranges, and packs those into splits of similar cost.

use std::collections::VecDeque;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::split::{SplitEncoder, Work};
use crate::live_files::{EqualityDeleteGroup, FileTask};
use frazil_base::definition::PartitionField;
use frazil_base::error::Result;
use frazil_base::options::read::ReadOptions;
use frazil_base::value::Value;

/// A scan is not spread over more tasks by making splits smaller than this.
const MIN_SPLIT_BYTES: u64 = 16 << 20;

/// How many readers the driver has.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Sizing {
    /// Splits shrink to give each reader one, and a changelog has at most this many key ranges.
    pub parallelism: u32,
}

/// The splits of a read.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Planned {
    /// In the order in which they are best read.
    pub splits: Vec<PlannedSplit>,
    /// How many data files the splits read.
    pub files: usize,
    /// Whether no deletes apply, so that the splits' row counts add up to what an unfiltered read
    /// returns.
    pub exact: bool,
    /// The partition fields that have one value in each split, if the read asks for that.
    pub grouping: Vec<PartitionField>,
}

/// One split, and what a driver needs to schedule it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct PlannedSplit {
    /// What the reader needs, as versioned bytes, once these are joined. Splits share the pieces
    /// that list their equality deletes.
    #[serde(skip)]
    pub pieces: Vec<Bytes>,
    /// About how many rows it has, before deletes and filters.
    pub rows: u64,
    /// How many bytes of data files it has.
    pub bytes: u64,
    /// In a changelog, its key range. One reader must read a range's splits in order.
    pub bucket: Option<u32>,
    /// The least time in the `watermark-column`, in milliseconds.
    pub watermark: Option<i64>,
    /// Its value of each field of the [grouping](Planned::grouping).
    pub key: Vec<Option<Encoded>>,
}

/// A value in Iceberg's single-value serialization, in Base64.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Encoded(String);

impl From<&Value> for Encoded {
    fn from(value: &Value) -> Self {
        Self(BASE64_STANDARD.encode(value.to_bytes()))
    }
}

/// A whole file, where its row groups start, and its watermark.
pub(super) struct Packable {
    pub(super) task: FileTask,
    pub(super) offsets: Vec<i64>,
    pub(super) watermark: Option<i64>,
    /// Only files with the same key share a split.
    pub(super) key: Vec<Option<Encoded>>,
}

pub(super) fn target_size(options: &ReadOptions) -> u64 {
    options.split_size.map_or(128 << 20, |size| size.0 as u64)
}

pub(super) fn pack(
    mut files: Vec<Packable>,
    groups: &[EqualityDeleteGroup],
    options: &ReadOptions,
    sizing: Sizing,
) -> Result<Planned> {
    let (open_cost, lookback) = (options.open_cost, options.lookback.0);
    let total: u64 = files.iter().map(|file| file.task.size.max(open_cost)).sum();
    let mut target = target_size(options);
    if options.split_size.is_none() {
        target = target.min(total.div_ceil(sizing.parallelism.max(1).into()).max(MIN_SPLIT_BYTES));
    }
    // Files with the same deletes are read in a row, so that each group is loaded once.
    files.sort_by(|a, b| {
        (&a.key, a.watermark, &a.task.groups).cmp(&(&b.key, b.watermark, &b.task.groups))
    });
    let groups = &SplitEncoder::new(groups)?;
    let mut planned = Planned {
        splits: Vec::new(),
        files: files.len(),
        grouping: Vec::new(),
        exact: files
            .iter()
            .all(|file| file.task.positions.is_empty() && file.task.groups.is_empty()),
    };
    let mut open: VecDeque<(u64, Vec<FileTask>)> = VecDeque::new();
    for files in files.chunk_by(|a, b| a.key == b.key) {
        let split = |tasks, groups, watermark| split(tasks, groups, watermark, &files[0].key);
        for file in files {
            for task in cut(file, target) {
                let cost = (task.bytes.end - task.bytes.start).max(open_cost);
                match open.iter_mut().find(|(used, _)| used + cost <= target) {
                    // A watermark holds for a split only if the split is one file.
                    _ if file.watermark.is_some() => {
                        planned.splits.push(split(vec![task], groups, file.watermark)?)
                    }
                    Some((used, tasks)) => {
                        *used += cost;
                        tasks.push(task);
                    }
                    None => open.push_back((cost, vec![task])),
                }
                if open.len() > lookback
                    && let Some((_, tasks)) = open.pop_front()
                {
                    planned.splits.push(split(tasks, groups, None)?);
                }
            }
        }
        for (_, tasks) in open.drain(..) {
            planned.splits.push(split(tasks, groups, None)?);
        }
    }
    Ok(planned)
}

/// Cuts a file into byte ranges of about `target` bytes. They end at row group boundaries if the
/// manifest has split offsets.
fn cut(file: &Packable, target: u64) -> Vec<FileTask> {
    let size = file.task.size;
    let known = file.offsets.is_sorted()
        && file.offsets.last().is_some_and(|last| (0..size as i64).contains(last));
    let ends: Vec<u64> = match known {
        true => {
            file.offsets.iter().skip(1).map(|offset| *offset.max(&0) as u64).chain([size]).collect()
        }
        false => {
            (1..=size.div_ceil(target).max(1)).map(|count| (count * target).min(size)).collect()
        }
    };
    let mut tasks: Vec<FileTask> = Vec::new();
    for end in ends {
        match tasks.last_mut() {
            Some(last) if end - last.bytes.start <= target => last.bytes.end = end,
            last => {
                let start = last.map_or(0, |last| last.bytes.end);
                tasks.push(FileTask { bytes: start..end, ..file.task.clone() });
            }
        }
    }
    tasks
}

fn split(
    tasks: Vec<FileTask>,
    groups: &SplitEncoder,
    watermark: Option<i64>,
    key: &[Option<Encoded>],
) -> Result<PlannedSplit> {
    let rows_before = |task: &FileTask, offset: u64| {
        (u128::from(task.records) * u128::from(offset) / u128::from(task.size.max(1))) as u64
    };
    Ok(PlannedSplit {
        rows: tasks
            .iter()
            .map(|task| rows_before(task, task.bytes.end) - rows_before(task, task.bytes.start))
            .sum(),
        bytes: tasks.iter().map(|task| task.bytes.end - task.bytes.start).sum(),
        bucket: None,
        watermark,
        key: key.into(),
        pieces: groups.pieces(Work::Files(tasks))?,
    })
}

#[cfg(test)]
mod tests {
    use frazil_base::options::Capabilities;
    use frazil_base::options::read::ReadSettings;
    use frazil_base::properties::Properties;

    use super::*;

    /// It has a row for every ten bytes.
    fn file(size: u64) -> Packable {
        let task = FileTask {
            path: "a.parquet".into(),
            size,
            records: size / 10,
            bytes: 0..size,
            sequence: 1,
            file_sequence: None,
            first_row_id: None,
            spec_id: 0,
            partition: Vec::new(),
            constants: Vec::new(),
            positions: Vec::new(),
            groups: Vec::new(),
        };
        Packable { key: Vec::new(), task, offsets: Vec::new(), watermark: None }
    }

    fn packed(
        files: Vec<Packable>,
        options: &[(&str, &str)],
        parallelism: u32,
    ) -> Vec<PlannedSplit> {
        let options = options.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        let settings =
            ReadSettings::new(Capabilities::STREAMING, &options.collect(), &Properties::default());
        let options = settings.unwrap().options().unwrap();
        pack(files, &[], &options, Sizing { parallelism }).unwrap().splits
    }

    #[test]
    fn a_file_is_cut_at_its_row_groups_if_those_are_known() {
        for (size, offsets, ends) in [
            (0, vec![], vec![0]),
            (100, vec![], vec![40, 80, 100]),
            (100, vec![4], vec![100]),
            (100, vec![4, 20, 35, 70], vec![35, 70, 100]),
            (100, vec![4, 90], vec![90, 100]),
            (100, vec![60, 4], vec![40, 80, 100]),
            (100, vec![4, 100], vec![40, 80, 100]),
        ] {
            let tasks = cut(&Packable { offsets: offsets.clone(), ..file(size) }, 40);
            let expected = [0].iter().chain(&ends).zip(&ends).map(|(start, end)| *start..*end);
            let ranges = Vec::from_iter(tasks.into_iter().map(|task| task.bytes));
            assert_eq!(ranges, Vec::from_iter(expected), "{offsets:?}");
        }
    }

    #[test]
    fn a_file_goes_to_the_first_open_split_with_room() {
        for (sizes, lookback, open_cost, expected) in [
            (vec![60, 60, 40, 30], "10", "0", vec![100, 90]),
            (vec![60, 60, 40, 30], "1", "0", vec![60, 100, 30]),
            (vec![10, 10, 10], "10", "50", vec![20, 10]),
            (vec![250, 50], "10", "0", vec![100, 100, 100]),
        ] {
            let options = [
                ("split-size", "100"),
                ("split-lookback", lookback),
                ("split-file-open-cost", open_cost),
            ];
            let splits = packed(sizes.iter().copied().map(file).collect(), &options, 8);
            assert_eq!(Vec::from_iter(splits.iter().map(|it| it.bytes)), expected, "{sizes:?}");
            assert!(splits.iter().all(|it| it.rows == it.bytes / 10), "{sizes:?}");
        }
    }

    #[test]
    fn splits_shrink_to_occupy_the_readers() {
        for (parallelism, count) in [(0, 2), (1, 2), (4, 4), (100, 16)] {
            assert_eq!(packed(vec![file(256 << 20)], &[], parallelism).len(), count);
        }
    }

    #[test]
    fn files_with_watermarks_stay_apart_and_in_order() {
        let files = [3, 1, 2].map(|time| Packable { watermark: Some(time), ..file(10) });
        let watermarks = packed(files.into(), &[], 1).into_iter().map(|split| split.watermark);
        assert_eq!(Vec::from_iter(watermarks), [Some(1), Some(2), Some(3)]);
    }
}
