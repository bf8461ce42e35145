//! The ways in which a working directory reads the outputs of other states.

use std::path::PathBuf;

use serde_json::Value;

use super::RunOptions;
use crate::address::{Key, without_keys};
use crate::backend::{Place, StateArg, StateHandle, StateName, directory_of};
use crate::evidence::{Configuration, RemoteState, RootModule, Values, module_files};
use crate::state::{Object, State};
use crate::sys::{Disk, from_here};
use crate::terraform::{Dependency, Workdir, data_folder};

/// The working directory of a state, with its configuration.
pub struct Directory {
    pub workdir: Workdir,
    /// The folder of its root module. For Terragrunt, it is in the cache.
    pub module: PathBuf,
    pub configuration: Configuration,
}

impl Directory {
    /// The directory by which a state was named, or whose local state it is. `None` if that has no configuration.
    pub fn of(handle: &StateHandle) -> Option<Self> {
        let of_file = || {
            directory_of(handle.file()?).map(|found| Workdir { folder: from_here(&found.folder), ..found })
        };
        let workdir = handle.workdir.clone().or_else(of_file)?;
        Directory::at(handle.module_folder.clone().unwrap_or(workdir.folder.clone()), workdir)
    }

    pub fn at(module: PathBuf, workdir: Workdir) -> Option<Self> {
        module_files(&Disk, &module).ok()?.first()?;
        let root = RootModule { disk: &Disk, data_folder: data_folder(&module), folder: module.clone() };
        Some(Directory { workdir, module, configuration: Configuration::new(root, None) })
    }

    /// The directory as a message names it.
    pub fn name(&self) -> String {
        match self.arg().location().as_str() {
            "." | "" => "the current directory".into(),
            location => location.into(),
        }
    }

    /// The argument that names its state.
    pub fn arg(&self) -> StateArg {
        let Workdir { folder, workspace, .. } = &self.workdir;
        StateArg {
            place: Place::Path(folder.clone()),
            workspace: Some(workspace.clone()).filter(|name| name != "default"),
            environment: self.workdir.environment_name().map(Into::into),
            ..StateArg::default()
        }
    }

    pub fn name_with_workspace(&self) -> String {
        match self.workdir.workspace.as_str() {
            "default" => self.name(),
            workspace => format!("workspace {workspace} of {}", self.name()),
        }
    }

    /// The evaluator of the configuration. It knows no variable of the root module.
    pub fn values<'v>(&'v self, state: Option<&'v State<'v>>) -> Values<'v> {
        let mut values = Values::new(&self.configuration, state);
        values.workspace = Some(&self.workdir.workspace);
        values
    }
}

/// One way in which a directory reads another state.
pub enum Link {
    /// A `terraform_remote_state`, with the state that it reads, if that is known.
    Data(Box<RemoteState>, Option<StateName>),
    Dependency(Dependency),
}

impl Link {
    /// The link as the configuration refers to it.
    pub fn name(&self) -> String {
        match self {
            Link::Data(data, _) => data.address.to_string(),
            Link::Dependency(dependency) => format!("dependency.{}", dependency.name),
        }
    }

    pub fn is_in_root(&self) -> bool {
        !matches!(self, Link::Data(data, _) if !data.address.resource.module.as_str().is_empty())
    }

    /// Whether the configuration may read this output through it.
    pub fn reads(&self, output: &str) -> bool {
        match self {
            Link::Data(data, _) => data.reads(output),
            Link::Dependency(dependency) => dependency.reads(output),
        }
    }
}

/// The instances of a data source as the last apply has stored them, which tell what the configuration alone does not.
fn as_stored(data: &RemoteState, state: &State) -> Vec<RemoteState> {
    let name = without_keys(&data.address.to_string());
    let resources = state.resources.iter().filter(|resource| resource.as_dependency() == name);
    let entries = resources.flat_map(|resource| resource.instances());
    let stored =
        entries.filter_map(|entry| Some((entry.address().instance, Object::read(entry).ok()?.attributes)));
    let is_meant = |(address, _): &(_, Value)| data.address.key == Key::None || *address == data.address;
    stored.filter(is_meant).map(|(address, arguments)| data.with(address, arguments)).collect()
}

fn data_links(handle: &StateHandle, state: Option<&State>) -> Vec<Link> {
    let Some(directory) = Directory::of(handle) else { return Vec::new() };
    let (mut values, mut links) = (directory.values(state), Vec::new());
    values.variables = Some(handle.codec.variables());
    let name = |data: &RemoteState| StateName::read_by(&data.arguments, &directory.module);
    for data in values.remote_states() {
        let stored = state.filter(|_| name(&data).is_none()).map(|state| as_stored(&data, state));
        let all = stored.filter(|stored| !stored.is_empty()).unwrap_or(vec![data]);
        links.extend(all.into_iter().map(|data| Link::Data(data.clone().into(), name(&data))));
    }
    links
}

impl RunOptions {
    /// The links of a state's directory. Terragrunt is asked for those of a unit. Without `state`, that is read only if
    /// the configuration does not tell where a link leads.
    pub fn links_of(&self, handle: &StateHandle, state: Option<&State>) -> Vec<Link> {
        let mut links = data_links(handle, state);
        if state.is_none()
            && links.iter().any(|link| matches!(link, Link::Data(_, None)))
            && let Ok(snapshot) = handle.read_again()
            && let Ok(text) = State::into_text(snapshot.bytes)
        {
            links = data_links(handle, State::parse(&text).ok().as_ref());
        }
        if let Some(workdir) = &handle.workdir {
            let (program, timeout) = (self.program(handle, workdir), self.resolver.access.program_timeout());
            links.extend(Dependency::all_of(&program, workdir, timeout).into_iter().map(Link::Dependency));
        }
        links
    }

    /// The state of a unit on which that of `reader` depends. Terragrunt reads it in the reader's workspace.
    pub fn dependency_state(&self, dependency: &Dependency, reader: &StateHandle) -> Option<StateHandle> {
        let workspace = reader.workdir.as_ref().map(|workdir| workdir.workspace.clone());
        self.one_state(&StateArg { workspace, may_be_new: true, ..StateArg::to(&dependency.folder) }).ok()
    }

    /// The names of the state to which a link of `reader` leads.
    pub fn targets_of(&self, link: &Link, reader: &StateHandle) -> Vec<StateName> {
        match link {
            Link::Data(_, name) => Vec::from_iter(name.clone()),
            Link::Dependency(dependency) => {
                self.dependency_state(dependency, reader).iter().flat_map(StateName::all_of).collect()
            }
        }
    }
}
