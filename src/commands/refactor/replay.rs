//! Saving the actions of a run in a plan, and taking them up again.

use anyhow::{Result, bail, ensure};

use super::part::{Part, Route};
use super::tfmigrate::look_up;
use super::{ActionProposer, RUN};
use crate::commands::{Replayable, Request};
use crate::history::{SavedPart, SavedPlan};
use crate::run::{ChangeSet, RunOptions};

impl Replayable for ActionProposer {
    fn request(&self, changes: &ChangeSet) -> Result<Request> {
        ensure!(!self.has_secret_id(), "no plan was saved, because the ID of such a resource is a secret");
        ensure!(
            !changes.is_resumed(),
            "no plan was saved, because this move is unfinished. Run it without --out"
        );
        Ok(self.request.clone())
    }

    fn save(&self, _: &ChangeSet, plan: &mut SavedPlan) {
        let saved = |Part { file, routes, .. }: &Part| SavedPart {
            sha256: file.as_ref().map(|file| file.sha256.clone()),
            routes: routes.clone(),
        };
        plan.parts = self.parts.iter().map(saved).collect();
    }

    fn restore(&mut self, plan: &SavedPlan, options: &RunOptions) -> Result<()> {
        let states = plan.states.len();
        let is_sound = |&(from, to): &Route| from < states && to.is_none_or(|to| to < states && to != from);
        for (part, SavedPart { sha256, routes }) in self.parts.iter_mut().zip(&plan.parts) {
            ensure!(
                routes.iter().all(is_sound),
                "the plan is damaged: it refers to a state that it does not have"
            );
            if let Some(file) = part.file.as_ref().filter(|file| Some(&file.sha256) != sha256.as_ref()) {
                bail!("{} has changed since the plan. Plan again", file.path.display());
            }
            part.routes.clone_from(routes);
        }
        ensure!(self.parts.len() == plan.parts.len(), self.request.misfit());
        if self.request.operation == RUN {
            self.listings = look_up(&self.parts, self.is_joint(), options)?;
        }
        self.is_reviewed = true;
        Ok(())
    }
}
