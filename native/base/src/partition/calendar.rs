//! The proleptic Gregorian calendar, over the whole range of Iceberg's dates.

const DAYS_PER_400_YEARS: i64 = 146_097;
const DAYS_FROM_MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;

/// The year, month (from 1) and day (from 1) that lie some days after 1970-01-01.
///
/// Years are counted from March, which puts the leap day last and the month lengths in a pattern
/// of 153 days to five months.
#[inline]
pub(super) fn date_of(days: i64) -> (i64, u32, u32) {
    let days = days + DAYS_FROM_MARCH_OF_YEAR_0_TO_1970;
    let cycle = days.div_euclid(DAYS_PER_400_YEARS);
    let quarters = 4 * days.rem_euclid(DAYS_PER_400_YEARS) as u32 + 3;
    let century = quarters / DAYS_PER_400_YEARS as u32;
    let quarters = (quarters % DAYS_PER_400_YEARS as u32) | 3;
    let (year, day_of_year) = (quarters / 1461, quarters % 1461 / 4);
    let fifths = 5 * day_of_year + 2;
    let (month, day) = (fifths / 153 + 3, fifths % 153 / 5 + 1);
    let year = 400 * cycle + i64::from(100 * century + year);
    if month > 12 { (year + 1, month - 12, day) } else { (year, month, day) }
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
