//! Picks the last change of each key, for drivers that do not deliver changes in order.
//!
//! Rows arrive sorted by key and then by the `upsert-order-by` columns, so the last of a key wins.
//! An `UPDATE_BEFORE` that ties with an `UPDATE_AFTER` is the first half of that update. In any
//! other tie between differing changes a shuffle would pick the winner, so the batch fails.
//!
//! Unless the order has the changes' position in their log, an update that changes nothing looks the
//! same as a row that enters a filter and leaves it again: both are an `UPDATE_BEFORE` and an
//! `UPDATE_AFTER` with equal values. That fails the batch too.

use arrow_array::ArrayRef;

use super::changes::{Action, Changes};
use frazil_base::columns::same;
use frazil_base::error::{Result, bail};
use frazil_base::row_kind::RowKind;

pub(super) struct Latest {
    /// Whether the order has the changes' position in their log, so that only one update can tie.
    orders_by_log: bool,
    /// Whether the changes before a key's last are written too, to be merged.
    keeps_all: bool,
    /// The winner so far, which the next batch may supersede.
    held: Option<Changes>,
    tie: Tie,
}

/// What is known of the tied changes: the current winner, and all with the same key and order.
#[derive(Default)]
struct Tie {
    befores: usize,
    afters: usize,
    has_insert: bool,
    /// Whether two of the tied changes differ, neither of which is an `UPDATE_BEFORE`.
    differs: bool,
    /// Whether a tied `UPDATE_BEFORE` is known to have other values than the winner.
    has_old_values: bool,
    /// Whether the key's earlier changes ended in an `UPDATE_BEFORE` that nothing replaced.
    follows_retraction: bool,
    /// Whether the key's earlier changes left it a row.
    follows_row: bool,
}

impl Tie {
    fn note(&mut self, kind: RowKind) {
        self.befores += usize::from(kind == RowKind::UpdateBefore);
        self.afters += usize::from(kind == RowKind::UpdateAfter);
        self.has_insert |= kind == RowKind::Insert;
    }

    /// Whether a tied `UPDATE_BEFORE` has no matching `UPDATE_AFTER`, and so deletes the key. After
    /// an earlier retraction, the first `UPDATE_AFTER` completes that one and matches none here.
    fn retracts(&self) -> bool {
        self.befores > self.afters.saturating_sub(usize::from(self.follows_retraction))
    }

    /// Whether the tied changes could equally mean "add a row, then retract it" and the reverse.
    fn may_be_reversed(&self) -> bool {
        self.befores > 0
            && self.befores == self.afters
            && !(self.has_insert || self.has_old_values || self.follows_row)
    }

    fn check(&self, orders_by_log: bool) -> Result<()> {
        if self.differs || (self.retracts() && (self.has_insert || self.afters > 0)) {
            bail!(
                InvalidData,
                "one batch has differing changes to the same key, and nothing says which is the last; set `upsert-order-by` to columns that order a key's changes without ties"
            );
        }
        if !orders_by_log && self.may_be_reversed() {
            bail!(
                InvalidData,
                "one batch has an UPDATE_BEFORE and an UPDATE_AFTER with the same values, and nothing says which is the last; add the changes' position in their log to `upsert-order-by`, as a column that is no time and that the table does not store"
            );
        }
        Ok(())
    }
}

impl Latest {
    pub(super) fn new(orders_by_log: bool, keeps_all: bool) -> Self {
        Self { orders_by_log, keeps_all, held: None, tie: Tie::default() }
    }

    /// Marks every change as ignored except each key's winner. The last key's winner is held back,
    /// since the next batch may continue that key.
    pub(super) fn pick(&mut self, changes: Changes) -> Result<Changes> {
        let mut changes = match (self.held.take(), changes.kinds.first()) {
            (Some(held), _) => held.followed_by(&changes)?,
            (None, Some(first)) => {
                self.tie.note(*first);
                changes
            }
            (None, None) => return Ok(changes),
        };
        let mut winner = 0;
        for row in 1..changes.kinds.len() {
            let equal = |columns: &[ArrayRef]| columns.iter().all(|it| same(it, winner, row));
            let mut loser = Some(winner);
            if !equal(&changes.keys) {
                std::mem::take(&mut self.tie).check(self.orders_by_log)?;
                loser = None;
            } else if !equal(&changes.order) {
                if self.keeps_all {
                    self.tie.check(true)?;
                }
                let follows_retraction = self.tie.retracts();
                let follows_row = !follows_retraction
                    && !self.tie.may_be_reversed()
                    && changes.actions[winner].writes();
                self.tie = Tie { follows_retraction, follows_row, ..Tie::default() };
            } else if [winner, row].iter().any(|at| changes.kinds[*at] == RowKind::UpdateBefore) {
                self.tie.has_old_values |= !self.orders_by_log && !equal(&changes.data);
                if changes.kinds[row] == RowKind::UpdateBefore {
                    loser = Some(row);
                }
            } else {
                let action = changes.actions[row];
                self.tie.differs |=
                    action != changes.actions[winner] || (action.writes() && !equal(&changes.data));
            }
            self.tie.note(changes.kinds[row]);
            if let Some(loser) = loser
                && (!self.keeps_all || changes.kinds[loser] == RowKind::UpdateBefore)
            {
                changes.actions[loser] = Action::Ignore;
            }
            if loser != Some(row) {
                winner = row;
            }
        }
        self.held = Some(changes.take(&[winner as u32])?);
        changes.actions[winner] = Action::Ignore;
        Ok(changes)
    }

    /// Returns the winner of the last key.
    pub(super) fn finish(&mut self) -> Result<Option<Changes>> {
        std::mem::take(&mut self.tie).check(self.orders_by_log)?;
        Ok(self.held.take())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;
    use arrow_array::cast::AsArray;
    use arrow_array::types::Int32Type;

    use super::*;

    /// Each change is four characters: its kind, its key, its place in the order, and its value.
    fn batch(changes: &[&str]) -> Changes {
        let column = |at: usize| -> Vec<ArrayRef> {
            let values = changes.iter().map(|change| i32::from(change.as_bytes()[at]));
            vec![Arc::new(Int32Array::from_iter_values(values))]
        };
        let kind = |change: &&str| match &change[..1] {
            "I" => (RowKind::Insert, Action::Replace),
            "B" => (RowKind::UpdateBefore, Action::Delete),
            "A" => (RowKind::UpdateAfter, Action::Replace),
            _ => (RowKind::Delete, Action::Delete),
        };
        let (kinds, actions) = changes.iter().map(kind).unzip();
        Changes {
            keys: column(1),
            order: column(2),
            data: column(3),
            kinds,
            actions,
            kept: Vec::new(),
        }
    }

    /// Each winner's key, and its value or `-` for a delete.
    fn winners(batches: [&[&str]; 2], orders_by_log: bool) -> Result<String> {
        let mut latest = Latest::new(orders_by_log, false);
        let mut picked = vec![latest.pick(batch(batches[0]))?, latest.pick(batch(batches[1]))?];
        picked.extend(latest.finish()?);
        let mut winners = Vec::new();
        for changes in picked {
            for row in changes.rows(|action| action != Action::Ignore) {
                let row = row as usize;
                let [key, value] = [&changes.keys[0], &changes.data[0]]
                    .map(|column| char::from(column.as_primitive::<Int32Type>().value(row) as u8));
                let value = if changes.actions[row].writes() { value } else { '-' };
                winners.push(format!("{key}{value}"));
            }
        }
        Ok(winners.join(" "))
    }

    #[test]
    fn each_keys_last_change_wins_wherever_a_batch_ends() {
        let (by_log, by_row) = (true, false);
        let (differing, same_values) = (Err("differing changes"), Err("the same values"));
        for (changes, orders_by_log, expected) in [
            ("", by_log, Ok("")),
            ("I11a A12b I21c", by_log, Ok("1b 2c")),
            ("I11a D12a", by_log, Ok("1-")),
            ("D11a I12b", by_log, Ok("1b")),
            ("B11a", by_log, Ok("1-")),
            // The halves of an update tie, and come in either order.
            ("B11a A11b", by_row, Ok("1b")),
            ("A11b B11a", by_row, Ok("1b")),
            // A tie is harmless if its changes agree, or if a later change decides.
            ("I11a I11a", by_log, Ok("1a")),
            ("D11a D11b", by_log, Ok("1-")),
            ("I11a I11b A12c", by_log, Ok("1c")),
            ("I11a I11b", by_log, differing),
            ("I11a I11b I21c", by_log, differing),
            ("I11a D11a", by_log, differing),
            ("I11a B11a", by_log, differing),
            ("B11a B11b A11c", by_log, differing),
            ("B11a A12b B12b", by_log, differing),
            // An update that changes nothing, or a row that comes and goes.
            ("B11a A11a", by_log, Ok("1a")),
            ("B11a A11a", by_row, same_values),
            ("I11a B12a A12a", by_row, Ok("1a")),
        ] {
            let changes = Vec::from_iter(changes.split_whitespace());
            for cut in 0..=changes.len() {
                let found = winners(changes.split_at(cut).into(), orders_by_log);
                let fits = match (&found, expected) {
                    (Ok(found), Ok(expected)) => found == expected,
                    (Err(error), Err(part)) => error.message().contains(part),
                    _ => false,
                };
                assert!(fits, "{changes:?} cut at {cut} gave {found:?}, not {expected:?}");
            }
        }
    }
}
