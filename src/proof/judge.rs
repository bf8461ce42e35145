//! The one judge of a patch by real plans. `doctor` leaves out the findings that it rejects, and any other command
//! writes nothing.

use std::collections::HashMap;

use super::doubts::Difference;
use super::edits::Edited;
use super::intents::Intents;
use super::outcome::diffs;
use super::plan_pair::PlanPair;
use super::{Trial, shown_error};
use crate::address::{InstanceAddress, without_keys};
use crate::evidence::ResourceChange;
use crate::model::{Diff, Effect, Finding, Intent, Proof, Verdict};
use crate::redact::{KnownSecrets, strings_in};
use crate::state::State;

/// A reason why findings must not be written.
pub struct Rejection {
    /// The positions of the findings that are most likely behind it.
    pub culprits: Vec<usize>,
    pub ground: Ground,
    /// The reason, as a clause. The keys of its addresses are not masked.
    pub why: String,
}

/// The kinds of [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {
    /// The plans show that the patch does harm, or does not help.
    Disproved,
    /// The plans do not get to the patched object.
    Unproven,
    /// The plan fails just as it does without the patch.
    NoProgress,
    /// The private copy does not plan as the user's directory does.
    CopyDiffers,
}

/// What speaks against the patch of `findings`, which gives `state`. `secrets` is asked only if an error is quoted.
pub fn judge_patch(
    findings: &[Finding],
    trial: &Trial,
    state: &State,
    secrets: &dyn Fn() -> KnownSecrets,
) -> Vec<Rejection> {
    let edits = Edited::all(findings);
    if edits.is_empty() {
        return Vec::new();
    }
    let dependencies = state.instances().map(|(_, instance)| {
        (instance.address().instance, instance.dependencies().map(|(_, name)| without_keys(&name)).collect())
    });
    let judge = Judge { findings, edits, trial, dependencies: dependencies.collect(), secrets };
    // Only the first step that rejects anything counts, since its causes may keep the plan from the rest.
    let steps = [Judge::doubts_of_copy, Judge::lack_of_progress, Judge::harms, Judge::each_finding];
    steps.iter().map(|step| step(&judge)).find(|rejections| !rejections.is_empty()).unwrap_or_default()
}

/// The findings of a patch, with its plans.
struct Judge<'j> {
    findings: &'j [Finding],
    edits: Vec<Edited<'j>>,
    trial: &'j Trial,
    /// The names of the resources on which each instance of the patched state depends.
    dependencies: HashMap<InstanceAddress, Vec<String>>,
    secrets: &'j dyn Fn() -> KnownSecrets,
}

fn rejection<'e>(
    culprits: impl IntoIterator<Item = &'e Edited<'e>>,
    ground: Ground,
    why: String,
) -> Rejection {
    Rejection { culprits: culprits.into_iter().map(|edited| edited.position).collect(), ground, why }
}

impl<'j> Judge<'j> {
    fn at(&self, address: &InstanceAddress) -> Vec<&Edited<'j>> {
        self.edits.iter().filter(|edited| edited.concerns(address)).collect()
    }

    /// The findings that change a value of something on which the instance depends.
    fn upstream_of(&self, address: &InstanceAddress) -> Vec<&Edited<'j>> {
        let names = self.dependencies.get(address).map_or(&[][..], Vec::as_slice);
        let is_upstream = |edited: &&Edited| {
            edited.finding.changes_values()
                && names.contains(&edited.after.instance.resource.in_configuration())
        };
        self.edits.iter().filter(is_upstream).collect()
    }

    /// The findings that are most likely behind something at this address, or at none.
    fn culprits(&self, address: Option<&InstanceAddress>) -> Vec<&Edited<'j>> {
        let mut near = address.into_iter().flat_map(|address| [self.at(address), self.upstream_of(address)]);
        let mut culprits = near.find(|near| !near.is_empty()).unwrap_or_else(|| self.edits.iter().collect());
        if culprits.iter().any(|edited| edited.rests_on_plans()) {
            culprits.retain(|edited| edited.rests_on_plans());
        }
        culprits
    }

    /// Whether the patch may cause this replacement. A confirmed one can only at a value that it changes, and a mere
    /// conversion changes none.
    fn may_cause(&self, planned: &ResourceChange) -> bool {
        let (address, causes) = (&planned.address.instance, planned.change.replace_paths());
        let is_at_cause = |finding: &Finding| {
            let mut paths = finding.expectations.iter().map(|edit| &edit.path);
            !finding.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.is_conversion)
                && paths.any(|path| causes.iter().any(|cause| cause.overlaps(path)))
        };
        self.at(address).into_iter().any(|edited| edited.rests_on_plans() || is_at_cause(edited.finding))
            || self.upstream_of(address).into_iter().any(Edited::rests_on_plans)
    }

    fn doubts_of_copy(&self) -> Vec<Rejection> {
        let doubts = &self.trial.patched.doubts;
        if let Some(error) = doubts.errors.first() {
            let place = error.place.as_ref().map(|place| format!(", in {place}")).unwrap_or_default();
            let why = format!(
                "the private copy, in which a patch is tried, does not plan as your directory does. Even without the \
                 patch, only one of the two has the error \"{}\"{place}",
                shown_error(error, &(self.secrets)())
            );
            return vec![rejection(&self.edits, Ground::CopyDiffers, why)];
        }
        let doubted = doubts.addresses().map(|address| {
            let culprits = match doubts.differing.get(address) {
                Some(Difference::Actions) => self.culprits(Some(address)),
                Some(Difference::Values) => [self.at(address), self.upstream_of(address)].concat(),
                Some(Difference::None) | None => self.at(address),
            };
            let why = format!(
                "the private copy, in which a patch is tried, does not plan {address} as your directory does. One of its \
                 values may come from the directory's absolute path, or from a file that the copy lacks"
            );
            rejection(culprits, Ground::CopyDiffers, why)
        });
        doubted.filter(|rejection| !rejection.culprits.is_empty()).collect()
    }

    fn lack_of_progress(&self) -> Vec<Rejection> {
        let is_stuck = |pair: PlanPair| {
            !pair.patched.errors.is_empty()
                && pair.removed_errors(self.findings).is_empty()
                && pair.new_errors(self.findings).is_empty()
        };
        let why = "the plan has the same errors with and without the patch";
        let are_all_stuck = self.trial.pairs().all(is_stuck);
        Vec::from_iter(are_all_stuck.then(|| rejection(&self.edits, Ground::NoProgress, why.into())))
    }

    fn harms(&self) -> Vec<Rejection> {
        let mut found = self.wrong_choices();
        // Where one plan of the current state fails, the other one is the best that there is to compare with.
        let fallback = self.trial.pairs().map(|pair| pair.current).find(|current| current.errors.is_empty());
        for pair in self.trial.pairs() {
            for error in pair.new_errors(self.findings) {
                let place =
                    error.address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
                let error_text = shown_error(error, &(self.secrets)());
                let why = format!("with the patch, the plan fails{place}: {error_text}");
                found.push(rejection(self.culprits(error.address.as_ref()), Ground::Disproved, why));
            }
            let current =
                if pair.current.errors.is_empty() { pair.current } else { fallback.unwrap_or(pair.current) };
            let compared = PlanPair { current, ..pair };
            for harm in compared.harms(self.findings, &|planned| self.may_cause(planned)) {
                let why = format!("with the patch, {}", harm.text);
                found.push(rejection(self.culprits(Some(&harm.address)), Ground::Disproved, why));
            }
        }
        found
    }

    /// The moves for which the user chose the wrong one of several objects that look alike. Either plans cleanly itself,
    /// but what refers to it has stored the values of the right one, and so gets a change that it did not have.
    fn wrong_choices(&self) -> Vec<Rejection> {
        let is_chosen = |edited: &&Edited| {
            !edited.moved_to.is_empty() && edited.finding.inputs.iter().any(|input| !input.choices.is_empty())
        };
        let chosen = Vec::from_iter(self.edits.iter().filter(is_chosen));
        let Some((current, patched)) = self.trial.current.whole().zip(self.trial.patched.whole()) else {
            return Vec::new();
        };
        if chosen.is_empty() {
            return Vec::new();
        }
        let mut found = Vec::new();
        let is_untouched = |planned: &&ResourceChange| self.at(&planned.address.instance).is_empty();
        for planned in patched.plan.changes.iter().filter(is_untouched) {
            let Some(earlier) = current.plan.change(&planned.origin) else { continue };
            let (known, changed) = (earlier.change.changed_attributes(), planned.change.changed_attributes());
            let Some(name) = changed.into_iter().find(|name| !known.contains(name)) else { continue };
            let [old, new] =
                [&planned.change.before, &planned.change.after].map(|values| values[name].to_string());
            let is_source = |edited: &&&Edited| {
                let Some(moved) = current.plan.change(&edited.before) else { return false };
                let mut values = strings_in(&moved.change.before).into_iter();
                values.any(|value| value.len() > 3 && new.contains(&value) && !old.contains(&value))
            };
            let sources = Vec::from_iter(chosen.iter().filter(is_source).copied());
            let why = format!(
                "with the patch, {} gets another {name}, so it used another object than the one that is moved there",
                planned.address
            );
            let culprits = if sources.is_empty() { chosen.clone() } else { sources };
            found.push(rejection(culprits, Ground::Disproved, why));
        }
        found
    }

    fn each_finding(&self) -> Vec<Rejection> {
        let intents = Intents::of(self.findings);
        let unseen = intents.filled().filter(|address| !self.is_seen(address)).map(|address| {
            let culprits = self.at(address).into_iter().filter(|edited| self.must_be_seen(edited));
            rejection(culprits, Ground::Unproven, self.why_unseen(address))
        });
        let doubted = self.edits.iter().filter_map(|edited| {
            let (ground, why) = self.doubt(edited)?;
            Some(rejection([edited], ground, why))
        });
        doubted.chain(unseen).filter(|rejection| !rejection.culprits.is_empty()).collect()
    }

    fn is_seen(&self, address: &InstanceAddress) -> bool {
        self.trial.pairs().any(|pair| pair.patched.reaches(address))
    }

    /// Whether a plan must get to a finding's object. A confirmed finding may go ahead in a plan that still fails
    /// elsewhere, since the next repair needs it.
    fn must_be_seen(&self, edited: &Edited) -> bool {
        let has_ended_error = self.trial.pairs().any(|pair| pair.ends_error_at(&edited.before.instance));
        self.trial.patched.errors.is_empty()
            || edited.finding.verdict() == Verdict::Suspected
            || (edited.rests_on_plans() && !has_ended_error)
    }

    fn why_unseen(&self, address: &InstanceAddress) -> String {
        if self.trial.patched.errors.is_empty() {
            format!("the plan leaves {address} out")
        } else {
            format!("with the patch, the plan fails before it is done with {address}")
        }
    }

    /// Why a patch that does no harm that we can see is still not shown to be safe, or to help.
    fn doubt(&self, edited: &Edited) -> Option<(Ground, String)> {
        let (finding, address) = (edited.finding, &edited.after);
        if let Some(name) = finding.output() {
            let is_changed =
                self.trial.patched.whole()?.plan.changed_outputs.iter().any(|other| other == name);
            let why =
                format!("with the patch, the plan changes {address}, so the configuration has it otherwise");
            return (is_changed && finding.intent != Some(Intent::Remove))
                .then_some((Ground::Disproved, why));
        }
        let is_settled =
            |to: &InstanceAddress| self.is_seen(to) && !self.trial.patched.failing().contains(to);
        let is_retyped =
            |to: &&InstanceAddress| to.resource.type_name != finding.address.instance.resource.type_name;
        if let Some(to) = edited.moved_to.iter().filter(is_retyped).find(|to| !is_settled(to)) {
            let why = format!("under its new type, the plan fails before it is done with {to}");
            return Some((Ground::Unproven, why));
        }
        let needs_plan = finding.changes_values() && address.deposed.is_none() && edited.moved_to.is_empty();
        if needs_plan && !self.is_seen(&address.instance) && self.must_be_seen(edited) {
            return Some((Ground::Unproven, self.why_unseen(&address.instance)));
        }
        if self.trial.pairs().any(|pair| pair.has_new_cause(edited)) {
            let why = format!("with the patch, the plan has one more cause to replace {address}");
            return Some((Ground::Disproved, why));
        }
        if let Some(why) = self.why_useless(edited) {
            return Some((Ground::Disproved, why));
        }
        if finding.proof() == Proof::Pending && !self.trial.refreshed().proves(edited) {
            let why = format!("the plans do not show that {} helps {address}", finding.origin.name());
            return Some((Ground::Unproven, why));
        }
        None
    }

    /// Why the plans show that the new values are not the right ones, if they do.
    fn why_useless(&self, edited: &Edited) -> Option<String> {
        let (finding, address, [without_refresh, after_refresh]) =
            (edited.finding, &edited.after, diffs(edited, self.trial));
        let is_confirmed = finding.verdict() == Verdict::Confirmed;
        // What made the plan fail may have hidden a change that the user wants.
        let has_let_plan_begin = self.trial.current.whole().is_none()
            && !self.trial.refreshed().removed_errors(self.findings).is_empty();
        // Such a migration says that the refresh undoes it, and is meant for plans without one.
        let is_until_refresh =
            finding.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.effect == Effect::UntilRefresh);
        let diff = match after_refresh {
            _ if is_confirmed && has_let_plan_begin => return None,
            _ if is_until_refresh && (is_confirmed || without_refresh <= Diff::Gone) => without_refresh,
            Diff::Unknown => without_refresh,
            diff => diff,
        };
        match diff {
            Diff::None | Diff::Gone | Diff::Unknown => None,
            Diff::Returns => Some(format!("the refresh undoes the patch of {address}, so it does not help")),
            Diff::Remains => Some(format!(
                "with the patch, {address} still has a diff at the patched value, so it does not help"
            )),
            Diff::New => {
                Some(format!("with the patch, {address} has a diff at the patched value, where it had none"))
            }
        }
    }
}
