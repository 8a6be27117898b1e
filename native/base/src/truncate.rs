//! Shortens strings and binaries, for partitions and bounds.

/// The first `length` code points of UTF-8 `text`, or the first `length` bytes of anything else.
pub fn prefix(bytes: &[u8], length: usize, text: bool) -> &[u8] {
    if !text || bytes.len() <= length {
        return &bytes[..length.min(bytes.len())];
    }
    let mut starts = bytes.iter().enumerate().filter(|(_, byte)| !is_continuation(**byte));
    &bytes[..starts.nth(length).map_or(bytes.len(), |(at, _)| at)]
}

/// Whether a byte of UTF-8 is inside a character, and not the start of one.
#[inline]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The least value of at most `length` code points or bytes that is not below `bytes`, if any is.
pub fn upper_bound(bytes: &[u8], length: usize, text: bool) -> Option<Vec<u8>> {
    let kept = prefix(bytes, length, text);
    if kept.len() == bytes.len() {
        return Some(kept.into());
    }
    if !text {
        let last = kept.iter().rposition(|byte| *byte != u8::MAX)?;
        return Some([&kept[..last], &[kept[last] + 1]].concat());
    }
    let kept = str::from_utf8(kept).ok()?;
    kept.char_indices().rev().find_map(|(at, last)| {
        let next = (last..=char::MAX).nth(1)?;
        Some(format!("{}{next}", &kept[..at]).into_bytes())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upper_bounds_carry_and_skip_surrogates() {
        let text = |value: &str| upper_bound(value.as_bytes(), 2, true);
        assert_eq!(text("é"), Some("é".into()));
        assert_eq!(text("éaz"), Some("éb".into()));
        assert_eq!(text("a\u{d7ff}z"), Some("a\u{e000}".into()));
        assert_eq!(text("a\u{10ffff}z"), Some("b".into()));
        assert_eq!(text("\u{10ffff}\u{10ffff}z"), None);
        assert_eq!(upper_bound(&[1, 255, 0], 2, false), Some(vec![2]));
        assert_eq!(upper_bound(&[255, 255, 0], 2, false), None);
    }
}
