//! The column metrics that a manifest keeps for a file, by Iceberg Java's rules.

use std::collections::HashMap;

use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};

use super::layout::{Leaf, Role};
use super::statistics::Statistics;
use crate::manifest::Metrics;
use frazil_base::error::Result;
use frazil_base::metrics_mode::MetricsMode;
use frazil_base::properties::Properties;
use frazil_base::truncate;

const DEFAULT: MetricsMode = MetricsMode::Bounds(16);

/// The `write.metadata.metrics.*` mode of each field.
#[derive(Clone, Debug)]
pub struct Modes {
    default: MetricsMode,
    by_id: HashMap<i32, MetricsMode>,
}

impl Modes {
    /// `sorted` has the source fields of the sort order's order-preserving transforms. They get
    /// bounds even if the default mode has none.
    pub fn new(properties: &Properties, schema: &Schema, sorted: &[i32]) -> Result<Self> {
        const PREFIX: &str = "write.metadata.metrics.";
        let mut modes = Self { default: DEFAULT, by_id: HashMap::new() };
        let limit: Option<i64> =
            properties.number(&format!("{PREFIX}max-inferred-column-defaults"))?;
        let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(100);
        let mut leaves = Vec::new();
        let structs = collect_leaves(schema.as_struct().fields(), &mut leaves);
        if let Some(text) = properties.get(&format!("{PREFIX}default")) {
            modes.default = parse(text, DEFAULT);
        } else if leaves.len() + structs > limit {
            modes.default = MetricsMode::None;
            modes.by_id.extend(leaves.iter().take(limit).map(|id| (*id, DEFAULT)));
        }
        if matches!(modes.default, MetricsMode::None | MetricsMode::Counts) {
            modes.by_id.extend(sorted.iter().map(|id| (*id, DEFAULT)));
        }
        for (name, text) in properties.under(&format!("{PREFIX}column.")) {
            let mode = parse(text, modes.default);
            modes.by_id.extend(schema.field_id_by_name(name).map(|id| (id, mode)));
        }
        Ok(modes)
    }

    /// Whole bounds for every field.
    pub fn full() -> Self {
        Self { default: MetricsMode::Bounds(usize::MAX), by_id: HashMap::new() }
    }

    /// Gives a field at least its counts.
    pub fn count(&mut self, id: i32) {
        if self.of(id) == MetricsMode::None {
            self.by_id.insert(id, MetricsMode::Counts);
        }
    }

    pub(crate) fn of(&self, id: i32) -> MetricsMode {
        self.by_id.get(&id).copied().unwrap_or(self.default)
    }
}

/// Lists the leaves, those of a level before those inside it, and counts the struct fields.
fn collect_leaves(fields: &[NestedFieldRef], leaves: &mut Vec<i32>) -> usize {
    let is_leaf = |field: &&NestedFieldRef| {
        matches!(*field.field_type, Type::Primitive(_) | Type::Variant(_))
    };
    leaves.extend(fields.iter().filter(is_leaf).map(|field| field.id));
    let inside = |field: &NestedFieldRef| match field.field_type.as_ref() {
        Type::Struct(inner) => 1 + collect_leaves(inner.fields(), leaves),
        Type::List(list) => collect_leaves(std::slice::from_ref(&list.element_field), leaves),
        Type::Map(map) => collect_leaves(&[map.key_field.clone(), map.value_field.clone()], leaves),
        Type::Primitive(_) | Type::Variant(_) => 0,
    };
    fields.iter().map(inside).sum()
}

/// Only warns of an invalid mode. Iceberg Java stores and ignores those, so the table must stay
/// writable.
fn parse(text: &str, fallback: MetricsMode) -> MetricsMode {
    MetricsMode::parse(text).unwrap_or_else(|| {
        tracing::warn!("ignoring the invalid mode '{text}' in `write.metadata.metrics.*`");
        fallback
    })
}

/// Adds one leaf column's size and statistics, over the whole file, to the file's metrics.
pub(super) fn record(metrics: &mut Metrics, leaf: &Leaf, size: usize, statistics: &Statistics) {
    let id = leaf.id;
    if leaf.mode == MetricsMode::None {
        return;
    }
    if !matches!(leaf.role, Role::VariantMetadata | Role::VariantValue) {
        metrics.column_sizes.push((id, size as i64));
    }
    if leaf.role == Role::VariantValue || leaf.descriptor.max_rep_level() > 0 {
        return;
    }
    metrics.value_counts.push((id, statistics.values as i64));
    metrics.null_counts.push((id, statistics.nulls as i64));
    if matches!(leaf.ty, PrimitiveType::Float | PrimitiveType::Double) {
        metrics.nan_counts.push((id, statistics.nans as i64));
    }
    let (MetricsMode::Bounds(length), Some(bounds), Role::Column) =
        (leaf.mode, statistics.portable_bounds(leaf), leaf.role)
    else {
        return;
    };
    let [lower, upper] =
        [&bounds.lower, &bounds.upper].map(|bound| bound.clone().typed(&leaf.ty).to_bytes());
    let (length, is_text) = match leaf.ty {
        PrimitiveType::String => (length, true),
        PrimitiveType::Binary => (length, false),
        _ => (usize::MAX, false),
    };
    metrics.lower_bounds.push((id, truncate::prefix(&lower, length, is_text).into()));
    metrics
        .upper_bounds
        .extend(truncate::upper_bound(&upper, length, is_text).map(|upper| (id, upper)));
}
