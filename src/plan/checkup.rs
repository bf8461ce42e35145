//! What `doctor` has learnt about a state from real plans, beyond its findings. All its texts are masked.

use crate::address::ObjectAddress;
use crate::redact::Change;

/// Where `terraform plan` stands for one state.
#[derive(Default)]
pub struct Checkup {
    /// The name of the program that made the plans.
    pub program: String,
    /// `None` if no plan could be made.
    pub current: Option<Standing>,
    /// Set if there is a patch, and a plan of it.
    pub patched: Option<Standing>,
    /// Those of both plans.
    pub errors: Vec<ExplainedError>,
    /// What the last plan replaces, destroys or creates again.
    pub losses: Vec<Loss>,
    /// What was not checked, and why.
    pub unchecked: Vec<String>,
    /// The command that writes the patch.
    pub fix_command: Option<String>,
}

impl Checkup {
    /// The plan of the state as it is after the run.
    pub fn standing(&self, is_written: bool) -> Option<&Standing> {
        self.patched.as_ref().filter(|_| is_written).or(self.current.as_ref())
    }
}

/// The counts of one plan.
#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    pub errors: usize,
    pub created: usize,
    pub updated: usize,
    pub replaced: usize,
    pub destroyed: usize,
    /// Objects that are imported, moved or forgotten, and outputs that change.
    pub other: usize,
}

/// One error of a plan, with what is known of its cause.
pub struct ExplainedError {
    pub summary: String,
    pub address: Option<ObjectAddress>,
    /// The file and the line in the configuration.
    pub place: Option<String>,
    pub cause: ErrorCause,
    pub why: String,
    pub commands: Vec<String>,
}

/// The kinds of [`ExplainedError`].
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorCause {
    /// The patch removes it.
    Patched,
    /// A finding that is left is about its instance.
    Finding,
    /// It is about the configuration, credentials or the network.
    NotState,
    Unknown,
}

/// One object that a plan replaces, destroys or creates again.
pub struct Loss {
    pub address: ObjectAddress,
    pub action: LossAction,
    /// The values that force a replacement.
    pub changes: Vec<Change>,
    pub why: String,
    /// What to do if it is not wanted.
    pub next: String,
    pub commands: Vec<String>,
}

/// The kinds of [`Loss`].
#[derive(Clone, Copy, PartialEq)]
pub enum LossAction {
    Replace,
    Destroy,
    /// The state has it, and the refresh does not find it.
    Create,
}
