//! Plans reads: which files and deletes a snapshot, a range or a changelog has, cut into splits.

mod changes;
mod deletes;
mod files;
mod history;
mod index_size;
pub(crate) mod options;
mod output;
mod pack;
mod plan;
mod planner;
mod split;
mod stream;

pub(crate) use deletes::{Positions, Stepped, group_keys};
pub(crate) use files::{Listed, Manifests};
pub(crate) use history::{KEEPS_ROWS, by_id, effect};
pub(crate) use output::{Output, Source};
pub use pack::{Planned, PlannedSplit, Sizing};
pub(crate) use plan::partition_type;
pub use plan::{Reading, ScanFacts, ScanPlan, ScanRequest};
pub use planner::Planner;
pub(crate) use split::{
    ChangeSplit, FileHistory, FileTask, KeyFile, KeyGroup, PositionDelete, Split, Work, own_groups,
};
pub use stream::{Limits, Offset};
