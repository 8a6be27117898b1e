//! What statistics tell about the values of one field.

use std::cmp::Ordering;

use iceberg::spec::PrimitiveType;

use super::{Op, Predicate};
use crate::manifest::{FieldSummary, Metrics};
use frazil_base::value::Value;

/// The values that a field may have. It may claim too many, and the default allows any.
#[derive(Clone, Debug)]
pub struct Range {
    /// No value is less than this, if that is known.
    pub lower: Option<Value>,
    /// No value is greater than this, if that is known.
    pub upper: Option<Value>,
    /// Whether there may be nulls.
    pub nulls: bool,
    /// Whether there may be values other than null.
    pub values: bool,
    /// Whether there may be NaNs.
    pub nans: bool,
}

impl Default for Range {
    fn default() -> Self {
        Self { lower: None, upper: None, nulls: true, values: true, nans: true }
    }
}

/// Orders as SQL does: the two zeros are equal. None for NaN, or values of two types.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
        _ => (std::mem::discriminant(a) == std::mem::discriminant(b)).then(|| a.compare(b)),
    }
}

impl Range {
    /// The range of a column that has the same value, or null, in every row.
    pub fn constant(value: Option<&Value>) -> Self {
        Self {
            lower: value.cloned(),
            upper: value.cloned(),
            nulls: value.is_none(),
            values: value.is_some(),
            nans: value.is_some_and(Value::is_nan),
        }
    }

    /// Takes bounds in their binary form. Writers disagree on the order of UUIDs, so those are
    /// left out, and so are bounds that an old writer spoilt with a NaN.
    pub(crate) fn bounded(self, [lower, upper]: [Option<&[u8]>; 2], ty: &PrimitiveType) -> Self {
        let [lower, upper] = [lower, upper].map(|bound| Value::from_bytes(bound?, ty));
        match *ty == PrimitiveType::Uuid || lower.iter().chain(&upper).any(Value::is_nan) {
            true => self,
            false => Self { lower, upper, ..self },
        }
    }

    /// What a file's metrics say of the column with this id.
    pub fn of_file(metrics: &Metrics, id: i32, ty: &PrimitiveType) -> Self {
        fn get<T>(pairs: &[(i32, T)], id: i32) -> Option<&T> {
            pairs.iter().find(|(key, _)| *key == id).map(|(_, value)| value)
        }
        let nulls = get(&metrics.null_counts, id);
        let counts = Self {
            nulls: nulls != Some(&0),
            values: nulls.is_none() || nulls != get(&metrics.value_counts, id),
            nans: get(&metrics.nan_counts, id) != Some(&0),
            ..Self::default()
        };
        counts.bounded(
            [&metrics.lower_bounds, &metrics.upper_bounds]
                .map(|all| get(all, id).map(Vec::as_slice)),
            ty,
        )
    }

    /// What a manifest's summary says of a partition field.
    pub fn of_manifest(summary: &FieldSummary, ty: &PrimitiveType) -> Self {
        let nans = summary.contains_nan != Some(false);
        let counts = Self {
            nulls: summary.contains_null,
            values: nans || summary.lower.is_some() || !summary.contains_null,
            nans,
            ..Self::default()
        };
        counts.bounded([summary.lower.as_deref(), summary.upper.as_deref()], ty)
    }

    /// Whether the two may have a value, or null, in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let below = |a: &Self, b: &Self| match (&a.upper, &b.lower) {
            (Some(Value::Float(_) | Value::Double(_)), _) => false,
            (Some(upper), Some(lower)) => compare(upper, lower) == Some(Ordering::Less),
            _ => false,
        };
        (self.nulls && other.nulls)
            || (self.values && other.values && !below(self, other) && !below(other, self))
    }

    /// Widens the range to cover `other` too.
    pub fn widen(&mut self, other: &Self) {
        let outer = |own: &mut Option<Value>, other: &Option<Value>, outward| match own
            .as_ref()
            .zip(other.as_ref())
            .and_then(|(own, other)| compare(other, own))
        {
            Some(order) if order == outward => own.clone_from(other),
            Some(_) => {}
            None => *own = None,
        };
        outer(&mut self.lower, &other.lower, Ordering::Less);
        outer(&mut self.upper, &other.upper, Ordering::Greater);
        self.nulls |= other.nulls;
        self.values |= other.values;
        self.nans |= other.nans;
    }

    /// Whether any of the values may satisfy the predicate.
    pub fn may_match(&self, predicate: &Predicate) -> bool {
        let Predicate { op, values, .. } = predicate;
        let is = |bound: &Option<Value>, wanted: fn(Ordering) -> bool, value: &Value| {
            bound.as_ref().and_then(|bound| compare(bound, value)).is_some_and(wanted)
        };
        let (lower, upper) = (&self.lower, &self.upper);
        match (op, &values[..]) {
            (Op::IsNull, _) => self.nulls,
            _ if !self.values => false,
            (Op::In, _) => values
                .iter()
                .any(|v| !is(lower, Ordering::is_gt, v) && !is(upper, Ordering::is_lt, v)),
            // Engines differ on how NaN compares, and on whether the zeros are equal.
            (_, [Value::Float(_) | Value::Double(_), ..]) if self.nans || *op == Op::NotIn => true,
            (Op::Lt, [v @ (Value::Float(_) | Value::Double(_))]) | (Op::LtEq, [v]) => {
                !is(lower, Ordering::is_gt, v)
            }
            (Op::Gt, [v @ (Value::Float(_) | Value::Double(_))]) | (Op::GtEq, [v]) => {
                !is(upper, Ordering::is_lt, v)
            }
            (Op::Lt, [v]) => !is(lower, Ordering::is_ge, v),
            (Op::Gt, [v]) => !is(upper, Ordering::is_le, v),
            (Op::NotIn, _) => !values
                .iter()
                .any(|v| is(lower, Ordering::is_eq, v) && is(upper, Ordering::is_eq, v)),
            (Op::StartsWith, [v @ Value::Bytes(prefix)]) => {
                let inside =
                    matches!(lower, Some(Value::Bytes(lower)) if lower.starts_with(prefix));
                (inside || !is(lower, Ordering::is_gt, v)) && !is(upper, Ordering::is_lt, v)
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_widened_range_overlaps_all_that_its_parts_do() {
        let bounds = [None, Some(1), Some(2), Some(3)].map(|bound| bound.map(Value::Int));
        let mut ranges = vec![Range::constant(None)];
        for (lower, upper) in bounds.iter().flat_map(|a| bounds.iter().map(move |b| (a, b))) {
            let (lower, upper) = (lower.clone(), upper.clone());
            ranges.push(Range { lower, upper, nulls: false, ..Range::default() });
        }
        for (a, b) in ranges.iter().flat_map(|a| ranges.iter().map(move |b| (a, b))) {
            let mut hull = a.clone();
            hull.widen(b);
            assert!(ranges.iter().all(|c| c.overlaps(&hull) || !(c.overlaps(a) || c.overlaps(b))));
        }
        let [mut hull, two, three] = [1, 2, 3].map(|n| Range::constant(Some(&Value::Int(n))));
        hull.widen(&two);
        assert!(!hull.overlaps(&three));
    }
}
