//! An entry of the catalogue: a migration, or a check of how a state is stored.

use std::sync::LazyLock;

use super::Migration;
use crate::base::sha256;
use crate::model::{About, Effect};

/// Something that looks for one fault, and that users name by its id.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    Storage(StorageCheck),
    Migration(&'a Migration),
}

impl<'a> Check<'a> {
    pub fn about(self) -> &'a About {
        match self {
            Check::Storage(check) => check.about(),
            Check::Migration(migration) => &migration.about,
        }
    }

    pub fn migration(self) -> Option<&'a Migration> {
        if let Check::Migration(migration) = self { Some(migration) } else { None }
    }

    /// The texts of the errors by which users meet the fault, as in [`Migration::errors`].
    pub fn errors(self) -> Vec<&'a str> {
        use StorageCheck::{Conflict, Damaged, Errored, StrayFile, WrongDigest};
        const NOT_JSON: &str = "The state file could not be parsed as JSON";
        match self {
            Check::Storage(Damaged) => vec![
                NOT_JSON,
                "unexpected end of JSON input",
                "The state file does not have a \"version\" attribute",
            ],
            Check::Storage(Conflict) => vec![NOT_JSON, "invalid character '<'"],
            Check::Storage(Errored) => vec!["Failed to persist state to backend", "errored.tfstate"],
            Check::Storage(WrongDigest) => vec!["state data in S3 does not have the expected content"],
            Check::Storage(StrayFile) => Vec::new(),
            Check::Migration(migration) => migration.errors.iter().map(String::as_str).collect(),
        }
    }
}

/// A check of how a state is stored. It needs no state that can be read, and so has no file of rules.
#[derive(Clone, Copy, PartialEq)]
pub enum StorageCheck {
    Damaged,
    Conflict,
    Errored,
    WrongDigest,
    StrayFile,
}

impl StorageCheck {
    /// Every storage check, in the order of the variants.
    pub(super) const ALL: [Self; 5] =
        [Self::Damaged, Self::Conflict, Self::Errored, Self::WrongDigest, Self::StrayFile];

    pub fn about(self) -> &'static About {
        static ABOUT: LazyLock<[About; 5]> = LazyLock::new(|| StorageCheck::ALL.map(StorageCheck::describe));
        &ABOUT[self as usize]
    }

    fn describe(self) -> About {
        let (id, summary, why) = match self {
            Self::Damaged => (
                "damaged-state",
                "The state is empty, cut short or deleted",
                "Terraform refuses a state that is cut short. It takes an empty or missing one for a first run, and would create everything again.",
            ),
            Self::Conflict => (
                "merge-conflict",
                "The state has git's conflict markers",
                "Two branches changed the state. Git merges by lines, which do not follow resources.",
            ),
            Self::Errored => (
                "errored-state",
                "errored.tfstate has work that the stored state lacks",
                "An apply could not save its state, and left it in errored.tfstate. The next apply would create the same objects again.",
            ),
            Self::WrongDigest => (
                "wrong-digest",
                "The state does not match its digest in DynamoDB",
                "Terraform refuses to read or push a state in S3 whose MD5 is not the one in its lock table.",
            ),
            Self::StrayFile => (
                "stray-state-file",
                "An empty terraform.tfstate lies beside a remote backend",
                "Moving a state to a remote backend leaves the local file empty. It looks like a lost state, and is none.",
            ),
        };
        let effect = if self == Self::StrayFile { Effect::Advice } else { Effect::Lasting };
        About {
            id: id.into(),
            revision: 1,
            sha256: sha256(id.as_bytes()),
            summary: summary.into(),
            effect,
            why: why.into(),
            links: Vec::new(),
        }
    }
}
