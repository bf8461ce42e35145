//! Where a finding comes from.

use super::diagnosis::Effect;

/// What proposed a finding.
#[derive(Clone)]
pub enum Origin {
    Migration(Revision),
    Command(Operation),
}

impl Origin {
    /// The id of the migration, or the name of the command.
    pub fn name(&self) -> &str {
        match self {
            Origin::Migration(revision) => &revision.id,
            Origin::Command(operation) => operation.name(),
        }
    }
}

/// What a run does to its states.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Apply,
    Doctor,
    Set,
    Unset,
    Adopt,
    Restore,
    Undo,
    /// It never writes.
    List,
    Move,
    Remove,
    Taint,
    Untaint,
    ReplaceProvider,
    Reimport,
    /// Only an action of `run`.
    Import,
    Run,
}

impl Operation {
    const ALL: [Self; 15] = [
        Self::Apply,
        Self::Doctor,
        Self::Set,
        Self::Unset,
        Self::Adopt,
        Self::Restore,
        Self::Undo,
        Self::Move,
        Self::Remove,
        Self::Taint,
        Self::Untaint,
        Self::ReplaceProvider,
        Self::Reimport,
        Self::Import,
        Self::Run,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    /// Whether it carries out actions on whole instances. Reports call those changes, and not findings.
    pub fn is_action(self) -> bool {
        !matches!(
            self,
            Self::Apply
                | Self::Doctor
                | Self::Set
                | Self::Unset
                | Self::Adopt
                | Self::Restore
                | Self::Undo
                | Self::List
        )
    }

    /// The name of its command. The journal and saved plans store it, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Operation::Apply => "apply",
            Operation::Doctor => "doctor",
            Operation::Set => "set",
            Operation::Unset => "unset",
            Operation::Adopt => "adopt",
            Operation::Restore => "restore",
            Operation::Undo => "undo",
            Operation::List => "list",
            Operation::Move => "mv",
            Operation::Remove => "rm",
            Operation::Taint => "taint",
            Operation::Untaint => "untaint",
            Operation::ReplaceProvider => "replace-provider",
            Operation::Reimport => "reimport",
            Operation::Import => "import",
            Operation::Run => "run",
        }
    }
}

/// What a migration says about itself, whatever the state.
#[derive(Clone, Debug, PartialEq)]
pub struct About {
    pub id: String,
    pub revision: u32,
    pub sha256: String,
    pub summary: String,
    pub effect: Effect,
    pub why: String,
    pub links: Vec<String>,
}

/// One exact version of a migration.
#[derive(Clone, PartialEq)]
pub struct Revision {
    pub id: String,
    pub revision: u32,
    pub sha256: String,
}

impl From<&About> for Revision {
    fn from(about: &About) -> Self {
        Revision { id: about.id.clone(), revision: about.revision, sha256: about.sha256.clone() }
    }
}
