//! Finds the delimiter and the header of a CSV file in its first lines.

use std::collections::BTreeMap;

use super::chunks::Cursor;
use super::settings::Settings;
use super::syntax::{Records, Syntax};
use super::type_stats::TypeStats;
use crate::records::shape::MAX_COLUMNS;
use frazil_base::error::{Result, bail};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const RECORDS: usize = 200;
/// How many rows after the first candidate are searched for the real header.
const PREAMBLE: usize = 12;

/// The delimiter of a file with one column: ASCII's unit separator.
const NO_DELIMITER: u8 = 0x1f;

pub(super) struct Header {
    pub(super) syntax: Syntax,
    /// The header's cells, as they are written. Empty if the file has no header.
    pub(super) cells: Vec<String>,
    pub(super) width: usize,
    pub(super) line: u64,
    /// How many records above the header were skipped.
    pub(super) titles: usize,
    pub(super) data: Cursor,
    /// Whether a quoted cell has a line break.
    pub(super) is_multiline: bool,
}

struct Row {
    line: u64,
    /// Whether an empty line comes before it.
    is_apart: bool,
    cells: Vec<String>,
    end: usize,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.trim().is_empty())
    }

    /// Whether the row is a lone text, such as a title. A spreadsheet pads those with delimiters.
    fn is_one_text(&self) -> bool {
        self.filled().count() == 1 && (self.cells.len() > 2 || !self.cells[0].trim().is_empty())
    }
}

fn rows(text: &[u8], start: usize, syntax: Syntax) -> Vec<Row> {
    let (mut records, mut rows) = (Records::new(&text[start..], syntax), Vec::new());
    let (mut line, mut counted) = (1, 0);
    while rows.len() < RECORDS && records.advance() {
        let span = start + records.span.start..start + records.span.end;
        line += syntax.lines(&text[std::mem::replace(&mut counted, span.start)..span.start]);
        let raw = syntax.unpadded(records.raw());
        let mut alone = Records::new(&raw, syntax);
        let record = if syntax.is_padded && alone.advance() { &alone } else { &records };
        let cells = record
            .cells()
            .take(MAX_COLUMNS + 1)
            .map(|cell| String::from_utf8_lossy(cell).into_owned());
        let is_crlf = text[..span.end].ends_with(b"\r") && text.get(span.end) == Some(&b'\n');
        let is_apart = rows.last().is_some_and(|last: &Row| {
            syntax.lines(&text[last.end.min(span.start)..span.start]) > 0
        });
        rows.push(Row {
            line,
            is_apart,
            cells: cells.collect(),
            end: span.end + usize::from(is_crlf),
        });
    }
    rows
}

/// Finds the commonest row width above one, and returns how many rows have it, and the width. None
/// if the file is better taken as one column.
fn regularity(rows: &[Row]) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    let (count, width) = counts.range(2..).map(|(width, count)| (*count, *width)).max()?;
    let first = rows.iter().position(|row| row.cells.len() > 1)?;
    let singles = rows[first..].iter().filter(|row| row.cells.len() == 1).count();
    (first == 0 || singles < count).then_some((count, width))
}

/// Whether the cells hold at least one value, and all their values have a type other than text.
fn is_typed<'a>(cells: impl IntoIterator<Item = &'a String>, settings: &Settings) -> bool {
    let (mut type_stats, nulls, format) =
        (TypeStats::default(), settings.nulls.as_deref(), settings.rules.format.as_deref());
    for cell in cells {
        type_stats.see_cell(cell.as_bytes(), nulls, format, &String::new);
        if type_stats.text.is_some() {
            return false;
        }
    }
    type_stats.count > 0
}

/// Compares `row` with the columns that are not text in the rows `below`. Returns the columns in
/// which `row` has text, as a header would, and the number in which it has a value, as data would.
fn contrast(row: &Row, below: &[Row], settings: &Settings) -> (Vec<usize>, usize) {
    let (mut names, mut values) = (Vec::new(), 0);
    for (at, cell) in row.cells.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()) {
        let column = || below.iter().filter_map(|row| row.cells.get(at));
        if !is_typed(column(), settings) {
            continue;
        } else if !is_typed([cell].into_iter().chain(column()), settings) {
            names.push(at);
        } else if is_typed([cell], settings) {
            values += 1;
        }
    }
    (names, values)
}

/// The index of the header among the rows.
fn locate(rows: &[Row], width: usize, settings: &Settings) -> Result<usize> {
    let is_regular = |row: &&Row| row.cells.len() == width;
    let ends_empty =
        rows.iter().filter(is_regular).all(|row| row.cells[width - 1].trim().is_empty());
    let may_head = |row: &Row| {
        let extra = row
            .cells
            .get(width..)
            .is_some_and(|extra| extra.iter().all(|cell| cell.trim().is_empty()));
        (extra || (ends_empty && row.cells.len() + 1 == width))
            && (width == 1 || !row.is_one_text())
    };
    let mut at = rows.iter().position(may_head).unwrap_or(0);
    // A title or a preamble may have as many cells as the header.
    let (start, first) = (at, &rows[at]);
    for (next, row) in rows.iter().enumerate().skip(start + 1).take(PREAMBLE) {
        let is_repeat = row
            .filled()
            .map(|cell| cell.trim().to_lowercase())
            .eq(first.filled().map(|cell| cell.trim().to_lowercase()));
        if is_repeat || !may_head(row) || row.filled().count() < first.filled().count() {
            continue;
        }
        let (names, values) = contrast(row, &rows[next + 1..], settings);
        let has_value =
            |above: &Row| names.iter().any(|at| is_typed(above.cells.get(*at), settings));
        if names.is_empty() || values > 0 || rows[start + 1..next].iter().any(has_value) {
            continue;
        }
        let is_title = first.filled().count() + usize::from(first.cells[0].is_empty())
            < row.filled().count()
            || first.cells[0].starts_with("# ")
            || first.filled().any(|cell| is_typed([cell], settings));
        if is_title || (row.is_apart && names.len() > 1) {
            at = next;
            break;
        } else if rows.len() > next + 2 && (next == start + 1 || row.is_apart) {
            bail!(
                InvalidData,
                "line {} or line {} may be the header; pass --header-line with its number",
                first.line,
                row.line
            );
        }
    }
    let (line, (names, values)) = (rows[at].line, contrast(&rows[at], &rows[at + 1..], settings));
    let names = names.len();
    // A single word above two columns of text may be the header of a one-column file whose values
    // contain the delimiter.
    if let [above] = &rows[..at]
        && (width, names, rows[at].is_apart) == (2, 0, false)
        && !above.cells[0].trim().contains(' ')
    {
        bail!(
            InvalidData,
            "line {} or line {line} may be the header; pass --header-line with its number, and --delimiter",
            above.line
        );
    }
    if let Some(other) =
        rows[..at].iter().rfind(|row| row.filled().count() > 1).filter(|_| names == 0)
    {
        bail!(
            InvalidData,
            "line {} has {} cells and most lines have {width}, so the header is unclear; pass --header-line with its number, or --delimiter",
            other.line,
            other.cells.len()
        );
    }
    if names == 0 && values > 0 {
        bail!(
            InvalidData,
            "line {line} looks like data, not like a header; pass --header-line {line} if it is one, or --header-line 0 and --columns with the names"
        );
    }
    Ok(at)
}

impl Header {
    /// Finds the header in `text`, the file's first whole lines. None if they hold no record.
    pub(super) fn find(
        text: &[u8],
        mut start: usize,
        newline: u8,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let mut given = settings.delimiter;
        // Excel's own way to name the delimiter.
        if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = &text[start..] {
            (given, start) = (given.or(Some(*delimiter)), start + 6);
        }
        if let Some(line @ 2..) = settings.header_line {
            let end = memchr::memchr_iter(newline, text).nth(line as usize - 2);
            start = end.map_or(text.len(), |end| end + 1);
        }
        let syntax = |delimiter, is_padded| Syntax {
            newline,
            delimiter: Some(delimiter),
            is_padded,
            has_quotes: settings.has_quotes,
        };
        let delimiter = match given {
            Some(delimiter) => delimiter,
            None => Self::delimiter(|delimiter| rows(text, start, syntax(delimiter, true)))?,
        };
        let found = rows(text, start, syntax(delimiter, true));
        if found.is_empty() {
            return Ok(None);
        }
        let at = match settings.header_line {
            Some(_) => 0,
            None => locate(&found, regularity(&found).map_or(1, |(_, width)| width), settings)?,
        };
        let (row, lines) = (&found[at], |end| syntax(delimiter, false).lines(&text[..end]));
        if row.cells.len() > MAX_COLUMNS {
            bail!(InvalidData, "line {} has more than {MAX_COLUMNS} cells", row.line);
        }
        let written = rows(text, start, syntax(delimiter, false));
        let is_spaced = |row: &Row| {
            let mut later = row.cells.iter().skip(1).filter(|cell| !cell.is_empty()).peekable();
            later.peek().is_some() && later.all(|cell| cell.starts_with(' '))
        };
        let syntax = syntax(delimiter, written.get(at).is_some_and(is_spaced));
        let has_header = settings.header_line != Some(0);
        let end = if has_header { row.end } else { start };
        Ok(Some(Self {
            syntax,
            cells: if has_header { row.cells.clone() } else { Vec::new() },
            width: row.cells.len(),
            line: row.line,
            titles: at,
            data: Cursor { offset: end as u64, lines: lines(end) },
            is_multiline: syntax.quoted(&text[end..]).any(|cell| {
                text[end..][cell.start..].iter().take(cell.len()).any(|byte| *byte == newline)
            }),
        }))
    }

    fn delimiter(rows: impl Fn(u8) -> Vec<Row>) -> Result<u8> {
        let score = |delimiter| {
            let rows = rows(delimiter);
            let (count, width) = regularity(&rows)?;
            // Numbers with decimal commas under a name are one column.
            let first = rows.iter().position(|row| row.cells.len() == width)?;
            let is_value = |cell: &String| {
                cell.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
            };
            (first == 0
                || rows[first - 1].cells.len() > 1
                || width > 2
                || !rows[first].cells.iter().all(is_value))
            .then_some((count, width, delimiter))
        };
        let mut scores: Vec<_> = DELIMITERS.into_iter().filter_map(score).collect();
        scores.sort_unstable();
        match scores[..] {
            [.., (count, width, other), (best, widest, delimiter)]
                if (count, width) == (best, widest) =>
            {
                bail!(
                    InvalidData,
                    "the delimiter may be {:?} or {:?}; pass --delimiter",
                    char::from(other),
                    char::from(delimiter)
                )
            }
            [.., (_, _, delimiter)] => Ok(delimiter),
            [] => Ok(NO_DELIMITER),
        }
    }
}
