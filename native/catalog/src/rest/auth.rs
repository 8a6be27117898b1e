//! Authentication of requests to a REST catalog.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use object_store::ClientOptions;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequest;
use serde::Deserialize;

use super::transport::{Transport, header_value};
use crate::backend::required;
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;
use frazil_io::net::aws::Credentials;
use frazil_io::net::{Expiring, Renewing};
use frazil_io::runtime::Runtime;
use frazil_io::secrets::{describe, keep_secret};

pub(super) const TYPES: [&str; 4] = ["none", "basic", "oauth2", "sigv4"];

/// The prefixes of the properties that configure authentication.
pub(super) const PROPERTIES: [&str; 7] =
    ["rest.", "oauth2-", "token", "credential", "scope", "audience", "resource"];

pub(super) struct Auth {
    scheme: Scheme,
    signer: Option<Signer>,
}

enum Scheme {
    None,
    Basic(HeaderValue),
    OAuth2(Box<OAuth2>),
}

struct OAuth2 {
    uri: String,
    /// `id:secret`, or only the secret.
    credential: Option<String>,
    /// The scope, the audience and the resource.
    parameters: Vec<(&'static str, String)>,
    /// Whether a given `token` is exchanged for a new one before it expires, if no `credential` is
    /// set.
    exchanges: bool,
    token: Renewing<String>,
}

struct Signer {
    credentials: Credentials,
    service: String,
    region: String,
}

impl Auth {
    pub(super) fn new(
        properties: &Properties,
        uri: &str,
        options: &ClientOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let word = |key| properties.get(key).unwrap_or("oauth2").to_lowercase();
        let signs =
            properties.flag("rest.sigv4-enabled", false)? || word("rest.auth.type") == "sigv4";
        let kind =
            word(if signs { "rest.auth.sigv4.delegate-auth-type" } else { "rest.auth.type" });
        let scheme = match kind.as_str() {
            "basic" => {
                let user = required(properties, "rest", "rest.auth.basic.username")?;
                let password = required(properties, "rest", "rest.auth.basic.password")?;
                let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
                keep_secret(&encoded);
                Scheme::Basic(header_value("rest.auth.basic", &format!("Basic {encoded}"))?)
            }
            "oauth2" if properties.get("token").or(properties.get("credential")).is_some() => {
                Scheme::OAuth2(Box::new(OAuth2::new(properties, uri)?))
            }
            _ => Scheme::None,
        };
        let signer = signs.then(|| Signer::new(properties, options, runtime)).transpose()?;
        Ok(Self { scheme, signer })
    }

    /// The properties to check when the server refuses a request.
    pub(super) fn properties(&self) -> &'static str {
        match (&self.scheme, &self.signer) {
            (_, Some(_)) => {
                "`rest.signing-name`, `rest.signing-region`, and `rest.access-key-id` or the AWS credentials in use"
            }
            (Scheme::Basic(_), _) => "`rest.auth.basic.username` and `rest.auth.basic.password`",
            (Scheme::OAuth2(oauth), _) if oauth.credential.is_some() => "`credential` and `scope`",
            _ => "`token` or `credential`",
        }
    }

    pub(super) async fn apply(
        &self,
        request: &mut HttpRequest,
        transport: &Transport,
        table_token: Option<&HeaderValue>,
    ) -> Result<()> {
        let authorization = match &self.scheme {
            Scheme::None | Scheme::OAuth2(_) if table_token.is_some() => table_token.cloned(),
            Scheme::None => request.headers_mut().remove(AUTHORIZATION),
            Scheme::Basic(value) => Some(value.clone()),
            Scheme::OAuth2(oauth) => {
                let token = oauth.token.get(|old| oauth.fetch(old, transport)).await?;
                Some(header_value("token", &format!("Bearer {token}"))?)
            }
        };
        let name = if self.signer.is_some() { "original-authorization" } else { "authorization" };
        if let Some(value) = authorization {
            request.headers_mut().insert(name, value);
        }
        let Some(Signer { credentials, service, region }) = &self.signer else {
            return Ok(());
        };
        (AwsAuthorizer::new(&*credentials.get().await?, service, region))
            .try_authorize(request, None)
            .map_err(|e| err!(InvalidArgument, "cannot sign a request: {}", describe(&e)))
    }

    /// Makes the next request fetch a new token. Returns false if there is no credential to do so.
    pub(super) async fn start_over(&self) -> bool {
        match &self.scheme {
            Scheme::OAuth2(oauth) if oauth.credential.is_some() => oauth.token.expire().await,
            _ => return false,
        }
        true
    }
}

impl Signer {
    fn new(properties: &Properties, options: &ClientOptions, runtime: &Runtime) -> Result<Self> {
        let credentials = Credentials::new(properties, "rest.", options)?;
        let region = match properties.get("rest.signing-region").or(properties.get("client.region"))
        {
            Some(region) => region.to_owned(),
            None => (runtime.wait(credentials.region())?)
                .ok_or_else(|| err!(InvalidArgument, "SigV4 needs `rest.signing-region`"))?,
        };
        let service = properties.get("rest.signing-name").unwrap_or("execute-api").to_owned();
        header_value("rest.signing-region", &region)
            .and(header_value("rest.signing-name", &service))?;
        Ok(Self { credentials, service, region })
    }
}

/// When a token expires, if it is a JWT that says so.
fn expiry(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_u64()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    expires_in: Option<u64>,
}

impl OAuth2 {
    fn new(properties: &Properties, catalog: &str) -> Result<Self> {
        let uri = match properties.get("oauth2-server-uri").unwrap_or("v1/oauth/tokens") {
            uri if uri.contains("://") => uri.to_owned(),
            path => format!("{catalog}/{}", path.trim_start_matches('/')),
        };
        let optional = ["audience", "resource"].map(|key| Some((key, properties.get(key)?)));
        let scope = ("scope", properties.get("scope").unwrap_or("catalog"));
        let life = properties.number("token-expires-in-ms")?.map(Duration::from_millis);
        let given = properties.get("token").map(|token| Expiring {
            value: token.to_owned(),
            expires: expiry(token).or(life.and_then(|life| SystemTime::now().checked_add(life))),
        });
        Ok(Self {
            uri,
            credential: properties.get("credential").map(Into::into),
            parameters: (optional.into_iter().flatten().chain([scope]))
                .map(|(key, value)| (key, value.into()))
                .collect(),
            exchanges: given.as_ref().is_some_and(|token| token.expires.is_some())
                && properties.flag("token-refresh-enabled", true)?
                && properties.flag("token-exchange-enabled", true)?,
            token: Renewing::new(given),
        })
    }

    async fn fetch(&self, old: Option<String>, transport: &Transport) -> Result<Expiring<String>> {
        let old = old.unwrap_or_default();
        let (grant, bearer, suspect) = match self.credential.as_deref() {
            Some(credential) => {
                let (id, secret) = credential.split_once(':').unzip();
                let mut grant = vec![
                    ("grant_type", "client_credentials"),
                    ("client_secret", secret.unwrap_or(credential)),
                ];
                grant.extend(id.map(|id| ("client_id", id)));
                (grant, None, "`credential` and `scope`")
            }
            None if self.exchanges => {
                let grant = vec![
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("subject_token", &old),
                    ("subject_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                ];
                let bearer = header_value("token", &format!("Bearer {old}"))?;
                (grant, Some(bearer), "`token`, or use `credential` instead")
            }
            None => return Ok(Expiring { value: old, expires: None }),
        };
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(grant)
            .extend_pairs(&self.parameters)
            .finish();
        let mut request = transport.request(Method::POST, &self.uri, form.into())?;
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        headers.extend(bearer.map(|bearer| (AUTHORIZATION, bearer)));
        let asked = SystemTime::now();
        let reply = transport.send(|| async { Ok(request.clone()) }, true).await?;
        let reply = reply.map_err(|lost| lost.into_error("`uri` and `oauth2-server-uri`"))?;
        if !reply.status.is_success() {
            bail!(Storage, "cannot get a token for the REST catalog: {reply}; check {suspect}");
        }
        // A parser's error would quote the token.
        let Issued { access_token, expires_in } = serde_json::from_slice(&reply.body)
            .map_err(|_| err!(Storage, "the reply from `oauth2-server-uri` holds no token"))?;
        keep_secret(&access_token);
        let expires =
            expires_in.and_then(|seconds| asked.checked_add(Duration::from_secs(seconds)));
        Ok(Expiring { expires: expires.or(expiry(&access_token)), value: access_token })
    }
}
