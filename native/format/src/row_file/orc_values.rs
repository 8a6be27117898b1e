//! Corrects the values that `orc-rust` decodes otherwise than ORC's Java reader does.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, StringArray};
use orc_rust::proto::{Footer, r#type::Kind};

use frazil_base::error::{Result, bail};

const SECOND: i128 = 1_000_000_000;
/// Statistics may be in another zone than the values.
const SLACK: i128 = 86_400 * SECOND;
/// How a footer names ORC's C++ library as its writer.
const CPP_WRITER: u32 = 1;

/// What a column's values need after they are decoded.
#[derive(Clone, Copy, Default)]
pub(super) enum Correction {
    #[default]
    None,
    /// A `CHAR` loses its padding.
    Trim,
    /// Arrow's C++ writer gives a time before 1970 negative nanoseconds, which the library takes for
    /// a large positive number. These are the bounds of the column, in nanoseconds.
    Unwrap(i128, i128),
}

impl Correction {
    /// The one for the column with this number.
    pub(super) fn of(footer: &Footer, column: usize) -> Self {
        let times = footer.statistics.get(column).and_then(|it| it.timestamp_statistics.as_ref());
        let bounds = times.and_then(|it| it.minimum_utc.zip(it.maximum_utc));
        match bounds.filter(|(least, _)| *least <= 0 && footer.writer == Some(CPP_WRITER)) {
            Some((least, most)) => {
                let nanos = |millis| i128::from(millis) * 1_000_000;
                Self::Unwrap(nanos(least) - SLACK, nanos(most) + SLACK)
            }
            None if footer.types[column].kind() == Kind::Char => Self::Trim,
            None => Self::None,
        }
    }

    pub(super) fn apply(self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(match (self, array.as_string_opt::<i32>(), array.as_primitive_opt::<Decimal128Type>()) {
            (Self::Trim, Some(texts), _) => {
                let trimmed = texts.iter().map(|text| text.map(|it| it.trim_end_matches(' ')));
                Arc::new(StringArray::from_iter(trimmed))
            }
            (Self::Unwrap(least, most), _, Some(times)) => {
                let mended =
                    times.try_unary::<_, Decimal128Type, _>(|it| unwrapped(it, least, most))?;
                Arc::new(mended.with_data_type(array.data_type().clone()))
            }
            _ => array.clone(),
        })
    }
}

/// The library's unsigned arithmetic adds one of three powers of two, by the number of trailing zeros,
/// and takes a second off any time that is not in the last second of 1969.
fn unwrapped(time: i128, least: i128, most: i128) -> Result<i128> {
    let mut candidates = [64, 63, 61].into_iter().map(|power| time - (1 << power));
    match candidates.find(|it| (least..0).contains(it)) {
        Some(early) if time > most => Ok(if early < -SECOND { early + SECOND } else { early }),
        // None of the powers is a whole number of microseconds.
        Some(_) if time % 1000 != 0 => {
            bail!(
                Unsupported,
                "a time may be one before 1970 with negative nanoseconds, or a late one"
            )
        }
        _ => Ok(time),
    }
}
