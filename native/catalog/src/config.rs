//! Chooses a catalog from the properties that users give the official connectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::backend::{Backend, required};
use crate::java::JavaCatalog;
use crate::jdbc::JdbcCatalog;
use crate::path::PathCatalog;
use crate::rest::RestCatalog;
use frazil_base::error::{Result, bail};
use frazil_base::options::{Engine, read, write};
use frazil_base::properties::{Properties, closest, suggestion};
use frazil_io::clients;
use frazil_io::secrets::keep_secrets;
use frazil_io::storage::PROPERTY_PREFIXES;

const KEYS: [&str; 36] = [
    "app-id",
    "app-name",
    "audience",
    "cache-enabled",
    "catalog-impl",
    "catalog-name",
    "catalog-type",
    "client.region",
    "clients",
    "credential",
    "hadoop-conf-dir",
    "hive-conf-dir",
    "io-impl",
    "jdbc.password",
    "jdbc.schema-version",
    "jdbc.user",
    "metrics-reporter-impl",
    "namespace-separator",
    "oauth2-server-uri",
    "prefix",
    "resource",
    "rest.auth.type",
    "s3.access-key-id",
    "s3.endpoint",
    "s3.path-style-access",
    "s3.secret-access-key",
    "s3.session-token",
    "s3.sse.key",
    "s3.sse.type",
    "scope",
    "snapshot-loading-mode",
    "token",
    "type",
    "unique-table-location",
    "uri",
    "warehouse",
];
const PREFIXES: [&str; 11] = [
    "table-default.",
    "table-override.",
    "cache.",
    "header.",
    "io.",
    "jdbc.",
    "lock",
    "rest-",
    "rest.",
    "token-",
    "view-",
];

/// The types, and the class that the official connectors have for each.
const TYPES: [(&str, &str); 7] = [
    ("hadoop", "org.apache.iceberg.hadoop.HadoopCatalog"),
    ("rest", "org.apache.iceberg.rest.RESTCatalog"),
    ("jdbc", "org.apache.iceberg.jdbc.JdbcCatalog"),
    ("hive", "org.apache.iceberg.hive.HiveCatalog"),
    ("glue", "org.apache.iceberg.aws.glue.GlueCatalog"),
    ("nessie", "org.apache.iceberg.nessie.NessieCatalog"),
    ("bigquery", "org.apache.iceberg.gcp.bigquery.BigQueryMetastoreCatalog"),
];

enum Kind<'a> {
    Path,
    Rest,
    Jdbc,
    /// A catalog of Iceberg Java, by its class.
    Java(&'a str),
}

fn kind(properties: &Properties) -> Result<Kind<'_>> {
    let class = match properties.get("catalog-impl") {
        Some(class) => class,
        None => {
            let name = properties.get("catalog-type").or(properties.get("type")).unwrap_or("hive");
            let Some((_, class)) = TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
            else {
                let known = TYPES.map(|(name, _)| name);
                let suggestion = suggestion(name, known);
                bail!(
                    InvalidArgument,
                    "the catalog type `{name}` is none of {}{suggestion}",
                    known.join(", ")
                );
            };
            class
        }
    };
    Ok(match TYPES.iter().find(|(_, known)| *known == class) {
        Some(("hadoop", _)) if properties.get("lock-impl").is_none() => Kind::Path,
        Some(("rest", _)) if RestCatalog::serves(properties) => Kind::Rest,
        Some(("jdbc", _)) if JdbcCatalog::serves(properties)? => Kind::Jdbc,
        _ => Kind::Java(class),
    })
}

/// Picks a catalog's properties from a map that also holds a table's properties and options. A Java
/// catalog may take any property, so it gets every key that does not look like a table's property
/// or option.
pub fn own_properties(mut options: BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
    const TABLE_KEYS: [&str; 6] =
        ["catalog-database", "catalog-table", "comment", "format-version", "location", "owner"];
    const TABLE_PREFIXES: [&str; 9] = [
        "commit.",
        "engine.",
        "frazil.",
        "gc.",
        "history.",
        "read.",
        "schema.",
        "snapshot-property.",
        "write.",
    ];
    let is_java = matches!(kind(&options.iter().collect())?, Kind::Java(_));
    let is_the_tables = |key: &str| {
        TABLE_KEYS.contains(&key)
            || TABLE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
            || closest(key, write::names(Engine::Flink).chain(read::names(Engine::Flink))).is_some()
    };
    options.retain(|key, _| {
        KEYS.contains(&key.as_str())
            || PREFIXES.iter().chain(&PROPERTY_PREFIXES).any(|prefix| key.starts_with(prefix))
            || (is_java && !is_the_tables(key))
    });
    Ok(options)
}

pub(super) fn backend(properties: &Arc<Properties>) -> Result<Arc<dyn Backend>> {
    keep_secrets(properties);
    let kind = kind(properties)?;
    // Iceberg has hundreds of properties that tune features which Frazil lacks. So an unknown key
    // is accepted, unless it looks like a misspelling of one that matters.
    for (key, _) in properties.iter().filter(|_| !matches!(kind, Kind::Java(_))) {
        let family = |key: &'_ str| key.split_once('.').map(|(family, _)| family.to_owned());
        let is_other = |close: &&str| family(key).zip(family(close)).is_some_and(|(a, b)| a != b);
        let is_real = KEYS.contains(&key) || key == "s3.sse.md5";
        if !is_real && closest(key, KEYS).is_some_and(|close| !is_other(&close)) {
            bail!(InvalidArgument, "unknown catalog property `{key}`{}", suggestion(key, KEYS));
        }
    }
    Ok(match kind {
        Kind::Path => {
            let warehouse = required(properties, "hadoop", "warehouse")?;
            Arc::new(PathCatalog::new(Some(warehouse), properties)?)
        }
        Kind::Rest => clients::shared(&**properties, || RestCatalog::new(properties))?,
        Kind::Jdbc => clients::shared(&**properties, || JdbcCatalog::new(properties))?,
        Kind::Java(class) => Arc::new(JavaCatalog::new(class, properties)?),
    })
}
