//! Parquet's hybrid of run lengths and bit packing, for levels and dictionary ids.

const GROUP: usize = 8;

/// The most groups that a one-byte header counts. Some readers take no more.
const MAX_GROUPS: usize = 63;

/// The bits that values up to `max` need. It is at least 1.
pub(super) fn bit_width(max: u32) -> u32 {
    (max | 1).ilog2() + 1
}

/// Appends values that fit `width` bits.
pub(super) fn encode<T: Copy + Eq + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let (mut packed_from, mut at) = (0, 0);
    // A shorter run costs more in headers than it saves.
    let shortest_run = (24 / width as usize).max(GROUP);
    while let Some(group) = values[at..].first_chunk::<GROUP>() {
        let first = group[0];
        if *group != [first; GROUP] {
            at += GROUP;
            continue;
        }
        let length = values[at..].iter().take_while(|value| **value == first).count();
        if length < shortest_run {
            at += GROUP;
            continue;
        }
        pack(&values[packed_from..at], width, out);
        run(first.into(), length, width, out);
        at += length;
        packed_from = at;
    }
    pack(&values[packed_from..], width, out);
}

/// Appends one value, repeated.
pub(super) fn run(value: u32, length: usize, width: u32, out: &mut Vec<u8>) {
    let mut header = length << 1;
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Bit-packs values. Only the last values of a page may leave a group incomplete.
fn pack<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    macro_rules! by_width {
        ($values:expr; $($known:literal)+) => {
            match width {
                $($known => pack_groups($values, $known, out),)+
                _ => pack_groups($values, width, out),
            }
        };
    }
    for values in values.chunks(MAX_GROUPS * GROUP) {
        out.push((values.len().div_ceil(GROUP) << 1 | 1) as u8);
        by_width!(values; 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    }
}

/// Inlined with a constant width, this unrolls into shifts with no branch.
#[inline(always)]
fn pack_groups<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let width = width as usize;
    let mut pack_group = |group: [u32; GROUP]| {
        let mut words = [0_u64; 5];
        for (index, value) in group.into_iter().map(u64::from).enumerate() {
            let (word, shift) = (index * width / 64, index * width % 64);
            words[word] |= value << shift;
            if shift + width > 64 {
                words[word + 1] |= value >> (64 - shift);
            }
        }
        out.extend_from_slice(&bytemuck::bytes_of(&words)[..width]);
    };
    let (groups, rest) = values.as_chunks::<GROUP>();
    for group in groups {
        pack_group(group.map(Into::into));
    }
    if !rest.is_empty() {
        pack_group(std::array::from_fn(|at| rest.get(at).map_or(0, |value| (*value).into())));
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// The format read bit by bit, as its specification words it.
    fn decode(mut bytes: &[u8], width: usize) -> Vec<u32> {
        let bits = |bytes: &[u8], from: usize| {
            (0..width).map(|i| u32::from(bytes[(from + i) / 8] >> ((from + i) % 8) & 1) << i).sum()
        };
        let mut values = Vec::new();
        while let Some(last) = bytes.iter().position(|byte| *byte < 0x80) {
            let header =
                bytes[..=last].iter().rev().fold(0, |n, byte| n << 7 | usize::from(byte & 0x7f));
            bytes = &bytes[last + 1..];
            if header & 1 == 1 {
                values.extend((0..header / 2 * 8).map(|i| bits(bytes, i * width)));
                bytes = &bytes[header / 2 * width..];
            } else {
                values.extend(std::iter::repeat_n::<u32>(bits(bytes, 0), header / 2));
                bytes = &bytes[width.div_ceil(8)..];
            }
        }
        values
    }

    proptest! {
        #![proptest_config(frazil_base::seeded!(200))]
        #[test]
        fn any_mix_of_runs_reads_back(
            width in 1..=32_u32,
            runs in vec((any::<u32>(), prop_oneof![20 => 1..3_usize, 1 => 1..200_usize]), 0..400),
        ) {
            let values: Vec<u32> = runs.iter().flat_map(|(v, n)| vec![v >> (32 - width); *n]).collect();
            let mut bytes = Vec::new();
            encode(&values, width, &mut bytes);
            let decoded = decode(&bytes, width as usize);
            prop_assert!(decoded.len() < values.len() + GROUP);
            prop_assert_eq!(&decoded[..values.len()], &values[..]);
        }
    }
}
