//! Definition and repetition levels.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::layout::Step;
use super::rle;
use frazil_base::columns::span;

/// Which values of a leaf array are written.
pub(super) enum Selection<'a> {
    Range(Range<usize>),
    At(&'a [u32]),
}

impl Selection<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::At(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize)) {
        match self {
            Self::Range(range) => range.clone().for_each(visit),
            Self::At(rows) => rows.iter().for_each(|row| visit(*row as usize)),
        }
    }
}

/// One entry of a leaf column, on the way down to it.
#[derive(Clone, Copy)]
struct Slot {
    /// Its index in the current array, or [`ABSENT`] below a null or an empty list.
    index: u32,
    definition: u8,
    repetition: u8,
}

const ABSENT: u32 = u32::MAX;

/// Working memory for [`Levels::append`].
#[derive(Default)]
pub(super) struct Shredder {
    slots: Vec<Slot>,
    expanded: Vec<Slot>,
    present: Vec<u32>,
}

/// The levels of the page being filled.
#[derive(Default)]
pub(super) struct Levels {
    /// Empty for as long as every entry has a value and none is repeated.
    definitions: Vec<u8>,
    repetitions: Vec<u8>,
    pub(super) entries: usize,
}

impl Levels {
    /// Adds the levels of some rows of a column, and returns the leaf array and its values.
    pub(super) fn append<'a>(
        &mut self,
        mut array: &'a dyn Array,
        steps: &[Step],
        max_definition: u8,
        rows: Range<usize>,
        shredder: &'a mut Shredder,
    ) -> (&'a dyn Array, Selection<'a>) {
        if let Some(leaf) = without_nulls(array, steps) {
            self.entries += rows.len();
            if !self.definitions.is_empty() {
                self.definitions.resize(self.entries, max_definition);
            }
            return (leaf, Selection::Range(rows));
        }
        let Shredder { slots, expanded, present } = shredder;
        slots.clear();
        slots.extend(rows.map(|row| Slot { index: row as u32, definition: 0, repetition: 0 }));
        let mut depth = 0;
        for step in steps {
            match step {
                Step::Optional => mark_nulls(slots, array),
                Step::Field(position) => array = array.as_struct().column(*position),
                Step::Elements => {
                    let list = array.as_list::<i32>();
                    depth += 1;
                    expand(slots, list.offsets(), depth, expanded);
                    std::mem::swap(slots, expanded);
                    array = list.values();
                }
            }
        }
        self.definitions.resize(self.entries, max_definition);
        self.definitions.extend(slots.iter().map(|slot| slot.definition));
        if depth > 0 {
            self.repetitions.extend(slots.iter().map(|slot| slot.repetition));
        }
        self.entries += slots.len();
        present.clear();
        present.resize(slots.len(), 0);
        let mut count = 0;
        for slot in slots {
            present[count] = slot.index;
            count += usize::from(slot.index != ABSENT);
        }
        (array, Selection::At(&present[..count]))
    }

    pub(super) fn memory(&self) -> usize {
        self.definitions.capacity() + self.repetitions.capacity()
    }

    /// About how many bytes the levels take in a page.
    pub(super) fn size(&self) -> usize {
        (self.definitions.len() + self.repetitions.len()) / 4
    }

    /// Appends the repetition levels and then the definition levels, and starts a new page.
    /// Returns their lengths. Pages of version 1 need each to be `prefixed` with it.
    pub(super) fn end_page(
        &mut self,
        maxima: [u8; 2],
        prefixed: bool,
        out: &mut Vec<u8>,
    ) -> [u32; 2] {
        let mut encode = |levels: &mut Vec<u8>, max: u8| {
            if max == 0 {
                return 0;
            }
            out.extend(prefixed.then_some([0; 4]).into_iter().flatten());
            let (start, width) = (out.len(), rle::bit_width(max.into()));
            if levels.is_empty() {
                rle::run(max.into(), self.entries, width, out);
            }
            rle::encode(levels, width, out);
            levels.clear();
            let length = (out.len() - start) as u32;
            if prefixed {
                out[start - 4..start].copy_from_slice(&length.to_le_bytes());
            }
            length
        };
        let lengths =
            [encode(&mut self.repetitions, maxima[0]), encode(&mut self.definitions, maxima[1])];
        self.entries = 0;
        lengths
    }
}

/// The leaf, if there is neither a list nor a null on the way to it.
fn without_nulls<'a>(array: &'a dyn Array, steps: &[Step]) -> Option<&'a dyn Array> {
    steps.iter().try_fold(array, |array, step| match step {
        Step::Optional => (array.null_count() == 0).then_some(array),
        Step::Field(position) => Some(array.as_struct().column(*position).as_ref()),
        Step::Elements => None,
    })
}

fn mark_nulls(slots: &mut [Slot], array: &dyn Array) {
    let nulls = array.nulls();
    for slot in slots.iter_mut().filter(|slot| slot.index != ABSENT) {
        let valid = nulls.is_none_or(|nulls| nulls.is_valid(slot.index as usize));
        slot.definition += u8::from(valid);
        slot.index = if valid { slot.index } else { ABSENT };
    }
}

fn expand(slots: &[Slot], offsets: &[i32], depth: u8, expanded: &mut Vec<Slot>) {
    expanded.clear();
    for slot in slots {
        let elements = match slot.index {
            ABSENT => 0..0,
            index => span(offsets, index as usize..index as usize + 1),
        };
        if elements.is_empty() {
            expanded.push(Slot { index: ABSENT, ..*slot });
        }
        let first = elements.start;
        expanded.extend(elements.map(|index| Slot {
            index: index as u32,
            definition: slot.definition + 1,
            repetition: if index == first { slot.repetition } else { depth },
        }));
    }
}
