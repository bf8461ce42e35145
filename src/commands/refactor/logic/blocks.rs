//! `--print-blocks`: the `moved`, `removed` and `import` blocks that do the same as a command, or why there are none.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;

use anyhow::{Result, bail};

use super::Action;
use super::resolve_move::{Move, MoveRule};
use crate::address::{AnyAddress, InstanceAddress, without_keys};
use crate::base::distinct;
use crate::commands::Request;
use crate::redact::{KnownSecrets, is_secret_id};
use crate::state::ResourceMap;
use crate::terraform::{Import, Locator};

pub fn moved_block(from: &impl Display, to: &impl Display) -> String {
    format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n")
}

/// The `import` blocks for the request of an `import`.
pub fn import_blocks(request: &Request) -> Result<String> {
    let Action::Import(imports) = Action::of(request)? else { return Err(request.misfit()) };
    let block = |Import { address, locator }: &Import| match locator {
        Locator::Id(id) if !is_secret_id(&address.resource.type_name, id) => {
            let id = hcl_edit::expr::Expression::from(id.as_str());
            Ok(format!("import {{\n  to = {address}\n  id = {id}\n}}\n"))
        }
        _ => bail!(
            "no `import` block can import {address}: its ID is a secret, which the configuration would then hold"
        ),
    };
    Ok(imports.iter().map(block).collect::<Result<Vec<_>>>()?.join("\n"))
}

pub fn moved(moves: &[Move], request: &MoveRule, secrets: &KnownSecrets) -> Result<Vec<String>> {
    let sources =
        HashSet::<_>::from_iter(moves.iter().flat_map(|each| &each.instances).map(|(from, _)| from));
    let block = |Move { from, to, instances, .. }: &Move| {
        let text = moved_block(from, to);
        let any = |test: &dyn Fn(&InstanceAddress, &InstanceAddress) -> bool| {
            instances.iter().any(|(from, to)| test(from, to))
        };
        let obstacle = if request.provider.is_some() {
            "such a block cannot change a provider"
        } else if any(&|from, to| from.resource.type_name != to.resource.type_name) {
            "such a block changes a type only where the provider supports that very change"
        } else if matches!(from, AnyAddress::Instance(address) if address.resource.is_data) {
            "such a block cannot name a data source. None is needed, since a data source is read anew"
        } else if any(&|_, to| sources.contains(to)) {
            "its destination moves too, and Terraform would follow the blocks as a chain"
        } else if !from.is_valid() {
            "its address is not valid in a configuration"
        } else if secrets.mask_keys(&text) != text {
            "its address has a key that is a secret"
        } else {
            return Ok(text);
        };
        bail!("no `moved` block can move {from}: {obstacle}")
    };
    let mut blocks = Vec::new();
    for each in moves {
        let [from, to] = [&each.from, &each.to].map(|address| without_keys(&address.to_string()));
        // Terraform refuses a block for a module call that is still declared.
        if matches!(each.from, AnyAddress::Module(_))
            && (to.starts_with(&format!("{from}.")) || from.starts_with(&format!("{to}.")))
        {
            for (from, to) in each.instances.iter().filter(|(from, _)| !from.resource.is_data) {
                blocks.push(block(&Move::of_instance(from.clone(), to.clone()))?);
            }
        } else {
            blocks.push(block(each)?);
        }
    }
    Ok(blocks)
}

/// The `removed` blocks for `addresses`. `chosen` are the instances that `addresses` cover.
pub fn removed(
    map: &ResourceMap,
    addresses: &[String],
    chosen: &BTreeSet<InstanceAddress>,
) -> Result<Vec<String>> {
    let is_call =
        |text: &&str| matches!(AnyAddress::parse(text), Ok(AnyAddress::Module(_))) && !text.contains('[');
    let modules = Vec::from_iter(addresses.iter().map(|text| text.trim()).filter(is_call));
    let staying = map.iter().map(|(address, _)| address).filter(|address| !chosen.contains(address));
    let staying =
        HashMap::<_, _>::from_iter(staying.map(|address| (address.resource.in_configuration(), address)));
    let mut names = Vec::new();
    for address in chosen {
        let name = address.resource.in_configuration();
        let around = modules.iter().filter(|module| name.starts_with(&format!("{module}.")));
        if let Some(module) = around.min_by_key(|module| module.len()) {
            names.push((*module).to_owned());
            continue;
        }
        let obstacle = match staying.get(&name) {
            Some(other) => format!("such a block takes every instance of a resource, and {other} is to stay"),
            None if address.resource.is_data => {
                "such a block cannot name a data source. Just take it out of the configuration".into()
            }
            None if AnyAddress::parse(&name).is_err() => "its address is not valid in a configuration".into(),
            None => {
                names.push(name);
                continue;
            }
        };
        bail!("no `removed` block can remove {address}: {obstacle}");
    }
    let block =
        |name| format!("removed {{\n  from = {name}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n");
    Ok(distinct(names).into_iter().map(block).collect())
}
