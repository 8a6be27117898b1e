//! The `write.parquet.*` properties.

use iceberg::spec::Schema;

use super::compress::Codec;
use frazil_base::error::{Result, bail};
use frazil_base::properties::Properties;

/// How one kind of file is written.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(super) codec: Codec,
    pub(super) row_group_bytes: usize,
    pub(super) page_bytes: usize,
    pub(super) page_rows: usize,
    pub(super) dictionary_bytes: usize,
    pub(super) v2_pages: bool,
    properties: Properties,
}

/// What may be set for each column.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnSettings {
    pub(super) dictionary: bool,
    pub(super) statistics: bool,
    pub(super) bloom_filter: Option<BloomFilter>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BloomFilter {
    pub(super) bytes: usize,
    pub(super) false_positives: f64,
}

impl Settings {
    /// Reads the `write.parquet.*` properties.
    pub fn for_data(properties: &Properties) -> Result<Self> {
        Self::parse(properties, "write.parquet.")
    }

    /// Each `write.delete.parquet.*` property falls back on the one for data.
    pub fn for_deletes(properties: &Properties) -> Result<Self> {
        Self::parse(properties, "write.delete.parquet.")
    }

    fn parse(properties: &Properties, prefix: &str) -> Result<Self> {
        let key = |name: &str| {
            let own = format!("{prefix}{name}");
            match properties.get(&own) {
                Some(_) => own,
                None => format!("write.parquet.{name}"),
            }
        };
        // Pages count their bytes and values in 32 bits.
        let bounded = |name, default| {
            Ok::<_, frazil_base::error::Error>(
                properties.positive(&key(name), default)?.min(1 << 30),
            )
        };
        let versions = [("v1", false), ("v2", true)];
        Ok(Self {
            codec: Codec::parse(properties, &key("compression-codec"), &key("compression-level"))?,
            row_group_bytes: properties.positive(&key("row-group-size-bytes"), 128 << 20)?,
            page_bytes: bounded("page-size-bytes", 1 << 20)?,
            page_rows: bounded("page-row-limit", 20_000)?,
            dictionary_bytes: bounded("dict-size-bytes", 2 << 20)?,
            v2_pages: properties.choice(&key("page-version"), &versions)?.unwrap_or(false),
            properties: properties.clone(),
        })
    }

    pub(super) fn column(&self, schema: &Schema, id: i32) -> Result<ColumnSettings> {
        let properties = &self.properties;
        // A column has more than one name: `a.element.b` is also `a.b`.
        let key = |setting: &str| {
            let prefix = format!("write.parquet.{setting}.column.");
            let named = properties
                .under(&prefix)
                .find(|(name, _)| schema.field_id_by_name(name) == Some(id));
            format!("{prefix}{}", named.map_or("", |(name, _)| name))
        };
        let mut bloom_filter = None;
        if properties.flag(&key("bloom-filter-enabled"), false)? {
            let false_positives = properties.number(&key("bloom-filter-fpp"))?.unwrap_or(0.01);
            if !(false_positives > 0.0 && false_positives < 1.0) {
                bail!(InvalidArgument, "`{}` must be between 0 and 1", key("bloom-filter-fpp"));
            }
            let max_bytes = properties.positive("write.parquet.bloom-filter-max-bytes", 1 << 20)?;
            let distinct: Option<u64> = properties.number(&key("bloom-filter-ndv"))?;
            let needed =
                |distinct| distinct as f64 / -(1.0 - f64::powf(false_positives, 1.0 / 8.0)).ln();
            let bytes = distinct.map_or(usize::MAX, |distinct| needed(distinct) as usize);
            bloom_filter =
                Some(BloomFilter { bytes: bytes.min(1 << max_bytes.ilog2()), false_positives });
        }
        Ok(ColumnSettings {
            dictionary: properties.flag(&key("dict-encoding-enabled"), true)?,
            statistics: properties.flag(&key("stats-enabled"), true)?,
            bloom_filter,
        })
    }
}
