//! `tfstate-fix list`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::args::{AccessArgs, BackupArgs, KeyVariables, StateSelection};
use super::console::{self, Console};
use super::format::{Format, PlainFormat};
use super::reporter::Reporter;
use super::{Command, exit_code};
use crate::address::AddressPattern;
use crate::commands::inspect::{Condition, ListProposer, Query};
use crate::json::Path;
use crate::report::{Report, listing};
use crate::run::{EvidenceFiles, GivenEvidence, Goal, Pipeline, RunOptions, SettingsFile};

pub const COMMAND: Command = Command {
    name: "list",
    about: "List the instances of one state, or search many",
    examples: &[
        "tfstate-fix list prod/ --target module.db",
        "tfstate-fix list s3://states/ --where 'self.engine_version == \"13\"' --select id",
    ],
    main_flags: &["recursive", "workspace", "target", "where", "select", "format"],
    page: "looking.md",
    arguments: ListArgs::augment_args,
    run: |call| run(&call.args()?, &call.optional_settings()?),
};

/// The arguments of `list`.
#[derive(Args)]
struct ListArgs {
    /// A file, a working directory, - or a URL; a bucket URL that ends in / means every state below it [default: .]
    #[arg(value_name = "STATE")]
    states: Vec<PathBuf>,
    /// List only this resource, module or glob
    #[arg(long, value_name = "ADDRESS", help_heading = "Choosing")]
    target: Vec<String>,
    /// List only the instances for which this is true, as in 'self.engine_version == "13"'
    #[arg(long = "where", value_name = "EXPR", help_heading = "Choosing")]
    condition: Option<String>,
    /// Add a column with the value at this path; secrets are masked
    #[arg(long, value_name = "PATH", help_heading = "Report")]
    select: Vec<String>,
    /// The output of `terraform providers schema -json`, to mask secrets
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    schema_json: Option<PathBuf>,
    #[command(flatten)]
    selection: StateSelection,

    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: PlainFormat,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,
}

/// The options of a command that only looks at states.
pub fn options(
    access: &AccessArgs,
    schema_json: Option<&PathBuf>,
    settings: &SettingsFile,
) -> Result<RunOptions> {
    let files = EvidenceFiles { schema_json: schema_json.cloned(), ..EvidenceFiles::default() };
    let evidence = GivenEvidence::read(files, Vec::new())?;
    Ok(RunOptions { evidence, ..BackupArgs::default().options(access, settings)? })
}

fn run(args: &ListArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let columns = args.select.iter().map(|path| Path::parse(path));
    let proposer = ListProposer(Query {
        targets: args.target.iter().map(|target| AddressPattern::new(target)).collect(),
        condition: args.condition.as_deref().map(Condition::parse).transpose()?,
        columns: columns.collect::<Result<_>>().context("--select")?,
    });
    let selection = &args.selection;
    let mut options = args.variables.added_to(options(&args.access, args.schema_json.as_ref(), settings)?)?;
    options.batch = selection.batch.get();
    let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
    let named = selection.state_args(&args.states)?;
    let states = selection.find(&named, &pipeline)?;
    // A script gets the same columns, however many states a prefix happens to have.
    let is_search = states.iter().flat_map(|state| &state.handle).any(|handle| handle.is_listed);
    let names_states = named.len() > 1 || is_search || selection.widens();
    let changes = pipeline.propose_and_check(&proposer, states)?;
    console::print_exactly(&match args.format {
        PlainFormat::Text => listing::text(&changes, names_states),
        PlainFormat::Json => listing::json(&changes, &args.select),
    })?;
    Reporter::new(Format::Text, &pipeline).problems(&Report::from(&changes));
    Ok(exit_code(changes.has_errors()))
}
