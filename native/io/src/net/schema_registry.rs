//! Fetches Avro schemas from a registry that has Confluent's REST API.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderValue, StatusCode};
use object_store::client::{HttpClient, HttpConnector, HttpErrorKind};
use serde::Deserialize;
use url::Url;

use super::{Connector, Timeouts, client_options};
use crate::runtime::Runtime;
use crate::secrets::{describe, from_environment, keep_secret, scrub};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

const RETRIES: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// The most schemas that one schema may refer to, directly or not.
const MAX_REFERENCES: usize = 1000;
/// The registry's `error_code` for an id that it does not have.
const NO_SUCH_SCHEMA: u32 = 40403;

/// A client of one registry.
pub struct SchemaRegistry {
    /// The addresses of its servers, which are tried in turn.
    urls: Vec<Url>,
    authorization: Option<HeaderValue>,
    client: HttpClient,
    runtime: Arc<Runtime>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// Absent for Avro.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct Reference {
    subject: String,
    version: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    error_code: u32,
    message: String,
}

fn authorization(options: &Properties) -> Result<Option<HeaderValue>> {
    let [user, password, token] = ["user", "password", "token"].map(|name| {
        let option = format!("message.registry.{name}");
        options.get(name).map(|value| from_environment(&option, value)).transpose()
    });
    let (scheme, secret) = match [user?, password?, token?] {
        [None, None, None] => return Ok(None),
        [None, None, Some(token)] => ("Bearer", token),
        [Some(user), Some(password), None] => {
            keep_secret(&password);
            ("Basic", BASE64_STANDARD.encode(format!("{user}:{password}")))
        }
        _ => bail!(
            InvalidArgument,
            "a registry's login is either `message.registry.user` with `message.registry.password`, or `message.registry.token`"
        ),
    };
    keep_secret(&secret);
    let mut value = HeaderValue::from_str(&format!("{scheme} {secret}")).map_err(|_| {
        err!(InvalidArgument, "`message.registry.token` has a character that a header cannot hold")
    })?;
    value.set_sensitive(true);
    Ok(Some(value))
}

fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        _ => bail!(
            InvalidArgument,
            "`message.registry.url` must be http:// or https:// URLs with no login in them; give that as `message.registry.user` and `message.registry.password`"
        ),
    }
}

impl SchemaRegistry {
    /// Checks the `message.registry.*` options, which are given without that prefix. It sends
    /// nothing yet.
    pub fn new(options: &Properties) -> Result<Self> {
        let urls =
            options.list("url").iter().map(|text| parse_url(text)).collect::<Result<Vec<_>>>()?;
        if urls.is_empty() {
            bail!(InvalidArgument, "the options of a registry need `message.registry.url`");
        }
        let client = Connector.connect(&client_options(options, Timeouts::default())?);
        Ok(Self {
            urls,
            authorization: authorization(options)?,
            client: client.map_err(|e| err!(InvalidArgument, "{}", describe(&e)))?,
            runtime: Runtime::shared()?,
        })
    }

    /// The text of a schema, after those of the schemas that it refers to. The error's kind is
    /// `InvalidData` if the registry has no Avro schema with this id.
    pub fn schema(&self, id: u32) -> Result<Vec<String>> {
        let registered = self.get(&["schemas", "ids", &id.to_string()])?;
        if let Some(other) = registered.schema_type.as_ref().filter(|name| *name != "AVRO") {
            bail!(InvalidData, "it is of the type {other}, and not Avro");
        }
        let mut texts = Vec::new();
        self.collect(registered, &mut HashSet::new(), &mut texts).map(|()| texts)
    }

    fn collect(
        &self,
        registered: Registered,
        seen: &mut HashSet<Reference>,
        texts: &mut Vec<String>,
    ) -> Result<()> {
        for reference in registered.references.unwrap_or_default() {
            if seen.len() == MAX_REFERENCES {
                bail!(InvalidData, "it refers to more than {MAX_REFERENCES} others");
            }
            if seen.insert(reference.clone()) {
                let Reference { subject, version } = reference;
                let path = ["subjects", &subject, "versions", &version.to_string()];
                self.collect(self.get(&path)?, seen, texts)?;
            }
        }
        texts.push(registered.schema);
        Ok(())
    }

    fn get(&self, path: &[&str]) -> Result<Registered> {
        let (status, body) = self.runtime.wait(self.send(path))??;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|e| {
                err!(InvalidArgument, "`message.registry.url` gave no schema, but this: {e}")
            });
        }
        let Refusal { error_code, message } = serde_json::from_slice(&body).unwrap_or_default();
        let said = format!("the schema registry answers {status}: {}", scrub(&message));
        Err(match status.as_u16() {
            _ if error_code == NO_SUCH_SCHEMA => err!(InvalidData, "the registry does not have it"),
            401 | 403 => err!(InvalidArgument, "{said}; check the `message.registry.*` login"),
            408 | 429 | 500.. => err!(Storage, "{said}"),
            _ => err!(InvalidArgument, "{said}; check `message.registry.url`"),
        })
    }

    /// Repeats the request while no server answers, or the answer is a passing failure.
    async fn send(&self, path: &[&str]) -> Result<(StatusCode, bytes::Bytes)> {
        let mut retry = 0;
        loop {
            let mut url = self.urls[retry as usize % self.urls.len()].clone();
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.pop_if_empty().extend(path);
            }
            // A schema still needs a version that was soft-deleted.
            url.set_query((path[0] == "subjects").then_some("deleted=true"));
            let accepted = "application/vnd.schemaregistry.v1+json, application/json";
            let request = http::Request::get(url.as_str()).header(ACCEPT, accepted);
            let mut request = (request.body(bytes::Bytes::new().into()))
                .map_err(|e| err!(InvalidArgument, "`message.registry.url`: {e}"))?;
            request.headers_mut().extend(self.authorization.clone().map(|it| (AUTHORIZATION, it)));
            let result = match self.client.execute(request).await {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    body.bytes().await.map(|body| (head.status, body))
                }
                Err(error) => Err(error),
            };
            let may_pass = match &result {
                Ok((status, _)) => matches!(status.as_u16(), 408 | 429 | 500..),
                Err(error) => {
                    error.kind() != HttpErrorKind::Unknown || (retry as usize) < self.urls.len()
                }
            };
            if !may_pass || retry == RETRIES {
                return result.map_err(|error| {
                    let cause = describe(&error);
                    let option = if cause.contains("certificate") { "tls.ca-file" } else { "url" };
                    err!(
                        Storage,
                        "the schema registry does not answer: {cause}; check `message.registry.{option}`"
                    )
                });
            }
            tokio::time::sleep(FIRST_WAIT * 2_u32.pow(retry)).await;
            retry += 1;
        }
    }
}
