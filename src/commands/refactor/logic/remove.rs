//! `rm`: making Terraform forget objects.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::select::covered;
use super::{Editor, Miss, RM, blocks, outputs, secret_attributes};
use crate::address::InstanceAddress;
use crate::base::{count, distinct, some_of};
use crate::model::Intent;
use crate::redact::Change;
use crate::state::{MappedInstance, MappedObject};

const NEXT: &str = "The real object stays as it is, and Terraform no longer manages it. If the \
                    configuration still declares it, the next plan creates a new one.";

pub fn run(
    editor: &mut Editor,
    addresses: &[String],
    deposed: Option<&str>,
    prints_blocks: bool,
) -> Result<Vec<Miss>> {
    let (mut misses, mut chosen) = (Vec::new(), BTreeSet::new());
    for text in addresses {
        if outputs::output_name(text).is_some() {
            ensure!(deposed.is_none(), "--deposed is for resources, and {text} is an output");
            misses.extend(outputs::remove(editor, text, prints_blocks)?);
            continue;
        }
        let mut found = covered(&editor.map, text);
        if found.is_empty() {
            misses.push(editor.miss(text));
        } else if let Some(key) = deposed {
            let keys = |address: &InstanceAddress| {
                let objects = editor.map.get(address).into_iter().flat_map(|instance| &instance.objects);
                Vec::from_iter(objects.filter_map(|object| object.stored.deposed()))
            };
            let others = Vec::from_iter(found.iter().flat_map(keys));
            found.retain(|address| keys(address).iter().any(|stored| stored == key));
            if found.is_empty() {
                let others =
                    if others.is_empty() { String::new() } else { format!("; it has {}", some_of(others)) };
                let error = editor.secrets.mask_keys(&format!("{text} has no deposed object {key}"));
                misses.push(Miss { hint: others, ..Miss::new(text, error) });
            }
        }
        chosen.extend(found);
    }
    if prints_blocks && !chosen.is_empty() {
        ensure!(
            deposed.is_none(),
            "no `removed` block can do this, since such a block cannot name a deposed object"
        );
        editor.blocks = blocks::removed(&editor.map, addresses, &chosen)?;
    }
    for address in chosen {
        let Some(mut instance) = editor.map.remove(&address) else { continue };
        if let Some(key) = deposed {
            let mut rest = MappedInstance::new(instance.origin);
            rest.provider.clone_from(&instance.provider);
            let stays = |object: &mut MappedObject| object.stored.deposed().as_deref() != Some(key);
            rest.objects = instance.objects.extract_if(.., stays).collect();
            if !rest.objects.is_empty() {
                editor.map.put_back(address.clone(), rest);
            }
        }
        report(editor, address, &instance, deposed);
    }
    Ok(misses)
}

fn report(editor: &mut Editor, address: InstanceAddress, instance: &MappedInstance, deposed: Option<&str>) {
    let all_deposed = instance.objects.iter().filter(|object| object.stored.deposed().is_some());
    let others = if deposed.is_none() { all_deposed.count() } else { 0 };
    let with =
        if others == 0 { String::new() } else { format!(", with {}", count(others, "deposed object")) };
    let secrets = distinct(instance.objects.iter().flat_map(|object| secret_attributes(object.stored)));
    if !secrets.is_empty() {
        editor.lost_secrets.push(format!("{address} ({})", secrets.join(", ")));
    }
    let change = Change::of_address(Some(&address), None, editor.secrets);
    let next = match (deposed, address.resource.is_data) {
        (Some(_), _) => "The real object stays as it is, and Terraform will no longer destroy it.",
        (None, true) => "If the configuration still declares this data source, the next plan reads it again.",
        (None, false) => NEXT,
    };
    let intent = if deposed.is_some() { Intent::Keep } else { Intent::Remove };
    let finding = editor.report(RM, &format!("Remove from the state{with}"), (&address, instance), intent);
    finding.address.deposed = deposed.map(str::to_owned);
    (finding.changes, finding.next) = (vec![change], next.into());
    if deposed.is_none() {
        editor.note_removal(instance);
    }
}
