//! Which characters of a typed address are wildcards.
//!
//! A key such as `["*.example.com"]` is common, so a `*` or a `?` between quotes stands for itself, whatever keys the
//! state has. The one exception is a `*` whose capture the destination of a move uses.

use super::steps::with_quoting;

/// Each character of a glob, and whether it is a wildcard.
pub(super) fn in_glob(glob: &str) -> impl Iterator<Item = (char, bool)> {
    with_quoting(glob).map(|(_, c, is_quoted)| (c, matches!(c, '*' | '?') && !is_quoted))
}

/// For each `*` in the source of a move, whether it is a wildcard. `used` has the numbers that the destination refers
/// to, which count every `*` from 1.
pub(super) fn in_source(source: &str, used: &[usize]) -> Vec<bool> {
    let stars = with_quoting(source).filter(|(_, c, _)| *c == '*');
    stars.zip(1..).map(|((_, _, is_quoted), number)| !is_quoted || used.contains(&number)).collect()
}

/// Whether the text has a wildcard.
pub fn is_glob(text: &str) -> bool {
    in_glob(text).any(|(_, is_wildcard)| is_wildcard)
}

/// Whether the text has a `*` or a `?` that is no wildcard, because it stands between quotes.
pub fn has_quoted_wildcard(text: &str) -> bool {
    in_glob(text).any(|(c, is_wildcard)| matches!(c, '*' | '?') && !is_wildcard)
}
