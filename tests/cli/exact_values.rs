//! A secret is stored as it was meant, or not at all, since the mask would hide any difference.

use serde_json::json;

use crate::support::*;

fn with_action(action: &str, variable: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_addresses("t.a t.b");
    sandbox.write(
        "m.hcl",
        format!("migration \"state\" \"m\" {{\nskip_plan = true\nactions = [{action}]\n}}\n"),
    );
    sandbox.set("V", variable);
    sandbox
}

#[test]
fn a_variable_is_put_into_an_action_after_that_is_split() {
    for word in ["${env.V}", "'${env.V}'", r#"\"${env.V}\""#] {
        for value in ["FAKE'Up'42", r"FAKE\Up\n42", "#FAKE \"a\"  b", "FAKE'", "FAKE\r\n\tb\n", "FAKE${x}"] {
            let sandbox = with_action(&format!("\"set t.a id {word}\""), value);
            sandbox.run("run -y m.hcl").ok().never_says("FAKE");
            assert_eq!(sandbox.attributes()["id"], value, "{word}");
        }
    }
}

#[test]
fn a_variable_may_be_json_or_stand_in_a_json_string() {
    for (word, value, stored) in [
        ("${env.V}", r#"{"a": "b \" c"}"#, json!({"a": "b \" c"})),
        (r#"'{\"a\": \"${env.V}\"}'"#, r#"b\n "c""#, json!({"a": r#"b\n "c""#})),
    ] {
        let sandbox = with_action(&format!("\"set --json t.a id {word}\""), value);
        sandbox.run("run -y m.hcl").ok();
        assert_eq!(sandbox.attributes()["id"], stored);
    }
}

#[test]
fn a_variable_is_one_word_unless_the_file_splits_it() {
    with_action("\"rm ${env.V}\"", "t.a t.b").refuses("run -y m.hcl", "t.a t.b");
    let sandbox = with_action("for each in split(\",\", env.V) : \"rm ${each}\"", "t.a,t.b");
    sandbox.run("run -y m.hcl").ok();
    assert_eq!(sandbox.listing(STATE), "");
}

#[test]
fn a_variable_that_would_change_unseen_stops_the_run() {
    with_action("\"set t.a id ${env.V}\"", "FAKE\n")
        .refuses("run -y m.hcl", "ends with a line break")
        .never_says("FAKE");
    with_action("\"set t.a id ${trimspace(env.V)}\"", " FAKE'a' ")
        .refuses("run -y m.hcl", "not clear where its words end")
        .never_says("FAKE");
}

#[test]
fn one_line_loses_what_an_editor_puts_around_it() {
    for source in ["-", "--value-file -"] {
        for given in ["FAKE a", "FAKE a\n", "\u{feff}FAKE a\r\n"] {
            let sandbox = Sandbox::with_addresses("t.a");
            sandbox.pipe(&format!("set t.a id {source} -y"), given.as_bytes()).ok().never_says("FAKE");
            assert_eq!(sandbox.attributes()["id"], "FAKE a");
        }
    }
}

#[test]
fn anything_else_that_cannot_be_seen_is_named_and_json_keeps_it() {
    let sandbox = Sandbox::with_addresses("t.a");
    for (given, message) in [
        ("FAKE \n", "ends with a space"),
        ("\tFAKE", "starts with a tab"),
        ("FAKE\r", "ends with a line break"),
        ("FAKE\n\n", "ends with a line break"),
        ("FAKE\u{200b}\n", "ends with the invisible character U+200B"),
        ("\u{a0}FAKE", "U+00A0"),
    ] {
        for source in ["-", "--value-file -"] {
            sandbox
                .pipe(&format!("set t.a id {source} -y"), given.as_bytes())
                .fails(message)
                .never_says("FAKE");
        }
    }
    assert_eq!(sandbox.listing(STATE), "t.a=0");
    sandbox.pipe("set t.a id - --json -y", br#"" FAKE\n""#).ok();
    assert_eq!(sandbox.attributes()["id"], " FAKE\n");
    let lines = "\u{feff} first\r\nsecond \n";
    sandbox.pipe("set t.a id --value-file - -y", lines.as_bytes()).ok();
    assert_eq!(sandbox.attributes()["id"], lines);
}
