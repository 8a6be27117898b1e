//! Appends JSON values to a [`Builder`].

use super::builder::{Builder, uuid};
use super::json::Json;
use super::rules::Rules;
use super::scanner::{Scanner, ValueCount};
use super::shape::Encoding;
use super::{scalar, source_values, variant};
use frazil_base::definition::{Kind, Type};
use frazil_base::error::Result;

impl Builder {
    /// Appends the scanner's next value. Returns false if it has a field that the column lacks.
    #[inline(always)]
    pub(crate) fn read(&mut self, scanner: &mut Scanner) -> Result<bool> {
        if matches!(scanner.peek(), b'{' | b'[') && self.is_nested() {
            return self.read_nested(scanner).map_err(|error| self.blamed(error));
        }
        self.append_scalar(scanner.value()?).map(|()| true)
    }

    /// Like [`read`](Self::read), for a value that has been scanned.
    #[inline]
    pub(crate) fn append(&mut self, value: Json, values: &mut ValueCount) -> Result<bool> {
        if !self.is_nested() {
            return self.append_scalar(value).map(|()| true);
        }
        let mut scanner = Scanner::new(value.raw());
        let fits = self.read(&mut scanner)?;
        values.add(scanner.values.0).map(|()| fits)
    }

    pub(super) fn is_nested(&self) -> bool {
        matches!(self.kind, Kind::Struct | Kind::List | Kind::Map)
    }

    fn read_nested(&mut self, scanner: &mut Scanner) -> Result<bool> {
        let (mut fits, rows, width) = (true, self.len(), self.inner_width);
        // Kafka Connect writes a map as an object only if its keys are strings, and else as pairs.
        // Spark and `frazil scan` write every map as an object.
        let takes_any_keys = self.is_lenient || self.rules.is_some();
        match (self.kind, scanner.peek(), &mut self.children[..]) {
            (Kind::Struct, b'{', _) => {
                fits = self.children.read_members(scanner)?;
                self.children.end_row(rows);
            }
            (Kind::List, b'[', [elements]) => scanner.each(|scanner| {
                fits &= elements.read(scanner)?;
                scanner.values.add(width)
            })?,
            (Kind::Map, b'{', [keys, values]) if keys.kind == Kind::String || takes_any_keys => {
                scanner.each(|scanner| {
                    fits &= keys.append_name(scanner.quoted_name()?)? & values.read(scanner)?;
                    scanner.values.add(width)
                })?
            }
            (Kind::Map, b'[', [keys, values]) => scanner.each(|scanner| {
                let entry = scanner.value()?;
                let [key, value] = entry.array()?[..] else {
                    return entry.is_not("a key and a value");
                };
                let count = &mut scanner.values;
                fits &= keys.append(key, count)? & values.append(value, count)?;
                count.add(width)
            })?,
            _ => return self.misfit(scanner.value()?),
        }
        self.end_nested();
        Ok(fits)
    }

    /// Appends a member's name as a map's key.
    fn append_name(&mut self, name: Json) -> Result<bool> {
        if self.is_nested() {
            return self.append(Json::of(name.string()?.as_bytes())?, &mut ValueCount::default());
        }
        self.append_present(name).map(|()| true)
    }

    #[cold]
    fn misfit<T>(&self, value: Json) -> Result<T> {
        match (self.kind, self.children.first().map(|keys| keys.kind)) {
            (Kind::Struct, _) | (Kind::Map, Some(Kind::String)) => value.is_not("an object"),
            (Kind::List | Kind::Map, _) => value.is_not("an array"),
            (kind, _) => value.is_not(&format!("a {}", Type::from(kind))),
        }
    }

    #[inline(always)]
    fn append_scalar(&mut self, value: Json) -> Result<()> {
        let is_word = |rules: &Rules| {
            !rules.is_csv
                && value.is_string()
                && rules.nulls.iter().any(|word| value.raw().trim_matches('"') == word)
        };
        if value.is_null() || self.rules.as_ref().is_some_and(is_word) {
            self.append_null();
            return Ok(());
        }
        match (self.kind, value.plain_string()) {
            (Kind::String, Some(text)) if !self.encoding.needs_spelling() => {
                self.push_bytes(text.as_bytes());
                Ok(())
            }
            _ => self.append_present(value).map_err(|error| self.blamed(error)),
        }
    }

    /// Appends a value that is not null to a column that is not a struct, a list or a map.
    pub(super) fn append_present(&mut self, value: Json) -> Result<()> {
        if !self.is_lenient
            && self.rules.as_ref().is_none_or(|rules| rules.counts_days)
            && let Some(number) = source_values::infinity(value, self.kind)
        {
            self.push_number(number);
            return Ok(());
        }
        if let Some(rules) = &self.rules
            && !self.has_ends()
            && self.children.is_empty()
            && self.encoding == Encoding::Plain
            && (self.kind != Kind::Date || value.is_string() || !rules.counts_days)
        {
            let text = value.text()?;
            return match self.kind {
                Kind::Decimal => self.push_decimal(rules.decimal(text.as_bytes(), self.scale)?),
                kind => rules.number(text.as_bytes(), kind).map(|number| self.push_number(number)),
            };
        }
        let is_lenient = self.is_lenient;
        let integer = || if is_lenient { scalar::whole(value) } else { scalar::integer(value) };
        let narrow = |number: i64| {
            i32::try_from(number).map_or_else(|_| value.is_not("within 32 bits"), |_| Ok(number))
        };
        match self.kind {
            Kind::Long => self.push_number(integer()?),
            Kind::Int => self.push_number(narrow(integer()?)?),
            Kind::Decimal => {
                self.push_decimal(scalar::decimal(value, self.scale, self.encoding)?)?
            }
            Kind::Date => self.push_number(narrow(scalar::date(value)?)?),
            Kind::Float => self.push_number(scalar::float::<f32>(value)?.to_bits().into()),
            Kind::Double => self.push_number(scalar::double(value)?.to_bits() as i64),
            Kind::Boolean => {
                match value.plain_string().filter(|_| is_lenient).unwrap_or(value.raw()) {
                    "true" => self.push_number(1),
                    "false" => self.push_number(0),
                    _ => return self.misfit(value),
                }
            }
            Kind::Time
            | Kind::Timestamp
            | Kind::Timestamptz
            | Kind::TimestampNs
            | Kind::TimestamptzNs => {
                let option = if is_lenient { "message.time-unit" } else { "debezium.time-unit" };
                self.push_number(scalar::time(value, self.kind, self.encoding, option)?)
            }
            Kind::String if self.encoding.needs_spelling() => {
                self.push_bytes(source_values::text(value, self.encoding)?.as_bytes())
            }
            Kind::String if is_lenient || self.rules.is_some() => {
                self.push_bytes(value.text()?.as_bytes())
            }
            Kind::String => self.push_bytes(value.string()?.as_bytes()),
            // Flink has a UUID as 16 bytes, and so writes it in Base64.
            Kind::Uuid if is_lenient && value.raw().ends_with("==\"") => {
                self.push_bytes(&scalar::binary(value)?)
            }
            Kind::Uuid => self.push_bytes(&uuid(value.string()?.as_bytes())?),
            Kind::Binary | Kind::Fixed => {
                if is_lenient || self.rules.is_some() {
                    scalar::refuse_hexadecimal(value)?;
                }
                self.push_bytes(&scalar::binary(value)?)
            }
            Kind::Variant => {
                let (metadata, value) = variant::encode(value)?;
                self.children[0].push_bytes(&metadata);
                self.children[1].push_bytes(&value);
                self.end_nested();
            }
            Kind::Struct | Kind::List | Kind::Map => return self.misfit(value),
        }
        Ok(())
    }
}
