//! Seeded histories of a job and its table's maintenance, among crashes and faults.
//!
//! A history runs on one thread, and its seed decides every step. After each step that may have
//! changed the table, the rows must be those of a point that the engine has made durable.

mod flink;
mod model;
mod spark;
mod upkeep;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use frazil_base::fail::{self, Point};
use rand::Rng;
use rand::rngs::StdRng;

use crate::seeds::{for_seeds, random};
use upkeep::Upkeep;
use world::World;

const STEPS: usize = 10;

/// An engine, as far as it decides what is committed and when.
trait Driver {
    /// Takes rows to the end of a checkpoint or an epoch, and restarts if that fails.
    fn advance(&mut self, world: &mut World);
    /// Loses all but its durable state, and starts again.
    fn crash(&mut self, world: &mut World);
}

fn run(world: &mut World) {
    let mut driver: Box<dyn Driver> = match world.is_flink {
        true => Box::new(flink::Flink::new(world)),
        false => Box::new(spark::Spark::default()),
    };
    let mut upkeep = Upkeep::default();
    for _ in 0..STEPS {
        world.arm_sometimes();
        match world.random.random_range(0..10) {
            0..6 => driver.advance(world),
            6 => driver.crash(world),
            _ => upkeep.step(world),
        }
    }
    world.calm();
    driver.crash(world);
    driver.advance(world);
    upkeep.finish(world);
}

#[test]
fn no_history_loses_or_doubles_a_row() {
    for_seeds(200, |random| run(&mut World::new(random)));
}

#[test]
fn a_committer_that_forgets_its_commits_is_caught() {
    let is_caught = |random: StdRng| {
        let mut world = World::new(random);
        fail::arm(Point::ForgetCommits, &world.lake.location(), 0, u64::MAX);
        let failure = catch_unwind(AssertUnwindSafe(|| run(&mut world))).err();
        failure.is_some_and(|why| why.downcast_ref::<String>().unwrap().contains("unexpected rows"))
    };
    assert!((0..50).map(random).any(is_caught));
}
