//! Importing objects and reading data sources in the private copy, in batches, and each only once.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use serde_json::Value;

use super::maker::Fetched;
use super::prover::PlanSource;
use super::{PlanMaker, shown_error};
use crate::base::{count, distinct};
use crate::redact::{KnownSecrets, is_secret_id};
use crate::state::{Excerpt, Object, State};
use crate::sys::interrupt::after_cleaning_up;
use crate::terraform::{Import, Locator, Lookup, PlanError, Probe, Probed, is_about_access};

/// The most plans for one batch. Another is needed only where a failed import has kept the plan from others.
const MOST_PLANS: usize = 8;

/// The entries of a state that are at these addresses.
fn entries_at(state: Option<&str>, addresses: &[String]) -> Result<Vec<Option<Excerpt>>> {
    let state = state.map(State::parse).transpose()?;
    let all = state
        .iter()
        .flat_map(|state| state.instances())
        .map(|(_, entry)| (entry.address().to_string(), entry));
    let all = HashMap::<_, _>::from_iter(all);
    addresses.iter().map(|address| all.get(address).map(|entry| Excerpt::of(*entry)).transpose()).collect()
}

impl PlanMaker<'_> {
    /// The entry that a real import gives for each of `imports`. `state` must have none of their addresses, and no
    /// error repeats any of `secrets`.
    pub fn import(&self, state: &str, imports: &[Import], secrets: &KnownSecrets) -> Result<Vec<Fetched>> {
        self.fetch(state, imports.iter().cloned().map(Probe::Import).collect(), secrets)
    }

    /// The attributes of each data source, or why it cannot be read.
    pub fn look_up(
        &self,
        state: &str,
        lookups: &[Lookup],
        secrets: &KnownSecrets,
    ) -> Result<Vec<Result<Value, String>>> {
        let attributes = |fetched: Fetched| match fetched {
            Ok(excerpt) => excerpt.with(|_, entry| Ok(Ok(Object::read(entry)?.attributes))),
            Err(why) => Ok(Err(why)),
        };
        self.fetch(state, lookups.iter().cloned().map(Probe::Lookup).collect(), secrets)?
            .into_iter()
            .map(attributes)
            .collect()
    }

    /// Has what failed for lack of a connection be fetched anew when it is next asked for. Gives the imports among that.
    pub fn forget_failures_to_connect(&self) -> Vec<Import> {
        let is_of_connection =
            |why: &String| is_about_access(why) || why.to_lowercase().contains("provider configuration");
        let mut fetched = self.fetched.borrow_mut();
        let forgotten = fetched.extract_if(|_, result| result.as_ref().is_err_and(is_of_connection));
        forgotten
            .filter_map(|(probe, _)| if let Probe::Import(import) = probe { Some(import) } else { None })
            .collect()
    }

    fn fetch(&self, state: &str, probes: Vec<Probe>, secrets: &KnownSecrets) -> Result<Vec<Fetched>> {
        let mut new = distinct(probes.iter().cloned());
        new.retain(|probe| !self.fetched.borrow().contains_key(probe));
        if !new.is_empty() {
            let secret_id = |probe: &Probe| match probe {
                Probe::Import(Import { address, locator: Locator::Id(id) })
                    if is_secret_id(&address.resource.type_name, id) =>
                {
                    Some(id.clone())
                }
                _ => None,
            };
            let secrets = secrets.and(&self.secrets()).with(new.iter().filter_map(secret_id).collect());
            self.fetch_new(state, new, &secrets.with_all_of(&State::parse(state)?))?;
        }
        Ok(probes.iter().map(|probe| self.fetched.borrow()[probe].clone()).collect())
    }

    fn fetch_new(&self, state: &str, probes: Vec<Probe>, secrets: &KnownSecrets) -> Result<()> {
        let record = |probe: Probe, fetched: Fetched| self.fetched.borrow_mut().insert(probe, fetched);
        let failure = |errors: &[&PlanError]| -> Fetched {
            let reasons =
                Vec::from_iter(BTreeSet::from_iter(errors.iter().map(|error| shown_error(error, secrets))));
            Err(if reasons.is_empty() { "the plan did not get to it".into() } else { reasons.join("; ") })
        };
        // `terraform import` needs no plan that works, and so is the better way for one object.
        let is_by_command = |probe: &Probe| {
            matches!(probe, Probe::Import(Import { locator: Locator::Id(_), .. }))
                && (probes.len() == 1 || !self.runner.imports_in_plans())
        };
        let (single, together): (Vec<_>, Vec<_>) = probes.iter().cloned().partition(is_by_command);
        for probe in single {
            let Probed { state, errors } = self.probe(state, std::slice::from_ref(&probe), true, secrets)?;
            let entry = entries_at(state.as_deref(), &[probe.address(0)])?.remove(0);
            record(probe, entry.map_or_else(|| failure(&Vec::from_iter(errors.iter().map(|(_, e)| e))), Ok));
        }
        let (mut batches, mut plans) = (vec![together], 0..MOST_PLANS);
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            if plans.next().is_none() {
                let why = "too many other imports failed before it, so it was not tried";
                for probe in batch {
                    record(probe, Err(why.into()));
                }
                continue;
            }
            let Probed { state, errors } = self.probe(state, &batch, false, secrets)?;
            let errors_of = |position: Option<usize>| {
                Vec::from_iter(errors.iter().filter(|(at, _)| *at == position).map(|(_, error)| error))
            };
            let addresses =
                Vec::from_iter(batch.iter().enumerate().map(|(position, probe)| probe.address(position)));
            let (entries, mut open) = (entries_at(state.as_deref(), &addresses)?, Vec::new());
            for (position, (probe, entry)) in batch.into_iter().zip(entries).enumerate() {
                match (entry, errors_of(Some(position))) {
                    (Some(entry), _) => _ = record(probe, Ok(entry)),
                    (None, own) if own.is_empty() => open.push(probe),
                    (None, own) => _ = record(probe, failure(&own)),
                }
            }
            // Some providers do not say which import an error is about. If those errors differ, smaller batches tell.
            let unnamed = errors_of(None);
            let of_imports = Vec::from_iter(unnamed.iter().filter(|error| error.place.is_none()));
            let is_alike = of_imports.iter().all(|error| error.summary == of_imports[0].summary);
            let is_told = is_alike && open.len() <= of_imports.len();
            let may_go_on = !is_told && !plans.is_empty();
            if may_go_on && !open.is_empty() && open.len() < addresses.len() {
                batches.push(open);
            } else if may_go_on && open.len() > 1 && !of_imports.is_empty() {
                batches.extend([open.split_off(open.len() / 2), open]);
            } else {
                let why = failure(&unnamed).map_err(|why| {
                    if open.len() > 1 && !is_told {
                        format!("it is not known which of these errors is its own: {why}")
                    } else {
                        why
                    }
                });
                for probe in open {
                    record(probe, why.clone());
                }
            }
        }
        Ok(())
    }

    /// Runs one plan with these probes or, `by_command`, one `terraform import`.
    fn probe(
        &self,
        state: &str,
        probes: &[Probe],
        by_command: bool,
        secrets: &KnownSecrets,
    ) -> Result<Probed> {
        let name = self.runner.name();
        let run = || match probes {
            [Probe::Import(Import { address, locator: Locator::Id(id) })] if by_command => {
                self.say(&secrets.mask_keys(&format!("{name} import {address}, in a private copy")));
                Ok(match after_cleaning_up(|| self.runner.import(state, &address.to_string(), id))? {
                    Ok(state) => Probed { state: Some(state), errors: Vec::new() },
                    Err(errors) => {
                        Probed { state: None, errors: errors.into_iter().map(|e| (None, e)).collect() }
                    }
                })
            }
            [first, ..] => {
                let verb = if matches!(first, Probe::Import(_)) { "import" } else { "look up" };
                self.say(&format!(
                    "{name} plan, to {verb} {}, in a private copy",
                    count(probes.len(), "object")
                ));
                after_cleaning_up(|| self.runner.probe(state, probes))
            }
            [] => bail!("there is nothing to fetch"),
        };
        let probed = run()?;
        let errors = Vec::from_iter(probed.errors.iter().map(|(_, error)| error.clone()));
        if self.initialise_for(&errors)? { run() } else { Ok(probed) }
    }
}
