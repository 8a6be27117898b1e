//! Collects the rows of one table's messages, and finds the columns that they need.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::batch::Batch;
use super::run::{Content, Run};
use super::settings::Settings;
use super::upstream::Upstream;
use crate::avro::Schema;
use crate::debezium::connect;
use crate::debezium::envelope::Source;
use crate::debezium::origin::Origin;
use crate::records::shape::{self, MAX_COLUMNS};
use crate::records::{Column, Encoding};
use frazil_base::columns::take;
use frazil_base::definition::{Field, Kind, TableDefinition};
use frazil_base::error::{ErrorKind, Result, bail};
use frazil_base::options::table_properties::{TOPIC_PREFIX, TRUNCATED_AT, with_stored_names};
use frazil_base::options::write::UpsertMerge;
use frazil_base::row_kind::RowKind;
use frazil_base::schema::position_of;
use frazil_catalog::{Address, TableHandle};
use frazil_table::completeness::SourcePoint;
use frazil_table::write::{DecodedRows, Input, Target};

/// How many schemas a mirror remembers having checked its table against.
const ADMITTED: usize = 256;

/// Where the rows of a batch go.
pub(super) struct Output<'a, 'b> {
    pub(super) batch: &'a Batch<'a>,
    pub(super) rows: DecodedRows<'b>,
    /// How many values wait in the mirrors.
    pub(super) values: usize,
    /// Whether an error came from writing earlier rows, and so is no fault of the current message.
    pub(super) has_failed: bool,
}

/// A table's definition, or None if it does not exist.
pub(super) fn stored(table: &TableHandle) -> Result<Option<TableDefinition>> {
    match table.describe() {
        Err(e) if matches!(e.kind(), ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace) => {
            Ok(None)
        }
        described => described.map(Some),
    }
}

pub(super) struct Mirror {
    pub(super) address: Address,
    pub(super) table: TableHandle,
    /// The key columns, which are none for a table that is appended to. None until that is decided.
    pub(super) keys: Option<Arc<[String]>>,
    /// What the table mirrors, and whether that has been recorded in it.
    origin: Option<(Origin, bool)>,
    pub(super) upstream: Upstream,
    /// The table as it was loaded in this batch, so that bad messages do not load it each.
    stored: Option<TableDefinition>,
    /// The Avro schemas that the table has been fitted to.
    admitted: Vec<Arc<Schema>>,
    /// The shapes that the columns of schema parts have been given for this table.
    fitted: Vec<[Arc<[Column]>; 2]>,
    /// The columns that an update has left out. They are optional, since a key may have no old row.
    sparse: Vec<String>,
    run: Option<Run>,
    /// How many flushes the writer had made when it was last given this table's shape or rows.
    pub(super) last_flush: u64,
}

impl Mirror {
    pub(super) fn new(table: TableHandle, address: Address) -> Self {
        let (keys, origin, upstream, stored, admitted, fitted, sparse, run) = Default::default();
        Self {
            address,
            table,
            keys,
            origin,
            upstream,
            stored,
            admitted,
            fitted,
            sparse,
            run,
            last_flush: 0,
        }
    }

    /// The table's definition. One with no columns stands for a table that does not exist.
    pub(super) fn stored(&mut self) -> Result<&TableDefinition> {
        let definition = match self.stored.take() {
            Some(definition) => definition,
            None => stored(&self.table)?.unwrap_or_default(),
        };
        Ok(self.stored.insert(definition))
    }

    /// Whether the table exists, or will once the rows that wait are written.
    pub(super) fn exists(&mut self) -> Result<bool> {
        Ok(self.run.is_some() || !self.stored()?.columns.is_empty())
    }

    /// Fails if the table has had events of another origin.
    pub(super) fn note_origin(&mut self, origin: Origin) -> Result<()> {
        let (first, _) = self.origin.get_or_insert_with(|| (origin.clone(), false));
        origin.require_same(&self.table, first.name())
    }

    /// The source table or database that it mirrors, which the table has as this property.
    pub(super) fn origin(&mut self, property: &str) -> Result<Option<String>> {
        match &self.origin {
            Some((origin, _)) => Ok((origin.property() == property).then(|| origin.name().into())),
            None => Ok(self.stored()?.properties.get(property).cloned()),
        }
    }

    /// Its connector's `topic.prefix`, if that has a dot or the table's name has the database.
    pub(super) fn topic_prefix(&mut self) -> Result<Option<String>> {
        match self.upstream.topic_prefix.clone() {
            None => Ok(self.stored()?.properties.get(TOPIC_PREFIX).cloned()),
            noted => Ok(noted),
        }
    }

    /// Starts on an event. Returns false if a truncation has made it void.
    #[inline]
    pub(super) fn begin(&mut self, source: &Source) -> Result<bool> {
        if self.upstream.truncation.is_none() {
            let last = SourcePoint::of_truncation(self.stored()?.properties.get(TRUNCATED_AT));
            self.upstream.truncation = Some(last);
        }
        Ok(self.upstream.begin(source))
    }

    /// Empties the table, unless that has been done for this event. No rows may be waiting.
    pub(super) fn truncate(&mut self, source: &Source, output: &mut Output) -> Result<()> {
        self.begin(source)?;
        let table = match self.stored()?.columns.is_empty() {
            true => None,
            false => Some(self.record().and_then(|()| self.table.load())?),
        };
        self.last_flush = output.rows.flushes();
        match self.upstream.truncate(source, table.as_ref(), output.rows.branch()?)? {
            Some(at) if table.is_some() => output.rows.truncate(self.address.clone(), at),
            _ => Ok(()),
        }
    }

    /// Prepares for a row that leaves a column's value out.
    pub(super) fn allow_unchanged(&mut self, name: &str, output: &mut Output) -> Result<()> {
        if !self.sparse.iter().any(|known| known == name) && self.sparse.len() < MAX_COLUMNS {
            self.write(output)?;
            self.sparse.push(name.into());
            self.run = None;
        }
        Ok(())
    }

    /// Adds a row of an event whose schema part gives the columns `stated`. Those of the names in
    /// `beside` that it lacks are columns of text.
    pub(super) fn add_stated(
        &mut self,
        (stated, beside): (&Arc<[Column]>, &[String]),
        row: (usize, RowKind),
        content: &mut impl Content,
        output: &mut Output,
    ) -> Result<()> {
        let is_same = |run: &Run| run.stated.as_ref().is_some_and(|it| Arc::ptr_eq(it, stated));
        let run = match &mut self.run {
            Some(run) if is_same(run) => run,
            _ => {
                self.write(output)?;
                let settings = output.batch.settings;
                let run = Run::new(self.shape_of(stated, beside, settings)?, settings);
                let run = self.run.insert(run);
                run.stated = Some(stated.clone());
                run
            }
        };
        if !run.append(row, content, output)? {
            bail!(InvalidData, "the event has no values, or some that its schema part lacks");
        }
        Ok(())
    }

    #[cold]
    fn shape_of(
        &mut self,
        stated: &Arc<[Column]>,
        beside: &[String],
        settings: &Settings,
    ) -> Result<Arc<[Column]>> {
        if let Some([_, shape]) = self.fitted.iter().find(|[known, _]| Arc::ptr_eq(known, stated)) {
            return Ok(shape.clone());
        }
        let mut columns = stated.to_vec();
        for name in beside.iter().filter(|name| shape::place(stated, name, 0).is_none()) {
            let field = Field::new(name, Kind::String, true);
            columns.push(Column::new(field, Encoding::Plain, Vec::new()));
        }
        refuse_kept(&columns, settings)?;
        let stored = self.stored()?;
        let version = stored.properties.get("format-version");
        let has_nanos = version.map_or(settings.creates_version_3, |version| version == "3");
        connect::fit(&mut columns, &stored.columns, has_nanos);
        if self.fitted.len() == ADMITTED {
            self.fitted.clear();
        }
        let shape = Arc::<[_]>::from(columns);
        self.fitted.push([stated.clone(), shape.clone()]);
        Ok(shape)
    }

    /// Adds the delete of a key that came with no event. `stated` has the columns of the key's schema.
    pub(super) fn add_tombstone(
        &mut self,
        stated: &[Column],
        message: usize,
        key: &mut impl Content,
        output: &mut Output,
    ) -> Result<()> {
        let row = (message, RowKind::Delete);
        if let Some(run) = self.run.as_mut().filter(|run| run.stated.is_some())
            && run.append(row, key, output)?
        {
            return Ok(());
        }
        if stated.iter().all(|column| column.encoding == Encoding::Plain) {
            return self.add(row, key, output);
        }
        let settings = output.batch.settings;
        let own = self.stored()?.columns.iter().filter(|field| !settings.is_kept(&field.name));
        let column = |field: &Field| {
            let at = shape::place(stated, &field.name, 0);
            let encoding = at.map_or(Encoding::Plain, |at| stated[at].encoding);
            Column { encoding, ..Column::of(field, None) }
        };
        let columns = own.map(column).collect();
        self.add_stated((&columns, &[]), row, key, output)
    }

    /// Adds a row in the table's columns, which gain what the row needs.
    #[inline]
    pub(super) fn add(
        &mut self,
        row: (usize, RowKind),
        content: &mut impl Content,
        output: &mut Output,
    ) -> Result<()> {
        let is_known = |schema| self.admitted.iter().any(|known| Arc::ptr_eq(known, schema));
        if let Some(run) = self.run.as_mut().filter(|run| run.stated.is_none())
            && content.schema().is_none_or(is_known)
        {
            match run.append(row, content, output) {
                Ok(true) => return Ok(()),
                Err(error) if error.kind() != ErrorKind::InvalidData => return Err(error),
                // A value that does not fit gets a second try too: its column may have been widened.
                _ => {}
            }
        }
        self.add_in_new_run(row, content, output)
    }

    #[cold]
    fn add_in_new_run(
        &mut self,
        row: (usize, RowKind),
        content: &mut impl Content,
        output: &mut Output,
    ) -> Result<()> {
        if self.run.as_ref().is_some_and(|run| run.stated.is_some()) {
            self.write(output)?;
        }
        loop {
            let stored = self.stored()?;
            let (before, is_partial) = (stored.columns.clone(), is_partial(stored, output));
            // In a partial update, a missing field keeps its old value, and does not get the default.
            let known = before.iter().map(|field| Field {
                write_default: field.write_default.clone().filter(|_| !is_partial),
                ..field.clone()
            });
            let mut run = fitting_run(&Vec::from_iter(known), row, content, output)?;
            refuse_unfit(&run.shape, &before, self.keys.as_deref().unwrap_or_default())?;
            self.write(output)?;
            match self.open(&run.shape, output) {
                Ok(input) => run.input = Some(input),
                // Another writer has made the same column first, and guessed another type.
                Err(error)
                    if error.kind() == ErrorKind::InvalidArgument
                        && self.stored()?.columns != before =>
                {
                    continue;
                }
                Err(error) => return Err(error),
            }
            if self.admitted.len() == ADMITTED {
                self.admitted.clear();
            }
            self.admitted.extend(content.schema().cloned());
            self.run = Some(run);
            return Ok(());
        }
    }

    /// Has the writer create or evolve the table for a shape.
    fn open(&mut self, shape: &[Column], output: &mut Output) -> Result<Input> {
        let settings = output.batch.settings;
        let mut columns: Vec<_> = shape.iter().map(Column::to_field).collect();
        for column in &mut columns {
            column.nullable |=
                self.sparse.iter().any(|name| name.eq_ignore_ascii_case(&column.name));
        }
        for (_, field) in &settings.kept {
            // The input does not know which columns are required, and must not make them optional.
            let stored = &self.stored()?.columns;
            let at = position_of(&field.name, stored.iter().map(|column| &*column.name));
            columns
                .push(Field { nullable: at.is_none_or(|at| stored[at].nullable), ..field.clone() });
        }
        let keys = self.keys.as_deref().unwrap_or_default().to_vec();
        if let Some(key) = keys.iter().find(|key| settings.is_kept(key)) {
            bail!(
                InvalidArgument,
                "the key column `{key}` cannot be one of `message.keep-columns`"
            );
        }
        // An appended event tells what its row was then, when it had no such column.
        let defaults = shape.iter().filter(|_| !keys.is_empty());
        let added_defaults = defaults.filter_map(connect::added_default).collect();
        let target = Target {
            columns,
            is_mirror: !keys.is_empty(),
            keys,
            partitioning: settings.partitioning.clone(),
            added_defaults,
            ..Target::default()
        };
        (self.stored, self.last_flush) = (None, output.rows.flushes());
        let input = output.rows.open(self.address.clone(), &target)?;
        self.record().map(|()| input)
    }

    /// Records in the table, which must exist, what it mirrors.
    fn record(&mut self) -> Result<()> {
        if let Some((origin, is_claimed @ false)) = &mut self.origin {
            origin.claim(&self.table)?;
            *is_claimed = true;
        }
        self.upstream.record(&self.table)
    }

    /// Writes the rows so far.
    pub(super) fn write(&mut self, output: &mut Output) -> Result<()> {
        let Some(mut run) = self.run.take_if(|run| !run.is_empty()) else {
            return Ok(());
        };
        (output.has_failed, self.last_flush) = (true, output.rows.flushes());
        let input = run.input.map_or_else(|| self.open(&run.shape, output), Ok)?;
        self.record()?;
        let (batch, messages) = (output.batch, std::mem::take(&mut run.messages));

        let kept: Vec<ArrayRef> =
            batch.settings.kept.iter().map(|(at, _)| batch.columns[*at].clone()).collect();
        let columns = run.finish(take(&kept, messages.clone())?)?;
        output.rows.write(input, &columns, &|row| batch.message(messages[row] as usize))?;
        self.upstream.take_news().map_or(Ok(()), |point| output.rows.reach(input, point))?;
        output.has_failed = false;
        self.run.insert(run).input = Some(input);
        Ok(())
    }

    pub(super) fn end_batch(&mut self, output: &mut Output) -> Result<()> {
        self.write(output).map(|()| self.forget_stored())
    }

    /// Has the table loaded again when it is next needed.
    pub(super) fn forget_stored(&mut self) {
        self.stored = None;
    }
}

fn is_partial(table: &TableDefinition, output: &Output) -> bool {
    let properties = with_stored_names(table.properties.iter().collect());
    let stored = properties.get("frazil.upsert-merge");
    let is_stored = stored.is_some_and(|merge| merge.eq_ignore_ascii_case("partial"));
    output.batch.settings.merge.map_or(is_stored, |merge| merge == UpsertMerge::Partial)
}

fn refuse_kept(columns: &[Column], settings: &Settings) -> Result<()> {
    match columns.iter().map(|column| &column.field.name).find(|name| settings.is_kept(name)) {
        Some(name) => bail!(
            InvalidData,
            "the message has a field `{name}`, as `message.keep-columns` has; give that another name with AS"
        ),
        None => Ok(()),
    }
}

/// Refuses new columns that no table can have. That is the fault of the message, and not of the job.
fn refuse_unfit(columns: &[Column], stored: &[Field], keys: &[String]) -> Result<()> {
    for Field { name, ty, .. } in columns.iter().map(|column| &column.field) {
        let is_key = keys.iter().any(|key| key.eq_ignore_ascii_case(name));
        if is_key
            && matches!(ty.kind, Kind::Float | Kind::Double | Kind::Struct | Kind::List | Kind::Map)
            && position_of(name, stored.iter().map(|field| &*field.name)).is_none()
        {
            let found = format!("{:?}", ty.kind).to_lowercase();
            bail!(InvalidData, "the key column `{name}` cannot be a {found}, as in this message");
        }
    }
    match shape::repeated_path(columns) {
        Some(path) => bail!(InvalidData, "`{path}` would be the full name of two fields"),
        None => Ok(()),
    }
}

/// Starts a run with one row, in the `stored` columns and those that the row needs besides.
fn fitting_run(
    stored: &[Field],
    row: (usize, RowKind),
    content: &mut impl Content,
    output: &mut Output,
) -> Result<Run> {
    let settings = output.batch.settings;
    let own = stored.iter().filter(|field| !settings.is_kept(&field.name));
    let known: Vec<_> = own.map(|field| Column::of(field, settings.time_unit)).collect();
    let mut columns = known.clone();
    content.grow(&mut columns)?;
    refuse_kept(&columns, settings)?;
    apply_types(&mut columns, known.len(), settings)?;
    if shape::count(&columns) > MAX_COLUMNS.max(shape::count(&known)) {
        bail!(InvalidData, "the messages have more than {MAX_COLUMNS} columns and fields");
    }
    // A mirror that lacks a column is wrong for all later events, so there the writer stops the job.
    let is_fixed = !settings.evolves && !settings.is_debezium && !known.is_empty();
    let mut start = |columns: &[Column], content: &mut _| {
        let mut run = Run::new(columns.into(), settings);
        run.append(row, content, output).map(|fits| fits.then_some(run))
    };
    let Some(run) = start(if is_fixed { &known } else { &columns }, content)? else {
        match first_new(&known, &columns) {
            Some(name) => {
                bail!(InvalidData, "the table has no column `{name}`, and `schema-sync` is none")
            }
            None => bail!(InvalidData, "the message has no value that a column could hold"),
        }
    };
    if is_fixed || columns == known {
        return Ok(run);
    }
    let mut wider = columns.clone();
    content.look_ahead(&mut wider);
    if wider == columns
        || refuse_kept(&wider, settings).is_err()
        || shape::repeated_path(&wider).is_some()
        || shape::count(&wider) > MAX_COLUMNS
    {
        return Ok(run);
    }
    Ok(start(&wider, content).ok().flatten().unwrap_or(run))
}

/// Gives the columns after the first `stored` the types of the `message.type.*` options.
fn apply_types(columns: &mut Vec<Column>, stored: usize, settings: &Settings) -> Result<()> {
    for field in &settings.types {
        let typed = Column::of(field, settings.time_unit);
        match shape::place(columns, &field.name, 0) {
            None => columns.push(typed),
            Some(at) if at >= stored => columns[at] = typed,
            Some(at)
                if field.ty.kind == columns[at].field.ty.kind
                    || field.ty.fits(&columns[at].field.ty) => {}
            Some(at) => bail!(
                InvalidArgument,
                "`message.type.{}` is {}, and the table has that column as {}",
                field.name,
                field.ty,
                columns[at].field.ty
            ),
        }
    }
    Ok(())
}

/// The dotted name of the first column or field that `grown` has gained.
fn first_new(known: &[Column], grown: &[Column]) -> Option<String> {
    grown.iter().enumerate().find_map(|(at, Column { field, children, .. })| match known.get(at) {
        Some(old) => Some(format!("{}.{}", field.name, first_new(&old.children, children)?)),
        None => Some(field.name.clone()),
    })
}
