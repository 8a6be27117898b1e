//! The metadata document as JSON. What is required, and what stands in for what is missing, follows
//! Iceberg Java's `TableMetadataParser`.

use std::collections::BTreeMap;
use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, PartitionSpec, Schema, SnapshotReference, SnapshotRetention,
    SortOrder, Transform,
};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::document::{Kept, StandIn, TableMetadata, to_json};
use super::{Snapshot, SnapshotRef};
use frazil_base::error::{Result, bail, err};

const FIRST_PARTITION_ID: i32 = 1000;
const NO_SNAPSHOT: i64 = -1;

/// The members of the document that have not been taken yet.
struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    fn optional<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        let Some(json) = self.0.remove(name) else {
            return Ok(None);
        };
        serde_json::from_str(json.get()).map_err(|e| err!(Corrupt, "`{name}`: {e}"))
    }

    fn required<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| err!(Corrupt, "it lacks `{name}`"))
    }

    fn list<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Vec<Kept<T>>> {
        let items: Vec<&RawValue> = self.optional(name)?.unwrap_or_default();
        items.into_iter().map(|json| kept(name, json)).collect()
    }

    /// A list and the id of its current item. Version 1 may have the one item in `single` instead.
    fn versions(
        &mut self,
        [list, current]: [&str; 2],
        single: Option<Value>,
    ) -> Result<(Vec<Value>, Option<i64>)> {
        match (self.optional(list)?, single) {
            (Some(items), _) => Ok((items, Some(self.required(current)?))),
            (None, Some(item)) => {
                self.0.remove(current);
                Ok((vec![item], None))
            }
            (None, None) => bail!(Corrupt, "it lacks `{list}`"),
        }
    }
}

fn kept<'a, T: Deserialize<'a>>(name: &str, json: &'a RawValue) -> Result<Kept<T>> {
    let value = serde_json::from_str(json.get()).map_err(|e| err!(Corrupt, "`{name}`: {e}"))?;
    Ok(Kept { value, json: json.to_owned().into() })
}

fn current<T>(
    all: &[Kept<Arc<T>>],
    name: &str,
    wanted: Option<i64>,
    id: impl Fn(&T) -> i64,
) -> Result<Kept<Arc<T>>> {
    let found = all.iter().find(|item| wanted.is_none_or(|wanted| id(&item.value) == wanted));
    found.cloned().ok_or_else(|| err!(Corrupt, "it lacks its {name} {}", wanted.unwrap_or(0)))
}

/// Spells a default that is a time as the `iceberg` crate wants it: with seconds, and not with `Z`.
fn spell_time(text: &str) -> String {
    let local = text.strip_suffix('Z').or(text.strip_suffix("+00:00"));
    let (time, zone) = local.map_or((text, ""), |local| (local, "+00:00"));
    format!("{time}{}{zone}", if time.matches(':').count() == 1 { ":00" } else { "" })
}

/// Makes a schema that Iceberg Java reads one that the `iceberg` crate reads. Other types are put in
/// place of those that it lacks.
fn replace_types(json: &mut Value, schema_id: i64, found: &mut Vec<StandIn>) {
    if json["type"].as_str().is_some_and(|name| name.to_lowercase().starts_with("time")) {
        for default in ["initial-default", "write-default"] {
            if let Some(Value::String(text)) = json.get_mut(default) {
                *text = spell_time(text);
            }
        }
    }
    for (role, id) in
        [("type", "id"), ("element", "element-id"), ("key", "key-id"), ("value", "value-id")]
    {
        let id = json[id].as_i64().unwrap_or_default() as i32;
        match json.get_mut(role) {
            Some(Value::String(name)) => {
                name.make_ascii_lowercase();
                let other = match name.as_str() {
                    "unknown" => "int",
                    name if name.starts_with("geometry") || name.starts_with("geography") => {
                        "binary"
                    }
                    _ => continue,
                };
                found.push(StandIn {
                    schema_id,
                    id,
                    type_name: std::mem::replace(name, other.into()),
                });
            }
            Some(nested) => replace_types(nested, schema_id, found),
            None => {}
        }
    }
    let fields = json.get_mut("fields").and_then(Value::as_array_mut);
    fields.into_iter().flatten().for_each(|field| replace_types(field, schema_id, found));
}

fn fields(json: &mut Value) -> impl Iterator<Item = &mut serde_json::Map<String, Value>> {
    let fields = json.get_mut("fields").and_then(Value::as_array_mut);
    fields.into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Parses a partition spec or a sort order. Like Iceberg Java, it ignores the case of keywords, and
/// accepts unknown transforms.
fn with_transforms<T: for<'a> Deserialize<'a>>(
    name: &str,
    mut item: Value,
) -> Result<Kept<Arc<T>>> {
    let json = to_json(&item)?.into();
    for field in fields(&mut item) {
        for key in ["transform", "direction", "null-order"] {
            if let Some(Value::String(word)) = field.get_mut(key) {
                word.make_ascii_lowercase();
                if key == "transform" && word.parse::<Transform>().is_err() {
                    *word = Transform::Unknown.to_string();
                }
            }
        }
    }
    let value = serde_json::from_value(item).map_err(|e| err!(Corrupt, "`{name}`: {e}"))?;
    Ok(Kept { value: Arc::new(value), json })
}

fn spec(mut json: Value) -> Result<Kept<Arc<PartitionSpec>>> {
    if fields(&mut json).all(|field| !field.contains_key("field-id")) {
        for (field, id) in fields(&mut json).zip(FIRST_PARTITION_ID..) {
            field.insert("field-id".into(), id.into());
        }
    }
    with_transforms("partition-specs", json)
}

fn schemas(all: Vec<Value>, stand_ins: &mut Vec<StandIn>) -> Result<Vec<Kept<Arc<Schema>>>> {
    let schema = |mut schema: Value| {
        if let Some(members) = schema.as_object_mut() {
            members.entry("schema-id").or_insert(0.into());
        }
        let (id, json) = (schema["schema-id"].as_i64(), to_json(&schema)?.into());
        replace_types(&mut schema, id.unwrap_or_default(), stand_ins);
        let value = serde_json::from_value(schema).map_err(|e| err!(Corrupt, "`schemas`: {e}"))?;
        Ok(Kept { value: Arc::new(value), json })
    };
    all.into_iter().map(schema).collect()
}

fn refs(members: &mut Members) -> Result<BTreeMap<String, Kept<SnapshotReference>>> {
    let mut refs = BTreeMap::new();
    for (name, mut json) in members.optional::<BTreeMap<String, Value>>("refs")?.unwrap_or_default()
    {
        if let Some(Value::String(kind)) = json.get_mut("type") {
            kind.make_ascii_lowercase();
        }
        refs.insert(name, kept::<SnapshotReference>("refs", &to_json(&json)?)?);
    }
    let current = members.optional("current-snapshot-id")?.filter(|id| *id != NO_SNAPSHOT);
    match (refs.get(MAIN_BRANCH).map(|main| main.value.snapshot_id), current) {
        (None, Some(id)) => {
            let value = SnapshotReference::new(id, SnapshotRetention::branch(None, None, None));
            refs.insert(MAIN_BRANCH.into(), Kept { json: to_json(&value)?.into(), value });
        }
        (main, _) if main != current => {
            bail!(Corrupt, "`current-snapshot-id` is not the snapshot of the branch main")
        }
        _ => {}
    }
    Ok(refs)
}

/// Parses the snapshots, except those that `earlier` has with the same text. Writers keep the order
/// of snapshots, so the next one there is tried first.
fn snapshots(texts: Vec<&RawValue>, earlier: Option<&TableMetadata>) -> Result<Vec<SnapshotRef>> {
    let (known, mut next) = (earlier.map_or(&[][..], |earlier| &earlier.snapshots), 0);
    let snapshot = |json: &RawValue| {
        let is_at = |at: &usize| known.get(*at).is_some_and(|it| it.json.get() == json.get());
        if !is_at(&next) {
            let parsed = Snapshot::parse(json.to_owned())?;
            let place = earlier.and_then(|it| it.positions.get(&parsed.snapshot_id()).copied());
            match place.filter(is_at) {
                Some(place) => next = place,
                None => return Ok(Arc::new(parsed)),
            }
        }
        next += 1;
        Ok(known[next - 1].clone())
    };
    texts.into_iter().map(snapshot).collect()
}

impl TableMetadata {
    /// An error of the kind `Unsupported` names the feature, and any other says what is damaged.
    pub fn from_json(text: &[u8]) -> Result<Self> {
        Self::from_json_after(text, None)
    }

    /// Like `from_json`. The result shares the snapshots that are the same in `earlier`.
    pub(super) fn from_json_after(text: &[u8], earlier: Option<&Self>) -> Result<Self> {
        let mut members = Members(serde_json::from_slice(text).map_err(|e| err!(Corrupt, "{e}"))?);
        let format_version = match members.required::<u32>("format-version")? {
            1 => FormatVersion::V1,
            2 => FormatVersion::V2,
            3 => FormatVersion::V3,
            other => bail!(Unsupported, "format version {other}"),
        };
        let is_first = format_version == FormatVersion::V1;

        let single = members.optional("schema")?.filter(|_| is_first);
        let (all, schema_id) = members.versions(["schemas", "current-schema-id"], single)?;
        let mut stand_ins = Vec::new();
        let schemas = schemas(all, &mut stand_ins)?;

        let single = members.optional::<Value>("partition-spec")?.filter(|_| is_first);
        let single = single.map(|fields| json!({"spec-id": 0, "fields": fields}));
        let (all, spec_id) = members.versions(["partition-specs", "default-spec-id"], single)?;
        let specs = all.into_iter().map(spec).collect::<Result<Vec<_>>>()?;
        let highest = specs.iter().filter_map(|spec| spec.value.highest_field_id()).max();

        let single = is_first.then(|| json!({"order-id": 0, "fields": []}));
        let (all, order_id) = members.versions(["sort-orders", "default-sort-order-id"], single)?;
        let mut orders = (all.into_iter().map(|order| with_transforms("sort-orders", order)))
            .collect::<Result<Vec<Kept<Arc<SortOrder>>>>>()?;
        if order_id == Some(0) && orders.iter().all(|order| order.value.order_id != 0) {
            orders.push(Kept::new(SortOrder::unsorted_order())?);
        }

        let uuid = match is_first {
            true => members.optional::<String>("table-uuid")?,
            false => Some(members.required("table-uuid")?),
        };
        let snapshots = snapshots(members.optional("snapshots")?.unwrap_or_default(), earlier)?;
        let mut number = |name, is_required| match is_required {
            true => members.required::<i64>(name),
            false => members.optional::<i64>(name).map(|_| 0),
        };
        let mut metadata = Self {
            format_version,
            last_sequence_number: number("last-sequence-number", !is_first)?,
            next_row_id: number("next-row-id", format_version >= FormatVersion::V3)? as u64,
            uuid: uuid.map(|text| (uuid_of(&text), text)),
            location: members.required::<String>("location")?.trim_end_matches('/').into(),
            last_updated_ms: members.required("last-updated-ms")?,
            last_column_id: members.required("last-column-id")?,
            last_partition_id: (members.optional("last-partition-id")?.or(highest))
                .unwrap_or(FIRST_PARTITION_ID - 1),
            schema: current(&schemas, "schema", schema_id, |it| it.schema_id().into())?,
            schemas,
            stand_ins,
            spec: current(&specs, "partition spec", spec_id, |it| it.spec_id().into())?,
            specs,
            order: current(&orders, "sort order", order_id, |it| it.order_id)?,
            orders,
            properties: members.optional("properties")?.unwrap_or_default(),
            refs: refs(&mut members)?,
            snapshots,
            positions: Default::default(),
            statistics: members.list("statistics")?,
            partition_statistics: members.list("partition-statistics")?,
            snapshot_log: members.optional("snapshot-log")?.unwrap_or_default(),
            metadata_log: members.optional("metadata-log")?.unwrap_or_default(),
            other: members.0.into_iter().map(|(k, json)| (k, json.to_owned().into())).collect(),
        };
        metadata.index_snapshots();
        metadata.check_snapshots()?;
        Ok(metadata)
    }

    fn check_snapshots(&self) -> Result<()> {
        if self.positions.len() < self.snapshots.len() {
            bail!(Corrupt, "two snapshots have one id");
        }
        let last = self.last_sequence_number;
        if let Some(late) = self.snapshots().find(|snapshot| snapshot.sequence_number() > last) {
            bail!(Corrupt, "snapshot {} lies after `last-sequence-number`", late.snapshot_id());
        }
        match self.refs().find(|(name, _)| self.snapshot_for_ref(name).is_none()) {
            Some((name, to)) => bail!(Corrupt, "it lacks snapshot {} of '{name}'", to.snapshot_id),
            None => Ok(()),
        }
    }

    /// The content of a metadata file.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|e| err!(Internal, "cannot write metadata: {e}"))
    }

    /// About how many bytes the snapshots and their log take in a metadata file.
    pub fn history_bytes(&self) -> usize {
        const LOG_ENTRY_BYTES: usize = 72;
        self.snapshots().map(|snapshot| snapshot.json.get().len() + LOG_ENTRY_BYTES).sum()
    }
}

/// Parses a table's UUID. Text that is not a UUID is hashed, so that it still identifies the table.
pub fn uuid_of(text: &str) -> Uuid {
    Uuid::try_parse(text).unwrap_or_else(|_| {
        Uuid::from_u64_pair(text.len() as u64, crc32fast::hash(text.as_bytes()).into())
    })
}

fn texts<T>(items: &[Kept<T>]) -> Vec<&RawValue> {
    items.iter().map(|item| &*item.json).collect()
}

impl Serialize for TableMetadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, version) = (serializer.serialize_map(None)?, self.format_version);
        map.serialize_entry("format-version", &(version as u8))?;
        if let Some((_, text)) = &self.uuid {
            map.serialize_entry("table-uuid", text)?;
        }
        map.serialize_entry("location", &self.location)?;
        if version == FormatVersion::V1 {
            let spec: Value =
                serde_json::from_str(self.spec.json.get()).map_err(serde::ser::Error::custom)?;
            map.serialize_entry("schema", &*self.schema.json)?;
            map.serialize_entry("partition-spec", &spec["fields"])?;
        } else {
            map.serialize_entry("last-sequence-number", &self.last_sequence_number)?;
        }
        map.serialize_entry("last-updated-ms", &self.last_updated_ms)?;
        map.serialize_entry("last-column-id", &self.last_column_id)?;
        map.serialize_entry("current-schema-id", &self.current_schema_id())?;
        map.serialize_entry("schemas", &texts(&self.schemas))?;
        map.serialize_entry("default-spec-id", &self.default_partition_spec_id())?;
        map.serialize_entry("partition-specs", &texts(&self.specs))?;
        map.serialize_entry("last-partition-id", &self.last_partition_id)?;
        map.serialize_entry("default-sort-order-id", &self.default_sort_order_id())?;
        map.serialize_entry("sort-orders", &texts(&self.orders))?;
        map.serialize_entry("properties", &BTreeMap::from_iter(&self.properties))?;
        if version >= FormatVersion::V3 {
            map.serialize_entry("current-snapshot-id", &self.current_snapshot_id())?;
            map.serialize_entry("next-row-id", &self.next_row_id)?;
        } else {
            let current = self.current_snapshot_id().unwrap_or(NO_SNAPSHOT);
            map.serialize_entry("current-snapshot-id", &current)?;
        }
        let refs = self.refs.iter().map(|(name, reference)| (name, &*reference.json));
        map.serialize_entry("refs", &BTreeMap::from_iter(refs))?;
        map.serialize_entry("snapshots", &Vec::from_iter(self.snapshots().map(|it| &it.json)))?;
        map.serialize_entry("statistics", &texts(&self.statistics))?;
        map.serialize_entry("partition-statistics", &texts(&self.partition_statistics))?;
        map.serialize_entry("snapshot-log", &self.snapshot_log)?;
        map.serialize_entry("metadata-log", &self.metadata_log)?;
        for (name, json) in &self.other {
            map.serialize_entry(name, &**json)?;
        }
        map.end()
    }
}
