//! The instances of a state by their addresses, where they can be moved, removed, tainted and combined with those of
//! other states. Every change of a state's structure goes through it.
//!
//! An object keeps its text wherever it goes, even into another state. Only its key, its status, its provider and its
//! `dependencies` are written anew, and only if they have changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
pub(super) use assemble::Computed;
use dependencies::{DependencyReport, Renames};
pub(super) use render::rank;

use super::{Draft, Instance, Resource, SelfCheck, State};
use crate::address::{InstanceAddress, ModuleCall, ModulePath, ObjectAddress, ResourceAddress};
use crate::base::distinct;
use crate::json::{self, Node, Path, edit_text};

mod assemble;
mod dependencies;
mod legacy;
mod render;

/// A state's instances as they are after some changes. [`ResourceMap::into_draft`] gives the edits that lead there.
pub struct ResourceMap<'a> {
    pub state: &'a State<'a>,
    instances: BTreeMap<InstanceAddress, MappedInstance<'a>>,
    /// The resources whose text must be written anew.
    touched: BTreeSet<ResourceAddress>,
    /// The resources whose type has changed in place, by their new addresses, each with its number in the state.
    retyped: BTreeMap<ResourceAddress, usize>,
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
    /// The object's own provider configuration, with OpenTofu's provider `for_each`.
    pub provider: Option<String>,
    /// The text that replaces the stored one.
    pub text: Option<String>,
}

impl<'a> MappedObject<'a> {
    pub fn new(stored: Instance<'a>) -> Self {
        let provider = stored.member("provider").and_then(Node::string).map(Cow::into_owned);
        MappedObject { stored, is_tainted: stored.is_tainted(), provider, text: None }
    }

    /// An object with this text, at the address of `stored`.
    pub(super) fn with_text(stored: Instance<'a>, text: String) -> Self {
        let (is_tainted, provider) =
            stored.with_text(&text, &|edited| (edited.is_tainted(), MappedObject::new(edited).provider));
        MappedObject { stored, is_tainted, provider, text: Some(text) }
    }

    fn json(&self) -> &str {
        self.text.as_deref().unwrap_or(self.stored.node().text())
    }
}

impl<'a> MappedInstance<'a> {
    pub fn new(origin: &'a Resource<'a>) -> Self {
        let provider = origin.provider_spelling.as_deref().map(str::to_owned);
        MappedInstance { origin, provider, objects: Vec::new() }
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
                let instance = entry.or_insert_with(|| MappedInstance::new(resource));
                instance.objects.push(MappedObject::new(stored));
            }
            if resource.entries.is_empty() {
                instances.entry(address).or_insert_with(|| MappedInstance::new(resource));
            }
        }
        ResourceMap { state, instances, touched: BTreeSet::new(), retyped: BTreeMap::new() }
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
        let from_here = self.instances.range(lowest..);
        from_here.take_while(move |(address, _)| address.resource.module.calls().is_some_and(is_within))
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

    /// Removes exactly these objects, even where a damaged state has others at their addresses. An instance goes with
    /// its last object.
    pub fn remove_objects(&mut self, objects: &[Instance]) {
        let gone = BTreeSet::from_iter(objects.iter().map(|stored| stored.offset()));
        let addresses = objects.iter().map(|stored| stored.address().instance.normalized());
        for address in BTreeSet::from_iter(addresses) {
            let Some(mut instance) = self.remove(&address) else { continue };
            instance.objects.retain(|object| !gone.contains(&object.stored.offset()));
            if !instance.objects.is_empty() {
                self.put_back(address, instance);
            }
        }
    }

    /// Replaces a name in an object's `dependencies`, or removes it for `None`.
    pub fn replace_dependency(&mut self, stored: Instance, old: &str, new: Option<&str>) -> Result<()> {
        let (state, list) = (self.state, Path::key("dependencies"));
        let address = stored.address().instance.normalized();
        let mut objects =
            self.instances.get_mut(&address).into_iter().flat_map(|instance| &mut instance.objects);
        let object =
            objects.find(|object| object.stored.offset() == stored.offset()).context(SelfCheck::MISMATCH)?;
        let fields = Node::at(object.json(), 0).members().unwrap_or_default();
        let names = fields.get("dependencies").and_then(Node::elements).unwrap_or_default();
        let found = (0..names.len()).filter(|index| names[*index].string().as_deref() == Some(old));
        let replacement = |index| json::Edit { path: list.child(index), value: new.map(Into::into) };
        let mut edits = Vec::from_iter(found.map(replacement));
        // Terraform leaves an empty list out.
        if new.is_none() && edits.len() == names.len() {
            edits = vec![json::Edit { path: list, value: None }];
        }
        object.text = Some(edit_text(object.json(), &edits, &state.style, state.margin_at(stored.offset()))?);
        self.touched.insert(address.resource);
        Ok(())
    }

    /// Replaces each provider configuration of a resource, and of its objects, for which `respell` has a new one.
    pub fn replace_providers(
        &mut self,
        resource: &Resource,
        respell: impl Fn(Option<&str>) -> Option<String>,
    ) {
        let first = InstanceAddress::from(resource.address()).normalized();
        let instances =
            self.instances.range_mut(&first..).take_while(|(address, _)| address.resource == first.resource);
        // A resource whose objects have their own providers needs none.
        let is_shared = resource.provider_spelling.is_some()
            || resource.instances().all(|stored| MappedObject::new(stored).provider.is_none());
        for (_, MappedInstance { provider, objects, .. }) in instances {
            let of_objects =
                objects.iter_mut().map(|object| &mut object.provider).filter(|spelling| spelling.is_some());
            for spelling in of_objects.chain(is_shared.then_some(provider)) {
                *spelling = respell(spelling.as_deref()).or(spelling.take());
            }
        }
        self.touched.insert(first.resource);
    }

    /// Gives a resource one provider configuration, and takes their own from its objects.
    pub fn share_provider(&mut self, resource: &Resource, spelling: &str) {
        let first = InstanceAddress::from(resource.address()).normalized();
        let instances =
            self.instances.range_mut(&first..).take_while(|(address, _)| address.resource == first.resource);
        for (_, MappedInstance { provider, objects, .. }) in instances {
            *provider = Some(spelling.into());
            for object in objects {
                object.provider = None;
            }
        }
        self.touched.insert(first.resource);
    }

    /// Changes the type of the resource with this number. It stays where it is in the file, and unlike after a move,
    /// no dependency follows by itself.
    pub fn set_type(&mut self, number: usize, type_name: &str) -> Result<()> {
        let old = InstanceAddress::from(self.state.resources[number].address()).normalized().resource;
        let new = old.with_type(type_name);
        for address in Vec::from_iter(self.in_resource(&old).map(|(address, _)| address.clone())) {
            let instance = self.remove(&address).context(SelfCheck::MISMATCH)?;
            self.insert(InstanceAddress { resource: new.clone(), ..address }, instance)?;
        }
        self.retyped.entry(new).or_insert(number);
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
            for resource in &self.touched {
                let providers = distinct(self.in_resource(resource).map(|(_, instance)| &instance.provider));
                ensure!(
                    providers.len() < 2,
                    "the state lists {resource} twice, with different providers, and it would be written as one. First give \
                     it one provider, with `tfstate-fix replace-provider`"
                );
            }
            let renames = Renames::of(&self);
            let report = renames.report(&self);
            self.touched.extend(report.dependents.iter().cloned());
            (render::draft(&self, &renames)?, report)
        };
        let mut objects = Vec::new();
        for (address, instance) in &self.instances {
            let deposed = instance.objects.iter().filter_map(|object| object.stored.deposed());
            for (position, object) in deposed.enumerate() {
                // In an older state, a deposed object is known only by its position.
                let key = if self.state.is_legacy() { position.to_string() } else { object.into_owned() };
                objects.push(ObjectAddress { instance: address.clone(), deposed: Some(key) });
            }
            let current = instance.objects.iter().filter(|object| object.stored.deposed().is_none());
            objects.extend(current.map(|_| ObjectAddress::from(address.clone())));
        }
        objects.sort();
        draft.objects = (!draft.is_empty()).then_some(objects);
        Ok((draft, report))
    }
}
