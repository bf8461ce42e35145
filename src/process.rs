//! Running another program to its end, within a time limit.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::unix;

/// How long a program gets to release its locks after it is asked to stop.
const GRACE: Duration = Duration::from_secs(20);

/// The program runs in a process group of its own, so that Ctrl-C does not cut a write short.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output> {
    supervise(command, input, limit, || false)
}

/// For a program that writes nothing, and so can be stopped at any time.
pub fn run_until_interrupted(command: &mut Command, limit: Duration) -> Result<Output> {
    supervise(command, b"", limit, crate::interrupt::is_requested)
}

fn supervise(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    must_stop: fn() -> bool,
) -> Result<Output> {
    let mut child = unix::in_own_group(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (id, mut stdin) = (child.id(), child.stdin.take().context("it has no standard input")?);
    let (sender, finished) = mpsc::channel();
    std::thread::scope(|scope| {
        // A program that fails early does not read its input, and its own message says why.
        scope.spawn(move || _ = stdin.write_all(input));
        scope.spawn(move || _ = sender.send(child.wait_with_output()));
        let start = Instant::now();
        while start.elapsed() < limit && !must_stop() {
            if let Ok(output) = finished.recv_timeout(Duration::from_millis(50)) {
                return Ok(output?);
            }
        }
        unix::stop_group(id, false);
        if finished.recv_timeout(GRACE).is_err() {
            unix::stop_group(id, true);
        }
        bail!("it did not finish within {}; see --timeout", humantime::format_duration(limit))
    })
}
