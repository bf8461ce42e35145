//! The layout of the help. `-h` has the examples and the main flags, and `--help` has every flag.

use clap::{Arg, Args};

use super::{Command, GlobalArgs};
use crate::report::{BOLD, paint};

const EXAMPLES: &[&str] = &[
    "tfstate-fix doctor prod/    # find out why `terraform plan` fails",
    "tfstate-fix                 # go through the findings here, one by one",
    "tfstate-fix undo            # take back the last run",
];

const FOOTER: &str = "\
`tfstate-fix COMMAND -h` shows examples and the main flags. --help shows all.
Without a command, it takes the flags of `plan`, --lock-timeout and --reason.
Terraform's spellings work too, such as -chdir=DIR and -var-file=FILE.";

/// The definition of the whole command line. `bare` adds the arguments that it takes without a command.
pub fn define(tasks: &[(&str, &[Command])], bare: fn(clap::Command) -> clap::Command) -> clap::Command {
    let mut list = String::new();
    for (title, commands) in tasks {
        list += &format!("{}\n", paint(BOLD.underline(), &format!("{title}:")));
        for Command { name, about, .. } in *commands {
            list += &format!(
                "  {} {}\n",
                paint(BOLD, &format!("{name:<17}")),
                about.lines().next().unwrap_or(about)
            );
        }
    }
    let root = bare(clap::Command::new("tfstate-fix")).mut_args(|arg| arg.hide(true));
    let root = GlobalArgs::augment_args(root).version(env!("CARGO_PKG_VERSION")).max_term_width(100);
    let body = format!("{list}\n{}\n{{options}}\n\n{FOOTER}", paint(BOLD.underline(), "Options:"));
    with_help(root, env!("CARGO_PKG_DESCRIPTION"), EXAMPLES, &body)
        .override_usage("tfstate-fix [COMMAND] [OPTIONS] [STATE]...")
        .subcommands(tasks.iter().flat_map(|(_, commands)| *commands).map(define_one))
}

fn define_one(command: &Command) -> clap::Command {
    let is_main = |arg: &Arg| arg.get_long().is_none_or(|name| command.main_flags.contains(&name));
    let defined = (command.arguments)(clap::Command::new(command.name))
        .mut_args(|arg| if is_main(&arg) { arg.help_heading(None) } else { arg.hide_short_help(true) });
    let body = format!("{{all-args}}\n\nThe manual has more in docs/{}.", command.page);
    with_help(defined, command.about, command.examples, &body)
        .mut_subcommands(|below| below.help_template(template(&body)))
}

fn with_help(command: clap::Command, about: &'static str, examples: &[&str], body: &str) -> clap::Command {
    let heading = paint(BOLD.underline(), if examples.len() == 1 { "Example:" } else { "Examples:" });
    let examples = String::from_iter(examples.iter().map(|example| format!("\n  {example}")));
    command.about(about).long_about(None).after_help(heading + &examples).help_template(template(body))
}

/// The examples are clap's "after help", which the man page has too. Here they come first.
fn template(body: &str) -> String {
    format!("{{about}}{{after-help}}\n\n{{usage-heading}} {{usage}}\n\n{body}\n")
}
