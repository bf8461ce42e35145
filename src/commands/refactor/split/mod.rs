//! What makes a move between states whole: the outputs that it determines, and the blocks that its references need.

mod blocks;
mod siblings;

use anyhow::Result;

use super::logic::wiring::{Side, torn_blocks, wires};
use super::logic::{Crossing, Subject, store_outputs};
use crate::base::some_of;
use crate::evidence::Values;
use crate::model::{Proposal, Remark};
use crate::redact::KnownSecrets;
use crate::run::{Directory, Loaded};
use crate::state::State;

/// The states of a move between states.
pub struct Split<'s, 'l> {
    all: &'s [Loaded<'l>],
    /// Each state before the move.
    subjects: &'s [Subject<'s>],
    /// Each state after it, without the outputs that it determines.
    after: &'s [State<'s>],
    /// The directory of each state that gives or takes anything.
    directories: Vec<Option<Directory>>,
    secrets: KnownSecrets,
}

/// Adds the outputs and the blocks to the proposals of a move between states.
pub fn complete(all: &[Loaded], subjects: &[Subject], proposals: &mut [Proposal]) -> Result<()> {
    let takes_part =
        |proposal: &Proposal| !proposal.transfer.from.is_empty() || !proposal.transfer.to.is_empty();
    let directory =
        |(loaded, proposal): (&Loaded, _)| takes_part(proposal).then(|| Directory::of(loaded.handle))?;
    let directories = Vec::from_iter(all.iter().zip(&*proposals).map(directory));
    if directories.iter().all(Option::is_none) {
        return Ok(());
    }
    let secrets = all.iter().fold(KnownSecrets::default(), |all, loaded| all.and(loaded.secrets));
    let result = |(subject, proposal): (&Subject, &Proposal)| {
        anyhow::Ok(proposal.patch.result(subject.state.text.as_bytes())?.into_owned())
    };
    let texts: Vec<_> = subjects.iter().zip(&*proposals).map(result).collect::<Result<_>>()?;
    let after: Vec<_> = texts.iter().map(|text| State::parse(text)).collect::<Result<_, _>>()?;
    let split = Split { all, subjects, after: &after, directories, secrets };
    for index in 0..after.len() {
        split.add_outputs(index, proposals)?;
    }
    let side = |(index, after): (usize, _)| Side {
        location: subjects[index].location,
        proposal: &proposals[index],
        after,
        referrers: split.directories[index].iter().flat_map(|each| each.configuration.referrers()).collect(),
    };
    let sides = Vec::from_iter(after.iter().enumerate().map(side));
    let (wires, torn) =
        (wires(&sides), Vec::from_iter((0..sides.len()).map(|index| torn_blocks(&sides, index))));
    for ((index, proposal), torn) in proposals.iter_mut().enumerate().zip(torn) {
        proposal.remarks.extend(split.remarks(index, &wires));
        if !torn.is_empty() {
            let text = format!(
                "No blocks are printed for the references of {}, since that moves only in part, or into or out of a module. \
                 Pass those values through outputs yourself.",
                some_of(torn)
            );
            proposal.remarks.push(Remark { text, block: String::new() });
        }
        proposal.warnings.extend(split.sibling_warnings(index, proposal));
    }
    Ok(())
}

impl Split<'_, '_> {
    fn values<'v>(&'v self, index: usize, state: &'v State<'v>) -> Option<Values<'v>> {
        let mut values = self.directories[index].as_ref()?.values(Some(state));
        values.secrets = self.secrets.clone();
        // A destination may not be initialised yet.
        let subjects = [&self.subjects[index]].into_iter().chain(self.subjects);
        values.schemas = subjects.filter_map(|subject| subject.evidence.schemas.as_deref()).collect();
        Some(values)
    }

    fn add_outputs(&self, index: usize, proposals: &mut [Proposal]) -> Result<()> {
        let after = &self.after[index];
        let (subject, Some(values)) = (&self.subjects[index], self.values(index, after)) else {
            return Ok(());
        };
        let (crossing, proposal) = (Crossing::between(subject.state, after), &mut proposals[index]);
        let (from, to) = (proposal.transfer.from.clone(), proposal.transfer.to.clone());
        let holder_of = |name: &str| {
            let mut sources =
                self.subjects.iter().filter(|other| from.iter().any(|from| from == other.location));
            sources
                .find(|source| source.state.outputs().get(name).is_some())
                .map(|source| source.location.into())
        };
        let patched = Subject { state: after, ..*subject };
        store_outputs(&patched, (values.outputs(), &crossing), &self.secrets, &holder_of, proposal)?;
        if to.is_empty() {
            return Ok(());
        }
        let declares =
            |index: usize, name: &str| self.directories[index].as_ref()?.configuration.has_output(name);
        let before = self.values(index, subject.state).map(|values| values.outputs()).unwrap_or_default();
        for name in after.outputs().0.iter().map(|output| output.name()) {
            let is_heir = |other: &usize| {
                to.iter().any(|to| to == self.subjects[*other].location)
                    && declares(*other, &name) == Some(true)
            };
            let heir =
                (0..self.subjects.len()).find(is_heir).filter(|_| declares(index, &name) == Some(false));
            if let Some(heir) = heir {
                proposal.warnings.push(format!(
                    "output.{name} is now declared for {}, and stays here until the next apply. To take it out at once, \
                     move or remove output.{name} too",
                    self.subjects[heir].location
                ));
            }
            if heir.is_some()
                || before.iter().any(|output| output.name == name && crossing.takes_away(output))
            {
                proposal.doomed_outputs.push(name.into_owned());
            }
        }
        Ok(())
    }

    fn directory_name(&self, index: usize) -> String {
        self.directories[index].as_ref().map_or(self.subjects[index].location.into(), Directory::name)
    }
}
