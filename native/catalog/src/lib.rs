//! Catalogs: where tables are found, created and changed.

#![forbid(unsafe_code)]

mod backend;
mod catalog;
mod commit_options;
mod config;
mod creation;
mod dedupe_updates;
mod java;
mod jdbc;
mod known_versions;
pub mod layout;
mod name_mapping;
mod path;
mod path_heads;
mod path_race;
mod purge;
mod replacement;
mod rest;
mod retry;
mod staged;
mod swap;
mod table_commit;
mod table_handle;
mod transaction;
mod update_json;
mod views;

pub use backend::Outcome;
pub use catalog::{Address, Catalog};
pub use commit_options::CommitOptions;
pub use config::own_properties;
pub use replacement::Staging;
pub use retry::Retries;
pub use table_commit::TableCommit;
pub use table_handle::{DroppedFiles, TableAddress, TableHandle};
pub use transaction::{Prepared, Transaction, transact_together};
pub use views::ViewDefinition;
