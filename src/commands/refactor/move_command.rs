//! The command lines that finish a move between states, and that undo one.

use super::logic::Action;
use super::part::Part;
use crate::backend::StateArg;
use crate::base::{portable_text, shell_line};
use crate::run::Loaded;

/// The arguments that say what a part does.
pub fn words(part: &Part) -> Vec<String> {
    match (&part.file, &part.actions[..]) {
        (Some(file), _) => vec![portable_text(&file.path)],
        (None, [Action::Move(request)]) => {
            let key = request.key.iter().map(|key| format!("--key={}", key.text));
            let provider = request.provider.iter().map(|provider| format!("--provider={provider}"));
            [request.from.clone(), request.to.clone()]
                .into_iter()
                .chain(key)
                .chain(request.retypes.then(|| "--retype".into()))
                .chain(provider)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The flags for the route to a state, and to its backups, that hold for every state of a command.
pub fn shared_flags(all: &[Loaded], place: usize) -> Vec<String> {
    let any = |test: fn(&StateArg) -> bool| all.iter().any(|loaded| test(&loaded.handle.arg));
    let route = [(any(|arg| arg.via_cli), "--via-cli"), (any(|arg| arg.without_lock), "--lock=false")];
    let backups =
        all[place].options.history(all[place].handle).map(|history| history.flags).unwrap_or_default();
    route.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.into()).chain(backups).collect()
}

/// The `mv` with these arguments, from one state of the run to another.
pub fn command(all: &[Loaded], arguments: Vec<String>, state: usize, to_state: Option<usize>) -> String {
    let masked = arguments
        .iter()
        .map(|word| all.iter().fold(word.clone(), |word, loaded| loaded.secrets.mask_keys(&word)));
    line(
        masked.collect(),
        &all[state].handle.arg,
        to_state.map(|to| &all[to].handle.arg),
        shared_flags(all, state),
    )
}

/// The `mv` with these arguments and further flags, in one state or from it to another.
pub fn line(
    arguments: Vec<String>,
    state: &StateArg,
    to_state: Option<&StateArg>,
    others: Vec<String>,
) -> String {
    let flags = |StateArg { place, workspace, config, .. }: &StateArg, prefix: &str| {
        let mut words = vec![format!("--{prefix}state={}", place.safe_argument())];
        words.extend(workspace.iter().map(|name| format!("--{prefix}workspace={name}")));
        (words, config.as_flags(&format!("--{prefix}backend-config")))
    };
    let (source, settings) = flags(state, "");
    let mut words = [vec!["tfstate-fix".into(), "mv".into()], arguments, source, settings.clone()].concat();
    if let Some(to) = to_state {
        let (destination, own) = flags(to, "to-");
        words.extend(destination);
        if state.workspace.as_ref().is_some_and(|name| name != "default")
            && to.workspace.is_none()
            && to.place.is_in_bucket()
        {
            words.push("--to-workspace=default".into());
        }
        if flags(to, "").1 != settings {
            words.extend(if own.is_empty() { vec!["--to-backend-config=".into()] } else { own });
        }
    }
    shell_line(&[words, others].concat())
}
