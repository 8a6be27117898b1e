//! What an engine's source reads: a table, or plain files.

use std::path::Path;

use crate::files::{FileRows, FileScan};
use frazil_base::error::{Result, bail};
use frazil_catalog::TableHandle;
use frazil_format::filter::Expression;
use frazil_table::live_files::FileTask;
use frazil_table::read::{Position, Reader, Rows};
use frazil_table::scan::{
    Aggregate, Encoded, Planned, Planner, ScanInfo, ScanPlan, ScanRequest, Sizing, Split, Work,
};

/// The option that pins a job's source to the snapshot that the job was planned on.
pub(crate) const PINNED: &str = "frazil.pinned";

/// The plan of any source. A plan of files uses its table handle only to reach the storage.
#[expect(missing_docs, reason = "the types say it")]
pub enum SourcePlan {
    Table(Box<ScanPlan>),
    Files(Box<FileScan>),
}

/// A byte range of a data file.
#[derive(serde::Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct FileRange {
    pub path: String,
    pub start: u64,
    pub length: u64,
}

impl SourcePlan {
    /// Checks a request.
    pub fn new(table: &TableHandle, mut request: ScanRequest) -> Result<Self> {
        request.pinned =
            request.options.remove(PINNED).and_then(|id| id.parse().ok()).or(request.pinned);
        Ok(match FileScan::new(&request)? {
            Some(files) => Self::Files(Box::new(files)),
            None => Self::Table(Box::new(ScanPlan::new(table, request)?)),
        })
    }

    /// What the engine needs to know.
    pub fn plan_info(&self) -> ScanInfo {
        match self {
            Self::Table(plan) => plan.plan_info(),
            Self::Files(files) => files.plan_info(),
        }
    }

    /// The splits of a batch read. `also` is an additional filter, such as a runtime filter.
    pub fn batch(self, table: &TableHandle, also: &Expression, sizing: Sizing) -> Result<Planned> {
        match self {
            Self::Table(plan) => Planner::new(table, *plan)?.batch(also, sizing),
            Self::Files(files) => files.splits(sizing),
        }
    }

    /// The values of aggregates, if they are known without reading rows.
    pub fn aggregate(
        self,
        table: &TableHandle,
        all: &[Aggregate],
    ) -> Result<Option<Vec<Option<Encoded>>>> {
        match self {
            Self::Table(plan) => Planner::new(table, *plan)?.aggregate(all),
            Self::Files(_) => Ok(None),
        }
    }

    /// The planner of a stream.
    pub fn stream(self, table: &TableHandle) -> Result<Planner> {
        match self {
            Self::Table(plan) => Planner::new(table, *plan),
            Self::Files(_) => bail!(Unsupported, "only the local engine follows files"),
        }
    }

    /// What a split reads of each data file, in the order of their numbers. A split of a changelog,
    /// of a metadata table or of plain files has none.
    pub fn files_of(&self, split: &[u8]) -> Result<Vec<FileRange>> {
        let range = |FileTask { path, bytes, .. }| FileRange {
            path,
            start: bytes.start,
            length: bytes.end - bytes.start,
        };
        let work = matches!(self, Self::Table(_)).then(|| Split::from_bytes(split)).transpose()?;
        Ok(match work.map(|split| split.work) {
            Some(Work::Files(tasks)) => tasks.into_iter().map(range).collect(),
            _ => Vec::new(),
        })
    }

    /// Opens a split at a position.
    pub fn read(
        self,
        table: &TableHandle,
        split: &[u8],
        from: Position,
        spill_directory: &Path,
    ) -> Result<SourceReader> {
        Ok(SourceReader(match self {
            Self::Table(plan) => {
                Open::Table(Box::new(Reader::new(table, *plan, split, from, spill_directory)?))
            }
            Self::Files(files) => {
                Open::Files(Box::new(FileRows::new(*files, table.storage(None)?, split, from)?))
            }
        }))
    }

    /// The plan as versioned bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Table(plan) => plan.to_bytes(),
            Self::Files(files) => files.to_bytes(),
        }
    }

    /// Reads the bytes of either kind.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(match FileScan::from_bytes(bytes)? {
            Some(files) => Self::Files(Box::new(files)),
            None => Self::Table(Box::new(ScanPlan::from_bytes(bytes)?)),
        })
    }
}

enum Open {
    Table(Box<Reader>),
    Files(Box<FileRows>),
}

/// Reads one split of any source.
pub struct SourceReader(Open);

impl SourceReader {
    /// The next batch, which is never empty, or none at the end.
    pub fn next_rows(&mut self) -> Result<Option<Rows>> {
        match &mut self.0 {
            Open::Table(reader) => reader.next_rows(),
            Open::Files(rows) => rows.next(),
        }
    }

    /// The bytes read from storage so far.
    pub fn bytes_read(&self) -> u64 {
        match &self.0 {
            Open::Table(reader) => reader.bytes_read(),
            Open::Files(rows) => rows.bytes_read,
        }
    }
}
