//! The `rate-limit.*` options. A job's driver keeps to them, since it reaches all the tasks.

use serde::Serialize;

use crate::Result;
use crate::error::bail;
use crate::properties::Properties;

/// The most rows and bytes a second. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RateLimit {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl RateLimit {
    pub(crate) fn of(properties: &Properties, prefix: &str) -> Result<Self> {
        let own: Properties = properties.under(prefix).collect();
        let bytes = own.size("rate-limit.bytes-per-second")?;
        if bytes == Some(0) {
            bail!(InvalidArgument, "`rate-limit.bytes-per-second` must be above zero");
        }
        Ok(Self { rows: own.positive("rate-limit.rows-per-second", 0)?, bytes: bytes.unwrap_or(0) })
    }
}
