//! Healthy states of real providers, damaged in several ways at once. `doctor` must cure each, or name it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::STATE;
use crate::tools::{OPENTOFU, TERRAFORM, Tool};
use crate::workdir::{FIX, RANDOM, Workdir, resource};

const RESOURCES: usize = 5;
const DAMAGES_AT_ONCE: usize = 4;

/// What must become of a damage.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// This migration patches it.
    Cured(&'static str),
    /// The same, but only where the provider cannot read it.
    CuredIfFatal(&'static str),
    /// This migration reports it, and leaves it.
    Named(&'static str),
    /// Terraform reads it well, so there is no finding.
    Tolerated,
}

/// A name, the edit of a resource, and its fate.
type Damage = (&'static str, fn(&mut Value), Fate);

fn instance(resource: &mut Value) -> &mut Value {
    &mut resource["instances"][0]
}

fn attribute<'r>(resource: &'r mut Value, name: &str) -> &'r mut Value {
    &mut instance(resource)["attributes"][name]
}

fn flatten(resource: &mut Value) {
    let nested = instance(resource).as_object_mut().unwrap().remove("attributes").unwrap();
    let scalars = nested.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    let flat =
        scalars.map(|(name, value)| (name.clone(), value.as_str().map_or(value.to_string(), String::from)));
    instance(resource)["attributes_flat"] = Value::from_iter(flat);
}

fn add_twin(resource: &mut Value) {
    let mut twin = instance(resource).clone();
    twin["deposed"] = "deadbeef".into();
    resource["instances"].as_array_mut().unwrap().push(twin);
}

fn make_stale_data(resource: &mut Value) {
    (resource["mode"], resource["provider"]) =
        ("data".into(), "provider[\"registry.terraform.io/gone/template\"]".into());
}

const DAMAGES: &[Damage] = &[
    ("unknown attribute", |own| *attribute(own, "dropped") = true.into(), Fate::Cured("dropped-attribute")),
    (
        "missing optional",
        |own| _ = instance(own)["attributes"].as_object_mut().unwrap().remove("keepers"),
        Fate::Tolerated,
    ),
    ("text for a number", |own| *attribute(own, "length") = "12".into(), Fate::Tolerated),
    ("text for a bool", |own| *attribute(own, "special") = "true".into(), Fate::Tolerated),
    ("number for a bool", |own| *attribute(own, "special") = 1.into(), Fate::Cured("wrong-type")),
    (
        "list for a string",
        |own| *attribute(own, "result") = json!([attribute(own, "result")]),
        Fate::Cured("wrong-type"),
    ),
    ("empty number", |own| *attribute(own, "min_lower") = "".into(), Fate::Cured("unusable-value")),
    ("empty bool", |own| *attribute(own, "lower") = "".into(), Fate::Cured("unusable-value")),
    ("empty map", |own| *attribute(own, "keepers") = "".into(), Fate::Cured("unusable-value")),
    ("null for a default", |own| *attribute(own, "upper") = Value::Null, Fate::Named("random-import-inputs")),
    (
        "version too high",
        |own| instance(own)["schema_version"] = 9.into(),
        Fate::Cured("newer-schema-version"),
    ),
    (
        "identity too new",
        |own| {
            (instance(own)["identity_schema_version"], instance(own)["identity"]) =
                (3.into(), json!({"a": "b"}))
        },
        Fate::CuredIfFatal("undecodable-identity"),
    ),
    (
        "stale path",
        |own| instance(own)["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "gone"}]]),
        Fate::Tolerated,
    ),
    (
        "unknown step",
        |own| instance(own)["sensitive_attributes"] = json!([[{"type": "splat"}]]),
        Fate::Cured("invalid-sensitive-path"),
    ),
    ("private not base64", |own| instance(own)["private"] = "!".into(), Fate::Cured("undecodable-private")),
    ("private not JSON", |own| instance(own)["private"] = "ew==".into(), Fate::Cured("undecodable-private")),
    ("dependency", |own| instance(own)["dependencies"] = json!(["a.\0"]), Fate::Cured("invalid-dependency")),
    ("status", |own| instance(own)["status"] = "broken".into(), Fate::Named("invalid-field")),
    ("flat", flatten, Fate::CuredIfFatal("flat-attributes")),
    ("twin", add_twin, Fate::Cured("deposed-twin")),
    (
        "alias",
        |own| own["provider"] = format!("{}.old", own["provider"].as_str().unwrap()).into(),
        Fate::Tolerated,
    ),
    (
        "source",
        |own| own["provider"] = "provider[\"registry.terraform.io/gone/random\"]".into(),
        Fate::Cured("provider-source-gone"),
    ),
    ("unknown type", |own| own["type"] = "random_gone".into(), Fate::Cured("unknown-type")),
    ("stale data source", make_stale_data, Fate::Cured("stale-data-source")),
];

/// These damage an extra resource, so that the configuration keeps all of its own.
fn is_of_a_copy(name: &str) -> bool {
    ["unknown type", "stale data source"].contains(&name)
}

/// The results, which no repair may change.
fn results(state: &mut Value) -> Vec<Value> {
    let result = |own: &Value| own.get("attributes").unwrap_or(&own["attributes_flat"])["result"].clone();
    (0..RESOURCES).map(|number| result(instance(resource(state, &format!("r{number}"))))).collect()
}

fn check(workdir: &Workdir, healthy: &Value, chosen: &[Damage], case: &str) {
    let mut state = healthy.clone();
    for (number, (name, damage, _)) in chosen.iter().enumerate() {
        let own = resource(&mut state, &format!("r{number}"));
        if is_of_a_copy(name) {
            let mut copy = own.clone();
            // With the secret of another resource in it, it would be forgotten only if it is named.
            for name in ["id", "result"] {
                *attribute(&mut copy, name) = "its own".into();
            }
            damage(&mut copy);
            state["resources"].as_array_mut().unwrap().push(copy);
        } else {
            damage(own);
        }
    }
    workdir.sandbox.write(STATE, format!("{state:#}\n"));
    let ran = workdir.run(&format!("{FIX} --format json"));
    let (report, case) =
        (ran.json(), format!("{case}: {:?}\n{}", Vec::from_iter(chosen.iter().map(|own| own.0)), ran.stderr));
    let findings = report["states"][0]["findings"].as_array().unwrap();
    let is_stopped = chosen.iter().any(|(name, ..)| *name == "status");
    for (number, (name, _, fate)) in chosen.iter().enumerate() {
        let own = findings
            .iter()
            .filter(|finding| finding["address"].as_str().unwrap().ends_with(&format!(".r{number}")));
        let own = Vec::from_iter(
            own.map(|finding| (finding["migration"].as_str().unwrap(), finding["outcome"] == "patched")),
        );
        let is_as_wanted = match *fate {
            // While Terraform cannot load the state, no plan shows anything or proves anything.
            Fate::Named("random-import-inputs") | Fate::CuredIfFatal(_) if is_stopped => true,
            Fate::Cured(id) if is_stopped => own.iter().any(|(found, _)| *found == id),
            Fate::Cured(id) => own == [(id, true)],
            Fate::CuredIfFatal(id) => own.is_empty() || own == [(id, true)],
            Fate::Named(id) => own == [(id, false)],
            Fate::Tolerated => own.is_empty(),
        };
        assert!(is_as_wanted, "{name} has {own:?} in {case}");
    }
    assert_eq!(ran.code, Some(is_stopped.into()), "{case}");
    if !is_stopped {
        assert_eq!(results(&mut workdir.sandbox.json(STATE)), results(&mut healthy.clone()), "{case}");
        let replaced = chosen.iter().filter(|(.., fate)| matches!(fate, Fate::Named(_))).count();
        let plan = workdir.terraform("plan").ok().stdout;
        assert_eq!(
            plan.matches("must be replaced").count() + plan.matches("will be destroyed").count(),
            replaced,
            "{case}"
        );
        assert!(!plan.contains("will be created"), "{case}");
    }
}

/// Each damage is in one state of each pass, beside others that the seed chooses.
fn cures_or_names_every_damage(tool: Tool, provider: &str, seed: u64) {
    let one = |number| format!("resource \"random_string\" \"r{number}\" {{\nlength = 12\n}}\n");
    let workdir = Workdir::applied(tool, provider, &String::from_iter((0..RESOURCES).map(one)));
    let (healthy, mut rng) = (workdir.sandbox.json(STATE), Rng::with_seed(seed));
    for _ in 0..2 {
        let mut damages = DAMAGES.to_vec();
        rng.shuffle(&mut damages);
        for chosen in damages.chunks(DAMAGES_AT_ONCE) {
            check(&workdir, &healthy, chosen, &format!("{tool:?}, {provider}, seed {seed}"));
        }
    }
}

#[test]
fn with_the_plugin_framework() {
    cures_or_names_every_damage(TERRAFORM, RANDOM, 1);
}

#[test]
fn with_the_older_library() {
    cures_or_names_every_damage(TERRAFORM, "random-3.1.0", 2);
}

#[test]
fn with_opentofu() {
    cures_or_names_every_damage(OPENTOFU, RANDOM, 3);
}
