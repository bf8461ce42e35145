//! Finding one migration's matches in one instance, and judging each.

use anyhow::{Result, bail};

use super::InputUse;
use super::repair::ProposedFix;
use super::scope::{InstanceScope, PathScope, Undecided};
use crate::base::{LOCK_FILE, distinct, paragraphs, shell_line};
use crate::hcl::Expr;
use crate::json::Path;
use crate::migration::{Condition, Locator, Rule};
use crate::redact::{Change, KnownSecrets};
use crate::report::{Declaration, Verdict};
use crate::state::Address;

#[derive(Debug, thiserror::Error)]
#[error("it does not converge: a second run would change the state again")]
pub struct NoConvergence;

#[derive(Default)]
pub struct Detected {
    pub matches: Vec<Match>,
    /// Why matches were dropped.
    pub ruled_out: Vec<(Address, String)>,
    /// The instance's secrets, if anything matched.
    pub secrets: Option<KnownSecrets>,
}

pub struct Match {
    pub address: Address,
    /// Where its instance starts in the state.
    pub offset: usize,
    pub declaration: Option<Declaration>,
    pub judgement: Judgement,
    pub repair: ProposedFix,
    pub uses: Vec<InputUse>,
    pub next: String,
    pub commands: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Judgement {
    pub verdict: Verdict,
    pub lacks_input: bool,
    pub held: Option<String>,
    pub because: String,
    pub only_when_named: bool,
    /// Why no patch helps in this case.
    pub advice: Option<String>,
}

pub(super) fn detect(scope: &InstanceScope) -> Result<Detected> {
    let mut detected = Detected::default();
    let whole = scope.at(Path::default());
    let selected = whole.holds(scope.migration.selector.when.as_ref())?;
    if selected == Ok(false) {
        return Ok(detected);
    }
    for rule in &scope.migration.rules {
        for path in locations(scope, rule) {
            let place = scope.at(path);
            place.uses.borrow_mut().extend(whole.uses.borrow().iter().cloned());
            let matched = place.holds(rule.when.as_ref())?;
            if matched == Ok(false) {
                continue;
            }
            let mut repair =
                rule.repair.as_ref().map(|repair| ProposedFix::at(&place, repair)).transpose()?;
            // The schema no longer says whether these are secret.
            if let (Locator::KeysOutsideSchema, Some(repair)) = (&rule.locator, &mut repair) {
                repair.changes = repair.changes.drain(..).map(Change::without_values).collect();
            }
            judge(place, repair, selected.clone().and(matched).err(), &mut detected)?;
        }
    }
    detected.ruled_out.dedup();
    detected.secrets = detected.matches.first().map(|_| scope.redactor().known_secrets().clone());
    let mut edited: Vec<&Path> =
        detected.matches.iter().flat_map(|m| &m.repair.edits).map(|edit| &edit.path).collect();
    edited.sort();
    if let Some(pair) = edited.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        bail!("two of its edits overlap at {}", scope.redactor().path(pair[0]));
    }
    Ok(detected)
}

fn locations(scope: &InstanceScope, rule: &Rule) -> Vec<Path> {
    let (object, schema) = (&scope.draft.object, scope.draft.evidence.schema());
    match &rule.locator {
        Locator::Paths { patterns, allow_missing } => {
            patterns.iter().flat_map(|at| at.locate(object.root(&at.start().0), *allow_missing)).collect()
        }
        // Flat attributes have yet to pass through the provider's own upgrade.
        Locator::KeysOutsideSchema if !object.is_flat() => {
            schema.map(|schema| schema.keys_outside(&object.attributes)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// `repair` is `None` for advice. `open` is set when the match itself depends on something that is missing.
pub(super) fn judge(
    place: PathScope,
    repair: Option<ProposedFix>,
    open: Option<Undecided>,
    detected: &mut Detected,
) -> Result<()> {
    let InstanceScope { migration, draft, .. } = place.scope;
    // The value is as it should be already.
    if repair.as_ref().is_some_and(|repair| repair.changes.is_empty()) {
        return Ok(());
    }
    let advice = reasons(&place, &migration.advice, &mut Vec::new())?.into_iter().next();
    let repair = repair.filter(|_| advice.is_none()).unwrap_or_default();
    let mut doubts = Vec::new();
    let is_named = place.scope.context.named.contains(&migration.about.id);
    let rule_outs = migration.rule_outs.iter().filter(|rule_out| !(is_named && rule_out.yields_to_name));
    let mut rule_outs = reasons(&place, rule_outs, &mut doubts)?;
    let provider = &draft.instance.provider().name;
    let mut proofs = reasons(&place, &migration.proofs, &mut Vec::new())?;
    match (&migration.selector.versions, draft.evidence.provider_version()) {
        (Some(affected), Some(version)) if affected.allows(version) => proofs.push(format!("{provider} {version} has this fault")),
        (Some(affected), Some(version)) => rule_outs.push(format!("{provider} {version} is outside {affected}")),
        (Some(_), None) if proofs.is_empty() => doubts.push(format!(
            "the provider version is unknown; give `--provider-version {provider}=VERSION`, or keep {LOCK_FILE} beside the state"
        )),
        _ => {}
    }
    if let Some(because) = rule_outs.into_iter().next() {
        detected.ruled_out.push((draft.address.clone(), because));
        return Ok(());
    }
    let (mut held_doubts, mut only_when_named) = (Vec::new(), false);
    for doubt in migration.doubts.chunks(1) {
        let known = doubts.len() + held_doubts.len();
        held_doubts.extend(reasons(&place, doubt, &mut doubts)?);
        only_when_named |= doubt[0].yields_to_name && doubts.len() + held_doubts.len() > known;
    }
    let mut doubts = [held_doubts, doubts].concat();
    doubts.extend(open.map(|open| match open {
        Undecided::Input => "whether it matches depends on a variable that has no value".into(),
        Undecided::Evidence(reason) => reason,
    }));
    doubts.extend(repair.unknown.clone());
    let mut undecided = Vec::from_iter(repair.obstacle.clone().or(repair.unknown.clone()));
    let held = [reasons(&place, &migration.holds, &mut undecided)?, undecided].concat().into_iter().next();
    let mut next = paragraphs(&place.shown_text(&migration.next)?);
    let mut commands = Vec::new();
    for words in &migration.commands {
        match command(&place, words)? {
            Some(command) => commands.push(command),
            None => next
                .push_str(" A command is left out, because a value from the state would read as an option."),
        }
    }
    let uses = place.uses.take();
    detected.matches.push(Match {
        address: draft.address.clone(),
        offset: draft.instance.offset(),
        declaration: draft.declaration(),
        judgement: Judgement {
            verdict: if doubts.is_empty() { Verdict::Confirmed } else { Verdict::Suspected },
            because: match doubts.is_empty() {
                true => proofs.into_iter().next().unwrap_or("the state itself shows the fault".into()),
                false => distinct(doubts.into_iter()).join(". Also, "),
            },
            lacks_input: uses.iter().any(|used| !used.shown.supplied),
            held,
            only_when_named,
            advice,
        },
        uses,
        repair,
        next,
        commands,
    });
    Ok(())
}

/// The reasons of the conditions that hold. Why the evidence cannot decide others is added to `undecided`.
fn reasons<'c>(
    place: &PathScope,
    conditions: impl IntoIterator<Item = &'c Condition>,
    undecided: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut reasons = Vec::new();
    for condition in conditions {
        match place.holds(condition.when.as_ref())? {
            Ok(true) => reasons.push(paragraphs(&place.shown_text(&condition.because)?)),
            Err(Undecided::Evidence(reason)) => undecided.push(reason),
            // The lack of an input is recorded, and keeps the patch back.
            Ok(false) | Err(Undecided::Input) => {}
        }
    }
    Ok(reasons)
}

/// `None` if a word would begin with a dash that the author did not write. Quoting cannot defuse that.
fn command(place: &PathScope, words: &[Expr]) -> Result<Option<String>> {
    let texts = words.iter().map(|word| place.shown_text(word)).collect::<Result<Vec<_>, _>>()?;
    let is_safe =
        words.iter().zip(&texts).all(|(word, text)| word.starts_with_literal() || !text.starts_with('-'));
    Ok(is_safe.then(|| shell_line(&texts)))
}
