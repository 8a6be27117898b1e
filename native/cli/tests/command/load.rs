//! What `frazil load` takes of its files, and what it says about the rest.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::folder::{
    Folder, assert_says, encoded, gzip, lines, named, named_file, named_rows, run,
};

#[test]
fn the_splits_of_a_parquet_file_keep_its_rows_and_their_order() {
    let folder = Folder::new();
    let pad = "x".repeat(100_000);
    let rows = lines(0..400, |n| format!("{},{n},{n}{pad}", n % 2));
    folder.file("a.csv", format!("id,n,pad\n{rows}"));
    folder.table("source").load(
        "a.csv --threads=1 --property=write.parquet.compression-codec=uncompressed \
         --property=write.parquet.row-group-size-bytes=1000000",
    );
    let (table, keyed) = (folder.table("t"), folder.table("keyed"));
    table.load("source/data --threads=3");
    let mut expected = Vec::from_iter((0..400).map(|n| n.to_string()));
    expected.sort();
    assert_eq!(table.rows_of(&["n"]), expected);
    keyed.load("source/data --threads=3 --key=id");
    assert_eq!(keyed.rows_of(&["n"]), ["398", "399"]);
}

#[test]
fn a_line_that_was_loaded_cannot_grow() {
    let folder = Folder::new();
    let table = folder.table("t");
    table.load(folder.file("a.csv", "id,name\n1,n"));
    folder.append("a.csv", "1\n");
    table.refuses("a.csv", &["whole lines"]);
    folder.file("b.csv", encoded("id,name\n2,Müller", "latin1"));
    table.load("b.csv --encoding=latin1");
    folder.append("b.csv", "s\n");
    table.refuses("b.csv --encoding=latin1", &["whole lines"]);
}

#[test]
fn content_that_comes_back_is_new() {
    let folder = Folder::new();
    let table = folder.table("t");
    for name in ["on", "off", "on"] {
        folder.file("a.csv", format!("id,name\n1,{name}\n"));
        table.load("a.csv --key id");
        table.pipe(format!("id,name\n2,{name}\n"), "");
    }
    table.assert_rows(["1, 'on'", "2, 'on'"]);
}

#[test]
fn one_file_under_two_names_is_loaded_once() {
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("in/a.csv", named_file(0..2));
    symlink(folder.path("in/a.csv"), folder.path("in/current.csv")).unwrap();
    table.load("in");
    table.assert_rows(named_rows(0..2));
}

#[test]
fn a_file_that_is_replaced_under_the_load_fails_it() {
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("in/a", format!("id,name\n1,NA\n{}", named(2..60)));
    folder.file("in/b", named_file(60..61));
    let mut command = table.command("load", "in --threads 1 -o rate-limit.rows-per-second=30");
    let mut slow = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(slow.stderr.take().unwrap()).lines().map(Result::unwrap);
    // The note comes once both files are planned, and the first then takes two seconds.
    assert!(notes.any(|note| note.contains("read as null")));
    fs::rename(folder.path("in/b"), folder.path("gone")).unwrap();
    folder.file("in/b", named_file(6000..6100));
    assert_says(&String::from_iter(notes), &["replaced"]);
    assert!(!slow.wait().unwrap().success());
    assert!(!table.exists());
}

#[test]
fn a_pipe_is_noticed_too() {
    let folder = Folder::new();
    let table = folder.table("t");
    let input = gzip(&named_file(0..5));
    table.pipe(&input, "");
    assert_says(&table.pipe(&input, "-"), &["standard input was loaded before"]);
    table.pipe(named_file(5..7), "");
    table.assert_rows(named_rows(0..7));
}

#[test]
fn a_file_whose_record_was_dropped_is_not_loaded_unasked() {
    let folder = Folder::new();
    let table = folder.table("t");
    for id in 0..2002 {
        folder.file(&format!("in/{id}"), named_file(id..id + 1));
    }
    table.load("in");
    table.load(folder.file("next", named_file(2002..2003)));
    table.refuses("in", &["no longer knows", "--force"]);
}

#[test]
fn dirty_records_keep_their_line_and_text() {
    let folder = Folder::new();
    let (table, dirty) = (folder.table("t"), folder.table("t_dirty"));
    folder.file("a.csv", "id,name\n1,n1\nx,y\n,no key\n2,a,b\n2,n2\n");
    let words = "a.csv --key id --type id=long -o dirty.policy=table -o dirty.max-count";
    table.refuses(&format!("{words}=2"), &["dirty.max-count"]);
    let loaded = run(&mut table.command("load", &format!("{words}=3")));
    assert_says(loaded.lines()[0], &["2 rows", "set 3 records aside"]);
    table.assert_rows(named_rows(1..3));

    let columns = dirty.definition().columns;
    let [column, reason, text] = [3, 4, 5].map(|at| columns[at].name.as_str());
    let records = dirty.rows_of(&[column, text, reason]);
    let expected =
        [("'id', ',no key'", "line 4"), ("'id', 'x,y'", "line 3"), ("null, '2,a,b'", "line 5")];
    assert_eq!(records.len(), expected.len());
    for (record, (start, line)) in records.iter().zip(expected) {
        assert!(record.starts_with(start), "{record}");
        assert_eq!(record.split(": ").nth(1), Some(line), "{record}");
    }
}

#[test]
fn new_columns_need_schema_sync() {
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a.csv", "id,n\n1,1\n");
    table.load("a.csv --key id --type n=int --property format-version=3");
    table.refuses(folder.file("b.csv", "id,n,more\n2,3000000000,x\n"), &["`more`"]);
    table.load("b.csv -o schema-sync=evolve");
    assert_eq!(table.columns(), "id long, n long, more string");
    table.assert_rows(["1, 1, null", "2, 3000000000, 'x'"]);
    let definition = table.definition();
    assert!(!definition.columns[0].nullable);
    assert_eq!(definition.properties["format-version"], "3");
}

#[test]
fn wrong_arguments_are_named() {
    let folder = Folder::new();
    folder.file("a.csv", named_file(0..2));
    for (words, said) in [
        ("*.tsv", "there is no file"),
        ("a.csv --key idd", "did you mean `id`"),
        ("a.csv --type nmae=string", "did you mean `name`"),
        ("a.csv --type id=number", "none of the types"),
        ("a.csv -o upsert-mod=index", "did you mean `upsert-mode`"),
        ("a.csv -o upsert-enabled=true", "--key"),
        ("a.csv --partition-by day(name)", "day"),
        ("a.csv --overwrite --follow", "cannot overwrite"),
    ] {
        folder.table("t").refuses(words, &[said]);
    }
}

#[test]
fn a_column_that_only_the_folders_name_is_not_loaded_as_null() {
    let folder = Folder::new();
    let table = folder.table("t");
    table.load(folder.file("a.csv", "id,day\n1,2026-01-01\n"));
    table.refuses(folder.file("day=2026-01-02/b.csv", "id\n2\n"), &["`day`", "folders"]);
}
