//! Ruling out, from the state alone, most of the migrations for most of the instances.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::MigrationContext;
use super::locate::{may_locate, seeks_loading_faults};
use super::prefilter::{Outlook, outlook};
use crate::evidence::Need;
use crate::hcl::Expr;
use crate::migration::Migration;
use crate::state::{Resource, loading};

/// A migration, with the condition that counts in this run.
#[derive(Clone, Copy)]
pub struct Check<'m> {
    pub migration: &'m Migration,
    /// The evidence that it lacks. The condition then tells whether to ask for that.
    pub missing: Option<Need>,
    pub condition: Option<&'m Expr>,
}

impl<'m> Check<'m> {
    pub fn of(migration: &'m Migration, context: &MigrationContext) -> Self {
        let missing = context.missing_evidence(migration);
        let condition = match (missing, &migration.requirement) {
            (Some(_), Some(requirement)) => requirement.when.as_ref(),
            _ => migration.selector.when.as_ref(),
        };
        Check { migration, missing, condition }
    }
}

/// The migrations that take one resource.
pub struct Candidates<'m> {
    pub taken: Arc<[Check<'m>]>,
    /// For each instance in turn, whether each of them may match it as it is stored.
    pub possible: Vec<bool>,
}

/// One entry for each resource. It is `None` if no migration can match.
pub fn candidates_in<'m>(resources: &[Resource], checks: &[Check<'m>]) -> Vec<Option<Candidates<'m>>> {
    let (mut by_type, mut soundness) = (HashMap::new(), loading::Soundness::default());
    let checks_loading = checks.iter().any(|check| seeks_loading_faults(check.migration));
    Vec::from_iter(resources.iter().map(|resource| {
        let is_sound = checks_loading && soundness.holds_for(resource);
        let (taken, general) =
            by_type.entry((resource.is_data, &resource.type_name, is_sound)).or_insert_with(|| {
                let takes = |Check { migration, .. }: &&Check| {
                    migration.selector.takes_resource(resource)
                        && !(is_sound && seeks_loading_faults(migration))
                };
                let taken = Arc::<[_]>::from_iter(checks.iter().filter(takes).copied());
                let general = vec![None; taken.len()];
                (taken, general)
            });
        let mut possible = Vec::with_capacity(taken.len());
        for instance in resource.instances() {
            let provider = &instance.provider().name;
            for (Check { migration, condition, .. }, general) in taken.iter().zip(general.iter_mut()) {
                let mut may_match = || match *general {
                    Some((name, may_match)) if name == provider => may_match,
                    _ => {
                        let Outlook { may_match, is_general } = outlook(*condition, instance);
                        *general = is_general.then_some((provider, may_match));
                        may_match
                    }
                };
                possible.push(may_locate(migration, instance) && may_match());
            }
        }
        possible.contains(&true).then(|| Candidates { taken: taken.clone(), possible })
    }))
}
