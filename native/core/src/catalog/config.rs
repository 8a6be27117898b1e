//! Chooses a catalog from the properties that users give the official connectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Backend;
use super::path::PathCatalog;
use crate::Result;
use crate::error::bail;
use crate::properties::{Properties, suggestion};

/// The cache settings are accepted and have no effect: a table is loaded afresh for each use.
const KEYS: [&str; 7] = [
    "catalog-type",
    "type",
    "catalog-impl",
    "warehouse",
    "uri",
    "cache-enabled",
    "cache.expiration-interval-ms",
];
const PREFIXES: [&str; 2] = ["table-default.", "table-override."];

fn is_known(key: &str) -> bool {
    KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Picks a catalog's properties from a map that also holds a table's options.
pub fn own_properties(mut options: BTreeMap<String, String>) -> BTreeMap<String, String> {
    options.retain(|key, _| is_known(key));
    options
}

pub(super) fn backend(properties: &Properties) -> Result<Arc<dyn Backend>> {
    if properties.get("catalog-impl").is_some() {
        bail!(Unsupported, "`catalog-impl` is not supported; use the catalog type hadoop");
    }
    let kind = properties.get("catalog-type").or(properties.get("type"));
    match kind.map(str::to_lowercase).as_deref() {
        Some("hadoop") => {}
        Some(other) => {
            bail!(Unsupported, "the catalog type `{other}` is not supported; use hadoop")
        }
        None => bail!(
            InvalidArgument,
            "the catalog needs a type: set `catalog-type` (Flink) or `type` (Spark) to hadoop"
        ),
    }
    if let Some((key, _)) = properties.iter().find(|(key, _)| !is_known(key)) {
        bail!(InvalidArgument, "unknown catalog property `{key}`{}", suggestion(key, KEYS));
    }
    match properties.get("warehouse") {
        None | Some("") => {
            bail!(InvalidArgument, "the hadoop catalog needs the property `warehouse`")
        }
        warehouse => Ok(Arc::new(PathCatalog::new(warehouse)?)),
    }
}
