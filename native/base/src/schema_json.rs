//! Schemas as the table spec's JSON.
//!
//! The `iceberg` crate can print them too, but it panics on a default with a zone that lies before
//! 1970 and has a fraction of a second. So whatever prints a table's schema or fields comes here.

use iceberg::spec::{Literal, NestedField, NestedFieldRef, PrimitiveType, Schema, Type};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A schema with its id and its identifier fields.
pub fn of(schema: &Schema) -> Value {
    let mut json = of_struct(schema.as_struct().fields());
    json["schema-id"] = schema.schema_id().into();
    let mut keys = Vec::from_iter(schema.identifier_field_ids());
    keys.sort_unstable();
    if !keys.is_empty() {
        json["identifier-field-ids"] = keys.into();
    }
    json
}

/// For serde's `serialize_with`.
pub fn schema<S: Serializer>(schema: &Schema, to: S) -> Result<S::Ok, S::Error> {
    of(schema).serialize(to)
}

/// For serde's `serialize_with`.
pub fn fields<S: Serializer>(fields: &[NestedFieldRef], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(fields.iter().map(|field| of_field(field)))
}

fn of_struct(fields: &[NestedFieldRef]) -> Value {
    let mut json = json!({"type": "struct"});
    json["fields"] = fields.iter().map(|field| of_field(field)).collect();
    json
}

fn of_field(field: &NestedField) -> Value {
    let mut json = json!({"id": field.id, "name": field.name, "required": field.required});
    json["type"] = of_type(&field.field_type);
    let optional = [
        ("doc", field.doc.clone().map(Value::from)),
        (
            "initial-default",
            field.initial_default.as_ref().map(|it| literal(it, &field.field_type)),
        ),
        ("write-default", field.write_default.as_ref().map(|it| literal(it, &field.field_type))),
    ];
    for (name, value) in optional {
        if let Some(value) = value {
            json[name] = value;
        }
    }
    json
}

fn of_type(ty: &Type) -> Value {
    let with_parts = |kind: &str, parts: &[(&str, &NestedField)]| {
        let mut json = json!({"type": kind});
        for (role, part) in parts {
            json[role] = of_type(&part.field_type);
            json[format!("{role}-id")] = part.id.into();
            if *role != "key" {
                json[format!("{role}-required")] = part.required.into();
            }
        }
        json
    };
    match ty {
        Type::Struct(ty) => of_struct(ty.fields()),
        Type::List(ty) => with_parts("list", &[("element", &ty.element_field)]),
        Type::Map(ty) => with_parts("map", &[("key", &ty.key_field), ("value", &ty.value_field)]),
        other => json!(other),
    }
}

pub(crate) fn literal(value: &Literal, ty: &Type) -> Value {
    let print = |ty: &Type| value.clone().try_into_json(ty).unwrap_or_default();
    let local = match ty {
        Type::Primitive(PrimitiveType::Timestamptz) => PrimitiveType::Timestamp,
        Type::Primitive(PrimitiveType::TimestamptzNs) => PrimitiveType::TimestampNs,
        other => return print(other),
    };
    format!("{}+00:00", print(&local.into()).as_str().unwrap_or_default()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_printed_as_it_was_read() -> serde_json::Result<()> {
        let early = |id, ty, time| {
            json!({"id": id, "name": ty, "required": false, "type": ty, "doc": "d",
                "initial-default": time, "write-default": time})
        };
        let inner = json!({"type": "struct", "fields": [
            early(6, "timestamptz", "1969-12-31T23:59:59.500+00:00"),
            early(7, "timestamptz_ns", "1901-01-01T00:00:00.000000001+00:00"),
        ]});
        let list =
            json!({"type": "list", "element-id": 5, "element-required": true, "element": inner});
        let map = json!({"type": "map", "key-id": 3, "key": "string", "value-id": 4,
            "value-required": false, "value": list});
        let text = json!({"type": "struct", "schema-id": 3, "identifier-field-ids": [1], "fields": [
            {"id": 1, "name": "id", "required": true, "type": "decimal(9, 2)"},
            {"id": 2, "name": "all", "required": false, "type": map},
        ]});
        let schema: Schema = serde_json::from_value(text.clone())?;
        assert_eq!(of(&schema)["fields"][1], text["fields"][1]);
        assert_eq!(serde_json::from_value::<Schema>(of(&schema))?, schema);
        Ok(())
    }
}
