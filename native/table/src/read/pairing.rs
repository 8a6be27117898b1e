//! Matches the rows that one snapshot inserts with those that it deletes.
//!
//! A row that comes back unchanged was only copied, and cancels out. Any other with the key of a
//! deleted row is an update.

use arrow_array::ArrayRef;
use arrow_select::concat::concat;
use arrow_select::interleave::interleave;

use frazil_base::columns::{descend_all, row_count, take};
use frazil_base::error::Result;
use frazil_base::intern::Interner;
use frazil_base::row_key::Packed;
use frazil_base::row_kind::RowKind;

const NONE: u32 = u32::MAX;
const BATCH_ROWS: usize = 4096;

/// Whole rows in storage form, and the kind of each.
pub(super) type Changed = (Vec<ArrayRef>, Vec<RowKind>);

/// A multimap from byte strings to rows. Rows with the same string come out in order.
#[derive(Default)]
struct Chains {
    numbers: Interner,
    first: Vec<u32>,
    next: Vec<u32>,
}

impl Chains {
    fn new(packed: &Packed) -> Self {
        let mut chains = Self { next: vec![NONE; packed.len()], ..Self::default() };
        for (row, range) in packed.ranges().collect::<Vec<_>>().into_iter().enumerate().rev() {
            let number = chains.numbers.intern(packed.data(), range) as usize;
            chains.first.resize(chains.first.len().max(number + 1), NONE);
            chains.next[row] = std::mem::replace(&mut chains.first[number], row as u32);
        }
        chains
    }

    /// Takes the first row with this string that is not `used` yet.
    fn take(
        &mut self,
        data: &[u8],
        range: std::ops::Range<usize>,
        used: &mut [bool],
    ) -> Option<usize> {
        let first = &mut self.first[self.numbers.get(data, range)? as usize];
        loop {
            let row = *first as usize;
            *first = *self.next.get(row)?;
            if !std::mem::replace(&mut used[row], true) {
                return Some(row);
            }
        }
    }
}

/// The deleted rows of one step, against which its inserted rows are matched.
pub(super) struct Pairing {
    old: Vec<ArrayRef>,
    /// Where the key's fields lie. It is empty without a key.
    paths: Vec<Vec<usize>>,
    /// How many of the columns are the table's. The others are not compared.
    width: usize,
    /// The deleted rows by key, or by the whole row if there is no key.
    chains: Chains,
    used: Vec<bool>,
    /// How many rows [`rest`](Self::rest) has looked at.
    passed: usize,
    packed: Packed,
}

impl Pairing {
    pub(super) fn new(
        deleted: Vec<Vec<ArrayRef>>,
        paths: Vec<Vec<usize>>,
        width: usize,
    ) -> Result<Self> {
        let old = (0..deleted.first().map_or(0, Vec::len))
            .map(|at| concat(&deleted.iter().map(|batch| batch[at].as_ref()).collect::<Vec<_>>()));
        let old = old.collect::<Result<Vec<_>, _>>()?;
        drop(deleted);
        let mut packed = Packed::default();
        if !old.is_empty() {
            pack_keys(&mut packed, &old[..width], &paths)?;
        }
        Ok(Self {
            chains: Chains::new(&packed),
            used: vec![false; row_count(&old)],
            old,
            paths,
            width,
            passed: 0,
            packed: Packed::default(),
        })
    }

    /// With `shows_copies`, a row that comes back unchanged is deleted and inserted.
    pub(super) fn insert(&mut self, new: Vec<ArrayRef>, shows_copies: bool) -> Result<Changed> {
        if self.old.is_empty() {
            let kinds = vec![RowKind::Insert; row_count(&new)];
            return Ok((new, kinds));
        }
        pack_keys(&mut self.packed, &new[..self.width], &self.paths)?;
        let (mut rows, mut kinds) = (Vec::new(), Vec::new());
        for (row, range) in self.packed.ranges().enumerate() {
            match self.chains.take(self.packed.data(), range, &mut self.used) {
                Some(old)
                    if self
                        .old
                        .iter()
                        .zip(&new[..self.width])
                        .all(|(a, b)| frazil_base::columns::same_in([a, b], [old, row])) =>
                {
                    if shows_copies {
                        rows.extend([(0, old), (1, row)]);
                        kinds.extend([RowKind::Delete, RowKind::Insert]);
                    }
                }
                Some(old) => {
                    rows.extend([(0, old), (1, row)]);
                    kinds.extend([RowKind::UpdateBefore, RowKind::UpdateAfter]);
                }
                None => {
                    rows.push((1, row));
                    kinds.push(RowKind::Insert);
                }
            }
        }
        let columns = self.old.iter().zip(&new).map(|(old, new)| interleave(&[old, new], &rows));
        Ok((columns.collect::<Result<_, _>>()?, kinds))
    }

    /// The next batch of deleted rows that no inserted row has matched, or none at the end.
    pub(super) fn rest(&mut self) -> Result<Option<Changed>> {
        let unmatched =
            (self.passed..self.used.len()).filter(|row| !self.used[*row]).take(BATCH_ROWS);
        let rows: Vec<_> = unmatched.map(|row| row as u32).collect();
        let Some(last) = rows.last() else {
            return Ok(None);
        };
        self.passed = *last as usize + 1;
        let kinds = vec![RowKind::Delete; rows.len()];
        Ok(Some((take(&self.old, rows)?, kinds)))
    }
}

/// Packs each row's key, or the whole row if there is no key.
pub(super) fn pack_keys(
    packed: &mut Packed,
    columns: &[ArrayRef],
    paths: &[Vec<usize>],
) -> Result<()> {
    match paths {
        [] => packed.fill_all(columns),
        _ => packed.fill_all(&descend_all(columns, paths)?),
    }
}
