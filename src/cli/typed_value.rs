//! The values of `set` and `unset`: from an argument, a file, standard input or a hidden prompt.
//!
//! No message here repeats a value.

use std::io::IsTerminal;

use anyhow::{Context, Result, anyhow, ensure};
use dialoguer::Password;

use super::args::{AssignArgs, SetArgs};
use super::console;
use crate::files::Limit;
use crate::json::describe_error;
use crate::plan::Given;

/// The new value, and whether it came the way that a secret does.
pub fn new_value(args: &SetArgs) -> Result<(Given, bool)> {
    let SetArgs { assign, value, .. } = args;
    let (text, is_secret) = match value.as_deref() {
        Some("-") if !std::io::stdin().is_terminal() => (piped(assign)?, true),
        Some("-") | None => (prompted()?, true),
        Some(text) => {
            let is_like_a_flag =
                text.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic));
            ensure!(
                !is_like_a_flag,
                "VALUE looks like a mistyped flag; if it is meant so, give it as a string with --json"
            );
            (text.to_owned(), false)
        }
    };
    Ok((given(text, assign.json).context("VALUE")?, is_secret))
}

pub fn expected_value(args: &AssignArgs) -> Result<Option<Given>> {
    let in_file = args.expect_file.as_deref().map(|file| one_secret(&Limit::SOURCE.read_text(file)?));
    let text = in_file.transpose().context("--expect-file")?.or(args.expect.clone());
    text.map(|text| given(text, args.json).context("the expected value")).transpose()
}

fn given(text: String, is_json: bool) -> Result<Given> {
    if !is_json {
        return Ok(Given::Text(text));
    }
    let invalid = |error| anyhow!("not valid JSON: {}; a string needs double quotes", describe_error(&error));
    serde_json::from_str(&text).map(Given::Json).map_err(invalid)
}

fn piped(args: &AssignArgs) -> Result<String> {
    let mut others = args.edit.states.iter().chain(&args.edit.common.states_from);
    ensure!(
        others.all(|path| path.as_os_str() != "-"),
        "standard input cannot carry both the value and the states"
    );
    let read = || one_secret(&crate::text::decode(&Limit::SOURCE.read_from(std::io::stdin(), 0)?)?);
    read().context("standard input")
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
fn one_secret(text: &str) -> Result<String> {
    let text = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text);
    ensure!(
        !text.trim().is_empty(),
        "it is empty, as after a command that failed; an empty value goes in an argument"
    );
    Ok(text.to_owned())
}
