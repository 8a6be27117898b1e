//! HTTP, credentials that expire, and the client of a schema registry.

pub mod aws;
mod http;
mod renewing;
pub mod schema_registry;

pub use self::http::{Connector, Timeouts, client_options};
pub use renewing::{Expiring, Renewing};

/// Our error as a store's credential provider must return it.
pub(crate) fn credential_error(error: frazil_base::error::Error) -> object_store::Error {
    object_store::Error::Generic { store: "credentials", source: Box::new(error) }
}
