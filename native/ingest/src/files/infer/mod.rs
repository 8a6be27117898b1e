//! Looks at the start of every file, and at a sample of the records, to make a plan.

mod sample;

use std::collections::BTreeSet;

use super::chunks::Cursor;
use super::columns::{Typing, unite};
use super::csv_value_format::Named;
use super::input::Input;
use super::members::Member;
use super::plan::{Content, Events, FilePlan, Part};
use super::settings::{Format, Settings};
use super::start::Start;
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};
use frazil_format::parquet::read::{Io, ParquetFile, Plain};
use frazil_io::storage::Storage;

/// A file, and the part of it that is new.
pub(crate) struct Wanted {
    pub(crate) input: Input,
    pub(crate) from: Cursor,
    pub(crate) until: Option<u64>,
}

/// What inference needs to know about the target table and the write.
#[derive(Default)]
pub(crate) struct Sink<'a> {
    /// None if the table is yet to be created.
    pub(crate) columns: Option<&'a [Field]>,
    pub(crate) keys: &'a [String],
    pub(crate) evolves: bool,
    /// Whether the table's format version has `timestamp_ns`.
    pub(crate) has_nanos: bool,
    pub(crate) sets_aside: bool,
    /// Whether a column says which rows are deletes.
    pub(crate) has_change_types: bool,
    /// Whether the job follows its source, so that a later plan reads what this one leaves.
    pub(crate) follows: bool,
}

pub(crate) struct Inference {
    pub(crate) plan: FilePlan,
    /// The sink's key, or else that of the change events.
    pub(crate) keys: Vec<String>,
    /// Messages about decisions that the user may not expect.
    pub(crate) notes: Vec<String>,
    pub(crate) has_records: bool,
}

struct Surveyor<'a> {
    storage: &'a Storage,
    settings: &'a Settings,
    sink: &'a Sink<'a>,
    /// The format and the name of the first file that has records.
    format: Option<(Format, String)>,
    sampled: usize,
    named: Vec<Named>,
    members: Member,
    /// The columns that Parquet files or the schema parts of events state.
    stated: Vec<Field>,
    last_schema: String,
    events: Events,
    /// The Parquet columns of the null type, each with its index and name.
    voids: Vec<(usize, String)>,
    delimiters: BTreeSet<u8>,
    is_padded: bool,
    /// The table of the first event that `source-table` left out, for an error message. It is
    /// `Some(None)` once any event has been accepted.
    other_table: Option<Option<String>>,
    notes: Vec<String>,
}

impl Inference {
    /// Infers a plan for the files. Under [`Sink::follows`], a plan of JSON covers only the sampled
    /// records.
    pub(crate) fn of(
        storage: &Storage,
        settings: &Settings,
        sink: &Sink,
        files: Vec<Wanted>,
    ) -> Result<Self> {
        let events = Events {
            picked: settings.source_table.clone(),
            only: None,
            keys: sink.keys.into(),
            placeholder: settings.placeholder.clone(),
        };
        let (format, sampled, named, members, stated, last_schema, delimiters, is_padded, notes) =
            Default::default();
        let mut inference = Surveyor {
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
        inference.members.opaque =
            typed.filter(|(_, ty)| is_opaque(ty)).map(|(name, _)| name.clone()).collect();
        let mut parts = Vec::new();
        let mut files = files.into_iter();
        while let Some(Wanted { input, from, until }) = files.next() {
            let later = files.as_slice().iter().map(|file| &file.input.found);
            storage.expect(std::iter::once(&input.found).chain(later));
            let mut part = Part { input, from, until, content: Content::Empty };
            inference.look_at(&mut part).map_err(|error| part.input.naming(error))?;
            let is_cut = part.until != until;
            parts.push(part);
            if is_cut {
                break;
            }
        }
        inference.finish(parts)
    }
}

impl Surveyor<'_> {
    fn finish(self, parts: Vec<Part>) -> Result<Inference> {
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
        Ok(Inference {
            plan,
            keys: events.keys,
            notes,
            has_records: self.sampled > 0 || format == Some(Format::Parquet),
        })
    }

    fn look_at(&mut self, part: &mut Part) -> Result<()> {
        let start =
            Start::of(&part.input, self.storage, self.settings, part.from, self.sink.sets_aside)?;
        let format = match &start {
            Start::Empty => return Ok(()),
            Start::Parquet => Format::Parquet,
            Start::Csv(..) => Format::Csv,
            Start::Lines(_, _, None) => Format::Json,
            Start::Lines(..) => Format::Debezium,
        };
        let is_first = self.format.is_none();
        let (first, name) = self.format.get_or_insert_with(|| (format, part.input.name.clone()));
        if *first != format {
            bail!(
                InvalidArgument,
                "it is {format:?}, and {name} is {first:?}; load them one after the other, or pass --format"
            );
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
}
