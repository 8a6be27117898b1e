//! S3 and compatible stores, from the properties of Iceberg's `S3FileIO` and Hadoop's S3A.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, resolve_bucket_region};
use object_store::client::HttpConnector;
use object_store::{Attribute, ClientOptions};
use url::{Host, Url};

use super::location::Service;
use super::requests::{Direct, StoreConnector};
use super::s3_signer::{Authority, Signer};
use super::s3_tags::tagger;
use super::s3a::{uses_file_io, with_s3a};
use super::store::{Settings, Store, misconfigured};
use crate::net::aws::{Credentials, keys};
use crate::net::{Timeouts, client_options};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

pub(super) const REMOTE_SIGNING: &str = "s3.remote-signing-enabled";

const TIMEOUTS: Timeouts = Timeouts {
    connect: &[
        "http-client.apache.connection-timeout-ms",
        "http-client.urlconnection.connection-timeout-ms",
    ],
    read: &["http-client.apache.socket-timeout-ms", "http-client.urlconnection.socket-timeout-ms"],
};

pub(super) fn open(settings: &Settings) -> Result<Store> {
    let bucket = settings.location.authority;
    let properties = &with_s3a(settings, bucket)?;
    refuse_unsupported(properties)?;
    let mut options = client_options(properties, TIMEOUTS)?;
    let own = Arc::new(Credentials::new(properties, "s3.", &options)?);
    if let Some(proxy) = properties.get("http-client.proxy-endpoint") {
        options = options.with_proxy_url(proxy);
    }
    let (endpoint, region) = address(settings, properties, &own, &options)?;
    // A certificate does not cover a dotted bucket name, and an IP address has no subdomains.
    let path_style = properties.flag("s3.path-style-access", false)?
        || bucket.contains('.')
        || !matches!(endpoint.host(), Some(Host::Domain(_)));
    let host = if path_style { "://".to_owned() } else { format!("://{bucket}.") };
    let endpoint = endpoint.as_str().trim_end_matches('/').replacen("://", &host, 1);
    let (authority, credentials) = authority(settings, properties, own.clone())?;
    let connector = StoreConnector(Some(Signer { authority, region: region.clone() }));
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(region)
        .with_endpoint(&endpoint)
        .with_virtual_hosted_style_request(!path_style)
        // The connector signs, so the store never asks for these credentials or any others.
        .with_skip_signature(true)
        .with_credentials(own)
        .with_disable_bulk_delete(true)
        .with_retry(settings.retry("s3")?)
        .with_client_options(options.clone())
        .with_http_connector(connector.clone());
    let objects = encrypted(builder, properties)?.build().map_err(misconfigured)?;
    let mut store = Store {
        credentials,
        address: "`s3.endpoint`",
        may_delete: properties.flag("s3.delete-enabled", true)?,
        has_empty_levels: uses_file_io(properties, ".S3FileIO"),
        ..Store::new(objects, Service::S3)
    };
    let tags = properties.under("s3.delete.tags.").map(|(key, value)| (key.into(), value.into()));
    let tags: BTreeMap<_, _> = tags.collect();
    if !tags.is_empty() {
        let client = connector.connect(&options).map_err(misconfigured)?;
        let bucket = if path_style { format!("{endpoint}/{bucket}") } else { endpoint };
        store.tag = Some(tagger(Direct { client, retry: settings.retry("s3")? }, bucket, tags));
    }
    properties.under("s3.write.tags.").for_each(|(key, value)| store.put.tags.push(key, value));
    if let Some(class) = properties.get("s3.write.storage-class") {
        store.put.attributes.insert(Attribute::StorageClass, class.to_owned().into());
    }
    Ok(store)
}

/// Who signs the requests, and what to check if the store refuses them. Keys come before the
/// catalog's signer, since they save a request for each one, and signers refuse listings.
fn authority(
    settings: &Settings,
    properties: &Properties,
    own: Arc<Credentials>,
) -> Result<(Authority, &'static str)> {
    const OWN: &str =
        "`s3.access-key-id` and `s3.secret-access-key`, or the AWS credentials in use";
    if let Some(vended) = settings.vended(|granted| keys(granted, "s3."))? {
        return Ok((Authority::Keys(vended), "what the catalog vends"));
    }
    let has_keys = properties.get("s3.access-key-id").is_some();
    if !has_keys && properties.flag(REMOTE_SIGNING, false)? {
        let Some((lease, _)) = &settings.lease else {
            bail!(Unsupported, "`{REMOTE_SIGNING}` works only for the tables of a REST catalog");
        };
        let catalog = Authority::Catalog(lease.clone(), settings.text.into());
        return Ok((catalog, "what the catalog's signer allows"));
    }
    let is_anonymous = !has_keys
        && matches!(&properties.list("client.credentials-provider")[..], [only] if only.contains(".Anonymous"));
    Ok((if is_anonymous { Authority::Nobody } else { Authority::Keys(own) }, OWN))
}

/// The endpoint and the region.
fn address(
    settings: &Settings,
    properties: &Properties,
    credentials: &Credentials,
    options: &ClientOptions,
) -> Result<(Url, String)> {
    let given = (properties.get("client.region").or(properties.get("client.assume-role.region")))
        .or(properties.get("s3.endpoint").and_then(region_in));
    let mut region = match given {
        Some(region) => region.to_owned(),
        None => settings.runtime.wait(credentials.region())?.unwrap_or("us-east-1".into()),
    };
    let endpoint = (properties.get("s3.endpoint").map(str::to_owned))
        .or_else(|| credentials.variable("AWS_ENDPOINT_URL_S3"))
        .or_else(|| credentials.variable("AWS_ENDPOINT_URL"));
    let is_fixed = given.is_some() && !properties.flag("s3.cross-region-access-enabled", false)?;
    // AWS China and GovCloud have their own bucket names, so a global look-up could mislead.
    let is_apart = region.starts_with("cn-") || region.starts_with("us-gov-");
    if endpoint.is_none() && !is_fixed && !is_apart {
        let lookup = resolve_bucket_region(settings.location.authority, options);
        region = settings.runtime.wait(lookup)?.unwrap_or(region);
    }
    let stack = if properties.flag("s3.dualstack-enabled", false)? { ".dualstack" } else { "" };
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    let endpoint = endpoint.unwrap_or(format!("https://s3{stack}.{region}.amazonaws.com{country}"));
    let url = Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        err!(InvalidArgument, "`s3.endpoint` must be a URL that starts with http:// or https://")
    })?;
    Ok((url, region))
}

/// The region that one of AWS's own endpoints names.
fn region_in(endpoint: &str) -> Option<&str> {
    let (before, _) = endpoint.split_once(".amazonaws.com")?;
    let label = before.trim_end_matches(".vpce").rsplit(['.', '/']).next()?;
    Some(label.trim_start_matches("s3-")).filter(|region| region.matches('-').count() >= 2)
}

fn encrypted(builder: AmazonS3Builder, properties: &Properties) -> Result<AmazonS3Builder> {
    let kinds = [
        ("none", ""),
        ("s3", "AES256"),
        ("kms", "aws:kms"),
        ("dsse-kms", "aws:kms:dsse"),
        ("custom", "sse-c"),
    ];
    let set = |builder: AmazonS3Builder, name: &str, value: &str| {
        Ok(builder.with_config(name.parse().map_err(misconfigured)?, value))
    };
    match (properties.choice("s3.sse.type", &kinds)?, properties.get("s3.sse.key")) {
        (None | Some(""), _) => Ok(builder),
        (Some("sse-c"), Some(key)) => Ok(builder.with_ssec_encryption(key)),
        (Some("sse-c"), None) => bail!(InvalidArgument, "`s3.sse.type` custom needs `s3.sse.key`"),
        (Some(kind @ "AES256"), _) | (Some(kind), None) => {
            set(builder, "server_side_encryption", kind)
        }
        (Some(kind), Some(key)) => {
            set(set(builder, "server_side_encryption", kind)?, "sse_kms_key_id", key)
        }
    }
}

fn refuse_unsupported(properties: &Properties) -> Result<()> {
    for key in [
        "s3.access-grants.enabled",
        "s3.write.table-tag-enabled",
        "s3.write.namespace-tag-enabled",
        "glue.lakeformation-enabled",
    ] {
        if properties.flag(key, false)? {
            bail!(Unsupported, "`{key}` is not supported");
        }
    }
    let is_refused = |key: &&str| *key == "s3.acl" || key.starts_with("s3.access-points.");
    match properties.iter().map(|(key, _)| key).find(is_refused) {
        Some(key) => bail!(Unsupported, "`{key}` is not supported"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_of_aws_names_its_region() {
        for (endpoint, region) in [
            ("https://s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("https://s3-us-gov-west-1.amazonaws.com/", Some("us-gov-west-1")),
            ("https://bucket.vpce-1a.s3.us-east-2.vpce.amazonaws.com", Some("us-east-2")),
            ("https://s3.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("https://s3.amazonaws.com", None),
            ("http://a-b-c.example.com", None),
        ] {
            assert_eq!(region_in(endpoint), region, "{endpoint}");
        }
    }
}
