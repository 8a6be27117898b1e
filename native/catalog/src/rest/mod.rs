//! The REST catalog.

mod auth;
mod commit;
mod grants;
mod lifecycle;
mod session;
mod transport;
mod views;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use iceberg::{TableRequirement, TableUpdate};
use once_cell::sync::OnceCell;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::backend::{Backend, Changes, Outcome, TableChange, Views, updates_and_removals};
use crate::creation::Creation;
use crate::known_versions::{KnownVersions, Stamp, Version};
use frazil_base::error::ErrorKind::{
    AlreadyExists, InvalidArgument, NamespaceNotEmpty, NoSuchNamespace, NoSuchTable, Unsupported,
};
use frazil_base::error::{ErrorKind, Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, Table, TableMetadata, metadata_file};

use frazil_io::runtime::Runtime;
use frazil_io::storage::{self, Storage};
use session::{Client, Session, encode, parse};

/// A redirect turns a POST into a GET, whose success proves nothing.
const NOT_DONE: &str =
    "the REST catalog's reply does not show the change; check that `uri` is not redirected";

/// Asks for only the snapshots that branches and tags refer to. Iceberg 1.11's server fails this
/// request if another snapshot has statistics, so after an error the whole table is asked for.
const REFS_ONLY: &str = "?snapshots=refs";

pub(super) struct RestCatalog {
    properties: Properties,

    client: Arc<Client>,
    /// The storage of the user's own properties, which needs no request.
    own_storage: Storage,
    /// Made at the first request: the session, and the storage of its properties.
    connected: OnceCell<(Session, Storage)>,
    known: Arc<KnownVersions>,
    /// Set once a declined transaction has been logged.
    declined: OnceCell<()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded<'a> {
    metadata_location: Option<String>,
    #[serde(borrow)]
    metadata: &'a RawValue,
}

impl Loaded<'_> {
    fn stamp(&self) -> Option<Stamp> {
        self.metadata_location.as_deref().and_then(Stamp::if_unique)
    }

    /// Whether this reply, which may lack old snapshots, shows the known version. Some servers keep
    /// more than the file holds, so its location alone is no proof.
    fn shows(&self, known: &Version) -> bool {
        let is_alike = |now: TableMetadata| {
            let before = &known.metadata;
            let ids = |it: &TableMetadata| {
                let layout = (it.default_partition_spec_id(), it.default_sort_order_id());
                (it.uuid(), it.last_updated_ms(), it.current_schema_id(), layout)
            };
            ids(&now) == ids(before)
                && now.properties() == before.properties()
                && now.refs().eq(before.refs())
        };
        self.stamp() == known.stamp
            && TableMetadata::from_json(self.metadata.get().as_bytes()).is_ok_and(is_alike)
    }
}

impl RestCatalog {
    /// Whether the properties ask for nothing that only Java classes can do.
    pub(super) fn serves(properties: &Properties) -> bool {
        let is_known =
            |kind: &str| auth::TYPES.iter().any(|known| known.eq_ignore_ascii_case(kind));
        ["rest.auth.type", "rest.auth.sigv4.delegate-auth-type"]
            .iter()
            .all(|key| properties.get(key).is_none_or(is_known))
            && properties.get("rest.client.tls.configurer-impl").is_none()
    }

    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let properties = properties.clone();
        let own_storage = Storage::new(&Arc::new(properties.clone()))?;
        let client = Client::new(&properties, own_storage.runtime())?;
        Ok(Self {
            properties,
            client,
            own_storage,
            connected: OnceCell::new(),
            known: KnownVersions::shared(),
            declined: OnceCell::new(),
        })
    }

    fn runtime(&self) -> &Runtime {
        self.own_storage.runtime()
    }

    fn connected(&self) -> Result<&(Session, Storage)> {
        self.connected.get_or_try_init(|| {
            let mut session =
                self.runtime().wait(Session::open(self.client.clone(), &self.properties))??;
            let added =
                session.properties.iter().filter(|(k, v)| self.properties.get(k) != Some(v));
            let added: Properties = added.collect();
            if added.iter().any(|(key, _)| auth::PROPERTIES.iter().any(|p| key.starts_with(p))) {
                session.client = Client::new(&session.properties, self.runtime())?;
            }
            let mut storage = Storage::new(&session.properties)?;
            storage.from_server = storage::has_settings(&added);
            Ok((session, storage))
        })
    }

    fn session(&self) -> Result<&Session> {
        Ok(&self.connected()?.0)
    }

    fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
        missing: ErrorKind,
    ) -> Result<Bytes> {
        self.runtime().wait(self.session()?.call(method, path, body, missing))?
    }

    /// Sends a POST, and fails unless the reply has the member `created`.
    fn create(&self, path: &str, body: Value, created: &str) -> Result<()> {
        let reply: Value = parse(&self.call(Method::POST, path, Some(body), NoSuchNamespace)?)?;
        reply.get(created).map(drop).ok_or_else(|| err!(Storage, "{NOT_DONE}"))
    }

    fn rename(&self, path: &str, from: &Name, to: &Name) -> Result<()> {
        let [source, destination] =
            [from, to].map(|name| json!({"namespace": name.namespace, "name": name.table}));
        let body = json!({"source": source, "destination": destination});
        self.call(Method::POST, path, Some(body), NoSuchTable).map(drop)
    }

    /// The elements of `list` on every page. `path` ends where a parameter may follow.
    fn pages(&self, path: &str, list: &str) -> Result<Vec<Value>> {
        if !self.session()?.offers(&Method::GET, path) {
            return Ok(Vec::new());
        }
        let size = self.session()?.properties.number::<u32>("rest-page-size")?;
        let size = size.map(|size| format!("&pageSize={size}")).unwrap_or_default();
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let path = format!("{path}pageToken={}{size}", encode(&token));
            let mut page: Value = parse(&self.call(Method::GET, &path, None, NoSuchNamespace)?)?;
            all.extend(page[list].as_array_mut().map(std::mem::take).unwrap_or_default());
            match page["next-page-token"].as_str() {
                None | Some("") => return Ok(all),
                Some(next) if next == token => bail!(Storage, "the REST catalog repeats a page"),
                Some(next) => token = next.to_owned(),
            }
        }
    }

    /// Loads a table with these parameters. Returns the reply, and the table's storage.
    fn ask_for(&self, name: &Name, query: &str) -> Result<(Bytes, Storage)> {
        let path = self.session()?.table_path(name)? + query;
        let body = self.call(Method::GET, &path, None, NoSuchTable);
        let body = body.map_err(|e| e.context(format_args!("cannot load table {name}")))?;
        self.storage_in(name, &body, true).map(|storage| (body, storage))
    }

    /// What the known versions call a table.
    fn key(&self, name: &Name) -> String {
        let of = |key| self.properties.get(key).unwrap_or_default();
        format!("{} {} {name}", of("uri"), of("warehouse"))
    }

    /// Keeps the version in the reply to a commit, so that the next load need not ask for it. A reply
    /// with fewer snapshots than before may not be whole, so it only lends them to that load.
    fn remember(&self, reply: &Bytes, base: &Table) {
        let key = self.key(&base.name);
        if self.known.get(&key).is_some()
            && let Ok(loaded) = parse::<Loaded>(reply)
            && let content = loaded.metadata.get().as_bytes()
            && let Ok(next) =
                self.known.parse(&key, (&base.name, &base.storage), (String::new(), None), content)
            && next.metadata.snapshots().len() >= base.metadata.snapshots().len()
        {
            self.known.stamp(&key, next.checksum, loaded.stamp());
        }
    }
}

fn names<'a>(names: impl Iterator<Item = Option<&'a Value>>) -> Result<Vec<String>> {
    let names = names.map(|name| name?.as_str().map(str::to_owned)).collect::<Option<_>>();
    names.ok_or_else(|| err!(Storage, "the REST catalog lists something that has no name"))
}

impl Backend for RestCatalog {
    fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        let path = match parent {
            [] => "namespaces?".to_owned(),
            parent => format!("namespaces?parent={}&", self.session()?.levels(parent)?),
        };
        let listed = match self.pages(&path, "namespaces") {
            // Glue and S3 Tables have one level, and refuse the question.
            Err(error)
                if !parent.is_empty()
                    && matches!(error.kind(), InvalidArgument | NoSuchNamespace | Unsupported) =>
            {
                return self.load_namespace(parent).map(|_| Vec::new());
            }
            listed => listed?,
        };
        // SeaweedFS ignores the parent, and lists the top level.
        let is_inside =
            |levels: &&Value| levels.as_array().is_none_or(|it| it.len() > parent.len());
        names(listed.iter().filter(is_inside).map(|levels| levels.as_array()?.last()))
    }

    fn load_namespace(&self, namespace: &[String]) -> Result<BTreeMap<String, String>> {
        #[derive(Deserialize)]
        struct Namespace {
            properties: Option<BTreeMap<String, String>>,
        }
        let path = self.session()?.namespace_path(namespace)?;
        let loaded: Namespace = parse(&self.call(Method::GET, &path, None, NoSuchNamespace)?)?;
        Ok(loaded.properties.unwrap_or_default())
    }

    fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.session()?.levels(namespace)?;
        let body = json!({"namespace": namespace, "properties": properties});
        self.create("namespaces", body, "namespace")
    }

    fn alter_namespace(&self, namespace: &[String], changes: &Changes) -> Result<()> {
        let path = format!("{}/properties", self.session()?.namespace_path(namespace)?);
        self.create(&path, updates_and_removals(changes), "updated")
    }

    fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let path = self.session()?.namespace_path(namespace)?;
        match self.call(Method::DELETE, &path, None, NoSuchNamespace) {
            Err(error) if error.kind() == AlreadyExists => Err(error.with_kind(NamespaceNotEmpty)),
            other => other.map(drop),
        }
    }

    fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let path = format!("{}/tables?", self.session()?.namespace_path(namespace)?);
        let listed = self.pages(&path, "identifiers")?;
        // SeaweedFS lists a missing namespace as an empty one.
        if listed.is_empty()
            && let Err(error) = self.load_namespace(namespace)
            && error.kind() == NoSuchNamespace
        {
            return Err(error);
        }
        names(listed.iter().map(|identifier| identifier.get("name")))
    }

    fn load_table(&self, name: &Name) -> Result<Table> {
        if let Some(known) = self.known.get(&self.key(name))
            && let Some(Stamp::Unique(location)) = &known.stamp
        {
            match self.ask_for(name, REFS_ONLY) {
                Ok((body, storage)) if parse::<Loaded>(&body).is_ok_and(|it| it.shows(&known)) => {
                    return Ok(known.table(name, &storage, location.clone()));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        let (body, storage) = self.ask_for(name, "")?;
        let loaded: Loaded = parse(&body)?;
        let stamp = loaded.stamp();
        let location =
            loaded.metadata_location.unwrap_or_else(|| format!("the metadata of {name}"));
        let content = loaded.metadata.get().as_bytes();
        self.known.parse(&self.key(name), (name, &storage), (location, stamp), content)
    }

    fn create_table(&self, name: &Name, creation: Creation) -> Result<()> {
        self.create_outright(name, creation)
    }

    fn stage_table(&self, name: &Name, creation: Creation) -> Result<String> {
        self.create_staged(name, creation)
    }

    fn staged_table(&self, name: &Name, text: &str) -> Result<Table> {
        let storage = self.storage_in(name, text.as_bytes(), false)?;
        let Loaded { metadata, .. } = parse(text.as_bytes())?;
        metadata_file::parse(name, &storage, String::new(), metadata.get().as_bytes())
    }

    fn publish_table(&self, staged: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        let all = [crate::layout::founding(staged), updates].concat();
        self.commit(staged, &[TableRequirement::NotExist], all)
    }

    fn rename_table(&self, from: &Name, to: &Name) -> Result<()> {
        self.session()?.table_path(to)?;
        self.rename("tables/rename", from, to)
    }

    fn register_table(&self, name: &Name, metadata_file: &str) -> Result<()> {
        let path = format!("{}/register", self.session()?.namespace_path(&name.namespace)?);
        self.session()?.table_path(name)?;
        self.create(
            &path,
            json!({"name": name.table, "metadata-location": metadata_file}),
            "metadata",
        )
    }

    fn views(&self) -> Result<Option<&dyn Views>> {
        Ok(self.session()?.has_views.then_some(self))
    }

    fn drop_table(&self, name: &Name, purge: bool) -> Result<()> {
        self.drop(name, purge)
    }

    fn commit(
        &self,
        base: &Table,
        requirements: &[TableRequirement],
        updates: Vec<TableUpdate>,
    ) -> Result<Outcome> {
        self.send_commit(TableChange { base, requirements, updates: &updates })
    }

    fn has_transactions(&self) -> Result<bool> {
        Ok(self.session()?.offers(&Method::POST, commit::TRANSACTIONS))
    }

    fn commit_together(&self, changes: &[TableChange]) -> Result<Option<Outcome>> {
        self.send_transaction(changes)
    }

    fn storage(&self, ask_about: Option<(&Name, Uuid)>) -> Result<Storage> {
        match ask_about {
            Some((name, uuid)) => self.storage_of(name, uuid),
            None => Ok(self.own_storage.clone()),
        }
    }
}
