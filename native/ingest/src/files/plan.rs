//! What inference found, and the splits that an engine reads it in.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::chunks::{Cursor, Text};
use super::input::{Input, Packing};
use crate::records::Rules;
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Result, bail, err};
use frazil_base::rate::RateLimit;
use frazil_base::row_kind::ROW_KIND;
use frazil_base::schema::position_of;
use frazil_base::state_format::Format;
use frazil_table::scan::{Output, Planned, PlannedSplit, ScanInfo, ScanRequest, Sizing};

/// The input column in which a reader says why it could not read a record. It is not stored.
pub(crate) const REJECTED: &str = "_frazil_rejected";

const PLAN: Format = Format { name: "plan of files", magic: *b"FZFP", version: 1 };
const SPLIT: Format = Format { name: "split of files", magic: *b"FZFS", version: 1 };

const SPLIT_BYTES: Range<u64> = 16 << 20..128 << 20;

/// An extra column whose value increases with each row, and so records the order of the input.
pub(crate) const POSITION: &str = "_frazil_position";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Content {
    /// The file has no records.
    Empty,
    Parquet,
    Csv {
        text: Text,
        /// The index of the column for each cell. A cell with no column must be empty.
        places: Vec<Option<usize>>,
        header: Vec<String>,
        is_multiline: bool,
    },
    Lines(Text),
}

/// What is to be read of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) input: Input,
    pub(crate) from: Cursor,
    /// The offset at which to stop, if before the end.
    pub(crate) until: Option<u64>,
    pub(super) content: Content,
}

/// How change events are read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Events {
    /// The `source-table` option. The events of other tables are left out.
    pub(super) picked: Option<String>,
    /// Without `source-table`, the one table that all events must come from.
    pub(super) only: Option<String>,
    pub(super) keys: Vec<String>,
    /// The `unavailable-value-placeholder` option.
    pub(super) placeholder: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FilePlan {
    pub(crate) parts: Vec<Part>,
    pub(crate) columns: Vec<Field>,
    /// One for each column.
    pub(super) rules: Vec<Rules>,
    /// The columns in which a null is bad.
    pub(super) required: Vec<usize>,
    pub(super) events: Option<Events>,
    pub(super) truncates_nanos: bool,
    /// Whether a bad record becomes a row of nulls, with the reason and its text in [`REJECTED`].
    pub(super) sets_aside: bool,
    /// Whether a single reader must read all parts, to keep the rows in order.
    pub(crate) is_serial: bool,
}

/// A range of one part's bytes. A line or a row group belongs to one range only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) part: usize,
    pub(crate) bytes: Range<u64>,
}

impl Part {
    pub(super) fn text(&self) -> Option<&Text> {
        match &self.content {
            Content::Csv { text, .. } | Content::Lines(text) => Some(text),
            Content::Empty | Content::Parquet => None,
        }
    }

    pub(crate) fn is_parquet(&self) -> bool {
        matches!(self.content, Content::Parquet)
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.text().is_some_and(|text| text.packing != Packing::Plain)
    }

    /// Whether a cursor's offset is an offset in the file itself, and not in its decoded text.
    pub(crate) fn is_seekable(&self) -> bool {
        self.text().is_none_or(Text::is_seekable)
    }

    /// The bytes of the file that are still to be read.
    pub(crate) fn bytes(&self) -> Range<u64> {
        let size = self.input.found.size;
        if self.is_seekable() {
            self.from.offset.min(size)..self.until.unwrap_or(size).min(size)
        } else {
            0..size
        }
    }

    /// Divides the part into ranges of about `target` bytes, or one range if it cannot be divided.
    pub(crate) fn ranges(&self, target: u64) -> Vec<Range<u64>> {
        let Range { start, end } = self.bytes();
        let count = match &self.content {
            Content::Empty => 0,
            Content::Csv { is_multiline: true, .. } => 1,
            _ if self.is_seekable() => end.saturating_sub(start).div_ceil(target),
            _ => 1,
        };
        let cut =
            |at: u64| start + (u128::from(end - start) * u128::from(at) / u128::from(count)) as u64;
        (0..count).map(|at| cut(at)..cut(at + 1)).collect()
    }
}

impl FilePlan {
    pub(crate) fn has_kinds(&self) -> bool {
        self.events.is_some()
    }

    /// The extra columns that follow the data columns in each batch, and are not stored.
    pub(crate) fn extras(&self) -> Vec<Field> {
        let rejected = self.sets_aside.then(|| Field::new(REJECTED, Kind::String, true));
        let kind = self.has_kinds().then(|| Field::new(ROW_KIND, Kind::Int, false));
        rejected.into_iter().chain(kind).chain([Field::new(POSITION, Kind::Long, false)]).collect()
    }

    pub(crate) fn size(&self) -> u64 {
        self.parts.iter().map(Part::bytes).map(|bytes| bytes.end.saturating_sub(bytes.start)).sum()
    }
}

/// The files as an engine's source sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileScan {
    pub(super) plan: FilePlan,
    pub(super) outputs: Vec<Output>,
    columns: Vec<Field>,
}

impl FileScan {
    /// The option that carries a plan to an engine's source.
    pub(crate) const OPTION: &str = "frazil.files";

    /// None unless the request is for files.
    pub(crate) fn new(request: &ScanRequest) -> Result<Option<Self>> {
        let Some(text) = request.options.get(Self::OPTION) else {
            return Ok(None);
        };
        let plan: FilePlan = serde_json::from_str(text).map_err(|e| {
            err!(InvalidArgument, "the jar cannot read the command's plan of files: {e}")
        })?;
        let all = [plan.columns.clone(), plan.extras()].concat();
        let columns = request.columns.clone().unwrap_or_else(|| plan.columns.clone());
        let output = |column: &Field| match position_of(
            &column.name,
            all.iter().map(|field| &*field.name),
        ) {
            Some(at) => Output::new(at, &*all[at].with_ids(&mut 0)?, column),
            None => bail!(InvalidArgument, "the files have no column `{}`", column.name),
        };
        Ok(Some(Self {
            outputs: columns.iter().map(output).collect::<Result<_>>()?,
            plan,
            columns,
        }))
    }

    pub(crate) fn plan_info(&self) -> ScanInfo {
        ScanInfo {
            decided: Vec::new(),
            distinct_counts: Vec::new(),
            columns: self.columns.clone(),
            metadata_columns: self.plan.extras(),
            partition_columns: Vec::new(),
            options: Default::default(),
            changelog: self.plan.has_kinds(),
            snapshot_id: None,
            rate_limit: RateLimit::default(),
        }
    }

    pub(crate) fn splits(&self, sizing: Sizing) -> Result<Planned> {
        let share = self.plan.size().div_ceil(sizing.parallelism.max(1).into());
        let target = if self.plan.is_serial {
            u64::MAX
        } else {
            share.clamp(SPLIT_BYTES.start, SPLIT_BYTES.end)
        };
        let mut groups: Vec<(u64, Vec<Task>)> = Vec::new();
        for (part, file) in self.plan.parts.iter().enumerate() {
            for bytes in file.ranges(target) {
                let size = bytes.end - bytes.start;
                match groups.last_mut().filter(|(used, _)| used + size <= target) {
                    Some((used, tasks)) => {
                        *used += size;
                        tasks.push(Task { part, bytes });
                    }
                    None => groups.push((size, vec![Task { part, bytes }])),
                }
            }
        }
        // The row count is unknown. The estimate keeps an engine from taking the input for small.
        let split = |(bytes, tasks): (u64, Vec<Task>)| {
            Ok(PlannedSplit {
                key: Vec::new(),
                pieces: vec![SPLIT.encode(&tasks)?.into()],
                rows: bytes / 64 + 1,
                bytes,
                bucket: None,
                watermark: None,
            })
        };
        let splits = groups.into_iter().map(split).collect::<Result<_>>()?;
        Ok(Planned { splits, files: self.plan.parts.len(), ..Planned::default() })
    }

    pub(super) fn tasks(&self, split: &[u8]) -> Result<Vec<Task>> {
        let tasks: Vec<Task> = SPLIT.decode(split)?;
        if tasks.iter().any(|task| task.part >= self.plan.parts.len()) {
            bail!(Corrupt, "the split is not of these files");
        }
        Ok(tasks)
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        PLAN.encode_json(self)
    }

    /// None for the bytes of another kind of plan.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Option<Self>> {
        bytes.starts_with(&PLAN.magic).then(|| PLAN.decode_json(bytes)).transpose()
    }
}
