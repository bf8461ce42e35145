//! What `doctor` has learnt about a state from real plans, beyond its findings. All its texts are masked.

use crate::address::ObjectAddress;
use crate::evidence::PlanJson;
use crate::redact::Change;

/// Where `terraform plan` stands for one state.
#[derive(Default)]
pub struct Checkup {
    /// The name of the program that made the plans.
    pub program: String,
    /// The plan of the state as it is. `None` if no plan could be made.
    pub current: Option<Standing>,
    /// The plan of the patched state, if there is a patch.
    pub patched: Option<Standing>,
    /// The user's own plan stops for lack of `init`. Everything but `current` is then of a copy that has had it.
    pub needs_init: bool,
    /// The last plan has an error or a change that only the private copy shows, since the user's own plan fails earlier.
    pub is_unchecked: bool,
    /// The errors of both plans.
    pub errors: Vec<ExplainedError>,
    /// What the last plan replaces, destroys or creates again.
    pub losses: Vec<Loss>,
    /// What was not checked, and why.
    pub unchecked: Vec<String>,
    /// The names of the findings that come to light only once other suspected ones are patched.
    pub hidden_findings: Vec<String>,
    /// The command that writes the patch.
    pub fix_command: Option<String>,
    /// The commands that each patch several findings which wait for a consent.
    pub joint_commands: Vec<String>,
    /// The command that looks for existing objects, where the state lacks what may well exist.
    pub find_command: Option<String>,
    /// The objects that were looked for, and that no finding imports.
    pub not_imported: Vec<NotImported>,
    /// What the log of `--log` shows.
    pub log: LogReport,
}

/// An object that the plan creates, and that could not be imported.
#[derive(Clone)]
pub struct NotImported {
    pub address: ObjectAddress,
    pub why: String,
    /// The form of its id, where that is known.
    pub form: Option<String>,
}

/// What is said of a log.
#[derive(Default)]
pub struct LogReport {
    /// Its errors, apart from those that the plan has too.
    pub errors: Vec<ExplainedError>,
    /// The sentences that say so, if no edit of the state can help.
    pub verdict: Option<String>,
}

impl Checkup {
    /// The plan of the state as it is after the run.
    pub fn standing(&self, is_written: bool) -> Option<&Standing> {
        if is_written && self.patched.is_some() { self.patched.as_ref() } else { self.current.as_ref() }
    }
}

/// The counts of one plan.
#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    pub errors: usize,
    pub created: usize,
    /// How many of the created objects the state has already, where that has been looked into.
    pub created_again: usize,
    pub updated: usize,
    pub replaced: usize,
    pub destroyed: usize,
    pub forgotten: usize,
    /// Objects that are imported or moved, and outputs that change.
    pub other: usize,
}

impl Standing {
    pub fn of(plan: &PlanJson) -> Self {
        let mut standing = Standing { other: plan.changed_outputs.len(), ..Standing::default() };
        for planned in plan.changes.iter().filter(|planned| planned.is_pending()) {
            *match &planned.change {
                change if change.replaces() => &mut standing.replaced,
                change if change.does("create") => &mut standing.created,
                change if change.does("delete") => &mut standing.destroyed,
                change if change.does("update") => &mut standing.updated,
                change if change.does("forget") => &mut standing.forgotten,
                _ => &mut standing.other,
            } += 1;
        }
        standing
    }

    /// Whether the plan fails, or would replace, destroy or forget an object, or create one a second time.
    pub fn is_alarming(&self) -> bool {
        self.errors + self.replaced + self.destroyed + self.forgotten + self.created_again > 0
    }
}

/// One error of a plan, with what is known of its cause.
#[derive(Clone)]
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
    /// It is about the state as a whole.
    State,
    /// It is about the configuration, the directory, credentials, the network or another state.
    NotState,
    Unknown,
}

/// One object that a plan replaces, destroys or creates again.
#[derive(Clone)]
pub struct Loss {
    pub address: ObjectAddress,
    pub action: LossAction,
    /// The values that force a replacement.
    pub changes: Vec<Change>,
    pub why: String,
    /// What to do if it is not wanted.
    pub next: String,
    pub commands: Vec<String>,
    /// The loss that this one follows from.
    pub because_of: Option<(ObjectAddress, LossAction)>,
}

impl Loss {
    pub fn new(address: ObjectAddress, action: LossAction, why: String, next: String) -> Self {
        Loss { address, action, changes: Vec::new(), why, next, commands: Vec::new(), because_of: None }
    }
}

/// The kinds of [`Loss`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LossAction {
    Replace,
    Destroy,
    /// A state has it or has had it, and the plan creates it all the same.
    Create,
}
