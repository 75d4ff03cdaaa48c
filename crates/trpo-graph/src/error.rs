use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why some Burn code cannot become a graph.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The code uses an operation that does not lower to our primitives.
    #[error(
        "it uses the operation {0}, which trpo cannot differentiate twice; docs/embedding.md lists those that it can"
    )]
    Unsupported(String),
    /// One row's result depends on other rows, or on its place among them.
    #[error("it mixes rows ({0}), but each row's result must depend on that row alone")]
    MixesRows(&'static str),
    /// The code is not a function of its inputs.
    #[error(
        "it draws random numbers, but the same inputs must give the same result (set any dropout to 0; Burn's attention has 0.1 by default)"
    )]
    Random,
    /// The code branches on, or computes with, a value outside of tensor operations.
    #[error("it reads a tensor's value, which a trace cannot follow; use tensor operations instead")]
    ReadsValue,
    /// The trace computes the right values, but Burn's autodiff gives another gradient.
    #[error(
        "Burn's gradient for `{0}` is not its true derivative, as happens with detach(), which a trace cannot follow; to hold a module's parameter still, use `no_grad()`"
    )]
    Detached(String),
    /// The module's parameters cannot be laid out as one vector.
    #[error("{0}")]
    Parameters(String),
    /// A stored graph is not one that a trace could have given.
    #[error("its graph is damaged: {0}")]
    Damaged(String),
    /// The graph would take memory or time out of proportion to its parameters, constants and inputs.
    #[error(
        "it is out of proportion: for one row it has {found} {what}, and a network with its parameters and inputs may have {limit}"
    )]
    TooLarge {
        /// What there is too much of.
        what: &'static str,
        /// How much there is.
        found: u64,
        /// How much there may be.
        limit: u64,
    },
    /// The code panicked, most often over shapes that do not fit.
    #[error("it failed: {0}")]
    Failed(String),
}

/// Runs Burn code, which reports its faults by panicking, and returns them as errors.
pub fn catch_panic<T>(code: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        // The capture backend's two ways to say that a traced tensor has no data.
        if message.contains("has no concrete value") || message.contains("has no initialized value") {
            Error::ReadsValue
        } else {
            let rows = crate::ROWS.to_string();
            Error::Failed(message.replace(&rows, "rows").split_whitespace().collect::<Vec<_>>().join(" "))
        }
    })
}
