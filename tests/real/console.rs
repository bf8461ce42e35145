//! Our evaluator beside `terraform console`.

use serde_json::{Value, json};

use crate::support::*;
use crate::tools::TERRAFORM;

/// `None` for an error.
fn ours(expression: &str) -> Option<Value> {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": "unset"}})));
    sandbox.migration("m", &format!("edit {{\nat = a\nset = {expression}\n}}"));
    (sandbox.run("apply -y --migrations fixes").code == Some(0)).then(|| sandbox.attributes()["a"].take())
}

fn theirs(expression: &str) -> Option<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("input", format!("jsonencode({expression})\n"));
    let ran = Ran::of(
        TERRAFORM.command(&sandbox, "console").stdin(std::fs::File::open(sandbox.path("input")).unwrap()),
    );
    let json = || serde_json::from_str::<String>(&ran.stdout.replace("$${", "${")).unwrap();
    (ran.code == Some(0)).then(|| serde_json::from_str(&json()).unwrap())
}

#[test]
fn the_answers_are_the_same_but_for_the_documented_differences() {
    let table = fixture("expressions.txt");
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_wrong = |line: &str| {
        let (expression, differs) = line.strip_prefix("differs: ").map_or((line, false), |rest| (rest, true));
        let (expression, fails) =
            expression.strip_prefix("fails: ").map_or((expression, false), |rest| (rest, true));
        let (ours, theirs) = (ours(expression), theirs(expression));
        ((ours != theirs) != differs || (!differs && ours.is_none() != fails))
            .then(|| format!("{line}\n  ours {ours:?}, theirs {theirs:?}"))
    };
    assert_eq!(lines.filter_map(is_wrong).collect::<Vec<_>>().join("\n"), "");
}
