//! Default values in storage form.

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use arrow_select::concat::concat;
use iceberg::spec::{Literal, NestedField, PrimitiveLiteral, Type};

use crate::columns::{new_list, new_struct, single, storage_type};
use crate::error::{Result, bail};
use crate::value::Value;

/// Picks a field's write default or its initial default.
type Pick = fn(&NestedField) -> &Option<Literal>;

/// An array whose one row is the literal, or null. `pick` fills in the fields of a struct.
pub fn array(literal: Option<&Literal>, ty: &Type, pick: Pick) -> Result<ArrayRef> {
    let nulls = literal.is_none().then(|| NullBuffer::new_null(1));
    let list = |elements: ArrayRef| {
        new_list(OffsetBuffer::from_lengths([elements.len()]), elements, nulls.clone())
    };
    match (ty, literal) {
        (Type::Primitive(ty), None) => Ok(new_null_array(&storage_type(ty), 1)),
        (Type::Primitive(ty), Some(Literal::Primitive(literal))) => Ok(single(value(literal)?, ty)),
        (Type::Variant(_), None) => {
            new_struct(vec![new_null_array(&DataType::Binary, 1); 2], nulls)
        }
        (Type::Struct(ty), None | Some(Literal::Struct(_))) => {
            let given = match literal {
                Some(Literal::Struct(values)) => values.fields(),
                _ => &[],
            };
            let fields = ty.fields().iter().enumerate().map(|(at, field)| {
                let value = given.get(at).and_then(Option::as_ref).or(pick(field).as_ref());
                if value.is_none() && field.required && literal.is_some() {
                    bail!(
                        InvalidArgument,
                        "the required field `{}` of a default has no value",
                        field.name
                    );
                }
                array(value, &field.field_type, pick)
            });
            new_struct(fields.collect::<Result<_>>()?, nulls)
        }
        (Type::List(ty), None) => list(many([], &ty.element_field.field_type, pick)?),
        (Type::List(ty), Some(Literal::List(elements))) => {
            list(many(elements.clone(), &ty.element_field.field_type, pick)?)
        }
        (Type::Map(ty), None | Some(Literal::Map(_))) => {
            let (keys, values): (Vec<_>, Vec<_>) = match literal.cloned() {
                Some(Literal::Map(entries)) => {
                    entries.into_iter().map(|(key, value)| (Some(key), value)).unzip()
                }
                _ => Default::default(),
            };
            let entries = vec![
                many(keys, &ty.key_field.field_type, pick)?,
                many(values, &ty.value_field.field_type, pick)?,
            ];
            list(new_struct(entries, None)?)
        }
        (_, Some(literal)) => bail!(Unsupported, "{literal:?} cannot be the default of a {ty}"),
    }
}

fn many(
    literals: impl IntoIterator<Item = Option<Literal>>,
    ty: &Type,
    pick: Pick,
) -> Result<ArrayRef> {
    let mut arrays = vec![array(None, ty, pick)?.slice(0, 0)];
    for literal in literals {
        arrays.push(array(literal.as_ref(), ty, pick)?);
    }
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn value(literal: &PrimitiveLiteral) -> Result<Value> {
    Ok(match literal {
        PrimitiveLiteral::Boolean(v) => Value::Bool(*v),
        PrimitiveLiteral::Int(v) => Value::Int(*v),
        PrimitiveLiteral::Long(v) => Value::Long(*v),
        PrimitiveLiteral::Float(v) => Value::Float(v.0),
        PrimitiveLiteral::Double(v) => Value::Double(v.0),
        PrimitiveLiteral::String(v) => Value::Bytes(v.clone().into()),
        PrimitiveLiteral::Binary(v) => Value::Bytes(v.clone()),
        PrimitiveLiteral::Int128(v) => Value::Decimal(*v),
        PrimitiveLiteral::UInt128(v) => Value::Bytes(v.to_be_bytes().into()),
        other => bail!(Unsupported, "{other:?} cannot be a default"),
    })
}
