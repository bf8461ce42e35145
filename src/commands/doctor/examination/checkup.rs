//! What `doctor` says of the plan beyond its findings, and trying the commands that it offers for a loss.

use std::cell::LazyCell;

use anyhow::Result;

use super::errors::ErrorExplainer;
use super::{Attempt, Blocked, Examination, LogExplainer};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::{distinct, some_of};
use crate::commands::Request;
use crate::commands::doctor::LossExplainer;
use crate::commands::doctor::logic::{Explained, Remedy, from_their_roots};
use crate::commands::doctor::sources::Sources;
use crate::commands::refactor::{Action, MV, Step, Subject, between, propose_actions};
use crate::commands::request::by_directory;
use crate::evidence::{PlanJson, ResourceChange};
use crate::json::Path;
use crate::model::{Checkup, Finding, Intent, Loss, LossAction};
use crate::proof::PlanResult;
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::terraform::Import;

/// Whether a plan in the copy has an error or a change of which the user's own plan tells nothing.
fn goes_beyond(planned: &PlanResult, user_plan: &PlanResult) -> bool {
    let is_unchecked =
        |change: &ResourceChange| change.is_pending() && user_plan.stops_before(&change.origin.instance);
    planned.errors.iter().any(|error| !user_plan.has_error(error))
        || planned.believed().is_some_and(|plan| plan.changes.iter().any(is_unchecked))
}

impl Examination<'_, '_> {
    pub(super) fn checkup(&self, original: &State, attempt: &Attempt, blocked: &Blocked) -> Result<Checkup> {
        let Attempt { proposal, trial, text, learnt } = attempt;
        let (state, user_plan) = (State::parse(text)?, self.prover.users_plan()?);
        let needs_init = user_plan.as_ref().is_some_and(|user_plan| user_plan.asks_for_init());
        let errors = if trial.current.errors.is_empty() && !needs_init {
            Vec::new()
        } else {
            let explainer = ErrorExplainer {
                examination: self,
                state: &state,
                secrets: self.secrets(original),
                blocked,
                culprits: &learnt.culprits,
            };
            let uninitialised = if needs_init { user_plan.as_deref() } else { None };
            explainer.explain(uninitialised, trial, &proposal.findings)?
        };
        let mut unchecked = learnt.unchecked.clone();
        if !trial.patched.errors.is_empty() && trial.patched.as_evidence().is_none() {
            unchecked.push("renames and replacements, which need a plan without errors".into());
        }
        let is_unchecked =
            user_plan.as_deref().is_some_and(|user_plan| goes_beyond(&trial.patched, user_plan));
        if is_unchecked {
            let what = "whether your own plan does the same as that of the private copy. Yours has failed before it got \
                        that far, so run doctor again after the repair";
            unchecked.push(what.into());
        }
        if let Some(obstacle) = self.maker.obstacle {
            unchecked.push(format!(
                "your own plan, since {obstacle}. The plans here ran in a private copy of the directory"
            ));
        }
        if !trial.patched.doubts.unsteady.is_empty() {
            let addresses = some_of(trial.patched.doubts.unsteady.iter().map(InstanceAddress::to_string));
            unchecked.push(KnownSecrets::of(original).mask_keys(&format!(
                "what the plan does to {addresses}. Your own plan does not tell, and in the private copy it differs from \
                 one path of the directory to the next"
            )));
        }
        let mut losses = self.losses(original, &state, attempt)?;
        self.add_what_was_learnt(&mut losses, attempt, original);
        self.point_to_heirs(&mut losses, &state);
        let log = self.sources.log.map(|log| {
            LogExplainer {
                log,
                state: original,
                findings: &proposal.findings,
                today: Some((&trial.current, &errors)),
                has_missing: !learnt.not_imported.is_empty() || !learnt.creations.is_empty(),
                secrets: &self.secrets(original),
                command: self.command,
            }
            .explain()
        });
        let mut current = user_plan.as_ref().unwrap_or(&trial.current).standing();
        let mut patched = (!proposal.patch.is_empty()).then(|| trial.patched.standing());
        let last = patched.as_mut().unwrap_or(&mut current);
        let awaited = proposal
            .findings
            .iter()
            .filter(|finding| finding.intent == Some(Intent::Enter) && !finding.is_in_patch());
        let again =
            losses.iter().filter(|loss| loss.action == LossAction::Create).map(|loss| loss.address.clone());
        last.created_again =
            distinct(again.chain(awaited.map(Finding::masked_address))).len().min(last.created);
        let program = self.maker.runner.name();
        Ok(Checkup {
            program,
            current: Some(current),
            patched,
            needs_init,
            is_unchecked,
            errors,
            losses: from_their_roots(losses),
            unchecked,
            not_imported: learnt.not_imported.clone(),
            log: log.unwrap_or_default(),
            ..Checkup::default()
        })
    }

    /// Offers the move for each object that is destroyed here, and that a directory upstream declares and lacks.
    fn point_to_heirs(&self, losses: &mut [Loss], state: &State) {
        let Sources { handle, options, .. } = *self.sources;
        let heirs = LazyCell::new(|| self.sources.upstreams().heirs(state));
        for loss in losses
            .iter_mut()
            .filter(|loss| loss.action == LossAction::Destroy && loss.address.deposed.is_none())
        {
            // An address with a secret key is masked by now, and so has no heir.
            let resource = &loss.address.instance.resource;
            let Some(heir) = heirs.get(resource) else { continue };
            let request = between(Request::new(MV, [resource, resource]), &by_directory(handle), Some(heir));
            loss.next = format!(
                "{} declares it, and does not have it yet. If you are splitting this state, move it:",
                heir.location()
            );
            loss.commands = vec![request.with_run_flags(handle, options).line()];
        }
    }

    fn add_what_was_learnt(
        &self,
        losses: &mut Vec<Loss>,
        Attempt { learnt, proposal, .. }: &Attempt,
        original: &State,
    ) {
        let has_finding =
            |address: &ObjectAddress| proposal.findings.iter().any(|finding| finding.address == *address);
        for loss in losses.iter_mut().filter(|loss| !has_finding(&loss.address)) {
            if let Some(sentence) = learnt.nearest.get(&loss.address) {
                loss.why += &format!(" {}", KnownSecrets::of(original).mask_keys(sentence));
            }
        }
        let is_found = |loss: &&Loss| learnt.leads.iter().any(|lead| lead.address == loss.address);
        for creation in learnt.creations.iter().filter(|loss| !is_found(loss)) {
            losses.retain(|loss| loss.address != creation.address);
            losses.push(creation.clone());
        }
    }

    /// The state with the objects that `import` blocks bring only for the plan to replace them, if there are any.
    fn with_replaced_imports(&self, state: &State, plan: &PlanJson) -> Result<Option<String>> {
        let imports = Vec::from_iter(
            plan.changes.iter().filter(|each| each.is_replaced_import()).map(Import::declared),
        );
        if imports.is_empty() {
            return Ok(None);
        }
        let (action, subject) =
            (Action::Import(imports), Subject { state, evidence: self.context.evidence, location: "" });
        let Ok(outcome) = propose_actions(&[subject], &[Step::alone(&action)], self.maker) else {
            return Ok(None);
        };
        Ok(Some(outcome.proposals[0].patch.result(state.text.as_bytes())?.into_owned()))
    }

    /// The objects that the last plan replaces or destroys. A command stays only if a plan shows that it keeps the object.
    fn losses(&self, original: &State, state: &State, attempt: &Attempt) -> Result<Vec<Loss>> {
        let Attempt { proposal, trial, .. } = attempt;
        let Some(plan) = trial.patched.believed() else { return Ok(Vec::new()) };
        let (user_plan, with_imports) =
            (self.prover.users_plan()?, self.with_replaced_imports(state, &plan)?);
        let with_imports = with_imports.as_deref().map(State::parse).transpose()?;
        let state = with_imports.as_ref().unwrap_or(state);
        let upstream = LazyCell::new(|| self.sources.upstreams().outputs(state, &plan));
        let explainer = LossExplainer {
            upstream: &|| &upstream,
            is_checked: &|address| {
                !user_plan.as_ref().is_some_and(|user_plan| user_plan.stops_before(address))
            },
            state,
            evidence: &self.evidence_with(trial.patched.as_evidence(), &trial.patched)?,
            plan: &plan,
            command: self.command,
            now: self.context.now,
            is_terraform: self.maker.runner.is_terraform(),
        };
        let left = Vec::from_iter(proposal.findings.iter().filter(|finding| !finding.is_in_patch()));
        let Explained { mut losses, remedies, remedied_state } =
            explainer.explain(&left, &|| KnownSecrets::of(original))?;
        let Some(text) = remedied_state else { return Ok(losses) };
        let remedied =
            self.prover.trial(&text, "the state after the commands that might be offered")?.patched;
        for remedy in &remedies {
            if let Some(why) = why_it_fails(remedy, &plan, &remedied) {
                let loss = &mut losses[remedy.loss];
                (loss.next, loss.commands) = (why.into(), Vec::new());
            }
        }
        Ok(losses)
    }
}

/// The text that replaces a command, unless the `remedied` plan keeps the object that `plan` replaces.
fn why_it_fails(remedy: &Remedy, plan: &PlanJson, remedied: &PlanResult) -> Option<&'static str> {
    let Remedy { address, paths, .. } = remedy;
    let earlier = plan.change(address)?;
    if !remedied.doubts.errors.is_empty() || remedied.doubts.covers(&earlier.address.instance) {
        return Some(
            "No edit is offered, because none can be tried: the private copy does not plan this object as your directory \
             does. One of its values may come from the directory's absolute path, or from a file that the copy lacks.",
        );
    }
    let Some(planned) = remedied.summary.as_ref().and_then(|summary| summary.plan.change(address)) else {
        return Some(
            "No edit is offered. One was tried in a private copy, and the plan then failed before it was done with this object.",
        );
    };
    if planned.change.keeps_object() {
        return None;
    }
    let is_undone = |path: &Path| {
        let [old, new] = [&earlier.change.before, &earlier.change.after].map(|values| path.get(values));
        old != new && path.get(&planned.change.before) == old
    };
    Some(if paths.iter().any(is_undone) {
        "No edit of the state helps: the refresh reads the old value from the real object again. To keep the object, \
         change the configuration back to that value, or list it in `ignore_changes`."
    } else if paths.is_empty() {
        "`untaint` would not keep it. That was tried in a private copy, and the plan still makes it anew for another reason."
    } else {
        "`adopt` would not keep it. That was tried in a private copy, and the plan still makes it anew. To keep the \
         object, change the configuration."
    })
}
