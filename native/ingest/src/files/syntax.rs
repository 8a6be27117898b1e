//! Finds where the records of a text end, and splits a CSV record into cells.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder};
use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Syntax {
    /// A line feed, or a carriage return in a text that has none.
    pub(super) newline: u8,
    /// None for JSON, where each line is a record.
    pub(super) delimiter: Option<u8>,
    /// Whether spaces follow the delimiters, and so may come before a quote.
    pub(super) is_padded: bool,
    /// Whether quotes enclose cells, or are characters like any other.
    pub(super) has_quotes: bool,
}

impl Syntax {
    pub(super) fn lines(self, text: &[u8]) -> u64 {
        memchr_iter(self.newline, text).count() as u64
    }

    fn ends_cell(self, byte: u8) -> bool {
        Some(byte) == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// The quoted cells of a text that starts with a record, each with its padding and its quotes.
    /// One that is not closed ends beyond the text.
    pub(super) fn quoted(self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut at = if self.has_quotes { 0 } else { text.len() };
        std::iter::from_fn(move || {
            loop {
                let quote = at + memchr(b'"', text.get(at..)?)?;
                let padding = text[at..quote]
                    .iter()
                    .rev()
                    .take_while(|byte| self.is_padded && **byte == b' ');
                let start = quote - padding.count();
                at = quote + 1;
                // In the middle of a cell a quote is an ordinary character, as in 5" disk.
                if start > 0 && !self.ends_cell(text[start - 1]) {
                    continue;
                }
                loop {
                    at += memchr(b'"', &text[at..]).unwrap_or(text.len() - at) + 1;
                    if text.get(at) != Some(&b'"') {
                        return Some(start..at);
                    }
                    at += 1;
                }
            }
        })
    }

    /// The length of the whole records at the start of a text.
    pub(super) fn whole(self, text: &[u8]) -> usize {
        let quoted: Vec<_> = self.quoted(text).collect();
        let mut end = text.len();
        for cell in quoted.iter().rev() {
            let after = cell.end.min(end);
            if let Some(at) = memrchr(self.newline, &text[after..end]) {
                return after + at + 1;
            }
            end = cell.start;
        }
        memrchr(self.newline, &text[..end]).map_or(0, |at| at + 1)
    }

    /// Whether a quoted cell is left open, or is followed by more than spaces. A lone quote would
    /// otherwise join records, or vanish.
    pub(super) fn is_misquoted(self, text: &[u8]) -> bool {
        self.quoted(text).any(|cell| {
            let rest = text
                .get(cell.end..)
                .map(|rest| rest.iter().find(|byte| **byte != b' ' || self.ends_cell(b' ')));
            rest.is_none_or(|next| next.is_some_and(|byte| !self.ends_cell(*byte)))
        })
    }

    /// The text less the spaces before its opening quotes.
    pub(super) fn unpadded(self, text: &[u8]) -> Cow<'_, [u8]> {
        if !self.is_padded {
            return text.into();
        }
        let (mut plain, mut at) = (Vec::with_capacity(text.len()), 0);
        for cell in self.quoted(text) {
            plain.extend(&text[at..cell.start]);
            at = text.len() - text[cell.start..].trim_ascii_start().len();
        }
        plain.extend(&text[at..]);
        plain.into()
    }
}

/// The records of a text, one at a time.
pub(super) struct Records<'a> {
    reader: csv_core::Reader,
    text: &'a [u8],
    /// Where the current record lies, with its line end.
    pub(super) span: Range<usize>,
    cells: Vec<u8>,
    /// A zero, and then the end offset of each cell.
    ends: Vec<usize>,
    count: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(syntax.delimiter.unwrap_or(b','))
            .quoting(syntax.has_quotes)
            .build();
        Self { reader, text, span: 0..0, cells: vec![0; 1024], ends: vec![0; 64], count: 0 }
    }

    /// Moves to the next record that has a cell with more than spaces.
    pub(super) fn advance(&mut self) -> bool {
        loop {
            let breaks =
                self.text[self.span.end..].iter().take_while(|byte| b"\r\n".contains(byte));
            let (start, mut length) = (self.span.end + breaks.count(), 0);
            (self.span, self.count) = (start..start, 0);
            loop {
                let (rest, cells, ends) = (
                    &self.text[self.span.end..],
                    &mut self.cells[length..],
                    &mut self.ends[1 + self.count..],
                );
                let (result, read, written, ended) = self.reader.read_record(rest, cells, ends);
                (self.span.end, length, self.count) =
                    (self.span.end + read, length + written, self.count + ended);
                match result {
                    ReadRecordResult::InputEmpty => {}
                    ReadRecordResult::OutputFull => self.cells.resize(2 * self.cells.len(), 0),
                    ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                    ReadRecordResult::Record => break,
                    ReadRecordResult::End => return false,
                }
            }
            // Ctrl-Z ends the files of old programs.
            if !matches!(self.cells[..length].trim_ascii(), b"" | b"\x1a") {
                return true;
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.ends[..=self.count].windows(2).map(|ends| &self.cells[ends[0]..ends[1]])
    }

    /// The record as it is written.
    pub(super) fn raw(&self) -> &'a [u8] {
        &self.text[self.span.clone()]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn all(text: &[u8], syntax: Syntax) -> Vec<Vec<Vec<u8>>> {
        let text = syntax.unpadded(text);
        let mut records = Records::new(&text, syntax);
        std::iter::from_fn(|| records.advance().then(|| records.cells().map(Into::into).collect()))
            .collect()
    }

    proptest! {
        #![proptest_config(frazil_base::seeded!(2048))]

        #[test]
        fn a_cut_never_falls_inside_a_record(text in "[a,\"\n\r ]{0,30}", seen in 0..30_usize, is_padded: bool) {
            let (text, syntax) = (text.as_bytes(), Syntax { newline: b'\n', delimiter: Some(b','), is_padded, has_quotes: true });
            let (first, second) = text.split_at(syntax.whole(&text[..seen.min(text.len())]));
            prop_assert_eq!([all(first, syntax), all(second, syntax)].concat(), all(text, syntax));
        }
    }
}
