//! Updates of a table's layout: its schema, partition spec and sort order.

use iceberg::spec::{self, FormatVersion, Schema, SortOrder};
use iceberg::{TableRequirement, TableUpdate};
use serde_json::json;

use frazil_base::definition::{PartitionField, Transform};
use frazil_base::error::{Result, bail, err};
use frazil_base::schema::find;
use frazil_format::metadata::{Table, TableMetadata};

const FIRST_FIELD_ID: i32 = 1000;

/// A default partition spec that is being changed. A field that the table once had gets its old id
/// back.
pub struct Spec {
    /// The fields that the spec has so far.
    pub fields: Vec<spec::PartitionField>,
    pub(crate) last_id: i32,
}

impl Spec {
    /// Starts from the table's default spec.
    pub fn of(metadata: &TableMetadata) -> Self {
        let fields = metadata.default_partition_spec().fields().into();
        Self { fields, last_id: metadata.last_partition_id() }
    }

    /// Adds a field, under `name` or else under its usual name.
    pub fn add(
        &mut self,
        metadata: &TableMetadata,
        schema: &Schema,
        field: &PartitionField,
        name: Option<&str>,
    ) -> Result<()> {
        let (source, (transform, suffix)) = (find(schema, &field.source)?, field.to_iceberg()?);
        let column = schema.name_by_field_id(source.id).unwrap_or_default();
        if transform.result_type(&source.field_type).is_err() {
            bail!(InvalidArgument, "{transform} does not apply to `{column}`");
        }
        let width = if field.width > 0 { format!("_{}", field.width) } else { String::new() };
        let usual = format!("{column}{suffix}{width}");
        self.push(metadata, source.id, transform, name, usual)
    }

    /// Adds a field. Without a `name`, it gets the name that it once had, or else `usual`.
    pub(crate) fn push(
        &mut self,
        metadata: &TableMetadata,
        source_id: i32,
        transform: spec::Transform,
        name: Option<&str>,
        usual: String,
    ) -> Result<()> {
        let is_alike =
            |f: &&spec::PartitionField| f.source_id == source_id && f.transform == transform;
        if let Some(same) = self.fields.iter().find(is_alike) {
            bail!(
                InvalidArgument,
                "the table has that partition field already, as `{}`",
                same.name
            );
        }
        let current = metadata.default_partition_spec().fields().iter();
        let earlier = metadata.partition_specs_iter().flat_map(|spec| spec.fields());
        let earlier = earlier.filter(|field| name.is_none_or(|name| name == field.name));
        let (field_id, usual) = match current.chain(earlier).find(is_alike) {
            Some(known) => (known.field_id, known.name.clone()),
            None => {
                self.last_id += 1;
                (self.last_id, usual)
            }
        };
        let name = name.map_or(usual, Into::into);
        self.fields.push(spec::PartitionField { source_id, field_id, name, transform });
        Ok(())
    }

    /// Removes a field, which is given by its source and transform or by its name.
    pub fn drop(&mut self, schema: &Schema, field: &PartitionField) -> Result<()> {
        let (transform, _) = field.to_iceberg()?;
        let source = find(schema, &field.source).ok().map(|source| source.id);
        let is_meant = |known: &spec::PartitionField| match source {
            Some(id) => known.source_id == id && known.transform == transform,
            None => field.transform == Transform::Identity && field.source == [&*known.name],
        };
        let at = self.fields.iter().position(is_meant).ok_or_else(|| {
            let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
            err!(InvalidArgument, "it has no such partition field; it has [{}]", names.join(", "))
        })?;
        self.fields.remove(at);
        Ok(())
    }

    /// The fields as format version 1 needs them. There a field's id follows from its position, so
    /// a dropped field stays in its place with the transform `void`, and new ones come last.
    fn with_fixed_positions(&self, old: &[spec::PartitionField]) -> Vec<spec::PartitionField> {
        let is_same = |a: &spec::PartitionField, b: &spec::PartitionField| {
            (a.field_id, a.source_id, a.transform) == (b.field_id, b.source_id, b.transform)
        };
        let voided = |field: &spec::PartitionField| {
            let name = match self
                .fields
                .iter()
                .any(|new| new.name == field.name && !is_same(new, field))
            {
                true => format!("{}_{}", field.name, field.field_id),
                false => field.name.clone(),
            };
            spec::PartitionField { name, transform: spec::Transform::Void, ..field.clone() }
        };
        let kept = old.iter().map(|field| {
            let stays = |new: &&spec::PartitionField| {
                is_same(new, field) && new.transform != spec::Transform::Void
            };
            self.fields.iter().find(stays).cloned().unwrap_or_else(|| voided(field))
        });
        let added = self.fields.iter().filter(|new| !old.iter().any(|field| is_same(new, field)));
        let numbered = kept.chain(added.cloned()).zip(FIRST_FIELD_ID..);
        numbered.map(|(field, field_id)| spec::PartitionField { field_id, ..field }).collect()
    }

    /// The updates that add the spec and make it the default.
    pub fn updates(&self, metadata: &TableMetadata) -> Result<[TableUpdate; 2]> {
        let id = metadata.partition_specs_iter().map(|spec| spec.spec_id() + 1).max();
        let fields = match metadata.format_version() {
            FormatVersion::V1 => {
                self.with_fixed_positions(metadata.default_partition_spec().fields())
            }
            _ => self.fields.clone(),
        };
        // The `iceberg` crate's builder cannot give a field its id.
        let spec = serde_json::from_value(json!({"spec-id": id, "fields": fields}));
        let spec = spec.map_err(|e| err!(Internal, "cannot form a partition spec: {e}"))?;
        Ok([TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: -1 }])
    }
}

/// Requires that the schema, spec, sort order and last assigned ids have not changed.
pub fn same_layout(table: &Table) -> Vec<TableRequirement> {
    let metadata = &table.metadata;
    vec![
        TableRequirement::UuidMatch { uuid: metadata.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch {
            last_assigned_field_id: metadata.last_column_id(),
        },
        TableRequirement::DefaultSpecIdMatch {
            default_spec_id: metadata.default_partition_spec_id(),
        },
        TableRequirement::LastAssignedPartitionIdMatch {
            last_assigned_partition_id: metadata.last_partition_id(),
        },
        TableRequirement::DefaultSortOrderIdMatch {
            default_sort_order_id: metadata.default_sort_order_id(),
        },
    ]
}

/// The updates that add a sort order and make it the default.
pub fn set_order(sort_order: SortOrder) -> [TableUpdate; 2] {
    [
        TableUpdate::AddSortOrder { sort_order },
        TableUpdate::SetDefaultSortOrder { sort_order_id: -1 },
    ]
}

/// The updates that create a staged table from scratch, as a REST catalog expects them.
pub(crate) fn founding(table: &Table) -> Vec<TableUpdate> {
    let metadata = &table.metadata;
    let mut updates = vec![
        TableUpdate::AssignUuid { uuid: metadata.uuid() },
        TableUpdate::UpgradeFormatVersion { format_version: metadata.format_version() },
        TableUpdate::AddSchema { schema: metadata.current_schema().as_ref().clone() },
        TableUpdate::SetCurrentSchema { schema_id: -1 },
        TableUpdate::AddSpec {
            spec: metadata.default_partition_spec().as_ref().clone().into_unbound(),
        },
        TableUpdate::SetDefaultSpec { spec_id: -1 },
    ];
    updates.extend(set_order(metadata.default_sort_order().as_ref().clone()));
    updates.push(TableUpdate::SetLocation { location: metadata.location().into() });
    updates.push(TableUpdate::SetProperties { updates: metadata.properties().clone() });
    updates
}
