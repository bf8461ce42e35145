//! Questions at a terminal.

use std::io::{self, ErrorKind, IsTerminal};

use anyhow::{Context, Result, ensure};

use super::console::say;
use crate::sys::interrupt;

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Runs a dialoguer prompt so that Ctrl-C leaves the terminal as it was.
pub fn ask<T>(question: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
    interrupt::remember_terminal();
    match question().map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => interrupt::leave(),
        answer => answer.context("cannot read the answer"),
    }
}

pub fn agrees(question: &str) -> Result<bool> {
    say("\n");
    let input =
        dialoguer::Input::<String>::new().with_prompt(format!("{question} (yes/no)")).allow_empty(true);
    Ok(["y", "yes"].contains(&ask(|| input.interact())?.trim().to_lowercase().as_str()))
}

/// Fails unless the user agrees to a change.
pub fn require_consent(question: &str) -> Result<()> {
    ensure!(
        has_terminal(),
        "nothing was written: there is no terminal to ask at. Give --auto-approve to write"
    );
    ensure!(agrees(question)?, "cancelled; nothing was written");
    Ok(())
}
