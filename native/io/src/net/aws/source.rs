//! Chooses where credentials come from. A setting that cannot be honoured is refused, since falling
//! back to another identity might grant more rights than the user intended.

use std::sync::Arc;

use object_store::aws::AwsCredential;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    DefaultCredentialProvider, ECSCredentialProvider, EnvCredentialProvider,
    IMDSv2CredentialProvider, RequestSigner, StaticCredentialProvider,
};
use reqsign_core::{Context, ProvideCredentialChain, ProvideCredentialDyn, Signer};

use frazil_base::error::{Error, Result, err};
use frazil_base::properties::Properties;

pub(super) type Source = Arc<dyn ProvideCredentialDyn<Credential = Credential>>;

/// The packages of the two Java SDKs' providers, and of Hadoop's.
const PACKAGES: [&str; 3] =
    ["software.amazon.awssdk.", "com.amazonaws.auth.", "org.apache.hadoop.fs.s3a."];

pub(super) fn choose(
    properties: &Properties,
    keys: Option<AwsCredential>,
    context: &Context,
) -> Result<Source> {
    let source: Source = match keys {
        None => configured(properties, context)?,
        Some(AwsCredential { key_id, secret_key, token }) => {
            let keys = StaticCredentialProvider::new(&key_id, &secret_key);
            Arc::new(token.iter().fold(keys, |keys, token| keys.with_session_token(token)))
        }
    };
    Ok(match properties.get("client.assume-role.arn") {
        Some(role) => Arc::new(assume(role, source, context, properties)?),
        None => source,
    })
}

fn refused(key: &str, class: &str) -> Error {
    err!(
        Unsupported,
        "{key} names {class}, which native code cannot call; give credentials as properties, in the environment or in a profile"
    )
}

fn configured(properties: &Properties, context: &Context) -> Result<Source> {
    for (key, known) in [
        ("client.factory", "org.apache.iceberg.aws.AssumeRoleAwsClientFactory"),
        ("s3.client-factory-impl", "org.apache.iceberg.aws.s3.DefaultS3FileIOAwsClientFactory"),
    ] {
        if let Some(class) = properties.get(key).filter(|class| *class != known) {
            return Err(refused(&format!("`{key}`"), class));
        }
    }
    let classes = properties.list("client.credentials-provider");
    let sources = classes.iter().map(|class| named(class, context));
    let mut sources = sources.collect::<Result<Vec<_>>>()?.concat();
    Ok(match sources.len() {
        0 if classes.is_empty() => default(context),
        1 => sources.remove(0),
        _ => Arc::new(sources.into_iter().fold(ProvideCredentialChain::new(), |c, s| c.push(s))),
    })
}

/// The native providers that replace a Java provider class.
fn named(class: &str, context: &Context) -> Result<Vec<Source>> {
    let is_known = PACKAGES.iter().any(|package| class.starts_with(package));
    let name = class.rsplit('.').next().filter(|_| is_known).unwrap_or_default();
    let is = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let container = Arc::new(ECSCredentialProvider::new());
    let instance = Arc::new(IMDSv2CredentialProvider::new());
    let profile = DefaultCredentialProvider::builder().no_env().no_ecs().no_imds();
    Ok(match () {
        () if is(&["Default", "AssumedRole"]) => vec![default(context)],
        () if is(&["Environment", "SystemPropert"]) => vec![Arc::new(EnvCredentialProvider::new())],
        () if is(&["Profile"]) => vec![Arc::new(profile.build())],
        () if is(&["WebIdentity"]) => {
            vec![Arc::new(AssumeRoleWithWebIdentityCredentialProvider::new())]
        }
        () if is(&["Container"]) => vec![container],
        () if is(&["InstanceProfile"]) => vec![instance],
        () if is(&["IAMInstance", "EC2Container"]) => vec![container, instance],
        // These read keys from the settings, and this code runs only if there are none.
        () if is(&["SimpleAWS", "TemporaryAWS", "Anonymous"]) => Vec::new(),
        () => {
            let keys = "`client.credentials-provider` or `fs.s3a.aws.credentials.provider`";
            return Err(refused(keys, class));
        }
    })
}

/// The default chain. A chain skips a provider that fails, so if a pod or a container has an
/// identity, the machine's is left out. Otherwise one failed renewal would switch to it.
fn default(context: &Context) -> Source {
    let has = |name: &str| context.env_var(name).is_some_and(|value| !value.is_empty());
    let chain = DefaultCredentialProvider::builder();
    if has("AWS_WEB_IDENTITY_TOKEN_FILE") && !has("AWS_ACCESS_KEY_ID") {
        Arc::new(AssumeRoleWithWebIdentityCredentialProvider::new())
    } else if ["FULL", "RELATIVE"]
        .iter()
        .any(|k| has(&format!("AWS_CONTAINER_CREDENTIALS_{k}_URI")))
    {
        Arc::new(chain.no_imds().build())
    } else {
        Arc::new(chain.build())
    }
}

fn assume(
    role: &str,
    source: Source,
    context: &Context,
    properties: &Properties,
) -> Result<AssumeRoleCredentialProvider> {
    let get = |name: &str| properties.get(&format!("client.assume-role.{name}"));
    let region = get("region").or(properties.get("client.region")).unwrap_or("us-east-1");
    let signer = Signer::new(context.clone(), source, RequestSigner::new("sts", region));
    let tags = properties.under("client.assume-role.tags.").map(|(k, v)| (k.into(), v.into()));
    let provider = AssumeRoleCredentialProvider::new(role.into(), signer)
        .with_region(region.into())
        .with_regional_sts_endpoint()
        .with_role_session_name(get("session-name").unwrap_or("frazil").into())
        .with_duration_seconds(properties.number("client.assume-role.timeout-sec")?.unwrap_or(3600))
        .with_tags(tags.collect());
    Ok(get("external-id").into_iter().fold(provider, |p, id| p.with_external_id(id.into())))
}
