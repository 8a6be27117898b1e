//! Hidden partitioning: which partition a row belongs to, and what its folder is called.

mod calendar;
mod folder;
mod parse;
mod router;
mod transform;

use arrow_array::ArrayRef;
use iceberg::spec::{PartitionField, PartitionSpec, PrimitiveType, Schema, Transform};

pub use folder::readable;
pub use parse::parse_partitioning;
pub use router::Router;

use crate::columns::{Values, single};
use crate::error::{Result, bail};
use crate::value::Value;

/// The values of one partition, in the order of its spec's fields.
pub type Tuple = Vec<Option<Value>>;

/// A partition spec with the types that a schema gives it.
#[derive(Clone, Debug)]
pub struct Partitioning {
    /// The spec as the table stores it.
    pub spec: PartitionSpec,
    /// Its fields, with their types.
    pub fields: Vec<Field>,
}

/// A field of a partition spec, with the types that a schema gives it.
#[derive(Clone, Debug)]
pub struct Field {
    /// The partition field's id.
    pub id: i32,
    /// The partition field's name.
    pub name: String,
    /// The id of the column that it is computed from.
    pub source_id: i32,
    /// How it is computed.
    pub transform: Transform,
    /// The type of that column.
    pub source: PrimitiveType,
    /// The type of the partition value.
    pub result: PrimitiveType,
}

impl Field {
    /// Finds a partition field's source column in a schema.
    pub fn bind(field: &PartitionField, schema: &Schema) -> Result<Self> {
        let name = &field.name;
        let source = schema.field_by_id(field.source_id);
        let source = match (source.and_then(|f| f.field_type.as_primitive_type()), field.transform)
        {
            (_, Transform::Bucket(0) | Transform::Truncate(0)) => {
                bail!(Corrupt, "the partition field `{name}` has a width of zero")
            }
            (Some(source), _) => source.clone(),
            (None, Transform::Void | Transform::Unknown) => PrimitiveType::Int,
            (None, _) => bail!(Corrupt, "the partition field `{name}` has no source column"),
        };
        let result = match field.transform {
            Transform::Identity | Transform::Truncate(_) | Transform::Void => source.clone(),
            Transform::Day => PrimitiveType::Date,
            _ => PrimitiveType::Int,
        };
        Ok(Self {
            id: field.field_id,
            name: name.clone(),
            source_id: field.source_id,
            transform: field.transform,
            source,
            result,
        })
    }

    /// The results for a whole source column.
    pub fn apply_all(&self, source: &ArrayRef) -> Result<ArrayRef> {
        transform::apply(self, source)
    }

    /// The partition value of one source value.
    pub fn apply(&self, value: &Value) -> Option<Value> {
        let result =
            transform::apply(self, &single(value.clone().typed(&self.source), &self.source))
                .ok()?;
        Some(Values::of(&result).ok()?.value(0).typed(&self.result))
    }
}

impl Partitioning {
    /// Finds the source columns of a spec's fields in a schema.
    pub fn bind(spec: &PartitionSpec, schema: &Schema) -> Result<Self> {
        let fields = spec.fields().iter().map(|field| Field::bind(field, schema));
        Ok(Self { spec: spec.clone(), fields: fields.collect::<Result<_>>()? })
    }

    /// A spec with no fields.
    pub fn none(spec_id: i32) -> Self {
        Self { spec: PartitionSpec::unpartition_spec().with_spec_id(spec_id), fields: Vec::new() }
    }

    /// The fields that are not void, and so tell partitions apart.
    pub fn active(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.transform != Transform::Void)
    }
}
