//! Files, read as an engine's source reads them.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use frazil_base::options::Engine;
use frazil_catalog::TableAddress;
use frazil_format::filter::Expression;
use frazil_ingest::job::{Job, Mode, Observer, Origin, Run, Source};
use frazil_ingest::source::SourcePlan;
use frazil_table::commit::Committed;
use frazil_table::read::Position;
use frazil_table::scan::{Reading, ScanRequest, Sizing};

use crate::lake::Lake;

pub(crate) struct Quiet;

impl Observer for Quiet {
    fn note(&self, _: &str) {}
    fn advance(&self, _: u64) {}
    fn committed(&self, _: Committed, _: u64) {}
    fn is_stopping(&self) -> bool {
        false
    }
}

/// Loads files of the lake's folder into a table there.
pub(crate) fn load(lake: &Lake, pattern: &str) -> Job {
    let path = |name: &str| format!("{}/{name}", lake.location());
    Job {
        source: Source::Files {
            origins: vec![Origin::Pattern(path(pattern))],
            storage: BTreeMap::new(),
        },
        source_options: BTreeMap::new(),
        table: TableAddress { name: path("t"), ..TableAddress::default() },
        mode: Mode::Append,
        keys: Vec::new(),
        partitioning: Vec::new(),
        properties: BTreeMap::new(),
        options: BTreeMap::new(),
        force: false,
        follow: None,
        spill_directory: lake.folder.path().into(),
    }
}

#[test]
fn a_split_resumes_at_any_row() {
    let lake = Lake::empty();
    let path = |name: &str| lake.folder.path().join(name);
    std::fs::write(path("a.csv"), "id\n0\n\n1\n2\n").unwrap();
    std::fs::write(path("b.csv"), "id\r\n3\r\n4").unwrap();
    let mut run = Run::new(load(&lake, "*.csv")).unwrap();
    let work = run.plan(&Quiet).unwrap().unwrap();
    let handover: serde_json::Value =
        serde_json::from_str(&run.hand_over(work, Engine::Flink).unwrap().description).unwrap();
    let request = ScanRequest {
        capabilities: Engine::Flink.into(),
        options: serde_json::from_value(handover["source-options"].clone()).unwrap(),
        columns: None,
        filter: Expression::Unknown,
        keys: Vec::new(),
        limit: None,
        reading: Reading::Rows,
        pinned: None,
    };
    let bytes = SourcePlan::new(&lake.table, request).unwrap().to_bytes().unwrap();
    let plan = || SourcePlan::from_bytes(&bytes).unwrap();
    let splits =
        plan().batch(&lake.table, &Expression::Unknown, Sizing { parallelism: 1 }).unwrap().splits;
    let read = |from| {
        let (mut reader, mut all) = (
            plan().read(&lake.table, &splits[0].pieces.concat(), from, lake.folder.path()).unwrap(),
            Vec::new(),
        );
        while let Some(rows) = reader.next_rows().unwrap() {
            let ids = rows.columns[0].as_primitive::<Int64Type>().values().iter().copied();
            all.extend(ids.zip(rows.positions.iter().map(|row| (rows.file, *row))));
        }
        all
    };
    let all = read(Position::default());
    assert!(all.iter().map(|(id, _)| *id).eq(0..5));
    for (at, (_, (file, row))) in all.iter().enumerate() {
        assert_eq!(read(Position { file: *file, row: row + 1 }), all[at + 1..]);
    }
}
