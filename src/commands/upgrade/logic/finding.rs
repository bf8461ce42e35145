//! The findings of a forecast: the entries at which a plan with the other version would fail.

use crate::base::sha256;
use crate::evidence::{Evidence, InstanceEvidence};
use crate::model::{
    About, Declaration, Diagnosis, Effect, Finding, NotPatched, NotPatchedReason, Operation, Origin, Proof,
    Verdict,
};
use crate::provider::Obstacle;
use crate::redact::KnownSecrets;
use crate::state::Instance;

pub const MISSING_TYPE: &str = "upgrade-missing-type";

/// The id, the summary, the explanation, and what to do where no migration mends it.
fn words(obstacle: Obstacle) -> [&'static str; 4] {
    match obstacle {
        Obstacle::Content => [
            "upgrade-unreadable-entry",
            "The provider version cannot read this entry",
            "Terraform has the provider read every entry before it plans, and fails if the provider gives an error.",
            "A version in between may still upgrade the entry; apply with that one first. Otherwise correct the entry with `tfstate-fix edit`, or import it anew with `tfstate-fix reimport`.",
        ],
        Obstacle::MissingType => [
            MISSING_TYPE,
            "The provider version does not have this resource type",
            "Terraform fails on an entry whose type the provider lacks, even if the configuration no longer declares it.",
            "Before you change the version, replace the resource or move it to another type, or forget it with `tfstate-fix rm`.",
        ],
        Obstacle::NewerVersion => [
            "upgrade-newer-version",
            "A newer version of the provider has written this entry",
            "Terraform fails on an entry whose schema version is above the one that the provider has for its type.",
            "Keep the newer version, or go back to a copy of the state from before it with `tfstate-fix restore`.",
        ],
    }
}

fn about(obstacle: Obstacle) -> About {
    let [id, summary, why, _] = words(obstacle).map(String::from);
    About {
        sha256: sha256(id.as_bytes()),
        id,
        revision: 1,
        summary,
        effect: Effect::Advice,
        why,
        links: Vec::new(),
    }
}

/// What reports say about each kind of finding.
pub fn abouts() -> Vec<About> {
    [Obstacle::Content, Obstacle::MissingType, Obstacle::NewerVersion].map(about).into()
}

/// The finding for an entry that a provider cannot read, `because` of what it has said.
pub fn finding(
    operation: Operation,
    (entry, line): (Instance, usize),
    (obstacle, because): (Obstacle, String),
    evidence: &Evidence,
    secrets: &KnownSecrets,
) -> Finding {
    let (about, [.., next]) = (about(obstacle), words(obstacle));
    let position = InstanceEvidence::new(evidence, entry).position().cloned();
    let diagnosis = Diagnosis {
        verdict: Verdict::Confirmed,
        only_when_named: false,
        only_when_agreed: false,
        moves_secret: false,
        is_conversion: false,
        because,
        effect: Effect::Advice,
        proof: Proof::NotEnough,
    };
    Finding {
        origin: Origin::Migration((&about).into()),
        line,
        declaration: position.map(|at| Declaration { file: at.file().into(), line: at.line() }),
        diagnosis: Some(diagnosis),
        next: next.into(),
        not_patched: Some(NotPatched::new(NotPatchedReason::Advice, "a forecast patches nothing")),
        ..Finding::of_command(operation, about.summary, entry.address(), secrets)
    }
}
