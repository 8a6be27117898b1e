//! Numbers that stand for native objects. None is ever reused, so a stale one finds nothing.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::guard::{Failure, Result};

struct Handles {
    /// Each is a mutex around the object, so that a close cannot free it under a running call.
    open: BTreeMap<i64, Arc<dyn Any + Send + Sync>>,
    last: i64,
}

static HANDLES: Mutex<Handles> = Mutex::new(Handles { open: BTreeMap::new(), last: 0 });

fn handles() -> MutexGuard<'static, Handles> {
    HANDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn open<T: Send + 'static>(object: T) -> i64 {
    let mut handles = handles();
    handles.last += 1;
    let handle = handles.last;
    handles.open.insert(handle, Arc::new(Mutex::new(object)));
    handle
}

/// Uses an object. One that a panic may have left half changed can only be closed.
pub(crate) fn with<T: Send + 'static, R>(
    handle: i64,
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    let object = handles().open.get(&handle).cloned();
    let object = object.and_then(|object| object.downcast::<Mutex<T>>().ok());
    let object = object.ok_or_else(|| Failure::invalid(format!("the native {name} is closed")))?;
    let mut object = (object.lock()).map_err(|_| {
        Failure::invalid(format!("the native {name} has failed and can only be closed"))
    })?;
    work(&mut object)
}

pub(crate) fn close(handle: i64) {
    // Dropping may wait for storage, so it must not happen under the lock.
    let object = handles().open.remove(&handle);
    drop(object);
}

#[cfg(feature = "fail-points")]
pub(crate) fn count() -> usize {
    handles().open.len()
}
