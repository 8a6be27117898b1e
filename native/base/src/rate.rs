//! The `rate-limit.*` options. A job's driver keeps to them, since it reaches all the tasks.

use serde::Serialize;

use crate::error::{Result, bail};
use crate::properties::Properties;

/// The most rows and bytes a second. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RateLimit {
    /// Rows a second.
    pub rows: usize,
    /// Bytes a second.
    pub bytes: usize,
}

impl RateLimit {
    /// Reads the `rate-limit.*` properties, whose names have this prefix.
    pub fn of(properties: &Properties, prefix: &str) -> Result<Self> {
        let own: Properties = properties.under(prefix).collect();
        let bytes = own.size("rate-limit.bytes-per-second")?;
        if bytes == Some(0) {
            bail!(InvalidArgument, "`rate-limit.bytes-per-second` must be above zero");
        }
        Ok(Self { rows: own.positive("rate-limit.rows-per-second", 0)?, bytes: bytes.unwrap_or(0) })
    }
}
