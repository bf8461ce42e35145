//! The warning that a plan here lacks variables which HCP Terraform gives to its own plans.

use crate::backend::{RemoteVariables, StateHandle};
use crate::base::{distinct, some_of};
use crate::sys::variable;
use crate::terraform::PlanRunner;

const CONSEQUENCE: &str =
    "The plans here run on this machine, so they may fail or differ from the workspace's own";

/// The warning about missing variables. `None` if the plans of `runner` have every variable that the workspace has.
pub fn warning(handle: &StateHandle, runner: &PlanRunner) -> Option<String> {
    let RemoteVariables::Known { mut inputs, mut environment } = handle.backend.remote_variables()? else {
        return Some(format!(
            "this workspace may have variables that exist only in HCP Terraform. {CONSEQUENCE}"
        ));
    };
    let of_inputs = environment.extract_if(.., |name| name.starts_with("TF_VAR_"));
    inputs.extend(of_inputs.map(|name| name["TF_VAR_".len()..].to_owned()));
    let given = runner.variable_names();
    inputs.retain(|name| !given.contains(name));
    environment.retain(|name| variable(name).is_none());
    let advice = [(inputs, "Give these with --var-file FILE"), (environment, "Set these in the environment")];
    let advice = advice.into_iter().filter(|(names, _)| !names.is_empty());
    let advice = Vec::from_iter(advice.map(|(names, how)| format!("{how}: {}", some_of(distinct(names)))));
    (!advice.is_empty()).then(|| {
        format!(
            "some of this workspace's variables exist only in HCP Terraform. {CONSEQUENCE}. {}",
            advice.join(". ")
        )
    })
}
