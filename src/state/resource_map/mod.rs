//! The instances of a state by their addresses, where they can be moved, removed and tainted.
//!
//! An object keeps its text wherever it goes, even into another state. Only its key, its status, its provider and its
//! `dependencies` are written anew, and only if they have changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use dependencies::{DependencyReport, Renames};
pub(super) use render::order;

use super::{Draft, Instance, Resource, State};
use crate::address::{InstanceAddress, ModuleCall, ModulePath, ObjectAddress, ResourceAddress};
use crate::json::Node;

mod dependencies;
mod legacy;
mod render;

/// A state's instances as they are after some changes. [`ResourceMap::into_draft`] gives the edits that lead there.
pub struct ResourceMap<'a> {
    pub state: &'a State<'a>,
    instances: BTreeMap<InstanceAddress, MappedInstance<'a>>,
    /// The resources whose text must be written anew.
    touched: BTreeSet<ResourceAddress>,
}

/// One instance with all its objects. A resource that has no instance is one of these without objects.
#[derive(Clone)]
pub struct MappedInstance<'a> {
    /// The resource in which it was read, in this state or in another.
    pub origin: &'a Resource<'a>,
    /// The provider configuration of its resource, as a state spells it.
    pub provider: Option<String>,
    pub objects: Vec<MappedObject<'a>>,
}

/// One current or deposed object.
#[derive(Clone)]
pub struct MappedObject<'a> {
    /// The object as it was read.
    pub stored: Instance<'a>,
    pub is_tainted: bool,
    /// Its own provider configuration, with OpenTofu's provider `for_each`.
    pub provider: Option<String>,
    /// What takes the place of the stored text.
    pub text: Option<String>,
}

impl<'a> MappedObject<'a> {
    pub fn new(stored: Instance<'a>) -> Self {
        let provider = stored.member("provider").and_then(Node::string).map(Cow::into_owned);
        MappedObject { stored, is_tainted: stored.is_tainted(), provider, text: None }
    }
}

impl<'a> MappedInstance<'a> {
    pub fn new(origin: &'a Resource<'a>) -> Self {
        MappedInstance {
            origin,
            provider: origin.provider_spelling.as_deref().map(str::to_owned),
            objects: Vec::new(),
        }
    }

    /// The object that is not deposed.
    pub fn current(&self) -> Option<&MappedObject<'a>> {
        self.objects.iter().find(|object| object.stored.deposed().is_none())
    }
}

impl<'a> ResourceMap<'a> {
    pub fn of(state: &'a State<'a>) -> Self {
        let mut instances = BTreeMap::new();
        for resource in &state.resources {
            let address = InstanceAddress::from(resource.address()).normalized();
            for stored in resource.instances() {
                let entry = instances.entry(InstanceAddress { key: stored.key(), ..address.clone() });
                entry
                    .or_insert_with(|| MappedInstance::new(resource))
                    .objects
                    .push(MappedObject::new(stored));
            }
            if resource.entries.is_empty() {
                instances.entry(address).or_insert_with(|| MappedInstance::new(resource));
            }
        }
        ResourceMap { state, instances, touched: BTreeSet::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&InstanceAddress, &MappedInstance<'a>)> {
        self.instances.iter()
    }

    pub fn get(&self, address: &InstanceAddress) -> Option<&MappedInstance<'a>> {
        self.instances.get(address)
    }

    /// Whether there is an object at this address.
    pub fn has(&self, address: &InstanceAddress) -> bool {
        self.get(address).is_some_and(|instance| !instance.objects.is_empty())
    }

    /// Puts an instance back where it was removed, after a change to it.
    pub fn put_back(&mut self, address: InstanceAddress, instance: MappedInstance<'a>) {
        self.instances.insert(address, instance);
    }

    pub fn in_resource(
        &self,
        resource: &ResourceAddress,
    ) -> impl Iterator<Item = (&InstanceAddress, &MappedInstance<'a>)> {
        let from_here = self.instances.range(InstanceAddress::from(resource.clone())..);
        from_here.take_while(move |(address, _)| address.resource == *resource)
    }

    /// The instances in a module and in the modules below it. With `any_key`, its last call may have any key.
    pub fn in_module(
        &self,
        module: &ModulePath,
        any_key: bool,
    ) -> impl Iterator<Item = (&InstanceAddress, &MappedInstance<'a>)> {
        let wanted = module.calls().unwrap_or_default();
        let is_within = move |calls: &[ModuleCall]| {
            let is_last = |depth| depth + 1 == wanted.len();
            let mut pairs = wanted.iter().zip(calls).enumerate();
            calls.len() >= wanted.len()
                && pairs.all(|(depth, (a, b))| {
                    a.name == b.name && (a.key == b.key || (any_key && is_last(depth)))
                })
        };
        // A data source comes after every managed resource, so this is the lowest address in the module.
        let lowest =
            InstanceAddress::from(ResourceAddress { module: module.clone(), ..ResourceAddress::default() });
        self.instances
            .range(lowest..)
            .take_while(move |(address, _)| address.resource.module.calls().is_some_and(is_within))
    }

    pub fn remove(&mut self, address: &InstanceAddress) -> Option<MappedInstance<'a>> {
        self.touched.insert(address.resource.clone());
        self.instances.remove(address)
    }

    /// Why `instance` cannot be put at `address`, if it cannot.
    pub fn obstacle(&self, address: &InstanceAddress, instance: &MappedInstance) -> Option<String> {
        if self.has(address) {
            return Some(format!("the state has {address} already"));
        }
        let (_, sibling) =
            self.in_resource(&address.resource).find(|(_, other)| !other.objects.is_empty())?;
        let shown = |instance: &MappedInstance| instance.provider.clone().unwrap_or("none".into());
        (sibling.provider != instance.provider).then(|| {
            format!(
                "{} has the provider configuration {}, and the instance has {}. All instances of a resource share one",
                address.resource, shown(sibling), shown(instance)
            )
        })
    }

    pub fn insert(&mut self, address: InstanceAddress, instance: MappedInstance<'a>) -> Result<()> {
        if let Some(obstacle) = self.obstacle(&address, &instance) {
            bail!(obstacle);
        }
        let keyless = InstanceAddress::from(address.resource.clone());
        if !self.has(&keyless) {
            self.instances.remove(&keyless);
        }
        self.touched.insert(address.resource.clone());
        if !instance.objects.is_empty() || self.in_resource(&address.resource).next().is_none() {
            self.instances.insert(address, instance);
        }
        Ok(())
    }

    /// Whether an object was read in this state, and not in another.
    pub fn is_own(&self, origin: &Resource) -> bool {
        std::ptr::eq(origin.state_text, self.state.text)
    }

    /// The edits that lead to this map, and what they do to `dependencies`.
    pub fn into_draft(mut self) -> Result<(Draft, DependencyReport)> {
        if self.touched.is_empty() {
            return Ok(Default::default());
        }
        let (mut draft, report) = if self.state.is_legacy() {
            (legacy::draft(&self)?, DependencyReport::default())
        } else {
            let renames = Renames::of(&self);
            let report = renames.report(&self);
            self.touched.extend(report.dependents.iter().cloned());
            (render::draft(&self, &renames)?, report)
        };
        let mut objects = Vec::new();
        for (address, instance) in &self.instances {
            for (position, object) in
                instance.objects.iter().filter_map(|object| object.stored.deposed()).enumerate()
            {
                // In an older state, a deposed object is known only by its position.
                let key = if self.state.is_legacy() { position.to_string() } else { object.into_owned() };
                objects.push(ObjectAddress { instance: address.clone(), deposed: Some(key) });
            }
            let current = instance.objects.iter().filter(|object| object.stored.deposed().is_none());
            objects.extend(current.map(|_| ObjectAddress::from(address.clone())));
        }
        objects.sort();
        draft.objects = Some(objects).filter(|_| !draft.is_empty());
        Ok((draft, report))
    }
}
