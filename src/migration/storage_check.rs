//! The checks of how a state is stored, as the catalogue lists them.

use std::sync::LazyLock;

use crate::base::sha256;
use crate::model::{About, Effect};

/// A check of how a state is stored. It needs no state that can be read, and so has no file of rules.
#[derive(Clone, Copy, PartialEq)]
pub enum StorageCheck {
    Damaged,
    Conflict,
    Errored,
    WrongDigest,
    WrongLineage,
    StrayFile,
}

impl StorageCheck {
    /// Every storage check, in the order of the variants.
    pub(super) const ALL: [Self; 6] = [
        Self::Damaged,
        Self::Conflict,
        Self::Errored,
        Self::WrongDigest,
        Self::WrongLineage,
        Self::StrayFile,
    ];

    pub fn about(self) -> &'static About {
        static ABOUT: LazyLock<[About; 6]> = LazyLock::new(|| StorageCheck::ALL.map(StorageCheck::describe));
        &ABOUT[self as usize]
    }

    pub(super) fn errors(self) -> Vec<&'static str> {
        const NOT_JSON: &str = "The state file could not be parsed as JSON";
        match self {
            Self::Damaged => vec![
                NOT_JSON,
                "unexpected end of JSON input",
                "The state file does not have a \"version\" attribute",
            ],
            Self::Conflict => vec![NOT_JSON, "invalid character '<'"],
            Self::Errored => vec!["Failed to persist state to backend", "errored.tfstate"],
            Self::WrongDigest => vec!["state data in S3 does not have the expected content"],
            Self::WrongLineage => vec![
                "The lineage provided in the state file does not match the value",
                "error uploading state: 409 Conflict",
            ],
            Self::StrayFile => Vec::new(),
        }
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
            Self::WrongLineage => (
                "wrong-lineage",
                "The workspace may have another lineage on record than its state has",
                "HCP Terraform records the lineage that an upload announces, and refuses a write with another. A tool that copies states may announce a wrong one, or none. Every apply then ends in 409 Conflict, and leaves errored.tfstate.",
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
