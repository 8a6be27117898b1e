//! The names of the options that reads and writes take, by engine.

pub mod read;
pub mod write;

use serde::{Deserialize, Serialize};

/// Whose option names and defaults apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Rows carry their kind, and one key's changes arrive in order.
    Flink,
    /// A column may carry the kind, and rows arrive sorted by key.
    Spark,
}
