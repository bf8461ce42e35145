//! Telling Terraform's flags, and those that no plan of ours may get.

/// The flags with which a plan would read another state, write a file, or not be the plan that comes next.
pub const REFUSED: [&str; 6] =
    ["state", "state-out", "backup", "destroy", "refresh-only", "generate-config-out"];
/// The flags that we set ourselves, or that would change the output that we read.
const OURS: [&str; 4] = ["out", "refresh", "json", "json-into"];

/// Whether a word is this flag, with any number of dashes and with or without a value.
pub fn is_flag(word: &str, flag: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').split('=').next() == Some(flag)
}

/// The first of `flags` that is among the words.
pub fn flag_among<'f>(words: &[String], flags: &[&'f str]) -> Option<&'f str> {
    flags.iter().copied().find(|flag| words.iter().any(|word| is_flag(word, flag)))
}

/// The first flag among the words that the user may not give to a plan.
pub fn refused_among(words: &[String]) -> Option<&'static str> {
    flag_among(words, &REFUSED).or_else(|| flag_among(words, &OURS))
}
