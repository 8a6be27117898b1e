//! An `ALTER` whose reply does not say that it was applied.

use std::collections::BTreeMap;

use frazil_base::definition::{Field, Kind};
use frazil_base::error::ErrorKind;
use frazil_base::fail::{self, Point};
use frazil_table::ddl::{Change, ColumnChange, alter};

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
