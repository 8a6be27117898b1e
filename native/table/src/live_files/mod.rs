//! The data and delete files that a snapshot has, and which deletes apply to which data file.

mod deletes;
mod files;
mod index_size;
mod manifests;
mod reach;
mod snapshot_files;
mod task;

pub(crate) use deletes::{DeleteAtStep, Positions, group_keys};
pub(crate) use files::LiveEntry;
pub(crate) use manifests::Manifests;
pub(crate) use reach::Reach;
pub(crate) use snapshot_files::{
    FileId, LiveFiles, ManifestId, SharedLiveFiles, attach, id_of, id_of_delete, id_of_manifest,
    listed, unused,
};
pub use task::FileTask;
pub(crate) use task::{EqualityDeleteFile, EqualityDeleteGroup, PositionDelete, own_groups};
