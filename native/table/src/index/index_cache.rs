//! Keeps key indexes between the tasks of a driver with short tasks. A task that finds no index
//! builds one from the table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Index, IndexSpec};
use frazil_base::error::Result;
use frazil_io::clients;

/// The idle indexes of one table in this process, by their writers' tags. They share one budget,
/// and are dropped when the table has not been written to for some minutes. Writers with no tag
/// index all keys, so their indexes are interchangeable.
#[derive(Default)]
pub(crate) struct IndexCache(Mutex<HashMap<String, Vec<Index>>>);

fn name(index: &Index) -> String {
    index.route.as_ref().map(|route| route.tag.text()).unwrap_or_default()
}

impl IndexCache {
    pub(crate) fn of(spec: &IndexSpec) -> Result<Arc<Self>> {
        let types: Vec<_> = spec.key_types.iter().map(ToString::to_string).collect();
        clients::shared(
            (spec.table_uuid, &spec.location, &spec.branch, &spec.key_ids, types, spec.budget),
            || Ok(Self::default()),
        )
    }

    fn indexes(&self) -> MutexGuard<'_, HashMap<String, Vec<Index>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a cached index for the same keys as `empty`, or returns `empty` if there is none.
    pub(crate) fn take(&self, empty: Index) -> Index {
        let Some(mut index) = self.indexes().get_mut(&name(&empty)).and_then(Vec::pop) else {
            return empty;
        };
        // An earlier task's files are in the table by now, or never will be.
        index.sources.stop_waiting();
        index.metrics = empty.metrics;
        index
    }

    /// Keeps an index, unless its task ended in the middle of a file group.
    pub(crate) fn leave(&self, mut index: Index) {
        let held: usize = self.indexes().values().flatten().map(Index::memory).sum();
        if index.is_settled
            && (held + index.memory() <= index.budget.bytes() || index.spill().is_ok())
        {
            self.indexes().entry(name(&index)).or_default().push(index);
        }
    }
}
