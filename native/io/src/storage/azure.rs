//! Azure storage through its Blob API, from the properties of Iceberg's `ADLSFileIO` and of ABFS.

use http::Method;
use object_store::azure::{
    AzureAccessKey, AzureAuthorizer, AzureCredential, MicrosoftAzureBuilder, split_sas,
};
use object_store::client::HttpConnector;
use url::Url;

use super::location::Service;
use super::requests::{Direct, StoreConnector, request};
use super::store::{Hook, Provider, Settings, Store, fixed, misconfigured};
use crate::net::{Timeouts, client_options};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

fn account(host: &str) -> &str {
    host.split('.').next().unwrap_or_default()
}

/// A setting whose name may end in the account's host, or only in its name.
fn of_account<'a>(properties: &'a Properties, name: &str, host: &str) -> Option<&'a str> {
    [host, account(host)].iter().find_map(|end| properties.get(&format!("{name}.{end}")))
}

fn sas(token: &str) -> Result<AzureCredential> {
    let pairs = split_sas(token).map_err(|_| err!(InvalidArgument, "a SAS token is malformed"))?;
    Ok(AzureCredential::SASToken(pairs))
}

fn shared_key(key: &str) -> Result<AzureCredential> {
    let key = AzureAccessKey::try_new(key);
    Ok(AzureCredential::AccessKey(
        key.map_err(|_| err!(InvalidArgument, "an Azure account key must be in Base64"))?,
    ))
}

fn credential(properties: &Properties, host: &str) -> Result<Option<AzureCredential>> {
    let bearer = |token: &str| Ok(AzureCredential::BearerToken(token.into()));
    (of_account(properties, "adls.sas-token", host).map(sas))
        .or(properties.get("adls.auth.shared-key.account.key").map(shared_key))
        .or(properties.get("adls.token").map(bearer))
        .transpose()
}

pub(super) fn open(settings: &Settings) -> Result<Store> {
    let properties = &settings.properties;
    let (container, host) = settings.location.authority.split_once('@').unwrap_or_default();
    let abfs = |name: &str| {
        let name = format!("fs.azure.{name}");
        of_account(settings.hadoop, &name, host).or(settings.hadoop.get(&name))
    };
    let refuse = |names: &[&str]| match names
        .iter()
        .find(|name| abfs(name).is_some_and(|value| !value.is_empty()))
    {
        Some(name) => bail!(Unsupported, "Hadoop's `fs.azure.{name}` is not supported"),
        None => Ok(()),
    };
    refuse(&[
        "client-provided-encryption-key",
        "encryption.encoded.client-provided-key",
        "encryption.context.provider.type",
    ])?;
    let given = match credential(properties, host)? {
        None => {
            abfs("sas.fixed.token").map(sas).or(abfs("account.key").map(shared_key)).transpose()?
        }
        given => given,
    };
    let vended_host = host.to_owned();
    let vended = settings.vended(move |granted| credential(granted, &vended_host))?;
    let client = ["id", "secret", "endpoint"].map(|n| abfs(&format!("account.oauth2.client.{n}")));
    let builder = match (vended.or(given.map(fixed)), client) {
        (Some(provider), _) => MicrosoftAzureBuilder::new().with_credentials(provider),
        (None, [Some(id), Some(secret), Some(endpoint)]) => {
            let tenant = endpoint.split_once("/oauth2/").and_then(|(url, _)| url.rsplit_once('/'));
            let Some((authority, tenant)) = tenant else {
                bail!(InvalidArgument, "`fs.azure.account.oauth2.client.endpoint` names no tenant");
            };
            MicrosoftAzureBuilder::new()
                .with_client_secret_authorization(id, secret, tenant)
                .with_authority_host(authority)
        }
        _ if properties.get("adls.token-credential-provider").is_some() => {
            bail!(Unsupported, "`adls.token-credential-provider` is not supported")
        }
        (None, [id, ..]) => {
            // The machine's own identity must not stand in for one that a Java class would give.
            refuse(&["sas.token.provider.type"])?;
            let builder =
                id.iter().fold(MicrosoftAzureBuilder::from_env(), |b, id| b.with_client_id(*id));
            let builder =
                abfs("account.oauth2.msi.tenant").iter().fold(builder, |b, t| b.with_tenant_id(*t));
            let file = abfs("account.oauth2.token.file");
            file.iter().fold(builder, |b, file| b.with_federated_token_file(*file))
        }
    };
    let endpoint = of_account(properties, "adls.connection-string", host)
        .map_or(format!("https://{host}"), str::to_owned);
    if !endpoint.starts_with("http") {
        bail!(InvalidArgument, "`adls.connection-string.{host}` must be the endpoint's URL");
    }
    let endpoint = endpoint.trim_end_matches('/').replacen(".dfs.", ".blob.", 1);
    let account = properties.get("adls.auth.shared-key.account.name").unwrap_or(account(host));
    let (options, retry) =
        (client_options(properties, Timeouts::default())?, settings.retry("adls")?);
    let client = StoreConnector::default().connect(&options).map_err(misconfigured)?;
    let objects = builder
        .with_account(account)
        .with_container_name(container)
        .with_endpoint(endpoint.clone())
        .with_retry(retry.clone())
        .with_client_options(options)
        .with_http_connector(StoreConnector::default())
        .build()
        .map_err(misconfigured)?;
    let container = Url::parse(&format!("{endpoint}/{container}")).map_err(misconfigured)?;
    let credentials = objects.credentials().clone();
    Ok(Store {
        remove: Some(remover(Direct { client, retry }, container, account.into(), credentials)),
        credentials: "`adls.sas-token.*` or `adls.auth.shared-key.*`, or the Azure identity in use",
        address: "the account's host, and `adls.connection-string.*`",
        ..Store::new(objects, Service::Azure)
    })
}

/// Deletes one blob with a request of its own. `object_store` sends a batch to the container, which
/// OneLake refuses, and which a token for one directory does not allow.
fn remover(
    direct: Direct,
    container: Url,
    account: String,
    credentials: Provider<AzureCredential>,
) -> Hook {
    Box::new(move |path| {
        let (direct, account, credentials) = (direct.clone(), account.clone(), credentials.clone());
        let mut blob = container.clone();
        if let Ok(mut levels) = blob.path_segments_mut() {
            levels.extend(path.parts());
        }
        Box::pin(async move {
            let mut delete = request(Method::DELETE, blob.as_str(), String::new())?;
            let credential = credentials.get_credential().await?;
            AzureAuthorizer::new(&credential, &account).try_authorize(&mut delete)?;
            direct.send(delete).await.map(drop)
        })
    })
}
