//! The `output`, `data` and `dependency` blocks for the references that cross between states after a move.

use std::collections::{BTreeMap, HashMap};

use hcl_edit::expr::Expression;
use serde_json::Value;

use crate::address::{InstanceAddress, OUTPUT_PREFIX};
use crate::base::distinct;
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
    /// The reference as the reader has it now, with `[KEY]` for a key that is computed.
    pub written: String,
    /// The owner's configuration has that output already.
    pub is_declared: bool,
}

/// What stands for a key that is computed.
const KEY: &str = "[KEY]";

impl Wire {
    /// What must follow the output, so that it gives the value of the reference.
    pub fn key(&self) -> &str {
        if self.written.contains(KEY) { KEY } else { "" }
    }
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

/// The blocks of a source that move and have no home afterwards, and that refer to others or are referred to.
pub fn torn_blocks(sides: &[Side], source: usize) -> Vec<String> {
    let (Side { proposal, referrers, .. }, homes) = (&sides[source], homes(sides, source));
    let leaving = proposal
        .findings
        .iter()
        .filter(|finding| matches!(finding.intent, Some(Intent::Move { state: Some(_), .. })));
    let mut torn = distinct(leaving.map(|finding| root_block(&finding.address.instance)));
    torn.retain(|block| !homes.contains_key(block));
    let crosses = |block: &String| {
        referrers.iter().any(|Referrer { address, references, .. }| {
            let mut targets = references.iter().filter_map(|reference| Some(target(reference)?.0));
            targets.any(|target| {
                if address == block {
                    homes.contains_key(&target)
                } else {
                    target == *block && !torn.contains(address)
                }
            })
        })
    };
    torn.iter().filter(|block| crosses(block)).cloned().collect()
}

/// The resource or the module call that a reference starts with, and the steps after that.
fn target(Reference(steps): &Reference) -> Option<(String, &[Access])> {
    let [Access::Name(first), Access::Name(second), steps @ ..] = &steps[..] else { return None };
    Some((format!("{first}.{second}"), steps))
}

/// The steps up to the first key that is computed.
fn constant_steps(steps: &[Access]) -> String {
    String::from_iter(steps.iter().map_while(|step| match step {
        Access::Name(name) => Some(format!(".{name}")),
        Access::Key(key) => Some(format!("[{}]", key.as_ref()?)),
    }))
}

/// The expression for what a reference takes of `block`, and the reference as it is written. Where the key of the instance
/// is computed, the expression is a map by the keys.
fn expression(block: &str, steps: &[Access]) -> [String; 2] {
    match steps {
        [Access::Key(None), rest @ ..] if !rest.is_empty() => {
            let rest = constant_steps(rest);
            [format!("{{ for key, item in {block} : key => item{rest} }}"), format!("{block}{KEY}{rest}")]
        }
        _ => std::array::from_fn(|_| block.to_owned() + &constant_steps(steps)),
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
                let wire = |reference| {
                    let (old, steps) = target(reference)?;
                    let (owner, block) = homes.get(&old).filter(|_| at == source || !is_declared(&old))?;
                    let ([value, _], [before, written]) = (expression(block, steps), expression(&old, steps));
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
                        written,
                        is_declared,
                    })
                };
                found.extend(references.iter().filter_map(wire));
            }
        }
    }
    found.sort();
    found.dedup();
    // Two expressions may have the same words.
    let mut values = HashMap::new();
    for wire in found.iter_mut().filter(|wire| !wire.is_declared) {
        let is_declared = |name: &str| {
            sides[wire.owner]
                .referrers
                .iter()
                .any(|each| each.address.strip_prefix(OUTPUT_PREFIX) == Some(name))
        };
        let numbered = (2..).map(|number| format!("{}_{number}", wire.name));
        let mut is_free = |name: &String| {
            !is_declared(name)
                && *values.entry((wire.owner, name.clone())).or_insert(wire.value.clone()) == wire.value
        };
        wire.name =
            [wire.name.clone()].into_iter().chain(numbered).find(|name| is_free(name)).unwrap_or_default();
    }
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

pub fn inputs_block(dependency: &str, wires: &[Wire]) -> String {
    let lines =
        distinct(wires.iter().map(|Wire { name, .. }| format!("  {name} = {dependency}.outputs.{name}\n")));
    format!("inputs = {{\n{}}}\n", lines.concat())
}

/// A variable that takes any input. Without a type, it would get a collection as the text of that.
pub fn variable_block(name: &str, is_sensitive: bool) -> String {
    let body = if is_sensitive { "  type      = any\n  sensitive = true\n" } else { "  type = any\n" };
    format!("variable \"{name}\" {{\n{body}}}\n")
}
