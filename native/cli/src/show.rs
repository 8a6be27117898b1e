//! `show`: a table's schema, snapshots and health.

use std::io::{self, Write};

use frazil_base::display::instant;
use frazil_base::options::table_properties::COMMIT_MARKER_PREFIX;
use frazil_catalog::TableHandle;
use frazil_io::secrets::names_a_secret;
use frazil_table::maintain::Health;
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use crate::column_list::spelt;
use crate::connection::Connection;
use crate::exit::Result;
use crate::text::{columns, escape, json_line};
use crate::time::{seconds_since, span};

const SNAPSHOTS_SHOWN: usize = 10;
const BAR_WIDTH: usize = 30;

pub(crate) fn show(
    connection: &Connection,
    name: &str,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let table = &connection.table(name)?;
    let mut health = Health::with_next(table)?;
    health
        .properties
        .iter_mut()
        .filter(|(key, value)| is_secret(key, value))
        .for_each(|(_, value)| *value = "***".into());
    if json {
        let mut line = json!(health);
        line["table"] = json!(table.to_string());
        line["age_seconds"] = json!(health.freshness.last_commit_ms.map(seconds_since));
        line["lag_seconds"] = json!(health.freshness.watermark_ms.map(seconds_since));
        line["columns"] = (health.columns.iter())
            .map(|c| json!({"name": c.name, "type": spelt(&c.ty), "nullable": c.nullable, "doc": c.doc}))
            .collect();
        line["file_sizes"] = health
            .file_sizes
            .iter()
            .map(|(below, count)| json!({"below_bytes": below, "count": count}))
            .collect();
        line["next"] = health
            .next
            .iter()
            .map(|(command, work)| json!({"command": command, "work": work}))
            .collect();
        return Ok(json_line(out, &line)?);
    }
    schema(table, &health, out)?;
    properties(&health, out)?;
    snapshots(&health, out)?;
    files(&health, out)?;
    writeln!(out, "\nNext")?;
    let next: Vec<_> =
        health.next.iter().map(|(command, work)| vec![(*command).into(), work.clone()]).collect();
    columns(out, "  ", &next, |_| false)?;
    Ok(match next.is_empty() {
        true => writeln!(out, "  Nothing is needed."),
        false => writeln!(out, "  `frazil maintain {}` does all that is needed.", escape(name)),
    }?)
}

fn schema(table: &TableHandle, health: &Health, out: &mut impl Write) -> io::Result<()> {
    let aged = |millis: Option<i64>, word| {
        millis
            .map(|it| format!("{}, {} {word}", instant(it), span(seconds_since(it))))
            .unwrap_or_default()
    };
    let mut facts = vec![
        ("Table", table.to_string()),
        ("Location", health.location.clone()),
        ("Format version", health.format_version.to_string()),
        ("Key", health.keys.join(", ")),
        ("Partitioned by", health.partitioning.join(", ")),
        ("Sorted by", health.sort_order.join(", ")),
        ("Last commit", aged(health.freshness.last_commit_ms, "ago")),
        ("Watermark", aged(health.freshness.watermark_ms, "behind")),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    columns(
        out,
        "",
        &Vec::from_iter(facts.into_iter().map(|(name, value)| vec![name.into(), value])),
        |_| false,
    )?;
    writeln!(out, "\nColumns")?;
    let rows = health.columns.iter().map(|column| {
        let required = if column.nullable { "" } else { "required" };
        vec![
            column.name.clone(),
            spelt(&column.ty),
            required.into(),
            column.doc.clone().unwrap_or_default(),
        ]
    });
    columns(out, "  ", &Vec::from_iter(rows), |_| false)
}

/// Whether a table property holds a credential. A catalog's storage settings may stand among them.
fn is_secret(key: &str, value: &str) -> bool {
    let is_own = ["frazil.", "write.", "read."].iter().any(|prefix| key.starts_with(prefix));
    let has_login = value.split_once("://").is_some_and(|(_, rest)| {
        rest.split_once('@').is_some_and(|(login, _)| login.contains(':'))
    });
    let words = format!("{key}={value}").to_lowercase();
    has_login
        || (!is_own && names_a_secret(key))
        || ["passwd", "password=", "sig=", "accountkey="].iter().any(|word| words.contains(word))
}

/// It leaves out the properties in which Frazil records its commits.
fn properties(health: &Health, out: &mut impl Write) -> io::Result<()> {
    let shown = health.properties.iter().filter(|(key, _)| !key.starts_with(COMMIT_MARKER_PREFIX));
    let rows = Vec::from_iter(shown.map(|(key, value)| vec![key.clone(), value.clone()]));
    if !rows.is_empty() {
        writeln!(out, "\nProperties")?;
    }
    columns(out, "  ", &rows, |_| false)
}

fn snapshots(health: &Health, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\nSnapshots: {}", health.snapshots.len())?;
    let newest = health.snapshots.iter().rev().enumerate();
    let shown =
        newest.filter(|(age, snapshot)| *age < SNAPSHOTS_SHOWN || !snapshot.refs.is_empty());
    let rows = shown.map(|(_, snapshot)| {
        let count = |key| snapshot.summary.get(key).map_or("0", String::as_str);
        vec![
            snapshot.id.to_string(),
            instant(snapshot.timestamp_ms),
            snapshot.operation.clone(),
            format!("+{} -{} files", count("added-data-files"), count("deleted-data-files")),
            format!("+{} -{} deletes", count("added-delete-files"), count("removed-delete-files")),
            snapshot.refs.join(", "),
        ]
    });
    columns(out, "  ", &Vec::from_iter(rows), |at| at == 0)
}

fn files(health: &Health, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\nHealth: partitions {}, manifests {}", health.partitions, health.manifests)?;
    let kinds = [
        ("data", &health.data_files),
        ("position deletes", &health.position_deletes),
        ("equality deletes", &health.equality_deletes),
    ];
    let mut rows = vec![["", "files", "records", "size"].map(String::from).to_vec()];
    rows.extend(kinds.map(|(name, files)| {
        vec![
            name.into(),
            HumanCount(files.count as u64).to_string(),
            HumanCount(files.records as u64).to_string(),
            HumanBytes(files.bytes as u64).to_string(),
        ]
    }));
    columns(out, "  ", &rows, |at| at > 0)?;
    match health.delete_ratio.map(|ratio| format!("{:.0}%", 100.0 * ratio)) {
        [least, most] if least == most => writeln!(out, "  Deleted rows: {least}"),
        [least, most] => writeln!(out, "  Deleted rows: {least} to {most}"),
    }?;
    if health.equality_deletes.count > 0 {
        writeln!(
            out,
            "  PyIceberg, Polars and Snowflake cannot read it while it has equality deletes."
        )?;
    }
    writeln!(out, "\nData files by size")?;
    let most = health.file_sizes.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    let bins = health.file_sizes.iter().map(|(below, count)| {
        let size = below.map_or("larger".into(), |below| {
            format!("< {}", HumanBytes(below as u64)).replace(".00", "")
        });
        vec![size, count.to_string(), "█".repeat((count * BAR_WIDTH).div_ceil(most))]
    });
    columns(out, "  ", &Vec::from_iter(bins), |at| at < 2)
}
