//! What `restore`, `undo` and the repairs of storage share: from the text that is to be the state to a proposal.

use anyhow::{Context, Result, ensure};

use crate::base::some_of;
use crate::history::{Copies, CopyKind, Entry, StateCopy, Survey, hidden_by};
use crate::model::{Objection, ObjectionKind, Proposal, Rewind};
use crate::redact::compare;
use crate::run::Loaded;
use crate::state::{Conflict, Patch, State, loading};

/// A text that is to take the place of a state.
pub struct WayBack {
    pub text: String,
    pub rewind: Rewind,
    /// The highest serial that is known to have been used, apart from those of the state and of `text`.
    pub highest_serial: u64,
    pub objections: Vec<Objection>,
}

impl WayBack {
    pub fn new(text: String, rewind: Rewind) -> Self {
        WayBack { text, rewind, highest_serial: 0, objections: Vec::new() }
    }

    /// Notes which of our writes came after a copy, and tells whether they are all that has changed the state since, up to
    /// the last of them.
    pub fn follow(&mut self, writes: &[&Entry], copy_sha256: &str, copy_serial: u64) -> bool {
        let by_id = writes.iter().position(|write| write.id == self.rewind.copy);
        let known = by_id
            .or_else(|| writes.iter().rposition(|write| write.before_sha256 == copy_sha256))
            .or_else(|| Some(writes.iter().rposition(|write| write.after_sha256 == copy_sha256)? + 1));
        let by_serial = || writes.iter().position(|write| write.record.after_serial > copy_serial);
        let later = &writes[known.or_else(by_serial).unwrap_or(writes.len())..];
        self.rewind.later_writes = later.iter().map(|write| write.id.clone()).collect();
        known.is_some()
            && later.first().is_none_or(|first| first.before_sha256 == copy_sha256)
            && later.windows(2).all(|pair| {
                pair[0].has_left(&pair[1].before_sha256, pair[1].record.before_serial, pair[1].pulled)
            })
    }

    /// Works out the differences from all that can be read of the state. With `hides_values`, they show no value.
    pub fn compare(&mut self, loaded: &mut Loaded, journal: &[Entry], hides_values: bool) -> Result<()> {
        let now = loaded.state.get().ok();
        if now.is_none() && self.rewind.readable.is_none() {
            self.rewind.readable.clone_from(&loaded.state.remains().text);
        }
        let (readable, result) =
            (self.rewind.readable.as_deref().map(State::parse).transpose()?, State::parse(&self.text)?);
        for state in readable.iter().chain([&result]) {
            *loaded.secrets = loaded.secrets.with_all_of(state);
        }
        let mut hidden = hidden_by(journal);
        hidden.is_all = hides_values;
        self.rewind.differences = compare(now.or(readable.as_ref()), &result, &hidden)?;
        Ok(())
    }

    /// Objects to the choice of a copy, if it may be another state's, or if one that may be newer cannot be read.
    pub fn doubt_choice(&mut self, copies: &Copies, survey: &Survey, chosen: Option<&StateCopy>) {
        if let (Some(CopyKind::Errored), Some(doubt)) = (chosen.map(|copy| copy.kind), &copies.errored_doubt)
        {
            self.objections.push(Objection::new(ObjectionKind::OtherLineage, doubt.clone()));
        }
        let unread = survey
            .unread_since(chosen)
            .map(|(copy, why)| format!("the copy {} cannot be read ({why})", copy.id));
        let problems = Vec::from_iter(unread.chain(copies.unsearched.iter().cloned()));
        if !problems.is_empty() {
            let reason =
                format!("there may be a newer copy than {}, since {}", self.rewind.copy, some_of(problems));
            self.objections.push(Objection::new(ObjectionKind::UnreadCopy, reason));
        }
    }

    /// For a lost state that was last stored encrypted, refuses to store it in the clear, and objects to a key that does
    /// not open its last copy.
    pub fn check_key(&mut self, loaded: &Loaded, survey: &Survey) -> Result<()> {
        if loaded.handle.own_settings_ask() == Some(false) {
            return Ok(());
        }
        let locked = survey.last_locked();
        let was_encrypted = locked.is_some() || survey.stored().next().is_some_and(|last| last.is_encrypted);
        ensure!(
            loaded.handle.is_encrypted || !was_encrypted,
            "OpenTofu has encrypted the last copy of this state, and {} would be stored in the clear. Name the state by a \
             working directory that has an `encryption` block, or set TF_ENCRYPTION",
            self.rewind.copy
        );
        if let Some((copy, why)) = locked {
            let reason = format!(
                "the state would be encrypted with a key that does not open its last copy, {}: {why}",
                copy.id
            );
            self.objections.push(Objection::new(ObjectionKind::UnreadCopy, reason));
        }
        Ok(())
    }

    /// Objects to keeping both entries of each conflict, which may be those of one object.
    pub fn doubt_namesakes(&mut self, conflicts: &[Conflict]) {
        let pair =
            |conflict: &Conflict| Some(format!("{} and {}", conflict.namesake.as_ref()?, conflict.address));
        let pairs = Vec::from_iter(conflicts.iter().filter_map(pair));
        if !pairs.is_empty() {
            let reason = format!(
                "these entries have the same id, and the state would have both: {}. If they are one object, a plan would \
                 destroy it for the extra address",
                some_of(pairs)
            );
            self.objections.push(Objection::new(ObjectionKind::SameId, reason));
        }
    }

    /// The proposal that writes the text, under a serial that Terraform takes for newer.
    pub fn into_proposal(self, loaded: &Loaded) -> Result<Proposal> {
        let WayBack { text, rewind, highest_serial, objections } = self;
        let (now, provenance) =
            (loaded.state.get().ok().map(|state| state.serial), loaded.handle.backend.provenance());
        let (serial, warning) = {
            let result = State::parse(&text)?;
            // Only a warning: going back undoes a repair too, if that is what the user wants.
            let problem = loading::of_state(&result).into_iter().find(|(_, problem)| problem.stops_loading);
            let warning = |(address, problem): (_, loading::Problem)| {
                format!("Terraform cannot load this backup. In {address}, {}", problem.message)
            };
            (result.serial, problem.map(warning))
        };
        let last = match now {
            // `state push` takes only the very next serial.
            Some(now) if provenance.is_pulled => now,
            _ => highest_serial.max(serial).max(loaded.state.serial().max(provenance.serial).unwrap_or(0)),
        };
        let serial = last.checked_add(1).context("the serial cannot be raised any further")?;
        Ok(Proposal {
            patch: Patch::replacing(now, text, serial)?,
            rewind: Some(rewind),
            objections,
            warnings: Vec::from_iter(warning),
            ..Proposal::default()
        })
    }
}
