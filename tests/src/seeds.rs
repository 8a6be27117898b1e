//! Runs a check for many seeds. `FRAZIL_SEED` runs one alone, and `FRAZIL_ROUNDS` multiplies them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use rand::SeedableRng;
use rand::rngs::StdRng;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

pub(crate) fn random(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

/// Fails with the seeds for which `check` panics. It stops after a few.
pub(crate) fn for_seeds(count: u64, check: impl Fn(StdRng) + Sync) {
    const REPORTED: usize = 5;
    let seeds = match setting("FRAZIL_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..count * setting("FRAZIL_ROUNDS").unwrap_or(1),
    };
    let next = AtomicU64::new(seeds.start);
    let work = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| seeds.contains(seed))
            .filter(|seed| catch_unwind(AssertUnwindSafe(|| check(random(*seed)))).is_err())
            .take(REPORTED)
            .collect::<Vec<_>>()
    };
    let failed: Vec<_> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "set FRAZIL_SEED to replay one of {failed:?}");
}
