//! What the JSON records of a sample show of their columns.

use super::settings::Settings;
use super::type_stats::TypeStats;
use crate::records::shape::MAX_COLUMNS;
use crate::records::{Json, Members};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};
use frazil_base::schema::{MAX_DEPTH, position_of};

/// What the sample shows about the values of one JSON field.
#[derive(Default)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) scalars: TypeStats,
    /// The nested fields. None until a value was an object.
    pub(super) members: Option<Vec<Member>>,
    /// The elements. None until a value was an array.
    element: Option<Box<Member>>,
    /// Only in the root: the number of fields on all levels.
    total: usize,
    /// Only in the root: the columns that are strings or maps, whose content is not inspected.
    pub(super) opaque: Vec<String>,
}

struct Walk<'a> {
    format: Option<&'a str>,
    place: &'a dyn Fn() -> String,
    total: usize,
    depth: usize,
}

impl Member {
    pub(super) fn see_object(
        &mut self,
        row: &Members,
        settings: &Settings,
        place: &dyn Fn() -> String,
    ) -> Result<()> {
        let mut walk =
            Walk { format: settings.rules.format.as_deref(), place, total: self.total, depth: 0 };
        // A record that is refused must leave no columns behind.
        if row.0.len() > MAX_COLUMNS {
            bail!(InvalidData, "the record has more than {MAX_COLUMNS} columns");
        }
        row.0.iter().try_for_each(|(_, value)| value.check_depth())?;
        let result = self.object(row, &mut walk);
        self.total = walk.total;
        result
    }

    fn object(&mut self, row: &Members, walk: &mut Walk) -> Result<()> {
        let members = self.members.get_or_insert_default();
        for (guess, (name, value)) in row.0.iter().enumerate() {
            let at = match members.get(guess) {
                Some(member) if member.name == *name => Some(guess),
                _ => position_of(name, members.iter().map(|member| &*member.name)),
            };
            if at.is_none() {
                if walk.total == MAX_COLUMNS {
                    bail!(
                        InvalidData,
                        "the records have more than {MAX_COLUMNS} columns and fields; --type string keeps a column's objects as text"
                    );
                }
                walk.total += 1;
                members.push(Self { name: name.to_string(), ..Self::default() });
            }
            let at = at.unwrap_or(members.len() - 1);
            if !self.opaque.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                let is_top = walk.depth == 0;
                members[at]
                    .see(*value, walk)
                    .map_err(|error| if is_top { error.in_column(name) } else { error })?;
            }
        }
        Ok(())
    }

    fn see(&mut self, value: Json, walk: &mut Walk) -> Result<()> {
        walk.depth += 1;
        match value.raw().as_bytes()[0] {
            b'n' => {}
            b'{' => self.object(&value.object()?, walk)?,
            b'[' => {
                let element = self.element.get_or_insert_default();
                value.array()?.into_iter().try_for_each(|value| element.see(value, walk))?;
            }
            _ => self.scalars.see_json(value, walk.depth == 1, walk.format, walk.place),
        }
        walk.depth -= 1;
        Ok(())
    }

    /// Whether its values are of several of JSON's types.
    pub(super) fn is_mixed(&self) -> bool {
        let kinds = [self.scalars.count > 0, self.members.is_some(), self.element.is_some()];
        kinds.iter().filter(|is_there| **is_there).count() > 1 || self.scalars.mixes_json()
    }

    /// The inferred type. If no value shows one, it is `void`. Mixed values are kept as text.
    pub(super) fn ty(&self, void: Option<Kind>) -> Option<Type> {
        let nested = |kind: Kind, children: Vec<Field>| {
            (!children.is_empty()).then(|| Type { children, ..kind.into() })
        };
        let field = |name, member: &Self| Some(Field::new(name, member.ty(void)?, true));
        let ty = match (&self.members, &self.element) {
            _ if self.is_mixed() => Some(Kind::String.into()),
            (Some(members), _) => {
                nested(Kind::Struct, members.iter().filter_map(|m| field(&m.name, m)).collect())
            }
            (_, Some(element)) => {
                nested(Kind::List, field("element", element).into_iter().collect())
            }
            _ => (self.scalars.count > 0)
                .then(|| self.scalars.ty(false).unwrap_or(Kind::String.into())),
        };
        ty.or(void.map(Type::from))
    }
}

impl Json<'_> {
    /// Refuses a value that is nested too deeply, in one pass over its text.
    pub(super) fn check_depth(self) -> Result<()> {
        let text = self.raw().as_bytes();
        if text.len() <= 2 * MAX_DEPTH || !matches!(text[0], b'{' | b'[') {
            return Ok(());
        }
        let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
        for byte in text {
            match (byte, is_quoted) {
                _ if std::mem::take(&mut is_escaped) => {}
                (b'\\', true) => is_escaped = true,
                (b'"', _) => is_quoted = !is_quoted,
                (b'{' | b'[', false) if depth == MAX_DEPTH => {
                    bail!(InvalidData, "the record is nested more than {MAX_DEPTH} levels deep")
                }
                (b'{' | b'[', false) => depth += 1,
                (b'}' | b']', false) => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }
}
