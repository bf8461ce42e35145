//! Holding what a patch does to the objects of a state against what its proposal declared.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use petgraph::unionfind::UnionFind;

use crate::address::{InstanceAddress, ObjectAddress, ResourceAddress};
use crate::model::{Finding, Intent, Proposal};
use crate::redact::{ChangeAction, ChangePath, Difference, DifferenceAction};
use crate::state::{Instance, Movements};

/// What a proposal says that it does at one address.
#[derive(Clone, Copy, Default)]
struct Allowance {
    removes: bool,
    /// Only a deposed object goes.
    removes_deposed: bool,
    adds: bool,
    moves: bool,
    taints: bool,
    /// Values change, which may be those that tell the object.
    edits: bool,
}

/// What happens at a set of addresses between which a proposal moves objects.
#[derive(Default)]
struct Account {
    allowed: Allowance,
    /// The addresses that objects leave, and those at which objects arrive, other than within the set.
    left: Vec<ObjectAddress>,
    arrived: Vec<ObjectAddress>,
    tainted: Vec<ObjectAddress>,
    untainted: usize,
}

/// All that a proposal has declared, and so has named in its preview.
#[derive(Default)]
struct Declared {
    numbers: HashMap<InstanceAddress, usize>,
    allowances: Vec<Allowance>,
    moves: Vec<[usize; 2]>,
    /// The resources that change their type as a whole, under the old type and the new one.
    retyped: HashSet<ResourceAddress>,
}

impl Declared {
    fn number(&mut self, address: &InstanceAddress) -> usize {
        *self.numbers.entry(address.clone().normalized()).or_insert_with(|| {
            self.allowances.push(Allowance::default());
            self.allowances.len() - 1
        })
    }

    fn at(&mut self, address: &InstanceAddress) -> &mut Allowance {
        let number = self.number(address);
        &mut self.allowances[number]
    }

    fn add_move(&mut self, from: &InstanceAddress, to: &InstanceAddress) {
        self.at(from).moves = true;
        let pair = [self.number(from), self.number(to)];
        self.moves.push(pair);
    }

    fn add_removal(&mut self, ObjectAddress { instance, deposed }: &ObjectAddress) {
        let allowance = self.at(instance);
        *if deposed.is_some() { &mut allowance.removes_deposed } else { &mut allowance.removes } = true;
    }

    fn add_finding(&mut self, finding: &Finding) {
        let (at, moves) = (&finding.address.instance, finding.moves());
        for (from, to) in &moves {
            self.add_move(from, to);
        }
        // One object that is split gives an entry for each of its parts.
        self.at(at).adds |= moves.iter().filter(|(from, _)| *from == at).nth(1).is_some();
        self.at(at).taints |= finding.intent == Some(Intent::Taint);
        for change in &finding.changes {
            let address = change.address.as_ref().unwrap_or(&finding.address);
            match (&change.path, change.action) {
                (ChangePath::Address, ChangeAction::Remove) => self.add_removal(address),
                (path, ChangeAction::Remove) if path.is_whole_object() && address.deposed.is_some() => {
                    self.add_removal(address)
                }
                (ChangePath::Address, ChangeAction::Add) => self.at(&address.instance).adds = true,
                (path, _) if *path == ChangePath::Address || path.is_whole_object() => {}
                (path, _) if path.is_field("status") => {
                    self.at(&address.instance).taints |= finding.intent.is_none()
                }
                (path, _) if path.is_field("type") => {
                    let resource = address.instance.clone().normalized().resource;
                    self.retyped.extend(change.after().as_str().map(|new| resource.with_type(new)));
                    self.retyped.insert(resource);
                }
                _ => self.at(&address.instance).edits = true,
            }
        }
    }

    fn add_difference(&mut self, difference: &Difference) {
        let Some(address) = &difference.address else { return };
        match difference.action {
            DifferenceAction::Add => self.at(&address.instance).adds = true,
            DifferenceAction::Remove => self.add_removal(address),
            DifferenceAction::Update => {
                self.at(&address.instance).edits |= difference.is_replaced;
                self.at(&address.instance).taints |= difference.is_tainted;
                if let Some(from) = &difference.moved_from {
                    self.add_move(&from.instance, &address.instance);
                }
            }
        }
    }
}

impl Account {
    fn allow(&mut self, more: Allowance) {
        let all = &mut self.allowed;
        all.removes |= more.removes;
        all.removes_deposed |= more.removes_deposed;
        all.adds |= more.adds;
        all.moves |= more.moves;
        all.taints |= more.taints;
        all.edits |= more.edits;
    }

    /// What happens that was not declared, if anything does.
    fn surprise(&self) -> Option<String> {
        let Account { allowed, left, arrived, tainted, untainted } = self;
        let may_leave = |address: &&ObjectAddress| {
            allowed.removes || (allowed.removes_deposed && address.deposed.is_some())
        };
        let left = Vec::from_iter(left.iter().filter(|address| !may_leave(address)));
        // An object that is moved or edited may look like another afterwards, so that only the numbers must agree.
        let may_change = allowed.moves || allowed.edits;
        let stay = if may_change { self.left.len().min(arrived.len()) } else { 0 };
        // In a state of version 2 or 3, the deposed objects after one that goes change their positions.
        let is_shifted = allowed.removes_deposed && arrived.iter().all(|address| address.deposed.is_some());
        if left.len() > stay {
            Some(format!("take the object at {} out of the state", left[0]))
        } else if arrived.len() > stay && !allowed.adds && !is_shifted {
            Some(format!("put an object at {}", arrived[0]))
        } else if tainted.len() > *untainted && !allowed.taints && !allowed.adds {
            Some(format!("taint {}", tainted[0]))
        } else {
            None
        }
    }
}

/// Fails unless `proposal` has declared each of `movements`.
pub fn check_declared(proposal: &Proposal, movements: &Movements) -> Result<()> {
    let mut declared = Declared::default();
    match &proposal.rewind {
        Some(rewind) => rewind.differences.iter().for_each(|difference| declared.add_difference(difference)),
        None => proposal.chosen().for_each(|finding| declared.add_finding(finding)),
    }
    let mut numbered = |entry: &Instance| {
        let address = entry.address();
        let is_retyped = declared.retyped.contains(&address.instance.clone().normalized().resource);
        (!is_retyped).then(|| (declared.number(&address.instance), address))
    };
    let gone = Vec::from_iter(movements.gone.iter().filter_map(&mut numbered));
    let added = Vec::from_iter(movements.added.iter().filter_map(&mut numbered));
    let kept =
        Vec::from_iter(movements.kept.iter().filter_map(|[a, b]| Some((numbered(a)?, numbered(b)?, [a, b]))));
    let mut sets = UnionFind::new(declared.allowances.len());
    for [from, to] in declared.moves {
        sets.union(from, to);
    }
    let (set_of, mut accounts) = (sets.into_labeling(), Vec::new());
    accounts.resize_with(set_of.len(), Account::default);
    for (number, allowance) in declared.allowances.into_iter().enumerate() {
        accounts[set_of[number]].allow(allowance);
    }
    for (number, address) in gone {
        accounts[set_of[number]].left.push(address);
    }
    for (number, address) in added {
        accounts[set_of[number]].arrived.push(address);
    }
    for ((from, old), (to, new), [before, after]) in kept {
        if set_of[from] != set_of[to] {
            accounts[set_of[from]].left.push(old);
            accounts[set_of[to]].arrived.push(new);
        } else if after.is_tainted() && !before.is_tainted() {
            accounts[set_of[to]].tainted.push(new);
        } else {
            accounts[set_of[to]].untainted += usize::from(before.is_tainted() && !after.is_tainted());
        }
    }
    if let Some(surprise) = accounts.iter().find_map(Account::surprise) {
        bail!(
            "the patch would {surprise}, which its preview does not say, so nothing was written. This is a fault in \
             tfstate-fix"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Operation;
    use crate::redact::{Change, KnownSecrets};
    use crate::state::State;

    /// `a=1 b=2!` has the objects 1 at `t.a` and 2 at `t.b`, which is tainted.
    fn state(objects: &str) -> String {
        let resource = |object: &str| {
            let (name, id) = object.split_once('=').unwrap();
            let mut instance = json!({"attributes": {"id": id.trim_end_matches('!')}});
            if id.ends_with('!') {
                instance["status"] = "tainted".into();
            }
            json!({"mode": "managed", "type": "t", "name": name, "instances": [instance]})
        };
        json!({"version": 4, "resources": Value::from_iter(objects.split_whitespace().map(resource))})
            .to_string()
    }

    fn finding(action: &str) -> Finding {
        let (secrets, words) = (KnownSecrets::default(), Vec::from_iter(action.split_whitespace()));
        let address = |number: usize| InstanceAddress::parse(&format!("t.{}", words[number])).unwrap();
        let (intent, change) = match words[0] {
            "rm" => (Intent::Remove, Some(Change::of_address(Some(&address(1)), None, &secrets))),
            "import" => (Intent::Keep, Some(Change::of_address(None, Some(&address(1)), &secrets))),
            "mv" => (Intent::Move { to: address(2), state: None }, None),
            _ => (Intent::Taint, None),
        };
        let plain = Finding::of_command(
            Operation::new("run", crate::model::OperationKind::Edit),
            String::new(),
            address(1).into(),
            &secrets,
        );
        Finding { intent: Some(intent), changes: Vec::from_iter(change), ..plain }
    }

    #[test]
    fn only_what_was_declared_passes() {
        for (actions, after, surprise) in [
            ("rm a", "b=2 c=3", None),
            ("rm a", "c=3", Some("take the object at t.b out")),
            ("mv a x", "x=1 b=2 c=3", None),
            ("mv a x", "b=2 c=3", Some("take the object at t.a out")),
            ("mv a x", "y=1 b=2 c=3", Some("take the object at t.a out")),
            ("mv a x", "a=1 x=1 b=2 c=3", Some("put an object at t.x")),
            ("mv a x", "x=1! b=2 c=3", Some("taint t.x")),
            ("mv a x, mv b a, mv x b", "a=2 b=1 c=3", None),
            ("mv a x, taint x, mv x y", "y=1! b=2 c=3", None),
            ("taint a", "a=1 b=2! c=3", Some("taint t.b")),
            ("taint a", "a=9! b=2 c=3", Some("take the object at t.a out")),
            ("taint a", "a=1! b=3 c=2", Some("take the object")),
            ("rm a, import x", "x=1 b=2 c=3", None),
            ("import x", "a=1 b=2 c=3 x=4 y=5", Some("put an object at t.y")),
        ] {
            let proposal =
                Proposal { findings: actions.split(',').map(finding).collect(), ..Proposal::default() };
            let texts = [state("a=1 b=2 c=3"), state(after)];
            let [old, new] = texts.each_ref().map(|text| State::parse(text).unwrap());
            let error = check_declared(&proposal, &Movements::between(Some(&old), &new))
                .err()
                .map(|error| error.to_string());
            assert_eq!(error.is_some(), surprise.is_some(), "{actions} gives {after}: {error:?}");
            assert!(error.iter().zip(surprise).all(|(error, words)| error.contains(words)), "{error:?}");
        }
    }
}
