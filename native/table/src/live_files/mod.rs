//! The data and delete files that a snapshot has, and which deletes apply to which data file.

mod deletes;
mod files;
mod index_size;
mod inventory;
mod task;

pub(crate) use deletes::{Positions, Stepped, group_keys};
pub(crate) use files::{Listed, Manifests};
pub(crate) use inventory::{
    FileId, Inventory, ManifestId, SharedInventory, attach, id_of, id_of_delete, id_of_manifest,
    listed, unused,
};
pub use task::FileTask;
pub(crate) use task::{KeyFile, KeyGroup, PositionDelete, own_groups};
