//! Finding a program, and stopping it with all that it has started.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use win32job::{ExtendedLimitInfo, Job};

pub(super) const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// The path that starts the program of this name. By itself, the system finds `NAME.exe` but not `NAME.cmd`.
pub fn program_path(name: &Path) -> PathBuf {
    which::which(name).unwrap_or_else(|_| name.into())
}

/// The command that has the shell run `line`, with `file` as its last argument.
pub fn shell_command(line: &str, file: &Path) -> Command {
    let mut command = Command::new("cmd.exe");
    // In a variable, no character of the path has a meaning to the shell.
    command.env("TFSTATE_FIX_FILE", file).raw_arg(format!("/d /s /c \"{line} \"%TFSTATE_FIX_FILE%\"\""));
    command
}

/// A child with its own children, which the console's Ctrl-C does not reach.
pub struct ProcessGroup(Job);

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let job = Job::create()?;
        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        // A child that has ended already can join no job. One that runs outside it could not be stopped.
        if let Err(error) = job.assign_process(child.as_raw_handle() as isize)
            && child.try_wait()?.is_none()
        {
            child.kill()?;
            return Err(error.into());
        }
        Ok((child, ProcessGroup(job)))
    }

    /// Asks the group to stop. False if it cannot be asked, as is always so on Windows.
    pub fn interrupt(&self) -> bool {
        false
    }

    /// Kills the job. It is set to die with its handle only now, so that a `state push` outlives this program.
    pub fn kill(self) {
        _ = self.0.set_extended_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
    }
}
