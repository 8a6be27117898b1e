//! One bucket, container or file system, and what its failures mean.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use object_store::path::Path;
use object_store::{
    BackoffConfig, CredentialProvider, ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions,
    PutOptions, RetryConfig, StaticCredentialProvider,
};

use super::location::{EMPTY_LEVEL, Location, Service};
use super::s3_signer::UNSIGNED;
use super::vended::{Lease, Vended};
use crate::runtime::Runtime;
use crate::secrets::describe;
use frazil_base::error::{Error, Result, err};
use frazil_base::properties::Properties;

/// Hadoop's default, and what the HDFS client always applies.
pub(super) const USUAL_UMASK: u32 = 0o022;

pub(super) struct Store {
    pub(super) objects: Arc<dyn ObjectStore>,
    pub(super) service: Service,
    /// The tags and attributes of new files.
    pub(super) put: PutOptions,
    pub(super) may_delete: bool,
    /// Marks an object that is no longer needed, before it is deleted or in place of that.
    pub(super) tag: Option<Hook>,
    /// Deletes an object, where `objects` would do that in a way that some servers refuse.
    pub(super) remove: Option<Hook>,
    /// Whether `a//b` names another object than `a/b`. It does for Iceberg's own `FileIO`s, and not
    /// for Hadoop's file systems.
    pub(super) has_empty_levels: bool,
    /// For HDFS's folders.
    pub(super) hdfs: Option<hdfs_native::Client>,
    /// The umask of new files and folders on HDFS.
    pub(super) umask: u32,
    /// The settings that an error tells the user to check if the store refuses the credentials.
    /// `address` has those for a store that does not answer.
    pub(super) credentials: &'static str,
    pub(super) address: &'static str,
}

/// Does something to one object.
pub(super) type Hook =
    Box<dyn Fn(&Path) -> BoxFuture<'static, object_store::Result<()>> + Send + Sync>;

/// What a store is made from.
pub(super) struct Settings<'a> {
    pub(super) runtime: &'a Runtime,
    /// The text of the first location that needs the store.
    pub(super) text: &'a str,
    pub(super) location: &'a Location<'a>,
    /// The catalog's properties, with the table's grant laid over them.
    pub(super) properties: Properties,
    pub(super) hadoop: &'a Properties,
    pub(super) lease: Option<(Arc<Lease>, Properties)>,
}

pub(super) type Provider<T> = Arc<dyn CredentialProvider<Credential = T>>;

pub(super) fn fixed<T: std::fmt::Debug + Send + Sync + 'static>(credential: T) -> Provider<T> {
    Arc::new(StaticCredentialProvider::new(credential))
}

pub(super) fn misconfigured(error: impl std::error::Error + 'static) -> Error {
    err!(InvalidArgument, "{}", describe(&error))
}

impl Settings<'_> {
    /// The credentials that `extract` finds in the table's grant, if it finds any.
    pub(super) fn vended<T: Send + Sync + 'static>(
        &self,
        extract: impl Fn(&Properties) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Option<Provider<T>>> {
        Ok(match &self.lease {
            Some((lease, granted)) if extract(granted)?.is_some() => Some(Arc::new(Vended {
                lease: lease.clone(),
                location: self.text.to_owned(),
                extract: Box::new(extract),
            })),
            _ => None,
        })
    }

    /// Throttling, server errors and lost connections are retried with jittered back-off.
    pub(super) fn retry(&self, prefix: &str) -> Result<RetryConfig> {
        let number = |name, default| self.properties.positive(&format!("{prefix}.{name}"), default);
        let millis = |name, default| number(name, default).map(|n| Duration::from_millis(n as u64));
        let first = millis("retry.min-wait-ms", 200)?;
        Ok(RetryConfig {
            backoff: BackoffConfig {
                init_backoff: first,
                max_backoff: millis("retry.max-wait-ms", 20_000)?.max(first),
                base: 3.0,
            },
            max_retries: (self.properties.number(&format!("{prefix}.retry.num-retries"))?)
                .unwrap_or(12),
            // A signature is good for five minutes.
            retry_timeout: Duration::from_secs(240),
        })
    }
}

const BAD_CREDENTIALS: [&str; 7] = [
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "ExpiredToken",
    "InvalidToken",
    "AuthenticationFailed",
    "AuthorizationFailure",
    "401 Unauthorized",
];
const NO_BUCKET: [&str; 2] = ["NoSuchBucket", "ContainerNotFound"];
const WRONG_REGION: [&str; 2] = ["AuthorizationHeaderMalformed", "incorrectly configured region"];
const NO_ANSWER: [&str; 3] = ["HTTP error", "IO error", "NameNode"];

fn mentions(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

/// An error's text. Of a reply in XML only the code and the message stay: the rest may quote the
/// request with its token.
fn text_of(error: &object_store::Error) -> String {
    let text = describe(error);
    let Some(at) = text.find("<?xml").or(text.find("<Error")) else {
        return text;
    };
    let element = |name: &str| {
        let (_, rest) = text[at..].split_once(&format!("<{name}>"))?;
        rest.split(['<', '\n']).next()
    };
    let parts: Vec<_> = ["Code", "Message"].into_iter().filter_map(element).collect();
    format!("{}{}", &text[..at], parts.join(": "))
}

/// Turns a missing file into None. A missing bucket stays an error.
pub(super) fn absent_as_none<T>(
    result: object_store::Result<T>,
) -> object_store::Result<Option<T>> {
    match result {
        Err(error @ object_store::Error::NotFound { .. })
            if !mentions(&text_of(&error), &NO_BUCKET) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Whether an error shows that a setting is wrong, and not only that a permission is missing.
pub(super) fn shows_wrong_setting(error: &object_store::Error) -> bool {
    let text = text_of(error);
    [&BAD_CREDENTIALS[..], &NO_BUCKET, &WRONG_REGION, &NO_ANSWER]
        .iter()
        .any(|words| mentions(&text, words))
        && !text.contains(UNSIGNED)
}

impl Store {
    pub(super) fn new(objects: impl ObjectStore, service: Service) -> Self {
        Self {
            objects: Arc::new(objects),
            service,
            put: PutOptions::default(),
            may_delete: true,
            tag: None,
            remove: None,
            has_empty_levels: false,
            hdfs: None,
            umask: USUAL_UMASK,
            credentials: "",
            address: "",
        }
    }

    /// The object that a location's path names in this store.
    pub(super) fn object(&self, path: Path) -> Path {
        match self.has_empty_levels || !path.as_ref().contains(EMPTY_LEVEL) {
            true => path,
            false => path.parts().filter(|level| level.as_ref() != EMPTY_LEVEL).collect(),
        }
    }

    /// Deletes an object, whatever `may_delete` says.
    pub(super) async fn remove(&self, path: &Path) -> object_store::Result<()> {
        match &self.remove {
            Some(remove) => remove(path).await,
            None => self.objects.delete(path).await,
        }
    }

    /// Tags and deletes an object, as far as the settings ask for each.
    pub(super) async fn delete(&self, path: &Path) -> object_store::Result<()> {
        let tagged = match &self.tag {
            Some(tag) => tag(path).await,
            None => Ok(()),
        };
        if self.may_delete { self.remove(path).await.and(tagged) } else { tagged }
    }

    pub(super) fn put_options(&self, mode: PutMode) -> PutOptions {
        PutOptions { mode, ..self.put.clone() }
    }

    /// Gives a file that was just written the permissions that the user's umask allows.
    pub(super) async fn apply_umask(&self, path: &Path, location: &str) -> Result<()> {
        let Some(hdfs) = self.hdfs.as_ref().filter(|_| self.umask != USUAL_UMASK) else {
            return Ok(());
        };
        let set = hdfs.set_permission(&format!("/{path}"), 0o666 & !self.umask).await;
        set.map_err(|e| err!(Storage, "cannot set the permissions of {location}: {}", describe(&e)))
    }

    /// Creates the folder of a new file, where the user's umask gives it other permissions than the
    /// write itself would.
    pub(super) async fn prepare_folder(&self, path: &Path, location: &str) -> Result<()> {
        let Some(hdfs) = self.hdfs.as_ref().filter(|_| self.umask != USUAL_UMASK) else {
            return Ok(());
        };
        let folder = format!("/{}", path.as_ref().rsplit_once('/').unwrap_or_default().0);
        let made = hdfs.mkdirs(&folder, 0o777 & !self.umask, true).await;
        made.map_err(|e| err!(Storage, "cannot create the folder of {location}: {}", describe(&e)))
    }

    pub(super) fn multipart_options(&self) -> PutMultipartOptions {
        let PutOptions { tags, attributes, .. } = self.put.clone();
        PutMultipartOptions { tags, attributes, ..Default::default() }
    }

    /// Turns an error into one that names the file and the property to check.
    pub(super) fn failed(
        &self,
        action: &str,
        location: &str,
    ) -> impl FnOnce(object_store::Error) -> Error {
        move |error| {
            let text = text_of(&error);
            let denied = ["403 Forbidden", "AccessControl", "SASL", "GSSAPI", "credentials"];
            let suspect = match &text {
                text if mentions(text, &NO_BUCKET) => "the bucket in `warehouse` or the location",
                text if mentions(text, &WRONG_REGION) => "`client.region`",
                text if mentions(text, &BAD_CREDENTIALS)
                    || mentions(text, &denied)
                    || text.contains(UNSIGNED) =>
                {
                    self.credentials
                }
                text if text.contains("certificate") => "`tls.ca-file`",
                text if mentions(text, &NO_ANSWER) => self.address,
                _ => "",
            };
            let advice = if suspect.is_empty() { "" } else { "; check " };
            err!(Storage, "cannot {action} {location}: {text}{advice}{suspect}").of_file(location)
        }
    }
}
