//! Having the plans in a private copy read other outputs than those that the other states have stored.
//!
//! An override file points each such `terraform_remote_state` at a local state, which has only the outputs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use hcl_edit::expr::Expression;

use super::copy::DirectoryCopy;
use super::{GivenOutputs, PlanError};
use crate::address::Key;
use crate::base::{distinct, portable_text};
use crate::evidence::{REMOTE_STATE, REMOTE_STATE_ARGUMENTS, RemoteState};
use crate::sys::write_private;

/// Override files count in the order of their names.
const FILE: &str = "zzzz_tfstate_fix_override.tf";

/// The outputs that a plan is to read in place of stored ones. They may hold secrets.
#[derive(Default)]
pub struct Upstream {
    /// The texts of states that have only outputs. Each is encrypted if the state that it stands for is.
    pub states: Vec<String>,
    /// Every `terraform_remote_state` of the directory, with the position of the state that it is to read instead.
    pub remote_states: Vec<(RemoteState, Option<usize>)>,
    pub dependencies: Vec<GivenOutputs>,
}

impl Upstream {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && self.dependencies.is_empty()
    }

    /// Whether an error of the real directory lies in the settings of a data source that the copy does not use. It would
    /// come again after the write, unless it only says that the other state does not exist yet.
    pub fn hides(&self, error: &PlanError) -> bool {
        let mut replaced = self.remote_states.iter().filter(|(_, position)| position.is_some());
        let name = error.address.as_ref().map(|address| address.resource.in_configuration());
        !error.is_missing_upstream()
            && replaced.any(|(data, _)| Some(data.address.resource.in_configuration()) == name)
    }

    /// Writes the states into `scratch`, and the override files into the copy.
    pub(super) fn put_into(&self, copy: &DirectoryCopy, scratch: &Path) -> Result<()> {
        let file = |position: usize| scratch.join(format!("upstream-{position}.tfstate"));
        for (position, text) in self.states.iter().enumerate() {
            write_private(&file(position), text.as_bytes())?;
        }
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for (data, position) in &self.remote_states {
            let path = position.map(|position| portable_text(&file(position)));
            blocks.entry((&data.folder, &data.address.resource.name)).or_default().push((data, path));
        }
        let mut files = BTreeMap::<_, String>::new();
        for ((folder, _), instances) in
            blocks.iter().filter(|(_, all)| all.iter().any(|(_, path)| path.is_some()))
        {
            *files.entry(folder).or_default() += &override_of(instances)?;
        }
        files.into_iter().try_for_each(|(folder, text)| copy.add_file(folder, FILE, &text))
    }
}

/// The block that overrides one data source. Each of its instances comes with the file that it is to read, if any.
fn override_of(instances: &[(&RemoteState, Option<String>)]) -> Result<String> {
    let data = instances[0].0;
    let quoted = |text: &str| Expression::from(text).to_string();
    let reading = |path: &str| [quoted("local"), format!("{{ path = {} }}", quoted(path)), quoted("default")];
    let by_key = distinct(instances.iter().map(|(data, path)| (&data.address.key, path.as_deref())));
    let keys = distinct(by_key.iter().map(|(key, _)| *key));
    let arguments = match (&distinct(by_key.iter().map(|(_, path)| *path))[..], &data.written) {
        ([Some(path)], _) => reading(path),
        (_, Some(written)) if keys.len() == by_key.len() && !keys.contains(&&Key::None) => {
            let selector = if matches!(keys[0], Key::Index(_)) { "count.index" } else { "each.key" };
            std::array::from_fn(|argument| {
                let member = |(key, path): &(&Key, Option<&str>)| {
                    let key = crate::json::to_text(&key.to_value()?).ok()?.into_owned();
                    Some(format!("{} = {}", quoted(&key), reading((*path)?)[argument]))
                };
                let members = Vec::from_iter(by_key.iter().filter_map(member)).join(", ");
                format!("try({{ {members} }}[{selector}], (\n{}\n))", written[argument])
            })
        }
        _ => bail!(
            "{} cannot be pointed at the new outputs, because its block is used for several states",
            data.address.resource.in_configuration()
        ),
    };
    let lines =
        REMOTE_STATE_ARGUMENTS.iter().zip(arguments).map(|(name, value)| format!("  {name} = {value}\n"));
    Ok(format!(
        "data \"{REMOTE_STATE}\" {} {{\n{}}}\n",
        quoted(&data.address.resource.name),
        String::from_iter(lines)
    ))
}
