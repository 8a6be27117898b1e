//! A job as it is declared in TOML.

use std::path::{Path, PathBuf};

use frazil_base::error::Result;
use frazil_ingest::job::Mode;
use serde::Deserialize;
use toml::Table;

use super::submit::Installation;
use super::{Declared, Input, Placement, misuse};
use crate::arguments::job::{EngineName, interval};
use crate::connection::Connection;
use crate::settings::Chosen;
use crate::toml_file::{catalog_properties, flat, parse, rooted};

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
    parallelism: Option<i64>,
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

/// The command line's catalog properties go over those of `[catalog]`, and so can bring the secrets.
/// The default catalog of the settings file serves a job that has none.
pub(super) fn read(path: &Path, chosen: &Chosen) -> Result<(Declared, Placement)> {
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
        let declared = own.as_ref().or(catalog.as_ref()).map(|it| catalog_properties(it, folder));
        let mut properties = declared.unwrap_or_else(|| chosen.default.clone());
        properties.extend(chosen.given.clone().into_iter().filter(|_| own.is_none()));
        Connection::new(properties)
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
        follow: follow
            .as_deref()
            .map(interval)
            .transpose()
            .map_err(|cause| misuse(format!("{}: `follow`: {cause}", path.display())))?,
        spill_directory: spill_directory.map(|directory| folder.join(directory)),
    };
    let local_limit = local_limit.map(|text| {
        frazil_base::properties::parse_size(&text).ok_or_else(|| {
            misuse(format!("`local-limit` must be a size such as 10gb, not '{text}'"))
        })
    });
    let parallelism = parallelism.map(|count| {
        u16::try_from(count).ok().filter(|count| *count > 0).map(usize::from).ok_or_else(|| {
            misuse(format!("`parallelism` must be from 1 to {}, not {count}", u16::MAX))
        })
    });
    let placement = Placement {
        engine,
        parallelism: parallelism.transpose()?,
        local_limit: local_limit.transpose()?.map(|bytes| bytes as u64),
        flink: flink.rooted(folder),
        spark: spark.rooted(folder),
    };
    Ok((declared, placement))
}
