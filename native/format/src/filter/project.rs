//! Turns a filter on columns into one on partition values that every matching row passes.

use iceberg::spec::{PrimitiveType, Transform};

use super::{Filter, Op, Predicate};
use frazil_base::partition::{Field, Partitioning};
use frazil_base::value::Value;

impl Filter {
    /// Whether all rows match in each partition of a spec that passes the [projection](Self::project).
    pub fn is_decided_by(&self, partitioning: &Partitioning) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().all(|part| part.is_decided_by(partitioning))
            }
            Self::Test(predicate) => partitioning
                .fields
                .iter()
                .any(|field| field.source_id == predicate.id && decides(field, predicate)),
            Self::Transformed(Transform::Truncate(_), _) => false,
            Self::Transformed(..) => matches!(self.project(partitioning), Self::Test(_)),
        }
    }
    /// Projects the filter onto a spec. The result refers to partition fields by position, not by
    /// id.
    pub fn project(&self, partitioning: &Partitioning) -> Self {
        let all = |parts: &[Self]| parts.iter().map(|part| part.project(partitioning)).collect();
        match self {
            Self::All(parts) => Self::All(all(parts)),
            Self::Any(parts) => Self::Any(all(parts)),
            Self::Transformed(transform, predicate) => {
                let is_meant = |field: &Field| {
                    field.source_id == predicate.id && field.transform == *transform
                };
                // Times before 1970 may lie in the next partition, as `project` explains.
                let is_early = is_time(*transform)
                    && predicate.values.iter().any(|it| matches!(it, Value::Int(..=0)));
                match partitioning.fields.iter().position(is_meant).filter(|_| !is_early) {
                    Some(at) => Self::Test(Predicate { id: at as i32, ..predicate.clone() }),
                    None => Self::TRUE,
                }
            }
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

fn is_time(transform: Transform) -> bool {
    matches!(transform, Transform::Year | Transform::Month | Transform::Day | Transform::Hour)
}

fn decides(field: &Field, predicate: &Predicate) -> bool {
    // Whether a partition since 1970 ends with the value that lies `step` from the operand.
    let ends_at = |step: i32| {
        let result = |step: i32| {
            field.apply(&match predicate.values.first()? {
                Value::Int(bound) => Value::Int(bound.checked_add(step)?),
                Value::Long(bound) => Value::Long(bound.checked_add(step.into())?),
                _ => return None,
            })
        };
        matches!((result(step), result(step + 1)), (Some(Value::Int(last @ 0..)), Some(Value::Int(next))) if last < next)
    };
    match (field.transform, predicate.op) {
        (Transform::Void | Transform::Unknown, _) => false,
        (_, Op::IsNull | Op::NotNull) => true,
        // Engines differ on how NaN compares, and on the order of UUIDs.
        (Transform::Identity, _) => !matches!(
            field.source,
            PrimitiveType::Float | PrimitiveType::Double | PrimitiveType::Uuid
        ),
        (transform, Op::Lt | Op::GtEq) if is_time(transform) => ends_at(-1),
        (transform, Op::LtEq | Op::Gt) if is_time(transform) => ends_at(0),
        _ => false,
    }
}

fn project(predicate: &Predicate, field: &Field, id: i32) -> Option<Filter> {
    let test = |op, values| Filter::Test(Predicate { id, op, values });
    let sources = &predicate.values;
    let results = || sources.iter().map(|value| field.apply(value)).collect::<Option<Vec<_>>>();
    // Iceberg Java before 0.11 put times before 1970 into the next partition.

    let late = |value: &Value| match value {
        Value::Int(number @ ..0) if is_time(field.transform) => Value::Int(number + 1),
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
