//! The settings, credentials and signatures that a REST catalog gives for one table.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::session::{Session, parse};
use super::{REFS_ONLY, RestCatalog};
use frazil_base::error::ErrorKind::{NoSuchTable, Storage as Refused};
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, uuid_of};
use frazil_io::clients;
use frazil_io::storage::{Grant, Grantor, Lease, Storage};

/// How the properties start that name a credentials endpoint, and that turn its use off.
const REFRESH_PREFIXES: [&str; 3] = ["client.", "adls.", "gcs.oauth2."];

/// The UUID of the table in a reply. It is nil for a table of format version 1 that has none.
fn uuid_in(reply: &[u8]) -> Result<Uuid> {
    #[derive(Deserialize)]
    struct Reply {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "table-uuid")]
        uuid: Option<String>,
    }
    Ok(parse::<Reply>(reply)?.metadata.uuid.as_deref().map(uuid_of).unwrap_or_default())
}

struct TableGrantor {
    session: Session,
    name: Name,
    uuid: Uuid,
}

impl TableGrantor {
    /// The credentials that follow `old`, if there is a credentials endpoint and it gives some.
    async fn refresh(&self, old: &Grant) -> Result<Option<Grant>> {
        let setting = |key: String| old.get(&key).or(self.session.properties.get(&key));
        let endpoint = REFRESH_PREFIXES.iter().find_map(|prefix| {
            let enabled = setting(format!("{prefix}refresh-credentials-enabled"));
            setting(format!("{prefix}refresh-credentials-endpoint"))
                .filter(|_| enabled.is_none_or(|it| !it.eq_ignore_ascii_case("false")))
        });
        let Some(endpoint) = endpoint else {
            return Ok(None);
        };
        let session = self.session.for_table(Some(old))?;
        let reply =
            session.ask(Method::GET, &session.resolve(None, endpoint), Bytes::new()).await?;
        Ok(old.refreshed(parse(&session.accept(reply, NoSuchTable)?)?))
    }

    /// Every catalog that gives a grant gives it with the table.
    async fn load(&self) -> Result<Grant> {
        let (session, path) = (&self.session, self.session.table_path(&self.name)?);
        let brief =
            session.call(Method::GET, &format!("{path}{REFS_ONLY}"), None, NoSuchTable).await;
        let reply = match brief {
            Err(_) => session.call(Method::GET, &path, None, NoSuchTable).await?,
            Ok(reply) => reply,
        };
        if uuid_in(&reply)? != self.uuid {
            bail!(NoSuchTable, "table {} was replaced after the job was planned", self.name);
        }
        parse(&reply)
    }
}

#[async_trait]
impl Grantor for TableGrantor {
    async fn renew(&self, old: Option<&Grant>) -> Result<Grant> {
        let Some(old) = old else {
            return self.load().await;
        };
        match self.refresh(old).await {
            Ok(Some(fresh)) => Ok(fresh),
            Ok(None) => self.load().await,
            Err(error) => self.load().await.map_err(|_| error),
        }
    }

    async fn sign(
        &self,
        grant: &Grant,
        settings: &Properties,
        mut request: Value,
    ) -> Result<Bytes> {
        let setting = |name: &str| {
            let keys = [format!("signer.{name}"), format!("s3.signer.{name}")];
            let layers = [settings, &self.session.properties];
            layers.into_iter().find_map(|layer| keys.iter().find_map(|key| layer.get(key)))
        };
        let mut session = self.session.for_table(Some(grant))?;
        let own = format!("{}/sign", session.table_path(&self.name)?);
        let uri = match setting("endpoint") {
            None if session.lists(&Method::POST, &own) => session.uri_of(&own),
            endpoint => session.resolve(setting("uri"), endpoint.unwrap_or("v1/aws/s3/sign")),
        };
        let config = &grant.remote_signing_config;
        if config["properties"].is_object() {
            request["properties"] = config["properties"].clone();
        }
        for (name, values) in config["headers"].as_object().into_iter().flatten() {
            let values = values.as_array().into_iter().flatten().filter_map(Value::as_str);
            session.add_header(name, &Vec::from_iter(values).join(", "))?;
        }
        let reply = session.ask(Method::POST, &uri, request.to_string().into()).await?;
        if matches!(reply.status.as_u16(), 400 | 403) {
            bail!(Storage, "the catalog's signer answers {reply}");
        }
        session.accept(reply, Refused)
    }
}

impl RestCatalog {
    /// The lease on a table's grant, which the whole process shares. It goes by the UUID, since
    /// another table may take the name.
    fn lease(&self, name: &Name, uuid: Uuid) -> Result<Arc<Lease>> {
        let session = self.session()?;
        clients::shared((&self.properties, session.table_path(name)?, uuid), || {
            Ok(Lease::new(TableGrantor { session: session.clone(), name: name.clone(), uuid }))
        })
    }

    /// The storage of the table in a reply. `is_fresh` is false for a reply that was kept, whose
    /// credentials may have been renewed since.
    pub(super) fn storage_in(&self, name: &Name, reply: &[u8], is_fresh: bool) -> Result<Storage> {
        let (grant, storage) = (Arc::<Grant>::new(parse(reply)?), &self.connected()?.1);
        let matters = |key| grant.get(key).is_some();
        if grant.is_empty()
            && !["token", "scan-planning-mode"].into_iter().any(matters)
            && storage.setting("s3.remote-signing-enabled").is_none()
        {
            return Ok(storage.clone());
        }
        let lease = self.lease(name, uuid_in(reply)?)?;
        match is_fresh {
            true => self.runtime().wait(lease.set(grant.clone()))?,
            false => self.runtime().wait(lease.start_with(grant.clone()))?,
        }
        Ok(storage.granted(lease, grant))
    }

    /// The storage of a table that a task has not loaded.
    pub(super) fn storage_of(&self, name: &Name, uuid: Uuid) -> Result<Storage> {
        let lease = self.lease(name, uuid)?;
        let grant = self.runtime().wait(lease.grant())??;
        Ok(self.connected()?.1.granted(lease, grant))
    }
}
