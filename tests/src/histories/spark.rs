//! Spark's epochs. An epoch's changes are fixed before it runs, and it runs until it is recorded.

use std::collections::BTreeMap;

use frazil_base::error::Result;
use frazil_table::commit::Committer;
use frazil_table::write::WritePlan;
use rand::Rng;

use super::Driver;
use super::model::Change;
use super::world::World;

#[derive(Default)]
pub(super) struct Spark {
    plan: Option<(WritePlan, u32)>,
    epoch: u64,
    end: usize,
    /// The changes of the epoch that is under way.
    open: Option<Vec<Change>>,
}

impl Spark {
    fn run(&mut self, world: &mut World, changes: &[Change]) -> Result<()> {
        let (plan, tasks) =
            self.plan.get_or_insert_with(|| (world.plan(), world.random.random_range(1..=3)));
        // Tasks may run twice. Either attempt may be the one that counts.
        let mut attempts = Vec::new();
        for _ in 0..if world.random.random_ratio(1, 5) { 2 } else { 1 } {
            let mut writers = world.writers(plan, *tasks);
            attempts.push(world.flush(&mut writers, changes)?);
        }
        let pending = &attempts[world.random.random_range(0..attempts.len())];
        world.tell(format!("commit epoch {} of {tasks} tasks, to offset {}", self.epoch, self.end));
        let pending: Vec<_> = pending.iter().map(Vec::as_slice).collect();
        Committer::new(
            world.lake.table.clone(),
            plan.clone(),
            BTreeMap::new(),
            std::env::temp_dir(),
        )?
        .commit_epoch("query", self.epoch, &pending)?;
        world.expect(self.end);
        Ok(())
    }
}

impl Driver for Spark {
    fn advance(&mut self, world: &mut World) {
        let changes = self.open.take().unwrap_or_else(|| {
            let mut changes = world.log.read(self.end, &mut world.random);
            changes.sort_unstable();
            self.end += changes.len();
            world.allow(self.end);
            changes
        });
        let result = self.run(world, &changes);
        if world.survive(result).is_some() && world.random.random_ratio(4, 5) {
            self.epoch += 1;
        } else {
            self.open = Some(changes);
            self.crash(world);
        }
    }

    fn crash(&mut self, world: &mut World) {
        world.tell("restart");
        self.plan = None;
    }
}
