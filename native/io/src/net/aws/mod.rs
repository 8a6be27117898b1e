//! AWS credentials: given keys, an assumed role, and the SDKs' providers.

mod context;
mod source;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::aws::AwsCredential;
use object_store::{ClientOptions, CredentialProvider};
use reqsign_aws_v4::SharedConfig;
use reqsign_core::Context;

use super::{Expiring, Renewing};
use crate::secrets::{describe, keep_secret};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;
use source::Source;

/// The credentials of one client, renewed as they expire.
pub struct Credentials {
    context: Context,
    source: Source,
    current: Renewing<Arc<AwsCredential>>,
}

/// The keys in `<prefix>access-key-id` and its siblings.
pub(crate) fn keys(properties: &Properties, prefix: &str) -> Result<Option<AwsCredential>> {
    let get = |name: &str| properties.get(&format!("{prefix}{name}")).map(str::to_owned);
    let credential = match (get("access-key-id"), get("secret-access-key")) {
        (None, None) => return Ok(None),
        (Some(key_id), Some(secret_key)) => {
            AwsCredential { key_id, secret_key, token: get("session-token") }
        }
        _ => bail!(
            InvalidArgument,
            "`{prefix}access-key-id` and `{prefix}secret-access-key` must be set together"
        ),
    };
    // These go into headers, and the signer panics on what a header cannot hold.
    let is_unfit = |text: &String| http::HeaderValue::from_str(text).is_err();
    if credential.token.iter().chain([&credential.key_id]).any(is_unfit) {
        bail!(
            InvalidArgument,
            "`{prefix}access-key-id` or `{prefix}session-token` has a control character"
        );
    }
    Ok(Some(credential))
}

impl Credentials {
    /// Takes the `keys` under `prefix` or else the default chain, and with those assumes the role
    /// `client.assume-role.arn`, if it is set.
    pub fn new(properties: &Properties, prefix: &str, options: &ClientOptions) -> Result<Self> {
        let context = context::new(options)?;
        let source = source::choose(properties, keys(properties, prefix)?, &context)?;
        Ok(Self { context, source, current: Renewing::default() })
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.context.env_var(name).filter(|value| !value.is_empty())
    }

    /// The region of the environment or the profile.
    pub async fn region(&self) -> Option<String> {
        SharedConfig::new().resolve_region(&self.context).await.ok()?
    }

    /// The current credentials, which are fetched again shortly before they expire.
    pub async fn get(&self) -> Result<Arc<AwsCredential>> {
        self.current.get(|_| self.fetch()).await
    }

    async fn fetch(&self) -> Result<Expiring<Arc<AwsCredential>>> {
        let found = (self.source.provide_credential_dyn(&self.context).await)
            .map_err(|e| err!(Storage, "cannot get AWS credentials: {}", describe(&e)))?;
        let Some(found) = found else {
            bail!(
                Storage,
                "no AWS credentials were found in the properties, the environment, the profile or a metadata service"
            );
        };
        found.session_token.iter().chain([&found.secret_access_key]).for_each(|s| keep_secret(s));
        Ok(Expiring {
            expires: found.expires_in.map(|at| at.as_system_time()),
            value: Arc::new(AwsCredential {
                key_id: found.access_key_id,
                secret_key: found.secret_access_key,
                token: found.session_token,
            }),
        })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.get().await.map_err(super::credential_error)
    }
}
