//! `list --secrets`, `list --holding-file`, and outputs in `list`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::{Value, json};

use crate::support::states::{state_text, state_with};
use crate::support::*;

const VALUE: &str = "p&ss w\"0rd/é?";

fn with_value(state: &str) -> Sandbox {
    let sandbox = Sandbox::with_state(state);
    sandbox.write("value", format!("{VALUE}\n"));
    sandbox
}

/// The lines of a report, without their first column.
fn places(ran: &Ran) -> Vec<String> {
    ran.stdout.lines().map(|line| line.split_once('\t').unwrap().1.replace('\t', " ")).collect()
}

fn state(instance: Value, outputs: Value) -> Value {
    let mut state = state_with("t.a");
    (state["resources"][0]["instances"][0], state["outputs"]) = (instance, outputs);
    state
}

#[test]
fn a_value_is_found_wherever_it_is_stored_and_is_never_shown() {
    let document = json!({"env": json!({"pw": VALUE}).to_string()}).to_string().replace('&', "\\\\u0026");
    let attributes = json!({
        "id": "1", "plain": VALUE, "other": "p&ss w", "list": [{"text": format!("a {VALUE} b")}], "json": document,
        "url": "https://u:p%26ss+w%220rd%2F%C3%A9%3F@h", "data": URL_SAFE.encode(format!("xy{VALUE}z")), "keys": {VALUE: 1},
    });
    let private = STANDARD.encode(json!({"pw": VALUE}).to_string());
    let instance =
        json!({"index_key": VALUE, "schema_version": 0, "attributes": attributes, "private": private});
    let mut state = state(instance, json!({"o": {"value": {"inner": [VALUE]}, "type": "x"}}));
    state["check_results"] = json!([{"failure_messages": [VALUE]}]);
    let text = format!("{state:#}").replace('&', "\\u0026");
    let line = text.lines().position(|line| line.contains("failure_messages")).unwrap() + 2;
    let mut sandbox = with_value(&text);
    sandbox.set("TFSTATE_FIX_LOG", "debug");
    let paths =
        ["(instance).address", "plain", "list[0].text", "json", "url", "data", "keys", "(instance).private"];
    let mut wanted = Vec::from(paths.map(|path| format!("t.a[\"(sensitive value)\"] {path}")));
    wanted.extend(["output.o inner[0]".into(), format!("(file) line {line}")]);
    assert_eq!(places(&sandbox.run("list --holding-file value").ok().never_says("0rd")), wanted);
    let report =
        sandbox.pipe("list --holding-file - --format json", VALUE.as_bytes()).ok().never_says("0rd").json();
    assert_eq!(
        (report["places"].as_array().unwrap().len(), &report["not_searched"]),
        (wanted.len(), &json!([]))
    );
    assert_eq!(
        places(&sandbox.run("list --holding-file value --target output.o").ok()),
        ["output.o inner[0]"]
    );
    sandbox.run("list --holding-file value --target t.typo").fails("matches nothing");
}

#[test]
fn the_file_may_be_saved_in_any_usual_way() {
    let sandbox = Sandbox::with_state(state(json!({"attributes": {"v": VALUE}}), json!({})).to_string());
    let wide = Vec::from_iter(format!("\u{feff}{VALUE}\r\n").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [VALUE.into(), format!("\u{feff}{VALUE}\r\n").into(), format!(" {VALUE} \n\n").into(), wide]
    {
        sandbox.write("value", bytes);
        assert_eq!(places(&sandbox.run("list --holding-file value").ok()), ["t.a v"]);
    }
    sandbox.write("value", "\n");
    sandbox.run("list --holding-file value").fails("it is empty");
    sandbox.run("list --holding-file hunter2-typed").fails("--holding-file").never_says("hunter2");
    sandbox.pipe("list - --holding-file -", b"x").fails("cannot carry both");
    sandbox.run("list --all-copies").fails("--secrets");
    sandbox.run("list --secrets --select id").fails("cannot be used with");
}

#[test]
fn all_copies_are_searched_and_what_is_not_fails_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("value", "hunter2-leak");
    sandbox.write("app/terraform.tfstate", state_text(1, "l", "t.a=A:old"));
    for value in ["hunter2-leak", "rotated"] {
        sandbox.pipe("set t.a v - -y --state app", value.as_bytes()).ok();
    }
    for file in [
        "app/terraform.tfstate.backup",
        "gone/terraform.tfstate.backup",
        "backups/app.tfstate",
        "old.tfstate.backup",
    ] {
        sandbox.write(file, state_text(1, "l", "t.a=A:hunter2-leak"));
    }
    sandbox.run("list app --holding-file value").ok().says("The value was not found");
    let search = "list -r . --holding-file value --all-copies --format json";
    let report = sandbox.run(search).ok().json();
    let name =
        |place: &Value| format!("{} {}", place["state"].as_str().unwrap(), place["kind"].as_str().unwrap());
    let wanted = [
        "app/terraform.tfstate backup",
        "app/terraform.tfstate written",
        "app/terraform.tfstate terraform-backup",
        "backups/app.tfstate present",
        "gone/terraform.tfstate terraform-backup",
        "old.tfstate.backup present",
    ];
    assert_eq!(Vec::from_iter(report["places"].as_array().unwrap().iter().map(name)), wanted);

    sandbox.write(
        &sandbox.files_ending(".tfstate.backup").into_iter().find(|file| file.contains("/0001-")).unwrap(),
        "x",
    );
    sandbox.write("hunter2-leak/terraform.tfstate", "{\"version\": 4,\n\"serial\": \"hunter2-leak");
    sandbox.write(
        "vault/terraform.tfstate",
        r#"{"serial":1,"lineage":"v","meta":{},"encrypted_data":"AA==","encryption_version":"v0"}"#,
    );
    let ran = sandbox.run(search).fails("Not everything could be searched").never_says("hunter2");
    let ran = ran.says("is damaged").says("OpenTofu has encrypted it").says("line 2");
    let report = ran.json();
    let mut states =
        Vec::from_iter(report["not_searched"].as_array().unwrap().iter().map(|each| &each["state"]));
    states.dedup();
    assert_eq!(
        states,
        ["app/terraform.tfstate", "(sensitive value)/terraform.tfstate", "vault/terraform.tfstate"]
    );
}

#[test]
fn secrets_are_listed_by_path_and_never_by_value() {
    let attributes = json!({
        "id": "1", "name": "db", "password": SECRET, "token": "", "copy": format!("x {SECRET}"),
        "block": [{"port": 1, "client_secret": "hunter2-a"}], "env": {"hunter2-key": "hunter2-b"},
    });
    let marks = json!([[{"type": "get_attr", "value": "env"}]]);
    let instance = json!({"attributes": attributes, "sensitive_attributes": marks, "private": STANDARD.encode(r#"{"v":"1"}"#)});
    let outputs = json!({
        "pw": {"value": "hunter2-c", "type": "string", "sensitive": true}, "open": {"value": "a", "type": "string"},
    });
    let sandbox = Sandbox::with_state(state(instance, outputs).to_string());
    let ran = sandbox.run("list --secrets").ok().never_says("hunter2").never_says(SECRET);
    assert_eq!(
        places(&ran),
        ["t.a password", "t.a copy", "t.a block[0].client_secret", "t.a env", "output.pw -"]
    );
    sandbox.run("rm t.a -y").ok();
    let ran =
        sandbox.run("list --secrets --all-copies").ok().never_says("hunter2").says("1 state and 2 copies");
    assert!(places(&ran).iter().any(|line| line.starts_with("0001-") && line.ends_with("t.a password")));
}

#[test]
fn a_target_names_outputs() {
    let outputs = json!({
        "vpc": {"value": "vpc-1", "type": "string"},
        "pw": {"value": {"hunter2-key": SECRET}, "type": ["object", {"hunter2-key": "string"}], "sensitive": true},
    });
    let sandbox = Sandbox::with_state(state(json!({"attributes": {"id": "1"}}), outputs).to_string());
    assert_eq!([sandbox.run("list").ok().stdout, sandbox.run("list --target *").ok().stdout], ["t.a\n"; 2]);
    let all = sandbox.run("list --target output.* --select value --select type").ok().stdout;
    assert_eq!(all, "output.pw\t(sensitive value)\t(sensitive value)\noutput.vpc\tvpc-1\tstring\n");
    assert_eq!(sandbox.run("list --target output.* --where self.sensitive").ok().stdout, "output.pw\n");
    sandbox.run("list --target output.typo").fails("matches no");
}

#[test]
fn every_file_below_a_directory_that_is_named_or_begins_like_a_state_is_a_copy_to_search() {
    let (sandbox, old) = (Sandbox::new(), state_text(1, "l", "t.a=Tr0ub4dor-xyz9"));
    sandbox.write("value", "Tr0ub4dor-xyz9\n");
    sandbox.write("a/terraform.tfstate", state_text(2, "l", "t.a=new"));
    sandbox.write("a/notes.json", r#"{"password": "Tr0ub4dor-xyz9"}"#);
    let names =
        ["terraform.tfstate.bak", "terraform.tfstate.backup", "backup.json", ".old/p", "backups/x.tfstate"];
    for name in names {
        sandbox.write(&format!("a/{name}"), &old);
    }
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, old.as_bytes()).unwrap();
    sandbox.write("a/2026.tfstate.gz", packer.finish().unwrap());
    for states in ["a", "-r ."] {
        let ran = sandbox.run(&format!("list {states} --holding-file value --all-copies")).ok();
        ran.says("The value is in 6 places").never_says("notes.json").never_says("line break");
    }
    sandbox.write("a/terraform.tfstate.zip", b"PK\x03\x04\xff");
    sandbox
        .run("list a --holding-file value --all-copies")
        .fails("terraform.tfstate.zip was not fully searched");
}

#[test]
fn several_lines_are_said_to_be_one_value_if_that_is_not_found() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=Tr0ub4dor-xyz9"));
    sandbox.write("value", "Tr0ub4dor-xyz9\nOther-Secret-77\n");
    sandbox.run("list --holding-file value").ok().says("Its several lines count as one value");
}

#[test]
fn a_backup_below_the_directory_is_listed_once_as_the_copy_of_its_state() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=Tr0ub4dor-xyz9 t.b=b"));
    sandbox.write("value", "Tr0ub4dor-xyz9");
    let flag = format!("--backup-dir {}", sandbox.path("kept").display());
    sandbox.run(&format!("rm t.a -y {flag}")).ok();
    sandbox
        .run(&format!("list --holding-file value --all-copies {flag}"))
        .ok()
        .says("The value is in 1 place");
}
