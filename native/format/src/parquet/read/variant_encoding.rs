//! The parts of the variant encoding that it takes to join values which are encoded already.
//!
//! The `parquet-variant` crate decodes each value and encodes it again under new metadata. Here the
//! bytes of a value are only copied, so a type that this code does not know passes through too.

use std::collections::HashMap;

use frazil_base::error::{Error, Result, bail, err};

/// The variant null.
pub(super) const NULL: u8 = 0;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;

/// The first byte of a value of a primitive type.
pub(super) fn primitive(type_id: u8) -> u8 {
    type_id << 2
}

fn cut_short() -> Error {
    err!(Corrupt, "a value is cut short")
}

/// Takes `count` little-endian numbers of `width` bytes from the front of `bytes`.
fn numbers(bytes: &mut &[u8], count: usize, width: u8) -> Result<Vec<usize>> {
    let taken = bytes.split_off(..count * usize::from(width)).ok_or_else(cut_short)?;
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |sum, byte| sum << 8 | usize::from(*byte));
    Ok(taken.chunks(width.into()).map(number).collect())
}

fn put(number: usize, width: u8, out: &mut Vec<u8>) {
    out.extend(&number.to_le_bytes()[..width.into()]);
}

/// The bytes that a number takes.
fn width(number: usize) -> u8 {
    (number.max(1).ilog2() / 8 + 1) as u8
}

/// The field names in a variant's metadata. Most rows have the metadata of the row before.
#[derive(Default)]
pub(super) struct Names<'a> {
    metadata: Option<&'a [u8]>,
    by_id: Vec<&'a [u8]>,
    ids: HashMap<&'a [u8], usize>,
}

impl<'a> Names<'a> {
    pub(super) fn read(&mut self, metadata: &'a [u8]) -> Result<()> {
        if self.metadata == Some(metadata) {
            return Ok(());
        }
        let (header, mut rest) = metadata.split_first().ok_or_else(cut_short)?;
        let width = (header >> 6) + 1;
        let count = numbers(&mut rest, 1, width)?[0];
        let offsets = numbers(&mut rest, count + 1, width)?;
        let names = offsets.windows(2).map(|at| rest.get(at[0]..at[1]).ok_or_else(cut_short));
        self.by_id = names.collect::<Result<_>>()?;
        self.ids.clear();
        self.ids.extend(self.by_id.iter().copied().zip(0..));
        self.metadata = Some(metadata);
        Ok(())
    }

    pub(super) fn id(&self, name: &str) -> Option<usize> {
        self.ids.get(name.as_bytes()).copied()
    }
}

/// An object that fields can be added to.
#[derive(Default)]
pub(super) struct Object {
    /// The id of each field's name, and where its value starts.
    pub(super) fields: Vec<(usize, usize)>,
    pub(super) values: Vec<u8>,
}

impl Object {
    pub(super) fn parse(value: &[u8]) -> Result<Self> {
        let (header, mut rest) = value.split_first().ok_or_else(cut_short)?;
        if header & 3 != OBJECT {
            bail!(Corrupt, "a row has shredded fields, and a `value` that is no object");
        }
        let count = numbers(&mut rest, 1, if header & 64 == 0 { 1 } else { 4 })?[0];
        let ids = numbers(&mut rest, count, (header >> 4 & 3) + 1)?;
        let starts = numbers(&mut rest, count + 1, (header >> 2 & 3) + 1)?;
        let values = rest.get(..starts[count]).ok_or_else(cut_short)?.into();
        Ok(Self { fields: ids.into_iter().zip(starts).collect(), values })
    }

    pub(super) fn write(mut self, names: &Names, out: &mut Vec<u8>) -> Result<()> {
        let highest = self.fields.iter().map(|(id, _)| *id).max();
        if highest.is_some_and(|id| id >= names.by_id.len()) {
            bail!(Corrupt, "its metadata lacks the name of a field");
        }
        self.fields.sort_unstable_by_key(|(id, _)| names.by_id[*id]);
        let (id_width, start_width) = (width(highest.unwrap_or(0)), width(self.values.len()));
        let is_large = self.fields.len() > 255;
        out.push(OBJECT | (start_width - 1) << 2 | (id_width - 1) << 4 | u8::from(is_large) << 6);
        put(self.fields.len(), if is_large { 4 } else { 1 }, out);
        self.fields.iter().for_each(|(id, _)| put(*id, id_width, out));
        self.fields.iter().for_each(|(_, start)| put(*start, start_width, out));
        put(self.values.len(), start_width, out);
        out.extend(self.values);
        Ok(())
    }
}

/// Appends an array whose elements start at these places in `values`.
pub(super) fn write_array(starts: &[usize], values: &[u8], out: &mut Vec<u8>) {
    let (start_width, is_large) = (width(values.len()), starts.len() > 255);
    out.push(ARRAY | (start_width - 1) << 2 | u8::from(is_large) << 4);
    put(starts.len(), if is_large { 4 } else { 1 }, out);
    starts.iter().chain([&values.len()]).for_each(|start| put(*start, start_width, out));
    out.extend(values);
}
