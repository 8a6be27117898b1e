//! Writes Avro's binary encoding.

/// Encoded values. The caller follows the schema.
#[derive(Default)]
pub(crate) struct Encoder(pub(super) Vec<u8>);

impl Encoder {
    /// An `int` or a `long`.
    pub(crate) fn long(&mut self, value: impl Into<i64>) {
        let value: i64 = value.into();
        let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    pub(crate) fn boolean(&mut self, value: bool) {
        self.0.push(value.into());
    }

    /// `bytes` or a `string`.
    pub(crate) fn bytes(&mut self, value: impl AsRef<[u8]>) {
        self.long(value.as_ref().len() as i64);
        self.fixed(value.as_ref());
    }

    pub(crate) fn fixed(&mut self, value: &[u8]) {
        self.0.extend_from_slice(value);
    }

    /// A union of null and one other type, in that order.
    pub(crate) fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// An array or a map.
    pub(crate) fn array<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        if !items.is_empty() {
            self.long(items.len() as i64);
            items.iter().for_each(|item| write(self, item));
        }
        self.long(0);
    }

    /// An optional array, which is null when it has no items.
    pub(crate) fn optional_array<T>(&mut self, items: &[T], write: impl FnMut(&mut Self, &T)) {
        self.optional((!items.is_empty()).then_some(items), |e, items| e.array(items, write));
    }
}
