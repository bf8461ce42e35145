//! The source of plans that runs Terraform, and says what it is waiting for.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::prover::{PlanRequest, PlanSource};
use super::{PlanResult, shown_errors};
use crate::base::some_of;

use crate::redact::KnownSecrets;
use crate::state::{Excerpt, State};
use crate::sys::interrupt::{self, after_cleaning_up};
use crate::terraform::{Activity, Hang, PlanError, PlanOutput, PlanRunner, PlanSite, Probe};

/// How long a refresh may take before a line says so. The next line comes after twice the time.
const SLOW: Duration = Duration::from_secs(10);

/// The entry that an import or a lookup has given, or why there is none. The reason has no secret.
pub type Fetched = Result<Excerpt, String>;

/// Where the progress of plans is shown. No text that it gets has a secret.
pub trait Progress {
    /// Says a line that stays.
    fn say(&self, line: &str);

    /// Shows what is going on at this moment, or nothing for `None`.
    fn show(&self, activity: Option<&str>);
}

/// What has Terraform make plans and imports for one working directory.
pub struct PlanMaker<'a> {
    pub runner: PlanRunner<'a>,
    /// Why the user's own plan cannot be made, if it cannot.
    pub obstacle: Option<&'static str>,
    progress: Box<dyn Progress + 'a>,
    /// The errors of `init` in the copy, once that has run.
    init_errors: OnceCell<Vec<PlanError>>,
    /// What each import and each lookup has given.
    pub(super) fetched: RefCell<HashMap<Probe, Fetched>>,
    /// Whether a refresh that hangs is an error of the plan. Otherwise it is an error of the run.
    pub survives_hangs: bool,
}

impl<'a> PlanMaker<'a> {
    pub fn new(runner: PlanRunner<'a>, obstacle: Option<&'static str>, progress: impl Progress + 'a) -> Self {
        let (init_errors, fetched) = Default::default();
        PlanMaker {
            runner,
            obstacle,
            progress: Box::new(progress),
            init_errors,
            fetched,
            survives_hangs: false,
        }
    }

    /// The values that Terraform is given, and that its errors may repeat.
    pub fn secrets(&self) -> KnownSecrets {
        KnownSecrets::default().with(self.runner.variable_values())
    }

    pub fn has_failed_init(&self) -> bool {
        self.init_errors.get().is_some_and(|errors| !errors.is_empty())
    }

    /// What the user should know if the copy had to be initialised.
    pub fn init_warning(&self) -> Option<String> {
        let (errors, init) = (self.init_errors.get()?, format!("`{} init`", self.runner.name()));
        Some(if errors.is_empty() {
            format!("this directory needs {init}. The private copy, in which patches are tried, has had that")
        } else {
            format!(
                "this directory needs {init}, and that fails even without the state:{}",
                shown_errors(errors, &self.secrets())
            )
        })
    }

    pub(super) fn say(&self, line: &str) {
        self.progress.say(line);
    }
}

impl PlanSource for PlanMaker<'_> {
    fn plans_in_place(&self) -> bool {
        self.obstacle.is_none()
    }

    fn initialise_for(&self, errors: &[PlanError]) -> Result<bool> {
        // The copy has no backend, so it may have all that it needs.
        let is_for_copy = |error: &PlanError| {
            error.asks_for_init()
                && !(error.is_of_uninitialised_backend() && self.runner.has_installed_data())
        };
        if self.init_errors.get().is_some() || !errors.iter().any(is_for_copy) {
            return Ok(false);
        }
        self.progress.say(&format!("{} init -backend=false, in a private copy", self.runner.name()));
        _ = self.init_errors.set(after_cleaning_up(|| self.runner.initialise_copy())?);
        Ok(true)
    }

    fn plan(&self, PlanRequest { place, state, refresh, which }: PlanRequest) -> Result<PlanResult> {
        let at = match place {
            PlanSite::Real => "",
            PlanSite::Copy => ", in a private copy",
            PlanSite::MovedCopy => ", in a private copy with another path",
        };
        self.progress.say(&format!("{} plan -refresh={refresh}, on {which}{at}", self.runner.name()));
        let secrets = OnceCell::new();
        let masked = |text: &str| {
            // Most addresses have no key, and searching a state for its secrets takes time.
            if !text.contains("\"]") {
                return text.to_owned();
            }
            let of_state = || State::parse(state).map(|state| KnownSecrets::of(&state)).unwrap_or_default();
            secrets.get_or_init(of_state).mask_keys(text)
        };
        let mut patience = SLOW;
        let mut watch = |activity: &Activity| {
            let waiting = activity.waiting_for();
            let refreshing = waiting.first().map(|(address, _)| masked(&format!("Refreshing {address}")));
            self.progress.show(refreshing.as_deref());
            if waiting.first().is_some_and(|(_, time)| *time >= patience) {
                let slow = waiting.iter().filter(|(_, time)| *time >= SLOW).map(|(address, _)| address);
                let time = humantime::format_duration(patience);
                self.progress.say(&masked(&format!("after {time}, still refreshing {}", some_of(slow))));
                patience *= 2;
            }
        };
        let (output, roots) = after_cleaning_up(|| {
            let planned = self.runner.plan((place, state), refresh, &mut watch);
            self.progress.show(None);
            if let Some(hang) = planned.as_ref().err().and_then(anyhow::Error::downcast_ref::<Hang>)
                && self.survives_hangs
            {
                return Ok((PlanOutput::Failed(hang.errors.clone().into()), None));
            }
            let error = planned.as_ref().err().map(|error| masked(&format!("{error:#}")));
            // An interrupt ends the program before anything could report the error.
            if let Some(error) = &error
                && interrupt::is_requested()
            {
                self.progress.say(error);
            }
            error.map_or(planned, |error| Err(anyhow!(error)))
        })?;
        PlanResult::read(output, state, roots.as_ref())
    }
}
