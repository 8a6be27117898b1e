//! Tests rows against a filter, for a reader that has no engine to do it.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use iceberg::spec::NestedFieldRef;

use super::{Filter, Op, Predicate};
use frazil_base::columns::{Values, descend, row_count};
use frazil_base::error::{Result, err};
use frazil_base::schema::path_to;
use frazil_base::value::Value;

impl Filter {
    /// Which rows match, given their `columns` in storage form.
    pub fn matches(
        &self,
        fields: &[NestedFieldRef],
        columns: &[ArrayRef],
    ) -> Result<BooleanBuffer> {
        let rows = row_count(columns);
        match self {
            Self::All(parts) => parts.iter().try_fold(BooleanBuffer::new_set(rows), |all, part| {
                Ok(&all & &part.matches(fields, columns)?)
            }),
            Self::Any(parts) => {
                parts.iter().try_fold(BooleanBuffer::new_unset(rows), |any, part| {
                    Ok(&any | &part.matches(fields, columns)?)
                })
            }
            Self::Test(predicate) => {
                let path = path_to(fields, predicate.id).unwrap_or_default();
                let ty = path.last().and_then(|(_, field)| field.field_type.as_primitive_type());
                let ty = ty.ok_or_else(|| err!(Internal, "a filter's column is not read"))?;
                let array = descend(columns, &Vec::from_iter(path.iter().map(|(at, _)| *at)))?;
                let values = Values::of(&array)?;
                Ok(BooleanBuffer::collect_bool(rows, |row| match array.is_null(row) {
                    true => predicate.op == Op::IsNull,
                    false => predicate.holds(&values.value(row).typed(ty)),
                }))
            }
        }
    }
}

impl Predicate {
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
