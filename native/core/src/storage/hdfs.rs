//! HDFS through its own protocol. Kerberos goes through the system's GSSAPI library, so it takes a
//! ticket cache or a delegation token: a login inside the JVM does not reach it.

use std::time::Duration;

use hdfs_native::ClientBuilder;
use hdfs_native_object_store::HdfsObjectStore;

use super::location::Service;
use super::store::{Settings, Store, USUAL_UMASK, misconfigured};
use crate::Result;
use crate::error::{bail, err};

const FIRST_CONTACT: Duration = Duration::from_secs(10);
const UMASK: &str = "fs.permissions.umask-mode";
const ADDRESS: &str = "the location's host, and `dfs.ha.namenodes.*` for a name service";

pub(super) fn open(settings: &Settings) -> Result<Store> {
    let location = settings.location;
    let umask = match settings.hadoop.get(UMASK) {
        None => USUAL_UMASK,
        Some(text) => u32::from_str_radix(text, 8).map_err(|_| {
            err!(InvalidArgument, "`{UMASK}` must be octal, such as 027, not '{text}'")
        })?,
    };
    let mut builder = ClientBuilder::new()
        .with_url(format!("{}://{}", location.scheme, location.authority))
        .with_config(settings.hadoop.iter())
        .with_io_runtime(settings.runtime.handle());
    if let Some(cache) = settings.hadoop.get("hadoop.security.kerberos.ticket.cache.path") {
        builder = builder.with_kerberos_cache(cache);
    }
    let client = settings.runtime.wait(async { builder.build() })?;
    let client = client.map_err(|e| misconfigured(e).context(format_args!("check {ADDRESS}")))?;
    // The client looks for an active name node for minutes, also at a wrong address.
    let first = async { tokio::time::timeout(FIRST_CONTACT, client.get_file_info("/")).await };
    if settings.runtime.wait(first)?.is_err() {
        bail!(Storage, "no name node answers for {}; check {ADDRESS}", settings.text);
    }
    Ok(Store {
        credentials: "the ticket cache (KRB5CCNAME), HADOOP_TOKEN_FILE_LOCATION or HADOOP_USER_NAME",
        address: ADDRESS,
        umask,
        hdfs: Some(client.clone()),
        ..Store::new(HdfsObjectStore::new(client), Service::Hdfs)
    })
}
