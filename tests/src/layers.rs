//! Holds the crates under `native/`, and the modules of each, to one direction.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A crate may use only those before it. The last two are programs, which nothing uses.
const CRATES: [&str; 8] = ["base", "io", "format", "catalog", "table", "ingest", "jni", "cli"];

fn native() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../native")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().into()
}

/// The Rust files at or under a path.
fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(path).flat_map(|entry| sources(&entry)).collect()
    } else {
        vec![path.into()]
    }
}

/// The first name of each path that starts with `root`. A list in braces gives each of its items.
fn names_after<'a>(root: &str, code: &'a str) -> Vec<&'a str> {
    let word =
        |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let paths = code.split(root).skip(1);
    let items = paths.flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    items.filter_map(word).filter(|word| !word.is_empty()).collect()
}

/// What a module of a crate takes from the crate's root, outside comments and tests.
fn taken_by(module: &Path) -> BTreeSet<String> {
    let mut taken = BTreeSet::new();
    for file in sources(module) {
        let text = fs::read_to_string(&file).unwrap();
        let product = text.split("#[cfg(test)]\nmod ").next().unwrap();
        let lines = product.lines().filter(|line| !line.trim_start().starts_with("//"));
        let code = Vec::from_iter(lines).join("\n");
        let is_under_root = file == module || file == module.join("mod.rs");
        let parent = if is_under_root { "\nuse super::" } else { "\nuse super::super::" };
        let depth = file.strip_prefix(module).unwrap().components().count();
        let mut names = names_after("crate::", &code);
        if depth <= 1 {
            names.extend(names_after(parent, &code));
        }
        taken.extend(names.into_iter().map(String::from));
    }
    taken.remove(&name(module));
    taken
}

#[test]
fn a_crate_uses_only_those_before_it() {
    let found = BTreeSet::from_iter(entries(&native()).map(|path| name(&path)));
    assert_eq!(found, CRATES.map(String::from).into());
    for (at, own) in CRATES.iter().enumerate() {
        let manifest = fs::read_to_string(native().join(own).join("Cargo.toml")).unwrap();
        for later in &CRATES[at..] {
            assert!(!manifest.contains(&format!("\nfrazil-{later}")), "{own} uses {later}");
        }
    }
}

#[test]
fn the_modules_of_a_crate_form_no_circle() {
    for own in CRATES {
        let modules = entries(&native().join(own).join("src"));
        let modules = modules.filter(|path| !["lib", "main"].contains(&name(path).as_str()));
        let mut left = BTreeMap::from_iter(modules.map(|path| (name(&path), taken_by(&path))));
        // A name that the root passes on would hide which module it is from.
        for (module, taken) in &left {
            let hidden = taken.iter().find(|name| !left.contains_key(*name));
            assert_eq!(hidden, None, "{own}::{module} must name the module that it imports from");
        }
        while let Some(lowest) = left
            .iter()
            .find(|(_, taken)| taken.iter().all(|name| !left.contains_key(name)))
            .map(|(module, _)| module.clone())
        {
            left.remove(&lowest);
        }
        assert!(left.is_empty(), "a circle in {own} is among {left:#?}");
    }
}

#[test]
fn no_crate_holds_more_than_half_of_the_code() {
    let lines = CRATES.map(|own| {
        let files = sources(&native().join(own).join("src"));
        files.iter().map(|file| fs::read_to_string(file).unwrap().lines().count()).sum::<usize>()
    });
    let total: usize = lines.iter().sum();
    assert!(lines.iter().all(|own| 2 * own <= total), "{CRATES:?} have {lines:?} lines");
}
