//! Running another program to its end, or to a question that it asks, within a time limit.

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

/// The error for a program that ran and that we stopped, so that it may have done any part of its work.
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("it was stopped, since it did not finish within {}; see --timeout", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("it was stopped by your interrupt")]
    Interrupted,
}

/// The program runs in a process group of its own, so that a first Ctrl-C does not cut a write short.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output> {
    supervise(command, input, limit, interrupt::has_given_up)
}

/// For a program that writes nothing, and so can be stopped at any time.
pub fn run_until_interrupted(command: &mut Command, limit: Duration) -> Result<Output> {
    supervise(command, b"", limit, interrupt::is_requested)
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

fn supervise(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    must_stop: fn() -> bool,
) -> Result<Output> {
    let (running, stdin) = Running::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()), must_stop)?;
    running.finish(stdin, input, limit)
}

/// A program that has been started.
struct Running {
    /// Its command, for the log.
    line: String,
    start: Instant,
    group: ProcessGroup,
    finished: mpsc::Receiver<io::Result<Output>>,
    /// Set once it has been seen to end.
    output: Option<io::Result<Output>>,
    must_stop: fn() -> bool,
}

impl Running {
    fn start(command: &mut Command, must_stop: fn() -> bool) -> Result<(Self, ChildStdin)> {
        if must_stop() {
            bail!("it was not started, because of your interrupt");
        }
        let (line, start) = (logged(command), Instant::now());
        debug!("running {line}");
        let (mut child, group) = ProcessGroup::spawn(command.stdin(Stdio::piped()))?;
        let stdin = child.stdin.take().context("it has no standard input")?;
        let (sender, finished) = mpsc::channel();
        // No thread is joined: a process that has left the group could keep their pipes open for ever.
        std::thread::spawn(move || _ = sender.send(child.wait_with_output()));
        Ok((Running { line, start, group, finished, output: None, must_stop }, stdin))
    }

    fn ends_within(&mut self, time: Duration) -> bool {
        if self.output.is_none() {
            self.output = self.finished.recv_timeout(time).ok();
        }
        self.output.is_some()
    }

    /// Waits for its end, until `is_over` holds for the time waited.
    fn ends_before(&mut self, is_over: impl Fn(Duration) -> bool) -> bool {
        let start = Instant::now();
        while !is_over(start.elapsed()) && !self.ends_within(interrupt::POLL) {}
        self.output.is_some()
    }

    /// Gives it all of its input, and stops it if it has not ended within `limit`.
    fn finish(mut self, mut stdin: ChildStdin, input: &[u8], limit: Duration) -> Result<Output> {
        let (input, must_stop) = (input.to_vec(), self.must_stop);
        // A program that fails early does not read its input, and its own message says why.
        std::thread::spawn(move || _ = stdin.write_all(&input));
        self.ends_before(|waited| waited >= limit || must_stop());
        let Some(output) = self.output.take() else { return Err(self.stop(limit).into()) };
        let output = output?;
        debug!("{} ended with {} after {} ms", self.line, output.status, self.start.elapsed().as_millis());
        Ok(output)
    }

    fn stop(mut self, limit: Duration) -> Stopped {
        let stopped = if (self.must_stop)() { Stopped::Interrupted } else { Stopped::TimedOut(limit) };
        let is_over = |waited| waited >= GRACE || interrupt::has_given_up();
        if !(self.group.interrupt() && interrupt::unlocking(|| self.ends_before(is_over))) {
            self.group.kill();
            // On Windows, its folder cannot be removed until it has ended.
            _ = self.finished.recv_timeout(interrupt::POLL * 10);
        }
        stopped
    }
}

/// What became of a program that was expected to ask a question.
pub enum Asked {
    Waiting(Box<Paused>),
    /// It ended without asking.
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
    // With pipes in place of files, our death would kill it at its next message, before it could clean up.
    let nameless_file = || {
        let file = tempfile::NamedTempFile::new()?;
        io::Result::Ok((file.reopen()?, file.into_file()))
    };
    let ((mut stdout, its_stdout), (stderr, its_stderr)) = (nameless_file()?, nameless_file()?);
    let (mut running, stdin) =
        Running::start(command.stdout(its_stdout).stderr(its_stderr), interrupt::has_given_up)?;
    let mut printed = Vec::new();
    while !running.ends_within(interrupt::POLL / 5) {
        stdout.read_to_end(&mut printed)?;
        if memchr::memmem::find(&printed, question.as_bytes()).is_some() {
            return Ok(Asked::Waiting(Box::new(Paused { running, stdin, stderr })));
        }
        if running.start.elapsed() >= limit || interrupt::has_given_up() {
            drop(stdin);
            return Err(running.stop(limit).into());
        }
    }
    Paused { running, stdin, stderr }.answer(b"", limit).map(Asked::Ended)
}

impl Paused {
    pub fn has_ended(&mut self) -> bool {
        self.running.ends_within(Duration::ZERO)
    }

    /// Lets it run to its end. The result lacks its standard output.
    pub fn answer(mut self, answer: &[u8], limit: Duration) -> Result<Output> {
        let mut output = self.running.finish(self.stdin, answer, limit)?;
        self.stderr.read_to_end(&mut output.stderr)?;
        Ok(output)
    }
}
