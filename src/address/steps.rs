//! Splitting the text of an address at its dots and brackets.

/// An address without its keys: `module.a.b.c` for `module.a["x"].b.c[0]`.
pub fn without_keys(address: &str) -> String {
    steps(address).filter(|step| !step.starts_with('[')).collect()
}

/// The steps of an address: `a`, `.b` and `["c.d"]` for `a.b["c.d"]`.
pub(super) fn steps(address: &str) -> impl Iterator<Item = &str> {
    let ends = step_ends(address).chain([address.len()]);
    ends.scan(0, |start, end| Some(&address[std::mem::replace(start, end)..end]))
}

/// The offsets of the dots and opening brackets that stand outside quotes.
pub(super) fn step_ends(address: &str) -> impl Iterator<Item = usize> {
    with_quoting(address)
        .filter(|(_, c, is_quoted)| !is_quoted && matches!(c, '.' | '['))
        .map(|(offset, ..)| offset)
}

/// Each character with its offset, and whether it stands between quotes.
pub(super) fn with_quoting(address: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let (mut in_quotes, mut escaped) = (false, false);
    address.char_indices().map(move |(offset, c)| {
        in_quotes ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        (offset, c, in_quotes)
    })
}
