//! Plain Parquet files, which belong to no table. Their columns are matched by name, and not by id.

use std::iter::Peekable;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, TimeUnit};
use iceberg::spec::{MappedField, NameMapping, NestedFieldRef};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, Type as Node};

use super::ParquetFile;
use super::file::naming;
use super::projection::{children, leaf_count};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail, err};
use frazil_base::schema::{self, MAX_DEPTH, Names};

/// The end of the message about a time that would lose digits.
pub const FINER_THAN_MICROS: &str = "is finer than a microsecond; pass --truncate-nanos, or give the column --type timestamp_ns or timestamptz_ns in a table of format version 3";

/// How exactly the values of such a file are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    /// A time that is finer than a microsecond is an error.
    Exact,
    /// A time is cut to microseconds.
    TruncatesNanos,
}

impl ParquetFile {
    /// The indexes and names of the columns of the null type, which hold nothing but nulls.
    pub fn voids(&self) -> Vec<(usize, String)> {
        let columns = self.annotated.root_schema().get_fields().iter().enumerate();
        let voids = columns.filter(|(_, own)| {
            own.get_basic_info().logical_type_ref() == Some(&LogicalType::Unknown)
        });
        voids.map(|(at, own)| (at, own.name().into())).collect()
    }

    /// The columns other than the `voids`. All are optional, and nanosecond times become
    /// microseconds.
    pub fn columns(&self) -> Result<Vec<Field>> {
        naming(&self.location, || {
            let schema = parquet_to_arrow_schema(&self.annotated, None)?;
            let mut leaves = self.annotated.columns().iter().peekable();
            let root = self.annotated.root_schema();
            let all =
                schema.fields().iter().map(|own| field(own, own.name(), root, &mut leaves, 0));
            let (mut all, voids) = (all.collect::<Result<Vec<_>>>()?, self.voids());
            all.retain(|column| voids.iter().all(|(_, name)| *name != column.name));
            Ok(all)
        })
    }

    /// Maps the file's columns to the `fields` with the same names, for later reads.
    pub fn name(&mut self, fields: &[NestedFieldRef]) -> Result<()> {
        self.io.name_mapping = Some(Arc::new(NameMapping::new(mapped(&self.columns()?, fields))));
        Ok(())
    }
}

fn mapped(own: &[Field], fields: &[NestedFieldRef]) -> Vec<MappedField> {
    let names = Names::new(fields.iter().map(|field| &*field.name));
    let map = |own: &Field| {
        let field = &fields[names.position(&own.name)?];
        let inside = schema::children(&field.field_type);
        Some(MappedField::new(
            Some(field.id),
            vec![own.name.clone()],
            mapped(&own.ty.children, &inside),
        ))
    };
    own.iter().filter_map(map).collect()
}

fn field<'a>(
    own: &FieldRef,
    name: &str,
    root: &Node,
    leaves: &mut Peekable<impl Iterator<Item = &'a ColumnDescPtr>>,
    depth: usize,
) -> Result<Field> {
    use DataType as A;
    if depth > MAX_DEPTH {
        bail!(InvalidData, "its columns are nested more than {MAX_DEPTH} levels deep");
    }
    let (kind, roles): (_, &[&str]) = match own.data_type() {
        A::Struct(parts)
            if parts.first().is_some_and(|first| !first.data_type().is_nested())
                && leaves.peek().is_some_and(|leaf| is_in_variant(root, leaf)) =>
        {
            leaves.take(leaf_count(own)).for_each(drop);
            return Ok(Field::new(name, Kind::Variant, true));
        }
        A::Struct(_) => (Kind::Struct, &[]),
        A::List(_) => (Kind::List, &["element"]),
        A::Map(..) => (Kind::Map, &["key", "value"]),
        primitive => {
            let leaf = leaves.next().ok_or_else(|| err!(Corrupt, "its schema lacks a column"))?;
            let ty = leaf_type(primitive, leaf).ok_or_else(|| {
                err!(Unsupported, "Iceberg has no type for its column {}: {primitive}", leaf.path())
            })?;
            return Ok(Field::new(name, ty, true));
        }
    };
    let inside = children(own.data_type()).iter().enumerate().map(|(at, child)| {
        let child =
            field(child, roles.get(at).copied().unwrap_or(child.name()), root, leaves, depth + 1)?;
        Ok(Field { nullable: (kind, at) != (Kind::Map, 0), ..child })
    });
    Ok(Field::new(name, Type { children: inside.collect::<Result<_>>()?, ..kind.into() }, true))
}

/// Whether the group directly around a leaf is a variant, which Arrow's schema does not say.
fn is_in_variant(root: &Node, leaf: &ColumnDescPtr) -> bool {
    let groups = leaf.path().parts().split_last().map_or(&[][..], |(_, groups)| groups);
    let parent = groups.iter().try_fold(root, |group, name| {
        group.get_fields().iter().map(AsRef::as_ref).find(|child: &&Node| child.name() == name)
    });
    let annotation = parent.and_then(|parent| parent.get_basic_info().logical_type_ref());
    matches!(annotation, Some(LogicalType::Variant { .. }))
}

fn leaf_type(ty: &DataType, leaf: &ColumnDescPtr) -> Option<Type> {
    use DataType as A;
    let kind = match ty {
        A::Boolean => Kind::Boolean,
        // A nested field of nothing but nulls is stored as integers.
        A::Null if leaf.physical_type() == Physical::INT32 => Kind::Int,
        A::Int8 | A::Int16 | A::Int32 | A::UInt8 | A::UInt16 => Kind::Int,
        A::Int64 | A::UInt32 | A::UInt64 => Kind::Long,
        A::Float16 | A::Float32 => Kind::Float,
        A::Float64 => Kind::Double,
        A::Date32 => Kind::Date,
        A::Time32(TimeUnit::Millisecond) | A::Time64(_) => Kind::Time,
        A::Timestamp(_, None) if leaf.physical_type() != Physical::INT96 => Kind::Timestamp,
        A::Timestamp(..) => Kind::Timestamptz,
        A::Utf8 => Kind::String,
        A::Binary => Kind::Binary,
        A::FixedSizeBinary(_) if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => Kind::Uuid,
        A::FixedSizeBinary(size) => return Some(Type { size: *size as u32, ..Kind::Fixed.into() }),
        A::Decimal128(size, scale) | A::Decimal256(size @ ..=38, scale) => {
            return Some(Type {
                size: (*size).into(),
                scale: (*scale).try_into().ok()?,
                ..Kind::Decimal.into()
            });
        }
        _ => return None,
    };
    Some(kind.into())
}
