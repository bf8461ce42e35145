//! Standard output and standard error.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle, WeakProgressBar};

use crate::base::{printable, printable_lines, some_of};
use crate::redact::{HIDDEN, SoughtValue, take_types_with_hidden_texts};
use crate::report::{RED, YELLOW, paint, wrap};
use crate::run::Ui;
use crate::sys;

pub fn print(text: &str) -> Result<()> {
    write_out(anstream::stdout().lock(), text)
}

/// Prints a value that a script reads, from which nothing may be stripped.
pub fn print_exactly(text: &str) -> Result<()> {
    write_out(io::stdout().lock(), text)
}

/// Prints a long report piece by piece, so that it is never in memory as a whole.
pub fn print_pieces(pieces: impl Iterator<Item = String>, print: fn(&str) -> Result<()>) -> Result<()> {
    let mut waiting = String::new();
    for piece in pieces {
        waiting += &piece;
        if waiting.len() >= 1 << 16 {
            print(&std::mem::take(&mut waiting))?;
        }
    }
    print(&waiting)
}

/// The value that the run looks for, if any.
static SOUGHT: OnceLock<SoughtValue> = OnceLock::new();

/// Keeps this value out of every later warning, error and line of the log.
pub fn conceal(value: SoughtValue) {
    SOUGHT.get_or_init(|| value);
}

fn concealed(message: &str) -> String {
    SOUGHT.get().map_or_else(|| message.into(), |value| value.mask(message))
}

/// Writes and flushes. A closed pipe is no error: the reader has seen enough.
fn write_out(mut stdout: impl Write, text: &str) -> Result<()> {
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => {
            explain_hidden_texts(text);
            Ok(())
        }
    }
}

/// Says how to see the texts that a report hides for lack of a schema.
fn explain_hidden_texts(text: &str) {
    let types = if text.contains(HIDDEN) { take_types_with_hidden_texts() } else { BTreeSet::new() };
    if !types.is_empty() {
        warn(&format!(
            "nothing tells which texts of {} are secret, so they are hidden. `tfstate-fix show ADDRESS PATH --reveal` \
             prints one. A provider's schema can tell: run `tfstate-fix doctor` once in the working directory, or give \
             --schema-json",
            some_of(types)
        ));
    }
}

pub fn say(text: &str) {
    let write = || _ = anstream::stderr().write_all(text.as_bytes());
    let bar = BAR.lock().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(WeakProgressBar::upgrade);
    bar.map_or_else(write, |bar| bar.suspend(write));
}

/// The progress bar, for as long as there is one. It clears itself when it is dropped.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

pub fn error(message: &str) {
    labelled(&paint(RED.bold(), "error:"), message);
}

pub fn warn(message: &str) {
    labelled(&paint(YELLOW.bold(), "warning:"), message);
}

/// Prints a message to standard error: wrapped for a person, and unwrapped for a log.
fn labelled(label: &str, message: &str) {
    let message = &concealed(message);
    if io::stderr().is_terminal() {
        say(&wrap(&format!("{label} "), message));
    } else {
        say(&format!("{label} {}\n", printable_lines(message)));
    }
}

/// The [`Ui`] that writes to standard error.
pub struct Console;

impl Ui for Console {
    fn say(&self, text: &str) {
        say(&format!("{text}\n"));
    }

    fn warn(&self, message: &str) {
        warn(message);
    }

    /// Shows the activity, but only at a terminal: after the progress bar if there is one, and otherwise on a line of its own.
    fn show_activity(&self, activity: Option<&str>) {
        static LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);
        let mut line = LINE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut current = BAR.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = current.as_ref().and_then(WeakProgressBar::upgrade);
        match (activity, bar) {
            (Some(activity), Some(bar)) => bar.set_message(printable(activity).into_owned()),
            (Some(activity), None) if io::stderr().is_terminal() => {
                let style = ProgressStyle::with_template("{wide_msg}")
                    .unwrap_or_else(|_| ProgressStyle::default_spinner());
                let bar = line.insert(ProgressBar::no_length().with_style(style));
                bar.set_message(printable(activity).into_owned());
                *current = Some(bar.downgrade());
            }
            (None, Some(bar)) => {
                bar.set_message("");
                line.take().inspect(|line| line.finish_and_clear());
            }
            (_, None) => {}
        }
    }

    /// Starts a progress bar, but only at a terminal and for more than one item.
    fn progress(&self, verb: &'static str, total: usize) -> Box<dyn Fn() + Sync> {
        let style = match ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {wide_msg}") {
            Ok(style) if total > 1 && io::stderr().is_terminal() => style,
            _ => return Box::new(|| ()),
        };
        let bar = ProgressBar::new(total as u64).with_style(style.progress_chars("=> ")).with_prefix(verb);
        bar.tick();
        *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
        Box::new(move || bar.inc(1))
    }
}

/// With `TFSTATE_FIX_LOG=debug`, logs requests and programs. Other crates' logs stay off, since they show secrets.
pub fn start_log() -> Result<()> {
    let Some(level) = sys::variable("TFSTATE_FIX_LOG") else { return Ok(()) };
    ensure!(level.eq_ignore_ascii_case("debug"), "TFSTATE_FIX_LOG takes only the value debug");
    let mut logger = env_logger::Builder::new();
    logger.filter_module(env!("CARGO_CRATE_NAME"), log::LevelFilter::Debug);
    logger
        .format(|out, record| writeln!(out, "debug: {}", printable(&concealed(&record.args().to_string()))));
    Ok(logger.try_init()?)
}

pub fn exit_code(has_failed: bool) -> ExitCode {
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
