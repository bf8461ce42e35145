//! The fields that Terraform knows in an instance, and what each takes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::marks::is_path;
use super::private::decode_private;
use crate::address::syntax::{is_provider, is_resource};
use crate::base::{printable, suggestion};
use crate::json::{Members, Node};

/// One thing for which Terraform refuses a state, or one field that it drops.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Problem {
    /// The message, which quotes no value.
    pub message: String,
    /// False for a field that Terraform does not know.
    pub stops_loading: bool,
    /// The text at fault, by which an old problem is told from a new one.
    pub(super) value: String,
}

impl Problem {
    pub(super) fn of_field(name: &str, wanted: &str, value: &str) -> Self {
        let message = format!("`{name}`: that field takes {wanted}");
        Problem { message, stops_loading: true, value: value.into() }
    }
}

/// A field's name, what it takes, and the test of that. Null is taken for an absent field.
pub type Field = (&'static str, &'static str, fn(Node) -> bool);

const FLAG: &str = "true or false, as JSON";
const NUMBER: &str = "a whole number";
pub const PROVIDER: &str = "an address such as provider[\"registry.terraform.io/hashicorp/aws\"]";
const DEPENDENCY: &str =
    "addresses of whole resources, such as module.net.aws_vpc.main, with no instance key";

fn is<'a, T: serde::Deserialize<'a>>(node: Node<'a>) -> bool {
    node.decode::<T>().is_ok()
}

pub fn is_text(node: Node, test: impl Fn(&str) -> bool) -> bool {
    node.string().is_some_and(|text| test(&text))
}

/// The fields of version 4, in any release of Terraform or OpenTofu.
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

/// The fields of versions 1 to 3.
const LEGACY_FIELDS: &[Field] = &[
    ("id", "a string", |id| id.string().is_some()),
    ("attributes", "a map of strings", |map| is::<BTreeMap<String, Option<String>>>(map)),
    ("tainted", FLAG, |flag| is::<bool>(flag)),
    ("meta", "an object, in which schema_version is a whole number", |meta| {
        let is_version = |version: Node| version.text().trim_matches('"').parse::<u64>().is_ok();
        meta.members().is_some_and(|meta| meta.get("schema_version").is_none_or(is_version))
    }),
];

fn fields(is_legacy: bool) -> &'static [Field] {
    if is_legacy { LEGACY_FIELDS } else { FIELDS }
}

/// The field of this name, if Terraform knows one.
pub fn field(name: &str, is_legacy: bool) -> Option<&'static Field> {
    fields(is_legacy).iter().find(|(known, ..)| *known == name)
}

/// The problem with an instance that has a field of this name, which Terraform does not know.
pub fn unknown_field(name: &str, is_legacy: bool) -> String {
    let hint = suggestion(name, fields(is_legacy).iter().map(|(known, ..)| *known));
    format!("Terraform has no field `{}` beside the attributes{hint}, and would drop it", printable(name))
}

/// The problems in the members of an instance.
pub fn problems(members: &Members, is_legacy: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for member in &members.0 {
        let (name, value) = (member.name(), member.value);
        match field(&name, is_legacy) {
            Some((_, _, fits)) if value.is_null() || fits(value) => {}
            Some((_, wanted, _)) => problems.push(Problem::of_field(&name, wanted, value.text())),
            None => problems.push(Problem { message: unknown_field(&name, is_legacy), ..Problem::default() }),
        }
    }
    let dependencies = if is_legacy { None } else { members.get("dependencies").and_then(Node::elements) };
    let wrong = dependencies.into_iter().flatten().filter(|dependency| !is_text(*dependency, is_resource));
    problems.extend(wrong.map(|dependency| Problem::of_field("dependencies", DEPENDENCY, dependency.text())));
    problems
}
