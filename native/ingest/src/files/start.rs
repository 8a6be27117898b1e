//! Tells a file's format by its content.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};

use super::chunks::{Cursor, Text};
use super::collector::check_text;
use super::header::Header;
use super::input::{Input, Packing, Stream, failed};
use super::lines::halves;
use super::settings::{Format, Settings};
use super::syntax::Syntax;
use crate::debezium::envelope::Envelope;
use frazil_base::error::{Result, bail};
use frazil_io::storage::Storage;

const START_BYTES: usize = 128 << 10;
/// Load progress counts offsets in the text as UTF-8, so a saved offset is valid only for the
/// encoding that it was counted in. On resuming, this much more is checked for a wrong encoding.
const RECHECKED_BYTES: usize = 2 << 20;

pub(super) enum Start {
    Empty,
    Parquet,
    Csv(Text, Header),
    /// JSON lines, and where the first starts. For change events, also the first event's table.
    Lines(Text, Cursor, Option<Option<String>>),
}

fn extend(bytes: &mut Vec<u8>, stream: &mut Stream, count: usize) -> Result<bool> {
    Ok(stream.take(count as u64).read_to_end(bytes).map_err(failed)? < count)
}

/// Fails with the number of the first line that is not UTF-8.
fn check_lines(text: &[u8], newline: u8) -> Result<()> {
    check_text(text).map_err(|error| {
        let valid = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let line = 1 + memchr::memchr_iter(newline, valid.as_bytes()).count();
        error.context(format_args!("line {line}"))
    })
}

impl Start {
    /// Detects the format of a file that will be read starting at `from`. With `sets_aside`,
    /// invalid UTF-8 in a record is not an error here.
    pub(super) fn of(
        input: &Input,
        storage: &Storage,
        settings: &Settings,
        from: Cursor,
        sets_aside: bool,
    ) -> Result<Self> {
        let mut bytes = input.bytes(storage, 0..input.found.size.min(START_BYTES as u64))?;
        let packing = Packing::of(&bytes)?;
        if packing != Packing::Plain {
            bytes.clear();
            extend(
                &mut bytes,
                &mut input.unpacked(storage, packing, Default::default())?,
                START_BYTES,
            )?;
        }
        let is_parquet =
            bytes.starts_with(b"PAR1") && !bytes.get(4).is_some_and(u8::is_ascii_graphic);
        match settings.format.map_or(is_parquet, |format| format == Format::Parquet) {
            _ if bytes.is_empty() => return Ok(Self::Empty),
            true if packing == Packing::Plain => return Ok(Self::Parquet),
            true => bail!(
                Unsupported,
                "Parquet is not read from its start to its end; unpack it into standard input"
            ),
            // Such a file is mostly what a failed download left: an error page, or a pointer of Git LFS.
            false
                if settings.format.is_none() && input.name.to_lowercase().ends_with(".parquet") =>
            {
                bail!(
                    InvalidData,
                    "it is named as Parquet, and does not start as Parquet does; if it is text, name its format with --format"
                )
            }
            false => {}
        }
        let named =
            settings.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
        let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        let encoding = marked.or(named).unwrap_or(UTF_8);
        let is_growing = input.is_growing && packing == Packing::Plain;
        let (mut stream, mut text) =
            (input.text(storage, packing, encoding, Default::default())?, Vec::new());
        let mut is_all = extend(&mut text, &mut stream, START_BYTES)?;
        if 50 * memchr::memchr_iter(0, &text).count() > text.len() {
            bail!(
                InvalidData,
                "line 1: it is neither Parquet nor text; if it is text, pass --encoding, such as --encoding utf-16le"
            );
        }
        while !is_all
            && memchr::memchr2_iter(b'\n', b'\r', &text).nth(4).is_none()
            && text.len() <= settings.record_bytes
        {
            is_all = extend(&mut text, &mut stream, 1 << 20)?;
        }
        if !is_all && from.offset > START_BYTES as u64 {
            is_all = extend(&mut text, &mut stream, RECHECKED_BYTES)?;
        }
        let first_break = memchr::memchr2(b'\n', b'\r', &text).map(|at| &text[at..]);
        let is_old_mac = matches!(first_break, Some([b'\r', next, ..]) if *next != b'\n' && *next != b'\r')
            || (is_all && !is_growing && !text.contains(&b'\n'));
        let newline = if is_old_mac { b'\r' } else { b'\n' };
        if is_growing || !is_all {
            let whole = memchr::memrchr(newline, &text).map_or(0, |at| at + 1);
            if whole == 0 && !is_all {
                bail!(
                    InvalidData,
                    "line 1 has more than {} bytes; raise --max-record-size",
                    settings.record_bytes
                );
            }
            text.truncate(whole);
        }
        let check_until = |end: usize| check_lines(&text[..end.min(text.len())], newline);
        if !sets_aside {
            check_until(text.len())?;
        } else if (packing, encoding) == (Packing::Plain, UTF_8) && from.offset > 0 {
            let last = from.offset.min(input.found.size);
            if last < from.offset || input.bytes(storage, last - 1..last)? != [newline] {
                check_until(from.offset as usize)?;
            }
        }
        let start =
            if encoding == UTF_8 && text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let text_of = |syntax| Text {
            packing,
            encoding: encoding.name().into(),
            syntax,
            record_bytes: settings.record_bytes,
        };
        let content = text[start..].trim_ascii_start();
        let is_named_json = input.name.rsplit('/').next().is_some_and(|name| {
            name.split('.').skip(1).any(|end| ["json", "jsonl", "ndjson"].contains(&end))
                && !name.contains(".csv")
        });
        let is_json = is_named_json || content.starts_with(b"{") || content.starts_with(b"null\t{");
        match settings.format {
            _ if content.is_empty() => return Ok(Self::Empty),
            Some(Format::Csv) => {}
            _ if content
                .strip_prefix(b"[")
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")) =>
            {
                bail!(
                    Unsupported,
                    "it is one JSON array, and not an object a line; `jq -c '.[]'` converts it"
                )
            }
            None if !is_json => {}
            format => {
                let lines = || {
                    content
                        .split(|byte| *byte == newline)
                        .map(|line| Envelope::parse(halves(line).1))
                };
                let first =
                    lines().find_map(|event| event.ok().flatten().filter(Envelope::has_row));
                if format.is_none() && is_growing && lines().all(|event| matches!(event, Ok(None)))
                {
                    return Ok(Self::Empty);
                }
                let has_events =
                    format.map_or(first.is_some(), |format| format == Format::Debezium);
                let table = has_events.then(|| first.and_then(|event| event.table()));
                let syntax =
                    Syntax { newline, delimiter: None, is_padded: false, has_quotes: false };
                return Ok(Self::Lines(
                    text_of(syntax),
                    Cursor { offset: start as u64, lines: 0 },
                    table,
                ));
            }
        }
        let header = Header::find(&text, start, newline, settings)?;
        check_until(header.as_ref().map_or(0, |header| header.data.offset as usize))?;
        if let Some(line @ 1..) = settings.header_line.filter(|_| header.is_none() && !is_growing) {
            bail!(InvalidArgument, "it has nothing on line {line}, which --header-line names");
        }
        Ok(header.map_or(Self::Empty, |header| Self::Csv(text_of(header.syntax), header)))
    }
}
