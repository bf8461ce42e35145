//! Turning bytes into text, and untrusted text into something safe to show.

use std::borrow::Cow;
use std::fmt::Write;

use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
#[error("the text is not valid {0}; save it as UTF-8")]
pub struct EncodingError(&'static str);

/// Decodes UTF-8, or what a byte-order mark names. Never lossy: the text may be written back.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, EncodingError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => Err(EncodingError(encoding.name())),
    }
}

/// The encoding named by the byte-order mark, if there is one.
pub fn byte_order_mark(bytes: &[u8]) -> Option<&'static str> {
    encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding.name())
}

pub fn sha256(bytes: &[u8]) -> String {
    sha256_of_all([bytes])
}

pub fn sha256_of_all(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    base16ct::lower::encode_string(&pieces.into_iter().fold(Sha256::new(), Digest::chain_update).finalize())
}

/// Characters that move the cursor, break a line, reorder text or are invisible.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// One line of inert text. The escapes are JSON's, so a JSON string stays valid and equal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if is_unsafe(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            c => out.push(c),
        }
    }
    Cow::Owned(out)
}

/// Like [`printable`], for text whose line breaks are our own.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// A string in double quotes, as Terraform shows it.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// One shell word that is also safe to print.
pub fn shell_word(word: &str) -> String {
    if !word.contains(is_unsafe) {
        return shell_escape::unix::escape(word.into()).into_owned();
    }
    // Quotes are spelled in octal too, so that a shell without $'…' still sees one inert word.
    let spelled = word.bytes().map(|byte| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'=' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("$'{}'", spelled.collect::<String>())
}

pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Joins the lines of each paragraph, so that prose from a heredoc can be wrapped to any width.
pub fn paragraphs(text: &str) -> String {
    let joined =
        text.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "));
    joined.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

/// For a pattern that is written in the source.
pub fn pattern(text: &'static str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is a constant that the tests use")
}

/// `1 state`, `2 states`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_become_text() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a\\u001b[2J\\n\\u009b\\u202eé");
    }

    #[test]
    fn invalid_bytes_are_refused_not_replaced() {
        assert!(decode(b"caf\xe9").is_err());
        assert_eq!(decode(b"\xff\xfea\x00").unwrap(), "a");
    }

    #[test]
    fn a_shell_reads_each_word_back() {
        for word in ["plain", "", "a b", "it's", "$(id)", "`id`;!", "new\nline'; id #", "\x1b[0m日本"] {
            let script = shell_line(&["printf", "%s", word]);
            assert_eq!(printable(&script), script);
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }
}
