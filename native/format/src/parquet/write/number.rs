//! What the encoder needs to know about Parquet's four number types.

use bytemuck::Pod;

use frazil_base::value::Value;

pub(super) trait Number: Pod {
    /// An integer that is unique to the value and sorts as it does, with negative zero below zero.
    fn key(self) -> i64;

    fn value(self) -> Value;

    /// The least and the greatest value that is not NaN, and the number of NaNs.
    fn range(values: &[Self]) -> (Option<[Self; 2]>, usize);
}

/// Runs a loop compiled for the widest vector instructions that this processor has.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

macro_rules! integer {
    ($ty:ty, $variant:ident) => {
        impl Number for $ty {
            #[inline(always)]
            fn key(self) -> i64 {
                self.into()
            }

            fn value(self) -> Value {
                Value::$variant(self)
            }

            fn range(values: &[Self]) -> (Option<[Self; 2]>, usize) {
                let range = vectorized(
                    #[inline(always)]
                    || {
                        let (mut min, mut max) = (Self::MAX, Self::MIN);
                        for value in values {
                            min = min.min(*value);
                            max = max.max(*value);
                        }
                        [min, max]
                    },
                );
                ((!values.is_empty()).then_some(range), 0)
            }
        }
    };
}

macro_rules! float {
    ($ty:ty, $bits:ty, $variant:ident) => {
        impl Number for $ty {
            #[inline(always)]
            fn key(self) -> i64 {
                let bits = self.to_bits() as $bits;
                (bits ^ (bits >> (<$bits>::BITS - 1) & <$bits>::MAX)).into()
            }

            fn value(self) -> Value {
                Value::$variant(self)
            }

            fn range(values: &[Self]) -> (Option<[Self; 2]>, usize) {
                let (keys, nans) = vectorized(
                    #[inline(always)]
                    || {
                        let (mut min, mut max, mut nans) = (<$bits>::MAX, <$bits>::MIN, 0);
                        for value in values {
                            let key = value.key() as $bits;
                            min = min.min(if value.is_nan() { <$bits>::MAX } else { key });
                            max = max.max(if value.is_nan() { <$bits>::MIN } else { key });
                            nans += usize::from(value.is_nan());
                        }
                        ([min, max], nans)
                    },
                );
                // Taking the key of a key gives the bits back.
                let of_key = |key: $bits| Self::from_bits(Self::from_bits(key as _).key() as _);
                ((nans < values.len()).then(|| keys.map(of_key)), nans)
            }
        }
    };
}

integer!(i32, Int);
integer!(i64, Long);
float!(f32, i32, Float);
float!(f64, i64, Double);
