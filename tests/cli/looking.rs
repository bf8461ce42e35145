//! `list` and `show`, and reports that group their findings.

use serde_json::{Value, json};

use crate::support::states::state_with;
use crate::support::*;

fn sandbox() -> Sandbox {
    let mut state = state_with("a.db[10] a.db[2] data.a.z module.m.a.db a.other");
    let instances = [("0/instances/0", "13"), ("0/instances/1", "14"), ("2/instances/0", "13")];
    for (at, version) in instances {
        state.pointer_mut(&format!("/resources/{at}")).unwrap()["attributes"] = json!({"id": at, "before": "a\\\" \\\\", "version": version, "password": "hunter2-pw", "note": null, "tags": {"a.b": "x\u{1b}[2J"}, "port": 5432});
    }
    state["resources"][3]["instances"][0]["attributes"]["copy"] = "--pw hunter2-pw".into();
    state["outputs"] = json!({
        "plain": {"value": {"l": ["a"]}, "type": "dynamic"}, "quiet": {"value": "abc", "type": "string", "sensitive": true},
        "pair": {"value": {"value": "x", "type": "string"}}, "leak": {"value": "hunter2-pw", "type": "string"},
    });
    Sandbox::with_json(&state)
}

#[test]
fn list_filters_adds_columns_and_goes_on_after_a_bad_state() {
    let sandbox = sandbox();
    let list = |arguments: &str| sandbox.shell(&format!("tfstate-fix list {arguments}"));
    assert_eq!(list("").ok().stdout, "data.a.z\na.db[2]\na.db[10]\na.other\nmodule.m.a.db\n");
    assert_eq!(list("--target module.m").ok().stdout, "module.m.a.db\n");
    list("--target a.bd").fails("matches no resource");
    for (condition, found) in [
        ("self.version != \"13\"", "a.db[2]\n"),
        ("self.tags.absent == 1", ""),
        ("self.copy != \"\" || self.version == \"14\"", "a.db[2]\na.other\n"),
        ("!can(self.version) && resource.name == \"other\"", "a.other\n"),
        ("length(keys(self)) == 1", "data.a.z\n"),
    ] {
        assert_eq!(list(&format!("--where '{condition}'")).ok().stdout, found, "{condition}");
    }
    list("--where self.port").ok().says("cannot be judged");
    list("--where 'self.vresion == 1'").ok().says("cannot be judged");
    list("--where 'self.version == \"canary\"'").ok().never_says("warning");
    sandbox.write("keyed", sandbox.read(STATE).replace("\"index_key\": 10", "\"index_key\": \"hunter2-pw\""));
    list("keyed").ok().says("sensitive value").never_says("hunter2");
    list("--where 'slef.a'").fails("--where");
    let columns =
        list("--target a.other --target 'a.db[2]' --select port --select password --select copy").ok();
    assert_eq!(
        columns.stdout,
        "a.db[2]\t5432\t(sensitive value)\t(absent)\na.other\t(absent)\t(absent)\t(sensitive value)\n"
    );
    sandbox.write("bad", "{");
    let ran = list("bad . --where 'self.version == \"14\"' --select tags.a.b").exits(1).never_says("\u{1b}");
    assert!(ran.stdout.starts_with("terraform.tfstate\ta.db[2]\tx"), "{}", ran.stdout);
    let json = list("bad . --select note --select absent --format json").exits(1).json();
    assert_eq!(json["states"][1]["instances"][1], json!({"address": "a.db[2]", "values": {"note": null}}));
}

#[test]
fn show_masks_and_never_hands_a_mask_to_a_script() {
    let sandbox = sandbox();
    let whole =
        sandbox.run("show a.db[2]").ok().never_says("hunter2").never_says("note").never_says("\u{1b}").stdout;
    assert!(
        whole.starts_with("# a.db[2]:\nresource \"a\" \"db\" {\n    id       = \"0/instances/1\"\n"),
        "{whole}"
    );
    for (arguments, value) in [
        ("a.db[2] port", "5432"),
        ("a.db[2] tags.a.b", "x\u{1b}[2J"),
        ("a.db[2] password --reveal", "hunter2-pw"),
        ("output.plain l[0]", "a"),
        ("output.pair type", "string"),
        ("output.quiet --reveal", "abc"),
        ("a.db[2] version --format json", "\"14\""),
    ] {
        assert_eq!(sandbox.run(&format!("show {arguments}")).ok().stdout, format!("{value}\n"));
    }
    for secret in ["a.db[2] password", "a.other copy", "output.quiet", "output.leak"] {
        assert_eq!(sandbox.run(&format!("show {secret}")).fails("--reveal").never_says("hunter2").stdout, "");
    }
    sandbox.run("show a.db[2] --reveal").fails("name its path");
    sandbox.run("show a.db").fails("a.db[10], a.db[2]");
    sandbox.run("show output.plian").fails("output.plain");
    sandbox.run("show a.db[2] prot").fails("port");
}

#[test]
fn a_key_of_a_marked_map_is_masked_in_other_resources() {
    let mut state = state_with("a.source a.copy[0]");
    let source = &mut state["resources"][0]["instances"][0];
    source["attributes"] = json!({"id": "1", "users": {"hidden-name": "x"}});
    source["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "users"}]]);
    state["resources"][1]["instances"][0]["attributes"] =
        json!({"id": "open", "names": ["hidden-name"], "roles": {"hidden-name": 1, "other": 2}});
    let sandbox = Sandbox::with_json(&state);
    sandbox.run("show a.copy[0]").ok().says("open").never_says("hidden-name");
    let listed = sandbox.run("list --target a.copy --select names --select (instance).index_key").ok();
    assert_eq!(listed.stdout, "a.copy[0]\t[(sensitive value)]\t0\n");
}

/// The secrets in these fixtures have FAKE in them.
#[test]
fn show_prints_no_planted_secret_of_any_fixture() {
    let (sandbox, mut planted, mut leaks) = (Sandbox::new(), 0, Vec::new());
    let files =
        walkdir::WalkDir::new(repository("testdata")).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "tfstate")) {
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        if !text.contains("FAKE") {
            continue;
        }
        sandbox.write("state", &text);
        for address in sandbox.run("list state").stdout.lines() {
            planted += 1;
            let shown = Ran::of(sandbox.command("show --state state").arg(address)).all();
            leaks.extend(
                shown
                    .lines()
                    .filter(|line| line.contains("FAKE"))
                    .map(|line| format!("{}: {address}: {line}", file.display())),
            );
        }
    }
    assert!(planted > 20 && leaks.is_empty(), "{planted}: {leaks:#?}");
}

#[test]
fn three_hundred_states_with_one_fault_fit_one_comment() {
    for values_differ in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.migration("m", "edit {\nat = note\nset = \"new\"\n}");
        for number in 0..300 {
            let old =
                if values_differ { format!("old {number} {}", "long ".repeat(50)) } else { "old".into() };
            sandbox.write(
                &format!("fleet/team-{number}/production.tfstate"),
                state_of("a_b", json!({"attributes": {"note": old}})),
            );
        }
        for format in ["markdown", "text"] {
            let ran = sandbox.run(&format!("plan -r fleet --migrations fixes --format {format}")).ok();
            let out =
                ran.says("300 findings in 300 states").never_says("left out").never_says("not listed").stdout;
            assert_eq!((out.matches("Verdict").count(), out.matches("production.tfstate").count()), (1, 300));
            assert!(format == "text" || (out.len() < 65_536 && out.contains("do not fit") == values_differ));
        }
        let json: Value = sandbox.run("plan -r fleet --migrations fixes --format json").ok().json();
        assert_eq!(json["states"][299]["findings"][0]["migration"], "m");
    }
}

#[test]
fn an_absent_key_is_added_and_a_bucket_is_named_with_its_settings_file() {
    let sandbox = sandbox();
    sandbox.migration("m", "edit {\nat = extra\nallow_missing = true\nset = 1\n}");
    let plan = "plan --migrations fixes --format";
    sandbox.write(STATE, state_of("a_b", json!({"attributes": {}})));
    sandbox.run(&format!("{plan} text")).ok().says("+ extra = 1");
    sandbox.run(&format!("{plan} diff")).ok().says("+extra = 1").never_says("null");
    sandbox.write("team.hcl", "backup_dir = \"ftp://backups/x\"\n");
    sandbox.run("history --settings team.hcl").fails("ftp://backups/x, from `backup_dir` in team.hcl");
}
