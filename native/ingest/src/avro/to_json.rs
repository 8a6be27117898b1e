//! Spells Avro values in JSON. Keys and change events are read that way, so that their rules exist
//! once for both encodings. Times become ISO 8601, decimals numbers, and binaries Base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, NaiveDate};
use serde::Serialize;

use super::columns::member_name;
use super::schema::{Logical, Node, Schema, Shape, pick};
use crate::records::{ValueCount, source_values};
use frazil_base::definition::Kind;

use frazil_base::error::{Result, bail, err};
use frazil_base::value::from_big_endian;
use frazil_format::avro::Decoder;

/// Replaces `text` with a whole message in JSON.
pub(crate) fn to_json(schema: &Schema, bytes: &[u8], text: &mut Vec<u8>) -> Result<()> {
    text.clear();
    super::decode(bytes, |decoder| write_json(&schema.0, decoder, text, &mut ValueCount::default()))
}

/// The digits of a decimal, whose bytes may start with any number of sign bytes.
#[inline]
pub(super) fn unscaled(bytes: &[u8]) -> Result<i128> {
    let (padding, rest) = bytes.split_at(bytes.len().saturating_sub(16));
    let digits = from_big_endian(rest);
    if padding.iter().any(|byte| *byte != (digits >> 127) as u8) {
        bail!(InvalidData, "a decimal has more than 38 digits");
    }
    Ok(digits)
}

fn write(text: &mut Vec<u8>, value: impl Serialize) -> Result<()> {
    serde_json::to_writer(text, &value).map_err(|e| err!(Internal, "{e}"))
}

fn write_float<T: Serialize + ToString>(
    text: &mut Vec<u8>,
    value: T,
    is_finite: bool,
) -> Result<()> {
    if is_finite { write(text, value) } else { write(text, value.to_string()) }
}

fn string<'a>(decoder: &mut Decoder<'a>) -> Result<&'a str> {
    str::from_utf8(decoder.sized()?).map_err(|_| err!(InvalidData, "a value is not valid UTF-8"))
}

/// None if the number is no time, or is outside the calendar.
fn iso(logical: Logical, number: i64) -> Option<String> {
    match logical {
        Logical::Date => Some(NaiveDate::from_epoch_days(number.try_into().ok()?)?.to_string()),
        Logical::Time(kind, unit) => {
            let per_second = 1_000_000_000 / unit;
            let (seconds, nanos) = (number.div_euclid(per_second), number.rem_euclid(per_second));
            let time = DateTime::from_timestamp(seconds, (nanos * unit) as u32)?;
            match kind {
                Kind::Time => (0..86_400).contains(&seconds).then(|| time.time().to_string()),
                _ => Some(format!("{time:?}")),
            }
        }
        _ => None,
    }
}

/// Ends an array or an object, each of whose items is followed by a comma.
fn close(text: &mut Vec<u8>, bracket: u8) {
    text.pop_if(|last| *last == b',');
    text.push(bracket);
}

pub(super) fn write_json(
    node: &Node,
    decoder: &mut Decoder,
    text: &mut Vec<u8>,
    values: &mut ValueCount,
) -> Result<()> {
    values.add(1)?;
    let mut item = |name: Option<&str>, node: &Node, decoder: &mut Decoder, text: &mut Vec<u8>| {
        if let Some(name) = name {
            write(text, name)?;
            text.push(b':');
            // Names take no bytes in Avro, so a small message could make a text of any size.
            values.add(name.len() / 16)?;
        }
        write_json(node, decoder, text, values).map(|()| text.push(b','))
    };
    match &node.shape {
        Shape::Null => write(text, ())?,
        Shape::Boolean => write(text, decoder.take_array()? != [0])?,
        Shape::Int | Shape::Long => match decoder.varint()? {
            number if let Some(time) = iso(node.logical, number) => write(text, time)?,
            number => write(text, number)?,
        },
        Shape::Float => {
            let float = f32::from_le_bytes(decoder.take_array()?);
            write_float(text, float, float.is_finite())?
        }
        Shape::Double => {
            let double = f64::from_le_bytes(decoder.take_array()?);
            write_float(text, double, double.is_finite())?
        }
        Shape::String => write(text, string(decoder)?)?,
        Shape::Enum(symbols) => write(text, pick(symbols, decoder)?.1)?,
        Shape::Bytes | Shape::Fixed(_) => {
            let bytes = match node.shape {
                Shape::Fixed(size) => decoder.take(size)?,
                _ => decoder.sized()?,
            };
            match node.logical {
                Logical::Decimal { scale: scale @ ..=1000, .. } => {
                    let number = source_values::decimal(bytes, scale.into());
                    let number = number
                        .ok_or_else(|| err!(InvalidData, "a decimal is empty or too long"))?;
                    text.extend(number.bytes())
                }
                _ => write(text, STANDARD.encode(bytes))?,
            }
        }
        Shape::Array(element) => {
            text.push(b'[');
            decoder.blocks(|decoder| item(None, element, decoder, text))?;
            close(text, b']');
        }
        Shape::Map(value) => {
            text.push(b'{');
            decoder.blocks(|decoder| item(Some(string(decoder)?), value, decoder, text))?;
            close(text, b'}');
        }
        // Kafka Connect's JSON has a pair for each entry.
        Shape::Record(fields) if node.is_map_entry => {
            text.push(b'[');
            fields.iter().try_for_each(|(_, field)| item(None, field, decoder, text))?;
            close(text, b']');
        }
        Shape::Record(fields) => {
            text.push(b'{');
            fields.iter().try_for_each(|(name, field)| item(Some(name), field, decoder, text))?;
            close(text, b'}');
        }
        Shape::Union(branches, is_one) => match pick(branches, decoder)? {
            (_, branch) if *is_one || branch.is_null() => {
                write_json(branch, decoder, text, values)?
            }
            (index, branch) => {
                text.push(b'{');
                item(Some(&member_name(branches, index)), branch, decoder, text)?;
                close(text, b'}');
            }
        },
    }
    Ok(())
}
