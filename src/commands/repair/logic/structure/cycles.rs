//! Cycles among the stored `dependencies`, with the edges that Terraform draws when it destroys.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::{HashMap, HashMapExt, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use serde_json::json;

use crate::base::by_halves;
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::{ProposedFix, dependency_changes};
use crate::commands::repair::logic::scope::PathScope;
use crate::evidence::InstanceEvidence;
use crate::json::Path;
use crate::migration::{Migration, Repair};
use crate::redact::Change;
use crate::state::{Draft, Instance, Resource, State};

/// An edge of the graph of dependencies, from the number of a resource to a node.
type Edge = (u32, u32);

/// The graph of dependencies. It has a node for each resource. After those comes one for each address that
/// `dependencies` can name, which leads to the resources at that address in every instance of their module.
struct Dependencies<'a> {
    resources: &'a [Resource<'a>],
    /// The name of each node, without instance keys. It is empty for most nodes on which nothing depends.
    names: Vec<String>,
    edges: Vec<Edge>,
}

/// The current objects of a managed resource. Deposed ones are destroyed in an order of their own.
fn current<'a>(resource: &'a Resource) -> impl Iterator<Item = Instance<'a>> {
    resource.instances().filter(|instance| !instance.resource.is_data && instance.deposed().is_none())
}

impl<'a> Dependencies<'a> {
    fn of(state: &'a State) -> Self {
        let resources = &state.resources[..];
        let mut calls = HashMap::new();
        for resource in resources {
            calls.entry(&resource.module).or_insert_with(|| resource.module_call());
        }
        // A resource on which nothing depends lies on no cycle, and most are like that.
        let needed = HashSet::from_iter(by_halves(resources, |half| {
            let mut lists = HashSet::default();
            let distinct = half
                .iter()
                .flat_map(current)
                .filter(|instance| lists.insert(instance.member("dependencies").map(|list| list.text())));
            distinct.flat_map(Instance::dependencies).map(|(_, name)| name.into_owned()).collect()
        }));
        let last_parts = HashSet::from_iter(needed.iter().filter_map(|name| name.rsplit('.').next()));
        let names = Vec::from_iter(resources.iter().map(|resource| {
            let may_be_needed =
                resource.name.rsplit('.').next().is_some_and(|last| last_parts.contains(last));
            if may_be_needed { resource.as_dependency() } else { String::new() }
        }));
        let nodes = Vec::from_iter(
            (0..)
                .zip(resources)
                .zip(&names)
                .filter(|(_, name)| !name.is_empty() && needed.contains(name.as_str())),
        );
        let (mut by_name, mut in_module, mut shared, mut edges) =
            (HashMap::new(), HashMap::new(), Vec::new(), Vec::new());
        for &((node, resource), name) in &nodes {
            let (target, _) = *by_name.entry(name.as_str()).or_insert_with(|| {
                shared.push(name.clone());
                ((resources.len() + shared.len() - 1) as u32, &calls[&resource.module])
            });
            edges.push((target, node));
            in_module.insert((&resource.module, target), node);
        }
        for ((node, resource), _) in nodes {
            // Within a module, an edge never leads to another instance of it.
            let target = |(_, name): (_, std::borrow::Cow<str>)| match by_name.get(&*name)? {
                (target, call) if **call == calls[&resource.module] => {
                    in_module.get(&(&resource.module, *target)).copied()
                }
                (target, _) => Some(*target),
            };
            let mut lists = Vec::from_iter(current(resource));
            lists.dedup_by_key(|instance| instance.member("dependencies").map(|list| list.text()));
            let targets =
                BTreeSet::from_iter(lists.into_iter().flat_map(Instance::dependencies).filter_map(target));
            edges.extend(targets.into_iter().map(|target| (node, target)));
        }
        drop(by_name);
        Dependencies { resources, names: names.into_iter().chain(shared).collect(), edges }
    }

    /// The edges that a user can drop, by their names.
    fn named(&self, edges: &[Edge]) -> BTreeMap<String, Vec<Edge>> {
        let mut named: BTreeMap<String, Vec<Edge>> = BTreeMap::new();
        for &(from, to) in edges.iter().filter(|(from, _)| (*from as usize) < self.resources.len()) {
            let name = format!("{},{}", self.names[from as usize], self.names[to as usize]);
            named.entry(name).or_default().push((from, to));
        }
        named
    }

    /// Each object from which one of `edges` starts, with the name that it has for the other end.
    fn dependents(&self, edges: &[Edge]) -> Vec<(Instance<'a>, &str)> {
        let of_edge = |&(from, to): &Edge| {
            let name = self.names[to as usize].as_str();
            let has_name = move |object: &Instance| object.dependencies().any(|(_, other)| other == name);
            current(&self.resources[from as usize]).filter(has_name).map(move |object| (object, name))
        };
        edges.iter().flat_map(of_edge).collect()
    }

    fn removal(&self, name: &str, edges: &[Edge]) -> ProposedFix {
        let dependents = self.dependents(edges).into_iter();
        let changes = dependents.flat_map(|(object, target)| dependency_changes(object, target, None));
        ProposedFix { outcome: Some(name.into()), ..ProposedFix::of_field("dependencies", changes.collect()) }
    }
}

/// The edges within each set of nodes that all reach each other, last set first. Every such edge lies on a cycle.
fn tangles(edges: &[Edge]) -> Vec<Vec<Edge>> {
    let graph = DiGraph::<(), ()>::from_edges(edges);
    let components = kosaraju_scc(&graph);
    let cyclic = components.iter().filter(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
    let first_of: HashMap<u32, _> = cyclic
        .flat_map(|nodes| {
            let first = nodes.iter().min();
            nodes.iter().map(move |node| (node.index() as u32, first))
        })
        .collect();
    let mut tangles: BTreeMap<_, Vec<Edge>> = BTreeMap::new();
    for &(from, to) in edges {
        if let Some(first) = first_of.get(&from).filter(|first| first_of.get(&to) == Some(first)) {
            tangles.entry(first).or_default().push((from, to));
        }
    }
    tangles.into_values().rev().collect()
}

impl MigrationRunner<'_> {
    /// Whether the evidence shows that a resource stays. A plan then takes its dependencies from the configuration.
    fn is_kept(&self, resource: &Resource) -> bool {
        let evidence = |instance| InstanceEvidence::new(self.context.evidence, instance);
        evidence(resource.representative()).declares_type(&resource.type_name) == true
            && !current(resource)
                .any(|instance| evidence(instance).change().is_some_and(|change| change.does("delete")))
    }

    pub(super) fn break_cycles(&mut self, migration: &Migration) -> Result<Draft> {
        let graph = Dependencies::of(self.state);
        let (mut open, mut chosen) = (tangles(&graph.edges), Vec::new());
        while let Some(mut tangle) = open.pop() {
            let named = graph.named(&tangle);
            let members = BTreeSet::from_iter(named.values().flatten().map(|(from, _)| *from as usize));
            let mut members = members.iter().map(|number| &graph.resources[*number]);
            let Some(first) = members.find(|member| self.takes_whole(migration, member)) else { continue };
            let lasting = tangle.iter().filter(|(from, _)| {
                !graph.resources.get(*from as usize).is_some_and(|from| self.is_kept(from))
            });
            let is_overridden = tangles(&Vec::from_iter(lasting.copied())).is_empty();
            let it = json!({"edges": Vec::from_iter(named.keys()), "is_overridden": is_overridden});
            let fix = |place: &PathScope, fix: &Repair| {
                let Repair::RemoveChosen(choice) = fix else { return Ok(ProposedFix::default()) };
                Ok(match place.value(choice)? {
                    Ok(chosen) => {
                        let edge = chosen.as_str().and_then(|name| named.get_key_value(name));
                        edge.map(|(name, edges)| graph.removal(name, edges))
                            .ok_or_else(|| choice.failure("one of `it.edges` is required"))?
                    }
                    Err(open) => {
                        let address = place.scope.draft.address.clone();
                        let change =
                            Change::of_structure(address, Path::field("dependencies"), "a cycle", None);
                        ProposedFix::awaiting(open, change.awaited())
                    }
                })
            };
            let found = self.choose_case(migration, (first.representative(), it), fix)?;
            // One edge less may leave smaller cycles.
            if let Some(dropped) = found.first().and_then(|fix| named.get(fix.outcome.as_ref()?)) {
                tangle.retain(|edge| !dropped.contains(edge));
                open.extend(tangles(&tangle));
                chosen.extend(graph.dependents(dropped));
            }
        }
        self.draft_of(&chosen, |map| {
            chosen.iter().try_for_each(|(object, name)| map.replace_dependency(*object, name, None))
        })
    }
}
