//! Walks through Thrift's compact protocol, for the parts of a file that the `parquet` crate does not
//! show or does not accept.

const MAX_DEPTH: usize = 12;

/// The bytes that have not been read yet.
pub(super) struct Thrift<'a>(pub(super) &'a [u8]);

/// A field of a struct.
pub(super) struct Field<'a> {
    /// The ids of the fields that lead to it, and its own.
    pub(super) path: &'a [u64],
    /// Its value, if it is a 32-bit number.
    pub(super) number: Option<usize>,
    /// How many bytes were left where it starts.
    left: usize,
}

impl Thrift<'_> {
    pub(super) fn skip(&mut self, count: usize) -> Option<()> {
        self.0.split_off(..count).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let length = 1 + self.0.iter().take(10).position(|byte| byte & 0x80 == 0)?;
        let bytes = self.0.split_off(..length)?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }

    /// Reads a struct, and calls `visit` after each field at any depth. Returns None at damage.
    pub(super) fn fields(
        &mut self,
        path: &mut Vec<u64>,
        visit: &mut impl FnMut(Field),
    ) -> Option<()> {
        let mut id: u64 = 0;
        while let (left, tag @ 1..) = (self.0.len(), *self.0.split_off_first()?) {
            id = if tag >> 4 == 0 { self.varint()? >> 1 } else { id + u64::from(tag >> 4) };
            path.push(id);
            let number = match tag & 0xf {
                // A field's boolean is in its tag.
                1 | 2 => None,
                5 => Some((self.varint()? as u32 >> 1) as usize),
                ty => self.value(ty, path, visit).map(|()| None)?,
            };
            visit(Field { path, number, left });
            path.pop();
        }
        Some(())
    }

    fn value(&mut self, ty: u8, path: &mut Vec<u64>, visit: &mut impl FnMut(Field)) -> Option<()> {
        match ty {
            1..=3 => self.skip(1),
            4..=6 => self.varint().map(drop),
            7 => self.skip(8),
            8 => self.varint().and_then(|length| self.skip(length.try_into().ok()?)),
            9 => {
                let tag = *self.0.split_off_first().filter(|tag| *tag & 0xf != 9)?;
                let count = if tag >> 4 == 15 { self.varint()? } else { u64::from(tag >> 4) };
                (0..count).try_for_each(|_| self.value(tag & 0xf, path, visit))
            }
            12 if path.len() < MAX_DEPTH => self.fields(path, visit),
            // Parquet has no maps, no sets, and no lists of lists.
            _ => None,
        }
    }
}

/// A footer in which Dremio's own list in each column chunk has an id that no reader knows, so that it
/// is skipped. Parquet later gave its id, 15, to a number. None if the footer has no such list.
pub(super) fn without_dremio_lists(footer: &[u8]) -> Option<Vec<u8>> {
    /// The tag of a list whose id, 1,000, follows in full.
    const UNKNOWN_LIST: [u8; 3] = [9, 0xd0, 0x0f];
    let mut starts = Vec::new();
    Thrift(footer).fields(&mut Vec::new(), &mut |field| {
        let start = footer.len() - field.left;
        if field.path == [4, 1, 3, 15]
            && matches!((footer[start] >> 4, footer[start] & 0xf), (1.., 9))
        {
            starts.push(start);
        }
    })?;
    let (mut mended, mut from) = (Vec::new(), 0);
    for start in starts {
        mended.extend(&footer[from..start]);
        mended.extend(UNKNOWN_LIST);
        from = start + 1;
    }
    (from > 0).then(|| [&mended, &footer[from..]].concat())
}
