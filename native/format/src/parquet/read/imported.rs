//! Describes a file that another program wrote, so that a table can take it as it is.

use std::collections::HashMap;

use iceberg::spec::{NestedFieldRef, PrimitiveType};

use super::file::naming;
use super::leaf::Leaf;
use super::projection::{Known, Projection};
use super::prune::collect;
use super::{Io, ParquetFile};
use crate::manifest::{ContentFile, Metrics};
use crate::parquet::write::Modes;
use frazil_base::error::{Result, bail};
use frazil_base::metrics_mode::MetricsMode;
use frazil_base::truncate;
use frazil_base::value::Value;

impl ParquetFile {
    /// Makes the manifest entry of a file from its footer, without a partition. It fails if the
    /// file cannot be read as `fields`, of which the `known` ones come from its partition.
    pub fn describe(
        io: &Io,
        (location, size): (&str, u64),
        fields: &[NestedFieldRef],
        known: &Known,
        modes: &Modes,
    ) -> Result<ContentFile> {
        let file = Self::read_footer(io, location, size, false, None)?;
        naming(location, || {
            let (mut leaves, mut metrics) = (HashMap::new(), Metrics::default());
            collect(fields, &Projection::new(&file, fields, known)?.columns, &mut leaves);
            for field in fields {
                file.check_match(field, leaves.contains_key(&field.id))?;
            }
            let mut leaves = Vec::from_iter(leaves);
            leaves.sort_unstable_by_key(|(id, _)| *id);
            for (id, leaf) in &leaves {
                file.record(&mut metrics, *id, leaf, modes.of(*id));
            }
            let groups = file.reader.metadata().row_groups().iter();
            let starts =
                groups.filter_map(|group| Some(group.columns().first()?.byte_range().0 as i64));
            Ok(ContentFile {
                path: location.into(),
                format: ContentFile::PARQUET.into(),
                records: file.rows as i64,
                size: size as i64,
                metrics,
                split_offsets: starts.collect(),
                sort_order_id: Some(0),
                ..ContentFile::default()
            })
        })
    }

    /// Refuses a column that is meant for `field`, and that readers would not take for it.
    fn check_match(&self, field: &NestedFieldRef, is_found: bool) -> Result<()> {
        let name = &field.name;
        let columns = self.reader.metadata().file_metadata().schema().get_fields();
        if let Some(info) =
            columns.iter().find(|it| it.name() == name).map(|it| it.get_basic_info())
        {
            if info.has_id() && info.id() != field.id {
                bail!(
                    InvalidArgument,
                    "its column `{name}` has the field id {}, and the table's has {}",
                    info.id(),
                    field.id
                );
            }
        } else if !is_found
            && field.field_type.is_primitive()
            && let Some(column) = columns.iter().find(|it| it.name().eq_ignore_ascii_case(name))
        {
            bail!(
                InvalidArgument,
                "its column `{}` differs in case from the table's `{name}`, which would read as null",
                column.name()
            );
        }
        Ok(())
    }

    /// Adds a column's metrics. A footer does not count NaNs, so that count stays unknown.
    fn record(&self, metrics: &mut Metrics, id: i32, leaf: &Leaf, mode: MetricsMode) {
        if mode == MetricsMode::None {
            return;
        }
        let chunks = || self.reader.metadata().row_groups().iter().map(|it| it.column(leaf.index));
        metrics.column_sizes.push((id, chunks().map(|chunk| chunk.compressed_size()).sum()));
        metrics.value_counts.push((id, chunks().map(|chunk| chunk.num_values()).sum()));
        let nulls: Option<u64> = chunks().map(|chunk| chunk.statistics()?.null_count_opt()).sum();
        metrics.null_counts.extend(nulls.map(|nulls| (id, nulls as i64)));

        let ranges = self.ranges(leaf).into_iter().filter(|range| range.values);
        let whole = ranges.reduce(|mut whole, range| {
            whole.widen(&range);
            whole
        });
        let (MetricsMode::Bounds(length), Some(whole)) = (mode, whole) else {
            return;
        };
        let (length, is_text) = match leaf.ty {
            PrimitiveType::String => (length, true),
            PrimitiveType::Binary => (length, false),
            _ => (usize::MAX, false),
        };
        if let [Some(lower), Some(upper)] =
            [whole.lower, whole.upper].map(|it| it.as_ref().map(Value::to_bytes))
        {
            metrics.lower_bounds.push((id, truncate::prefix(&lower, length, is_text).into()));
            metrics
                .upper_bounds
                .extend(truncate::upper_bound(&upper, length, is_text).map(|upper| (id, upper)));
        }
    }
}
