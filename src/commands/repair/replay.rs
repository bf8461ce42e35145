//! Saving the findings of migrations in a saved plan, and patching exactly those again.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::{APPLY, Decision, Inputs, MigrationProposer, Policy, ReviewedProposer, Reviewer};
use crate::address::AddressPattern;
use crate::base::distinct;
use crate::commands::saved_plan::ReviewedEdits;
use crate::commands::{Replayable, Request, request_of};
use crate::history::{SavedMigration, SavedPlan};
use crate::migration::Migration;
use crate::model::{Consent, Finding, InputUse, NotPatched, NotPatchedReason, Proposal, missing_inputs};
use crate::redact::Change;
use crate::run::{ChangeSet, Loaded, RunOptions};

impl Replayable for MigrationProposer<'_> {
    fn request(&self, _: &ChangeSet) -> Result<Request> {
        Ok(Request::of(APPLY).with("target", self.targets.iter().map(|target| &target.text)))
    }

    fn save(&self, changes: &ChangeSet, plan: &mut SavedPlan) {
        // A variable that feeds a masked value is a secret, whatever its migration says.
        let masked = changes.findings().filter(|finding| finding.changes.iter().any(Change::has_secret));
        let withheld = HashSet::<&String>::from_iter(
            masked.flat_map(|finding| &finding.inputs).map(|input| &input.name),
        );
        let chosen = changes.states.iter().flat_map(|state| state.proposal.chosen());
        let used = chosen.flat_map(|finding| &finding.inputs);
        let needed = used.map(|input| &input.name).filter(|name| !withheld.contains(name));
        plan.variables = self.inputs.without_secrets(&distinct(needed.map(String::as_str)));
        plan.now = self.now;
        plan.migration_folders.clone_from(&self.project.migration_folders);
    }

    /// Fails unless each migration is the one that was reviewed.
    fn restore(&mut self, plan: &SavedPlan, _: &RunOptions) -> Result<()> {
        let catalogue = &self.project.catalogue;
        let loaded = |id: &str| catalogue.migrations.iter().find(|migration| migration.about.id == id);
        self.named = distinct(plan.edits().map(|edit| edit.migration.clone()));
        for saved in plan.migrations.iter().filter(|saved| self.named.contains(&saved.id)) {
            let SavedMigration { id, revision, sha256 } = saved;
            let Some(Migration { about, is_built_in, .. }) = loaded(id) else {
                bail!(
                    "the plan uses migration {id}, which is not loaded; give its directory with --migrations"
                );
            };
            // A test holds the revision of a built-in migration to its logic, so only its wording can have changed.
            ensure!(
                *saved == about.into() || (*is_built_in && *revision == about.revision),
                "migration {id} has changed since the plan: it was revision {revision} ({sha256:.12}), and \
                 is revision {} ({:.12}). Plan again",
                about.revision,
                about.sha256
            );
        }
        self.targets =
            request_of(&plan.request)?.values("target").into_iter().map(AddressPattern::new).collect();
        // The storage is checked as it is now, since older saved plans do not say which storage checks ran.
        self.checks = catalogue.choose(&self.consent.migrations, self.skip, !self.targets.is_empty())?;
        self.checks.migrations = plan.migrations.iter().filter_map(|saved| loaded(&saved.id)).collect();
        self.now = plan.now;
        self.inputs.fill_in(&plan.variables);
        Ok(())
    }

    fn propose_again(&self, loaded: &mut Loaded, reviewed: &ReviewedEdits) -> Result<Proposal> {
        self.propose_with(loaded, &mut SavedChoices { reviewed, policy: self.policy() })
    }

    fn check_again(&self, changes: &mut ChangeSet) -> Result<()> {
        self.warn_of_missing_evidence(changes);
        self.inputs.check_single_values(changes.input_uses())
    }
}

/// The [`Reviewer`] that patches what the saved plan has for one state, and nothing else.
struct SavedChoices<'a> {
    reviewed: &'a ReviewedEdits<'a>,
    policy: Policy<'a>,
}

impl Reviewer for SavedChoices<'_> {
    fn inputs(&self) -> &Inputs {
        self.policy.inputs
    }

    fn consent(&self) -> &Consent {
        self.policy.consent
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        if !self.reviewed.covers(finding) {
            let why = NotPatched::new(NotPatchedReason::Declined, "it is not in the saved plan");
            return Ok(Decision::Leave(why));
        }
        Ok(Decision::unless_missing(missing_inputs(&finding.inputs)))
    }
}
