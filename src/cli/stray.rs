//! Arguments that stand alone, and belong after a flag.

use std::path::Path;

use clap::{ArgMatches, Command};

use super::spelling::has_flag;
use crate::address::AnyAddress;
use crate::backend::{Place, StateArg};
use crate::base::suggestion;

/// The flag of `command` that takes what a word looks like, and what that is. The word may be a secret.
fn flag_for(command: &Command, word: &str) -> Option<(&'static str, &'static str)> {
    let (path, ends_in) =
        (Path::new(word), |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending)));
    let is_file_name = ends_in(&[".tfstate", ".backup", ".json"]);
    let is_text = !path.exists() && !is_file_name;
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let is_address =
        word.starts_with("module.") || word.split('.').next().is_some_and(|kind| kind.contains('_'));
    let kinds = [
        ("var-file", "a file of variables", ends_in(&[".tfvars", ".tfvars.json"])),
        ("backend-config", "a file of backend settings", ends_in(&[".tfbackend"])),
        ("var", "a variable", is_text && word.split_once('=').is_some_and(|(name, _)| is_name(name))),
        (
            "target",
            "an address",
            is_text && is_address && !has_flag(command, "from") && AnyAddress::parse(word).is_ok(),
        ),
        ("backup", "the number of a backup", is_text && word.parse::<u32>().is_ok()),
        ("id", "the id of a lock", is_text && uuid::Uuid::try_parse(word).is_ok()),
        ("state", "a state", is_state(word)),
    ];
    kinds
        .into_iter()
        .find(|(flag, _, fits)| *fits && has_flag(command, flag))
        .map(|(flag, kind, _)| (flag, kind))
}

fn is_state(word: &str) -> bool {
    let path = Path::new(word);
    StateArg::to(path).place.folder().is_some()
        || (path.is_file() && word.ends_with(".tfstate"))
        || Place::parse(path).is_url()
}

/// The message for an argument too many.
pub fn about_extra(command: &Command, word: &str) -> Option<String> {
    let is_copy = Path::new(word).is_file() && has_flag(command, "from");
    let (flag, kind) = flag_for(command, word).or(is_copy.then_some(("from", "a copy of the state")))?;
    Some(format!("an argument looks like {kind}; write --{flag} before it"))
}

/// The message for the first argument that has been taken for a state, an address or a path, and looks like something else.
pub fn about_misread(command: &Command, matches: &ArgMatches) -> Option<String> {
    command.get_positionals().find_map(|arg| {
        let name = arg.get_value_names()?.first()?.as_str();
        let mut words = matches.get_raw(arg.get_id().as_str())?.filter_map(|word| word.to_str());
        // A directory may have the name of an attribute, or even that of a resource.
        let is_misread = |word: &&str| match name {
            "ADDRESS" => is_state(word) && AnyAddress::parse(word).is_err() && !word.contains('['),
            "PATH" => {
                is_state(word) && !word.contains('[') && (word.contains('/') || word.ends_with(".tfstate"))
            }
            _ => false,
        };
        if name != "STATE" {
            return about_extra(command, words.find(is_misread)?);
        }
        let (flag, kind) = words.find_map(|word| flag_for(command, word))?;
        Some(format!(
            "a STATE looks like {kind}; write --{flag} before it. For a state of that name, write ./ before it"
        ))
    })
}

/// The message for a plain word that names neither a command nor a file, and so would be taken for a missing state.
pub fn about_command(root: &Command, word: &str) -> Option<String> {
    let names = || root.get_subcommands().map(Command::get_name).chain(["help"]);
    let is_plain =
        word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    if !is_plain || Path::new(word).exists() || names().any(|name| name == word) {
        return None;
    }
    let hint = match word {
        "state" => "; leave it out, as in `tfstate-fix mv`".into(),
        "force-unlock" => "; `tfstate-fix unlock --id ID` does that".into(),
        _ => suggestion(word, names()),
    };
    Some(format!("'{word}' is neither a command nor a file or directory{hint}"))
}
