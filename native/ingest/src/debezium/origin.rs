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

/// Whether Debezium would name the topic of a source table so: `<prefix>.<schema>.<table>`, or with
/// SQL Server `<prefix>.<db>.<schema>.<table>`. `table` is dotted, and may lack its first levels.
///
/// A prefix with a dot must be given as `prefix`, or it counts as another database.
pub(crate) fn is_topic_of(topic: &str, prefix: Option<&str>, table: &str) -> bool {
    // Kafka and Avro take fewer characters in their names than databases do.
    let letters = |level: &str| level.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let after_known = prefix.and_then(|prefix| topic.strip_prefix(prefix)?.strip_prefix('.'));
    let after_prefix =
        after_known.unwrap_or_else(|| topic.split_once('.').map_or("", |(_, rest)| rest));
    let mut levels = after_prefix.rsplit('.').zip(table.rsplit('.'));
    after_prefix.contains('.') && levels.all(|(named, own)| letters(named) == letters(own))
}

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

    /// The table property that records it.
    pub(crate) fn property(&self) -> &'static str {
        match self {
            Self::Database(_) => SOURCE_DATABASE,
            Self::Table(_) => SOURCE_TABLE,
        }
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
        if matches!(self, Self::Database(name) if name.is_empty() || is_in_name(name)) {
            return Ok(());
        }
        let property = self.property();
        match table.load()?.properties().get(property) {
            Some(owner) => self.require_same(table, owner),
            None => alter(table, &[Change::Property(property.into(), Some(self.name().into()))])
                .map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_matched_level_by_level() {
        for (topic, table, is_its) in [
            ("server.public.orders", "shop.public.orders", true),
            ("server.public.orders", "orders", true),
            ("server.shop.order_items", "shop.order$items", true),
            ("server.eu.dbo.orders", "eu.dbo.orders", true),
            ("server.us.dbo.orders", "eu.dbo.orders", false),
            ("server.public.items", "shop.public.order_items", false),
            ("server.audit.orders", "shop.public.orders", false),
            ("server.orders", "orders", false),
            ("prod.pg.public.orders", "shop.public.orders", true),
            ("test.pg.public.orders", "shop.public.orders", false),
        ] {
            assert_eq!(is_topic_of(topic, Some("prod.pg"), table), is_its, "{topic} and {table}");
        }
    }
}
