//! The hook through which a driver records, in each commit, how far it has read its input.
//!
//! A plan asks for this with the option `progress`, whose value goes into the snapshot's summary.
//! The driver also keeps a record in a table property, and defines its content. This crate reads
//! only the start of that record, since expiry must keep track of the commit that wrote it.
//!
//! Every later commit writes summaries and properties again, so what is large goes into a file of its
//! own beside the manifests.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use iceberg::TableUpdate;
use uuid::Uuid;

use crate::write::PROGRESS_KEY;
use frazil_base::error::{Result, bail, err};
use frazil_base::state_format::Format;
use frazil_format::metadata::{LOAD_RECORD, SnapshotRef, Table};

/// The table property that holds a branch's record is this, followed by the branch's name.
pub const PROGRESS_PREFIX: &str = "frazil.commit.load.";

/// A record is stored in this format, in Base64. It starts with a [`Head`], which in version 1 has no
/// file.
pub const PROGRESS_FORMAT: Format = Format { name: "record of loads", magic: *b"FZLL", version: 2 };

/// The table's UUID, the sequence number of the commit that wrote a record, and the location of the
/// file that has the rest of it, if any.
pub type Head = (Uuid, i64, Option<String>);

/// A longer summary entry is replaced by `IN_FILE` and the location of a file that has it.
const SUMMARY_BYTES: usize = 1 << 10;
const IN_FILE: char = '@';

/// How far the driver will have read its input once a commit succeeds.
pub trait Progress: Send + Sync {
    /// Whether the commit replaces all of the branch's rows.
    fn replaces_rows(&self) -> bool;

    /// The update that sets the branch's record, for a commit with this sequence number. It is
    /// called on every attempt, and an error fails the commit. `written` is for [`write_file`].
    fn record(
        &self,
        table: &Table,
        branch: &str,
        sequence: i64,
        written: &mut Vec<String>,
    ) -> Result<TableUpdate>;
}

/// The summary key under which snapshots of the `dirty.table` repeat the progress entry of `table`.
/// The `dirty.table` is committed to first, so it may be ahead.
pub fn dirty_key(table: &str) -> String {
    format!("{}.for.{table}", PROGRESS_KEY)
}

/// Stores a part of a record for the commit with this sequence number. Returns its location, and
/// adds that to the attempt's `written` files.
pub fn write_file(
    table: &Table,
    sequence: i64,
    content: Vec<u8>,
    written: &mut Vec<String>,
) -> Result<String> {
    let location = table.load_record_path(sequence);
    written.push(location.clone());
    table.storage.write(&location, content).map(|()| location)
}

/// Replaces the long progress entries of a new snapshot's summary by files.
pub(super) fn move_to_files(
    table: &Table,
    sequence: i64,
    summary: &mut HashMap<String, String>,
    written: &mut Vec<String>,
) -> Result<()> {
    for (_, text) in summary.iter_mut().filter(|(key, _)| is_progress(key)) {
        if text.len() > SUMMARY_BYTES {
            *text =
                format!("{IN_FILE}{}", write_file(table, sequence, text.clone().into(), written)?);
        }
    }
    Ok(())
}

fn is_progress(key: &str) -> bool {
    key == PROGRESS_KEY || key.starts_with(&dirty_key(""))
}

/// The values that these progress entries of summaries stand for.
pub fn entries<'a>(
    table: &Table,
    texts: &[&'a String],
) -> impl Iterator<Item = Result<Cow<'a, str>>> {
    let locations = texts.iter().filter_map(|text| text.strip_prefix(IN_FILE));
    let mut files = table.storage.read_each_if_present(locations);
    texts.iter().map(move |text| match text.starts_with(IN_FILE).then(|| files.next()).flatten() {
        None => Ok(Cow::Borrowed(text.as_str())),
        Some((location, content)) => match content? {
            Some(content) => Ok(String::from_utf8_lossy(&content).into_owned().into()),
            None => bail!(
                Corrupt,
                "{location} is gone, which said what one load had read. Another tool may have taken it for an orphan. Expire the snapshot that names it"
            ),
        },
    })
}

/// The start of each branch's record.
fn heads(table: &Table) -> Result<Vec<Head>> {
    let mut heads = Vec::new();
    for (key, text) in table.metadata.properties() {
        if key.starts_with(PROGRESS_PREFIX) {
            let damaged = |_| err!(Corrupt, "the table's {} is damaged", PROGRESS_FORMAT.name);
            let bytes = STANDARD_NO_PAD.decode(text).map_err(damaged)?;
            heads.push(PROGRESS_FORMAT.decode_migrating(&bytes, |version_1| {
                version_1.read().map(|(uuid, sequence)| (uuid, sequence, None))
            })?);
        }
    }
    // A table that is made from another inherits its properties.
    heads.retain(|(uuid, ..): &Head| *uuid == table.metadata.uuid());
    Ok(heads)
}

/// The sequence number of the commit that wrote each branch's record.
pub(super) fn sequences(table: &Table) -> Result<Vec<i64>> {
    Ok(heads(table)?.into_iter().map(|(_, sequence, _)| sequence).collect())
}

/// The files that the branches' records and these snapshots' summaries refer to.
pub(crate) fn files<'a>(
    table: &Table,
    snapshots: impl Iterator<Item = &'a SnapshotRef>,
) -> Result<Vec<String>> {
    let summaries = snapshots.filter(|snapshot| snapshot.may_mention(LOAD_RECORD));
    let entries = summaries.flat_map(|snapshot| &snapshot.summary().additional_properties);
    let named =
        entries.filter(|(key, _)| is_progress(key)).filter_map(|(_, it)| it.strip_prefix(IN_FILE));
    Ok(heads(table)?
        .into_iter()
        .filter_map(|(.., file)| file)
        .chain(named.map(Into::into))
        .collect())
}

/// Whether loads have recorded their progress in the table, so that it may have files of records.
pub(crate) fn is_recorded(table: &Table) -> bool {
    table.metadata.properties().keys().any(|key| key.starts_with(PROGRESS_PREFIX))
}
