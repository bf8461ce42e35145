//! `tfstate-fix set`, `unset` and `adopt`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::args::{AdoptArgs, AssignArgs, ChoiceArgs, EditArgs, ExamineArgs, SetArgs};
use super::new_migration::NewMigration;
use super::run::Run;
use super::settings::{Project, Settings};
use super::{apply, plan, typed_value};
use crate::authoring::scaffold;
use crate::json::Path;
use crate::migration::Catalogue;
use crate::plan::{Assignment, OneOff, ValueArg};
use crate::team::SettingsFile;

pub fn adopt(args: &AdoptArgs, team: SettingsFile) -> Result<ExitCode> {
    ensure!(
        args.edit.common.evidence.plan_json.is_some(),
        "adopt needs --plan-json, with the output of `terraform show -json PLAN`"
    );
    let paths = args.paths.iter().map(|path| Path::parse(path).context("PATH")).collect::<Result<_>>()?;
    run(OneOff::Adopt(paths), &args.address, &args.edit, team, &mut |_| Ok(()))
}

pub fn set(args: &SetArgs, team: SettingsFile) -> Result<ExitCode> {
    assign(&args.assign, args.create, team, || typed_value::new_value(args).map(Some))
}

pub fn unset(args: &AssignArgs, team: SettingsFile) -> Result<ExitCode> {
    assign(args, false, team, || Ok(None))
}

/// `value` may ask the user, so it comes after what can be checked without it.
fn assign(
    args: &AssignArgs,
    creates: bool,
    team: SettingsFile,
    value: impl FnOnce() -> Result<Option<(ValueArg, bool)>>,
) -> Result<ExitCode> {
    let path = Path::parse(&args.path).context("PATH")?;
    let file = args.save_as.as_ref().map(|id| NewMigration::place(id, args.migrations.as_deref(), &team));
    let (file, expected) = (file.transpose().context("--save-as")?, typed_value::expected_values(args)?);
    let (value, came_hidden) = value()?.unzip();
    let is_secret = args.sensitive || came_hidden == Some(true) || args.expect_file.is_some();
    let edit =
        OneOff::Assign(Assignment { path, value, expected, creates, is_secret, is_saved: file.is_some() });

    let mut migration = None;
    let mut draft = |run: &Run| {
        let text = args
            .save_as
            .as_ref()
            .map(|id| scaffold::of_edit(id, args.address.trim(), creates, &run.stats.samples));
        migration = text.transpose().context("--save-as")?;
        Ok(())
    };
    let code = run(edit, &args.address, &args.edit, team, &mut draft)?;
    if let Some((file, text)) = file.zip(migration).filter(|_| code != ExitCode::FAILURE) {
        file.write(&text)?;
    }
    Ok(code)
}

fn run(
    edit: OneOff,
    address: &str,
    args: &EditArgs,
    team: SettingsFile,
    inspect: apply::Inspect,
) -> Result<ExitCode> {
    let choice = ChoiceArgs { target: vec![address.to_owned()], ..ChoiceArgs::default() };
    let examine = ExamineArgs { states: args.states.clone(), choice, common: args.common.clone() };
    let team = SettingsFile { ignores: Default::default(), ..team };
    let project = Project { team, migration_folders: Vec::new(), catalogue: Catalogue::default() };
    let lock_timeout = args.commit.write.options.lock_timeout;
    let settings = Settings { one_off: Some(edit), lock_timeout, ..Settings::new(&examine, &project)? };
    if !args.dry_run {
        return apply::patch(&settings, None, &args.commit, &args.common, &project.team, inspect);
    }
    let run = plan::show(&settings, settings.policy(), settings.find_states(), false, args.common.format)?;
    if !run.report.has_errors() {
        inspect(&run)?;
    }
    Ok(run.exit_code(args.common.detailed_exitcode))
}
