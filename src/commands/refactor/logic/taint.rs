//! `taint` and `untaint`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::editor::field_change;
use super::select::covered;
use super::{Editor, Miss, TAINT, UNTAINT};
use crate::address::{AnyAddress, InstanceAddress, is_glob};
use crate::model::Intent;

const NEXT_TAINTED: &str = "The next apply destroys the real object, and creates a new one.";
const NEXT_UNTAINTED: &str =
    "Terraform takes the real object for sound again, and no longer replaces it for that.";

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
        let (operation, summary, intent, [old, new]) = if is_tainted {
            (TAINT, "Taint", Intent::Taint, ["", "tainted"])
        } else {
            (UNTAINT, "Untaint", Intent::Keep, ["tainted", ""])
        };
        let finding = editor.report(operation, summary, (&address, &instance), intent);
        finding.changes = vec![field_change(&address, "status", old, Some(new))];
        finding.next = if is_tainted { NEXT_TAINTED } else { NEXT_UNTAINTED }.into();
        editor.map.put_back(address, instance);
    }
    Ok(misses)
}
