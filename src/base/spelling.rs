//! Hints for a mistyped word.

/// The candidate that is most like `wrong`, if any is close or ends with it.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let score = |candidate: &str| {
        if candidate.ends_with(&format!(".{wrong}")) { 1.0 } else { strsim::jaro_winkler(wrong, candidate) }
    };
    let scored = candidates.into_iter().map(|candidate| (score(candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// ` (did you mean X?)` when a candidate is close, else nothing.
pub fn suggestion<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, candidates).map(|nearest| format!(" (did you mean {nearest}?)")).unwrap_or_default()
}
