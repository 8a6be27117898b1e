//! Estimates how many distinct values a column has, with the Theta sketch of Apache DataSketches.
//!
//! A sketch keeps the smallest hashes of its values. Iceberg stores it in that library's compact
//! form, so that other engines can merge it with their own.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The type of a Puffin blob that holds a sketch.
pub const BLOB_TYPE: &str = "apache-datasketches-theta-v1";
/// Counts up to this are exact. Larger ones have a standard error of 1.6%.
const KEPT: usize = 4096;
/// The library's default seed, which the Puffin spec prescribes.
const SEED: u32 = 9001;
/// No hash reaches this.
const LIMIT: u64 = i64::MAX as u64;

/// A sketch of some values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sketch {
    /// All the hashes that are below `theta`.
    hashes: BTreeSet<u64>,
    theta: u64,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { hashes: BTreeSet::new(), theta: LIMIT }
    }
}

/// The first half of the 128-bit MurmurHash3.
fn hash(mut bytes: &[u8], seed: u32) -> u64 {
    // Reading a slice cannot fail.
    murmur3::murmur3_x64_128(&mut bytes, seed).unwrap_or_default() as u64
}

impl Sketch {
    /// Adds a value in Iceberg's single-value serialization. As in the library, an empty one does
    /// not count.
    pub fn add(&mut self, value: &[u8]) {
        if !value.is_empty() {
            self.insert(hash(value, SEED) >> 1);
        }
    }

    fn insert(&mut self, hash: u64) {
        if (1..self.theta).contains(&hash) && self.hashes.insert(hash) && self.hashes.len() > KEPT {
            self.theta = self.hashes.pop_last().unwrap_or(self.theta);
        }
    }

    /// Adds the values of another sketch.
    pub fn merge(&mut self, other: Self) {
        self.theta = self.theta.min(other.theta);
        self.hashes.split_off(&self.theta);
        other.hashes.into_iter().for_each(|hash| self.insert(hash));
    }

    /// About how many distinct values were added.
    pub fn estimate(&self) -> i64 {
        (self.hashes.len() as f64 * (LIMIT as f64 / self.theta as f64)) as i64
    }

    /// The library's ordered compact form, in its serial version 3.
    pub fn to_bytes(&self) -> Vec<u8> {
        const VERSION: u8 = 3;
        const COMPACT_FAMILY: u8 = 3;
        const READ_ONLY_COMPACT_ORDERED: u8 = 0b11010;
        const EMPTY: u8 = 0b100;
        // The preamble has one, two or three words of eight bytes.
        let (words, empty) = match (self.theta, self.hashes.len()) {
            (LIMIT, 0) => (1, EMPTY),
            (LIMIT, _) => (2, 0),
            _ => (3, 0),
        };
        let mut bytes =
            vec![words, VERSION, COMPACT_FAMILY, 0, 0, READ_ONLY_COMPACT_ORDERED | empty];
        bytes.extend((hash(&u64::from(SEED).to_le_bytes(), 0) as u16).to_le_bytes());
        bytes.extend((self.hashes.len() as u32).to_le_bytes());
        bytes.extend(1_f32.to_le_bytes());
        bytes.extend(self.theta.to_le_bytes());
        bytes.truncate(8 * usize::from(words));
        bytes.extend(self.hashes.iter().flat_map(|hash| hash.to_le_bytes()));
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: std::ops::Range<i64>) -> Sketch {
        let mut sketch = Sketch::default();
        values.for_each(|value| sketch.add(&value.to_le_bytes()));
        sketch
    }

    #[test]
    fn merging_parts_gives_the_sketch_of_the_whole() {
        for (count, error) in [(0, 0), (KEPT as i64, 0), (50_000, 2_500)] {
            let (whole, mut parts) = (of(0..count), of(0..count / 2));
            parts.merge(of(count / 3..count));
            assert_eq!(parts.to_bytes(), whole.to_bytes());
            assert!((whole.estimate() - count).abs() <= error, "{}", whole.estimate());
        }
    }
}
