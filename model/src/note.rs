//! What a library has to tell the user. Only the command prints.

/// Something to say that is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// What was loaded, read or written, for those who ask.
    Detail(String),
    /// Nothing is wrong, but the result may surprise.
    Remark(String),
    Warning(String),
}

/// An option that cannot be obeyed, as opposed to a fault of the trace or of the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OptionError(pub String);
