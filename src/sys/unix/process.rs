//! Finding a program, and stopping it with all that it has started.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The path that starts the program of this name. The system searches `PATH` by itself.
pub fn program_path(name: &Path) -> PathBuf {
    name.into()
}

/// The command that has the shell run `line`, with `file` as its last argument.
pub fn shell_command(line: &str, file: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("{line} \"$@\"")).arg(line).arg(file);
    command
}

/// A child with its own children, which the terminal's Ctrl-C does not reach.
pub struct ProcessGroup(Pid);

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let group = ProcessGroup(Pid::from_raw(child.id().cast_signed()));
        Ok((child, group))
    }

    /// Asks the group to stop. False if it cannot be asked.
    pub fn interrupt(&self) -> bool {
        killpg(self.0, Signal::SIGINT).is_ok()
    }

    pub fn kill(self) {
        _ = killpg(self.0, Signal::SIGKILL);
    }
}
