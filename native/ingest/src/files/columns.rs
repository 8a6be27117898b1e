//! Gives each column its type and its parsing rules. The user's options take precedence over the
//! table's schema, and that over what the sample shows.

use iceberg::spec::Schema;

use super::infer::Sink;
use super::members::Member;
use super::settings::Settings;
use super::type_stats::TypeStats;
use crate::records::{Column, Rules};
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::suggestion;
use frazil_base::schema::position_of;
use frazil_table::schema_evolution::evolve;

fn folded(name: &str) -> String {
    name.chars()
        .filter(|c| !c.is_whitespace() && !"_-".contains(*c))
        .flat_map(char::to_lowercase)
        .collect()
}

/// The column of that name, or the only one that differs in case, spaces, dashes and underscores.
pub(crate) fn find_column(name: &str, columns: &[Field]) -> Option<usize> {
    position_of(name, columns.iter().map(|column| &*column.name)).or_else(|| {
        let mut alike = (0..columns.len()).filter(|at| folded(&columns[*at].name) == folded(name));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Adds the columns of another file, and widens those that both have.
pub(super) fn unite(columns: &mut Vec<Field>, others: &[Field]) -> Result<()> {
    let (others, mut last_id) = (Vec::from_iter(others.iter().map(Field::optional)), 0);
    if *columns == others {
        return Ok(());
    }
    let fields =
        columns.iter().map(|column| column.with_ids(&mut last_id)).collect::<Result<Vec<_>>>()?;
    let schema = Schema::builder()
        .with_fields(fields)
        .build()
        .map_err(|e| err!(InvalidArgument, "{}", e.message()))?;
    let united = evolve(&schema, last_id, &others, &[])
        .map_err(|e| e.context("its columns do not fit the earlier ones"))?;
    *columns = united
        .unwrap_or(schema)
        .as_struct()
        .fields()
        .iter()
        .map(|field| Field::of(field))
        .collect();
    Ok(())
}

/// The table's type, with the fields that only the sample has.
fn merged(stored: &Type, guess: Option<&Type>) -> Type {
    let mut ty = stored.clone();
    for seen in
        guess.filter(|guess| guess.kind == stored.kind).map_or(&[][..], |guess| &guess.children)
    {
        match position_of(&seen.name, ty.children.iter().map(|child| &*child.name)) {
            Some(at) => ty.children[at].ty = merged(&ty.children[at].ty, Some(&seen.ty)),
            None => ty.children.push(seen.clone()),
        }
    }
    ty
}

pub(super) struct Typing<'a> {
    pub(super) settings: &'a Settings,
    pub(super) sink: &'a Sink<'a>,
    pub(super) notes: &'a mut Vec<String>,
}

impl Typing<'_> {
    fn stored(&self, name: &str) -> Option<&Field> {
        let columns = self.sink.columns?;
        Some(&columns[position_of(name, columns.iter().map(|column| &*column.name))?])
    }

    /// The type that the user gave each column.
    pub(super) fn given<'a>(
        &self,
        names: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<Option<Type>>> {
        let columns: Vec<_> = names.map(|name| Field::new(name, Kind::String, true)).collect();
        let mut given = vec![None; columns.len()];
        for (name, ty) in &self.settings.types {
            match find_column(name, &columns) {
                Some(at) => given[at] = Some(ty.clone()),
                None if self.sink.follows || columns.is_empty() => {}
                None => bail!(
                    InvalidArgument,
                    "--type names `{name}`, and the files have no such column{}",
                    suggestion(name, columns.iter().map(|column| &*column.name))
                ),
            }
        }
        Ok(given)
    }

    /// Decides a column's type and rules. Returns None if neither the user, the table nor the
    /// sample gives a type.
    pub(super) fn column(
        &self,
        name: &str,
        given: Option<Type>,
        guess: Option<Type>,
        type_stats: Option<&TypeStats>,
    ) -> Option<(Field, Rules)> {
        let (stored, mut rules) = (self.stored(name), self.settings.rules.clone());
        let outgrows = type_stats
            .is_some_and(|type_stats| type_stats.numbers.iter().any(|numbers| numbers.exceeds_int));
        let is_guessed = given.is_none() && stored.is_none();
        rules.guessed = is_guessed.then(|| name.into());
        // With `--follow`, the table's own types may have been guessed from the first few rows.
        rules.guards_zeros = is_guessed || (self.sink.follows && given.is_none());
        let ty = match (given, stored) {
            (Some(ty), _) => ty,
            (_, Some(stored)) if self.sink.evolves && outgrows && stored.ty.kind == Kind::Int => {
                Kind::Long.into()
            }
            (_, Some(stored)) => merged(&stored.ty, guess.as_ref()),
            _ => guess?,
        };
        let field = Field::new(name, ty, stored.is_none_or(|stored| stored.nullable));
        Some((Column::of(&field, None).to_field(), rules))
    }

    /// Types the columns of Parquet files. `--type` can only widen the type that the files state.
    pub(super) fn of_parquet(
        &mut self,
        mut stated: Vec<Field>,
        voids: &[(usize, String)],
    ) -> Result<Vec<(Field, Rules)>> {
        for (at, name) in voids {
            if position_of(name, stated.iter().map(|column| &*column.name)).is_none() {
                let ty = self.stored(name).map_or(Kind::String.into(), |stored| stored.ty.clone());
                stated.insert((*at).min(stated.len()), Field::new(name, ty, true));
            }
        }
        let given = self.given(stated.iter().map(|column| &column.name))?;
        let column = |(own, given): (Field, Option<Type>)| {
            let stored = self.stored(&own.name);
            let is_fine = |ty: &&Type| {
                matches!(ty.kind, Kind::TimestampNs | Kind::TimestamptzNs) && own.ty.fits(ty)
            };
            let ty = match given {
                Some(ty)
                    if own.ty.fits(&ty)
                        && own.ty.scale == ty.scale
                        && own.ty.size <= ty.size
                        && ty.kind != Kind::Uuid =>
                {
                    ty
                }
                Some(ty) => bail!(
                    InvalidArgument,
                    "the column `{}` is {}, and --type cannot make it {ty}",
                    own.name,
                    own.ty
                ),
                None => stored.map(|stored| &stored.ty).filter(is_fine).unwrap_or(&own.ty).clone(),
            };
            Ok((
                Field::new(&own.name, ty, stored.is_none_or(|stored| stored.nullable)),
                Rules::default(),
            ))
        };
        stated.into_iter().zip(given).map(column).collect()
    }

    pub(super) fn of_members(
        &mut self,
        top: &Member,
        stated: Vec<Field>,
        has_events: bool,
    ) -> Result<Vec<(Field, Rules)>> {
        // If more records are to come, a column with only nulls is left out until a value shows its
        // type. Otherwise it becomes a string.
        let void = (!has_events && !self.sink.follows).then_some(Kind::String);
        let members = top.members.as_deref().unwrap_or_default();
        // A later record may have any column of the table.
        let unseen = self
            .sink
            .columns
            .unwrap_or_default()
            .iter()
            .filter(|column| column.write_default.is_none());
        let mut names: Vec<&String> = Vec::new();
        for name in stated
            .iter()
            .map(|column| &column.name)
            .chain(members.iter().map(|member| &member.name))
            .chain(unseen.map(|column| &column.name))
        {
            names.extend(
                position_of(name, names.iter().map(|name| &***name)).is_none().then_some(name),
            );
        }
        let mut columns = Vec::new();
        for (name, given) in names.iter().zip(self.given(names.iter().copied())?) {
            let member = position_of(name, members.iter().map(|member| &*member.name))
                .map(|at| &members[at]);
            let own =
                stated.iter().find(|column| column.name == **name).map(|column| column.ty.clone());
            let given =
                given.or(own.clone().filter(|_| self.sink.evolves || self.stored(name).is_none()));
            let guess = own.or_else(|| member?.ty(void));
            let Some((field, rules)) =
                self.column(name, given, guess, member.map(|member| &member.scalars))
            else {
                continue;
            };
            if rules.guessed.is_some() && member.is_some_and(Member::is_mixed) {
                self.notes.push(format!("the column `{name}` has values of several types, and is kept as text; see --type"));
            }
            let order = rules.order.or(member.and_then(|member| member.scalars.order()));
            columns.push((
                field,
                Rules {
                    counts_days: has_events,
                    order,
                    nulls: self.settings.nulls.clone().unwrap_or_default(),
                    ..rules
                },
            ));
        }
        Ok(columns)
    }
}
