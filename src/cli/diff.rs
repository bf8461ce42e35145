//! `tfstate-fix diff`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::args::{AccessArgs, BackupArgs, KeyVariables};
use super::{Command, console};
use crate::backend::StateArg;
use crate::history::{Copies, hidden_by};
use crate::report::comparison::StateComparison;
use crate::run::{EvidenceFiles, GivenEvidence, NamedCopy, SettingsFile};
use crate::state::State;

pub const COMMAND: Command = Command {
    name: "diff",
    about: "Compare two states by their resources and outputs",
    examples: &[
        "tfstate-fix diff terraform.tfstate.backup terraform.tfstate",
        "tfstate-fix diff version:3HL4kqtJ prod/ --format markdown",
    ],
    main_flags: &["workspace", "format", "detailed-exitcode"],
    page: "recovery.md",
    arguments: DiffArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `diff`.
#[derive(Args)]
struct DiffArgs {
    /// A file, a working directory, - or a URL; or the id of a copy of NEW, as `history --all` lists it
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// A state as for OLD, or the id of a copy of OLD. Two ids name copies of the state in the current directory
    #[arg(value_name = "NEW")]
    new: PathBuf,
    /// The workspace of each working directory, in place of its current one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// The output of `terraform providers schema -json`, to mask secrets
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    schema_json: Option<PathBuf>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: DiffFormat,
    /// Exit with 2 if they differ in more than their serials
    #[arg(long, help_heading = "Report")]
    detailed_exitcode: bool,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,
    #[command(flatten)]
    backups: BackupArgs,
}

/// The forms of a comparison.
#[derive(Clone, Copy, Default, ValueEnum)]
pub enum DiffFormat {
    #[default]
    Text,
    Diff,
    Markdown,
    Json,
}

fn run(args: &DiffArgs, settings: &SettingsFile) -> Result<ExitCode> {
    ensure!(
        [&args.old, &args.new] != [Path::new("-"); 2],
        "only one of the two states can come from standard input"
    );
    let mut options = args.variables.added_to(args.backups.options(&args.access, settings)?)?;
    let files = EvidenceFiles { schema_json: args.schema_json.clone(), ..EvidenceFiles::default() };
    options.evidence = GivenEvidence::read(files, Vec::new())?;
    let handle = |place: &Path| {
        let arg = StateArg::to(place);
        options.one_state(&StateArg { workspace: arg.place.folder().and(args.workspace.clone()), ..arg })
    };
    // A value that one of our writes masked, as with `set --sensitive`, stays masked.
    let mut journal = Vec::new();
    let mut read = |name: &Path, other: &Path| {
        if NamedCopy::is_place(name) {
            let (owner, mut handle) = (|| Some(handle(other).ok()?.codec), handle(name)?);
            let snapshot = options.read_copy(&mut handle, owner)?;
            let copy = NamedCopy::of(handle.location.clone(), snapshot.bytes)?;
            for warning in options.warnings_about(&handle) {
                console::warn(&format!("{}: {warning}", copy.name));
            }
            // Whoever may only read the state has no right to its backups, and needs none.
            if let Ok(kept) = options.history(&handle).and_then(|history| history.journal()) {
                journal.extend(kept.entries.into_iter().chain(kept.others));
            }
            return Ok(copy);
        }
        let owner = handle(if NamedCopy::is_place(other) { other } else { Path::new(".") });
        let Some(mut owner) = owner.ok().filter(|handle| !handle.is_stream()) else {
            anyhow::bail!("{}: there is no such file", StateArg::to(name).place.location())
        };
        let (history, id) = (options.history_by_reading(&mut owner, false)?.0, name.to_string_lossy());
        let mut copies = Copies::ours(&owner, history);
        copies.adopt(&id)?;
        let copy = NamedCopy::with_id(&id, &copies)?;
        journal.append(&mut copies.entries);
        Ok(copy)
    };
    let (old, new) = (read(&args.old, &args.new)?, read(&args.new, &args.old)?);
    let states = [State::parse(&old.text)?, State::parse(&new.text)?];
    let comparison =
        StateComparison::of([(&old.name, &states[0]), (&new.name, &states[1])], &hidden_by(&journal))?;
    console::print(&match args.format {
        DiffFormat::Text => comparison.text(),
        DiffFormat::Diff => comparison.unified(),
        DiffFormat::Markdown => comparison.markdown(),
        DiffFormat::Json => comparison.json(),
    })?;
    Ok(ExitCode::from(if args.detailed_exitcode && comparison.has_differences() { 2 } else { 0 }))
}
