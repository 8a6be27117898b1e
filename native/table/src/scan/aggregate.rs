//! Answers `COUNT`, `MIN` and `MAX` from manifests, where they tell the exact result.

use std::cmp::Ordering;

use iceberg::spec::{PrimitiveType, Transform};
use serde::Deserialize;

use super::{Encoded, Planner};
use crate::live_files::{LiveEntry, attach};
use frazil_base::error::Result;
use frazil_base::schema::named;
use frazil_base::value::Value;
use frazil_format::filter::{Filter, Range};

/// An aggregate of all the rows of a read. A column is given by the names that lead to it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "SQL defines them")]
pub enum Aggregate {
    CountRows,
    Count(Vec<String>),
    Min(Vec<String>),
    Max(Vec<String>),
}

/// A column, as one file's entry describes it.
struct Described<'a> {
    file: &'a LiveEntry,
    id: i32,
}

impl Described<'_> {
    /// The value of all its rows, if the file is partitioned by the column.
    fn constant(&self) -> Option<Option<&Value>> {
        let mut fields = self.file.partitioning.fields.iter();
        let at =
            fields.position(|it| it.source_id == self.id && it.transform == Transform::Identity)?;
        Some(self.file.entry.file.partition[at].as_ref())
    }

    fn count(&self) -> Option<i64> {
        let file = &self.file.entry.file;
        let nulls = match self.constant() {
            Some(value) => value.map_or(file.records, |_| 0),
            None => file.metrics.null_counts.iter().find(|(id, _)| *id == self.id)?.1,
        };
        Some(file.records - nulls)
    }

    /// The least or the greatest value, which is none if all are null. The outer none means that
    /// the entry does not tell.
    fn extreme(&self, ty: &PrimitiveType, side: Ordering) -> Option<Option<Value>> {
        use PrimitiveType as P;
        let range = match (self.constant(), ty) {
            (_, P::Uuid | P::TimestampNs | P::TimestamptzNs | P::Time) => return None,
            // A spec that names a dropped column keeps the types from before a promotion.
            (Some(value), _) => Range::constant(value.map(|it| it.clone().typed(ty)).as_ref()),
            // Their bounds may be cut short.
            (None, P::String | P::Binary | P::Fixed(_)) => return None,
            (None, _) => Range::of_file(&self.file.entry.file.metrics, self.id, ty),
        };
        if !range.values {
            return Some(None);
        }
        let has_nans = range.nans && matches!(ty, P::Float | P::Double);
        (if side.is_lt() { range.lower } else { range.upper }).filter(|_| !has_nans).map(Some)
    }
}

impl Planner {
    /// The value of each aggregate, or none if the rows must be read for any of them.
    pub fn aggregate(&self, aggregates: &[Aggregate]) -> Result<Option<Vec<Option<Encoded>>>> {
        let plan = &self.plan;
        if plan.changelog || plan.metadata_table.is_some() || plan.decided.contains(&false) {
            return Ok(None);
        }
        let column = |aggregate: &Aggregate| match aggregate {
            Aggregate::CountRows => None,
            Aggregate::Count(path) | Aggregate::Min(path) | Aggregate::Max(path) => {
                named(&plan.schema, path)
            }
        };
        let mut manifests = self.manifests(Filter::TRUE);
        manifests.keep_statistics(aggregates.iter().filter_map(column).map(|field| field.id));
        let (head, appended) = self.naming(self.batch_files(&manifests))?;
        let [mut files, deletes] =
            self.naming(head.map(|it| manifests.live(it)).transpose())?.unwrap_or_default();
        if !deletes.is_empty() {
            let deletes = Vec::from_iter(deletes.into_iter().map(|file| (0, file)));
            let (tasks, _) = attach(&self.table, &files, &deletes)?;
            if tasks.iter().any(|task| !task.positions.is_empty() || !task.groups.is_empty()) {
                return Ok(None);
            }
        }
        files.extend(appended);
        let value = |aggregate: &Aggregate| {
            let side = match aggregate {
                Aggregate::CountRows => {
                    return Some(Some(Value::Long(
                        files.iter().map(|it| it.entry.file.records).sum(),
                    )));
                }
                Aggregate::Min(_) => Ordering::Less,
                _ => Ordering::Greater,
            };
            let field = column(aggregate)?;
            let (id, ty) = (field.id, field.field_type.as_primitive_type()?);
            let mut all = files.iter().map(|file| Described { file, id });
            if let Aggregate::Count(path) = aggregate {
                // Some writers do not count the nulls that a null struct gives its fields.
                let count =
                    all.map(|it| it.count()).sum::<Option<i64>>().filter(|_| path.len() == 1);
                return Some(Some(Value::Long(count?)));
            }
            all.try_fold(None, |best: Option<Value>, file| {
                let both = best.into_iter().chain(file.extreme(ty, side)?);
                Some(both.reduce(|best, own| if own.compare(&best) == side { own } else { best }))
            })
        };
        Ok(aggregates.iter().map(|it| Some(value(it)?.as_ref().map(Encoded::from))).collect())
    }
}
