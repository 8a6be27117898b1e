//! A quick test of which data files some delete files may apply to, for use while manifests are
//! read. It may claim too many.

use std::collections::{HashMap, HashSet};

use super::LiveEntry;
use super::deletes::only_path;
use super::files::scope;
use frazil_base::partition::Partitioning;
use frazil_format::filter::Range;
use frazil_format::manifest::{Content, ContentFile};

#[derive(Default)]
pub(crate) struct Reach<'a> {
    /// Whether there is an equality delete for all partitions.
    is_global: bool,
    paths: HashSet<&'a [u8]>,
    /// The partitions with a delete file that names no single data file.
    scopes: HashSet<Vec<u8>>,
    /// By spec, the values of each partition with such a file.
    partitions: HashMap<i32, Vec<Vec<Range>>>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(deletes: impl Iterator<Item = &'a LiveEntry>) -> Self {
        let mut reach = Self::default();
        for delete in deletes {
            let (file, partitioning) = (&delete.entry.file, &delete.partitioning);
            let has_keys = file.content == Content::EqualityDeletes;
            reach.is_global |= has_keys && partitioning.active().next().is_none();
            if let Some(path) = only_path(file).filter(|_| !has_keys) {
                reach.paths.insert(path);
            } else if reach.scopes.insert(delete.scope()) {
                let values = file.partition.iter().map(|value| Range::constant(value.as_ref()));
                reach
                    .partitions
                    .entry(partitioning.spec.spec_id())
                    .or_default()
                    .push(values.collect());
            }
        }
        reach
    }

    /// Whether a manifest with these ranges of partition values may list such a data file. A delete
    /// that names its data file applies whatever partition it is registered in.
    pub(crate) fn may_enter(&self, spec_id: i32, ranges: &[Range]) -> bool {
        let is_inside = |values: &Vec<Range>| values.iter().zip(ranges).all(|(a, b)| a.overlaps(b));
        self.is_global
            || !self.paths.is_empty()
            || self.partitions.get(&spec_id).is_some_and(|all| all.iter().any(is_inside))
    }

    pub(crate) fn may_apply(&self, data: &ContentFile, partitioning: &Partitioning) -> bool {
        self.is_global
            || self.paths.contains(data.path.as_bytes())
            || (!self.scopes.is_empty() && self.scopes.contains(&scope(data, partitioning)))
    }
}
