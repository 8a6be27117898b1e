//! What the credential providers see of this machine.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, FileRead, HttpSend, OsEnv, StaticEnv,
};
use ring::{digest, hmac};
use serde_json::json;

use crate::jvm_callback;
use crate::secrets::describe;
use frazil_base::error::{Result, err};

/// The Java SDK's system properties, and the variables that they override.
const SYSTEM_PROPERTIES: [(&str, &str); 16] = [
    ("aws.accessKeyId", "AWS_ACCESS_KEY_ID"),
    ("aws.secretAccessKey", "AWS_SECRET_ACCESS_KEY"),
    ("aws.sessionToken", "AWS_SESSION_TOKEN"),
    ("aws.region", "AWS_REGION"),
    ("aws.profile", "AWS_PROFILE"),
    ("aws.configFile", "AWS_CONFIG_FILE"),
    ("aws.sharedCredentialsFile", "AWS_SHARED_CREDENTIALS_FILE"),
    ("aws.webIdentityTokenFile", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    ("aws.roleArn", "AWS_ROLE_ARN"),
    ("aws.roleSessionName", "AWS_ROLE_SESSION_NAME"),
    ("aws.containerCredentialsFullUri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
    ("aws.disableEc2Metadata", "AWS_EC2_METADATA_DISABLED"),
    ("aws.ec2MetadataServiceEndpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
    ("aws.endpointUrl", "AWS_ENDPOINT_URL"),
    ("aws.endpointUrlS3", "AWS_ENDPOINT_URL_S3"),
    ("aws.endpointUrlSts", "AWS_ENDPOINT_URL_STS"),
];

pub(super) fn new(options: &ClientOptions) -> Result<Context> {
    let names = SYSTEM_PROPERTIES.map(|(name, _)| name);
    let mut system: HashMap<String, String> =
        jvm_callback::ask(&json!({"op": "system-properties", "names": names}))?.unwrap_or_default();
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let overrides = SYSTEM_PROPERTIES
        .iter()
        .filter_map(|(name, variable)| Some(((*variable).to_owned(), system.remove(*name)?)));
    let env = StaticEnv { home_dir: OsEnv.home_dir(), envs: variables.chain(overrides).collect() };
    // Short time-outs: where there is no metadata service, its address does not answer at all.
    let options = (options.clone())
        .with_connect_timeout(Duration::from_secs(2))
        .with_timeout(Duration::from_secs(10));
    let client = ReqwestConnector::default().connect(&options);
    let client = client.map_err(|e| err!(InvalidArgument, "{}", describe(&e)))?;
    Ok(Context::new()
        .with_env(env)
        .with_http_send(Http(client))
        .with_file_read(Machine)
        .with_command_execute(Machine)
        .with_crypto(Machine))
}

fn unexpected(error: impl fmt::Display) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(error.to_string())
}

#[derive(Debug)]
struct Http(HttpClient);

impl HttpSend for Http {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let response = self.0.execute(request.map(Into::into)).await.map_err(unexpected)?;
        let (head, body) = response.into_parts();
        Ok(http::Response::from_parts(head, body.bytes().await.map_err(unexpected)?))
    }
}

/// What the chain needs of this machine: its files, a profile's `credential_process`, and hashes.
#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(tokio::fs::read(path).await?)
    }
}

impl CommandExecute for Machine {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        // Tokio's processes would put a signal handler into the JVM.
        let mut command = std::process::Command::new(program);
        command.args(arguments);
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let std::process::Output { status, stdout, stderr } = output.map_err(unexpected)??;
        Ok(CommandOutput { status: status.code().unwrap_or(-1), stdout, stderr })
    }
}

fn array<const N: usize>(bytes: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(unexpected)
}

impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
