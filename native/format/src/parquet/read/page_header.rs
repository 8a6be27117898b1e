//! Reads the headers of a column's pages without decompressing the pages. The `parquet` crate keeps
//! its own parser private, and tells no page's size before it has decompressed it.
//!
//! A header is a struct in Thrift's compact protocol. The numbers here are those of
//! `parquet.thrift`.

const MAX_DEPTH: usize = 8;

/// How a page holds its values, as far as their size is concerned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Holding {
    /// Each value stands whole in the page.
    #[default]
    Whole,
    /// It is the dictionary.
    Dictionary,
    /// Each value is the number of an entry of the dictionary.
    Indices,
    /// Each value leaves out the start that it shares with the one before it.
    Suffixes,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageHeader {
    /// Where the header starts among the bytes that were given.
    pub(super) offset: usize,
    pub(super) holding: Holding,
    pub(super) uncompressed_bytes: usize,
    /// The number of values, including nulls and empty lists.
    pub(super) values: usize,
}

/// The headers in a run of whole pages. They end early at damage, which the decoder will report.
pub(super) fn headers(pages: &[u8]) -> impl Iterator<Item = PageHeader> {
    let mut thrift = Thrift(pages);
    std::iter::from_fn(move || {
        let mut header = PageHeader { offset: pages.len() - thrift.0.len(), ..Default::default() };
        let mut stored_bytes = 0;
        thrift.fields(&mut Vec::new(), &mut |path, number| match (path, number) {
            ([1], 2) => header.holding = Holding::Dictionary,
            ([2], _) => header.uncompressed_bytes = number,
            ([3], _) => stored_bytes = number,
            ([5 | 7 | 8, 1], _) => header.values = number,
            ([5, 2] | [8, 4], 2 | 8) => header.holding = Holding::Indices,
            ([5, 2] | [8, 4], 7) => header.holding = Holding::Suffixes,
            _ => {}
        })?;
        thrift.skip(stored_bytes).map(|()| header)
    })
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn skip(&mut self, count: usize) -> Option<()> {
        self.0.split_off(..count).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let length = 1 + self.0.iter().take(10).position(|byte| byte & 0x80 == 0)?;
        let bytes = self.0.split_off(..length)?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }

    /// Reads a struct, and calls `visit` for each 32-bit number, with the path of field ids to it.
    fn fields(&mut self, path: &mut Vec<u64>, visit: &mut impl FnMut(&[u64], usize)) -> Option<()> {
        let mut id = 0;
        while let tag @ 1.. = *self.0.split_off_first()? {
            id = if tag >> 4 == 0 { self.varint()? >> 1 } else { id + u64::from(tag >> 4) };
            path.push(id);
            match tag & 0xf {
                // A boolean is in its tag.
                1 | 2 => {}
                5 => visit(path, (self.varint()? as u32 >> 1) as usize),
                4 | 6 => drop(self.varint()?),
                8 => {
                    let length = self.varint()?;
                    self.skip(length.try_into().ok()?)?
                }
                12 if path.len() < MAX_DEPTH => self.fields(path, visit)?,
                // No header has a field of another type.
                _ => return None,
            }
            path.pop();
        }
        Some(())
    }
}
