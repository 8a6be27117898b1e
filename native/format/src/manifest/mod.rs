//! Manifests and manifest lists. Format versions 1 to 3 are read, and 2 and 3 are written.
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
pub use list::{ListHeader, Manifest, parse_list, read_list, summary_count, write_list};
pub use read::{read_entries, read_manifests};
pub use write::ManifestWriter;
