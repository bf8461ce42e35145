//! The checks that each variable and plan argument which the user has given is one that something in the run takes.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::Pipeline;
use crate::base::{count, some_of, suggestion};
use crate::run::{Gathering, Profile, StateRun};
use crate::terraform::{GivenArgument, is_unit};

impl Pipeline<'_> {
    /// Fails on a `--plan-arg` that no plan would get, or that no plan may get.
    pub(super) fn check_plan_arguments(&self, profile: &Profile, gathering: Gathering) -> Result<()> {
        let arguments = self.options.plan_arguments();
        let has_plan_arg = arguments.given.iter().any(|given| matches!(given, GivenArgument::Word(_)));
        ensure!(
            self.options.verify || profile.operation.runs_terraform || !has_plan_arg,
            "--plan-arg needs --verify, since this command makes no plan without that"
        );
        let is_sure_to_plan = self.options.verify || profile.makes_plans || gathering == Gathering::NeedsPlan;
        if is_sure_to_plan || has_plan_arg { arguments.check() } else { Ok(()) }
    }

    pub(super) fn has_terragrunt_unit(&self, states: &[StateRun]) -> bool {
        let mut workdirs = states.iter().filter_map(|state| state.handle.as_ref()?.workdir.as_ref());
        self.options.plan_arguments().has_variables() && workdirs.any(|workdir| is_unit(&workdir.folder))
    }

    /// Fails on a `--var` that neither a migration nor a directory declares, and warns of such names in a file.
    ///
    /// No message repeats the name, since a mistyped secret can end up in it.
    pub(super) fn check_variables(&self, of_migrations: &[&str], states: &[StateRun]) -> Result<Vec<String>> {
        let arguments = self.options.plan_arguments();
        if !arguments.has_variables() {
            return Ok(Vec::new());
        }

        let mut seen = BTreeSet::new();
        for handle in states.iter().flat_map(|state| &state.handle) {
            let Some(workdir) = &handle.workdir else { continue };
            if seen.insert(&workdir.folder)
                && let Some(folder) =
                    self.options.program(handle, workdir).module_folder(workdir, arguments.timeout)
            {
                arguments.read_declared(workdir, &folder);
            }
        }
        let of_directories = arguments.declared_so_far();
        let is_unknown =
            |name: &String| !of_migrations.contains(&name.as_str()) && !of_directories.contains(name);
        let mut declared = if of_directories.is_empty() {
            "no working directory of this run declares any".into()
        } else {
            format!("the configuration declares: {}", some_of(&of_directories))
        };
        if !of_migrations.is_empty() {
            declared = format!("the migrations declare: {}; {declared}", of_migrations.join(", "));
        }
        let mut warnings = Vec::new();
        for given in &arguments.given {
            match given {
                GivenArgument::Variable { name, .. } if is_unknown(name) => {
                    let known =
                        of_directories.iter().map(String::as_str).chain(of_migrations.iter().copied());
                    bail!("--var names an unknown variable{}; {declared}", suggestion(name, known))
                }
                GivenArgument::File(file) => {
                    let unknown = file.values.keys().filter(|name| is_unknown(name)).count();
                    if unknown > 0 {
                        let unknown = count(unknown, "unknown variable");
                        warnings.push(format!("{}: ignored {unknown}; {declared}", file.name()));
                    }
                }
                _ => {}
            }
        }
        Ok(warnings)
    }
}
