//! What the clients of catalogs and stores share: HTTP, credentials that expire, and secrecy.

pub(crate) mod aws;
mod http;
mod renewing;
mod secrets;

pub(crate) use self::http::{Connector, Timeouts, client_options};
pub(crate) use renewing::{Expiring, Renewing};
pub(crate) use secrets::{describe, keep_secret, keep_secrets, scrub};
