//! The checks that find a repair by trying candidates in real plans. They look at what the migrations have left.
//!
//! An inquiry assumes the user's consent to all that it finds, so that one report shows a whole chain of repairs.

mod destroys;
mod failing;
mod imports;
mod lead;
mod locating;
mod returns;
mod stale;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
pub use failing::is_cured_by_import;
pub use lead::{Lead, draft_of};

use super::MISSING_ID;
use super::sources::Sources;
use crate::address::{InstanceAddress, ObjectAddress, Provider};
use crate::commands::edit::InstanceDraft;
use crate::commands::repair::MigrationContext;
use crate::evidence::{PlanJson, ResourceChange};
use crate::migration::DoctorCheck;
use crate::model::{Finding, Loss, NotImported};
use crate::proof::{PlanMaker, PlanResult, Prover};
use crate::redact::KnownSecrets;
use crate::state::{Instance, Patch, State};
use crate::terraform::PlanError;

/// How many plans it may take to sort out one set of candidates.
const MOST_SORTINGS: usize = 4;
/// The providers whose refresh asks no server, and so finds any entry in order.
const WITHOUT_SERVER: [&str; 11] = [
    "archive",
    "cloudinit",
    "external",
    "local",
    "null",
    "random",
    "shell",
    "template",
    "terraform",
    "time",
    "tls",
];
/// Types of other providers whose refresh reads nothing.
const WITHOUT_READ: [&str; 4] = [
    "aws_lambda_invocation",
    "aws_acm_certificate_validation",
    "azapi_resource_action",
    "google_project_service_identity",
];

/// One inquiry into one state.
pub struct Inquiry<'a, 's> {
    pub maker: &'a PlanMaker<'a>,
    pub prover: Prover<'a>,
    pub context: MigrationContext<'a>,
    pub sources: &'a Sources<'s>,
    /// The state as the migrations have left it.
    pub state: &'a State<'a>,
    /// The secrets of the state and of its plans.
    pub secrets: KnownSecrets,
    /// The findings of the migrations that are not patched. Their objects are left to them.
    pub left: &'a [Finding],
    /// The plan of the state with the leads so far.
    pub planned: Arc<PlanResult>,
    pub found: Found,
}

/// What an [`Inquiry`] has found.
#[derive(Default)]
pub struct Found {
    pub leads: Vec<Lead>,
    /// What is known of objects that the plan creates, and that no lead brings back.
    pub creations: Vec<Loss>,
    /// A sentence about each destroyed object that is nearly created again, and that no lead moves.
    pub nearest: HashMap<ObjectAddress, String>,
    /// The errors that name no entry, each with the entry that causes it.
    pub culprits: Vec<(PlanError, InstanceAddress)>,
    pub not_imported: Vec<NotImported>,
    pub unchecked: Vec<String>,
}

/// What a plan makes of an object that a candidate has put in the state.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    /// The refresh does not find it.
    Dropped,
    /// It is replaced or destroyed.
    Lost,
    Fails,
    /// The plan does not get to it, or cannot be believed there.
    Unseen,
}

/// A candidate that a plan has spoken against, with that plan.
type Rejected = (Lead, Fate, Arc<PlanResult>);

fn fate(planned: &PlanResult, address: &InstanceAddress) -> Fate {
    let change = planned.summary.as_ref().and_then(|summary| summary.plan.change(&address.clone().into()));
    match change.map(|planned| &planned.change) {
        _ if planned.failing().contains(address) => Fate::Fails,
        _ if planned.doubts.covers(address) => Fate::Unseen,
        Some(change) if change.keeps_object() => Fate::Kept,
        Some(change) if change.loses_object() => Fate::Lost,
        Some(_) => Fate::Dropped,
        None => Fate::Unseen,
    }
}

fn asks_no_server(provider: &Provider, type_name: &str) -> bool {
    WITHOUT_SERVER.contains(&&*provider.name) || WITHOUT_READ.contains(&type_name)
}

impl<'a> Inquiry<'a, '_> {
    pub fn run(mut self) -> Result<Found> {
        self.forget_what_the_log_shows_gone()?;
        self.mend_failing_entries()?;
        if !self.state.is_legacy() {
            self.mend_what_the_log_shows_null()?;
            self.mend_dropped_entries()?;
            self.forget_twins()?;
            self.follow_near_renames()?;
            self.bring_back()?;
            self.import()?;
            if self.plan().changes.iter().any(|planned| planned.change.does("create"))
                || !self.found.leads.is_empty()
            {
                self.found.unchecked.extend(self.sources.neighbours.unchecked(self.sources.handle));
            }
        }
        for lead in &self.found.leads {
            if let lead::Repair::Put(excerpt) = &lead.repair {
                self.sources.neighbours.claim(excerpt, self.sources.handle);
            }
        }
        Ok(self.found)
    }

    /// Whether a check may take up an object: it runs, it is aimed at the object, and nothing else has.
    fn is_open(&self, check: DoctorCheck, address: &InstanceAddress) -> bool {
        let targets = self.context.targets;
        // That finding only says that an entry has to be replaced.
        let has_taken = |finding: &Finding| finding.concerns(address) && finding.origin.name() != MISSING_ID;
        self.sources.checks.contains(&check)
            && (targets.is_empty() || targets.iter().any(|target| target.covers(address.to_string())))
            && !self.left.iter().any(has_taken)
            && !self
                .found
                .leads
                .iter()
                .any(|lead| lead.address.instance == *address || lead.destination() == address)
    }

    /// The current object of each managed instance.
    fn entries(&self) -> HashMap<InstanceAddress, Instance<'a>> {
        let managed = self.state.instances().map(|(_, entry)| entry).filter(|entry| !entry.resource.is_data);
        managed
            .filter(|entry| entry.deposed().is_none())
            .map(|entry| (entry.address().instance, entry))
            .collect()
    }

    fn draft<'d>(&'d self, state: &'d State, entry: Instance<'d>) -> Result<InstanceDraft<'d>> {
        InstanceDraft::new(state, entry, self.context.evidence, &self.secrets)
    }

    /// The plan so far, as far as it has got.
    fn plan(&self) -> Arc<PlanJson> {
        self.planned.believed().unwrap_or_default()
    }

    /// The objects that `plan` creates, and that a check may take up.
    fn creations<'p>(&self, check: DoctorCheck, plan: &'p PlanJson) -> Vec<&'p ResourceChange> {
        let is_open =
            |each: &&ResourceChange| each.is_creation() && self.is_open(check, &each.address.instance);
        plan.changes.iter().filter(is_open).collect()
    }

    /// The state with the leads so far, and with `more`.
    fn text_with(&self, more: &[Lead]) -> Result<String> {
        let leads = Vec::from_iter(self.found.leads.iter().chain(more));
        Patch::default().push(self.state, &draft_of(self.state, &leads)?)
    }

    fn plan_with(&self, more: &[Lead], which: &str) -> Result<Arc<PlanResult>> {
        Ok(self.prover.trial(&self.text_with(more)?, which)?.patched)
    }

    /// Adds leads, and plans with them.
    fn accept(&mut self, leads: Vec<Lead>, which: &str) -> Result<()> {
        if !leads.is_empty() {
            self.planned = self.plan_with(&leads, which)?;
            self.found.leads.extend(leads);
        }
        Ok(())
    }

    /// Accepts the candidates whose objects one plan keeps, and gives the others.
    fn accept_kept(&mut self, mut candidates: Vec<Lead>, which: &str) -> Result<Vec<Rejected>> {
        let (mut rejected, mut sortings) = (Vec::new(), 1..MOST_SORTINGS);
        while !candidates.is_empty() {
            let planned = self.plan_with(&candidates, which)?;
            let fates = Vec::from_iter(candidates.iter().map(|lead| fate(&planned, lead.destination())));
            if fates.iter().all(|fate| *fate == Fate::Kept) {
                self.planned = planned;
                self.found.leads.extend(candidates);
                break;
            }
            // One that fails may keep the plan from the others.
            let waits_for_others = fates.contains(&Fate::Fails);
            let is_last = sortings.next().is_none();
            for (lead, fate) in std::mem::take(&mut candidates).into_iter().zip(fates) {
                match fate {
                    Fate::Kept if is_last => rejected.push((lead, Fate::Unseen, planned.clone())),
                    Fate::Kept => candidates.push(lead),
                    Fate::Unseen if waits_for_others && !is_last => candidates.push(lead),
                    _ => rejected.push((lead, fate, planned.clone())),
                }
            }
        }
        Ok(rejected)
    }

    /// The attributes that force the replacement of an object, for a sentence.
    fn forcing(planned: &PlanResult, address: &InstanceAddress) -> String {
        let plan = planned.believed().unwrap_or_default();
        plan.change(&address.clone().into()).map(|each| each.change.because_of()).unwrap_or_default()
    }
}
