//! How Spark's `DELETE`, `UPDATE` and `MERGE` change a table.

use serde::Serialize;

use super::Purpose;
use frazil_base::definition::{Kind, TableDefinition, Type};
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;

/// The metadata columns by which a command finds its rows.
const RESERVED: [&str; 2] = ["_file", "_pos"];

/// How one row-level command is carried out on one table.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct RowMode {
    /// True for copy-on-write, and false for merge-on-read.
    pub copies: bool,
    /// Whether the table has row lineage, so that a rewritten row must keep its id.
    pub has_lineage: bool,
}

impl RowMode {
    /// The mode that the table's properties ask for, except that merge-on-read is used where a copy
    /// would lose nanoseconds or lineage. `copies_lineage` says whether the driver passes a row's
    /// metadata columns on with its copy.
    pub fn of(table: &TableDefinition, command: Purpose, copies_lineage: bool) -> Result<Self> {
        let properties = Properties::from_iter(&table.properties);
        let modes = [("copy-on-write", true), ("merge-on-read", false)];
        let key = format!("write.{}.mode", command.name());
        let mut copies = properties.choice(&key, &modes)?.unwrap_or(true);
        for column in &table.columns {
            let why = if has_nanos(&column.ty) && command != Purpose::Delete {
                "has nanoseconds, which Spark would drop"
            } else if RESERVED.iter().any(|name| name.eq_ignore_ascii_case(&column.name)) {
                "hides a metadata column; rename it"
            } else {
                copies &= !has_nanos(&column.ty);
                continue;
            };
            let (command, name) = (command.name().to_uppercase(), &column.name);
            bail!(Unsupported, "{command} cannot change this table: the column `{name}` {why}");
        }
        let has_lineage = properties.number::<u8>("format-version")? >= Some(3);
        Ok(Self { copies: copies && (copies_lineage || !has_lineage), has_lineage })
    }
}

fn has_nanos(ty: &Type) -> bool {
    matches!(ty.kind, Kind::TimestampNs | Kind::TimestamptzNs)
        || ty.children.iter().any(|child| has_nanos(&child.ty))
}
