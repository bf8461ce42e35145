//! What a run needs from whoever started it.

use anyhow::Result;

use super::ChangeSet;

/// Where a run says what it is doing. Any thread may call it.
pub trait Ui: Sync {
    /// Says `text`, in which whatever comes from a state has been made printable.
    fn say(&self, text: &str);

    fn warn(&self, message: &str);

    /// Shows what is going on at this moment, in place of what was shown before. `None` clears that.
    fn show_activity(&self, activity: Option<&str>);

    /// Starts a progress bar. Each call of the result advances it, and dropping that ends it.
    fn progress(&self, verb: &'static str, total: usize) -> Box<dyn Fn() + Sync>;
}

/// What shows a run to the user, and gets their consent. No lock is held during any of these.
pub trait Presenter {
    /// Shows what a write would do.
    fn preview(&mut self, changes: &ChangeSet) -> Result<()>;

    /// Whether to write. False stops the run quietly, and an error is the run's error.
    fn approve(&mut self, changes: &ChangeSet) -> Result<bool>;

    /// Shows how the writes went.
    fn conclude(&mut self, changes: &ChangeSet) -> Result<()>;

    /// Shows a run that writes nothing.
    fn show(&mut self, changes: &ChangeSet) -> Result<()> {
        self.preview(changes)
    }
}
