//! The builders of a row's columns or a struct's fields, found by name.

use std::ops::{Deref, DerefMut};

use super::builder::Builder;
use super::json::Members;
use super::scanner::{Scanner, ValueCount, is_same};
use super::shape::{MAX_COLUMNS, is_void};
use frazil_base::error::{Error, Result, err};
use frazil_base::schema::position_of;

/// The methods that append a row return false if a member has no column. After that, or after an
/// error, the caller must [`truncate`](Self::truncate) the builders.
#[derive(Default)]
pub(crate) struct Fields {
    builders: Vec<Builder>,
    /// The names that have been looked up, also those that belong to no builder.
    places: foldhash::HashMap<String, Option<usize>>,
}

impl FromIterator<Builder> for Fields {
    fn from_iter<I: IntoIterator<Item = Builder>>(builders: I) -> Self {
        Self { builders: builders.into_iter().collect(), places: Default::default() }
    }
}

impl Deref for Fields {
    type Target = [Builder];

    fn deref(&self) -> &[Builder] {
        &self.builders
    }
}

impl DerefMut for Fields {
    fn deref_mut(&mut self) -> &mut [Builder] {
        &mut self.builders
    }
}

#[cold]
fn repeated(builder: &Builder) -> Error {
    err!(InvalidData, "the record has the column `{}` twice", builder.path)
}

impl Fields {
    /// The number of rows, between two rows.
    pub(crate) fn rows(&self) -> usize {
        self.builders.first().map_or(0, Builder::len)
    }

    /// The position of the builder for a name. Members mostly come in order, hence `guess`.
    #[inline]
    pub(crate) fn place(&mut self, name: &str, guess: usize) -> Option<usize> {
        match self.builders.get(guess) {
            Some(builder) if is_same(builder.name.as_bytes(), name.as_bytes()) => Some(guess),
            _ => self.look_up(name),
        }
    }

    fn look_up(&mut self, name: &str) -> Option<usize> {
        if let Some(place) = self.places.get(name) {
            return *place;
        }
        let place = position_of(name, self.builders.iter().map(|builder| &*builder.name));
        if self.places.len() < 2 * MAX_COLUMNS && name.len() <= 256 {
            self.places.insert(name.into(), place);
        }
        place
    }

    /// The builder at a place, which must have no value yet for the row after the first `rows`.
    #[inline]
    pub(crate) fn unfilled(&mut self, place: usize, rows: usize) -> Result<&mut Builder> {
        let builder = &mut self.builders[place];
        if builder.len() > rows { Err(repeated(builder)) } else { Ok(builder) }
    }

    /// Appends a whole row. A member that is not `wanted` counts as missing.
    pub(crate) fn append_row(
        &mut self,
        members: &Members,
        wanted: &dyn Fn(&str) -> bool,
        values: &mut ValueCount,
    ) -> Result<bool> {
        let (rows, mut next, mut fits) = (self.rows(), 0, true);
        for (name, value) in members.0.iter().filter(|(name, _)| wanted(name)) {
            match self.place(name, next) {
                Some(place) => {
                    fits &= self.unfilled(place, rows)?.append(*value, values)?;
                    next = place + 1;
                }
                None => fits &= is_void(*value),
            }
        }
        self.end_row(rows);
        Ok(fits)
    }

    /// Appends the members of the object that the scanner has just seen the start of. The caller
    /// must then [`end_row`](Self::end_row).
    pub(crate) fn read_members(&mut self, scanner: &mut Scanner) -> Result<bool> {
        let (rows, mut next, mut fits) = (self.rows(), 0, true);
        scanner.each(|scanner| {
            let place = match self.builders.get(next) {
                Some(builder) if scanner.take_text(&builder.label) => Some(next),
                _ => self.place(&scanner.name()?, next),
            };
            match place {
                Some(place) => {
                    fits &= self.unfilled(place, rows)?.read(scanner)?;
                    next = place + 1;
                }
                None => fits &= is_void(scanner.value()?),
            }
            Ok(())
        })?;
        Ok(fits)
    }

    /// Fills the columns that have no value for the row after the first `rows`.
    #[inline]
    pub(crate) fn end_row(&mut self, rows: usize) {
        let missing = self.builders.iter_mut().filter(|builder| builder.len() == rows);
        missing.for_each(Builder::append_missing);
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.builders.iter_mut().for_each(|builder| builder.truncate(rows));
    }
}
