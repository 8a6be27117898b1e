//! `frazil run`: its file, and its choice of an engine. The engines' own tests run jobs there.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::folder::{Folder, assert_says, json, named_file, named_rows, run};

const JOB: &str = "[source]\nfiles = 'a.csv'\n[sink]\ntable = './t'\n";
const SECRET_AND_SPARK: &str =
    "[catalog]\n's3.secret-access-key' = 'hunter2'\n[spark]\nhome = 'spark-submit'\n";
const PRINT_ARGUMENTS: &str = "printf '<%s>' \"$@\"";

fn folder() -> Folder {
    let folder = Folder::on_disk();
    folder.file("a.csv", named_file(0..200));
    folder
}

/// Runs a job where no engine is installed, unless the caller's variables say otherwise.
fn job(folder: &Folder, text: &str, flags: &str) -> Command {
    let file = folder.path(folder.file("job.toml", text));
    let mut command = folder.command("run");
    // The paths in a job are relative to its file, and not to the current folder.
    fs::create_dir_all(folder.path("elsewhere")).unwrap();
    command.current_dir(folder.path("elsewhere")).arg(file).args(flags.split_whitespace());
    command.envs([("PATH", ""), ("FLINK_HOME", ""), ("SPARK_HOME", "")]);
    command
}

fn choice(folder: &Folder, variables: &[(&str, PathBuf)], text: &str) -> Value {
    json(run(job(folder, text, "--json --dry-run").envs(variables.to_vec())).lines()[0])
}

/// An installation whose program is a shell script. Returns its home.
fn install(folder: &Folder, program: &str, [own, ours]: [&str; 2], script: &str) -> PathBuf {
    let name = format!("{program}/bin/{program}");
    folder.file(&name, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(folder.path(&name), Permissions::from_mode(0o755)).unwrap();
    let version = run(&mut folder.command("--version")).lines()[0].replace("frazil ", "");
    folder.file(&format!("{program}/{own}.jar"), "");
    folder.file(&format!("{program}/{ours}-{version}.jar"), "");
    folder.path(program)
}

fn install_spark_4(folder: &Folder, script: &str) {
    let jars = ["jars/spark-core_2.13-4.1.0", "jars/frazil-spark-4.1_2.13"];
    install(folder, "spark-submit", jars, script);
}

#[test]
fn auto_goes_by_size_and_by_what_is_installed() {
    let folder = folder();
    let jars = ["lib/flink-dist-1.20.3", "lib/frazil-flink-1.20"];
    let flink = install(&folder, "flink", jars, "exit 1");
    let jars = ["jars/spark-core_2.12-3.5.1", "jars/frazil-spark-3.5_2.12"];
    let spark = install(&folder, "spark-submit", jars, "exit 1");
    let both = [("FLINK_HOME", flink), ("PATH", spark.join("bin"))];
    let (only_flink, neither) = (&both[..1], &both[..0]);
    let large = format!("local-limit = '1kb'\n{JOB}");
    let naming_flink = format!("{large}[flink]\narguments = ['-Dx=y']");
    let following = format!("follow = '1s'\n{large}");
    for (variables, text, engine, said) in [
        (
            &both[..],
            JOB,
            "local",
            &["\"parallelism\":1,", "under the `local-limit` of 10.00 GiB"][..],
        ),
        (&both, &large, "spark", &[]),
        (&both, &naming_flink, "flink", &[]),
        (only_flink, &large, "flink", &[]),
        (neither, &large, "local", &["no Spark was found", "no Flink was found"]),
        (&both, &following, "local", &["only the local engine follows"]),
    ] {
        let choice = choice(&folder, variables, text);
        assert_eq!(choice["engine"], engine, "{text}");
        assert_says(&choice.to_string(), said);
    }
    assert!(!folder.table("t").exists());

    let outcome = run(job(&folder, JOB, "").envs(both));
    assert_says(outcome.lines()[0], &["engine local, parallelism 1: the input has 1."]);
    folder.table("t").assert_rows(named_rows(0..200));
}

#[test]
fn the_parallelism_grows_with_the_input() {
    let folder = folder();
    let jars = ["lib/flink-dist-2.1.0", "lib/frazil-flink-2.1"];
    let flink = install(&folder, "flink", jars, "exit 1");
    folder.file("a.csv", named_file(0..200_000));
    // The rest is a hole, which takes no room.
    File::options().write(true).open(folder.path("a.csv")).unwrap().set_len(12 << 30).unwrap();
    let text = JOB.replace("[sink]", "sample-size = '1kb'\n[sink]");
    let on_flink = choice(&folder, &[("FLINK_HOME", flink)], &text);
    assert_eq!(on_flink["engine"], "flink");
    assert_eq!(on_flink["parallelism"], 12);
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    assert!(choice(&folder, &[], &text)["parallelism"].as_u64() >= Some(cores.min(2)));
}

#[test]
fn an_engine_that_commits_nothing_is_not_believed() {
    let folder = folder();
    let text = format!("{JOB}{SECRET_AND_SPARK}arguments = ['--name', 'a b;c']\n");
    let missing = run(&mut job(&folder, &text, "--engine spark"));
    assert_says(&missing.err, &["there is no", "spark-submit"]);
    install_spark_4(&folder, PRINT_ARGUMENTS);
    let outcome = run(&mut job(&folder, &text, "--engine spark --parallelism 7"));
    assert_eq!(outcome.code, Some(5), "{outcome:?}");
    assert_says(&outcome.err, &["<--name><a b;c>", "frazil-spark-4.1_2.13-", "<7>"]);
    assert!(!outcome.err.contains("hunter2"), "{outcome:?}");
}

#[test]
fn a_wrong_file_is_named_without_its_secrets() {
    let folder = folder();
    for (text, said) in [
        (format!("version = 2\nnew = 1\n{JOB}"), "has version 2"),
        (format!("engin = 'local'\n{JOB}"), "line 1: unknown field `engin`"),
        (format!("{JOB}mode = 'merge'\n"), "line 5"),
        (format!("parallelism = 0\n{JOB}"), "`parallelism` must be from 1"),
        (JOB.replace("[sink]", "type.zz = 'int'\n[sink]"), "`type` in [source] names `zz`"),
        (format!("{JOB}[catalog]\ntoken = hunter2\n"), "line 6"),
        (JOB.replace("files", "table = 'db.t'\nfiles"), "either `files` or `table`"),
        (JOB.replace("[sink]", "delimeter = ';'\n[sink]"), "did you mean `delimiter`"),
        (format!("{JOB}[options]\ndirty.polcy = 'skip'\n"), "did you mean `dirty.policy`"),
    ] {
        let outcome = run(&mut job(&folder, &text, ""));
        assert_eq!(outcome.code, Some(2), "{text}");
        assert_says(&outcome.err, &[said]);
        assert!(!outcome.err.contains("hunter2"), "{outcome:?}");
    }
}

#[test]
fn the_manuals_job_runs() {
    let (_, rest) = include_str!("../../../../docs/jobs.md").split_once("```toml").unwrap();
    let folder = folder();
    folder.file("exports/a.csv", "ID,Zip,Since\n1,12345,01/02/2026\n");
    run(&mut job(&folder, rest.split_once("```").unwrap().0, "")).lines();
    let table = folder.table("lake/shop/customers");
    assert_eq!(table.columns(), "id long, zip string, since date");
    table.assert_rows(["1, '12345', 2026-02-01"]);
}

#[test]
fn no_secret_outlives_a_kill() {
    let folder = folder();
    // Once it has the job's description, the engine kills the command that started it.
    install_spark_4(&folder, "read -r description && kill -9 $PPID");
    let temporary = folder.path("tmp");
    fs::create_dir(&temporary).unwrap();
    let mut command = job(&folder, &format!("{JOB}{SECRET_AND_SPARK}"), "--engine spark");
    let output = command.env("TMPDIR", &temporary).output().unwrap();
    assert_eq!(output.status.signal(), Some(9), "{output:?}");
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}
