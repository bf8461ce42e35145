//! The checks of how a state is stored. They have ids as migrations do, but come before there is a state to read.

use crate::base::sha256;
use crate::model::{About, Effect};

/// One check of a state's storage.
#[derive(Clone, Copy, PartialEq)]
pub enum StorageCheck {
    Damaged,
    Conflict,
    Errored,
    WrongDigest,
    StrayFile,
}

impl StorageCheck {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Damaged, Self::Conflict, Self::Errored, Self::WrongDigest, Self::StrayFile].into_iter()
    }

    /// The texts of the errors by which users meet the fault, as in [`super::Migration::errors`].
    pub fn errors(self) -> &'static [&'static str] {
        const NOT_JSON: &str = "The state file could not be parsed as JSON";
        match self {
            Self::Damaged => &[NOT_JSON, "The state file does not have a \"version\" attribute"],
            Self::Conflict => &[NOT_JSON],
            Self::Errored => &["Failed to persist state to backend", "errored.tfstate"],
            Self::WrongDigest => &["state data in S3 does not have the expected content"],
            Self::StrayFile => &[],
        }
    }

    /// The check with this id.
    pub fn named(id: &str) -> Option<Self> {
        Self::all().find(|check| check.about().id == id)
    }

    pub fn about(self) -> About {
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
