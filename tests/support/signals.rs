//! Sending signals to a run, and stopping it at a chosen moment.

use std::fs;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use super::{LOCK_INFO, Ran, STATE, Sandbox, wait_until};

pub fn send_signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

impl Sandbox {
    /// Starts a writing command and stops it while it holds the lock, before it has replaced the state.
    ///
    /// Trailing blanks make the state slow to hash. If the moment is missed all the same, it tries again.
    pub fn pause_under_lock(&self, arguments: &str) -> Paused {
        let padded = self.read(STATE) + &" ".repeat(4 << 20);
        for _ in 0..20 {
            self.write(STATE, &padded);
            let mut child = self.command(arguments).spawn().unwrap();
            let has_lock = || fs::metadata(self.path(LOCK_INFO)).is_ok_and(|info| info.len() > 0);
            wait_until("the lock", || has_lock() || child.try_wait().unwrap().is_some());
            if child.try_wait().unwrap().is_some() {
                Ran::finish(child).ok();
                continue;
            }
            let paused = Paused(Some(child));
            paused.signal(Signal::SIGSTOP);
            waitpid(paused.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
            if has_lock() && self.read(STATE) == padded {
                return paused;
            }
            drop(paused);
            _ = fs::remove_file(self.path(LOCK_INFO));
        }
        panic!("never caught the command under its lock");
    }
}

/// A stopped process, which is killed if the test does not resume it.
pub struct Paused(Option<Child>);

impl Paused {
    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.as_ref().unwrap().id().try_into().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn resume(mut self) -> Ran {
        self.signal(Signal::SIGCONT);
        Ran::finish(self.0.take().unwrap())
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
