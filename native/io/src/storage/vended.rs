//! Storage settings and credentials that a catalog hands out with a table.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::CredentialProvider;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::location::{Location, Service, scheme};
use crate::net::{Expiring, Renewing, credential_error};
use crate::secrets::keep_secrets;
use frazil_base::error::{Result, err};
use frazil_base::properties::Properties;

/// The prefixes of the keys that hold an expiry time, in milliseconds.
const EXPIRIES: [&str; 4] = [
    "expiration-time",
    "s3.session-token-expires-at-ms",
    "gcs.oauth2.token-expires-at",
    "adls.sas-token-expires-at-ms",
];

/// The storage settings and credentials in a REST catalog's reply to loading a table.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Grant {
    config: Option<Properties>,
    storage_credentials: Option<Vec<Scoped>>,
    /// The `properties` and `headers` that go with each request to the catalog's signer.
    #[serde(default)]
    pub remote_signing_config: Value,
}

#[derive(Deserialize)]
struct Scoped {
    prefix: String,
    config: Properties,
}

impl Scoped {
    /// A prefix may be only a word such as `s3`, and may have another scheme of the same storage.
    /// OneLake's is a URL, and the names of its settings say which host they are for.
    fn covers(&self, location: &str) -> bool {
        let service = |location| Location::parse(location).ok().map(|parsed| parsed.service);
        match scheme(&self.prefix).zip(scheme(location)) {
            None => !self.prefix.contains('/'),
            Some((("https", _), _)) => service(location) == Some(Service::Azure),
            Some(((_, prefix), (_, rest))) => {
                rest.starts_with(prefix)
                    && service(&self.prefix).is_none_or(|own| Some(own) == service(location))
            }
        }
    }
}

impl Grant {
    fn scoped(&self) -> impl Iterator<Item = &Scoped> {
        self.storage_credentials.iter().flatten()
    }

    fn all(&self) -> impl Iterator<Item = &Properties> {
        self.config.iter().chain(self.scoped().map(|scoped| &scoped.config))
    }

    /// A setting of the table, or else one that came with some of its credentials.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.all().find_map(|settings| settings.get(key))
    }

    /// Its settings, with the credentials in a reply of the credentials endpoint. None if the reply
    /// has none, or only some for other locations: the endpoint goes by a name, which another table
    /// may have taken.
    pub fn refreshed(&self, reply: Self) -> Option<Self> {
        let fresh = reply.storage_credentials.filter(|fresh| !fresh.is_empty())?;
        let is_renewed =
            |old: &Scoped| fresh.iter().any(|it| it.covers(&old.prefix) || it.prefix == old.prefix);
        if self.scoped().count() > 0 && !self.scoped().any(is_renewed) {
            return None;
        }
        let is_endpoint = |(key, _): &(&str, &str)| key.contains("refresh-credentials");
        let endpoints = self.all().flat_map(Properties::iter).filter(is_endpoint);
        let old = self.config.iter().flat_map(Properties::iter).filter(|(key, _)| !is_expiry(key));
        // As in Iceberg Java, a single credential serves every location, whatever its prefix.
        let only = fresh.iter().filter(|_| fresh.len() == 1).flat_map(|only| only.config.iter());
        Some(Self {
            config: Some(endpoints.chain(old).chain(only).collect()),
            storage_credentials: Some(fresh),
            remote_signing_config: self.remote_signing_config.clone(),
        })
    }

    /// Whether it has no settings for any storage.
    pub fn is_empty(&self) -> bool {
        !self.all().any(super::has_settings)
    }

    /// The longest prefix that covers a location. Locations with the same prefix get the same
    /// settings.
    pub(super) fn prefix(&self, location: &str) -> &str {
        let covering = self.scoped().filter(|scoped| scoped.covers(location));
        covering.map(|scoped| &scoped.prefix[..]).max_by_key(|p| p.len()).unwrap_or_default()
    }

    /// The settings for a location. Those of a longer prefix win.
    pub(super) fn settings(&self, location: &str) -> Properties {
        let mut covering: Vec<_> = self.scoped().filter(|s| s.covers(location)).collect();
        covering.sort_by_key(|scoped| scoped.prefix.len());
        let layers = self.config.iter().chain(covering.iter().map(|scoped| &scoped.config));
        layers.flat_map(Properties::iter).collect()
    }

    fn expiring(self: Arc<Self>) -> Expiring<Arc<Self>> {
        self.all().for_each(keep_secrets);
        let times = (self.all().flat_map(Properties::iter))
            .filter(|(key, _)| is_expiry(key))
            .filter_map(|(_, millis)| millis.parse().ok().map(Duration::from_millis));
        let expires = times.min().and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time));
        Expiring { value: self, expires }
    }
}

fn is_expiry(key: &str) -> bool {
    EXPIRIES.iter().any(|start| key.starts_with(start))
}

/// The catalog that gives one table's grant.
#[async_trait]
pub trait Grantor: Send + Sync {
    /// Fetches the grant that follows `old`.
    async fn renew(&self, old: Option<&Grant>) -> Result<Grant>;

    /// Sends the REST spec's request to sign, and returns the reply. `settings` are the grant's for
    /// the store.
    async fn sign(&self, grant: &Grant, settings: &Properties, request: Value) -> Result<Bytes>;
}

/// The grant of one table, kept fresh.
pub struct Lease {
    pub(super) id: Uuid,
    grant: Renewing<Arc<Grant>>,
    grantor: Box<dyn Grantor>,
}

impl Lease {
    /// Has no grant until one is set or fetched.
    pub fn new(grantor: impl Grantor + 'static) -> Self {
        Self { id: Uuid::new_v4(), grant: Renewing::default(), grantor: Box::new(grantor) }
    }

    /// The current grant, which is fetched again shortly before it expires.
    pub async fn grant(&self) -> Result<Arc<Grant>> {
        let renew = |old: Option<Arc<Grant>>| async move {
            Ok(Arc::new(self.grantor.renew(old.as_deref()).await?).expiring())
        };
        self.grant.get(renew).await
    }

    pub(super) async fn sign(&self, location: &str, request: Value) -> Result<Bytes> {
        let grant = self.grant().await?;
        self.grantor.sign(&grant, &grant.settings(location), request).await
    }

    /// Takes a grant that may be old, unless there is one already.
    pub async fn start_with(&self, grant: Arc<Grant>) {
        self.grant.set_if_empty(grant.expiring()).await;
    }

    /// Replaces the grant with one that the catalog has just given.
    pub async fn set(&self, grant: Arc<Grant>) {
        self.grant.set(grant.expiring()).await;
    }
}

type Extract<T> = Box<dyn Fn(&Properties) -> Result<Option<T>> + Send + Sync>;

/// A store's credentials, taken from a lease for each request.
pub(super) struct Vended<T> {
    pub(super) lease: Arc<Lease>,
    pub(super) location: String,
    pub(super) extract: Extract<T>,
}

impl<T> fmt::Debug for Vended<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Vended")
    }
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Vended<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let settings = self.lease.grant().await.map_err(credential_error)?.settings(&self.location);
        let gone = || err!(Storage, "the catalog no longer vends credentials");
        let credential = (self.extract)(&settings).and_then(|found| found.ok_or_else(gone));
        credential.map(Arc::new).map_err(credential_error)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_longest_prefix_of_the_same_storage_wins() -> serde_json::Result<()> {
        let scoped = |prefix: &str| json!({"prefix": prefix, "config": {"s3.x": prefix}});
        let prefixes = ["s3://lake/db/t/", "s3", "s3://lake", "gs://lake/db/u/"];
        let grant: Grant =
            serde_json::from_value(json!({"storage-credentials": prefixes.map(scoped)}))?;
        for (location, expected) in [
            ("s3a://lake/db/t/file", "s3://lake/db/t/"),
            ("s3://lake/db/u/file", "s3://lake"),
            ("s3://other/file", "s3"),
        ] {
            assert_eq!(grant.settings(location).get("s3.x"), Some(expected));
            assert_eq!(grant.prefix(location), expected);
        }
        Ok(())
    }
}
