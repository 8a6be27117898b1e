//! Reads the columns of `create`, and spells types in the same way for `show`.

use std::collections::HashSet;

use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::Result;
use frazil_ingest::records::parse_type;

use crate::exit::misuse;

/// How deep types may be nested.
const MOST_DEPTH: usize = 20;

/// Reads a list such as `id long not null, tags list<string>`.
pub(crate) fn parse(text: &str) -> Result<Vec<Field>> {
    fields(text, 0)
}

/// A type as [`parse`] reads it.
pub(crate) fn spelt(ty: &Type) -> String {
    let children = ty.children.iter().enumerate().map(|(at, child)| {
        let is_plain = child.name.chars().all(|it| it.is_alphanumeric() || it == '_');
        let name = match ty.kind {
            Kind::Struct if is_plain => format!("{}: ", child.name),
            Kind::Struct => format!("`{}`: ", child.name),
            _ => String::new(),
        };
        let is_map_key = ty.kind == Kind::Map && at == 0;
        let ending = if child.nullable || is_map_key { "" } else { " not null" };
        format!("{name}{}{ending}", spelt(&child.ty))
    });
    match children.collect::<Vec<_>>().join(", ") {
        inside if inside.is_empty() => ty.to_string(),
        inside => format!("{ty}<{inside}>"),
    }
}

/// The parts between the commas that are outside brackets and backticks.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_separator = move |character| {
        match character {
            '`' => is_quoted = !is_quoted,
            '(' | '<' if !is_quoted => depth += 1,
            ')' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && !is_quoted
    };
    text.split(is_separator).map(str::trim)
}

fn fields(text: &str, depth: usize) -> Result<Vec<Field>> {
    let field = |text: &str| {
        let split = match text.strip_prefix('`') {
            Some(rest) => rest.split_once('`'),
            None => text.split_once(|it: char| it == ':' || it.is_whitespace()),
        };
        let Some((name, rest)) = split.filter(|(name, _)| !name.is_empty()) else {
            return Err(misuse(format!("'{text}' is not a column with a type, such as 'id long'")));
        };
        let field = typed(name, rest.trim_start().trim_start_matches(':'), depth);
        field.map_err(|error| error.in_column(name))
    };
    let (fields, mut names) = (parts(text).map(field).collect::<Result<Vec<_>>>()?, HashSet::new());
    match fields.iter().find(|field| !names.insert(field.name.to_lowercase())) {
        Some(field) => Err(misuse(format!("the column `{}` is named twice", field.name))),
        None => Ok(fields),
    }
}

/// A field of the type `text`, which may end in `not null`.
fn typed(name: &str, text: &str, depth: usize) -> Result<Field> {
    let ending = |ending: &str| {
        let (before, end) = text.split_at_checked(text.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(before)
    };
    let required = ending(" not null").or(ending(" required"));
    Ok(Field::new(name, type_of(required.unwrap_or(text).trim(), depth)?, required.is_none()))
}

fn type_of(text: &str, depth: usize) -> Result<Type> {
    if depth > MOST_DEPTH {
        return Err(misuse(format!("its type is nested more than {MOST_DEPTH} deep")));
    }
    let Some((kind, inside)) = text.strip_suffix('>').and_then(|rest| rest.split_once('<')) else {
        let name = text.to_lowercase();
        let size =
            name.strip_prefix("fixed(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        return match size {
            Some(size) => Ok(Type { size, ..Kind::Fixed.into() }),
            None if name == "variant" => Ok(Kind::Variant.into()),
            None if name.contains('<') => Err(misuse(format!("'{text}' does not end with a >"))),
            None if name.ends_with(" primary key") => Err(misuse("name the key with --key".into())),
            None => parse_type(text),
        };
    };
    let part = |name, text| typed(name, text, depth + 1);
    let (kind, children) = match (&*kind.trim().to_lowercase(), &Vec::from_iter(parts(inside))[..])
    {
        ("struct", _) => (Kind::Struct, fields(inside, depth + 1)?),
        ("list" | "array", [element]) => (Kind::List, vec![part("element", element)?]),
        ("map", [key, value]) => {
            (Kind::Map, vec![Field { nullable: false, ..part("key", key)? }, part("value", value)?])
        }
        _ => {
            return Err(misuse(format!(
                "'{text}' is none of list<T>, map<K, V> and struct<name: T>"
            )));
        }
    };
    Ok(Type { children, ..kind.into() })
}
