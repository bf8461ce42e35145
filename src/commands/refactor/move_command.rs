//! The command lines that finish a move between states, and that undo one.

use super::MV;
use crate::backend::StateArg;
use crate::commands::Request;
use crate::run::Loaded;

/// Adds the flags for the route to a state, and to its backups, that hold for every state of a command.
pub fn with_shared_flags(request: Request, all: &[Loaded], state: usize) -> Request {
    let any = |test: fn(&StateArg) -> bool| all.iter().any(|loaded| test(&loaded.handle.arg));
    request
        .with_switch("via-cli", any(|arg| arg.via_cli))
        .with("lock", any(|arg| arg.without_lock).then_some(false))
        .with_run_flags(all[state].handle, all[state].options)
}

/// The command line of a `mv` from one state of the run to another.
pub fn move_line(request: &Request, all: &[Loaded], state: usize, to_state: Option<usize>) -> String {
    let masked =
        |word: &String| all.iter().fold(word.clone(), |word, loaded| loaded.secrets.mask_keys(&word));
    let request = Request::new(MV, request.words().iter().map(masked));
    let request = between(request, &all[state].handle.arg, to_state.map(|to| &all[to].handle.arg));
    with_shared_flags(request, all, state).line()
}

/// Adds to a `mv` the flags that name its state, and any destination.
pub fn between(request: Request, state: &StateArg, to_state: Option<&StateArg>) -> Request {
    let settings = |arg: &StateArg, flag: &str| arg.config.as_flags(flag);
    let request = request
        .with("state", [state.argument()])
        .with("workspace", &state.workspace)
        .with_words(settings(state, "--backend-config"));
    let Some(to) = to_state else { return request };
    let leaves_workspace = state.workspace.as_ref().is_some_and(|name| name != "default");
    let workspace =
        to.workspace.as_deref().or((leaves_workspace && to.place.is_in_bucket()).then_some("default"));
    let request = request.with("to-state", [to.argument()]).with("to-workspace", workspace);
    match settings(to, "--to-backend-config") {
        same if same == settings(state, "--to-backend-config") => request,
        none if none.is_empty() => request.with("to-backend-config", [""]),
        other => request.with_words(other),
    }
}
