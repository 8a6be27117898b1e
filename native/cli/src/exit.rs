//! Failures, and the exit code of each.

use std::io;
use std::process::ExitCode;

use frazil_base::error::ErrorKind;

use crate::signals;
use crate::text::escape;

pub(crate) enum Failure {
    Core(frazil_base::error::Error),
    Io(io::Error),
    /// Some of the work failed, and has been reported.
    Partial,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<frazil_base::error::Error> for Failure {
    fn from(error: frazil_base::error::Error) -> Self {
        Self::Core(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) fn complain(error: &impl ToString) {
    eprintln!("frazil: {}", escape(&error.to_string()));
}

/// Reports a failure.
pub(crate) fn code(result: Result<()>) -> ExitCode {
    ExitCode::from(match result {
        Ok(()) => 0,
        Err(Failure::Io(error)) => {
            complain(&format!("cannot print: {error}"));
            1
        }
        Err(Failure::Partial) => 6,
        Err(Failure::Core(error)) => {
            complain(&error);
            match error.kind() {
                ErrorKind::InvalidArgument | ErrorKind::Unsupported => 2,
                ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace => 3,
                ErrorKind::CommitFailed => 4,
                ErrorKind::CommitStateUnknown => 5,
                ErrorKind::Interrupted => 128 + signals::received().unwrap_or_default(),
                _ => 1,
            }
        }
    })
}
