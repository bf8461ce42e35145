//! Small states made from a list of addresses, and that list read back.

use regex::Regex;
use serde_json::{Value, json};

use super::Sandbox;

pub const NULL_PROVIDER: &str = "provider[\"registry.terraform.io/hashicorp/null\"]";

/// A state with an object at each address, whose id is its place in the list. `a.b<c.d` depends on `c.d`.
pub fn state_with(addresses: &str) -> Value {
    let syntax = Regex::new(r"^((?:module\.[^.]+\.)*)(data\.)?(\w+)\.(\w+)(?:\[(.*)\])?$").unwrap();
    let mut resources = Vec::<Value>::new();
    for (id, entry) in addresses.split_whitespace().enumerate() {
        let mut words = entry.split('<');
        let parts = syntax.captures(words.next().unwrap()).unwrap();
        let (mut resource, mut instance) = (json!({}), json!({}));
        if !parts[1].is_empty() {
            resource["module"] = parts[1].trim_end_matches('.').into();
        }
        resource["mode"] = parts.get(2).map_or("managed", |_| "data").into();
        (resource["type"], resource["name"], resource["provider"]) =
            (parts[3].into(), parts[4].into(), NULL_PROVIDER.into());
        if let Some(key) = parts.get(5) {
            instance["index_key"] = serde_json::from_str(key.as_str()).unwrap();
        }
        (instance["schema_version"], instance["attributes"]) = (0.into(), json!({"id": id.to_string()}));
        instance["sensitive_attributes"] = json!([]);
        let dependencies = Vec::from_iter(words);
        if !dependencies.is_empty() {
            instance["dependencies"] = dependencies.into();
        }
        let is_the_same = |other: &&mut Value| {
            ["module", "mode", "type", "name"].iter().all(|part| other[part] == resource[part])
        };
        match resources.iter_mut().find(is_the_same) {
            Some(known) => known["instances"].as_array_mut().unwrap().push(instance),
            None => resources.push_mut(resource)["instances"] = json!([instance]),
        }
    }
    json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "outputs": {}, "resources": resources})
}

/// Each object of a state with its address.
pub fn objects(state: &Value) -> Vec<(String, &Value)> {
    let mut all = Vec::new();
    for resource in state["resources"].as_array().unwrap() {
        let text = |name: &str| resource[name].as_str().unwrap_or_default();
        let mode = if text("mode") == "data" { "data" } else { "" };
        let name = Vec::from_iter(
            [text("module"), mode, text("type"), text("name")].into_iter().filter(|part| !part.is_empty()),
        )
        .join(".");
        for object in resource["instances"].as_array().unwrap() {
            all.push((
                name.clone() + &object.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default(),
                object,
            ));
        }
    }
    all
}

/// `ADDRESS=ID<DEPENDENCY` for each object, in the order of the file.
pub fn listing(state: &Value) -> String {
    let line = |(address, object): (String, &Value)| {
        let dependencies = object["dependencies"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|name| format!("<{}", name.as_str().unwrap()));
        format!(
            "{address}={}{}",
            object["attributes"]["id"].as_str().unwrap(),
            String::from_iter(dependencies)
        )
    };
    Vec::from_iter(objects(state).into_iter().map(line)).join(" ")
}

impl Sandbox {
    pub fn with_json(state: &Value) -> Self {
        Sandbox::with_state(format!("{state:#}\n"))
    }

    pub fn with_addresses(addresses: &str) -> Self {
        Sandbox::with_json(&state_with(addresses))
    }

    pub fn listing(&self, file: &str) -> String {
        listing(&self.json(file))
    }

    /// The objects of a state, as [`state_text`] takes them.
    pub fn objects(&self, file: &str) -> String {
        let object = |(address, own): (String, &Value)| {
            let [id, value] = ["id", "v"].map(|name| own["attributes"][name].as_str().unwrap());
            let taint = if own["status"] == "tainted" { "!" } else { "" };
            format!("{address}={}{taint}", format!("{id}:{value}").trim_end_matches(':'))
        };
        Vec::from_iter(objects(&self.json(file)).into_iter().map(object)).join(" ")
    }

    /// Runs a command that must fail with `message`, and leave every file as it is.
    #[track_caller]
    pub fn refuses(&self, command: &str, message: &str) -> super::Ran {
        let before = self.contents();
        let ran = self.run(command).fails(message);
        assert!(self.contents() == before, "{command} changed a file");
        ran
    }
}

/// The text of a state with one resource for each of `objects`. `t.a=ID:VALUE!` has an id, a value `v`, and is tainted.
pub fn state_text(serial: u64, lineage: &str, objects: &str) -> String {
    let (addresses, rest): (Vec<_>, Vec<_>) =
        objects.split_whitespace().map(|own| own.split_once('=').unwrap()).unzip();
    let mut state = state_with(&addresses.join(" "));
    (state["serial"], state["lineage"]) = (serial.into(), lineage.into());
    for (resource, text) in state["resources"].as_array_mut().unwrap().iter_mut().zip(rest) {
        let plain = text.trim_end_matches('!');
        let (id, value) = plain.split_once(':').unwrap_or((plain, ""));
        let mut instance = if plain == text { json!({}) } else { json!({"status": "tainted"}) };
        (instance["schema_version"], instance["attributes"]) = (0.into(), json!({"id": id, "v": value}));
        instance["sensitive_attributes"] = json!([]);
        resource["instances"][0] = instance;
    }
    format!("{state:#}\n")
}
