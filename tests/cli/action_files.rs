//! `run`: tfmigrate's files, and the actions that only we have. Their plans and imports are in the real tests.

use serde_json::json;

use crate::support::states::*;
use crate::support::*;

fn file(kind: &str, settings: &str, actions: &[&str]) -> String {
    format!("migration \"{kind}\" \"test\" {{\n{settings}\nactions = {}\n}}\n", json!(actions))
}

fn with_actions(addresses: &str, actions: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_addresses(addresses);
    sandbox.write("m.hcl", file("state", "skip_plan = true", actions));
    sandbox
}

#[test]
fn actions_run_in_order_as_one_write() {
    let actions = [
        "mv t.a t.tmp",
        "mv t.b t.a",
        "mv t.tmp t.b",
        "set t.b id changed",
        "mv t.c[0] 't.c[\"k 1\"]'",
        "xmv u.* module.$${1}.u.this",
        "rm t.gone t.never",
        "replace-provider registry.terraform.io/hashicorp/null acme/null",
        "replace-provider a/b c/d",
        "xmv nothing.* x.$1",
        "set --json --create t.a n 5",
        "taint t.a t.b",
        "untaint t.b",
        "set --create --json t.b old 1",
        "unset t.b old",
    ];
    let sandbox = with_actions("t.a t.b t.c[0]<t.a t.gone u.x u.y", &actions);
    sandbox.run("run -y m.hcl").ok().says("t.never matches no resource");
    assert_eq!(
        sandbox.listing(STATE),
        "t.a=1 t.b=changed t.c[\"k 1\"]=2<t.b module.x.u.this=4 module.y.u.this=5"
    );
    let state = sandbox.json(STATE);
    let [a, b] = [0, 1].map(|number| &state["resources"][number]["instances"][0]);
    assert_eq!(
        (&state["serial"], &a["status"], &a["attributes"]["n"]),
        (&json!(2), &json!("tainted"), &json!(5))
    );
    assert_eq!(*b, json!({"schema_version": 0, "attributes": {"id": "changed"}, "sensitive_attributes": []}));
    assert_eq!(sandbox.read(STATE).matches("acme/null").count(), 5);
}

#[test]
fn a_file_that_has_run_is_passed_over_until_it_is_undone() {
    let sandbox = with_actions("t.a t.b", &["mv t.a t.tmp", "mv t.b t.a", "mv t.tmp t.b"]);
    sandbox.run("run -y m.hcl m.hcl --agree may-repeat:m.hcl").ok();
    let swapped = sandbox.contents();
    sandbox.run("run -y m.hcl").ok().says("m.hcl has run on this state already");
    assert!(sandbox.contents() == swapped);
    sandbox.write("copy.hcl", format!("\u{feff}{}", sandbox.read("m.hcl").replace('\n', "\r\n")));
    sandbox.run("run -y copy.hcl").ok().says("already");
    sandbox.run("history").ok().says("Ran m.hcl");
    for _ in 0..2 {
        sandbox.run("restore -y").ok();
    }
    sandbox.run("run -y m.hcl").ok().says("already");
    sandbox.run("restore -y").ok();
    sandbox.run("run -y m.hcl").ok().never_says("already");
    assert_eq!(sandbox.listing(STATE), "t.a=1 t.b=0");
}

#[test]
fn json_and_the_environment_work_and_a_value_from_there_is_secret() {
    let mut sandbox = Sandbox::new();
    sandbox.write("prod/terraform.tfstate.d/blue/terraform.tfstate", state_with("t.a").to_string());
    let body = json!({
        "//": "a comment", "dir": "${env.DIR}", "workspace": "blue", "to_skip_plan": true,
        "actions": ["xmv t.* t.$${1}_x", "set t.a_x id ${env.VALUE}"],
    });
    sandbox.write("m.json", json!({"migration": {"state": {"test": body}}}).to_string());
    sandbox.set("DIR", "prod");
    sandbox.refuses("run -y m.json", "m.json");
    sandbox.set("VALUE", "FAKE-value");
    sandbox.run("run m.json --out plan").ok().never_says("FAKE");
    sandbox.run("apply -y --plan plan").ok().never_says("FAKE");
    assert_eq!(sandbox.listing("prod/terraform.tfstate.d/blue/terraform.tfstate"), "t.a_x=FAKE-value");
    assert!(
        sandbox
            .files_ending(".json")
            .iter()
            .map(String::as_str)
            .chain(["plan"])
            .all(|name| !sandbox.read(name).contains("FAKE"))
    );
    sandbox.write("m.json", sandbox.read("m.json") + " ");
    sandbox.refuses("apply -y --plan plan", "m.json has changed since the plan");
}

#[test]
fn a_mistake_is_named_and_nothing_is_written() {
    let sandbox = Sandbox::with_addresses("t.a t.b");
    let actions = |actions: &[&str]| file("state", "skip_plan = true", actions);
    for (text, message) in [
        (actions(&["rm t.a", "mv t.a t.c"]), "m.hcl: action 2 (mv): t.a matches no resource"),
        (actions(&["rm t.x t.y"]), "action 1 (rm)"),
        (actions(&["rm t.a", "set t.b missing 1"]), "action 2 (set): t.b has no missing"),
        (actions(&["mv t.a"]), "expected `mv FROM TO`"),
        (actions(&["FAKE t.a"]), "an action starts with one of"),
        (actions(&["set t.a id 'FAKE"]), "a quote is not closed"),
        (actions(&["rm t.a #t.b"]), "in quotes"),
        (actions(&["mv t.a t.b[\"k\"]"]), "is not the address"),
        (actions(&["import t.a FAKE"]), "has t.a already"),
        (actions(&[]), "at least one"),
        (file("state", "dirr = \".\"", &["rm t.a"]), "did you mean dir?"),
        (file("state", "dir = \"nowhere\"", &["rm t.a"]), "there is no directory nowhere"),
        (file("other", "", &["rm t.a"]), "\"state\" or \"multi_state\""),
        (file("multi_state", "from_dir = \".\"", &["mv t.a t.a"]), "`to_dir` is required"),
        (file("multi_state", "from_dir = \".\"\nto_dir = \"./\"", &["mv t.a t.c"]), "the same state"),
        (file("multi_state", "from_dir = \".\"\nto_dir = \"..\"", &["rm t.a"]), "only mv and xmv"),
        ("migration \"id\" {}".into(), "--migrations"),
    ] {
        sandbox.write("m.hcl", text);
        sandbox.refuses("run -y m.hcl", message).never_says("FAKE");
    }
}

#[test]
fn several_files_make_one_write_for_each_state() {
    let sandbox = Sandbox::new();
    sandbox.write("a/terraform.tfstate", state_with("t.a t.b t.c").to_string());
    sandbox.write("b/main.tf", "");
    let between = |from: &str, to: &str, action| {
        file(
            "multi_state",
            &format!("from_dir = \"{from}\"\nto_dir = \"{to}\"\nfrom_skip_plan = true\nto_skip_plan = true"),
            &[action],
        )
    };
    sandbox.write("1.hcl", between("a", "b", "xmv t.* t.$1"));
    sandbox.write("2.hcl", file("state", "dir = \"b\"\nskip_plan = true", &["mv t.a t.z"]));
    sandbox.write("back.hcl", between("b", "a", "mv t.b t.b"));
    let listings = || ["a", "b"].map(|name| sandbox.listing(&format!("{name}/{STATE}")));
    sandbox.refuses("run -y 1.hcl back.hcl", "one at a time");
    sandbox
        .run("run -y 1.hcl 2.hcl --format json")
        .ok()
        .says("tfstate-fix mv t.z t.a --state=b/terraform.tfstate && ");
    assert_eq!(listings(), ["", "t.b=1 t.c=2 t.z=0"]);

    // As if it had been cut short before the source was written.
    sandbox.run("restore -y a --force").ok();
    sandbox.run("run -y 1.hcl 2.hcl").ok();
    assert_eq!(listings(), ["", "t.b=1 t.c=2 t.z=0"]);
    assert_eq!(sandbox.json("b/terraform.tfstate")["serial"], 1);
}

#[test]
fn the_flags_take_a_file_across_a_fleet() {
    let sandbox = with_actions("t.a", &["mv t.a t.b"]);
    sandbox.write("b/terraform.tfstate", with_lineage(&sandbox.read(STATE), "b"));
    sandbox.run("run -y m.hcl --state b").ok();
    assert_eq!(sandbox.run("run -y m.hcl -r --format json").ok().statuses(), ["patched", "clean"]);
    assert_eq!([sandbox.listing(STATE), sandbox.listing("b/terraform.tfstate")], ["t.b=0"; 2]);
}

#[test]
fn one_file_serves_several_sources_and_addresses_from_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.write("all/main.tf", "");
    let settings = "from_dir = env.NAME\nto_dir = \"all\"\nfrom_skip_plan = true\nto_skip_plan = true";
    sandbox.write("m.hcl", file("multi_state", settings, &["mv t.a module.${env.NAME}.t.a"]));
    sandbox.write("rm.hcl", file("state", "dir = \"all\"\nskip_plan = true", &["rm module.${env.NAME}"]));
    for (file, results) in
        [("m.hcl", ["module.p.t.a=0", "module.p.t.a=0 module.q.t.a=0"]), ("rm.hcl", ["module.q.t.a=0", ""])]
    {
        for (name, result) in ["p", "q"].into_iter().zip(results) {
            sandbox.write(&format!("{name}/{STATE}"), state_with("t.a").to_string());
            sandbox.set("NAME", name);
            sandbox.run(&format!("run -y {file}")).ok().never_says("already");
            assert_eq!(sandbox.listing("all/terraform.tfstate"), result);
        }
    }
}

#[test]
fn actions_that_cancel_out_leave_the_others() {
    let sandbox = with_actions("t.a t.b t.c", &["set t.a id x", "taint t.b", "untaint t.b"]);
    sandbox.run("run -y m.hcl").ok();
    assert_eq!(sandbox.listing(STATE), "t.a=x t.b=1 t.c=2");
}
