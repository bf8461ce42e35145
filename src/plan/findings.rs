//! Matches in one instance that were judged alike make one finding.

use super::InputUse;
use super::detect::Match;
use super::subject::Subject;
use crate::json::Path;
use crate::migration::{Effect, Migration};
use crate::report::{Finding, Left, LeftReason, Outcome};
use crate::state::Edit;

/// A finding before it is reviewed, with the real edits behind its redacted changes.
pub struct Candidate {
    pub finding: Finding,
    pub edits: Vec<Edit>,
    pub tainted: Vec<Path>,
    pub uses: Vec<InputUse>,
    pub matches: usize,
}

pub fn group(
    mut matches: Vec<Match>,
    migration: &Migration,
    subject: &Subject,
    line: usize,
) -> Vec<Candidate> {
    let judgement =
        |m: &Match| (m.verdict, m.uses.iter().any(|u| !u.shown.supplied), m.held.clone(), m.because.clone());
    matches.sort_by_cached_key(judgement);
    let alike = matches.chunk_by(|a, b| judgement(a) == judgement(b));
    alike.map(|matches| candidate(matches, migration, subject, line)).collect()
}

pub fn distinct<T: PartialEq + Clone>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

fn candidate(matches: &[Match], migration: &Migration, subject: &Subject, line: usize) -> Candidate {
    let (about, first) = (&migration.about, &matches[0]);
    let uses = distinct(matches.iter().flat_map(|m| &m.uses).cloned());
    let mut finding = Finding {
        migration: about.id.clone(),
        revision: about.revision,
        summary: about.summary.clone(),
        address: subject.instance.address.clone(),
        line,
        configuration: subject.declaration(),
        verdict: first.verdict,
        because: first.because.clone(),
        effect: about.effect,
        changes: matches.iter().flat_map(|m| &m.repair.changes).cloned().collect(),
        next: distinct(matches.iter().map(|m| m.next.as_str())).join("\n"),
        commands: distinct(matches.iter().flat_map(|m| &m.commands).cloned()),
        inputs: uses.iter().map(|used| used.shown.clone()).collect(),
        outcome: Outcome::Planned,
        left: None,
        verified: None,
    };
    if about.effect == Effect::Advice {
        finding.leave(Left::new(LeftReason::Advice, "no patch helps; follow its next step"));
    } else if let Some(because) = &first.held {
        finding.leave(Left::new(LeftReason::Held, because));
    }
    Candidate {
        finding,
        edits: matches.iter().flat_map(|m| &m.repair.edits).cloned().collect(),
        tainted: matches.iter().flat_map(|m| &m.repair.tainted).cloned().collect(),
        uses,
        matches: matches.len(),
    }
}
