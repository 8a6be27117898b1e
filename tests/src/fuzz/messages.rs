//! The formats that engines carry and store: pending files, prepared batches, plans and splits.

use frazil_base::error::Result;
use frazil_table::commit::{Checkpoint, prepare_part};
use frazil_table::write::Flushed;
use rand::Rng;
use rand::rngs::StdRng;

use super::damage::{damage, forge};
use super::sample::Sample;
use crate::seeds::for_seeds;

const TRIES: usize = 20;

/// Plain damage must be refused. With a checksum that fits, it may pass.
fn fuzz<T>(sample: &Sample, bytes: &[u8], mut random: StdRng, take: impl Fn(&[u8]) -> Result<T>) {
    let folder = sample.lake.location();
    take(bytes).map(drop).unwrap();
    for _ in 0..TRIES {
        sample.restore();
        let damaged = damage(bytes, &folder, &mut random);
        assert!(damaged == bytes || take(&damaged).is_err());
        drop(take(&forge(bytes, &folder, &mut random)));
    }
}

fn checkpoint() -> Checkpoint {
    Checkpoint { job_id: "job".into(), operator_id: "sink".into(), checkpoint_id: 1 }
}

#[test]
fn pending_files() {
    for_seeds(16, |mut random| {
        let sample = Sample::new(&mut random);
        fuzz(&sample, &sample.pending, random, |bytes| {
            Flushed::of(bytes)?;
            sample.committer().commit_once(&[bytes])
        });
    });
}

#[test]
fn identities_and_committables() {
    for_seeds(8, |mut random| {
        let sample = Sample::new(&mut random);
        let committer_identity = sample.committer().committer_identity().unwrap();
        let prepare = |committer_identity: &[u8]| {
            prepare_part(committer_identity, &checkpoint(), &[(1, &sample.pending)])
        };
        let commit = |prepared: &[u8]| sample.committer().commit_prepared(&[prepared]);
        match random.random() {
            true => fuzz(&sample, &committer_identity, random, |committer_identity| {
                commit(&prepare(committer_identity)?)
            }),
            false => fuzz(&sample, &prepare(&committer_identity).unwrap(), random, commit),
        }
    });
}

#[test]
fn splits() {
    for_seeds(32, |mut random| {
        let sample = Sample::new(&mut random);
        let (plan, splits) = sample.plan(random.random()).unwrap();
        fuzz(&sample, &splits[0], random, |split| sample.read(&plan, split));
    });
}

#[test]
fn scan_plans() {
    for_seeds(8, |mut random| {
        let sample = Sample::new(&mut random);
        let (plan, splits) = sample.plan(random.random()).unwrap();
        fuzz(&sample, &plan, random, |plan| sample.read(plan, &splits[0]));
    });
}
