//! Turns a filter on columns into one on partition values that every matching row passes.

use iceberg::spec::{PrimitiveType, Transform};

use super::{Filter, Op, Predicate};
use frazil_base::partition::{Field, Partitioning};
use frazil_base::value::Value;

impl Filter {
    /// Projects the filter onto a spec. The result refers to partition fields by position, not by
    /// id.
    pub fn project(&self, partitioning: &Partitioning) -> Self {
        let all = |parts: &[Self]| parts.iter().map(|part| part.project(partitioning)).collect();
        match self {
            Self::All(parts) => Self::All(all(parts)),
            Self::Any(parts) => Self::Any(all(parts)),
            Self::Test(predicate) => {
                let fields = (0..)
                    .zip(&partitioning.fields)
                    .filter(|(_, field)| field.source_id == predicate.id);
                Self::All(
                    fields
                        .filter_map(|(position, field)| project(predicate, field, position))
                        .collect(),
                )
            }
        }
    }
}

fn project(predicate: &Predicate, field: &Field, id: i32) -> Option<Filter> {
    let test = |op, values| Filter::Test(Predicate { id, op, values });
    let sources = &predicate.values;
    let results = || sources.iter().map(|value| field.apply(value)).collect::<Option<Vec<_>>>();
    // Iceberg Java before 0.11 put times before 1970 into the next partition.
    let is_time = matches!(
        field.transform,
        Transform::Year | Transform::Month | Transform::Day | Transform::Hour
    );
    let late = |value: &Value| match value {
        Value::Int(number @ ..0) if is_time => Value::Int(number + 1),
        other => other.clone(),
    };
    Some(match (field.transform, predicate.op) {
        (Transform::Void | Transform::Unknown, _) => return None,
        (Transform::Identity, op) | (_, op @ (Op::IsNull | Op::NotNull)) => {
            test(op, sources.clone())
        }
        (_, Op::In) => {
            test(Op::In, results()?.iter().flat_map(|value| [value.clone(), late(value)]).collect())
        }
        (Transform::Bucket(_), _) | (_, Op::NotIn) => return None,
        (_, Op::StartsWith) => test(Op::StartsWith, results()?),
        (transform, op) => {
            // Makes a strict bound inclusive first, so that `x < 10` skips a partition starting at
            // 10.
            let step = match op {
                Op::Lt => -1,
                Op::Gt => 1,
                _ => 0,
            };
            let source = &match sources.first()? {
                Value::Int(bound) => Value::Int(bound.saturating_add(step)),
                Value::Long(bound) => Value::Long(bound.saturating_add(step.into())),
                other => other.clone(),
            };
            let result = field.apply(source)?;
            let width = if let Transform::Truncate(width) = transform { Some(width) } else { None };
            // Truncating integers near the minimum wraps them around to near the maximum.
            let wrapped = width.and_then(|width| match field.result {
                PrimitiveType::Int => Some(Value::Int(i32::MAX.saturating_sub_unsigned(width))),
                PrimitiveType::Long => Some(Value::Long(i64::MAX - i64::from(width))),
                _ => None,
            });
            if width.is_some() && result.compare(source).is_gt() {
                return None;
            }
            // If the column was promoted from int to long, old files wrapped at the int maximum.
            let narrow = width.filter(|_| field.result == PrimitiveType::Long).map(|width| {
                let end = i64::from(i32::MAX);
                Filter::All(vec![
                    test(Op::GtEq, vec![Value::Long(end - i64::from(width))]),
                    test(Op::LtEq, vec![Value::Long(end)]),
                ])
            });
            match op {
                Op::Lt | Op::LtEq => {
                    let wrapped = wrapped.map(|least| test(Op::GtEq, vec![least]));
                    Filter::Any(
                        [test(Op::LtEq, vec![late(&result)])]
                            .into_iter()
                            .chain(wrapped)
                            .chain(narrow)
                            .collect(),
                    )
                }
                _ => test(Op::GtEq, vec![result]),
            }
        }
    })
}
