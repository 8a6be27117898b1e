//! An `ALTER` whose reply does not say that it was applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Int32Array, Int64Array};
use frazil_base::definition::{Field, Kind, TableDefinition};
use frazil_base::error::{ErrorKind, Result};
use frazil_base::fail::{self, Point};
use frazil_catalog::{Staging, TableAddress, TableHandle};
use frazil_table::ddl::{Change, ColumnChange, ReferenceChange, alter};
use tempfile::TempDir;

use crate::lake::Lake;

fn lake() -> Lake {
    Lake::new(
        vec![Field::new("a", Kind::Int, true), Field::new("b", Kind::Long, true)],
        BTreeMap::new(),
    )
}

fn rename(from: &str, to: &str) -> Change {
    Change::Column(vec![from.into()], ColumnChange::Rename(to.into()))
}

/// Made twice, each of these would fail, or undo itself, or add a version.
fn changes() -> Vec<Vec<Change>> {
    let statement = |text: &str| vec![Change::Statement(format!("ALTER TABLE t {text}"))];
    vec![
        vec![Change::Column(vec!["c".into()], ColumnChange::Add(Field::new("c", Kind::Int, true)))],
        vec![Change::Column(vec!["b".into()], ColumnChange::Drop)],
        vec![rename("a", "x"), rename("b", "a"), rename("x", "b")],
        vec![Change::Property("owner".into(), Some("ice".into()))],
        vec![Change::Property("format-version".into(), Some("3".into()))],
        statement("ADD PARTITION FIELD bucket(4, a)"),
        statement("WRITE ORDERED BY b DESC"),
        statement("CREATE BRANCH audit"),
    ]
}

fn versions(lake: &Lake) -> usize {
    lake.table.load().unwrap().metadata.metadata_log().len() + 1
}

#[test]
fn a_change_whose_reply_is_lost_succeeds_once() {
    for changes in changes() {
        let lake = lake();
        fail::arm(Point::LoseReply, &lake.location(), 0, 1);
        alter(&lake.table, &changes).unwrap_or_else(|error| panic!("{changes:?}: {error}"));
        assert_eq!(fail::fired(Point::LoseReply, &lake.location()), 1);
        assert_eq!(versions(&lake), 2, "{changes:?}");
    }
}

#[test]
fn a_change_that_conflicts_with_its_own_repetition_succeeds_once() {
    for changes in changes() {
        let lake = lake();
        fail::arm(Point::RepeatSwap, &lake.location(), 0, 1);
        alter(&lake.table, &changes).unwrap_or_else(|error| panic!("{changes:?}: {error}"));
        assert_eq!(fail::fired(Point::RepeatSwap, &lake.location()), 1);
        assert_eq!(versions(&lake), 2, "{changes:?}");
    }
}

#[test]
fn a_change_that_lost_to_another_is_made_again() {
    let (lake, add) = (lake(), |name: &str| {
        [Change::Column(vec![name.into()], ColumnChange::Add(Field::new(name, Kind::Int, true)))]
    });
    fail::arm(Point::HoldSwap, &lake.location(), 0, 1);
    let held = alter(&lake.table, &add("c")).unwrap_err();
    assert_eq!(held.kind(), ErrorKind::CommitStateUnknown);
    fail::arm(Point::LandBeforeSwap, &lake.location(), 0, 1);
    alter(&lake.table, &add("d")).unwrap();
    let columns = lake.table.describe().unwrap().columns;
    assert_eq!(Vec::from_iter(columns.iter().map(|column| &*column.name)), ["a", "b", "c", "d"]);
}

/// A table with two commits, whose ids it returns too.
fn with_history() -> (Lake, [i64; 2]) {
    let lake = lake();
    let ids = [(); 2].map(|()| append(&lake));
    (lake, ids)
}

fn append(lake: &Lake) -> i64 {
    let (mut writer, mut committer) = lake.open();
    writer
        .write(&[Arc::new(Int32Array::from(vec![1])), Arc::new(Int64Array::from(vec![1]))])
        .unwrap();
    committer.commit_once(&[&writer.flush().unwrap().unwrap()]).unwrap();
    head(lake)
}

fn head(lake: &Lake) -> i64 {
    lake.table.load().unwrap().metadata.current_snapshot_id().unwrap()
}

/// Has `other` run after the change has been applied, and before its sender looks for it.
fn losing_the_reply(
    lake: &Lake,
    change: impl FnOnce() -> Result<()>,
    other: impl FnOnce(&Lake) + Send + 'static,
) -> Result<()> {
    let same = Lake { folder: TempDir::new().unwrap(), table: lake.table.clone() };
    fail::hold(&lake.location(), move || other(&same));
    fail::arm(Point::LoseReply, &lake.location(), 0, 1);
    fail::arm(Point::LandBeforeLoad, &lake.location(), 1, 1);
    let result = change();
    assert_eq!(fail::fired(Point::LandBeforeLoad, &lake.location()), 1);
    result
}

fn move_main(lake: &Lake, change: ReferenceChange) -> Result<()> {
    alter(&lake.table, &[Change::Reference("main".into(), change)]).map(drop)
}

#[test]
fn a_rollback_whose_reply_is_lost_keeps_the_commit_after_it() {
    let (lake, [first, _]) = with_history();
    let roll_back = || move_main(&lake, ReferenceChange::RollBack(first));
    losing_the_reply(&lake, roll_back, |lake| assert!(append(lake) > 0)).unwrap();
    let table = lake.table.load().unwrap();
    assert_eq!(table.metadata.current_snapshot().unwrap().parent_snapshot_id(), Some(first));
    assert_eq!(table.metadata.current_snapshot().unwrap().sequence_number(), 3);
}

#[test]
fn a_change_that_another_may_have_covered_is_not_made_again() {
    let (lake, [first, second]) = with_history();
    append(&lake);
    let roll_back = || move_main(&lake, ReferenceChange::RollBack(first));
    let reset = move |lake: &Lake| move_main(lake, ReferenceChange::Reset(second)).unwrap();
    let error = losing_the_reply(&lake, roll_back, reset).unwrap_err();
    assert_eq!((error.kind(), head(&lake)), (ErrorKind::CommitStateUnknown, second));
}

#[test]
fn a_replacement_whose_reply_is_lost_keeps_the_commit_after_it() {
    let (lake, _) = with_history();
    let definition = TableDefinition { location: None, ..lake.table.describe().unwrap() };
    let staged = Some(lake.table.stage(&definition, Staging::Replace).unwrap());
    let address = TableAddress { name: lake.location(), staged, ..TableAddress::default() };
    let publish = || TableHandle::open(&address).unwrap().publish();
    let error = losing_the_reply(&lake, publish, |lake| assert!(append(lake) > 0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CommitStateUnknown);
    let table = lake.table.load().unwrap();
    assert_eq!(table.ancestry(table.metadata.current_snapshot()).count(), 1);
}
