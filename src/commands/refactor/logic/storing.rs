//! Storing the outputs that a move between states determines, so that other states can read them without an apply.

use std::collections::HashSet;

use anyhow::Result;

use super::editor::{Editor, dependencies};
use super::{MV, Subject};
use crate::address::{InstanceAddress, ResourceAddress};
use crate::evidence::DeclaredOutput;
use crate::model::Proposal;
use crate::redact::KnownSecrets;
use crate::state::{Instance, State};

/// What a move does to the entries of one state.
pub struct Crossing {
    /// The resources that get an instance.
    arrived: HashSet<ResourceAddress>,
    /// The names of the resources that lose an instance, and of those on which such an instance depends.
    departed: HashSet<String>,
    needed: HashSet<String>,
    /// The state had no resources before.
    is_new: bool,
}

/// The entries of `state` at whose addresses `other` has none.
fn only_in<'s>(state: &'s State, other: &State) -> Vec<Instance<'s>> {
    let address = |entry: Instance| entry.address().instance.normalized();
    let others = HashSet::<InstanceAddress>::from_iter(other.instances().map(|(_, entry)| address(entry)));
    state.instances().map(|(_, entry)| entry).filter(|entry| !others.contains(&address(*entry))).collect()
}

impl Crossing {
    pub fn between(before: &State, after: &State) -> Self {
        let gone = only_in(before, after);
        Crossing {
            arrived: only_in(after, before)
                .iter()
                .map(|entry| entry.address().instance.normalized().resource)
                .collect(),
            departed: gone.iter().map(|entry| entry.resource.as_dependency()).collect(),
            needed: gone.into_iter().flat_map(dependencies).collect(),
            is_new: before.resources.is_empty(),
        }
    }

    /// Whether the move is a reason to store an output: it is made from what arrives, or the state lacks it and what
    /// leaves may need it. A new state gets its constants too.
    fn calls_for(&self, output: &DeclaredOutput, is_stored: bool) -> bool {
        let is_needed = |resource: &ResourceAddress| self.needed.contains(&resource.in_configuration());
        output.reads.iter().any(|resource| self.arrived.contains(resource))
            || (!is_stored && (self.is_new || output.reads.iter().any(is_needed)))
    }

    /// Whether an output, as it was declared before the move, is made from what leaves.
    pub fn takes_away(&self, output: &DeclaredOutput) -> bool {
        output.reads.iter().any(|resource| self.departed.contains(&resource.in_configuration()))
    }
}

/// Adds to `proposal` the outputs that the move determines. `subject` has the state that the proposal gives so far.
///
/// `holder_of` gives the location of a source that has an output of that name.
pub fn store_outputs(
    subject: &Subject,
    (declared, crossing): (Vec<DeclaredOutput>, &Crossing),
    secrets: &KnownSecrets,
    holder_of: &dyn Fn(&str) -> Option<String>,
    proposal: &mut Proposal,
) -> Result<()> {
    let mut editor = Editor::new(subject, secrets);
    for output in declared {
        let (name, present) = (&output.name, editor.output(&output.name));
        let is_named = proposal.findings.iter().any(|finding| finding.output() == Some(name));
        if is_named || !crossing.calls_for(&output, present.is_some()) {
            continue;
        }
        let why_not = match output.stored {
            Ok(stored) if stored == present.clone().unwrap_or_default() || stored.is_null() => continue,
            Ok(stored) if output.has_secret && stored["sensitive"] != true => {
                "it holds a secret and is not declared as sensitive".into()
            }
            Ok(stored) => {
                editor.set_output(MV, "Store it, as the configuration declares it", name, Some(stored))?;
                continue;
            }
            Err(reason) => reason,
        };
        let way_on = holder_of(name).map_or(String::new(), |source| {
            format!(". If {source} has the right value under that name, move output.{name} too")
        });
        let outcome = if present.is_some() { "keeps its value" } else { "is not stored" };
        editor
            .warnings
            .push(format!("output.{name} {outcome} until the next apply, because {why_not}{way_on}"));
    }
    let mut stored = Proposal::default();
    let draft = editor.finish(&mut stored)?;
    proposal.warnings.append(&mut stored.warnings);
    if !draft.is_empty() {
        stored.patch.finish(subject.state, &draft)?;
        proposal.patch.extend(subject.state.text, stored.patch)?;
    }
    stored.findings.into_iter().try_for_each(|finding| proposal.add(finding))
}
