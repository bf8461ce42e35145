//! From the arguments of `mv` to the instances that move, by the rules of `terraform state mv`.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Editor;
use super::key::KeyExpression;
use crate::address::{
    AnyAddress, InstanceAddress, Key, ModulePath, OUTPUT_PREFIX, ProviderConfig, ResourceAddress, Rewrite,
};
use crate::base::distinct;
use crate::commands::edit::InstanceDraft;
use crate::redact::KnownSecrets;
use crate::state::{MappedInstance, ResourceMap};

/// The arguments of one `mv`.
#[derive(Default)]
pub struct MoveRule {
    pub from: String,
    pub to: String,
    pub key: Option<KeyExpression>,
    pub retypes: bool,
    pub provider: Option<ProviderConfig>,
    /// It is tfmigrate's `xmv`, whose wildcards may match a part of an address.
    pub is_unanchored: bool,
}

/// What one `terraform state mv` would move.
pub struct Move {
    pub from: AnyAddress,
    pub to: AnyAddress,
    /// It takes a whole resource or module, for which the destination must not exist.
    pub is_whole: bool,
    /// The old and the new address of each instance.
    pub instances: Vec<(InstanceAddress, InstanceAddress)>,
}

impl MoveRule {
    pub fn new(from: &str, to: &str) -> Self {
        MoveRule { from: from.trim().into(), to: to.trim().into(), ..MoveRule::default() }
    }

    /// The move of just this address, whatever characters its keys have.
    pub(super) fn literal(from: &str, to: &str) -> Self {
        MoveRule::new(&Rewrite::literal_source(from, to), to)
    }

    /// Whether FROM is a pattern, and not one address.
    pub(super) fn is_pattern(&self) -> bool {
        if self.is_unanchored {
            Rewrite::is_unanchored_pattern(&self.from, &self.to)
        } else {
            Rewrite::is_anchored_pattern(&self.from, &self.to)
        }
    }

    pub(super) fn is_of_outputs(&self) -> bool {
        [&self.from, &self.to].iter().any(|address| address.starts_with(OUTPUT_PREFIX))
    }

    /// Fails on arguments that no state could make right.
    pub fn checked(self) -> Result<Self> {
        if self.is_of_outputs() {
            return self.check_outputs().map(|()| self);
        }
        let checked = match (self.is_pattern(), self.is_unanchored) {
            (true, true) => Ok(()),
            (true, false) => Rewrite::anchored(&self.from, &self.to).map(drop),
            (false, _) => AnyAddress::parse(&self.from).and(AnyAddress::parse(&self.to)).map(drop),
        };
        checked.map(|()| self).map_err(|error| anyhow!(KnownSecrets::default().mask_keys(&error.to_string())))
    }

    fn check_outputs(&self) -> Result<()> {
        let MoveRule { from, to, .. } = self;
        ensure!(
            from.starts_with(OUTPUT_PREFIX) && to.starts_with(OUTPUT_PREFIX),
            "{from} cannot move to {to}: one is an output, and the other is not"
        );
        ensure!(
            self.key.is_none() && self.provider.is_none() && !self.retypes,
            "--key, --retype and --provider are for resources, and {from} is an output"
        );
        Rewrite::anchored(from, to).map(drop)
    }

    /// The moves that `xmv` stands for. They are made one after another.
    pub(super) fn expand(&self, map: &ResourceMap) -> Result<Vec<MoveRule>> {
        let rewrite = Rewrite::unanchored(&self.from, &self.to)?;
        let listed = map.iter().filter(|(address, _)| map.has(address));
        let lines = Vec::from_iter(listed.map(|(address, _)| address.to_string()));
        let pairs = distinct(lines.iter().filter_map(|line| rewrite.apply(line)));
        Ok(pairs.iter().map(|(from, to)| MoveRule::literal(from, to)).collect())
    }

    /// The moves that the rule stands for. There are none if FROM matches nothing.
    pub(super) fn resolve(&self, editor: &Editor) -> Result<Vec<Move>> {
        let map = &editor.map;
        let pairs = if self.is_pattern() {
            matches(map, &Rewrite::anchored(&self.from, &self.to)?)?
        } else {
            match AnyAddress::parse(&self.from) {
                Ok(from) if !instances_at(map, &from).is_empty() => {
                    vec![(from, AnyAddress::parse(&self.to)?)]
                }
                _ => Vec::new(),
            }
        };
        let (Some(key), [_, ..]) = (&self.key, &pairs[..]) else {
            return pairs.into_iter().map(|(from, to)| plain(map, from, to)).collect();
        };
        let (secrets, mut moves) = (editor.secrets.with_all_of(map.state), Vec::new());
        for (from, to) in pairs {
            let (AnyAddress::Instance(_), AnyAddress::Instance(InstanceAddress { resource, key: Key::None })) =
                (&from, to)
            else {
                bail!("with --key, FROM is a resource or its instances, and TO is a resource without a key");
            };
            for (old, instance) in instances_at(map, &from) {
                let Some(object) = instance.current().or(instance.objects.first()) else { continue };
                let new_key =
                    InstanceDraft::new(map.state, object.stored, editor.evidence, &KnownSecrets::default())
                        .and_then(|draft| key.key_of(&draft, &old.key, &secrets));
                let key = new_key.with_context(|| old.to_string())?;
                let new = InstanceAddress { resource: resource.clone(), key };
                moves.push(Move::of_instance(old.clone(), new));
            }
        }
        Ok(moves)
    }
}

impl Move {
    pub fn of_instance(from: InstanceAddress, to: InstanceAddress) -> Self {
        Move {
            instances: vec![(from.clone(), to.clone())],
            from: AnyAddress::Instance(from),
            to: AnyAddress::Instance(to),
            is_whole: false,
        }
    }
}

/// Without a key, an address takes every instance of its resource. That of a module takes only that module instance.
fn instances_at<'m, 'a>(
    map: &'m ResourceMap<'a>,
    address: &'m AnyAddress,
) -> Vec<(&'m InstanceAddress, &'m MappedInstance<'a>)> {
    match address {
        AnyAddress::Module(module) => map.in_module(module, false).collect(),
        AnyAddress::Instance(InstanceAddress { resource, key: Key::None }) => {
            map.in_resource(resource).collect()
        }
        AnyAddress::Instance(address) => {
            map.get(address).map(|instance| (address, instance)).into_iter().collect()
        }
    }
}

/// For each instance, the shortest address around it that the pattern matches: a module, its resource, or itself.
fn matches(map: &ResourceMap, rewrite: &Rewrite) -> Result<Vec<(AnyAddress, AnyAddress)>> {
    let (mut pairs, mut known) = (Vec::new(), HashMap::new());
    for (address, _) in map.iter() {
        let calls = address.resource.module.calls().unwrap_or_default();
        let modules =
            (1..=calls.len()).map(|depth| AnyAddress::Module(ModulePath::of_calls(calls[..depth].to_vec())));
        for from in
            modules.chain([address.resource.clone().into(), address.clone()].map(AnyAddress::Instance))
        {
            let text = from.to_string();
            if !known.contains_key(&text) {
                let to = rewrite
                    .apply(&text)
                    .map(|(_, to)| AnyAddress::parse(&to).with_context(|| format!("{text} cannot move")));
                known.insert(text.clone(), to.is_some());
                pairs.extend(to.transpose()?.map(|to| (from, to)));
            }
            if known[&text] {
                break;
            }
        }
    }
    Ok(pairs)
}

fn plain(map: &ResourceMap, from: AnyAddress, to: AnyAddress) -> Result<Move> {
    let instances = Vec::from_iter(instances_at(map, &from).into_iter().map(|(address, _)| address));
    let moved = |new: &dyn Fn(&InstanceAddress) -> InstanceAddress| {
        Vec::from_iter(instances.iter().map(|old| ((*old).clone(), new(old))))
    };
    let instances = match (&from, &to) {
        (AnyAddress::Module(old), AnyAddress::Module(new)) => moved(&|address| {
            let below =
                &address.resource.module.calls().unwrap_or_default()[old.calls().unwrap_or_default().len()..];
            let module = ModulePath::of_calls([new.calls().unwrap_or_default(), below].concat());
            let resource = ResourceAddress { module, ..address.resource.clone() };
            InstanceAddress { resource, key: address.key.clone() }
        }),
        (AnyAddress::Module(_), AnyAddress::Instance(_)) => bail!("{from} is a module, and {to} is not"),
        (AnyAddress::Instance(old), AnyAddress::Module(_)) => {
            let name = ResourceAddress { module: ModulePath::default(), ..old.resource.clone() };
            bail!(
                "{from} is a resource, and {to} is a module. To move it into that module, write {to}.{name}{}",
                old.key
            )
        }
        (AnyAddress::Instance(old), AnyAddress::Instance(new)) if map.has(old) => {
            return Ok(Move::of_instance(old.clone(), new.clone()));
        }
        (AnyAddress::Instance(_), AnyAddress::Instance(new)) => {
            ensure!(
                new.key == Key::None,
                "{from} is a whole resource, and {to} is one instance. Name an instance of it, or give --key"
            );
            moved(&|address| InstanceAddress { resource: new.resource.clone(), key: address.key.clone() })
        }
    };
    Ok(Move { from, to, is_whole: true, instances })
}
