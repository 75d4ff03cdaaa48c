use std::path::{Path, PathBuf};

/// What is wrong with a file, before it is known which.
pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Why a run could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, a setting or a path that was asked for is wrong. No work has been done.
    #[error("{0}")]
    Usage(String),
    /// The environment failed, or gave a value that is not finite.
    #[error("{name} (copy {copy}) failed at its step {step}: {cause}")]
    Environment {
        /// The environment's name.
        name: String,
        /// Which of the copies side by side, or which range of them.
        copy: String,
        /// How many steps that copy had been asked to take.
        step: u64,
        /// What went wrong.
        cause: trpo_env::Error,
    },
    /// A built-in environment needs something that this machine lacks.
    #[error(transparent)]
    Unavailable(trpo_env::Error),
    /// The networks have grown until their results overflow.
    #[error("training has diverged, and {0}; take smaller steps, or use a trust region")]
    Diverged(trpo::Error),
    /// An earlier iteration has failed halfway, so the trainer has no whole state to go on from.
    #[error(
        "an earlier iteration failed halfway, so this trainer cannot go on; resume the run from its last checkpoint, \
         or start a new one from its policy"
    )]
    Unfinished,
    /// The update failed.
    #[error(transparent)]
    Update(#[from] trpo::Error),
    /// A file could not be read or written, or does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The system would not start the threads.
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Whether the run itself went wrong, so that resuming it would repeat this.
    pub(crate) fn is_of_training(&self) -> bool {
        match self {
            Self::Update(cause) => !matches!(cause, trpo::Error::Device(_)),
            _ => matches!(self, Self::Environment { .. } | Self::Diverged(_)),
        }
    }

    /// For `map_err`: says which file a failure is about.
    pub(crate) fn in_file<E>(path: &Path) -> impl FnOnce(E) -> Self
    where
        E: Into<Fault>,
    {
        move |cause| Self::File { path: path.to_owned(), cause: cause.into() }
    }
}

/// A wrong name, setting or path.
pub(crate) fn usage(cause: impl ToString) -> Error {
    Error::Usage(cause.to_string())
}

impl From<trpo::ModuleError> for Error {
    fn from(error: trpo::ModuleError) -> Self {
        Self::Update(error.into())
    }
}
