//! Read options, checked by name.

use std::collections::BTreeMap;

use frazil_base::error::{Result, bail};
use frazil_base::options::Engine;
use frazil_base::properties::{Properties, closest, suggestion};
use frazil_base::rate::RateLimit;
use frazil_base::table_properties;
use frazil_base::table_properties::NAME_MAPPING;

/// The options under their own names, over the table properties that they override.
pub(super) fn parse(
    engine: Engine,
    options: &BTreeMap<String, String>,
    table: &Properties,
) -> Result<Properties> {
    let known = || frazil_base::options::read::of(engine);
    let mut parsed = Properties::default();
    for (property, option) in [
        ("read.split.target-size", "split-size"),
        ("read.split.planning-lookback", "split-lookback"),
        ("read.split.open-file-cost", "split-file-open-cost"),
        ("frazil.memory-budget", "memory-budget"),
        ("frazil.upsert-keys", "upsert-keys"),
        ("frazil.changelog", "changelog"),
        ("frazil.rate-limit.bytes-per-second", "rate-limit.bytes-per-second"),
        ("frazil.rate-limit.rows-per-second", "rate-limit.rows-per-second"),
    ] {
        if let Some(value) = options.get(property).map(String::as_str).or(table.get(property)) {
            parsed.set(option, value);
        }
    }
    for (key, value) in options {
        let is_stored = || table.get(key).is_some() && closest(key, known()).is_none();
        let is_for_the_sink = || {
            ["write.", "commit.", "frazil.", "read.", "snapshot-property.", "flink-maintenance."]
                .iter()
                .chain(&["gc.", "history.", "engine."])
                .any(|prefix| key.starts_with(prefix))
                || key == "format-version"
                || frazil_base::options::write::flink_write_options().any(|name| name == key)
        };
        match known().find(|name| name.eq_ignore_ascii_case(key)) {
            Some("lookback") => parsed.set("split-lookback", value),
            Some("file-open-cost") => parsed.set("split-file-open-cost", value),
            Some(name) => parsed.set(name, value),
            None if engine == Engine::Flink && (is_stored() || key == NAME_MAPPING) => {}
            None if engine == Engine::Flink && is_for_the_sink() => {
                table_properties::check(key, value)?
            }
            None => bail!(InvalidArgument, "unknown option `{key}`{}", suggestion(key, known())),
        }
    }
    RateLimit::of(&parsed, "")?;
    Ok(parsed)
}
