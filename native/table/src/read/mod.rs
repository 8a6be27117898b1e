//! Reads a split: the rows of data files with their deletes applied, the changes of a range of
//! snapshots, or a metadata table.

mod cache;
mod changes;
mod deletes;
mod events;
mod join;
mod key_index;
mod key_parts;
mod live_rows;
mod metadata_table;
mod pairing;
mod parted_rows;
mod rows;
mod spilled_keys;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use serde::Deserialize;

pub use cache::release_caches;

pub(crate) use live_rows::{LiveRows, PositionDeletes, positions_of};
pub(crate) use rows::lineage_fields;

use crate::live_files::EqualityDeleteGroup;
use crate::metadata_tables::Part;
use crate::scan::{ScanPlan, Split, Work};
use frazil_base::budget::Share;
use frazil_base::error::Result;
use frazil_catalog::TableHandle;
use frazil_format::parquet::read::Io;
use key_index::KeyIndex;
use metadata_table::MetadataTableRows;

/// A place in a split, from which a reader can resume.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Position {
    /// The number of a file in the split.
    pub file: usize,
    /// The first row to return: its position in that file, or its number in a changelog. Positions
    /// do not depend on the filter or the columns.
    pub row: i64,
}

/// A batch of the plan's columns in storage form: dates and times are their numbers, strings are
/// binaries, a decimal is an `Int32`, an `Int64` or big-endian bytes by its precision, and a map is
/// a list of structs.
pub struct Rows {
    /// The columns.
    pub columns: Vec<ArrayRef>,
    /// The number of the rows' file in the split.
    pub file: usize,
    /// The position of each row.
    pub positions: Vec<i64>,
}

/// How many files a reader starts to fetch before it needs them.
const FILES_AHEAD: usize = 8;

/// Iterates over `items`, and calls `expect` on each one `FILES_AHEAD` items early, to prefetch.
fn looking_ahead<T>(items: &[T], expect: impl Fn(&T)) -> impl Iterator<Item = &T> {
    items.iter().take(FILES_AHEAD).for_each(&expect);
    items.iter().enumerate().map(move |(at, item)| {
        items.get(at + FILES_AHEAD).into_iter().for_each(&expect);
        item
    })
}

/// What the parts of a reader share.
struct Context {
    plan: ScanPlan,
    io: Io,
    groups: Vec<EqualityDeleteGroup>,
    /// What each group is called in the cache. That takes a pass over all its files.
    names: Vec<OnceLock<cache::Name>>,
    /// The most groups that apply to one data file, and at least 1. They share the budget.
    groups_per_file: usize,
    /// The indexes of that many groups, the last used first. Other readers cannot evict them.
    indexes: RefCell<Vec<(usize, Arc<KeyIndex>)>>,
    /// By the path of each shared position delete file.
    shared: RefCell<HashMap<String, deletes::SharedPart>>,
    spill_directory: PathBuf,
}

impl Context {
    fn new(
        plan: ScanPlan,
        io: Io,
        groups: Vec<EqualityDeleteGroup>,
        spill_directory: &Path,
    ) -> Self {
        Self {
            plan,
            io,
            names: vec![OnceLock::new(); groups.len()],
            groups,
            groups_per_file: 1,
            indexes: RefCell::default(),
            shared: RefCell::default(),
            spill_directory: spill_directory.into(),
        }
    }

    /// The memory that the index of one group may take.
    fn index_limit(&self) -> usize {
        let budget = self.plan.budget;
        let all =
            if self.plan.changelog { budget.of(Share::ChangelogDeletes) } else { budget.bytes() };
        all / self.groups_per_file
    }
}

enum Progress {
    Files(Box<rows::FileRows>),
    Changes(Box<changes::ChangeRows>),
    MetadataTable(MetadataTableRows),
}

/// Reads one split. It contacts the catalog only for a metadata table, or if the catalog supplies
/// the storage configuration.
pub struct Reader {
    context: Context,
    progress: Progress,
}

impl Reader {
    /// Opens a split at a position. No file is read yet. Deletes and changes that exceed the budget
    /// go to `spill_directory`.
    pub fn new(
        table: &TableHandle,
        plan: ScanPlan,
        split: &[u8],
        from: Position,
        spill_directory: &Path,
    ) -> Result<Self> {
        let Split { groups, work } = Split::from_bytes(split)?;
        let groups_per_file = work.groups_by_file().map(Iterator::count).max().unwrap_or(0).max(1);
        let storage = table.storage(plan.granted_to())?;
        let io = Io::new(storage, plan.name_mapping.clone(), plan.budget.of(Share::ReadAhead));
        let context =
            Context { groups_per_file, ..Context::new(plan, io, groups, spill_directory) };
        let metadata_rows = |part| {
            MetadataTableRows::new(&table.load()?, &context.plan, part, from.row)
                .map(Progress::MetadataTable)
        };
        let progress = match work {
            Work::Files(tasks) => {
                tasks.iter().for_each(|task| context.announce(task, &task.positions));
                Progress::Files(Box::new(rows::FileRows::new(tasks, from)))
            }
            Work::MetadataTable(range) => metadata_rows(Part::Range(range))?,
            Work::MetadataPart(part) => metadata_rows(part)?,
            Work::Changes(work) => {
                Progress::Changes(Box::new(changes::ChangeRows::new(work, from.row)))
            }
        };
        Ok(Self { context, progress })
    }

    /// The next batch, which is never empty, or none at the end.
    pub fn next_rows(&mut self) -> Result<Option<Rows>> {
        let rows = match &mut self.progress {
            Progress::Files(files) => files.next(&self.context),
            Progress::MetadataTable(rows) => rows.next(&self.context.plan),
            Progress::Changes(changes) => changes.next(&self.context),
        };
        rows.map_err(|error| error.context(format_args!("table {}", self.context.plan.table)))
    }

    /// The bytes read from storage so far.
    pub fn bytes_read(&self) -> u64 {
        self.context.io.bytes_read()
    }
}
