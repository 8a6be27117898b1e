//! What happens to the requests of every object store on their way out, and the few requests that
//! `object_store` cannot make.

use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, StatusCode};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};

use super::location::EMPTY_LEVEL;
use super::s3_signer::Signer;
use crate::net::Connector;

/// [`EMPTY_LEVEL`] as a URL has it.
const ENCODED_EMPTY_LEVEL: &str = "%EF%B7%90";

/// Connects a store. Only S3 has a signer here, since its signature covers the finished URL.
#[derive(Clone, Debug, Default)]
pub(super) struct StoreConnector(pub(super) Option<Signer>);

impl HttpConnector for StoreConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service { client: Connector.connect(options)?, signer: self.0.clone() }))
    }
}

#[derive(Debug)]
struct Service {
    client: HttpClient,
    signer: Option<Signer>,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let uri = request.uri().to_string();
        if uri.contains(ENCODED_EMPTY_LEVEL) {
            *request.uri_mut() = (uri.replace(ENCODED_EMPTY_LEVEL, "").parse())
                .map_err(|e| HttpError::new(HttpErrorKind::Unknown, e))?;
        }
        let mut parameters = request.uri().query().unwrap_or_default().split('&');
        let is_listing = parameters.any(|it| it == "list-type=2" || it == "comp=list");
        if let Some(signer) = &self.signer {
            let signed = signer.sign(&mut request).await;
            signed.map_err(|e| HttpError::new(HttpErrorKind::Unknown, e))?;
        }
        let response = self.client.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        // `object_store` repeats a request only if it fails before the reply's body is read.
        let (head, body) = response.into_parts();
        let body = body.bytes().await.map_err(|e| HttpError::new(HttpErrorKind::Interrupted, e))?;
        let listing = with_empty_levels(&String::from_utf8_lossy(&body));
        Ok(HttpResponse::from_parts(head, listing.into()))
    }
}

/// Marks the empty levels in a listing's names, which `object_store` would refuse.
fn with_empty_levels(xml: &str) -> String {
    let mut marked = String::with_capacity(xml.len());
    for piece in xml.split_inclusive('>') {
        let is_name = piece.ends_with("</Key>") || piece.ends_with("</Prefix>");
        for level in piece.split_inclusive('/') {
            marked.push_str(if is_name && level == "/" { EMPTY_LEVEL } else { "" });
            marked.push_str(level);
        }
    }
    marked
}

/// Sends requests that may be repeated, and retries them as the store's own are retried.
#[derive(Clone)]
pub(super) struct Direct {
    pub(super) client: HttpClient,
    pub(super) retry: RetryConfig,
}

pub(super) fn failure(cause: impl ToString) -> object_store::Error {
    object_store::Error::Generic { store: "storage", source: cause.to_string().into() }
}

pub(super) fn request(
    method: Method,
    uri: &str,
    body: String,
) -> object_store::Result<HttpRequest> {
    let request = http::Request::builder().method(method).uri(uri);
    request.header(http::header::CONTENT_LENGTH, body.len()).body(body.into()).map_err(failure)
}

impl Direct {
    /// The body of the successful reply.
    pub(super) async fn send(&self, request: HttpRequest) -> object_store::Result<Bytes> {
        let (started, mut wait) = (Instant::now(), self.retry.backoff.init_backoff);
        let mut retries = self.retry.max_retries;
        loop {
            let (error, is_passing) = match self.exchange(request.clone()).await {
                Ok((status, body)) if status.is_success() => return Ok(body),
                Ok((status, body)) => {
                    let text = format!("{status}: {}", String::from_utf8_lossy(&body));
                    if status == StatusCode::NOT_FOUND {
                        let path = request.uri().path().into();
                        return Err(object_store::Error::NotFound { path, source: text.into() });
                    }
                    (text, matches!(status.as_u16(), 408 | 429 | 500..))
                }
                Err(error) => {
                    (crate::secrets::describe(&error), error.kind() != HttpErrorKind::Unknown)
                }
            };
            if !is_passing || retries == 0 || started.elapsed() > self.retry.retry_timeout {
                return Err(failure(error));
            }
            tokio::time::sleep(wait).await;
            (retries, wait) = (retries - 1, self.retry.backoff.max_backoff.min(2 * wait));
        }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<(StatusCode, Bytes), HttpError> {
        let (head, body) = self.client.execute(request).await?.into_parts();
        Ok((head.status, body.bytes().await?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_empty_levels_of_names_are_marked() {
        let xml = r#"<R xmlns="http://x/"><Key>/a///b</Key><Prefix>c/</Prefix><Key>d</Key></R>"#;
        assert_eq!(
            with_empty_levels(xml).replace(EMPTY_LEVEL, "_"),
            r#"<R xmlns="http://x/"><Key>_/a/_/_/b</Key><Prefix>c/</Prefix><Key>d</Key></R>"#
        );
        let encoded = percent_encoding::percent_decode_str(ENCODED_EMPTY_LEVEL);
        assert_eq!(encoded.decode_utf8_lossy(), EMPTY_LEVEL);
    }
}
