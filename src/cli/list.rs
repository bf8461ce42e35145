//! `tfstate-fix list`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};

use super::args::value::sought_value;
use super::args::{AccessArgs, BackupArgs, KeyVariables, StateSelection};
use super::console::{self, Console};
use super::format::{Format, PlainFormat};
use super::reporter::Reporter;
use super::{Command, exit_code};
use crate::address::AddressPattern;
use crate::backend::Reach;
use crate::base::some_of;
use crate::commands::inspect::{
    Condition, LaterSecrets, ListProposer, Query, Search, SearchedState, Wanted, is_copy_id, open_copy,
};
use crate::json::Path;
use crate::redact::take_types_with_hidden_texts;
use crate::report::{Report, listing, places};
use crate::run::{EvidenceFiles, GivenEvidence, Goal, Pipeline, RunOptions, SettingsFile, StateRun};

pub const COMMAND: Command = Command {
    name: "list",
    about: "List the instances of one state, or search many",
    examples: &[
        "tfstate-fix list prod/ --target module.db",
        "tfstate-fix list s3://states/ --where 'self.engine_version == \"13\"' --select id",
        "tfstate-fix list --recursive . --holding-file leaked.txt --all-copies",
    ],
    main_flags: &["recursive", "workspace", "target", "where", "select", "secrets", "holding-file", "format"],
    page: "looking.md",
    arguments: ListArgs::augment_args,
    run: |call| run(&call.args()?, &call.optional_settings()?),
};

/// The arguments of `list`.
#[derive(Args)]
#[command(group = ArgGroup::new("search").args(["secrets", "holding_file"]).conflicts_with_all(["condition", "select"]))]
struct ListArgs {
    /// A file, a working directory, - or a URL; a bucket URL that ends in / means every state below it. The id
    /// of a copy names that copy of the one other STATE [default: .]
    #[arg(value_name = "STATE")]
    states: Vec<PathBuf>,
    /// List only this resource, module or glob. output.NAME and 'output.*' name outputs
    #[arg(long, value_name = "ADDRESS", help_heading = "Choosing")]
    target: Vec<String>,
    /// List only the instances for which this is true, as in 'self.engine_version == "13"'
    #[arg(long = "where", value_name = "EXPR", help_heading = "Choosing")]
    condition: Option<String>,
    /// List where secrets are stored, by address and path, and no value
    #[arg(long, help_heading = "Choosing")]
    secrets: bool,
    /// List where the value in this file is stored, also encoded or within a longer text; - is standard input
    #[arg(long, value_name = "FILE", help_heading = "Choosing")]
    holding_file: Option<PathBuf>,
    /// With --secrets or --holding-file, also search older versions, deleted states and backups
    #[arg(long, requires = "search", help_heading = "Choosing")]
    all_copies: bool,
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
    #[command(flatten)]
    backups: BackupArgs,
}

/// The options of a command that only looks at states.
pub fn options(
    (access, backups): (&AccessArgs, &BackupArgs),
    schema_json: Option<&PathBuf>,
    settings: &SettingsFile,
) -> Result<RunOptions> {
    let files = EvidenceFiles { schema_json: schema_json.cloned(), ..EvidenceFiles::default() };
    let evidence = GivenEvidence::read(files, Vec::new())?;
    Ok(RunOptions { evidence, ..backups.options(access, settings)? })
}

fn run(args: &ListArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let (selection, wanted) = (&args.selection, wanted(args)?);
    let options = options((&args.access, &args.backups), args.schema_json.as_ref(), settings)?;
    let mut options = args.variables.added_to(options)?;
    options.batch = selection.batch.get();
    if args.all_copies {
        options.resolver.access.reach = Reach::Backups;
    }
    let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
    let (ids, places): (Vec<_>, Vec<_>) = args.states.iter().cloned().partition(|name| is_copy_id(name));
    let named = selection.state_args(&places)?;
    let (mut states, later) = match (&ids[..], &named[..]) {
        ([], _) => (selection.find(&named, &pipeline)?, LaterSecrets::default()),
        ([id], [owner]) if !selection.widens() && !args.all_copies => {
            let (copy, later) = open_copy(&options, owner, &id.to_string_lossy())?;
            (vec![copy.into()], later)
        }
        _ => bail!(
            "the id of a copy goes with one state, and with no other id, --recursive, --all-workspaces or --all-copies"
        ),
    };
    if args.all_copies {
        pipeline.add_loose_copies(&named, &mut states);
    }
    let targets = args.target.iter().map(|target| AddressPattern::new(target)).collect();
    if let Some(wanted) = wanted {
        return search(&Search::new(wanted, targets, args.all_copies, later), &pipeline, states, args.format);
    }
    let columns = args.select.iter().map(|path| Path::parse(path));
    let query = Query {
        targets,
        condition: args.condition.as_deref().map(Condition::parse).transpose()?,
        columns: columns.collect::<Result<_>>().context("--select")?,
    };
    // A script gets the same columns, however many states a prefix happens to have.
    let is_search = states.iter().flat_map(|state| &state.handle).any(|handle| handle.is_listed);
    let names_states = named.len() > 1 || is_search || selection.widens();
    let changes = pipeline.propose_and_check(&ListProposer { query, later }, states)?;
    console::print_exactly(&match args.format {
        PlainFormat::Text => listing::text(&changes, names_states),
        PlainFormat::Json => listing::json(&changes, &args.select),
    })?;
    Reporter::new(Format::Text, &pipeline).problems(&Report::from(&changes));
    Ok(exit_code(changes.has_errors()))
}

/// What `--secrets` or `--holding-file` asks for.
fn wanted(args: &ListArgs) -> Result<Option<Wanted>> {
    let Some(file) = &args.holding_file else { return Ok(args.secrets.then_some(Wanted::Secrets)) };
    let is_input_taken =
        args.states.iter().chain(&args.selection.states_from).any(|name| name.as_os_str() == "-");
    let value = sought_value(file, is_input_taken)?;
    if value.is_short() {
        console::warn("the value is so short that some places may hold it by chance");
    }
    console::conceal(value.clone());
    Ok(Some(Wanted::Value(value)))
}

fn search(
    search: &Search,
    pipeline: &Pipeline,
    states: Vec<StateRun>,
    format: PlainFormat,
) -> Result<ExitCode> {
    let states = search.run(pipeline, states);
    // Otherwise a mistyped workspace would read as a clean one.
    let has_any = states.iter().any(|state| !state.copies.is_empty() || !state.unsearched.is_empty());
    ensure!(has_any, "there is no state here");
    match format {
        PlainFormat::Text => {
            console::print_pieces(places::text(&states, search.takes_copies), console::print_exactly)
        }
        PlainFormat::Json => console::print_pieces(places::json(&states), console::print_exactly),
    }?;
    for SearchedState { location, warnings, unsearched, .. } in &states {
        for warning in warnings {
            console::warn(&format!("{location}: {warning}"));
        }
        for (copy, reason) in unsearched {
            let copy = String::from_iter(copy.as_ref().map(|id| format!(" ({id})")));
            console::error(&format!("{location}{copy} was not fully searched: {reason}"));
        }
    }
    let types = take_types_with_hidden_texts();
    if !types.is_empty() {
        console::warn(&format!(
            "nothing tells which texts of {} are secret, so some may be missing. A provider's schema can tell: run \
             `tfstate-fix doctor` once in the working directory, or give --schema-json",
            some_of(types)
        ));
    }
    search.check_targets()?;
    console::say(&places::summary(&states, search));
    Ok(exit_code(states.iter().any(|state| !state.unsearched.is_empty())))
}
