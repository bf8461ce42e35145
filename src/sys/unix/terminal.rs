//! The mode of the terminal.

use std::io;

use nix::sys::termios::{self, SetArg, Termios};

/// The terminal's settings, to put back when a prompt is cut short.
pub struct TerminalMode(Termios);

impl TerminalMode {
    pub fn save() -> Option<Self> {
        termios::tcgetattr(io::stdin()).ok().map(TerminalMode)
    }

    /// Puts the settings back, and drops what was typed, so that half a secret does not reach the shell.
    pub fn restore(&self) {
        _ = termios::tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &self.0);
    }
}
