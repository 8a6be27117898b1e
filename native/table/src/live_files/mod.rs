//! The data and delete files that a snapshot has, and which deletes apply to which data file.

mod deletes;
mod files;
mod index_size;
mod snapshot_files;
mod task;

pub(crate) use deletes::{DeleteAtStep, Positions, group_keys};
pub(crate) use files::{LiveEntry, Manifests};
pub(crate) use snapshot_files::{
    FileId, LiveFiles, ManifestId, SharedLiveFiles, attach, id_of, id_of_delete, id_of_manifest,
    listed, unused,
};
pub use task::FileTask;
pub(crate) use task::{EqualityDeleteFile, EqualityDeleteGroup, PositionDelete, own_groups};
