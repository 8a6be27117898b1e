//! The columns that an Avro schema gives a table.

use super::schema::{Logical, Node, Schema, Shape};
use crate::records::{Column, Encoding};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};

/// The columns of a schema that is a record. A field that can hold no value has none.
pub(crate) fn columns_of(schema: &Schema) -> Result<Vec<Column>> {
    match &schema.0.without_null().0.shape {
        Shape::Record(fields) => Ok(of_fields(fields)),
        _ => bail!(InvalidData, "the message's schema is no record, so it has no columns"),
    }
}

/// The name of the field that holds a union's branch. The null branch is not counted.
pub(super) fn member_name(branches: &[Node], index: usize) -> String {
    format!("member{}", branches[..index].iter().filter(|branch| !branch.is_null()).count())
}

fn of_fields(fields: &[(String, Node)]) -> Vec<Column> {
    fields.iter().filter_map(|(name, node)| column(name, node)).collect()
}

fn optional(mut column: Column, is_optional: bool) -> Column {
    column.field.nullable |= is_optional;
    column
}

fn column(name: &str, node: &Node) -> Option<Column> {
    let mut children = Vec::new();
    let ty: Type = match (node.logical, &node.shape) {
        (Logical::Date, _) => Kind::Date.into(),
        (Logical::Time(kind, _), _) => kind.into(),
        // Kafka Connect gives the precision 64 to a decimal that states none.
        (Logical::Decimal { precision, scale }, _) => {
            Type { size: precision.min(38), scale: scale.min(38), ..Kind::Decimal.into() }
        }
        (_, Shape::Null | Shape::Fixed(0)) => return None,
        (_, Shape::Boolean) => Kind::Boolean.into(),
        (_, Shape::Int) => Kind::Int.into(),
        (_, Shape::Long) => Kind::Long.into(),
        (_, Shape::Float) => Kind::Float.into(),
        (_, Shape::Double) => Kind::Double.into(),
        (_, Shape::Bytes) => Kind::Binary.into(),
        (_, Shape::String | Shape::Enum(_)) => Kind::String.into(),
        (_, Shape::Fixed(size)) => Type { size: u32::try_from(*size).ok()?, ..Kind::Fixed.into() },
        (_, Shape::Array(item)) => {
            children.push(column("element", item)?);
            Kind::List.into()
        }
        (_, Shape::Map(value)) => {
            children.extend([column("key", &Shape::String.into())?, column("value", value)?]);
            Kind::Map.into()
        }
        (_, Shape::Record(fields)) => {
            children = Some(of_fields(fields)).filter(|fields| !fields.is_empty())?;
            Kind::Struct.into()
        }
        (_, Shape::Union(branches, true)) => {
            let is_wide = |branch: &&Node| matches!(branch.shape, Shape::Long | Shape::Double);
            let widest = branches.iter().find(is_wide).unwrap_or(node.without_null().0);
            let has_values = branches.iter().any(|branch| !branch.is_null());
            return Some(optional(
                has_values.then(|| column(name, widest))??,
                node.without_null().1,
            ));
        }
        (_, Shape::Union(branches, false)) => {
            let member = |(index, branch)| column(&member_name(branches, index), branch);
            let members = branches.iter().enumerate().filter_map(member);
            children.extend(members.map(|member| optional(member, true)));
            children.first().map(|_| Kind::Struct.into())?
        }
    };
    Some(Column::new(Field::new(name, ty, node.without_null().1), Encoding::Plain, children))
}
