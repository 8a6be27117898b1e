//! Reads Avro's binary encoding. Damaged input gives an error, never a panic.

use super::Node;
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::value::Value;

/// A cursor over encoded values. Each method takes the type of the value under the cursor, and
/// looks through a union with null.
pub struct Decoder<'a>(pub &'a [u8]);

fn unexpected(wanted: &str, node: &Node) -> Error {
    err!(Corrupt, "expected {wanted} and found {node:?}")
}

/// The number at the start of `bytes`, and the bytes after it.
fn long_varint(bytes: &[u8]) -> Result<(u64, &[u8])> {
    let mut number = 0;
    for (at, byte) in bytes.iter().take(10).enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * at);
        if *byte < 0x80 {
            return Ok((number, &bytes[at + 1..]));
        }
    }
    match bytes.len() {
        ..10 => bail!(Corrupt, "the data ends early"),
        _ => bail!(Corrupt, "a number is too long"),
    }
}

impl<'a> Decoder<'a> {
    /// The next `length` bytes.
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        (self.0.split_off(..length)).ok_or_else(|| err!(Corrupt, "the data ends early"))
    }

    /// The next `N` bytes.
    #[inline]
    pub fn take_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N)?);
        Ok(bytes)
    }

    /// An `int` or a `long`.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<i64> {
        // Nearly all ids, lengths and counts take one byte or two.
        let (zigzag, rest) = match *self.0 {
            [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
            [low, high @ ..0x80, ref rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(high) << 7, rest)
            }
            _ => long_varint(self.0)?,
        };
        self.0 = rest;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// The content of a `string` or of `bytes`.
    #[inline(always)]
    pub fn sized(&mut self) -> Result<&'a [u8]> {
        let length = self.varint()?;
        self.take(length as usize)
    }

    /// Calls `item` for each item of an array or a map.
    pub fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = self.varint()?;
            match count {
                0 => return Ok(()),
                ..0 => drop(self.varint()?),
                _ => {}
            }
            if count.unsigned_abs() > self.0.len() as u64 {
                bail!(Corrupt, "a block has more items than bytes");
            }
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }

    fn branch<'n>(&mut self, node: &'n Node) -> Result<&'n Node> {
        let Node::Union(branches) = node else {
            return Ok(node);
        };
        let index = self.varint()?;
        (branches.get(index as usize)).ok_or_else(|| err!(Corrupt, "a union has no branch {index}"))
    }

    pub(crate) fn long(&mut self, node: &Node) -> Result<Option<i64>> {
        match self.branch(node)? {
            Node::Null => Ok(None),
            Node::Int | Node::Long => self.varint().map(Some),
            other => Err(unexpected("a number", other)),
        }
    }

    pub(crate) fn int(&mut self, node: &Node) -> Result<Option<i32>> {
        Ok(self.long(node)?.map(|long| long as i32))
    }

    pub(crate) fn boolean(&mut self, node: &Node) -> Result<Option<bool>> {
        Ok(self.value(node)?.map(|value| value == Value::Bool(true)))
    }

    pub(crate) fn bytes(&mut self, node: &Node) -> Result<Option<Vec<u8>>> {
        match self.value(node)? {
            None => Ok(None),
            Some(Value::Bytes(bytes)) => Ok(Some(bytes)),
            Some(_) => Err(unexpected("bytes", node)),
        }
    }

    pub(crate) fn string(&mut self, node: &Node) -> Result<Option<String>> {
        let text = self.bytes(node)?.map(String::from_utf8).transpose();
        text.map_err(|e| err!(Corrupt, "{e}"))
    }

    /// Any primitive.
    pub(crate) fn value(&mut self, node: &Node) -> Result<Option<Value>> {
        Ok(Some(match self.branch(node)? {
            Node::Null => return Ok(None),
            Node::Boolean => Value::Bool(self.take_array()? != [0]),
            Node::Int => Value::Int(self.varint()? as i32),
            Node::Long => Value::Long(self.varint()?),
            Node::Float => Value::Float(f32::from_le_bytes(self.take_array()?)),
            Node::Double => Value::Double(f64::from_le_bytes(self.take_array()?)),
            Node::Bytes => Value::Bytes(self.sized()?.into()),
            Node::Fixed(length, _) => Value::Bytes(self.take(*length)?.into()),
            other => return Err(unexpected("a primitive", other)),
        }))
    }

    /// Calls `field` with the id and type of each field. It must read or skip the value.
    pub(crate) fn record(
        &mut self,
        node: &Node,
        mut field: impl FnMut(&mut Self, i32, &Node) -> Result<()>,
    ) -> Result<()> {
        match self.branch(node)? {
            Node::Record(fields) => fields.iter().try_for_each(|(id, node)| field(self, *id, node)),
            // BigQuery writes the partition of an unpartitioned table so.
            Node::Null => Ok(()),
            other => Err(unexpected("a record", other)),
        }
    }

    /// Collects an array, less the items for which `item` gives none.
    pub(crate) fn optional_array<T>(
        &mut self,
        node: &Node,
        mut item: impl FnMut(&mut Self, &Node) -> Result<Option<T>>,
    ) -> Result<Option<Vec<T>>> {
        let mut items = Vec::new();
        match self.branch(node)? {
            Node::Null => return Ok(None),
            Node::Array(node) => self.blocks(|d| item(d, node).map(|item| items.extend(item)))?,
            other => return Err(unexpected("an array", other)),
        }
        Ok(Some(items))
    }

    /// Like `optional_array`, but a null gives an empty array.
    pub(crate) fn array<T>(
        &mut self,
        node: &Node,
        item: impl FnMut(&mut Self, &Node) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        Ok(self.optional_array(node, item)?.unwrap_or_default())
    }

    /// Collects the `wanted` entries of a map with `int` keys, which Iceberg stores as an array of
    /// pairs.
    pub(crate) fn pairs<T>(
        &mut self,
        node: &Node,
        wanted: impl Fn(i32) -> bool,
        value: impl Fn(&mut Self, &Node) -> Result<Option<T>>,
    ) -> Result<Option<Vec<(i32, T)>>> {
        let pair = match self.branch(node)? {
            Node::Null => return Ok(None),
            Node::Array(pair) => pair,
            other => return Err(unexpected("an array", other)),
        };
        let mut pairs = Vec::new();
        self.blocks(|d| {
            // BigQuery makes every type nullable.
            let (key_type, value_type) = match d.branch(pair)? {
                Node::Record(parts) if parts.len() == 2 => (&parts[0].1, &parts[1].1),
                Node::Null => return Ok(()),
                other => return Err(unexpected("a key and a value", other)),
            };
            // Most of a manifest is pairs that nobody wants, and nearly all have these plain types.
            let key = match key_type {
                Node::Int => Some(d.varint()? as i32),
                other => d.int(other)?,
            };
            match (key.filter(|key| wanted(*key)), value_type) {
                (Some(key), _) => pairs.extend(value(d, value_type)?.map(|value| (key, value))),
                (None, Node::Long) => drop(d.varint()?),
                (None, Node::Bytes) => drop(d.sized()?),
                (None, other) => d.skip(other)?,
            }
            Ok(())
        })?;
        Ok(Some(pairs))
    }

    pub(crate) fn skip(&mut self, node: &Node) -> Result<()> {
        match self.branch(node)? {
            Node::Record(fields) => fields.iter().try_for_each(|(_, node)| self.skip(node)),
            Node::Array(item) => self.blocks(|d| d.skip(item)),
            Node::Map(value) => self.blocks(|d| d.sized().and_then(|_| d.skip(value))),
            Node::Bytes => self.sized().map(drop),
            primitive => self.value(primitive).map(drop),
        }
    }
}
