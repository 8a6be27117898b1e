//! Lets the caller of a long operation stop it.

use once_cell::sync::OnceCell;

use crate::error::{Result, bail};

static INTERRUPTED: OnceCell<fn() -> bool> = OnceCell::new();

/// Sets the function that a waiting thread asks, about ten times a second, whether to give up.
/// Only the first call has an effect.
pub fn set_interrupt_check(check: fn() -> bool) {
    INTERRUPTED.get_or_init(|| check);
}

/// Fails if the thread has been interrupted. Long work that seldom waits calls this.
pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.get().is_some_and(|interrupted| interrupted()) {
        bail!(Interrupted, "interrupted");
    }
    Ok(())
}
