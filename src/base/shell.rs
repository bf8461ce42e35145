//! Quoting for a POSIX shell.

use super::text::is_unsafe;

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

#[cfg(test)]
mod tests {
    use super::super::printable;
    use super::*;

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
