//! The remarks with the blocks that the references between the states of a move need.

use std::path::{Path, PathBuf};

use super::Split;
use crate::backend::{StateName, reading_arguments};
use crate::base::{distinct, name_of, portable_text, relative_to};
use crate::commands::refactor::logic::wiring::{
    Wire, data_block, dependency_block, identifier, inputs_block, output_block, variable_block,
};
use crate::evidence::REMOTE_STATE;
use crate::model::Remark;
use crate::run::Link;
use crate::sys::real_path;
use crate::terraform::is_unit;

impl Split<'_, '_> {
    /// The remarks for the state at `index`. `wires` are in the order of their readers and owners.
    pub(super) fn remarks(&self, index: usize, wires: &[Wire]) -> Vec<Remark> {
        let read = wires.chunk_by(|a, b| (a.reader, a.owner) == (b.reader, b.owner));
        let read =
            read.filter(|of_owner| of_owner[0].reader == index).flat_map(|of_owner| self.reading(of_owner));
        self.outputs_for(index, wires).into_iter().chain(read).collect()
    }

    /// The real folder of a state's directory. One that has no configuration yet is likely to get it beside its state.
    fn folder(&self, index: usize) -> PathBuf {
        let folder = self.directories[index].as_ref().map(|directory| &directory.workdir.folder);
        let folder = folder.unwrap_or(&self.all[index].handle.home);
        real_path(folder).unwrap_or(folder.clone())
    }

    /// Whether a value is a secret. Its resource may be declared in the old place by now, or in the new one.
    fn is_secret(&self, Wire { before: (old, source), value, owner, .. }: &Wire) -> bool {
        let places = [(*source, self.subjects[*source].state, old), (*owner, &self.after[*owner], value)];
        places.into_iter().any(|(index, state, text)| {
            self.values(index, state).is_some_and(|values| values.gives_secret(text))
        })
    }

    /// The outputs that other states need of the one at `index`.
    fn outputs_for(&self, index: usize, wires: &[Wire]) -> Option<Remark> {
        let missing = wires.iter().filter(|wire| wire.owner == index && !wire.is_declared);
        let blocks = distinct(missing.map(|wire| output_block(wire, self.is_secret(wire))));
        let text = format!(
            "Other states will need these values. Declare them in {} before you move, and the move stores them:",
            self.directory_name(index)
        );
        (!blocks.is_empty()).then(|| Remark { text, block: blocks.join("\n") })
    }

    /// How one state reads the values that it needs of one other.
    fn reading(&self, wires: &[Wire]) -> Vec<Remark> {
        let (Wire { reader, owner, .. }, options) = (&wires[0], self.all[0].options);
        let (handle, names) = (self.all[*reader].handle, StateName::all_of(self.all[*owner].handle));
        let [folder, its_folder] = [*reader, *owner].map(|index| self.folder(index));
        let name = identifier(&name_of(&its_folder));
        let links = options.links_of(handle, Some(self.subjects[*reader].state));
        let existing = links.iter().find(|link| {
            link.is_in_root() && options.targets_of(link, handle).iter().any(|name| names.contains(name))
        });
        match existing {
            Some(link @ Link::Dependency(_)) => self.by_dependency(wires, &link.name(), String::new()),
            Some(link) => vec![self.by_data(wires, &link.name(), String::new())],
            None if is_unit(&folder) && is_unit(&its_folder) => {
                let block = dependency_block(&name, &portable_text(&relative_to(&its_folder, &folder)));
                self.by_dependency(wires, &format!("dependency.{name}"), block + "\n")
            }
            None => {
                let block = self.data_block(&wires[0], &name, &folder);
                Vec::from_iter(
                    block.map(|block| self.by_data(wires, &format!("data.{REMOTE_STATE}.{name}"), block)),
                )
            }
        }
    }

    fn data_block(&self, Wire { reader, owner, .. }: &Wire, name: &str, folder: &Path) -> Option<String> {
        let [handle, upstream] = [reader, owner].map(|index| self.all[*index].handle);
        let workspace = handle.workdir.as_ref().map_or("default", |workdir| &workdir.workspace);
        let mut block = data_block(name, &reading_arguments(upstream, folder)?, workspace);
        if handle.arg.environment.is_some() {
            block += "# These settings are for one environment. Make them depend on a variable, so that each reads its own.\n";
        }
        if upstream.is_encrypted {
            block += "# That state is encrypted. Give its method to `remote_state_data_sources`, in the `encryption` block here.\n";
        }
        Some(block)
    }

    fn by_data(&self, wires: &[Wire], holder: &str, block: String) -> Remark {
        let line = |wire: &Wire| {
            let new = format!("{holder}.outputs.{}{}", wire.name, wire.key());
            // A value from another state has lost its mark.
            let new = if self.is_secret(wire) { format!("sensitive({new})") } else { new };
            format!("# {} becomes {new}\n", wire.written)
        };
        let [reader, owner] = [wires[0].reader, wires[0].owner].map(|index| self.directory_name(index));
        let text = format!("In {reader}, read the values of {owner} like this:");
        Remark { text, block: block + &String::from_iter(wires.iter().map(line)) }
    }

    fn by_dependency(&self, wires: &[Wire], holder: &str, block: String) -> Vec<Remark> {
        let [reader, owner] = [wires[0].reader, wires[0].owner].map(|index| self.directory_name(index));
        let variable = |wire: &Wire| {
            let block = variable_block(&wire.name, self.is_secret(wire));
            format!("{block}# {} becomes var.{}{}\n", wire.written, wire.name, wire.key())
        };
        vec![
            Remark {
                text: format!("In the terragrunt.hcl of {reader}, read the values of {owner} like this:"),
                block: block + &inputs_block(holder, wires),
            },
            Remark {
                text: format!("In the module of {reader}, take them as variables:"),
                block: Vec::from_iter(wires.iter().map(variable)).join("\n"),
            },
        ]
    }
}
