//! Filters as engines give them. Whatever is not understood skips nothing.

use iceberg::spec::{PrimitiveType, Schema};
use serde::Deserialize;

use super::{Filter, Op, Predicate};
use frazil_base::definition::{Kind, PartitionField};
use frazil_base::partition::Field;
use frazil_base::schema::named;
use frazil_base::value::Value;

/// A filter over column names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expression {
    /// Something that the engine could not translate.
    #[default]
    Unknown,
    /// All of these.
    And(Vec<Expression>),
    /// One of these.
    Or(Vec<Expression>),
    /// SQL's negation: it does not hold where its operand is null.
    Not(Box<Expression>),
    /// The names that lead to a column, a comparison, and its operands.
    Test(Vec<String>, Op, Vec<Literal>),
    /// The same for a partition transform of a column.
    Transformed(PartitionField, Op, Vec<Literal>),
}

/// A constant: its type, and its value as text. Times are their numbers, decimals have a point, and
/// strings and binaries are in Base64.
#[derive(Clone, Debug, Deserialize)]
pub struct Literal(pub Kind, pub String);

impl Expression {
    /// A filter over the schema's field ids. A part that is not understood skips nothing.
    pub fn bind(&self, schema: &Schema) -> Filter {
        self.bind_as(schema, false, &mut true)
    }

    /// A filter that holds for the same rows, and that can be tested on the columns alone.
    pub fn bind_exactly(&self, schema: &Schema) -> Option<Filter> {
        self.bind_whole(schema).filter(|filter| !filter.has_transform())
    }

    /// The filter, if all of it is understood.
    pub fn bind_whole(&self, schema: &Schema) -> Option<Filter> {
        let mut is_exact = true;
        Some(self.bind_as(schema, false, &mut is_exact)).filter(|_| is_exact)
    }

    /// The strings that the filter restricts a column to with `IN`, if it does so.
    pub fn strings_of(&self, column: &str) -> Option<Vec<Value>> {
        match self {
            Self::And(parts) => parts.iter().find_map(|part| part.strings_of(column)),
            Self::Test(path, Op::In, literals) if *path == [column] => {
                literals.iter().map(|literal| value(literal, &PrimitiveType::String)).collect()
            }
            _ => None,
        }
    }

    fn bind_as(&self, schema: &Schema, negated: bool, is_exact: &mut bool) -> Filter {
        let mut all = |parts: &[Self]| {
            parts.iter().map(|part| part.bind_as(schema, negated, is_exact)).collect()
        };
        let bound = match (self, negated) {
            (Self::Unknown, _) => None,
            (Self::And(parts), false) | (Self::Or(parts), true) => Some(Filter::All(all(parts))),
            (Self::Or(parts), false) | (Self::And(parts), true) => Some(Filter::Any(all(parts))),
            (Self::Not(operand), _) => Some(operand.bind_as(schema, !negated, is_exact)),
            (Self::Test(path, op, literals), _) => {
                let op = if negated { opposite(*op) } else { Some(*op) };
                op.and_then(|op| {
                    let field = named(schema, path)?;
                    predicate(field.id, field.field_type.as_primitive_type()?, op, literals)
                        .map(Filter::Test)
                })
            }
            (Self::Transformed(field, op, literals), _) => {
                let op = if negated { opposite(*op) } else { Some(*op) };
                op.and_then(|op| transformed(schema, field, op, literals))
            }
        };
        *is_exact &= bound.is_some();
        bound.unwrap_or(Filter::TRUE)
    }
}

pub(super) fn opposite(op: Op) -> Option<Op> {
    let pairs =
        [(Op::IsNull, Op::NotNull), (Op::Lt, Op::GtEq), (Op::LtEq, Op::Gt), (Op::In, Op::NotIn)];
    pairs
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .find(|(from, _)| *from == op)
        .map(|(_, to)| to)
}

fn transformed(
    schema: &Schema,
    field: &PartitionField,
    op: Op,
    literals: &[Literal],
) -> Option<Filter> {
    let (source_id, transform) = (named(schema, &field.source)?.id, field.to_iceberg().ok()?.0);
    let unbound =
        iceberg::spec::PartitionField { source_id, field_id: 0, name: String::new(), transform };
    let result = Field::bind(&unbound, schema).ok()?.result;
    predicate(source_id, &result, op, literals).map(|test| Filter::Transformed(transform, test))
}

fn predicate(id: i32, ty: &PrimitiveType, op: Op, literals: &[Literal]) -> Option<Predicate> {
    let is_equality = matches!(op, Op::In | Op::NotIn);
    let convert = |literal: &Literal| match (literal.0, ty) {
        (Kind::String, PrimitiveType::Uuid) if is_equality => uuid(literal),
        _ => value(literal, ty),
    };
    let values = literals.iter().map(convert).collect::<Option<Vec<_>>>()?;
    let arity_fits =
        matches!(op, Op::IsNull | Op::NotNull | Op::In | Op::NotIn) || values.len() == 1;
    arity_fits.then_some(Predicate { id, op, values })
}

/// Spark sees a UUID as its text in lower case, which no other spelling equals.
fn uuid(literal: &Literal) -> Option<Value> {
    let text = value(literal, &PrimitiveType::String)?.to_bytes();
    let id =
        uuid::Uuid::try_parse_ascii(&text).ok().filter(|id| id.to_string().as_bytes() == text)?;
    Some(Value::Bytes(id.as_bytes().into()))
}

/// Converts a literal to a column's type. None unless the engine sees the column exactly as it is
/// stored, and the literal is a valid value of that type.
pub(super) fn value(Literal(kind, text): &Literal, ty: &PrimitiveType) -> Option<Value> {
    use PrimitiveType as P;
    use base64::Engine;
    let real = || text.parse::<f64>().ok().filter(|number| number.is_finite());
    Some(match (kind, ty) {
        (Kind::Boolean, P::Boolean) => Value::Bool(text.parse().ok()?),
        (Kind::Int | Kind::Long, P::Int) | (Kind::Date, P::Date) => Value::Int(text.parse().ok()?),
        (Kind::Int | Kind::Long, P::Long)
        | (Kind::Timestamp, P::Timestamp)
        | (Kind::Timestamptz, P::Timestamptz)
        | (Kind::TimestampNs, P::TimestampNs)
        | (Kind::TimestamptzNs, P::TimestamptzNs) => Value::Long(text.parse().ok()?),
        (Kind::Float, P::Float) => Value::Float(real().and_then(|_| text.parse().ok())?),
        (Kind::Double, P::Double) => Value::Double(real()?),
        (Kind::Int | Kind::Long | Kind::Decimal, P::Decimal { precision, scale }) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let (fraction, scale) = (fraction.trim_end_matches('0'), *scale as usize);
            let unscaled: i128 = format!("{whole}{fraction:0<scale$}").parse().ok()?;
            let fits = fraction.len() <= scale
                && unscaled.unsigned_abs() <= frazil_base::value::decimal_max(*precision) as u128;
            fits.then_some(Value::Decimal(unscaled))?
        }
        (Kind::String, P::String)
        | (Kind::Binary | Kind::Fixed, P::Binary | P::Fixed(_) | P::Uuid) => {
            Value::Bytes(base64::engine::general_purpose::STANDARD.decode(text).ok()?)
        }
        _ => return None,
    })
}
