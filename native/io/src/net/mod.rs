//! What the clients of catalogs and stores share: HTTP, and credentials that expire.

pub mod aws;
mod http;
mod renewing;

pub use self::http::{Connector, Timeouts, client_options};
pub use renewing::{Expiring, Renewing};

/// Our error as a store's credential provider must return it.
pub(crate) fn credential_error(error: frazil_base::error::Error) -> object_store::Error {
    object_store::Error::Generic { store: "credentials", source: Box::new(error) }
}
