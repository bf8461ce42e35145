//! What a move between states needs beyond its actions: the order of the writes, the way back, and what earlier runs did.
use crate::run::Planner;
use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use serde_json::json;

use super::ActionPlanner;
use crate::backend::{Snapshot, StateArg};
use crate::base::{distinct, sha256, shell_line};
use crate::history::{Entry, UnfinishedMove};
use crate::model::Operation;
use crate::plan::{Action, ActionFileId, Arrival, Proposal, Reversal};
use crate::run::{Group, Loaded};
use crate::state::{State, StateError};

/// What the journals of a run's states say about its actions.
#[derive(Default)]
pub struct Past {
    /// For each state, the writes that still stand. They are read only if the run has a use for them.
    writes: Vec<Vec<Entry>>,
    /// For each state, the record that an earlier run of this very move left.
    records: Vec<Option<UnfinishedMove>>,
    /// The checksum of what is asked for. `None` if nothing moves between states.
    request: Option<String>,
}

impl Past {
    pub fn read(planner: &ActionPlanner, all: &[Loaded]) -> Result<Self> {
        let moves_between = planner.parts.iter().flat_map(|part| &part.routes).any(|(_, to)| to.is_some());
        let mut past = Past {
            request: moves_between.then(|| sha256(json!(words(planner, true)).to_string().as_bytes())),
            ..Past::default()
        };
        for Loaded { handle, snapshot, options, .. } in all {
            let is_needed = (moves_between || planner.operation() == Operation::Run) && !handle.is_stream();
            let read = || -> Result<_> {
                let history = options.history(handle)?;
                let record = history
                    .unfinished_moves()?
                    .into_iter()
                    .find(|record| Some(&record.request) == past.request.as_ref());
                let has_use = record.is_some() || planner.operation() == Operation::Run;
                Ok((if has_use { history.standing_writes(snapshot.sha256())? } else { Vec::new() }, record))
            };
            let (writes, record) = if is_needed {
                read().with_context(|| {
                    format!("cannot tell what has been done to {} before", handle.location)
                })?
            } else {
                Default::default()
            };
            past.writes.push(writes);
            past.records.push(record);
        }
        Ok(past)
    }

    /// The write with which a file was carried out on a state.
    pub fn run_of(&self, file: &ActionFileId, state: usize) -> Option<&Entry> {
        self.writes[state].iter().find(|entry| entry.record.files.iter().any(|ran| ran.sha256 == file.sha256))
    }

    pub fn arrival(&self, source: &Snapshot, from: usize, to: usize, file: Option<&ActionFileId>) -> Arrival {
        let has_run = file.is_some_and(|file| self.run_of(file, to).is_some());
        if !has_run && (file.is_some() || (self.records[from].is_none() && self.records[to].is_none())) {
            return Arrival::New;
        }
        let was_written = |id: &String| {
            self.writes[to]
                .iter()
                .any(|entry| entry.record.transfer.as_ref().is_some_and(|own| own.id == *id))
        };
        let trusts_id = self.records[from]
            .as_ref()
            .is_some_and(|record| record.before_sha256 == source.sha256() && was_written(&record.id));
        Arrival::Resumed { trusts_id, may_be_renamed: has_run }
    }
}

/// The text of each state. A destination that does not exist yet gets that of a blank one.
pub fn texts<'a>(
    all: &mut [Loaded<'a>],
    located: &dyn Fn(usize, anyhow::Error) -> anyhow::Error,
) -> Result<Vec<Cow<'a, str>>> {
    let decode = |(place, loaded): (usize, &Loaded<'a>)| {
        State::decode(&loaded.snapshot.bytes).map_err(|error| located(place, error.into()))
    };
    let mut texts: Vec<_> = all.iter().enumerate().map(decode).collect::<Result<_>>()?;
    let model = texts.iter().position(|text| !text.is_empty());
    for (place, loaded) in all
        .iter_mut()
        .enumerate()
        .filter(|(_, loaded)| loaded.handle.may_be_new && loaded.snapshot.bytes.is_empty())
    {
        // A killed Terraform leaves an empty file too, and what it had must not be taken for nothing.
        let has_backup = |file: &Path| {
            file.exists()
                && file.with_added_extension("backup").metadata().is_ok_and(|backup| backup.len() > 0)
        };
        if loaded.handle.file().is_some_and(has_backup) {
            return Err(located(place, StateError::Empty.into()));
        }
        let like = model
            .map(|model| State::parse(&texts[model]).map_err(|error| located(model, error.into())))
            .transpose()?;
        let blank = State::blank(like.as_ref(), &uuid::Uuid::new_v4().to_string());
        drop(like);
        texts[place] = blank.into();
        loaded.warnings.push("this state does not exist yet, and will be created".into());
    }
    Ok(texts)
}

/// Orders the writes, and notes in each proposal what part it has in a move.
pub fn group(
    planner: &ActionPlanner,
    all: &mut [Loaded],
    past: Past,
    reversals: &[Reversal],
    proposals: &mut [Proposal],
) -> Result<Group> {
    let Some(request) = past.request else {
        return Ok(Group { order: Vec::from_iter(0..all.len()), ..Group::default() });
    };
    let location = |place: usize| all[place].handle.location.clone();
    // From each destination to its sources.
    let mut graph = DiGraphMap::<usize, ()>::from_iter(
        reversals.iter().filter_map(|back| Some((back.state, back.to_state?))),
    );
    for (to, from, ()) in graph.all_edges() {
        proposals[to].transfer.from.push(location(from));
        proposals[from].transfer.to.push(location(to));
    }
    let way_back = Vec::from_iter(
        reversals.iter().rev().map(|back| command(all, back.arguments.clone(), back.state, back.to_state)),
    );
    for proposal in proposals.iter_mut().filter(|proposal| !proposal.transfer.from.is_empty()) {
        proposal.transfer.way_back.clone_from(&way_back);
    }
    for place in 0..all.len() {
        graph.add_node(place);
    }
    let order = toposort(&graph, None).map_err(|cycle| {
        anyhow!(
            "resources would move both out of {} and back into it. No order of the writes is then safe from a crash, so run these files one at a time",
            location(cycle.node_id())
        )
    })?;

    let routes = Vec::from_iter(
        planner.parts.iter().flat_map(|part| &part.routes).filter_map(|(from, to)| Some((*from, (*to)?))),
    );
    let again = match planner.operation() {
        Operation::Run => shell_line(
            &[vec!["tfstate-fix".into(), "run".into()], words(planner, false), shared_flags(all, 0)].concat(),
        ),
        _ => Vec::from_iter(
            routes.iter().map(|&(from, to)| command(all, words(planner, false), from, Some(to))),
        )
        .join(" && "),
    };
    let [from, to] = [|route: &(usize, usize)| route.0, |route: &(usize, usize)| route.1]
        .map(|side| distinct(routes.iter().map(side).map(location)));
    let recorded_in =
        Vec::from_iter((0..all.len()).filter(|place| past.records[*place].is_some()).map(location));
    let earlier = past.records.into_iter().flatten().next();
    if let Some(UnfinishedMove { who, time, .. }) = &earlier {
        all[0].warnings.push(format!("this finishes the move that {who} started at {time}"));
    }
    for loaded in all.iter_mut().filter(|loaded| !loaded.handle.backend.holds_lock()) {
        loaded.warnings.push("no lock can be held on this state throughout the move. If someone writes it meanwhile, the move stops, and loses nothing".into());
    }
    Ok(Group {
        order,
        moving: Some(earlier.unwrap_or_else(|| UnfinishedMove::new(request, again, from, to))),
        recorded_in,
    })
}

/// The arguments of a run that say what it does. With `exact`, a file is given by its checksum.
fn words(planner: &ActionPlanner, exact: bool) -> Vec<String> {
    let mut words = Vec::new();
    for part in &planner.parts {
        match (&part.file, &part.actions[..]) {
            (Some(file), _) => {
                words.push(if exact { file.sha256.clone() } else { file.path.display().to_string() })
            }
            (None, [Action::Move(request)]) => {
                words.extend([request.from.clone(), request.to.clone()]);
                words.extend(request.key.iter().map(|key| format!("--key={}", key.text)));
                words.extend(request.retypes.then(|| "--retype".into()));
                words.extend(request.provider.iter().map(|provider| format!("--provider={provider}")));
            }
            _ => {}
        }
    }
    words
}

/// The flags for the route to a state, and to its backups, that hold for every state of a command.
fn shared_flags(all: &[Loaded], place: usize) -> Vec<String> {
    let any = |test: fn(&StateArg) -> bool| all.iter().any(|loaded| test(&loaded.handle.arg));
    let route = [(any(|arg| arg.via_cli), "--via-cli"), (any(|arg| arg.without_lock), "--lock=false")];
    let backups =
        all[place].options.history(all[place].handle).map(|history| history.flags).unwrap_or_default();
    route.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.into()).chain(backups).collect()
}

/// The `mv` with these arguments, from one state of the run to another.
fn command(all: &[Loaded], arguments: Vec<String>, state: usize, to_state: Option<usize>) -> String {
    let flags = |place: usize, prefix: &str| {
        let StateArg { place, workspace, config, .. } = &all[place].handle.arg;
        let mut words = vec![format!("--{prefix}state={}", place.safe_argument())];
        words.extend(workspace.iter().map(|name| format!("--{prefix}workspace={name}")));
        (words, config.as_flags(&format!("--{prefix}backend-config")))
    };
    let masked = arguments
        .iter()
        .map(|word| all.iter().fold(word.clone(), |word, loaded| loaded.secrets.mask_keys(&word)));
    let (source, settings) = flags(state, "");
    let mut words =
        [vec!["tfstate-fix".into(), "mv".into()], masked.collect(), source, settings.clone()].concat();
    if let Some(to) = to_state {
        let (destination, own) = flags(to, "to-");
        words.extend(destination);
        if flags(to, "").1 != settings {
            words.extend(if own.is_empty() { vec!["--to-backend-config=".into()] } else { own });
        }
    }
    shell_line(&[words, shared_flags(all, state)].concat())
}
