//! What other versions of the providers make of a state, beyond its findings. All its texts and addresses are masked.

use super::Standing;
use crate::address::ObjectAddress;
use crate::evidence::ProviderVersion;
use crate::redact::Change;

/// The forecast for one state.
#[derive(Default)]
pub struct Forecast {
    /// The versions that were asked. There are none if the state has no entry of their providers.
    pub providers: Vec<ProviderVersion>,
    /// How many entries they have judged.
    pub entries: usize,
    pub notes: Vec<Note>,
    /// The real plans of `doctor`, or why it could make none. `None` in a run of `plan`.
    pub plans: Option<Result<PlanComparison, String>>,
}

/// Something to know about one entry that does not keep Terraform from reading it.
pub struct Note {
    pub kind: NoteKind,
    pub address: ObjectAddress,
    /// What happens, in words that are the same for every entry to which it happens.
    pub text: String,
    pub change: Option<Change>,
}

/// The kinds of [`Note`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NoteKind {
    DroppedValue,
    NewId,
    /// Once the upgraded entry is stored, the old version cannot read it.
    NoWayBack,
    CannotTell,
}

/// How the plan with the other versions differs from today's.
pub struct PlanComparison {
    /// The name of the program that made the plans.
    pub program: String,
    /// The plan with the installed versions is that of the private copy, since the directory cannot make its own.
    pub is_today_in_copy: bool,
    pub today: Standing,
    pub upgraded: Standing,
    pub errors: Vec<UpgradeError>,
    pub differences: Vec<PlanDifference>,
}

/// An error of the plan with the other versions.
pub struct UpgradeError {
    pub summary: String,
    pub address: Option<ObjectAddress>,
    /// The file and the line in the configuration.
    pub place: Option<String>,
    /// Today's plan has neither this error, nor another at the same object.
    pub is_new: bool,
}

/// An object that the two plans treat in different ways.
pub struct PlanDifference {
    pub address: ObjectAddress,
    /// What each plan does to it, such as `replace`.
    pub today: &'static str,
    pub upgraded: &'static str,
    /// The attributes that only the second plan changes, or changes to another value.
    pub attributes: Vec<String>,
}

/// Where a state stands before an upgrade.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Ready,
    NeedsWork,
    NeedsPlan,
    /// It has no entry of these providers.
    NotConcerned,
}

impl PlanDifference {
    /// What today's plan does to an object that it does not get to.
    pub const UNKNOWN: &'static str = "unknown";

    /// Whether the upgrade puts the object at risk.
    pub fn is_loss(&self) -> bool {
        self.today != self.upgraded && ["create", "replace", "destroy", "forget"].contains(&self.upgraded)
    }
}

impl Forecast {
    /// The real plans, if they were made.
    pub fn comparison(&self) -> Option<&PlanComparison> {
        self.plans.as_ref()?.as_ref().ok()
    }

    /// The entries that neither a provider nor a real plan has judged.
    pub fn unjudged(&self) -> impl Iterator<Item = &Note> {
        let is_planned = self.comparison().is_some_and(|plans| plans.upgraded.errors == 0);
        self.notes.iter().filter(move |note| note.kind == NoteKind::CannotTell && !is_planned)
    }

    pub fn readiness(&self, has_findings: bool) -> Readiness {
        let plans = self.comparison();
        let has_work = |plans: &PlanComparison| {
            plans.errors.iter().any(|error| error.is_new)
                || plans.differences.iter().any(PlanDifference::is_loss)
        };
        let lacks_plan = self.plans.is_some() && plans.is_none_or(|plans| plans.upgraded.errors > 0);
        if has_findings || plans.is_some_and(has_work) {
            Readiness::NeedsWork
        } else if self.providers.is_empty() {
            Readiness::NotConcerned
        } else if lacks_plan || self.unjudged().next().is_some() {
            Readiness::NeedsPlan
        } else {
            Readiness::Ready
        }
    }
}
