//! Questions to the JVM that the core runs in, if it runs in one.
//!
//! The JVM answers on the asking thread. So only a thread that called in from Java may ask, and
//! never an I/O task.

use once_cell::sync::OnceCell;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::secrets::scrub;
use frazil_base::error::{Error, ErrorKind, Result, err};

/// Takes a question and returns an answer, both in JSON.
pub type Host = fn(&[u8]) -> Result<Vec<u8>>;

static HOST: OnceCell<Host> = OnceCell::new();

/// Sets the function that reaches the JVM. Only the first call has an effect.
pub fn set_host(host: Host) {
    HOST.get_or_init(|| host);
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer<T> {
    Value(T),
    Error(ErrorKind, String),
}

/// The answer, or none outside a JVM.
pub fn ask<T: DeserializeOwned>(question: &serde_json::Value) -> Result<Option<T>> {
    let Some(host) = HOST.get() else {
        return Ok(None);
    };
    let answer = serde_json::from_slice(&host(question.to_string().as_bytes())?);
    match answer.map_err(|e| err!(Internal, "cannot read the JVM's answer: {e}"))? {
        Answer::Value(value) => Ok(Some(value)),
        Answer::Error(kind, message) => Err(Error::new(kind, scrub(&message))),
    }
}
