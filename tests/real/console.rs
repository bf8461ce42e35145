//! Our evaluator beside `terraform console`.

use serde_json::{Value, json};

use crate::support::*;
use crate::tools::TERRAFORM;

/// `None` for an error.
fn ours(expression: &str) -> Option<Value> {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": "unset"}})));
    sandbox.migration("m", &format!("edit {{\nat = a\nset = {expression}\n}}"));
    let ran = sandbox.run("apply -y --migrations fixes");
    if ran.code == Some(0) {
        return Some(sandbox.attributes()["a"].take());
    }
    // The error must be about the expression, which stands on this line.
    ran.fails("fixes/m.hcl:10:");
    None
}

fn theirs(expression: &str) -> Option<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("input", format!("jsonencode({expression})\n"));
    let ran = Ran::of(
        TERRAFORM
            .command(&sandbox, "console -no-color")
            .stdin(std::fs::File::open(sandbox.path("input")).unwrap()),
    );
    if ran.code != Some(0) {
        ran.fails("on <console-input> line 1");
        return None;
    }
    let json: String = serde_json::from_str(&ran.stdout.replace("$${", "${")).unwrap();
    Some(serde_json::from_str(&json).unwrap())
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
