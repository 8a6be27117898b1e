//! Views: named queries that a catalog keeps beside its tables.

use std::collections::BTreeMap;

use iceberg::spec::Schema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::backend::{Changes, NewView, Outcome, StoredView, ViewChange, Views};
use crate::catalog::Catalog;
use crate::table_handle::TableHandle;
use frazil_base::definition::Field;
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::Name;
use frazil_format::view::{Version, ViewMetadata};
use frazil_io::runtime;

/// How often a change is tried that loses to other changes of the view.
const ATTEMPTS: usize = 10;

/// A view as an engine sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ViewDefinition {
    /// The columns that the query's result is given, by position.
    pub columns: Vec<Field>,
    /// The query.
    pub sql: String,
    /// The engine whose SQL that is.
    pub dialect: String,
    /// The catalog of the query's unqualified names, if it is not the view's own.
    pub default_catalog: Option<String>,
    /// The namespace of those names.
    pub default_namespace: Vec<String>,
    /// The view's properties.
    pub properties: BTreeMap<String, String>,
    /// The view's folder. On creation, none lets the catalog choose.
    pub location: Option<String>,
}

impl Catalog {
    /// Whether views can be created here.
    pub fn holds_views(&self) -> Result<bool> {
        Ok(self.backend()?.views()?.is_some())
    }

    /// The names of the views in a namespace.
    pub fn list_views(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.backend()?.views()?.map_or(Ok(Vec::new()), |views| views.list_views(namespace))
    }
}

impl TableHandle {
    fn views(&self) -> Result<&dyn Views> {
        self.catalog.backend()?.views()?.ok_or_else(|| {
            err!(
                Unsupported,
                "the catalog of {self} cannot hold views. A REST server must offer them, a JDBC catalog needs `jdbc.schema-version` = V1, and the hadoop catalog has none"
            )
        })
    }

    fn stored_view(&self) -> Result<Option<StoredView>> {
        match self.catalog.backend()?.views()?.map(|views| views.load_view(&self.name)) {
            Some(Err(error)) if error.kind() == ErrorKind::NoSuchTable => Ok(None),
            loaded => loaded.transpose(),
        }
    }

    /// The view of this name, if there is one. It has the query of `dialect`, or else its first.
    pub fn load_view(&self, dialect: &str) -> Result<Option<ViewDefinition>> {
        let define = |StoredView { metadata, .. }| {
            let (version, schema) = metadata.current()?;
            let own = version.queries().find(|(other, _)| other.eq_ignore_ascii_case(dialect));
            let query = own.or(version.queries().next());
            let (dialect, sql) = query.ok_or_else(|| err!(Unsupported, "it has no SQL"))?;
            Result::<_>::Ok(ViewDefinition {
                columns: schema.as_struct().fields().iter().map(|field| Field::of(field)).collect(),
                sql: sql.into(),
                dialect: dialect.into(),
                default_catalog: version.default_catalog.clone(),
                default_namespace: version.default_namespace.clone(),
                properties: metadata.properties.clone(),
                location: Some(metadata.location.clone()),
            })
        };
        let view = self.stored_view()?.map(define).transpose();
        view.map_err(|error| error.context(format_args!("cannot read the view {self}")))
    }

    /// Creates a view of this name. With `replace`, one that exists gets a new version.
    pub fn create_view(&self, definition: &ViewDefinition, replace: bool) -> Result<()> {
        // The official connectors number a view's fields from 0.
        let mut last_id = -1;
        let fields = definition.columns.iter().map(|column| column.with_ids(&mut last_id));
        let schema = Schema::builder().with_fields(fields.collect::<Result<Vec<_>>>()?).build();
        let schema = schema.map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
        let version = Version {
            version_id: 1,
            timestamp_ms: runtime::now(),
            summary: [
                ("engine-name", &*definition.dialect),
                ("frazil-version", frazil_base::VERSION),
            ]
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
            default_catalog: definition.default_catalog.clone(),
            default_namespace: definition.default_namespace.clone(),
            representations: vec![
                json!({"type": "sql", "sql": definition.sql, "dialect": definition.dialect}),
            ],
            ..Version::default()
        };
        let under = |prefix| {
            self.catalog
                .properties
                .under(prefix)
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
        };
        let layers = under("view-default.").chain(definition.properties.clone());
        let properties = BTreeMap::from_iter(layers.chain(under("view-override.")));
        if replace && self.stored_view()?.is_some() {
            let properties =
                properties.into_iter().map(|(key, value)| (key, Some(value))).collect();
            let (version, location) = (Some((version, schema)), definition.location.clone());
            return self.change_view(&ViewChange { version, properties, location });
        }
        let view = NewView { version, schema, properties, location: definition.location.clone() };
        self.views()?.create_view(&self.name, view)
    }

    /// Sets the properties of the view of this name, and removes those with no value.
    pub fn alter_view(&self, properties: Changes) -> Result<()> {
        self.change_view(&ViewChange { version: None, properties, location: None })
    }

    fn change_view(&self, change: &ViewChange) -> Result<()> {
        let (views, mut cause) = (self.views()?, String::new());
        for _ in 0..ATTEMPTS {
            let base = views.load_view(&self.name)?;
            change
                .require_dialects(&base.metadata)
                .map_err(|e| e.context(format_args!("cannot replace the view {self}")))?;
            cause = match views.commit_view(&self.name, base, change)? {
                Outcome::Committed => return Ok(()),
                Outcome::Conflicted(why) => why,
                Outcome::Unknown(why) => {
                    bail!(CommitStateUnknown, "the view {self} may have been changed: {why}")
                }
            };
        }
        bail!(CommitFailed, "cannot change the view {self}: {cause}")
    }

    /// Gives the view of this name another name in its catalog.
    pub fn rename_view(&self, namespace: Vec<String>, table: String) -> Result<()> {
        self.views()?.rename_view(&self.name, &Name { namespace, table })
    }

    /// Drops the view of this name. Returns false if there is none.
    pub fn drop_view(&self) -> Result<bool> {
        match self.catalog.backend()?.views()?.map(|views| views.drop_view(&self.name)) {
            Some(Err(error)) if error.kind() == ErrorKind::NoSuchTable => Ok(false),
            dropped => dropped.transpose().map(|dropped| dropped.is_some()),
        }
    }
}

impl ViewChange {
    /// Fails if a new version would leave another engine without its query.
    fn require_dialects(&self, base: &ViewMetadata) -> Result<()> {
        const ALLOWED: &str = "replace.drop-dialect.allowed";
        let Some((version, _)) = &self.version else {
            return Ok(());
        };
        let given =
            self.properties.get(ALLOWED).map_or(base.properties.get(ALLOWED), Option::as_ref);
        let is_allowed =
            Properties::from_iter(given.map(|value| (ALLOWED, value))).flag(ALLOWED, false)?;
        let is_lost = |old: &&str| version.queries().all(|(new, _)| !new.eq_ignore_ascii_case(old));
        match base.current()?.0.queries().map(|(dialect, _)| dialect).find(is_lost) {
            Some(lost) if !is_allowed => bail!(
                InvalidArgument,
                "it would lose its query for {lost}; set its property `{ALLOWED}` to true"
            ),
            _ => Ok(()),
        }
    }
}
