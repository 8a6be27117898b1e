//! Gives S3 requests their checksum and their signature, which is made here or by the catalog.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, HOST, RANGE};
use http::{HeaderName, HeaderValue, Method};
use http_body_util::BodyExt;
use md5::{Digest, Md5};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use serde::Deserialize;
use serde_json::json;

use super::store::Provider;
use super::vended::Lease;
use crate::secrets::{describe, keep_secret};
use frazil_base::error::{Result, err};

/// Starts the message of every failure to sign, which is no sign of a wrong address.
pub(super) const UNSIGNED: &str = "cannot sign a request";

/// Who signs.
#[derive(Clone)]
pub(super) enum Authority {
    Nobody,
    Keys(Provider<AwsCredential>),
    /// The catalog that gave the lease, under its settings for this location.
    Catalog(Arc<Lease>, String),
}

#[derive(Clone)]
pub(super) struct Signer {
    pub(super) authority: Authority,
    pub(super) region: String,
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Signer")
    }
}

/// A catalog's answer to a request to sign.
#[derive(Deserialize)]
struct Signed {
    uri: String,
    headers: BTreeMap<String, Vec<String>>,
}

impl Signer {
    pub(super) async fn sign(&self, request: &mut HttpRequest) -> Result<()> {
        if request.method() == Method::PUT {
            add_checksum(request).await;
        }
        let signed = match &self.authority {
            Authority::Nobody => Ok(()),
            Authority::Keys(keys) => self.sign_with(keys, request).await,
            Authority::Catalog(lease, location) => self.ask(lease, location, request).await,
        };
        signed.map_err(|error| error.context(UNSIGNED))
    }

    async fn sign_with(
        &self,
        keys: &Provider<AwsCredential>,
        request: &mut HttpRequest,
    ) -> Result<()> {
        let failed = |error| err!(Storage, "{}", describe(&error));
        // The signature covers an upload's checksum, so its content need not be hashed again.
        AwsAuthorizer::new(&*keys.get_credential().await.map_err(failed)?, "s3", &self.region)
            .with_sign_payload(request.body().is_empty())
            .try_authorize(request, None)
            .map_err(failed)
    }

    async fn ask(&self, lease: &Lease, location: &str, request: &mut HttpRequest) -> Result<()> {
        let headers: BTreeMap<_, _> = (request.headers().iter())
            .filter(|(name, _)| ![RANGE, CONTENT_LENGTH].contains(name))
            .filter_map(|(name, value)| Some((name.as_str(), [value.to_str().ok()?])))
            .collect();
        let question = json!({
            "region": self.region,
            "method": request.method().as_str(),
            "uri": request.uri().to_string(),
            "headers": headers,
            "provider": "s3",
        });
        let answer = lease.sign(location, question).await?;
        // A parser's error could quote the signature.
        let unfit = || err!(Storage, "the catalog's signer does not answer with a signed request");
        let Signed { uri, headers } = serde_json::from_slice(&answer).map_err(|_| unfit())?;
        *request.uri_mut() = uri.parse().map_err(|_| unfit())?;
        for (name, values) in headers {
            let name = HeaderName::try_from(name).map_err(|_| unfit())?;
            if name == "x-amz-security-token" {
                values.iter().for_each(|token| keep_secret(token));
            }
            if ![CACHE_CONTROL, CONTENT_LENGTH, HOST].contains(&name) {
                let value = HeaderValue::try_from(values.join(",")).map_err(|_| unfit())?;
                request.headers_mut().insert(name, value);
            }
        }
        Ok(())
    }
}

/// Has the store check an upload, which a bucket with Object Lock insists on. MD5 is the one
/// checksum that every S3-compatible store takes.
async fn add_checksum(request: &mut HttpRequest) {
    let (mut body, mut digest) = (request.body().clone(), Md5::new());
    while let Some(Ok(frame)) = body.frame().await {
        digest.update(frame.data_ref().map_or(&[][..], |data| data));
    }
    if let Ok(value) = HeaderValue::try_from(BASE64_STANDARD.encode(digest.finalize())) {
        request.headers_mut().insert("content-md5", value);
    }
}
