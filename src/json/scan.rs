//! Finding where a JSON value ends, and checking its syntax on the way.
//!
//! It accepts exactly what serde_json accepts as a raw value. It exists because this scan is a large part of a run on
//! a large state, and jiter, sonic-rs and serde_json are all slower at it.
//!
//! Each function takes the offset at which to start, and gives the offset after what it has passed.

use smallvec::SmallVec;
use wide::u8x32;

const BLOCK: usize = 32;

/// One bit for each byte of the block at `at` that `mask` picks. Bytes beyond the end are zero, which JSON allows nowhere.
#[inline(always)]
fn in_block(bytes: &[u8], at: usize, mask: impl Fn(u8x32) -> u8x32) -> u32 {
    #[cold]
    fn padded(rest: &[u8]) -> [u8; BLOCK] {
        std::array::from_fn(|position| rest.get(position).copied().unwrap_or(0))
    }
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(block) => mask(u8x32::from_array(*block)).to_bitmask(),
        None => mask(u8x32::from_array(padded(rest))).to_bitmask(),
    }
}

#[inline(always)]
pub fn space(bytes: &[u8], mut at: usize) -> usize {
    // Comparisons in this order are quicker than a `match`, which becomes a jump through a table.
    while let Some(&byte) = bytes.get(at).filter(|byte| **byte <= b' ') {
        if byte == b'\n' {
            at += 1;
            // Indentation comes in long runs.
            while bytes[at..].starts_with(b"    ") {
                at += 4;
            }
            if bytes[at..].starts_with(b"  ") {
                at += 2;
            }
        } else if byte == b' ' || byte == b'\r' || byte == b'\t' {
            at += 1;
        } else {
            break;
        }
    }
    at
}

/// For each byte, whether it makes a whole escape with a backslash.
static IS_ESCAPE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't');
        byte += 1;
    }
    table
};

/// Passes a string, and tells whether it has an escape.
#[inline(always)]
pub fn string(bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    bytes.get(at).filter(|byte| **byte == b'"')?;
    let (mut start, mut has_escapes) = (at + 1, false);
    'blocks: loop {
        let mut stops = in_block(bytes, start, |block| {
            let is_control = block.min(u8x32::splat(0x1f)).simd_eq(block);
            block.simd_eq(u8x32::splat(b'"')) | block.simd_eq(u8x32::splat(b'\\')) | is_control
        });
        while stops != 0 {
            let position = stops.trailing_zeros() as usize;
            match *bytes.get(start + position..)? {
                [b'"', ..] => return Some((start + position + 1, has_escapes)),
                [b'\\', next, ..] if IS_ESCAPE[usize::from(next)] => {}
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {}
                _ => return None,
            }
            has_escapes = true;
            if position == BLOCK - 1 {
                start += BLOCK + 1;
                continue 'blocks;
            }
            // Neither the backslash nor the character after it ends the string.
            stops &= !(0b11 << position);
        }
        start += BLOCK;
    }
}

/// Passes at least one digit.
fn digits(bytes: &[u8], at: usize) -> Option<usize> {
    let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then_some(at + count)
}

fn number(bytes: &[u8], mut at: usize) -> Option<usize> {
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = digits(bytes, at).filter(|end| bytes[at] != b'0' || *end == at + 1)?;
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// A key that [`value`] has passed.
pub struct FoundKey {
    /// The span of the key with its quotes.
    pub span: std::ops::Range<usize>,
    pub has_escapes: bool,
    /// The depth of the key's object, which is 1 for the scanned value itself.
    pub depth: usize,
    /// The offset of the key's value.
    pub value: usize,
}

/// Passes one value, however deep, and calls `on_key` with the keys at every depth.
#[inline]
pub fn value(bytes: &[u8], mut at: usize, mut on_key: impl FnMut(FoundKey)) -> Option<usize> {
    // The brackets that have yet to come.
    let mut closers = SmallVec::<[u8; 16]>::new();
    loop {
        if closers.last() == Some(&b'}') {
            let (end, has_escapes) = string(bytes, at)?;
            let (span, colon) = (at..end, space(bytes, end));
            bytes.get(colon).filter(|byte| **byte == b':')?;
            at = space(bytes, colon + 1);
            on_key(FoundKey { span, has_escapes, depth: closers.len(), value: at });
        }
        at = match *bytes.get(at..)? {
            [b'"', ..] => string(bytes, at)?.0,
            [open @ (b'[' | b'{'), ..] => {
                let closer = if open == b'[' { b']' } else { b'}' };
                at = space(bytes, at + 1);
                if bytes.get(at) != Some(&closer) {
                    closers.push(closer);
                    continue;
                }
                at + 1
            }
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => number(bytes, at)?,
        };
        loop {
            let Some(closer) = closers.last() else { return Some(at) };
            at = space(bytes, at);
            match bytes.get(at)? {
                b',' => break,
                byte if byte == closer => at += 1,
                _ => return None,
            }
            closers.pop();
        }
        at = space(bytes, at + 1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::json::assert_scan_agrees;

    #[test]
    fn an_escape_or_a_fault_is_seen_at_every_place_in_a_block() {
        let parts = [
            "", "é", "\u{7f}", "\u{1f}", "\t", "\0", "\"", r#"\""#, r"\\", r"\", r"\x", r"\u00aF", r"\u00g0",
            r"\u0",
        ];
        for length in 0..3 * super::BLOCK {
            for (first, second) in parts.iter().flat_map(|first| parts.map(|second| (first, second))) {
                let start = format!("\"{}{first}{second}", "a".repeat(length));
                for end in ["", "\"", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\""] {
                    assert_scan_agrees(&(start.clone() + end));
                }
            }
        }
    }

    #[test]
    fn every_short_number_and_every_character_after_a_backslash_is_judged_as_serde_json_does() {
        let signs = ["", "-", "+", "0", "7", ".", "e", "E"];
        let mut numbers = vec![String::new()];
        for _ in 0..5 {
            numbers = numbers.iter().flat_map(|start| signs.map(|sign| format!("{start}{sign}"))).collect();
        }
        assert!(numbers.iter().filter(|number| assert_scan_agrees(number)).count() > 100);
        let escapes = ('\0'..='é').filter(|next| assert_scan_agrees(&format!("\"\\{next}\"")));
        assert_eq!(String::from_iter(escapes), r#""/\bfnrt"#);
        let spaces = ('\0'..='é').filter(|space| assert_scan_agrees(&format!("[{space}null]")));
        assert_eq!(String::from_iter(spaces), "\t\n\r ");
    }

    #[test]
    fn nesting_and_numbers_have_no_limit_as_in_terraform() {
        assert!(assert_scan_agrees(
            &("[{\"a\":".repeat(100_000) + &"1".repeat(100_000) + &"}]".repeat(100_000))
        ));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn any_sequence_of_tokens_is_judged_as_serde_json_does(
            text in r#"(\[|\]|\{|\}|\{"a":|,"b":|,|:|"a"|1|true|false|null|nul| |\n {0,9}|\r){1,7}"#
        ) {
            assert_scan_agrees(&text);
        }
    }
}
