//! Puts the keys of a job file into the messages of a load or a copy, which name flags.

use frazil_ingest::files;

/// What takes the place of the flags that are no options of files.
const OTHERS: [(&str, &str); 3] = [
    ("--key", "`key` in [sink]"),
    ("--partition-by", "`partition-by` in [sink]"),
    ("--full", "one run with `mode = \"overwrite\"` in [sink]"),
];

/// The words that messages suggest as a flag's value. Any other word after a flag is the sentence's.
const VALUES: [&str; 14] = [
    "NA",
    "UTC",
    "all",
    "comma",
    "day",
    "month",
    "none",
    "point",
    "string",
    "timestamp_ns",
    "timestamptz",
    "utf-16le",
    "windows-1252",
    "*",
];

/// Text in quotes or backticks is the user's, and stays as it is.
pub(crate) fn substitute(message: &str) -> String {
    let (mut said, mut rest) = (String::new(), message);
    while !rest.is_empty() {
        let (first, after) = word(rest);
        if let Some((key, after)) = key(first, after) {
            said = said.strip_suffix("pass ").map_or(said.clone(), |start| format!("{start}set "));
            said.push_str(&key);
            rest = after;
        } else {
            let (kept, after) = rest.split_at(first.len().max(1));
            said.push_str(kept);
            rest = after;
        }
    }
    said
}

/// Splits off the first word, or the first quotation.
fn word(text: &str) -> (&str, &str) {
    let quote = text.chars().next().filter(|it| ['\'', '`'].contains(it));
    let is_end = |(at, letter): &(usize, char)| {
        [' ', ',', ';', ':'].contains(letter)
            && quote.is_none_or(|quote| *at > 1 && text[..*at].ends_with(quote))
    };
    text.split_at(text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at))
}

/// The key for a flag, with the value that starts the text `after` it if any, and the remaining text.
fn key<'a>(flag: &str, after: &'a str) -> Option<(String, &'a str)> {
    if let Some((_, key)) = OTHERS.iter().find(|(other, _)| *other == flag) {
        return Some((key.to_string(), after));
    }
    let (value, rest) = word(after.strip_prefix(' ').unwrap_or_default());
    let is_quoted = value.starts_with('\'');
    let value = value.trim_matches('\'');
    if let ("-o", Some((name, value))) = (flag, value.split_once('=')) {
        return Some((format!("`{name} = {value:?}` in [options]"), rest));
    }
    let is_known =
        |name: &&str| *name == "type" || files::OPTIONS.iter().any(|it| it.name == *name);
    let name = flag.strip_prefix("--").filter(is_known)?;
    let (setting, rest) = match (name, value.rsplit_once('=')) {
        ("type", Some((column, ty))) if is_quoted => (format!("type.{column:?} = {ty:?}"), rest),
        _ if value.parse::<u32>().is_ok() => (format!("{name} = {value}"), rest),
        _ if !VALUES.contains(&value) => (name.into(), after),
        ("type", _) => (format!("type.<column> = {value:?}"), rest),
        _ => (format!("{name} = {value:?}"), rest),
    };
    Some((format!("`{setting}` in [source]"), rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_become_keys() {
        for (flags, keys) in [
            ("--type names `zz`", "`type` in [source] names `zz`"),
            ("pass --type 'a b=long', or", r#"set `type."a b" = "long"` in [source], or"#),
            ("the file's --sample-size all", r#"the file's `sample-size = "all"` in [source]"#),
            ("--header-line 0 and --key", "`header-line = 0` in [source] and `key` in [sink]"),
            ("pass -o schema-sync=evolve", r#"set `schema-sync = "evolve"` in [options]"#),
        ] {
            assert_eq!(super::substitute(flags), keys);
        }
    }

    #[test]
    fn other_text_stays() {
        for text in
            ["é--null b.csv: --force loads it --", "`a --key b`: 'it's --key now' is not", "'"]
        {
            assert_eq!(super::substitute(text), text);
        }
    }
}
