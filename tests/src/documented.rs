//! Holds the manual's option reference to the code.

use std::collections::BTreeSet;

use frazil_base::options::{read, write};

const REFERENCE: &str = include_str!("../../docs/options.md");

/// The names in the first column of a section's tables, less the patterns.
fn listed(page: &'static str, heading: &str) -> BTreeSet<&'static str> {
    let section = page.split("\n## ").find(|section| section.starts_with(heading));
    let cells = section.into_iter().flat_map(str::lines).filter_map(|line| line.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.filter(|name| !name.contains(['*', '<'])).collect()
}

#[test]
fn the_reference_has_every_write_option_and_no_other() {
    assert_eq!(listed(REFERENCE, "Write options"), write::all_options().collect());
}

#[test]
fn the_reference_has_every_read_option_and_no_other() {
    assert_eq!(listed(REFERENCE, "Read options"), read::all_options().collect());
}

#[test]
fn the_manual_has_every_option_of_files_and_no_other() {
    let flags = listed(include_str!("../../docs/files.md"), "Flags");
    let names =
        flags.iter().map(|flag| flag.trim_start_matches('-')).filter(|name| *name != "type");
    assert_eq!(BTreeSet::from_iter(names), frazil_ingest::files::NAMES.into());
}
