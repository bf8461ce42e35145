//! Making one state of the objects, the outputs and the check results of several.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::dependencies::Renames;
use super::render::{order_of, resource_text};
use super::{MappedInstance, MappedObject, ResourceMap};
use crate::address::ResourceAddress;
use crate::json::{Node, splice};
use crate::state::{Instance, SelfCheck, State, Work, loading};

/// What a state holds beside its resources. An apply computes it anew.
#[derive(Default, PartialEq)]
pub struct Computed<'a> {
    /// The text of each output, by its name.
    pub outputs: BTreeMap<String, &'a str>,
    /// The text of each check result, by what it is the result of.
    pub checks: BTreeMap<String, &'a str>,
}

impl<'a> Computed<'a> {
    /// Fails unless the state can be combined with another.
    pub fn of(state: &'a State<'a>) -> Result<Self> {
        let version = state.version();
        ensure!(version == 4, "only states of version 4 can be combined, and this is of version {version}");
        Work::Merge.check(state)?;
        let outputs = state.outputs().0.into_iter().map(|output| (output.name().into(), output.value.text()));
        let checks = state.member("check_results").and_then(Node::elements).unwrap_or_default();
        let named = |result: Node<'a>| {
            let members = result.members().unwrap_or_default();
            let name = ["object_kind", "config_addr"].map(|key| members.string(key).unwrap_or_default());
            (name.join(" "), result.text())
        };
        Ok(Computed { outputs: outputs.collect(), checks: checks.into_iter().map(named).collect() })
    }
}

impl<'a> ResourceMap<'a> {
    /// A map of `state` with these objects in place of its own. Fails if two of them have one address.
    pub(in crate::state) fn of_objects(
        state: &'a State<'a>,
        objects: impl IntoIterator<Item = MappedObject<'a>>,
    ) -> Result<Self> {
        let mut instances = BTreeMap::new();
        for object in objects {
            let (address, origin) = (object.stored.address(), object.stored.resource);
            let entry = instances.entry(address.instance.clone().normalized());
            let MappedInstance { objects, .. } = entry.or_insert_with(|| MappedInstance::new(origin));
            let found =
                objects.binary_search_by_key(&object.stored.deposed(), |other| other.stored.deposed());
            let position = found.err().with_context(|| format!("two objects have the address {address}"))?;
            objects.insert(position, object);
        }
        Ok(ResourceMap { state, instances, touched: BTreeSet::new(), retyped: BTreeMap::new() })
    }

    /// The whole text of the state, with the map's objects and with `computed`. All of those come from `sources`.
    pub(in crate::state) fn assemble(&self, computed: &Computed, sources: &[&State]) -> Result<String> {
        let (state, style, margin) = (self.state, &self.state.style, self.state.top_margin());
        let addresses = self.iter().map(|(address, _)| &address.resource);
        let addresses = BTreeMap::from_iter(addresses.map(|address| (order_of(address), address)));
        let resources: Vec<_> =
            addresses.into_values().map(|address| self.combined_text(address)).collect::<Result<_>>()?;
        let mut splices =
            vec![state.member_splice("resources", style.enclose(['[', ']'], &resources, &margin))];
        drop(resources);
        let stored = Computed::of(state)?;
        if stored.checks != computed.checks {
            let results = Vec::from_iter(computed.checks.values().copied());
            splices.push(state.member_splice("check_results", style.enclose(['[', ']'], &results, &margin)));
        }
        if stored.outputs != computed.outputs {
            let member = |(name, text): (&String, &&str)| {
                style.member(name, &0.into(), "").trim_end_matches('0').to_owned() + text
            };
            let outputs = Vec::from_iter(computed.outputs.iter().map(member));
            splices.push(state.member_splice("outputs", style.enclose(['{', '}'], &outputs, &margin)));
        }
        let text = splice(state.text, &splices)?;
        drop(splices);
        self.check(&State::parse(&text).context(SelfCheck::MISMATCH)?, computed, sources)?;
        Ok(text)
    }

    /// The text of a resource. One whose objects are all as they were keeps its bytes.
    fn combined_text(&self, address: &ResourceAddress) -> Result<Cow<'a, str>> {
        let objects = Vec::from_iter(self.in_resource(address).flat_map(|(_, instance)| &instance.objects));
        let origin = objects[0].stored.resource;
        ensure!(
            objects.iter().all(|object| object.stored.resource.provider_spelling == origin.provider_spelling),
            "the instances of {address} would have different provider configurations"
        );
        let as_stored = origin.instances().map(|stored| stored.node().text());
        if as_stored.eq(objects.iter().map(|object| object.json())) {
            return Ok(origin.node().text().into());
        }
        Ok(resource_text(self, address, &Renames::default())?.context(SelfCheck::MISMATCH)?.into())
    }

    /// Fails unless `result` has exactly the map's objects and `computed`, and no problem that its sources lack.
    fn check(&self, result: &State, computed: &Computed, sources: &[&State]) -> Result<()> {
        let is_wanted = |stored: Instance| {
            let Some(instance) = self.get(&stored.address().instance.normalized()) else { return false };
            let found =
                instance.objects.binary_search_by_key(&stored.deposed(), |object| object.stored.deposed());
            found.is_ok_and(|position| instance.objects[position].json() == stored.node().text())
        };
        let count: usize = self.iter().map(|(_, instance)| instance.objects.len()).sum();
        let is_same =
            result.instances().count() == count && result.instances().all(|(_, stored)| is_wanted(stored));
        ensure!(is_same, SelfCheck::MISMATCH);
        ensure!(Computed::of(result).context(SelfCheck::MISMATCH)? == *computed, SelfCheck::MISMATCH);
        let problems = |state: &State| loading::of_state(state).into_iter().map(|(_, problem)| problem);
        Ok(loading::check_none_added(sources.iter().flat_map(|source| problems(source)), problems(result))?)
    }
}
