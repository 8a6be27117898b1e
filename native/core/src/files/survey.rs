//! Looks at the start of every file, and at a sample of the records, to make a plan.

use std::collections::BTreeSet;

use super::cells::is_header;
use super::chunks::{Chunk, Cursor, Text};
use super::columns::{Named, Typing, unite};
use super::header::Header;
use super::input::Input;
use super::lines::{each_line, halves};
use super::members::Member;
use super::plan::{Content, Events, FilePlan, Part};
use super::settings::{Format, Settings};
use super::start::Start;
use super::syntax::Records;
use crate::debezium::connect;
use crate::debezium::envelope::{Envelope, unwrap};
use crate::decode::{Io, ParquetFile, Plain};
use crate::error::bail;
use crate::records::{Column, Members};
use crate::storage::Storage;
use crate::{ErrorKind, Field, Kind, Result, RowKind, Type};

const CSV_SAMPLE: usize = 2 << 20;
/// JSON has no header, so only its records show its columns.
const JSON_SAMPLE: usize = 64 << 20;
/// Each file adds this much, however much of the sample is used up.
const LEAST_SAMPLE: usize = 32 << 10;

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A file, and the part of it that is new.
pub(crate) struct Wanted {
    pub(crate) input: Input,
    pub(crate) from: Cursor,
    pub(crate) until: Option<u64>,
}

/// What matters here of the table and the write.
#[derive(Default)]
pub(crate) struct Sink<'a> {
    /// None if the table is yet to be created.
    pub(crate) columns: Option<&'a [Field]>,
    pub(crate) keys: &'a [String],
    pub(crate) evolves: bool,
    pub(crate) sets_aside: bool,
    /// Whether a column says which rows are deletes.
    pub(crate) has_change_types: bool,
    /// Whether later plans will take what this one leaves.
    pub(crate) follows: bool,
}

pub(crate) struct Survey {
    pub(crate) plan: FilePlan,
    /// The sink's key, or else that of the change events.
    pub(crate) keys: Vec<String>,
    /// What was decided that the user may not expect.
    pub(crate) notes: Vec<String>,
    pub(crate) has_records: bool,
}

struct Surveyor<'a> {
    storage: &'a Storage,
    settings: &'a Settings,
    sink: &'a Sink<'a>,
    /// That of the first file with records, and its name.
    format: Option<(Format, String)>,
    sampled: usize,
    named: Vec<Named>,
    members: Member,
    /// The columns that Parquet files or the schema parts of events state.
    stated: Vec<Field>,
    last_schema: String,
    events: Events,
    /// The columns that a Parquet file has with no type, each with its place.
    voids: Vec<(usize, String)>,
    delimiters: BTreeSet<u8>,
    is_padded: bool,
    /// The table of an event that was left out. It has none once an event is taken.
    other_table: Option<Option<String>>,
    notes: Vec<String>,
}

impl Survey {
    /// Under [`Sink::follows`] the plan ends where the sample of JSON does.
    pub(crate) fn of(
        storage: &Storage,
        settings: &Settings,
        sink: &Sink,
        files: Vec<Wanted>,
    ) -> Result<Self> {
        let events =
            Events { picked: settings.source_table.clone(), only: None, keys: sink.keys.into() };
        let (format, sampled, named, members, stated, last_schema, delimiters, is_padded, notes) =
            Default::default();
        let mut survey = Surveyor {
            storage,
            settings,
            sink,
            format,
            sampled,
            named,
            members,
            stated,
            last_schema,
            events,
            delimiters,
            voids: Vec::new(),
            other_table: None,
            is_padded,
            notes,
        };
        let is_opaque = |ty: &Type| matches!(ty.kind, Kind::String | Kind::Map);
        let stored =
            sink.columns.unwrap_or_default().iter().map(|column| (&column.name, &column.ty));
        let typed = settings.types.iter().map(|(name, ty)| (name, ty)).chain(stored);
        survey.members.opaque =
            typed.filter(|(_, ty)| is_opaque(ty)).map(|(name, _)| name.clone()).collect();
        let mut parts = Vec::new();
        for Wanted { input, from, until } in files {
            let mut part = Part { input, from, until, content: Content::Empty };
            survey.look_at(&mut part).map_err(|error| part.input.naming(error))?;
            let is_cut = part.until != until;
            parts.push(part);
            if is_cut {
                break;
            }
        }
        survey.finish(parts)
    }
}

impl Surveyor<'_> {
    fn finish(self, parts: Vec<Part>) -> Result<Survey> {
        let Self { settings, sink, mut events, mut notes, .. } = self;
        if let (Some(Some(other)), Some(picked), false) =
            (&self.other_table, &events.picked, sink.follows)
        {
            bail!(
                InvalidArgument,
                "the sample has no event of the table {picked}, but some of {other}; see --source-table and --sample-size"
            );
        }
        let format = self.format.map(|(format, _)| format);
        let mut typing = Typing { settings, sink, notes: &mut notes };
        let typed = match format {
            None => Vec::new(),
            Some(Format::Csv) => typing.of_cells(&self.named, &self.delimiters, self.is_padded)?,
            Some(Format::Parquet) => typing.of_parquet(self.stated, &self.voids)?,
            Some(format) => {
                typing.of_members(&self.members, self.stated, format == Format::Debezium)?
            }
        };
        let (columns, rules): (Vec<Field>, _) = typed.into_iter().unzip();
        for key in &mut events.keys {
            super::find_column(key, &columns)
                .into_iter()
                .for_each(|at| key.clone_from(&columns[at].name));
        }
        let is_required = |column: &Field| {
            let is_new_key = sink.columns.is_none()
                && events.keys.iter().any(|key| {
                    super::find_column(key, &columns).is_some_and(|at| columns[at] == *column)
                });
            is_new_key || (!column.nullable && !sink.has_change_types)
        };
        let plan = FilePlan {
            required: (0..columns.len()).filter(|at| is_required(&columns[*at])).collect(),
            columns: columns.iter().map(Field::optional).collect(),
            parts,
            rules,
            events: (format == Some(Format::Debezium)).then(|| events.clone()),
            truncates_nanos: settings.rules.truncates_nanos,
            sets_aside: sink.sets_aside,
            is_serial: false,
        };
        Ok(Survey {
            plan,
            keys: events.keys,
            notes,
            has_records: self.sampled > 0 || format == Some(Format::Parquet),
        })
    }

    fn look_at(&mut self, part: &mut Part) -> Result<()> {
        let start = Start::of(
            &part.input,
            self.storage,
            self.settings,
            CSV_SAMPLE.saturating_sub(self.sampled),
        )?;
        let (format, text) = match &start {
            Start::Empty => return Ok(()),
            Start::Parquet => (Format::Parquet, None),
            Start::Csv(text, _) => (Format::Csv, Some(text)),
            Start::Lines(text, _, None) => (Format::Json, Some(text)),
            Start::Lines(text, ..) => (Format::Debezium, Some(text)),
        };
        let is_first = self.format.is_none();
        let (first, name) = self.format.get_or_insert_with(|| (format, part.input.name.clone()));
        if *first != format {
            bail!(
                InvalidArgument,
                "it is {format:?}, and {name} is {first:?}; load them one after the other, or pass --format"
            );
        }
        if self.settings.encoding.is_none()
            && text.is_some_and(|text| text.encoding == "windows-1252")
        {
            self.notes.push(format!(
                "{} is not UTF-8, and is read as Windows-1252; --encoding names another",
                part.input.name
            ));
        }
        let before = self.named.len() + self.stated.len();
        let width = match start {
            Start::Csv(text, header) => self.look_at_cells(part, text, header)?,
            Start::Lines(text, start, table) => {
                self.events.only = self.events.only.take().or(table.flatten());
                return self.look_at_lines(part, text, start, format == Format::Debezium);
            }
            _ => {
                let (io, found) = (Io::new(self.storage.clone(), None, 0), &part.input.found);
                let file = ParquetFile::open_plain(&io, &found.location, found.size, Plain::Exact)?;
                let columns = file.columns()?;
                self.voids.extend(file.voids());
                part.content = Content::Parquet;
                unite(&mut self.stated, &columns)?;
                columns.len()
            }
        };
        let is_alike = is_first
            || !self.voids.is_empty()
            || (width == before && self.named.len() + self.stated.len() == before);
        if let Some((_, name)) = self
            .format
            .as_ref()
            .filter(|_| !is_alike && !self.sink.evolves && self.sink.columns.is_none())
        {
            bail!(
                InvalidArgument,
                "its columns are not those of {name}; to give the table those of both, pass -o schema-sync=evolve"
            );
        }
        Ok(())
    }

    /// Shows `see` a file's share of the sample. Returns where that ends, unless the part does too.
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

    /// Returns the number of its columns.
    fn look_at_cells(&mut self, part: &mut Part, text: Text, header: Header) -> Result<usize> {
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
        let see = |survey: &mut Self, chunk: &Chunk| {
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
                    survey.notes.push(format!(
                        "{name}, line {line} looks like a total, and is loaded as a row"
                    ));
                }
                let fits =
                    records.cells().skip(places.len()).all(|cell| cell.trim_ascii().is_empty());
                if records.len() + 1 >= places.len() && fits && !is_header(&records, &header.cells)
                {
                    for (cell, place) in records.cells().zip(&places) {
                        let evidence = place.map(|at| &mut survey.named[at].evidence);
                        evidence.into_iter().for_each(|evidence| {
                            evidence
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

    fn look_at_lines(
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
        let see = |survey: &mut Self, chunk: &Chunk| {
            each_line(&chunk.bytes, text.syntax, |number, line| {
                let number = chunk.start.lines + number;
                let place = || format!("{name}, line {number}");
                let seen = match has_events {
                    true => survey.see_event(line, &place),
                    false => Members::parse(line)
                        .and_then(|row| survey.members.see_object(&row, survey.settings, &place)),
                };
                match seen {
                    Err(error)
                        if error.kind() == ErrorKind::InvalidData && survey.sink.sets_aside =>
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
                let columns: Vec<_> =
                    connect::of_schema(schema)?.iter().map(Column::to_field).collect();
                schema.raw().clone_into(&mut self.last_schema);
                unite(&mut self.stated, &columns)
            }
            // Beside its key, a delete may have stand-ins of any type.
            (None, RowKind::Delete) => {
                let mut row = key.or(event.row("before")?).unwrap_or_default();
                row.0.retain(|(name, _)| {
                    crate::debezium::envelope::holds_key(&self.events.keys, name)
                });
                self.members.see_object(&row, self.settings, place)
            }
            (None, _) => self.members.see_object(
                &event.row("after")?.unwrap_or_default(),
                self.settings,
                place,
            ),
        }
    }
}
