//! Named places where tests inject faults. They compile to nothing without the `fail-points`
//! feature.

use serde::Deserialize;

/// A place in the write or commit path, and what happens there when it is armed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Point {
    /// Storing a data or delete file fails.
    Upload,
    /// The writer panics on a batch.
    Panic,
    /// The commit fails after its manifests are written and before the swap.
    BeforeSwap,
    /// The swap is applied, and then the commit fails.
    AfterSwap,
    /// The swap is applied, but the catalog reports an unknown outcome.
    LoseReply,
    /// The swap is sent twice, as by a gateway, and the reply is that of the second.
    RepeatSwap,
    /// The catalog holds the swap back, and the commit fails.
    HoldSwap,
    /// A held swap lands just before a commit attempt loads the table.
    LandBeforeLoad,
    /// A held swap lands after a commit attempt found it missing, just before its own swap.
    LandBeforeSwap,
    /// The committer treats every committable as uncommitted, to show that tests notice duplicates.
    ForgetCommits,
}

#[cfg(feature = "fail-points")]
pub use armed::{arm, disarm, exit_at, fired, fires, hold, land, step};

/// Always false without the feature.
#[cfg(not(feature = "fail-points"))]
pub fn fires(_: Point, _location: &str) -> bool {
    false
}

/// Does nothing without the feature.
#[cfg(not(feature = "fail-points"))]
pub fn hold(_location: &str, _swap: impl FnOnce() + Send + 'static) {}

/// Always false without the feature.
#[cfg(not(feature = "fail-points"))]
pub fn land(_: Point, _location: &str) -> bool {
    false
}

/// Does nothing without the feature.
#[cfg(not(feature = "fail-points"))]
pub fn step() {}

#[cfg(feature = "fail-points")]
mod armed {
    use std::sync::atomic::{AtomicI64, Ordering};
    use std::sync::{Mutex, MutexGuard, PoisonError};

    use super::Point;

    struct Trigger {
        point: Point,
        table: String,
        skip: u64,
        times: u64,
        fired: u64,
    }

    type Swap = Box<dyn FnOnce() + Send>;

    static TRIGGERS: Mutex<Vec<Trigger>> = Mutex::new(Vec::new());
    static HELD: Mutex<Vec<(String, Swap)>> = Mutex::new(Vec::new());

    static STEPS_LEFT: AtomicI64 = AtomicI64::new(0);

    /// Ends the process with status 137, and with no clean-up, at its `step`th step.
    pub fn exit_at(step: i64) {
        STEPS_LEFT.store(step, Ordering::Relaxed);
    }

    /// Counts a step toward `exit_at`: before a file is stored or deleted, and around each swap.
    pub fn step() {
        if STEPS_LEFT.fetch_sub(1, Ordering::Relaxed) == 1 {
            std::process::exit(137);
        }
    }

    fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `skip` passes through, then fires `times` times, where the location contains `table`.
    pub fn arm(point: Point, table: &str, skip: u64, times: u64) {
        let mut triggers = lock(&TRIGGERS);
        triggers.retain(|t| t.point != point || t.table != table);
        triggers.push(Trigger { point, table: table.to_owned(), skip, times, fired: 0 });
    }

    /// Drops the points that were armed with this `table`, and its held swaps.
    pub fn disarm(table: &str) {
        lock(&TRIGGERS).retain(|t| t.table != table);
        lock(&HELD).retain(|(location, _)| !location.contains(table));
    }

    /// How often the point has fired since it was armed with the same `table`.
    pub fn fired(point: Point, table: &str) -> u64 {
        lock(&TRIGGERS).iter().find(|t| t.point == point && t.table == table).map_or(0, |t| t.fired)
    }

    /// Whether an armed fault happens now, for the table at this location.
    pub fn fires(point: Point, location: &str) -> bool {
        let mut triggers = lock(&TRIGGERS);
        let mut matching = triggers.iter_mut().filter(|t| t.point == point);
        let Some(trigger) = matching.find(|t| location.contains(&t.table)) else {
            return false;
        };
        if trigger.skip > 0 {
            trigger.skip -= 1;
            return false;
        }
        let fires = trigger.fired < trigger.times;
        trigger.fired += u64::from(fires);
        fires
    }

    /// Keeps a swap back until [`land`] sends it.
    pub fn hold(location: &str, swap: impl FnOnce() + Send + 'static) {
        lock(&HELD).push((location.to_owned(), Box::new(swap)));
    }

    /// Sends a held swap if the point fires, and returns whether it did.
    pub fn land(point: Point, location: &str) -> bool {
        let mut held = lock(&HELD);
        if let Some(at) = held.iter().position(|(table, _)| table == location)
            && fires(point, location)
        {
            let (_, swap) = held.remove(at);
            drop(held);
            swap();
            return true;
        }
        false
    }
}
