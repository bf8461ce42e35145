//! Whether two entries of states stand for the same real object.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Instance, State};
use crate::json::{Node, equal};

/// The texts that providers store in place of an id. Every `random_shuffle` has "-".
const PLACEHOLDERS: [&str; 4] = ["", "-", "id-attribute-not-set", "placeholder"];
/// The attributes that say where an id counts. Two namespaces can each have a Helm release named `redis`.
const SCOPES: [&str; 8] =
    ["arn", "account_id", "subscription_id", "project", "region", "zone", "cluster", "namespace"];
/// The attributes that tie an id to one account, or that a server gives to only one object.
const ANCHORS: [&str; 11] = [
    "account_id",
    "subscription_id",
    "self_link",
    "node_id",
    "uuid",
    "guid",
    "unique_id",
    "created_at",
    "create_time",
    "creation_time",
    "creation_timestamp",
];
/// The attributes that name the one parent of an object, whose own id then has the parent's in it.
const PARENTS: [&str; 2] = ["zone_id", "route_table_id"];
/// The types whose id is that of another object, for which each side or account may have an entry of its own.
const WITH_BORROWED_ID: [&str; 2] = ["aws_ebs_default_kms_key", "aws_vpc_peering_connection_options"];
/// The length from which two generated passwords are not equal by chance.
const SHORTEST_DRAWN: usize = 12;

/// A short stand-in for a value that may be a secret. It holds within one run.
pub fn digest_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The answer to whether two entries are one real object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sameness {
    Same,
    Different,
    /// The entries do not tell, so the user has to.
    Unknown,
}

/// Where the two entries of a comparison come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    /// Two versions of one state, in which an equal address is evidence too.
    OneState,
    TwoStates,
}

/// The value that tells an object from others of its type. Every `random_password` has the id "none".
pub fn identifier<T: AsRef<str>>(attribute: impl Fn(&str) -> Option<T>) -> Option<T> {
    attribute("id").filter(|id| id.as_ref() != "none").or_else(|| attribute("result"))
}

impl<'a> Instance<'a> {
    /// The id of the entry's real object, in the one spelling in which ids are compared. It may be a secret.
    pub fn real_id(self) -> Option<Cow<'a, str>> {
        let id = identifier(|name| self.text_attribute(name))?;
        if self.resource.is_data || PLACEHOLDERS.contains(&&*id) {
            return None;
        }
        // Azure does not keep the letter case of its ids.
        Some(if is_azure_id(&id) { id.to_ascii_lowercase().into() } else { id })
    }

    /// The digest of the entry's type and id. Entries with ids can be one object only if they agree in it.
    pub fn id_digest(self) -> Option<u64> {
        Some(digest_of((self.main_type(), self.real_id()?)))
    }

    /// The same with what says where that id counts, for a search among states that have nothing to do with each other.
    ///
    /// `None` if nothing says so: one configuration makes equal entries in each account and on each server.
    pub fn object_digest(self) -> Option<u64> {
        let id = self.real_id()?;
        let kind = self.main_type();
        // An id that is the entry's own result, as that of a `random_uuid` is, stands for nothing outside the state.
        let is_own_result =
            self.text_attribute("result").is_some_and(|result| Some(result) == self.text_attribute("id"));
        if is_own_result || WITH_BORROWED_ID.contains(&&*kind) {
            return None;
        }
        let digest = |anchors: &[(&str, Cow<str>)]| Some(digest_of((&kind, &id, anchors)));
        let is_password =
            || id.len() >= SHORTEST_DRAWN && self.text_attribute("id").is_some_and(|id| id == "none");
        if is_unique_anywhere(&id) || is_password() {
            return digest(&[]);
        }
        let attributes = self.attributes()?.members()?;
        let text = |name| Some((name, attributes.string(name).filter(|text| !text.is_empty())?));
        if let Some(arn) = text("arn") {
            return digest(&[arn]);
        }
        if self.has_global_id() {
            return digest(&[]);
        }
        let uid =
            attributes.get("metadata").and_then(|list| list.elements()?.first()?.member("uid").string());
        let account = self.member("identity").and_then(|identity| identity.member("account_id").string());
        let nested =
            [("uid", uid), ("identity", account)].into_iter().filter_map(|(name, text)| Some((name, text?)));
        let mut anchors = Vec::from_iter(ANCHORS.into_iter().filter_map(text).chain(nested));
        // Only Google gives the name of a project to one customer alone.
        if kind.starts_with("google_") {
            anchors.extend(text("project"));
        }
        // An account can have such an object in each region, and its number in the id does not say in which.
        if text("region").is_none() {
            anchors.retain(|(name, value)| {
                *name != "account_id" || !(kind.starts_with("aws_") || id.contains(&**value))
            });
        }
        if anchors.is_empty() { None } else { digest(&anchors) }
    }

    /// The entry's type, by its main name. Each `aws_alb` type is another name for an `aws_lb` type.
    fn main_type(self) -> Cow<'a, str> {
        let name: &str = &self.resource.type_name;
        name.strip_prefix("aws_alb").map_or(name.into(), |rest| format!("aws_lb{rest}").into())
    }

    /// Whether the entry's id has a name in it that all accounts share: that of its S3 bucket, or the id of its parent.
    fn has_global_id(self) -> bool {
        let Some(id) = self.real_id() else { return false };
        let mut parents = PARENTS.into_iter().filter_map(|name| self.text_attribute(name));
        parents.any(|parent| {
            id.contains(&*parent) && (is_unique_anywhere(&parent) || is_hosted_zone_id(&parent))
        }) || (self.resource.type_name.starts_with("aws_s3_bucket")
            && self.text_attribute("bucket") == Some(id))
    }

    /// The entry's attributes, whether they are nested or flat.
    pub fn attributes(self) -> Option<Node<'a>> {
        self.member("attributes").or(self.member("attributes_flat"))
    }

    /// Whether two entries have the same attributes, in any layout.
    pub fn has_attributes_of(self, other: Instance) -> bool {
        let Some((ours, theirs)) = self.attributes().zip(other.attributes()) else {
            return self.attributes().is_none() && other.attributes().is_none();
        };
        let decoded = || ours.decode::<Value>().ok().zip(theirs.decode::<Value>().ok());
        ours.text() == theirs.text() || decoded().is_some_and(|(ours, theirs)| equal(&ours, &theirs, false))
    }

    /// The provider configuration that manages the entry, as the state spells it.
    fn provider_config(self) -> Option<Cow<'a, str>> {
        let of_instance = self.member("provider").and_then(Node::string);
        of_instance.or(self.resource.provider_spelling.as_deref().map(Cow::from))
    }
}

/// Whether `a` and `b` stand for one real object. A data source stands for none.
pub fn sameness(a: Instance, b: Instance, within: Within) -> Sameness {
    let is_across = within == Within::TwoStates;
    let has_same_type =
        a.resource.type_name == b.resource.type_name || (is_across && a.main_type() == b.main_type());
    if a.resource.is_data || b.resource.is_data || !has_same_type {
        return Sameness::Different;
    }
    let (ids, identities) = (a.real_id().zip(b.real_id()), compare_identities(a, b));
    match (&ids, identities) {
        (Some((id, other)), _) if id == other && is_unique_anywhere(id) => {
            // The id may be that of something shared, which each account accepts for itself.
            return if is_across && name_other_accounts(a, b) { Sameness::Unknown } else { Sameness::Same };
        }
        (_, Some(false)) => return Sameness::Different,
        (Some((a, b)), None) if a != b => return Sameness::Different,
        _ => {}
    }
    let has_same_address = within == Within::OneState && a.address() == b.address();
    // Another configuration of a provider may lead to another account, region or cluster.
    let has_same_provider = has_same_address || a.provider_config() == b.provider_config();
    if has_same_provider && a.has_attributes_of(b) {
        return Sameness::Same;
    }
    if ids.is_none() && identities.is_none() {
        return Sameness::Unknown;
    }
    let scopes = Vec::from_iter(SCOPES.into_iter().filter_map(|name| {
        let [a, b] = [a, b].map(|entry| entry.text_attribute(name).filter(|value| !value.is_empty()));
        Some((name, a? == b?))
    }));
    if scopes.iter().any(|(_, is_equal)| !is_equal) {
        return Sameness::Different;
    }
    let has_same_origin = has_same_provider && within == Within::OneState;
    if has_same_address
        || (a.has_global_id() && b.has_global_id())
        || scopes.iter().any(|(name, _)| *name == "arn")
        || (has_same_origin && (identities.is_some() || !scopes.is_empty()))
    {
        Sameness::Same
    } else {
        Sameness::Unknown
    }
}

/// Whether two entries differ in an attribute that names an account, such as `receiver_account_id`.
fn name_other_accounts(a: Instance, b: Instance) -> bool {
    let Some(Value::Object(attributes)) = a.attributes().and_then(|all| all.decode().ok()) else {
        return false;
    };
    let accounts = attributes.iter().filter(|(name, _)| name.ends_with("account_id"));
    let mut pairs = accounts.filter_map(|(name, ours)| ours.as_str().zip(b.text_attribute(name)));
    pairs.any(|(ours, theirs)| !ours.is_empty() && !theirs.is_empty() && !ours.eq_ignore_ascii_case(&theirs))
}

/// Another entry of `state` that has the id of `entry`, and may be its object.
pub fn other_entry_of<'s>(entry: Instance, state: &'s State) -> Option<Instance<'s>> {
    let id = entry.real_id()?;
    let of_type = state.resources.iter().filter(|resource| resource.type_name == entry.resource.type_name);
    of_type.flat_map(|resource| resource.instances()).find(|other| {
        other.address() != entry.address()
            && other.real_id().as_ref() == Some(&id)
            && sameness(entry, *other, Within::OneState) != Sameness::Different
    })
}

/// Whether an object that was read under another id or key has what a server gives only to the `stored` one. The id
/// itself cannot tell that.
pub fn has_marks_of(read: &Value, stored: &Value) -> bool {
    let is_mark = |name: &str| {
        SCOPES.contains(&name)
            || ["uid", "uuid", "guid", "unique_id", "resource_guid", "resource_id", "principal_id"]
                .contains(&name)
            || ["create_date", "create_time", "created_at", "created_date", "created_time"].contains(&name)
            || ["creation_date", "creation_time", "creation_timestamp"].contains(&name)
    };
    let agree = |read: &Value, stored: &Value| {
        let mut marks = stored.as_object().into_iter().flatten().filter(|(name, _)| is_mark(name));
        marks.all(|(name, old)| match (old.as_str(), read[name].as_str()) {
            (Some(old), Some(new)) => old.is_empty() || old.eq_ignore_ascii_case(new),
            _ => true,
        })
    };
    agree(read, stored) && agree(&read["metadata"][0], &stored["metadata"][0])
}

/// Whether the resource identities of two entries agree. `None` unless both have one, under the same schema.
fn compare_identities(a: Instance, b: Instance) -> Option<bool> {
    let [first, second] = [a, b].map(|entry| entry.member("identity")?.decode::<Value>().ok());
    let [first_version, second_version] =
        [a, b].map(|entry| entry.member("identity_schema_version").map_or("0", Node::text));
    if first_version != second_version {
        return None;
    }
    let (first, second) = (first?, second?);
    let shared =
        first.as_object()?.iter().filter(|(name, value)| !value.is_null() && !second[name].is_null());
    shared.map(|(name, value)| *value == second[name]).reduce(|all, one| all && one)
}

/// Whether an id has the form that Route 53 gives to a zone.
fn is_hosted_zone_id(id: &str) -> bool {
    id.len() >= 12
        && id.starts_with('Z')
        && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn is_azure_id(id: &str) -> bool {
    id.get(..15).is_some_and(|start| start.eq_ignore_ascii_case("/subscriptions/"))
}

/// Whether an id has its scope in it, or was drawn at random, as a UUID or `vpc-0a1b2c3d4e5f67890` was.
fn is_unique_anywhere(id: &str) -> bool {
    let is_drawn = |text: &str, lengths: &[usize]| {
        lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    is_azure_id(id)
        || id.starts_with("arn:")
        || id.starts_with("projects/")
        || id.rsplit_once('-').is_some_and(|(_, end)| is_drawn(end, &[17]))
        || (id.len() == 36 && is_drawn(&id.replace('-', ""), &[32]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Sameness::{Different, Same, Unknown};
    use super::*;

    fn state(address: &str, instance: &Value) -> String {
        let words = Vec::from_iter(address.split('.'));
        let provider = format!(
            "provider[\"registry.terraform.io/hashicorp/p\"]{}",
            words.get(2).map_or("", |_| ".alias")
        );
        let instance = if instance.get("attributes").is_some() {
            instance.clone()
        } else {
            json!({"attributes": instance})
        };
        let resource = json!({"mode": "managed", "type": words[0], "name": words[1], "provider": provider, "instances": [instance]});
        json!({"version": 4, "resources": [resource]}).to_string()
    }

    #[test]
    fn a_search_among_states_takes_only_entries_that_say_where_their_id_counts() {
        let digest = |instance: Value| {
            State::parse(&state("google_t.a", &instance)).unwrap().resources[0]
                .representative()
                .object_digest()
        };
        for nowhere in [
            json!({"id": "admin:policy", "region": "r"}),
            json!({"id": "redis", "namespace": "n", "arn": ""}),
            json!({"id": "-", "arn": "a"}),
            json!({"id": "none", "result": "1234"}),
        ] {
            assert_eq!(digest(nowhere), None);
        }
        for (one, alike, other) in [
            (
                json!({"id": "x", "arn": "a"}),
                json!({"id": "x", "arn": "a", "uuid": "u"}),
                json!({"id": "x", "arn": "b"}),
            ),
            (
                json!({"id": "x", "project": "a"}),
                json!({"id": "x", "project": "a", "v": 1}),
                json!({"id": "x", "project": "b"}),
            ),
            (
                json!({"id": "x", "metadata": [{"uid": "a"}]}),
                json!({"id": "x", "metadata": [{"uid": "a", "v": 1}]}),
                json!({"id": "x", "metadata": [{"uid": "b"}]}),
            ),
            (
                json!({"id": "/subscriptions/s/X"}),
                json!({"id": "/subscriptions/s/x"}),
                json!({"id": "/subscriptions/t/x"}),
            ),
        ] {
            let [one, alike, other] = [one, alike, other].map(|instance| digest(instance).unwrap());
            assert!(one == alike && one != other);
        }
    }

    #[test]
    fn two_entries_are_one_object_only_on_evidence() {
        let with_identity =
            |name: &str, v: u8| json!({"attributes": {"v": v}, "identity": {"name": name, "region": null}});
        let vpc = "vpc-0a1b2c3d4e5f67890";
        // The answers are for versions of one state, and for two states.
        for (first, a, second, b, answers) in [
            ("t.a", json!({"id": "x"}), "t.b", json!({"id": "x"}), [Same, Same]),
            ("t.a", json!({"id": "x"}), "t.a", json!({"id": "y"}), [Different, Different]),
            ("bucket.a", json!({"id": "x"}), "policy.a", json!({"id": "x"}), [Different, Different]),
            ("t.a", json!({"id": "x", "v": 1}), "t.a", json!({"id": "x", "v": 2}), [Same, Unknown]),
            ("t.a", json!({"id": "x", "v": 1}), "t.b", json!({"id": "x", "v": 2}), [Unknown, Unknown]),
            ("t.a", json!({"id": "x"}), "t.b.alias", json!({"id": "x"}), [Unknown, Unknown]),
            ("t.a", json!({"id": vpc, "v": 1}), "t.b.alias", json!({"id": vpc, "v": 2}), [Same, Same]),
            (
                "t.a",
                json!({"id": "/subscriptions/s/X"}),
                "t.b",
                json!({"id": "/Subscriptions/s/x"}),
                [Same, Same],
            ),
            (
                "t.a",
                json!({"id": "x", "namespace": "m"}),
                "t.a",
                json!({"id": "x", "namespace": "n"}),
                [Different; 2],
            ),
            (
                "t.a",
                json!({"id": "x", "region": "r", "v": 1}),
                "t.b",
                json!({"id": "x", "region": "r"}),
                [Same, Unknown],
            ),
            (
                "t.a",
                json!({"id": "x", "arn": "a", "v": 1}),
                "t.b",
                json!({"id": "x", "arn": "a"}),
                [Same, Same],
            ),
            (
                "t.a",
                json!({"id": "none", "result": "p"}),
                "t.a",
                json!({"id": "none", "result": "q"}),
                [Different; 2],
            ),
            ("t.a", json!({"id": "-", "v": 1}), "t.a", json!({"id": "-", "v": 2}), [Unknown, Unknown]),
            ("t.a", with_identity("m", 1), "t.b", with_identity("m", 2), [Same, Unknown]),
            ("t.a", with_identity("m", 1), "t.a", with_identity("n", 1), [Different, Different]),
        ] {
            let texts = [state(first, &a), state(second, &b)];
            let states = texts.each_ref().map(|text| State::parse(text).unwrap());
            let [one, other] = states.each_ref().map(|state| state.resources[0].representative());
            for (x, y) in [(one, other), (other, one)] {
                let found = [Within::OneState, Within::TwoStates].map(|within| sameness(x, y, within));
                assert_eq!(found, answers, "{first} {a}, {second} {b}");
            }
        }
    }
}
