//! Collects JSON values or cells of text into the Arrow array of one column.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array,
    Int32Array, Int64Array, Time64MicrosecondArray, TimestampMicrosecondArray,
    TimestampNanosecondArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::json::{Json, Members};
use super::rules::Rules;
use super::scalar;
use super::shape::{Column, Encoding, is_void};
use frazil_base::columns::{new_list, new_struct};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::schema::position_of;
use frazil_base::value::decimal_max;

fn uuid(text: &[u8]) -> Result<[u8; 16]> {
    let parsed = uuid::Uuid::try_parse_ascii(text).map(uuid::Uuid::into_bytes);
    parsed.map_err(|_| err!(InvalidData, "a value is not a UUID"))
}

/// Builds one column. Only the vectors that the column's type needs are filled.
pub(crate) struct Builder {
    name: String,
    /// The dotted name, with the names of the enclosing fields.
    path: String,
    kind: Kind,
    size: u32,
    scale: u32,
    encoding: Encoding,
    /// How values are spelt. Without any they must be as Debezium writes them.
    rules: Option<Rules>,
    null_starts: [bool; 256],
    valid: Vec<bool>,
    /// The values, the bits of floats, or where each row's bytes or elements end.
    numbers: Vec<i64>,
    decimals: Vec<i128>,
    bytes: Vec<u8>,
    children: Vec<Builder>,
}

/// Appends one value to each of the builders. A member that is not `wanted` counts as null. Returns
/// false if a member has no column. After that, or after an error, the caller must truncate the
/// builders.
pub(crate) fn append_row(
    builders: &mut [Builder],
    members: &Members,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<bool> {
    let (rows, mut fits) = (builders.first().map_or(0, Builder::len), true);
    for (guess, (name, value)) in members.0.iter().enumerate().filter(|(_, (name, _))| wanted(name))
    {
        let at = match builders.get(guess) {
            Some(builder) if builder.name == *name => Some(guess),
            _ => position_of(name, builders.iter().map(|builder| &*builder.name)),
        };
        match at.map(|at| &mut builders[at]) {
            Some(builder) if builder.len() > rows => {
                bail!(InvalidData, "the record has the column `{}` twice", builder.path)
            }
            Some(builder) => fits &= builder.append(*value)?,
            None => fits &= is_void(*value),
        }
    }
    builders.iter_mut().filter(|builder| builder.len() == rows).for_each(Builder::append_null);
    Ok(fits)
}

impl Builder {
    pub(crate) fn new(column: &Column, parent: &str) -> Self {
        let (Field { name, ty, .. }, encoding) = (&column.field, column.encoding);
        let inside = format!("{parent}{name}.");
        let mut children = column.children.clone();
        if ty.kind == Kind::Variant {
            children = vec![Column::of(&Field::new("", Kind::Binary, true), None); 2];
        }
        Self {
            name: name.clone(),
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
            children: children.iter().map(|child| Self::new(child, &inside)).collect(),
        }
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
            Kind::String => {
                self.bytes.extend_from_slice(text);
                self.numbers.push(self.bytes.len() as i64);
            }
            Kind::Binary | Kind::Fixed => {
                self.bytes.extend(super::rules::hexadecimal(text)?);
                self.numbers.push(self.bytes.len() as i64);
            }
            Kind::Uuid => {
                self.bytes.extend(uuid(text)?);
                self.numbers.push(self.bytes.len() as i64);
            }
            Kind::Struct | Kind::List | Kind::Map | Kind::Variant => {
                if !self.append_present(Json::of(text)?)? {
                    bail!(InvalidData, "the value has a field that the column lacks");
                }
            }
            Kind::Decimal => self.push_decimal(rules.decimal(text, self.scale)?)?,
            kind => self.numbers.push(rules.number(text, kind)?),
        }
        self.valid.push(true);
        Ok(())
    }

    fn blamed(&self, error: Error) -> Error {
        if error.column().is_some() { error } else { error.in_column(&self.path) }
    }

    fn push_decimal(&mut self, unscaled: i128) -> Result<()> {
        if self.rules.is_some() && unscaled.unsigned_abs() > decimal_max(self.size) as u128 {
            bail!(InvalidData, "a value overflows decimal({}, {})", self.size, self.scale);
        }
        self.decimals.push(unscaled);
        Ok(())
    }

    fn len(&self) -> usize {
        self.valid.len()
    }

    pub(crate) fn ends_in_null(&self) -> bool {
        self.valid.last() == Some(&false)
    }

    fn has_ends(&self) -> bool {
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

    fn append(&mut self, value: Json) -> Result<bool> {
        let is_word = |rules: &Rules| {
            value.is_string()
                && rules.nulls.iter().any(|word| value.raw().trim_matches('"') == word)
        };
        if value.is_null()
            || self.rules.as_ref().is_some_and(|rules| !rules.is_csv && is_word(rules))
        {
            self.append_null();
            return Ok(true);
        }
        let fits = self.append_present(value).map_err(|error| self.blamed(error))?;
        self.valid.push(true);
        Ok(fits)
    }

    fn append_present(&mut self, value: Json) -> Result<bool> {
        let narrow = |number: i64| {
            i32::try_from(number).map_or_else(|_| value.is_not("within 32 bits"), |_| Ok(number))
        };
        let mut fits = true;
        let is_scalar = self.kind != Kind::Variant && !self.has_ends() && self.children.is_empty();
        if let Some(rules) = self.rules.as_ref().filter(|_| is_scalar)
            && self.encoding == Encoding::Plain
            && (self.kind != Kind::Date || value.is_string() || !rules.counts_days)
        {
            let text = value.text()?;
            match self.kind {
                Kind::Decimal => self.push_decimal(rules.decimal(text.as_bytes(), self.scale)?)?,
                kind => self.numbers.push(rules.number(text.as_bytes(), kind)?),
            }
            return Ok(true);
        }
        let number = match (self.kind, &mut self.children[..]) {
            (Kind::Boolean, _) if matches!(value.raw(), "true" | "false") => {
                (value.raw() == "true").into()
            }
            (Kind::Int, _) => narrow(scalar::integer(value)?)?,
            (Kind::Long, _) => scalar::integer(value)?,
            (Kind::Float, _) => scalar::float::<f32>(value)?.to_bits().into(),
            (Kind::Double, _) => scalar::float::<f64>(value)?.to_bits() as i64,
            (Kind::Date, _) => narrow(scalar::date(value)?)?,
            (
                Kind::Time
                | Kind::Timestamp
                | Kind::Timestamptz
                | Kind::TimestampNs
                | Kind::TimestamptzNs,
                _,
            ) => scalar::time(value, self.kind, self.encoding)?,
            (Kind::Decimal, _) => {
                self.push_decimal(scalar::decimal(value, self.scale, self.encoding)?)?;
                return Ok(true);
            }
            (Kind::String, _) if self.encoding == Encoding::VariableScale => {
                self.push_bytes(scalar::variable_scale(value)?.as_bytes())
            }
            (Kind::String, _) if self.rules.is_some() => self.push_bytes(value.text()?.as_bytes()),
            (Kind::String, _) => self.push_bytes(value.string()?.as_bytes()),
            (Kind::Uuid, _) => self.push_bytes(&uuid(value.string()?.as_bytes())?),
            (Kind::Binary | Kind::Fixed, _) => {
                if self.rules.is_some() {
                    scalar::refuse_hexadecimal(value)?;
                }
                self.push_bytes(&scalar::binary(value)?)
            }
            (Kind::Struct, fields) => return append_row(fields, &value.object()?, &|_| true),
            (Kind::List, [elements]) => {
                for element in value.array()? {
                    fits &= elements.append(element)?;
                }
                elements.len() as i64
            }
            // Kafka Connect writes a map as an object if its keys are strings, else as pairs.
            (Kind::Map, [keys, values]) if keys.kind == Kind::String => {
                for (key, value) in value.object()?.0 {
                    let end = keys.push_bytes(key.as_bytes());
                    keys.numbers.push(end);
                    keys.valid.push(true);
                    fits &= values.append(value)?;
                }
                keys.len() as i64
            }
            // A file may write a map with any type of key as an object, as `frazil scan` does.
            (Kind::Map, [keys, values]) if self.rules.is_some() && value.raw().starts_with('{') => {
                for (name, value) in value.object()?.0 {
                    let is_nested = !keys.children.is_empty();
                    let key =
                        if is_nested { name.into() } else { serde_json::json!(name).to_string() };
                    fits &= keys.append_present(Json::of(key.as_bytes())?)?;
                    keys.valid.push(true);
                    fits &= values.append(value)?;
                }
                keys.len() as i64
            }
            (Kind::Map, [keys, values]) => {
                for entry in value.array()? {
                    let [key, value] = entry.array()?[..] else {
                        return entry.is_not("a key and a value");
                    };
                    fits &= keys.append(key)? & values.append(value)?;
                }
                keys.len() as i64
            }
            (kind, _) => {
                return value.is_not(&format!("a {}", frazil_base::definition::Type::from(kind)));
            }
        };
        self.numbers.push(number);
        Ok(fits)
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> i64 {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() as i64
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.valid.truncate(rows);
        self.numbers.truncate(rows);
        self.decimals.truncate(rows);
        let inside = if self.has_ends() { self.end() } else { rows };
        self.bytes.truncate(inside);
        self.children.iter_mut().for_each(|child| child.truncate(inside));
    }

    pub(crate) fn finish(self) -> Result<ArrayRef> {
        let (nulls, numbers) = (Some(NullBuffer::from(self.valid)), self.numbers);
        let mut children =
            self.children.into_iter().map(Self::finish).collect::<Result<Vec<_>>>()?;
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
                Arc::new(Decimal128Array::new(self.decimals.into(), nulls).with_data_type(ty))
            }
            Kind::Time => Arc::new(Time64MicrosecondArray::new(numbers.into(), nulls)),
            Kind::Timestamp | Kind::Timestamptz => {
                Arc::new(TimestampMicrosecondArray::new(numbers.into(), nulls))
            }
            Kind::TimestampNs | Kind::TimestamptzNs => {
                Arc::new(TimestampNanosecondArray::new(numbers.into(), nulls))
            }
            Kind::String | Kind::Uuid | Kind::Fixed | Kind::Binary => {
                Arc::new(BinaryArray::try_new(ends(), self.bytes.into(), nulls)?)
            }
            Kind::Struct | Kind::Variant => new_struct(children, nulls)?,
            Kind::List => new_list(ends(), children.remove(0), nulls)?,
            Kind::Map => new_list(ends(), new_struct(children, None)?, nulls)?,
        })
    }
}
