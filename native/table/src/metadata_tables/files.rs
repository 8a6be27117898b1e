//! The metadata tables whose rows come from a snapshot's manifests.

use std::collections::BTreeMap;

use iceberg::spec::{NestedField, PrimitiveType, StructType};

use super::Row;
use super::cell::{Cell, list_of, map_of, optional, required, row, struct_of};
use frazil_base::definition::Kind::{Binary, Boolean, Int, Long, String as Text, Timestamptz};
use frazil_base::definition::{Field, Type};
use frazil_base::error::Result;
use frazil_base::partition::{Partitioning, readable};
use frazil_base::value::Value;
use frazil_format::manifest::{
    Content, ContentFile, Entry, Manifest, Status, read_lists, read_manifests,
};
use frazil_format::metadata::Table;

const COUNTS: [(&str, &str); 4] = [
    ("column_sizes", "column_size"),
    ("value_counts", "value_count"),
    ("null_value_counts", "null_value_count"),
    ("nan_value_counts", "nan_value_count"),
];

fn counts(file: &ContentFile) -> [&[(i32, i64)]; 4] {
    let metrics = &file.metrics;
    [&metrics.column_sizes, &metrics.value_counts, &metrics.null_counts, &metrics.nan_counts]
}

fn bounds(file: &ContentFile) -> [&[(i32, Vec<u8>)]; 2] {
    [&file.metrics.lower_bounds, &file.metrics.upper_bounds]
}

/// A list cell, or null if there are no items.
fn some<T: Into<Cell>>(items: impl ExactSizeIterator<Item = T>) -> Cell {
    if items.len() == 0 { Cell::Null } else { Cell::list(items) }
}

pub(super) fn manifest_columns() -> Vec<Field> {
    let mut columns = vec![
        required("content", Int),
        required("path", Text),
        required("length", Long),
        required("partition_spec_id", Int),
        required("added_snapshot_id", Long),
    ];
    for content in ["data", "delete"] {
        let count = |status| required(&format!("{status}_{content}_files_count"), Int);
        columns.extend(["added", "existing", "deleted"].map(count));
    }
    let summary = vec![
        required("contains_null", Boolean),
        optional("contains_nan", Boolean),
        optional("lower_bound", Text),
        optional("upper_bound", Text),
    ];
    columns.push(required("partition_summaries", list_of(struct_of(summary))));
    columns
}

pub(super) fn all_manifest_columns() -> Vec<Field> {
    let mut columns = manifest_columns();
    for (at, column) in columns.iter_mut().enumerate() {
        column.nullable = at >= 3 && !column.name.contains("_delete_files");
    }
    columns.extend([required("reference_snapshot_id", Long), optional("key_metadata", Binary)]);
    columns
}

/// A row for each manifest of each of the snapshots. Those that have expired meanwhile are left out.
pub(super) fn all_manifests(table: &Table, ids: &[i64]) -> Result<Vec<Row>> {
    let snapshots =
        Vec::from_iter(ids.iter().filter_map(|id| Some(&**table.metadata.snapshot_by_id(*id)?)));
    let mut rows = Vec::new();
    for (snapshot, list) in snapshots.iter().zip(read_lists(&table.storage, &snapshots)) {
        let list = list?;
        for (cells, manifest) in manifests(table, &list)?.into_iter().zip(&list) {
            rows.push(
                [cells, row![snapshot.snapshot_id(), manifest.key_metadata.as_deref()]].concat(),
            );
        }
    }
    Ok(rows)
}

pub(super) fn manifests(table: &Table, manifests: &[Manifest]) -> Result<Vec<Row>> {
    let describe = |m: &Manifest| {
        let mut cells =
            row![i32::from(m.has_deletes), &*m.path, m.length, m.spec_id, m.snapshot_id];
        for has_deletes in [false, true] {
            let count =
                |status: Status| m.files[status as usize].filter(|_| m.has_deletes == has_deletes);
            let all = [Status::Added, Status::Existing, Status::Deleted];
            cells.extend(all.map(|status| Cell::from(count(status).unwrap_or(0) as i32)));
        }
        let fields = table.partitioning(m.spec_id)?.fields;
        let summaries = m.partitions.iter().flatten().zip(&fields).map(|(summary, field)| {
            let text = |bound: &Option<Vec<u8>>| {
                let value =
                    bound.as_ref().and_then(|bytes| Value::from_bytes(bytes, &field.result));
                value.map_or("null".into(), |value| readable(field, &value))
            };
            row![
                summary.contains_null,
                summary.contains_nan,
                text(&summary.lower),
                text(&summary.upper)
            ]
        });
        cells.push(Cell::list(summaries));
        Ok(cells)
    };
    manifests.iter().map(describe).collect()
}

/// The columns that depend on the table.
pub(super) struct Layout {
    /// None if no spec has a field.
    pub(super) partition: Option<Field>,
    partition_ids: Vec<i32>,
    /// The primitive columns, by name.
    leaves: BTreeMap<String, (i32, PrimitiveType)>,
}

/// The sums of one partition: records, files and bytes for each [`Content`].
struct Totals {
    partition: Option<Cell>,
    spec_id: i32,
    sums: [[i64; 3]; 3],
    /// The time and id of the newest snapshot that added one of its files.
    updated: Option<(i64, i64)>,
}

impl Layout {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let ((column, fields), schema) = (partition_type(table)?, table.metadata.current_schema());
        let leaves = schema.field_id_to_name_map().iter().filter_map(|(id, name)| {
            let ty = schema.field_by_id(*id)?.field_type.as_primitive_type()?;
            Some((name.clone(), (*id, ty.clone())))
        });
        let partition = required("partition", Type::of(&column.field_type));
        Ok(Self {
            partition: (!fields.is_empty()).then_some(partition),
            partition_ids: fields.into_iter().map(|(id, _)| id).collect(),
            leaves: leaves.collect(),
        })
    }

    pub(super) fn values(&self, file: &ContentFile, spec: &Partitioning) -> Vec<Option<Value>> {
        let value =
            |id: &i32| file.partition[spec.fields.iter().position(|f| f.id == *id)?].clone();
        self.partition_ids.iter().map(value).collect()
    }

    pub(super) fn partition(&self, file: &ContentFile, spec: &Partitioning) -> Option<Cell> {
        self.partition.as_ref().map(|_| Cell::list(self.values(file, spec)))
    }

    fn stored_columns(&self) -> Vec<Field> {
        let mut columns = vec![
            optional("content", Int),
            required("file_path", Text),
            required("file_format", Text),
            optional("spec_id", Int),
        ];
        columns.extend(self.partition.clone());
        columns.extend(["record_count", "file_size_in_bytes"].map(|name| required(name, Long)));
        columns.extend(COUNTS.map(|(name, _)| optional(name, map_of(Int, Long))));
        columns.extend(["lower_bounds", "upper_bounds"].map(|n| optional(n, map_of(Int, Binary))));
        columns.extend([
            optional("key_metadata", Binary),
            optional("split_offsets", list_of(Long)),
            optional("equality_ids", list_of(Int)),
            optional("sort_order_id", Int),
            optional("first_row_id", Long),
            optional("referenced_data_file", Text),
            optional("content_offset", Long),
            optional("content_size_in_bytes", Long),
        ]);
        columns
    }

    fn stored(&self, file: &ContentFile, spec: &Partitioning) -> Row {
        let mut cells =
            row![file.content as i32, &*file.path, file.format.to_uppercase(), spec.spec.spec_id()];
        cells.extend(self.partition(file, spec));
        cells.extend(row![file.records, file.size]);
        let counts = counts(file).map(|all| Cell::list(all.iter().map(|(id, n)| row![*id, *n])));
        let bounds =
            bounds(file).map(|all| Cell::list(all.iter().map(|(id, b)| row![*id, &b[..]])));
        let maps = counts.into_iter().chain(bounds).zip(file.metrics.nulls);
        cells.extend(maps.map(|(map, is_null)| if is_null { Cell::Null } else { map }));
        cells.extend(row![
            file.key_metadata.as_deref(),
            some(file.split_offsets.iter().copied()),
            some(file.equality_ids.iter().copied()),
            file.sort_order_id,
            file.first_row_id,
            file.referenced_data_file.as_deref(),
            file.content_offset,
            file.content_size,
        ]);
        cells
    }

    fn metrics_column(&self) -> Field {
        let leaves = self.leaves.iter().map(|(name, (_, ty))| {
            let bound = |name| optional(name, Type::of(&ty.clone().into()));
            let counts = COUNTS.map(|(_, name)| optional(name, Long));
            optional(
                name,
                struct_of([&counts[..], &["lower_bound", "upper_bound"].map(bound)].concat()),
            )
        });
        optional("readable_metrics", struct_of(leaves.collect()))
    }

    fn metrics(&self, file: &ContentFile) -> Cell {
        fn of<T>(pairs: &[(i32, T)], id: i32) -> Option<&T> {
            pairs.iter().find(|(key, _)| *key == id).map(|(_, value)| value)
        }
        Cell::list(self.leaves.values().map(|(id, ty)| {
            let bounds = bounds(file).map(|all| Value::from_bytes(of(all, *id)?, ty));
            let counts = counts(file).map(|all| of(all, *id).copied().map(Value::Long));
            Cell::list(counts.into_iter().chain(bounds))
        }))
    }

    pub(super) fn file_columns(&self) -> Vec<Field> {
        [self.stored_columns(), vec![self.metrics_column()]].concat()
    }

    pub(super) fn files(&self, table: &Table, manifests: &[Manifest]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        each(table, manifests, |Entry { status, file, .. }, spec| {
            if *status != Status::Deleted {
                rows.push([self.stored(file, spec), vec![self.metrics(file)]].concat());
            }
        })?;
        Ok(rows)
    }

    pub(super) fn entry_columns(&self) -> Vec<Field> {
        vec![
            required("status", Int),
            optional("snapshot_id", Long),
            optional("sequence_number", Long),
            optional("file_sequence_number", Long),
            required("data_file", struct_of(self.stored_columns())),
            self.metrics_column(),
        ]
    }

    pub(super) fn entries(&self, table: &Table, manifests: &[Manifest]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        each(table, manifests, |e, spec| {
            let (file, metrics) = (self.stored(&e.file, spec), self.metrics(&e.file));
            rows.push(row![
                e.status as i32,
                e.snapshot_id,
                e.sequence,
                e.file_sequence,
                file,
                metrics
            ]);
        })?;
        Ok(rows)
    }

    pub(super) fn partition_columns(&self) -> Vec<Field> {
        let own = self.partition.iter().flat_map(|field| [field.clone(), required("spec_id", Int)]);
        let totals = [
            required("record_count", Long),
            required("file_count", Int),
            required("total_data_file_size_in_bytes", Long),
            required("position_delete_record_count", Long),
            required("position_delete_file_count", Int),
            required("equality_delete_record_count", Long),
            required("equality_delete_file_count", Int),
            optional("last_updated_at", Timestamptz),
            optional("last_updated_snapshot_id", Long),
        ];
        own.chain(totals).collect()
    }

    pub(super) fn partitions(&self, table: &Table, manifests: &[Manifest]) -> Result<Vec<Row>> {
        let mut all = BTreeMap::new();
        each(table, manifests, |Entry { status, snapshot_id, file, .. }, spec| {
            if *status == Status::Deleted {
                return;
            }
            // Keep a null partition value apart from the null of a spec that lacks the field.
            let values = self.values(file, spec).into_iter().map(|v| v.map(|v| v.to_bytes()));
            let key = (spec.active().count(), Vec::from_iter(values));
            let totals = all.entry(key).or_insert_with(|| Totals {
                partition: self.partition(file, spec),
                spec_id: spec.spec.spec_id(),
                sums: Default::default(),
                updated: None,
            });
            let sums = totals.sums[file.content as usize].iter_mut();
            sums.zip([file.records, 1, file.size]).for_each(|(sum, more)| *sum += more);
            let snapshot = table.metadata.snapshot_by_id(*snapshot_id);
            let updated = snapshot.map(|snapshot| (snapshot.timestamp_ms(), *snapshot_id));
            if updated > totals.updated {
                (totals.updated, totals.spec_id) = (updated, spec.spec.spec_id());
            }
        })?;
        let rows = all.into_values().map(|Totals { partition, spec_id, sums, updated }| {
            let mut cells = partition.map_or_else(Vec::new, |partition| row![partition, spec_id]);
            for (content, [records, files, bytes]) in sums.into_iter().enumerate() {
                cells.extend(row![records, files as i32]);
                cells.extend((content == Content::Data as usize).then(|| bytes.into()));
            }
            cells.extend(row![updated.map(|(at, _)| Cell::time(at)), updated.map(|(_, id)| id)]);
            cells
        });
        Ok(rows.collect())
    }
}

pub(super) fn each(
    table: &Table,
    manifests: &[Manifest],
    mut visit: impl FnMut(&Entry, &Partitioning),
) -> Result<()> {
    for contents in read_manifests(table, manifests) {
        let contents = contents?;
        contents.entries.iter().for_each(|entry| visit(entry, &contents.partitioning));
    }
    Ok(())
}

/// The `_partition` column: the fields of every spec, under their latest names.
pub(crate) fn partition_type(table: &Table) -> Result<(NestedField, Vec<(i32, PrimitiveType)>)> {
    let mut ids: Vec<_> =
        table.metadata.partition_specs_iter().map(|spec| spec.spec_id()).collect();
    ids.sort_unstable();
    let mut fields = BTreeMap::<_, (String, PrimitiveType)>::new();
    for id in ids {
        let spec = table.partitioning(id)?;
        fields.extend(spec.active().map(|field| (field.id, (String::new(), field.result.clone()))));
        // Version 1 may rename a field as it makes it void.
        for field in &spec.fields {
            fields.entry(field.id).and_modify(|(name, _)| name.clone_from(&field.name));
        }
    }
    let nested = fields
        .iter()
        .map(|(id, (name, ty))| NestedField::optional(*id, name, ty.clone().into()).into());
    let column =
        NestedField::optional(i32::MAX - 5, "_partition", StructType::new(nested.collect()).into());
    Ok((column, fields.into_iter().map(|(id, (_, ty))| (id, ty)).collect()))
}
