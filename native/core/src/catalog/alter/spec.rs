//! Changes of the default partition spec. A field that the table once had gets its old id back.

use iceberg::TableUpdate;
use iceberg::spec::{self, Schema, TableMetadata};
use serde_json::json;

use super::columns::find;
use crate::error::{bail, err};
use crate::{PartitionField, Result, Transform};

pub(in crate::catalog) struct Spec {
    pub(in crate::catalog) fields: Vec<spec::PartitionField>,
    pub(in crate::catalog) last_id: i32,
}

impl Spec {
    pub(in crate::catalog) fn of(metadata: &TableMetadata) -> Self {
        let fields = metadata.default_partition_spec().fields().into();
        Self { fields, last_id: metadata.last_partition_id() }
    }

    pub(super) fn add(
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

    /// `usual` names a field that is new, and was given no name.
    pub(in crate::catalog) fn push(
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

    pub(super) fn drop(&mut self, schema: &Schema, field: &PartitionField) -> Result<()> {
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

    pub(in crate::catalog) fn updates(&self, metadata: &TableMetadata) -> Result<[TableUpdate; 2]> {
        let id = metadata.partition_specs_iter().map(|spec| spec.spec_id() + 1).max();
        // The crate's builder cannot give a field its id.
        let spec = serde_json::from_value(json!({"spec-id": id, "fields": self.fields}));
        let spec = spec.map_err(|e| err!(Internal, "cannot form a partition spec: {e}"))?;
        Ok([TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: -1 }])
    }
}
