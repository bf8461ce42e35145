//! Terraform's spelling of flags, with one dash, and the flags that it has and we spell otherwise.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::base::some_of;

/// The flags of `terraform plan` that `--plan-arg` can pass on.
const OF_PLANS: [&str; 5] = ["target", "exclude", "replace", "parallelism", "compact-warnings"];

/// The flags of Terraform that have no counterpart.
const WITHOUT_COUNTERPART: [&str; 5] =
    ["refresh", "refresh-only", "destroy", "allow-missing", "ignore-remote-version"];

/// Flags that users type from habit, each with a flag that the command must have for the advice to hold, and the advice.
const HABITS: [(&str, &str, &str); 11] = [
    ("json", "format", "Give --format json"),
    ("verify-arg", "plan-arg", "Give --plan-arg"),
    ("target", "state", "Give the address as an argument, without a flag"),
    ("state-out", "to-state", "Give --to-state"),
    ("state-out", "output", "Give --output"),
    ("state", "workspace", "Give the state as an argument, without a flag"),
    ("backup", "backup-dir", "Every write makes a backup, and --backup-dir says where"),
    ("force", "auto-approve", "To write without being asked, give --auto-approve"),
    ("input", "workspace", "Leave it out: nothing is asked where there is no terminal"),
    (
        "dry-run",
        "fix",
        "Leave it out: nothing is written without --fix, or without your consent at a terminal",
    ),
    ("dry-run", "plan", "`tfstate-fix plan` shows the same, and writes nothing"),
];

/// A command line with every flag spelled as clap takes it.
pub struct Spelled<'a> {
    pub words: Vec<OsString>,
    /// The command that it names.
    pub command: &'a Command,
    /// The names of the flags that this command does not have.
    unknown: Vec<String>,
}

impl<'a> Spelled<'a> {
    /// Gives a second dash to each long flag that has one. The values of flags stay as they are.
    pub fn of(root: &'a Command, given: impl IntoIterator<Item = OsString>) -> Self {
        let mut given = given.into_iter();
        let mut spelled = Spelled { words: Vec::from_iter(given.next()), command: root, unknown: Vec::new() };
        // The global flags of the commands above the one that is named so far.
        let mut inherited: Vec<&Arg> = Vec::new();
        while let Some(word) = given.next() {
            let text = word.to_string_lossy();
            if text == "--" {
                spelled.words.extend([word].into_iter().chain(given));
                break;
            }
            let Some(flag) = text.strip_prefix('-').filter(|rest| rest.len() > 1) else {
                if let Some(subcommand) = spelled.command.find_subcommand(&*text) {
                    inherited.extend(spelled.command.get_arguments().filter(|arg| arg.is_global_set()));
                    spelled.command = subcommand;
                }
                spelled.words.push(word);
                continue;
            };
            let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
            let mut flags = spelled.command.get_arguments().chain(inherited.iter().copied());
            let known = flags.find(|arg| arg.get_long() == Some(name));
            let takes_value = known.is_some_and(|arg| arg.get_action().takes_values());
            let is_long =
                known.is_some() || ["help", "version"].contains(&name) || spelled.is_mistyped_flag(name);
            let mut respelled = OsString::from(if is_long && !flag.starts_with('-') { "-" } else { "" });
            respelled.push(&word);
            match flag.split_once('=') {
                // Terraform takes a value for its switches.
                Some((_, "true")) if known.is_some() && !takes_value => {
                    spelled.words.push(format!("--{name}").into())
                }
                Some((_, "false")) if known.is_some() && !takes_value => {}
                None if takes_value => spelled.words.extend([respelled].into_iter().chain(given.next())),
                // Where a value may follow, clap would take `-j4` for that.
                None if let Some(Ok(jobs)) = flag.strip_prefix('j').map(str::parse::<usize>) => {
                    spelled.words.push(format!("--jobs={jobs}").into())
                }
                _ => spelled.words.push(respelled),
            }
            spelled.unknown.extend(known.is_none().then(|| name.into()));
        }
        spelled
    }

    /// Whether a word with one dash is meant as a long flag: it is no run of short ones, as in `-ry`, and no value.
    fn is_mistyped_flag(&self, name: &str) -> bool {
        let is_short =
            |letter| letter == 'h' || self.command.get_arguments().any(|arg| arg.get_short() == Some(letter));
        let is_word =
            name.starts_with(char::is_lowercase) && name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let takes_values = self.command.get_positionals().any(Arg::is_allow_hyphen_values_set);
        !name.chars().all(|letter| is_short(letter) || letter.is_ascii_digit()) && (is_word || !takes_values)
    }

    /// What to give in place of a flag that the command does not have, if it is a well-known one.
    pub fn advice(&self, root: &Command) -> Option<String> {
        self.unknown.iter().find_map(|name| {
            if has_flag(self.command, name) {
                return Some(format!("'--{name}' goes after '{}'", self.command.get_name()));
            }
            let habit = HABITS.iter().find(|(habit, flag, _)| habit == name && has_flag(self.command, flag));
            let others = root.get_subcommands().filter(|other| has_flag(other, name));
            let others = Vec::from_iter(others.map(|other| format!("`{}`", other.get_name())));
            let advice = match habit {
                Some((.., advice)) => (*advice).to_owned(),
                None if OF_PLANS.contains(&name.as_str()) && has_flag(self.command, "plan-arg") => {
                    format!(
                        "To pass it to Terraform's plans, write --plan-arg=-{name}, followed by any =VALUE"
                    )
                }
                None if WITHOUT_COUNTERPART.contains(&name.as_str()) => {
                    "Leave it out, since tfstate-fix has nothing like it".into()
                }
                None if others.is_empty() => return None,
                None => format!("That is a flag of {}", some_of(others)),
            };
            Some(format!("`{}` has no --{name}. {advice}", self.command.get_name()))
        })
    }
}

pub fn has_flag(command: &Command, name: &str) -> bool {
    command.get_arguments().any(|arg| arg.get_long() == Some(name))
}
