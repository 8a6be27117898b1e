//! Loaded deletes, shared by the readers of a process within one budget.
//!
//! This is not a cache library, because those have a fixed capacity and evict after an insert. Here
//! each job brings its own budget, and eviction must come before loading, or the process would hold
//! both the old and the new deletes.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use once_cell::sync::OnceCell;
use serde::Serialize;

use frazil_base::error::{Result, err};

/// A value and its size, once it is loaded.
type Cell = OnceCell<(Arc<dyn Any + Send + Sync>, usize)>;

/// The least recently used comes first.
static ENTRIES: Mutex<Vec<(u128, Arc<Cell>)>> = Mutex::new(Vec::new());

fn entries() -> MutexGuard<'static, Vec<(u128, Arc<Cell>)>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Empties the cache of deletes. Those that a reader is using are freed when it is done with them.
pub fn release_caches() {
    entries().clear();
}

/// A hash of what describes some deletes.
pub(super) type Name = u128;

pub(super) fn name_of(description: &impl Serialize) -> Name {
    let bytes = postcard::to_stdvec(description).unwrap_or_default();
    murmur3::murmur3_x64_128(&mut &*bytes, 0).unwrap_or_default()
}

pub(super) fn has(name: Name) -> bool {
    entries().iter().any(|(other, _)| *other == name)
}

pub(super) fn forget(name: Name) {
    entries().retain(|(other, _)| *other != name);
}

/// Returns the cached value for `name`, or loads it. If several readers ask at once, one loads and
/// the others wait. Room for `expected` bytes is made before loading.
pub(super) fn get<T: Send + Sync + 'static>(
    name: Name,
    expected: usize,
    budget: usize,
    load: impl FnOnce() -> Result<(T, usize)>,
) -> Result<Arc<T>> {
    let cell = {
        let mut entries = entries();
        let known =
            entries.iter().position(|(other, _)| *other == name).map(|at| entries.remove(at).1);
        let size = |cell: &Cell| cell.get().map_or(0, |(_, size)| *size);
        let mut total = entries.iter().map(|(_, cell)| size(cell)).sum::<usize>()
            + known.as_deref().map_or(expected, size);
        entries.retain(|(_, cell)| {
            let keep = total <= budget || cell.get().is_none() && Arc::strong_count(cell) > 1;
            total = total.saturating_sub(if keep { 0 } else { size(cell) });
            keep
        });
        let cell = known.unwrap_or_default();
        entries.push((name, cell.clone()));
        cell
    };
    let (value, _) =
        cell.get_or_try_init(|| load().map(|(value, size)| (Arc::new(value) as _, size)))?;
    value.clone().downcast().map_err(|_| err!(Internal, "two kinds of deletes have one name"))
}
