//! `tfstate-fix adopt`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::args::{AdoptArgs, ChoiceArgs, EditArgs, ExamineArgs};
use super::settings::{Project, Settings};
use super::{apply, plan};
use crate::json::Path;
use crate::migration::Catalogue;
use crate::plan::OneOff;
use crate::team::Team;

pub fn adopt(args: &AdoptArgs, team: Team) -> Result<ExitCode> {
    ensure!(
        args.edit.common.evidence.plan_json.is_some(),
        "adopt needs --plan-json, with the output of `terraform show -json PLAN`"
    );
    let paths = args.paths.iter().map(|path| Path::parse(path).context("PATH")).collect::<Result<_>>()?;
    run(OneOff::Adopt(paths), &args.address, &args.edit, team)
}

fn run(edit: OneOff, address: &str, args: &EditArgs, team: Team) -> Result<ExitCode> {
    let choice = ChoiceArgs { target: vec![address.to_owned()], ..ChoiceArgs::default() };
    let examine = ExamineArgs { states: args.states.clone(), choice, common: args.common.clone() };
    let team = Team { ignores: Vec::new(), ..team };
    let project = Project { team, migration_folders: Vec::new(), catalogue: Catalogue::default() };
    let settings = Settings { one_off: Some(edit), ..Settings::new(&examine, &project)? };
    if !args.dry_run {
        return apply::patch(&settings, None, &args.commit, &args.common, &project.team);
    }
    let run = plan::show(&settings, settings.policy(), settings.find_states(), false, args.common.format)?;
    Ok(run.exit_code(args.common.detailed_exitcode))
}
