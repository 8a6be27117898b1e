//! What a manifest says about a data or delete file.

use serde::{Deserialize, Serialize};

use frazil_base::partition::Tuple;

/// What a file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// Rows.
    #[default]
    Data = 0,
    /// A position delete file or a deletion vector.
    PositionDeletes = 1,
    /// Keys whose older rows are deleted.
    EqualityDeletes = 2,
}

/// Column statistics by field id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub column_sizes: Vec<(i32, i64)>,
    pub value_counts: Vec<(i32, i64)>,
    pub null_counts: Vec<(i32, i64)>,
    pub nan_counts: Vec<(i32, i64)>,
    pub lower_bounds: Vec<(i32, Vec<u8>)>,
    pub upper_bounds: Vec<(i32, Vec<u8>)>,
    /// Which of the maps above the manifest has as null. That means the same as an empty map, and
    /// only the metadata tables show the difference.
    #[serde(skip)]
    pub nulls: [bool; 6],
}

/// The spec's `data_file` struct. Pending files store it, so its fields keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContentFile {
    /// Whether it holds rows or deletes.
    pub content: Content,
    /// Its location.
    pub path: String,
    /// Its format's name, such as `PARQUET`.
    pub format: String,
    /// The values of its partition.
    pub partition: Tuple,
    /// The number of rows or deletes in it.
    pub records: i64,
    /// Its length in bytes.
    pub size: i64,
    /// The statistics of its columns.
    pub metrics: Metrics,
    /// The key of an encrypted file.
    pub key_metadata: Option<Vec<u8>>,
    /// Where its row groups start.
    pub split_offsets: Vec<i64>,
    /// The ids of an equality delete file's key columns.
    pub equality_ids: Vec<i32>,
    /// The sort order that its rows are in.
    pub sort_order_id: Option<i32>,
    /// The row id of its first row, in format version 3.
    pub first_row_id: Option<i64>,
    /// The one data file that a position delete file or a deletion vector is for.
    pub referenced_data_file: Option<String>,
    /// Where a deletion vector starts in its Puffin file.
    pub content_offset: Option<i64>,
    /// A deletion vector's length in bytes.
    pub content_size: Option<i64>,
}

impl ContentFile {
    /// The name of the Parquet format.
    pub const PARQUET: &str = "PARQUET";
    pub(crate) const PUFFIN: &str = "PUFFIN";

    /// Whether it is a deletion vector.
    pub fn is_deletion_vector(&self) -> bool {
        self.format.eq_ignore_ascii_case(Self::PUFFIN)
    }

    /// The bytes that belong to this entry: deletion vectors share a file.
    pub fn own_size(&self) -> i64 {
        self.content_size.unwrap_or(self.size)
    }
}

/// What the manifest's snapshot did with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// An earlier snapshot added the file.
    Existing = 0,
    /// The manifest's own snapshot added the file.
    Added = 1,
    /// The manifest's own snapshot removed the file.
    Deleted = 2,
}

impl Entry {
    /// The entry of a file that no snapshot has yet.
    pub fn added(file: ContentFile, sequence: i64) -> Self {
        Self { status: Status::Added, snapshot_id: 0, sequence, file_sequence: None, file }
    }
}

/// A manifest entry, with all that it inherits filled in.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What the manifest's snapshot did with the file.
    pub status: Status,
    /// The snapshot that added the file, or that removed it.
    pub snapshot_id: i64,
    /// The data sequence number, which decides which deletes apply to it.
    pub sequence: i64,
    /// The sequence number of the commit that added the file.
    pub file_sequence: Option<i64>,
    /// The file.
    pub file: ContentFile,
}
