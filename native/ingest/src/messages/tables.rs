//! Finds the table that a message is for.

use std::borrow::Cow;

use super::batch::Batch;
use super::mirror::Mirror;
use super::settings::{Piece, TABLE};
use crate::debezium::envelope::Source;
use crate::debezium::origin::Origin;
use frazil_base::error::{Result, bail, err};
use frazil_catalog::{Address, Catalog};

/// The tables that one decoder has met.
pub(super) struct Tables {
    pub(super) catalog: Catalog,
    /// For the topics whose names lack the database, the one that their tombstones were found to be of.
    pub(super) databases: foldhash::HashMap<String, String>,
    pub(super) mirrors: Vec<Mirror>,
    /// The position in `mirrors` for the names that a message has, each followed by `END`.
    numbers: foldhash::HashMap<Vec<u8>, usize>,
    names: Vec<u8>,
}

/// A byte that no UTF-8 has.
const END: u8 = 0xff;

impl Tables {
    pub(super) fn new(catalog: &Catalog) -> Self {
        let (databases, mirrors, numbers, names) = Default::default();
        Self { catalog: catalog.clone(), databases, mirrors, numbers, names }
    }

    /// Forgets the tables that are not to be kept, which renumbers the others.
    pub(super) fn retain(&mut self, keeps: impl Fn(&Mirror) -> bool) {
        if !self.mirrors.iter().all(&keeps) {
            self.mirrors.retain(keeps);
            self.numbers.clear();
        }
    }

    /// The number of the table that the sink or `message.table` names.
    #[inline]
    pub(super) fn of_message(&mut self, batch: &Batch, row: usize) -> Result<usize> {
        match &batch.settings.table {
            Some(_) if !self.mirrors.is_empty() => Ok(0),
            Some(address) => self.at(address.clone()),
            None => self.of_template(batch, row),
        }
    }

    /// The number of the table of all messages, if there is only one.
    pub(super) fn only(&mut self, batch: &Batch) -> Option<usize> {
        self.at(batch.settings.table.clone()?).ok()
    }

    fn of_template(&mut self, batch: &Batch, row: usize) -> Result<usize> {
        self.names.clear();
        for level in &batch.settings.template {
            for piece in level {
                match *piece {
                    Piece::Text(ref text) => self.names.extend(text.as_bytes()),
                    Piece::Column(at) => match (batch.text(at, row), batch.number(at, row)) {
                        (Some(text @ [_, ..]), _) if !text.contains(&END) => {
                            self.names.extend(text)
                        }
                        (_, Some(number)) => self.names.extend(number.to_string().bytes()),
                        _ => {
                            let name = &batch.settings.decoding.input[at].name;
                            bail!(InvalidData, "the message has no `{name}`, which `{TABLE}` needs")
                        }
                    },
                }
            }
            self.names.push(END);
        }
        if let Some(number) = self.numbers.get(&self.names) {
            return Ok(*number);
        }
        let levels = self.names[..self.names.len() - 1].split(|byte| *byte == END);
        let levels =
            levels.map(|level| String::from_utf8(level.into())).collect::<Result<Vec<_>, _>>();
        let mut levels =
            levels.map_err(|_| err!(InvalidData, "the name of the table is not UTF-8"))?;
        let number =
            self.at(Address { name: levels.pop().unwrap_or_default(), namespace: Some(levels) })?;
        self.numbers.insert(self.names.clone(), number);
        Ok(number)
    }

    /// The number of the table that mirrors an event's source.
    pub(super) fn of_event(&mut self, batch: &Batch, row: usize, source: &Source) -> Result<usize> {
        let settings = batch.settings;
        if !settings.template.is_empty() {
            let number = self.of_message(batch, row)?;
            self.mirrors[number].upstream.note_source(source);
            return Ok(number);
        }
        self.names.clear();
        for name in [&source.db, &source.schema, &source.table] {
            self.names.extend(name.as_bytes());
            self.names.push(END);
        }
        if let Some(number) = self.numbers.get(&self.names) {
            return Ok(*number);
        }
        let (address, origin) = match &settings.table {
            Some(address) => (address.clone(), Some(Origin::Table(source.name()))),
            // Once the user names the tables, several databases may share one.
            None => (
                settings.debezium.address(source)?,
                (!settings.debezium.names_tables())
                    .then(|| Origin::Database(source.db.to_string())),
            ),
        };
        let number = self.at(address)?;
        let mirror = &mut self.mirrors[number];
        match origin {
            Some(origin) => mirror.note_origin(origin)?,
            None => mirror.upstream.note_source(source),
        }
        // Only with it can the topic of a tombstone be read.
        let is_needed =
            |prefix: &Cow<str>| prefix.contains('.') || settings.debezium.names_database();
        if let Some(prefix) = source.members.text("name").filter(is_needed) {
            mirror.upstream.note_topic_prefix(&prefix);
        }
        self.numbers.insert(self.names.clone(), number);
        Ok(number)
    }

    /// Sources that share a table share its mirror, which keeps their messages in order.
    pub(super) fn at(&mut self, address: Address) -> Result<usize> {
        if let Some(number) = self.mirrors.iter().position(|mirror| mirror.address == address) {
            return Ok(number);
        }
        self.mirrors.push(Mirror::new(self.catalog.table(&address)?, address));
        Ok(self.mirrors.len() - 1)
    }
}
