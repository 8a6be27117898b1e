//! Storage settings and credentials that a catalog hands out with a table.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::future::BoxFuture;
use object_store::CredentialProvider;
use serde::Deserialize;
use uuid::Uuid;

use super::location::{Location, scheme};
use crate::net::{Expiring, Renewing, credential_error};
use crate::secrets::keep_secrets;
use frazil_base::error::{Result, err};
use frazil_base::properties::Properties;

/// The prefixes of the keys that hold an expiry time, in milliseconds.
const EXPIRIES: [&str; 3] = [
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
}

#[derive(Deserialize)]
struct Scoped {
    prefix: String,
    config: Properties,
}

impl Scoped {
    /// A prefix may be only a word such as `s3`, and may have another scheme of the same storage.
    fn covers(&self, location: &str) -> bool {
        let service = |location| Location::parse(location).ok().map(|parsed| parsed.service);
        match scheme(&self.prefix).zip(scheme(location)) {
            None => !self.prefix.contains('/'),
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
            .filter(|(key, _)| EXPIRIES.iter().any(|start| key.starts_with(start)))
            .filter_map(|(_, millis)| millis.parse().ok().map(Duration::from_millis));
        let expires = times.min().and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time));
        Expiring { value: self, expires }
    }
}

type Renew = Box<dyn Fn() -> BoxFuture<'static, Result<Arc<Grant>>> + Send + Sync>;

/// The grant of one table, kept fresh.
pub struct Lease {
    pub(super) id: Uuid,
    grant: Renewing<Arc<Grant>>,
    renew: Renew,
}

impl Lease {
    /// Has no grant until one is set or fetched with `renew`.
    pub fn new(renew: Renew) -> Self {
        Self { id: Uuid::new_v4(), grant: Renewing::default(), renew }
    }

    /// The current grant, which is fetched again shortly before it expires.
    pub async fn grant(&self) -> Result<Arc<Grant>> {
        self.grant.get(|_| async { Ok((self.renew)().await?.expiring()) }).await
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
