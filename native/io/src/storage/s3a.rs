//! Hadoop's S3A settings, under the names of Iceberg's properties.

use serde_json::json;

use super::store::Settings;
use crate::jvm_callback;
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;

/// Whether the official connectors would use the `FileIO` whose class has this ending, given its SDK.
pub(super) fn uses_file_io(properties: &Properties, ending: &str) -> bool {
    let is_modern = ["catalog-type", "type", "catalog-impl"].iter().any(|key| {
        let name = properties.get(key).unwrap_or_default().rsplit('.').next().unwrap_or_default();
        ["rest", "glue"].iter().any(|kind| name.to_lowercase().starts_with(kind))
    });
    properties
        .get("io-impl")
        .map_or(is_modern, |class| class.ends_with(".ResolvingFileIO") || class.ends_with(ending))
}

/// Whether the official connectors would reach S3 through `S3FileIO`, which reads no Hadoop
/// setting. The REST and Glue catalogs do so by default, if they have the AWS SDK.
fn uses_s3_file_io(properties: &Properties) -> Result<bool> {
    if properties.get("io-impl").is_some_and(|class| class.ends_with(".S3FileIO")) {
        return Ok(true);
    }
    let has_sdk = json!({"op": "has-class", "name": "software.amazon.awssdk.services.s3.S3Client"});
    Ok(uses_file_io(properties, ".S3FileIO")
        && (properties.under("s3.").next().is_some() || jvm_callback::ask(&has_sdk)? == Some(true)))
}

/// The properties, with S3A's settings under Iceberg's names wherever those are not set.
pub(super) fn with_s3a(settings: &Settings, bucket: &str) -> Result<Properties> {
    let mut properties = settings.properties.clone();
    if uses_s3_file_io(&properties)? {
        return Ok(properties);
    }
    let own = format!("fs.s3a.bucket.{bucket}.");
    let all = settings.hadoop.under("fs.s3a.").chain(settings.hadoop.under(&own));
    let s3a: Properties = all.filter(|(_, value)| !value.is_empty()).collect();
    let scheme = if s3a.flag("connection.ssl.enabled", true)? { "https" } else { "http" };
    let endpoint = s3a.get("endpoint").filter(|host| *host != "s3.amazonaws.com");
    let endpoint =
        endpoint.map(|e| if e.contains("://") { e.into() } else { format!("{scheme}://{e}") });
    // A bucket's setting wins over the general one, under whichever name.
    let of_bucket = |name| settings.hadoop.get(&format!("{own}{name}")).filter(|v| !v.is_empty());
    let either = |new, old| of_bucket(new).or(of_bucket(old)).or(s3a.get(new)).or(s3a.get(old));
    let algorithm = either("encryption.algorithm", "server-side-encryption-algorithm");
    let kinds =
        [("AES256", "s3"), ("SSE-KMS", "kms"), ("DSSE-KMS", "dsse-kms"), ("SSE-C", "custom")];
    let name = "fs.s3a.encryption.algorithm";
    let kind = Properties::from_iter(algorithm.map(|value| (name, value))).choice(name, &kinds)?;
    let assumes = s3a.get("aws.credentials.provider").is_some_and(|p| p.contains("AssumedRole"));
    for (name, counts) in [("assumed.role.policy", assumes), ("encryption.context", true)] {
        if counts && s3a.get(name).is_some() {
            bail!(Unsupported, "Hadoop's `fs.s3a.{name}` is not supported");
        }
    }
    // Each group is taken as a whole, and only if its first Iceberg property is not set.
    let groups: [&[(&str, Option<&str>)]; 8] = [
        &[
            ("s3.access-key-id", s3a.get("access.key")),
            ("s3.secret-access-key", s3a.get("secret.key")),
            ("s3.session-token", s3a.get("session.token")),
        ],
        &[
            ("s3.sse.type", kind),
            ("s3.sse.key", either("encryption.key", "server-side-encryption.key")),
        ],
        &[("s3.endpoint", endpoint.as_deref())],
        &[("s3.path-style-access", s3a.get("path.style.access"))],
        &[("client.credentials-provider", s3a.get("aws.credentials.provider"))],
        &[("s3.acl", s3a.get("acl.default"))],
        &[("client.region", s3a.get("endpoint.region"))],
        &[("client.assume-role.arn", s3a.get("assumed.role.arn").filter(|_| assumes))],
    ];
    for group in groups.iter().filter(|group| settings.properties.get(group[0].0).is_none()) {
        let given = group.iter().filter_map(|(key, value)| Some((*key, (*value)?)));
        given.for_each(|(key, value)| properties.set(key, value));
    }
    Ok(properties)
}
