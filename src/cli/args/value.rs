//! The values of `set`, `unset` and `list --holding-file`: from an argument, a file, standard input or a hidden prompt.
//!
//! No message here repeats a value.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use dialoguer::Password;

use crate::base::{Limit, decode, invisible_end};
use crate::cli::{console, prompt};
use crate::redact::SoughtValue;
use crate::sys;

/// Where a value comes from.
pub struct ValueSource<'a> {
    pub argument: Option<&'a str>,
    pub file: Option<&'a Path>,
    pub is_json: bool,
    /// Whether standard input carries the states, and so not the value.
    pub is_input_taken: bool,
    /// Whether the value is only looked for, so that the white space around it does not matter.
    pub is_sought: bool,
}

/// The new value, and whether it came the way that a secret does.
pub fn new_value(source: &ValueSource) -> Result<(String, bool)> {
    let (text, is_secret) = match (source.argument, source.file) {
        (_, Some(file)) => (from_file(file, source).context("--value-file")?, true),
        (Some("-"), _) if !std::io::stdin().is_terminal() => (piped(source).context("standard input")?, true),
        (Some("-") | None, _) => (prompted()?, true),
        (Some(text), _) => {
            let is_like_a_flag =
                text.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic));
            ensure!(
                !is_like_a_flag,
                "VALUE looks like a mistyped flag; if it is meant so, give it as a string with --json"
            );
            (text.to_owned(), false)
        }
    };
    if is_secret
        && !source.is_json
        && let Some(end) = invisible_end(&text)
    {
        bail!(
            "the value {end}, which the mask would hide. Remove it. If it belongs to the value, give that as a \
             JSON string, with --json"
        );
    }
    Ok((text, is_secret))
}

/// The value that `list` is to look for.
pub fn sought_value(file: &Path, is_input_taken: bool) -> Result<SoughtValue> {
    let source =
        ValueSource { argument: None, file: Some(file), is_json: false, is_input_taken, is_sought: true };
    let is_typed = file == Path::new("-") && std::io::stdin().is_terminal();
    // What stands in place of the file may be the value itself, so its name is not repeated.
    let reworded = |error: anyhow::Error| {
        if error.is::<Empty>() { anyhow!("it is empty") } else { anyhow!("{}", error.root_cause()) }
    };
    let text = if is_typed { prompted() } else { from_file(file, &source).map_err(reworded) };
    text.and_then(|text| SoughtValue::new(&text)).context("--holding-file")
}

/// The values that count as the expected one. That of a file does with its last line break and without.
pub fn expected_values(argument: Option<&str>, file: Option<&Path>) -> Result<Vec<String>> {
    let Some(file) = file else { return Ok(Vec::from_iter(argument.map(str::to_owned))) };
    let text = sys::read_text(file, Limit::SOURCE).and_then(filled).context("--expect-file")?;
    Ok(vec![without_last_break(&text).to_owned(), text])
}

fn standard_input(source: &ValueSource) -> Result<Vec<u8>> {
    ensure!(!source.is_input_taken, "standard input cannot carry both the value and the states");
    Limit::SOURCE.read_from(std::io::stdin(), 0)
}

fn piped(source: &ValueSource) -> Result<String> {
    let whole = filled(decode(&standard_input(source)?)?.into_owned())?;
    let text = without_last_break(&whole);
    if text.contains('\n') && text != whole && !source.is_json {
        console::warn(
            "the value has several lines, and loses its last line break. To keep it, give --value-file - in place of -",
        );
    }
    Ok(text.to_owned())
}

/// A file of several lines is taken exactly. One line is taken without what an editor puts around it.
fn from_file(file: &Path, source: &ValueSource) -> Result<String> {
    let bytes =
        if file == Path::new("-") { standard_input(source)? } else { sys::read(file, Limit::SOURCE)? };
    let whole = decode(&bytes)?;
    if source.is_json {
        return filled(whole.into_owned());
    }
    let line = without_last_break(&whole);
    if line.contains('\n') {
        // As with Terraform's `file`, a byte-order mark is then part of the content.
        let mark = if whole.byte_order_mark == Some("UTF-8") { "\u{feff}" } else { "" };
        return filled(whole.into_owned()).map(|text| format!("{mark}{text}"));
    }
    let line = filled(line.to_owned())?;
    if whole.ends_with('\n') && !source.is_sought {
        console::say("The file has one line, so its line break is no part of the value.\n");
    }
    Ok(line)
}

fn prompted() -> Result<String> {
    ensure!(
        prompt::has_terminal(),
        "VALUE is missing, and there is no terminal to ask at; give it, or - for standard input"
    );
    let prompt =
        Password::new().with_prompt("Value (hidden)").with_confirmation("Once more", "The two differ.");
    prompt::ask(|| prompt.interact())
}

/// Without the line break that `echo` or an editor adds.
fn without_last_break(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn filled(text: String) -> Result<String> {
    ensure!(!text.trim().is_empty(), Empty);
    Ok(text)
}

/// The error for a file or a pipe that has no value in it.
#[derive(Debug, thiserror::Error)]
#[error("it is empty, as after a command that failed; an empty value goes in an argument")]
struct Empty;
