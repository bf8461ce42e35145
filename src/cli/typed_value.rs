//! The values of `set` and `unset`: from an argument, a file, standard input or a hidden prompt.
//!
//! No message here repeats a value.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use dialoguer::Password;

use super::args::{AssignArgs, SetArgs};
use super::console;
use crate::base::{Limit, decode};
use crate::json::describe_error;
use crate::plan::ValueArg;
use crate::sys;

/// The new value, and whether it came the way that a secret does.
pub fn new_value(args: &SetArgs) -> Result<(ValueArg, bool)> {
    let SetArgs { assign, value, value_file, .. } = args;
    let (text, is_secret) = match (value.as_deref(), value_file) {
        (_, Some(file)) => (exactly(file, assign).context("--value-file")?, true),
        (Some("-"), _) if !std::io::stdin().is_terminal() => (piped(assign).context("standard input")?, true),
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
    let given = match given(text, assign.json).context("VALUE")? {
        ValueArg::Text(text) if is_secret => ValueArg::Content(text),
        given => given,
    };
    Ok((given, is_secret))
}

/// The values that count as the expected one. That of a file does with its last line break and without.
pub fn expected_values(args: &AssignArgs) -> Result<Vec<ValueArg>> {
    let mut texts = Vec::from_iter(args.expect.clone());
    if let Some(file) = &args.expect_file {
        let text = sys::read_text(file, Limit::SOURCE).and_then(filled).context("--expect-file")?;
        texts = vec![without_last_break(&text).to_owned(), text];
    }
    texts.into_iter().map(|text| given(text, args.json).context("the expected value")).collect()
}

fn given(text: String, is_json: bool) -> Result<ValueArg> {
    if !is_json {
        return Ok(ValueArg::Text(text));
    }
    let invalid = |error| anyhow!("not valid JSON: {}; a string needs double quotes", describe_error(&error));
    serde_json::from_str(&text).map(ValueArg::Json).map_err(invalid)
}

fn standard_input(args: &AssignArgs) -> Result<Vec<u8>> {
    let mut others = args.edit.states.iter().chain(&args.edit.common.states_from);
    ensure!(
        others.all(|path| path.as_os_str() != "-"),
        "standard input cannot carry both the value and the states"
    );
    Limit::SOURCE.read_from(std::io::stdin(), 0)
}

fn piped(args: &AssignArgs) -> Result<String> {
    let whole = filled(decode(&standard_input(args)?)?.into_owned())?;
    let text = without_last_break(&whole);
    if text.contains('\n') && text != whole && !args.json {
        console::warn(
            "the value has several lines, and loses its last line break. To keep it, give --value-file - in place of -",
        );
    }
    Ok(text.to_owned())
}

fn exactly(file: &Path, args: &AssignArgs) -> Result<String> {
    let bytes = if file == Path::new("-") { standard_input(args)? } else { sys::read(file, Limit::SOURCE)? };
    // As with Terraform's `file`, a byte-order mark is part of the content. It is no part of JSON.
    let text = if args.json {
        decode(&bytes)?.into_owned()
    } else {
        String::from_utf8(bytes).ok().context("it is not UTF-8")?
    };
    filled(text)
}

fn prompted() -> Result<String> {
    ensure!(
        console::has_terminal(),
        "VALUE is missing, and there is no terminal to ask at; give it, or - for standard input"
    );
    let prompt =
        Password::new().with_prompt("Value (hidden)").with_confirmation("Once more", "The two differ.");
    console::prompt(|| prompt.interact())
}

/// Without the line break that `echo` or an editor adds.
fn without_last_break(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn filled(text: String) -> Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "it is empty, as after a command that failed; an empty value goes in an argument"
    );
    Ok(text)
}
