//! Keeps two sources from sharing a table by accident.
//!
//! The default name of a mirror leaves the database out, so `eu.dbo.orders` and `us.dbo.orders`
//! would replace each other's rows. So would any two tables in a sink that has only one. Their
//! events may reach different writers, or come before and after a restart, so a table property
//! records what the table mirrors.

use frazil_base::error::{Result, bail};
use frazil_base::options::table_properties::{SOURCE_DATABASE, SOURCE_TABLE};
use frazil_catalog::TableHandle;
use frazil_table::ddl::{Change, alter};

/// What a table mirrors.
#[derive(Clone)]
pub(crate) enum Origin {
    Database(String),
    Table(String),
}

impl Origin {
    pub(crate) fn name(&self) -> &str {
        let (Self::Database(name) | Self::Table(name)) = self;
        name
    }

    /// Fails unless `first`, which the table mirrors already, is this one.
    pub(crate) fn require_same(&self, table: &TableHandle, first: &str) -> Result<()> {
        match self {
            _ if self.name() == first => Ok(()),
            Self::Database(second) => bail!(
                InvalidArgument,
                "the databases '{first}' and '{second}' would both be mirrored into {table}. Set `debezium.table` to '{{db}}_{{schema}}.{{table}}' to keep them apart, or to '{{schema}}.{{table}}' if they are meant to share it"
            ),
            Self::Table(second) => bail!(
                InvalidArgument,
                "the tables '{first}' and '{second}' would both be mirrored into {table}. Name the tables with `debezium.table` or `message.table`, which may also give both one name"
            ),
        }
    }

    /// Records this in the table. Fails if the table already mirrors something else.
    pub(crate) fn claim(&self, table: &TableHandle) -> Result<()> {
        let is_in_name = |name: &String| table.address().namespace.iter().flatten().eq([name]);
        let property = match self {
            Self::Database(name) if name.is_empty() || is_in_name(name) => return Ok(()),
            Self::Database(_) => SOURCE_DATABASE,
            Self::Table(_) => SOURCE_TABLE,
        };
        match table.load()?.properties().get(property) {
            Some(owner) => self.require_same(table, owner),
            None => alter(table, &[Change::Property(property.into(), Some(self.name().into()))])
                .map(drop),
        }
    }
}
