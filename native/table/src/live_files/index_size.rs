//! Estimates the memory of the index for some equality delete files, and picks its form: a hash
//! table or an array.

use std::ops::RangeInclusive;

use super::DeleteAtStep;
use frazil_base::value::Value;
use frazil_format::filter::Range;

/// What a key takes in a hash table, with the slack of one that has just grown.
const BYTES_PER_KEY: usize = 48;

#[derive(Clone, Copy)]
pub(super) struct IndexSize {
    files: usize,
    keys: usize,
    /// The least and the greatest key, if the key is one integer and no changelog step added a
    /// file.
    bounds: Option<(i64, i64)>,
}

impl IndexSize {
    /// The size for one file, given the range of each key field.
    pub(super) fn of(((step, file), ranges): &(&DeleteAtStep, Vec<Range>)) -> Self {
        let integer = |bound: &Option<Value>| match bound {
            Some(Value::Int(value)) => Some(i64::from(*value)),
            Some(Value::Long(value)) => Some(*value),
            _ => None,
        };
        let bounds = match &ranges[..] {
            [range] if *step == 0 => integer(&range.lower).zip(integer(&range.upper)),
            _ => None,
        };
        Self { files: 1, keys: file.entry.file.records.max(0) as usize, bounds }
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self {
            files: self.files + other.files,
            keys: self.keys.saturating_add(other.keys),
            bounds: self.bounds.zip(other.bounds).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))),
        }
    }

    fn hashed(self) -> usize {
        self.keys.saturating_mul(BYTES_PER_KEY)
    }

    /// The size of an array with one slot for each integer in the bounds, if that is no larger than
    /// the hash table.
    fn dense(self) -> Option<usize> {
        let (least, greatest) = self.bounds.filter(|_| self.files < usize::from(u16::MAX))?;
        let slots = usize::try_from(greatest.checked_sub(least)?).ok()? + 1;
        slots.checked_mul(size_of::<u16>()).filter(|bytes| *bytes <= self.hashed())
    }

    pub(super) fn span(self) -> Option<RangeInclusive<i64>> {
        self.dense().and(self.bounds).map(|(least, greatest)| least..=greatest)
    }

    pub(super) fn memory(self) -> usize {
        self.dense().unwrap_or(self.hashed())
    }
}
