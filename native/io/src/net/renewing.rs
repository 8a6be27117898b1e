//! A credential that is fetched again before it expires.

use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;

use frazil_base::error::Result;

/// A request is signed once and may be retried for minutes, so renewal comes this much early, or
/// halfway through a shorter life.
const MARGIN: Duration = Duration::from_secs(300);
/// How long a value with no expiry is used before it is fetched again, in case it was rotated.
const UNKNOWN_LIFE: Duration = Duration::from_secs(300);

/// A value that is good only for a time, such as a token.
#[derive(Clone)]
pub struct Expiring<T> {
    /// The value.
    pub value: T,
    /// When it stops being good, if that is known.
    pub expires: Option<SystemTime>,
}

/// The value, and when to renew it.
pub struct Renewing<T>(Mutex<Option<(Expiring<T>, SystemTime)>>);

impl<T> Default for Renewing<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

fn with_due<T>(held: Expiring<T>) -> (Expiring<T>, SystemTime) {
    let now = SystemTime::now();
    let life = held.expires.map(|expires| expires.duration_since(now).unwrap_or_default());
    (held, now + life.map_or(UNKNOWN_LIFE, |life| life - MARGIN.min(life / 2)))
}

impl<T: Clone> Renewing<T> {
    /// Starts with a value, or with none so that the first use fetches one.
    pub fn new(first: Option<Expiring<T>>) -> Self {
        Self(Mutex::new(first.map(with_due)))
    }

    /// Returns the value, and first renews it if that is due. `fetch` gets the old value. If it
    /// fails and the old value has not expired, that stays in use, with a warning.
    pub async fn get<F: Future<Output = Result<Expiring<T>>>>(
        &self,
        fetch: impl FnOnce(Option<T>) -> F,
    ) -> Result<T> {
        let mut state = self.0.lock().await;
        let old = match &*state {
            Some((held, due)) if SystemTime::now() < *due => return Ok(held.value.clone()),
            other => other.as_ref().map(|(held, _)| held.clone()),
        };
        let new = match (fetch(old.as_ref().map(|old| old.value.clone())).await, old) {
            (Err(error), Some(old)) if old.expires.is_none_or(|at| SystemTime::now() < at) => {
                tracing::warn!("a credential stays in use, since it cannot be renewed: {error}");
                old
            }
            (fetched, _) => fetched?,
        };
        Ok(state.insert(with_due(new)).0.value.clone())
    }

    pub(crate) async fn set(&self, new: Expiring<T>) {
        *self.0.lock().await = Some(with_due(new));
    }

    pub(crate) async fn set_if_empty(&self, first: Expiring<T>) {
        self.0.lock().await.get_or_insert_with(|| with_due(first));
    }

    /// Makes the next use fetch a new value.
    pub async fn expire(&self) {
        if let Some((_, due)) = &mut *self.0.lock().await {
            *due = SystemTime::UNIX_EPOCH;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use frazil_base::error::err;

    #[test]
    fn a_failed_renewal_matters_only_once_the_value_has_expired() {
        let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
        let failing = |_| async { Err(err!(Storage, "down")) };
        for (expires, expected) in [(now + hour, Some(1)), (now - hour, None)] {
            let renewing = Renewing::new(Some(Expiring { value: 1, expires: Some(expires) }));
            block_on(renewing.expire());
            assert_eq!(block_on(renewing.get(failing)).ok(), expected);
        }
    }
}
