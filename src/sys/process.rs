//! Running another program to its end, within a time limit.

use std::io::Write;
use std::process::{Command, Output, Stdio};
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
    if must_stop() {
        bail!("it was not started, because of your interrupt");
    }
    let (line, start) = (logged(command), Instant::now());
    debug!("running {line}");
    let (mut child, group) =
        ProcessGroup::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut stdin = child.stdin.take().context("it has no standard input")?;
    let ((sender, finished), input) = (mpsc::channel(), input.to_vec());
    // Neither thread is joined: a process that has left the group could keep their pipes open for ever.
    // A program that fails early does not read its input, and its own message says why.
    std::thread::spawn(move || _ = stdin.write_all(&input));
    std::thread::spawn(move || _ = sender.send(child.wait_with_output()));
    let wait = |is_over: &dyn Fn(Duration) -> bool| {
        let start = Instant::now();
        while !is_over(start.elapsed()) {
            if let Ok(output) = finished.recv_timeout(interrupt::POLL) {
                return Some(output);
            }
        }
        None
    };
    if let Some(output) = wait(&|waited| waited >= limit || must_stop()) {
        let output = output?;
        debug!("{line} ended with {} after {} ms", output.status, start.elapsed().as_millis());
        return Ok(output);
    }
    let stopped = if must_stop() { Stopped::Interrupted } else { Stopped::TimedOut(limit) };
    let has_ended =
        || interrupt::unlocking(|| wait(&|waited| waited >= GRACE || interrupt::has_given_up())).is_some();
    if !(group.interrupt() && has_ended()) {
        group.kill();
        // On Windows, its folder cannot be removed until it has ended.
        wait(&|waited| waited >= interrupt::POLL * 10);
    }
    Err(stopped.into())
}
