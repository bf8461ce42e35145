//! Telling the states that a search has found from the copies that people keep of them.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::backend::{Place, StateHandle, or_empty};
use crate::base::{ERRORED_FILE, decode, pattern};
use crate::run::{Batch, Job, StateRun, Ui, has_configuration};
use crate::state::lineage_in;
use crate::sys::real_path;

/// A state of a run that searches.
pub struct Candidate<'a> {
    pub state: StateRun,
    /// The folder below which it was found. `None` if the user named the state itself.
    pub root: Option<&'a Path>,
}

/// What a [`Candidate`] turns out to be.
#[derive(Clone)]
pub enum Role {
    Original,
    /// Another candidate is the same state, and more is known about that one.
    Repeat,
    Copy,
    /// It may be a copy, for this reason.
    Doubtful(String),
}

/// How much speaks for a state being the one that is in use, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// No configuration refers to it.
    Unused,
    /// It is the local state of a directory that has a configuration.
    Configured,
    /// The user or the settings have named it, or a backend keeps it.
    Certain,
}

/// What a candidate says about its descent.
enum Lineage {
    Known(String),
    /// It does not exist yet, or its format has no lineage.
    Absent,
    Unreadable,
}

impl Job for &Candidate<'_> {
    fn size(&self) -> u64 {
        self.handle().and_then(|handle| handle.size).unwrap_or(0)
    }
}

impl Candidate<'_> {
    fn handle(&self) -> Option<&StateHandle> {
        self.state.handle.as_ref()
    }

    /// The directory whose state it is. `None` for a loose file.
    fn directory(&self) -> Option<&Path> {
        Some(&self.handle()?.workdir.as_ref()?.folder)
    }

    /// The directory or the file that the search came upon.
    fn path(&self) -> &Path {
        match (self.directory(), self.handle().map(|handle| &handle.arg.place)) {
            (Some(directory), _) => directory,
            (None, Some(Place::Path(file))) => file,
            (None, _) => Path::new(""),
        }
    }

    fn standing(&self) -> Standing {
        let is_listed = self.handle().is_some_and(|handle| handle.arg.environment.is_some());
        if self.root.is_none() || is_listed || self.handle().and_then(StateHandle::file).is_none() {
            Standing::Certain
        } else if self.directory().is_some_and(has_configuration) {
            Standing::Configured
        } else {
            Standing::Unused
        }
    }

    /// Whether its path below the root says that it is a copy, as `backups/prod.tfstate` does.
    fn is_named_as_copy(&self) -> bool {
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(^|[^a-z])(backups?|bak)([^a-z]|$)"));
        let root = self.root.and_then(|root| real_path(root).ok());
        let Some((file, root)) = self.handle().and_then(StateHandle::file).zip(root) else { return false };
        file.ends_with(ERRORED_FILE)
            || file.strip_prefix(root).is_ok_and(|below| WORD.is_match(&below.to_string_lossy()))
    }

    fn lineage(&self) -> Lineage {
        let Some(handle) = self.handle() else { return Lineage::Unreadable };
        // A pipe can be read only once.
        if handle.is_stream() {
            return Lineage::Absent;
        }
        let Ok(snapshot) = or_empty(handle.backend.read()) else { return Lineage::Unreadable };
        let Ok(text) = decode(&snapshot.bytes) else { return Lineage::Unreadable };
        match lineage_in(&text) {
            Some(found) => Lineage::Known(found.into()),
            None if text.trim_end().ends_with('}') || (text.is_empty() && handle.file().is_none()) => {
                Lineage::Absent
            }
            None => Lineage::Unreadable,
        }
    }
}

/// The role of each candidate. It reads them, unless there is nothing to tell apart.
pub fn roles(all: &[Candidate], batch: Batch, ui: &dyn Ui) -> Vec<Role> {
    let standings = Vec::from_iter(all.iter().map(Candidate::standing));
    let (mut roles, mut seen) = (vec![Role::Original; all.len()], HashSet::new());
    let mut best_first = Vec::from_iter(0..all.len());
    best_first.sort_by_key(|&index| std::cmp::Reverse((standings[index], all[index].directory().is_some())));
    for &index in &best_first {
        let is_new = all[index].handle().is_none_or(|handle| seen.insert(&handle.identity));
        if !is_new && standings[index] != Standing::Certain {
            roles[index] = Role::Repeat;
        } else if standings[index] == Standing::Unused && all[index].is_named_as_copy() {
            roles[index] = Role::Copy;
        }
    }
    best_first.retain(|&index| matches!(roles[index], Role::Original));
    if best_first.len() < 2 || best_first.iter().all(|&index| standings[index] == Standing::Certain) {
        return roles;
    }
    let jobs = Vec::from_iter(best_first.iter().map(|&index| &all[index]));
    let progress = ui.progress("Finding", jobs.len());
    let lineages =
        Batch { failures_left: usize::MAX, ..batch }.run(&progress, jobs, |each| (each.lineage(), false));
    let is_loose = |index: usize| standings[index] == Standing::Unused && all[index].directory().is_none();
    let (mut families, mut unreadable) = (HashMap::<_, Vec<_>>::new(), None);
    for (&index, lineage) in best_first.iter().zip(lineages) {
        match lineage.unwrap_or(Lineage::Unreadable) {
            Lineage::Known(lineage) => families.entry(lineage).or_default().push(index),
            Lineage::Unreadable if !is_loose(index) => {
                unreadable = unreadable.or(Some(&all[index].state.location))
            }
            Lineage::Unreadable | Lineage::Absent => {}
        }
    }
    for family in families.values() {
        judge_family(family, all, &standings, &mut roles);
    }
    // A loose file may be the last good copy of a state that cannot be read.
    if let Some(location) = unreadable {
        for index in best_first {
            if is_loose(index) && matches!(roles[index], Role::Original) {
                roles[index] =
                    Role::Doubtful(format!("it cannot be compared with {location}, which cannot be read"));
            }
        }
    }
    roles
}

/// Gives their roles to the candidates of one lineage. `family` has their places, with the highest standing first.
fn judge_family(family: &[usize], all: &[Candidate], standings: &[Standing], roles: &mut [Role]) {
    let highest = standings[family[0]];
    let peers = family.iter().filter(|&&index| standings[index] == highest);
    let directories = HashSet::<&Path>::from_iter(peers.filter_map(|&index| all[index].directory()));
    // Among equals, a directory's own state is the original of what is kept in that directory.
    let is_kept_by_a_peer =
        |candidate: &Candidate| candidate.path().ancestors().skip(1).any(|above| directories.contains(above));
    let (lesser, rest): (Vec<usize>, Vec<usize>) = family.iter().partition(|&&index| {
        standings[index] < highest || (highest != Standing::Certain && is_kept_by_a_peer(&all[index]))
    });
    let doubt =
        |other: usize| Role::Doubtful(format!("it has the same lineage as {}", all[other].state.location));
    // A state that a configuration uses may have begun as a copy, as when a state is split.
    for index in lesser {
        roles[index] = if standings[index] == Standing::Unused { Role::Copy } else { doubt(rest[0]) };
    }
    if highest == Standing::Certain {
        return;
    }
    for &index in &rest {
        // The workspaces of one directory are all in use.
        if let Some(&other) = rest.iter().find(|&&other| all[other].path() != all[index].path()) {
            roles[index] = doubt(other);
        }
    }
}
