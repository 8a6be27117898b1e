//! Writes the changes that the committer has to [merge](super::merging) with their keys' old rows.

use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::nullif::nullif;
use iceberg::spec::{NestedFieldRef, PrimitiveType};

use super::WritePlan;
use super::changes::{Action, Changes};
use super::fanout::{Context, Fanout};
use super::files::{FileKind, Files};
use super::merging::{Effect, Rule};
use frazil_base::error::{Result, bail};
use frazil_base::options::write::UpsertMerge;
use frazil_base::properties::suggestion;
use frazil_base::row_kind::RowKind;
use frazil_base::schema::{position_of, positions};

impl WritePlan {
    /// Whether the options have every change merged with its key's old row.
    pub(super) fn wants_merging(&self) -> bool {
        self.options.upsert_merge.is_some_and(|merge| merge != UpsertMerge::Replace)
            || self.options.version_column.is_some()
    }

    pub(super) fn merges(&self) -> bool {
        self.wants_merging() && !self.keys.is_empty()
    }

    pub(super) fn is_partial(&self) -> bool {
        self.merges() && self.options.upsert_merge == Some(UpsertMerge::Partial)
    }

    /// The `upsert-version-column`, and its position among the table's columns.
    pub(super) fn version_column(&self) -> Result<Option<(usize, &NestedFieldRef)>> {
        use PrimitiveType as P;
        let Some(name) = self.options.version_column.as_ref().filter(|_| self.merges()) else {
            return Ok(None);
        };
        let fields = self.schema.as_struct().fields();
        let names = fields.iter().map(|field| field.name.as_str());
        let Some(at) = position_of(name, names.clone()) else {
            let hint = suggestion(name, names);
            bail!(
                InvalidArgument,
                "`upsert-version-column` names `{name}`, which the table lacks{hint}"
            );
        };
        if self.options.upsert_merge == Some(UpsertMerge::First) {
            bail!(
                InvalidArgument,
                "with `upsert-merge` = `first`, `upsert-version-column` has nothing to decide"
            );
        }
        match fields[at].field_type.as_primitive_type() {
            Some(
                P::Int
                | P::Long
                | P::String
                | P::Date
                | P::Time
                | P::Decimal { precision: ..=18, .. },
            )
            | Some(P::Timestamp | P::Timestamptz | P::TimestampNs | P::TimestamptzNs) => {
                Ok(Some((at, &fields[at])))
            }
            _ => bail!(
                InvalidArgument,
                "the `upsert-version-column` `{name}` must be an int, a long, a decimal of up to 18 digits, a date, a time, a timestamp or a string"
            ),
        }
    }
}

pub(super) struct ChangeLog {
    pub(super) fanout: Fanout,
    /// The rule of a change that writes a row and keeps no column.
    usual: Rule,
    /// For each column, whether a delete needs it.
    is_in_deletes: Vec<bool>,
}

impl ChangeLog {
    pub(super) fn new(plan: &WritePlan, files: &Files, share: usize, spill: &Path) -> Result<Self> {
        let (fields, version) = (plan.schema.as_struct().fields(), plan.version_column()?);
        let mut is_in_deletes = vec![false; fields.len()];
        let key_columns = positions(fields, &plan.keys).into_iter().map(|path| path[0]);
        key_columns.chain(version.map(|(at, _)| at)).for_each(|at| is_in_deletes[at] = true);
        let effect = match plan.options.upsert_merge {
            Some(UpsertMerge::Partial) => Effect::SetPresent,
            Some(UpsertMerge::First) => Effect::SetIfNew,
            Some(UpsertMerge::Replace) | None => Effect::Set,
        };
        Ok(Self {
            fanout: Fanout::new(FileKind::change_log(plan)?, share, files, spill.into()),
            usual: Rule {
                effect,
                kept: Vec::new(),
                last_id: plan.schema.highest_field_id(),
                version: version.map(|(_, field)| field.id),
                deletes_by_position: plan.is_indexed(),
            },
            is_in_deletes,
        })
    }

    pub(super) fn write(&mut self, changes: &Changes, context: &mut Context) -> Result<()> {
        // Values that are not written have not been checked.
        let unwritten =
            BooleanArray::from_iter(changes.actions.iter().map(|it| Some(!it.writes())));
        let column = |(values, is_needed): (&ArrayRef, &bool)| match is_needed {
            false if unwritten.true_count() > 0 => Ok(nullif(values, &unwritten)?),
            _ => Ok(values.clone()),
        };
        let columns = changes.data.iter().zip(&self.is_in_deletes).map(column);
        let columns = columns.chain([self.rules(changes)]).collect::<Result<Vec<_>>>()?;
        let rows = changes.rows(|action| action != Action::Ignore);
        self.fanout.write(&columns, &rows, &vec![0; rows.len()], context)
    }

    fn rules(&self, changes: &Changes) -> Result<ArrayRef> {
        let kept = changes.kept.first().map(|kept| kept.as_binary::<i32>());
        let (mut rules, mut last, mut bytes) = (BinaryBuilder::new(), None, Vec::new());
        for (row, kind) in changes.kinds.iter().enumerate() {
            let (effect, kept) = match kind {
                RowKind::Delete => (Effect::Delete, &[][..]),
                RowKind::UpdateBefore => (Effect::Retract, &[][..]),
                _ => (self.usual.effect, kept.map_or(&[][..], |kept| kept.value(row))),
            };
            if last.replace((effect, kept)) != Some((effect, kept)) {
                let kept = kept.as_chunks().0.iter().map(|id| i32::from_le_bytes(*id)).collect();
                bytes = Rule { effect, kept, ..self.usual.clone() }.to_bytes()?;
            }
            rules.append_value(&bytes);
        }
        Ok(Arc::new(rules.finish()))
    }
}
