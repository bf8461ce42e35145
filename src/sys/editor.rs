//! The user's text editor.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::platform::shell_command;
use super::variable;

/// The command line of an editor. As in git, the shell reads it, so it may have arguments.
pub struct Editor(String);

impl Editor {
    /// The editor that `VISUAL` or `EDITOR` names.
    pub fn chosen() -> Option<Self> {
        let named = |name| variable(name).filter(|line| !line.trim().is_empty());
        named("VISUAL").or_else(|| named("EDITOR")).map(Editor)
    }

    /// The editor that the system comes with.
    pub fn usual() -> Self {
        Editor(if cfg!(windows) { "notepad" } else { "vi" }.into())
    }

    /// Opens a file, and waits until the editor is closed.
    pub fn open(&self, file: &Path) -> Result<()> {
        // Standard output is for the report.
        let status = shell_command(&self.0, file).stdout(io::stderr()).status();
        let status = status.with_context(|| format!("cannot start the editor `{}`", self.0))?;
        ensure!(status.success(), "the editor `{}` failed ({status})", self.0);
        Ok(())
    }
}
