//! The check `two-owners`: objects that two states of a run manage, and states that are copies of one.
//!
//! The digests of the states only say where to look. Two states that share one are read again, and their entries decide.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};

use super::{DOCTOR, MigrationProposer};
use crate::address::ObjectAddress;
use crate::backend::StateHandle;
use crate::base::{count, some_of};
use crate::commands::Request;
use crate::commands::refactor::RM;
use crate::commands::request::by_directory;
use crate::evidence::Evidence;
use crate::migration::{FleetCheck, StateIgnores};
use crate::model::{Diagnosis, Finding, Ignored, NotPatched, NotPatchedReason, Origin, Proof, Verdict};
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Loaded, RunOptions, StateRun, configured_workdir};
use crate::state::{Holdings, Instance, Overlap, Sameness, State, Within, overlaps, sameness};

const CHECK: FleetCheck = FleetCheck::TwoOwners;

/// What the check adds to a state, which is given by its position in the run.
enum Outcome {
    Found(usize, Box<Finding>),
    Ignored(usize, Box<Ignored>),
}

/// One of two states that are being compared.
struct Owner<'a> {
    position: usize,
    handle: &'a StateHandle,
    secrets: KnownSecrets,
    evidence: Evidence,
    ignores: Option<StateIgnores>,
    /// The offset of each line break in the state.
    breaks: Vec<usize>,
}

impl Owner<'_> {
    fn masked(&self, entry: Instance) -> ObjectAddress {
        self.secrets.mask_address(&entry.address())
    }

    /// Whether the next apply would destroy the entry, as far as the state and the configuration's files tell.
    fn is_unwanted(&self, entry: Instance) -> bool {
        let declares = self.evidence.configuration.as_ref().and_then(|files| files.declares(entry.resource));
        entry.deposed().is_some()
            || (declares == Some(false) && self.evidence.moved_instance(&entry.address().instance).is_none())
    }

    fn ignoring(&self, entry: Instance) -> Option<Outcome> {
        let id = &CHECK.about().id;
        let ignore = self.ignores.as_ref()?.find(id, &entry.address())?;
        Some(Outcome::Ignored(self.position, ignore.record(id, self.masked(entry)).into()))
    }
}

/// The check as one run makes it.
pub struct Owners<'a> {
    pub migrations: &'a MigrationProposer<'a>,
}

impl Owners<'_> {
    /// What [`Owners::compare`] needs of a state. `None` if the run has no use for it.
    pub fn holdings(&self, loaded: &Loaded, state: &State) -> Option<Holdings> {
        (loaded.is_one_of_many && self.migrations.checks.of_fleet.contains(&CHECK))
            .then(|| Holdings::of(state))
    }

    /// Adds the findings to the states whose proposals have holdings.
    pub fn compare(&self, changes: &mut ChangeSet, options: &RunOptions) {
        let states = &mut changes.states;
        let taken = states.iter_mut().enumerate();
        let mut taken =
            Vec::from_iter(taken.filter_map(|(at, state)| Some((at, state.proposal.holdings.take()?))));
        // Of two copies, the one that is in use has a configuration, or else the higher serial.
        let newest = newest_serials(taken.iter().map(|(_, holdings)| holdings));
        taken.sort_by_cached_key(|(at, holdings)| {
            let is_configured = states[*at].handle.as_ref().and_then(configured_workdir).is_some();
            Reverse((is_configured, holdings.serial >= newest[&holdings.lineage]))
        });
        let (positions, holdings): (Vec<_>, Vec<_>) = taken.into_iter().unzip();

        let (mut outcomes, mut copies, mut told) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), HashSet::new());
        for overlap in overlaps(&holdings) {
            match overlap {
                Overlap::Copy { state, of, shared } => {
                    copies.entry(positions[of]).or_default().push((positions[state], shared))
                }
                Overlap::Objects { state, other, mut digests } => {
                    let pair = [positions[state], positions[other]];
                    // An object with three owners takes two findings.
                    digests.retain(|digest| !told.contains(&(state, *digest)));
                    match self.compare_pair(states, pair, &digests, options) {
                        Ok(found) => {
                            told.extend(found.iter().map(|(digest, _)| (state, *digest)));
                            outcomes.extend(found.into_iter().map(|(_, outcome)| outcome));
                        }
                        Err(error) => {
                            let [first, second] = pair.map(|at| &states[at]);
                            let warning = format!(
                                "not checked: whether {} and {} manage the same objects, since they cannot be read again: {error:#}",
                                first.location, second.location
                            );
                            changes.warnings.push(first.secrets.and(&second.secrets).mask_keys(&warning));
                        }
                    }
                }
            }
        }
        for (original, copies) in copies {
            outcomes.extend(self.of_copies(states, original, copies));
        }
        for outcome in outcomes {
            match outcome {
                Outcome::Found(at, finding) => states[at].proposal.findings.push(*finding),
                Outcome::Ignored(at, ignored) => states[at].proposal.ignored.push(*ignored),
            }
        }
    }

    /// The outcome for each of `digests` that stands for one object in both states.
    fn compare_pair(
        &self,
        states: &[StateRun],
        pair: [usize; 2],
        digests: &[u64],
        options: &RunOptions,
    ) -> Result<Vec<(u64, Outcome)>> {
        if digests.is_empty() {
            return Ok(Vec::new());
        }
        let read = |at: usize| {
            let handle = states[at].handle()?;
            ensure!(!handle.is_stream(), "a pipe can be read only once");
            anyhow::Ok(State::into_text(handle.read_again()?.bytes)?)
        };
        let texts = [read(pair[0])?, read(pair[1])?];
        let parsed = [State::parse(&texts[0])?, State::parse(&texts[1])?];
        let same = same_objects(&parsed, digests);
        if same.is_empty() {
            return Ok(Vec::new());
        }
        // One state may know as a secret what the other has only as a key.
        let secrets = states[pair[0]]
            .secrets
            .and(&states[pair[1]].secrets)
            .with_all_of(&parsed[0])
            .with_all_of(&parsed[1]);
        let owner = |side: usize| {
            let (position, state) = (pair[side], &parsed[side]);
            let handle = states[position].handle()?;
            let (evidence, ignores) =
                (options.evidence.without_terraform(handle)?, self.migrations.ignores(handle));
            let breaks = memchr::memchr_iter(b'\n', state.text.as_bytes()).collect();
            anyhow::Ok(Owner { position, handle, secrets: secrets.clone(), evidence, ignores, breaks })
        };
        let owners = [owner(0)?, owner(1)?];
        let outcome = |(digest, [first, second]): (u64, [Instance; 2])| {
            Some((digest, self.of_object([(&owners[0], first), (&owners[1], second)], options)?))
        };
        Ok(same.into_iter().filter_map(outcome).collect())
    }

    /// The outcome for one object. `None` if `--target` covers neither of its entries.
    fn of_object(&self, mut sides: [(&Owner, Instance); 2], options: &RunOptions) -> Option<Outcome> {
        let targets = &self.migrations.targets;
        let is_target =
            |entry: Instance| targets.iter().any(|target| target.covers(entry.address().instance));
        if !targets.is_empty() && !sides.iter().any(|(_, entry)| is_target(*entry)) {
            return None;
        }
        if let Some(ignored) = sides.iter().find_map(|(owner, entry)| owner.ignoring(*entry)) {
            return Some(ignored);
        }
        // The finding goes to the entry that is the more likely one to forget.
        sides.sort_by_key(|(owner, entry)| !owner.is_unwanted(*entry));
        let [(owner, entry), (other, other_entry)] = sides;
        let (address, there) = (entry.address(), &other.handle.location);
        let because = format!("{there} has this object too, as {}", other.masked(other_entry));
        let mut next = if owner.is_unwanted(entry) && !other.is_unwanted(other_entry) {
            format!(
                "The configuration here no longer has this object, so an apply may destroy it. If {there} is to keep it, forget it here."
            )
        } else {
            format!(
                "Choose the state that keeps the object. In the other one only, take it out of the configuration, and forget \
                 it. If {there} is to keep it, forget it here."
            )
        };
        let mut commands = Vec::new();
        if owner.masked(entry) == address {
            let request = Request::new(RM, [&address.instance]).with("deposed", &address.deposed);
            let request = request.on(&by_directory(owner.handle)).with_run_flags(owner.handle, options);
            commands.push(request.with_key_flags(owner.handle, options).line());
        } else {
            next += " Use `tfstate-fix rm` with its key, which is a secret.";
        }
        let line = owner.breaks.partition_point(|at| *at < entry.offset()) + 1;
        let finding = Finding { line, commands, ..advice(address, because, next, &owner.secrets) };
        Some(Outcome::Found(owner.position, finding.into()))
    }

    /// One finding for all copies of a state, each of which comes with the number of objects that it shares.
    fn of_copies(&self, states: &[StateRun], original: usize, copies: Vec<(usize, usize)>) -> Vec<Outcome> {
        let (id, whole) = (&CHECK.about().id, ObjectAddress::default());
        // As a storage check, this is about the whole state, so a run with --target has it only by name.
        if !self.migrations.targets.is_empty() && !self.migrations.consent.migrations.contains(id) {
            return Vec::new();
        }
        let ignoring = |at: usize| {
            let ignores = self.migrations.ignores(states[at].handle.as_ref()?)?;
            Some(Outcome::Ignored(at, ignores.find(id, &whole)?.record(id, whole.clone()).into()))
        };
        if let Some(ignored) = ignoring(original) {
            return vec![ignored];
        }
        let (mut outcomes, mut left) = (Vec::new(), Vec::new());
        for (copy, shared) in copies {
            match ignoring(copy) {
                Some(ignored) => outcomes.push(ignored),
                None => left.push((copy, shared)),
            }
        }
        let Some(&(first, shared)) = left.first() else { return outcomes };
        let mut because = format!("it shares {} with {}", count(shared, "object"), states[original].location);
        if left.len() > 1 {
            let others = some_of(left[1..].iter().map(|(copy, _)| &states[*copy].location));
            because += &format!(". That state has more copies: {others}");
        }
        let next = "Apply only one of these states. If the others are backups, keep them where no run takes them for states.";
        let finding = advice(whole.clone(), because, next.into(), &states[first].secrets);
        let finding = Finding { summary: "This is a copy of another state".into(), ..finding };
        outcomes.push(Outcome::Found(first, finding.into()));
        outcomes
    }
}

/// The highest serial of each lineage.
fn newest_serials<'h>(all: impl Iterator<Item = &'h Holdings>) -> HashMap<Option<String>, u64> {
    let mut newest = HashMap::new();
    for Holdings { lineage, serial, .. } in all {
        let known = newest.entry(lineage.clone()).or_insert(*serial);
        *known = (*known).max(*serial);
    }
    newest
}

/// The entries of two states that are one object, among those with these sorted digests.
fn same_objects<'s>(states: &'s [State; 2], digests: &[u64]) -> Vec<(u64, [Instance<'s>; 2])> {
    let wanted = |state: &'s State| {
        let all = state.instances().filter_map(|(_, entry)| Some((entry.object_digest()?, entry)));
        all.filter(|(digest, _)| digests.binary_search(digest).is_ok())
    };
    let mut others = HashMap::new();
    for (digest, entry) in wanted(&states[1]) {
        others.entry(digest).or_insert(entry);
    }
    let pairs =
        wanted(&states[0]).filter_map(|(digest, entry)| Some((digest, [entry, *others.get(&digest)?])));
    pairs
        .filter(|(_, [entry, other])| sameness(*entry, *other, Within::TwoStates) == Sameness::Same)
        .collect()
}

fn advice(address: ObjectAddress, because: String, next: String, secrets: &KnownSecrets) -> Finding {
    let about = CHECK.about();
    Finding {
        origin: Origin::Migration(about.into()),
        diagnosis: Some(Diagnosis {
            verdict: Verdict::Suspected,
            only_when_named: false,
            only_when_agreed: false,
            moves_secret: false,
            is_conversion: false,
            because,
            effect: about.effect,
            proof: Proof::NotEnough,
        }),
        next,
        not_patched: Some(NotPatched::new(
            NotPatchedReason::Advice,
            "only you can tell which state is to keep it",
        )),
        ..Finding::of_command(DOCTOR, about.summary.clone(), address, secrets)
    }
}
