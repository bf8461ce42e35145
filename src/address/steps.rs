//! Splitting the text of an address at its dots and brackets.

/// `module.a.b.c` for `module.a["x"].b.c[0]`.
pub fn without_keys(address: &str) -> String {
    steps(address).filter(|step| !step.starts_with('[')).collect()
}

/// `a`, `.b` and `["c.d"]` for `a.b["c.d"]`.
pub(super) fn steps(address: &str) -> impl Iterator<Item = &str> {
    let ends = step_ends(address).chain([address.len()]);
    ends.scan(0, |start, end| Some(&address[std::mem::replace(start, end)..end]))
}

/// The offsets of the dots and opening brackets that stand outside quotes.
pub(super) fn step_ends(address: &str) -> impl Iterator<Item = usize> {
    let (mut in_quotes, mut escaped) = (false, false);
    address.char_indices().filter_map(move |(offset, c)| {
        in_quotes ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        (!in_quotes && matches!(c, '.' | '[')).then_some(offset)
    })
}
