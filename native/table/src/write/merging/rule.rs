//! The layout of a change log: the table's columns, and one that says what each row does.

use std::sync::Arc;

use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, StructType, Type};
use serde::{Deserialize, Serialize};

use frazil_base::error::Result;
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "merge rule", magic: *b"FZMR", version: 1 };

/// The field id of the rule's column. Iceberg keeps the highest 200 ids from tables.
const RULE_ID: i32 = i32::MAX - 199;

/// What a change does to its key's row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Effect {
    /// Sets its columns, except those that the rule keeps.
    Set,
    /// Sets the columns in which the change has no null.
    SetPresent,
    /// Adds the row if the key has none.
    SetIfNew,
    Delete,
    /// An `UPDATE_BEFORE`, which deletes unless the key is set again.
    Retract,
}

/// How to apply one change. Each row carries all of it, so that a log needs no job's options: the
/// job that commits it may have been restored with others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) effect: Effect,
    /// The field ids of the columns that keep their old values.
    pub(crate) kept: Vec<i32>,
    /// The highest field id that the writer knew. Later columns keep their old values too.
    pub(crate) last_id: i32,
    /// The field id of the `upsert-version-column`.
    pub(crate) version: Option<i32>,
    /// Whether the write is in `index` mode.
    pub(crate) deletes_by_position: bool,
}

impl Rule {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        FORMAT.decode(bytes)
    }
}

/// The columns of a change log for a table's `fields`. All are optional, since a delete has little
/// more than its key.
pub(crate) fn log_fields(fields: &[NestedFieldRef]) -> Vec<NestedFieldRef> {
    let rule = NestedField::required(RULE_ID, "_frazil_merge_rule", PrimitiveType::Binary.into());
    fields.iter().map(optional).chain([rule.into()]).collect()
}

fn optional(field: &NestedFieldRef) -> NestedFieldRef {
    let field_type = match &*field.field_type {
        Type::Struct(inner) => {
            Box::new(StructType::new(inner.fields().iter().map(optional).collect()).into())
        }
        _ => field.field_type.clone(),
    };
    Arc::new(NestedField { required: false, field_type, ..field.as_ref().clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let rule = Rule {
            effect: Effect::SetPresent,
            kept: vec![3],
            last_id: 5,
            version: Some(2),
            deletes_by_position: true,
        };
        let bytes = b"FZMR\x01\x01\x01\x06\x0a\x01\x04\x01\xd1\xe6\xaf\x5a";
        assert_eq!(Rule::from_bytes(bytes).unwrap(), rule);
    }
}
