//! The Parquet schema of an Iceberg schema, and how to reach each of its leaves in a batch.

use std::sync::Arc;

use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Schema, Type};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type as Node, TypePtr};

use super::settings::ColumnSettings;
use super::{Modes, Settings};
use crate::avro::sanitize;
use frazil_base::error::{Result, bail};
use frazil_base::metrics_mode::MetricsMode;
use frazil_base::value::decimal_length;

/// Everything that the files of one kind share.
#[derive(Debug)]
pub struct Layout {
    pub(super) message: TypePtr,
    pub(super) footer: WriterPropertiesPtr,
    pub(super) leaves: Vec<Leaf>,
    pub(super) settings: Settings,
}

/// One Parquet column.
#[derive(Debug)]
pub(super) struct Leaf {
    pub(super) descriptor: ColumnDescPtr,
    /// The position of its top-level column, and the way down from there.
    pub(super) column: usize,
    pub(super) steps: Vec<Step>,
    pub(super) id: i32,
    pub(super) ty: PrimitiveType,
    pub(super) role: Role,
    pub(super) mode: MetricsMode,
    pub(super) settings: ColumnSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// This array may be null.
    Optional,
    /// On to a field of this struct.
    Field(usize),
    /// On to the elements of this list.
    Elements,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Column,
    VariantMetadata,
    VariantValue,
}

/// A leaf before the schema is complete: its steps from the row, field id, type and role.
type Found = (Vec<Step>, i32, PrimitiveType, Role);

impl Layout {
    /// `metadata` goes into the footer, after the schema.
    pub fn new(
        schema: &Schema,
        settings: Settings,
        modes: &Modes,
        metadata: &[(&str, String)],
    ) -> Result<Self> {
        let mut found = Vec::new();
        let fields = children(schema.as_struct().fields(), &[], &mut found)?;
        let message = Arc::new(Node::group_type_builder("table").with_fields(fields).build()?);
        let descriptors = SchemaDescriptor::new(message.clone());
        let leaves = found.into_iter().zip(descriptors.columns()).map(
            |((steps, id, ty, role), descriptor)| {
                let [Step::Field(column), steps @ ..] = &steps[..] else {
                    bail!(Internal, "a leaf lies outside every column");
                };
                if descriptor.max_def_level() > i16::from(u8::MAX) {
                    bail!(Unsupported, "`{}` is nested too deeply", descriptor.path().string());
                }
                Ok(Leaf {
                    descriptor: descriptor.clone(),
                    column: *column,
                    steps: steps.into(),
                    id,
                    ty,
                    role,
                    mode: modes.of(id),
                    settings: settings.column(schema, id)?,
                })
            },
        );
        let json = frazil_base::schema_json::of(schema).to_string();
        let entries = [("iceberg.schema", json)].into_iter().chain(metadata.iter().cloned());
        let footer = WriterProperties::builder()
            .set_created_by(format!("frazil version {}", frazil_base::VERSION))
            .set_key_value_metadata(Some(
                entries.map(|(k, v)| KeyValue::new(k.into(), v)).collect(),
            ));
        Ok(Self {
            message,
            footer: Arc::new(footer.build()),
            leaves: leaves.collect::<Result<_>>()?,
            settings,
        })
    }

    /// The number of leaf columns.
    pub fn column_count(&self) -> usize {
        self.leaves.len()
    }
}

fn children(
    fields: &[NestedFieldRef],
    steps: &[Step],
    found: &mut Vec<Found>,
) -> Result<Vec<TypePtr>> {
    let child = |(at, field): (usize, &NestedFieldRef)| {
        node(field, [steps, &[Step::Field(at)]].concat(), found)
    };
    fields.iter().enumerate().map(child).collect()
}

fn node(field: &NestedField, mut steps: Vec<Step>, found: &mut Vec<Found>) -> Result<TypePtr> {
    let name = sanitize(&field.name, |c| c.is_alphanumeric() && c.len_utf16() == 1);
    let repetition = if field.required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    steps.extend((!field.required).then_some(Step::Optional));
    let repeated = |name, fields| {
        let group = Node::group_type_builder(name).with_repetition(Repetition::REPEATED);
        Ok::<_, frazil_base::error::Error>(vec![Arc::new(group.with_fields(fields).build()?)])
    };
    let inside = [&steps[..], &[Step::Elements]].concat();
    let (logical, fields) = match field.field_type.as_ref() {
        Type::Primitive(ty) => {
            found.push((steps, field.id, ty.clone(), Role::Column));
            return primitive(&name, ty, repetition, Some(field.id));
        }
        Type::Struct(inner) if inner.fields().is_empty() => {
            bail!(Unsupported, "Parquet cannot store `{}`, a struct with no fields", field.name)
        }
        Type::Struct(inner) => (None, children(inner.fields(), &steps, found)?),
        Type::List(list) => {
            let element = node(&list.element_field, inside, found)?;
            (Some(LogicalType::List), repeated("list", vec![element])?)
        }
        Type::Map(map) => {
            let entry =
                children(&[map.key_field.clone(), map.value_field.clone()], &inside, found)?;
            (Some(LogicalType::Map), repeated("key_value", entry)?)
        }
        Type::Variant(_) => {
            let parts = [("metadata", Role::VariantMetadata), ("value", Role::VariantValue)];
            let parts = parts.into_iter().enumerate().map(|(at, (name, role))| {
                found.push((
                    [&steps[..], &[Step::Field(at)]].concat(),
                    field.id,
                    PrimitiveType::Binary,
                    role,
                ));
                primitive(name, &PrimitiveType::Binary, Repetition::REQUIRED, None)
            });
            let variant = LogicalType::Variant { specification_version: Some(1) };
            (Some(variant), parts.collect::<Result<_>>()?)
        }
    };
    let group = Node::group_type_builder(&name).with_repetition(repetition).with_id(Some(field.id));
    Ok(Arc::new(group.with_logical_type(logical).with_fields(fields).build()?))
}

fn primitive(
    name: &str,
    ty: &PrimitiveType,
    repetition: Repetition,
    id: Option<i32>,
) -> Result<TypePtr> {
    use PrimitiveType as P;
    let of = |physical| Node::primitive_type_builder(name, physical);
    let fixed = |length: usize| of(Physical::FIXED_LEN_BYTE_ARRAY).with_length(length as i32);
    let timestamp = |is_adjusted_to_u_t_c, unit| {
        of(Physical::INT64)
            .with_logical_type(Some(LogicalType::Timestamp { is_adjusted_to_u_t_c, unit }))
    };
    let builder = match ty {
        P::Boolean => of(Physical::BOOLEAN),
        P::Int => of(Physical::INT32),
        P::Long => of(Physical::INT64),
        P::Float => of(Physical::FLOAT),
        P::Double => of(Physical::DOUBLE),
        P::Date => of(Physical::INT32).with_logical_type(Some(LogicalType::Date)),
        P::Time => of(Physical::INT64).with_logical_type(Some(LogicalType::Time {
            is_adjusted_to_u_t_c: false,
            unit: TimeUnit::MICROS,
        })),
        P::Timestamp => timestamp(false, TimeUnit::MICROS),
        P::Timestamptz => timestamp(true, TimeUnit::MICROS),
        P::TimestampNs => timestamp(false, TimeUnit::NANOS),
        P::TimestamptzNs => timestamp(true, TimeUnit::NANOS),
        P::String => of(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
        P::Binary => of(Physical::BYTE_ARRAY),
        P::Uuid => fixed(16).with_logical_type(Some(LogicalType::Uuid)),
        P::Fixed(length) => fixed(*length as usize),
        P::Decimal { precision, scale } => {
            let builder = match precision {
                ..=9 => of(Physical::INT32),
                10..=18 => of(Physical::INT64),
                _ => fixed(decimal_length(*precision)),
            };
            let (precision, scale) = (*precision as i32, *scale as i32);
            (builder.with_precision(precision).with_scale(scale))
                .with_logical_type(Some(LogicalType::Decimal { scale, precision }))
        }
    };
    Ok(Arc::new(builder.with_repetition(repetition).with_id(id).build()?))
}
