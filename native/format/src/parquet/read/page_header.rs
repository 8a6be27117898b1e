//! Reads the headers of a column's pages without decompressing the pages. The `parquet` crate keeps
//! its own parser private, and tells no page's size before it has decompressed it.
//!
//! A header is a struct in Thrift's compact protocol. The numbers here are those of
//! `parquet.thrift`.

use super::thrift::Thrift;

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
        thrift.fields(&mut Vec::new(), &mut |field| match (field.path, field.number) {
            ([1], Some(2)) => header.holding = Holding::Dictionary,
            ([2], Some(number)) => header.uncompressed_bytes = number,
            ([3], Some(number)) => stored_bytes = number,
            ([5 | 7 | 8, 1], Some(number)) => header.values = number,
            ([5, 2] | [8, 4], Some(2 | 8)) => header.holding = Holding::Indices,
            ([5, 2] | [8, 4], Some(7)) => header.holding = Holding::Suffixes,
            _ => {}
        })?;
        thrift.skip(stored_bytes).map(|()| header)
    })
}
