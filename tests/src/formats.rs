//! State that earlier versions stored. The fixtures are never regenerated: a new format version
//! gets a new folder.

use std::fs;

use frazil_base::error::ErrorKind;
use frazil_base::options::Engine;
use frazil_format::filter::Expression;
use frazil_table::read::{Position, Reader};
use frazil_table::scan::{ScanPlan, ScanRequest};
use frazil_table::write::Flushed;

use crate::lake::Lake;

/// An upsert of two rows with one key, into a table partitioned by a bucket of that key.
const PENDING: &[u8] = include_bytes!("../fixtures/v1/pending.bin");
/// The same flush, prepared for checkpoint 7.
const COMMITTABLE: &[u8] = include_bytes!("../fixtures/v1/sealed.bin");
/// The table before that batch was committed, and after that with its snapshot expired.
const BEFORE: &str = include_str!("../fixtures/v1/before.metadata.json");
const AFTER: &str = include_str!("../fixtures/v1/after.metadata.json");

/// A flush in `index` mode, so with pending files of version 2, of four rows of which one is dirty.
const PARCEL: &[u8] = include_bytes!("../fixtures/v1/parcel.bin");

/// Splits of a version 3 table after two upserts, with equality deletes and deletion vectors.
const FILES_SPLIT: &[u8] = include_bytes!("../fixtures/v1/files-split.bin");
const CHANGES_SPLIT: &[u8] = include_bytes!("../fixtures/v1/changes-split.bin");

fn lake_with(metadata: &str) -> Lake {
    let lake = Lake::empty();
    let folder = lake.folder.path().join("metadata");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("v1.metadata.json"), metadata).unwrap();
    lake
}

#[test]
fn pending_files_of_version_1_are_read() {
    let flushed = Flushed::of(PENDING).unwrap();
    assert_eq!((flushed.records, flushed.referenced_data_files), (2, 1));
    assert_eq!((flushed.data_file_sizes.len(), flushed.delete_file_sizes.len()), (1, 2));
}

#[test]
fn a_parcel_of_version_1_is_read() {
    let Flushed { records, record_counts, .. } = Flushed::of(PARCEL).unwrap();
    assert_eq!((records, record_counts.rows, record_counts.dirty), (3, 4, 1));
}

#[test]
fn a_committable_of_version_1_is_owed_until_its_marker_is_there() {
    // The fixture has no data files, so a batch that is owed fails by naming them.
    let error = lake_with(BEFORE).open().1.commit_prepared(&[COMMITTABLE]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CommitFailed);
    assert!(error.to_string().contains("3 files of a restored checkpoint"), "{error}");
    assert_eq!(lake_with(AFTER).open().1.commit_prepared(&[COMMITTABLE]).unwrap().snapshots, 0);
}

#[test]
fn splits_of_version_1_are_read() {
    let lake = lake_with(BEFORE);
    for (split, changelog) in [(FILES_SPLIT, "false"), (CHANGES_SPLIT, "true")] {
        let request = ScanRequest {
            reading: frazil_table::scan::Reading::Rows,
            pinned: None,
            capabilities: Engine::Flink.into(),
            options: [("changelog".into(), changelog.into())].into(),
            columns: None,
            filter: Expression::Unknown,
            keys: Vec::new(),
            limit: None,
        };
        let plan = ScanPlan::new(&lake.table, request).unwrap();
        let mut reader =
            Reader::new(&lake.table, plan, split, Position::default(), lake.folder.path()).unwrap();
        // The fixture has no data files, so the reader fails by naming one.
        let error = reader.next_rows().err().unwrap().to_string();
        assert!(error.contains("/no/where/db/t/data/id_bucket=0/"), "{error}");
    }
}
