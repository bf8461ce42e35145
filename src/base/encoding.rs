//! Turning bytes into text.

use std::borrow::Cow;
use std::ops::Deref;

use encoding_rs::{DecoderResult, UTF_8};

/// The character for bytes that are not valid. JSON allows it nowhere, so damage never passes for a value.
pub const SUBSTITUTE: char = '\u{1a}';

/// The error for bytes that are not text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the text is not valid {0}; save it as UTF-8")]
pub struct EncodingError(&'static str);

/// A text, with what its decoding has found.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The encoding that the byte-order mark names, if there is one.
    pub byte_order_mark: Option<&'static str>,
}

impl Decoded<'_> {
    pub fn into_owned(self) -> String {
        self.text.into_owned()
    }
}

impl Deref for Decoded<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// Decodes UTF-8, or what a byte-order mark names. Never lossy: the text may be written back.
pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>, EncodingError> {
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    if has_errors {
        return Err(EncodingError(encoding.name()));
    }
    let has_mark = encoding != UTF_8 || text.len() < bytes.len();
    Ok(Decoded { text, byte_order_mark: has_mark.then(|| encoding.name()) })
}

/// The text that [`decode`] gives, or else all that is valid of it, with a [`SUBSTITUTE`] for each damaged part.
pub fn decode_damaged(mut bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(whole) = decode(bytes) {
        return whole.text;
    }
    let (mut decoder, mut text) = (UTF_8.new_decoder(), String::with_capacity(bytes.len()));
    let mut buffer = "\0".repeat(4096);
    loop {
        let (result, read, written) = decoder.decode_to_str_without_replacement(bytes, &mut buffer, true);
        text += &buffer[..written];
        bytes = &bytes[read..];
        match result {
            DecoderResult::InputEmpty => return text.into(),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(SUBSTITUTE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_bytes_are_refused_not_replaced() {
        assert!(decode(b"caf\xe9").is_err());
        assert_eq!(decode(b"\xff\xfea\x00").unwrap().text, "a");
    }

    #[test]
    fn decoding_tells_the_byte_order_mark() {
        let mark = |bytes: &[u8]| decode(bytes).unwrap().byte_order_mark;
        assert_eq!([mark(b""), mark("é".as_bytes())], [None, None]);
        assert_eq!(
            [mark(b"\xef\xbb\xbfa"), mark(b"\xfe\xff\x65\xe5\x67\x2c")],
            [Some("UTF-8"), Some("UTF-16BE")]
        );
    }

    #[test]
    fn only_damage_is_substituted() {
        let long = "é\u{fffd}".repeat(3000);
        let damaged = [b"\xef\xbb\xbf", long.as_bytes(), b"\xe9 \xc3"].concat();
        assert_eq!(decode_damaged(&damaged), format!("{long}{SUBSTITUTE} {SUBSTITUTE}"));
        assert_eq!(decode_damaged(b"\xff\xfea\x00\x00\xd8b\x00c"), format!("a{SUBSTITUTE}b{SUBSTITUTE}"));
    }
}
