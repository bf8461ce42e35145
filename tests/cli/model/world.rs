//! Three states, what is known of their real objects, and the check after each step.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::{Value, json};

use crate::crashes::FAULTY_DISK;
use crate::support::states::{NULL_PROVIDER, objects};
use crate::support::*;

pub const DIRECTORIES: [&str; 3] = ["a", "b", "c"];

/// One entry of a state. `object` is the number of its real object, which the program has no reason to look at.
#[derive(Clone)]
pub struct Held {
    pub directory: &'static str,
    pub address: String,
    pub object: u64,
    pub is_tainted: bool,
}

pub struct World {
    pub sandbox: Sandbox,
    pub random: fastrand::Rng,
    /// The flag for a backup place that all directories share, if this world has one.
    pub backups: String,
    pub log: Vec<String>,
    pub events: Vec<String>,
    last_number: u64,
    /// What each state had when it could last be read. Damage loses nothing yet.
    pub states: BTreeMap<&'static str, Value>,
    /// The directories whose states `tfstate-fix` wrote last.
    pub written_by_us: BTreeSet<&'static str>,
    pub destroyed: BTreeSet<u64>,
    /// The objects that the user has had forgotten, and those that somebody has tainted. A way back may return to either.
    pub removed: BTreeSet<u64>,
    pub tainted: BTreeSet<u64>,
    /// The objects that the user has forced into two states.
    doubled: BTreeSet<u64>,
}

pub fn file(directory: &str) -> String {
    format!("{directory}/{STATE}")
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let backups = if random.bool() {
            format!("--backup-dir={}", sandbox.path("backups").display())
        } else {
            String::new()
        };
        sandbox.migration("forget", "forget {\nwhen = self.value == \"stale\"\n}");
        sandbox.script("tf", r#"if [ "$1" = import ]; then cp "$HOME/imported" terraform.tfstate; fi"#);
        let (log, events, states, written_by_us, destroyed, removed, tainted, doubled) = Default::default();
        let mut world = World {
            sandbox,
            random,
            backups,
            log,
            events,
            last_number: 0,
            states,
            written_by_us,
            destroyed,
            removed,
            tainted,
            doubled,
        };
        for directory in DIRECTORIES {
            let mut state = json!({
                "version": 4, "terraform_version": "1.15.5", "serial": 2, "lineage": directory, "outputs": {}, "resources": [],
            });
            (0..3).for_each(|_| world.create(&mut state));
            state["resources"][0]["instances"][0]["attributes"]["value"] = "stale".into();
            let last = &mut state["resources"][2]["instances"][0];
            last["status"] = "tainted".into();
            world.tainted.extend(last["attributes"]["object"].as_u64());
            world.sandbox.write(&file(directory), format!("{state:#}\n"));
            world.states.insert(directory, state);
        }
        world
    }

    pub fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// The attributes of a new real object. Some have the id of another, as a bucket's policy or a Helm release does.
    pub fn attributes(&mut self, kind: &str) -> Value {
        let object = self.number();
        let id = match kind {
            "t_release" => "redis".into(),
            "t_policy" => format!("id-{}", object - 1),
            _ => format!("id-{object}"),
        };
        let namespace = (kind == "t_release").then(|| format!("namespace-{object}"));
        json!({"id": id, "object": object, "namespace": namespace, "value": "first", "tags": {"k": "v"}})
    }

    /// Adds a resource, at the place that Terraform would give it.
    pub fn create(&mut self, state: &mut Value) {
        let kind = self.random.choice(["t_bucket", "t_bucket", "t_policy", "t_release"]).unwrap();
        let instance = json!({"schema_version": 0, "attributes": self.attributes(kind)});
        let name = format!("r{}", self.last_number);
        let resources = state["resources"].as_array_mut().unwrap();
        resources.push(json!({"mode": "managed", "type": kind, "name": name, "provider": NULL_PROVIDER, "instances": [instance]}));
        resources.sort_by_key(|own| {
            ["module", "type", "name"].map(|key| own[key].as_str().unwrap_or_default().to_owned())
        });
    }

    pub fn read(&self, directory: &str) -> Option<Value> {
        serde_json::from_slice(&std::fs::read(self.sandbox.path(&file(directory))).ok()?).ok()
    }

    pub fn entries(&self) -> Vec<Held> {
        let mut all = Vec::new();
        for (directory, state) in &self.states {
            all.extend(objects(state).into_iter().map(|(address, entry)| Held {
                directory,
                address,
                object: entry["attributes"]["object"].as_u64().unwrap(),
                is_tainted: entry["status"] == "tainted",
            }));
        }
        all
    }

    /// A shell that runs `line` in the folder `cwd`.
    fn shell(&self, cwd: &str, line: &str) -> Command {
        let mut shell = self.sandbox.program("bash");
        let binary = std::env::var("MODEL_BINARY")
            .unwrap_or(std::path::absolute(BINARY).unwrap().display().to_string());
        let script = format!("tfstate-fix() {{ LD_PRELOAD=$PRELOAD \"$BINARY\" \"$@\"; }}; {line}");
        shell.current_dir(self.sandbox.path(cwd)).env("BINARY", binary).args(["-c", &script]);
        shell
    }

    /// Runs a command, which is killed at its `kill_at`th rename if it gets that far, and checks what it has done.
    pub fn run(&mut self, cwd: &str, line: &str, kill_at: Option<usize>) -> Result<Ran, String> {
        let mut shell = self.shell(cwd, line);
        if let Some(number) = kill_at {
            shell.env("PRELOAD", &*FAULTY_DISK).env("FAULT", format!("kill rename {number}"));
            shell.env("FAULT_SEEN", self.sandbox.path("struck"));
        }
        let (before, old, ran) = (self.entries(), self.states.clone(), Ran::of(&mut shell));
        for directory in DIRECTORIES {
            self.states.extend(self.read(directory).map(|state| (directory, state)));
        }
        self.written_by_us.extend(DIRECTORIES.into_iter().filter(|own| self.states[own] != old[own]));
        let is_killed = kill_at.is_some() && ![Some(0), Some(1)].contains(&ran.code);
        let ending =
            if is_killed { format!("killed at {kill_at:?}") } else { format!("exit {:?}", ran.code) };
        let listing = self.entries().into_iter().map(|own| {
            format!(
                "{}/{}={}{}",
                own.directory,
                own.address,
                own.object,
                if own.is_tainted { "!" } else { "" }
            )
        });
        self.log.push(format!(
            "[{cwd}] {line}: {ending}\n    {}\n    {}",
            unwrapped(&ran.stderr),
            Vec::from_iter(listing).join(" ")
        ));
        if (!is_killed && ![Some(0), Some(1)].contains(&ran.code))
            || ran.stderr.contains("fault in tfstate-fix")
        {
            return Err("the program failed in itself".into());
        }
        self.events
            .extend((self.states != old).then(|| format!("{} wrote", line.split(' ').nth(1).unwrap())));
        self.events.extend(ran.stderr.contains("(objection ").then(|| "an objection stopped a write".into()));
        self.check(&before, line.contains("--force"), is_killed)?;
        Ok(ran)
    }

    fn check(&mut self, before: &[Held], is_forced: bool, is_killed: bool) -> Result<(), String> {
        let after = self.entries();
        let objects = BTreeSet::from_iter(before.iter().chain(&after).map(|own| own.object));
        for object in objects.difference(&self.destroyed.clone()).copied() {
            let [was, is] =
                [before, &after].map(|all| Vec::from_iter(all.iter().filter(|own| own.object == object)));
            let is_lost = is.is_empty() && !self.removed.contains(&object);
            let is_doubled = is.len() > 1 && is.len() > was.len();
            let is_tainted = is.iter().any(|own| own.is_tainted) && !self.tainted.contains(&object);
            if is_forced {
                self.removed.extend(is_lost.then_some(object));
                self.doubled.extend(is_doubled.then_some(object));
                self.tainted.extend(is_tainted.then_some(object));
            } else if is_lost || is_tainted {
                return Err(format!(
                    "object {object} is {}",
                    if is_lost { "in no state" } else { "tainted" }
                ));
            } else if is_doubled && is_killed {
                self.events.push("killed with objects in two states".into());
            } else if is_doubled && !self.doubled.contains(&object) {
                return Err(format!("object {object} is recorded twice"));
            }
        }
        for directory in self.in_two_states() {
            if self.unfinished(directory).is_empty() {
                return Err(format!(
                    "{directory} shares an object with another state, and a run there does not say so"
                ));
            }
        }
        Ok(())
    }

    /// The directories whose states have an object that is recorded twice, without the user having forced that.
    pub fn in_two_states(&self) -> BTreeSet<&'static str> {
        let mut all = self.entries();
        all.retain(|own| !self.doubled.contains(&own.object) && !self.destroyed.contains(&own.object));
        let is_shared = |own: &&Held| all.iter().filter(|other| other.object == own.object).count() > 1;
        all.iter().filter(is_shared).map(|own| own.directory).collect()
    }

    /// The directory and the command of each unfinished move of which a run on this state warns.
    pub fn unfinished(&self, directory: &str) -> Vec<(String, String)> {
        let said = Ran::of(
            &mut self.shell(".", &format!("tfstate-fix history {} {}", file(directory), self.backups)),
        )
        .stderr;
        let advice = regex::Regex::new(r"To finish it, run `([^`]*)` in (\S+)\. ").unwrap();
        advice.captures_iter(&unwrapped(&said)).map(|found| (found[2].into(), found[1].into())).collect()
    }
}
