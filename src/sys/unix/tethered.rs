//! A server that runs only for as long as this process does, and the socket at which it listens.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::net::UnixStream;

use crate::sys::private_folder_in;

/// The longest temporary folder that leaves room for the path of a socket, which may have 103 bytes on macOS.
const LONGEST_PARENT: usize = 58;

/// What the watcher does. Its input ends when this process does, whatever has ended it.
const WATCH: &str = r#"read -r line; command -p rm -rf -- "$0"; kill -s KILL 0"#;

/// A child that ends with all its own children when this is dropped, or when this process dies.
pub struct Tethered {
    pub child: Child,
    /// The leader of the child's process group.
    watcher: Child,
    _folder: TempDir,
}

impl Tethered {
    /// Starts a program with a private temporary folder, which goes when the program does.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let usual = crate::sys::real_path(&std::env::temp_dir())?;
        let is_short = usual.as_os_str().len() <= LONGEST_PARENT;
        let folder = private_folder_in(if is_short { &usual } else { Path::new("/tmp") })?;
        // The watcher comes first, so that the child is never without one.
        let mut watch = Command::new("/bin/sh");
        watch.env_clear().args(["-c", WATCH]).arg(folder.path()).current_dir("/").process_group(0);
        let mut watcher = watch.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.current_dir(folder.path()).env("TMPDIR", folder.path());
        match command.process_group(watcher.id().cast_signed()).spawn() {
            Ok(child) => Ok(Tethered { child, watcher, _folder: folder }),
            Err(error) => watcher.wait().and(Err(error)),
        }
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        _ = killpg(Pid::from_raw(self.watcher.id().cast_signed()), Signal::SIGKILL);
        // The child may have left the group.
        _ = self.child.kill();
        _ = (self.child.wait(), self.watcher.wait());
    }
}

/// Connects to a server on this machine, which has named its network and its address there.
pub async fn connect_local(network: &str, address: &str) -> io::Result<UnixStream> {
    if network != "unix" {
        return Err(io::Error::other("it does not listen at a Unix socket"));
    }
    UnixStream::connect(address).await
}
