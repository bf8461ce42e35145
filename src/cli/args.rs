//! The command line as it is typed. [`super::settings`] resolves it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{
    Arg, ArgAction, Args, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum,
};
use jiff::Timestamp;

use crate::evidence::{EvidenceFiles, ProviderVersion};

/// Repairs known provider faults in Terraform and OpenTofu state, with a diff preview and a backup
#[derive(Parser)]
#[command(name = "tfstate-fix", version, max_term_width = 100)]
#[command(after_help = "Examples:
  tfstate-fix                  Go through the findings here, one by one (plan, without a terminal)
  tfstate-fix plan prod/       Show the findings and their diffs
  tfstate-fix apply prod/      Patch them, after a confirmation and a backup
  tfstate-fix restore prod/    Undo that")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub plan: PlanArgs,
    #[command(flatten)]
    pub write: WriteOptions,
    /// Team settings, in place of the nearest .tfstate-fix.hcl
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings")]
    pub settings: Option<PathBuf>,
    /// Use no team settings
    #[arg(long, global = true, conflicts_with = "settings", help_heading = "Settings")]
    pub no_settings: bool,
    /// When to use colour; NO_COLOR is honoured too
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Report")]
    pub color: ColorChoice,
    /// The same as --color never
    #[arg(long, global = true, hide = true)]
    pub no_color: bool,
}

impl Cli {
    /// clap's `args_conflicts_with_subcommands` would take `plan` in `--no-color plan` for a STATE.
    pub fn from_command_line() -> Result<Self, clap::Error> {
        let mut command = Cli::command();
        let matches = command.try_get_matches_from_mut(std::env::args_os())?;
        let is_misplaced = |arg: &&Arg| {
            !arg.is_global_set()
                && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let misplaced = command.get_arguments().find(is_misplaced).map(Arg::to_string);
        match matches.subcommand_name().zip(misplaced) {
            Some((name, arg)) => {
                Err(command.error(ErrorKind::ArgumentConflict, format!("'{arg}' goes after '{name}'")))
            }
            None => Cli::from_arg_matches(&matches),
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the findings and their diffs; takes no lock and writes no state
    #[command(
        after_help = "Example:\n  tfstate-fix plan prod/ --provider-version azurerm=3.67.0 --detailed-exitcode"
    )]
    Plan(PlanArgs),
    /// Show the diff, ask, back up, and write the patched state
    #[command(after_help = "Examples:
  tfstate-fix apply prod/ --only aks-stale-start-date
  tfstate-fix apply s3://states/ --backend-config use_lockfile=true --limit 5
  tfstate-fix apply --plan reviewed.json -y
  terraform state pull | tfstate-fix apply - --output patched.tfstate -y")]
    Apply(ApplyArgs),
    /// Write a planned value into the state, so that an imported resource is not replaced
    #[command(after_help = "This tells Terraform that the change is already real.

Example:
  terraform plan -out=tfplan && terraform show -json tfplan > plan.json
  tfstate-fix adopt random_password.db --plan-json plan.json --verify")]
    Adopt(AdoptArgs),
    /// List what was patched, when, and by which revision of which migration
    #[command(after_help = "Example:\n  tfstate-fix history prod/ --format json")]
    History(HistoryArgs),
    /// Put back the latest backup, or a chosen one
    #[command(after_help = "Example:\n  tfstate-fix restore prod/ --backup 2")]
    Restore(RestoreArgs),
    /// List, show and test migrations
    #[command(after_help = "Example:\n  tfstate-fix migrations show aks-stale-start-date")]
    Migrations(MigrationsArgs),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(tfstate-fix completions bash)")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = "Example:\n  tfstate-fix man --out-dir ~/.local/share/man/man1")]
    Man {
        /// Write the pages of all commands here
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Diff,
    Markdown,
    Json,
    Sarif,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub examine: ExamineArgs,
    /// Save the plan, without any secret, for `apply --plan`
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub examine: ExamineArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
    /// Apply exactly what `plan --out` saved, or refuse; it names the states, so give no STATE
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    #[arg(conflicts_with_all = ["states", "states_from", "recursive", "workspace", "all_workspaces", "only", "skip", "target"])]
    #[arg(conflicts_with_all = ["include_suspected", "provider_version", "now"])]
    pub plan: Option<PathBuf>,
}

#[derive(Args)]
pub struct ExamineArgs {
    /// A file, a working directory, -, or a URL: s3://, azurerm://, gs:// or https://; a bucket URL that ends
    /// in / means every state below it [default: .]
    #[arg(value_name = "STATE")]
    pub states: Vec<PathBuf>,
    #[command(flatten)]
    pub choice: ChoiceArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args, Default)]
pub struct ChoiceArgs {
    /// Run only this migration, with its suspected findings too
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub only: Vec<String>,
    /// Leave this migration out
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub skip: Vec<String>,
    /// Look only at this resource, module or glob
    #[arg(long, value_name = "ADDRESS", help_heading = "Choosing")]
    pub target: Vec<String>,
    /// Patch suspected findings too
    #[arg(long, help_heading = "Choosing")]
    pub include_suspected: bool,
    /// Disregard the `ignore` blocks of the team settings
    #[arg(long, help_heading = "Choosing")]
    pub no_ignore: bool,
    /// A folder of your own migrations, run after the built-in ones
    #[arg(long, value_name = "DIR", help_heading = "Choosing")]
    pub migrations: Vec<PathBuf>,

    // Plain strings: clap would print a value that it rejects, and this one may be a secret.
    /// A migration's variable; TFSTATE_FIX_VAR_name keeps a secret out of the shell's history
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, help_heading = "Evidence and inputs")]
    pub var: Vec<String>,
    /// Variables in a file, as in a .tfvars or .tfvars.json file
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub var_file: Vec<PathBuf>,
    /// A provider's version, in place of the one in .terraform.lock.hcl
    #[arg(long, value_name = "NAME=VERSION", value_delimiter = ',', value_parser = ProviderVersion::parse)]
    #[arg(help_heading = "Evidence and inputs")]
    pub provider_version: Vec<ProviderVersion>,
    /// The time against which dates are judged
    #[arg(long, value_name = "RFC3339", value_parser = crate::clock::parse_time, help_heading = "Evidence and inputs")]
    pub now: Option<Timestamp>,
}

// What migrations and one-off edits share.
#[derive(Args, Clone)]
pub struct CommonArgs {
    #[command(flatten)]
    pub evidence: EvidenceFiles,
    /// Prove the patch with real plans in the working directory, before anything is written
    #[arg(long, help_heading = "Evidence and inputs")]
    pub verify: bool,
    /// An argument for those plans, as in --verify-arg=-var-file=prod.tfvars
    #[arg(long, value_name = "ARG", requires = "verify", allow_hyphen_values = true)]
    #[arg(help_heading = "Evidence and inputs")]
    pub verify_arg: Vec<String>,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME", help_heading = "Choosing")]
    pub workspace: Option<String>,
    /// Every workspace of a working directory
    #[arg(long, conflicts_with = "workspace", help_heading = "Choosing")]
    pub all_workspaces: bool,
    /// More states, one on each line, each followed by its own KEY=VALUE backend settings
    #[arg(long, value_name = "FILE", help_heading = "Many states")]
    pub states_from: Vec<PathBuf>,
    /// Every working directory and state file below each directory
    #[arg(short, long, help_heading = "Many states")]
    pub recursive: bool,
    /// How many states to work on at once
    #[arg(short, long, value_name = "N", default_value = "8", help_heading = "Many states")]
    pub jobs: NonZeroUsize,
    /// Start no more states once this many have failed or were locked
    #[arg(long, value_name = "N", help_heading = "Many states")]
    pub max_failures: Option<NonZeroUsize>,
    #[command(flatten)]
    pub access: AccessArgs,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: Format,
    /// Exit with 2 while a confirmed finding remains, or a suspected one that is included
    #[arg(long, help_heading = "Report")]
    pub detailed_exitcode: bool,
    /// Also say which matches were ruled out, and why
    #[arg(short, long, help_heading = "Report")]
    pub verbose: bool,
}

#[derive(Args)]
pub struct AdoptArgs {
    /// An instance, a resource, a module or a glob
    pub address: String,
    /// The attributes to adopt [default: those that force the replacement]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

// What every one-off edit takes.
#[derive(Args)]
pub struct EditArgs {
    /// A file, a working directory, - or a URL, as for `apply` [default: .]
    #[arg(long = "state", value_name = "STATE")]
    pub states: Vec<PathBuf>,
    /// Show the diff, and write nothing
    #[arg(long, conflicts_with_all = ["auto_approve", "output"])]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: CommonArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
}

#[derive(Args)]
pub struct CommitArgs {
    #[command(flatten)]
    pub write: WriteArgs,
    /// Write the patched state here (- for standard output) and leave the source alone
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    pub output: Option<PathBuf>,
    /// Patch only the first N states that need it
    #[arg(long, value_name = "N", help_heading = "Many states")]
    pub limit: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct WriteArgs {
    /// Write without asking
    #[arg(short = 'y', long, help_heading = "Writing")]
    pub auto_approve: bool,
    #[command(flatten)]
    pub options: WriteOptions,
}

#[derive(Args)]
pub struct WriteOptions {
    /// How long to wait for a lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_wait)]
    #[arg(help_heading = "Writing")]
    pub lock_timeout: Duration,
    #[command(flatten)]
    pub backups: BackupArgs,
}

#[derive(Args)]
pub struct BackupArgs {
    /// The folder or bucket URL of backups and the journal [default: .tfstate-fix]
    #[arg(long, value_name = "DIR", help_heading = "Backups")]
    pub backup_dir: Option<PathBuf>,
    /// A setting of that bucket, where it differs from the state's own
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Backups")]
    pub backup_config: Vec<String>,
}

#[derive(Args, Clone)]
pub struct AccessArgs {
    /// A backend's setting under Terraform's name for it, or a file of them
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Remote states")]
    pub backend_config: Vec<String>,
    /// With false, write a remote state without a lock
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set, help_heading = "Remote states")]
    pub lock: bool,
    /// Go through `state pull` and `state push`, even where there is a native driver
    #[arg(long, help_heading = "Remote states")]
    pub via_cli: bool,
    /// The program for that: terraform, tofu, terragrunt or a path [default: the one the directory uses]
    #[arg(long, value_name = "PROGRAM", help_heading = "Remote states")]
    pub cli: Option<PathBuf>,
    /// How long a request may go unanswered; a run of the CLI gets ten times as long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_wait, help_heading = "Remote states")]
    pub timeout: Duration,
}

fn parse_wait(text: &str) -> anyhow::Result<Duration> {
    let wait = humantime::parse_duration(text)?;
    anyhow::ensure!(wait <= Duration::from_secs(24 * 3600), "the limit is one day");
    Ok(wait)
}

#[derive(Args)]
pub struct OneState {
    /// A file, a working directory or a URL
    #[arg(value_name = "STATE", default_value = ".")]
    pub state: PathBuf,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    pub workspace: Option<String>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub access: AccessArgs,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    pub one: OneState,
    #[command(flatten)]
    pub backups: BackupArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    pub one: OneState,
    /// A backup's id, or the number that begins it [default: the latest]
    #[arg(long, value_name = "ID")]
    pub backup: Option<String>,
    /// Restore even though something else has written since, and discard that
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub write: WriteArgs,
}

#[derive(Args)]
pub struct MigrationsArgs {
    #[command(subcommand)]
    pub command: MigrationsCommand,
    /// A folder of your own migrations
    #[arg(long = "migrations", value_name = "DIR", global = true)]
    pub folders: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum MigrationsCommand {
    /// List the migrations in the order in which they run
    #[command(after_help = "Example:\n  tfstate-fix migrations list --migrations fixes/")]
    List {
        /// The form of the list
        #[arg(long, value_enum, default_value_t)]
        format: PlainFormat,
    },
    /// Explain a migration and print its file
    #[command(after_help = "Example:\n  tfstate-fix migrations show aks-stale-start-date")]
    Show {
        /// The migration's id
        id: String,
    },
    /// Run the inline tests of a folder of migrations, or of all
    #[command(after_help = "Example:\n  tfstate-fix migrations test fixes/")]
    Test {
        /// A folder of migrations
        dir: Option<PathBuf>,
    },
}
