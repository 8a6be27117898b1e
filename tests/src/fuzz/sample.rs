//! A small table with every kind of delete, which can be put back as it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array, StringArray};
use frazil_base::definition::{Field, Kind, TableDefinition};
use frazil_base::error::Result;
use frazil_base::options::Engine;
use frazil_base::partition::parse_partitioning;
use frazil_format::filter::Expression;
use frazil_ingest::source::SourcePlan;
use frazil_table::commit::Committer;
use frazil_table::maintain::{Maintenance, Operation, Rewriting};
use frazil_table::read::{Position, release_caches};
use frazil_table::scan::{Reading, ScanPlan, ScanRequest, Sizing};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::lake::{Lake, map};

pub(super) struct Sample {
    pub(super) lake: Lake,
    /// A flush that is not committed yet.
    pub(super) pending: Vec<u8>,
    pub(super) files: BTreeMap<PathBuf, Vec<u8>>,
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

impl Sample {
    pub(super) fn new(random: &mut impl Rng) -> Self {
        let mut pick = |choices: [&'static str; 2]| *choices.choose(random).unwrap();
        let lake = Lake::empty();
        let definition = TableDefinition {
            columns: vec![
                Field::new("id", Kind::Long, false),
                Field::new("name", Kind::String, true),
            ],
            keys: vec!["id".into()],
            partitioning: parse_partitioning(pick(["", "truncate(100, id)"])).unwrap(),
            properties: map([
                ("format-version", pick(["2", "3"])),
                ("frazil.upsert-mode", pick(["equality", "index"])),
                ("commit.manifest.min-count-to-merge", pick(["2", "100"])),
                ("commit.retry.min-wait-ms", "0"),
                ("commit.retry.total-timeout-ms", "100"),
            ]),
            location: None,
        };
        lake.table.create(&definition).unwrap();
        let (mut writer, mut committer) = lake.open();
        let mut flush = |ids: [i64; 5]| {
            let columns: [ArrayRef; 3] = [
                Arc::new(Int64Array::from_iter_values(ids)),
                Arc::new(StringArray::from_iter_values(ids.map(|id| format!("row {id}")))),
                Arc::new(Int8Array::from_iter_values([0, 0, 0, 2, 3])),
            ];
            writer.write(&columns).unwrap();
            writer.flush().unwrap().unwrap()
        };
        for ids in [[1, 2, 3, 1, 9], [4, 2, 5, 4, 3]] {
            committer.commit_once(&[&flush(ids)]).unwrap();
        }
        let pending = flush([6, 5, 7, 6, 1]);
        let paths = files_in(lake.folder.path()).into_iter();
        let files = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        Self { lake, pending, files }
    }

    pub(super) fn restore(&self) {
        files_in(self.lake.folder.path()).iter().for_each(|path| fs::remove_file(path).unwrap());
        self.files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        release_caches();
    }

    pub(super) fn committer(&self) -> Committer {
        self.lake.open().1
    }

    /// The plan and the splits of a read of its rows or of its changelog.
    pub(super) fn plan(&self, is_changelog: bool) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
        let request = ScanRequest {
            reading: Reading::Rows,
            pinned: None,
            capabilities: Engine::Flink.into(),
            options: map([("changelog", &is_changelog.to_string())]),
            columns: None,
            filter: Expression::Unknown,
            keys: Vec::new(),
            limit: None,
        };
        let plan = ScanPlan::new(&self.lake.table, request)?.to_bytes()?;
        let sizing = Sizing { parallelism: 1 };
        let planned =
            SourcePlan::from_bytes(&plan)?.batch(&self.lake.table, &Expression::Unknown, sizing)?;
        Ok((plan, planned.splits.into_iter().map(|planned| planned.pieces.concat()).collect()))
    }

    pub(super) fn read(&self, plan: &[u8], split: &[u8]) -> Result<()> {
        let mut reader = SourcePlan::from_bytes(plan)?.read(
            &self.lake.table,
            split,
            Position::default(),
            &std::env::temp_dir(),
        )?;
        while reader.next_rows()?.is_some() {}
        Ok(())
    }

    pub(super) fn compact(&self) -> Result<()> {
        let all = Rewriting { options: map([("rewrite-all", "true")]), ..Default::default() };
        let operation = Operation::RewriteDataFiles(all);
        Maintenance::plan(&self.lake.table, operation, 1, self.lake.folder.path())?.run().map(drop)
    }
}
