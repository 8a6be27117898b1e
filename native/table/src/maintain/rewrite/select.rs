//! Chooses the files to rewrite, and divides them among tasks.

use std::collections::{BTreeMap, HashMap, HashSet};

use iceberg::spec::FormatVersion;

use super::Goal;
use super::options::Options;
use super::task::Piece;
use crate::live_files::{EqualityDeleteGroup, FileTask, own_groups};

/// A routine compaction rewrites a file only if the other files add up to this share of its size.
/// So a row is rewritten a few times on its way into a full file, and not once in every run.
const LEAST_GROWTH: f64 = 0.5;

/// A task that rewrites deletes covers up to about this many bytes of data files.
const BYTES_PER_DELETE_TASK: u64 = 512 << 20;

fn bytes(files: &[FileTask]) -> u64 {
    files.iter().map(|file| file.size).sum()
}

fn rows(files: &[FileTask]) -> u64 {
    files.iter().map(|file| file.records).sum()
}

/// Selects data files, and divides them into one piece for each task. Each file comes with its
/// encoded spec and partition.
pub(super) fn pieces(
    goal: Goal,
    options: &Options,
    version: FormatVersion,
    mut files: Vec<(Vec<u8>, FileTask)>,
    keys: &[EqualityDeleteGroup],
    unfilled: &HashSet<String>,
    parallelism: usize,
) -> Vec<Piece> {
    let selector = Selector { goal, options, version, keys, unfilled };
    files.retain(|(_, file)| selector.wants_file(file));
    files.sort_by(|(_, a), (_, b)| (a.sequence, &a.path).cmp(&(b.sequence, &b.path)));
    let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (scope, file) in files {
        // Rows of other specs may go to any partition, so their files are taken together.
        let stays = selector.spec_of(std::slice::from_ref(&file)) == file.spec_id;
        partitions.entry(stays.then_some(scope)).or_default().push(file);
    }
    let mut groups: Vec<_> =
        partitions.into_values().flat_map(|files| selector.groups(files)).collect();
    if goal == Goal::Convert && !selector.has_enough_keys(&groups) {
        groups.clear();
    }
    if let Some(order) = options.job_order {
        groups.sort_by_key(|group| {
            let size = if order.by_bytes { bytes(group) as i64 } else { group.len() as i64 };
            if order.descending { -size } else { size }
        });
    }
    let mut left = options.most_files;
    groups.retain_mut(|group| {
        group.truncate(left);
        left -= group.len();
        !group.is_empty()
    });
    let parts = groups.into_iter().flat_map(|group| selector.divide(group, parallelism)).collect();
    let piece = |mut files: Vec<FileTask>| Piece {
        spec_id: selector.spec_of(&files),
        groups: own_groups(files.iter_mut().flat_map(|file| &mut file.groups), keys),
        files,
    };
    selector.bundle(parts, parallelism).into_iter().map(piece).collect()
}

struct Selector<'a> {
    goal: Goal,
    options: &'a Options,
    version: FormatVersion,
    keys: &'a [EqualityDeleteGroup],
    /// The paths of the files that lack an [added default](crate::added_defaults).
    unfilled: &'a HashSet<String>,
}

impl Selector<'_> {
    fn spec_of(&self, files: &[FileTask]) -> i32 {
        files
            .first()
            .filter(|file| {
                self.goal != Goal::Compact || self.options.kept_specs.contains(&file.spec_id)
            })
            .map_or(self.options.spec_id, |file| file.spec_id)
    }

    /// The most rows for one task. It holds one bit for each row, in an eighth of its budget.
    fn most_rows(&self) -> u64 {
        self.options.budget.bytes() as u64
    }

    /// Whether a file is rewritten whatever its size, and even alone.
    fn is_due(&self, file: &FileTask) -> bool {
        self.has_many_deletes(file) || self.unfilled.contains(&file.path)
    }

    fn has_many_deletes(&self, file: &FileTask) -> bool {
        let later = |group: &usize| {
            let files = &self.keys[*group].files;
            files.len() - files.partition_point(|keys| keys.sequence <= file.sequence)
        };
        let known =
            file.positions.iter().filter(|delete| !delete.shared).map(|delete| delete.records);
        file.positions.len() + file.groups.iter().map(later).sum::<usize>()
            >= self.options.delete_files
            || known.sum::<u64>() as f64 / file.records.max(1) as f64 >= self.options.delete_ratio
    }

    /// Whether a file on version 3 still has position delete files, which should become a vector.
    fn has_old_deletes(&self, file: &FileTask) -> bool {
        self.version >= FormatVersion::V3
            && file.positions.iter().any(|delete| delete.vector.is_none())
    }

    fn wants_file(&self, file: &FileTask) -> bool {
        let Options { all, least_size, most_size, .. } = *self.options;
        match (self.goal, &file.positions[..]) {
            (Goal::Compact, _) => {
                all || !(least_size..=most_size).contains(&file.size) || self.is_due(file)
            }
            (Goal::Positions, []) => false,
            (Goal::Positions, [only]) => all || only.shared || self.has_old_deletes(file),
            (Goal::Positions, _) => true,
            (Goal::Convert, _) => !file.groups.is_empty(),
        }
    }

    fn wants_group(&self, group: &[FileTask]) -> bool {
        let Options { all, least_files, target_size, most_size, .. } = *self.options;
        all || match self.goal {
            Goal::Compact => {
                (group.len() > 1 && (group.len() >= least_files || bytes(group) > target_size))
                    || bytes(group) > most_size
                    || group.iter().any(|file| self.is_due(file))
            }
            Goal::Positions => {
                let deletes =
                    group.iter().flat_map(|file| &file.positions).map(|delete| &delete.path);
                deletes.collect::<HashSet<_>>().len() >= least_files
                    || group.iter().any(|file| self.has_old_deletes(file))
            }
            Goal::Convert => true,
        }
    }

    /// Whether there are enough equality delete files to convert. They are counted over the whole
    /// table, since one can be removed only when it applies to no data file.
    fn has_enough_keys(&self, groups: &[Vec<FileTask>]) -> bool {
        let used: HashSet<_> = groups.iter().flatten().flat_map(|file| &file.groups).collect();
        self.options.all
            || used.iter().map(|group| self.keys[**group].files.len()).sum::<usize>()
                >= self.options.least_files
    }

    /// The groups of one partition's files that are worth rewriting.
    fn groups(&self, mut files: Vec<FileTask>) -> Vec<Vec<FileTask>> {
        if self.options.routine && self.goal == Goal::Compact {
            self.leave_out_largest(&mut files);
        }
        let (mut groups, mut size) = (Vec::<Vec<_>>::new(), 0);
        for file in files {
            size += file.size;
            match groups.last_mut() {
                Some(last)
                    if size <= self.options.group_bytes
                        && last.len() < self.options.group_files =>
                {
                    last.push(file)
                }
                _ => {
                    size = file.size;
                    groups.push(vec![file]);
                }
            }
        }
        groups.retain(|group| self.wants_group(group));
        groups
    }

    fn leave_out_largest(&self, files: &mut Vec<FileTask>) {
        let is_optional =
            |file: &FileTask| file.size <= self.options.most_size && !self.is_due(file);
        let mut sizes: Vec<_> =
            files.iter().filter(|file| is_optional(file)).map(|file| file.size).collect();
        sizes.sort_unstable();
        let mut total = bytes(files);
        while let Some(largest) =
            sizes.pop_if(|size| ((total - *size) as f64) < LEAST_GROWTH * *size as f64)
        {
            total -= largest;
        }
        files.retain(|file| {
            !is_optional(file) || sizes.last().is_some_and(|most| file.size <= *most)
        });
    }

    /// Cuts a group into runs of files with about the same size.
    fn divide(&self, group: Vec<FileTask>, parallelism: usize) -> Vec<Vec<FileTask>> {
        let (size, target) = (bytes(&group), self.options.target_size);
        let mut count = match self.goal {
            Goal::Compact if !self.options.order.is_empty() => 1,
            Goal::Compact => (size + target - self.options.least_size.max(1)) / target,
            _ => size.div_ceil(BYTES_PER_DELETE_TASK),
        };
        // Each task reads all the equality deletes.
        if self.goal != Goal::Positions && group.iter().any(|file| !file.groups.is_empty()) {
            count = count.min(parallelism as u64);
        }
        let count = count.max(rows(&group).div_ceil(self.most_rows())).max(1);
        let (mut parts, mut before): (BTreeMap<_, Vec<_>>, _) = (BTreeMap::new(), 0);
        for file in group {
            let middle = before + file.size / 2;
            before += file.size;
            parts.entry(middle / size.div_ceil(count).max(1)).or_default().push(file);
        }
        parts.into_values().collect()
    }

    /// Merges parts that need the same equality deletes, if there are more such parts than workers,
    /// so that fewer tasks read those deletes.
    fn bundle(&self, parts: Vec<Vec<FileTask>>, parallelism: usize) -> Vec<Vec<FileTask>> {
        let groups = |part: &[FileTask]| {
            let groups = part.iter().flat_map(|file| file.groups.clone());
            groups.filter(|_| self.goal != Goal::Positions).collect::<HashSet<_>>()
        };
        let mut readers = HashMap::<_, usize>::new();
        parts
            .iter()
            .flat_map(|part| groups(part))
            .for_each(|group| *readers.entry(group).or_default() += 1);
        let is_shared =
            |part: &Vec<_>| groups(part).iter().any(|group| readers[group] > parallelism);
        let (shared, mut result): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_shared);
        let share = shared.iter().map(|part| bytes(part)).sum::<u64>().div_ceil(parallelism as u64);
        let (mut size, mut count, mut spec) = (u64::MAX, 0, 0);
        for part in shared {
            if size >= share
                || count + rows(&part) > self.most_rows()
                || spec != self.spec_of(&part)
            {
                (size, count, spec) = (0, 0, self.spec_of(&part));
                result.push(Vec::new());
            }
            (size, count) = (size + bytes(&part), count + rows(&part));
            result.last_mut().into_iter().for_each(|last| last.extend_from_slice(&part));
        }
        result
    }
}
