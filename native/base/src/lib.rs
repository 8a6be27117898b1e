//! What every layer of Frazil uses: errors, types and values, Arrow helpers, row keys, partition
//! transforms, spill files, stored formats and the names of options. It knows no storage.

#![forbid(unsafe_code)]

pub mod budget;
pub mod columns;
pub mod defaults;
pub mod definition;
pub mod display;
pub mod error;
pub mod fail;
pub mod intern;
pub mod interrupt;
pub mod key_rows;
pub mod metrics_mode;
pub mod options;
pub mod partition;
pub mod properties;
pub mod rate;
pub mod row_key;
pub mod row_kind;
pub mod schema;
pub mod schema_json;
pub mod spill;
pub mod state_format;
pub mod truncate;
pub mod value;

/// Frazil's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

// Parquet pages and row keys copy numbers straight from memory.
#[cfg(target_endian = "big")]
compile_error!("Frazil needs a little-endian processor");

/// The settings of a property test that tries the same cases on every run.
#[macro_export]
macro_rules! seeded {
    ($cases:expr) => {
        proptest::test_runner::Config {
            cases: $cases,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        }
    };
}
