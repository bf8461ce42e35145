//! `mv` and `rm` of the outputs of the root module.

use anyhow::{Result, ensure};
use hcl_edit::Ident;
use serde_json::Value;

use super::resolve_move::MoveRule;
use super::{Arrival, Editor, MV, Miss, RM, Reversal, Step};
use crate::address::{AddressPattern, OUTPUT_PREFIX, Rewrite};
use crate::base::suggestion;
use crate::commands::Request;

/// The name in the address of an output, which may have wildcards. `None` for any other address.
pub fn output_name(address: &str) -> Option<&str> {
    address.trim().strip_prefix(OUTPUT_PREFIX)
}

fn check_is_possible(editor: &Editor, prints_blocks: bool) -> Result<()> {
    ensure!(
        !prints_blocks,
        "no block can do this. An apply stores and removes outputs as the configuration declares them"
    );
    let version = editor.map.state.version();
    ensure!(
        version == 4,
        "it has state version {version}, whose outputs cannot be edited. Upgrade it first, with an apply by Terraform 0.12"
    );
    Ok(())
}

fn miss(editor: &Editor, text: &str) -> Miss {
    let addresses = editor.output_addresses();
    let hint = suggestion(text, addresses.iter().map(String::as_str));
    Miss { hint, ..Miss::new(text, format!("{text} matches no output")) }
}

pub fn remove(editor: &mut Editor, text: &str, prints_blocks: bool) -> Result<Option<Miss>> {
    check_is_possible(editor, prints_blocks)?;
    let (pattern, mut found) = (AddressPattern::new(text.trim()), editor.output_addresses());
    found.retain(|address| pattern.covers(address));
    for name in found.iter().filter_map(|address| output_name(address)) {
        editor.set_output(RM, "Remove from the state", name, None)?.next =
            "If the configuration still declares the output, the next apply stores it again.".into();
    }
    Ok(found.is_empty().then(|| miss(editor, text)))
}

pub fn run(
    rule: &MoveRule,
    step: &Step,
    editors: &mut [Editor],
    reversals: &mut Vec<Reversal>,
) -> Result<Vec<Miss>> {
    let destination = step.to_state.map_or(step.state, |(destination, _)| destination);
    let (origin, location) = (editors[step.state].location, editors[destination].location);
    let (source, rewrite) = (&mut editors[step.state], Rewrite::anchored(&rule.from, &rule.to)?);
    check_is_possible(source, step.prints_blocks)?;
    let addresses = source.output_addresses();
    let mut pairs = Vec::from_iter(addresses.iter().filter_map(|address| rewrite.apply(address)));
    if pairs.is_empty() {
        return Ok(vec![miss(source, &rule.from)]);
    }
    pairs.retain(|(from, to)| step.to_state.is_some() || from != to);
    if pairs.is_empty() {
        let error = format!("nothing moves: {} is where it would go already", rule.from);
        return Ok(vec![Miss::new(&rule.from, error)]);
    }
    // All are taken out before any is put back, so that swaps work.
    let mut taken = Vec::new();
    for (from, to) in &pairs {
        let [old, new] = [from, to.as_str()].map(|address| output_name(address).unwrap_or_default());
        ensure!(Ident::try_new(new).is_ok(), "{to} is not the address of an output");
        taken.push((source.output(old).unwrap_or_default(), new));
        let state = if step.to_state.is_some() { format!(" in {location}") } else { String::new() };
        source.set_output(MV, &format!("Move to {to}{state}"), old, None)?.next =
            "Take the output out of this configuration, if you have not yet, or the next apply stores it again.".into();
    }
    for ((from, to), (stored, name)) in pairs.iter().zip(taken) {
        let editor = &mut editors[destination];
        // An earlier move may have stored it there, together with the entries that it is made from.
        let is_there = |existing: &Value| step.to_state.is_some() && existing["value"] == stored["value"];
        let existing = editor.output(name);
        match &existing {
            Some(existing) => ensure!(
                is_there(existing),
                "{from} cannot move to {to}: {location} has {to} already. Remove the one that you do not want, with `tfstate-fix rm`"
            ),
            None => {
                let summary = format!("Take from {}", if step.to_state.is_some() { origin } else { from });
                editor.set_output(MV, &summary, name, Some(stored))?.next =
                    "Declare the output in this configuration, if you have not yet, or the next apply removes it.".into();
            }
        }
        // Where nothing arrives, there is nothing to move back.
        let arrives = existing.is_none() || step.to_state.is_some_and(|(_, arrival)| arrival != Arrival::New);
        if arrives && (step.to_state.is_some() || !reversals.is_empty()) {
            let (request, to_state) = (Request::new(MV, [to, *from]), step.to_state.map(|_| step.state));
            reversals.push(Reversal { request, state: destination, to_state });
        }
    }
    Ok(Vec::new())
}
