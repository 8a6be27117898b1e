//! Evolves a schema, without loss, so that it accepts an input's columns. They are matched by name.

use std::sync::Arc;

use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, Schema, StructType, Type as TableType,
};

use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail, err};
use frazil_base::schema::Names;

struct Merger<'a> {
    last_id: i32,
    /// The fields that stay required: keys, and the structs around them.
    keys: &'a [i32],
}

/// The evolved schema, or none if `schema` accepts the input as it is. New fields get ids after
/// `last_id`.
pub fn evolve(
    schema: &Schema,
    last_id: i32,
    input: &[Field],
    keys: &[i32],
) -> Result<Option<Schema>> {
    let old = schema.as_struct().fields();
    let paths = keys.iter().copied().chain(schema.identifier_field_ids());
    let paths = paths.filter_map(|id| frazil_base::schema::path_to(old, id));
    let keys: Vec<_> = paths.flatten().map(|(_, field)| field.id).collect();
    let fields = Merger { last_id, keys: &keys }.fields(old, input, "").map_err(|error| {
        let stored: Vec<_> = old.iter().map(|field| Field::of(field)).collect();
        err!(InvalidArgument, "{error}\n  table: {}\n  input: {}", show(&stored), show(input))
    })?;
    if fields == old {
        return Ok(None);
    }
    let builder = Schema::builder().with_schema_id(schema.schema_id() + 1).with_fields(fields);
    let built = builder.with_identifier_field_ids(schema.identifier_field_ids()).build();
    built.map(Some).map_err(|e| err!(InvalidArgument, "{}", e.message()))
}

fn show(fields: &[Field]) -> String {
    let each = fields.iter().map(|Field { name, ty, nullable, .. }| {
        let inside = if ty.children.is_empty() {
            String::new()
        } else {
            format!("<{}>", show(&ty.children))
        };
        format!("{name} {ty}{inside}{}", if *nullable { "" } else { " not null" })
    });
    each.collect::<Vec<_>>().join(", ")
}

impl Merger<'_> {
    fn fields(
        &mut self,
        old: &[NestedFieldRef],
        input: &[Field],
        parent: &str,
    ) -> Result<Vec<NestedFieldRef>> {
        let unfilled = |field: &NestedFieldRef| {
            let required =
                field.required && (field.write_default.is_some() || self.keys.contains(&field.id));
            Arc::new(NestedField { required, ..field.as_ref().clone() })
        };
        let mut fields: Vec<_> = old.iter().map(unfilled).collect();
        let names = Names::new(old.iter().map(|field| field.name.as_str()));
        for column in input {
            match names.position(&column.name) {
                Some(at) => fields[at] = self.field(&old[at], column, parent)?,
                // A new column is optional, since existing rows lack it.
                None => fields
                    .push(Field { nullable: true, ..column.clone() }.with_ids(&mut self.last_id)?),
            }
        }
        Ok(fields)
    }

    fn field(&mut self, old: &NestedField, input: &Field, parent: &str) -> Result<NestedFieldRef> {
        let name = format!("{parent}{}", old.name);
        let inside = format!("{name}.");
        let ty = match (input.ty.kind, &input.ty.children[..], old.field_type.as_ref()) {
            (Kind::Struct, fields, TableType::Struct(stored)) => {
                StructType::new(self.fields(stored.fields(), fields, &inside)?).into()
            }
            (Kind::List, [element], TableType::List(list)) => {
                ListType::new(self.field(&list.element_field, element, &inside)?).into()
            }
            (Kind::Map, [key, value], TableType::Map(map)) => {
                let key = self.field(&map.key_field, key, &inside)?;
                // New fields would change which keys are equal.
                if key.field_type.is_nested() && key != map.key_field {
                    bail!(InvalidArgument, "the keys of the map `{name}` cannot change");
                }
                MapType::new(key, self.field(&map.value_field, value, &inside)?).into()
            }
            (.., stored) => match wider(&input.ty, Type::of(stored)) {
                Some(ty) => *Field::new(&name, ty, true).with_ids(&mut 0)?.field_type.clone(),
                None => bail!(
                    InvalidArgument,
                    "the column `{name}` cannot take {} without loss, being {}",
                    input.ty,
                    Type::of(stored)
                ),
            },
        };
        let required = old.required && (!input.nullable || self.keys.contains(&old.id));
        let widen = |default: &Option<_>| default.clone().map(|value| widened(value, &ty));
        Ok(Arc::new(NestedField {
            required,
            initial_default: widen(&old.initial_default),
            write_default: widen(&old.write_default),
            field_type: Box::new(ty),
            ..old.clone()
        }))
    }
}

/// The type that the spec lets `stored` become, and that holds every value of `input`.
fn wider(input: &Type, stored: Type) -> Option<Type> {
    match (input.kind, stored.kind) {
        (Kind::Long, Kind::Int) | (Kind::Double, Kind::Float) => Some(input.clone()),
        (Kind::Decimal, Kind::Decimal) => {
            let size = stored.size.max(input.size + stored.scale.checked_sub(input.scale)?);
            (size <= 38).then_some(Type { size, ..stored })
        }
        _ => input.fits(&stored).then_some(stored),
    }
}

pub(super) fn widened(default: iceberg::spec::Literal, ty: &TableType) -> iceberg::spec::Literal {
    use iceberg::spec::{Literal, PrimitiveLiteral as L, PrimitiveType as P};
    match (&default, ty.as_primitive_type()) {
        (Literal::Primitive(L::Int(value)), Some(P::Long)) => Literal::long(*value),
        (Literal::Primitive(L::Float(value)), Some(P::Double)) => Literal::double(value.0),
        _ => default,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn required(name: &str, ty: impl Into<Type>) -> Field {
        Field::new(name, ty, false)
    }

    fn nested(kind: Kind, children: &[Field]) -> Field {
        required("n", Type { children: children.into(), ..kind.into() })
    }

    fn schema(columns: &[Field]) -> Schema {
        let mut last_id = 0;
        let fields = columns.iter().map(|column| column.with_ids(&mut last_id).unwrap());
        Schema::builder().with_fields(fields).build().unwrap()
    }

    #[test]
    fn a_type_widens_only_without_loss() {
        let decimal = |size, scale| Type { size, scale, ..Kind::Decimal.into() };
        for (stored, input, expected) in [
            (Kind::Int.into(), Kind::Long.into(), Some(Kind::Long.into())),
            (Kind::Long.into(), Kind::Int.into(), Some(Kind::Long.into())),
            (Kind::Float.into(), Kind::Double.into(), Some(Kind::Double.into())),
            (Kind::Double.into(), Kind::Long.into(), None),
            (Kind::Timestamp.into(), Kind::Timestamptz.into(), None),
            (decimal(9, 2), decimal(5, 1), Some(decimal(9, 2))),
            (decimal(9, 2), decimal(9, 0), Some(decimal(11, 2))),
            (decimal(9, 2), decimal(9, 3), None),
            (decimal(9, 2), decimal(37, 0), None),
        ] {
            assert_eq!(wider(&input, stored.clone()), expected, "{input} into {stored}");
        }
    }

    #[test]
    fn a_schema_changes_no_more_than_the_input_needs() {
        let [a, b] = ["a", "b"].map(|name| required(name, Kind::Int));
        let (a, b) = (|| a.clone(), || b.clone());
        let list = |kind: Kind| nested(Kind::List, &[required("element", kind)]);
        for (stored, keys, input, expected) in [
            (vec![a(), b()], vec![], vec![b(), required("A", Kind::Int)], None),
            (vec![a()], vec![], vec![b(), a()], Some("a int not null, b int")),
            (vec![a(), b()], vec![], vec![a().optional()], Some("a int, b int")),
            (vec![a(), b()], vec![1, 2], vec![a().optional()], None),
            (
                vec![nested(Kind::Struct, &[a()])],
                vec![2],
                vec![nested(Kind::Struct, &[b()]).optional()],
                Some("n struct<a int not null, b int> not null"),
            ),
            (
                vec![list(Kind::Int)],
                vec![],
                vec![list(Kind::Long)],
                Some("n list<element long not null> not null"),
            ),
        ] {
            let evolved = evolve(&schema(&stored), 9, &input, &keys).unwrap().map(|schema| {
                show(&Vec::from_iter(schema.as_struct().fields().iter().map(|it| Field::of(it))))
            });
            assert_eq!(evolved.as_deref(), expected, "{}", show(&input));
        }
        let evolved = evolve(&schema(&[a()]), 9, &[b(), a()], &[]).unwrap().unwrap();
        assert_eq!(["a", "b"].map(|name| evolved.field_id_by_name(name)), [Some(1), Some(10)]);
    }

    #[test]
    fn a_refusal_names_the_field() {
        let with = |name, kind: Kind| nested(Kind::Struct, &[required(name, kind)]);
        let keyed_by = |key: Field| {
            nested(Kind::Map, &[required("key", key.ty), required("value", Kind::Int)])
        };
        for (stored, input, said) in [
            (
                with("a", Kind::Int),
                with("a", Kind::String),
                "`n.a` cannot take string without loss",
            ),
            (
                keyed_by(with("a", Kind::Int)),
                keyed_by(with("b", Kind::Int)),
                "the keys of the map `n`",
            ),
        ] {
            let error = evolve(&schema(&[stored]), 9, &[input], &[]).unwrap_err().to_string();
            assert!(error.contains(said), "{error}");
        }
    }
}
