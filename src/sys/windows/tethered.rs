//! A server that runs only for as long as this process does, and the port at which it listens.

use std::io;
use std::net::SocketAddr;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use tokio::net::TcpStream;
use win32job::{ExtendedLimitInfo, Job};

use super::process::CREATE_NEW_PROCESS_GROUP;
use crate::sys::{Scratch, private_scratch};

/// A child that ends with all its own children when this is dropped, or when this process dies.
pub struct Tethered {
    pub child: Child,
    /// The system kills what is in the job when its handle is closed.
    job: Job,
    _folder: Scratch,
}

impl Tethered {
    /// Starts a program with a private temporary folder, which is removed when this is dropped.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let folder = private_scratch()?;
        // Without `SystemRoot`, a program can open no socket.
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.current_dir(folder.path()).env("TMP", folder.path());
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        let mut tethered = Tethered { child, job, _folder: folder };
        // A child that has ended already can join no job.
        match tethered.job.assign_process(tethered.child.as_raw_handle() as isize) {
            Err(error) if tethered.child.try_wait()?.is_none() => Err(error.into()),
            _ => Ok(tethered),
        }
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Connects to a server on this machine, which has named its network and its address there.
pub async fn connect_local(network: &str, address: &str) -> io::Result<TcpStream> {
    match address.parse::<SocketAddr>() {
        Ok(address) if network == "tcp" && address.ip().is_loopback() => {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(stream)
        }
        _ => Err(io::Error::other("it does not listen at a loopback port")),
    }
}
