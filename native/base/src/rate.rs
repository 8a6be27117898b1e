//! The `rate-limit.*` options. A job's driver keeps to them, since it reaches all the tasks.

use serde::Serialize;

/// The most rows and bytes a second. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RateLimit {
    /// Rows a second.
    pub rows: usize,
    /// Bytes a second.
    pub bytes: usize,
}
