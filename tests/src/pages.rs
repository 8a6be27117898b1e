//! The page encoder against the `parquet` crate's reader, on inputs that engines rarely produce.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, ListArray, StringViewArray};
use frazil_base::definition::{Field, Kind, Type};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::lake::Lake;

/// Numbers that stay in a dictionary's window, move it, or lie at the ends of their range.
fn number() -> impl Strategy<Value = i64> {
    prop_oneof![
        Just(0..4_i64),
        Just(-40_000..40_000),
        Just(i64::MIN..i64::MIN + 9),
        Just(i64::MAX - 9..i64::MAX)
    ]
    .prop_flat_map(|range| range)
}

/// Each value has a run length.
fn runs() -> impl Strategy<Value = Vec<Option<i64>>> {
    (number(), vec((option::weighted(0.9, 0..300_i64), prop_oneof![Just(1), 1..40_usize]), 1..60))
        .prop_map(|(base, runs)| {
            let run = |(step, length): (Option<i64>, usize)| {
                vec![step.map(|step| base.saturating_add(step)); length]
            };
            runs.into_iter().flat_map(run).collect()
        })
}

fn columns(numbers: &[Option<i64>]) -> Vec<ArrayRef> {
    let text = |n: i64| n.to_string().repeat(n.rem_euclid(3) as usize);
    let list = |n: i64| (0..n.rem_euclid(4)).map(move |i| (i != 1).then_some(n));
    vec![
        Arc::new(Int64Array::from(numbers.to_vec())),
        Arc::new(
            numbers.iter().map(|n| n.map(|n| f64::from_bits(n as u64))).collect::<Float64Array>(),
        ),
        Arc::new(numbers.iter().map(|n| n.map(text)).collect::<StringViewArray>()),
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(
            numbers.iter().map(|n| n.map(list)),
        )),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]
    #[test]
    fn sliced_batches_read_back_under_any_limits(
        batches in vec(runs(), 1..6),
        page_rows in 1..900_usize,
        dictionary_bytes in 1..3000_usize,
        version in 1..=2,
    ) {
        let list = Type { children: vec![Field::new("element", Kind::Long, true)], ..Kind::List.into() };
        let types = [Kind::Long.into(), Kind::Double.into(), Kind::String.into(), list];
        let fields = ["a", "b", "c", "d"].into_iter().zip(types).map(|(name, ty)| Field::new(name, ty, true));
        let lake = Lake::new(fields.collect(), BTreeMap::from([
            ("write.parquet.page-row-limit".into(), page_rows.to_string()),
            ("write.parquet.dict-size-bytes".into(), dictionary_bytes.to_string()),
            ("write.parquet.page-version".into(), format!("v{version}")),
        ]));
        let expected = columns(&batches.concat());
        let (mut writer, _) = lake.open();
        let mut start = 0;
        for batch in &batches {
            let slice: Vec<_> = expected.iter().map(|column| column.slice(start, batch.len())).collect();
            writer.write(&slice).unwrap();
            start += batch.len();
        }
        writer.flush().unwrap();

        let stored = lake.stored();
        let bits = |array: &ArrayRef| -> Vec<_> {
            array.as_primitive::<Float64Type>().iter().map(|value| value.map(f64::to_bits)).collect()
        };
        prop_assert_eq!(&stored[0], &expected[0]);
        prop_assert_eq!(bits(&stored[1]), bits(&expected[1]));
        prop_assert!(stored[2].as_string::<i32>().iter().eq(expected[2].as_string_view()));
        prop_assert!(stored[3].as_list::<i32>().iter().eq(expected[3].as_list::<i32>().iter()));
    }
}
