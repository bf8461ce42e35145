//! How much memory a file takes once it is parsed, told from its text. A token takes up to some 550 bytes.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::Source;
use crate::base::pattern;
use crate::json::count_items;

/// The most tokens that are in memory together.
pub const MOST_TOKENS: usize = 2_000_000;
/// The number of bytes that count as one more token, so that long words are paid for.
const BYTES_OF_A_TOKEN: usize = 128;

/// The number of words and signs in a text, wherever they stand.
fn count_tokens(text: &str) -> usize {
    let (mut count, mut was_in_word) = (0, false);
    for byte in text.bytes() {
        let is_in_word = byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
        count += usize::from(if is_in_word { !was_in_word } else { !byte.is_ascii_whitespace() });
        was_in_word = is_in_word;
    }
    count
}

impl Source {
    pub fn tokens(&self) -> usize {
        count_tokens(&self.text) + self.text.len() / BYTES_OF_A_TOKEN
    }

    /// The tokens in HCL's JSON syntax, where a value counts twice, and a string is parsed only if it is a template.
    pub fn tokens_as_json(&self) -> usize {
        static TEMPLATE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:\$|\\u0024)(?:\{|\\u007[bB])(?:[^"\\]|\\.)*"#));
        let in_templates: usize =
            TEMPLATE.find_iter(&self.text).map(|found| count_tokens(found.as_str())).sum();
        2 * count_items(&self.text) + in_templates + self.text.len() / BYTES_OF_A_TOKEN
    }

    /// Fails if the file is too large to be parsed.
    pub fn check_size(&self, is_json: bool) -> Result<()> {
        if self.text.len() > MOST_TOKENS / 4 {
            let tokens = if is_json { self.tokens_as_json() } else { self.tokens() };
            let name = &self.name;
            ensure!(tokens <= MOST_TOKENS, "{name} has more words and signs than the limit of {MOST_TOKENS}");
        }
        Ok(())
    }
}
