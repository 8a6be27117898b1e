//! Appends Avro values to the builders of a table's columns, whose types may differ from Avro's.

use super::columns::member_name;
use super::schema::{Logical, Node, Schema, Shape, pick};
use super::to_json::{unscaled, write_json};
use crate::records::{Builder, Fields, Json, ValueCount, scalar, shape, uuid};
use frazil_base::definition::{Kind, Type};
use frazil_base::error::{Error, Result, bail, err};
use frazil_format::avro::Decoder;

/// Appends a message's fields, like [`Fields::read_members`].
pub(crate) fn read_record(
    schema: &Schema,
    bytes: &[u8],
    fields: &mut Fields,
    values: &mut ValueCount,
) -> Result<bool> {
    super::decode(bytes, |decoder| {
        // Flink wraps the record of a row that may be null in a union.
        let node = match &schema.0.shape {
            Shape::Union(branches, _) => pick(branches, decoder)?.1,
            _ => &schema.0,
        };
        match &node.shape {
            Shape::Record(record) => read_fields(record, decoder, fields, values),
            _ => bail!(InvalidData, "the message holds no record"),
        }
    })
}

fn read_fields(
    record: &[(String, Node)],
    decoder: &mut Decoder,
    fields: &mut Fields,
    values: &mut ValueCount,
) -> Result<bool> {
    let (rows, mut next, mut fits) = (fields.rows(), 0, true);
    for (name, node) in record {
        match fields.place(name, next) {
            Some(place) => {
                fits &= read(node, decoder, fields.unfilled(place, rows)?, values)?;
                next = place + 1;
            }
            None => fits &= is_void(node, decoder, values)?,
        }
    }
    Ok(fits)
}

fn as_json(node: &Node, decoder: &mut Decoder, values: &mut ValueCount) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    write_json(node, decoder, &mut text, values).map(|()| text)
}

/// Moves past a value that has no column. Returns whether nothing is lost by that.
fn is_void(node: &Node, decoder: &mut Decoder, values: &mut ValueCount) -> Result<bool> {
    Ok(shape::is_void(Json::of(&as_json(node, decoder, values)?)?))
}

#[inline(always)]
fn read(
    mut node: &Node,
    decoder: &mut Decoder,
    builder: &mut Builder,
    values: &mut ValueCount,
) -> Result<bool> {
    if let Shape::Union(branches, true) = &node.shape {
        node = pick(branches, decoder)?.1;
    }
    let result = match (&node.shape, builder.kind) {
        (Shape::Null, _) => {
            builder.append_null();
            Ok(true)
        }
        (Shape::String, Kind::String) => {
            decoder.sized().map(|text| builder.push_bytes(text)).map(|()| true)
        }
        (_, Kind::Variant) => {
            as_json(node, decoder, values).and_then(|text| builder.append(Json::of(&text)?, values))
        }
        (Shape::Int | Shape::Long, _) => {
            decoder.varint().and_then(|number| append_number(node, number, builder)).map(|()| true)
        }
        (Shape::Array(_) | Shape::Map(_) | Shape::Record(_) | Shape::Union(..), _) => {
            read_nested(node, decoder, builder, values)
        }
        _ => read_other(node, decoder, builder).map(|()| true),
    };
    result.map_err(|error| builder.blamed(error))
}

#[cold]
fn misfit(node: &Node, builder: &Builder) -> Error {
    let shape = format!("{:?}", node.shape).to_lowercase();
    let name = match node.logical {
        Logical::None => shape.split('(').next().unwrap_or_default().into(),
        Logical::Date => "date".into(),
        Logical::Time(kind, _) => Type::from(kind).to_string(),
        Logical::Decimal { .. } => "decimal".into(),
    };
    let column = format!("{:?}", builder.kind).to_lowercase();
    err!(
        InvalidData,
        "the message has a value of the type {name} for a column of the type {column}"
    )
}

#[inline(always)]
fn append_number(node: &Node, number: i64, builder: &mut Builder) -> Result<()> {
    use Kind::{Time, Timestamp, TimestampNs, Timestamptz, TimestamptzNs};
    let converted = match (builder.kind, node.logical) {
        (Kind::Long, _) => Some(number),
        (Kind::Int, _) | (Kind::Date, Logical::Date) => i32::try_from(number).ok().map(i64::from),
        // Flink writes its TIMESTAMP as `timestamp-millis`, so a timestamp may lose or gain a zone.
        (
            to @ (Time | Timestamp | Timestamptz | TimestampNs | TimestamptzNs),
            Logical::Time(from, unit),
        ) if (to == Time) == (from == Time) => match (to, unit) {
            (TimestampNs | TimestamptzNs, _) => number.checked_mul(unit),
            (_, 1) => (number % 1000 == 0).then_some(number / 1000),
            _ => number.checked_mul(unit / 1000),
        },
        (Kind::Double, Logical::None) => {
            (number.unsigned_abs() <= 1 << 53).then(|| (number as f64).to_bits() as i64)
        }
        (Kind::Decimal, Logical::None) => return append_decimal(number.into(), 0, builder),
        _ => return Err(misfit(node, builder)),
    };
    match converted {
        Some(number) => builder.push_number(number),
        None => bail!(InvalidData, "{number} is not within the range and precision of its column"),
    }
    Ok(())
}

#[inline]
fn append_decimal(digits: i128, scale: u32, builder: &mut Builder) -> Result<()> {
    let rescaled = match scale == builder.scale {
        true => Some(digits),
        false => scalar::rescale(digits, scale.into(), builder.scale),
    };
    let error = || err!(InvalidData, "a decimal does not fit its column's scale");
    builder.push_decimal(rescaled.ok_or_else(error)?)
}

fn read_other(node: &Node, decoder: &mut Decoder, builder: &mut Builder) -> Result<()> {
    let bytes = match (&node.shape, builder.kind) {
        (Shape::Bytes | Shape::String, _) => decoder.sized()?,
        (Shape::Fixed(size), _) => decoder.take(*size)?,
        (Shape::Enum(symbols), _) => pick(symbols, decoder)?.1.as_bytes(),
        pair => {
            let number = match pair {
                (Shape::Boolean, Kind::Boolean) => (decoder.take_array()? != [0]).into(),
                (Shape::Float, Kind::Float) => u32::from_le_bytes(decoder.take_array()?).into(),
                (Shape::Float, Kind::Double) => {
                    f64::from(f32::from_le_bytes(decoder.take_array()?)).to_bits() as i64
                }
                (Shape::Double, Kind::Double) => i64::from_le_bytes(decoder.take_array()?),
                _ => return Err(misfit(node, builder)),
            };
            builder.push_number(number);
            return Ok(());
        }
    };
    match (node.logical, builder.kind) {
        (Logical::Decimal { scale, .. }, Kind::Decimal) => {
            append_decimal(unscaled(bytes)?, scale, builder)?
        }
        (Logical::None, Kind::Uuid) if matches!(node.shape, Shape::String) => {
            builder.push_bytes(&uuid(bytes)?)
        }
        (Logical::None, Kind::String | Kind::Binary | Kind::Fixed | Kind::Uuid) => {
            builder.push_bytes(bytes)
        }
        _ => return Err(misfit(node, builder)),
    }
    Ok(())
}

fn read_nested(
    node: &Node,
    decoder: &mut Decoder,
    builder: &mut Builder,
    values: &mut ValueCount,
) -> Result<bool> {
    let (rows, width, mut fits) = (builder.len(), builder.inner_width, true);
    match (&node.shape, builder.kind, &mut builder.children[..]) {
        (Shape::Record(record), Kind::Struct, _) => {
            fits = read_fields(record, decoder, &mut builder.children, values)?;
            builder.children.end_row(rows);
        }
        (Shape::Array(item), Kind::List, [elements]) => decoder.blocks(|decoder| {
            fits &= read(item, decoder, elements, values)?;
            values.add(width)
        })?,
        (Shape::Map(value), Kind::Map, [keys, entries]) if keys.kind == Kind::String => decoder
            .blocks(|decoder| {
                keys.push_bytes(decoder.sized()?);
                fits &= read(value, decoder, entries, values)?;
                values.add(width)
            })?,
        (Shape::Union(branches, _), Kind::Struct, _) => {
            let (index, branch) = pick(branches, decoder)?;
            if branch.is_null() {
                builder.append_null();
                return Ok(true);
            }
            fits = match builder.children.place(&member_name(branches, index), index) {
                Some(place) => read(branch, decoder, &mut builder.children[place], values)?,
                None => is_void(branch, decoder, values)?,
            };
            builder.children.end_row(rows);
        }
        // A field whose type became a union keeps its column, which takes the branches that fit.
        (Shape::Union(branches, _), ..) => {
            return read(pick(branches, decoder)?.1, decoder, builder, values);
        }
        _ => return Err(misfit(node, builder)),
    }
    builder.end_nested();
    Ok(fits)
}
