//! Matches that were judged alike make one finding.

use super::InputUse;
use super::detect::Match;
use super::repair::ProposedFix;
use crate::base::distinct;
use crate::json::Lines;
use crate::migration::{Effect, Migration};
use crate::report::{Finding, NotPatched, NotPatchedReason, Outcome};

/// A finding before it is reviewed, with the real edits behind its redacted changes.
pub struct Candidate {
    pub finding: Finding,
    pub repair: ProposedFix,
    pub uses: Vec<InputUse>,
    pub matches: usize,
}

pub fn group(mut matches: Vec<Match>, migration: &Migration, lines: &Lines) -> Vec<Candidate> {
    let order =
        |a: &Match, b: &Match| (&a.judgement, &a.repair.outcome).cmp(&(&b.judgement, &b.repair.outcome));
    matches.sort_by(order);
    matches.chunk_by_mut(|a, b| order(a, b).is_eq()).map(|alike| candidate(alike, migration, lines)).collect()
}

fn candidate(matches: &mut [Match], migration: &Migration, lines: &Lines) -> Candidate {
    let mut repair = ProposedFix::default();
    matches.iter_mut().for_each(|each| repair.absorb(std::mem::take(&mut each.repair)));
    let (about, Match { address, offset, declaration, judgement, .. }) = (&migration.about, &matches[0]);
    let uses = distinct(matches.iter().flat_map(|each| &each.uses).cloned());
    let own = Some(address.to_string());
    repair.changes.iter_mut().filter(|change| change.address == own).for_each(|change| change.address = None);
    let mut finding = Finding {
        migration: about.id.clone(),
        revision: about.revision,
        summary: about.summary.clone(),
        address: address.clone(),
        line: lines.of(*offset),
        configuration: declaration.clone(),
        verdict: judgement.verdict,
        only_when_named: judgement.only_when_named,
        because: judgement.because.clone(),
        effect: if judgement.advice.is_some() { Effect::Advice } else { about.effect },
        changes: std::mem::take(&mut repair.changes),
        next: distinct(matches.iter().map(|each| each.next.as_str())).join("\n"),
        commands: distinct(matches.iter().flat_map(|each| &each.commands).cloned()),
        inputs: uses.iter().map(|used| used.shown.clone()).collect(),
        outcome: Outcome::Planned,
        left: None,
        verified: None,
        exact: None,
    };
    if finding.effect == Effect::Advice {
        let because = judgement.advice.as_deref().unwrap_or("no patch helps");
        finding.leave(NotPatched::new(NotPatchedReason::Advice, format!("{because}; follow its next step")));
    } else if let Some(because) = &judgement.held {
        finding.leave(NotPatched::new(NotPatchedReason::Held, because));
    }
    Candidate { finding, repair, uses, matches: matches.len() }
}
