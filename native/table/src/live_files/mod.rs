//! The data and delete files that a snapshot has, and which deletes apply to which data file.

mod deletes;
mod files;
mod followed;
mod index_size;
mod listing;
mod manifests;
mod reach;
mod shared_positions;
mod snapshot_files;
mod task;

pub(crate) use deletes::{DeleteAtStep, Named, Positions, group_keys};
pub(crate) use files::LiveEntry;
pub(crate) use followed::{Files, FollowedFiles};
pub(crate) use listing::{Listed, Listing, Name, added, name_of};
pub(crate) use manifests::{Keeps, Manifests};
pub(crate) use reach::Reach;
pub(crate) use shared_positions::{SharedPositions, add_positions, each_position};
pub(crate) use snapshot_files::{
    FileId, LiveFiles, ManifestId, attach, id_of, id_of_delete, id_of_manifest, listed, unused,
};
pub use task::FileTask;
pub(crate) use task::{EqualityDeleteFile, EqualityDeleteGroup, PositionDelete, own_groups};
