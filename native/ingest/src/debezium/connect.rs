//! The schema part of a change event.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::avro::{Node, Schema, Shape};
use crate::records::{Column, Encoding, Json};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail, err};

/// Kafka Connect's description of a value.
#[derive(Default, Deserialize)]
struct Connect {
    #[serde(rename = "type")]
    ty: String,
    #[serde(default)]
    field: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    #[serde(default)]
    fields: Vec<Connect>,
    items: Option<Box<Connect>>,
    keys: Option<Box<Connect>>,
    values: Option<Box<Connect>>,
}

/// The columns that an envelope's schema part gives its rows.
pub(crate) fn of_schema(schema: Json) -> Result<Vec<Column>> {
    let envelope: Connect = serde_json::from_str(schema.raw())
        .map_err(|e| err!(InvalidData, "cannot read the event's `schema`: {e}"))?;
    envelope.row_columns()
}

/// The same for an envelope's Avro schema, in which Kafka Connect's converter has noted its types.
pub(crate) fn of_avro(schema: &Schema) -> Result<Vec<Column>> {
    Connect::of_avro("", &schema.0).row_columns()
}

impl Connect {
    fn row_columns(&self) -> Result<Vec<Column>> {
        let row = self.fields.iter().find(|part| part.field == "after" && !part.fields.is_empty());
        let row = row.ok_or_else(|| err!(InvalidData, "the event's `schema` lacks `after`"))?;
        row.fields.iter().map(|field| field.column(&field.field)).collect()
    }

    fn of_avro(field: &str, node: &Node) -> Self {
        let (node, optional) = node.without_null();
        let part = |node: &Node| Some(Box::new(Self::of_avro("", node)));
        let mut connect = Self {
            field: field.into(),
            name: node.connect_name.clone(),
            optional,
            parameters: node.connect_parameters.clone(),
            ..Self::default()
        };
        let ty = match &node.shape {
            Shape::Null => "null",
            Shape::Union(..) => "union",
            Shape::Boolean => "boolean",
            Shape::Int => "int32",
            Shape::Long => "int64",
            Shape::Float => "float",
            Shape::Double => "double",
            Shape::Bytes | Shape::Fixed(_) => "bytes",
            Shape::String | Shape::Enum(_) => "string",
            Shape::Map(value) => {
                (connect.keys, connect.values) = (part(&Shape::String.into()), part(value));
                "map"
            }
            Shape::Array(item) => match &item.shape {
                Shape::Record(pair) if item.is_map_entry && pair.len() == 2 => {
                    (connect.keys, connect.values) = (part(&pair[0].1), part(&pair[1].1));
                    "map"
                }
                _ => {
                    connect.items = part(item);
                    "array"
                }
            },
            Shape::Record(fields) => {
                connect.fields.extend(fields.iter().map(|(name, node)| Self::of_avro(name, node)));
                "struct"
            }
        };
        Self { ty: ty.into(), ..connect }
    }
    fn column(&self, name: &str) -> Result<Column> {
        use Encoding::{Plain, Ticks};
        let part = |part: &Option<Box<Self>>, role| match part {
            Some(part) => part.column(role),
            None => bail!(InvalidData, "the event's `schema` gives `{name}` no {role}"),
        };
        let logical = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        let logical = logical.iter().find_map(|package| self.name.strip_prefix(package));
        let mut children = Vec::new();
        let (ty, encoding) = match (logical.unwrap_or_default(), &*self.ty) {
            ("Date" | "IsoDate", _) => (Kind::Date.into(), Plain),
            ("Time" | "IsoTime", _) => (Kind::Time.into(), Ticks(1_000_000)),
            ("MicroTime", _) => (Kind::Time.into(), Ticks(1000)),
            ("NanoTime", _) => (Kind::Time.into(), Ticks(1)),
            ("Timestamp" | "IsoTimestamp", _) => (Kind::Timestamp.into(), Ticks(1_000_000)),
            ("MicroTimestamp", _) => (Kind::Timestamp.into(), Ticks(1000)),
            ("NanoTimestamp", _) => (Kind::TimestampNs.into(), Ticks(1)),
            ("ZonedTimestamp", _) => (Kind::Timestamptz.into(), Plain),
            ("VariableScaleDecimal", _) => (Kind::String.into(), Encoding::VariableScale),
            ("Decimal", _) => self.decimal(),
            (_, "boolean") => (Kind::Boolean.into(), Plain),
            (_, "int8" | "int16" | "int32") => (Kind::Int.into(), Plain),
            (_, "int64") => (Kind::Long.into(), Plain),
            (_, "float" | "float32") => (Kind::Float.into(), Plain),
            (_, "double" | "float64") => (Kind::Double.into(), Plain),
            (_, "string") => (Kind::String.into(), Plain),
            (_, "bytes") => (Kind::Binary.into(), Plain),
            (_, "array") => {
                children.push(part(&self.items, "element")?);
                (Kind::List.into(), Plain)
            }
            (_, "map") => {
                children.extend([part(&self.keys, "key")?, part(&self.values, "value")?]);
                children[0].field.nullable = false;
                (Kind::Map.into(), Plain)
            }
            (_, "struct") if !self.fields.is_empty() => {
                let fields = self.fields.iter().map(|field| field.column(&field.field));
                children = fields.collect::<Result<_>>()?;
                (Kind::Struct.into(), Plain)
            }
            (_, other) => bail!(InvalidData, "the column `{name}` has the unknown type '{other}'"),
        };
        Ok(Column::new(Field::new(name, ty, self.optional), encoding, children))
    }

    fn decimal(&self) -> (Type, Encoding) {
        let number = |key| self.parameters.get(key).and_then(|text: &String| text.parse().ok());
        let scale: i32 = number("scale").unwrap_or(0);
        let size = number("connect.decimal.precision").unwrap_or(38).saturating_sub(scale.min(0));
        let (size, stored) = (size.max(scale).clamp(1, 38) as u32, scale.clamp(0, 38) as u32);
        (Type { size, scale: stored, ..Kind::Decimal.into() }, Encoding::Unscaled(scale))
    }
}
