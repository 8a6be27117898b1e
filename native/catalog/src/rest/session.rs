//! A REST catalog's address and login, after the server's configuration has been applied.
//!
//! A session holds no reference to the runtime, so I/O tasks that renew credentials may hold one.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;

use super::auth::Auth;
use super::transport::{Lost, Reply, Transport, header_value, headers, options};
use crate::backend::required;
use frazil_base::error::{Error, ErrorKind, Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::Name;
use frazil_io::runtime::Runtime;
use frazil_io::secrets::{keep_secrets, scrub};
use frazil_io::storage::Grant;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Connections, and a login.
pub(super) struct Client {
    transport: Transport,
    auth: Auth,
}

impl Client {
    pub(super) fn new(properties: &Properties, runtime: &Runtime) -> Result<Arc<Self>> {
        let uri = required(properties, "rest", "uri")?.trim_end_matches('/');
        let options = options(properties)?;
        let transport = Transport::new(properties, &options)?;
        transport.request(Method::GET, uri, Bytes::new())?;
        Ok(Arc::new(Self { transport, auth: Auth::new(properties, uri, &options, runtime)? }))
    }
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) client: Arc<Client>,
    /// What comes before the path of every resource.
    root: String,
    headers: HeaderMap,
    /// What stands between the levels of a namespace.
    separator: String,
    /// The user's properties, merged with the server's defaults and overrides.
    pub(super) properties: Arc<Properties>,
    pub(super) has_views: bool,
    /// The requests that the server says it takes, such as `GET /v1/{prefix}/namespaces`. If it
    /// lists none, every request is tried.
    endpoints: Arc<[String]>,
    /// The bearer token that the server gave for the requests about one table.
    table_token: Option<HeaderValue>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    endpoints: Option<Vec<String>>,
}

impl Session {
    fn new(client: Arc<Client>, properties: Properties, prefix: &str) -> Result<Self> {
        let uri = properties.get("uri").unwrap_or_default().trim_end_matches('/');
        let separator = properties.get("namespace-separator").unwrap_or("%1F");
        Ok(Self {
            client,
            root: format!("{uri}/v1/{prefix}").trim_end_matches('/').to_owned(),
            headers: headers(&properties)?,
            separator: percent_decode_str(separator).decode_utf8_lossy().into_owned(),
            has_views: properties.flag("view-endpoints-supported", false)?,
            properties: Arc::new(properties),
            endpoints: Arc::default(),
            table_token: None,
        })
    }

    pub(super) async fn open(client: Arc<Client>, own: &Properties) -> Result<Self> {
        let first = Self::new(client.clone(), own.clone(), "")?;
        let query = own.get("warehouse").map(|name| format!("?warehouse={}", encode(name)));
        let path = format!("config{}", query.unwrap_or_default());
        let reply = first.exchange(Method::GET, &path, Bytes::new()).await?;
        if matches!(reply.status.as_u16(), 400 | 404) {
            bail!(InvalidArgument, "the REST catalog answers {reply}; check `uri` and `warehouse`");
        }
        let Config { defaults, overrides, endpoints } =
            parse(&first.accept(reply, ErrorKind::Storage)?)?;
        let layers = defaults.iter().chain([own]).chain(&overrides);
        let properties: Properties = layers.flat_map(Properties::iter).collect();
        keep_secrets(&properties);
        let prefix = properties.get("prefix").unwrap_or_default().to_owned();
        let mut session = Self::new(client, properties, &prefix)?;
        // Only a server that lists no endpoints leaves this to the property.
        if let Some(endpoints) = endpoints.filter(|endpoints| !endpoints.is_empty()) {
            session.endpoints = endpoints.into();
            session.has_views = session.lists(&Method::GET, "namespaces/a/views/b");
        }
        Ok(session)
    }

    /// Whether the server's list of endpoints has a request.
    pub(super) fn lists(&self, method: &Method, path: &str) -> bool {
        let levels = Vec::from_iter(path.split('?').next().unwrap_or_default().split('/'));
        let patterns = self.endpoints.iter().filter_map(|it| it.split_once(" /v1/{prefix}/"));
        patterns.filter(|(own, _)| method == *own).any(|(_, pattern)| {
            let fits = |(own, level): (&str, &&str)| own == *level || own.starts_with('{');
            pattern.split('/').count() == levels.len() && pattern.split('/').zip(&levels).all(fits)
        })
    }

    /// Whether the server may take a request.
    pub(super) fn offers(&self, method: &Method, path: &str) -> bool {
        self.endpoints.is_empty() || self.lists(method, path)
    }

    /// The session for requests about a table, whose grant may have a token for them.
    pub(super) fn for_table(&self, grant: Option<&Grant>) -> Result<Self> {
        let token = grant.and_then(|grant| grant.get("token"));
        let bearer = token.map(|token| header_value("token", &format!("Bearer {token}")));
        Ok(Self { table_token: bearer.transpose()?, ..self.clone() })
    }

    pub(super) fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        self.headers.extend(headers(&Properties::from_iter([(format!("header.{name}"), value)]))?);
        Ok(())
    }

    pub(super) fn uri_of(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    /// The URL of an endpoint that the server has named. A relative one lies under `base`, or under
    /// the catalog's `uri`.
    pub(super) fn resolve(&self, base: Option<&str>, endpoint: &str) -> String {
        if endpoint.starts_with("http://") || endpoint.starts_with("https://") {
            return endpoint.into();
        }
        let base = base.or(self.properties.get("uri")).unwrap_or_default();
        format!("{}/{}", base.trim_end_matches('/'), endpoint.trim_start_matches('/'))
    }

    /// A namespace, encoded for a path or a query.
    pub(super) fn levels(&self, namespace: &[String]) -> Result<String> {
        if let Some(level) = namespace.iter().find(|level| level.contains(&self.separator)) {
            bail!(InvalidArgument, "{level:?} holds this catalog's `namespace-separator`");
        }
        let levels = namespace.iter().map(|level| segment(level)).collect::<Result<Vec<_>>>()?;
        Ok(levels.join(&utf8_percent_encode(&self.separator, NON_ALPHANUMERIC).to_string()))
    }

    pub(super) fn namespace_path(&self, namespace: &[String]) -> Result<String> {
        if namespace.is_empty() {
            bail!(NoSuchNamespace, "a REST catalog keeps tables only in namespaces");
        }
        Ok(format!("namespaces/{}", self.levels(namespace)?))
    }

    pub(super) fn table_path(&self, name: &Name) -> Result<String> {
        self.path_among("tables", name)
    }

    pub(super) fn view_path(&self, name: &Name) -> Result<String> {
        self.path_among("views", name)
    }

    fn path_among(&self, kind: &str, name: &Name) -> Result<String> {
        if name.namespace.is_empty() {
            bail!(NoSuchTable, "table {name} has no namespace");
        }
        Ok(format!("{}/{kind}/{}", self.namespace_path(&name.namespace)?, segment(&name.table)?))
    }

    /// Sends a request. An outer error means that the server has not acted on it.
    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<Result<Reply, Lost>> {
        if !self.offers(&method, path) {
            bail!(Unsupported, "the REST catalog's list of endpoints lacks `{method} {path}`");
        }
        let is_safe = method.is_safe();
        self.send_to(method, &self.uri_of(path), body, is_safe).await
    }

    /// Sends a request that changes nothing, and so may be repeated whatever its method.
    pub(super) async fn ask(&self, method: Method, uri: &str, body: Bytes) -> Result<Reply> {
        self.send_to(method, uri, body, true).await?.map_err(|lost| lost.into_error("`uri`"))
    }

    async fn send_to(
        &self,
        method: Method,
        uri: &str,
        body: Bytes,
        is_safe: bool,
    ) -> Result<Result<Reply, Lost>> {
        let Client { transport, auth } = &*self.client;
        let make = || async {
            let mut request = transport.request(method.clone(), uri, body.clone())?;
            request.headers_mut().extend(self.headers.clone());
            auth.apply(&mut request, transport, self.table_token.as_ref()).await?;
            Ok(request)
        };
        let result = transport.send(make, is_safe).await?;
        let is_refused = matches!(&result, Ok(reply) if matches!(reply.status.as_u16(), 401 | 419));
        match is_refused && auth.start_over().await {
            true => transport.send(make, is_safe).await,
            false => Ok(result),
        }
    }

    pub(super) async fn exchange(&self, method: Method, path: &str, body: Bytes) -> Result<Reply> {
        self.send(method, path, body).await?.map_err(|lost| lost.into_error("`uri`"))
    }

    /// The body of a successful reply. `missing` is the kind of error that a 404 means.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<serde_json::Value>,
        missing: ErrorKind,
    ) -> Result<Bytes> {
        let body = body.map(|json| json.to_string().into()).unwrap_or_default();
        self.accept(self.exchange(method, path, body).await?, missing)
    }

    pub(super) fn accept(&self, reply: Reply, missing: ErrorKind) -> Result<Bytes> {
        let kind = match reply.status.as_u16() {
            200..300 => return Ok(reply.body),
            401 | 403 | 419 => bail!(
                Storage,
                "the REST catalog answers {reply}; check {}",
                self.client.auth.properties()
            ),
            _ if reply.error_type().contains("NotEmpty") => ErrorKind::NamespaceNotEmpty,
            404 => missing,
            // Glue and S3 Tables say so of a namespace with several levels, which they cannot have.
            400 if reply.to_string().to_lowercase().contains("multipart namespace") => missing,
            409 => ErrorKind::AlreadyExists,
            400 | 422 => ErrorKind::InvalidArgument,
            405 | 406 | 501 => ErrorKind::Unsupported,
            _ => ErrorKind::Storage,
        };
        Err(Error::new(kind, format!("the REST catalog answers {reply}")))
    }
}

/// Encodes a name as a segment of a path. An empty name, `.` and `..` have a special meaning in
/// URLs, however they are encoded.
fn segment(name: &str) -> Result<String> {
    match name {
        "" | "." | ".." => bail!(InvalidArgument, "{name:?} cannot be a name in a REST catalog"),
        name => Ok(encode(name)),
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|e| {
        let cause = scrub(&e.to_string());
        err!(Storage, "the reply is not that of a REST catalog: {cause}; check `uri`")
    })
}
