//! Why an edit is not made.

use std::borrow::Cow;

/// An edit that this storage cannot hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(Cow<'static, str>);

impl Refusal {
    pub(super) const fn new(reason: &'static str) -> Self {
        Refusal(Cow::Borrowed(reason))
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Refusal(reason.into())
    }
}

/// The error for a patch that is not what its edits called for, which is a fault of this program.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SelfCheck(pub &'static str);

impl SelfCheck {
    pub const MISMATCH: Self = SelfCheck("the patched text does not match the edits");
}
