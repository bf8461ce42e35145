//! Choosing which plans it takes to judge a patch, and making none of them twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::PlanResult;
use super::control::{corrected, differences, unmatched_errors};
use super::doubts::Doubts;
use super::plan_pair::PlanPair;
use crate::base::sha256;
use crate::evidence::ResourceChange;
use crate::json::splice;
use crate::state::State;
use crate::terraform::{PlanError, PlanSite};

/// What the progress calls the state as it is.
const CURRENT: &str = "the current state";

/// One plan that is to be made.
#[derive(Clone, Copy)]
pub struct PlanRequest<'a> {
    pub place: PlanSite,
    pub state: &'a str,
    pub refresh: bool,
    /// What the progress calls the state.
    pub which: &'a str,
}

/// What makes the plans of one working directory.
pub trait PlanSource {
    /// Whether a plan in the user's own directory is of the state at hand, writes no state and starts no remote run.
    fn plans_in_place(&self) -> bool;

    /// Initialises the copy if these errors ask for that, and it has not been done. True if it was done now.
    fn initialise_for(&self, errors: &[PlanError]) -> Result<bool>;

    fn plan(&self, request: PlanRequest) -> Result<PlanResult>;
}

/// The plans that have been made for one working directory. It outlives the stage of a run that made them.
#[derive(Default)]
pub struct PlanCache(Mutex<HashMap<(String, PlanSite, bool), Arc<PlanResult>>>);

/// What gets the plans of one state, and of its patched versions.
#[derive(Clone, Copy)]
pub struct Prover<'a> {
    pub source: &'a dyn PlanSource,
    /// The text of the state as it is. It is empty if there is none yet.
    pub state: &'a str,
    pub cache: &'a PlanCache,
}

/// The plans of a state as it is and as it would be.
#[derive(Clone)]
pub struct Trial {
    pub current: Arc<PlanResult>,
    pub patched: Arc<PlanResult>,
    /// The current and the patched plan without a refresh, where they were asked for.
    unrefreshed: Option<[Arc<PlanResult>; 2]>,
}

impl Trial {
    pub fn refreshed(&self) -> PlanPair<'_> {
        PlanPair { current: &self.current, patched: &self.patched }
    }

    pub fn unrefreshed(&self) -> Option<PlanPair<'_>> {
        self.unrefreshed.as_ref().map(|[current, patched]| PlanPair { current, patched })
    }

    /// Each pair of plans, the refreshed one last.
    pub fn pairs(&self) -> impl Iterator<Item = PlanPair<'_>> + Clone {
        self.unrefreshed().into_iter().chain([self.refreshed()])
    }
}

/// The checksum of a state without its serial, on which no plan depends.
fn fingerprint(text: &str) -> Result<String> {
    let Ok(state) = State::parse(text) else { return Ok(sha256(text.as_bytes())) };
    Ok(sha256(splice(text, &[state.serial_splice(0)])?.as_bytes()))
}

impl Prover<'_> {
    fn cached(
        &self,
        request: PlanRequest,
        make: impl FnOnce() -> Result<PlanResult>,
    ) -> Result<Arc<PlanResult>> {
        let key = (fingerprint(request.state)?, request.place, request.refresh);
        let plans = || self.cache.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = plans().get(&key) {
            return Ok(known.clone());
        }
        let planned = Arc::new(make()?);
        plans().insert(key, planned.clone());
        Ok(planned)
    }

    /// The user's own plan, where that can be made.
    pub fn users_plan(&self) -> Result<Option<Arc<PlanResult>>> {
        if !self.source.plans_in_place() {
            return Ok(None);
        }
        let request = PlanRequest { place: PlanSite::Real, state: self.state, refresh: true, which: CURRENT };
        self.cached(request, || self.source.plan(request)).map(Some)
    }

    /// The user's own plan, unless it stops for lack of `init`, and so tells nothing about the state.
    pub(super) fn telling_users_plan(&self) -> Result<Option<Arc<PlanResult>>> {
        Ok(self.users_plan()?.filter(|users_plan| !users_plan.asks_for_init()))
    }

    /// A plan in the copy, which is not yet compared with the control.
    pub fn in_copy(&self, state: &str, refresh: bool, which: &str) -> Result<Arc<PlanResult>> {
        let request = PlanRequest { place: PlanSite::Copy, state, refresh, which };
        self.cached(request, || {
            if let Some(users_plan) = self.users_plan()? {
                self.source.initialise_for(&users_plan.errors)?;
            }
            let planned = self.source.plan(request)?;
            if self.source.initialise_for(&planned.errors)? { self.source.plan(request) } else { Ok(planned) }
        })
    }

    pub(super) fn control(&self, refresh: bool) -> Result<Arc<PlanResult>> {
        self.in_copy(self.state, refresh, CURRENT)
    }

    /// The best plan of the current state that is to be had: the user's own, or else that of the copy.
    pub fn current(&self) -> Result<Arc<PlanResult>> {
        match self.telling_users_plan()? {
            Some(users_plan) => Ok(users_plan),
            None => self.steadied(self, self.control(true)?, self.state, CURRENT),
        }
    }

    /// The trial of a patch that changes nothing.
    pub fn without_patch(&self) -> Result<Trial> {
        let current = self.current()?;
        Ok(Trial { patched: current.clone(), current, unrefreshed: None })
    }

    /// The refreshed plans of the current state and of `patched`, which the progress calls `which`.
    pub fn trial(&self, patched: &str, which: &str) -> Result<Trial> {
        self.trial_by(self, patched, which)
    }

    /// The same, where `other` plans the patched state, in a copy that may read other outputs.
    pub fn trial_by(&self, other: &Prover, patched: &str, which: &str) -> Result<Trial> {
        let trial = |current, patched| Ok(Trial { current, patched, unrefreshed: None });
        let Some(users_plan) = self.telling_users_plan()? else {
            let current = self.current()?;
            return trial(
                current,
                self.steadied(other, other.in_copy(patched, true, which)?, patched, which)?,
            );
        };
        let control = self.control(true)?;
        let errors = unmatched_errors(&users_plan, &control);
        if !errors.is_empty() {
            let doubts = Doubts { errors, ..Doubts::default() };
            return trial(users_plan, Arc::new(PlanResult { doubts, ..PlanResult::default() }));
        }
        let planned = Arc::new(corrected(&*other.in_copy(patched, true, which)?, &users_plan, &control));
        // Errors that stop a plan before it begins are compared in the words of one backend.
        let current = if users_plan.summary.is_some() { users_plan } else { control };
        trial(current, self.steadied(other, planned, patched, which)?)
    }

    /// As [`Prover::trial_by`], with both plans without a refresh too.
    pub fn full_trial(&self, other: &Prover, patched: &str, which: &str) -> Result<Trial> {
        let mut trial = self.trial_by(other, patched, which)?;
        if trial.patched.doubts.errors.is_empty() {
            trial.unrefreshed = Some([self.control(false)?, other.in_copy(patched, false, which)?]);
        }
        Ok(trial)
    }

    /// A plan in the copy of `maker`, with doubts about each replacement that the copy's path causes. Where the user's own plan does
    /// not get to an object, there is no control, so a second plan under another path has to show that.
    fn steadied(
        &self,
        maker: &Prover,
        planned: Arc<PlanResult>,
        state: &str,
        which: &str,
    ) -> Result<Arc<PlanResult>> {
        let users_plan = self.telling_users_plan()?;
        let is_vouched_for = |change: &ResourceChange| {
            users_plan.as_ref().is_some_and(|plan| !plan.stops_before(&change.origin.instance))
        };
        let mut changes = planned.summary.iter().flat_map(|summary| &summary.plan.changes);
        if !changes.any(|change| change.change.replaces() && !change.is_forced() && !is_vouched_for(change)) {
            return Ok(planned);
        }
        let request = PlanRequest { place: PlanSite::MovedCopy, state, refresh: true, which };
        let (first, second) =
            (maker.in_copy(state, true, which)?, maker.cached(request, || maker.source.plan(request))?);
        let mut doubts = planned.doubts.clone();
        doubts.unsteady = differences(&first, &second).into_keys().collect();
        doubts.unsteady.retain(|address| !users_plan.as_ref().is_some_and(|plan| plan.reaches(address)));
        Ok(Arc::new(PlanResult { doubts, ..(*planned).clone() }))
    }
}
