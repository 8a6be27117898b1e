//! A keyed table that gets seeded changes, and the rows that it must hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int32Array, Int64Array, StringArray};
use frazil_base::definition::{Field, Kind, TableDefinition};
use frazil_base::partition::parse_partitioning;
use frazil_base::row_kind::RowKind;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::folder::Table;

#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) id: i64,
    pub(crate) part: i32,
    pub(crate) val: Option<String>,
}

pub(crate) struct Upserts<'a> {
    table: &'a Table<'a>,
    random: StdRng,
    /// By id.
    pub(crate) rows: BTreeMap<i64, Row>,
}

impl<'a> Upserts<'a> {
    pub(crate) fn new(table: &'a Table<'a>, partitioning: &str, format_version: u8) -> Self {
        let definition = TableDefinition {
            columns: vec![
                Field::new("id", Kind::Long, false),
                Field::new("part", Kind::Int, false),
                Field::new("val", Kind::String, true),
            ],
            keys: vec!["id".into()],
            partitioning: parse_partitioning(partitioning).unwrap(),
            properties: [("format-version".into(), format_version.to_string())].into(),
            location: None,
        };
        table.handle().create(&definition).unwrap();
        Self { table, random: StdRng::seed_from_u64(1), rows: BTreeMap::new() }
    }

    /// Makes commits of 40 inserts, updates and deletes each, in this `upsert-mode`.
    pub(crate) fn commit(&mut self, commits: usize, mode: &str) {
        let input = self.table.definition().columns;
        let mut commit = self.table.writer(input, [("upsert-mode".into(), mode.into())].into());
        for _ in 0..commits {
            let (kinds, rows): (Vec<_>, Vec<_>) = (0..40).flat_map(|_| self.change()).unzip();
            let columns: [ArrayRef; 4] = [
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id))),
                Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.part))),
                Arc::new(StringArray::from_iter(rows.iter().map(|row| row.val.as_ref()))),
                Arc::new(Int8Array::from_iter_values(kinds.iter().map(|kind| *kind as i8))),
            ];
            commit(&columns);
        }
    }

    fn change(&mut self) -> Vec<(RowKind, Row)> {
        let random = &mut self.random;
        let (id, part) = (random.random_range(0..200), random.random_range(0..4));
        let val = random.random_ratio(7, 8).then(|| format!("v{}", random.random_range(0..1000)));
        let new = Row { id, part, val };
        match self.rows.insert(id, new.clone()) {
            None => vec![(RowKind::Insert, new)],
            Some(old) if random.random_ratio(1, 3) => {
                self.rows.remove(&id);
                vec![(RowKind::Delete, old)]
            }
            Some(old) => vec![(RowKind::UpdateBefore, old), (RowKind::UpdateAfter, new)],
        }
    }
}
