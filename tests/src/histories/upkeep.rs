//! Maintenance beside the job. A rewrite is planned and run at one step, and committed at another.

use std::collections::VecDeque;

use frazil_base::error::{ErrorKind, Result};
use frazil_table::maintain::{
    Expiry, Maintenance, ManifestRewrite, Operation, OrphanRemoval, Rewriting, run_task,
};
use rand::Rng;

use super::world::World;
use crate::lake::map;

#[derive(Default)]
pub(super) struct Upkeep {
    waiting: VecDeque<(Maintenance, Vec<Vec<u8>>)>,
}

impl Upkeep {
    pub(super) fn step(&mut self, world: &mut World) {
        let rewriting = Rewriting { options: map([("rewrite-all", "true")]), ..Default::default() };
        let expiry = Expiry { older_than: Some(i64::MAX), ..Expiry::default() };
        let result =
            match world.random.random_range(0..if self.waiting.is_empty() { 8 } else { 14 }) {
                0..3 => self.start(world, Operation::RewriteDataFiles(rewriting)),
                3 => self.start(world, Operation::ConvertEqualityDeletes(rewriting)),
                4 => self.start(world, Operation::RewritePositionDeleteFiles(rewriting)),
                5 => run(world, Operation::RewriteManifests(ManifestRewrite::default())),
                6 | 7 => run(world, Operation::ExpireSnapshots(expiry)),
                _ => self.commit(world),
            };
        world.survive(result);
    }

    /// The job has ended, so no file is pending.
    pub(super) fn finish(mut self, world: &mut World) {
        while !self.waiting.is_empty() {
            let result = self.commit(world);
            world.survive(result);
        }
        if world.random.random_ratio(1, 4) {
            let removal = OrphanRemoval {
                older_than: Some(i64::MAX),
                allow_recent: true,
                ..Default::default()
            };
            let result = run(world, Operation::RemoveOrphanFiles(removal));
            world.survive(result);
        }
    }

    fn start(&mut self, world: &mut World, operation: Operation) -> Result<()> {
        world.tell(format!("start {}", operation.command()));
        let (table, folder) = (&world.lake.table, world.lake.folder.path());
        let mut maintenance = Maintenance::plan(
            table,
            operation,
            world.random.random_range(1..3),
            world.lake.folder.path(),
        )?;
        let tasks = maintenance.next_tasks()?;
        let results = tasks.iter().map(|task| run_task(table, task, folder, &|_| {}));
        self.waiting.push_back((maintenance, results.collect::<Result<_>>()?));
        if world.random.random_ratio(1, 3) { self.commit(world) } else { Ok(()) }
    }

    fn commit(&mut self, world: &mut World) -> Result<()> {
        let (mut maintenance, results) = self.waiting.pop_front().unwrap();
        world.tell("commit a rewrite");
        match maintenance.commit(&results).and_then(|()| maintenance.finish()) {
            // Another rewrite has taken its files, or its snapshot has expired.
            Err(error) if error.kind() == ErrorKind::CommitFailed => world.tell(error.to_string()),
            result => drop(result?),
        }
        world.check();
        Ok(())
    }
}

fn run(world: &mut World, operation: Operation) -> Result<()> {
    world.tell(operation.command());
    Maintenance::plan(&world.lake.table, operation, 1, world.lake.folder.path())?.run()?;
    world.check();
    Ok(())
}
