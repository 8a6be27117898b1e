//! Partition fields as users write them: `region`, `day(at)`, `bucket(16, id)`, `truncate(name,
//! 2)`.
//!
//! Dots separate the levels of a column. A name that has a dot, a comma or a bracket, or that is a
//! number, stands between backticks, and a backtick in it is doubled.

use std::str::FromStr;

use crate::definition::{PartitionField, Transform};
use crate::error::{Error, Result, bail, err};

/// Reads a list of fields, which may be empty.
pub fn parse_partitioning(text: &str) -> Result<Vec<PartitionField>> {
    let fields = if text.trim().is_empty() { Vec::new() } else { split(text, ',') };
    let fields = fields.into_iter().map(str::parse).collect::<Result<_>>();
    fields.map_err(|error| error.context(format_args!("cannot partition by '{text}'")))
}

/// Splits at each separator that is outside backticks and brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut is_quoted, mut depth) = (false, 0);
    let is_separator = move |c: char| {
        let is_outside = !is_quoted && depth == 0;
        match c {
            '`' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        is_outside && c == separator
    };
    text.split(is_separator).map(str::trim).collect()
}

fn path(text: &str) -> Result<Vec<String>> {
    let name = |name: &str| match name.strip_prefix('`').and_then(|it| it.strip_suffix('`')) {
        Some(quoted) => Ok(quoted.replace("``", "`")),
        None if name.is_empty() || name.contains(['`', '(', ')', ',']) => bail!(
            InvalidArgument,
            "'{text}' is no partition field, such as region, day(at) or bucket(16, id)"
        ),
        None => Ok(name.to_owned()),
    };
    split(text, '.').into_iter().map(name).collect()
}

impl FromStr for PartitionField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let call = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, arguments) = call.map_or(("identity", text), |(name, it)| (name.trim(), it));
        let transform = Transform::named(name)
            .ok_or_else(|| err!(InvalidArgument, "Iceberg has no partition transform `{name}`"))?;
        let arguments = split(arguments, ',');
        if !matches!(transform, Transform::Bucket | Transform::Truncate) {
            let [source] = arguments[..] else {
                bail!(InvalidArgument, "`{name}` takes one column");
            };
            return Ok(Self { source: path(source)?, transform, width: 0 });
        }
        let is_number = |text: &str| text.parse::<i128>().is_ok();
        let (width, source) = match arguments[..] {
            [width, source] if is_number(width) => (width, source),
            [source, width] if is_number(width) => (width, source),
            _ => bail!(InvalidArgument, "`{name}` takes a width and a column"),
        };
        match width.parse::<i32>() {
            Ok(width @ 1..) => Ok(Self { source: path(source)?, transform, width: width as u32 }),
            _ => bail!(
                InvalidArgument,
                "the width of `{name}` must be above zero and at most {}, not {width}",
                i32::MAX
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Transform::{Bucket, Day, Hour, Identity, Truncate};

    #[test]
    fn fields_are_read_in_every_spelling() {
        for (text, source, transform, width) in [
            (" region ", &["region"][..], Identity, 0),
            ("order-date", &["order-date"], Identity, 0),
            ("DAYS( a . b )", &["a", "b"], Day, 0),
            ("date_hour(at)", &["at"], Hour, 0),
            ("bucket(16, id)", &["id"], Bucket, 16),
            ("truncate(`7`, 2)", &["7"], Truncate, 2),
            ("`a.b(c), ``d```", &["a.b(c), `d`"], Identity, 0),
        ] {
            let source = source.iter().map(|name| (*name).into()).collect();
            let expected = vec![PartitionField { source, transform, width }; 2];
            assert_eq!(parse_partitioning(&format!("{text},{text}")).unwrap(), expected);
        }
        assert_eq!(parse_partitioning(" ").unwrap(), []);
    }

    #[test]
    fn what_is_no_field_is_refused_with_its_cause() {
        for (text, message) in [
            ("weeks(at)", "no partition transform `weeks`"),
            ("bucket(id)", "takes a width and a column"),
            ("bucket(0, id)", "above zero"),
            ("bucket(4000000000, id)", "at most 2147483647"),
            ("day(2, at)", "takes one column"),
            ("day(at", "is no partition field"),
            ("day(hour(at))", "is no partition field"),
            ("a,,b", "is no partition field"),
            ("`a", "is no partition field"),
        ] {
            let error = parse_partitioning(text).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
