//! What Terraform checks in the resources of a state when it loads one. No edit may add a problem that is found here.
//!
//! Attributes are not among them: only their provider reads those.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::private::decode_private;
use super::{Instance, Refusal, Resource, State};
use crate::address::syntax::{is_module, is_provider, is_resource};
use crate::address::{Key, ResourceAddress};
use crate::base::{parse_version, printable, suggestion};
use crate::json::{Member, Members, Node};

/// One thing for which Terraform refuses a state, or one field that it drops.
#[derive(PartialEq, Eq, Hash)]
pub struct Problem {
    /// It names no value.
    pub message: String,
    /// False for a field that Terraform does not know.
    pub stops_loading: bool,
    /// The text at fault, by which an old problem is told from a new one.
    value: String,
}

impl Problem {
    fn of_field(name: &str, wanted: &str, value: &str) -> Self {
        Problem {
            message: format!("`{name}`: that field takes {wanted}"),
            stops_loading: true,
            value: value.into(),
        }
    }
}

/// A field's name, what it takes, and the test of that. Null is taken for an absent field.
type Field = (&'static str, &'static str, fn(Node) -> bool);

const FLAG: &str = "true or false, as JSON";
const NUMBER: &str = "a whole number";
const PROVIDER: &str = "an address such as provider[\"registry.terraform.io/hashicorp/aws\"]";
const DEPENDENCY: &str =
    "addresses of whole resources, such as module.net.aws_vpc.main, with no instance key";

fn is<'a, T: serde::Deserialize<'a>>(node: Node<'a>) -> bool {
    node.decode::<T>().is_ok()
}

fn is_text(node: Node, test: impl Fn(&str) -> bool) -> bool {
    node.string().is_some_and(|text| test(&text))
}

/// Those of version 4, in any release of Terraform or OpenTofu.
const FIELDS: &[Field] = &[
    ("index_key", "a number or a string", |key| key.string().is_some() || is::<f64>(key)),
    ("status", "\"tainted\" or nothing", |status| is_text(status, |text| ["", "tainted"].contains(&text))),
    ("deposed", "a key of 8 characters", |key| is_text(key, |text| [0, 8].contains(&text.len()))),
    ("provider", PROVIDER, |provider| is_text(provider, is_provider)),
    ("schema_version", NUMBER, |version| is::<u64>(version)),
    ("attributes", "anything", |_| true),
    ("attributes_flat", "a map of strings", |map| is::<BTreeMap<String, Option<String>>>(map)),
    ("sensitive_attributes", "a list of paths", |paths| {
        paths.text() == "[]" || paths.decode().is_ok_and(|paths: Vec<Value>| paths.iter().all(is_path))
    }),
    ("identity_schema_version", NUMBER, |version| is::<u64>(version)),
    ("identity", "anything", |_| true),
    ("private", "base64", |private| is_text(private, |text| decode_private(text).is_some())),
    ("dependencies", "a list of addresses, as JSON", |list| list.elements().is_some()),
    ("depends_on", "a list of addresses, as JSON", |list| is::<Vec<String>>(list)),
    ("create_before_destroy", FLAG, |flag| is::<bool>(flag)),
    ("skip_destroy", FLAG, |flag| is::<bool>(flag)),
];

/// Those of versions 1 to 3.
const LEGACY_FIELDS: &[Field] = &[
    ("id", "a string", |id| id.string().is_some()),
    ("attributes", "a map of strings", |map| is::<BTreeMap<String, Option<String>>>(map)),
    ("tainted", FLAG, |flag| is::<bool>(flag)),
    ("meta", "an object, in which schema_version is a whole number", |meta| {
        let is_version = |version: Node| version.text().trim_matches('"').parse::<u64>().is_ok();
        meta.members().is_some_and(|meta| meta.get("schema_version").is_none_or(is_version))
    }),
];

pub(super) fn is_path(steps: &Value) -> bool {
    let is_step = |step: &Value| match (step["type"].as_str(), &step["value"]) {
        (Some("get_attr"), name) => name.is_string(),
        (Some("index"), key) => super::dynamic::is_typed(key),
        _ => false,
    };
    steps.is_null() || steps.as_array().is_some_and(|steps| steps.iter().all(is_step))
}

fn fields(is_legacy: bool) -> &'static [Field] {
    if is_legacy { LEGACY_FIELDS } else { FIELDS }
}

pub fn is_known_field(name: &str, is_legacy: bool) -> bool {
    fields(is_legacy).iter().any(|(known, ..)| *known == name)
}

/// The problem with an instance that has a field of this name, which Terraform does not know.
pub fn unknown_field(name: &str, is_legacy: bool) -> String {
    let hint = suggestion(name, fields(is_legacy).iter().map(|(known, ..)| *known));
    format!("Terraform has no field `{}` beside the attributes{hint}, and would drop it", printable(name))
}

pub fn of_instance(members: &Members, is_legacy: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for member in &members.0 {
        let (name, value) = (member.name(), member.value);
        match fields(is_legacy).iter().find(|(known, ..)| *known == name) {
            Some((_, _, fits)) if value.is_null() || fits(value) => {}
            Some((_, wanted, _)) => problems.push(Problem::of_field(&name, wanted, value.text())),
            None => problems.push(Problem {
                message: unknown_field(&name, is_legacy),
                stops_loading: false,
                value: String::new(),
            }),
        }
    }
    let dependencies = members.get("dependencies").filter(|_| !is_legacy).and_then(Node::elements);
    let wrong = dependencies.into_iter().flatten().filter(|dependency| !is_text(*dependency, is_resource));
    problems.extend(wrong.map(|dependency| Problem::of_field("dependencies", DEPENDENCY, dependency.text())));
    problems
}

fn of_resource(resource: &Resource) -> Vec<Problem> {
    let mut problems = Vec::from_iter(resource.instances().flat_map(Instance::problems));
    problems.extend(of_header(resource).map(|(name, wanted, value)| Problem::of_field(name, wanted, value)));
    problems
}

/// The wrong fields of a resource itself: the name of each, what it takes, and what it has.
fn of_header<'r>(resource: &'r Resource) -> impl Iterator<Item = (&'static str, &'static str, &'r str)> {
    let provider = resource.provider_spelling.as_deref().unwrap_or_default();
    let has_providers_below =
        provider.is_empty() && resource.entries.iter().any(|entry| entry.provider.is_some());
    let mode = resource.unknown_mode.as_deref();
    let checks = [
        ("mode", "\"managed\" or \"data\"", mode.unwrap_or_default(), mode.is_none()),
        ("module", "an address such as module.a[0].module.b", &resource.module, is_module(&resource.module)),
        ("provider", PROVIDER, provider, has_providers_below || is_provider(provider)),
    ];
    let wrong = checks.into_iter().filter(|(.., fits)| !fits && !resource.is_legacy);
    wrong.map(|(name, wanted, value, _)| (name, wanted, value))
}

/// The positions in an instance's list `name` whose elements fail `fits`.
fn wrong_elements(instance: Instance, name: &str, fits: impl Fn(Node) -> bool) -> Vec<usize> {
    let list = instance.member(name).filter(|list| !instance.resource.is_legacy && list.text() != "[]");
    let elements = list.and_then(Node::elements).into_iter().flatten().enumerate();
    elements.filter(|(_, element)| !fits(*element)).map(|(position, _)| position).collect()
}

/// The positions of the `dependencies` that are not addresses.
pub fn invalid_dependencies(instance: Instance) -> Vec<usize> {
    wrong_elements(instance, "dependencies", |dependency| is_text(dependency, is_resource))
}

/// The positions of the `sensitive_attributes` that are not paths.
pub fn invalid_marks(instance: Instance) -> Vec<usize> {
    wrong_elements(instance, "sensitive_attributes", |mark| mark.decode().is_ok_and(|mark| is_path(&mark)))
}

/// The encoding that `private` should have and lacks: base64, which Terraform reads, or within that JSON, which the
/// provider reads.
pub fn missing_encoding(instance: Instance) -> Option<&'static str> {
    encoding_missing_from(instance.member("private").filter(|_| !instance.resource.is_legacy)?)
}

fn encoding_missing_from(private: Node) -> Option<&'static str> {
    let Some(bytes) = private.string().and_then(|text| decode_private(&text)) else { return Some("base64") };
    (!bytes.is_empty() && serde_json::from_slice::<IgnoredAny>(&bytes).is_err()).then_some("JSON")
}

/// The name of each other field that stops Terraform, and what it takes. Those of a resource go with its first instance.
pub fn invalid_fields(instance: Instance) -> Vec<(&'static str, &'static str)> {
    let (resource, mut invalid) = (instance.resource, Vec::new());
    for member in instance.members().0 {
        let (name, value) = (member.name(), member.value);
        let Some((name, wanted, fits)) = fields(resource.is_legacy).iter().find(|(known, ..)| *known == name)
        else {
            continue;
        };
        let is_sound = match *name {
            "private" => true,
            // Terraform looks at the key once it has read the last one.
            "index_key" => fits(value) || instance.member(name) != Some(value),
            "dependencies" | "sensitive_attributes" => value.text().starts_with('['),
            _ => fits(value),
        };
        invalid.extend((!is_sound && !value.is_null()).then_some((*name, *wanted)));
    }
    if instance.offset() == resource.representative().offset() {
        invalid.extend(of_header(resource).map(|(name, wanted, _)| (name, wanted)));
    }
    invalid
}

/// What was found to be sound. Most fields have the same text in many instances.
#[derive(Default)]
pub struct Soundness<'s> {
    headers: foldhash::HashSet<(&'s str, &'s str)>,
    /// The addresses of the sets of members that instances share.
    sets: foldhash::HashSet<usize>,
    members: foldhash::HashSet<&'s Member<'s>>,
    dependencies: foldhash::HashSet<Node<'s>>,
}

/// Whether `test` holds for `item`. `passed` remembers those for which it does.
fn passes<T: Copy + Eq + Hash>(
    passed: &mut foldhash::HashSet<T>,
    item: T,
    test: impl FnOnce() -> bool,
) -> bool {
    passed.contains(&item) || (test() && passed.insert(item))
}

impl<'s> Soundness<'s> {
    /// True only if none of the four searches above finds anything in a resource.
    pub fn holds_for(&mut self, resource: &'s Resource) -> bool {
        let Soundness { headers, sets, members, dependencies } = self;
        let mut is_sound = |member: &'s Member| match (&*member.name(), member.value) {
            (_, value) if value.is_null() => true,
            ("private", private) => encoding_missing_from(private).is_none(),
            ("dependencies", list) => list.elements().is_some_and(|all| {
                all.into_iter().all(|each| passes(dependencies, each, || is_text(each, is_resource)))
            }),
            (name, value) => FIELDS.iter().all(|(known, _, fits)| *known != name || fits(value)),
        };
        let header = (resource.provider_spelling.as_deref().unwrap_or_default(), &*resource.module);
        let is_plain = !resource.is_legacy && resource.unknown_mode.is_none() && !header.0.is_empty();
        is_plain
            && passes(headers, header, || of_header(resource).next().is_none())
            && resource.entries.iter().all(|entry| {
                (matches!(entry.key, Key::Name(_) | Key::Index(_)) || entry.get("index_key").is_none())
                    && passes(sets, Arc::as_ptr(&entry.shared).addr(), || {
                        entry.shared.0.iter().all(|member| passes(members, member, || is_sound(member)))
                    })
            })
    }
}

/// One problem for each provider whose address the program that wrote the state cannot read, though a later one can.
fn too_new_providers(state: &State) -> Vec<(ResourceAddress, Problem)> {
    let writer = state.top.string("terraform_version").and_then(|text| parse_version(&text).ok());
    if writer.is_some_and(|version| (version.major, version.minor) >= (1, 16)) {
        return Vec::new();
    }
    let wanted = "an underscore in a namespace only since Terraform 1.16, and no such version has written this state yet";
    let (mut problems, mut seen) = (Vec::new(), HashSet::new());
    for resource in &state.resources {
        if resource.provider.needs_terraform_1_16() && seen.insert(&resource.provider) {
            let problem = Problem::of_field("provider", wanted, &resource.provider.to_string());
            problems.push((resource.address(), problem));
        }
    }
    problems
}

/// The problems of all resources, each with the address where it is.
pub fn of_state(state: &State) -> Vec<(ResourceAddress, Problem)> {
    let (mut problems, mut seen) = (too_new_providers(state), HashSet::new());
    for resource in &state.resources {
        problems.extend(of_resource(resource).into_iter().map(|problem| (resource.address(), problem)));
        for _ in resource.instances().filter(|instance| !seen.insert(instance.address())) {
            let message = "an instance is in the state more than once".into();
            problems
                .push((resource.address(), Problem { message, stops_loading: true, value: String::new() }));
        }
    }
    problems
}

/// Refuses a problem that is there `after` an edit more often than `before`. A state that is bad can still be repaired.
pub fn check_none_added(
    before: impl IntoIterator<Item = Problem>,
    after: impl IntoIterator<Item = Problem>,
) -> Result<(), Refusal> {
    let mut old: HashMap<Problem, usize> = HashMap::new();
    before.into_iter().for_each(|problem| *old.entry(problem).or_default() += 1);
    for problem in after {
        match old.get_mut(&problem) {
            Some(left @ 1..) => *left -= 1,
            _ if problem.stops_loading => {
                return Err(format!("Terraform could not load the result: {}", problem.message).into());
            }
            _ => return Err(problem.message.into()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problems(instance: &Value) -> Vec<Problem> {
        of_instance(&Node::parse(&instance.to_string()).unwrap().members().unwrap(), false)
    }

    #[test]
    fn of_a_repeated_key_only_the_last_can_be_invalid() {
        for (first, last, is_valid) in [("true", "0", true), ("{}", "null", true), ("0", "true", false)] {
            let text = format!(
                r#"{{"version": 4, "resources": [{{"mode": "managed", "type": "a", "name": "b", "provider": "provider.a",
                "instances": [{{"index_key": {first}, "index_key": {last}}}]}}]}}"#
            );
            let state = State::parse(&text).unwrap();
            assert_eq!(invalid_fields(state.resources[0].representative()).len(), usize::from(!is_valid));
            assert_eq!(Soundness::default().holds_for(&state.resources[0]), is_valid);
        }
    }

    #[test]
    fn an_edit_may_leave_a_problem_and_may_not_add_one() {
        let bad = json!({"dependencies": ["a.b[0]", "c"], "private": "!", "newer": 1});
        let is_allowed = |after| check_none_added(problems(&bad), problems(&after)).is_ok();
        assert!(is_allowed(json!({"dependencies": ["c"], "private": "!", "newer": 2})));
        for after in [
            json!({"dependencies": ["d"]}),
            json!({"dependencies": ["c", "c"]}),
            json!({"private": "?"}),
            json!({"type": "a"}),
            json!({"sensitive_attributes": [[{"type": "splat"}]]}),
        ] {
            assert!(!is_allowed(after.clone()), "{after}");
        }
    }
}
