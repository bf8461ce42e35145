//! One state during a stage of actions, with what is to be said about it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Miss, RM, Subject, TAINT, UNTAINT, only_copy_warning};
use crate::address::{
    AnyAddress, InstanceAddress, OUTPUT_PREFIX, ResourceAddress, has_quoted_wildcard, without_keys,
};
use crate::base::{count, distinct, some_of, suggestion};
use crate::evidence::{Evidence, InstanceEvidence};
use crate::json::{Lines, Path};
use crate::model::{Declaration, Finding, Intent, Objection, ObjectionKind, Operation, Proposal};
use crate::redact::{Change, KnownSecrets};
use crate::state::{Draft, Instance, MappedInstance, ResourceMap};

/// The map of a state that actions change, and their findings so far.
pub struct Editor<'a> {
    pub map: ResourceMap<'a>,
    pub location: &'a str,
    pub evidence: &'a Evidence,
    pub secrets: &'a KnownSecrets,
    pub warnings: Vec<String>,
    pub blocks: Vec<String>,
    /// The new types that a provider's own mover has made.
    pub by_mover: BTreeSet<String>,
    /// The new types for which there is no schema.
    pub unknown_types: BTreeSet<String>,
    /// The findings, each with the offset in the state's text that it is about.
    findings: Vec<(usize, Finding)>,
    /// The names, as `dependencies` have them, of the resources that have lost an instance, each with its finding.
    removed: Vec<(String, usize)>,
    /// The names of the resources that have given an instance to another state, each with that instance's dependencies.
    departed: BTreeMap<String, BTreeSet<String>>,
    /// The instances that have been removed, with their attributes that hold secrets.
    pub lost_secrets: Vec<String>,
    /// The new stored form of each output that has changed. `None` removes it.
    outputs: BTreeMap<String, Option<Value>>,
}

impl<'a> Editor<'a> {
    pub fn new(subject: &Subject<'a>, secrets: &'a KnownSecrets) -> Self {
        let Subject { state, evidence, location } = *subject;
        let (warnings, blocks, findings, removed, departed, lost_secrets) = Default::default();
        Editor {
            map: ResourceMap::of(state),
            location,
            evidence,
            secrets,
            warnings,
            blocks,
            findings,
            removed,
            departed,
            lost_secrets,
            outputs: BTreeMap::new(),
            by_mover: BTreeSet::new(),
            unknown_types: BTreeSet::new(),
        }
    }

    pub fn check_version(&self, operation: Operation) -> Result<()> {
        let version = self.map.state.version();
        let is_simple = [RM, TAINT, UNTAINT].contains(&operation);
        ensure!(
            version == 4 || (version > 1 && is_simple),
            "it has state version {version}, on which `{}` does not work. Upgrade it first, with an apply \
             by {}",
            operation.name,
            if is_simple { "Terraform 0.11" } else { "Terraform 0.12" }
        );
        Ok(())
    }

    /// Adds a finding about `instance`, and gives it back to be filled in.
    pub fn report(
        &mut self,
        operation: Operation,
        summary: &str,
        (address, instance): (&InstanceAddress, &MappedInstance),
        intent: Intent,
    ) -> &mut Finding {
        let stored =
            instance.objects.first().map_or(instance.origin.representative(), |object| object.stored);
        let is_own = self.map.is_own(instance.origin);
        let position =
            is_own.then(|| InstanceEvidence::new(self.evidence, stored).position().cloned()).flatten();
        let finding = Finding {
            intent: Some(intent),
            declaration: position.map(|at| Declaration { file: at.file().into(), line: at.line() }),
            ..Finding::of_command(operation, summary.into(), address.clone().into(), self.secrets)
        };
        &mut self.findings.push_mut((if is_own { stored.offset() } else { 0 }, finding)).1
    }

    /// An output as the state stores it by now.
    pub fn output(&self, name: &str) -> Option<Value> {
        self.outputs.get(name).cloned().unwrap_or_else(|| self.map.state.outputs().get(name)?.decode().ok())
    }

    pub fn output_addresses(&self) -> Vec<String> {
        let stored = self.map.state.outputs().0.into_iter().map(|output| output.name().into_owned());
        let names = BTreeSet::from_iter(stored.chain(self.outputs.keys().cloned())).into_iter();
        names
            .filter(|name| self.outputs.get(name) != Some(&None))
            .map(|name| format!("{OUTPUT_PREFIX}{name}"))
            .collect()
    }

    /// Stores an output, or removes it for `None`. Gives back the finding of that, to be filled in.
    pub fn set_output(
        &mut self,
        operation: Operation,
        summary: &str,
        name: &str,
        new: Option<Value>,
    ) -> Result<&mut Finding> {
        let (old, address) = (self.output(name), ResourceAddress::of_output(name));
        let finding = Finding {
            intent: Some(if operation == RM { Intent::Remove } else { Intent::Keep }),
            changes: vec![Change::between_outputs(name, [old.as_ref(), new.as_ref()], self.secrets)?],
            ..Finding::of_command(operation, summary.into(), address.into(), self.secrets)
        };
        self.outputs.insert(name.into(), new);
        let state = self.map.state;
        let offset = state.outputs().get(name).map_or(0, |stored| stored.span_in(state.text).start);
        Ok(&mut self.findings.push_mut((offset, finding)).1)
    }

    /// Has the last finding list what depends on `instance`, once the stage has ended.
    pub fn note_removal(&mut self, instance: &MappedInstance) {
        self.removed.push((instance.origin.as_dependency(), self.findings.len() - 1));
    }

    pub fn note_departure(&mut self, instance: &MappedInstance) {
        let names = instance.objects.iter().flat_map(|object| dependencies(object.stored));
        self.departed.entry(instance.origin.as_dependency()).or_default().extend(names);
    }

    /// The error for an address that matches nothing.
    pub fn miss(&self, text: &str) -> Miss {
        let addresses = Vec::from_iter(self.map.iter().map(|(address, _)| address.to_string()));
        let hint = if text.contains('[')
            && !text.contains('"')
            && AnyAddress::parse(text).is_err()
            && !text.contains('*')
        {
            "; put it in single quotes, so that the shell keeps its double quotes".into()
        } else if has_quoted_wildcard(text) {
            // The nearest address would be a sibling, which is another object.
            "; a * or ? between quotes is part of the key, and no wildcard".into()
        } else {
            suggestion(text, addresses.iter().map(String::as_str))
        };
        let error = self.secrets.mask_keys(&format!("{text} matches no resource"));
        Miss { hint: self.secrets.mask_keys(&hint), ..Miss::new(text, error) }
    }

    /// The resources that still depend on each of `names`.
    fn dependents(&self, names: HashSet<&String>) -> HashMap<String, BTreeSet<String>> {
        let mut dependents = HashMap::<_, BTreeSet<_>>::new();
        if names.is_empty() {
            return dependents;
        }
        for (address, instance) in self.map.iter() {
            let needed = instance.objects.iter().flat_map(|object| dependencies(object.stored));
            for name in needed.filter(|name| names.contains(name)) {
                dependents.entry(name).or_default().insert(address.resource.to_string());
            }
        }
        dependents
    }

    fn crossing_dependencies(&self, dependents: &HashMap<String, BTreeSet<String>>) -> Option<String> {
        let staying = LazyCell::new(|| {
            HashSet::<_>::from_iter(self.map.iter().map(|(_, instance)| instance.origin.as_dependency()))
        });
        let mut crossing = Vec::new();
        for (name, needed) in &self.departed {
            for needed in needed.iter().filter(|needed| staying.contains(*needed)) {
                crossing.push(format!("{name} (moves) on {needed} (stays)"));
            }
            for dependent in dependents.get(name).into_iter().flatten() {
                crossing.push(format!("{dependent} (stays) on {name} (moves)"));
            }
        }
        (!crossing.is_empty()).then(|| {
            format!(
                "these dependencies would cross between the states, where Terraform no longer orders them: \
                 {}",
                some_of(crossing)
            )
        })
    }

    /// Adds its findings to `proposal`, and gives the edits.
    pub fn finish(mut self, proposal: &mut Proposal) -> Result<Draft> {
        let dependents =
            self.dependents(self.removed.iter().map(|(name, _)| name).chain(self.departed.keys()).collect());
        for (name, number) in &self.removed {
            if let Some(dependents) = dependents.get(name) {
                self.findings[*number].1.next +=
                    &self.secrets.mask_keys(&format!(" These depend on {name}: {}.", some_of(dependents)));
            }
        }
        self.warnings.extend(self.crossing_dependencies(&dependents));
        self.warnings.extend(only_copy_warning(&self.lost_secrets));
        if !self.unknown_types.is_empty() {
            let remedy = if self.unknown_types.contains("terraform_data") {
                "Terraform's own provider cannot be asked. A `moved` block converts a null_resource, with Terraform 1.9 or later"
            } else {
                "A working directory in which that provider is installed has the schema, and so has --schema-json"
            };
            let reason = format!(
                "no schema tells whether the attributes and their schema version fit {}, so the provider may not be able \
                 to read the result. {remedy}",
                some_of(&self.unknown_types)
            );
            proposal.objections.push(Objection::new(ObjectionKind::NoSchema, reason));
        }

        // In the order of the text, since lines are counted on from the one before.
        let (lines, mut by_offset) = (Lines::new(self.map.state.text), Vec::from_iter(&mut self.findings));
        by_offset.sort_by_key(|(offset, _)| *offset);
        for (offset, finding) in by_offset {
            finding.line = lines.of(*offset);
        }
        let state = self.map.state;
        let (mut draft, report) = self.map.into_draft()?;
        draft.set_outputs(state, self.outputs)?;
        if report.has_new_cycle {
            self.warnings.push(
                "resources that become one now depend on each other in a cycle, which stops a destroy. \
                 `tfstate-fix plan` will offer to break it"
                    .into(),
            );
        }
        for (_, mut finding) in self.findings {
            if !report.dependents.is_empty()
                && matches!(finding.intent, Some(Intent::Move { state: None, .. } | Intent::Arrive { .. }))
            {
                finding.next = format!(
                    "The stored dependencies of {} follow. {}",
                    count(report.dependents.len(), "resource"),
                    finding.next
                );
            }
            proposal.add(finding)?;
        }
        proposal.warnings = distinct(proposal.warnings.drain(..).chain(self.warnings));
        proposal.blocks.append(&mut self.blocks);
        Ok(draft)
    }
}

/// The change of one of Terraform's own fields, for a finding about the instance at `address`.
pub fn field_change(address: &InstanceAddress, name: &str, old: &str, new: Option<&str>) -> Change {
    Change::of_structure(address.clone(), Path::field(name), old, new).in_own_instance()
}

/// The resources that an object depends on. Terraform 0.11 names them from their module, and beside the objects.
pub fn dependencies(stored: Instance) -> Vec<String> {
    let resource = stored.resource;
    if !resource.is_legacy {
        return stored.dependencies().map(|(_, name)| without_keys(&name)).collect();
    }
    let listed =
        resource.node().members().and_then(|members| members.get("depends_on")?.decode::<Vec<String>>().ok());
    let in_module = |name: String| {
        let words = name.split('.').take(if name.starts_with("data.") { 3 } else { 2 });
        Vec::from_iter([&*resource.module].into_iter().filter(|module| !module.is_empty()).chain(words))
            .join(".")
    };
    listed.into_iter().flatten().map(in_module).collect()
}
