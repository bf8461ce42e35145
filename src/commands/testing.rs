//! Running commands on states in memory, through the whole pipeline.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Request, operations, proposer_of};
use crate::backend::{AccessFlags, Config, MemoryBackend, Place, StateResolver};
use crate::model::Consent;
use crate::provider::Providers;
use crate::run::{
    Batch, ChangeSet, GivenEvidence, Goal, Pipeline, Presenter, Proposer, RunOptions, SettingsFile, Stage,
    StateRun, Ui,
};
use crate::state::State;

/// The text of a state with a resource for each word of `objects`. `a=1!` is `t.a`, which has the id 1 and is tainted.
pub fn state(serial: u64, objects: &str) -> String {
    let resource = |object: &str| {
        let (name, id) = object.split_once('=').unwrap();
        let attributes = json!({"id": id.trim_end_matches('!'), "size": 1, "password": "FAKE-password"});
        let mut instance = json!({"schema_version": 0, "attributes": attributes});
        if id.ends_with('!') {
            instance["status"] = "tainted".into();
        }
        let provider = "provider[\"registry.terraform.io/hashicorp/t\"]";
        json!({"mode": "managed", "type": "t", "name": name, "provider": provider, "instances": [instance]})
    };
    let resources = Value::from_iter(objects.split_whitespace().map(resource));
    format!(
        "{:#}\n",
        json!({"version": 4, "serial": serial, "lineage": "l", "outputs": {}, "resources": resources})
    )
}

/// The request of a command line such as `rm t.a --deposed=1`.
pub fn request(line: &str) -> Request {
    let (flags, words): (Vec<_>, Vec<_>) = line.split_whitespace().partition(|word| word.starts_with("--"));
    let operation = operations().into_iter().find(|operation| operation.name == words[0]).unwrap();
    Request::new(operation, &words[1..]).with_words(flags.into_iter().map(Into::into))
}

/// A user who agrees to every write, and reads nothing.
struct Silent;

impl Ui for Silent {
    fn say(&self, _: &str) {}

    fn warn(&self, _: &str) {}

    fn show_activity(&self, _: Option<&str>) {}

    fn progress(&self, _: &'static str, _: usize) -> Box<dyn Fn() + Sync> {
        Box::new(|| ())
    }
}

impl Presenter for Silent {
    fn preview(&mut self, _: &ChangeSet) -> Result<()> {
        Ok(())
    }

    fn approve(&mut self, _: &ChangeSet) -> Result<bool> {
        Ok(true)
    }

    fn conclude(&mut self, _: &ChangeSet) -> Result<()> {
        Ok(())
    }
}

/// States in memory, with a temporary directory for their backups.
pub struct Team {
    pub states: Vec<MemoryBackend>,
    pub options: RunOptions,
    folder: tempfile::TempDir,
}

impl Team {
    /// One state for each item, with those objects.
    pub fn with(states: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let access = AccessFlags {
            config: Config::default(),
            without_lock: false,
            via_cli: false,
            cli: None,
            timeout: Duration::from_secs(1),
            plan_arguments: Default::default(),
            reach: Default::default(),
        };
        let mut backups = SettingsFile::default().backup_place(Config::default());
        backups.dir = Some(Place::Path(folder.path().join("backups")));
        let options = RunOptions {
            resolver: StateResolver::new(access),
            batch: Batch { jobs: 1, failures_left: usize::MAX },
            lock_timeout: Duration::ZERO,
            backups,
            backup_settings: None,
            evidence: GivenEvidence::default(),
            providers: Providers::new(Duration::from_secs(1)),
            verify: false,
            result_flags: Vec::new(),
            consent: Consent::default(),
            operations: operations(),
            reason: None,
        };
        Team {
            states: states.iter().map(|objects| MemoryBackend::with(state(1, objects))).collect(),
            options,
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A pipeline with this goal, and the states at these positions as it would find them.
    pub fn found<'a>(&'a self, positions: &[usize], goal: Goal<'a>) -> (Pipeline<'a>, Vec<StateRun>) {
        let handle = |index: &usize| self.states[*index].handle(&format!("s{index}"), self.folder.path());
        let states = positions.iter().map(handle).map(StateRun::from).collect();
        (Pipeline { options: &self.options, goal, ui: &Silent }, states)
    }

    /// Takes the states at these positions through the pipeline.
    pub fn run_on(&self, positions: &[usize], proposer: &dyn Proposer, goal: Goal) -> ChangeSet {
        let (pipeline, states) = self.found(positions, goal);
        pipeline.run(proposer, states, &mut Silent).unwrap()
    }

    pub fn run(&self, proposer: &dyn Proposer, goal: Goal) -> ChangeSet {
        self.run_on(&Vec::from_iter(0..self.states.len()), proposer, goal)
    }

    /// Makes an edit in all states.
    pub fn edit(&self, line: &str) -> ChangeSet {
        self.run(&*proposer_of(&request(line)).unwrap(), Goal::WRITE_ALL)
    }

    pub fn text(&self, index: usize) -> String {
        String::from_utf8(self.states[index].bytes().unwrap()).unwrap()
    }

    /// The objects of a state, as [`state`] takes them.
    pub fn objects(&self, index: usize) -> String {
        let text = self.text(index);
        let state = State::parse(&text).unwrap();
        let objects = state.instances().map(|(_, instance)| {
            let taint = if instance.is_tainted() { "!" } else { "" };
            format!("{}={}{taint}", instance.resource.name, instance.real_id().unwrap())
        });
        let mut objects = Vec::from_iter(objects);
        objects.sort();
        objects.join(" ")
    }

    /// An attribute of the first object of a state.
    pub fn attribute(&self, index: usize, name: &str) -> Value {
        let state: Value = serde_json::from_str(&self.text(index)).unwrap();
        state["resources"][0]["instances"][0]["attributes"][name].clone()
    }
}

/// All errors of a run and of its states, in one text.
pub fn errors(changes: &ChangeSet) -> String {
    let of_states = changes.states.iter().filter_map(|state| match &state.stage {
        Stage::Failed(error) | Stage::Locked(error) | Stage::Outdated(error) => Some(error.clone()),
        _ => None,
    });
    Vec::from_iter(of_states.chain(changes.error.iter().map(|error| format!("{error:#}")))).join("\n")
}
