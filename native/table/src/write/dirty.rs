//! The `dirty.*` options: what becomes of records that cannot be written.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, Int32Array, Int64Array, StringArray, TimestampMicrosecondArray,
};
use serde::{Deserialize, Serialize};

use super::flush_result::{Destination, FlushResult, RecordCounts};
use super::table::TableWriter;
use super::{Message, WritePlan, WriteRequest, WriterSettings};
use frazil_base::budget::MemoryBudget;
use frazil_base::definition::{Field, Kind, TableDefinition};
use frazil_base::error::{Error, Result, bail};
use frazil_base::options::Capabilities;
use frazil_base::options::write::{DirtyPolicy, WriteOptions};
use frazil_catalog::{Address, Catalog, TableHandle};
use frazil_io::runtime;

/// How many bad records one writer logs, and how many characters of each.
const SAMPLE: u64 = 10;
const SAMPLE_CHARS: usize = 200;

/// Records are written when this many are waiting, or when they have this many bytes.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// The columns of a `dirty.table`. That of a sink of messages also has the members of a [`Message`].
fn columns(has_messages: bool) -> Vec<Field> {
    let texts = ["table", "kind", "column", "reason", "content"].map(|name| (name, Kind::String));
    let message = [
        ("key", Kind::Binary),
        ("value", Kind::Binary),
        ("topic", Kind::String),
        ("partition", Kind::Int),
        ("offset", Kind::Long),
    ];
    let message = message.into_iter().filter(|_| has_messages);
    let all = [("time", Kind::Timestamptz)].into_iter().chain(texts).chain(message);
    all.map(|(name, kind)| Field::new(name, kind, true)).collect()
}

/// How many dirty records a job may have.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    count: Option<u64>,
    ratio: Option<f64>,
}

impl Limits {
    pub(crate) fn are_set(&self) -> bool {
        self.count.is_some() || self.ratio.is_some()
    }
    pub(crate) fn check_error_limits(
        &self,
        RecordCounts { rows, dirty }: RecordCounts,
    ) -> Result<()> {
        let exceeded = match (self.count, self.ratio) {
            (Some(most), _) if dirty > most => format!("`dirty.max-count` = {most}"),
            (_, Some(most)) if dirty as f64 / rows.max(1) as f64 > most => {
                format!("`dirty.max-ratio` = {most}")
            }
            _ => return Ok(()),
        };
        bail!(
            InvalidData,
            "{dirty} of the job's {rows} records could not be written, which is past {exceeded}, so nothing more is committed. The writers' logs have a sample; raise the limit to go on"
        )
    }
}

/// What a write does with records that cannot be written: the `dirty.*` options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DirtyPlan {
    pub(crate) limits: Limits,
    /// The `dirty.table` and the plan for writing to it. None if bad records are skipped.
    table: Option<(Address, WritePlan)>,
}

impl DirtyPlan {
    /// Returns none if the policy is to fail the job on a bad record. Creates the `dirty.table` if
    /// it is missing. Its default name is that of `main` with the suffix `_dirty`.
    pub fn new(
        catalog: &Catalog,
        main: Option<&TableHandle>,
        options: &WriteOptions,
        has_messages: bool,
    ) -> Result<Option<Box<Self>>> {
        let ratio = options.dirty_max_ratio.map(|ratio| ratio.0);
        let limits = Limits { count: options.dirty_max_count, ratio };
        let beside = main.map(TableHandle::address);
        let address = match (options.dirty_policy, &options.dirty_table, &beside) {
            (None, Some(_), _) => bail!(InvalidArgument, "`dirty.table` needs a `dirty.policy`"),
            (None | Some(DirtyPolicy::Fail), ..) => return Ok(None),
            (Some(DirtyPolicy::Skip), ..) => {
                return Ok(Some(Box::new(Self { limits, table: None })));
            }
            (_, Some(name), _) => Address::parse(name, beside.as_ref())?,
            (_, None, Some(main)) => Address {
                name: format!("{}_dirty", main.name.trim_end_matches('/')),
                ..main.clone()
            },
            (_, None, None) => bail!(InvalidArgument, "`dirty.policy` table needs a `dirty.table`"),
        };
        if Some(&address) == beside.as_ref() {
            bail!(InvalidArgument, "`dirty.table` must be another table");
        }
        let table = catalog.table(&address)?;
        // A table that is there already may lack the columns for messages.
        let evolve = has_messages.then(|| ("schema-sync".into(), "evolve".into()));
        let request = WriteRequest {
            input: columns(has_messages),
            ..WriteRequest::of(Capabilities::STREAMING, BTreeMap::from_iter(evolve))
        };
        let plan = || {
            table.ensure(&TableDefinition {
                columns: columns(has_messages),
                ..Default::default()
            })?;
            WritePlan::alone(&table, request)
        };
        let plan = plan().map_err(|e| e.context("`dirty.table`"))?;
        Ok(Some(Box::new(Self { limits, table: Some((address, plan)) })))
    }

    /// The table that bad records are written to, if there is one.
    pub fn address(&self) -> Option<&Address> {
        self.table.as_ref().map(|(address, _)| address)
    }

    pub(crate) fn destination(&self) -> Option<Destination> {
        self.table.as_ref().map(|(address, _)| Destination::Dirty(address.clone()))
    }
}

/// A record that cannot be written.
pub struct Record {
    /// The table that the record was meant for, if that is known.
    pub table: Option<String>,
    /// The name of its row kind, if that is known.
    pub kind: Option<&'static str>,
    /// The record as text.
    pub content: String,
    /// Why it cannot be written.
    pub error: Error,
    /// The message that the record came in, if it came in one.
    pub message: Option<Message>,
}

/// Counts one writer's records, and keeps the bad ones.
pub(super) struct Dirty {
    pub(super) record_counts: RecordCounts,
    seen: u64,
    waiting: Vec<Record>,
    waiting_bytes: usize,
    table: Option<(Destination, TableWriter)>,
}

impl Dirty {
    pub(super) fn new(
        catalog: &Catalog,
        plan: &DirtyPlan,
        settings: &WriterSettings,
        budget: MemoryBudget,
    ) -> Result<Self> {
        let settings = WriterSettings { owners: None, writers: None, ..settings.clone() };
        let open = |(address, plan): &(Address, WritePlan)| {
            let writer = TableWriter::new(catalog.table(address)?, plan.clone(), &settings, budget);
            writer.map(|writer| (Destination::Dirty(address.clone()), writer))
        };
        let table = plan.table.as_ref().map(open).transpose()?;
        Ok(Self {
            record_counts: RecordCounts::default(),
            seen: 0,
            waiting: Vec::new(),
            waiting_bytes: 0,
            table,
        })
    }

    pub(super) fn memory(&self) -> usize {
        self.table.as_ref().map_or(0, |(_, writer)| writer.memory())
    }

    pub(super) fn add(&mut self, record: Record) -> Result<()> {
        self.record_counts.dirty += 1;
        self.seen += 1;
        if self.seen <= SAMPLE {
            let content: String = record.content.chars().take(SAMPLE_CHARS).collect();
            let more = if self.seen == SAMPLE { ". This writer logs no more of them" } else { "" };
            let table = record.table.as_deref().unwrap_or("no table");
            tracing::warn!("set a record for {table} aside: {}: {content:?}{more}", record.error);
        }
        let message = record.message.as_ref();
        if self.table.is_some() && !message.is_some_and(|message| message.is_stored) {
            let parts = message.iter().flat_map(|it| [&it.key, &it.value]).flatten();
            self.waiting_bytes += record.content.len() + parts.map(Vec::len).sum::<usize>();
            self.waiting.push(record);
        }
        if self.waiting.len() < BATCH && self.waiting_bytes < BATCH_BYTES {
            Ok(())
        } else {
            self.drain()
        }
    }

    /// Writes the buffered bad records to the `dirty.table`.
    pub(super) fn drain(&mut self) -> Result<()> {
        let records = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let Some((_, writer)) = self.table.as_mut().filter(|_| !records.is_empty()) else {
            return Ok(());
        };
        let text = |of: fn(&Record) -> Option<&str>| -> ArrayRef {
            Arc::new(records.iter().map(of).collect::<StringArray>())
        };
        let messages = || records.iter().map(|record| record.message.as_ref());
        let columns: [ArrayRef; 11] = [
            Arc::new(TimestampMicrosecondArray::from(vec![1000 * runtime::now(); records.len()])),
            text(|record| record.table.as_deref()),
            text(|record| record.kind),
            text(|record| record.error.column()),
            text(|record| Some(record.error.message())),
            text(|record| Some(&record.content)),
            Arc::new(BinaryArray::from_iter(messages().map(|it| it?.key.as_ref()))),
            Arc::new(BinaryArray::from_iter(messages().map(|it| it?.value.as_ref()))),
            text(|record| record.message.as_ref()?.topic.as_deref()),
            Arc::new(Int32Array::from_iter(messages().map(|it| it?.partition))),
            Arc::new(Int64Array::from_iter(messages().map(|it| it?.offset))),
        ];
        let changes = writer.read(0, &columns[..writer.fields(0).len()])?;
        writer.write(changes)?;
        writer.free_memory()
    }

    pub(super) fn flush(&mut self, flush_result: &mut FlushResult) -> Result<()> {
        self.drain()?;
        flush_result.record_counts = std::mem::take(&mut self.record_counts);
        self.table.iter_mut().try_for_each(|(to, writer)| writer.flush(to, flush_result))
    }

    pub(super) fn release_files(&mut self) {
        self.table.iter_mut().for_each(|(_, writer)| writer.release_files());
    }
}
