//! The degrees of secrecy.

/// How sure we are that the values at and below a path are secret.
#[derive(Clone, Copy, PartialEq, PartialOrd, Ord, Eq)]
pub(super) enum Secrecy {
    Open,
    /// Nothing can tell.
    Unknown,
    /// Many such values are secrets, and many are not.
    Likely,
    Named,
    /// The provider's schema calls them sensitive, whatever they hold.
    InSchema,
    /// Someone has called these very values sensitive.
    Marked,
}
