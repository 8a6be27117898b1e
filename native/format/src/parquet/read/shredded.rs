//! Puts a shredded variant together again, by Parquet's rules for variant shredding.
//!
//! A writer moves the values that have an expected type into a column `typed_value`, and leaves the
//! others encoded in `value`. Objects and arrays repeat that pair for their fields and elements. Each
//! row's `metadata` has all the field names already, so it stays as it is.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{DataType, Field};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::projection::{children, leaf_count};
use super::variant_encoding::{self as encoding, NULL, Names, Object};
use frazil_base::columns::new_struct;
use frazil_base::error::{Result, bail, err};
use frazil_base::value::from_big_endian;

#[derive(Debug)]
pub(super) struct Shredded {
    name: String,
    metadata: usize,
    root: Pair,
}

/// The places of `value` and `typed_value` in their group, which may lack either.
#[derive(Debug, Default)]
struct Pair {
    value: Option<usize>,
    typed: Option<(usize, Typed)>,
}

#[derive(Debug)]
enum Typed {
    Scalar(Scalar),
    Object(Vec<(String, Pair)>),
    Array(Box<Pair>),
}

/// How a column's values are encoded in a variant.
#[derive(Clone, Copy, Debug)]
enum Scalar {
    Boolean,
    /// A primitive type id, a decimal's scale, and the length of a little-endian number.
    Number(u8, Option<u8>, usize),
    /// A primitive type id, and whether the length comes before the bytes.
    Bytes(u8, bool),
}

impl Shredded {
    /// `leaves` are the columns under `group`.
    pub(super) fn new(group: &Field, leaves: &[ColumnDescPtr]) -> Result<Self> {
        let name = group.name().clone();
        let is_metadata = |it: &Arc<Field>| it.name() == "metadata" && is_binary(it);
        let metadata = children(group.data_type()).iter().position(is_metadata);
        let metadata =
            metadata.ok_or_else(|| err!(Corrupt, "its variant `{name}` has no metadata"))?;
        Ok(Self { name, metadata, root: Pair::new(group, leaves)? })
    }

    /// Returns the struct of `metadata` and `value` that an unshredded variant is.
    pub(super) fn assemble(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let group = array.as_struct();
        let metadata = group.column(self.metadata);
        let (mut values, mut value) = (BinaryBuilder::new(), Vec::new());
        let mut names = Names::default();
        for row in 0..group.len() {
            value.clear();
            if group.is_valid(row) {
                let written = (names.read(metadata.as_binary::<i32>().value(row)))
                    .and_then(|()| self.root.write_or_null(group, row, &names, &mut value));
                written.map_err(|e| e.context(format_args!("its variant `{}`", self.name)))?;
            }
            values.append_option(group.is_valid(row).then_some(&value));
        }
        new_struct(vec![metadata.clone(), Arc::new(values.finish())], group.nulls().cloned())
    }
}

fn is_binary(field: &Field) -> bool {
    *field.data_type() == DataType::Binary
}

/// Each field of a group, with the columns under it.
fn parts<'a>(
    group: &'a Field,
    mut leaves: &'a [ColumnDescPtr],
) -> impl Iterator<Item = (&'a Field, &'a [ColumnDescPtr])> {
    children(group.data_type())
        .iter()
        .map(move |field| (&**field, leaves.split_off(..leaf_count(field)).unwrap_or_default()))
}

impl Pair {
    fn new(group: &Field, leaves: &[ColumnDescPtr]) -> Result<Self> {
        if !matches!(group.data_type(), DataType::Struct(_)) {
            bail!(Corrupt, "`{}` in a shredded variant is no group", group.name());
        }
        let mut pair = Self::default();
        for (at, (field, leaves)) in parts(group, leaves).enumerate() {
            match field.name().as_str() {
                "value" if is_binary(field) => pair.value = Some(at),
                "typed_value" => pair.typed = Some((at, Typed::new(field, leaves)?)),
                "metadata" => {}
                other => bail!(Corrupt, "a shredded variant has the unknown column `{other}`"),
            }
        }
        Ok(pair)
    }

    fn write_or_null(
        &self,
        group: &StructArray,
        row: usize,
        names: &Names,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if !self.write(group, row, names, out)? {
            out.push(NULL);
        }
        Ok(())
    }

    /// Appends a row's value. Returns false if it is missing, as a field of an object may be.
    fn write(
        &self,
        group: &StructArray,
        row: usize,
        names: &Names,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let column =
            |at| Some(group.column(at)).filter(|it| group.is_valid(row) && it.is_valid(row));
        let value = self.value.and_then(column).map(|it| it.as_binary::<i32>().value(row));
        let typed = self.typed.as_ref().and_then(|(at, typed)| Some((typed, column(*at)?)));
        match (typed, value) {
            (None, None) => return Ok(false),
            (None, Some(value)) => out.extend(value),
            (Some((Typed::Object(fields), column)), rest) => {
                let mut object = rest.map_or(Ok(Object::default()), Object::parse)?;
                for ((name, pair), field) in fields.iter().zip(column.as_struct().columns()) {
                    let (id, start) = (names.id(name), object.values.len());
                    // The shredded column decides, even if the rest has the field too.
                    object.fields.retain(|(other, _)| Some(*other) != id);
                    if pair.write(field.as_struct(), row, names, &mut object.values)? {
                        let lacking = || err!(Corrupt, "its metadata lacks the name `{name}`");
                        object.fields.push((id.ok_or_else(lacking)?, start));
                    }
                }
                object.write(names, out)?;
            }
            (Some(_), Some(_)) => bail!(Corrupt, "a row has both a `value` and a `typed_value`"),
            (Some((Typed::Array(element), column)), None) => {
                let list = column.as_list::<i32>();
                let [first, end] = [row, row + 1].map(|at| list.value_offsets()[at] as usize);
                write_array(element, list.values().as_struct(), first..end, names, out)?;
            }
            (Some((Typed::Scalar(scalar), column)), None) => scalar.write(column, row, out),
        }
        Ok(true)
    }
}

fn write_array(
    element: &Pair,
    elements: &StructArray,
    rows: Range<usize>,
    names: &Names,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (mut values, mut starts) = (Vec::new(), Vec::new());
    for row in rows {
        starts.push(values.len());
        element.write_or_null(elements, row, names, &mut values)?;
    }
    encoding::write_array(&starts, &values, out);
    Ok(())
}

impl Typed {
    fn new(field: &Field, leaves: &[ColumnDescPtr]) -> Result<Self> {
        Ok(match (field.data_type(), leaves) {
            (DataType::Struct(_), _) => {
                let pair =
                    |(it, leaves): (&Field, _)| Ok((it.name().clone(), Pair::new(it, leaves)?));
                Self::Object(parts(field, leaves).map(pair).collect::<Result<_>>()?)
            }
            (DataType::List(element), _) => Self::Array(Pair::new(element, leaves)?.into()),
            (ty, [leaf])
                if !ty.is_nested()
                    && let Some(scalar) = Scalar::of(leaf) =>
            {
                Self::Scalar(scalar)
            }
            (ty, _) => bail!(Corrupt, "a variant cannot be shredded as this {ty}"),
        })
    }
}

impl Scalar {
    /// The numbers are the ids of the variant encoding's primitive types.
    fn of(leaf: &ColumnDescriptor) -> Option<Self> {
        use {ConvertedType as C, LogicalType as L, Physical as P};
        let number = |id, length| Some(Self::Number(id, None, length));
        let decimal =
            |id, length| Some(Self::Number(id, Some(leaf.type_scale().try_into().ok()?), length));
        match (leaf.physical_type(), leaf.converted_type(), leaf.logical_type_ref()) {
            (P::INT64, _, Some(L::Timestamp { is_adjusted_to_u_t_c: has_zone, unit })) => {
                match unit {
                    TimeUnit::MICROS => number(if *has_zone { 12 } else { 13 }, 8),
                    TimeUnit::NANOS => number(if *has_zone { 18 } else { 19 }, 8),
                    TimeUnit::MILLIS => None,
                }
            }
            (P::INT64, _, Some(L::Time { unit, .. })) if *unit == TimeUnit::MICROS => number(17, 8),
            (P::FIXED_LEN_BYTE_ARRAY, _, Some(L::Uuid)) => Some(Self::Bytes(20, false)),
            (P::BOOLEAN, ..) => Some(Self::Boolean),
            (P::INT32, C::INT_8, _) => number(3, 1),
            (P::INT32, C::INT_16, _) => number(4, 2),
            (P::INT32, C::INT_32, _) | (P::INT32, C::NONE, None) => number(5, 4),
            (P::INT64, C::INT_64, _) | (P::INT64, C::NONE, None) => number(6, 8),
            (P::DOUBLE, ..) => number(7, 8),
            (P::INT32, C::DECIMAL, _) => decimal(8, 4),
            (P::INT64, C::DECIMAL, _) => decimal(9, 8),
            (P::BYTE_ARRAY | P::FIXED_LEN_BYTE_ARRAY, C::DECIMAL, _) => decimal(10, 16),
            (P::INT32, C::DATE, _) => number(11, 4),
            (P::FLOAT, ..) => number(14, 4),
            (P::BYTE_ARRAY, C::NONE, None) => Some(Self::Bytes(15, true)),
            (P::BYTE_ARRAY, C::UTF8, _) => Some(Self::Bytes(16, true)),
            _ => None,
        }
    }

    fn write(self, column: &ArrayRef, row: usize, out: &mut Vec<u8>) {
        let bytes = || match column.as_fixed_size_binary_opt() {
            Some(fixed) => fixed.value(row),
            None => column.as_binary::<i32>().value(row),
        };
        match self {
            Self::Boolean => {
                out.push(encoding::primitive(if column.as_boolean().value(row) { 1 } else { 2 }));
            }
            Self::Bytes(id, has_length) => {
                out.push(encoding::primitive(id));
                out.extend(
                    has_length.then(|| (bytes().len() as u32).to_le_bytes()).iter().flatten(),
                );
                out.extend(bytes());
            }
            Self::Number(id, scale, length) => {
                let bits: i128 = match column.data_type() {
                    DataType::Int32 => column.as_primitive::<Int32Type>().value(row).into(),
                    DataType::Int64 => column.as_primitive::<Int64Type>().value(row).into(),
                    DataType::Float32 => {
                        column.as_primitive::<Float32Type>().value(row).to_bits().into()
                    }
                    DataType::Float64 => {
                        column.as_primitive::<Float64Type>().value(row).to_bits().into()
                    }
                    _ => from_big_endian(bytes()),
                };
                out.push(encoding::primitive(id));
                out.extend(scale);
                out.extend(&bits.to_le_bytes()[..length]);
            }
        }
    }
}
