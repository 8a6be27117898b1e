//! Finds or sets up the catalog's two tables.

use super::{JdbcCatalog, NAMESPACES, TABLES};
use frazil_base::error::{Error, Result};

impl JdbcCatalog {
    /// Whether a table has a column. Any failure other than a missing table or column is an error.
    fn has(&self, table: &str, column: &str) -> Result<bool> {
        match self.try_query(&format!("SELECT {column} FROM {table} WHERE 1 = 0"), &[])? {
            Err(failure) if failure.names_nothing() => Ok(false),
            other => Ok(other.map(|_| true)?),
        }
    }

    /// Runs `change` unless the column is there. Another process may be doing the same.
    fn ensure(&self, table: &str, column: &str, change: &str) -> Result<()> {
        if !self.has(table, column)?
            && let Err(failure) = self.try_update(change, &[])?
            && !self.has(table, column)?
        {
            return Err(Error::from(failure).context(format_args!("cannot set up {table}")));
        }
        Ok(())
    }

    pub(super) fn has_types(&self) -> Result<bool> {
        let set_up = || {
            if self.properties.flag("jdbc.init-catalog-tables", true)? {
                let name = "VARCHAR(255) NOT NULL";
                let tables = format!(
                    "CREATE TABLE {TABLES} (catalog_name {name}, table_namespace {name}, \
                     table_name {name}, metadata_location VARCHAR(1000), \
                     previous_metadata_location VARCHAR(1000), \
                     PRIMARY KEY (catalog_name, table_namespace, table_name))"
                );
                let namespaces = format!(
                    "CREATE TABLE {NAMESPACES} (catalog_name {name}, namespace {name}, \
                     property_key VARCHAR(255), property_value VARCHAR(1000), \
                     PRIMARY KEY (catalog_name, namespace, property_key))"
                );
                self.ensure(TABLES, "catalog_name", &tables)?;
                self.ensure(NAMESPACES, "catalog_name", &namespaces)?;
            }
            let layouts = [("V0", false), ("V1", true)];
            if self.properties.choice("jdbc.schema-version", &layouts)? == Some(true) {
                let add = format!("ALTER TABLE {TABLES} ADD COLUMN iceberg_type VARCHAR(5)");
                self.ensure(TABLES, "iceberg_type", &add)?;
            }
            self.has(TABLES, "iceberg_type")
        };
        self.has_types.get_or_try_init(set_up).copied()
    }

    /// The end of a condition that leaves views out.
    pub(super) fn no_views(&self) -> Result<&'static str> {
        Ok(if self.has_types()? {
            "AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)"
        } else {
            ""
        })
    }
}
