//! Standard output, standard error, and the question before a write.

use std::io;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::args::Format;
use crate::base::{printable, printable_lines};
use crate::report::{RED, Report, YELLOW, markdown, paint, sarif, text, unified, wrap};
use crate::sys::interrupt;

/// A closed pipe is no error: the reader has seen enough.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn say(text: &str) {
    let write = || _ = anstream::stderr().write_all(text.as_bytes());
    let bar = BAR.lock().unwrap_or_else(PoisonError::into_inner).clone();
    bar.map_or_else(write, |bar| bar.suspend(write));
}

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// A progress bar, at a terminal and for more than one item, which is gone when this is dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn start(verb: &'static str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}")
            .ok()
            .filter(|_| total > 1 && io::stderr().is_terminal());
        let bar = style.map(|style| {
            ProgressBar::new(total as u64).with_style(style.progress_chars("=> ")).with_message(verb)
        });
        bar.iter().for_each(ProgressBar::tick);
        BAR.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&bar);
        Progress(bar)
    }

    pub fn advance(&self) {
        self.0.iter().for_each(|bar| bar.inc(1));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
        BAR.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

pub fn error(message: &str) {
    labelled(&paint(RED.bold(), "error:"), message);
}

pub fn warn(message: &str) {
    labelled(&paint(YELLOW.bold(), "warning:"), message);
}

/// Wrapped for a person, and on one line for a log.
fn labelled(label: &str, message: &str) {
    if io::stderr().is_terminal() {
        say(&wrap(&format!("{label} "), message));
    } else {
        say(&format!("{label} {}\n", printable_lines(message)));
    }
}

/// What is said when a run starts to wait for the lock of the state at `location`.
pub fn waiting_for(location: &str) -> impl Fn(&str) {
    move |holder| {
        say(&format!(
            "{}: waiting for the lock, which is held by {}\n",
            printable(location),
            printable(holder)
        ))
    }
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Runs a dialoguer prompt so that Ctrl-C leaves the terminal as it was.
pub fn prompt<T>(ask: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
    interrupt::remember_terminal();
    match ask().map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => interrupt::leave(),
        answer => answer.context("cannot read the answer"),
    }
}

/// Fails unless the user agrees to the write. Enter alone does not.
pub fn approve(question: &str, auto_approve: bool) -> Result<()> {
    if auto_approve {
        return Ok(());
    }
    ensure!(
        has_terminal(),
        "nothing was written: there is no terminal to ask at. Give --auto-approve to write"
    );
    ensure!(agrees(question)?, "cancelled; nothing was written");
    Ok(())
}

pub fn agrees(question: &str) -> Result<bool> {
    say("\n");
    let input =
        dialoguer::Input::<String>::new().with_prompt(format!("{question} (yes/no)")).allow_empty(true);
    Ok(["y", "yes"].contains(&prompt(|| input.interact())?.trim().to_lowercase().as_str()))
}

/// Sends the parts of a report where the format and `--output` want them.
pub struct Reporter {
    pub format: Format,
    /// Standard output carries the state.
    pub stdout_is_taken: bool,
    /// The warnings and errors that have been printed.
    said: std::collections::HashSet<String>,
}

impl Reporter {
    pub fn new(format: Format) -> Self {
        Reporter { format, stdout_is_taken: false, said: Default::default() }
    }

    fn emit(&self, text: &str) -> Result<()> {
        if self.stdout_is_taken {
            say(text);
            return Ok(());
        }
        print(text)
    }

    /// What a write would do, for a person to read.
    pub fn preview(&mut self, report: &Report) -> Result<()> {
        match self.format {
            Format::Text => self.emit(&text::preview(report))?,
            _ => say(&text::preview(report)),
        }
        self.problems(report);
        Ok(())
    }

    /// The one final report or, in text, what the preview did not say.
    pub fn conclude(&mut self, report: &Report) -> Result<()> {
        let result = self.emit(&match self.format {
            Format::Text => text::outcome(report),
            Format::Diff => unified::render(report),
            Format::Markdown => markdown::render(report),
            Format::Json => report.to_json(),
            Format::Sarif => sarif::render(report),
        });
        self.problems(report);
        result
    }

    pub fn problems(&mut self, report: &Report) {
        let mut once = |print: fn(&str), message: String| {
            if self.said.insert(message.clone()) {
                print(&message);
            }
        };
        for state in &report.states {
            let location = printable(&state.location);
            state.warnings.iter().for_each(|warning| once(warn, format!("{location}: {warning}")));
            state.error.iter().for_each(|message| once(error, format!("{location}: {message}")));
        }
        report.warnings.iter().for_each(|warning| once(warn, warning.clone()));
        report.error.iter().for_each(|message| once(error, message.clone()));
    }
}
