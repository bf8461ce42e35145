//! The instances that a module declares, and the `moved` blocks that lead to them.

use serde_json::Value;

use super::{Body, Configuration, META_ARGUMENTS, ModuleInstance};
use crate::address::{InstanceAddress, Key, ModulePath, ResourceAddress};
use crate::evidence::WantedInstance;
use crate::hcl::why_unknown;

/// The largest `count` that is expanded. Terraform would take hours to plan a larger one.
const MOST_INSTANCES: u64 = 100_000;

impl ModuleInstance {
    /// The keys of a resource's instances. `None` if they cannot be told.
    fn keys(&self, body: &Body) -> Option<Vec<Key>> {
        let argument = |name| body.0.get(name).map(|item| self.environment.item(item));
        match (argument("count"), argument("for_each")) {
            (None, None) => Some(vec![Key::None]),
            (Some(count), _) => {
                Some((0..count.as_u64().filter(|count| *count <= MOST_INSTANCES)?).map(Key::Index).collect())
            }
            (_, Some(all)) if why_unknown(&all).is_some() => None,
            (_, Some(all)) => {
                Some(all.as_object()?.keys().map(|name| Key::Name(name.as_str().into())).collect())
            }
        }
    }
}

impl Configuration {
    pub fn wanted_instances(&self, module: &ModulePath, type_name: &str) -> Vec<WantedInstance> {
        let Ok(holder) = self.instance(module.as_str()) else { return Vec::new() };
        let mut wanted = Vec::new();
        for (labels, body) in holder.module.all("resource").filter(|(labels, _)| labels[0] == type_name) {
            let (type_name, name) = (type_name.to_owned(), labels[1].clone());
            let resource = ResourceAddress { module: module.clone(), is_data: false, type_name, name };
            let keys = holder.keys(body).map_or(vec![None], |keys| keys.into_iter().map(Some).collect());
            let reference = body.provider_reference().unwrap_or_default();
            let alias = reference.split_once('.').map_or("", |(_, alias)| alias);
            for key in keys {
                let labels = ["resource", &resource.type_name, &resource.name];
                let environment = holder.within(&labels, body, key.as_ref().and_then(Key::to_value).as_ref());
                let arguments = Value::from(environment.body_without(body, &META_ARGUMENTS));
                wanted.push(WantedInstance {
                    resource: resource.clone(),
                    key,
                    arguments,
                    has_for_each: body.0.contains_key("for_each"),
                    provider_alias: module.as_str().is_empty().then(|| alias.into()),
                });
            }
        }
        wanted
    }

    /// An instance's address after one `moved` block of its module, or of one above. Moves of whole modules do not count.
    pub fn next_address(&self, from: &InstanceAddress) -> Option<InstanceAddress> {
        let calls = from.resource.module.calls()?;
        (0..=calls.len()).find_map(|depth| {
            let (outer, inner) = calls.split_at(depth);
            let holder = self.instance(ModulePath::of_calls(outer.to_vec()).as_str()).ok()?;
            let resource =
                ResourceAddress { module: ModulePath::of_calls(inner.to_vec()), ..from.resource.clone() };
            let moves = holder.module.instance_moves();
            let of_instance =
                moves.get(&InstanceAddress { resource: resource.clone(), key: from.key.clone() });
            let mut to = match of_instance {
                Some(to) => to.clone(),
                // With no key on either side, each instance keeps its own.
                None => InstanceAddress {
                    key: from.key.clone(),
                    ..moves.get(&resource.into()).filter(|to| to.key == Key::None)?.clone()
                },
            };
            to.resource.module = ModulePath::of_calls([outer, to.resource.module.calls()?].concat());
            Some(to)
        })
    }
}
