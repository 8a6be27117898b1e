//! The `frazil` command: loads, inspects, changes and maintains Iceberg tables, with no JVM.

mod arguments;
mod check;
mod column_list;
mod connection;
mod consent;
mod diff;
mod exit;
mod flag_names;
mod history;
mod job;
mod key_names;
mod list;
mod maintain;
mod metrics;
mod operation;
mod references;
mod rows;
mod scan;
mod settings;
mod show;
mod signals;
mod snapshot;
mod tables;
mod text;
mod time;
mod toml_file;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use arguments::{Arguments, Command};
use connection::Connection;
use exit::{Failure, Result};
use settings::Chosen;

fn main() -> ExitCode {
    let grammar = Arguments::grammar();
    let parsed = grammar.clone().try_get_matches().and_then(|matches| {
        flag_names::learn(&grammar, &matches);
        Arguments::of(&matches)
    });
    let arguments = match parsed {
        Ok(arguments) => arguments,
        // It may quote an argument.
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(|line| eprintln!("{}", text::escape(line)));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    start_log(arguments.verbose);
    #[cfg(feature = "fail-points")]
    if let Some(step) = std::env::var("FRAZIL_KILL_AT").ok().and_then(|step| step.parse().ok()) {
        frazil_base::fail::exit_at(step);
    }
    exit::code(run(arguments))
}

fn start_log(is_verbose: bool) {
    // Other crates' records are left out: they may quote a request, with its credentials.
    let level = if is_verbose { Level::DEBUG } else { Level::WARN };
    let ours = Targets::new().with_target("frazil", level);
    let escaped = debug_fn(|out, _, value| out.write_str(&text::escape(&format!("{value:?}"))));
    let log = tracing_subscriber::fmt().fmt_fields(escaped).with_writer(std::io::stderr);
    log.with_max_level(Level::DEBUG).with_target(false).without_time().finish().with(ours).init();
}

fn run(Arguments { catalog, warehouse, conf, json, command, .. }: Arguments) -> Result<()> {
    use Command as C;
    signals::listen()?;
    // A shell asks for its script as it starts, whatever state the settings are in.
    let chosen = match command {
        C::Completions { .. } => Chosen::default(),
        _ => Chosen::new(catalog, warehouse, conf)?,
    };
    let connection = &Connection::new(chosen.properties());
    let out = &mut std::io::BufWriter::new(std::io::stdout());
    let only_prints = matches!(
        command,
        C::List { .. }
            | C::Show { .. }
            | C::Scan(_)
            | C::History(_)
            | C::Diff(_)
            | C::Completions { .. }
    );
    let result = match command {
        C::List { namespace } => list::list(connection, namespace.as_deref(), json, out),
        C::Show { table } => show::show(connection, &table, json, out),
        C::Scan(scan) => scan::scan(connection, scan, json, out),
        C::History(history) => history::history(connection, &history, json, out),
        C::Diff(diff) => diff::diff(connection, &diff, json, out),
        C::Check(check) => check::check(connection, &check, json, out),
        C::Load(load) => Ok(job::load(connection, *load, json)?),
        C::Copy(copy) => Ok(job::copy(connection, copy, json)?),
        C::Run(flags) => Ok(job::run(&chosen, &flags, json)?),
        C::Create(create) => tables::create(connection, create, json, out),
        C::Set(set) => tables::set(connection, set, json, out),
        C::Drop(drop) => tables::drop(connection, &drop, json, out),
        C::Rollback(rollback) => references::rollback(connection, &rollback, json, out),
        C::Tag(tag) => references::tag(connection, &tag, json, out),
        C::Branch(branch) => references::branch(connection, &branch, json, out),
        C::Maintain(maintain) => maintain::maintain(connection, &maintain, json, out),
        C::Operation(command) => operation::command(connection, command, json, out),
        C::Completions { .. } if json => Err(exit::misuse("a script has no --json".into()).into()),
        C::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::grammar(), "frazil", &mut script);
            Ok(out.write_all(&script)?)
        }
    };
    match result.and_then(|()| Ok(out.flush()?)) {
        // The reader of the output has seen enough.
        Err(Failure::Io(error)) if only_prints && error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
