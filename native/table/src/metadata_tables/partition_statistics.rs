//! Writes a snapshot's partition statistics file, which has a row for each partition of each spec.

use std::collections::HashMap;

use iceberg::spec::{
    FormatVersion, NestedField, PartitionStatisticsFile, PrimitiveType, Schema, Type,
};
use iceberg::{TableRequirement, TableUpdate};

use super::cell::{Cell, array, row};
use super::files::{Layout, each, partition_type};
use frazil_base::error::{Result, bail, err};
use frazil_base::value::Value;
use frazil_catalog::{TableCommit, TableHandle};
use frazil_format::manifest::{Content, Status, read_list};
use frazil_format::metadata::{Snapshot, Table};
use frazil_format::parquet::write::{self, FileWriter, Modes, Settings};

/// The columns after the partition. The spec numbers them in this order, from 2 on.
const COLUMNS: [(&str, PrimitiveType); 12] = [
    ("spec_id", PrimitiveType::Int),
    ("data_record_count", PrimitiveType::Long),
    ("data_file_count", PrimitiveType::Int),
    ("total_data_file_size_in_bytes", PrimitiveType::Long),
    ("position_delete_record_count", PrimitiveType::Long),
    ("position_delete_file_count", PrimitiveType::Int),
    ("equality_delete_record_count", PrimitiveType::Long),
    ("equality_delete_file_count", PrimitiveType::Int),
    ("total_record_count", PrimitiveType::Long),
    ("last_updated_at", PrimitiveType::Long),
    ("last_updated_snapshot_id", PrimitiveType::Long),
    ("dv_count", PrimitiveType::Int),
];

#[derive(Default)]
struct Totals {
    partition: Vec<Option<Value>>,
    spec_id: i32,
    /// By [`Content`]. Deletion vectors do not count as files.
    records: [i64; 3],
    files: [i32; 3],
    data_bytes: i64,
    vectors: i32,
    /// The time and id of the newest snapshot that added or removed one of its files.
    updated: Option<(i64, i64)>,
}

/// Gives a snapshot, or the current one, its partition statistics. Returns the file's location, or
/// none if there is nothing to describe.
pub(crate) fn compute_partition_statistics(
    target: &TableHandle,
    snapshot_id: Option<i64>,
) -> Result<Option<String>> {
    let table = target.load()?;
    let Some(id) = snapshot_id.or(table.metadata.current_snapshot_id()) else {
        return Ok(None);
    };
    let missing = || err!(InvalidArgument, "{target} has no snapshot {id}");
    if let Some(known) = table.metadata.partition_statistics_iter().find(|it| it.snapshot_id == id)
    {
        return Ok(Some(known.statistics_path.clone()));
    }
    let Some(file) = write_file(&table, table.metadata.snapshot_by_id(id).ok_or_else(missing)?)?
    else {
        return Ok(None);
    };
    target.change_metadata(None, |now| {
        now.metadata.snapshot_by_id(id).ok_or_else(missing)?;
        let requirements = vec![TableRequirement::UuidMatch { uuid: table.metadata.uuid() }];
        let updates =
            vec![TableUpdate::SetPartitionStatistics { partition_statistics: file.clone() }];
        Ok((TableCommit { requirements, updates }, Some(file.statistics_path.clone())))
    })
}

fn totals(table: &Table, snapshot: &Snapshot) -> Result<Vec<Totals>> {
    let (layout, mut all) = (Layout::of(table)?, HashMap::new());
    each(table, &read_list(&table.storage, snapshot)?, |entry, spec| {
        let (file, spec_id) = (&entry.file, spec.spec.spec_id());
        let partition = layout.values(file, spec);
        let key = Vec::from_iter(partition.iter().map(|value| value.as_ref().map(Value::to_bytes)));
        let totals =
            all.entry((spec_id, key)).or_insert(Totals { partition, spec_id, ..Totals::default() });
        let by = table.metadata.snapshot_by_id(entry.snapshot_id);
        totals.updated = totals.updated.max(by.map(|it| (it.timestamp_ms(), it.snapshot_id())));
        if entry.status != Status::Deleted {
            totals.records[file.content as usize] += file.records;
            totals.data_bytes += if file.content == Content::Data { file.size } else { 0 };
            match file.is_deletion_vector() {
                true => totals.vectors += 1,
                false => totals.files[file.content as usize] += 1,
            }
        }
    })?;
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by(|a, b| {
        let orders = a.partition.iter().zip(&b.partition).map(|pair| match pair {
            (Some(a), Some(b)) => a.compare(b),
            (a, b) => a.is_some().cmp(&b.is_some()),
        });
        orders
            .fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
            .then(a.spec_id.cmp(&b.spec_id))
    });
    Ok(all)
}

fn write_file(table: &Table, snapshot: &Snapshot) -> Result<Option<PartitionStatisticsFile>> {
    let (partition, partition_fields) = partition_type(table)?;
    if partition_fields.is_empty() {
        bail!(
            InvalidArgument,
            "{} is not partitioned, so it has no partition statistics",
            table.name
        );
    }
    let is_v3 = table.metadata.format_version() >= FormatVersion::V3;
    let mut fields = vec![NestedField::required(1, "partition", *partition.field_type)];
    for (id, (name, ty)) in (2..).zip(COLUMNS).filter(|(id, _)| is_v3 || *id < 13) {
        fields.push(NestedField::new(
            id,
            name,
            Type::Primitive(ty),
            id < 6 || (is_v3 && !(10..=12).contains(&id)),
        ));
    }
    let rows = totals(table, snapshot)?.into_iter().map(|it| {
        let ([data, positions, keys], [data_files, position_files, key_files]) =
            (it.records, it.files);
        row![
            Cell::list(it.partition),
            it.spec_id,
            data,
            data_files,
            it.data_bytes,
            positions,
            position_files,
            keys,
            key_files,
            None::<i64>,
            it.updated.map(|(at, _)| at),
            it.updated.map(|(_, id)| id),
            it.vectors,
        ]
    });
    let rows = Vec::from_iter(rows);
    if rows.is_empty() {
        return Ok(None);
    }
    let columns = fields.iter().enumerate().map(|(at, field)| {
        array(&Vec::from_iter(rows.iter().map(|row| &row[at])), &field.field_type)
    });
    let columns = columns.collect();
    let schema = Schema::builder().with_fields(fields.into_iter().map(Into::into)).build();
    let schema = schema.map_err(|e| err!(Unsupported, "{}", e.message()))?;
    let layout =
        write::Layout::new(&schema, Settings::for_data(&table.properties())?, &Modes::full(), &[])?;
    let snapshot_id = snapshot.snapshot_id();
    let location = table
        .metadata_path(&format!("partition-stats-{snapshot_id}-{}.parquet", uuid::Uuid::new_v4()));
    let file = FileWriter::write_all(&table.storage, &location, layout, [columns])?;
    Ok(Some(PartitionStatisticsFile {
        snapshot_id,
        statistics_path: location,
        file_size_in_bytes: file.size,
    }))
}
