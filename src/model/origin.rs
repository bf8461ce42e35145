//! Where a finding comes from.

use super::Effect;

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
            Origin::Command(operation) => operation.name,
        }
    }
}

/// What a run does to its states. Each command defines its own.
#[derive(Clone, Copy, PartialEq)]
pub struct Operation {
    /// The name of the command. The journal and saved plans store it, so it never changes.
    pub name: &'static str,
    pub kind: OperationKind,
    /// Whether the command may run Terraform without `--verify`, and so has a use for `--plan-arg`.
    pub runs_terraform: bool,
}

/// Who decides what a run changes.
#[derive(Clone, Copy, PartialEq)]
pub enum OperationKind {
    /// Migrations find the faults, and the user agrees to their findings.
    Repair,
    /// The user names each change.
    Edit,
    /// A copy of the state has the content.
    WayBack,
    /// Providers say what they make of the states, and nothing is written.
    Forecast,
    /// Nothing is written.
    Look,
}

impl Operation {
    pub const fn new(name: &'static str, kind: OperationKind) -> Self {
        Operation { name, kind, runs_terraform: false }
    }

    pub const fn running_terraform(self) -> Self {
        Operation { runs_terraform: true, ..self }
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
