//! `tfstate-fix mv`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::address::ProviderConfig;
use crate::backend::{Config, StateArg};
use crate::commands::Request;
use crate::commands::refactor::{ActionProposer, MV};
use crate::model::ObjectionKind;
use crate::run::{RunOptions, SettingsFile};

pub const COMMAND: Command = Command {
    name: "mv",
    about: "Move or rename resources, also into another state",
    examples: &[
        "tfstate-fix mv aws_instance.web module.app.aws_instance.web",
        "tfstate-fix mv 'aws_s3_bucket.old_*' 'aws_s3_bucket.$1'",
        "tfstate-fix mv aws_subnet.a aws_subnet.a --key self.availability_zone",
        "tfstate-fix mv module.db module.db --state app/ --to-state data/",
    ],
    main_flags: &[
        "state",
        "workspace",
        "dry-run",
        "auto-approve",
        "verify",
        "to-state",
        "key",
        "retype",
        "print-blocks",
        "out",
    ],
    page: "refactoring.md",
    arguments: MoveArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `mv`.
#[derive(Args)]
struct MoveArgs {
    /// An instance, a resource, a module or output.NAME. Each * in it captures a part of the address; in a quoted key, only if TO uses it
    from: String,
    /// The new address, in which $1 stands for the first capture
    to: String,
    /// Give each instance the key that this makes of `self` and its old `key`, as in self.name
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    key: Option<String>,
    /// Allow another resource type. The provider's own mover converts the attributes; without one, only those that fit stay
    #[arg(long)]
    retype: bool,
    /// Answer this objection: no-schema gives the new type although nothing shows that the attributes fit it
    #[arg(long, value_name = "ID", requires = "retype", value_parser = [ObjectionKind::NoSchema.id()])]
    agree: Option<String>,
    /// Give what moves this provider, such as hashicorp/azuread or hashicorp/aws.east
    #[arg(long, value_name = "PROVIDER")]
    provider: Option<String>,
    /// Write nothing, and print the `moved` blocks that do the same
    #[arg(long, conflicts_with_all = ["auto_approve", "output", "out", "verify", "format"])]
    print_blocks: bool,
    /// Move into this state, which need not exist yet; the name of a new file ends in .tfstate
    #[arg(long, value_name = "STATE", help_heading = "Another state", conflicts_with_all = ["output", "limit"])]
    to_state: Option<PathBuf>,
    /// Its workspace, in place of its current one; needed if that is not the source's
    #[arg(long, value_name = "NAME", requires = "to_state", help_heading = "Another state")]
    to_workspace: Option<String>,
    /// Its backend settings, in place of those of --backend-config; an empty value gives it none
    #[arg(long, value_name = "KEY=VALUE", requires = "to_state", help_heading = "Another state")]
    to_backend_config: Vec<String>,
    #[command(flatten)]
    edit: EditArgs,
}

impl MoveArgs {
    fn options(&self, settings: &SettingsFile) -> Result<RunOptions> {
        let mut options = self.edit.options(settings)?;
        options.consent.agreed.extend(self.agree.clone());
        Ok(options)
    }
}

fn run(args: &MoveArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let provider = args.provider.as_deref().map(ProviderConfig::parse).transpose().context("--provider")?;
    // An unfinished move is known by these words, in this order.
    let request = Request::new(MV, [args.from.trim(), args.to.trim()])
        .with("key", &args.key)
        .with_switch("retype", args.retype)
        .with("provider", provider);
    match &args.to_state {
        Some(destination) => between_states(args, ActionProposer::of(&request)?, destination, settings),
        None if args.print_blocks => args.edit.print_blocks(&request, settings),
        None => {
            let (proposer, options) = (ActionProposer::of(&request)?, args.options(settings)?);
            let pipeline = args.edit.pipeline(&options)?;
            let states = args.edit.common.selection.find_all(&args.edit.states, &pipeline)?;
            args.edit.run_on(&pipeline, &proposer, states)
        }
    }
}

fn between_states(
    args: &MoveArgs,
    mut proposer: ActionProposer,
    destination: &Path,
    settings: &SettingsFile,
) -> Result<ExitCode> {
    ensure!(
        !args.print_blocks,
        "no `moved` block can do this, since blocks act within one state. The nearest is a `removed` block here, which \
         `tfstate-fix rm --print-blocks` prints, and an `import` block there. That loses what an import cannot read"
    );
    let mut destination =
        StateArg { workspace: args.to_workspace.clone(), may_be_new: true, ..StateArg::to(destination) };
    ensure!(
        args.to_workspace.is_none() || destination.place.folder().is_some() || destination.place.is_url(),
        "--to-workspace needs a working directory or a URL, not a file"
    );
    let mut options = args.options(settings)?;
    let selection = &args.edit.common.selection;
    let mut sources = selection.state_args(&args.edit.states)?;
    if !args.to_backend_config.is_empty() {
        let given =
            Vec::from_iter(args.to_backend_config.iter().filter(|setting| !setting.is_empty()).cloned());
        destination.config = Config::parse(&given).context("--to-backend-config")?;
        let shared = std::mem::take(&mut options.resolver.access.config);
        for source in &mut sources {
            let of_source = std::mem::replace(&mut source.config, shared.clone());
            source.config.extend(&of_source);
        }
    }
    let pipeline = args.edit.pipeline(&options)?;
    let mut states = selection.find(&sources, &pipeline)?;
    let is_workspace_named =
        selection.all_workspaces || sources.iter().any(|source| source.workspace.is_some());
    let to =
        pipeline.find_destination(&destination, &mut states, is_workspace_named).context("--to-state")?;
    // A search for many states may come across the destination too.
    let routes = Vec::from_iter((0..states.len()).filter(|from| *from != to).map(|from| (from, Some(to))));
    ensure!(!routes.is_empty(), "--to-state names the state itself; leave it out to move within a state");
    proposer.parts[0].routes = routes;
    args.edit.run_on(&pipeline, &proposer, states)
}
