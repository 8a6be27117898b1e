//! Flink's checkpoints. They may overlap or be aborted, and the notice of one may be lost.

use std::collections::BTreeMap;

use frazil_base::error::Result;
use frazil_table::commit::{Checkpoint, Committer, prepare_part};
use frazil_table::write::Writer;
use rand::Rng;

use super::Driver;
use super::world::World;

/// What a checkpoint holds.
#[derive(Clone, Default)]
struct State {
    checkpoint: i64,
    offset: usize,
    /// Batches that may be uncommitted, each with its checkpoint.
    prepared: Vec<(i64, Vec<u8>)>,
}

pub(super) struct Flink {
    writers: Vec<Writer>,
    committer: Committer,
    /// With `commit-on` coordinator, each writer prepares its own part.
    committer_identity: Option<Vec<u8>>,
    now: State,
    unfinished: Vec<State>,
    completed: State,
}

impl Flink {
    pub(super) fn new(world: &mut World) -> Self {
        Self::restore(world, State::default())
    }

    /// It keeps the job's id, and counts checkpoints on from the restored one, so both repeat.
    fn restore(world: &mut World, state: State) -> Self {
        let (plan, parallelism) = (world.plan(), world.random.random_range(1..=3));
        let writers = world.writers(&plan, parallelism);
        let mut committer =
            Committer::new(world.lake.table.clone(), plan, BTreeMap::new(), std::env::temp_dir())
                .unwrap();
        let committer_identity = (!world.is_keyed && world.random.random())
            .then(|| committer.committer_identity().unwrap());
        world.tell(format!("restore {} into {parallelism} writers", state.checkpoint));
        let (now, completed) = (state.clone(), state);
        Self { writers, committer, committer_identity, now, unfinished: Vec::new(), completed }
    }

    fn barrier(&mut self, world: &mut World) -> Result<()> {
        let changes = world.log.read(self.now.offset, &mut world.random);
        self.now.offset += changes.len();
        self.now.checkpoint += 1;
        let id = self.now.checkpoint;
        world.tell(format!("barrier {id} at offset {}", self.now.offset));
        let flushed = world.flush(&mut self.writers, &changes)?;
        let flushed: Vec<_> = flushed.iter().map(|bytes| (id, &bytes[..])).collect();
        let checkpoint =
            Checkpoint { job_id: "job".into(), operator_id: "sink".into(), checkpoint_id: id };
        match &self.committer_identity {
            Some(committer_identity) => {
                for part in flushed {
                    self.now
                        .prepared
                        .push((id, prepare_part(committer_identity, &checkpoint, &[part])?));
                }
            }
            None if flushed.is_empty() => {}
            None => self.now.prepared.push((id, self.committer.prepare(checkpoint, &flushed)?)),
        }
        self.unfinished.push(self.now.clone());
        Ok(())
    }

    /// One of the unfinished checkpoints completes, and those before it are aborted.
    fn complete(&mut self, world: &mut World) {
        let chosen = world.random.random_range(0..self.unfinished.len());
        self.completed = self.unfinished.drain(..=chosen).next_back().unwrap();
        world.allow(self.completed.offset);
        world.tell(format!("complete {}", self.completed.checkpoint));
    }

    fn commit(&mut self, world: &mut World) -> Result<()> {
        world.tell("commit");
        let count = self.now.prepared.partition_point(|(id, _)| *id <= self.completed.checkpoint);
        let owed: Vec<_> = self.now.prepared[..count].iter().map(|(_, bytes)| &bytes[..]).collect();
        self.committer.commit_prepared(&owed)?;
        self.now.prepared.drain(..count);
        world.expect(self.completed.offset);
        Ok(())
    }
}

impl Driver for Flink {
    fn advance(&mut self, world: &mut World) {
        let result = self.barrier(world).and_then(|()| match world.random.random_range(0..8) {
            0 | 1 => Ok(()),
            chance => {
                self.complete(world);
                if chance == 2 { Ok(()) } else { self.commit(world) }
            }
        });
        if world.survive(result).is_none() {
            self.crash(world);
        }
    }

    fn crash(&mut self, world: &mut World) {
        loop {
            *self = Self::restore(world, self.completed.clone());
            let result = self.commit(world);
            if world.survive(result).is_some() {
                return;
            }
        }
    }
}
