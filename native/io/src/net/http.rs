//! HTTP clients that trust what the user trusts, and give up early on a wrong address.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{Certificate, ClientOptions};
use serde_json::json;

use crate::jvm_callback;
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

/// How long a host that has never answered is tried.
const FIRST_CONTACT: Duration = Duration::from_secs(2);

/// The properties that may set each time-out, in milliseconds.
#[derive(Default)]
pub struct Timeouts<'a> {
    /// The properties for the connection time-out. The first that is set applies.
    pub connect: &'a [&'a str],
    /// The properties for the read time-out. The first that is set applies.
    pub read: &'a [&'a str],
}

/// The options of a client, which trusts the authorities of the system, the JVM and `tls.ca-file`.
pub fn client_options(properties: &Properties, timeouts: Timeouts) -> Result<ClientOptions> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but builds with only `cc`")]
    let provider = rustls::crypto::ring::default_provider();
    // Each loaded copy of the library has its own default, so an error only means it is already
    // set.
    drop(provider.install_default());
    let millis = |keys: &[&str], default| -> Result<Duration> {
        let key = keys.iter().find(|key| properties.get(key).is_some());
        let millis = key.map_or(Ok(default), |key| properties.positive(key, default))?;
        Ok(Duration::from_millis(millis as u64))
    };
    let agent = concat!("frazil/", env!("CARGO_PKG_VERSION"));
    let options = ClientOptions::new()
        .with_user_agent(::http::HeaderValue::from_static(agent))
        .with_allow_http(true)
        .with_timeout_disabled()
        .with_connect_timeout(millis(timeouts.connect, 5_000)?)
        .with_read_timeout(millis(timeouts.read, 60_000)?)
        // Servers close idle connections after about 20 seconds.
        .with_pool_idle_timeout(Duration::from_secs(15));
    let authorities = jvm_authorities()?.into_iter().chain(own_authorities(properties)?);
    Ok(authorities.fold(options, ClientOptions::with_root_certificate))
}

fn jvm_authorities() -> Result<Vec<Certificate>> {
    let encoded: Vec<String> =
        jvm_callback::ask(&json!({"op": "certificates"}))?.unwrap_or_default();
    let usable = |der: &Vec<u8>| rustls::RootCertStore::empty().add(der[..].into()).is_ok();
    Ok((encoded.iter().filter_map(|text| BASE64_STANDARD.decode(text).ok()))
        .filter(usable)
        .filter_map(|der| Certificate::from_der(&der).ok())
        .collect())
}

fn own_authorities(properties: &Properties) -> Result<Vec<Certificate>> {
    let Some(file) = properties.get("tls.ca-file") else {
        return Ok(Vec::new());
    };
    let pem = std::fs::read(file)
        .map_err(|e| err!(InvalidArgument, "cannot read `tls.ca-file`, {file}: {e}"))?;
    match Certificate::from_pem_bundle(&pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => bail!(InvalidArgument, "`tls.ca-file`, {file}, holds no certificate in PEM format"),
    }
}

/// Makes clients whose failures to connect stop being retried if the host has never answered. A
/// wrong address then fails in seconds, while an outage is retried for as long as configured.
#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(FirstContact {
            client: ReqwestConnector::default().connect(options)?,
            answered: AtomicBool::new(false),
            started: OnceLock::new(),
        }))
    }
}

#[derive(Debug)]
struct FirstContact {
    client: HttpClient,
    answered: AtomicBool,
    started: OnceLock<Instant>,
}

#[async_trait]
impl HttpService for FirstContact {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let started = *self.started.get_or_init(Instant::now);
        let response = self.client.execute(request).await.map_err(|error| {
            match self.answered.load(Ordering::Relaxed) || started.elapsed() < FIRST_CONTACT {
                true => error,
                false => HttpError::new(HttpErrorKind::Unknown, error),
            }
        })?;
        self.answered.store(true, Ordering::Relaxed);
        Ok(response)
    }
}
