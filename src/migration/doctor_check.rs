//! The checks that try their patches in real plans, as the catalogue lists them.

use std::sync::LazyLock;

use crate::base::sha256;
use crate::model::{About, Effect, Finding, Origin};

/// A check that finds its patch by trying candidates in real plans. Only `doctor` runs it, and it has no file of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DoctorCheck {
    LostEntry,
    ExistingObject,
    StaleId,
    GoneObject,
    BlockingEntry,
    NearRename,
    ManagedTwice,
}

impl DoctorCheck {
    /// Every such check, in the order of the variants.
    pub(super) const ALL: [Self; 7] = [
        Self::LostEntry,
        Self::ExistingObject,
        Self::StaleId,
        Self::GoneObject,
        Self::BlockingEntry,
        Self::NearRename,
        Self::ManagedTwice,
    ];

    pub fn about(self) -> &'static About {
        static ABOUT: LazyLock<[About; 7]> = LazyLock::new(|| DoctorCheck::ALL.map(DoctorCheck::describe));
        &ABOUT[self as usize]
    }

    /// The check that has made a finding. A team's migration may have the same id.
    pub fn of(finding: &Finding) -> Option<Self> {
        let Origin::Migration(revision) = &finding.origin else { return None };
        DoctorCheck::ALL.into_iter().find(|check| check.about().sha256 == revision.sha256)
    }

    pub(super) fn errors(self) -> Vec<&'static str> {
        match self {
            Self::ExistingObject => {
                vec!["already exists - to be managed via Terraform this resource needs to be imported"]
            }
            Self::BlockingEntry => vec!["Plugin did not respond"],
            _ => Vec::new(),
        }
    }

    fn describe(self) -> About {
        let (id, summary, why) = match self {
            Self::LostEntry => (
                "lost-entry",
                "The state has lost an entry that a copy still has",
                "The plan creates an object that an older copy of the state has. The patch brings the entry back, if a refreshed plan then keeps the object.",
            ),
            Self::ExistingObject => (
                "existing-object",
                "The plan creates an object that exists already",
                "The state has no entry for an object, and no copy has one. The patch imports the object, if a refreshed plan then keeps it. This check runs only with --find-existing or --log.",
            ),
            Self::StaleId => (
                "stale-id",
                "A stored id or value keeps the provider from using the object",
                "The provider reads an object by its stored id or values, and one of them is out of date. The patch stores one with which a refreshed plan finds the same object.",
            ),
            Self::GoneObject => (
                "gone-object",
                "The object is gone, and the provider fails on its entry",
                "The provider should forget an object that no longer exists, and gives an error instead. The patch forgets the entry.",
            ),
            Self::BlockingEntry => (
                "blocking-entry",
                "One entry keeps the plan from ending",
                "The refresh of one entry hangs, crashes the provider, or gives an error that names no entry. The patch forgets the entry, and leaves the real object.",
            ),
            Self::NearRename => (
                "near-rename",
                "The plan destroys it, and creates nearly the same at another address",
                "A resource was renamed and changed at once. The patch moves the object, if a refreshed plan then keeps it.",
            ),
            Self::ManagedTwice => (
                "managed-twice",
                "The plan destroys an object that another entry still manages",
                "Two entries stand for one object, as after an import under a new address. To destroy the old entry is to destroy the object. The patch forgets that entry.",
            ),
        };
        About {
            id: id.into(),
            revision: 1,
            sha256: sha256(id.as_bytes()),
            summary: summary.into(),
            effect: Effect::Lasting,
            why: why.into(),
            links: Vec::new(),
        }
    }
}
