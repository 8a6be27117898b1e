//! What the core needs to know about its driver: the engine or command that calls it.

use serde::{Deserialize, Serialize};

/// Whose option names and defaults apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "they are names")]
pub enum Engine {
    Flink,
    Spark,
}

/// How a driver delivers rows and runs its tasks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Engine", into = "Engine")]
pub struct Capabilities {
    /// Used only to choose the names and defaults of options.
    pub(super) engine: Engine,
    /// Whether each row carries its kind, and one key's changes arrive in order. Otherwise a column
    /// may carry the kind, and the driver sorts each task's rows by key and by `upsert-order-by`.
    pub ordered_changes: bool,
    /// Whether the driver sorts rows on request. It then also clusters them by default.
    pub sorts_rows: bool,
    /// Whether a task ends with its batch. Otherwise it lasts as long as its job.
    pub short_tasks: bool,
    /// Whether the driver can route rows by any hash of ours, and not only by the table's buckets.
    pub routes_by_slot: bool,
}

impl Capabilities {
    /// Long tasks that get their changes in order.
    pub const STREAMING: Self = Self {
        engine: Engine::Flink,
        ordered_changes: true,
        sorts_rows: false,
        short_tasks: false,
        routes_by_slot: true,
    };

    /// Short tasks that get sorted batches.
    pub const BATCH: Self = Self {
        engine: Engine::Spark,
        ordered_changes: false,
        sorts_rows: true,
        short_tasks: true,
        routes_by_slot: false,
    };
}

impl From<Engine> for Capabilities {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Flink => Self::STREAMING,
            Engine::Spark => Self::BATCH,
        }
    }
}

impl From<Capabilities> for Engine {
    fn from(capabilities: Capabilities) -> Self {
        capabilities.engine
    }
}
