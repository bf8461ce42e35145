//! Keys in typed addresses: a quoted one is never a glob, and each is spelled as Terraform spells it.

use serde_json::json;

use crate::support::states::*;
use crate::support::*;

const SIBLINGS: &str = r#"t.dns["api.example.com"] t.dns["www.example.com"]"#;
const STAR: &str = r#"t.dns["*.example.com"]"#;

fn write_actions(sandbox: &Sandbox, action: &str) {
    let text = format!("migration \"state\" \"m\" {{\nskip_plan = true\nactions = {}\n}}\n", json!([action]));
    sandbox.write("m.hcl", text);
}

#[test]
fn no_command_takes_the_siblings_of_a_key_that_is_absent() {
    let sandbox = Sandbox::with_addresses(SIBLINGS);
    sandbox.write("copy.tfstate", sandbox.read(STATE));
    for key in [STAR, r#"t.dns["???.example.com"]"#, r#"*.dns["*"]"#] {
        for command in [
            "rm KEY -y",
            "taint KEY -y",
            "set KEY id new -y",
            "unset KEY id -y",
            "mv KEY t.other -y",
            "apply --target KEY -y",
            "restore --from copy.tfstate --target KEY -y",
        ] {
            sandbox.refuses(&command.replace("KEY", key), "matches no");
        }
        sandbox.refuses(
            &format!("replace-provider hashicorp/null hashicorp/other --target {key} -y"),
            "no resource",
        );
        assert_eq!(sandbox.run(&format!("list --target {key}")).stdout, "");
    }
    sandbox.run(&format!("rm {STAR}")).fails("is part of the key").never_says("did you mean");
    for action in ["rm 'KEY'", "taint 'KEY'", "set 'KEY' id new", "mv 'KEY' t.other", "xmv 'KEY' t.other"] {
        write_actions(&sandbox, &action.replace("KEY", STAR));
        sandbox.refuses("run -y m.hcl", "matches no resource");
    }
}

#[test]
fn of_many_states_only_those_with_the_key_lose_it() {
    let sandbox = Sandbox::with_addresses(SIBLINGS);
    sandbox.write("other", state_with(&format!("{SIBLINGS} {STAR}")).to_string());
    let before = sandbox.read(STATE);
    sandbox.run(&format!("rm {STAR} -y --state . --state other")).ok();
    assert_eq!((sandbox.read(STATE), sandbox.listing("other")), (before, sandbox.listing(STATE)));
}

#[test]
fn a_star_in_a_key_captures_only_if_the_destination_uses_it() {
    let addresses = r#"t.a["*.x"] t.a["w.x"]"#;
    for (from, to, expected) in [
        (r#"t.a["*.x"]"#, r#"t.a["$1.y"]"#, r#"t.a["*.y"]=0 t.a["w.y"]=1"#),
        (r#"t.a["*.x"]"#, r#"t.a["star"]"#, r#"t.a["star"]=0 t.a["w.x"]=1"#),
        (r#"t.*["*.x"]"#, r#"t.$1["star"]"#, r#"t.a["star"]=0 t.a["w.x"]=1"#),
        (r#"t.a["*.*"]"#, r#"t.a["$2"]"#, r#"t.a["w.x"]=1 t.a["x"]=0"#),
    ] {
        let sandbox = Sandbox::with_addresses(addresses);
        sandbox.run(&format!("mv -y {from} {to}")).ok();
        assert_eq!(sandbox.listing(STATE), expected, "mv {from} {to}");

        let sandbox = Sandbox::with_addresses(addresses);
        write_actions(&sandbox, &format!("xmv '{from}' '{to}'"));
        sandbox.run("run -y m.hcl").ok();
        assert_eq!(sandbox.listing(STATE), expected, "xmv {from} {to}");
    }
}

#[test]
fn an_ignore_block_covers_only_the_key_that_it_names() {
    let sandbox = Sandbox::with_addresses(SIBLINGS);
    sandbox.migration("own", "edit {\nat = id\nset = \"new\"\n}");
    for (address, findings) in [(STAR, 2), (r#"t.dns["api.example.com"]"#, 1), ("t.dns[*]", 0)] {
        sandbox.write(
            ".tfstate-fix.hcl",
            format!("ignore {{\nreason = \"r\"\naddress = {}\n}}", json!(address)),
        );
        assert_eq!(sandbox.run("plan --migrations fixes --format json").ok().findings().len(), findings);
    }
}

#[test]
fn a_module_key_is_found_in_any_spelling_and_written_in_terraforms() {
    for (raw, escaped) in [("nb\u{a0}sp", r"nb\u00a0sp"), ("flag\u{e0067}", r"flag\U000e0067")] {
        for (stored, typed) in [(escaped, escaped), (escaped, raw), (raw, escaped)] {
            let mut state = state_with("module.m.t.a");
            state["resources"][0]["module"] = format!("module.m[\"{stored}\"]").into();
            let sandbox = Sandbox::with_json(&state);
            let run = |words: &[&str]| Ran::of(sandbox.command("").args(words)).ok();
            let module = format!("module.m[\"{typed}\"]");
            assert_eq!(run(&["list", "--target", &module]).stdout, format!("module.m[\"{escaped}\"].t.a\n"));
            run(&["taint", "-y", &format!("{module}.t.a")]);
            run(&["mv", "-y", "module.m[*]", "module.n[$1]"]);
            assert_eq!(sandbox.json(STATE)["resources"][0]["module"], format!("module.n[\"{escaped}\"]"));
        }
    }
}

#[test]
fn a_secret_key_is_masked_although_it_is_escaped() {
    let secret = "FAKE-pass\u{a0}word";
    let mut state = state_with("t.a");
    state["resources"][0]["instances"][0]["index_key"] = secret.into();
    state["outputs"]["o"] = json!({"value": secret, "type": "string", "sensitive": true});
    let sandbox = Sandbox::with_json(&state);
    sandbox.run("taint t.a").fails("is not one instance").never_says("FAKE");
}
