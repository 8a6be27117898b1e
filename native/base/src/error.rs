//! The one error type. Its kind says what the caller can do next.

/// What went wrong, in terms of the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ErrorKind {
    /// An option, a name or a schema is wrong. Retrying does not help.
    InvalidArgument,
    /// A row cannot be written. The table is unchanged.
    InvalidData,
    /// The table or an option needs a feature that Frazil lacks.
    Unsupported,
    /// The table does not exist.
    NoSuchTable,
    /// The namespace does not exist.
    NoSuchNamespace,
    /// The table or namespace exists already.
    AlreadyExists,
    /// The namespace still holds something.
    NamespaceNotEmpty,
    /// Storage or the catalog failed. Retrying may help.
    Storage,
    /// A file or a piece of saved state cannot be read.
    Corrupt,
    /// The commit was not applied.
    CommitFailed,
    /// The commit may have been applied. Its files must not be deleted.
    CommitStateUnknown,
    /// The caller's thread was interrupted in a wait.
    Interrupted,
    /// A defect in Frazil.
    Internal,
}

/// A failure, with a message that names the table, file or option, and the remedy.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The column of a bad value.
    #[serde(skip)]
    column: Option<Box<str>>,
    /// The file that cannot be read, as the message has it.
    #[serde(skip)]
    file: Option<Box<str>>,
}

/// The result of anything in Frazil.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, column: None, file: None }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts what was being done in front of the message.
    pub fn context(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The text that a user sees.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The column with the bad value, if the error is about one.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    /// Records the column at fault, which the message names already.
    pub fn of_column(self, name: &str) -> Self {
        Self { column: Some(name.into()), ..self }
    }

    /// Names the column at fault.
    pub fn in_column(self, name: &str) -> Self {
        self.context(format_args!("column `{name}`")).of_column(name)
    }

    /// The file that cannot be read, if the error is about one.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Records the file at fault, which the message names already.
    pub fn of_file(self, name: &str) -> Self {
        Self { file: Some(name.into()), ..self }
    }

    /// The same error as another kind.
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::new(ErrorKind::Internal, error.to_string())
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        // An upload's error comes back through the file writer inside two wrappers.
        if let parquet::errors::ParquetError::External(outer) = &error
            && let Some(io) = outer.downcast_ref::<std::io::Error>()
            && let Some(ours) = io.get_ref().and_then(|inner| inner.downcast_ref::<Self>())
        {
            return ours.clone();
        }
        Self::new(ErrorKind::Internal, error.to_string())
    }
}

/// Makes an [`Error`] from the name of a kind and a format string.
#[macro_export]
macro_rules! err {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns the error that [`err`] makes.
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::err!($($arguments)+))
    };
}

pub use {bail, err};
