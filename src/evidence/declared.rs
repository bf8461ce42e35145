//! The instances that a configuration wants, whether or not the state has them.

use std::collections::HashMap;

use serde_json::Value;

use super::Evidence;
use crate::address::{InstanceAddress, Key, ModulePath, ResourceAddress};

/// One instance in the configuration.
pub struct WantedInstance {
    pub resource: ResourceAddress,
    /// The key. `None` if only a plan can tell the keys, and this entry then stands for all its instances.
    pub key: Option<Key>,
    /// The instance's arguments, with nested blocks as lists. Any of them may be unknown.
    pub arguments: Value,
    /// Whether the resource's keys are names. It counts only where `key` is `None`.
    pub has_for_each: bool,
    /// The alias in the `provider` argument, or `""`. `None` in a module, whose caller decides on the provider.
    pub provider_alias: Option<String>,
}

impl Evidence {
    /// The instances of one type that a module declares. A plan knows more than the files, so it comes first.
    pub fn wanted_instances(&self, module: &ModulePath, type_name: &str) -> Vec<WantedInstance> {
        let declared = self.configuration.iter().flat_map(|all| all.wanted_instances(module, type_name));
        let (declared, mut wanted) = (Vec::from_iter(declared), Vec::new());
        let aliases =
            HashMap::<_, _>::from_iter(declared.iter().map(|each| (&each.resource, &each.provider_alias)));
        for planned in self.plan.iter().flat_map(|plan| &plan.changes) {
            let InstanceAddress { resource, key } = &planned.address.instance;
            let is_asked_for = resource.type_name == type_name && resource.module == *module;
            if is_asked_for && !planned.change.after.is_null() {
                wanted.push(WantedInstance {
                    resource: resource.clone(),
                    key: Some(key.clone()),
                    arguments: planned.change.planned(),
                    has_for_each: matches!(key, Key::Name(_)),
                    provider_alias: aliases.get(resource).and_then(|alias| (*alias).clone()),
                });
            }
        }
        let is_planned = |instance: &WantedInstance| {
            self.plan.as_ref().is_some_and(|plan| plan.of_resource(&instance.resource).next().is_some())
        };
        wanted.extend(declared.into_iter().filter(|instance| !is_planned(instance)));
        wanted
    }

    /// The address to which `moved` blocks take an instance.
    pub fn moved_instance(&self, from: &InstanceAddress) -> Option<InstanceAddress> {
        /// Terraform refuses a circle of `moved` blocks, but we may see it first.
        const MOST_MOVES: usize = 100;
        let configuration = self.configuration.as_ref()?;
        let mut last: Option<InstanceAddress> = None;
        for _ in 0..MOST_MOVES {
            match configuration.next_address(last.as_ref().unwrap_or(from)) {
                Some(next) => last = Some(next),
                None => break,
            }
        }
        last
    }
}
