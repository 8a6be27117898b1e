//! The Avro schemas of manifests and manifest lists, with the spec's ids and Iceberg Java's names.

use std::collections::HashSet;

use iceberg::spec::{FormatVersion, PrimitiveType};
use serde_json::{Value as Json, json};

use crate::avro::sanitize;
use frazil_base::partition::Partitioning;
use frazil_base::value::decimal_length;

fn required(id: i32, name: &str, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ty.into(), "field-id": id})
}

fn optional(id: i32, name: &str, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ["null", ty.into()], "default": null, "field-id": id})
}

fn record(name: &str, fields: Vec<Json>) -> Json {
    json!({"type": "record", "name": name, "fields": fields})
}

fn list(element_id: i32, items: impl Into<Json>) -> Json {
    json!({"type": "array", "items": items.into(), "element-id": element_id})
}

fn map(key_id: i32, value: &str) -> Json {
    let fields = vec![required(key_id, "key", "int"), required(key_id + 1, "value", value)];
    let pair = record(&format!("k{key_id}_v{}", key_id + 1), fields);
    json!({"type": "array", "items": pair, "logicalType": "map"})
}

/// Drops the fields that came with delete files and sequence numbers.
fn keep_version_1(fields: &mut Vec<Json>) {
    fields.retain(|field| !matches!(field["field-id"].as_i64(), Some(134 | 135 | 143 | 515..=517)));
}

pub(super) fn manifest_entry(partitioning: &Partitioning, version: FormatVersion) -> Json {
    let mut file = vec![
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", partition(partitioning)),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional(108, "column_sizes", map(117, "long")),
        optional(109, "value_counts", map(119, "long")),
        optional(110, "null_value_counts", map(121, "long")),
        optional(137, "nan_value_counts", map(138, "long")),
        optional(125, "lower_bounds", map(126, "bytes")),
        optional(128, "upper_bounds", map(129, "bytes")),
        optional(131, "key_metadata", "bytes"),
        optional(132, "split_offsets", list(133, "long")),
        optional(135, "equality_ids", list(136, "int")),
        optional(140, "sort_order_id", "int"),
        optional(143, "referenced_data_file", "string"),
    ];
    if version >= FormatVersion::V3 {
        file.extend([
            optional(142, "first_row_id", "long"),
            optional(144, "content_offset", "long"),
            optional(145, "content_size_in_bytes", "long"),
        ]);
    }
    let mut entry = vec![required(0, "status", "int")];
    if version == FormatVersion::V1 {
        file.insert(6, required(105, "block_size_in_bytes", "long"));
        keep_version_1(&mut file);
        entry.push(required(1, "snapshot_id", "long"));
    } else {
        entry.extend([
            optional(1, "snapshot_id", "long"),
            optional(3, "sequence_number", "long"),
            optional(4, "file_sequence_number", "long"),
        ]);
    }
    entry.push(required(2, "data_file", record("r2", file)));
    record("manifest_entry", entry)
}

pub(super) fn manifest_file(version: FormatVersion) -> Json {
    let summary = vec![
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let mut fields = vec![
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
        required(504, "added_files_count", "int"),
        required(505, "existing_files_count", "int"),
        required(506, "deleted_files_count", "int"),
        required(512, "added_rows_count", "long"),
        required(513, "existing_rows_count", "long"),
        required(514, "deleted_rows_count", "long"),
        optional(507, "partitions", list(508, record("r508", summary))),
        optional(519, "key_metadata", "bytes"),
    ];
    if version >= FormatVersion::V3 {
        fields.push(optional(520, "first_row_id", "long"));
    }
    if version == FormatVersion::V1 {
        keep_version_1(&mut fields);
    }
    record("manifest_file", fields)
}

fn partition(partitioning: &Partitioning) -> Json {
    let mut defined = HashSet::new();
    let mut names = HashSet::new();
    let fields = partitioning.fields.iter().map(|field| {
        // Avro's rule is ASCII only, though Java's library lets other letters through.
        let mut name = sanitize(&field.name, |_| false);
        while !names.insert(name.clone()) {
            name.push('_');
        }
        let mut ty = primitive(&field.result);
        if let Some(named) = ty["name"].as_str()
            && !defined.insert(named.to_owned())
        {
            ty = named.into();
        }
        let mut json = optional(field.id, &name, ty);
        if name != field.name {
            json["iceberg-field-name"] = field.name.as_str().into();
        }
        json
    });
    record("r102", fields.collect())
}

fn primitive(ty: &PrimitiveType) -> Json {
    let timestamp =
        |unit: &str, utc: bool| json!({"type": "long", "logicalType": unit, "adjust-to-utc": utc});
    match ty {
        PrimitiveType::Boolean => "boolean".into(),
        PrimitiveType::Int => "int".into(),
        PrimitiveType::Long => "long".into(),
        PrimitiveType::Float => "float".into(),
        PrimitiveType::Double => "double".into(),
        PrimitiveType::String => "string".into(),
        // Iceberg Java expects a length before a fixed value, which only `bytes` may have.
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => "bytes".into(),
        PrimitiveType::Date => json!({"type": "int", "logicalType": "date"}),
        PrimitiveType::Time => json!({"type": "long", "logicalType": "time-micros"}),
        PrimitiveType::Timestamp => timestamp("timestamp-micros", false),
        PrimitiveType::Timestamptz => timestamp("timestamp-micros", true),
        PrimitiveType::TimestampNs => timestamp("timestamp-nanos", false),
        PrimitiveType::TimestamptzNs => timestamp("timestamp-nanos", true),
        PrimitiveType::Uuid => {
            json!({"type": "fixed", "name": "uuid_fixed", "size": 16, "logicalType": "uuid"})
        }
        PrimitiveType::Decimal { precision, scale } => json!({
            "type": "fixed",
            "name": format!("decimal_{precision}_{scale}"),
            "size": decimal_length(*precision),
            "logicalType": "decimal",
            "precision": precision,
            "scale": scale,
        }),
    }
}
