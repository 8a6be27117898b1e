//! Reads the sample of text files.

use super::Surveyor;
use crate::debezium::connect;
use crate::debezium::envelope::{Envelope, beside, holds_key, unwrap};
use crate::files::cells::is_header;
use crate::files::chunks::{Chunk, Cursor, Text};
use crate::files::collector::check_text;
use crate::files::columns::unite;
use crate::files::csv_value_format::Named;
use crate::files::header::Header;
use crate::files::lines::{each_line, halves};
use crate::files::plan::{Content, Part};
use crate::files::syntax::Records;
use crate::records::{Column, Members};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{ErrorKind, Result};
use frazil_base::row_kind::RowKind;
use frazil_base::schema::position_of;

const CSV_SAMPLE: usize = 2 << 20;
/// JSON has no header, so only its records show its columns.
const JSON_SAMPLE: usize = 64 << 20;
/// At least this much of each file is sampled, even when the sample size is used up.
const LEAST_SAMPLE: usize = 32 << 10;

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

impl Surveyor<'_> {
    /// Passes this file's share of the sample to `see`. Returns the offset at which the sample
    /// ends, or None if it covers the whole part.
    fn sample(
        &mut self,
        part: &Part,
        text: &Text,
        from: Cursor,
        default: usize,
        see: impl Fn(&mut Self, &Chunk) -> Result<()>,
    ) -> Result<Option<u64>> {
        let share = self
            .settings
            .sample_bytes
            .unwrap_or(default)
            .saturating_sub(self.sampled)
            .max(LEAST_SAMPLE);
        let chunks =
            text.chunks(&part.input, self.storage, from, part.until.unwrap_or(u64::MAX))?;
        let mut chunks = chunks.at_most(share);
        while let Some(chunk) = chunks.next()? {
            if chunk.start.offset - from.offset >= (share - share / 16) as u64 {
                return Ok(Some(chunk.start.offset));
            }
            self.sampled += chunk.bytes.len();
            see(self, &chunk)?;
        }
        Ok(None)
    }

    /// Samples a CSV file, and returns its number of columns.
    pub(super) fn look_at_cells(
        &mut self,
        part: &mut Part,
        text: Text,
        header: Header,
    ) -> Result<usize> {
        let name = part.input.name.clone();
        if header.titles > 0 && part.from.offset == 0 {
            self.notes.push(format!(
                "{name}: the header is taken from line {}, and what is above it is left out",
                header.line
            ));
        }
        self.delimiters.extend(text.syntax.delimiter);
        if !self.settings.columns.is_empty() && self.settings.header_line.is_none() {
            self.notes.push(format!("{name}: line {} is taken for a header that --columns replaces; --header-line 0 loads it as a row", header.line));
        }
        self.is_padded |= text.syntax.is_padded;
        let mut places = Named::places(&mut self.named, &header, self.settings, self.sink)?;
        let (nulls, format) =
            (self.settings.nulls.as_deref(), self.settings.rules.format.as_deref());
        let is_multiline = std::cell::Cell::new(header.is_multiline || self.settings.is_multiline);
        let see = |inference: &mut Self, chunk: &Chunk| {
            let bytes = text.syntax.unpadded(&chunk.bytes);
            let (mut records, mut line, mut counted) =
                (Records::new(&bytes, text.syntax), chunk.start.lines + 1, 0);
            while records.advance() {
                line += text.syntax.lines(
                    &bytes[std::mem::replace(&mut counted, records.span.start)..records.span.start],
                );
                is_multiline.set(
                    is_multiline.get()
                        || records.raw().trim_ascii_end().contains(&text.syntax.newline),
                );
                let is_total = |cell: &[u8]| {
                    TOTALS
                        .iter()
                        .any(|word| word.as_bytes().eq_ignore_ascii_case(cell.trim_ascii()))
                };
                if records.cells().next().is_some_and(is_total)
                    && bytes[records.span.end..].trim_ascii().is_empty()
                {
                    inference.notes.push(format!(
                        "{name}, line {line} looks like a total, and is loaded as a row"
                    ));
                }
                let fits =
                    records.cells().skip(places.len()).all(|cell| cell.trim_ascii().is_empty());
                if records.len() + 1 >= places.len() && fits && !is_header(&records, &header.cells)
                {
                    for (cell, place) in records.cells().zip(&places) {
                        let type_stats = place.map(|at| &mut inference.named[at].type_stats);
                        type_stats.into_iter().for_each(|type_stats| {
                            type_stats
                                .see_cell(cell, nulls, format, &|| format!("{name}, line {line}"))
                        });
                    }
                }
            }
            Ok(())
        };
        self.sample(part, &text, header.data, CSV_SAMPLE, see)?;
        if self.sink.follows && part.from.offset > header.data.offset {
            self.sample(part, &text, part.from, 0, see)?;
        }
        Named::drop_unused(&mut self.named, &mut places);
        if part.from.offset < header.data.offset {
            part.from = header.data;
        }
        let width = places.iter().flatten().count();
        part.content =
            Content::Csv { text, places, header: header.cells, is_multiline: is_multiline.get() };
        Ok(width)
    }

    pub(super) fn look_at_lines(
        &mut self,
        part: &mut Part,
        text: Text,
        start: Cursor,
        has_events: bool,
    ) -> Result<()> {
        if part.from.offset < start.offset {
            part.from = start;
        }
        let name = &part.input.name;
        let see = |inference: &mut Self, chunk: &Chunk| {
            each_line(&chunk.bytes, text.syntax, |number, line| {
                let number = chunk.start.lines + number;
                let place = || format!("{name}, line {number}");
                let seen = check_text(line).and_then(|()| match has_events {
                    true => inference.see_event(line, &place),
                    false => Members::parse(line).and_then(|row| {
                        inference.members.see_object(&row, inference.settings, &place)
                    }),
                });
                match seen {
                    Err(error)
                        if error.kind() == ErrorKind::InvalidData && inference.sink.sets_aside =>
                    {
                        Ok(())
                    }
                    seen => seen.map_err(|error| error.context(format_args!("line {number}"))),
                }
            })
        };
        let end = self.sample(
            part,
            &text,
            part.from,
            if self.sink.follows { JSON_SAMPLE / 8 } else { JSON_SAMPLE },
            see,
        )?;
        part.until = end.filter(|_| self.sink.follows).or(part.until);
        part.content = Content::Lines(text);
        Ok(())
    }

    fn see_event(&mut self, line: &[u8], place: &dyn Fn() -> String) -> Result<()> {
        let (key, value) = halves(line);
        let Some(event) = Envelope::parse(value)? else {
            return Ok(());
        };
        self.events.only = self.events.only.take().or_else(|| event.table());
        if !self.events.admits(&event)? {
            self.other_table.get_or_insert_with(|| event.table());
            return Ok(());
        }
        self.other_table = Some(None);
        let key = unwrap(key)?.map(|(_, key)| key);
        if let Some(key) = key.as_ref().filter(|_| self.events.keys.is_empty()) {
            self.events.keys = key.0.iter().map(|(name, _)| name.to_string()).collect();
        }
        match (event.schema, event.kind()?) {
            (Some(schema), _) if schema.raw() == self.last_schema => Ok(()),
            (Some(schema), _) => {
                let mut columns = connect::of_schema(schema)?;
                connect::fit(
                    &mut columns,
                    self.sink.columns.unwrap_or_default(),
                    self.sink.has_nanos,
                );
                let mut columns = Vec::from_iter(columns.iter().map(Column::to_field));
                for (name, _) in key.unwrap_or_default().0 {
                    if position_of(&name, columns.iter().map(|column| &*column.name)).is_none() {
                        columns.push(Field::new(&name, Kind::String, true));
                    }
                }
                schema.raw().clone_into(&mut self.last_schema);
                unite(&mut self.stated, &columns)
            }
            // Outside its key, a delete may hold dummy values of any type.
            (None, RowKind::Delete) => {
                let mut row = key.or(event.row("before")?).unwrap_or_default();
                row.0.retain(|(name, _)| holds_key(&self.events.keys, name));
                self.members.see_object(&row, self.settings, place)
            }
            (None, _) => {
                let mut row = event.row("after")?.unwrap_or_default();
                row.0.extend(beside(key.unwrap_or_default(), &row).0);
                self.members.see_object(&row, self.settings, place)
            }
        }
    }
}
