//! Metadata as other writers leave it, and what updates make of it.

use iceberg::TableUpdate;
use iceberg::spec::{Operation, Transform};
use serde_json::{Value, json};

use super::TableMetadata;
use frazil_base::error::Result;

const NOW: i64 = 1_000_000;

fn schema(id: i32, columns: &[(i32, &str, &str)]) -> Value {
    let field = |(id, name, ty): &_| json!({"id": id, "name": name, "type": ty, "required": false});
    json!({"type": "struct", "schema-id": id, "fields": Vec::from_iter(columns.iter().map(field))})
}

fn snapshot(id: i64) -> Value {
    json!({
        "snapshot-id": id, "sequence-number": id, "timestamp-ms": NOW + id,
        "manifest-list": format!("list-{id}"), "summary": {"operation": "append"},
    })
}

fn partition(id: i32, name: &str, source: i32, transform: &str) -> Value {
    json!({"field-id": id, "name": name, "source-id": source, "transform": transform})
}

/// A table with the snapshots 1 and 2, and these members in place of its own. Null removes one.
fn table(changes: Value) -> Result<TableMetadata> {
    let mut json = json!({
        "format-version": 2, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "location": "/t/",
        "last-sequence-number": 2, "last-updated-ms": NOW, "last-column-id": 2,
        "current-schema-id": 0, "schemas": [schema(0, &[(1, "id", "int"), (2, "at", "timestamp")])],
        "default-spec-id": 0, "last-partition-id": 1000,
        "partition-specs": [{"spec-id": 0, "fields": [partition(1000, "at_day", 2, "day")]}],
        "default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}],
        "current-snapshot-id": 2, "snapshots": [snapshot(1), snapshot(2)],
        "snapshot-log": [{"snapshot-id": 1, "timestamp-ms": 1}, {"snapshot-id": 2, "timestamp-ms": 2}],
    });
    let members = json.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    TableMetadata::from_json(json.to_string().as_bytes())
}

/// The next version, as a reader finds it.
fn updated(metadata: &TableMetadata, updates: Value) -> Result<TableMetadata> {
    let updates: Vec<TableUpdate> = serde_json::from_value(updates).unwrap();
    let (next, _) = metadata.updated(Some("v1.json"), NOW + 10, updates)?;
    Ok(TableMetadata::from_json(next.to_json()?.as_bytes()).unwrap())
}

fn commit(id: i64) -> [Value; 2] {
    [
        json!({"action": "add-snapshot", "snapshot": snapshot(id)}),
        json!({"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": id}),
    ]
}

fn new_schema(columns: &[(i32, &str, &str)]) -> Value {
    json!([
        {"action": "add-schema", "schema": schema(7, columns)},
        {"action": "set-current-schema", "schema-id": -1},
    ])
}

fn new_spec(fields: &[Value]) -> Value {
    json!([
        {"action": "add-spec", "spec": {"fields": fields}},
        {"action": "set-default-spec", "spec-id": -1},
    ])
}

fn history(metadata: &TableMetadata) -> Vec<i64> {
    metadata.history().iter().map(|entry| entry.snapshot_id).collect()
}

#[test]
fn what_is_not_understood_survives_a_commit() {
    let mut odd = [snapshot(1), snapshot(2)];
    odd[0]["later"] = json!([1]);
    odd[0]["summary"] = json!({"operation": "shuffle", "count": 3});
    let given = json!({
        "later": {"a": [1.5, null]},
        "snapshots": odd,
        "schemas": [schema(1, &[(3, "shape", "geometry")]), schema(0, &[(2, "at", "timestamp")])],
        "partition-specs": [{"spec-id": 0, "later": 1, "fields": [partition(1000, "z", 2, "zorder")]}],
        "statistics": [{"snapshot-id": 1, "statistics-path": "s", "later": true}],
        "encryption-keys": [{"key-id": "k"}],
    });
    let next = updated(&table(given.clone()).unwrap(), json!(commit(3))).unwrap();
    let mut written: Value = serde_json::from_str(&next.to_json().unwrap()).unwrap();
    assert_eq!(written["snapshots"].as_array_mut().unwrap().pop(), Some(snapshot(3)));
    for (name, value) in given.as_object().unwrap() {
        assert_eq!(&written[name], value, "{name}");
    }
    let summary = next.snapshot_by_id(1).unwrap().summary();
    assert_eq!(summary.operation, Operation::Overwrite);
    assert_eq!(summary.additional_properties["count"], "3");
    assert_eq!(next.default_partition_spec().fields()[0].transform, Transform::Unknown);
    assert_eq!(Vec::from_iter(next.stand_ins(1).map(|field| field.id)), [3]);
    assert_eq!(
        updated(&next, new_schema(&[(2, "t", "timestamp")])).unwrap().current_schema_id(),
        2
    );
}

#[test]
fn the_first_version_needs_only_its_oldest_members() {
    let oldest = table(json!({
        "format-version": 1, "table-uuid": null, "last-sequence-number": null,
        "schemas": null, "current-schema-id": null,
        "schema": {"type": "struct", "fields": schema(0, &[(1, "id", "int")])["fields"]},
        "partition-specs": null, "default-spec-id": null, "last-partition-id": null,
        "partition-spec": [{"name": "id", "source-id": 1, "transform": "IDENTITY"}],
        "sort-orders": null, "default-sort-order-id": null,
        "snapshots": [{"snapshot-id": 2, "timestamp-ms": 5, "manifests": ["m"]}],
    }))
    .unwrap();
    assert!(oldest.uuid().is_nil());
    let same = updated(&oldest, json!([])).unwrap();
    let next =
        updated(&same, json!([{"action": "upgrade-format-version", "format-version": 2}])).unwrap();
    assert!(!next.uuid().is_nil());
    assert_eq!((next.last_partition_id(), next.location()), (1000, "/t"));
    assert_eq!(next.default_partition_spec().fields()[0].transform, Transform::Identity);
    assert_eq!(next.current_snapshot().unwrap().manifests(), ["m"]);
}

#[test]
fn damage_is_named() {
    for (changes, message) in [
        (json!({"location": null}), "lacks `location`"),
        (json!({"table-uuid": null}), "lacks `table-uuid`"),
        (json!({"format-version": 3}), "lacks `next-row-id`"),
        (json!({"format-version": 4}), "format version 4"),
        (json!({"current-schema-id": 5}), "lacks its schema 5"),
        (json!({"default-spec-id": 5}), "lacks its partition spec 5"),
        (json!({"current-snapshot-id": 5}), "lacks snapshot 5 of 'main'"),
        (json!({"refs": {"main": {"type": "branch", "snapshot-id": 1}}}), "of the branch main"),
        (json!({"last-sequence-number": 1}), "snapshot 2 lies after"),
        (json!({"snapshots": [snapshot(2), snapshot(2)]}), "one id"),
        (json!({"snapshots": [{"snapshot-id": 2, "timestamp-ms": 1}]}), "no `manifest-list`"),
        (json!({"properties": {"a": 1}}), "`properties`"),
    ] {
        let error = table(changes).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_history_has_only_what_was_seen_and_no_gap() {
    let start = table(json!({})).unwrap();
    let next = updated(&start, json!([commit(3), commit(4)].concat())).unwrap();
    assert_eq!(history(&next), [1, 2, 4]);
    assert_eq!((next.last_updated_ms(), next.last_sequence_number()), (NOW + 4, 4));
    assert_eq!(next.metadata_log()[0].timestamp_ms, NOW);
    let expired = updated(&next, json!([{"action": "remove-snapshots", "snapshot-ids": [2]}]));
    assert_eq!(history(&expired.unwrap()), [4]);
    assert_eq!(history(&updated(&next, json!([commit(1)[1]])).unwrap()), [1, 2, 4, 1]);
}

#[test]
fn a_layout_that_the_table_has_had_gets_its_old_id() {
    let day = partition(1000, "at_day", 2, "day");
    let both = new_spec(&[day.clone(), partition(1001, "at_hour", 2, "hour")]);
    let next = updated(&table(json!({})).unwrap(), both).unwrap();
    assert_eq!((next.default_partition_spec_id(), next.last_partition_id()), (1, 1001));
    assert_eq!(updated(&next, new_spec(&[day])).unwrap().default_partition_spec_id(), 0);
    let same = new_schema(&[(1, "id", "int"), (2, "at", "timestamp")]);
    assert_eq!(updated(&next, same).unwrap().current_schema_id(), 0);
}

#[test]
fn a_void_field_may_have_its_columns_name_and_outlive_it() {
    let specs = json!([{"spec-id": 0, "fields": [partition(1000, "id", 1, "void")]}]);
    let start = table(json!({"partition-specs": specs})).unwrap();
    let next = updated(&start, new_schema(&[(2, "at", "timestamp")])).unwrap();
    assert_eq!(updated(&next, json!(commit(3))).unwrap().current_snapshot_id(), Some(3));
}

#[test]
fn what_iceberg_java_would_not_open_is_refused() {
    let mut early = commit(3);
    early[0]["snapshot"]["timestamp-ms"] = (NOW - 60_001).into();
    let mut stale = commit(3);
    stale[0]["snapshot"]["sequence-number"] = 2.into();
    let day = partition(1000, "at_day", 2, "day");
    for (updates, message) in [
        (json!(commit(2)), "has snapshot 2 already"),
        (json!([commit(9)[1]]), "no snapshot 9"),
        (json!(early), "lies before"),
        (json!(stale), "does not follow 2"),
        (new_schema(&[(1, "id", "int")]), "`at_day` needs its source column"),
        (new_schema(&[(1, "at_day", "int"), (2, "at", "timestamp")]), "`at_day` would name"),
        (new_spec(&[partition(1001, "id", 2, "hour")]), "`id` would name"),
        (new_spec(&[day, partition(1001, "at_day", 1, "identity")]), "a name of its own"),
        (json!([{"action": "upgrade-format-version", "format-version": 1}]), "downgrade"),
        (json!([{"action": "set-properties", "updates": {"uuid": "x"}}]), "reserved"),
        (json!([{"action": "remove-schemas", "schema-ids": [0]}]), "current schema"),
    ] {
        let error = updated(&table(json!({})).unwrap(), updates).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_later_version_shares_only_the_snapshots_with_the_same_text() {
    let with = |snapshots: Value| json!({"last-sequence-number": 9, "snapshots": snapshots});
    let earlier = table(with(json!([snapshot(1), snapshot(2), snapshot(3), snapshot(4)]))).unwrap();
    let mut edited = snapshot(3);
    edited["parent-snapshot-id"] = 2.into();
    let text = table(with(json!([snapshot(2), edited, snapshot(4), snapshot(5)])))
        .unwrap()
        .to_json()
        .unwrap();
    let later = TableMetadata::from_json_after(text.as_bytes(), Some(&earlier)).unwrap();
    assert_eq!(later.to_json().unwrap(), text);
    let is_shared = |own| earlier.snapshots().any(|other| std::sync::Arc::ptr_eq(own, other));
    assert_eq!(Vec::from_iter(later.snapshots().map(is_shared)), [true, false, true, false]);
}

#[test]
fn an_entry_of_a_summary_is_found_however_it_is_spelt() {
    let text = table(json!({})).unwrap().to_json().unwrap();
    let text = text.replacen(r#""operation""#, r#""\u006bey":"value","operation""#, 1);
    let metadata = TableMetadata::from_json(text.as_bytes()).unwrap();
    let entries = metadata.snapshots().map(|snapshot| snapshot.entry("key").map(String::as_str));
    assert_eq!(Vec::from_iter(entries), [Some("value"), None]);
}
