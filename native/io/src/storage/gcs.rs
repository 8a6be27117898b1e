//! Google Cloud Storage, from the properties of Iceberg's `GCSFileIO` and of Hadoop's connector.

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};

use super::location::Service;
use super::requests::StoreConnector;
use super::s3a::uses_file_io;
use super::store::{Settings, Store, fixed, misconfigured};
use crate::net::{Timeouts, client_options};
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;

const REFUSED: [&str; 4] = [
    "gcs.encryption-key",
    "gcs.decryption-key",
    "gcs.impersonate.service-account",
    "gcs.user-project",
];
/// The prefixes of the Hadoop connector's unsupported settings.
const REFUSED_OF_HADOOP: [&str; 3] = [
    "fs.gs.encryption.key",
    "fs.gs.auth.impersonation.service.account",
    "fs.gs.auth.access.token.provider",
];
const KEY_FILES: [&str; 2] =
    ["fs.gs.auth.service.account.json.keyfile", "google.cloud.auth.service.account.json.keyfile"];

fn token(properties: &Properties) -> Result<Option<GcpCredential>> {
    Ok(properties.get("gcs.oauth2.token").map(|bearer| GcpCredential { bearer: bearer.into() }))
}

pub(super) fn open(settings: &Settings) -> Result<Store> {
    let properties = &settings.properties;
    if let Some(key) = REFUSED.iter().find(|key| properties.get(key).is_some()) {
        bail!(Unsupported, "`{key}` is not supported");
    }
    let is_refused = |key: &str| REFUSED_OF_HADOOP.iter().any(|start| key.starts_with(start));
    let mut hadoop = settings.hadoop.iter().filter(|(_, value)| !value.is_empty());
    if let Some((key, _)) = hadoop.find(|(key, _)| is_refused(key)) {
        bail!(Unsupported, "Hadoop's `{key}` is not supported");
    }
    let key_file = KEY_FILES.iter().find_map(|key| settings.hadoop.get(key));
    let mut builder = match (settings.vended(token)?.or(token(properties)?.map(fixed)), key_file) {
        (Some(provider), _) => GoogleCloudStorageBuilder::new().with_credentials(provider),
        _ if properties.flag("gcs.no-auth", false)? => {
            GoogleCloudStorageBuilder::new().with_bearer_token("").with_skip_signature(true)
        }
        (None, Some(file)) => GoogleCloudStorageBuilder::new().with_service_account_path(file),
        (None, None) => GoogleCloudStorageBuilder::from_env(),
    };
    if let Some(host) = properties.get("gcs.service.host") {
        builder = builder.with_base_url(host.trim_end_matches('/'));
    }
    let builder = builder
        .with_bucket_name(settings.location.authority)
        .with_retry(settings.retry("gcs")?)
        .with_client_options(client_options(properties, Timeouts::default())?)
        .with_http_connector(StoreConnector::default());

    Ok(Store {
        credentials: "`gcs.oauth2.token`, or the Google credentials in use",
        address: "`gcs.service.host`",
        has_empty_levels: uses_file_io(properties, ".GCSFileIO"),
        ..Store::new(builder.build().map_err(misconfigured)?, Service::Gcs)
    })
}
