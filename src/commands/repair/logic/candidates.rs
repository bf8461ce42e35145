//! Ruling out, from the state alone, most of the migrations for most of the instances.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::MigrationContext;
use super::locate::{may_locate, seeks_loading_faults};
use super::prefilter::may_match_as_stored;
use crate::evidence::Need;
use crate::hcl::Expr;
use crate::migration::Migration;
use crate::state::{Resource, loading};

/// A migration, with the condition by which it screens instances in this run.
#[derive(Clone, Copy)]
pub struct Screen<'m> {
    pub migration: &'m Migration,
    /// The evidence that the migration lacks. The condition then tells whether to ask for that.
    pub missing: Option<Need>,
    pub condition: Option<&'m Expr>,
}

impl<'m> Screen<'m> {
    pub fn of(migration: &'m Migration, context: &MigrationContext) -> Self {
        let missing = context.missing_evidence(migration);
        let condition = match (missing, &migration.requirement) {
            (Some(_), Some(requirement)) => requirement.when.as_ref(),
            _ => migration.selector.when.as_ref(),
        };
        Screen { migration, missing, condition }
    }
}

/// The migrations that take one resource.
pub struct Candidates<'m> {
    pub taken: Arc<[Screen<'m>]>,
    /// For each instance in turn, whether each migration may match it as it is stored.
    pub possible: Vec<bool>,
}

/// The candidates for each resource, or `None` where no migration can match.
pub fn candidates_in<'m>(resources: &[Resource], screens: &[Screen<'m>]) -> Vec<Option<Candidates<'m>>> {
    let (mut by_type, mut soundness) = (HashMap::new(), loading::Soundness::default());
    let checks_loading = screens.iter().any(|screen| seeks_loading_faults(screen.migration));
    Vec::from_iter(resources.iter().map(|resource| {
        let is_sound = checks_loading && soundness.holds_for(resource);
        let taken = by_type.entry((resource.is_data, &resource.type_name, is_sound)).or_insert_with(|| {
            let takes = |Screen { migration, .. }: &&Screen| {
                migration.selector.takes_resource(resource) && !(is_sound && seeks_loading_faults(migration))
            };
            Arc::<[_]>::from_iter(screens.iter().filter(takes).copied())
        });
        let possible = Vec::from_iter(resource.instances().flat_map(|instance| {
            taken.iter().map(move |Screen { migration, condition, .. }| {
                may_locate(migration, instance) && may_match_as_stored(*condition, instance)
            })
        }));
        possible.contains(&true).then(|| Candidates { taken: taken.clone(), possible })
    }))
}
