//! The values of the `write.metadata.metrics.*` properties.

/// Which statistics of a column a manifest keeps for each file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricsMode {
    /// No statistics.
    None,
    /// The counts of values, nulls and NaNs.
    Counts,
    /// Counts, and bounds cut to this length.
    Bounds(usize),
}

impl MetricsMode {
    /// Reads `none`, `counts`, `truncate(<length>)` or `full`, in any case.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let length =
            text.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        match (text.as_str(), length) {
            ("none", _) => Some(Self::None),
            ("counts", _) => Some(Self::Counts),
            ("full", _) => Some(Self::Bounds(usize::MAX)),
            (_, Some(length @ 1..)) => Some(Self::Bounds(length)),
            _ => None,
        }
    }
}
