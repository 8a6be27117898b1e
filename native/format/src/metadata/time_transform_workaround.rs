//! The `iceberg` crate's builder refuses a spec with two time transforms of one column, as a table
//! has after `ADD PARTITION FIELD hour(at)` beside `day(at)`. So it is shown buckets in their place.

use iceberg::TableUpdate;
use iceberg::spec::{TableMetadata, Transform};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use frazil_base::error::{Result, err};

/// No spec has so many buckets, since the number is a signed 32-bit one.
const PAIRS: [[&str; 2]; 4] = [
    ["year", "bucket[4000000001]"],
    ["month", "bucket[4000000002]"],
    ["day", "bucket[4000000003]"],
    ["hour", "bucket[4000000004]"],
];

pub(super) fn is_needed(metadata: &TableMetadata, updates: &[TableUpdate]) -> bool {
    let repeats = |fields: Vec<(i32, Transform)>| {
        let is_time = |transform: &Transform| PAIRS.iter().any(|p| p[0] == transform.to_string());
        let mut seen = std::collections::HashSet::new();
        fields.iter().any(|(source, transform)| is_time(transform) && !seen.insert(source))
    };
    let current = metadata.default_partition_spec().fields().iter();
    repeats(current.map(|field| (field.source_id, field.transform)).collect())
        || updates.iter().any(|update| {
            matches!(update, TableUpdate::AddSpec { spec }
                if repeats(spec.fields().iter().map(|f| (f.source_id, f.transform)).collect()))
        })
}

/// Exchanges time transforms and their stand-ins, in metadata or in an update.
pub(super) fn swap<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    let swap_in = |spec: &mut Value| {
        for field in spec["fields"].as_array_mut().into_iter().flatten() {
            let other = |[a, b]: [&'static str; 2]| {
                [(a, b), (b, a)].into_iter().find(|(from, _)| field["transform"] == *from)
            };
            if let Some((_, to)) = PAIRS.into_iter().find_map(other) {
                field["transform"] = to.into();
            }
        }
    };
    let swapped = serde_json::to_value(value).and_then(|mut json| {
        json.get_mut("spec").into_iter().for_each(swap_in);
        let specs = json.get_mut("partition-specs").and_then(Value::as_array_mut);
        specs.into_iter().flatten().for_each(swap_in);
        serde_json::from_value(json)
    });
    swapped.map_err(|e| err!(Internal, "cannot rewrite a partition spec: {e}"))
}
