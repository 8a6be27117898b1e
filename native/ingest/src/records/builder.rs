//! Collects the values of one column into an Arrow array.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array,
    Int32Array, Int64Array, Time64MicrosecondArray, TimestampMicrosecondArray,
    TimestampNanosecondArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::fields::Fields;
use super::json::Json;
use super::rules::Rules;
use super::scanner::ValueCount;
use super::shape::{Column, Encoding};
use frazil_base::columns::{new_list, new_struct};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::schema::position_of;
use frazil_base::value::decimal_max;

pub(crate) fn uuid(text: &[u8]) -> Result<[u8; 16]> {
    let parsed = uuid::Uuid::try_parse_ascii(text).map(uuid::Uuid::into_bytes);
    parsed.map_err(|_| err!(InvalidData, "a value is not a UUID"))
}

/// Builds one column. Only the vectors that the column's type needs are filled.
pub(crate) struct Builder {
    pub(super) name: String,
    /// The name as compact JSON writes it before a value: in quotes, and with a colon.
    pub(super) label: String,
    /// The dotted name, with the names of the enclosing fields.
    pub(super) path: String,
    pub(crate) kind: Kind,
    size: u32,
    pub(crate) scale: u32,
    pub(super) encoding: Encoding,
    /// How the values of a file are spelt.
    pub(super) rules: Option<Rules>,
    /// Whether a number may come as a string, and a string as any value. With neither this nor
    /// `rules`, values must be as Debezium writes them.
    pub(super) is_lenient: bool,
    /// The column's write default, in JSON. Only a lenient builder uses it.
    default: Option<String>,
    /// How many values its children hold for one null each.
    pub(crate) inner_width: usize,
    null_starts: [bool; 256],
    valid: Vec<bool>,
    /// The values, the bits of floats, or where each row's bytes or elements end.
    numbers: Vec<i64>,
    decimals: Vec<i128>,
    bytes: Vec<u8>,
    pub(crate) children: Fields,
}

impl Builder {
    pub(crate) fn new(column: &Column, parent: &str) -> Self {
        let (Field { name, ty, .. }, encoding) = (&column.field, column.encoding);
        let inside = format!("{parent}{name}.");
        let mut children = column.children.clone();
        if ty.kind == Kind::Variant {
            children = vec![Column::of(&Field::new("", Kind::Binary, true), None); 2];
        }
        let children: Fields = children.iter().map(|child| Self::new(child, &inside)).collect();
        Self {
            name: name.clone(),
            label: format!("{}:", serde_json::json!(name)),
            is_lenient: false,
            default: column.default.clone(),
            inner_width: children.iter().map(Self::width).sum(),
            path: format!("{parent}{name}"),
            kind: ty.kind,
            size: ty.size,
            scale: ty.scale,
            encoding,
            rules: None,
            null_starts: [false; 256],
            valid: Vec::new(),
            numbers: Vec::new(),
            decimals: Vec::new(),
            bytes: Vec::new(),
            children,
        }
    }

    /// How many values it holds for one null.
    pub(crate) fn width(&self) -> usize {
        1 + if self.kind == Kind::Struct { self.inner_width } else { 0 }
    }

    /// Makes this builder and its children lenient.
    pub(crate) fn loosen(&mut self) {
        self.is_lenient = true;
        self.children.iter_mut().for_each(Self::loosen);
    }

    /// Makes this builder and its children parse values by the rules of a file's column.
    pub(crate) fn spell(&mut self, rules: &Rules) {
        (self.rules, self.null_starts) = (Some(rules.clone()), rules.null_starts());
        self.children.iter_mut().for_each(|child| child.spell(rules));
    }

    /// Sets the encoding of the next values from the `stated` column of the same name, if there is
    /// one.
    pub(crate) fn expect(&mut self, stated: &[Column]) {
        let at = position_of(&self.name, stated.iter().map(|column| &*column.field.name));
        self.encoding = at.map_or(Encoding::Plain, |at| stated[at].encoding);
        let inside = at.map_or(&[][..], |at| &stated[at].children);
        self.children.iter_mut().for_each(|child| child.expect(inside));
    }

    /// Appends a CSV cell, which must be UTF-8. For a nested type, the cell holds JSON.
    #[inline]
    pub(crate) fn append_cell(&mut self, cell: &[u8]) -> Result<()> {
        self.append_spelt(cell).map_err(|error| self.blamed(error))
    }

    #[inline]
    fn append_spelt(&mut self, cell: &[u8]) -> Result<()> {
        let Some(rules) = &self.rules else {
            bail!(Internal, "the column has no rules for text");
        };
        let trimmed = cell.trim_ascii();
        let text = if self.kind == Kind::String && !rules.trims { cell } else { trimmed };
        let may_be_word = trimmed.first().is_some_and(|byte| self.null_starts[usize::from(*byte)]);
        if text.is_empty() || (may_be_word && rules.is_null(trimmed)?) {
            self.append_null();
            return Ok(());
        }
        match self.kind {
            Kind::String => self.push_bytes(text),
            Kind::Binary | Kind::Fixed => self.push_bytes(&super::rules::hexadecimal(text)?),
            Kind::Uuid => self.push_bytes(&uuid(text)?),
            Kind::Struct | Kind::List | Kind::Map | Kind::Variant => {
                if !self.append(Json::of(text)?, &mut ValueCount::default())? {
                    bail!(InvalidData, "the value has a field that the column lacks");
                }
            }
            Kind::Decimal => self.push_decimal(rules.decimal(text, self.scale)?)?,
            kind => self.push_number(rules.number(text, kind)?),
        }
        Ok(())
    }

    /// Names this column in an error, unless that names one of its fields.
    #[cold]
    pub(crate) fn blamed(&self, error: Error) -> Error {
        if error.column().is_some() { error } else { error.in_column(&self.path) }
    }

    /// Appends an integer, the bits of a float, or a count of days or of the column's time unit.
    #[inline(always)]
    pub(crate) fn push_number(&mut self, number: i64) {
        self.numbers.push(number);
        self.valid.push(true);
    }

    #[inline(always)]
    pub(crate) fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.push_number(self.bytes.len() as i64);
    }

    /// Appends the struct, list, map or variant whose parts were just appended to the children.
    pub(crate) fn end_nested(&mut self) {
        if self.has_ends() {
            self.numbers.push(self.children.rows() as i64);
        }
        self.valid.push(true);
    }

    #[inline(always)]
    pub(crate) fn push_decimal(&mut self, unscaled: i128) -> Result<()> {
        if self.rules.is_some() && unscaled.unsigned_abs() > decimal_max(self.size) as u128 {
            bail!(InvalidData, "a value overflows decimal({}, {})", self.size, self.scale);
        }
        self.decimals.push(unscaled);
        self.valid.push(true);
        Ok(())
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn len(&self) -> usize {
        self.valid.len()
    }

    pub(crate) fn ends_in_null(&self) -> bool {
        self.valid.last() == Some(&false)
    }

    pub(super) fn has_ends(&self) -> bool {
        matches!(
            self.kind,
            Kind::String | Kind::Uuid | Kind::Fixed | Kind::Binary | Kind::List | Kind::Map
        )
    }

    fn end(&self) -> usize {
        self.numbers.last().filter(|_| self.has_ends()).map_or(0, |end| *end as usize)
    }

    pub(crate) fn append_null(&mut self) {
        match self.kind {
            Kind::Decimal => self.decimals.push(0),
            Kind::Struct | Kind::Variant => self.children.iter_mut().for_each(Self::append_null),
            _ => self.numbers.push(self.end() as i64),
        }
        self.valid.push(false);
    }

    /// Appends the value of a record that does not name the column.
    pub(super) fn append_missing(&mut self) {
        let default = self.default.take_if(|_| self.is_lenient);
        let append = |text: &String| self.append_present(Json::of(text.as_bytes())?);
        if !matches!(default.as_ref().map(append), Some(Ok(()))) {
            self.append_null();
        }
        self.default = default;
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.valid.truncate(rows);
        self.numbers.truncate(rows);
        self.decimals.truncate(rows);
        let inside = if self.has_ends() { self.end() } else { rows };
        self.bytes.truncate(inside);
        self.children.iter_mut().for_each(|child| child.truncate(inside));
    }

    /// Returns the values so far, and leaves the builder empty.
    pub(crate) fn finish(&mut self) -> Result<ArrayRef> {
        use std::mem::take;
        let valid = take(&mut self.valid);
        let nulls = valid.contains(&false).then(|| NullBuffer::from(valid));
        let numbers = take(&mut self.numbers);
        let mut children =
            self.children.iter_mut().map(Self::finish).collect::<Result<Vec<_>>>()?;
        let ints = || numbers.iter().map(|number| *number as i32);
        let ends = || OffsetBuffer::new([0].into_iter().chain(ints()).collect());
        Ok(match self.kind {
            Kind::Boolean => {
                Arc::new(BooleanArray::new(ints().map(|bit| bit != 0).collect(), nulls))
            }
            Kind::Int => Arc::new(Int32Array::new(ints().collect(), nulls)),
            Kind::Date => Arc::new(Date32Array::new(ints().collect(), nulls)),
            Kind::Long => Arc::new(Int64Array::new(numbers.into(), nulls)),
            Kind::Float => Arc::new(Float32Array::new(
                ints().map(|bits| f32::from_bits(bits as u32)).collect(),
                nulls,
            )),
            Kind::Double => Arc::new(Float64Array::new(
                numbers.iter().map(|bits| f64::from_bits(*bits as u64)).collect(),
                nulls,
            )),
            Kind::Decimal => {
                let ty = DataType::Decimal128(38, self.scale as i8);
                Arc::new(
                    Decimal128Array::new(take(&mut self.decimals).into(), nulls).with_data_type(ty),
                )
            }
            Kind::Time => Arc::new(Time64MicrosecondArray::new(numbers.into(), nulls)),
            Kind::Timestamp | Kind::Timestamptz => {
                Arc::new(TimestampMicrosecondArray::new(numbers.into(), nulls))
            }
            Kind::TimestampNs | Kind::TimestamptzNs => {
                Arc::new(TimestampNanosecondArray::new(numbers.into(), nulls))
            }
            Kind::String | Kind::Uuid | Kind::Fixed | Kind::Binary => {
                Arc::new(BinaryArray::try_new(ends(), take(&mut self.bytes).into(), nulls)?)
            }
            Kind::Struct | Kind::Variant => new_struct(children, nulls)?,
            Kind::List => new_list(ends(), children.remove(0), nulls)?,
            Kind::Map => new_list(ends(), new_struct(children, None)?, nulls)?,
        })
    }
}
