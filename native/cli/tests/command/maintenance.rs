//! What `show` and the maintenance commands print, and their exit codes.

use std::fs;

use crate::folder::{Folder, assert_says, json, run};
use crate::upserts::Upserts;

#[test]
fn show_tells_a_tables_health_and_what_it_needs() {
    let folder = Folder::new();
    let table = folder.table("db/t");
    Upserts::new(&table, "", 3).commit(12, "equality");
    let show = |words| run(folder.command(words).arg("--warehouse").arg(folder.path("")));
    let lines = show("show db.t").lines().join("\n");
    assert_says(
        &Vec::from_iter(lines.split(' ').filter(|word| !word.is_empty())).join(" "),
        &[
            "id long required",
            "< 128 KiB 12 █",
            "compact rewrite 12 data files",
            "Snapshots: 12",
            "Deleted rows: ",
        ],
    );
    let health = json(show("show db.t --json").lines()[0]);
    assert_eq!(health["data_files"]["count"], 12);
    let current = table.handle().load().unwrap().metadata.current_snapshot_id();
    assert_eq!(health["snapshots"][11]["id"], current.unwrap());
}

#[test]
fn one_equality_delete_is_named_as_an_obstacle_and_converted() {
    let folder = Folder::new();
    let table = folder.table("db/t");
    table.load(&format!(
        "{} --key id --property frazil.upsert-mode=equality",
        folder.file("a.csv", "id,v\n1,a\n2,b\n")
    ));
    table.load(folder.file("b.csv", "id,v\n1,c\n"));
    let names_readers = || run(&mut table.command("show", "")).out.contains("PyIceberg");
    assert!(names_readers());
    assert_eq!(run(&mut table.command("maintain", "")).code, Some(0));
    assert!(!names_readers());
    table.assert_rows(["1, 'c'", "2, 'b'"]);
}

#[test]
fn mistakes_have_an_exit_code_and_a_message() {
    let folder = Folder::new();
    Upserts::new(&folder.table("db/t"), "", 2);
    for (code, words, said) in [
        (2, "compact db.t -o min-inputfiles=2", "did you mean `min-input-files`"),
        (2, "expire-snapshots db.t --older-than soon", "neither an age"),
        (2, "remove-orphan-files db.t --older-than 1h", "24 hours"),
        (2, "maintain db.t --every 1s --memory-budget 1", "at least 16mb"),
        (2, "-c top-secret show db.t", "--conf takes KEY=VALUE"),
        (2, "-c type=glue show db.t", "needs a JVM"),
        (2, "scan db.t --columns vall", "did you mean `val`"),
        (3, "show db.nope", "does not exist"),
        (3, "maintain nope --every 1s", "no table or namespace"),
    ] {
        let warehouse = format!("warehouse={}", folder.path("").display());
        let outcome = run(folder.command("-c").arg(warehouse).args(words.split(' ')));
        assert_eq!((outcome.code, outcome.out.as_str()), (Some(code), ""), "{words}");
        assert_says(&outcome.err, &[said]);
        assert!(!outcome.err.contains("top-secret"), "{outcome:?}");
    }
}

#[test]
fn a_damaged_file_fails_only_its_partition() {
    let folder = Folder::new();
    let table = folder.table("t");
    Upserts::new(&table, "bucket(3, id)", 2).commit(5, "equality");
    let file = run(&mut table.command("scan", "--columns _file --format csv --limit 1"));
    let damaged = file.lines()[1];
    fs::write(damaged, "not Parquet").unwrap();
    for (words, code) in [("", 1), ("-o partial-progress.enabled=true", 6)] {
        let outcome = run(&mut table.command("compact", words));
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        assert_says(&outcome.err, &[damaged]);
    }
    assert_eq!(table.health()["data_files"]["count"], 5 + 2);
}
