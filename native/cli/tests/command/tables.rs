//! `create`, `set`, `drop`, `tag`, `branch`, and `scan` of metadata tables.

use serde_json::{Value, json};

use crate::folder::{Folder, assert_says, json, named_file, run};

const JDBC: &str = "-c uri=jdbc:sqlite:catalog.db --warehouse lake";

#[test]
fn a_table_is_created_with_the_types_that_show_prints() {
    let folder = Folder::new().with_lake();
    let types = [
        "long",
        "decimal(9, 2)",
        "fixed(3)",
        "variant",
        "map<string, list<struct<a: int, b: uuid>>>",
    ];
    let columns = types.iter().enumerate().map(|(at, ty)| format!("`c,{at}` {ty}"));
    let columns = format!("Id INT, on date NOT NULL, {}", Vec::from_iter(columns).join(","));
    let create = |flags| {
        let words = format!(
            "create db.t --key id --partition-by month(on) --property format-version=3 {flags}"
        );
        run(folder.command(&words).arg(&columns))
    };
    assert_eq!(create("").lines(), ["db.t: created"]);
    assert_eq!((create("").code, create("--if-not-exists").code), (Some(1), Some(0)));
    let health = folder.table("lake/db/t").health();
    let shown = health["columns"].as_array().unwrap();
    assert!(shown[2..].iter().map(|it| it["type"].as_str().unwrap()).eq(types));
    assert_eq!(
        Value::from_iter(shown[..3].iter().map(|it| it["nullable"].clone())),
        json!([false, false, true])
    );
    assert_eq!(json!([health["keys"], health["partitioning"]]), json!([["Id"], ["month(on)"]]));
    assert_eq!(health["properties"]["frazil.upsert-mode"], "index");
}

#[test]
fn properties_are_set_together_or_not_at_all_and_secrets_are_not_shown() {
    let folder = Folder::new();
    let table = folder.table("t");
    table.pipe(named_file(0..2), "--property old=1");
    let set = |words| run(&mut table.command("set", words));
    assert_eq!(set("a=1 write.target-file-size-bytes=big").code, Some(2));
    assert!(!set("b=x=y s3.secret-access-key=hunter2 --unset old").lines()[0].contains("hunter2"));
    let properties = &table.health()["properties"];
    assert_eq!(
        json!(["a", "b", "old", "s3.secret-access-key"].map(|key| &properties[key])),
        json!([null, "x=y", null, "***"])
    );
    set("header.Authorization=hunter2 gcs.encryption-key=hunter2 my.passwd=hunter2 u=db://me:hunter2@localhost upsert-keys=name").lines();
    let shown = run(&mut table.command("show", "")).out;
    assert_says(&shown, &["Properties", "x=y", "Last commit"]);
    assert!(
        !shown.contains("hunter2") && table.health()["properties"]["frazil.upsert-keys"] == "name"
    );
}

#[test]
fn a_drop_needs_consent_and_deletes_files_only_where_it_says_so() {
    let folder = Folder::new();
    folder.file("a.csv", named_file(0..2));
    let has_files =
        |name: &str| folder.path(name).join("data").read_dir().is_ok_and(|it| it.count() > 0);
    for (name, flags, warning, keeps) in [
        ("a", JDBC.to_owned(), "leave its data files", true),
        ("b", format!("{JDBC} --purge"), "delete its files", false),
        ("c", "--warehouse lake".into(), "delete its files", false),
    ] {
        folder.frazil(&format!("load db.{name} a.csv {}", flags.trim_end_matches("--purge")));
        let drop = |more| run(&mut folder.command(&format!("drop db.{name} {flags} {more}")));
        assert_says(&drop("").err, &[warning, "--yes"]);
        assert_eq!(
            [drop("--yes").code, drop("--yes").code, drop("--if-exists").code],
            [0, 3, 0].map(Some)
        );
        assert_eq!(has_files(&format!("lake/db/{name}")), keeps, "{name}");
    }
}

#[test]
fn a_branch_is_written_and_published_and_a_rollback_can_be_undone() {
    let folder = Folder::new().with_lake();
    let table = folder.table("lake/db/t");
    table.pipe("id\n1\n", "");
    folder.frazil("tag db.t one --retain 30d");
    folder.frazil("branch db.t audit");
    table.pipe("id\n2\n", "-o branch=audit");
    table.assert_rows(["1"]);
    assert_eq!(folder.frazil("history db.t --branch main --json").len(), 1);
    folder.frazil("branch db.t main --fast-forward audit");
    table.assert_rows(["1", "2"]);
    folder.frazil("rollback db.t --to one --yes");
    table.assert_rows(["1"]);
    folder.frazil("rollback db.t --to audit --yes");
    table.assert_rows(["1", "2"]);

    for words in [
        "tag db.t one",
        "tag db.t one --replace",
        "branch db.t audit --drop",
        "tag db.t audit --drop -y",
    ] {
        assert_eq!(run(&mut folder.command(words)).code, Some(2), "{words}");
    }
    folder.frazil("tag db.t one --replace --yes");
    folder.frazil("branch db.t audit --drop --yes");
    let (tag, branches) =
        (json(&folder.frazil("tag db.t --json")[0]), folder.frazil("branch db.t --json"));
    assert_eq!((&tag["max_ref_age_ms"], branches.len()), (&json!(30 * 86_400_000_i64), 1));
    assert_eq!(tag["snapshot_id"], json(&branches[0])["snapshot_id"]);
}

#[test]
fn every_metadata_table_is_scanned_unless_a_table_has_its_name() {
    let folder = Folder::new().with_lake();
    let table = folder.table("lake/db/t");
    table.pipe("id,p\n1,a\n2,b\n3,b\n", "--key id --partition-by p");
    table.pipe("id,p\n2,b\n", "");
    let names = "snapshots history refs metadata_log_entries manifests partitions entries files data_files delete_files position_deletes all_manifests all_entries all_files all_data_files all_delete_files";
    for name in names.split(' ') {
        let rows = folder.frazil(&format!("scan db.t.{name} --json"));
        assert!(
            !rows.is_empty() && rows == folder.frazil(&format!("scan lake/db/t#{name} --json")),
            "{name}"
        );
    }
    let words = "scan db.t.files --columns partition --where record_count>1 --json";
    assert_eq!(folder.frazil(words), [r#"{"partition":{"p":"b"}}"#]);
    folder.table("lake/db/inner/files").pipe("id\n7\n", "");
    assert_eq!(folder.frazil("scan db.inner.files --json"), [r#"{"id":7}"#]);
}

#[test]
fn no_table_is_created_over_other_tables_or_files_and_none_is_dropped_with_them() {
    let folder = Folder::new().with_lake();
    let orders = folder.table("lake/sales/eu/orders");
    orders.pipe("id\n1\n", "");
    folder.file("project/a.csv", named_file(0..2));
    for words in [
        "load sales project/a.csv",
        "create sales id:int",
        "load ./project project/a.csv",
        "copy sales.eu.orders ./",
    ] {
        let outcome = run(&mut folder.command(words));
        assert_says(&outcome.err, &["in a folder that holds"]);
    }
    // The engines may create a table among plain files, as a migration does.
    let mut definition = orders.definition();
    definition.location = None;
    let refusal = folder.table("lake/sales").handle().create(&definition).unwrap_err();
    assert_says(refusal.message(), &["holds the table at"]);
    folder.table("project").handle().create(&definition).unwrap();
    assert_says(&run(&mut folder.command("drop ./project")).err, &["including", "a.csv"]);
    folder.table("project/inner").pipe("id\n1\n", "");
    assert_says(&run(&mut folder.command("drop ./project --yes")).err, &["holds the table at"]);
    orders.assert_rows(["1"]);
}

#[test]
fn no_table_gets_a_relative_location() {
    let folder = Folder::new();
    folder.frazil(&format!("create db.t id:int --location ./here {JDBC}"));
    assert_eq!(run(&mut folder.command(&format!("set db.t location=there {JDBC}"))).code, Some(2));
    let shown = json(&folder.frazil(&format!("show db.t --json {JDBC}"))[0]);
    assert_eq!(shown["location"], folder.path("here").to_str().unwrap());
}

#[test]
fn a_time_means_the_history_of_the_branch_that_is_rolled_back() {
    let folder = Folder::new().with_lake();
    let table = folder.table("lake/db/t");
    table.pipe("id\n1\n", "");
    folder.frazil("branch db.t dev");
    table.pipe("id\n2\n", "-o branch=dev");
    table.pipe("id\n100\n", "");
    let time = chrono::Utc::now().format("%FT%T%.3f");
    table.pipe("id\n3\n", "-o branch=dev");
    folder.frazil(&format!("rollback db.t --branch dev --to {time} --yes"));
    assert_eq!(folder.frazil("scan db.t --branch dev --where id>1 --json"), [r#"{"id":2}"#]);
}

#[test]
fn no_reference_is_put_where_the_next_expiry_drops_it() {
    let folder = Folder::new().with_lake();
    folder.file("a.csv", "id\n1\n");
    folder.frazil("load db.t a.csv");
    folder.frazil("tag db.t first");
    folder.frazil("load db.t a.csv --force");
    folder.frazil("branch db.t audit");
    folder.frazil("set db.t history.expire.max-ref-age-ms=1");
    for words in [
        "tag db.t new",
        "tag db.t first --replace --yes",
        "rollback db.t --branch audit --to first --yes",
    ] {
        assert_says(&run(&mut folder.command(words)).err, &["would expire at once", "--retain"]);
    }
    folder.frazil("tag db.t kept --retain 1d");
    folder.frazil("tag db.t kept --replace --at first --yes");
    folder.frazil("rollback db.t --to first --yes");
}
