//! Keeps two databases from sharing a table by accident.
//!
//! The default name of a mirror leaves the database out, so `eu.dbo.orders` and `us.dbo.orders`
//! would replace each other's rows. Their events may reach different writers, or come before and
//! after a restart, so a table property records which database the table mirrors.

use frazil_base::error::{Result, bail};
use frazil_base::options::table_properties::SOURCE_DATABASE;
use frazil_catalog::TableHandle;
use frazil_table::ddl::{Change, alter};

pub(super) fn require_same(table: &TableHandle, first: &str, second: &str) -> Result<()> {
    if first != second {
        bail!(
            InvalidArgument,
            "the databases '{first}' and '{second}' would both be mirrored into {table}. Set `debezium.table` to '{{db}}_{{schema}}.{{table}}' to keep them apart, or to '{{schema}}.{{table}}' if they are meant to share it"
        );
    }
    Ok(())
}

/// Records that the table mirrors `database`. Fails if it already mirrors another database.
pub(crate) fn claim(table: &TableHandle, database: &str) -> Result<()> {
    match table.load()?.properties().get(SOURCE_DATABASE) {
        Some(owner) => require_same(table, owner, database),
        None => alter(table, &[Change::Property(SOURCE_DATABASE.into(), Some(database.into()))])
            .map(drop),
    }
}
