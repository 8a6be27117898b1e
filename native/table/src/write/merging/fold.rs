//! Applies each key's changes to its old row, in order.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_select::interleave::interleave;
use iceberg::spec::NestedFieldRef;

use super::{Effect, Rule};
use frazil_base::columns::{descend_all, take};
use frazil_base::error::{Result, err};
use frazil_base::intern::Interner;
use frazil_base::row_key::Packed;

/// How many new keys become one batch.
const BATCH_KEYS: usize = 4096;

/// A value's batch, which is [`LOG`] or [`OLD`], and its row there.
type Source = (usize, usize);
const LOG: usize = 0;
const OLD: usize = 1;

/// Ends the chain of a key's changes.
const END: u32 = u32::MAX;

/// A [`Rule`] for the columns that the table has now.
struct Bound {
    effect: Effect,
    keeps: Vec<bool>,
    version: Option<usize>,
    /// Whether it leaves out a value that only the old row has.
    needs_old: bool,
}

/// What a key's changes come to.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// Every change was ignored.
    Untouched,
    Row,
    NoRow,
}

/// What became of a batch of old rows.
pub(super) struct Folded {
    /// The rows that take their places.
    pub(super) rows: Vec<ArrayRef>,
    /// Those of them whose keys are deleted.
    pub(super) deleted: Vec<ArrayRef>,
    /// The numbers of all that are replaced or deleted.
    pub(super) superseded: Vec<usize>,
}

/// The changes of some keys, in memory.
pub(super) struct Fold<'a> {
    log: Vec<ArrayRef>,
    key_paths: &'a [Vec<usize>],
    rules: Vec<Bound>,
    deletes_by_position: bool,
    /// For each change: its rule, and the next change of its key.
    changes: Vec<(u32, u32)>,
    keys: Interner,
    /// For each key: its first change, and its outcome once that is known.
    outcomes: Vec<(u32, Option<Outcome>)>,
    next_key: usize,
    /// How many changes needed an old row that was not there.
    pub(super) unknown: usize,
}

impl<'a> Fold<'a> {
    /// `log` has the columns of `fields`, and then the rules.
    pub(super) fn new(
        mut log: Vec<ArrayRef>,
        fields: &[NestedFieldRef],
        key_paths: &'a [Vec<usize>],
    ) -> Result<Self> {
        let stored = log.pop().ok_or_else(|| err!(Internal, "a change log has no columns"))?;
        let (mut numbers, mut rules, mut changes) = (HashMap::new(), Vec::new(), Vec::new());
        let (mut last, mut deletes_by_position) = (None, false);
        for bytes in stored.as_binary::<i32>().iter().map(Option::unwrap_or_default) {
            let number = match last.filter(|(known, _)| *known == bytes) {
                Some((_, number)) => number,
                None => match numbers.entry(bytes) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        let rule = Rule::from_bytes(bytes)?;
                        deletes_by_position |= rule.deletes_by_position;
                        rules.push(bind(&rule, fields));
                        *new.insert(rules.len() as u32 - 1)
                    }
                },
            };
            last = Some((bytes, number));
            changes.push((number, END));
        }

        let (mut packed, mut keys) = (Packed::default(), Interner::with_capacity(changes.len()));
        packed.fill_all(&descend_all(&log, key_paths)?)?;
        let (mut outcomes, mut latest) = (Vec::new(), Vec::<u32>::new());
        for (row, key) in (0..).zip(packed.ranges()) {
            match latest.get_mut(keys.intern(packed.data(), key) as usize) {
                Some(latest) => changes[std::mem::replace(latest, row) as usize].1 = row,
                None => {
                    outcomes.push((row, None));
                    latest.push(row);
                }
            }
        }
        let (next_key, unknown) = (0, 0);
        Ok(Self {
            log,
            key_paths,
            rules,
            deletes_by_position,
            changes,
            keys,
            outcomes,
            next_key,
            unknown,
        })
    }

    pub(super) fn deletes_by_position(&self) -> bool {
        self.deletes_by_position
    }

    /// Applies the changes of these rows' keys. If the table has a key twice, the row that comes
    /// first is merged, and the other shares its fate.
    pub(super) fn onto(&mut self, old: &[ArrayRef]) -> Result<Folded> {
        let mut packed = Packed::default();
        packed.fill_all(&descend_all(old, self.key_paths)?)?;
        let (mut sources, mut deleted, mut superseded) = (Vec::new(), Vec::new(), Vec::new());
        for (row, key) in packed.ranges().enumerate() {
            let Some(key) = self.keys.get(packed.data(), key) else { continue };
            let outcome = self.outcomes[key as usize].1.unwrap_or_else(|| {
                let outcome = self.apply(key as usize, Some((old, row)), &mut sources);
                deleted.extend((outcome == Outcome::NoRow).then_some(row as u32));
                outcome
            });
            superseded.extend((outcome != Outcome::Untouched).then_some(row));
        }
        Ok(Folded { rows: self.gather(old, &sources)?, deleted: take(old, deleted)?, superseded })
    }

    /// The next rows of the keys that had none. Call it once all old rows have been seen.
    pub(super) fn next_new_rows(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let keys = self.next_key..self.outcomes.len().min(self.next_key + BATCH_KEYS);
        if keys.is_empty() {
            return Ok(None);
        }
        self.next_key = keys.end;
        let mut sources = Vec::new();
        for key in keys {
            if self.outcomes[key].1.is_none() {
                self.apply(key, None, &mut sources);
            }
        }
        self.gather(&self.log, &sources).map(Some)
    }

    /// Folds a key's changes. If that gives a row, appends the source of each of its columns.
    fn apply(
        &mut self,
        key: usize,
        old: Option<(&[ArrayRef], usize)>,
        sources: &mut Vec<Source>,
    ) -> Outcome {
        let (start, (old_rows, old_row)) = (sources.len(), old.unwrap_or_default());
        sources.resize(start + self.log.len(), (OLD, old_row));
        let (row, batches) = (&mut sources[start..], [&self.log[..], old_rows]);
        let (mut exists, mut is_changed, mut is_retracted) = (old.is_some(), false, false);
        let mut next = self.outcomes[key].0;
        while next != END {
            let change = next as usize;
            let (rule, later) = self.changes[change];
            let rule = &self.rules[rule as usize];
            next = later;
            let is_late = exists
                && rule.version.is_some_and(|at| {
                    let (new, stored) = (&self.log[at], &batches[row[at].0][at]);
                    let new = version(new, change);
                    new.is_some() && new < version(stored, row[at].1)
                });
            match rule.effect {
                Effect::Retract => is_retracted |= !is_late,
                Effect::Delete if is_late => {}
                Effect::Delete => (exists, is_retracted) = (false, false),
                effect => {
                    is_retracted = false;
                    if is_late || (exists && effect == Effect::SetIfNew) {
                        continue;
                    }
                    self.unknown += usize::from(rule.needs_old && !exists);
                    for ((source, keeps), column) in row.iter_mut().zip(&rule.keeps).zip(&self.log)
                    {
                        let is_absent = || effect == Effect::SetPresent && column.is_null(change);
                        if !(exists && (*keeps || is_absent())) {
                            *source = (LOG, change);
                        }
                    }
                    (exists, is_changed) = (true, true);
                }
            }
        }
        let outcome = match (exists && !is_retracted, is_changed) {
            (false, _) => Outcome::NoRow,
            (true, false) => Outcome::Untouched,
            (true, true) => Outcome::Row,
        };
        if outcome != Outcome::Row {
            sources.truncate(start);
        }
        *self.outcomes[key].1.insert(outcome)
    }

    /// Builds the rows whose columns have these sources, which are listed row by row.
    fn gather(&self, old: &[ArrayRef], sources: &[Source]) -> Result<Vec<ArrayRef>> {
        let column = |(at, log): (usize, &ArrayRef)| {
            let own = sources.iter().skip(at).step_by(self.log.len()).copied();
            Ok(interleave(&[log.as_ref(), old[at].as_ref()], &Vec::from_iter(own))?)
        };
        self.log.iter().enumerate().map(column).collect()
    }
}

fn bind(rule: &Rule, fields: &[NestedFieldRef]) -> Bound {
    let keeps = |field: &NestedFieldRef| field.id > rule.last_id || rule.kept.contains(&field.id);
    Bound {
        effect: rule.effect,
        keeps: fields.iter().map(keeps).collect(),
        version: fields.iter().position(|field| Some(field.id) == rule.version),
        needs_old: rule.effect == Effect::Set && !rule.kept.is_empty(),
    }
}

/// A value of the version column, as something that compares in its order. None for a null.
fn version(column: &ArrayRef, row: usize) -> Option<(i128, &[u8])> {
    if column.is_null(row) {
        return None;
    }
    let int = column.as_primitive_opt::<Int32Type>().map(|ints| ints.value(row).into());
    let number = int.or_else(|| Some(column.as_primitive_opt::<Int64Type>()?.value(row).into()));
    match number {
        Some(number) => Some((number, &[])),
        None => Some((0, column.as_binary_opt::<i32>()?.value(row))),
    }
}
