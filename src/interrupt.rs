//! Ctrl-C, SIGTERM and SIGHUP: leave at once, unless a write is under way, which then finishes.

use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::unix::TerminalMode;

struct Progress {
    /// What is said when a signal must wait for the work under way.
    busy: Option<&'static str>,
    is_requested: bool,
    has_written: bool,
    terminal: Option<TerminalMode>,
}

static PROGRESS: Mutex<Progress> =
    Mutex::new(Progress { busy: None, is_requested: false, has_written: false, terminal: None });

fn progress() -> MutexGuard<'static, Progress> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn install() -> anyhow::Result<()> {
    Ok(ctrlc::set_handler(|| {
        let mut progress = progress();
        progress.is_requested = true;
        let Some(busy) = progress.busy else { exit(progress) };
        _ = writeln!(std::io::stderr(), "{busy}");
    })?)
}

/// Call before a prompt, which may turn off echo or hide the cursor.
pub fn remember_terminal() {
    progress().terminal = TerminalMode::save();
}

/// For a prompt that read Ctrl-C as a key.
pub fn leave() -> ! {
    exit(progress())
}

/// Keeps the lock to the end, so that no write can start, and only one thread says goodbye.
fn exit(progress: MutexGuard<Progress>) -> ! {
    const SHOW_CURSOR: &str = "\x1b[?25h";
    let mut stderr = std::io::stderr();
    if let Some(terminal) = &progress.terminal {
        terminal.restore();
        _ = writeln!(stderr, "{SHOW_CURSOR}");
    }
    _ = writeln!(
        stderr,
        "Interrupted. Nothing {}was written.",
        if progress.has_written { "more " } else { "" }
    );
    std::process::exit(1)
}

pub fn is_requested() -> bool {
    progress().is_requested
}

/// Runs `write`, during which a signal only sets [`is_requested`].
pub fn deferred<T>(write: impl FnOnce() -> T) -> T {
    progress().busy = Some("Interrupted. Finishing the writes under way, and releasing their locks.");
    let result = write();
    let mut progress = progress();
    (progress.busy, progress.has_written) = (None, true);
    result
}

/// Runs `work`, which must watch [`is_requested`], and leaves after a signal only once that has cleaned up.
pub fn after_cleaning_up<T>(work: impl FnOnce() -> T) -> T {
    progress().busy = Some("Stopping the plan, and removing its files.");
    let result = work();
    let mut progress = progress();
    if progress.is_requested {
        exit(progress);
    }
    progress.busy = None;
    result
}
