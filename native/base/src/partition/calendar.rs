//! The proleptic Gregorian calendar, over the whole range of Iceberg's dates.

use chrono::{Datelike, NaiveDate};

const DAYS_PER_400_YEARS: i64 = 146_097;

/// The year, month (from 1) and day (from 1) that lie some days after 1970-01-01.
///
/// Chrono's years end long before Iceberg's do, but the calendar repeats every 400 years.
#[inline]
pub(super) fn date_of(days: i64) -> (i64, u32, u32) {
    let (cycles, rest) = (days.div_euclid(DAYS_PER_400_YEARS), days.rem_euclid(DAYS_PER_400_YEARS));
    let date = NaiveDate::from_epoch_days(rest as i32).unwrap_or_default();
    (400 * cycles + i64::from(date.year()), date.month(), date.day())
}

#[cfg(test)]
mod tests {
    use super::date_of;

    #[test]
    fn agrees_with_counting_days_one_by_one() {
        let (mut year, mut month, mut day) = (-400, 1, 1);
        for days in -865_625..200_000 {
            assert_eq!(date_of(days), (year, month, day));
            let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
            let length = match month {
                2 => 28 + u32::from(leap),
                4 | 6 | 9 | 11 => 30,
                _ => 31,
            };
            (year, month, day) = match (month, day == length) {
                (12, true) => (year + 1, 1, 1),
                (_, true) => (year, month + 1, 1),
                _ => (year, month, day + 1),
            };
        }
        assert_eq!(date_of(0), (1970, 1, 1));
    }
}
