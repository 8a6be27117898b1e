//! Turns a filter on columns into one on partition values that every matching row passes.

use iceberg::spec::{PrimitiveType, Transform};

use super::{Filter, Op, Predicate};
use frazil_base::partition::{Field, Partitioning};
use frazil_base::value::Value;

impl Filter {
    /// The result names each partition field by its position in the spec.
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
            // The partition that a strict bound opens or closes has no matching row.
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
            // Truncating the least integers wraps them around to the greatest.
            let wrapped = width.and_then(|width| match field.result {
                PrimitiveType::Int => Some(Value::Int(i32::MAX.saturating_sub_unsigned(width))),
                PrimitiveType::Long => Some(Value::Long(i64::MAX - i64::from(width))),
                _ => None,
            });
            if width.is_some() && result.compare(source).is_gt() {
                return None;
            }
            // A column promoted from int to long wrapped at the narrower type's end.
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
