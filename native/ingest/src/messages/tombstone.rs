//! Finds the table of a tombstone among change events.
//!
//! Debezium follows each delete with a tombstone, and a compacted topic keeps only that. It has no
//! `source`, but Debezium names a topic `<prefix>.<schema>.<table>`, or with SQL Server
//! `<prefix>.<db>.<schema>.<table>`, and the schema of its keys likewise.

use std::hash::BuildHasher;

use super::batch::Batch;
use super::mirror::{Mirror, Output};
use super::tables::Tables;
use crate::debezium::connect::KeySchema;
use crate::debezium::envelope::{Source, holds_key};
use crate::debezium::origin::is_topic_of;
use crate::records::Members;
use frazil_base::error::Result;
use frazil_base::options::table_properties::{
    SOURCE_DATABASE, SOURCE_TABLE, SOURCES_PREFIX, TOPIC_PREFIX,
};

/// The key field in which Debezium's topic router keeps the name that it has replaced.
pub(super) const ORIGINAL_TOPIC: &str = "__dbz__physicalTableIdentifier";

/// How many deletes are remembered. A connector may be set to write no tombstones.
const AWAITED: usize = 1 << 16;

/// The keys whose last event was a delete. Their tombstones have nothing left to do, and a routed
/// topic's name might send them to another table than the event's.
#[derive(Default)]
pub(super) struct Deleted(foldhash::HashSet<u64>);

impl Deleted {
    /// Notes the message of a key. Returns whether its last one was a delete.
    #[inline]
    pub(super) fn note(&mut self, batch: &Batch, row: usize, is_delete: bool) -> bool {
        let Some(key) = batch.key(row).filter(|_| is_delete || !self.0.is_empty()) else {
            return false;
        };
        let hash = foldhash::quality::FixedState::default().hash_one((batch.topic(row), key));
        if self.0.len() == AWAITED {
            self.0.clear();
        }
        if is_delete { !self.0.insert(hash) } else { self.0.remove(&hash) }
    }
}

/// The number of the table that has this key's row, if anything tells it and the table exists.
pub(super) fn table_of(
    tables: &mut Tables,
    row: usize,
    key: &Members,
    schema: Option<&KeySchema>,
    output: &mut Output,
) -> Result<Option<usize>> {
    let batch = output.batch;
    let original = key.text(ORIGINAL_TOPIC);
    let names = [
        original.as_deref(),
        schema.and_then(|schema| schema.name.strip_suffix(".Key")),
        batch.topic(row).and_then(|topic| str::from_utf8(topic).ok()),
    ];
    let names =
        Vec::from_iter(names.into_iter().flatten().filter(|name| !sources(name).is_empty()));
    let settings = batch.settings;
    if settings.table.is_some() || !settings.template.is_empty() {
        let at = tables.of_message(batch, row)?;
        let mirror = &mut tables.mirrors[at];
        // A job that picks one table's events by their values may let all tombstones through.
        let prefix = mirror.topic_prefix()?;
        let is_foreign = mirror.origin(SOURCE_TABLE)?.is_some_and(|own| {
            !names.is_empty()
                && !names.iter().any(|name| is_topic_of(name, prefix.as_deref(), &own))
        });
        return Ok((!is_foreign && has_key(mirror, key, batch)?).then_some(at));
    }
    for (name, source) in
        names.iter().flat_map(|name| sources(name).into_iter().map(move |it| (name, it)))
    {
        let at = tables.at(settings.debezium.address(&source)?)?;
        let mirror = &mut tables.mirrors[at];
        // Only tables with the default names are kept to one database.
        let (database, prefix) = (mirror.origin(SOURCE_DATABASE)?, mirror.topic_prefix()?);
        let is_foreign = database.is_some_and(|db| {
            let own = format!("{db}.{}.{}", source.schema, source.table);
            !settings.debezium.names_tables()
                && db != source.schema
                && !is_topic_of(name, prefix.as_deref(), &own)
        });
        if !is_foreign && has_key(mirror, key, batch)? {
            return Ok(Some(at));
        }
    }
    for name in names.iter().filter(|_| settings.debezium.names_database()) {
        if let Some(at) = by_topic_prefix(tables, name, output)?
            && has_key(&mut tables.mirrors[at], key, batch)?
        {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// The names of PostgreSQL's and Oracle's topics lack the database. But such a connector has only
/// one, so this looks for the table that has recorded the topic's prefix.
fn by_topic_prefix(tables: &mut Tables, name: &str, output: &mut Output) -> Result<Option<usize>> {
    let [table, schema, prefix] = Vec::from_iter(name.rsplitn(3, '.'))[..] else {
        return Ok(None);
    };
    let settings = &output.batch.settings.debezium;
    let mut source = Source { schema: schema.into(), table: table.into(), ..Source::default() };
    if let Some(db) = tables.databases.get(name) {
        source.db = db.clone().into();
        return tables.at(settings.address(&source)?).map(Some);
    }
    // The table may be one that is made for the rows that wait.
    tables.mirrors.iter_mut().try_for_each(|mirror| mirror.end_batch(output))?;
    for db in settings.databases(&tables.catalog, &source)? {
        source.db = db.into();
        let at = tables.at(settings.address(&source)?)?;
        let properties = &tables.mirrors[at].stored()?.properties;
        if properties.get(TOPIC_PREFIX).is_some_and(|own| own == prefix)
            && properties.contains_key(&format!("{SOURCES_PREFIX}{}", source.name()))
        {
            tables.databases.insert(name.into(), source.db.into());
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// Whether the table exists, and has exactly the columns of `key` as its key.
fn has_key(mirror: &mut Mirror, key: &Members, batch: &Batch) -> Result<bool> {
    let keys = match (mirror.keys.clone(), &batch.settings.decoding.keys[..]) {
        (Some(keys), _) => keys,
        (None, []) => mirror.stored()?.keys.clone().into(),
        (None, chosen) => chosen.into(),
    };
    let is_same = keys.len() == key.0.len() && key.0.iter().all(|(name, _)| holds_key(&keys, name));
    Ok(is_same && !keys.is_empty() && mirror.exists()?)
}

/// The sources that a topic's name may stand for. Its prefix may have dots too.
fn sources(name: &str) -> Vec<Source<'_>> {
    let levels = Vec::from_iter(name.rsplit('.'));
    let ([table, schema, before @ ..], false) = (&levels[..], levels.contains(&"")) else {
        return Vec::new();
    };
    let databases = match before {
        [] => Vec::new(),
        [_prefix] => vec![*schema],
        [db, ..] => vec![*db, *schema],
    };
    let source = |db: &str| Source {
        db: db.to_owned().into(),
        schema: (*schema).into(),
        table: (*table).into(),
        ..Source::default()
    };
    databases.into_iter().map(source).collect()
}
