//! Writes the rows that the committer has merged, as a writer would have.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use iceberg::spec::{NestedFieldRef, Type};
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::changes::{Action, Changes};
use super::file_group::FileGroups;
use super::files::Files;
use super::locations::Locations;
use super::merging::Merge;
use super::{WritePlan, WriteResult};
use crate::index::ResolvedDeletes;
use frazil_base::budget::Share;
use frazil_base::columns::{new_struct, row_count};
use frazil_base::error::{Result, bail};
use frazil_base::options::Capabilities;
use frazil_base::schema::project;

/// Dropping it before `finish` deletes its files.
pub(super) struct MergedRows {
    /// It has a key only if old rows are deleted by equality.
    plan: WritePlan,
    keys: Vec<i32>,
    file_groups: FileGroups,
}

impl MergedRows {
    pub(super) fn new(merge: &Merge, keys: &[i32], deletes_by_position: bool) -> Result<Self> {
        let Merge { table, budget, .. } = *merge;
        let spec_id = table.metadata.default_partition_spec_id();
        let mut plan = WritePlan::for_spec(table, merge.properties, spec_id)?;
        plan.capabilities = Capabilities::STREAMING;
        if !deletes_by_position {
            plan.keys = keys.into();
        }
        let locations = Locations::new(&plan, 0, 0)?;
        let files = Files::new(table.storage.clone(), locations, budget.of(Share::Uploads))?;
        let limit = budget.of(Share::OpenFiles);
        let file_groups = FileGroups::new(&plan, None, files, limit, merge.spill_directory)?;
        Ok(Self { plan, keys: keys.into(), file_groups })
    }

    /// Writes rows in the place of any that their keys have.
    pub(super) fn replace(&mut self, rows: Vec<ArrayRef>) -> Result<()> {
        self.write(rows, Action::Replace)
    }

    /// Deletes the keys of these rows.
    pub(super) fn delete(&mut self, rows: Vec<ArrayRef>) -> Result<()> {
        self.write(rows, Action::Delete)
    }

    fn write(&mut self, data: Vec<ArrayRef>, action: Action) -> Result<()> {
        let (rows, fields) = (row_count(&data), self.plan.schema.as_struct().fields());
        if rows == 0 {
            return Ok(());
        }
        let mut columns = fields.iter().zip(&data);
        if let Some((field, _)) =
            columns.find(|(it, values)| it.required && values.null_count() > 0)
        {
            bail!(
                CommitFailed,
                "the column `{}` became required while changes without it waited to be merged",
                field.name
            );
        }
        let keys = key_columns(fields, &data, &project(fields, &self.plan.keys))?;
        let changes = Changes { data, keys, actions: vec![action; rows], ..Changes::default() };
        self.file_groups.write(&changes)?;
        self.file_groups.free_memory()
    }

    /// Makes all files durable. `dead` has the positions of the rows that were replaced or deleted.
    pub(super) fn finish(
        mut self,
        merge: &Merge,
        dead: &[(String, RoaringTreemap)],
    ) -> Result<WriteResult> {
        let mut file_groups = self.file_groups.flush()?;
        if self.plan.keys.is_empty() && !(dead.is_empty() && file_groups.is_empty()) {
            // One file group, with positions as a key index gives them. They are complete, so it
            // names no keys for the commit to search for.
            let data = file_groups.drain(..).flat_map(|file_group| file_group.data).collect();
            let base = merge.table.head(merge.branch).map(|head| head.snapshot_id());
            let resolution = ResolvedDeletes::new(self.keys, base, Vec::new(), None, dead, false)?;
            let key_files = vec![self.file_groups.files.write_resolution(&resolution)?];
            file_groups.push(super::FileGroup { data, key_files, ..Default::default() });
            self.file_groups.files.sync()?;
        }
        self.file_groups.files.release_files();
        Ok(WriteResult {
            table: self.plan.table,
            table_uuid: self.plan.table_uuid,
            branch: merge.branch.into(),
            schema_id: self.plan.schema.schema_id(),
            spec_id: self.plan.spec.spec_id(),
            writer: Uuid::new_v4(),
            flush: 1,
            source: None,
            file_groups,
        })
    }
}

/// The `columns` of `fields`, cut down to `wanted`, which is a projection of those fields.
fn key_columns(
    fields: &[NestedFieldRef],
    columns: &[ArrayRef],
    wanted: &[NestedFieldRef],
) -> Result<Vec<ArrayRef>> {
    let pairs = fields.iter().zip(columns).filter_map(|(field, column)| {
        Some((field, column, wanted.iter().find(|wanted| wanted.id == field.id)?))
    });
    let cut = |(field, column, wanted): (&NestedFieldRef, &ArrayRef, &NestedFieldRef)| {
        let (Type::Struct(all), Type::Struct(some)) = (&*field.field_type, &*wanted.field_type)
        else {
            return Ok(column.clone());
        };
        let inside = key_columns(all.fields(), column.as_struct().columns(), some.fields())?;
        new_struct(inside, column.nulls().cloned())
    };
    pairs.map(cut).collect()
}
