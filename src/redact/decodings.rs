//! Taking one layer of an encoding off a text, of which any part may be encoded.

use std::io::Read;

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::{Engine, alphabet};
use flate2::read::GzDecoder;

/// The most bytes that one compressed text may unpack to.
const MOST_UNPACKED: u64 = 16 << 20;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// The text with each of JSON's escapes read, and those that YAML adds to them. Whatever is no escape stays.
pub fn without_json_escapes(mut text: &[u8]) -> Vec<u8> {
    let unit = |text: &[u8]| {
        u16::from_str_radix(str::from_utf8(text.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok()
    };
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\\', text) {
        plain.extend_from_slice(&text[..at]);
        text = &text[at..];
        if let Some((meant, length)) = yaml_escape(text) {
            plain.extend(String::from_iter(meant).bytes());
            text = &text[length..];
            continue;
        }
        let units = unit(text).into_iter().flat_map(|first| [first].into_iter().chain(unit(&text[6..])));
        let (meant, length) = match (char::decode_utf16(units).next(), text.get(1)) {
            (Some(Ok(meant)), _) => (meant, 6 * meant.len_utf16()),
            (_, Some(same @ (b'"' | b'\\' | b'/'))) => (char::from(*same), 2),
            (_, Some(b'n')) => ('\n', 2),
            (_, Some(b'r')) => ('\r', 2),
            (_, Some(b't')) => ('\t', 2),
            (_, Some(b'b')) => ('\u{8}', 2),
            (_, Some(b'f')) => ('\u{c}', 2),
            _ => ('\\', 1),
        };
        plain.extend_from_slice(meant.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[length..];
    }
    plain.extend_from_slice(text);
    plain
}

/// The character and the length of the escape at the start of a text, if only YAML has it. A folded line has no character.
fn yaml_escape(text: &[u8]) -> Option<(Option<char>, usize)> {
    let coded = |digits: usize| Some((Some(character(text.get(2..2 + digits)?, 16)?), 2 + digits));
    match text.get(1)? {
        b' ' => Some((Some(' '), 2)),
        b'\r' | b'\n' => Some((None, text.len() - text[1..].trim_ascii_start().len())),
        b'x' => coded(2),
        b'U' => coded(8),
        _ => None,
    }
}

/// The character whose number has these digits.
fn character(digits: &[u8], radix: u32) -> Option<char> {
    char::from_u32(u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?)
}

/// The text with each `''` read as one quote, as in YAML and SQL.
pub fn without_doubled_quotes(text: &[u8]) -> Vec<u8> {
    let mut is_second = false;
    let is_kept = |byte: &u8| {
        let is_dropped = is_second && *byte == b'\'';
        is_second = *byte == b'\'' && !is_dropped;
        !is_dropped
    };
    text.iter().copied().filter(is_kept).collect()
}

/// The text with each of XML's escapes read. Whatever is no escape stays.
pub fn without_xml_escapes(mut text: &[u8]) -> Vec<u8> {
    let escape = |text: &[u8]| {
        let end = text.iter().take(12).position(|byte| *byte == b';')?;
        let meant = match &text[1..end] {
            b"amp" => '&',
            b"lt" => '<',
            b"gt" => '>',
            b"quot" => '"',
            b"apos" => '\'',
            [b'#', b'x' | b'X', digits @ ..] => character(digits, 16)?,
            [b'#', digits @ ..] => character(digits, 10)?,
            _ => return None,
        };
        Some((meant, end + 1))
    };
    let mut plain = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'&', text) {
        let (meant, length) = escape(&text[at..]).unwrap_or(('&', 1));
        plain.extend_from_slice(&text[..at]);
        plain.extend_from_slice(meant.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[at + length..];
    }
    plain.extend_from_slice(text);
    plain
}

/// What each stretch of hexadecimal digits for at least `least` bytes decodes to, from its first digit and from its second.
pub fn from_hex(text: &[u8], least: usize) -> impl Iterator<Item = Vec<u8>> {
    let runs = text.split(|byte| !byte.is_ascii_hexdigit()).filter(move |run| run.len() >= 2 * least.max(1));
    runs.flat_map(|run| [run, &run[1..]])
        .filter_map(|run| base16ct::mixed::decode_vec(&run[..run.len() & !1]).ok())
}

/// The text with each `%XX` read. In a query, `+` is a space too.
pub fn without_url_escapes(text: &[u8], is_query: bool) -> Vec<u8> {
    let spaced = Vec::from_iter(text.iter().map(|byte| if is_query && *byte == b'+' { b' ' } else { *byte }));
    percent_encoding::percent_decode(&spaced).collect()
}

/// The stretches of a text that may be base64 of at least `least` bytes, in the standard alphabet and without line breaks.
pub fn base64_runs(text: &[u8], least: usize) -> Vec<Vec<u8>> {
    let (mut runs, mut run, mut is_indent) = (Vec::new(), Vec::new(), false);
    for &byte in text.iter().chain(b"=") {
        is_indent = matches!(byte, b'\r' | b'\n') || (is_indent && matches!(byte, b' ' | b'\t'));
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' => run.push(byte),
            b'-' => run.push(b'+'),
            b'_' => run.push(b'/'),
            _ if is_indent => {}
            _ if run.len() * 3 >= least * 4 => runs.push(std::mem::take(&mut run)),
            _ => run.clear(),
        }
    }
    runs
}

/// What such a run decodes to from each of its first four characters, since other text may come before the base64.
pub fn from_each_offset(run: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..4).filter_map(|offset| {
        let rest = run.get(offset..)?;
        // One character alone is less than a byte.
        BASE64.decode(&rest[..rest.len() - usize::from(rest.len() % 4 == 1)]).ok()
    })
}

/// What gzip has packed into these bytes, as `base64gzip` does, and whether that is all of it.
pub fn unpacked(bytes: &[u8]) -> Option<(Vec<u8>, bool)> {
    let start = memchr::memmem::find(bytes, b"\x1f\x8b\x08")?;
    let mut plain = Vec::new();
    // What comes before any damage is still worth a search.
    _ = GzDecoder::new(&bytes[start..]).take(MOST_UNPACKED).read_to_end(&mut plain);
    let is_whole = (plain.len() as u64) < MOST_UNPACKED;
    Some((plain, is_whole))
}
