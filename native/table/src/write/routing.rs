//! How the driver must shuffle and sort rows before they reach the writers.

use iceberg::spec::{NullOrder, SortDirection};
use serde::{Deserialize, Serialize};

use super::changes::InputMapping;
use super::{Purpose, WritePlan};
use crate::index::Slots;
use frazil_base::definition::{PartitionField, Transform};
use frazil_base::error::{Result, err};
use frazil_base::options::write::CommitOn;
use frazil_base::rate::RateLimit;

/// How the driver must route rows to the writers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    /// Any writer may get any row.
    None,
    /// Rows with equal keys go to one writer.
    Keys,
    /// Rows of one partition go to one writer.
    Partition,
    /// Each writer gets a range of the [order](Routing::order), and all get about as many rows.
    Range,
}

/// What the driver needs to know of a plan. A column is given as its path of input names, outermost
/// first.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Routing {
    /// Whether the tables are planned while the job runs.
    pub dynamic: bool,
    /// Which rows must meet in one writer.
    pub distribution: Distribution,
    /// The key columns. Without any, the write takes inserts only.
    pub keys: Vec<Vec<String>>,
    /// The `upsert-order-by` columns. A driver without ordered changes sorts each task's rows by
    /// the keys, and then by these.
    pub order_by: Vec<Vec<String>>,
    /// The partition fields whose source column is in the input.
    pub partitioning: Vec<PartitionField>,
    /// The sort order of the write: by partition, and then by the table's sort order.
    pub order: Vec<SortTerm>,
    /// Whether each task's rows must arrive sorted by `order`.
    pub sorted: bool,
    /// Whether the write is an overwrite or a row-level command, and not an append.
    pub overwrites: bool,
    /// Whether an insert replaces the rows of its key.
    pub upsert: bool,
    /// Whether the write is in `index` mode. Each writer must then be told which keys it owns.
    pub indexed: bool,
    /// The bucket transforms whose results are hashed into a key's slot, if rows are routed by
    /// slot. They all have the same bucket count, which is the number of slots.
    pub slots: Vec<PartitionField>,
    /// The `write-parallelism` option.
    pub parallelism: Option<u32>,
    /// The `uid-suffix` option.
    pub uid_suffix: String,
    /// Identifies the table and branch: all writes to the same branch have the same value.
    pub target: String,
    /// Whether `commit-on` is `coordinator`.
    pub on_coordinator: bool,
    /// Whether bad records are set aside.
    pub sets_aside: bool,
    /// The rate limit of the whole job.
    pub rate_limit: RateLimit,
}

/// One level of an order of rows.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "SQL defines them")]
pub struct SortTerm {
    pub field: PartitionField,
    pub descending: bool,
    pub nulls_first: bool,
}

impl WritePlan {
    /// How the driver must route and sort rows.
    pub fn routing(&self) -> Result<Routing> {
        let input_mapping = InputMapping::new(self)?;
        let partitioning = self.partitioning()?;
        let partitioning = partitioning.active().filter_map(|field| {
            Some(PartitionField::of(input_mapping.input_path(field.source_id)?, field.transform))
        });
        let partitioning = partitioning.collect::<Result<Vec<_>>>()?;
        let keys = self.keys.iter().map(|id| {
            (input_mapping.input_path(*id)).ok_or_else(|| {
                err!(InvalidArgument, "the input lacks the key column `{}`", self.name_of(*id))
            })
        });
        let Slots { ids, count } = self.slots(&input_mapping)?;
        let slots = ids.iter().filter_map(|id| {
            Some(PartitionField::of(
                input_mapping.input_path(*id)?,
                iceberg::spec::Transform::Bucket(count),
            ))
        });
        let own = self.table_order(&input_mapping)?;
        Ok(Routing {
            dynamic: false,
            distribution: self.distribution(&partitioning, !own.is_empty())?,
            sorted: self.capabilities.sorts_rows && !own.is_empty(),
            order: self.order(&partitioning, own),
            overwrites: self.purpose != Purpose::Append,
            keys: keys.collect::<Result<_>>()?,
            order_by: input_mapping.order_by(),
            partitioning,
            upsert: self.upsert,
            indexed: self.is_indexed(),
            slots: slots.collect::<Result<_>>()?,
            parallelism: self.options.parallelism.map(|count| count.0 as u32),
            on_coordinator: self.options.commit_on == CommitOn::Coordinator,
            sets_aside: self.dirty.is_some(),
            rate_limit: self.options.rate_limit(),
            target: format!("{}/{}", self.table_uuid, self.branch),
            uid_suffix: self.options.uid_suffix.clone(),
        })
    }

    fn can_compute(&self, field: &PartitionField) -> bool {
        self.transforms || field.transform == Transform::Identity
    }

    /// The table's sort order, or nothing if the driver cannot follow it. A write with a key also
    /// gets nothing, since its rows must stay in the order of their changes.
    fn table_order(&self, input_mapping: &InputMapping) -> Result<Vec<SortTerm>> {
        let mut terms = Vec::new();
        for sort in &self.order.fields {
            // A column that the input lacks is the same in every row.
            if let Some(path) = input_mapping.input_path(sort.source_id) {
                terms.push(SortTerm {
                    field: PartitionField::of(path, sort.transform)?,
                    descending: sort.direction == SortDirection::Descending,
                    nulls_first: sort.null_order == NullOrder::First,
                });
            }
        }
        terms.retain(|term| term.field.transform != Transform::Void);
        let is_followed = terms.iter().all(|term| self.can_compute(&term.field));
        Ok(if is_followed && self.keys.is_empty() && self.options.follows_layout {
            terms
        } else {
            Vec::new()
        })
    }

    /// The sort order id for the new data files: the table's if the driver sorts by it, or else 0.
    pub(super) fn order_of_files(&self) -> Result<i32> {
        let is_sorted = self.capabilities.sorts_rows
            && !self.table_order(&InputMapping::new(self)?)?.is_empty();
        Ok(if is_sorted { self.order.order_id as i32 } else { 0 })
    }

    /// Puts the partition fields before the table's sort order `own`, except those whose values
    /// that order keeps together anyway.
    fn order(&self, partitioning: &[PartitionField], own: Vec<SortTerm>) -> Vec<SortTerm> {
        let is_kept = |field: &PartitionField| {
            own.first().is_some_and(|SortTerm { field: first, .. }| {
                let is_finer =
                    first.transform == Transform::Identity && field.transform != Transform::Bucket;
                first == field || (first.source == field.source && is_finer)
            })
        };
        let leading =
            partitioning.iter().filter(|field| self.can_compute(field) && !is_kept(field));
        let leading = leading.map(|field| SortTerm {
            field: field.clone(),
            descending: false,
            nulls_first: true,
        });
        leading.chain(own.iter().cloned()).collect()
    }

    fn distribution(
        &self,
        partitioning: &[PartitionField],
        is_sorted: bool,
    ) -> Result<Distribution> {
        use Distribution::{Keys, Partition, Range};
        let modes = [("none", Distribution::None), ("hash", Partition), ("range", Range)];
        let sorts = self.capabilities.sorts_rows;
        let own = self
            .properties
            .choice(&format!("write.{}.distribution-mode", self.purpose.name()), &modes)?;
        let general = self.properties.choice("write.distribution-mode", &modes)?;
        let mode = match (self.purpose, own, general) {
            (_, Some(mode), _) => mode,
            (Purpose::Delete | Purpose::Update, ..) => Partition,
            (_, _, Some(mode)) => mode,
            _ if !sorts => Distribution::None,
            _ if is_sorted => Range,
            _ => Partition,
        };
        // Clustering by only some of the fields could put all rows into one task.
        let can_cluster =
            !partitioning.is_empty() && partitioning.iter().all(|f| self.can_compute(f));
        let clusters = mode != Distribution::None && can_cluster && self.options.follows_layout;
        Ok(match self.keys.is_empty() {
            true if mode == Range && (is_sorted || clusters) => Range,
            true if clusters => Partition,
            true => Distribution::None,
            false
                if clusters
                    && !sorts
                    && !self.is_indexed()
                    && self.partition_column_outside_key()?.is_none() =>
            {
                Partition
            }
            false => Keys,
        })
    }
}
