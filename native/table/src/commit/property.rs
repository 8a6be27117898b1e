//! The table properties in which commits are recorded.
//!
//! A value is `1:<table UUID>:<content>`. A table made from another inherits that one's properties,
//! and the UUID tells them apart.

use frazil_base::error::{Result, bail, err};
use frazil_format::metadata::Table;

pub(super) fn value(table: &Table, content: &str) -> String {
    format!("1:{}:{content}", table.metadata.uuid())
}

fn read<'a>(table: &'a Table, key: &str) -> Result<Option<&'a str>> {
    let Some(value) = table.metadata.properties().get(key) else {
        return Ok(None);
    };
    match value.splitn(3, ':').collect::<Vec<_>>()[..] {
        ["1", uuid, content] => Ok((uuid == table.metadata.uuid().to_string()).then_some(content)),
        _ => bail!(
            Unsupported,
            "cannot read the table property `{key}`: it was edited, or a newer Frazil wrote it"
        ),
    }
}

pub(super) fn parse<T>(
    table: &Table,
    key: &str,
    content: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let parsed = read(table, key)?.map(content);
    parsed
        .map(|parsed| parsed.ok_or_else(|| err!(Corrupt, "the table property `{key}` is damaged")))
        .transpose()
}
