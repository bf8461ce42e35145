//! A state taken apart into its objects and outputs, so that a new one can be made of the parts of several.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::resource_map::order;
use super::{Instance, SelfCheck, State, Work, loading};
use crate::address::ObjectAddress;
use crate::json::{Node, splice};

/// The objects, the outputs and the check results of a state.
#[derive(Default)]
pub struct Parts<'a> {
    pub objects: BTreeMap<ObjectAddress, Part<'a>>,
    /// The text of each output, by its name.
    pub outputs: BTreeMap<String, &'a str>,
    /// The text of each check result, by what it is the result of.
    pub checks: BTreeMap<String, &'a str>,
}

/// One current or deposed object.
#[derive(Clone)]
pub struct Part<'a> {
    /// What gives it its address and its provider.
    pub stored: Instance<'a>,
    pub text: Cow<'a, str>,
}

impl<'a> From<Instance<'a>> for Part<'a> {
    fn from(stored: Instance<'a>) -> Self {
        Part { stored, text: stored.node().text().into() }
    }
}

impl<'a> Parts<'a> {
    pub fn of(state: &'a State<'a>) -> Result<Self> {
        let mut parts = Parts::without_objects(state)?;
        state.instances().try_for_each(|(_, stored)| parts.insert(stored.into()))?;
        Ok(parts)
    }

    /// Only the outputs and the check results.
    pub fn without_objects(state: &'a State<'a>) -> Result<Self> {
        ensure!(
            state.version() == 4,
            "only states of version 4 can be combined, and this is of version {}",
            state.version()
        );
        Work::Merge.check(state)?;
        let outputs = state.outputs().0.into_iter().map(|output| (output.name().into(), output.value.text()));
        let checks = state.member("check_results").and_then(Node::elements).unwrap_or_default();
        let named = |result: Node<'a>| {
            let members = result.members().unwrap_or_default();
            let name = ["object_kind", "config_addr"].map(|key| members.string(key).unwrap_or_default());
            (name.join(" "), result.text())
        };
        Ok(Parts {
            outputs: outputs.collect(),
            checks: checks.into_iter().map(named).collect(),
            ..Parts::default()
        })
    }

    pub fn insert(&mut self, part: Part<'a>) -> Result<()> {
        let address = part.stored.address();
        ensure!(!self.objects.contains_key(&address), "two objects have the address {address}");
        self.objects.insert(address, part);
        Ok(())
    }

    /// The text of the first of `sources`, with these parts in place of its own. The parts are all from `sources`.
    pub fn assemble(&self, sources: &[&State]) -> Result<String> {
        let (frame, objects) = (sources[0], Vec::from_iter(&self.objects));
        let mut resources =
            Vec::from_iter(objects.chunk_by(|a, b| a.0.instance.resource == b.0.instance.resource));
        resources.sort_by_key(|objects| {
            let resource = objects[0].1.stored.resource;
            order(&resource.module, resource.is_data, &resource.type_name, &resource.name)
        });
        let resources: Vec<_> =
            resources.into_iter().map(|objects| resource_text(frame, objects)).collect::<Result<_>>()?;
        let (style, margin) = (&frame.style, frame.top_margin());
        let mut splices =
            vec![frame.member_splice("resources", style.enclose(['[', ']'], &resources, &margin))];
        let own = Parts::without_objects(frame)?;
        if own.checks != self.checks {
            let results = Vec::from_iter(self.checks.values().copied());
            splices.push(frame.member_splice("check_results", style.enclose(['[', ']'], &results, &margin)));
        }
        if own.outputs != self.outputs {
            let member = |(name, text): (&String, &&str)| {
                style.member(name, &0.into(), "").trim_end_matches('0').to_owned() + text
            };
            let outputs = Vec::from_iter(self.outputs.iter().map(member));
            splices.push(frame.member_splice("outputs", style.enclose(['{', '}'], &outputs, &margin)));
        }
        drop(resources);
        let text = splice(frame.text, &splices)?;
        drop(splices);
        self.check(&State::parse(&text).context(SelfCheck::MISMATCH)?, sources)?;
        Ok(text)
    }

    /// Fails unless `result` has exactly these parts, and no problem that its sources lack.
    fn check(&self, result: &State, sources: &[&State]) -> Result<()> {
        let found = Parts::without_objects(result).context(SelfCheck::MISMATCH)?;
        let is_wanted = |stored: Instance| {
            self.objects.get(&stored.address()).is_some_and(|part| part.text == stored.node().text())
        };
        let is_same = result.instances().count() == self.objects.len()
            && result.instances().all(|(_, stored)| is_wanted(stored));
        ensure!(is_same && found.outputs == self.outputs && found.checks == self.checks, SelfCheck::MISMATCH);
        let problems = |state: &State| loading::of_state(state).into_iter().map(|(_, problem)| problem);
        Ok(loading::check_none_added(sources.iter().flat_map(|source| problems(source)), problems(result))?)
    }
}

/// A resource whose objects are all as they were keeps its bytes.
fn resource_text<'a>(frame: &State, objects: &[(&ObjectAddress, &Part<'a>)]) -> Result<Cow<'a, str>> {
    let resource = objects[0].1.stored.resource;
    ensure!(
        objects.iter().all(|(_, part)| part.stored.resource.provider_spelling == resource.provider_spelling),
        "the instances of {} would have different provider configurations",
        resource.address()
    );
    let (texts, mut text) =
        (Vec::from_iter(objects.iter().map(|(_, part)| &*part.text)), Cow::from(resource.node().text()));
    if !resource.instances().map(|stored| stored.node().text()).eq(texts.iter().copied()) {
        let list = resource
            .node()
            .members()
            .and_then(|members| members.get("instances"))
            .context(SelfCheck::MISMATCH)?;
        let margin = frame.style.indented(&frame.resource_margin());
        text.to_mut().replace_range(
            list.span_in(resource.node().text()),
            &frame.style.enclose(['[', ']'], &texts, &margin),
        );
    }
    Ok(text)
}
