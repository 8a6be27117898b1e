//! Debezium's change events: their envelope, their types, and the tables that mirror them.

pub(crate) mod connect;
pub(crate) mod envelope;
pub(crate) mod origin;
mod placeholder;
mod settings;

pub(crate) use placeholder::Placeholder;
pub use settings::OPTIONS;
pub(crate) use settings::Settings;
