//! Running another program to its end, or to a point at which it waits, within a time limit.

use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::process::{ChildStdin, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use log::debug;

use super::interrupt;
use super::platform::ProcessGroup;

/// How long a program gets to release its locks after it is asked to stop.
const GRACE: Duration = Duration::from_secs(20);
/// How long a program that holds no lock gets to stop. Terraform would wait for a provider that hangs.
const SHORT_GRACE: Duration = Duration::from_secs(3);

/// When a program is stopped, other than at its time limit.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// At the first interrupt, since it writes nothing.
    AtOnce,
    /// Only at the second interrupt, so that a write is not cut short.
    AtSecondInterrupt,
}

impl Stop {
    fn is_due(self) -> bool {
        if self == Stop::AtOnce { interrupt::is_requested() } else { interrupt::has_given_up() }
    }
}

/// The error for a program that ran and that we stopped, so that it may have done any part of its work.
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("it was stopped, since it did not finish within {}; see --timeout", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("it was stopped by your interrupt")]
    Interrupted,
}

/// Runs a program in a process group of its own, so that a first Ctrl-C does not cut a write short.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output> {
    supervise(command, input, limit, Stop::AtSecondInterrupt)
}

/// Runs a program that writes nothing, and so can be stopped at any time.
pub fn run_until_interrupted(command: &mut Command, limit: Duration) -> Result<Output> {
    supervise(command, b"", limit, Stop::AtOnce)
}

/// A command as the debug log has it: its verbs and the names of its flags. Any value may be a secret.
fn logged(command: &Command) -> String {
    let mut is_after_flag = false;
    let words = command.get_args().map(|word| {
        let word = word.to_string_lossy();
        let is_flag = word.starts_with('-');
        is_after_flag |= is_flag && word != "--";
        match word.split_once('=') {
            Some((name, _)) if is_flag => format!("{name}=…"),
            None if is_flag || !is_after_flag => word.into(),
            _ => "…".into(),
        }
    });
    let words = Vec::from_iter([command.get_program().to_string_lossy().into()].into_iter().chain(words));
    let folder = command.get_current_dir().map(|folder| format!(" in {}", folder.display()));
    format!("`{}`{}", words.join(" "), folder.unwrap_or_default())
}

fn supervise(command: &mut Command, input: &[u8], limit: Duration, stop: Stop) -> Result<Output> {
    let (running, stdin) = Running::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()), stop)?;
    running.finish(stdin, input, limit)
}

/// A program that has been started.
struct Running {
    /// The command, for the log.
    line: String,
    start: Instant,
    group: ProcessGroup,
    finished: mpsc::Receiver<io::Result<Output>>,
    /// The program's output, once it has been seen to end.
    output: Option<io::Result<Output>>,
    stop: Stop,
}

impl Running {
    fn start(command: &mut Command, stop: Stop) -> Result<(Self, ChildStdin)> {
        if stop.is_due() {
            bail!("it was not started, because of your interrupt");
        }
        let (line, start) = (logged(command), Instant::now());
        debug!("running {line}");
        let (mut child, group) = ProcessGroup::spawn(command.stdin(Stdio::piped()))?;
        let stdin = child.stdin.take().context("it has no standard input")?;
        let (sender, finished) = mpsc::channel();
        // No thread is joined: a process that has left the group could keep their pipes open for ever.
        std::thread::spawn(move || _ = sender.send(child.wait_with_output()));
        Ok((Running { line, start, group, finished, output: None, stop }, stdin))
    }

    fn ends_within(&mut self, time: Duration) -> bool {
        if self.output.is_none() {
            self.output = self.finished.recv_timeout(time).ok();
        }
        self.output.is_some()
    }

    /// Waits for the program's end, until `is_over` holds for the time waited.
    fn ends_before(&mut self, is_over: impl Fn(Duration) -> bool) -> bool {
        let start = Instant::now();
        while !is_over(start.elapsed()) && !self.ends_within(interrupt::POLL) {}
        self.output.is_some()
    }

    /// Gives the program all of its input, and stops it if it has not ended within `limit`.
    fn finish(mut self, mut stdin: ChildStdin, input: &[u8], limit: Duration) -> Result<Output> {
        let (input, stop) = (input.to_vec(), self.stop);
        // A program that fails early does not read its input, and its own message says why.
        std::thread::spawn(move || _ = stdin.write_all(&input));
        self.ends_before(|waited| waited >= limit || stop.is_due());
        let Some(output) = self.output.take() else { return Err(self.stop(limit).into()) };
        let output = output?;
        debug!("{} ended with {} after {} ms", self.line, output.status, self.start.elapsed().as_millis());
        Ok(output)
    }

    fn stop(mut self, limit: Duration) -> Stopped {
        let stopped = if self.stop.is_due() { Stopped::Interrupted } else { Stopped::TimedOut(limit) };
        let grace = if self.stop == Stop::AtOnce { SHORT_GRACE } else { GRACE };
        let is_over = |waited| waited >= grace || interrupt::has_given_up();
        if !(self.group.interrupt() && interrupt::unlocking(|| self.ends_before(is_over))) {
            self.group.kill();
            // On Windows, a program's folder cannot be removed until the program has ended.
            _ = self.finished.recv_timeout(interrupt::POLL * 10);
        }
        stopped
    }
}

/// The outcome of a program that was expected to wait for us.
pub enum Asked {
    Waiting(Box<Paused>),
    /// The program ended without waiting.
    Ended(Output),
}

/// A program that waits for an answer. If this process dies, the program reads the end of its input.
pub struct Paused {
    running: Running,
    stdin: ChildStdin,
    stderr: File,
}

/// Runs a program until its standard output shows `question`, as [`run`] would run it.
pub fn run_to_question(command: &mut Command, question: &str, limit: Duration) -> Result<Asked> {
    let has_asked = |printed: &[u8]| memchr::memmem::find(printed, question.as_bytes()).is_some();
    watch(command, limit, Stop::AtSecondInterrupt, has_asked)
}

/// Runs a program until it ends, or until `is_waiting` holds. `is_waiting` is called many times a second, with all that the
/// program has written to standard output.
pub fn watch(
    command: &mut Command,
    limit: Duration,
    stop: Stop,
    mut is_waiting: impl FnMut(&[u8]) -> bool,
) -> Result<Asked> {
    // With pipes in place of files, our death would kill the program at its next message, before it could clean up.
    let nameless_file = || {
        let file = tempfile::NamedTempFile::new()?;
        io::Result::Ok((file.reopen()?, file.into_file()))
    };
    let ((mut stdout, its_stdout), (stderr, its_stderr)) = (nameless_file()?, nameless_file()?);
    let (mut running, stdin) = Running::start(command.stdout(its_stdout).stderr(its_stderr), stop)?;
    let mut printed = Vec::new();
    while !running.ends_within(interrupt::POLL / 5) {
        stdout.read_to_end(&mut printed)?;
        if is_waiting(&printed) {
            return Ok(Asked::Waiting(Box::new(Paused { running, stdin, stderr })));
        }
        if running.start.elapsed() >= limit || stop.is_due() {
            drop(stdin);
            return Err(running.stop(limit).into());
        }
    }
    let output = Paused { running, stdin, stderr }.answer(b"", limit)?;
    stdout.read_to_end(&mut printed)?;
    Ok(Asked::Ended(Output { stdout: printed, ..output }))
}

impl Paused {
    pub fn has_ended(&mut self) -> bool {
        self.running.ends_within(Duration::ZERO)
    }

    /// Lets the program run to its end. The result lacks its standard output.
    pub fn answer(mut self, answer: &[u8], limit: Duration) -> Result<Output> {
        let mut output = self.running.finish(self.stdin, answer, limit)?;
        self.stderr.read_to_end(&mut output.stderr)?;
        Ok(output)
    }
}
