//! Hashes messages so that all those for one key of a table meet in one writer.
//!
//! The hash is of the values of the key columns, and not of the message's key as bytes. That may be
//! missing, be another key than the table's, or be spelt in several ways.

use std::collections::HashSet;

use arrow_array::ArrayRef;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use twox_hash::XxHash3_64;

use super::batch::Batch;
use super::events::ValueReader;
use super::plain::Plain;
use super::settings::Settings;
use super::tables::Tables;
use crate::debezium::envelope::Envelope;
use crate::records::date_time::ParsedDateTime;
use crate::records::scalar::parse_decimal;
use crate::records::{Json, Members, uuid};
use frazil_base::error::{ErrorKind, Result};
use frazil_catalog::Catalog;
use frazil_table::write::DynamicPlan;

/// The route of a message that every writer must get, in its place among the others.
pub const EVERY_WRITER: i32 = i32::MIN;

/// Routes the messages of one task, ahead of the writers.
pub struct Router {
    settings: Settings,
    finder: KeyFinder,
}

struct KeyFinder {
    tables: Tables,
    plain: Plain,
    value: ValueReader,
}

impl Router {
    /// Makes a router for a plan whose messages are keyed.
    pub fn new(catalog: &Catalog, plan: &DynamicPlan) -> Result<Self> {
        let settings = Settings::of_plan(plan)?;
        let (plain, value) = (Plain::new(&settings)?, ValueReader::new(&settings)?);
        Ok(Self { finder: KeyFinder { tables: Tables::new(catalog), plain, value }, settings })
    }

    /// A hash for each message, or [`EVERY_WRITER`]. One that cannot be read gets any, and its writer deals with it.
    pub fn route(&mut self, columns: &[ArrayRef]) -> Result<Vec<i32>> {
        let no_dirty = HashSet::new();
        let batch = Batch::new(&self.settings, columns, &no_dirty)?;
        let route = |row| match batch.check_size(row).and_then(|()| self.finder.hash(&batch, row)) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(0),
            hash => hash.map(|hash| {
                hash.map_or(EVERY_WRITER, |it| ((it >> 32) as i32).max(EVERY_WRITER + 1))
            }),
        };
        let routes = (0..batch.len()).map(route).collect();
        self.finder.tables.mirrors.iter_mut().for_each(|mirror| mirror.forget_stored());
        routes
    }
}

impl KeyFinder {
    /// None for a truncate.
    fn hash(&mut self, batch: &Batch, row: usize) -> Result<Option<u64>> {
        if batch.settings.is_debezium {
            return self.hash_event(batch, row);
        }
        let table = self.tables.of_message(batch, row)?;
        let mirror = &mut self.tables.mirrors[table];
        let keys =
            mirror.keys.clone().map_or_else(|| self.plain.decide_keys(mirror, batch, row), Ok)?;
        let value = batch.value(row).map(|value| Members::parse(self.value.read(value)?.0));
        let (value, mut sum) = (value.transpose()?.unwrap_or_default(), 0_u64);
        for column in keys.iter() {
            let hash = match value.column(column) {
                Some(found) => Some(hash_value(found)),
                None => (self.plain.key.read(batch.key(row), &keys)?)
                    .and_then(|key| key.column(column).map(hash_value)),
            };
            // A sum does not depend on the order in which the columns are named.
            sum = sum.wrapping_add(hash.unwrap_or(0));
        }
        Ok(Some(sum))
    }

    /// Events with no key all go to one writer, table by table.
    fn hash_event(&mut self, batch: &Batch, row: usize) -> Result<Option<u64>> {
        if let Some(key) = self.plain.key.read(batch.key(row).filter(|key| *key != b"null"), &[])? {
            return Ok(Some(
                key.0.iter().fold(0, |sum, (_, value)| hash_value(*value).wrapping_add(sum)),
            ));
        }
        let (json, _) = self.value.read(batch.value(row).unwrap_or_default())?;
        if memchr::memmem::find(json, b"\"t\"").is_some()
            && Envelope::parse(json)?.is_some_and(|event| event.is_truncation())
        {
            return Ok(None);
        }
        // Sources with different names may share a table, unless its name is the default one.
        if batch.settings.table.is_some() {
            return Ok(Some(0));
        }
        if !batch.settings.template.is_empty() {
            let table = self.tables.of_message(batch, row)?;
            return Ok(Some(XxHash3_64::oneshot(
                self.tables.mirrors[table].address.name.as_bytes(),
            )));
        }
        let source = Envelope::parse(json)?.map(|event| event.source()).transpose()?;
        let address = source.map(|source| batch.settings.debezium.address(&source)).transpose()?;
        Ok(Some(address.map_or(0, |address| XxHash3_64::oneshot(address.name.as_bytes()))))
    }
}

/// A hash that is equal for all spellings of one value, whatever the type of its column. Values
/// that differ may share one, as 1 and 10 do.
fn hash_value(value: Json) -> u64 {
    let text = value.text().unwrap_or_default();
    match as_number(&text) {
        Some(mut number) => {
            // The zeros at the end are all that a number's scale or a time's unit changes.
            while number != 0 && number % 10 == 0 {
                number /= 10;
            }
            XxHash3_64::oneshot(&number.to_le_bytes())
        }
        None => XxHash3_64::oneshot(text.as_bytes()),
    }
}

fn as_number(text: &str) -> Option<i128> {
    if text.len() >= 32
        && let Ok(bytes) = uuid(text.as_bytes())
    {
        return Some(i128::from_le_bytes(bytes));
    }
    // Flink's JSON, and Avro's `fixed` as JSON, have a UUID in Base64.
    if text.len() == 24
        && text.ends_with("==")
        && let Ok(Ok(bytes)) = STANDARD.decode(text).map(<[u8; 16]>::try_from)
    {
        return Some(i128::from_le_bytes(bytes));
    }
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let number = text.parse().ok().or_else(|| Some(parse_decimal(text)?.0));
    number.or_else(|| {
        let ParsedDateTime { days: [days, _], nanos, offset, .. } =
            ParsedDateTime::parse(text.as_bytes(), None)?;
        let days = i128::from(days.unwrap_or(0));
        let seconds = days * 86_400 - i128::from(offset.unwrap_or(0));
        Some(nanos.map_or(days, |nanos| seconds * 1_000_000_000 + i128::from(nanos)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_value_has_one_hash() {
        let groups: [&[&str]; 8] = [
            &["\"00010203-0405-0607-0809-0a0b0c0d0e0f\"", "\"AAECAwQFBgcICQoLDA0ODw==\""],
            &["17", "\"17\"", "17.00", "1.7e1"],
            &["-17"],
            &["\"é\"", "\"\\u00e9\""],
            &["true", "\"true\""],
            &["\"2019-04-15\"", "18001"],
            &["\"2020-01-01T00:00:01Z\"", "\"2020-01-01 01:00:01.000+01:00\"", "1577836801000"],
            &["\"0000000a-0000-0000-0000-000000000001\"", "\"0000000A000000000000000000000001\""],
        ];
        let hashes = groups.map(|group| {
            let hash = |text: &&str| hash_value(Json::of(text.as_bytes()).unwrap());
            let hashes: HashSet<_> = group.iter().map(hash).collect();
            assert_eq!(hashes.len(), 1, "{group:?}");
            hashes
        });
        assert_eq!(hashes.iter().flatten().collect::<HashSet<_>>().len(), groups.len());
    }
}
