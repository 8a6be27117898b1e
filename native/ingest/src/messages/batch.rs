//! A batch of messages, as the columns of the sink's input.

use std::collections::HashSet;
use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray};

use super::settings::Settings;
use frazil_base::display;
use frazil_base::error::{Result, bail, err};
use frazil_base::row_kind::RowKind;
use frazil_base::schema::position_of;
use frazil_table::write::Message;

/// The most bytes of a message's key and value together.
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Batch<'a> {
    pub(super) settings: &'a Settings,
    pub(super) columns: &'a [ArrayRef],
    keys: Option<&'a BinaryArray>,
    values: &'a BinaryArray,
    stored_dirty: &'a HashSet<u64>,
}

/// Tells the messages of topics apart, within this process.
pub(crate) fn fingerprint(topic: &[u8], partition: i32, offset: i64, value: Option<&[u8]>) -> u64 {
    foldhash::quality::FixedState::default().hash_one((topic, partition, offset, value))
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        columns: &'a [ArrayRef],
        stored_dirty: &'a HashSet<u64>,
    ) -> Result<Self> {
        let misfit = || err!(InvalidArgument, "a batch lacks the columns that were planned");
        let (columns, kinds) =
            columns.split_at_checked(settings.decoding.input.len()).ok_or_else(misfit)?;
        let kinds = kinds.first().and_then(|kinds| kinds.as_primitive_opt::<Int8Type>());
        if kinds
            .is_some_and(|kinds| kinds.values().iter().any(|kind| *kind != RowKind::Insert as i8))
        {
            bail!(InvalidArgument, "the rows that carry messages must all be inserts");
        }
        let binary = |at: usize| columns[at].as_binary_opt::<i32>().ok_or_else(misfit);
        let (keys, values) = (settings.key.map(binary).transpose()?, binary(settings.value)?);
        Ok(Self { settings, columns, keys, values, stored_dirty })
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// None if it is null or empty.
    pub(super) fn key(&self, row: usize) -> Option<&'a [u8]> {
        let keys = self.keys.filter(|keys| keys.is_valid(row))?;
        Some(keys.value(row)).filter(|key| !key.is_empty())
    }

    /// None for a tombstone.
    pub(super) fn value(&self, row: usize) -> Option<&'a [u8]> {
        self.values.is_valid(row).then(|| self.values.value(row))
    }

    #[inline]
    pub(super) fn check_size(&self, row: usize) -> Result<()> {
        let size = self.values.value_length(row) as usize + self.key(row).map_or(0, <[u8]>::len);
        if size > MAX_BYTES {
            bail!(
                InvalidData,
                "the message has {size} bytes, and may have {} MiB",
                MAX_BYTES >> 20
            );
        }
        Ok(())
    }

    /// The value of a column of text.
    pub(super) fn text(&self, column: usize, row: usize) -> Option<&'a [u8]> {
        let texts = self.columns[column].as_binary_opt::<i32>()?;
        texts.is_valid(row).then(|| texts.value(row))
    }

    /// The value of a column of whole numbers.
    pub(super) fn number(&self, column: usize, row: usize) -> Option<i64> {
        let array = Some(&self.columns[column]).filter(|array| array.is_valid(row))?;
        let int = array.as_primitive_opt::<Int32Type>().map(|ints| ints.value(row).into());
        int.or_else(|| Some(array.as_primitive_opt::<Int64Type>()?.value(row)))
    }

    fn column(&self, name: &str) -> Option<usize> {
        position_of(name, self.settings.decoding.input.iter().map(|column| &*column.name))
    }

    /// A message's topic, if the input has Kafka's column for that.
    pub(super) fn topic(&self, row: usize) -> Option<&'a [u8]> {
        self.text(self.column("topic")?, row)
    }

    /// A copy of a message. Where it came from is known if the input has Kafka's columns for that.
    #[cold]
    pub(super) fn message(&self, row: usize) -> Message {
        let (number, topic) = (|name| self.number(self.column(name)?, row), self.topic(row));
        let (partition, offset) =
            (number("partition").and_then(|it| it.try_into().ok()), number("offset"));
        let is_stored = matches!((topic, partition, offset), (Some(topic), Some(partition), Some(offset))
            if self.stored_dirty.contains(&fingerprint(topic, partition, offset, self.value(row))));
        Message {
            key: self.keys.filter(|keys| keys.is_valid(row)).map(|keys| keys.value(row).into()),
            value: self.value(row).map(Into::into),
            topic: topic.map(display::escaped),
            partition,
            offset,
            is_stored,
        }
    }
}
