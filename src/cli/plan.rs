//! `tfstate-fix plan`

use std::process::ExitCode;

use anyhow::Result;

use super::args::{Format, PlanArgs};
use super::console::Reporter;
use super::examine::Keep;
use super::find::Found;
use super::run::Run;
use super::settings::{Project, Settings};
use super::{console, saved_plan, verify};
use crate::base::shell_line;
use crate::plan::Policy;

pub fn run(args: &PlanArgs, project: &Project) -> Result<ExitCode> {
    anyhow::ensure!(
        args.out.as_ref().is_none_or(|path| path.as_os_str() != "-"),
        "--out takes a file; the report has standard output"
    );
    anyhow::ensure!(
        !args.out.as_deref().is_some_and(crate::backend::is_url),
        "--out takes a file, and not a URL"
    );
    let settings = Settings::new(&args.examine, project)?;
    let policy = Policy { defers_inputs: args.out.is_some(), ..settings.policy() };
    let found = settings.find_states();
    let run = show(&settings, policy, found, args.out.is_some(), args.examine.common.format)?;
    if let Some(path) = &args.out {
        saved_plan::save(&run, project, path)?;
        let command = shell_line(&["tfstate-fix", "apply", &format!("--plan={}", path.display())]);
        console::say(&format!("\nSaved the plan. To apply exactly this:\n  {command}\n"));
    }
    Ok(run.exit_code(args.examine.common.detailed_exitcode))
}

pub fn show<'a>(
    settings: &'a Settings,
    policy: Policy,
    found: Vec<Found>,
    is_saved: bool,
    format: Format,
) -> Result<Run<'a>> {
    let keep = if is_saved || settings.verify.is_some() { Keep::Affected } else { Keep::Nothing };
    let mut run = Run::by_policy(settings, policy, found, keep);
    verify::each(&mut run);
    let mut reporter = Reporter::new(format);
    match format {
        Format::Text => reporter.preview(&run.report)?,
        _ => reporter.conclude(&run.report)?,
    }
    Ok(run)
}
