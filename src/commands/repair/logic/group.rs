//! Matches that were judged alike make one finding.

use super::MigrationContext;
use super::detect::Match;
use super::fix::ProposedFix;
use super::judge::Judgement;
use crate::base::distinct;
use crate::json::Lines;
use crate::migration::Migration;
use crate::model::{Diagnosis, Effect, Finding, InputUse, NotPatched, NotPatchedReason, Origin, Proof};
use crate::redact::KnownSecrets;
use crate::state::State;

/// A finding before it is reviewed, with the real edits behind its redacted changes.
pub struct Candidate {
    pub finding: Finding,
    pub fix: ProposedFix,
    pub uses: Vec<InputUse>,
    pub matches: usize,
}

pub fn group(
    mut matches: Vec<Match>,
    migration: &Migration,
    context: &MigrationContext,
    (state, lines): (&State, &Lines),
) -> Vec<Candidate> {
    matches.sort_by(|a, b| a.group_key().cmp(&b.group_key()));
    let groups = matches.chunk_by_mut(|a, b| a.group_key() == b.group_key());
    groups.map(|alike| candidate(alike, migration, context, (state, lines))).collect()
}

fn candidate(
    matches: &mut [Match],
    migration: &Migration,
    context: &MigrationContext,
    (state, lines): (&State, &Lines),
) -> Candidate {
    let mut fix = ProposedFix::default();
    for each in matches.iter_mut() {
        fix.absorb(std::mem::take(&mut each.fix));
    }
    let (about, Match { address, offset, declaration, judgement, moves_secret, advice, .. }) =
        (&migration.about, &matches[0]);
    let uses = distinct(matches.iter().flat_map(|each| &each.uses).cloned());
    for change in &mut fix.changes {
        change.address.take_if(|changed| changed == address);
    }
    let effect = if advice.is_some() { Effect::Advice } else { about.effect };
    let Judgement { verdict, only_when_named, because, held, lacks_only_proof } = judgement;
    let proof = match (lacks_only_proof, context.evidence.will_verify) {
        (false, _) => Proof::NotEnough,
        (true, false) => Proof::Missing,
        (true, true) => Proof::Pending,
    };
    let mut finding = Finding {
        origin: Origin::Migration(about.into()),
        summary: about.summary.clone(),
        address: address.clone(),
        line: lines.of(*offset),
        declaration: declaration.clone(),
        diagnosis: Some(Diagnosis {
            verdict: *verdict,
            only_when_named: *only_when_named || *moves_secret,
            only_when_agreed: false,
            moves_secret: *moves_secret,
            is_conversion: migration.properties.converts,
            because: because.clone(),
            effect,
            proof,
        }),
        changes: std::mem::take(&mut fix.changes),
        next: distinct(matches.iter().map(|each| each.next.as_str())).join("\n"),
        commands: distinct(matches.iter().flat_map(|each| &each.commands).cloned()),
        block: fix.block.take(),
        consents: Vec::new(),
        inputs: uses.iter().map(|used| used.shown.clone()).collect(),
        not_patched: None,
        expectations: std::mem::take(&mut fix.expectations),
        intent: fix.intent.clone(),
        verified: None,
        mended_by: Vec::new(),
        secrets: KnownSecrets::of(state),
    };
    if effect == Effect::Advice {
        let because = advice.as_deref().unwrap_or("no patch helps");
        finding.leave(NotPatched::new(NotPatchedReason::Advice, format!("{because}; follow its next step")));
    } else if let Some(because) = held {
        finding.leave(NotPatched::new(NotPatchedReason::Held, because));
    }
    Candidate { finding, fix, uses, matches: matches.len() }
}
