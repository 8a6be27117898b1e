//! Keeps two databases from sharing a table by accident.
//!
//! The default name of a mirror leaves the database out, so `eu.dbo.orders` and `us.dbo.orders` would
//! replace each other's rows. Their events may reach different writers, or come before and after a
//! restart, so the table itself remembers whose it is.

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

/// Notes that a table mirrors one of `database`, or fails if it mirrors another's.
pub(crate) fn claim(table: &TableHandle, database: &str) -> Result<()> {
    match table.load()?.properties().get(SOURCE_DATABASE) {
        Some(owner) => require_same(table, owner, database),
        None => alter(table, &[Change::Property(SOURCE_DATABASE.into(), Some(database.into()))])
            .map(drop),
    }
}
