use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every message is written for the person who will read it in the window or the terminal.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{0}")]
    Failed(String),
    /// The request itself is wrong, whatever the scan.
    #[error("{0}")]
    Usage(String),
    /// The scan was read but is unfit to score, for these reasons.
    #[error("{}", .0.join(" "))]
    Withheld(Vec<String>),
    #[error("cancelled")]
    Cancelled,
}

/// Returns [`Error::Failed`] with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::base::Error::Failed(format!($($message)*)))
    };
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        match error {
            candle_core::Error::WithBacktrace { inner, .. } => Self::from(*inner),
            other => Self::Failed(other.to_string()),
        }
    }
}

pub trait InFile<T> {
    /// Names the file in an error that does not yet name one.
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::Failed(cause) => Error::File { path: path.to_owned(), cause },
            other => other,
        })
    }
}
