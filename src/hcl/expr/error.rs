//! The ways in which an evaluation fails.

/// Why an expression has no value. `try` and `can` hide only [`EvalError::Failed`].
#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    #[error("{0}")]
    Failed(String),
    /// An input was not given, which is not a fact about the state.
    #[error("a variable has no value")]
    MissingInput,
    /// An input is wrong, or a limit is passed.
    #[error("{0}")]
    BadInput(String),
    /// The evidence cannot tell, for this reason.
    #[error("{0}")]
    Unknown(String),
}
