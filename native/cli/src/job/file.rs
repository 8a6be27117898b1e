//! A job as it is declared in TOML.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use frazil_base::error::Result;
use frazil_ingest::job::Mode;
use serde::Deserialize;
use toml::{Table, Value};

use super::submit::Installation;
use super::{Declared, Input, Placement, misuse};
use crate::arguments::job::{EngineName, interval};
use crate::connection::Connection;

const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string or a list of strings")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

fn texts(given: Option<Texts>) -> Vec<String> {
    match given {
        Some(Texts::One(text)) => vec![text],
        Some(Texts::Many(texts)) => texts,
        None => Vec::new(),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    #[serde(rename = "version")]
    _version: Option<i64>,
    #[serde(default)]
    engine: EngineName,
    parallelism: Option<NonZeroU16>,
    local_limit: Option<String>,
    follow: Option<String>,
    spill_directory: Option<PathBuf>,
    catalog: Option<Table>,
    source: Source,
    sink: Sink,
    #[serde(default)]
    options: Table,
    #[serde(default)]
    flink: Installation,
    #[serde(default)]
    spark: Installation,
}

#[derive(Deserialize)]
struct Source {
    files: Option<Texts>,
    table: Option<String>,
    catalog: Option<Table>,
    #[serde(flatten)]
    options: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Sink {
    table: String,
    catalog: Option<Table>,
    #[serde(default)]
    mode: Mode,
    key: Option<Texts>,
    partition_by: Option<Texts>,
    #[serde(default)]
    properties: Table,
}

/// Dotted keys and inner tables give the same names. A list is joined by commas.
fn flat(table: &Table) -> BTreeMap<String, String> {
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(values) => Vec::from_iter(values.iter().map(text)).join(","),
            other => other.to_string(),
        }
    }
    let mut all = BTreeMap::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) => all.extend(
                flat(inner).into_iter().map(|(name, value)| (format!("{key}.{name}"), value)),
            ),
            other => drop(all.insert(key.clone(), text(other))),
        }
    }
    all
}

/// A relative path counts from the job's folder. A catalog's `warehouse` may be a mere name.
fn rooted(path: &str, folder: &Path) -> String {
    let is_rooted = path == "-" || path.split('/').next().is_some_and(|first| first.ends_with(':'));
    if is_rooted { path.into() } else { folder.join(path).to_string_lossy().into_owned() }
}

fn parse(path: &Path) -> Result<File> {
    let name = path.display();
    let text = std::fs::read_to_string(path)
        .map_err(|error| misuse(format!("cannot read {name}: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    // The parser's own message quotes the line, which may hold a secret.
    let wrong = |error: toml::de::Error| {
        let line = error.span().map_or(1, |span| {
            text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1
        });
        misuse(format!("{name}, line {line}: {}", error.message().trim_end()))
    };
    match text.parse::<Table>().map_err(wrong)?.get("version") {
        None | Some(Value::Integer(VERSION)) => toml::from_str(text).map_err(wrong),
        Some(other) => Err(misuse(format!(
            "{name} has version {other}, and this Frazil reads version {VERSION}"
        ))),
    }
}

/// The command line's catalog properties go over those of `[catalog]`, and so can bring the secrets.
pub(super) fn read(path: &Path, given: &BTreeMap<String, String>) -> Result<(Declared, Placement)> {
    let File {
        engine,
        parallelism,
        local_limit,
        follow,
        spill_directory,
        catalog,
        source,
        sink,
        options,
        flink,
        spark,
        ..
    } = parse(path)?;
    let folder = std::path::absolute(path).map_err(|error| misuse(error.to_string()))?;
    let folder = folder.parent().unwrap_or(&folder);
    let connection = |own: &Option<Table>| {
        let mut properties = own.as_ref().or(catalog.as_ref()).map(flat).unwrap_or_default();
        if !properties.contains_key("uri") && !properties.contains_key("catalog-impl") {
            properties
                .entry("warehouse".into())
                .and_modify(|warehouse| *warehouse = rooted(warehouse, folder));
        }
        properties.extend(given.clone().into_iter().filter(|_| own.is_none()));
        Connection::new(None, properties.into_iter().collect())
    };
    let address = |own, name: &str| {
        connection(own).address(&if name.contains('/') {
            rooted(name, folder)
        } else {
            name.into()
        })
    };
    let input = match (Some(texts(source.files)).filter(|files| !files.is_empty()), &source.table) {
        (Some(files), None) => Input::Files(
            files.iter().map(|file| rooted(file, folder)).collect(),
            connection(&source.catalog).properties().clone(),
        ),
        (None, Some(table)) => Input::Table(address(&source.catalog, table)?),
        _ => {
            return Err(misuse(format!(
                "{}: [source] needs either `files` or `table`",
                path.display()
            )));
        }
    };
    let declared = Declared {
        input,
        source_options: flat(&source.options),
        table: address(&sink.catalog, &sink.table)?,
        mode: sink.mode,
        keys: texts(sink.key)
            .iter()
            .flat_map(|keys| keys.split(','))
            .map(|key| key.trim().into())
            .collect(),
        partitioning: texts(sink.partition_by),
        properties: flat(&sink.properties),
        options: flat(&options),
        force: false,
        follow: follow.as_deref().map(interval).transpose().map_err(misuse)?,
        spill_directory: spill_directory.map(|directory| folder.join(directory)),
    };
    let local_limit = local_limit.map(|text| {
        frazil_base::properties::parse_size(&text).ok_or_else(|| {
            misuse(format!("`local-limit` must be a size such as 10gb, not '{text}'"))
        })
    });
    let placement = Placement {
        engine,
        parallelism: parallelism.map(|count| count.get().into()),
        local_limit: local_limit.transpose()?.map(|bytes| bytes as u64),
        flink: flink.rooted(folder),
        spark: spark.rooted(folder),
    };
    Ok((declared, placement))
}
