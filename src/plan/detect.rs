//! Finding one migration's matches in one instance, and judging each.

use anyhow::{Result, bail};
use serde_json::Value;

use super::InputUse;
use super::findings::distinct;
use super::narrow::narrow;
use super::site::{Open, Site, Spot};
use crate::evidence::LOCK_FILE;
use crate::expr::Expr;
use crate::json::Path;
use crate::migration::{Condition, Repair, Rule};
use crate::report::{Change, KnownSecrets, Verdict};
use crate::state::{Action, Edit};
use crate::text::{paragraphs, shell_line};

#[derive(Default)]
pub struct Detected {
    pub matches: Vec<Match>,
    /// Why matches were dropped.
    pub ruled_out: Vec<String>,
    /// The instance's secrets, if anything matched.
    pub secrets: Option<KnownSecrets>,
}

pub struct Match {
    pub verdict: Verdict,
    pub because: String,
    pub held: Option<String>,
    pub repair: Repaired,
    pub uses: Vec<InputUse>,
    pub next: String,
    pub commands: Vec<String>,
}

#[derive(Default)]
pub struct Repaired {
    pub edits: Vec<Edit>,
    pub changes: Vec<Change>,
    /// The edits that write a secret.
    pub tainted: Vec<Path>,
    /// Why the evidence cannot tell the new value.
    unknown: Option<String>,
}

pub(super) fn detect(site: &Site) -> Result<Detected> {
    let mut detected = Detected::default();
    let selector_when = site.migration.selector.when.as_ref();
    let whole = site.at(Path::default());
    let selected = whole.holds(selector_when)?;
    if selected == Ok(false) {
        return Ok(detected);
    }
    for rule in &site.migration.rules {
        for path in
            rule.at.iter().flat_map(|at| at.locate(&site.subject.object.attributes, rule.allow_missing))
        {
            let spot = site.at(path);
            spot.uses.borrow_mut().extend(whole.uses.borrow().iter().cloned());
            match spot.holds(rule.when.as_ref())? {
                Ok(false) => {}
                matched => judge(spot, rule, selected.clone().and(matched).err(), &mut detected)?,
            }
        }
    }
    detected.ruled_out.dedup();
    detected.secrets = detected.matches.first().map(|_| site.veil().known_secrets().clone());
    let mut edited: Vec<&Path> =
        detected.matches.iter().flat_map(|m| &m.repair.edits).map(|edit| &edit.path).collect();
    edited.sort();
    if let Some(pair) = edited.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        bail!("two of its edits overlap at {}", site.veil().path(pair[0]));
    }
    Ok(detected)
}

/// `open` is set when the match itself depends on something that is missing.
fn judge(spot: Spot, rule: &Rule, open: Option<Open>, detected: &mut Detected) -> Result<()> {
    let Site { migration, subject, .. } = spot.site;
    let repair = match &rule.repair {
        None => Repaired::default(),
        Some(repair) => match repaired(&spot, repair)? {
            // The value is as it should be already.
            repair if repair.changes.is_empty() => return Ok(()),
            repair => repair,
        },
    };
    let mut doubts = Vec::new();
    let mut rule_outs = reasons(&spot, &migration.rule_outs, &mut doubts)?;
    let provider = &subject.instance.provider.name;
    let mut proofs = reasons(&spot, &migration.proofs, &mut Vec::new())?;
    match (&migration.selector.versions, subject.dossier.provider_version()) {
        (Some(affected), Some(version)) if affected.allows(version) => proofs.push(format!("{provider} {version} has this fault")),
        (Some(affected), Some(version)) => rule_outs.push(format!("{provider} {version} is outside {affected}")),
        (Some(_), None) if proofs.is_empty() => doubts.push(format!(
            "the provider version is unknown; give `--provider-version {provider}=VERSION`, or keep {LOCK_FILE} beside the state"
        )),
        _ => {}
    }
    if let Some(because) = rule_outs.into_iter().next() {
        detected.ruled_out.push(because);
        return Ok(());
    }
    let mut doubts = [reasons(&spot, &migration.doubts, &mut doubts)?, doubts].concat();
    doubts.extend(open.map(|open| match open {
        Open::Input => "whether it matches depends on a variable that has no value".into(),
        Open::Evidence(reason) => reason,
    }));
    doubts.extend(repair.unknown.clone());
    let mut undecided = Vec::from_iter(repair.unknown.clone());
    let held = [reasons(&spot, &migration.holds, &mut undecided)?, undecided].concat().into_iter().next();
    let mut next = paragraphs(&spot.shown_text(&migration.next)?);
    let mut commands = Vec::new();
    for words in &migration.commands {
        match command(&spot, words)? {
            Some(command) => commands.push(command),
            None => next
                .push_str(" A command is left out, because a value from the state would read as an option."),
        }
    }
    detected.matches.push(Match {
        verdict: if doubts.is_empty() { Verdict::Confirmed } else { Verdict::Suspected },
        because: match doubts.is_empty() {
            true => proofs.into_iter().next().unwrap_or("the state itself shows the fault".into()),
            false => distinct(doubts.into_iter()).join(". Also, "),
        },
        held,
        uses: spot.uses.take(),
        repair,
        next,
        commands,
    });
    Ok(())
}

/// The reasons of the conditions that hold. Why the evidence cannot decide others is added to `undecided`.
fn reasons(spot: &Spot, conditions: &[Condition], undecided: &mut Vec<String>) -> Result<Vec<String>> {
    let mut reasons = Vec::new();
    for condition in conditions {
        match spot.holds(condition.when.as_ref())? {
            Ok(true) => reasons.push(paragraphs(&spot.shown_text(&condition.because)?)),
            Err(Open::Evidence(reason)) => undecided.push(reason),
            // The lack of an input is recorded, and keeps the patch back.
            Ok(false) | Err(Open::Input) => {}
        }
    }
    Ok(reasons)
}

/// `None` if a word would begin with a dash that the author did not write. Quoting cannot defuse that.
fn command(spot: &Spot, words: &[Expr]) -> Result<Option<String>> {
    let texts = words.iter().map(|word| spot.shown_text(word)).collect::<Result<Vec<_>, _>>()?;
    let is_safe =
        words.iter().zip(&texts).all(|(word, text)| word.starts_with_literal() || !text.starts_with('-'));
    Ok(is_safe.then(|| shell_line(&texts)))
}

fn repaired(spot: &Spot, repair: &Repair) -> Result<Repaired> {
    let Spot { site, path, .. } = spot;
    let old = path.get(&site.subject.object.attributes);
    let only = |action| vec![Edit { path: path.clone(), action }];
    let mut result = Repaired::default();
    match repair {
        Repair::Remove if old.is_none() => {}
        Repair::Remove => {
            result.changes.push(site.veil().removal(path));
            result.edits = only(Action::Remove);
        }
        Repair::Rekey => {
            result.changes.extend(
                site.subject.object.rekeyed(path).into_iter().map(|(from, to)| Change::rekey(path, from, to)),
            );
            result.edits = only(Action::Rekey);
        }
        Repair::Set(expr) => match spot.value(expr)? {
            Err(open) => {
                result.changes.push(site.veil().pending(path));
                result.unknown = if let Open::Evidence(reason) = open { Some(reason) } else { None };
            }
            Ok(new) => {
                result.edits = narrow(path, old, &new, site.subject.object.is_flat());
                if !result.edits.is_empty() {
                    describe_set(spot, spot.value_without_secrets(expr), &mut result);
                }
            }
        },
    }
    Ok(result)
}

/// A new value is secret if it comes out differently when the secrets are masked first.
fn describe_set(spot: &Spot, without_secrets: Option<Value>, result: &mut Repaired) {
    let veil = spot.site.veil();
    for edit in &result.edits {
        let Action::Set(value) = &edit.action else {
            result.changes.push(veil.removal(&edit.path));
            continue;
        };
        let within = Path(edit.path.0[spot.path.0.len()..].to_vec());
        let is_tainted = without_secrets.as_ref().and_then(|plain| within.get(plain)) != Some(value);
        result.tainted.extend(is_tainted.then(|| edit.path.clone()));
        result.changes.push(veil.change(&edit.path, value, is_tainted));
    }
}
