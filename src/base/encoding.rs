//! Turning bytes into text.

use std::borrow::Cow;

/// The error for bytes that are not text.
#[derive(Clone, Debug, thiserror::Error)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_bytes_are_refused_not_replaced() {
        assert!(decode(b"caf\xe9").is_err());
        assert_eq!(decode(b"\xff\xfea\x00").unwrap(), "a");
    }
}
