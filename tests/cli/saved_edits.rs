//! `--out` with `set`, `unset` and `adopt`.

use serde_json::json;

use crate::support::*;
use crate::terminal::Terminal;

const APPLY: &str = "apply -y --plan p";

fn sandbox() -> Sandbox {
    let attributes =
        json!({"size": 1, "list": ["x", "x", "y"], "tags": {"a": "b"}, "password": "planted-old"});
    Sandbox::with_state(state_of("a_b", json!({"attributes": attributes})))
}

#[test]
fn a_saved_edit_does_what_the_edit_does_and_only_once() {
    for edit in [
        "set a_b.r size 2",
        "set * tags --json {\"c\":1}",
        "set a_b.r tags.new v --create",
        "unset a_b.r list[0]",
    ] {
        let (direct, saved) = (sandbox(), sandbox());
        let original = saved.read(STATE);
        saved.run(&format!("{edit} --out p")).ok().says("Plan: 1 change in 1 state.").says("Saved the plan");
        assert_eq!((saved.read(STATE), &saved.json("p")["format_version"]), (original, &json!(3)));
        saved.run(&format!("{APPLY} --value 3")).fails("takes no --value");
        let [by_plan, by_itself] =
            [saved.run(&format!("{APPLY} --format json")), direct.run(&format!("{edit} -y --format json"))];
        assert_eq!(
            by_plan.ok().json()["states"][0]["findings"],
            by_itself.ok().json()["states"][0]["findings"]
        );
        saved.run(APPLY).fails("applied already");
        assert_eq!(saved.read(STATE), direct.read(STATE), "{edit}");
        saved.run("history").ok().says(&format!("{}, serial 1 -> 2", edit.split(' ').next().unwrap()));
    }
}

#[test]
fn a_secret_is_left_out_of_the_plan_and_given_again() {
    for (edit, input) in
        [("password planted-new", ""), ("tags.a -", "planted-new\n"), ("tags.a planted-new --sensitive", "")]
    {
        for (flag, given) in [("--value -", "planted-new\n"), ("--value-file -", "planted-new")] {
            let sandbox = sandbox();
            sandbox.pipe(&format!("set a_b.r {edit} --out p"), input.as_bytes()).ok().never_says("planted");
            assert!(!sandbox.read("p").contains("planted"), "{edit}");
            sandbox.run(APPLY).fails("the plan sets a secret");
            sandbox.pipe(&format!("{APPLY} {flag}"), given.as_bytes()).ok().never_says("planted");
            assert!(sandbox.read(STATE).contains("\"planted-new\""), "{edit}");
        }
    }
    let sandbox = sandbox();
    sandbox.run("set a_b.r password planted-new --out p").ok();
    let seen = Terminal::start(&sandbox, APPLY)
        .answer("Value (hidden)", "typed-new")
        .answer("Once more", "typed-new")
        .finish(0);
    assert!(!seen.contains("typed-new") && sandbox.attributes()["password"] == "typed-new");
}

#[test]
fn a_secret_key_in_the_path_is_not_saved() {
    let mark = json!([[{"type": "get_attr", "value": "tags"}]]);
    let instance = json!({"attributes": {"tags": {"planted-key": "b"}}, "sensitive_attributes": mark});
    let sandbox = Sandbox::with_state(state_of("a_b", instance));
    sandbox
        .run("unset a_b.r tags.planted-key --out p")
        .fails("the path holds a key that is a secret")
        .never_says("planted");
    assert!(!sandbox.path("p").exists());
}

#[test]
fn only_the_reviewed_instances_are_edited() {
    let instances = json!([{"index_key": 0, "attributes": {"key": "planted-0"}}, {"index_key": 1, "attributes": {"key": "other"}}]);
    let mut state: serde_json::Value = serde_json::from_str(&state_of("a_b", json!({}))).unwrap();
    state["resources"][0]["instances"] = instances;
    let sandbox = Sandbox::with_state(state.to_string());
    sandbox.write("old", "planted-0\n");
    sandbox.run("unset a_b.r key --expect-file old --out p").ok().says("Plan: 1 change in 1 state.");
    assert!(!sandbox.read("p").contains("planted"));
    sandbox.run(APPLY).ok();
    assert!(!sandbox.read(STATE).contains("planted") && sandbox.read(STATE).contains("other"));
}

#[test]
fn a_changed_state_or_plan_is_refused() {
    for (file, from, to, message) in [
        (STATE, "\"y\"", "\"z\"", "its content (SHA-256) has changed"),
        ("p", "\"2\"", "\"3\"", "no longer makes the reviewed change"),
        ("p", "\"command\": \"set\"", "\"command\": \"later\"", "needs a newer tfstate-fix"),
        ("p", "\"command\": \"set\"", "\"command\": \"mv\"", "the plan is damaged"),
        ("p", "\"flags\": []", "\"flags\": [\"--later\"]", "needs a newer tfstate-fix"),
        ("p", "\"format_version\": 3", "\"format_version\": 2", "it is damaged"),
        ("p", "\"format_version\": 3", "\"format_version\": 4", "needs a newer tfstate-fix"),
    ] {
        let sandbox = sandbox();
        sandbox.run("set a_b.r size 2 --out p").ok();
        sandbox.write(file, sandbox.read(file).replace(from, to));
        sandbox.run(APPLY).fails(message);
        assert_eq!(sandbox.attributes()["size"], 1);
    }
}

#[test]
fn an_adoption_is_applied_with_the_plan_that_was_reviewed() {
    let sandbox = Sandbox::with_case("random-pet-separator/basic");
    sandbox.run("adopt * --plan-json plan.json --out p").ok().says("Plan: 1 change in 1 state.");
    let mut other = sandbox.json("plan.json");
    let change = &mut other["resource_changes"][0]["change"];
    change["after"]["length"] = json!(9);
    change["replace_paths"].as_array_mut().unwrap().push(json!(["length"]));
    sandbox.write("other.json", other.to_string());
    sandbox.run(&format!("{APPLY} --plan-json other.json")).fails("than was reviewed");
    sandbox.run(APPLY).ok();
    assert_eq!(sandbox.read(STATE), sandbox.read("repaired.tfstate"));
}

#[test]
fn a_plan_of_format_2_still_applies() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}/.' .", repository("testdata/formats/plan-2").display())).ok();
    sandbox.run("apply -y --plan plan.json").ok().says("Made 1 change");
    assert_eq!(sandbox.attributes()["size"], 2);
}

#[test]
fn a_plan_of_format_3_applies() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}/.' .", repository("testdata/formats/plan-3").display())).ok();
    sandbox.run("apply -y --plan plan.json").ok();
    assert_eq!(
        [sandbox.listing(STATE), sandbox.listing("other.tfstate")],
        ["", "example_thing.b=1"].map(String::from)
    );
}
