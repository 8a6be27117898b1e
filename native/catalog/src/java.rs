//! Any catalog of Iceberg Java, run by the JVM on the calling thread. It finds tables and applies
//! updates, with its own locks and logins. All files but the metadata file are still written here.

use std::collections::BTreeMap;
use std::sync::Arc;

use iceberg::spec::Schema;
use iceberg::{TableRequirement, TableUpdate};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::backend::{
    Backend, Changes, NewView, Outcome, StoredView, ViewChange, Views, updates_and_removals,
};
use crate::creation::Creation;
use crate::known_versions::KnownVersions;
use frazil_base::error::{ErrorKind, Result, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, Table};
use frazil_format::view::Version;
use frazil_io::jvm_callback;
use frazil_io::storage::Storage;

pub(super) struct JavaCatalog {
    properties: Properties,
    storage: Storage,
    known: Arc<KnownVersions>,
}

#[derive(Deserialize)]
struct Loaded {
    location: String,
    metadata: String,
}

/// Serializes a piece of the spec's JSON as a string, since Iceberg Java's parsers take strings.
fn text(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|e| err!(Internal, "cannot print an update: {e}"))
}

fn request_to_create(name: &Name, creation: Creation) -> Result<Value> {
    let location = creation.location.clone();
    let mut request = creation.into_request(&name.table)?;
    request["location"] = location.into();
    for part in ["schema", "partition-spec"] {
        request[part] = text(&request[part])?.into();
    }
    Ok(request)
}

fn outcome(answer: Result<()>) -> Result<Outcome> {
    match answer {
        Ok(()) => Ok(Outcome::Committed),
        Err(error) => match error.kind() {
            ErrorKind::CommitFailed => Ok(Outcome::Conflicted(error.to_string())),
            // An internal error means that the call into the JVM failed, possibly after the commit.
            ErrorKind::CommitStateUnknown | ErrorKind::Internal => {
                Ok(Outcome::Unknown(error.to_string()))
            }
            _ => Err(error),
        },
    }
}

impl JavaCatalog {
    pub(super) fn new(class: &str, properties: &Arc<Properties>) -> Result<Self> {
        let own = properties.iter().filter(|(key, _)| !["type", "catalog-type"].contains(key));
        Ok(Self {
            properties: own.chain([("catalog-impl", class)]).collect(),
            storage: Storage::new(properties)?,
            known: KnownVersions::shared(),
        })
    }

    fn call<T: DeserializeOwned>(
        &self,
        op: &str,
        namespace: &[String],
        mut more: Value,
    ) -> Result<T> {
        more["op"] = op.into();
        more["catalog"] = json!(self.properties);
        more["namespace"] = namespace.into();
        jvm_callback::ask(&more)?.ok_or_else(|| {
            let class = self.properties.get("catalog-impl").unwrap_or_default();
            err!(Unsupported, "the catalog {class} needs a JVM; use it from Flink or Spark")
        })
    }
}

fn request_for_view(name: &Name, version: &Version, schema: &Schema) -> Result<Value> {
    Ok(json!({
        "name": name.table,
        "schema": text(schema)?,
        "queries": BTreeMap::from_iter(version.queries()),
        "default-catalog": version.default_catalog,
        "default-namespace": version.default_namespace,
    }))
}

impl Views for JavaCatalog {
    fn list_views(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.call("list-views", namespace, json!({}))
    }

    fn load_view(&self, name: &Name) -> Result<StoredView> {
        let text: String = self.call("load-view", &name.namespace, json!({"name": name.table}))?;
        let metadata = serde_json::from_str(&text)
            .map_err(|e| err!(Corrupt, "cannot read the view {name}: {e}"))?;
        Ok(StoredView { metadata_location: String::new(), metadata })
    }

    fn create_view(&self, name: &Name, view: NewView) -> Result<()> {
        let mut request = request_for_view(name, &view.version, &view.schema)?;
        (request["properties"], request["location"]) =
            (json!(view.properties), view.location.into());
        self.call("create-view", &name.namespace, request)
    }

    fn commit_view(&self, name: &Name, _: StoredView, change: &ViewChange) -> Result<Outcome> {
        let mut changes = updates_and_removals(&change.properties);
        let Some((version, schema)) = &change.version else {
            changes["name"] = name.table.as_str().into();
            return outcome(self.call("alter-view", &name.namespace, changes));
        };
        let mut request = request_for_view(name, version, schema)?;
        request["properties"] = changes["updates"].take();
        request["location"] = change.location.clone().into();
        outcome(self.call("replace-view", &name.namespace, request))
    }

    fn rename_view(&self, from: &Name, to: &Name) -> Result<()> {
        let request = json!({"name": from.table, "to-namespace": to.namespace, "to": to.table});
        self.call("rename-view", &from.namespace, request)
    }

    fn drop_view(&self, name: &Name) -> Result<()> {
        self.call("drop-view", &name.namespace, json!({"name": name.table}))
    }
}

impl Backend for JavaCatalog {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        self.call("list-namespaces", parent, json!({}))
    }

    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>> {
        self.call("load-namespace", namespace, json!({}))
    }

    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.call("create-namespace", namespace, json!({"properties": properties}))
    }

    fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()> {
        self.call("alter-namespace", namespace, updates_and_removals(changes))
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.call("drop-namespace", namespace, json!({}))
    }

    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.call("list-tables", namespace, json!({}))
    }

    fn load_table(&self, name: &Name) -> Result<Table> {
        let Loaded { location, metadata } =
            self.call("load-table", &name.namespace, json!({"name": name.table}))?;
        self.known.parse(
            &name.to_string(),
            (name, &self.storage),
            (location, None),
            metadata.as_bytes(),
        )
    }

    fn create_table(&self, name: &Name, creation: Creation) -> Result<()> {
        self.call("create-table", &name.namespace, request_to_create(name, creation)?)
    }

    fn stage_table(&self, name: &Name, creation: Creation) -> Result<String> {
        self.call("stage-table", &name.namespace, request_to_create(name, creation)?)
    }

    fn publish_table(&self, staged: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        let request = json!({
            "name": staged.name.table,
            "metadata": text(&staged.metadata)?,
            "updates": updates.iter().map(|it| text(&crate::update_json::one(it))).collect::<Result<Vec<_>>>()?,
        });
        outcome(self.call("publish-table", &staged.name.namespace, request))
    }

    fn rename_table(&self, from: &Name, to: &Name) -> Result<()> {
        let request = json!({"name": from.table, "to-namespace": to.namespace, "to": to.table});
        self.call("rename-table", &from.namespace, request)
    }

    fn register_table(&self, name: &Name, metadata_file: &str) -> Result<()> {
        self.call(
            "register-table",
            &name.namespace,
            json!({"name": name.table, "file": metadata_file}),
        )
    }

    fn views(&self) -> Result<Option<&dyn Views>> {
        Ok(self.call::<bool>("has-views", &[], json!({}))?.then_some(self))
    }

    fn drop_table(&self, name: &Name, purge: bool) -> Result<()> {
        self.call("drop-table", &name.namespace, json!({"name": name.table, "purge": purge}))
    }

    fn commit(
        &self,
        base: &Table,
        requirements: &[TableRequirement],
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        let request = json!({
            "name": base.name.table,
            "base": base.metadata_file,
            "requirements": requirements.iter().map(text).collect::<Result<Vec<_>>>()?,
            "updates": updates.iter().map(|it| text(&crate::update_json::one(it))).collect::<Result<Vec<_>>>()?,
        });
        outcome(self.call("commit", &base.name.namespace, request))
    }

    fn storage(&self, _: Option<(&Name, uuid::Uuid)>) -> Result<Storage> {
        Ok(self.storage.clone())
    }
}
