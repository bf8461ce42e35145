//! What the user has typed, beside the real programs: keys, the fields that `reimport` keeps, and the action's input.

use crate::github::{self, context, yaml};
use crate::support::*;
use crate::through_cli;
use crate::tools::{OPENTOFU, TERRAFORM};

#[test]
fn unusual_module_keys_are_listed_and_moved_as_terraform_spells_them() {
    let sandbox = through_cli::sandbox();
    let configuration = r#"module "m" {
      for_each = toset(["nb\u00a0sp", "flag\U000e0067", "soft\u00ad", "é 😀", "bell\u0007", "*.x"])
      source   = "./m"
    }"#;
    sandbox.write("m/main.tf", "resource \"terraform_data\" \"i\" {}\n");
    sandbox.write("main.tf", configuration);
    TERRAFORM.init(&sandbox, &[]).ok();
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok();
    assert_eq!(sandbox.run("list").ok().stdout, TERRAFORM.run(&sandbox, "state list").ok().stdout);

    sandbox.run("mv -y module.m[*] module.n[$1]").ok();
    sandbox.write("main.tf", configuration.replacen("\"m\"", "\"n\"", 1));
    TERRAFORM.init(&sandbox, &[]).ok();
    TERRAFORM.run(&sandbox, "plan -detailed-exitcode").ok();
}

#[test]
fn reimport_keeps_the_fields_that_only_an_apply_records() {
    let sandbox = through_cli::sandbox();
    sandbox.write("main.tf", "resource \"terraform_data\" \"a\" {}\n");
    OPENTOFU.init(&sandbox, &[]).ok();
    OPENTOFU.run(&sandbox, "apply -auto-approve").ok();
    let (mut state, fields) =
        (sandbox.json(STATE), ["skip_destroy", "create_before_destroy", "of_a_later_version"]);
    for field in fields {
        state["resources"][0]["instances"][0][field] = true.into();
    }
    state["resources"][0]["instances"][0]["status"] = "tainted".into();
    sandbox.write(STATE, format!("{state:#}\n"));
    sandbox.run("reimport -y terraform_data.a --cli tofu").ok();
    let entry = &sandbox.json(STATE)["resources"][0]["instances"][0];
    assert!(fields.iter().all(|field| entry[field] == true) && entry["status"].is_null(), "{entry}");
}

#[test]
fn the_action_keeps_a_quoted_name_whole_and_runs_nothing_in_it() {
    let (sandbox, action) = (Sandbox::new(), yaml("action.yml"));
    sandbox.write("bin/.keep", "");
    sandbox.write("temp/tfstate-fix/.keep", "");
    sandbox.script("bin/tfstate-fix", "printf '<%s>' \"$@\"");
    let script = action["runs"]["steps"][1]["run"].as_str().unwrap();
    let plan = |states: &str| github::shell(&sandbox, script, &context(&[("env.STATES", states)]));
    plan("-r \"my env\"\n  'a \"b\"' --workspace=\"it's\" infra\\prod $(id) *").ok();
    let expected = r#"<plan><-r><my env><a "b"><--workspace=it's><infra\prod><$(id)><*><--format>"#;
    assert!(sandbox.read("summary.md").starts_with(expected), "{}", sandbox.read("summary.md"));
    plan("\"my env").exits(1).says("is not closed");
}
