//! The storage form of rows: Arrow arrays whose types are the physical types that Parquet uses.
//!
//! | Iceberg | Arrow |
//! |---|---|
//! | boolean, float, double | the same |
//! | int, date, decimal of up to 9 digits | `Int32` |
//! | long, time, timestamps, decimal of up to 18 digits | `Int64` |
//! | string, binary, fixed, UUID, longer decimal (big-endian, of its fixed size) | `Binary` |
//! | struct, variant (metadata and value) | `Struct` |
//! | list, map (a list of key and value structs) | `List` |
//!
//! Every field is nullable, whatever the table says, and what lies under a null is arbitrary.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array,
    ListArray, StructArray, UInt32Array, make_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields};
use iceberg::spec::PrimitiveType;

use crate::error::{Result, bail, err};
use crate::value::{Value, decimal_length};

/// The values of a primitive array in storage form.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// Booleans.
    Bool(&'a BooleanBuffer),
    /// Ints, dates and decimals of up to 9 digits.
    Int(&'a [i32]),
    /// Longs, times, timestamps and decimals of up to 18 digits.
    Long(&'a [i64]),
    /// Floats.
    Float(&'a [f32]),
    /// Doubles.
    Double(&'a [f64]),
    /// Strings, binaries, UUIDs and wider decimals.
    Bytes(&'a BinaryArray),
}

impl<'a> Values<'a> {
    /// The values of an array in storage form. Its nulls are not looked at.
    pub fn of(array: &'a dyn Array) -> Result<Self> {
        use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
        Ok(match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().values()),
            DataType::Int32 => Self::Int(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Self::Long(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Self::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Self::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Binary => Self::Bytes(array.as_binary()),
            other => bail!(Internal, "{other} is not a primitive in storage form"),
        })
    }

    /// A copy of one row's value.
    #[inline]
    pub fn value(self, row: usize) -> Value {
        match self {
            Self::Bool(values) => Value::Bool(values.value(row)),
            Self::Int(values) => Value::Int(values[row]),
            Self::Long(values) => Value::Long(values[row]),
            Self::Float(values) => Value::Float(values[row]),
            Self::Double(values) => Value::Double(values[row]),
            Self::Bytes(values) => Value::Bytes(values.value(row).into()),
        }
    }

    /// The bytes of one value, in an encoding that is only good for telling values apart.
    #[inline]
    pub fn raw(self, row: usize) -> &'a [u8] {
        match self {
            Self::Bool(values) if values.value(row) => &[1],
            Self::Bool(_) => &[0],
            Self::Int(values) => bytemuck::bytes_of(&values[row]),
            Self::Long(values) => bytemuck::bytes_of(&values[row]),
            Self::Float(values) => bytemuck::bytes_of(&values[row]),
            Self::Double(values) => bytemuck::bytes_of(&values[row]),
            Self::Bytes(values) => values.value(row),
        }
    }

    /// About how many bytes some values take when written plainly.
    #[inline]
    pub fn size(self, rows: Range<usize>) -> usize {
        match self {
            Self::Bool(_) => rows.len(),
            Self::Int(_) | Self::Float(_) => 4 * rows.len(),
            Self::Long(_) | Self::Double(_) => 8 * rows.len(),
            Self::Bytes(values) => 4 * rows.len() + span(values.offsets(), rows).len(),
        }
    }
}

/// The range of children that some rows of a list or binary array have.
#[inline]
pub fn span(offsets: &[i32], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

/// The Arrow type of a primitive in storage form.
pub fn storage_type(ty: &PrimitiveType) -> DataType {
    use PrimitiveType as P;
    match ty {
        P::Boolean => DataType::Boolean,
        P::Float => DataType::Float32,
        P::Double => DataType::Float64,
        P::Int | P::Date | P::Decimal { precision: ..=9, .. } => DataType::Int32,
        P::Long | P::Time | P::Decimal { precision: ..=18, .. } => DataType::Int64,
        P::Timestamp | P::Timestamptz | P::TimestampNs | P::TimestamptzNs => DataType::Int64,
        P::String | P::Binary | P::Fixed(_) | P::Uuid | P::Decimal { .. } => DataType::Binary,
    }
}

/// Unnamed, nullable fields for the arrays.
pub(crate) fn fields_of(arrays: &[ArrayRef]) -> Fields {
    (arrays.iter().map(|array| Field::new("", array.data_type().clone(), true))).collect()
}

/// A struct array of these children.
pub fn new_struct(children: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(fields_of(&children), children, nulls)?))
}

/// A list array of these elements.
pub fn new_list(
    offsets: OffsetBuffer<i32>,
    elements: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let field = Arc::new(Field::new("", elements.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, elements, nulls)?))
}

/// The nested array at a path of field positions. It is null wherever an enclosing struct is.
pub fn descend(columns: &[ArrayRef], positions: &[usize]) -> Result<ArrayRef> {
    let missing = || err!(Internal, "no column at {positions:?}");
    let (first, inner) = positions.split_first().ok_or_else(missing)?;
    let mut array = columns.get(*first).ok_or_else(missing)?.clone();
    for position in inner {
        let child = array.as_struct_opt().ok_or_else(missing)?.column(*position);
        array = match array.null_count() {
            0 => child.clone(),
            _ => {
                let nulls = NullBuffer::union(array.nulls(), child.nulls());
                make_array(child.to_data().into_builder().nulls(nulls).build()?)
            }
        };
    }
    Ok(array)
}

/// The array at each of the paths, as [`descend`] finds it.
pub fn descend_all(columns: &[ArrayRef], paths: &[Vec<usize>]) -> Result<Vec<ArrayRef>> {
    paths.iter().map(|positions| descend(columns, positions)).collect()
}

/// Copies some rows.
pub fn take(columns: &[ArrayRef], rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
    Ok(arrow_select::take::take_arrays(columns, &UInt32Array::from(rows), None)?)
}

/// About how many bytes some rows take.
#[inline]
pub fn size(array: &dyn Array, rows: Range<usize>) -> usize {
    if let Some(list) = array.as_list_opt::<i32>() {
        4 * rows.len() + size(list.values(), span(list.offsets(), rows))
    } else if let Some(fields) = array.as_struct_opt() {
        fields.columns().iter().map(|field| size(field, rows.clone())).sum()
    } else {
        Values::of(array).map_or(0, |values| values.size(rows))
    }
}

/// About how many bytes a row takes on average. It is at least 1.
pub fn row_size(columns: &[ArrayRef]) -> usize {
    let rows = row_count(columns);
    let bytes: usize = columns.iter().map(|column| size(column, 0..rows)).sum();
    bytes / rows.max(1) + 1
}

/// The number of rows of a batch.
pub fn row_count(columns: &[ArrayRef]) -> usize {
    columns.first().map_or(0, |column| column.len())
}

/// Whether two rows hold the same, bit for bit.
#[inline]
pub fn same(array: &dyn Array, a: usize, b: usize) -> bool {
    same_in([array, array], [a, b])
}

/// Whether row `a` of `x` equals row `b` of `y`, bit for bit. The arrays have the same type.
#[inline]
pub fn same_in([x, y]: [&dyn Array; 2], [a, b]: [usize; 2]) -> bool {
    if x.is_null(a) || y.is_null(b) {
        x.is_null(a) && y.is_null(b)
    } else if let (Some(x), Some(y)) = (x.as_list_opt::<i32>(), y.as_list_opt::<i32>()) {
        let (a, b) = (span(x.offsets(), a..a + 1), span(y.offsets(), b..b + 1));
        a.len() == b.len() && a.zip(b).all(|(a, b)| same_in([x.values(), y.values()], [a, b]))
    } else if let (Some(x), Some(y)) = (x.as_struct_opt(), y.as_struct_opt()) {
        x.columns().iter().zip(y.columns()).all(|(x, y)| same_in([x, y], [a, b]))
    } else {
        matches!((Values::of(x), Values::of(y)), (Ok(x), Ok(y)) if x.raw(a) == y.raw(b))
    }
}

/// Unscaled decimals in storage form.
pub fn decimals(
    values: impl ExactSizeIterator<Item = i128>,
    precision: u32,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    match precision {
        ..=9 => Arc::new(Int32Array::new(values.map(|value| value as i32).collect(), nulls)),
        10..=18 => Arc::new(Int64Array::new(values.map(|value| value as i64).collect(), nulls)),
        _ => {
            let (length, rows) = (decimal_length(precision), values.len());
            let mut data = Vec::with_capacity(length * rows);
            values.for_each(|value| data.extend_from_slice(&value.to_be_bytes()[16 - length..]));
            Arc::new(BinaryArray::new(
                OffsetBuffer::from_repeated_length(length, rows),
                data.into(),
                nulls,
            ))
        }
    }
}

/// One value in storage form, as an array.
pub fn single(value: Value, ty: &PrimitiveType) -> ArrayRef {
    match (value, ty) {
        (Value::Bool(v), _) => Arc::new(BooleanArray::from(vec![v])),
        (Value::Int(v), _) => Arc::new(Int32Array::from(vec![v])),
        (Value::Long(v), _) => Arc::new(Int64Array::from(vec![v])),
        (Value::Float(v), _) => Arc::new(Float32Array::from(vec![v])),
        (Value::Double(v), _) => Arc::new(Float64Array::from(vec![v])),
        (Value::Bytes(v), _) => Arc::new(BinaryArray::from_vec(vec![&v])),
        (Value::Decimal(v), PrimitiveType::Decimal { precision, .. }) => {
            decimals([v].into_iter(), *precision, None)
        }
        (Value::Decimal(v), _) => decimals([v].into_iter(), 38, None),
    }
}

/// An array's first row, many times.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Ok(arrow_select::take::take(value, &UInt32Array::from(vec![0; rows]), None)?)
}
