//! Encodes the values of one column chunk, a page at a time.
//!
//! As in Iceberg Java, a chunk starts with a dictionary. The dictionary is dropped if it does not
//! make the first page smaller. Once it is full, the remaining pages use plain encoding.

use arrow_array::BinaryArray;
use iceberg::spec::PrimitiveType;
use parquet::basic::Type as Physical;

use super::compress::Payload;
use super::dictionary::Dictionary;
use super::layout::Leaf;
use super::levels::Selection;
use super::number::Number;
use super::rle;
use super::statistics::Statistics;
use frazil_base::columns::{Values, span};
use frazil_base::value::{Bounds, Value, from_big_endian};

/// The dictionary is dropped early if the first page has this many values, nearly all distinct.
const SAMPLE: usize = 4096;

pub(super) struct ValueEncoder {
    physical: Physical,
    is_decimal: bool,
    dictionary: Dictionary,
    /// Whether new values go into `ids` rather than `plain`.
    indexing: bool,
    /// Whether a finished page refers to the dictionary.
    dictionary_used: bool,
    ids: Vec<u32>,
    /// The page's values in plain encoding. Booleans take a byte each until the page ends.
    plain: Vec<u8>,
    /// The page's size in plain encoding.
    plain_size: usize,
    page: Statistics,
}

impl ValueEncoder {
    pub(super) fn new(leaf: &Leaf) -> Self {
        let physical = leaf.descriptor.physical_type();
        Self {
            physical,
            is_decimal: matches!(leaf.ty, PrimitiveType::Decimal { .. }),
            dictionary: Dictionary::default(),
            indexing: leaf.settings.dictionary
                && !matches!(physical, Physical::BOOLEAN | Physical::FIXED_LEN_BYTE_ARRAY),
            dictionary_used: false,
            ids: Vec::new(),
            plain: Vec::new(),
            plain_size: 0,
            page: Statistics::default(),
        }
    }

    pub(super) fn plain_size(&self) -> usize {
        self.plain_size
    }

    /// About how many bytes of the chunk are here and not in finished pages.
    pub(super) fn size(&self) -> usize {
        self.plain.len() + self.ids_size() + self.dictionary.plain.len()
    }

    pub(super) fn memory(&self) -> usize {
        self.plain.capacity() + 4 * self.ids.capacity() + self.dictionary.memory()
    }

    /// Whether the page must end because the dictionary has outgrown `limit`.
    pub(super) fn dictionary_exceeds(&self, limit: usize) -> bool {
        self.indexing && self.dictionary.plain.len() > limit
    }

    pub(super) fn payload(&self) -> Payload {
        if self.physical == Physical::BYTE_ARRAY { Payload::Bytes } else { Payload::Numbers }
    }

    pub(super) fn append(&mut self, values: Values, rows: &Selection) {
        if rows.len() == 0 {
            return;
        }
        self.page.values += rows.len();
        match values {
            Values::Int(values) => self.append_numbers(values, rows),
            Values::Long(values) => self.append_numbers(values, rows),
            Values::Float(values) => self.append_numbers(values, rows),
            Values::Double(values) => self.append_numbers(values, rows),
            Values::Bytes(values) => self.append_bytes(values, rows),
            Values::Bool(values) => {
                rows.for_each(|row| self.plain.push(values.value(row).into()));
                self.plain_size = self.plain.len() / 8;
            }
        }
        let (seen, distinct) = (self.ids.len(), self.dictionary.count as usize);
        if self.indexing && !self.dictionary_used && seen >= SAMPLE && distinct > seen - seen / 200
        {
            self.drop_dictionary();
        }
    }

    fn append_numbers<T: Number>(&mut self, values: &[T], rows: &Selection) {
        let gathered: Vec<T>;
        let values = match rows {
            Selection::Range(rows) => &values[rows.clone()],
            Selection::At(rows) => {
                gathered = rows.iter().map(|row| values[*row as usize]).collect();
                &gathered
            }
        };
        let (range, nans) = T::range(values);
        self.page.nans += nans;
        if let Some([lower, upper]) = range.map(|range| range.map(T::value)) {
            Bounds::cover(&mut self.page.bounds, Bounds { lower, upper });
        }
        self.plain_size += size_of_val(values);
        if self.indexing {
            let keys = range.filter(|_| nans == 0).map(|range| range.map(T::key));
            self.dictionary.add_numbers(values, keys, &mut self.ids);
        } else {
            self.plain.extend_from_slice(bytemuck::cast_slice(values));
        }
    }

    fn append_bytes(&mut self, values: &BinaryArray, rows: &Selection) {
        let (offsets, data) = (values.value_offsets(), values.value_data());
        let value = |row: usize| &data[span(offsets, row..row + 1)];
        let prefix = if self.physical == Physical::BYTE_ARRAY { 4 } else { 0 };
        let mut size = prefix * rows.len();
        match rows {
            Selection::Range(rows) => size += span(offsets, rows.clone()).len(),
            Selection::At(_) => rows.for_each(|row| size += value(row).len()),
        }
        self.plain_size += size;
        if self.indexing {
            return self.dictionary.add_strings(values, rows, &mut self.ids);
        }
        self.plain.reserve(size);
        let mut extremes = Extremes::default();
        rows.for_each(|row| {
            let value = value(row);
            if prefix > 0 {
                self.plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
            }
            self.plain.extend_from_slice(value);
            if self.is_decimal {
                Bounds::cover(
                    &mut self.page.bounds,
                    Bounds::of(Value::Decimal(from_big_endian(value))),
                );
            } else {
                extremes.see(value);
            }
        });
        extremes.add_to(&mut self.page.bounds);
    }

    fn ids_size(&self) -> usize {
        self.ids.len() * self.id_width() as usize / 8
    }

    fn id_width(&self) -> u32 {
        rle::bit_width(self.dictionary.count.saturating_sub(1))
    }

    fn entry_width(&self) -> Option<usize> {
        match self.physical {
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            _ => None,
        }
    }

    /// Takes the bounds of the strings in `ids` from the dictionary, comparing each only once.
    fn bound_indexed_strings(&mut self) {
        if self.physical != Physical::BYTE_ARRAY {
            return;
        }
        let mut used = vec![false; self.dictionary.count as usize];
        self.ids.iter().for_each(|id| used[*id as usize] = true);
        let mut extremes = Extremes::default();
        for (id, _) in (0..).zip(used).filter(|(_, used)| *used) {
            extremes.see(&self.dictionary.plain[self.dictionary.entry(id, None)][4..]);
        }
        extremes.add_to(&mut self.page.bounds);
    }

    /// Rewrites the first page in plain encoding.
    fn drop_dictionary(&mut self) {
        self.bound_indexed_strings();
        let dictionary = std::mem::take(&mut self.dictionary);
        let width = self.entry_width();
        self.plain.reserve(self.plain_size);
        for id in std::mem::take(&mut self.ids) {
            self.plain.extend_from_slice(&dictionary.plain[dictionary.entry(id, width)]);
        }
        self.indexing = false;
    }

    /// Appends the page's values to `out`. Returns what they are, and their statistics.
    pub(super) fn end_page(
        &mut self,
        dictionary_limit: usize,
        out: &mut Vec<u8>,
    ) -> (Payload, Statistics) {
        let full = self.dictionary_exceeds(dictionary_limit);
        if self.indexing && !self.dictionary_used && (full || self.size() >= self.plain_size) {
            self.drop_dictionary();
        }
        let mut payload = self.payload();
        if self.indexing {
            self.bound_indexed_strings();
            out.push(self.id_width() as u8);
            rle::encode(&self.ids, self.id_width(), out);
            self.ids.clear();
            self.dictionary_used = true;
            payload = Payload::DictionaryIds;
            if full {
                self.indexing = false;
                self.ids = Vec::new();
                self.dictionary.freeze();
            }
        } else if self.physical == Physical::BOOLEAN {
            for value in [0, 1].into_iter().filter(|value| self.plain.contains(value)) {
                Bounds::cover(&mut self.page.bounds, Bounds::of(Value::Bool(value == 1)));
            }
            out.extend(
                self.plain
                    .chunks(8)
                    .map(|bits| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit)),
            );
        } else {
            out.extend_from_slice(&self.plain);
        }
        self.plain.clear();
        self.plain_size = 0;
        (payload, std::mem::take(&mut self.page))
    }

    /// The dictionary, if a page refers to it.
    pub(super) fn dictionary(&self) -> Option<&Dictionary> {
        self.dictionary_used.then_some(&self.dictionary)
    }
}

/// The least and the greatest of some byte strings, each with its first bytes as a number.
#[derive(Default)]
struct Extremes<'a>(Option<[(u64, &'a [u8]); 2]>);

impl<'a> Extremes<'a> {
    #[inline(always)]
    fn see(&mut self, value: &'a [u8]) {
        let head = match value.first_chunk() {
            Some(head) => u64::from_be_bytes(*head),
            None => (value.iter().zip((0..8).rev()))
                .fold(0, |head, (byte, at)| head | u64::from(*byte) << (8 * at)),
        };
        let [min, max] = self.0.get_or_insert([(head, value); 2]);
        if head <= min.0 && value < min.1 {
            *min = (head, value);
        }
        if head >= max.0 && value > max.1 {
            *max = (head, value);
        }
    }

    fn add_to(self, bounds: &mut Option<Bounds>) {
        if let Some([lower, upper]) =
            self.0.map(|both| both.map(|(_, value)| Value::Bytes(value.into())))
        {
            Bounds::cover(bounds, Bounds { lower, upper });
        }
    }
}
