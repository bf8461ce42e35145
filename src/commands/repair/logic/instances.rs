//! The stage in which each instance passes through the migrations that take it.

use std::cell::Cell;

use anyhow::{Context as _, Result, ensure};
use foldhash::HashSet;

use super::MigrationRunner;
use super::candidates::{Candidates, Screen, candidates_in};
use super::detect::{Detected, detect};
use super::prefilter::may_match;
use super::scope::InstanceScope;
use crate::base::by_halves;
use crate::commands::edit::InstanceDraft;
use crate::evidence::Need;
use crate::json::Path;
use crate::migration::Migration;
use crate::model::{Finding, NeedsEvidence};
use crate::state::{Draft, Instance};

impl<'a> MigrationRunner<'a> {
    pub fn instances(&mut self, migrations: &[&Migration]) -> Result<Draft> {
        let (mut edited, state) = (Draft::default(), self.state);
        // Terraform's plan has another object at an address to which one has just moved.
        let moves =
            self.proposal.findings.iter().filter(|finding| finding.is_in_patch()).flat_map(Finding::moves);
        let moved_in = HashSet::from_iter(moves.map(|(_, to)| to.clone()));
        let needs_plan = |migration: &&Migration| {
            migration.requirement.as_ref().is_some_and(|needs| needs.need == Need::Plan)
        };
        let can_run = |migration: &&Migration| {
            self.context.missing_evidence(migration).is_none()
                || migration.requirement.as_ref().is_some_and(|needs| needs.when.is_some())
        };
        let runnable = migrations.iter().copied().filter(can_run);
        let screens = Vec::from_iter(runnable.map(|migration| Screen::of(migration, self.context)));
        let candidates = by_halves(&state.resources, |resources| candidates_in(resources, &screens));
        for ((number, resource), candidates) in state.resources.iter().enumerate().zip(candidates) {
            let Some(Candidates { taken, possible }) = candidates else { continue };
            for (instance, possible) in resource.instances().zip(possible.chunks(taken.len())) {
                let is_moved_in = !moved_in.is_empty() && moved_in.contains(&instance.address().instance);
                let taken = (taken.iter().copied().zip(possible.iter().copied()))
                    .filter(|(screen, _)| !(is_moved_in && needs_plan(&screen.migration)));
                if let Some(text) =
                    self.instance(instance, taken).with_context(|| instance.address().to_string())?
                {
                    edited.replace_instance(number, instance, &text);
                }
            }
        }
        Ok(edited)
    }

    /// The instance's text after all migrations, if they changed it. The instance is decoded only once one may match.
    fn instance<'m>(
        &mut self,
        instance: Instance<'a>,
        screens: impl Iterator<Item = (Screen<'m>, bool)>,
    ) -> Result<Option<String>> {
        let (mut decoded, mut is_edited) = (None, false);
        for (Screen { migration, missing, condition }, is_possible) in screens {
            if !(is_edited || (is_possible && may_match(condition, instance, self.context)))
                || !migration.selector.takes_provider(instance.provider())
                || !self.takes_address(migration, || instance.address())
            {
                continue;
            }
            let draft = match &mut decoded {
                Some(draft) => draft,
                None => decoded.insert(self.decoded(instance)?),
            };
            let in_migration = || format!("migration {}", migration.about.id);
            let Some(need) = missing else {
                is_edited |= self.migrate(migration, draft).with_context(in_migration)?;
                continue;
            };
            let scope = InstanceScope::new(migration, draft, self.context, self.reviewer.inputs());
            let has_symptom =
                scope.at(Path::default()).is_true(condition).with_context(in_migration)? == Ok(true);
            if has_symptom && self.ignore(migration, &draft.address).is_none() {
                let address = self.secrets().mask_address(&draft.address);
                let migration = migration.about.id.clone();
                self.proposal.needs_evidence.push(NeedsEvidence { migration, need, address });
            }
        }
        Ok(if is_edited { decoded.map(|draft| draft.object.text) } else { None })
    }

    fn detect(&self, migration: &Migration, draft: &InstanceDraft) -> Result<Detected> {
        detect(&InstanceScope::new(migration, draft, self.context, self.reviewer.inputs()))
    }

    /// Runs one migration on an instance, and tells whether that changed it.
    fn migrate(&mut self, migration: &Migration, draft: &mut InstanceDraft) -> Result<bool> {
        let (tried, tries) = (Cell::new(None), Cell::new(0));
        let reviewed = self.review(
            migration,
            |this| this.detect(migration, draft),
            |candidate| {
                tries.update(|tries| tries + 1);
                draft.edited(&candidate.fix.edits).map(|object| tried.set(Some(object)))
            },
        )?;
        if let Some(secrets) = reviewed.secrets {
            draft.more_secrets = secrets;
        }
        let (mut edits, mut marks) = (Vec::new(), Vec::new());
        for fix in reviewed.chosen {
            edits.extend(fix.edits);
            marks.extend(fix.marks);
            draft.tainted.extend(fix.tainted);
        }
        if !edits.is_empty() {
            // Only what was tried can be chosen, so after a single try this is its result.
            let edited = match tried.take() {
                Some(object) if tries.get() == 1 => object,
                _ => draft.edited(&edits)?,
            };
            draft.object = draft.marked(edited, &marks)?;
            ensure!(self.detect(migration, draft)?.matches.len() <= reviewed.left, super::NoConvergence);
        }
        Ok(!edits.is_empty())
    }
}
