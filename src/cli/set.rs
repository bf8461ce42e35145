//! `tfstate-fix set` and `unset`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::args::{EditArgs, ValueSource, value};
use super::{Command, migrations};
use crate::authoring::{NewMigration, scaffold};
use crate::commands::Request;
use crate::commands::edit::{EditProposer, SET, UNSET};
use crate::json::Path;
use crate::run::SettingsFile;

pub const UNSET_COMMAND: Command = Command {
    name: "unset",
    about: "Remove one key or list element",
    examples: &[
        "tfstate-fix unset aws_instance.web tags.Owner",
        "tfstate-fix unset aws_iam_role.ci '(instance).identity'",
    ],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify", "expect"],
    page: "editing.md",
    arguments: AssignArgs::augment_args,
    run: |call| assign(&call.args()?, false, None, &call.settings()?),
};

pub const COMMAND: Command = Command {
    name: "set",
    about: "Set one value",
    examples: &[
        "tfstate-fix set azurerm_linux_virtual_machine.web 'os_disk[0].caching' ReadWrite",
        "tfstate-fix set random_pet.name keepers --json '{\"a\": \"b\"}' --state prod/",
        "tfstate-fix set '*' 'service_principal[0].client_secret' --value-file new.txt",
    ],
    main_flags: &[
        "state",
        "workspace",
        "dry-run",
        "auto-approve",
        "verify",
        "json",
        "value-file",
        "create",
        "expect",
    ],
    page: "editing.md",
    arguments: SetArgs::augment_args,
    run: |call| set(&call.args()?, &call.settings()?),
};

/// The arguments of `set`.
#[derive(Args)]
struct SetArgs {
    #[command(flatten)]
    assign: AssignArgs,
    /// It takes the type that is there. A secret can come from standard input with -, or from a hidden prompt if
    /// this is left out
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    /// Take the value from a file, or from standard input with -. Several lines are taken exactly
    #[arg(long, value_name = "FILE", conflicts_with = "value")]
    value_file: Option<PathBuf>,
    /// Add the last key of PATH where it is missing
    #[arg(long)]
    create: bool,
}

/// The arguments of `unset`, which `set` has too.
#[derive(Args)]
struct AssignArgs {
    /// An instance, a resource, a module or a glob
    address: String,
    /// As in block[0].name or tags["a.b"]; (instance).NAME is a field beside the attributes
    path: String,
    /// Read the values as JSON, which can be null, a list, a map or another type
    #[arg(long)]
    json: bool,
    /// Edit only where the value is this one
    #[arg(long, value_name = "OLD", allow_hyphen_values = true)]
    expect: Option<String>,
    /// Edit only where the value is the secret in this file
    #[arg(long, value_name = "FILE", conflicts_with = "expect")]
    expect_file: Option<PathBuf>,
    /// Mask the values, although nothing marks them as secret
    #[arg(long)]
    sensitive: bool,
    /// Also write the edit as a migration, with a test and without any secret
    #[arg(long, value_name = "ID")]
    save_as: Option<String>,
    /// The directory for it [default: the first of the team settings, or migrations]
    #[arg(long, value_name = "DIR", requires = "save_as")]
    migrations: Option<PathBuf>,
    #[command(flatten)]
    edit: EditArgs,
}

fn set(args: &SetArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let edit = &args.assign.edit;
    let is_input_taken =
        edit.states.iter().chain(&edit.common.selection.states_from).any(|path| path.as_os_str() == "-");
    let (argument, file) = (args.value.as_deref(), args.value_file.as_deref());
    let source = ValueSource { argument, file, is_json: args.assign.json, is_input_taken, is_sought: false };
    assign(&args.assign, args.create, Some(source), settings)
}

fn assign(
    args: &AssignArgs,
    creates: bool,
    source: Option<ValueSource>,
    settings: &SettingsFile,
) -> Result<ExitCode> {
    Path::parse(&args.path).context("PATH")?;
    let file = args.save_as.as_ref().map(|id| NewMigration::place(id, args.migrations.as_deref(), settings));
    let file = file.transpose().context("--save-as")?;
    let expected = value::expected_values(args.expect.as_deref(), args.expect_file.as_deref())?;
    // This may ask the user, so it comes after all that can be checked without it.
    let (value, came_hidden) = source.as_ref().map(value::new_value).transpose()?.unzip();
    let mut request = Request::new(if source.is_some() { SET } else { UNSET }, [&args.address, &args.path])
        .with_switch("json", args.json)
        .with_switch("create", creates)
        .with_switch("sensitive", args.sensitive || args.expect_file.is_some())
        .with("expect", expected);
    if came_hidden == Some(true) {
        request.secret = value;
    } else {
        request.arguments.extend(value);
    }
    let mut migration = None;
    let code = args.edit.run_checked(&request, settings, |changes| {
        let text = args.save_as.as_ref().map(|id| {
            scaffold::of_edit(id, args.address.trim(), creates, &EditProposer::stats(changes).recorded)
        });
        migration = text.transpose().context("--save-as")?;
        Ok(())
    })?;
    if let Some((file, text)) = file.zip(migration)
        && code != ExitCode::FAILURE
    {
        migrations::write_new(&file, &text)?;
    }
    Ok(code)
}
