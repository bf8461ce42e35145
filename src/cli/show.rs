//! `tfstate-fix show`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};

use super::args::{AccessArgs, BackupArgs, KeyVariables};
use super::format::PlainFormat;
use super::{Command, console, list};
use crate::backend::StateArg;
use crate::base::printable_lines;
use crate::commands::inspect::{LaterSecrets, Shown, Viewer, is_copy_id, open_copy};
use crate::json::{Path, pretty_json};
use crate::report::json::FORMAT_VERSION;
use crate::report::listing;
use crate::run::{SettingsFile, unreadable};
use crate::state::State;

pub const COMMAND: Command = Command {
    name: "show",
    about: "Print an instance, a value or an output, with secrets masked",
    examples: &[
        "tfstate-fix show aws_instance.web",
        "tfstate-fix show aws_instance.web tags.Owner --state prod/",
        "tfstate-fix show output.db_password --reveal",
    ],
    main_flags: &["state", "workspace", "reveal", "format"],
    page: "looking.md",
    arguments: ShowArgs::augment_args,
    run: |call| run(&call.args()?, &call.optional_settings()?),
};

/// The arguments of `show`.
#[derive(Args)]
struct ShowArgs {
    /// An instance, or output.NAME
    #[arg(value_name = "ADDRESS")]
    address: String,
    /// Print only the value at this path, bare
    #[arg(value_name = "PATH")]
    path: Option<String>,
    /// A file, a working directory, - or a URL; or the id of a copy of the state in the current directory
    #[arg(long, value_name = "STATE", default_value = ".")]
    state: PathBuf,
    /// Look at this copy of the state, by the id that `history` lists
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Print the value at PATH, or the output, even if it is a secret
    #[arg(long)]
    reveal: bool,
    /// The output of `terraform providers schema -json`, to mask secrets
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    schema_json: Option<PathBuf>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: PlainFormat,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,
    #[command(flatten)]
    backups: BackupArgs,
}

fn run(args: &ShowArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = list::options((&args.access, &args.backups), args.schema_json.as_ref(), settings)?;
    let options = args.variables.added_to(options)?;
    let path = args.path.as_deref().map(Path::parse).transpose()?;
    let state =
        |place: &std::path::Path| StateArg { workspace: args.workspace.clone(), ..StateArg::to(place) };
    let (mut handle, later) = match (&args.from, is_copy_id(&args.state)) {
        (None, false) => (options.one_state(&state(&args.state))?, LaterSecrets::default()),
        (None, true) => open_copy(&options, &state(".".as_ref()), &args.state.to_string_lossy())?,
        (Some(id), false) => open_copy(&options, &state(&args.state), id)?,
        (Some(_), true) => bail!("--state and --from both name a copy"),
    };
    let (snapshot, name) = (options.read_state(&mut handle)?, handle.location.clone());
    let text = State::decode(&snapshot.bytes).map_err(|error| unreadable(&name, &error))?;
    for warning in options.warnings_about(&handle) {
        console::warn(&format!("{name}: {warning}"));
    }
    let state = State::parse(&text).map_err(|error| unreadable(&name, &error))?;
    let viewer = Viewer::new(&state, options.evidence.without_terraform(&handle)?, &later);
    match (viewer.show(&args.address, path.as_ref(), args.reveal).context(name)?, args.format) {
        (Shown::Instance { address, is_tainted, attributes }, PlainFormat::Text) => {
            console::print(&listing::instance(&address, is_tainted, &attributes))
        }
        (Shown::Instance { address, is_tainted, attributes }, PlainFormat::Json) => {
            console::print(&pretty_json(&json!({
                "format_version": FORMAT_VERSION, "address": address.to_string(), "tainted": is_tainted, "attributes": attributes,
            })))
        }
        (Shown::Value(Value::String(text)), PlainFormat::Text) if std::io::stdout().is_terminal() => {
            console::print(&(printable_lines(&text) + "\n"))
        }
        (Shown::Value(Value::String(text)), PlainFormat::Text) => console::print_exactly(&(text + "\n")),
        (Shown::Value(value), _) => console::print(&pretty_json(&value)),
    }?;
    Ok(ExitCode::SUCCESS)
}
