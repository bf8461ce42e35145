//! `history --since`, and looking at a copy by its id.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::hcp::{Hcp, ORGANIZATION};
use crate::support::http_backend::HttpBackend;
use crate::support::states::state_text;
use crate::support::*;

fn timeline(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("history {arguments} --format json")).ok().json()
}

/// The value at this pointer in each write.
fn column(timeline: &Value, pointer: &str) -> Value {
    timeline["writes"].as_array().unwrap().iter().map(|write| write.pointer(pointer).cloned()).collect()
}

fn age(sandbox: &Sandbox, file: &str, days: u32) {
    let time = SystemTime::now() - Duration::from_secs(86_400) * days;
    std::fs::File::options().write(true).open(sandbox.path(file)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_local_state_has_our_writes_and_those_that_came_between_them() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=A t.b=B t.c=C"));
    sandbox.run("rm t.a -y").ok();
    sandbox.write("terraform.tfstate.backup", sandbox.read(STATE));
    sandbox.write(STATE, state_text(3, "l", "t.b=B:new t.c=C t.d=D"));
    sandbox.run("mv t.c t.e -y").ok();
    let all = timeline(&sandbox, "--since 1h");
    assert_eq!(column(&all, "/serial"), json!([2, 3, 4]));
    assert_eq!(column(&all, "/writer/operation"), json!(["tfstate-fix rm", null, "tfstate-fix mv"]));
    assert_eq!(column(&all, "/changes/removed"), json!([["t.a"], [], []]));
    assert_eq!(column(&all, "/present"), json!([false, false, true]));
    let [_, theirs, moved] = &all["writes"].as_array().unwrap()[..] else { panic!("{all}") };
    assert_eq!(
        (&theirs["changes"]["added"], &theirs["changes"]["changed"]),
        (&json!(["t.d"]), &json!(["t.b"]))
    );
    assert!(theirs["earliest_time"].is_string() && moved["earliest_time"].is_null());
    assert_eq!(moved["changes"]["moved"], json!([{"from": "t.c", "to": "t.e"}]));
    let text = sandbox.run("history --since 1h").ok().says("Serial 2 -> 3, writer unknown").says("- t.a");
    text.says("1 instance added, 1 instance changed.").says("3 writes to 1 state").says("may be missing");

    std::fs::remove_file(sandbox.path(STATE)).unwrap();
    let all = timeline(&sandbox, "-r . --since 1h");
    assert_eq!(column(&all, "/deleted"), json!([false, false, false, true]));
    assert_eq!(all["writes"][3]["changes"]["summary"]["removed"], 3);
}

#[test]
fn many_states_are_in_order_of_time_and_a_period_leaves_out_what_is_older() {
    let sandbox = Sandbox::new();
    for (folder, days) in [("a", 1), ("b", 9), ("c/terraform.tfstate.d/dev", 2)] {
        let file = format!("{folder}/{STATE}");
        sandbox.write(&format!("{file}.backup"), state_text(4, folder, "t.a=A"));
        sandbox.write(&file, state_text(5, folder, ""));
        [file.clone() + ".backup", file].iter().for_each(|name| age(&sandbox, name, days));
    }
    let states = json!(["c/terraform.tfstate.d/dev/terraform.tfstate", "a/terraform.tfstate"]);
    assert_eq!(column(&timeline(&sandbox, "-r . --since 3d"), "/state"), states);
    let quiet = sandbox.run("history b --since 3d").ok().says("No write was found since");
    assert_eq!(quiet.stderr, "");
    sandbox.run("history --since yesterday").fails("an age such as 36h");
    sandbox.run("history --since 2999-01-01").fails("in the future");
    sandbox.run("history --since 1d --all").fails("cannot be used with");
    sandbox.run("history typo.tfstate --since 1d").fails("no such");
}

#[test]
fn a_write_that_cannot_be_read_is_listed_and_fails_the_run() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=A t.b=B"));
    sandbox.run("rm t.a -y").ok();
    sandbox.write(STATE, &sandbox.read(STATE)[..80]);
    let ran = sandbox.run("history --since 1h").fails("the changes of 1 write are not known");
    ran.says("- t.a").says("what it wrote cannot be read");
}

#[test]
fn counts_are_of_instances_and_no_secret_key_is_shown() {
    let mut state = states::state_with(r#"t.a[0] t.a[1] t.a[2] t.k["pg://u:hunter2@h"]"#);
    state["outputs"] = json!({"o": {"value": SECRET, "type": "string", "sensitive": true}});
    let sandbox = Sandbox::with_state(state_text(99, state["lineage"].as_str().unwrap(), ""));
    sandbox.write("terraform.tfstate.backup", state.to_string());
    age(&sandbox, "terraform.tfstate.backup", 1);
    let ran = sandbox.run("history --since 1h").ok().says("4 instances removed, 1 output changed.");
    ran.says("~ output.o").never_says("hunter2").never_says(SECRET);
    assert_eq!(timeline(&sandbox, "--all")["copies"][0]["instances"], 4);
}

#[test]
fn hcp_names_the_user_who_created_each_version() {
    let mut sandbox = Sandbox::new();
    let hcp = Hcp::start(&mut sandbox);
    hcp.add("app", &state_text(1, "l", "t.a=A t.b=B"));
    hcp.with("app", |workspace| workspace.push(&state_text(2, "l", "t.b=B")));
    let all = timeline(&sandbox, &format!("{ORGANIZATION} --since 2026-01-01T00:00:01Z"));
    assert_eq!(column(&all, "/writer"), json!([{"who": "writer-1", "operation": null, "source": "server"}]));
    assert_eq!(
        (column(&all, "/changes/removed"), column(&all, "/present")),
        (json!([["t.a"]]), json!([true]))
    );
}

#[test]
fn a_backend_that_lists_no_versions_is_named_as_such() {
    let (sandbox, backend) = (Sandbox::new(), HttpBackend::start());
    backend.with("state", |slot| slot.state = Some(state_text(1, "l", "t.a=A")));
    let url = backend.server.url() + "/state";
    sandbox.run(&format!("history {url} --since 1d")).ok().says("no way to list older versions");
    sandbox.run(&format!("list {url} --secrets --all-copies")).fails("no way to list older versions");
}

#[test]
fn list_and_show_take_the_id_of_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("app/terraform.tfstate", state_text(1, "l", "t.a=A:plain t.b=B:hunter2-old"));
    sandbox.run("rm t.a -y --state app").ok();
    sandbox.pipe("set t.b v - -y --state app", b"hunter2-new").ok();
    assert_eq!(sandbox.run("list app 1").ok().stdout, "t.a\nt.b\n");
    assert_eq!(sandbox.run("-chdir=app list written:1").ok().stdout, "t.b\n");
    assert_eq!(sandbox.run("show t.a id --state app --from 1").ok().stdout, "A\n");
    assert_eq!(sandbox.run("-chdir=app show t.a id --state 1").ok().stdout, "A\n");
    // Only the journal knows that this value is a secret.
    sandbox.run("show t.b v --state app --from 2").fails("is a secret");
    sandbox.run("list app 2 --select v").ok().never_says("hunter2");
    assert_eq!(sandbox.run("show t.b v --state app --from 2 --reveal").ok().stdout, "hunter2-old\n");
    sandbox.run("list app 7").fails("neither a file nor a copy");
    sandbox.run("list app 1 2").fails("goes with one state");
}

#[test]
fn a_state_that_cannot_be_read_gets_no_all_clear() {
    let ran = Sandbox::new().run("history gone.tfstate --since 1h").fails("no such state");
    ran.says("1 state could not be checked").never_says("No write was found");
}
