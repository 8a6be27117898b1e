//! Sends the swaps of one attempt, together where the catalog has transactions.

use crate::backend::{Outcome, TableChange};
use crate::table_commit::TableCommit;
use crate::table_handle::TableHandle;
use frazil_base::error::{Result, bail};
use frazil_base::fail::{self, Point};
use frazil_format::metadata::Table;

/// A commit to one table, and the version that it was prepared for.
#[derive(Clone, Copy)]
pub(crate) struct Swap<'a> {
    pub(crate) target: &'a TableHandle,
    pub(crate) base: &'a Table,
    pub(crate) commit: &'a TableCommit,
}

/// Returns the outcome of each swap that was tried, in order. After an `Interrupted` or
/// `CommitStateUnknown` error a swap may have been applied.
pub(crate) fn send(swaps: &[Swap]) -> Vec<Result<Outcome>> {
    let has_transactions = |swap: &Swap| swap.target.catalog.backend()?.has_transactions();
    let together = match swaps {
        [first, _, ..] => has_transactions(first)
            .and_then(|has| if has { with_faults(swaps) } else { Ok(None) })
            .transpose(),
        _ => None,
    };
    if let Some(outcome) = together {
        return vec![outcome; swaps.len()];
    }
    let mut outcomes = Vec::new();
    for swap in swaps.chunks(1) {
        outcomes.extend(with_faults(swap).transpose());
        if outcomes.last().is_some_and(Result::is_err) {
            break;
        }
    }
    outcomes
}

/// Makes one request. Returns None, with nothing changed, if the catalog will not take several tables in it.
fn request(swaps: &[Swap]) -> Result<Option<Outcome>> {
    if let [Swap { target, base, commit }] = swaps {
        return target.commit(base, &commit.requirements, commit.updates.clone()).map(Some);
    }
    let changes = swaps.iter().map(|Swap { base, commit, .. }| TableChange {
        base,
        requirements: &commit.requirements,
        updates: &commit.updates,
    });
    swaps[0].target.catalog.backend()?.commit_together(&Vec::from_iter(changes))
}

fn with_faults(swaps: &[Swap]) -> Result<Option<Outcome>> {
    let locations = || swaps.iter().map(|swap| swap.base.metadata.location());
    let fires = |point| locations().find(|location| fail::fires(point, location));
    if fires(Point::BeforeSwap).is_some() {
        bail!(Storage, "injected fault before the swap");
    }
    if let Some(location) = fires(Point::HoldSwap) {
        let own = |it: &Swap| (it.target.clone(), it.base.clone(), it.commit.clone());
        let held = Vec::from_iter(swaps.iter().map(own));
        fail::hold(location, move || {
            let swaps = held.iter().map(|(target, base, commit)| Swap { target, base, commit });
            drop(request(&Vec::from_iter(swaps)))
        });
        bail!(CommitStateUnknown, "injected fault: the swap is held back");
    }
    locations().for_each(|location| _ = fail::land(Point::LandBeforeSwap, location));
    if fires(Point::RepeatSwap).is_some() {
        request(swaps)?;
    }
    fail::step();
    let outcome = request(swaps)?;
    fail::step();
    if matches!(outcome, Some(Outcome::Committed)) {
        if fires(Point::AfterSwap).is_some() {
            bail!(CommitStateUnknown, "injected fault after the swap");
        }
        if fires(Point::LoseReply).is_some() {
            return Ok(Some(Outcome::Unknown("injected fault: the reply was lost".into())));
        }
    }
    Ok(outcome)
}
