//! Picks each key's winning change, where the engine gives changes no order of their own.
//!
//! Rows arrive sorted by key and then by the `upsert-order-by` columns, so the last of a key wins.
//! If it ties with a change that differs, a shuffle would pick the winner, and the batch fails.

use arrow_array::ArrayRef;

use super::changes::{Action, Changes};
use crate::Result;
use crate::columns::same;
use crate::error::bail;

/// The last row so far, which the next batch may supersede.
#[derive(Default)]
pub(super) struct Latest {
    held: Option<Changes>,
    /// Whether it ties with a differing change.
    ambiguous: bool,
}

impl Latest {
    /// Returns changes in which only the winners of finished keys are not ignored.
    pub(super) fn pick(&mut self, changes: Changes) -> Result<Changes> {
        let mut changes = match self.held.take() {
            Some(held) => held.followed_by(&changes)?,
            None => changes,
        };
        let rows = changes.rows(|action| action != Action::Ignore);
        for pair in rows.windows(2) {
            let (earlier, later) = (pair[0] as usize, pair[1] as usize);
            let equal =
                |columns: &[ArrayRef]| columns.iter().all(|column| same(column, earlier, later));
            if !equal(&changes.keys) {
                self.end_key()?;
                continue;
            }
            let alike = || match [changes.actions[earlier], changes.actions[later]] {
                [Action::Write, Action::Write] => equal(&changes.data),
                [first, second] => first == second,
            };
            self.ambiguous = equal(&changes.order) && (self.ambiguous || !alike());
            changes.actions[earlier] = Action::Ignore;
        }
        if let Some(last) = rows.last() {
            self.held = Some(changes.take(&[*last])?);
            changes.actions[*last as usize] = Action::Ignore;
        }
        Ok(changes)
    }

    /// Returns the winner of the last key.
    pub(super) fn finish(&mut self) -> Result<Option<Changes>> {
        self.end_key()?;
        Ok(self.held.take())
    }

    fn end_key(&self) -> Result<()> {
        if self.ambiguous {
            bail!(
                InvalidData,
                "one batch has differing changes to the same key, and nothing says which is the last; set `upsert-order-by` to columns that order a key's changes without ties"
            );
        }
        Ok(())
    }
}
