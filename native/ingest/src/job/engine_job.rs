//! Hands work to Flink or Spark, whose jar reads it with its source and writes it with its sink.

use std::collections::BTreeMap;

use serde_json::json;

use super::file_change_detector::SOMEWHERE;
use super::sink::is_order;
use super::{Mode, Observer, Origin, Rows, Run, Source, Work};
use crate::files::FileScan;
use crate::load_progress::SourcePosition;
use crate::source::PINNED;
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Result, bail, err};
use frazil_base::options::Engine;
use frazil_base::row_kind::ROW_KIND;
use frazil_catalog::TableAddress;
use frazil_table::commit::Committed;
use frazil_table::commit::progress;
use frazil_table::write::PROGRESS_KEY;

/// Work that an engine is to do.
pub struct Handover {
    /// The work as JSON, for Frazil's jar in the engine. It holds the catalogs' secrets.
    pub description: String,
    /// The progress update that the engine's snapshot will have in its summary.
    progress: String,
    branch: String,
    /// The table's last sequence number before the engine started.
    after: i64,
    is_new: bool,
    overwrites: bool,
}

/// Finds a column whose type the engine's rows cannot hold without loss.
fn lossy(columns: &[Field], engine: Engine) -> Option<&Field> {
    columns.iter().find_map(|column| match column.ty.kind {
        Kind::Time => Some(column),
        Kind::TimestampNs | Kind::TimestamptzNs if engine == Engine::Spark => Some(column),
        _ => lossy(&column.ty.children, engine),
    })
}

fn address(table: &TableAddress) -> serde_json::Value {
    json!({"properties": table.properties, "namespace": table.namespace, "name": table.name})
}

impl Run {
    /// Why an engine cannot do the work, if it cannot.
    pub fn obstacle(&self, work: &Work, engine: Engine) -> Option<String> {
        let is_stream = |origin| matches!(origin, &Origin::Stream { .. });
        let has_stream = match &self.job.source {
            Source::Files { origins, .. } => origins.iter().any(is_stream),
            Source::Table(_) => false,
        };
        if self.job.follow.is_some() {
            Some("only the local engine follows a source".into())
        } else if has_stream {
            Some("only the local engine reads a pipe".into())
        } else if work.replaces() {
            Some("only the local engine replaces the columns of a copy".into())
        } else if let Some(column) = lossy(&work.columns, engine) {
            Some(format!(
                "{engine:?} does not keep every {} value, as the column `{}` needs",
                column.ty, column.name
            ))
        } else {
            let is_ordered = !work.keys.is_empty() && !work.sink.parsed.order_by.is_empty();
            (is_ordered && engine == Engine::Flink).then(|| "Flink has no `upsert-order-by`".into())
        }
    }

    /// Creates or changes the table as the work needs, and describes the work for the engine.
    pub fn hand_over(&mut self, mut work: Work, engine: Engine) -> Result<Handover> {
        if let Some(why) = self.obstacle(&work, engine) {
            bail!(Unsupported, "{why}; use the local engine");
        }
        let table = self.target(&work, false)?;
        let plan = work.write_plan(&table)?;
        let is_keyed = !work.keys.is_empty();
        let (source, source_options) = match (&mut work.rows, &self.job.source) {
            (Rows::Files { plan, entries, .. }, Source::Files { storage, .. }) => {
                // Flink keeps the order of one reader's rows. Spark sorts by their positions.
                plan.is_serial = is_keyed && engine == Engine::Flink;
                for (entry, part) in entries.iter_mut().zip(&plan.parts) {
                    if let SourcePosition::File(seen) = &mut entry.reached {
                        seen.cursor.offset = part.until.unwrap_or(if part.is_seekable() {
                            seen.size
                        } else {
                            SOMEWHERE
                        });
                        seen.is_done = part.until.is_none();
                    }
                }
                work.progress.entries.clone_from(entries);
                plan.parts.iter_mut().for_each(|part| part.input.found.inode = 0);
                let name = plan.parts.first().map_or("/", |part| &part.input.name).into();
                let text = serde_json::to_string(&plan).map_err(|e| err!(Internal, "{e}"))?;
                (
                    TableAddress { properties: storage.clone(), name, ..TableAddress::default() },
                    BTreeMap::from([(FileScan::OPTION.to_owned(), text)]),
                )
            }
            (Rows::Table { plan, options, .. }, Source::Table(address)) => {
                options.insert(PINNED.into(), plan.snapshot_id.unwrap_or(-1).to_string());
                (address.clone(), options.clone())
            }
            _ => bail!(Internal, "the work is not this job's"),
        };
        let mut options = work.options(&work.progress)?;
        let mut set = |key: &str, value: &str| options.insert(key.into(), value.into());
        set("schema-sync", "none");
        let mut extras = work.extras.clone();
        match engine {
            Engine::Flink => {
                set("commit-on", "operator");
                set("overwrite-enabled", &(work.mode != Mode::Append).to_string());
                // Flink's rows carry their own kind and arrive in order, so neither needs a column.
                extras.retain(|extra| extra.name != ROW_KIND && !is_order(extra));
            }
            Engine::Spark if is_keyed => {
                let mut order = plan.options.order_by.clone();
                order.extend(
                    extras.iter().filter(|extra| is_order(extra)).map(|extra| extra.name.clone()),
                );
                set("upsert-keys", &work.keys.join(","));
                set("upsert-order-by", &order.join(","));
                work.has_kinds().then(|| set("change-type-column", ROW_KIND));
            }
            Engine::Spark => {
                set(
                    "overwrite-mode",
                    if work.mode == Mode::OverwritePartitions { "dynamic" } else { "static" },
                );
                extras.retain(|extra| !is_order(extra));
            }
        }
        let columns = [work.columns, extras].concat();
        let description = json!({
            "version": frazil_base::VERSION,
            "source": address(&source),
            "source-options": source_options,
            "columns": columns,
            "sink": address(&self.job.table),
            "sink-options": options,
            "keys": work.keys,
            "overwrites": work.mode != Mode::Append,
        });
        Ok(Handover {
            description: description.to_string(),
            progress: work.progress.to_text()?,
            branch: work.sink.branch,
            after: plan.sequence,
            is_new: work.creation.is_some(),
            overwrites: work.mode != Mode::Append,
        })
    }

    /// Checks in the table what the engine has committed, whether or not it reported success.
    /// Returns whether the work is done.
    pub fn confirm(
        &self,
        handover: &Handover,
        succeeded: bool,
        observer: &dyn Observer,
    ) -> Result<bool> {
        let table = self.table.load()?;
        let new = table
            .ancestry(table.head(&handover.branch))
            .take_while(|snapshot| snapshot.sequence_number() > handover.after);
        let new = Vec::from_iter(new);
        let (places, texts): (Vec<_>, Vec<_>) = new
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.entry(PROGRESS_KEY)?)))
            .unzip();
        let texts = progress::entries(&table, &texts).collect::<Result<Vec<_>>>()?;
        let found = texts.iter().position(|text| *text == handover.progress);
        let own = &new[found.map_or(new.len(), |at| places[at])..];
        let mut own = own.iter().map(|it| &it.summary().additional_properties).peekable();
        let Some(last) = own.peek().copied() else {
            if handover.is_new && !succeeded {
                observer.note(&format!(
                    "{} was created for the job, and stays without rows",
                    self.table
                ));
            }
            // An overwrite of nothing with nothing makes no snapshot.
            let is_done = succeeded && handover.overwrites;
            is_done.then(|| observer.committed(Committed::default(), 0));
            return Ok(is_done);
        };
        // A commit with many keys makes several snapshots, and only the last has the progress
        // update.
        let earlier = own.skip(1).take_while(|summary| {
            summary.contains_key("frazil-version")
                && !summary.contains_key("frazil.stream")
                && !summary.contains_key(PROGRESS_KEY)
        });
        let mut committed = Committed::default();
        let count = |summary: &std::collections::HashMap<String, String>, key| {
            summary.get(key).and_then(|count| count.parse().ok()).unwrap_or(0)
        };
        for summary in std::iter::once(last).chain(earlier) {
            committed += Committed {
                snapshots: 1,
                data_files: count(summary, "added-data-files"),
                data_records: count(summary, "added-records"),
                data_bytes: count(summary, "added-files-size"),
                ..Committed::default()
            };
        }
        observer.committed(committed, count(last, "frazil.dirty-records") as u64);
        Ok(true)
    }
}
