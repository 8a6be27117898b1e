//! The columns of CSV files: their names, and how their numbers, dates and nulls are spelt.

use std::collections::{BTreeSet, HashMap};

use super::columns::{Typing, find_column};
use super::header::Header;
use super::infer::Sink;
use super::settings::Settings;
use super::type_stats::{NULL_WORDS, Sighting, TypeStats};
use crate::records::Rules;
use crate::records::number::Style;
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail, err};

/// A column of CSV files.
pub(super) struct Named {
    name: String,
    /// Whether its header is empty.
    is_nameless: bool,
    pub(super) type_stats: TypeStats,
}

impl Named {
    /// Returns the index in `all` of the column for each cell of a header, and adds new columns.
    pub(super) fn places(
        all: &mut Vec<Self>,
        header: &Header,
        settings: &Settings,
        sink: &Sink,
    ) -> Result<Vec<Option<usize>>> {
        let stored = sink.columns.unwrap_or_default();
        let names: Vec<_> = match (&settings.columns[..], &header.cells[..]) {
            ([], []) if stored.len() == header.width => {
                stored.iter().map(|column| column.name.clone()).collect()
            }
            ([], []) => (1..=header.width).map(|number| format!("column_{number}")).collect(),
            ([], cells) if settings.keeps_names => {
                cells.iter().map(|cell| cell.trim().to_owned()).collect()
            }
            ([], cells) => cells
                .iter()
                .map(|cell| Vec::from_iter(cell.split_whitespace()).join("_").to_lowercase())
                .collect(),
            (given, _) if given.len() == header.width => given.into(),
            (given, _) => bail!(
                InvalidArgument,
                "--columns has {} names, and line {} has {} cells",
                given.len(),
                header.line,
                header.width
            ),
        };
        let mut places = Vec::new();
        let mut known: HashMap<_, _> =
            all.iter().zip(0..).map(|(column, at)| (column.name.to_lowercase(), at)).collect();
        for (number, written) in (1..).zip(names) {
            let is_nameless = written.is_empty();
            let name = if is_nameless { format!("column_{number}") } else { written };
            let name = find_column(&name, stored).map_or(name, |at| stored[at].name.clone());
            let at = *known.entry(name.to_lowercase()).or_insert(all.len());
            if places.contains(&Some(at)) {
                bail!(
                    InvalidData,
                    "line {} names the column `{name}` twice; give all their names with --columns",
                    header.line
                );
            }
            all.extend((at == all.len()).then(|| Self {
                name,
                is_nameless,
                type_stats: TypeStats::default(),
            }));
            places.push(Some(at));
        }
        Ok(places)
    }

    /// Drops the columns that have no name and no values, which spreadsheets save beside a table.
    /// They can only be the current file's, and come last, so earlier files' indexes stay valid.
    pub(super) fn drop_unused(all: &mut Vec<Self>, places: &mut [Option<usize>]) {
        let is_used = |column: &Self| !column.is_nameless || column.type_stats.count > 0;
        let mut numbers = 0..;
        let kept: Vec<_> =
            all.iter().map(|column| is_used(column).then(|| numbers.next()).flatten()).collect();
        places.iter_mut().for_each(|place| *place = place.and_then(|at| kept[at]));
        all.retain(is_used);
    }
}

/// The value that all items have, or None if they differ or there are none.
fn shared<T: PartialEq>(mut shown: impl Iterator<Item = T>) -> Option<T> {
    let first = shown.next()?;
    shown.all(|other| other == first).then_some(first)
}

fn is_number(ty: &Type) -> bool {
    matches!(ty.kind, Kind::Int | Kind::Long | Kind::Float | Kind::Double | Kind::Decimal)
}

impl Typing<'_> {
    pub(super) fn of_cells(
        &mut self,
        named: &[Named],
        delimiters: &BTreeSet<u8>,
        trims: bool,
    ) -> Result<Vec<(Field, Rules)>> {
        let (settings, all) = (self.settings, || named.iter().map(|column| &column.type_stats));
        let has_semicolons = delimiters.contains(&b';');
        let is_numeric =
            |type_stats: &&TypeStats| type_stats.is_numeric(false) || type_stats.is_numeric(true);
        let file_comma = shared(all().filter(is_numeric).filter_map(TypeStats::comma));
        let file_order = shared(
            all().filter(|type_stats| type_stats.text.is_none()).filter_map(TypeStats::order),
        );
        let is_typed =
            |type_stats: &&TypeStats| type_stats.ty(false).or(type_stats.ty(true)).is_some();
        let means_null = |word: usize| {
            all().filter(is_typed).any(|type_stats| type_stats.null_words[word].is_some())
        };
        let mut columns = Vec::new();
        for (Named { name, type_stats, .. }, given) in
            named.iter().zip(self.given(named.iter().map(|column| &column.name))?)
        {
            let stop = |seen: &Sighting, question: &str| {
                err!(InvalidData, "{}: column `{name}`: {} {question}", seen.place, seen.value)
            };
            // Among numbers with a point, 1,2 is more likely a list.
            let own =
                type_stats.comma().filter(|comma| !comma || file_comma.is_some() || has_semicolons);
            // In a comma-delimited file, 1.234 has a decimal point, whatever the other columns use.
            let has_point =
                type_stats.ambiguous_number.as_ref().is_some_and(|seen| seen.value.contains('.'));
            let borrowed =
                file_comma.filter(|comma| !(*comma && has_point && delimiters.contains(&b',')));
            let comma = settings.decimal_comma.or(own).or(borrowed);
            let is_unshown = comma.is_none();
            let comma = comma.or(type_stats
                .ambiguous_number
                .is_none()
                .then_some(has_semicolons && !type_stats.is_numeric(false)));
            let is_kept = given.as_ref().is_some_and(|ty| ty.kind == Kind::String);
            let guess = type_stats.ty(comma.unwrap_or(false)).unwrap_or(Kind::String.into());
            let Some((field, mut rules)) = self.column(name, given, Some(guess), Some(type_stats))
            else {
                continue;
            };
            if let Some(seen) = type_stats
                .ambiguous_number
                .as_ref()
                .filter(|_| comma.is_none() && is_number(&field.ty))
                && (has_semicolons || seen.value.contains(','))
            {
                return Err(stop(
                    seen,
                    "may have a decimal mark or a group of thousands; pass --decimal point or --decimal comma",
                ));
            }
            let comma = comma.unwrap_or(false);
            let number = type_stats
                .ambiguous_number
                .as_ref()
                .filter(|_| settings.decimal_comma.is_none() && is_number(&field.ty));
            let date = type_stats.ambiguous_date.as_ref().filter(|_| {
                rules.order.is_none() && field.ty.kind != Kind::String && !type_stats.is_dotted()
            });
            if let Some(seen) = number.or(date).filter(|_| delimiters.len() > 1) {
                return Err(stop(
                    seen,
                    "can be read in two ways, and files with different delimiters need not agree; load them one after the other, or pass --decimal or --date-order",
                ));
            }
            if let Some(seen) = number.filter(|_| own.is_none() && comma == has_point) {
                self.notes.push(format!("column `{name}`: {} is read as thousands, by the decimal mark of other columns; see --decimal", seen.value));
            }
            (rules.is_csv, rules.doubts_mark) = (true, is_unshown && has_semicolons);
            rules.style = Style {
                comma,
                groups: settings.decimal_comma.is_some()
                    || type_stats.numbers[usize::from(comma)].is_grouped
                    || (comma && own.is_some()),
            };
            rules.order = rules
                .order
                .or(type_stats.order())
                .or(file_order.filter(|_| !type_stats.is_dotted()));
            rules.trims = trims;
            let is_text = field.ty.kind == Kind::String;
            let words = (0..NULL_WORDS.len())
                .filter(|word| !is_text || (!is_kept && (*word < 3 || means_null(*word))));
            rules.nulls = settings
                .nulls
                .clone()
                .unwrap_or_else(|| words.map(|word| NULL_WORDS[word].into()).collect());
            if is_text && settings.nulls.is_none() && !is_kept {
                if type_stats.is_codes() {
                    rules.nulls.retain(|word| word != "NA");
                    rules.doubts_na = means_null(0);
                }
                rules.doubts_na |= type_stats.count == 0 && type_stats.null_words[0].is_none();
                self.tell_of_words(name, type_stats, &rules);
            }
            if let Some(seen) = type_stats
                .text
                .as_ref()
                .filter(|_| is_text && rules.guessed.is_some() && type_stats.is_nearly_typed())
            {
                self.notes.push(format!(
                    "the column `{name}` is text, because of {} in {}; see --type and --null",
                    seen.value, seen.place
                ));
            }
            if let Some(seen) = type_stats.short_year.as_ref().filter(|_| !is_text) {
                self.notes.push(format!(
                    "column `{name}`: years of two digits, as in {}, are taken for 1970 to 2069",
                    seen.value
                ));
            }
            columns.push((field, rules));
        }
        Ok(columns)
    }

    fn tell_of_words(&mut self, name: &str, type_stats: &TypeStats, rules: &Rules) {
        for (word, _) in
            NULL_WORDS.iter().zip(&type_stats.null_words).filter(|(_, seen)| seen.is_some())
        {
            if rules.nulls.iter().any(|null| null == word) {
                self.notes.push(format!(
                    "column `{name}`: {word} is read as null; --type '{name}=string' keeps it"
                ));
            } else if *word == "NA" && !rules.doubts_na {
                self.notes.push(format!(
                    "column `{name}`: NA is kept as a code; --null NA makes it null"
                ));
            }
        }
    }
}
