//! Finding the instance in the configuration that a stored one has become under another type.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use crate::address::{InstanceAddress, Key, ModulePath, ResourceAddress};
use crate::evidence::{Evidence, WantedInstance};
use crate::hcl::{wholly_known, why_unknown};
use crate::json::{Path, equal};
use crate::state::{Resource, ResourceMap, State};

/// An instance that may be the successor of a stored one.
pub struct Successor {
    pub address: InstanceAddress,
    pub arguments: Value,
    /// Whether a `moved` block leads there.
    pub is_moved: bool,
    /// Why the instance may be another object.
    pub doubt: Option<String>,
    /// Why the match is too unsure to be patched.
    pub obstacle: Option<String>,
}

/// The description of the successor that is looked for.
pub struct Query<'q> {
    pub from: &'q InstanceAddress,
    pub types: &'q [String],
    /// The arguments that the same object has.
    pub same: &'q [(Path, Value)],
    pub splits: bool,
    /// The alias of the stored instance's provider configuration, or `""`.
    pub provider_alias: &'q str,
}

/// The result of comparing an instance's arguments with those of a [`Query`].
enum Likeness {
    Same,
    /// The configuration sets none of the arguments.
    Silent,
    /// The evidence cannot tell, for this reason.
    Unknown(String),
    /// This argument differs.
    Other(String),
}

impl Query<'_> {
    fn likeness(&self, wanted: &WantedInstance) -> Likeness {
        if wanted.provider_alias.as_deref().is_some_and(|alias| alias != self.provider_alias) {
            return Likeness::Other("provider".into());
        }
        let mut result = Likeness::Silent;
        for (path, stored) in self.same {
            let configured = path.0.iter().fold(&wanted.arguments, |value, step| match why_unknown(value) {
                Some(_) => value,
                None => step.get(value).unwrap_or(&Value::Null),
            });
            match wholly_known(configured) {
                Err(why) => result = Likeness::Unknown(format!("it may have another {path}: {why}")),
                Ok(()) if configured.is_null() => {}
                Ok(()) if !equal(configured, stored, true) => return Likeness::Other(path.to_string()),
                Ok(()) if matches!(result, Likeness::Silent) => result = Likeness::Same,
                Ok(()) => {}
            }
        }
        result
    }
}

/// The instances of one type in one module, and their positions by name and key.
struct Wanted {
    all: Vec<WantedInstance>,
    by_address: HashMap<(String, Option<Key>), usize>,
}

/// A search of a configuration for successors. It reads each module's instances of a type once.
pub struct Successors<'e> {
    evidence: &'e Evidence,
    state: &'e State<'e>,
    /// The addresses to which `moved` blocks take instances of the state.
    reserved: OnceCell<HashSet<InstanceAddress>>,
    wanted: RefCell<HashMap<(ModulePath, String), Rc<Wanted>>>,
}

impl<'e> Successors<'e> {
    pub fn new(evidence: &'e Evidence, state: &'e State) -> Self {
        Successors { evidence, state, reserved: OnceCell::new(), wanted: RefCell::default() }
    }

    fn is_reserved(&self, address: &InstanceAddress) -> bool {
        let reserved = self.reserved.get_or_init(|| {
            let stored = self.state.instances().map(|(_, object)| object.address().instance.normalized());
            stored.filter_map(|from| self.evidence.moved_instance(&from)).collect()
        });
        let twin = InstanceAddress { key: twin_of(&address.key), ..address.clone() };
        reserved.contains(address) || reserved.contains(&twin)
    }

    /// Whether the module has more than one instance of the type of `from`.
    fn has_rival(&self, from: &ResourceAddress) -> bool {
        let resources = self.state.resources.iter();
        let alike = resources.filter(|resource| resource.type_name == from.type_name && !resource.is_data);
        let alike = alike.filter(|resource| ModulePath::new(&resource.module).normalized() == from.module);
        alike.flat_map(Resource::instances).nth(1).is_some()
    }

    fn wanted(&self, module: &ModulePath, type_name: &str) -> Rc<Wanted> {
        let read = || {
            let all = self.evidence.wanted_instances(module, type_name);
            let keys = all.iter().map(|wanted| (wanted.resource.name.clone(), wanted.key.clone()));
            Rc::new(Wanted { by_address: keys.zip(0..).collect(), all })
        };
        self.wanted.borrow_mut().entry((module.clone(), type_name.into())).or_insert_with(read).clone()
    }

    /// Calls `look` with the instance that the configuration has at this address.
    fn at<T>(&self, resource: &ResourceAddress, key: &Key, look: impl Fn(&WantedInstance) -> T) -> Option<T> {
        let wanted = self.wanted(&resource.module, &resource.type_name);
        let mut keys = [Some(key.clone()), Some(twin_of(key)), None].into_iter();
        keys.find_map(|key| wanted.by_address.get(&(resource.name.clone(), key)))
            .map(|at| look(&wanted.all[*at]))
    }

    /// The successors of a stored instance. A `moved` block decides. Without one, the name does, and then the arguments.
    pub fn find(&self, query: &Query, map: &ResourceMap) -> Vec<Successor> {
        let successor = |wanted: &WantedInstance, key: &Key, doubt| Successor {
            address: InstanceAddress {
                resource: wanted.resource.clone(),
                key: wanted.key.as_ref().unwrap_or(key).clone(),
            },
            arguments: wanted.arguments.clone(),
            is_moved: false,
            doubt,
            obstacle: key_obstacle(wanted, key),
        };
        let from = query.from;
        if let Some(to) = self.evidence.moved_instance(from) {
            let moved = |wanted: &_| {
                let doubt = match query.likeness(wanted) {
                    Likeness::Other(what) => {
                        Some(format!("the `moved` block leads to a resource with another {what}"))
                    }
                    _ => None,
                };
                Successor { is_moved: true, ..successor(wanted, &to.key, doubt) }
            };
            let found =
                query.types.contains(&to.resource.type_name).then(|| self.at(&to.resource, &to.key, moved));
            return Vec::from_iter(found.flatten());
        }
        let namesake = |wanted: &WantedInstance| match query.likeness(wanted) {
            Likeness::Same | Likeness::Silent => {
                let doubt =
                    || format!("only a plan can tell the keys of {}; give --plan-json", wanted.resource);
                Some(successor(wanted, &from.key, wanted.key.is_none().then(doubt)))
            }
            Likeness::Unknown(why) => Some(successor(wanted, &from.key, Some(why))),
            Likeness::Other(_) => None,
        };
        let types = if query.splits { &[] } else { query.types };
        let mut found = Vec::from_iter(
            types.iter().filter_map(|name| self.at(&from.resource.with_type(name), &from.key, namesake)?),
        );
        found.retain(|candidate| !self.is_reserved(&candidate.address));
        if found.is_empty() {
            let takes_unknown = query.splits && !self.has_rival(&from.resource);
            for type_name in query.types {
                for wanted in &self.wanted(&from.resource.module, type_name).all {
                    let (doubt, is_telling) = match query.likeness(wanted) {
                        Likeness::Other(_) => continue,
                        Likeness::Same => (None, true),
                        Likeness::Silent => (None, false),
                        Likeness::Unknown(why) => (Some(why), takes_unknown),
                    };
                    let mut candidate = successor(wanted, &Key::None, doubt);
                    let is_taken = match wanted.key {
                        Some(_) => map.has(&candidate.address),
                        None => map.in_resource(&wanted.resource).next().is_some(),
                    };
                    if !query.splits {
                        candidate.doubt.get_or_insert("the new resource has another name or key".into());
                    }
                    candidate.obstacle = match wanted.key {
                        None if query.splits => {
                            Some(format!("only a plan can tell the keys of {}", wanted.resource))
                        }
                        _ if query.splits && !is_telling => Some(format!(
                            "nothing tells which old instance {} belongs to. Run `tfstate-fix doctor`, whose plan can",
                            wanted.resource
                        )),
                        _ => (!is_telling || wanted.key.is_none()).then(|| ASK.into()),
                    };
                    found.extend((!is_taken && !self.is_reserved(&candidate.address)).then_some(candidate));
                }
            }
        }
        if found.len() > 1 && !query.splits {
            found.sort_by_key(|candidate| candidate.obstacle.is_some());
            found.truncate(1);
            found[0].obstacle = Some(ASK.into());
            found[0]
                .doubt
                .get_or_insert("the configuration has several resources that it may have become".into());
        }
        found
    }
}

/// The key that Terraform treats as the same: no key for the index 0, and the reverse.
fn twin_of(key: &Key) -> Key {
    match key {
        Key::None => Key::Index(0),
        Key::Index(0) => Key::None,
        other => other.clone(),
    }
}

/// Why an instance cannot keep its key, if only a plan can tell the keys of `wanted`.
fn key_obstacle(wanted: &WantedInstance, key: &Key) -> Option<String> {
    let (resource, argument) = (&wanted.resource, if wanted.has_for_each { "for_each" } else { "count" });
    (wanted.key.is_none() && wanted.has_for_each != matches!(key, Key::Name(_))).then(|| {
        format!(
            "{resource} has `{argument}`, which this key does not fit. Run `tfstate-fix doctor`, whose plan tells the \
             keys, or write a `moved` block for the instance"
        )
    })
}

const ASK: &str = "nothing tells for sure which instance it has become. Write a `moved` block, which this patch then follows";
