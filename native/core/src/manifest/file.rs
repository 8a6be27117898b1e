//! What a manifest says about a data or delete file.

use serde::{Deserialize, Serialize};

use crate::partition::Tuple;

/// What a file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    #[default]
    Data = 0,
    /// A position delete file or a deletion vector.
    PositionDeletes = 1,
    EqualityDeletes = 2,
}

/// Column statistics by field id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Metrics {
    pub(crate) column_sizes: Vec<(i32, i64)>,
    pub(crate) value_counts: Vec<(i32, i64)>,
    pub(crate) null_counts: Vec<(i32, i64)>,
    pub(crate) nan_counts: Vec<(i32, i64)>,
    pub(crate) lower_bounds: Vec<(i32, Vec<u8>)>,
    pub(crate) upper_bounds: Vec<(i32, Vec<u8>)>,
}

impl Metrics {
    pub(crate) fn keep_only(&mut self, ids: &[i32]) {
        fn keep<T>(pairs: &mut Vec<(i32, T)>, ids: &[i32]) {
            pairs.retain(|(id, _)| ids.contains(id));
            pairs.shrink_to_fit();
        }
        for counts in [
            &mut self.column_sizes,
            &mut self.value_counts,
            &mut self.null_counts,
            &mut self.nan_counts,
        ] {
            keep(counts, ids);
        }
        keep(&mut self.lower_bounds, ids);
        keep(&mut self.upper_bounds, ids);
    }
}

/// The spec's `data_file` struct. Pending files store it, so its fields keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ContentFile {
    pub(crate) content: Content,
    pub(crate) path: String,
    pub(crate) format: String,
    pub(crate) partition: Tuple,
    pub(crate) records: i64,
    pub(crate) size: i64,
    pub(crate) metrics: Metrics,
    pub(crate) key_metadata: Option<Vec<u8>>,
    pub(crate) split_offsets: Vec<i64>,
    pub(crate) equality_ids: Vec<i32>,
    pub(crate) sort_order_id: Option<i32>,
    pub(crate) first_row_id: Option<i64>,
    pub(crate) referenced_data_file: Option<String>,
    pub(crate) content_offset: Option<i64>,
    pub(crate) content_size: Option<i64>,
}

impl ContentFile {
    pub(crate) const PARQUET: &str = "PARQUET";
    pub(crate) const PUFFIN: &str = "PUFFIN";

    pub(crate) fn is_deletion_vector(&self) -> bool {
        self.format.eq_ignore_ascii_case(Self::PUFFIN)
    }

    /// The bytes that belong to this entry: deletion vectors share a file.
    pub(crate) fn own_size(&self) -> i64 {
        self.content_size.unwrap_or(self.size)
    }
}

/// What the manifest's snapshot did with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

impl Entry {
    /// The entry of a file that no snapshot has yet.
    pub(crate) fn added(file: ContentFile, sequence: i64) -> Self {
        Self { status: Status::Added, snapshot_id: 0, sequence, file_sequence: None, file }
    }
}

/// A manifest entry, with all that it inherits filled in.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) status: Status,
    pub(crate) snapshot_id: i64,
    pub(crate) sequence: i64,
    pub(crate) file_sequence: Option<i64>,
    pub(crate) file: ContentFile,
}
