//! Errors name what the caller typed, and what to do next.

use crate::folder::{Folder, assert_says, run};

#[test]
fn each_mistake_is_told_in_the_callers_terms() {
    let folder = Folder::new().with_lake();
    folder.file("a.csv", "id,limit\n1,a\n");
    folder.file("b.csv", "id,limit,more\n1,a,b\n");
    folder.file("page.parquet", "<html>Not found</html>\n");
    folder.frazil("load db.t a.csv");
    folder.frazil("tag db.t v1");
    for (words, code, said) in [
        (
            "scan db.t --as-of 2001-02-03",
            2,
            "as old as 2001-02-03 00:00:00 UTC; its oldest is of 20",
        ),
        ("scan db.t --snapshot-id 5", 2, "5 of --snapshot-id"),
        ("scan db.t --where id=", 2, "--where: expected an expression, found the end"),
        ("scan db.t --where id=x", 2, "found the name x; text goes in single quotes"),
        ("scan db.t --limit 1 --columns limi", 2, "did you mean `limit`?"),
        ("scan db.t --json --format csv", 2, "leave one out"),
        ("scan db.u", 3, "`frazil list`"),
        ("diff db.t --from yesterday", 2, "--from: 'yesterday' is not a branch or tag"),
        ("rollback db.t --to 7", 2, "`frazil history` lists"),
        ("check db --max-age 5", 2, "a unit, such as 90s"),
        ("check db --max-deleted-rows 0.2", 2, "with the sign"),
        ("check db", 2, "--max-age"),
        ("compact db.t --sort", 2, "give a --sort-order"),
        ("expire-snapshots db.t --retain-last 0", 2, "'0' for '--retain-last"),
        ("remove-orphan-files db.t --older-than 1h", 2, "add --allow-recent"),
        ("load db.t a.csv --time-zone Paris", 2, "--time-zone must be UTC or an offset"),
        ("copy db.t db.c --from-tag x", 2, "--from-tag names 'x'"),
        (
            "maintain db --every 1s --metrics-address x",
            2,
            "--metrics-address: cannot listen at 'x'",
        ),
        ("create db.u id:lung", 2, "'lung' is none of the types"),
        ("create db.u id:int,ID:int", 2, "`ID` is named twice"),
        ("create db.u id:list<int", 2, "'list<int'"),
        ("create db.u id:int --key ib", 2, "--key: there is no column `ib`"),
        ("set db.t current-snapshot-id=1", 2, "`frazil rollback`"),
        ("diff db.t --follow --columns zz", 2, "no column `zz`"),
        ("scan db.t.refs --tag x", 2, "shows all snapshots"),
        ("set db.t a", 2, "--unset KEY"),
        ("branch db.t main --replace --retain 1d", 2, "never expires"),
        ("tag db.t x --retain 0s", 2, "give a longer age"),
        ("create db.u a:variant", 2, "`format-version` to 3"),
        ("create db.u a:decimal(99,2)", 2, "from 1 to 38"),
        ("maintain db --every 0s", 2, "'0s' is no interval"),
        ("load db.t b.csv", 2, "no column `more`; the write option schema-sync=evolve"),
        ("load db.p page.parquet", 1, "does not start as Parquet does"),
        ("set db.t format-version=1", 2, "db.t: `format-version` cannot be downgraded"),
        ("rollback db.t --branch v1 --to main", 2, "has no branch 'v1'"),
        ("compact db.t --branch v1", 2, "'v1' is a tag"),
        ("rewrite-manifests db.t --branch v1", 2, "'v1' is a tag"),
        ("maintain db.t --branch zz", 2, "db.t: it has no branch 'zz'"),
        ("expire-snapshots db.t --snapshot-ids 5", 0, "db.t has no snapshot 5"),
        ("list -c warehouse=w -c uri=jdbc:sqlite:no/such.db", 1, "the folder in `uri`"),
        ("list --catalog b", 2, "no section [catalogs.b]"),
    ] {
        let outcome = run(&mut folder.command(words));
        assert_says(&outcome.err, &[said]);
        assert_eq!(outcome.code, Some(code), "{words}");
    }
}

#[test]
fn a_table_at_a_location_is_not_looked_for_in_the_catalog() {
    let said = run(&mut Folder::new().with_lake().command("show ./none")).err;
    assert_says(&said, &["no table metadata in"]);
    assert!(!said.contains("frazil list"), "{said}");
}

#[test]
fn a_wrong_definition_leaves_no_namespace() {
    let folder = Folder::new().with_lake();
    assert_eq!(run(&mut folder.command("create db.t a:variant")).code, Some(2));
    assert_eq!(run(&mut folder.command("list db")).code, Some(3));
}

#[test]
fn show_spells_types_and_partitions_as_create_takes_them() {
    let (folder, ty) =
        (Folder::new().with_lake(), "struct<a: int not null, `b c`: map<int, list<int not null>>>");
    let mut create = folder.command("create db.t --partition-by bucket(4,id)");
    run(create.arg(format!("id long, s {ty}"))).lines();
    assert_says(&folder.frazil("show db.t").join("\n"), &[ty, "bucket(4, id)"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let folder = Folder::new();
    folder.file("complete", folder.frazil("completions bash").join("\n"));
    let complete = |words: &str| {
        let script = format!(
            ". ./complete; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _frazil frazil ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        run(folder.program("bash").args(["-c", &script])).lines().concat()
    };
    assert_eq!(
        [complete("frazil roll"), complete("frazil check --max-l")],
        ["rollback", "--max-lag"]
    );
}
