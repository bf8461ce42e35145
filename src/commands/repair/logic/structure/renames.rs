//! Objects that a plan destroys at one address and creates, with the same values, at another.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use serde_json::json;

use crate::address::{InstanceAddress, Key};
use crate::commands::refactor::moved_block;
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::scope::PathScope;
use crate::evidence::{Kinship, Likeness, PlanJson, ResourceChange, alike};
use crate::migration::{Migration, Repair};
use crate::model::Intent;
use crate::redact::{Change, KnownSecrets};
use crate::state::{Draft, ResourceMap, SelfCheck, State};

/// An old and a new address.
type Move = (InstanceAddress, InstanceAddress);

/// One object that may have been renamed.
struct Case {
    from: InstanceAddress,
    /// The ways to follow it. Each is one move or, for a shifted `count`, several at once.
    choices: Vec<Vec<Move>>,
    /// Whether the object has one match, which matches no other object.
    is_unique: bool,
    /// Whether the match rests on more than settings, and the plan does not merely change every instance of a resource.
    is_telling: bool,
    /// The address at which a shift still leaves an object to create or to destroy.
    spare: Option<InstanceAddress>,
}

/// The matches of each object that a plan destroys.
struct Matches<'p> {
    /// Each destroyed object with its matches, by its address.
    of: BTreeMap<&'p InstanceAddress, (&'p ResourceChange, Vec<&'p ResourceChange>)>,
    /// How many old objects match each new address.
    rivals: HashMap<&'p InstanceAddress, usize>,
    likeness: Likeness<'p>,
}

impl<'p> Matches<'p> {
    fn of(plan: &'p PlanJson) -> Self {
        let gone = Vec::from_iter(plan.changes.iter().filter(|planned| planned.may_have_left()));
        let new = Vec::from_iter(plan.changes.iter().filter(|planned| planned.may_have_arrived()));
        let mut matches =
            Matches { of: BTreeMap::new(), rivals: HashMap::new(), likeness: Likeness::of(plan) };
        let pairs =
            Vec::from_iter(alike(&gone, &new).into_iter().map(|(old, other)| (gone[old], new[other])));
        // An object that matches its own address is replaced for a value that is not known yet. It has not shifted.
        let staying = pairs.iter().filter(|(old, new)| old.address == new.address);
        let staying = HashSet::<_>::from_iter(staying.map(|(old, _)| &old.address));
        let is_staying = |planned: &ResourceChange| staying.contains(&planned.address);
        for &(old, new) in pairs.iter().filter(|(old, new)| !is_staying(old) && !is_staying(new)) {
            let (from, to) = (&old.address.instance, &new.address.instance);
            // Only the positions of a `count` shift. Elsewhere, a replacement that looks like its neighbour is a change.
            let is_shift = old.change.replaces() || new.change.replaces();
            let is_in_one_count = from.resource == to.resource
                && matches!((&from.key, &to.key), (Key::Index(_), Key::Index(_)));
            if !is_shift || is_in_one_count {
                matches.of.entry(from).or_insert((old, Vec::new())).1.push(new);
                *matches.rivals.entry(to).or_default() += 1;
            }
        }
        matches
    }

    /// Narrows the matches of equal objects, but only if their kin pairs off every one of them.
    fn tell_twins_apart(&mut self, plan: &'p PlanJson, state: &State) {
        const MOST_TWINS: usize = 50;
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (old, candidates) in self.of.values().filter(|(_, all)| (2..=MOST_TWINS).contains(&all.len())) {
            groups
                .entry(Vec::from_iter(candidates.iter().map(|new| &new.address.instance)))
                .or_default()
                .push(*old);
        }
        let kinship = LazyCell::new(|| Kinship::of(plan, state));
        for (addresses, olds) in groups {
            let news = self.of[&olds[0].address.instance].1.clone();
            if olds.len() != news.len()
                || addresses.iter().any(|to| self.rivals[to] != olds.len())
                || olds.iter().chain(&news).any(|each| each.change.replaces())
            {
                continue;
            }
            let mut by_kin = HashMap::<_, _>::from_iter(news.iter().map(|new| (kinship.kin(new), *new)));
            let pairs = olds.iter().map(|old| Some((*old, by_kin.remove(&kinship.kin(old))?)));
            for (old, new) in Option::<Vec<_>>::from_iter(pairs).unwrap_or_default() {
                self.of.insert(&old.address.instance, (old, vec![new]));
                self.rivals.insert(&new.address.instance, 1);
            }
        }
    }

    /// The match of an object, if that is unique both ways.
    fn only(&self, from: &InstanceAddress) -> Option<&'p ResourceChange> {
        match self.of.get(from)?.1[..] {
            [only] if self.rivals[&only.address.instance] == 1 => Some(only),
            _ => None,
        }
    }

    /// The unique matches from `first` on, each to the address that the next one leaves.
    fn chain(&self, first: &'p ResourceChange, taken: &mut HashSet<&'p InstanceAddress>) -> Case {
        let (start, mut last, mut moves) = (&first.address.instance, first, Vec::new());
        let mut is_telling = true;
        while let Some(next) = self.only(&last.address.instance)
            && taken.insert(&last.address.instance)
        {
            moves.push((last.address.instance.clone(), next.address.instance.clone()));
            is_telling &= self.likeness.is_evidence(last, next);
            last = next;
        }
        let (is_circle, is_occupied) = (last.address.instance == *start, last.change.replaces());
        if is_occupied && !is_circle {
            // The object that no longer has an address goes where the plan will destroy it.
            moves.push((last.address.instance.clone(), start.clone()));
        }
        Case {
            from: start.clone(),
            choices: vec![moves],
            is_unique: true,
            is_telling: is_telling && !(is_occupied && first.change.replaces()),
            spare: (!is_circle && (is_occupied || first.change.replaces())).then(|| start.clone()),
        }
    }

    fn cases(&self) -> Vec<Case> {
        let filled = HashSet::<_>::from_iter(
            self.of.keys().filter_map(|from| self.only(from)).map(|new| &new.address.instance),
        );
        let mut sources = Vec::from_iter(self.of.iter());
        // A chain is followed from its start. What is left then lies on a circle.
        sources.sort_by_key(|(from, _)| filled.contains(*from));
        let (mut cases, mut taken) = (Vec::new(), HashSet::new());
        for (from, (old, candidates)) in sources {
            if taken.contains(from) {
                continue;
            }
            if self.only(from).is_some() {
                cases.push(self.chain(old, &mut taken));
            } else if !old.change.replaces() {
                let free = candidates.iter().filter(|new| !new.change.replaces());
                let choices = free.map(|new| vec![((*from).clone(), new.address.instance.clone())]).collect();
                let from = (*from).clone();
                cases.push(Case { from, choices, is_unique: false, is_telling: true, spare: None });
            }
        }
        cases
    }
}

/// Another resource whose `count` grows or shrinks at the same index, while its other instances stay as they are. After a
/// shift, those would belong to other objects than before.
fn parallel_to(plan: &PlanJson, shifted: &InstanceAddress) -> Option<String> {
    let is_resized = |planned: &&ResourceChange| {
        matches!(planned.address.instance.key, Key::Index(_))
            && !planned.change.replaces()
            && (planned.change.does("create") || planned.change.does("delete"))
    };
    let ends = Vec::from_iter(plan.of_resource(&shifted.resource).filter(is_resized));
    let is_parallel = |other: &&ResourceChange| {
        let InstanceAddress { resource, key } = &other.address.instance;
        let mut staying = plan.of_resource(resource).filter(|planned| !is_resized(planned)).peekable();
        *resource != shifted.resource
            && ends
                .iter()
                .any(|end| end.address.instance.key == *key && end.change.actions == other.change.actions)
            && staying.peek().is_some()
            && staying.all(|planned| planned.change.does("no-op"))
    };
    let other = plan.changes.iter().filter(is_resized).find(is_parallel)?;
    Some(other.address.instance.resource.in_configuration())
}

fn label(moves: &[Move], secrets: &KnownSecrets) -> String {
    secrets.mask_keys(&format!("{} -> {}", moves[0].0, moves[0].1))
}

fn fix_for(place: &PathScope, repair: &Repair, case: &Case, map: &ResourceMap) -> Result<ProposedFix> {
    let (secrets, Repair::Set(expr)) = (&place.scope.draft.secrets(), repair) else {
        return Ok(ProposedFix::default());
    };
    let chosen = match place.value(expr)? {
        Ok(chosen) => chosen,
        Err(open) => {
            let change = Change::of_address(Some(&case.from), None, secrets);
            return Ok(ProposedFix::awaiting(open, change.awaited()));
        }
    };
    let named = Vec::from_iter(case.choices.iter().filter(|moves| chosen == label(moves, secrets)));
    let moves = named.first().ok_or_else(|| expr.failure("one of `it.choices` is required"))?;
    let changes = moves.iter().map(|(from, to)| Change::of_address(Some(from), Some(to), secrets)).collect();
    let mut fix = ProposedFix { changes, ..ProposedFix::default() };
    if let ([(from, to)], None) = (&moves[..], &case.spare) {
        fix.obstacle = map.get(from).and_then(|instance| map.obstacle(to, instance));
        fix.block = Some(moved_block(from, to)).filter(|block| secrets.mask_keys(block) == *block);
        fix.intent = Some(Intent::Move { to: to.clone(), state: None });
    } else {
        let leaving = HashSet::<_>::from_iter(moves.iter().map(|(from, _)| from));
        let is_stale =
            moves.iter().any(|(from, to)| !map.has(from) || (map.has(to) && !leaving.contains(to)));
        fix.obstacle = is_stale.then(|| "the state has changed since the plan".into());
        fix.intent = Some(Intent::Shift { moves: moves.to_vec(), spare: case.spare.clone() });
    }
    if named.len() > 1 {
        fix.obstacle = Some("the choices differ only in secret keys; use `tfstate-fix mv`".into());
    }
    Ok(fix)
}

impl MigrationRunner<'_> {
    pub(super) fn follow_renames(&mut self, migration: &Migration) -> Result<Draft> {
        let Some(plan) = self.context.evidence.plan.as_deref() else { return Ok(Draft::default()) };
        let mut matches = Matches::of(plan);
        // A pair that the user has chosen must be judged, and not be replaced by another.
        if migration
            .variables
            .iter()
            .all(|variable| self.reviewer.inputs().choices(&variable.name).is_empty())
        {
            matches.tell_twins_apart(plan, self.state);
        }
        if matches.of.is_empty() {
            return Ok(Draft::default());
        }
        let renamed = HashSet::<_>::from_iter(matches.of.keys().map(|from| from.resource.in_configuration()));
        let mut map = ResourceMap::of(self.state);
        for mut case in matches.cases() {
            let current = map.get(&case.from).and_then(|instance| instance.current());
            let Some(stored) = current.map(|object| object.stored) else { continue };
            case.choices.retain(|moves| case.is_unique || !map.has(&moves[0].1));
            if !self.takes(migration, stored) || case.choices.is_empty() {
                continue;
            }
            let is_shift = case.spare.is_some() || case.choices[0].len() > 1;
            let parallel = if is_shift { parallel_to(plan, &case.from) } else { None };
            let it = json!({
                "choices": Vec::from_iter(case.choices.iter().map(|moves| label(moves, &self.secrets()))),
                "is_unique": case.is_unique, "is_telling": case.is_telling && parallel.is_none(),
                "is_shift": is_shift, "parallel": parallel,
                "parent": stored.dependencies().map(|(_, name)| name).find(|name| renamed.contains(&**name)),
            });
            let fixes = self
                .choose_case(migration, (stored, it), |place, repair| fix_for(place, repair, &case, &map))?;
            for intent in fixes.iter().filter_map(|fix| fix.intent.as_ref()) {
                // All are taken out before any is put back.
                let taken =
                    intent.moves(&case.from).into_iter().map(|(from, to)| Some((to, map.remove(from)?)));
                let taken: Option<Vec<_>> = taken.collect();
                for (to, instance) in taken.context(SelfCheck("an instance is moved twice"))? {
                    map.insert(to.clone(), instance)?;
                }
            }
        }
        Ok(map.into_draft()?.0)
    }
}
