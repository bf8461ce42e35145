//! An instance's `private`: the provider's own JSON, in base64.

use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};
use serde_json::Value;

use crate::json::go_escapes;

/// Go's `StdEncoding`, which demands padding and does not look at the unused bits of the last character.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// The bytes that Terraform gives the provider. Go passes over line breaks.
pub fn decode_private(stored: &str) -> Option<Vec<u8>> {
    let breaks = ['\r', '\n'];
    if stored.contains(breaks) { BASE64.decode(stored.replace(breaks, "")) } else { BASE64.decode(stored) }
        .ok()
}

pub fn encode_private(view: &Value) -> Value {
    BASE64.encode(go_escapes(&view.to_string())).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_is_read_as_terraform_reads_it() {
        for stored in ["bnVsbA==", "bnVsbB==", "bnVs\r\nbA=\n=\n"] {
            assert_eq!(decode_private(stored).unwrap(), b"null", "{stored}");
            assert_eq!(crate::state::fields::view("private", stored.into()), Value::Null, "{stored}");
        }
        for stored in ["bnVsbA", "bnVsbA=", "bnVs bA=="] {
            assert_eq!(decode_private(stored), None, "{stored}");
        }
    }
}
