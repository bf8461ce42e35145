//! One entry that is kept without the rest of its state.

use anyhow::{Context, Result, ensure};

use super::{Instance, MappedInstance, MappedObject, ResourceMap, SelfCheck, State};
use crate::address::InstanceAddress;

/// One object with its resource, as the text of a state that has nothing else.
#[derive(Clone)]
pub struct Excerpt {
    text: String,
    /// The [`Instance::real_id`] of the object.
    pub id: Option<String>,
    /// The provider configuration of its resource, as a state spells it.
    pub provider: Option<String>,
}

impl Excerpt {
    pub fn of(entry: Instance) -> Result<Self> {
        ensure!(!entry.resource.is_legacy, "{} is stored in the format of Terraform 0.11", entry.address());
        let resource = entry.resource.node();
        let list = resource.members().and_then(|members| members.get("instances"));
        let list = list.context(SelfCheck::MISMATCH)?;
        let objects = list.elements().unwrap_or_default();
        let (first, last) = objects.first().zip(objects.last()).context(SelfCheck::MISMATCH)?;
        let text = resource.text();
        let (before, after) = (&text[..first.span_in(text).start], &text[last.span_in(text).end..]);
        let object = entry.node().text();
        Ok(Excerpt {
            text: format!(
                "{{\n  \"version\": 4,\n  \"resources\": [\n    {before}{object}{after}\n  ]\n}}\n"
            ),
            id: entry.real_id().map(String::from),
            provider: entry.resource.provider_spelling.as_deref().map(String::from),
        })
    }

    pub fn state(&self) -> Result<State<'_>> {
        Ok(State::parse(&self.text)?)
    }

    /// Calls `look` with the state and its entry.
    pub fn with<R>(&self, look: impl FnOnce(&State, Instance) -> Result<R>) -> Result<R> {
        let state = self.state()?;
        look(&state, state.only_entry()?)
    }
}

impl State<'_> {
    /// The entry of an [`Excerpt`].
    pub fn only_entry(&self) -> Result<Instance<'_>> {
        self.instances().next().map(|(_, entry)| entry).context(SelfCheck::MISMATCH)
    }
}

impl<'a> ResourceMap<'a> {
    /// Makes an entry of another state the current object at an address. The deposed objects there stay.
    pub fn put_current(&mut self, address: &InstanceAddress, entry: Instance<'a>) -> Result<()> {
        let mut instance = MappedInstance::new(entry.resource);
        instance.objects.push(MappedObject::new(entry));
        let old = self.remove(address).into_iter().flat_map(|old| old.objects);
        instance.objects.extend(old.filter(|object| object.stored.deposed().is_some()));
        self.insert(address.clone(), instance)
    }
}
