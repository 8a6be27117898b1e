//! How Frazil reaches the outside: its I/O threads, HTTP, credentials and object stores.
//!
//! Every call blocks, and can be [interrupted](frazil_base::interrupt).

#![forbid(unsafe_code)]

pub mod clients;
pub mod jvm_callback;
pub mod net;
pub mod runtime;
pub mod secrets;
pub mod storage;
