//! A layout on the disk, applied with the real program.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::layouts::Layout;
use crate::real_plan::Actions;
use crate::support::Ran;
use crate::support::http_backend::HttpBackend;
use crate::tools::{Tool, installed, write_mirror};
use crate::workdir::Workdir;

/// The mode and the content of everything that `doctor` must leave alone, by name.
pub type Snapshot = BTreeMap<String, (u32, Vec<u8>)>;

pub struct Tree<'l> {
    layout: &'l Layout,
    workdir: Workdir,
    backend: HttpBackend,
    /// What the team types: `terraform`, `tofu` or `terragrunt`.
    program: &'static str,
}

impl<'l> Tree<'l> {
    pub fn applied(layout: &'l Layout, tool: Tool) -> Self {
        let (mut workdir, backend) = (Workdir::empty(tool), HttpBackend::start());
        let Workdir { sandbox, outside, .. } = &mut workdir;
        sandbox.set("TF_CLI_CONFIG_FILE", write_mirror(outside, layout.providers));
        sandbox.set("TF_INPUT", "0");
        sandbox.set("TG_NON_INTERACTIVE", "true");
        layout.environment.iter().for_each(|(name, value)| sandbox.set(name, value));
        symlink(installed("terragrunt-1.0.6/bin/terragrunt"), outside.path("bin/terragrunt")).unwrap();

        let root = sandbox.path("").canonicalize().unwrap();
        let filled = |text: &str| {
            let text = text.replace("@ROOT@", root.to_str().unwrap());
            text.replace("@URL@", &backend.server.url()).replace("@PROGRAM@", tool.name())
        };
        let main = (!layout.main.is_empty()).then_some(("infra/main.tf", layout.main));
        for (name, text) in main.iter().chain(layout.files) {
            sandbox.write(name, filled(text) + "\n");
        }
        let program = if sandbox.path("infra/terragrunt.hcl").exists() { "terragrunt" } else { tool.name() };
        let (before_init, before_apply) = (filled(layout.before_init), filled(layout.before_apply));

        let tree = Tree { layout, workdir, backend, program };
        let (early, variables) = (tree.early_variables(), layout.variables);
        tree.in_directory(&format!(
            "{before_init}\n{program} init {early}\n{before_apply}\n{program} apply -auto-approve {variables}"
        ))
        .ok();
        if let Some(main) = layout.edited {
            tree.workdir.sandbox.write("infra/main.tf", format!("{main}\n"));
        }
        tree
    }

    fn early_variables(&self) -> &str {
        if self.layout.are_variables_early { self.layout.variables } else { "" }
    }

    fn in_directory(&self, script: &str) -> Ran {
        self.workdir.sandbox.shell(&format!("cd infra\n{script}"))
    }

    /// Makes the team's own plan.
    pub fn real_plan(&self) -> Actions {
        let (program, early, variables) = (self.program, self.early_variables(), self.layout.variables);
        let (file, out) = if let Some(name) = self.layout.saved_plan {
            (self.workdir.sandbox.path(name), String::new())
        } else {
            let file = self.workdir.outside.path("plan");
            let out = format!("-out={file:?}");
            (file, out)
        };
        let script = format!("{program} plan {variables} {out} >&2\n{program} show -json {early} {file:?}");
        Actions::of(&self.in_directory(&script).ok().json())
    }

    /// Runs `tfstate-fix` with the layout's variables.
    pub fn run(&self, command: &str) -> Ran {
        self.workdir.outside.write("runs", "");
        if let Some(name) = self.layout.saved_plan {
            // A hook must not get by on the file of an earlier plan.
            _ = fs::remove_file(self.workdir.sandbox.path(name));
        }
        match self.layout.from_above {
            Some(arguments) => self.workdir.sandbox.shell(&format!("tfstate-fix {command} {arguments}")),
            None => self.in_directory(&format!("tfstate-fix {command} {}", self.layout.variables)),
        }
    }

    /// How many plans the last run made.
    pub fn plans(&self) -> usize {
        self.workdir.runs_of("plan")
    }

    /// The whole tree, which is also the home directory, the temporary directory, and what the server holds.
    pub fn snapshot(&self) -> Snapshot {
        let mut all = Snapshot::new();
        for (label, root) in
            [("", self.workdir.sandbox.path("")), ("$TMPDIR/", self.workdir.outside.path("tmp"))]
        {
            for entry in walkdir::WalkDir::new(&root) {
                let entry = entry.unwrap();
                let content = match entry.file_type() {
                    kind if kind.is_dir() => Vec::new(),
                    kind if kind.is_symlink() => {
                        fs::read_link(entry.path()).unwrap().into_os_string().into_encoded_bytes()
                    }
                    _ => fs::read(entry.path()).unwrap(),
                };
                let name = format!("{label}{}", entry.path().strip_prefix(&root).unwrap().display());
                all.insert(name, (fs::symlink_metadata(entry.path()).unwrap().permissions().mode(), content));
            }
        }
        // Each real plan may write other bytes to these.
        let unsteady = [".terragrunt-source-version", ".terragrunt-module-manifest"];
        all.retain(|name, _| !unsteady.iter().chain(&self.layout.saved_plan).any(|own| name.ends_with(own)));
        for (name, slot) in self.backend.slots.lock().unwrap().iter() {
            all.extend(slot.state.clone().map(|state| (format!("$URL{name}"), (0, state.into()))));
            all.extend(slot.lock.as_ref().map(|_| (format!("$URL{name}/lock"), (0, Vec::new()))));
        }
        all
    }
}
