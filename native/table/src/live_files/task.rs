//! A data file with the deletes that apply to it. These are stored in checkpoints as parts of
//! splits, so the order of all fields is fixed.

use std::ops::{Range, RangeInclusive};

use iceberg::spec::NestedFieldRef;
use serde::{Deserialize, Serialize};

use frazil_base::error::{Result, err};
use frazil_base::value::Value;
use frazil_format::manifest::ContentFile;

/// A byte range of a data file, and the deletes that apply to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileTask {
    /// The data file's location.
    pub path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    /// The bytes in which the row groups to read lie.
    pub bytes: Range<u64>,
    pub(crate) sequence: i64,
    pub(crate) file_sequence: Option<i64>,
    pub(crate) first_row_id: Option<i64>,
    pub(crate) spec_id: i32,
    /// The partition values by partition field id. `constants` has those of identity fields, by
    /// source column id.
    pub(crate) partition: Vec<(i32, Option<Value>)>,
    pub(crate) constants: Vec<(i32, Option<Value>)>,
    pub(crate) positions: Vec<PositionDelete>,
    pub(crate) groups: Vec<usize>,
}

/// A position delete file, or a deletion vector in a Puffin file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PositionDelete {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    pub(crate) vector: Option<Range<u64>>,
    /// Whether it may name more than one data file.
    pub(crate) shared: bool,
}

/// Equality delete files with the same key fields and scope, which are loaded into one index. Every
/// split that needs any of the files has the same group, so that a process loads it once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EqualityDeleteGroup {
    /// The key's field ids, and a schema of those fields in JSON.
    pub(crate) ids: Vec<i32>,
    pub(crate) schema: String,
    /// In the order of their sequence numbers.
    pub(crate) files: Vec<EqualityDeleteFile>,
    /// The bounds of a key that is one integer, if an array over them is smaller than a hash table.
    pub(crate) span: Option<RangeInclusive<i64>>,
    /// About how much memory its index takes.
    pub(crate) memory: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EqualityDeleteFile {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) records: u64,
    pub(crate) sequence: i64,
    /// In a changelog, the step that added it. Steps count from 1; 0 is before the first.
    pub(crate) step: usize,
}

impl PositionDelete {
    pub(crate) fn of(file: &ContentFile, shared: bool) -> Self {
        let vector = (file.content_offset.zip(file.content_size))
            .map(|(offset, size)| offset as u64..offset.saturating_add(size) as u64);
        Self {
            path: file.path.clone(),
            size: file.size as u64,
            records: file.records as u64,
            vector,
            shared,
        }
    }
}

impl EqualityDeleteGroup {
    pub(crate) fn fields(&self) -> Result<Vec<NestedFieldRef>> {
        serde_json::from_str(&self.schema)
            .map_err(|e| err!(Corrupt, "cannot read a split's key: {e}"))
    }
}

/// Takes the `groups` that `numbers` refer to, and changes the numbers to refer to the result.
pub(crate) fn own_groups<'a, T: Clone>(
    numbers: impl Iterator<Item = &'a mut usize>,
    groups: &[T],
) -> Vec<T> {
    let numbers = Vec::from_iter(numbers);
    let mut needed = Vec::from_iter(numbers.iter().map(|number| **number));
    needed.sort_unstable();
    needed.dedup();
    for number in numbers {
        *number = needed.partition_point(|other| other < number);
    }
    needed.iter().map(|number| groups[*number].clone()).collect()
}
