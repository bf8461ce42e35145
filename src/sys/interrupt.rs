//! Ctrl-C, SIGTERM and SIGHUP.
//!
//! With no work under way, the first signal ends the program. Otherwise that work is finished. A second signal gives
//! it up: every wait then fails, so that the run can release its locks and say what it does not know.

// Clippy does not see that the initializer is constant, since the macro expands in another way there.
#![cfg_attr(windows, allow(clippy::missing_const_for_thread_local))]

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::platform::TerminalMode;

/// How long a wait may last before it looks for a signal again.
pub const POLL: Duration = Duration::from_millis(50);
/// How long locks get to be released after the second signal.
pub const UNLOCK_TIME: Duration = Duration::from_secs(5);
/// When the program ends after the second signal, even if a disk does not answer.
const LAST_MOMENT: Duration = Duration::from_secs(30);

/// The facts about the run that the signal handler needs.
struct Progress {
    /// The message for a signal that must wait for the work under way.
    busy: Option<&'static str>,
    is_requested: bool,
    given_up_at: Option<Instant>,
    has_written: bool,
    is_writing: bool,
    terminal: Option<TerminalMode>,
    /// Private folders that must not outlast the program.
    scratch: Vec<PathBuf>,
    /// One of those folders, in which the user types, and what gives the message if there is typing to keep.
    typing: Option<(PathBuf, Message)>,
}

/// A function that gives a message, if there is one.
type Message = Box<dyn Fn() -> Option<String> + Send>;

static PROGRESS: Mutex<Progress> = Mutex::new(Progress {
    busy: None,
    is_requested: false,
    given_up_at: None,
    has_written: false,
    is_writing: false,
    terminal: None,
    scratch: Vec::new(),
    typing: None,
});

thread_local!(static IS_UNLOCKING: Cell<bool> = const { Cell::new(false) });

fn progress() -> MutexGuard<'static, Progress> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn install() -> anyhow::Result<()> {
    Ok(ctrlc::set_handler(on_signal)?)
}

fn on_signal() {
    let mut progress = progress();
    let (Some(busy), None) = (progress.busy, progress.given_up_at) else { exit(progress) };
    if !std::mem::replace(&mut progress.is_requested, true) {
        _ = writeln!(std::io::stderr(), "{busy} Interrupt again to give up.");
        return;
    }
    progress.given_up_at = Some(Instant::now());
    _ = writeln!(std::io::stderr(), "Giving up. This takes a few seconds.");
    _ = std::thread::Builder::new().spawn(|| {
        std::thread::sleep(LAST_MOMENT);
        leave()
    });
}

/// Saves the terminal's mode. Call it before a prompt, which may turn off echo or hide the cursor.
pub fn remember_terminal() {
    progress().terminal = TerminalMode::save();
}

/// Has a signal remove this folder, which may be in use while the user is asked something.
pub fn remove_on_exit(folder: &Path) {
    let mut progress = progress();
    progress.scratch.retain(|other| other.exists());
    progress.scratch.push(folder.into());
}

/// Has a signal spare this folder if `message` then gives one, and print that.
pub fn spare_on_exit(folder: &Path, message: impl Fn() -> Option<String> + Send + 'static) {
    progress().typing = Some((folder.into(), Box::new(message)));
}

/// Ends the program as a signal does, for a prompt that read Ctrl-C as a key.
pub fn leave() -> ! {
    exit(progress())
}

/// Ends the program. `progress` stays locked, so that no write can start and only one thread prints the message.
fn exit(progress: MutexGuard<Progress>) -> ! {
    const SHOW_CURSOR: &str = "\x1b[?25h";
    let mut stderr = std::io::stderr();
    if let Some(terminal) = &progress.terminal {
        terminal.restore();
        _ = writeln!(stderr, "{SHOW_CURSOR}");
    }
    let spared = progress.typing.as_ref().and_then(|(folder, message)| Some((folder, message()?)));
    for folder in
        progress.scratch.iter().filter(|folder| spared.as_ref().is_none_or(|(spared, _)| spared != folder))
    {
        _ = std::fs::remove_dir_all(folder);
    }
    let outcome = match (progress.is_writing, progress.has_written) {
        (true, _) => {
            "A write may or may not have happened, and its lock may be left behind. `tfstate-fix history` lists the \
             backup. If `terraform plan` reports a lock of yours, clear it with `terraform force-unlock ID`."
        }
        (false, true) => "Nothing more was written.",
        (false, false) => "Nothing was written.",
    };
    _ = writeln!(stderr, "Interrupted. {outcome}");
    if let Some((_, message)) = spared {
        _ = write!(stderr, "{message}");
    }
    std::process::exit(1)
}

pub fn is_requested() -> bool {
    progress().is_requested
}

/// Whether this thread must stop waiting, since a second signal has come.
pub fn has_given_up() -> bool {
    progress().given_up_at.is_some_and(|since| !IS_UNLOCKING.get() || since.elapsed() > UNLOCK_TIME)
}

/// Runs `unlock`, whose waits go on for [`UNLOCK_TIME`] after a second signal.
pub fn unlocking<T>(unlock: impl FnOnce() -> T) -> T {
    IS_UNLOCKING.set(true);
    let result = unlock();
    IS_UNLOCKING.set(false);
    result
}

/// Runs `write`, during which a first signal only sets [`is_requested`].
pub fn deferred<T>(write: impl FnOnce() -> T) -> T {
    let mut before = progress();
    before.busy = Some("Interrupted. Finishing the writes under way, and releasing their locks.");
    before.is_writing = true;
    drop(before);
    let result = write();
    let mut after = progress();
    (after.busy, after.is_writing, after.has_written) = (None, false, true);
    result
}

/// Runs `work`, which must watch [`is_requested`], and after a signal ends the program once `work` has cleaned up.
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
