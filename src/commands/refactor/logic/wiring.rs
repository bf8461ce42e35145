//! The `output`, `data` and `dependency` blocks for the references that cross between states after a move.

use std::collections::{BTreeMap, HashMap};

use hcl_edit::expr::Expression;
use serde_json::Value;

use crate::address::{InstanceAddress, OUTPUT_PREFIX};
use crate::evidence::{Access, REMOTE_STATE, Reference, Referrer};
use crate::model::{Intent, Proposal};
use crate::state::State;

/// One state of a move, with the blocks of its root module.
pub struct Side<'s> {
    pub location: &'s str,
    pub proposal: &'s Proposal,
    pub after: &'s State<'s>,
    pub referrers: Vec<Referrer>,
}

/// A value that one state needs of another. The states are given by their positions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Wire {
    pub reader: usize,
    pub owner: usize,
    /// The name of the output.
    pub name: String,
    /// The expression of the output, in the owner's configuration.
    pub value: String,
    /// The same in the configuration of the state that has the object before the move, and the position of that.
    pub before: (String, usize),
    /// The owner's configuration has that output already.
    pub is_declared: bool,
}

/// The block of the root module that declares an instance, or calls the module with it.
fn root_block(address: &InstanceAddress) -> String {
    match address.resource.module.calls().and_then(<[_]>::first) {
        Some(call) => format!("module.{}", call.name),
        None => address.resource.to_string(),
    }
}

/// The state and the name that each block of a source has after the move. A block that is torn apart has none.
fn homes(sides: &[Side], source: usize) -> HashMap<String, (usize, String)> {
    let Side { after, proposal, .. } = &sides[source];
    let staying = after.resources.iter().map(|resource| root_block(&resource.address().into()));
    let mut all = Vec::from_iter(staying.map(|block| (block.clone(), Some((source, block)))));
    for finding in &proposal.findings {
        let Some(Intent::Move { to, state: Some(location) }) = &finding.intent else { continue };
        let [old, new] = [&finding.address.instance, to].map(root_block);
        let is_alike = old.starts_with("module.") == new.starts_with("module.");
        let destination = sides.iter().position(|side| side.location == location).filter(|_| is_alike);
        all.push((old, destination.map(|destination| (destination, new))));
    }
    let mut homes = HashMap::new();
    for (block, home) in all {
        let known: &mut Option<_> = homes.entry(block).or_insert(home.clone());
        known.take_if(|known| Some(&*known) != home.as_ref());
    }
    homes.into_iter().filter_map(|(block, home)| Some((block, home?))).collect()
}

/// The expression for what a reference takes of `block`. Where its key is computed, that is a map by the keys.
fn expression(block: &str, steps: &[Access]) -> String {
    let text = |steps: &[Access]| {
        String::from_iter(steps.iter().map_while(|step| match step {
            Access::Name(name) => Some(format!(".{name}")),
            Access::Key(key) => Some(format!("[{}]", key.as_ref()?)),
        }))
    };
    match steps {
        [Access::Key(None), rest @ ..] if !rest.is_empty() => {
            format!("{{ for key, item in {block} : key => item{} }}", text(rest))
        }
        _ => block.to_owned() + &text(steps),
    }
}

fn output_name(block: &str, steps: &[Access]) -> String {
    let keys = steps.iter().filter_map(|step| match step {
        Access::Name(name) => Some(name.as_str()),
        Access::Key(key) => key.as_deref(),
    });
    identifier(&Vec::from_iter([block.trim_start_matches("module.")].into_iter().chain(keys)).join("."))
}

/// A name for a block, made of the words of a text.
pub fn identifier(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("state_{name}") }
}

/// The name of the output that has this expression.
fn declared_as<'s>(side: &'s Side, value: &str) -> Option<&'s str> {
    let output = side.referrers.iter().find(|referrer| referrer.value.as_deref() == Some(value))?;
    output.address.strip_prefix(OUTPUT_PREFIX)
}

/// The values that cross, as far as the root modules still refer to them directly.
pub fn wires(sides: &[Side]) -> Vec<Wire> {
    let mut found = Vec::new();
    for source in (0..sides.len()).filter(|source| !sides[*source].proposal.transfer.to.is_empty()) {
        let (homes, transfer) = (homes(sides, source), &sides[source].proposal.transfer);
        let is_concerned =
            |at: &usize| *at == source || transfer.to.iter().any(|to| to == sides[*at].location);
        for at in (0..sides.len()).filter(is_concerned) {
            let is_declared =
                |block: &str| sides[at].referrers.iter().any(|referrer| referrer.address == block);
            for Referrer { address, references, .. } in &sides[at].referrers {
                let reader = homes.get(address).filter(|_| at == source).map_or(at, |(home, _)| *home);
                let wire = |Reference(steps): &Reference| {
                    let [Access::Name(first), Access::Name(second), steps @ ..] = &steps[..] else {
                        return None;
                    };
                    let old = format!("{first}.{second}");
                    let (owner, block) = homes.get(&old).filter(|_| at == source || !is_declared(&old))?;
                    let (value, before) = (expression(block, steps), expression(&old, steps));
                    let declared = declared_as(&sides[*owner], &value);
                    let name = declared.or(declared_as(&sides[source], &before));
                    let name = name.map_or_else(|| output_name(block, steps), str::to_owned);
                    let (is_declared, before) = (declared.is_some(), (before, source));
                    (*owner != reader).then_some(Wire {
                        reader,
                        owner: *owner,
                        name,
                        value,
                        before,
                        is_declared,
                    })
                };
                found.extend(references.iter().filter_map(wire));
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

pub fn output_block(Wire { name, value, .. }: &Wire, is_sensitive: bool) -> String {
    if is_sensitive {
        format!("output \"{name}\" {{\n  value     = {value}\n  sensitive = true\n}}\n")
    } else {
        format!("output \"{name}\" {{\n  value = {value}\n}}\n")
    }
}

fn literal(value: &Value, margin: &str) -> String {
    match value {
        Value::String(text) => Expression::from(text.as_str()).to_string(),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|item| literal(item, margin))).join(", "))
        }
        Value::Object(members) => {
            let (inner, sorted) = (format!("{margin}  "), BTreeMap::from_iter(members));
            let key = |name: &String| match hcl_edit::Ident::try_new(name.as_str()) {
                Ok(_) => name.clone(),
                Err(_) => Expression::from(name.as_str()).to_string(),
            };
            let line = |(name, item)| format!("{inner}{} = {}\n", key(name), literal(item, &inner));
            format!("{{\n{}{margin}}}", String::from_iter(sorted.into_iter().map(line)))
        }
        other => other.to_string(),
    }
}

/// The `terraform_remote_state` with these arguments. It follows the reader's workspace if that is the one that it reads.
pub fn data_block(name: &str, arguments: &Value, own_workspace: &str) -> String {
    let workspace = match arguments["workspace"].as_str() {
        None | Some("default") => String::new(),
        Some(same) if same == own_workspace => "  workspace = terraform.workspace\n".into(),
        Some(_) => format!("  workspace = {}\n", literal(&arguments["workspace"], "")),
    };
    let [backend, config] = ["backend", "config"].map(|name| literal(&arguments[name], "  "));
    format!(
        "data \"{REMOTE_STATE}\" \"{name}\" {{\n  backend = {backend}\n{workspace}  config = {config}\n}}\n"
    )
}

pub fn dependency_block(name: &str, path: &str) -> String {
    format!("dependency \"{name}\" {{\n  config_path = {}\n}}\n", Expression::from(path))
}
