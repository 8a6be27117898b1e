//! Finding fields in Iceberg schemas.

use std::sync::Arc;

use iceberg::spec::{NestedField, NestedFieldRef, StructType, Type};

/// The fields that lead through structs to the one with an id, each with its position.
pub(crate) fn path_to(fields: &[NestedFieldRef], id: i32) -> Option<Vec<(usize, &NestedField)>> {
    fields.iter().enumerate().find_map(|(position, field)| {
        let mut path = match field.field_type.as_ref() {
            _ if field.id == id => Vec::new(),
            Type::Struct(inner) => path_to(inner.fields(), id)?,
            _ => return None,
        };
        path.insert(0, (position, field.as_ref()));
        Some(path)
    })
}

/// The fields with the ids, and the structs around them, in their own order.
pub(crate) fn project(fields: &[NestedFieldRef], ids: &[i32]) -> Vec<NestedFieldRef> {
    let keep = |field: &NestedFieldRef| match field.field_type.as_ref() {
        _ if ids.contains(&field.id) => Some(field.clone()),
        Type::Struct(inner) => {
            let kept = Some(project(inner.fields(), ids)).filter(|kept| !kept.is_empty())?;
            let ty = StructType::new(kept).into();
            Some(Arc::new(NestedField::new(field.id, &field.name, ty, field.required)))
        }
        _ => None,
    };
    fields.iter().filter_map(keep).collect()
}

/// The position of a name: as it is written, else the only one that differs from it in case alone.
pub(crate) fn position_of<'a>(
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Option<usize> {
    names.clone().position(|other| other == name).or_else(|| {
        let name = name.to_lowercase();
        let mut alike = names.enumerate().filter(|(_, other)| other.to_lowercase() == name);
        let (position, _) = alike.next()?;
        alike.next().is_none().then_some(position)
    })
}
