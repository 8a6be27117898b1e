//! HDFS through its own protocol. Kerberos goes through the system's GSSAPI library, so it takes a
//! ticket cache or a delegation token: a login inside the JVM does not reach it.

use std::time::Duration;

use hdfs_native::ClientBuilder;
use hdfs_native_object_store::HdfsObjectStore;

use super::location::Service;
use super::store::{Settings, Store, USUAL_UMASK, misconfigured};
use frazil_base::error::{Result, bail, err};

const FIRST_CONTACT: Duration = Duration::from_secs(10);
const UMASK: &str = "fs.permissions.umask-mode";
const ADDRESS: &str = "the location's host, and `dfs.ha.namenodes.*` for a name service";

/// Hadoop takes an octal umask, or the permissions that it leaves, as in `u=rwx,g=rx,o=`.
fn parse_umask(text: &str) -> Option<u32> {
    let bits = |letters: &str, meanings: &[(char, u32)]| {
        letters.chars().try_fold(0, |all, letter| {
            Some(all | meanings.iter().find(|(name, _)| *name == letter)?.1)
        })
    };
    let clause = |umask: u32, clause: &str| {
        let (who, what) = clause.trim().split_once('=')?;
        let who = if who.is_empty() { "a" } else { who };
        let who = bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
        let what = bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
        Some((umask | who) & !(who & what))
    };
    u32::from_str_radix(text, 8).ok().or_else(|| text.split(',').try_fold(0o777, clause))
}

pub(super) fn open(settings: &Settings) -> Result<Store> {
    let location = settings.location;
    let umask = match settings.hadoop.get(UMASK) {
        None => USUAL_UMASK,
        Some(text) => parse_umask(text).ok_or_else(|| {
            err!(InvalidArgument, "`{UMASK}` must be like 027 or u=rwx,g=rx,o=, not '{text}'")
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
