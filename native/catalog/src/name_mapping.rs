//! Keeps a table's name mapping in step with its schema, so that added and renamed columns are
//! found in files without field ids.

use std::collections::HashMap;

use iceberg::TableUpdate;
use iceberg::spec::{MappedField, NameMapping, NestedFieldRef, Schema};

use frazil_base::options::table_properties::NAME_MAPPING;
use frazil_base::schema::children;
use frazil_format::metadata::TableMetadata;

/// The update that must go with `updates`, if they change the schema and leave the mapping alone.
pub(super) fn update(metadata: &TableMetadata, updates: &[TableUpdate]) -> Option<TableUpdate> {
    let mut schema = None;
    for update in updates {
        match update {
            TableUpdate::AddSchema { schema: new } => schema = Some(new),
            TableUpdate::SetProperties { updates } if updates.contains_key(NAME_MAPPING) => {
                return None;
            }
            TableUpdate::RemoveProperties { removals }
                if removals.iter().any(|key| key == NAME_MAPPING) =>
            {
                return None;
            }
            _ => {}
        }
    }
    let (schema, text) = (schema?, metadata.properties().get(NAME_MAPPING)?);
    let mapping: NameMapping = serde_json::from_str(text).ok()?;
    let fields =
        follow(mapping.fields().to_vec(), schema.as_struct().fields(), metadata.current_schema());
    let text = serde_json::to_string(&NameMapping::new(fields)).ok()?;
    Some(TableUpdate::SetProperties { updates: HashMap::from([(NAME_MAPPING.into(), text)]) })
}

/// Updates one level of the mapping for the new `fields`. A renamed field keeps its old names too.
/// If a field takes another's name, the name is removed from the other.
fn follow(
    mut level: Vec<MappedField>,
    fields: &[NestedFieldRef],
    old: &Schema,
) -> Vec<MappedField> {
    let inside =
        |mapped: &MappedField| Vec::from_iter(mapped.fields().iter().map(|f| (**f).clone()));
    for field in fields {
        let before = old.field_by_id(field.id);
        if before.is_none() {
            level.push(MappedField::new(Some(field.id), Vec::new(), Vec::new()));
        }
        let is_named_anew = before.is_none_or(|before| before.name != field.name);
        for mapped in &mut level {
            let is_own = mapped.field_id() == Some(field.id);
            if is_own || (is_named_anew && mapped.names().contains(&field.name)) {
                let (mut names, mut nested) = (mapped.names().to_vec(), inside(mapped));
                if is_named_anew {
                    names.retain(|name| *name != field.name);
                    names.extend(is_own.then(|| field.name.clone()));
                }
                if is_own {
                    nested = follow(nested, &children(&field.field_type), old);
                }
                *mapped = MappedField::new(mapped.field_id(), names, nested);
            }
        }
    }
    level
}

#[cfg(test)]
mod tests {
    use iceberg::spec::{NestedField, PrimitiveType, StructType};

    use super::*;

    /// The struct `s`, with id 9 and these fields.
    fn schema(fields: &[(i32, &str)]) -> Schema {
        let field = |(id, name): &(i32, &str)| {
            NestedField::optional(*id, *name, PrimitiveType::Int.into()).into()
        };
        let inside = StructType::new(fields.iter().map(field).collect());
        Schema::builder()
            .with_fields([NestedField::optional(9, "s", inside.into()).into()])
            .build()
            .unwrap()
    }

    fn spelt(mapped: &MappedField) -> String {
        let inside = String::from_iter(mapped.fields().iter().map(|it| format!(" {}", spelt(it))));
        format!("{}={}{inside}", mapped.field_id().unwrap(), mapped.names().join("|"))
    }

    #[test]
    fn a_name_leads_to_the_field_that_had_it_last() {
        let old = schema(&[(1, "a"), (2, "b")]);
        let mapping =
            follow(Vec::new(), old.as_struct().fields(), &Schema::builder().build().unwrap());
        for (change, fields, expected) in [
            ("none", vec![(1, "a"), (2, "b")], "9=s 1=a 2=b"),
            ("added", vec![(1, "a"), (2, "b"), (3, "c")], "9=s 1=a 2=b 3=c"),
            ("renamed", vec![(1, "x"), (2, "b")], "9=s 1=a|x 2=b"),
            ("dropped", vec![(2, "b")], "9=s 1=a 2=b"),
            ("dropped and added again", vec![(2, "b"), (3, "a")], "9=s 1= 2=b 3=a"),
            ("swapped", vec![(1, "b"), (2, "a")], "9=s 1=b 2=a"),
        ] {
            let followed = follow(mapping.clone(), schema(&fields).as_struct().fields(), &old);
            assert_eq!(Vec::from_iter(followed.iter().map(spelt)), [expected], "{change}");
        }
    }
}
