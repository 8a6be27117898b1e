//! Damage that a checksum covers gives an error or exactly the right rows, and never other rows.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use frazil_base::columns::row_count;
use frazil_base::error::Result;
use frazil_ingest::source::SourcePlan;
use frazil_table::read::Position;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::damage::damage;
use super::parquet_pages::{footer, page_bodies};
use super::sample::Sample;
use crate::seeds::for_seeds;

const SEEDS: u64 = 10;
const TRIES: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Data,
    PositionDeletes,
    EqualityDeletes,
    Vectors,
}

fn content(path: &Path) -> Option<Content> {
    if path.extension()? != "parquet" {
        return (path.extension()? == "puffin").then_some(Content::Vectors);
    }
    Some(match footer(path).file_metadata().schema_descr().columns().last()?.name() {
        "pos" => Content::PositionDeletes,
        "id" => Content::EqualityDeletes,
        _ => Content::Data,
    })
}

/// The bytes of a file that its format's checksums can cover.
fn regions(path: &Path) -> Vec<Range<usize>> {
    if content(path) != Some(Content::Vectors) {
        return page_bodies(path);
    }
    let (file, mut at, mut vectors) = (fs::read(path).unwrap(), 4, Vec::new());
    while !file[at..].starts_with(b"PFA1") {
        // Each vector lies between its length and its checksum.
        let end = at + 8 + u32::from_be_bytes(file[at..at + 4].try_into().unwrap()) as usize;
        vectors.push(at + 4..end);
        at = end;
    }
    vectors
}

fn damage_a_region(path: &Path, folder: &str, random: &mut StdRng) -> Vec<u8> {
    let mut file = fs::read(path).unwrap();
    let region = regions(path).choose(random).unwrap().clone();
    let mut damaged = damage(&file[region.clone()], folder, random);
    damaged.resize(region.len(), 0);
    file[region].copy_from_slice(&damaged);
    file
}

fn damage_anywhere(path: &Path, folder: &str, random: &mut StdRng) -> Vec<u8> {
    damage(&fs::read(path).unwrap(), folder, random)
}

/// The table's rows, its changelog, or its rows after a compaction.
fn rows(sample: &Sample, way: usize) -> Result<Vec<String>> {
    if way == 2 {
        sample.compact()?;
    }
    let (plan, splits) = sample.plan(way == 1)?;
    let mut rows = Vec::new();
    for split in splits {
        let plan = SourcePlan::from_bytes(&plan)?;
        let mut reader =
            plan.read(&sample.lake.table, &split, Position::default(), &std::env::temp_dir())?;
        while let Some(batch) = reader.next_rows()? {
            rows.extend((0..row_count(&batch.columns)).map(|row| {
                let cells = batch.columns.iter().map(|column| column.slice(row, 1));
                format!("{:?}", Vec::from_iter(cells)).replace('\n', "")
            }));
        }
    }
    rows.sort();
    Ok(rows)
}

/// Replaces one file at a time by what `change` makes of it.
fn fuzz(target: Content, change: fn(&Path, &str, &mut StdRng) -> Vec<u8>) {
    let refusals = AtomicUsize::new(0);
    for_seeds(SEEDS, |mut random| {
        let with_targets = |sample: Sample| {
            let paths = sample.files.keys().filter(|path| content(path) == Some(target));
            let paths = Vec::from_iter(paths.cloned());
            (!paths.is_empty()).then_some((sample, paths))
        };
        let mut samples = std::iter::repeat_with(|| Sample::new(&mut random)).take(50);
        let (sample, paths) = samples.find_map(with_targets).unwrap();
        let read_all = |sample: &Sample| {
            [0, 1, 2].map(|way| {
                sample.restore();
                rows(sample, way).unwrap()
            })
        };
        let expected = read_all(&sample);
        assert_eq!(expected[0].len(), 5);

        for _ in 0..TRIES {
            sample.restore();
            let (path, way) = (paths.choose(&mut random).unwrap(), random.random_range(0..3));
            fs::write(path, change(path, &sample.lake.location(), &mut random)).unwrap();
            match rows(&sample, way) {
                Ok(rows) => assert_eq!(rows, expected[way], "{} is damaged", path.display()),
                Err(_) => drop(refusals.fetch_add(1, Ordering::Relaxed)),
            }
        }
    });
    assert_ne!(refusals.into_inner(), 0, "no damage was in a place that is read");
}

#[test]
fn deletion_vectors() {
    fuzz(Content::Vectors, damage_a_region);
}

#[test]
fn any_part_of_a_puffin_file() {
    fuzz(Content::Vectors, damage_anywhere);
}

#[test]
fn data_pages() {
    fuzz(Content::Data, damage_a_region);
}

#[test]
fn position_delete_pages() {
    fuzz(Content::PositionDeletes, damage_a_region);
}

#[test]
fn equality_delete_pages() {
    fuzz(Content::EqualityDeletes, damage_a_region);
}
