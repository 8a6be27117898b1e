//! Reads CSV records.

use super::collector::{Collector, check_text};
use super::syntax::{Records, Syntax};
use frazil_base::error::{Error, ErrorKind, Result, bail};
use frazil_base::row_kind::RowKind;

/// Whether a record repeats the header, as happens in files that were concatenated.
#[inline]
pub(super) fn is_header(record: &Records, header: &[String]) -> bool {
    let is_same = |(cell, name): (&[u8], &String)| {
        // After a byte-order mark, quotes are part of the cell.
        let marked = cell.strip_prefix("\u{feff}".as_bytes());
        let unquoted = marked.and_then(|cell| cell.strip_prefix(b"\"")?.strip_suffix(b"\""));
        unquoted.or(marked).unwrap_or(cell).eq_ignore_ascii_case(name.as_bytes())
    };
    header.len() > 1 && record.len() == header.len() && record.cells().zip(header).all(is_same)
}

/// Handles a bad record. It gets the number of rows before the record, the error, the record's
/// text, and its line number in the chunk.
pub(super) type Reject<'a> = &'a dyn Fn(&mut Collector, usize, Error, &[u8], u64) -> Result<()>;

pub(super) fn read(
    collector: &mut Collector,
    bytes: &[u8],
    syntax: Syntax,
    places: &[Option<usize>],
    header: &[String],
    reject: Reject,
) -> Result<()> {
    let bytes = syntax.unpadded(bytes);
    let is_suspect = check_text(&bytes).is_err() || syntax.is_misquoted(&bytes);
    let needed = places.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let mut is_absent = vec![true; collector.builders.len()];
    places.iter().flatten().for_each(|at| is_absent[*at] = false);
    let absent = Vec::from_iter((0..is_absent.len()).filter(|at| is_absent[*at]));
    let (mut records, mut line, mut counted) = (Records::new(&bytes, syntax), 1, 0);
    while records.advance() {
        if is_header(&records, header) {
            continue;
        }
        let rows = collector.rows();
        let mut append = || {
            if is_suspect {
                check_text(records.raw())?;
                if syntax.is_misquoted(records.raw()) {
                    // A misquoted record of several lines may have swallowed good records, so it
                    // gets an error kind that `dirty.policy` does not set aside.
                    let is_long = records.raw().trim_ascii_end().contains(&syntax.newline);
                    let kind =
                        if is_long { ErrorKind::InvalidArgument } else { ErrorKind::InvalidData };
                    return Err(Error::new(
                        kind,
                        "a quote is not closed, or text follows it; write a quote inside a quoted cell twice, or pass --quote none",
                    ));
                }
            }
            let is_stray = |(at, cell): (usize, &[u8])| {
                places.get(at).is_none_or(Option::is_none) && !cell.trim_ascii().is_empty()
            };
            let is_regular = records.len() == places.len()
                && absent.len() + places.len() == collector.builders.len();
            if records.len() < needed || (!is_regular && records.cells().enumerate().any(is_stray))
            {
                bail!(
                    InvalidData,
                    "it has {} cells for {} named columns; check --delimiter, --header-line and --sample-size, or set such lines aside with -o dirty.policy=table",
                    records.len(),
                    collector.builders.len() - absent.len()
                );
            }
            for (cell, place) in records.cells().zip(places) {
                if let Some(at) = place {
                    collector.builders[*at].append_cell(cell)?;
                }
            }
            absent.iter().for_each(|at| collector.builders[*at].append_null());
            collector.end_row(RowKind::Insert)
        };
        if let Err(error) = append() {
            line += syntax.lines(
                &bytes[std::mem::replace(&mut counted, records.span.start)..records.span.start],
            );
            reject(collector, rows, error, records.raw(), line)?;
        }
    }
    Ok(())
}
