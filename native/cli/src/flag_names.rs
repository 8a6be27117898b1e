//! Puts the names of flags into the core's messages, which name the options and the procedures'
//! arguments that those flags stand for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::key_names;

/// The options whose flags have other names, and those flags.
const RENAMED: [(&str, &str); 6] = [
    ("as-of-timestamp", "as-of"),
    ("branch", "from-branch"),
    ("tag", "from-tag"),
    ("upsert-keys", "key"),
    ("message.partitioning", "partition-by"),
    ("message.format", "format"),
];

/// Flags that a message may suggest, although they have a name of one word.
const REMEDIES: [&str; 2] = ["location", "multiline"];

/// Each name in backticks, and the flag that replaces it.
static NAMES: OnceLock<Vec<(String, String)>> = OnceLock::new();

/// Whether the command is `run`, whose caller wrote a job file and not flags.
static IS_RUN: AtomicBool = AtomicBool::new(false);

/// Notes the flags of the command that runs. A column may have the name of a flag such as `--limit`, so
/// a flag of one word counts only if it was given.
pub(crate) fn learn(grammar: &Command, matches: &ArgMatches) {
    let Some((name, matches)) = matches.subcommand() else { return };
    IS_RUN.store(name == "run", Ordering::Relaxed);
    let mut names = Vec::new();
    for argument in grammar.find_subcommand(name).into_iter().flat_map(Command::get_arguments) {
        let Some(flag) = argument.get_long() else { continue };
        let is_given =
            matches.value_source(argument.get_id().as_str()) == Some(ValueSource::CommandLine);
        let renamed = RENAMED.iter().filter(|(_, own)| is_given && *own == flag);
        let mut options = Vec::from_iter(renamed.map(|(option, _)| option.to_string()));
        if is_given || flag.contains('-') || REMEDIES.contains(&flag) {
            options.push(flag.into());
            // Only the procedures have arguments with underscores, and a metadata table has such columns.
            options.extend((!["scan", "diff"].contains(&name)).then(|| flag.replace('-', "_")));
        }
        names.extend(options.iter().map(|option| (format!("`{option}`"), format!("--{flag}"))));
    }
    drop(NAMES.set(names));
}

pub(crate) fn substitute(message: &str) -> String {
    let message = match IS_RUN.load(Ordering::Relaxed) {
        true => key_names::substitute(message),
        false => message.into(),
    };
    NAMES.get().into_iter().flatten().fold(message, |message, (name, flag)| {
        let mut parts = message.split(name.as_str());
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |before, after| {
            let is_column = ["column ", "mean "].iter().any(|word| before.ends_with(word));
            let before = before.strip_suffix("the ").filter(|_| !is_column).unwrap_or(&before);
            [before, if is_column { name } else { flag }, after].concat()
        })
    })
}
