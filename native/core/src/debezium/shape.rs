//! The columns of a table's events: from their schema part, or else from the table and the values.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::json::{Json, Members};
use crate::error::{bail, err};
use crate::schema::position_of;
use crate::{Field, Kind, Result, Type};

const MAX_DEPTH: usize = 32;
const MAX_COLUMNS: usize = 10_000;

/// What a value's JSON means, where its type does not say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    Plain,
    /// A number that counts this many nanoseconds.
    Ticks(i64),
    /// A string is an unscaled decimal in Base64, of this scale.
    Unscaled(i32),
    /// An object with a `scale` and such a `value`. It is stored as text, which holds any.
    VariableScale,
}

/// A field, less the children of its type, which are here.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Column {
    pub(super) field: Field,
    pub(super) encoding: Encoding,
    pub(super) children: Vec<Column>,
}

/// Kafka Connect's description of a value.
#[derive(Deserialize)]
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
pub(super) fn of_schema(schema: Json) -> Result<Vec<Column>> {
    let envelope: Connect = serde_json::from_str(schema.raw())
        .map_err(|e| err!(InvalidData, "cannot read the event's `schema`: {e}"))?;
    let row = envelope.fields.iter().find(|part| part.field == "after" && !part.fields.is_empty());
    let row = row.ok_or_else(|| err!(InvalidData, "the event's `schema` lacks `after`"))?;
    row.fields.iter().map(|field| field.column(&field.field)).collect()
}

impl Connect {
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
        Ok(Column { field: Field::new(name, ty, self.optional), encoding, children })
    }

    fn decimal(&self) -> (Type, Encoding) {
        let number = |key| self.parameters.get(key).and_then(|text: &String| text.parse().ok());
        let scale: i32 = number("scale").unwrap_or(0);
        let size = number("connect.decimal.precision").unwrap_or(38).saturating_sub(scale.min(0));
        let (size, stored) = (size.max(scale).clamp(1, 38) as u32, scale.clamp(0, 38) as u32);
        (Type { size, scale: stored, ..Kind::Decimal.into() }, Encoding::Unscaled(scale))
    }
}

impl Column {
    /// A column of the table. A number in a column of times counts `unit`, if that is known.
    pub(super) fn of(field: &Field, unit: Option<i64>) -> Self {
        let ty = match field.ty.kind {
            Kind::Uuid => Kind::String.into(),
            _ => Type { children: Vec::new(), ..field.ty.clone() },
        };
        Self {
            field: Field::new(&field.name, ty, field.nullable),
            encoding: unit.map_or(Encoding::Plain, Encoding::Ticks),
            children: field.ty.children.iter().map(|child| Self::of(child, unit)).collect(),
        }
    }

    pub(super) fn to_field(&self) -> Field {
        let mut field = self.field.clone();
        field.ty.children = self.children.iter().map(Self::to_field).collect();
        field
    }
}

/// Adds those of `others` that are missing, nested ones too.
pub(super) fn unite(columns: &mut Vec<Column>, others: &[Column]) {
    for other in others {
        match position_of(&other.field.name, columns.iter().map(|column| &*column.field.name)) {
            None => columns.push(other.clone()),
            Some(at) if columns[at].field.ty.kind == other.field.ty.kind => {
                unite(&mut columns[at].children, &other.children)
            }
            Some(_) => {}
        }
    }
}

/// Adds a column for each member that has none, unless its value tells no type.
pub(super) fn grow(columns: &mut Vec<Column>, members: &Members, depth: usize) -> Result<()> {
    for (name, value) in &members.0 {
        match position_of(name, columns.iter().map(|column| &*column.field.name)) {
            Some(at) => grow_inside(&mut columns[at], *value, depth)?,
            None => columns.extend(infer(name, *value, depth)?),
        }
        if columns.len() > MAX_COLUMNS {
            bail!(InvalidData, "the event has more than {MAX_COLUMNS} columns");
        }
    }
    Ok(())
}

/// A value of the wrong type is left for its column to refuse.
fn grow_inside(column: &mut Column, value: Json, depth: usize) -> Result<()> {
    let inside = match (column.field.ty.kind, value.raw().as_bytes()[0]) {
        (Kind::Struct, b'{') => return grow(&mut column.children, &value.object()?, depth + 1),
        (Kind::List, b'[') => value.array()?,
        (Kind::Map, b'{') => value.object()?.0.into_iter().map(|(_, value)| value).collect(),
        _ => return Ok(()),
    };
    let last = column.children.last_mut();
    last.map_or(Ok(()), |last| inside.into_iter().try_for_each(|v| grow_inside(last, v, depth + 1)))
}

/// Whether a value is null, or holds only such values.
pub(super) fn is_void(value: Json) -> bool {
    matches!(infer("", value, 0), Ok(None))
}

fn infer(name: &str, value: Json, depth: usize) -> Result<Option<Column>> {
    if depth > MAX_DEPTH {
        bail!(InvalidData, "the event is nested more than {MAX_DEPTH} levels deep");
    }
    let mut children = Vec::new();
    let kind = match value.raw().as_bytes()[0] {
        b'n' => return Ok(None),
        b't' | b'f' => Kind::Boolean,
        b'"' => Kind::String,
        b'{' => grow(&mut children, &value.object()?, depth + 1).map(|()| Kind::Struct)?,
        b'[' => {
            for element in value.array()? {
                match children.first_mut() {
                    None => children.extend(infer("element", element, depth + 1)?),
                    Some(first) => grow_inside(first, element, depth + 1)?,
                }
            }
            Kind::List
        }
        _ if value.raw().contains(['.', 'e', 'E']) => Kind::Double,
        _ => Kind::Long,
    };
    let is_void = matches!(kind, Kind::Struct | Kind::List) && children.is_empty();
    let column =
        Column { field: Field::new(name, kind, true), encoding: Encoding::Plain, children };
    Ok((!is_void).then_some(column))
}
