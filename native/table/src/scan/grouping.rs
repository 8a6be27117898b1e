//! Finds the partition fields by which a read can keep its splits apart, so that an engine may join
//! or aggregate them without a shuffle.

use std::collections::BTreeSet;

use iceberg::spec::PrimitiveType;

use super::Planner;
use frazil_base::definition::PartitionField;
use frazil_base::error::Result;
use frazil_base::partition::{Field, Partitioning};
use frazil_format::manifest::read_list;
use frazil_format::metadata::SnapshotRef;

impl Planner {
    /// The id and definition of each partition field that all of a snapshot's data files have, and
    /// whose column is read. It does not depend on the filter, so a runtime filter cannot change it.
    pub(super) fn grouping(
        &self,
        snapshot: Option<&SnapshotRef>,
    ) -> Result<Vec<(i32, PartitionField)>> {
        if !self.plan.options.groups_by_partition {
            return Ok(Vec::new());
        }
        let ids: BTreeSet<_> = match snapshot {
            Some(snapshot) => {
                let list = read_list(&self.table.storage, snapshot)?.into_iter();
                list.filter(|it| !it.has_deletes && it.has_live_files())
                    .map(|it| it.spec_id)
                    .collect()
            }
            None => self.table.metadata.partition_specs_iter().map(|spec| spec.spec_id()).collect(),
        };
        let specs = ids.into_iter().map(|id| self.table.partitioning(id));
        let specs = specs.collect::<Result<Vec<Partitioning>>>()?;
        let describe = |field: &Field| {
            use PrimitiveType as P;
            let column = self.plan.fields.iter().find(|column| column.id == field.source_id)?;
            // An engine would compare or transform these types in a way of its own.
            let is_alike = !matches!(
                field.source,
                P::Uuid | P::TimestampNs | P::TimestamptzNs | P::Time | P::Float | P::Double
            );
            let is_in_all = specs.iter().all(|spec| {
                spec.active().any(|other| other.id == field.id && other.source == field.source)
            });
            let is_current = column.field_type.as_primitive_type() == Some(&field.source);
            let defined = PartitionField::of(vec![column.name.clone()], field.transform).ok()?;
            (is_alike && is_in_all && is_current).then_some((field.id, defined))
        };
        Ok(specs.iter().take(1).flat_map(Partitioning::active).filter_map(describe).collect())
    }
}
