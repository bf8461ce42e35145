//! What Terraform checks in the resources of a state when it loads one. No edit may add a problem that is found here.
//!
//! Attributes are not checked, since only their provider reads them.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use serde::de::IgnoredAny;

pub use super::field_types::Problem;
use super::field_types::{PROVIDER, field, is_text};
use super::marks::is_path;
use super::private::decode_private;
use super::{Instance, Refusal, Resource, State};
use crate::address::syntax::{is_module, is_provider, is_resource};
use crate::address::{Key, ResourceAddress};
use crate::base::parse_version;
use crate::json::{Member, Node};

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
    if instance.resource.is_legacy { None } else { encoding_missing_from(instance.member("private")?) }
}

fn encoding_missing_from(private: Node) -> Option<&'static str> {
    let Some(bytes) = private.string().and_then(|text| decode_private(&text)) else { return Some("base64") };
    (!bytes.is_empty() && serde_json::from_slice::<IgnoredAny>(&bytes).is_err()).then_some("JSON")
}

/// The name of each other field that stops Terraform, and what it takes. A resource's fields go with its first instance.
pub fn invalid_fields(instance: Instance) -> Vec<(&'static str, &'static str)> {
    let (resource, mut invalid) = (instance.resource, Vec::new());
    for member in instance.members().0 {
        let Some((name, wanted, fits)) = field(&member.name(), resource.is_legacy) else { continue };
        let value = member.value;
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

/// The fields that were found to be sound. Most fields have the same text in many instances.
#[derive(Default)]
pub struct Soundness<'s> {
    headers: foldhash::HashSet<(&'s str, &'s str)>,
    /// The addresses of the sets of members that instances share.
    sets: foldhash::HashSet<usize>,
    members: foldhash::HashSet<&'s Member<'s>>,
    dependencies: foldhash::HashSet<Node<'s>>,
}

/// Whether `test` holds for `item`. `passed` remembers the items for which it does.
fn passes<T: Copy + Eq + Hash>(
    passed: &mut foldhash::HashSet<T>,
    item: T,
    test: impl FnOnce() -> bool,
) -> bool {
    passed.contains(&item) || (test() && passed.insert(item))
}

impl<'s> Soundness<'s> {
    /// True only if a resource has no invalid dependency, mark, `private` or other field.
    pub fn holds_for(&mut self, resource: &'s Resource) -> bool {
        let Soundness { headers, sets, members, dependencies } = self;
        let mut is_sound = |member: &'s Member| match (&*member.name(), member.value) {
            (_, value) if value.is_null() => true,
            ("private", private) => encoding_missing_from(private).is_none(),
            ("dependencies", list) => list.elements().is_some_and(|all| {
                all.into_iter().all(|each| passes(dependencies, each, || is_text(each, is_resource)))
            }),
            (name, value) => field(name, false).is_none_or(|(_, _, fits)| fits(value)),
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
        let in_header =
            of_header(resource).map(|(name, wanted, value)| Problem::of_field(name, wanted, value));
        let found = resource.instances().flat_map(Instance::problems).chain(in_header);
        problems.extend(found.map(|problem| (resource.address(), problem)));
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
    use serde_json::{Value, json};

    use super::*;

    fn problems(instance: &Value) -> Vec<Problem> {
        crate::state::field_types::problems(
            &Node::parse(&instance.to_string()).unwrap().members().unwrap(),
            false,
        )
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
