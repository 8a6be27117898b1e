//! Puts the keys of a job file into the messages of a load or a copy, which name flags.

use frazil_ingest::files;

/// What takes the place of the flags that are no options of files.
const OTHERS: [(&str, &str); 3] = [
    ("key", "`sink.key`"),
    ("partition-by", "`sink.partition-by`"),
    ("full", "`sink.mode = \"overwrite\"`"),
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

pub(crate) fn substitute(message: &str) -> String {
    let message = (message.replace("pass --", "set --"))
        .replace("-o dirty.policy=table", "`options.dirty.policy = \"table\"`");
    let (mut said, mut rest) = (String::new(), message.as_str());
    while let Some((before, after)) = rest.split_once("--") {
        said.push_str(before);
        let (flag, after) = word(after);
        let is_flag = said.is_empty() || said.ends_with(' ');
        let (key, after) =
            key(flag, after).filter(|_| is_flag).unwrap_or((format!("--{flag}"), after));
        said.push_str(&key);
        rest = after;
    }
    said + rest
}

/// Splits off the first word.
fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find([' ', ',', ';']).unwrap_or(text.len()))
}

/// The key for a flag, with the value that starts the text `after` it if any, and the remaining text.
fn key<'a>(flag: &str, after: &'a str) -> Option<(String, &'a str)> {
    if let Some((_, key)) = OTHERS.iter().find(|(other, _)| *other == flag) {
        return Some((key.to_string(), after));
    }
    if flag != "type" && files::OPTIONS.iter().all(|option| option.name != flag) {
        return None;
    }
    let quoted = after.strip_prefix(" '").and_then(|text| text.split_once('\''));
    let (value, rest) = quoted.unwrap_or_else(|| word(after.strip_prefix(' ').unwrap_or_default()));
    let setting = match (flag, value.rsplit_once('=')) {
        ("type", Some((column, ty))) if quoted.is_some() => format!("type.{column:?} = {ty:?}"),
        _ if value.parse::<u32>().is_ok() => format!("{flag} = {value}"),
        _ if !VALUES.contains(&value) => return Some((format!("`source.{flag}`"), after)),
        ("type", _) => format!("type.<column> = {value:?}"),
        _ => format!("{flag} = {value:?}"),
    };
    Some((format!("`source.{setting}`"), rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_become_keys_and_other_text_stays() {
        for (flags, keys) in [
            ("--type names `zz`", "`source.type` names `zz`"),
            (
                "pass --type 'a b=long' or --sample-size all, or",
                "set `source.type.\"a b\" = \"long\"` or `source.sample-size = \"all\"`, or",
            ),
            ("--header-line 0 and --columns", "`source.header-line = 0` and `source.columns`"),
            ("see --key; --full replaces", "see `sink.key`; `sink.mode = \"overwrite\"` replaces"),
            ("a--null b.csv: --force loads it --", "a--null b.csv: --force loads it --"),
        ] {
            assert_eq!(super::substitute(flags), keys);
        }
    }
}
