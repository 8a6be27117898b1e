//! Holds the manual's tables of options to the registry. With `FRAZIL_UPDATE_DOCS` set, it writes them.

use std::path::Path;
use std::{env, fs};

use frazil_base::options::read::ReadOptions;
use frazil_base::options::write::WriteOptions;
use frazil_base::options::{Definition, Effect, Engine};
use frazil_ingest::{debezium, files, messages};
use frazil_table::maintain::RewriteOptions;

/// A column's heading, and what it says of an option.
type Column = (&'static str, fn(&Definition) -> String);

const PROPERTY: Column = ("Table property", |option| {
    option.properties().first().map_or(String::new(), |name| format!("`{name}`"))
});
const DEFAULT: Column = ("Default", |option| {
    option.default.map_or(option.usually.into(), |value| format!("`{value}`"))
});
const MEANING: Column = ("Meaning", |option| option.help.trim().into());
const ONLY: Column =
    ("Only in", |option| option.engine.map_or(String::new(), |it| format!("{it:?}")));
const WHEN: Column =
    ("When", |option| if option.effect == Effect::Refused { "Always" } else { "If true" }.into());

/// It is empty for no options.
fn table(title: &str, prefix: &str, options: &[&Definition], columns: &[Column]) -> String {
    let columns = Vec::from_iter(
        columns.iter().filter(|(_, cell)| options.iter().any(|option| !cell(option).is_empty())),
    );
    let line = |first: String, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let head = line(title.into(), columns.iter().map(|(name, _)| (*name).into()).collect());
    let rows = options.iter().map(|option| {
        let cells = columns.iter().map(|(_, cell)| cell(option)).collect();
        line(format!("`{prefix}{}`", option.name), cells).replace("  ", " ")
    });
    let rows: String = rows.collect();
    if rows.is_empty() {
        rows
    } else {
        format!("{head}{}|\n{rows}\n", "|---".repeat(columns.len() + 1))
    }
}

fn tables(all: &[Definition], prefix: &str) -> String {
    let with =
        |effects: &[Effect]| Vec::from_iter(all.iter().filter(|it| effects.contains(&it.effect)));
    let title = if prefix.is_empty() { "Option" } else { "Flag" };
    let mut text = String::new();
    for (title, engine) in
        [(title, None), ("Flink only", Some(Engine::Flink)), ("Spark only", Some(Engine::Spark))]
    {
        let mut options = with(&[Effect::Honoured]);
        options.retain(|option| option.engine == engine);
        text += &table(title, prefix, &options, &[PROPERTY, DEFAULT, MEANING]);
    }
    let why = ("Why", MEANING.1);
    text += &table("Accepted without effect", prefix, &with(&[Effect::None]), &[ONLY, why]);
    let refused = with(&[Effect::OffOnly, Effect::Refused]);
    text + &table("Refused", prefix, &refused, &[WHEN, ("Instead", MEANING.1)])
}

#[test]
fn the_manual_has_the_options_that_the_registry_has() {
    for (page, name, all, prefix) in [
        ("options.md", "write", WriteOptions::ALL, ""),
        ("options.md", "read", ReadOptions::ALL, ""),
        ("maintenance.md", "rewrite", RewriteOptions::ALL, ""),
        ("files.md", "file", &files::OPTIONS, "--"),
        ("messages.md", "message", &messages::OPTIONS, ""),
        ("many-tables.md", "Debezium", &debezium::OPTIONS, ""),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page);
        let text = fs::read_to_string(&path).unwrap();
        let start = format!("<!-- Generated from the registry: the {name} options -->\n\n");
        let (before, rest) = text.split_once(&start).unwrap();
        let (_, after) = rest.split_once(END).unwrap();
        let expected = [before, &start, &tables(all, prefix), END, after].concat();
        if env::var_os("FRAZIL_UPDATE_DOCS").is_some() {
            fs::write(&path, expected).unwrap();
        } else {
            assert!(text == expected, "docs/{page} is stale; run `make docs`");
        }
    }
}

const END: &str = "<!-- End of the generated part -->\n";
