//! Commands that are printed for the user's shell: PowerShell on Windows, and a POSIX shell elsewhere.

use super::text::is_unsafe;

/// PowerShell takes each of these for a single quote.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

/// One shell word that is also safe to print.
pub fn shell_word(word: &str) -> String {
    if cfg!(windows) { powershell_word(word) } else { posix_word(word) }
}

fn posix_word(word: &str) -> String {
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

fn powershell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:".contains(c);
    // PowerShell splits a word with one dash at a dot or a colon, and may drop a bare `--`.
    let is_parameter = word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    if word.chars().all(is_plain) && !is_parameter && !["", "--"].contains(&word) {
        return word.into();
    }
    if !word.contains(is_unsafe) {
        return single_quoted(word);
    }
    let spelled =
        word.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("`u{{{:x}}}", u32::from(c)) });
    format!("\"{}\"", spelled.collect::<String>())
}

fn single_quoted(word: &str) -> String {
    let doubled =
        word.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(SINGLE_QUOTES.contains(&c))));
    format!("'{}'", doubled.collect::<String>())
}

/// A word that PowerShell takes for text anywhere: not for a command, a number or a parameter.
fn powershell_text(word: &str) -> String {
    if word.contains(is_unsafe) { powershell_word(word) } else { single_quoted(word) }
}

pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The command that deletes a file.
pub fn remove_command(file: &str) -> String {
    if cfg!(windows) {
        format!("Remove-Item -LiteralPath {}", powershell_text(file))
    } else {
        shell_line(&["rm", "--", file])
    }
}

/// A command that runs in a folder with a variable set, and leaves the user's shell as it was.
pub fn in_directory(folder: &str, (name, value): (&str, &str), words: &[&str]) -> String {
    let line = shell_line(words);
    if !cfg!(windows) {
        return format!("(cd {} && {name}={} {line})", shell_word(folder), shell_word(value));
    }
    let (folder, value) = (powershell_text(folder), powershell_text(value));
    format!(
        "& {{ Push-Location -LiteralPath {folder} -ErrorAction Stop; $old = $env:{name}; $env:{name} = {value}; & {line}; \
         $env:{name} = $old; Pop-Location }}"
    )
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
