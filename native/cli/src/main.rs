//! The `frazil` command: loads, copies, maintains and shows Iceberg tables, with no JVM.

mod arguments;
mod connection;
mod exit;
mod job;
mod maintain;
mod operation;
mod scan;
mod show;
mod signals;
mod text;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use arguments::{Arguments, Command};
use connection::Connection;
use exit::{Failure, Result};

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Other crates' records are left out: they may quote a request, with its credentials.
    let ours = Targets::new()
        .with_target("frazil", if arguments.verbose { Level::DEBUG } else { Level::WARN });
    let log = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_writer(std::io::stderr);
    log.with_target(false).without_time().finish().with(ours).init();
    #[cfg(feature = "fail-points")]
    if let Some(step) = std::env::var("FRAZIL_KILL_AT").ok().and_then(|step| step.parse().ok()) {
        frazil_base::fail::exit_at(step);
    }
    exit::code(run(arguments))
}

fn run(Arguments { warehouse, catalog, json, command, .. }: Arguments) -> Result<()> {
    signals::listen()?;
    let given = catalog
        .iter()
        .cloned()
        .chain(warehouse.clone().map(|uri| ("warehouse".into(), uri)))
        .collect();
    let connection = Connection::new(warehouse, catalog);
    let mut out = std::io::BufWriter::new(std::io::stdout());
    let only_prints = matches!(command, Command::Show { .. } | Command::Scan(_));
    let result = match command {
        Command::Load(load) => Ok(job::load(&connection, *load, json)?),
        Command::Copy(copy) => Ok(job::copy(&connection, copy, json)?),
        Command::Run(flags) => Ok(job::run(&given, &flags, json)?),
        Command::Show { table } => show::show(&connection.table(&table)?, json, &mut out),
        Command::Scan(scan) => scan::scan(&connection.table(&scan.table)?, scan, json, &mut out),
        Command::Maintain(maintain) => maintain::maintain(&connection, &maintain, json, &mut out),
        Command::Operation(command) => operation::command(&connection, command, json, &mut out),
    };
    match result.and_then(|()| Ok(out.flush()?)) {
        // The reader of the output has seen enough.
        Err(Failure::Io(error)) if only_prints && error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
