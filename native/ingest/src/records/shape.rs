//! The columns of JSON records, and how they grow with the values.

use super::json::{Json, Members};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};
use frazil_base::schema::{MAX_DEPTH, position_of};

pub(crate) const MAX_COLUMNS: usize = 10_000;

/// What a value's JSON means, where its type does not say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Plain,
    /// A number is a count of units of this many nanoseconds.
    Ticks(i64),
    /// A string is an unscaled decimal in Base64, of this scale.
    Unscaled(i32),
    /// An object with a `scale` and an unscaled `value`. It is stored as text, which fits any
    /// scale.
    VariableScale,
}

/// A field and its encoding. Nested fields are in `children`, and not in the field's type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub(crate) field: Field,
    pub(crate) encoding: Encoding,
    pub(crate) children: Vec<Column>,
}

impl Column {
    /// Wraps a column of the table. `unit` is the nanoseconds per unit of numeric times, if known.
    pub(crate) fn of(field: &Field, unit: Option<i64>) -> Self {
        let ty = Type { children: Vec::new(), ..field.ty.clone() };
        Self {
            field: Field::new(&field.name, ty, field.nullable),
            encoding: unit.map_or(Encoding::Plain, Encoding::Ticks),
            children: field.ty.children.iter().map(|child| Self::of(child, unit)).collect(),
        }
    }

    pub(crate) fn to_field(&self) -> Field {
        let mut field = self.field.clone();
        field.ty.children = self.children.iter().map(Self::to_field).collect();
        field
    }
}

/// Adds the columns of `others` that `columns` lacks, nested ones too.
pub(crate) fn unite(columns: &mut Vec<Column>, others: &[Column]) {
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
pub(crate) fn grow(columns: &mut Vec<Column>, members: &Members, depth: usize) -> Result<()> {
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

/// Adds a value's new nested fields to its column. A value of the wrong type is ignored here, and
/// refused when it is appended.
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
pub(crate) fn is_void(value: Json) -> bool {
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
