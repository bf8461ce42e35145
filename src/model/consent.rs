//! All that the user has agreed to, whichever flags have said so.

use super::{Finding, Objection, ObjectionKind, Proof, Verdict, first_choice};
use crate::base::distinct;

/// The variable by which the user chooses between the copies of a state.
pub const KEEP: &str = "keep";

/// What the user has agreed to before the run.
#[derive(Clone, Default)]
pub struct Consent {
    /// `--auto-approve`: to write without being asked. It includes no finding, and answers no objection.
    pub writes: bool,
    /// `--include-suspected`
    pub suspected: bool,
    /// The migrations of `--only`, whose suspected findings are included.
    pub migrations: Vec<String>,
    /// The findings and the objections that `--agree` names.
    pub agreed: Vec<String>,
    /// The values of `--var keep=`.
    pub kept: Vec<String>,
    /// `--force`, which answers every objection but that to another lineage.
    pub force: bool,
    /// `--other-lineage`
    pub other_lineage: bool,
}

impl Consent {
    /// Whether a finding is to be patched, if nothing else keeps it back.
    pub fn includes(&self, finding: &Finding) -> bool {
        let Some(diagnosis) = &finding.diagnosis else { return true };
        let is_one_of_many = diagnosis.verdict == Verdict::Confirmed
            || diagnosis.proof == Proof::Pending
            || (self.suspected && !diagnosis.only_when_named)
            || self.migrations.iter().any(|id| id == finding.origin.name());
        (is_one_of_many && !finding.needs_agreement())
            || (!self.agreed.is_empty() && self.agreed.contains(&finding.name()))
    }

    pub fn answers(&self, objection: &Objection) -> bool {
        let by_flag =
            if objection.kind == ObjectionKind::OtherLineage { self.other_lineage } else { self.force };
        by_flag || self.agreed.contains(&objection.name())
    }

    /// The first of `choices` that the user keeps.
    pub fn kept_of(&self, choices: &[String]) -> Option<String> {
        first_choice(&self.kept, choices)
    }

    /// The same consent, with these findings or objections agreed to by name.
    pub fn agreeing_to(&self, names: impl IntoIterator<Item = String>) -> Self {
        Consent { agreed: distinct(self.agreed.iter().cloned().chain(names)), ..self.clone() }
    }

    /// The same consent, with `--force` and `--other-lineage` as far as these objections need them.
    pub fn forcing(&self, objections: &[Objection]) -> Self {
        let is_lineage = |objection: &Objection| objection.kind == ObjectionKind::OtherLineage;
        Consent {
            other_lineage: objections.iter().any(is_lineage),
            force: !objections.iter().all(is_lineage),
            ..self.clone()
        }
    }

    /// The flags that give this consent again. A printed command always asks before it writes, so `-y` is not among them.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.migrations.iter().map(|id| format!("--only={id}")));
        flags.extend(self.suspected.then(|| "--include-suspected".into()));
        flags.extend(self.agreed.iter().map(|name| format!("--agree={name}")));
        flags.extend((!self.kept.is_empty()).then(|| format!("--var={KEEP}={}", self.kept.join(";"))));
        flags.extend(self.other_lineage.then(|| "--other-lineage".into()));
        flags.extend(self.force.then(|| "--force".into()));
        flags
    }
}
