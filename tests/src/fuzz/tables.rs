//! A table's own files. It is read, committed to and compacted with one of them damaged.

use std::fs;

use frazil_base::error::Result;
use frazil_table::commit::Committer;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use super::damage::{damage, forge, forge_avro, forge_vector};
use super::sample::Sample;
use crate::seeds::for_seeds;

const TRIES: usize = 20;

fn work(sample: &Sample, mut committer: Committer, kind: u8) -> Result<()> {
    match kind {
        0 | 1 => {
            let (plan, splits) = sample.plan(kind == 1)?;
            splits.iter().try_for_each(|split| sample.read(&plan, split))
        }
        2 => committer.commit_once(&[&sample.pending]).map(drop),
        _ => sample.compact(),
    }
}

fn fuzz(seeds: u64, ending: &str, change: fn(&[u8], &str, &mut StdRng) -> Vec<u8>) {
    for_seeds(seeds, |mut random| {
        let has_some = |sample: &Sample| {
            sample.files.keys().any(|path| path.to_str().unwrap().ends_with(ending))
        };
        let sample = std::iter::repeat_with(|| Sample::new(&mut random)).take(50).find(has_some);
        let sample = sample.unwrap();
        for _ in 0..TRIES {
            sample.restore();
            let files =
                sample.files.iter().filter(|(path, _)| path.to_str().unwrap().ends_with(ending));
            let (path, bytes) = files.choose(&mut random).unwrap();
            let committer = sample.committer();
            fs::write(path, change(bytes, &sample.lake.location(), &mut random)).unwrap();
            drop(work(&sample, committer, random.random_range(0..4)));
        }
        sample.restore();
        (0..4).for_each(|kind| work(&sample, sample.committer(), kind).unwrap());
    });
}

#[test]
fn the_records_of_manifests_and_their_lists() {
    fuzz(20, ".avro", forge_avro);
}

#[test]
fn the_headers_of_manifests_and_their_lists() {
    fuzz(10, ".avro", damage);
}

#[test]
fn deletion_vectors() {
    fuzz(10, ".puffin", forge_vector);
}

#[test]
fn resolved_keys() {
    fuzz(10, "-resolved.tmp.orc", forge);
}

#[test]
fn metadata() {
    fuzz(20, "v3.metadata.json", damage);
}

#[test]
fn parquet_files() {
    fuzz(20, ".parquet", damage);
}
