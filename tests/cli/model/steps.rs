//! What can happen next in a [`World`].

use serde_json::{Value, json};

use super::world::{DIRECTORIES, Held, World, file};
use crate::support::*;

impl World {
    pub fn step(&mut self) -> Result<(), String> {
        let (directory, cwd) = (self.pick(DIRECTORIES), self.pick([".", ".", "a", "b"]));
        let is_lost = self.read(directory).is_none();
        let command = match self.random.usize(..100) {
            _ if is_lost => self.way_back(cwd, directory, true),
            0..12 => return self.terraform(directory),
            12..18 => return self.damage(directory),
            18..22 => return self.finish_moves(directory, false),
            22..54 => self.way_back(cwd, directory, false),
            choice => {
                let own = Vec::from_iter(self.entries().into_iter().filter(|own| own.directory == directory));
                let Some(entry) = self.random.choice(own) else { return self.terraform(directory) };
                if choice < 76 { self.move_away(cwd, &entry) } else { self.edit(cwd, &entry) }
            }
        };
        let is_joint =
            command.starts_with("undo") || command.contains("--to-state") || command.contains("multi");
        let kill_at = self.random.usize(..if is_joint { 30 } else { 50 });
        let kill_at = match kill_at {
            1..=14 => Some(kill_at),
            // The last renames of a move between two states are those of the states.
            15..=18 if is_joint => Some(11),
            _ => None,
        };
        let was_calm =
            DIRECTORIES.iter().all(|own| self.read(own).is_some()) && self.in_two_states().is_empty();
        let ran = self.run(cwd, &format!("tfstate-fix {command} -y {}", self.backups), kill_at)?;
        match self.in_two_states().first() {
            Some(shared) if was_calm && ran.code != Some(0) && self.random.bool() => {
                self.finish_moves(shared, true)
            }
            _ => Ok(()),
        }
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).unwrap()
    }

    /// A path as it is named from `cwd`.
    fn path(cwd: &str, path: &str) -> String {
        match path.strip_prefix(&format!("{cwd}/")) {
            Some(inside) => inside.into(),
            None if cwd == "." => path.into(),
            None => format!("../{path}"),
        }
    }

    /// Runs the commands that the warnings of a state give. Right after a kill, they must work.
    fn finish_moves(&mut self, directory: &str, must_work: bool) -> Result<(), String> {
        let commands = self.unfinished(directory);
        for (cwd, command) in &commands {
            let ran = self.run(cwd, &format!("{command} -y"), None)?;
            if must_work
                && commands.len() == 1
                && (ran.code != Some(0) || !self.unfinished(directory).is_empty())
            {
                return Err("the printed command does not finish the move".into());
            }
            self.events.extend((ran.code == Some(0)).then(|| "a printed command finished a move".into()));
        }
        Ok(())
    }

    fn move_away(&mut self, cwd: &str, entry: &Held) -> String {
        let others = Vec::from_iter(DIRECTORIES.into_iter().filter(|other| *other != entry.directory));
        let to = self.random.choice(others).unwrap();
        let [source, destination] = [entry.directory, to].map(|directory| World::path(cwd, &file(directory)));
        let (address, kind) = (&entry.address, entry.address.split('.').next().unwrap());
        let renamed = format!("{kind}.m{}", self.number());
        match self.random.usize(..6) {
            0 => format!("mv '{kind}.*' '{kind}.$1' --state {source} --to-state {destination}"),
            1 => format!("mv {address} {renamed} --state {source} --to-state {destination}"),
            2 => {
                let [from_dir, to_dir] =
                    [entry.directory, to].map(|own| self.sandbox.path(own).display().to_string());
                let name = format!("multi{}.hcl", self.number());
                let body = json!({
                    "from_dir": from_dir, "to_dir": to_dir, "from_skip_plan": true, "to_skip_plan": true,
                    "actions": [format!("mv {address} {renamed}")],
                });
                self.sandbox.write(
                    &format!("{name}.json"),
                    json!({"migration": {"multi_state": {"m": body}}}).to_string(),
                );
                format!("run {}", World::path(cwd, &format!("{name}.json")))
            }
            _ => format!("mv {address} {address} --state {source} --to-state {destination}"),
        }
    }

    /// A command on one state.
    fn edit(&mut self, cwd: &str, entry: &Held) -> String {
        let (state, address) = (World::path(cwd, &file(entry.directory)), &entry.address);
        let (kind, name) = address.split_once('.').unwrap();
        let (number, stored) = (self.number(), self.states[entry.directory].clone());
        let mut resources = stored["resources"].as_array().unwrap().iter();
        let resource = resources.find(|own| own["type"] == kind && own["name"] == name).unwrap();
        let attributes = &resource["instances"][0]["attributes"];
        let command = match self.random.usize(..15) {
            0..2 => {
                self.removed.insert(entry.object);
                format!("rm {address}")
            }
            2..6 if entry.is_tainted => format!("untaint {address}"),
            2..6 => {
                self.tainted.insert(entry.object);
                format!("taint {address}")
            }
            6 => format!("mv {address} {kind}.n{number}"),
            7 => format!("set {address} value v{number}"),
            8 => format!("unset {address} tags.k"),
            9 => "replace-provider hashicorp/null other/null".into(),
            10 => {
                let mut after = attributes.clone();
                after["value"] = format!("adopted{number}").into();
                let change = json!({"actions": ["delete", "create"], "before": attributes, "after": after, "replace_paths": [["value"]]});
                self.sandbox.write(
                    "plan.json",
                    json!({"resource_changes": [{"address": address, "change": change}]}).to_string(),
                );
                format!("adopt {address} --plan-json {}", World::path(cwd, "plan.json"))
            }
            11 => {
                let mut imported = json!({"version": 4, "resources": [resource]});
                imported["resources"][0]["instances"][0]["attributes"]["value"] =
                    format!("imported{number}").into();
                self.sandbox.write("imported", imported.to_string());
                let [directory, program] =
                    [entry.directory, "tf"].map(|own| self.sandbox.path(own).display().to_string());
                return format!("reimport {address} --state {directory} --cli {program}");
            }
            12 => {
                let stale = states::objects(&stored).into_iter().map(|(_, own)| &own["attributes"]);
                self.removed.extend(
                    stale.filter(|own| own["value"] == "stale").map(|own| own["object"].as_u64().unwrap()),
                );
                return format!("apply {state} --only forget --migrations {}", World::path(cwd, "fixes"));
            }
            _ => {
                let alike = self.entries().into_iter().filter(|own| own.directory == entry.directory);
                let other =
                    alike.map(|own| own.address).find(|other| other != address && other.starts_with(kind));
                let actions = match other {
                    Some(other) => vec![
                        format!("mv {address} {kind}.t"),
                        format!("mv {other} {address}"),
                        format!("mv {kind}.t {other}"),
                    ],
                    None => vec![format!("mv {address} {kind}.n{number}")],
                };
                let name = format!("swap{number}.json");
                self.sandbox.write(
                    &name,
                    json!({"migration": {"state": {"m": {"skip_plan": true, "actions": actions}}}})
                        .to_string(),
                );
                format!("run {} --agree may-repeat:{name}", World::path(cwd, &name))
            }
        };
        format!("{command} --state {state}")
    }

    fn way_back(&mut self, cwd: &str, directory: &str, is_lost: bool) -> String {
        let (state, number) = (World::path(cwd, &file(directory)), self.random.usize(1..4));
        let has_errored = self.sandbox.path(&format!("{directory}/errored.tfstate")).exists();
        let command = match self.random.usize(..12) {
            choice if (is_lost || has_errored) && choice % 3 != 2 => {
                let keep =
                    if is_lost { " --var keep=both --agree taints-objects" } else { " --var keep=stored" };
                return format!("doctor {state} --fix --include-suspected{keep}");
            }
            0..3 => "undo".into(),
            3..6 => format!("undo {number}"),
            6..8 => format!("restore {state}"),
            8 => format!("restore {state} --backup {number}"),
            9 => format!("restore {state} --from {number}"),
            10 => format!(
                "restore {state} --from {number} --target 't_{}.*'",
                self.pick(["bucket", "policy", "release"])
            ),
            _ => format!("restore {state} --from {state}.backup"),
        };
        command + if self.random.usize(..12) == 0 { " --force" } else { "" }
    }

    /// An apply. It creates, destroys, replaces, taints or refreshes one object, and may fail to save.
    fn terraform(&mut self, directory: &'static str) -> Result<(), String> {
        let mut state = self.states[directory].clone();
        let (length, mut choice) = (state["resources"].as_array().unwrap().len(), self.random.usize(..10));
        if length == 0 {
            choice = 0;
        }
        let place = self.random.usize(..length.max(1));
        let object = state
            .pointer(&format!("/resources/{place}/instances/0/attributes/object"))
            .and_then(Value::as_u64);
        let mut name = file(directory);
        match choice {
            0 | 1 => self.create(&mut state),
            2 => {
                self.create(&mut state);
                name = format!("{directory}/errored.tfstate");
            }
            3 => {
                self.destroyed.extend(object);
                state["resources"].as_array_mut().unwrap().remove(place);
            }
            4 | 5 => {
                self.destroyed.extend(object);
                let attributes = self.attributes(state["resources"][place]["type"].as_str().unwrap());
                state["resources"][place]["instances"][0] =
                    json!({"schema_version": 0, "attributes": attributes});
            }
            6 => {
                self.tainted.extend(object);
                state["resources"][place]["instances"][0]["status"] = "tainted".into();
            }
            _ => {
                state["resources"][place]["instances"][0]["attributes"]["value"] =
                    self.pick(["stale", "stale", "fresh"]).into()
            }
        }
        state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
        self.log.push(format!("terraform writes {name}, with change {choice} to {object:?}"));
        if name == file(directory) {
            self.sandbox.write(&format!("{name}.backup"), self.sandbox.read(&name));
            self.states.insert(directory, state.clone());
            self.written_by_us.remove(directory);
        }
        self.sandbox.write(&name, format!("{state:#}\n"));
        Ok(())
    }

    /// Something leaves the state empty or cut short. There is a copy: Terraform's backup, or else what we wrote last.
    fn damage(&mut self, directory: &'static str) -> Result<(), String> {
        let text = self.sandbox.read(&file(directory));
        let length = if self.random.bool() { 0 } else { self.random.usize(..text.trim_end().len()) };
        self.log.push(format!("{directory} is cut at {length} of {} bytes", text.len()));
        if !self.written_by_us.contains(directory) || self.random.bool() {
            self.sandbox.write(&format!("{}.backup", file(directory)), &text);
        }
        self.sandbox.write(&file(directory), &text[..length]);
        Ok(())
    }
}
