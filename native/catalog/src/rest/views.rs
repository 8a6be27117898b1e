//! The views of a REST catalog.

use http::Method;
use serde_json::{Value, json};

use super::session::parse;
use super::{RestCatalog, names};
use crate::backend::{NewView, Outcome, StoredView, ViewChange, Views, updates_and_removals};
use frazil_base::error::ErrorKind::{AlreadyExists, NoSuchTable};
use frazil_base::error::Result;
use frazil_format::metadata::Name;
use frazil_format::view::Version;

/// The id that stands for the schema or the version that the same commit has added.
const LAST_ADDED: i32 = -1;

impl Views for RestCatalog {
    fn list_views(&self, namespace: &[String]) -> Result<Vec<String>> {
        let path = format!("{}/views?", self.session()?.namespace_path(namespace)?);
        names(self.pages(&path, "identifiers")?.iter().map(|identifier| identifier.get("name")))
    }

    fn load_view(&self, name: &Name) -> Result<StoredView> {
        parse(&self.call(Method::GET, &self.session()?.view_path(name)?, None, NoSuchTable)?)
    }

    fn create_view(&self, name: &Name, view: NewView) -> Result<()> {
        let path = format!("{}/views", self.session()?.namespace_path(&name.namespace)?);
        self.session()?.view_path(name)?;
        let mut request = json!({
            "name": name.table,
            "schema": view.schema,
            "view-version": view.version,
            "properties": view.properties,
        });
        if let Some(location) = view.location {
            request["location"] = location.into();
        }
        self.create(&path, request, "metadata")
    }

    fn commit_view(&self, name: &Name, base: StoredView, change: &ViewChange) -> Result<Outcome> {
        let (properties, mut updates) = (updates_and_removals(&change.properties), Vec::new());
        updates.push(json!({"action": "set-properties", "updates": properties["updates"]}));
        updates.push(json!({"action": "remove-properties", "removals": properties["removals"]}));
        updates.extend(
            change.location.as_ref().map(|to| json!({"action": "set-location", "location": to})),
        );
        if let Some((version, schema)) = &change.version {
            let known = base.metadata.id_of(schema);
            updates
                .extend(known.is_none().then(|| json!({"action": "add-schema", "schema": schema})));
            let version = Version {
                version_id: base.metadata.next_version_id(),
                schema_id: known.unwrap_or(LAST_ADDED),
                ..version.clone()
            };
            updates.push(json!({"action": "add-view-version", "view-version": version}));
            updates
                .push(json!({"action": "set-current-view-version", "view-version-id": LAST_ADDED}));
        }
        let body = json!({
            "identifier": {"namespace": name.namespace, "name": name.table},
            "requirements": [{"type": "assert-view-uuid", "uuid": base.metadata.view_uuid}],
            "updates": updates,
        });
        match self.call(Method::POST, &self.session()?.view_path(name)?, Some(body), NoSuchTable) {
            Err(error) if error.kind() == AlreadyExists => {
                Ok(Outcome::Conflicted(error.to_string()))
            }
            reply => parse::<Value>(&reply?).map(|_| Outcome::Committed),
        }
    }

    fn rename_view(&self, from: &Name, to: &Name) -> Result<()> {
        self.session()?.view_path(to)?;
        self.rename("views/rename", from, to)
    }

    fn drop_view(&self, name: &Name) -> Result<()> {
        self.call(Method::DELETE, &self.session()?.view_path(name)?, None, NoSuchTable).map(drop)
    }
}
