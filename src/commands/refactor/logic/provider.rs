//! `replace-provider`.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};

use super::editor::field_change;
use super::select::covered;
use super::{Editor, Miss, REPLACE_PROVIDER};
use crate::address::ProviderConfig;
use crate::base::some_of;
use crate::model::Intent;
use crate::state::MappedInstance;

const NEXT: &str = "Name the new provider in the configuration, and run `terraform init`. It must be able \
                    to read the stored attributes, which --verify can show.";

/// Replaces a provider. If either provider has an alias, both name one configuration. Otherwise every configuration keeps its alias.
pub fn run(
    editor: &mut Editor,
    from: &ProviderConfig,
    to: &ProviderConfig,
    targets: &[String],
) -> Result<Vec<Miss>> {
    let (mut misses, mut chosen) = (Vec::new(), BTreeSet::new());
    for target in targets {
        let found = covered(&editor.map, target);
        misses.extend(found.is_empty().then(|| editor.miss(target)));
        chosen.extend(found);
    }
    if targets.is_empty() {
        chosen.extend(editor.map.iter().map(|(address, _)| address.clone()));
    }
    let by_alias = from.alias.is_some() || to.alias.is_some();
    let replaced = |spelling: &Option<String>| {
        let old = spelling.as_deref().filter(|old| from.matches(old, by_alias))?;
        // A full address is what takes a state from Terraform 0.12 to 0.13.
        let stays_legacy = ProviderConfig::is_legacy_spelling(old) && to.provider.is_legacy();
        Some((old.to_owned(), to.in_place_of(old, by_alias, stays_legacy)))
    };
    let (mut has_matched, mut reported) = (false, HashSet::new());
    for address in &chosen {
        let is_match = |instance: &MappedInstance| {
            let of_objects = instance.objects.iter().map(|object| &object.provider);
            of_objects.chain([&instance.provider]).any(|spelling| replaced(spelling).is_some())
        };
        if !editor.map.get(address).is_some_and(is_match) {
            continue;
        }
        has_matched = true;
        if !reported.contains(&address.resource)
            && let Some((other, _)) =
                editor.map.in_resource(&address.resource).find(|(other, _)| !chosen.contains(*other))
        {
            bail!(
                "--target covers {address} and not {other}, but all instances of a resource share one \
                 provider"
            );
        }
        let Some(mut instance) = editor.map.remove(address) else { continue };
        let mut changes = Vec::new();
        let of_objects = instance.objects.iter_mut().map(|object| &mut object.provider);
        for spelling in of_objects.chain([&mut instance.provider]) {
            if let Some((old, new)) = replaced(spelling).filter(|(old, new)| old != new) {
                let [old_shown, new_shown] = [&old, &new].map(|text| editor.secrets.mask_keys(text));
                changes.push(field_change(address, "provider", &old_shown, Some(&new_shown)));
                *spelling = Some(new);
            }
        }
        reported.insert(&address.resource);
        if !changes.is_empty() {
            changes.dedup();
            let finding =
                editor.report(REPLACE_PROVIDER, "Change the provider", (address, &instance), Intent::Keep);
            (finding.changes, finding.next) = (changes, NEXT.into());
        }
        editor.map.put_back(address.clone(), instance);
    }
    if !has_matched {
        let spellings = editor.map.iter().filter_map(|(_, instance)| instance.provider.as_deref());
        let configs = spellings.filter_map(ProviderConfig::of_spelling);
        let present = BTreeSet::from_iter(configs.map(|config| config.to_string()));
        let scope = if targets.is_empty() { "no resource" } else { "no resource of --target" };
        let others =
            if present.is_empty() { String::new() } else { format!("; the state has {}", some_of(present)) };
        misses.push(Miss { hint: others, ..Miss::new(from, format!("{scope} has the provider {from}")) });
    }
    Ok(misses)
}
