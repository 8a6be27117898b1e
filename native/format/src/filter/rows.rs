//! Tests rows against a filter.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use iceberg::spec::{NestedFieldRef, PrimitiveType};

use super::{Filter, Op, Predicate};
use frazil_base::columns::{Values, descend, row_count};
use frazil_base::error::{Result, err};
use frazil_base::schema::path_to;
use frazil_base::value::Value;

impl Filter {
    /// Which rows match, given their `columns` in storage form. It is for a reader that has no
    /// engine to test them.
    pub fn matches(
        &self,
        fields: &[NestedFieldRef],
        columns: &[ArrayRef],
    ) -> Result<BooleanBuffer> {
        self.test_rows(fields, columns, false)
    }

    /// Like [`matches`](Self::matches), but it also passes the values on which the engines disagree.
    pub(crate) fn may_match_rows(
        &self,
        fields: &[NestedFieldRef],
        columns: &[ArrayRef],
    ) -> Result<BooleanBuffer> {
        self.test_rows(fields, columns, true)
    }

    fn test_rows(
        &self,
        fields: &[NestedFieldRef],
        columns: &[ArrayRef],
        passes_doubts: bool,
    ) -> Result<BooleanBuffer> {
        let rows = row_count(columns);
        let test = |part: &Self| part.test_rows(fields, columns, passes_doubts);
        match self {
            Self::All(parts) => parts
                .iter()
                .try_fold(BooleanBuffer::new_set(rows), |all, part| Ok(&all & &test(part)?)),
            Self::Any(parts) => parts
                .iter()
                .try_fold(BooleanBuffer::new_unset(rows), |any, part| Ok(&any | &test(part)?)),
            Self::Transformed(..) => Ok(BooleanBuffer::new_set(rows)),
            Self::Test(predicate) => {
                let path = path_to(fields, predicate.id).unwrap_or_default();
                let ty = path.last().and_then(|(_, field)| field.field_type.as_primitive_type());
                let ty = ty.ok_or_else(|| err!(Internal, "a filter's column is not read"))?;
                let array = descend(columns, &Vec::from_iter(path.iter().map(|(at, _)| *at)))?;
                let holds = predicate.test_values(Values::of(&array)?, rows, ty, passes_doubts);
                Ok(match array.nulls() {
                    Some(nulls) if predicate.op == Op::IsNull => !nulls.inner(),
                    Some(nulls) => &holds & nulls.inner(),
                    None => holds,
                })
            }
        }
    }
}

/// Compares each of `rows` values with constants. None for an operator that does not compare.
fn compare_all<T: Ord + Copy>(
    op: Op,
    constants: Option<Vec<T>>,
    rows: usize,
    value: impl Fn(usize) -> T,
) -> Option<BooleanBuffer> {
    let mut constants = constants?;
    constants.sort_unstable();
    Some(match (op, &constants[..]) {
        (Op::Lt, [limit]) => BooleanBuffer::collect_bool(rows, |row| value(row) < *limit),
        (Op::LtEq, [limit]) => BooleanBuffer::collect_bool(rows, |row| value(row) <= *limit),
        (Op::Gt, [limit]) => BooleanBuffer::collect_bool(rows, |row| value(row) > *limit),
        (Op::GtEq, [limit]) => BooleanBuffer::collect_bool(rows, |row| value(row) >= *limit),
        (Op::In, [only]) => BooleanBuffer::collect_bool(rows, |row| value(row) == *only),
        (Op::In | Op::NotIn, all) => BooleanBuffer::collect_bool(rows, |row| {
            all.binary_search(&value(row)).is_ok() == (op == Op::In)
        }),
        _ => return None,
    })
}

impl Predicate {
    /// Tests every value, also those under a null.
    fn test_values(
        &self,
        values: Values,
        rows: usize,
        ty: &PrimitiveType,
        passes_doubts: bool,
    ) -> BooleanBuffer {
        let is_ordered = !matches!(self.op, Op::IsNull | Op::In | Op::NotIn);
        if self.op == Op::NotNull || (passes_doubts && is_ordered && *ty == PrimitiveType::Uuid) {
            return BooleanBuffer::new_set(rows);
        }
        if self.op == Op::IsNull {
            return BooleanBuffer::new_unset(rows);
        }
        let numbers = || {
            let number = |constant: &Value| match *constant {
                Value::Int(int) => Some(i64::from(int)),
                Value::Long(long) => Some(long),
                Value::Decimal(unscaled) => unscaled.try_into().ok(),
                _ => None,
            };
            self.values.iter().map(number).collect()
        };
        let quick = match values {
            Values::Int(ints) => compare_all(self.op, numbers(), rows, |row| ints[row].into()),
            Values::Long(longs) => compare_all(self.op, numbers(), rows, |row| longs[row]),
            Values::Bytes(texts) => {
                let constants = self.values.iter().map(|constant| match constant {
                    Value::Bytes(bytes) => Some(&bytes[..]),
                    _ => None,
                });
                compare_all(self.op, constants.collect(), rows, |row| texts.value(row))
            }
            _ => None,
        };
        quick.unwrap_or_else(|| {
            BooleanBuffer::collect_bool(rows, |row| {
                let value = values.value(row).typed(ty);
                let is_zero = value == Value::Float(0.0) || value == Value::Double(0.0);
                (passes_doubts && (is_zero || value.is_nan())) || self.holds(&value)
            })
        })
    }
    fn holds(&self, value: &Value) -> bool {
        // As in Spark, the zeros are equal and NaN is the greatest. No constant is NaN.
        let mut orders = self.values.iter().map(|constant| match (value, constant) {
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Greater),
            (Value::Double(a), Value::Double(b)) => a.partial_cmp(b).unwrap_or(Ordering::Greater),
            _ => value.compare(constant),
        });
        match self.op {
            Op::IsNull => false,
            Op::NotNull => true,
            Op::Lt => orders.all(Ordering::is_lt),
            Op::LtEq => orders.all(Ordering::is_le),
            Op::Gt => orders.all(Ordering::is_gt),
            Op::GtEq => orders.all(Ordering::is_ge),
            Op::In => orders.any(Ordering::is_eq),
            Op::NotIn => orders.all(Ordering::is_ne),
            Op::StartsWith => matches!((value, &self.values[..]),
                (Value::Bytes(text), [Value::Bytes(prefix)]) if text.starts_with(prefix)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BinaryArray, Float64Array, Int32Array, Int64Array};
    use iceberg::spec::NestedField;

    use super::*;

    #[test]
    fn rows_are_tested_by_their_type_and_doubtful_ones_pass_for_an_engine() {
        let ints: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, Some(3), Some(-5)]));
        let longs: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3, i64::MIN]));
        let doubles: ArrayRef = Arc::new(Float64Array::from(vec![1.0, f64::NAN, -0.0, 9.0]));
        let texts: ArrayRef =
            Arc::new(BinaryArray::from_iter([Some("a"), None, Some("ab"), Some("é")]));
        let text = |text: &str| Value::Bytes(text.into());
        let decimal = || PrimitiveType::Decimal { precision: 9, scale: 2 };
        use PrimitiveType::{Double, Int, Long, String, Uuid};
        for (array, ty, op, values, exact, for_engine) in [
            (&ints, Int, Op::Lt, vec![Value::Int(3)], "1001", "1001"),
            (&ints, Int, Op::NotIn, vec![Value::Int(3), Value::Int(1)], "0001", "0001"),
            (&ints, Int, Op::IsNull, vec![], "0100", "0100"),
            (&ints, Int, Op::NotNull, vec![], "1011", "1011"),
            (&ints, decimal(), Op::GtEq, vec![Value::Decimal(1)], "1010", "1010"),
            (&ints, decimal(), Op::Lt, vec![Value::Decimal(i128::MAX)], "1011", "1011"),
            (&longs, Long, Op::In, vec![Value::Long(3), Value::Long(1)], "1010", "1010"),
            (&longs, Long, Op::IsNull, vec![], "0000", "0000"),
            (&doubles, Double, Op::Lt, vec![Value::Double(0.0)], "0000", "0110"),
            (&doubles, Double, Op::Gt, vec![Value::Double(2.0)], "0101", "0111"),
            (&texts, String, Op::Gt, vec![text("a")], "0011", "0011"),
            (&texts, String, Op::StartsWith, vec![text("a")], "1010", "1010"),
            (&texts, Uuid, Op::Gt, vec![text("b")], "0001", "1011"),
        ] {
            let filter = Filter::Test(Predicate { id: 1, op, values });
            let fields = [NestedField::optional(1, "a", ty.into()).into()];
            let found = [false, true].map(|passes_doubts| {
                let bits =
                    filter.test_rows(&fields, std::slice::from_ref(array), passes_doubts).unwrap();
                std::string::String::from_iter(bits.iter().map(|bit| if bit { '1' } else { '0' }))
            });
            assert_eq!(found, [exact, for_engine], "{filter:?}");
        }
    }
}
