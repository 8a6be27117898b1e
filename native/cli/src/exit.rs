//! Failures, and the exit code of each.

use std::io;
use std::process::ExitCode;

use frazil_base::error::{Error, ErrorKind};

use crate::text::escape;
use crate::{flag_names, signals};

pub(crate) enum Failure {
    Core(Error),
    Io(io::Error),
    /// Some of the work failed, and has been reported.
    Partial,
    /// A table exceeds a threshold of `check`, which has been reported.
    Exceeded,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) fn misuse(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

pub(crate) fn complain(error: &impl ToString) {
    eprintln!("frazil: {}", escape(&flag_names::substitute(&error.to_string())));
}

/// Whether the missing table was given by its location, and so is in no catalog.
fn names_a_location(error: &Error) -> bool {
    let mut words = error.message().split(' ').skip_while(|word| *word != "table");
    words.nth(1).is_some_and(|name| name.contains('/'))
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
        Err(Failure::Exceeded) => 7,
        Err(Failure::Core(error)) => {
            match error.kind() {
                ErrorKind::NoSuchTable | ErrorKind::NoSuchNamespace
                    if !names_a_location(&error) =>
                {
                    complain(&format!("{error}; `frazil list` shows what the catalog has"))
                }
                _ => complain(&error),
            }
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
