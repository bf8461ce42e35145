//! `taint` and `untaint`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::select::covered;
use super::{Editor, Miss, TAINT, UNTAINT};
use crate::address::{AnyAddress, InstanceAddress, is_glob};
use crate::json::Path;
use crate::model::Intent;
use crate::redact::Change;

pub fn run(editor: &mut Editor, addresses: &[String], is_tainted: bool) -> Result<Vec<Miss>> {
    let (mut misses, mut chosen) = (Vec::new(), BTreeSet::new());
    for text in addresses {
        let mut found = covered(&editor.map, text);
        let current =
            |address: &InstanceAddress| editor.map.get(address)?.current().map(|object| object.is_tainted);
        let exact = found.iter().find(|address| {
            AnyAddress::parse(text).is_ok_and(|named| named == AnyAddress::Instance((*address).clone()))
        });
        match (exact, found.first()) {
            (_, None) => {
                misses.push(editor.miss(text));
                continue;
            }
            (Some(address), _) => {
                ensure!(
                    !address.resource.is_data,
                    "{address} is a data source, which is read anew in every plan"
                );
                ensure!(current(address).is_some(), "{address} has no current object");
                found = vec![address.clone()];
            }
            // A replacement is costly, so several take a glob.
            (None, Some(first)) => {
                let all = if first.to_string().starts_with(&format!("{text}.")) { ".*" } else { "[*]" };
                ensure!(
                    is_glob(text),
                    "{text} is not one instance. Name one, such as {first}, or all of them with {text}{all}"
                );
            }
        }
        found.retain(|address| !address.resource.is_data && current(address).is_some());
        let is_useless =
            found.is_empty() || (!is_tainted && found.iter().all(|address| current(address) == Some(false)));
        if is_useless {
            let problem =
                if is_tainted { "has no current object of a managed resource" } else { "is not tainted" };
            misses.push(Miss::new(text, editor.secrets.mask_keys(&format!("{text} {problem}"))));
        }
        chosen.extend(found.into_iter().filter(|address| current(address) != Some(is_tainted)));
    }
    for address in chosen {
        let Some(mut instance) = editor.map.remove(&address) else { continue };
        for object in instance.objects.iter_mut().filter(|object| object.stored.deposed().is_none()) {
            object.is_tainted = is_tainted;
        }
        let (operation, summary, intent, next, [old, new]) = if is_tainted {
            (
                TAINT,
                "Taint",
                Intent::Taint,
                "The next apply destroys the real object, and creates a new one.",
                ["", "tainted"],
            )
        } else {
            (
                UNTAINT,
                "Untaint",
                Intent::Keep,
                "Terraform takes the real object for sound again, and no longer replaces it for that.",
                ["tainted", ""],
            )
        };
        let finding = editor.report(operation, summary.into(), (address.clone().into(), &instance), intent);
        finding.changes = vec![
            Change::of_structure(address.clone(), Path::field("status"), old, Some(new)).in_own_instance(),
        ];
        finding.next = next.into();
        editor.map.put_back(address, instance);
    }
    Ok(misses)
}
