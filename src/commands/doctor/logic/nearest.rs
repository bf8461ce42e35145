//! The created object that is most like a destroyed one, where none has all its values.

use std::collections::HashMap;

use crate::evidence::{Kinship, Likeness, PlanJson, ResourceChange, agrees};
use crate::state::State;

/// The most pairs that are compared. A plan with more is no rename.
const MOST_PAIRS: usize = 40_000;

/// An object that the plan destroys, and the one that it most nearly creates again.
pub struct NearMatch<'p> {
    pub old: &'p ResourceChange,
    pub new: &'p ResourceChange,
    /// The attributes in which the two differ.
    pub differing: Vec<String>,
    /// Whether the two share more than settings, or the same resources refer to them.
    pub is_telling: bool,
}

/// How near two objects are, with the nearer one first: the number of differing values, and whether their kin differs.
type Distance = (usize, bool);

/// The matches that are nearer than any other of either object. The names in the addresses play no part.
pub fn near_matches<'p>(plan: &'p PlanJson, state: &State) -> Vec<NearMatch<'p>> {
    let gone =
        Vec::from_iter(plan.changes.iter().filter(|each| each.may_have_left() && !each.change.replaces()));
    let new =
        Vec::from_iter(plan.changes.iter().filter(|each| each.may_have_arrived() && each.is_creation()));
    if gone.is_empty() || new.is_empty() || gone.len() * new.len() > MOST_PAIRS {
        return Vec::new();
    }
    let (likeness, kinship) = (Likeness::of(plan), Kinship::of(plan, state));
    let (old_kin, mut pairs) =
        (Vec::from_iter(gone.iter().map(|old| kinship.kin(old))), Vec::<(Distance, NearMatch)>::new());
    for new in new {
        let (values, kin) = (new.change.planned(), kinship.kin(new));
        for (old, old_kin) in gone.iter().zip(&old_kin).filter(|(old, _)| old.type_name() == new.type_name())
        {
            let before = &old.change.before;
            let differing = values
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, value)| !agrees(value, &before[name]));
            let differing = Vec::from_iter(differing.map(|(name, _)| name.clone()));
            // The keys of one resource have the same dependants, whichever objects they stand for.
            let [from, to] = [old, new].map(|each| each.address.instance.resource.in_configuration());
            let has_same_kin = from != to && kin.has_dependants() && kin == *old_kin;
            let is_telling = has_same_kin || likeness.is_evidence(old, new);
            pairs.push(((differing.len(), !has_same_kin), NearMatch { old, new, differing, is_telling }));
        }
    }
    // The least distance at each address, and how many pairs have it.
    let mut least = HashMap::new();
    for (distance, NearMatch { old, new, .. }) in &pairs {
        for address in [&old.address, &new.address] {
            let (known, number) = least.entry(address).or_insert((*distance, 0));
            *number = if distance < known { 1 } else { *number + usize::from(distance == known) };
            *known = (*known).min(*distance);
        }
    }
    let is_nearest = |(distance, NearMatch { old, new, .. }): &(Distance, NearMatch)| {
        distance.0 > 0 && [old, new].iter().all(|each| least[&each.address] == (*distance, 1))
    };
    pairs.into_iter().filter(is_nearest).map(|(_, near)| near).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The matches, where each object is a name with its values, and `user` refers to `t.b` as it did to `t.a`.
    fn matches(gone: &[(&str, Value)], new: &[(&str, Value)], has_user: bool) -> Vec<String> {
        let change = |action: &str, side: &str, (name, values): &(&str, Value)| json!({"address": format!("t.{name}"), "change": {"actions": [action], side: values}});
        let changes = gone.iter().map(|each| change("delete", "before", each));
        let changes = changes.chain(new.iter().map(|each| change("create", "after", each)));
        let changes =
            Value::from_iter(changes.chain(has_user.then(|| change("no-op", "after", &("user", json!({}))))));
        let user = json!({"address": "t.user", "expressions": {"x": {"references": ["t.b.id", "t.b"]}}});
        let plan =
            json!({"resource_changes": changes, "configuration": {"root_module": {"resources": [user]}}});
        let plan = PlanJson::parse(plan.to_string().as_bytes()).unwrap();
        let user =
            json!({"mode": "managed", "type": "t", "name": "user", "instances": [{"dependencies": ["t.a"]}]});
        let old = json!({"mode": "managed", "type": "t", "name": "a", "instances": [{"attributes": {}}]});
        let text =
            json!({"version": 4, "resources": if has_user { vec![old, user] } else { vec![] }}).to_string();
        let shown = |near: NearMatch| {
            format!("{} {} {:?} {}", near.old.address, near.new.address, near.differing, near.is_telling)
        };
        near_matches(&plan, &State::parse(&text).unwrap()).into_iter().map(shown).collect()
    }

    #[test]
    fn values_decide_and_names_do_not() {
        let of = |name: &str, size: u8| json!({"name": name, "size": size});
        let found = matches(&[("web", of("x", 1))], &[("web2", of("y", 2)), ("z", of("x", 2))], false);
        assert_eq!(found, [r#"t.web t.z ["size"] true"#]);
        assert_eq!(
            matches(&[("web", of("x", 1))], &[("web2", of("y", 1))], false),
            [r#"t.web t.web2 ["name"] false"#]
        );
        assert!(matches(&[("a", of("x", 1))], &[("b", of("x", 1)), ("c", of("x", 2))], false).is_empty());
    }

    #[test]
    fn twins_are_told_apart_only_by_their_dependants() {
        let (gone, new) = (
            [("a", json!({"size": 1})), ("c", json!({"size": 1}))],
            [("b", json!({"size": 2})), ("d", json!({"size": 2}))],
        );
        assert!(matches(&gone, &new, false).is_empty());
        assert_eq!(matches(&gone, &new, true), [r#"t.a t.b ["size"] true"#]);
    }
}
