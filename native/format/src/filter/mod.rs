//! Filters that skip manifests, files, row groups and pages.
//!
//! A filter only ever skips what cannot match under the rules of either engine. The engine still
//! tests every row, unless whole partitions [decide](Filter::is_decided_by) the filter. So pushing
//! one down never changes an answer.

mod bind;
mod project;
mod range;
mod rows;
pub mod sql;

use iceberg::spec::Transform;
use serde::{Deserialize, Serialize};

pub use bind::{Expression, Literal};
pub use range::Range;
pub use sql::parse_time;

use frazil_base::value::Value;

/// How a column is compared. None of these matches a null, but for [`Op::IsNull`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "SQL defines them")]
pub enum Op {
    IsNull,
    NotNull,
    Lt,
    LtEq,
    Gt,
    GtEq,
    In,
    NotIn,
    StartsWith,
}

/// A test of one primitive field, with values of its type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predicate {
    /// The field's id.
    pub id: i32,
    pub(crate) op: Op,
    pub(crate) values: Vec<Value>,
}

/// A filter bound to field ids, with no negation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Filter {
    /// Holds if all of these do, and so if there are none.
    All(Vec<Filter>),
    /// Holds if any of these does.
    Any(Vec<Filter>),
    /// Holds if the predicate does.
    Test(Predicate),
    /// Holds if the predicate does for this transform of its field. Only the values of a partition
    /// field with that transform can show that it does not.
    Transformed(Transform, Predicate),
}

impl Filter {
    /// The filter that every row passes.
    pub const TRUE: Self = Self::All(Vec::new());

    /// Whether it can skip nothing.
    pub fn is_true(&self) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(Self::is_true),
            Self::Any(parts) => parts.iter().any(Self::is_true),
            Self::Test(_) | Self::Transformed(..) => false,
        }
    }

    fn has_transform(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::has_transform),
            Self::Test(_) => false,
            Self::Transformed(..) => true,
        }
    }

    /// Whether it may hold, given whether each predicate may.
    pub fn may_hold(&self, test: &mut impl FnMut(&Predicate) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_hold(test)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(test)),
            Self::Test(predicate) => test(predicate),
            Self::Transformed(..) => true,
        }
    }

    /// A filter that passes every row that this one rejects. It may pass other rows too.
    pub fn complement(&self) -> Self {
        let all = |parts: &[Self]| parts.iter().map(Self::complement).collect();
        match self {
            Self::All(parts) => Self::Any(all(parts)),
            Self::Any(parts) => Self::All(all(parts)),
            Self::Transformed(..) => Self::TRUE,
            Self::Test(test) => {
                let with = |op| Self::Test(Predicate { op, ..test.clone() });
                match bind::opposite(test.op) {
                    None => Self::TRUE,
                    Some(op @ (Op::IsNull | Op::NotNull)) => with(op),
                    Some(op) => Self::Any(vec![with(op), with(Op::IsNull)]),
                }
            }
        }
    }

    /// The fields that it tests.
    pub fn ids(&self) -> Vec<i32> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::ids).collect(),
            Self::Test(predicate) => vec![predicate.id],
            Self::Transformed(..) => Vec::new(),
        }
    }

    /// Whether some row may match, given what is known of each field.
    pub fn may_match(&self, range_of: impl Fn(i32) -> Range) -> bool {
        self.may_hold(&mut |predicate| range_of(predicate.id).may_match(predicate))
    }
}
