//! Finding one migration's matches in one instance, and asking its conditions about each.

use anyhow::{Result, bail};

use super::fix::ProposedFix;
use super::judge::{Answer, Facts, Grounds, Judgement, judge, reasons};
use super::locate::locations;
use super::scope::{InstanceScope, PathScope, Undecided};
use crate::address::ObjectAddress;
use crate::base::{paragraphs, shell_line};
use crate::commands::refactor::secret_attributes;
use crate::hcl::Expr;
use crate::json::Path;
use crate::migration::{Condition, Locator, Search, Structure};
use crate::model::{Declaration, InputUse, Intent, Verdict};
use crate::redact::{Change, KnownSecrets};

/// What one migration found in one instance, or in one group of resources.
#[derive(Default)]
pub struct Detected {
    pub matches: Vec<Match>,
    /// Why matches were dropped.
    pub ruled_out: Vec<(ObjectAddress, String)>,
    /// The instance's secrets, if anything matched.
    pub secrets: Option<KnownSecrets>,
}

/// One place at which a migration applies.
pub struct Match {
    pub address: ObjectAddress,
    /// The offset at which the instance starts in the state.
    pub offset: usize,
    pub declaration: Option<Declaration>,
    pub judgement: Judgement,
    /// Whether the match is only suspected, and its patch takes a secret to another owner or forgets it.
    pub moves_secret: bool,
    /// Why no patch helps in this case.
    pub advice: Option<String>,
    pub fix: ProposedFix,
    pub uses: Vec<InputUse>,
    pub next: String,
    pub commands: Vec<String>,
}

pub(super) fn detect(scope: &InstanceScope) -> Result<Detected> {
    let mut detected = Detected::default();
    let whole = scope.at(Path::default());
    let selected = whole.is_true(scope.migration.selector.when.as_ref())?;
    if selected == Ok(false) {
        return Ok(detected);
    }
    for rule in &scope.migration.rules {
        for (path, found) in locations(scope, rule) {
            let mut place = scope.at(path);
            place.found = found;
            place.uses.borrow_mut().extend(whole.uses.borrow().iter().cloned());
            let matched = place.is_true(rule.when.as_ref())?;
            if matched == Ok(false) {
                continue;
            }
            let mut fix = rule.repair.as_ref().map(|fix| ProposedFix::at(&place, fix)).transpose()?;
            // The schema no longer says whether these values are secret.
            if let (Locator::Search(Search::KeysOutsideSchema), Some(fix)) = (&rule.locator, &mut fix) {
                fix.changes = fix.changes.drain(..).map(Change::without_values).collect();
            }
            detected.add(&place, fix, selected.clone().and(matched).err())?;
        }
    }
    detected.ruled_out.dedup();
    detected.secrets = detected.matches.first().map(|_| scope.redactor().known_secrets().clone());
    let mut edited: Vec<&Path> =
        detected.matches.iter().flat_map(|m| &m.fix.edits).map(|edit| &edit.path).collect();
    edited.sort();
    if let Some(pair) = edited.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        bail!("two of its edits overlap at {}", scope.redactor().path(pair[0]));
    }
    Ok(detected)
}

impl Detected {
    /// Judges a match and adds it. `fix` is `None` for advice. `undecided` says why the match itself is not certain.
    pub(super) fn add(
        &mut self,
        place: &PathScope,
        fix: Option<ProposedFix>,
        undecided: Option<Undecided>,
    ) -> Result<()> {
        let InstanceScope { migration, draft, context, .. } = place.scope;
        // The value is as it should be already.
        if fix.as_ref().is_some_and(|fix| fix.changes.is_empty()) {
            return Ok(());
        }
        let advice = reasons(&answers(place, &migration.advice)?).next();
        let fix = if advice.is_none() { fix.unwrap_or_default() } else { ProposedFix::default() };
        let is_named = context.named.contains(&migration.about.id);
        let rule_outs = migration.rule_outs.iter().filter(|rule_out| !(is_named && rule_out.yields_to_name));
        let grounds = Grounds {
            rule_outs: answers(place, rule_outs)?,
            proofs: answers(place, &migration.proofs)?,
            provider: &draft.instance.provider().name,
            affected: migration.selector.versions.as_ref(),
            version: draft.evidence.provider_version(),
        };
        // The other conditions may fail on what is ruled out, so they are not asked.
        if let Some(because) = grounds.ruled_out() {
            self.ruled_out.push((draft.address.clone(), because));
            return Ok(());
        }
        let (unproven, doubts): (Vec<_>, Vec<_>) =
            migration.doubts.iter().partition(|doubt| doubt.yields_to_proof);
        let flags = doubts.iter().map(|doubt| doubt.yields_to_name);
        let undecided = undecided.map(|undecided| match undecided {
            Undecided::Input => "whether it matches depends on a variable that has no value".into(),
            Undecided::Evidence(reason) => reason,
        });
        let judgement = judge(&Facts {
            grounds,
            doubts: answers(place, doubts.iter().copied())?.into_iter().zip(flags).collect(),
            unproven: answers(place, unproven)?,
            holds: answers(place, &migration.holds)?,
            unknown_match: undecided.or(fix.doubt.clone()),
            unknown_value: fix.unknown.clone(),
            obstacle: fix.obstacle.clone(),
        });
        let (next, commands) = next_step(place)?;
        self.matches.push(Match {
            address: draft.address.clone(),
            offset: draft.instance.offset(),
            declaration: draft.declaration(),
            uses: place.uses.take(),
            moves_secret: judgement.verdict == Verdict::Suspected && moves_secret(place, &fix),
            judgement,
            advice,
            fix,
            next,
            commands,
        });
        Ok(())
    }
}

/// Whether an entry that holds a secret is forgotten, or gets another module, name or key. A new type alone leaves the
/// secret with its owner.
fn moves_secret(place: &PathScope, fix: &ProposedFix) -> bool {
    let InstanceScope { migration, draft, .. } = place.scope;
    let from = &draft.address.instance;
    let has_secret = || !from.resource.is_data && !place.scope.redactor().secret_attributes().is_empty();
    match &fix.intent {
        Some(Intent::Remove) => has_secret(),
        Some(Intent::Move { to, .. }) => {
            (to.key != from.key || to.resource.with_type(&from.resource.type_name) != from.resource)
                && has_secret()
        }
        Some(Intent::Shift { .. }) => {
            let mut siblings = draft.instance.resource.instances();
            has_secret() || siblings.any(|sibling| !secret_attributes(sibling).is_empty())
        }
        // A rename changes the address, whichever one the user will choose.
        None => migration.structure() == Some(Structure::Renames) && has_secret(),
        Some(_) => false,
    }
}

impl Match {
    /// The key that matches must share to make one finding. Findings are listed in its order.
    pub fn group_key(&self) -> impl Ord {
        let lacks_input = self.uses.iter().any(|used| !used.shown.supplied);
        (self.judgement.verdict, lacks_input, &self.judgement, &self.advice, &self.fix.outcome)
    }
}

fn answers<'c>(
    place: &PathScope,
    conditions: impl IntoIterator<Item = &'c Condition>,
) -> Result<Vec<Answer>> {
    let answer = |condition: &Condition| {
        Ok(match place.is_true(condition.when.as_ref())? {
            Ok(true) => Answer::Yes(paragraphs(&place.shown_text(&condition.because)?)),
            Err(Undecided::Evidence(reason)) => Answer::Unknown(reason),
            // The lack of an input is recorded, and keeps the patch back.
            Ok(false) | Err(Undecided::Input) => Answer::No,
        })
    };
    conditions.into_iter().map(answer).collect()
}

/// The migration's `next` and `commands` at one match.
fn next_step(place: &PathScope) -> Result<(String, Vec<String>)> {
    let migration = place.scope.migration;
    let (mut next, mut commands) = (paragraphs(&place.shown_text(&migration.next)?), Vec::new());
    for words in &migration.commands {
        match command(place, words)? {
            Some(command) => commands.push(command),
            None => next += " A command is left out, because a value from the state would read as an option.",
        }
    }
    Ok((next, commands))
}

/// The line of one command. `None` if a word would begin with a dash that the author did not write, which quoting
/// cannot defuse.
pub fn command(place: &PathScope, words: &[Expr]) -> Result<Option<String>> {
    let texts = words.iter().map(|word| place.shown_text(word)).collect::<Result<Vec<_>, _>>()?;
    let is_safe =
        words.iter().zip(&texts).all(|(word, text)| word.starts_with_literal() || !text.starts_with('-'));
    Ok(is_safe.then(|| shell_line(&texts)))
}
