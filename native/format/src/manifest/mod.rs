//! Manifests and manifest lists. Format versions 1 to 3 are read and written.
//!
//! The `iceberg` crate's codec is not used: it matches partition fields by name, and cannot write
//! or read back some partition types.

mod file;
mod list;
mod read;
mod schema;
mod write;

pub(crate) use file::Metrics;
pub use file::{Content, ContentFile, Entry, Status};
pub(crate) use list::FieldSummary;
pub use list::{
    ListHeader, Manifest, parse_list, read_list, read_lists, summary_count, write_list,
};
pub use read::{Selection, read_entries, read_manifests, select_entries};
pub use write::ManifestWriter;
