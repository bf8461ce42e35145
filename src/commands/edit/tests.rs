//! `set`, `unset` and `edit`, on states in memory.

use serde_json::{Value, json};

use super::logic::sheet;
use super::{EditorProposer, lacks_value};
use crate::backend::MemoryBackend;
use crate::commands::proposer_of;
use crate::commands::testing::{Team, errors, request};
use crate::redact::MASK;
use crate::run::Goal;

#[test]
fn a_value_takes_the_type_that_is_there_unless_it_is_json() {
    for (line, name, value) in [
        ("set t.a size 2", "size", json!(2)),
        ("set t.a password 2", "password", json!("2")),
        ("set t.a size [2] --json", "size", json!([2])),
        (r#"set t.a note "hello" --create --json"#, "note", json!("hello")),
        ("set t.a size 3 --expect=1", "size", json!(3)),
        ("unset t.a size", "size", json!(null)),
    ] {
        let team = Team::with(&["a=1"]);
        assert_eq!(errors(&team.edit(line)), "", "{line}");
        assert_eq!(team.attribute(0, name), value, "{line}");
    }
}

#[test]
fn an_edit_that_does_not_fit_writes_nothing() {
    for (line, error) in [
        ("set t.a size big", "it holds a number"),
        ("set t.a note hello --create", "no schema tells its type"),
        ("set t.a sise 2", "has no sise"),
        ("set t.a size 3 --expect=2", "another value at size"),
        ("set t.b size 2", "matches no resource"),
    ] {
        let team = Team::with(&["a=1"]);
        let before = team.text(0);
        assert!(errors(&team.edit(line)).contains(error), "{line}");
        assert_eq!(team.text(0), before, "{line}");
    }
}

#[test]
fn the_saved_request_has_no_secret_and_no_expected_value() {
    let team = Team::with(&["a=1"]);
    let saved = |line: &str| {
        let proposer = proposer_of(&request(line)).unwrap();
        proposer.request(&team.run(&*proposer, Goal::Save)).unwrap()
    };
    assert_eq!(saved("set t.a size 2 --expect=1").words(), ["t.a", "size", "2"]);
    let secret = saved("set t.a password FAKE-new --expect=FAKE-password");
    assert_eq!(secret.words(), ["t.a", "password", "--sensitive"]);
    assert!(lacks_value(&secret) && !lacks_value(&saved("unset t.a password")));
}

/// The sensitive mark of the password of one of `users`.
fn mark(index: usize) -> Value {
    let position = json!({"type": "index", "value": {"value": index, "type": "number"}});
    json!([{"type": "get_attr", "value": "users"}, position, {"type": "get_attr", "value": "password"}])
}

/// Edits a state whose one object has these attributes, with an editor that calls `change` on what it is shown.
fn edited(attributes: Value, change: impl Fn(&mut Value) + Sync) -> (Team, String) {
    let mut team = Team::with(&["a=1"]);
    let mut state: Value = serde_json::from_str(&team.text(0)).unwrap();
    let users = attributes["users"].as_array().map_or(0, Vec::len);
    state["resources"][0]["instances"][0]["sensitive_attributes"] = (0..users).map(mark).collect();
    state["resources"][0]["instances"][0]["attributes"] = attributes;
    team.states[0] = MemoryBackend::with(format!("{state:#}"));
    let editor = |file: &std::path::Path| {
        let text = std::fs::read_to_string(file)?;
        assert!(!text.contains("FAKE"), "{text}");
        if !text.contains("// ERROR") {
            let mut shown = sheet::parse(&sheet::body_of(text.as_bytes()))?.unwrap();
            change(&mut shown);
            // As Notepad may save it.
            std::fs::write(file, format!("\u{feff}{shown:#}\n").replace('\n', "\r\n"))?;
        }
        Ok(())
    };
    let errors = errors(&team.run(&EditorProposer::new("t.a", &editor).unwrap(), Goal::WRITE_ALL));
    (team, errors)
}

#[test]
fn a_file_in_another_encoding_is_opened_again_with_its_bytes() {
    const LATIN_1: &[u8] = b"{\"id\": \"1\", \"name\": \"caf\xe9\"}";
    let team = Team::with(&["a=1"]);
    let editor = |file: &std::path::Path| {
        let shown = std::fs::read(file)?;
        let Some(heading) = shown.strip_suffix(LATIN_1) else { return Ok(std::fs::write(file, LATIN_1)?) };
        let heading = std::str::from_utf8(heading)?;
        assert!(heading.contains("ERROR: the text is not valid UTF-8; save it as UTF-8"), "{heading}");
        Ok(std::fs::write(file, format!("{heading}{}", json!({"id": "1", "name": "café"})))?)
    };
    assert_eq!(errors(&team.run(&EditorProposer::new("t.a", &editor).unwrap(), Goal::WRITE_ALL)), "");
    assert!(team.text(0).contains("café"));
}

#[test]
fn a_secret_stays_with_its_element_however_a_list_is_edited() {
    for seed in 0..300 {
        let user = |number| json!({"name": format!("u{number}"), "port": number, "password": format!("FAKE-{number}-secret")});
        let users = Value::from_iter((0..fastrand::Rng::with_seed(seed).usize(1..6)).map(user));
        let (rearranges, renames) = (seed % 3 != 0, seed % 3 != 1);
        let (team, errors) = edited(json!({"id": "1", "users": users}), |shown| {
            let (mut random, users) =
                (fastrand::Rng::with_seed(seed + 1000), shown["users"].as_array_mut().unwrap());
            for user in users.iter_mut().filter(|_| renames && random.bool()) {
                user["name"] = format!("renamed{}", user["port"]).into();
            }
            if rearranges {
                random.shuffle(users);
                users.retain(|_| random.u8(..4) > 0);
                users.insert(
                    random.usize(..=users.len()),
                    json!({"name": "new", "port": 9, "password": null}),
                );
            }
        });
        let may_refuse = rearranges && renames;
        assert!(
            errors.is_empty() || (may_refuse && errors.contains("cannot be told which secret")),
            "{seed}: {errors}"
        );
        let instance =
            serde_json::from_str::<Value>(&team.text(0)).unwrap()["resources"][0]["instances"][0].take();
        for (index, user) in instance["attributes"]["users"]
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .filter(|(_, user)| user["name"] != "new")
        {
            assert_eq!(user["password"], format!("FAKE-{}-secret", user["port"]), "{seed}");
            assert!(
                instance["sensitive_attributes"].as_array().unwrap().contains(&mark(index)),
                "{seed}: {instance}"
            );
        }
    }
}

#[test]
fn a_mask_that_could_stand_for_another_secret_is_a_mistake() {
    let user = |name: &str, password: &str| json!({"name": name, "password": password});
    let users = [user("al", "FAKE-of-al"), user("bo", "FAKE-of-bo")];
    let attributes = json!({"id": "1", "name": "n", "password": "FAKE-password", "tokens": ["FAKE-first", "FAKE-second"], "users": users});
    let changes = [
        ("name", json!(MASK), "keeps a secret only where it stood"),
        ("password", json!(format!("{MASK}x")), "and only by itself"),
        ("tokens", json!([MASK]), "cannot be told which secret"),
        ("users", json!([user("bo", MASK), user("cy", MASK)]), "cannot be told which secret"),
    ];
    for (name, value, error) in changes {
        let (team, errors) = edited(attributes.clone(), |shown| shown[name] = value.clone());
        assert!(errors.contains(error), "{errors}");
        assert_eq!(team.attribute(0, name), attributes[name]);
    }
    let (team, errors) = edited(attributes, |shown| shown["tokens"][0] = "typed".into());
    assert_eq!((errors, team.attribute(0, "tokens")), (String::new(), json!(["typed", "FAKE-second"])));
}
