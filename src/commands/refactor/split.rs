//! What makes a move between states whole: the outputs that it determines, and the blocks that its references need.

use anyhow::Result;

use super::logic::wiring::{Side, Wire, data_block, dependency_block, identifier, output_block, wires};
use super::logic::{Crossing, Subject, store_outputs};
use crate::backend::{StateName, is_unit, reading_arguments};
use crate::base::{distinct, name_of, portable_text, relative_to};
use crate::evidence::{REMOTE_STATE, Values};
use crate::model::{Proposal, Remark};
use crate::redact::{KnownSecrets, strings_in};
use crate::run::{Directory, Loaded};
use crate::state::State;
use crate::sys::real_path;

/// The states of a move between states.
pub struct Split<'s, 'l> {
    all: &'s [Loaded<'l>],
    /// Each state before the move.
    subjects: &'s [Subject<'s>],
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
    let split = Split { all, subjects, directories, secrets };
    let result = |(subject, proposal): (&Subject, &Proposal)| {
        anyhow::Ok(proposal.patch.result(subject.state.text.as_bytes())?.into_owned())
    };
    let texts: Vec<_> = subjects.iter().zip(&*proposals).map(result).collect::<Result<_>>()?;
    let after: Vec<_> = texts.iter().map(|text| State::parse(text)).collect::<Result<_, _>>()?;
    for (index, state) in after.iter().enumerate() {
        split.add_outputs(index, state, proposals)?;
    }
    let side = |(index, after): (usize, _)| Side {
        location: subjects[index].location,
        proposal: &proposals[index],
        after,
        referrers: split.directories[index].iter().flat_map(|each| each.configuration.referrers()).collect(),
    };
    let wires = wires(&Vec::from_iter(after.iter().enumerate().map(side)));
    for (index, proposal) in proposals.iter_mut().enumerate() {
        proposal.remarks.extend(split.outputs_for(index, &wires));
        for of_owner in wires.chunk_by(|a, b| (a.reader, a.owner) == (b.reader, b.owner)) {
            proposal.remarks.extend((of_owner[0].reader == index).then(|| split.reading(of_owner)).flatten());
        }
    }
    Ok(())
}

impl Split<'_, '_> {
    fn values<'v>(&'v self, index: usize, state: &'v State<'v>) -> Option<Values<'v>> {
        let mut values = self.directories[index].as_ref()?.values(Some(state));
        // A destination may not be initialised yet.
        let subjects = [&self.subjects[index]].into_iter().chain(self.subjects);
        values.schemas = subjects.filter_map(|subject| subject.evidence.schemas.as_deref()).collect();
        Some(values)
    }

    fn add_outputs(&self, index: usize, after: &State, proposals: &mut [Proposal]) -> Result<()> {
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

    /// The outputs that other states need of the one at `index`.
    fn outputs_for(&self, index: usize, wires: &[Wire]) -> Option<Remark> {
        let block = |wire: &Wire| {
            let (expression, source) = &wire.before;
            let value = self
                .values(*source, self.subjects[*source].state)
                .map(|values| values.of_expression(expression));
            output_block(wire, value.iter().flat_map(strings_in).any(|text| self.secrets.occur_in(&text)))
        };
        let blocks =
            distinct(wires.iter().filter(|wire| wire.owner == index && !wire.is_declared).map(block));
        let lead = format!(
            "Other states will need these values. Declare them in {} before you move, and the move stores them:",
            self.directory_name(index)
        );
        (!blocks.is_empty()).then(|| Remark { text: lead, block: blocks.join("\n") })
    }

    /// How one state reads the values that it needs of one other.
    fn reading(&self, wires: &[Wire]) -> Option<Remark> {
        let (Wire { reader, owner, .. }, options) = (wires.first()?, self.all[0].options);
        let (handle, upstream) = (self.all[*reader].handle, self.all[*owner].handle);
        // A destination that has no configuration yet is likely to get it beside its state.
        let folder =
            self.directories[*reader].as_ref().map_or(&handle.home, |directory| &directory.workdir.folder);
        let its_folder =
            self.directories[*owner].as_ref().map_or(&upstream.home, |directory| &directory.workdir.folder);
        let [folder, its_folder] =
            [folder, its_folder].map(|folder| real_path(folder).unwrap_or(folder.clone()));
        let (name, names) = (identifier(&name_of(&its_folder)), StateName::all_of(upstream));
        let links = options.links_of(handle, Some(self.subjects[*reader].state));
        let existing = links.iter().find(|link| {
            link.is_in_root() && options.targets_of(link, handle).iter().any(|name| names.contains(name))
        });
        let (holder, block) = match existing {
            Some(link) => (link.name(), String::new()),
            None if is_unit(&folder) && is_unit(&its_folder) => (
                format!("dependency.{name}"),
                dependency_block(&name, &portable_text(&relative_to(&its_folder, &folder))),
            ),
            None => {
                let workspace = handle.workdir.as_ref().map_or("default", |workdir| &workdir.workspace);
                (
                    format!("data.{REMOTE_STATE}.{name}"),
                    data_block(&name, &reading_arguments(upstream, &folder)?, workspace),
                )
            }
        };
        let line = |Wire { name, before: (before, _), .. }: &Wire| {
            format!("# {before} becomes {holder}.outputs.{name}\n")
        };
        let lead = format!(
            "In {}, read the values of {} like this:",
            self.directory_name(*reader),
            self.directory_name(*owner)
        );
        Some(Remark { text: lead, block: block + &String::from_iter(wires.iter().map(line)) })
    }
}
