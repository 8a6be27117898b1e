//! The JDBC catalog, on the same two database tables as Iceberg Java's. A commit writes a metadata
//! file, and then points the table's row at it, if the row still points at the previous version.

mod commit;
mod database;
mod layout;
mod uri;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use iceberg::{TableRequirement, TableUpdate};
use once_cell::sync::OnceCell;
use serde_json::json;
use uuid::Uuid;

use crate::backend::{Backend, Changes, Outcome, TableChange, Views, required};
use crate::creation::Creation;
use crate::known_versions::{KnownVersions, Stamp};
use crate::purge;
use commit::next_version;
use database::{Database, Failure};
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, Table, TableMetadata, metadata_file};
use frazil_io::jvm_callback;
use frazil_io::storage::{Storage, absolute, join};
use uri::Uri;

const TABLES: &str = "iceberg_tables";
const NAMESPACES: &str = "iceberg_namespace_properties";
const THE_TABLE: &str = "catalog_name = ? AND table_namespace = ? AND table_name = ?";
const THE_NAMESPACE: &str = "catalog_name = ? AND namespace = ?";
/// The property whose row records that a namespace exists, even if it has no other properties.
const EXISTS: &str = "exists";

pub(super) struct JdbcCatalog {
    database: Database,
    /// The catalog's name, which is part of every row's key.
    name: String,
    warehouse: String,
    properties: Arc<Properties>,
    storage: Storage,
    known: Arc<KnownVersions>,
    /// Whether the layout is V1, which tells tables from views. Known after the first request.
    has_types: OnceCell<bool>,
}

/// The rows join levels with dots, so a level with a dot would name another namespace.
fn dotted(namespace: &[String]) -> Result<String> {
    match namespace.iter().find(|level| level.is_empty() || level.contains('.')) {
        Some(level) => {
            bail!(InvalidArgument, "{level:?} cannot name a namespace of a JDBC catalog")
        }
        None => Ok(namespace.join(".")),
    }
}

impl JdbcCatalog {
    /// Whether native code should serve this catalog. Two copies of SQLite in one process do not
    /// see each other's locks, so a JVM that has both SQLite and Iceberg Java serves SQLite itself.
    pub(super) fn serves(properties: &Properties) -> Result<bool> {
        let has = |name| {
            jvm_callback::ask(&json!({"op": "has-class", "name": name}))
                .map(|has| has == Some(true))
        };
        Ok(match Uri::parse(required(properties, "jdbc", "uri")?, properties) {
            Some(uri) if uri.driver == "sqlite" => {
                !(has("org.sqlite.JDBC")? && has("org.apache.iceberg.jdbc.JdbcCatalog")?)
            }
            other => other.is_some(),
        })
    }

    pub(super) fn new(properties: &Arc<Properties>) -> Result<Self> {
        let uri = Uri::parse(required(properties, "jdbc", "uri")?, properties);
        let uri = uri.ok_or_else(|| err!(InvalidArgument, "`uri` needs a Java driver"))?;
        Ok(Self {
            database: Database::new(uri.address()?),
            name: properties.get("catalog-name").unwrap_or("jdbc").to_owned(),
            warehouse: absolute(required(properties, "jdbc", "warehouse")?)?,
            properties: properties.clone(),
            storage: Storage::new(properties)?,
            known: KnownVersions::shared(),
            has_types: OnceCell::new(),
        })
    }

    fn try_query(&self, sql: &str, values: &[&str]) -> Result<Result<Vec<Vec<String>>, Failure>> {
        self.storage.runtime().wait(self.database.query(sql, values))
    }

    fn try_update(&self, sql: &str, values: &[&str]) -> Result<Result<u64, Failure>> {
        self.storage.runtime().wait(self.database.update(sql, values))
    }

    fn query(&self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>> {
        self.has_types()?;
        Ok(self.try_query(sql, values)??)
    }

    /// The names of the namespaces directly under `parent`, and whether `parent` itself has rows.
    fn under(&self, parent: &[String]) -> Result<(BTreeSet<String>, bool)> {
        let parent = dotted(parent)?;
        let prefix = if parent.is_empty() { String::new() } else { format!("{parent}.") };
        let pattern = parent.replace('!', "!!").replace('_', "!_").replace('%', "!%") + "%";
        let (mut children, mut has_rows) = (BTreeSet::new(), parent.is_empty());
        for (table, column) in [(TABLES, "table_namespace"), (NAMESPACES, "namespace")] {
            let sql = format!(
                "SELECT DISTINCT {column} FROM {table} WHERE catalog_name = ? AND {column} LIKE ? ESCAPE '!'"
            );
            for name in self.query(&sql, &[&self.name, &pattern])?.concat() {
                has_rows |= name == parent;
                let child = name.strip_prefix(&prefix).and_then(|rest| rest.split('.').next());
                children.extend(child.filter(|child| !child.is_empty()).map(str::to_owned));
            }
        }
        Ok((children, has_rows))
    }

    fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        self.under(namespace).map(|(children, has_rows)| has_rows || !children.is_empty())
    }

    fn require_namespace(&self, namespace: &[String]) -> Result<()> {
        match self.namespace_exists(namespace)? {
            true => Ok(()),
            false => Err(self.missing_namespace(namespace)),
        }
    }

    fn missing_namespace(&self, namespace: &[String]) -> Error {
        let (namespace, name) = (namespace.join("."), &self.name);
        err!(NoSuchNamespace, "namespace {namespace} does not exist in the JDBC catalog '{name}'")
    }

    fn folder<'a>(&self, levels: impl IntoIterator<Item = &'a String>) -> Result<String> {
        levels.into_iter().try_fold(self.warehouse.clone(), |folder, level| {
            if level.split('/').any(|part| matches!(part, "" | "." | "..")) {
                bail!(InvalidArgument, "{level:?} cannot name a folder of the warehouse");
            }
            Ok(join(&folder, level))
        })
    }

    fn current_file(&self, name: &Name) -> Result<String> {
        self.file_of(name, self.no_views()?)
    }

    /// The names in a namespace. `kind` is the end of a condition that selects tables or views.
    fn names_in(&self, namespace: &[String], kind: &str) -> Result<Vec<String>> {
        self.require_namespace(namespace)?;
        let sql = format!(
            "SELECT table_name FROM {TABLES} WHERE catalog_name = ? AND table_namespace = ? {kind} ORDER BY table_name"
        );
        Ok(self.query(&sql, &[&self.name, &dotted(namespace)?])?.concat())
    }

    fn file_of(&self, name: &Name, kind: &str) -> Result<String> {
        let sql = format!("SELECT metadata_location FROM {TABLES} WHERE {THE_TABLE} {kind}");
        let found = self.query(&sql, &[&self.name, &dotted(&name.namespace)?, &name.table])?;
        found.concat().pop().ok_or_else(|| {
            err!(NoSuchTable, "table {name} does not exist in the JDBC catalog '{}'", self.name)
        })
    }

    fn first_version(&self, name: &Name, creation: Creation) -> Result<TableMetadata> {
        let location = self.new_location(name, creation.location.clone())?;
        creation.into_metadata(location)
    }

    /// Checks the name of a new table or view, and chooses its folder unless that is given.
    fn new_location(&self, name: &Name, mut location: Option<String>) -> Result<String> {
        if self.properties.flag("jdbc.strict-mode", false)? {
            self.require_namespace(&name.namespace)?;
        }
        dotted(&name.namespace)?;

        if location.is_none() {
            let unique = self.properties.flag("unique-table-location", false)?;
            let ending =
                if unique { format!("-{}", Uuid::new_v4().simple()) } else { String::new() };
            location = Some(self.folder(name.namespace.iter().chain([&name.table]))? + &ending);
        }
        Ok(location.unwrap_or_default())
    }

    fn insert(&self, name: &Name, metadata: &TableMetadata) -> Result<Outcome> {
        let file = self.write_version(name, metadata, 0)?;
        self.insert_row(name, "TABLE", &file, || self.storage.discard([file.as_str()]))
    }

    /// Adds the row of a table or a view. `taken` is called if the name is in use.
    fn insert_row(
        &self,
        name: &Name,
        kind: &str,
        file: &str,
        taken: impl FnOnce(),
    ) -> Result<Outcome> {
        let (column, kind) = if self.has_types()? {
            (", iceberg_type", format!(", '{kind}'"))
        } else {
            Default::default()
        };
        let namespace = dotted(&name.namespace)?;
        let sql = format!(
            "INSERT INTO {TABLES} (catalog_name, table_namespace, table_name, metadata_location{column}) VALUES (?, ?, ?, ?{kind})"
        );
        match self.try_update(&sql, &[&self.name, &namespace, &name.table, file])? {
            Ok(_) => Ok(Outcome::Committed),
            Err(failure) if failure.is_duplicate() => {
                taken();
                bail!(AlreadyExists, "a table or view {name} exists already")
            }
            Err(failure) if failure.changed_nothing() => Err(failure.into()),
            Err(failure) => Ok(Outcome::Unknown(Error::from(failure).to_string())),
        }
    }

    fn rename_row(&self, from: &Name, to: &Name) -> Result<()> {
        self.require_namespace(&to.namespace)?;
        let sql =
            format!("UPDATE {TABLES} SET table_namespace = ?, table_name = ? WHERE {THE_TABLE}");
        let (new, old) = (dotted(&to.namespace)?, dotted(&from.namespace)?);
        match self.try_update(&sql, &[&new, &to.table, &self.name, &old, &from.table])? {
            Err(failure) if failure.is_duplicate() => {
                bail!(AlreadyExists, "a table or view {to} exists already")
            }
            other => Ok(other.map(drop)?),
        }
    }

    /// What the known versions call a table.
    fn key(&self, name: &Name) -> String {
        format!("{}.{name}", self.name)
    }

    fn write_version(&self, name: &Name, metadata: &TableMetadata, version: u64) -> Result<String> {
        let (content, _, ending) = self.known.serialize(&self.key(name), metadata)?;
        let file =
            metadata_file::path(metadata, &format!("{version:05}-{}{ending}", Uuid::new_v4()));
        self.storage.write(&file, content).map(|()| file)
    }
}

impl Backend for JdbcCatalog {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        match self.under(parent)? {
            (children, false) if children.is_empty() => Err(self.missing_namespace(parent)),
            (children, _) => Ok(children.into_iter().collect()),
        }
    }

    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>> {
        self.require_namespace(namespace)?;
        let sql =
            format!("SELECT property_key, property_value FROM {NAMESPACES} WHERE {THE_NAMESPACE}");
        let rows = self.query(&sql, &[&self.name, &dotted(namespace)?])?.into_iter();
        let mut properties = BTreeMap::from([("location".to_owned(), self.folder(namespace)?)]);
        properties.extend(rows.filter_map(|row| <[_; 2]>::try_from(row).ok().map(Into::into)));
        properties.remove(EXISTS);
        Ok(properties)
    }

    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        let name = dotted(namespace)?;
        let exists = || err!(AlreadyExists, "namespace {name} exists already");
        if self.namespace_exists(namespace)? {
            return Err(exists());
        }
        let mut all: Properties = properties.iter().collect();
        all.set(EXISTS, "true");
        let values: Vec<_> = all.iter().flat_map(|(k, v)| [&self.name, &name, k, v]).collect();
        let rows = vec!["(?, ?, ?, ?)"; values.len() / 4].join(", ");
        let sql = format!(
            "INSERT INTO {NAMESPACES} (catalog_name, namespace, property_key, property_value) VALUES {rows}"
        );
        match self.try_update(&sql, &values)? {
            Err(failure) if failure.is_duplicate() => Err(exists()),
            other => Ok(other.map(drop)?),
        }
    }

    fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()> {
        self.require_namespace(namespace)?;
        let (name, row) = (dotted(namespace)?, format!("{THE_NAMESPACE} AND property_key = ?"));
        for (key, value) in changes {
            let Some(value) = value else {
                let sql = format!("DELETE FROM {NAMESPACES} WHERE {row}");
                self.try_update(&sql, &[&self.name, &name, key])??;
                continue;
            };
            let sql = format!(
                "INSERT INTO {NAMESPACES} (property_value, catalog_name, namespace, property_key) VALUES (?, ?, ?, ?)"
            );
            let values = [value, &self.name, &name, key].map(String::as_str);
            match self.try_update(&sql, &values)? {
                Err(failure) if failure.is_duplicate() => {
                    let sql = format!("UPDATE {NAMESPACES} SET property_value = ? WHERE {row}");
                    self.try_update(&sql, &values)??
                }
                other => other?,
            };
        }
        Ok(())
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let name = dotted(namespace)?;
        let sql = format!(
            "SELECT table_name FROM {TABLES} WHERE catalog_name = ? AND table_namespace = ?"
        );
        let held =
            [self.list_namespaces(namespace)?, self.query(&sql, &[&self.name, &name])?.concat()];
        if let Some(held) = held.concat().first() {
            bail!(NamespaceNotEmpty, "namespace {name} still holds {held}");
        }
        let sql = format!("DELETE FROM {NAMESPACES} WHERE {THE_NAMESPACE}");
        Ok(self.try_update(&sql, &[&self.name, &name])?.map(drop)?)
    }

    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.names_in(namespace, self.no_views()?)
    }

    fn load_table(&self, name: &Name) -> Result<Table> {
        let mut file = self.current_file(name)?;
        loop {
            let stamp = Stamp::if_local(&self.storage, &file)?.or_else(|| Stamp::if_unique(&file));
            if let Some(table) =
                self.known.load(&self.key(name), (name, &self.storage), (&file, stamp))?
            {
                return Ok(Table { is_written_here: true, ..table });
            }
            // A writer that drops old versions may have committed in between.
            let newer = self.current_file(name)?;
            if std::mem::replace(&mut file, newer) == file {
                bail!(Corrupt, "{file}, the metadata of table {name}, does not exist");
            }
        }
    }

    fn create_table(&self, name: &Name, creation: Creation) -> Result<()> {
        match self.insert(name, &self.first_version(name, creation)?)? {
            Outcome::Unknown(cause) => {
                bail!(CommitStateUnknown, "table {name} may have been created: {cause}")
            }
            _ => Ok(()),
        }
    }

    fn stage_table(&self, name: &Name, creation: Creation) -> Result<String> {
        self.first_version(name, creation)?.to_json()
    }

    fn publish_table(&self, staged: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        self.insert(&staged.name, &staged.apply(updates)?.0)
    }

    fn rename_table(&self, from: &Name, to: &Name) -> Result<()> {
        self.current_file(from)?;
        self.rename_row(from, to)
    }

    fn register_table(&self, name: &Name, file: &str) -> Result<()> {
        metadata_file::parse(name, &self.storage, file.into(), &self.storage.read(file)?)?;
        self.new_location(name, Some(String::new()))?;
        match self.insert_row(name, "TABLE", file, || {})? {
            Outcome::Unknown(cause) => {
                bail!(CommitStateUnknown, "table {name} may have been registered: {cause}")
            }
            _ => Ok(()),
        }
    }

    fn views(&self) -> Result<Option<&dyn Views>> {
        Ok(self.has_types()?.then_some(self))
    }

    fn drop_table(&self, name: &Name, purge: bool) -> Result<()> {
        self.current_file(name)?;
        let files = purge.then(|| self.load_table(name).and_then(|table| purge::files(&table)));
        let sql = format!("DELETE FROM {TABLES} WHERE {THE_TABLE} {}", self.no_views()?);
        self.try_update(&sql, &[&self.name, &dotted(&name.namespace)?, &name.table])??;
        match files {
            Some(Ok(files)) => self.storage.discard(files.iter().map(String::as_str)),
            Some(Err(error)) => {
                tracing::warn!("table {name} is dropped, but its files stay: {error}")
            }
            None => {}
        }
        Ok(())
    }

    /// Ignores the requirements: the swap needs exactly the version of `base`, which is stricter.
    fn commit(
        &self,
        base: &Table,
        _: &[TableRequirement],
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        let (name, old) = (&base.name, &base.metadata_file);
        let (metadata, expired) = base.apply(updates)?;
        let outcome =
            self.swap(name, old, &self.write_version(name, &metadata, next_version(old))?)?;
        if matches!(outcome, Outcome::Committed) {
            self.storage.discard(expired.iter().map(String::as_str));
        }
        Ok(outcome)
    }

    fn has_transactions(&self) -> Result<bool> {
        Ok(true)
    }

    fn commit_together(&self, changes: &[TableChange]) -> Result<Option<Outcome>> {
        self.swap_together(changes).map(Some)
    }

    fn storage(&self, _: Option<(&Name, uuid::Uuid)>) -> Result<Storage> {
        Ok(self.storage.clone())
    }
}
