//! `adopt` and `--verify`, with providers that need no cloud.

use crate::support::http_backend::HttpBackend;
use crate::support::*;
use crate::tools::{ALL, OPENTOFU, TERRAFORM, TERRAFORM_0_11};

const PASSWORD: &str = "FAKEimported1234";

fn resource(name: &str, trigger: &str) -> String {
    format!("resource \"null_resource\" \"{name}\" {{\n  triggers = {{\n    t = \"{trigger}\"\n  }}\n}}\n")
}

fn set_trigger(sandbox: &Sandbox, value: &str) {
    sandbox.migration(
        "m",
        &format!("edit {{\nat = triggers.t\nwhen = resource.name == \"a\"\nset = \"{value}\"\n}}"),
    );
}

#[test]
fn adopt_keeps_an_imported_password() {
    for tool in [TERRAFORM, OPENTOFU] {
        let sandbox = Sandbox::new();
        sandbox
            .write("main.tf", "resource \"random_password\" \"p\" {\n  length  = 16\n  special = false\n}\n");
        tool.init(&sandbox, &["random-3.9.0"]).ok();
        tool.run(&sandbox, &format!("import random_password.p {PASSWORD}")).ok();
        tool.run(&sandbox, "plan").ok().says("must be replaced");
        tool.save_plan(&sandbox);
        sandbox
            .run("adopt random_password.p result --plan-json plan.json -y")
            .fails("known only after the apply");
        let ran =
            sandbox.run(&format!("adopt random_password.p --plan-json plan.json -y {}", tool.verify())).ok();
        ran.says("special = true -> false")
            .says("already real")
            .says("the diff is gone")
            .never_says(PASSWORD);
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
        assert!(sandbox.read(STATE).contains(PASSWORD));
    }
}

#[test]
fn a_new_replacement_blocks_the_write_and_other_drift_does_not() {
    for tool in ALL {
        let sandbox = tool.create(&(resource("a", "old") + &resource("b", "old")));
        sandbox.write("main.tf", resource("a", "old") + &resource("b", "drifted") + &resource("c", "new"));
        set_trigger(&sandbox, "new");
        let (before, apply) = (sandbox.contents(), format!("apply -y --migrations fixes {}", tool.verify()));
        sandbox.run(&apply).fails("null_resource.a is replaced").never_says("null_resource.b is");
        assert!(sandbox.contents() == before, "{tool:?}");

        sandbox.write("main.tf", resource("a", "new") + &resource("b", "drifted"));
        sandbox
            .run(&apply)
            .ok()
            .says("the diff is gone. That holds after a refresh")
            .says("Patched 1 finding");
    }
}

#[test]
fn a_new_error_blocks_the_write() {
    let sandbox = TERRAFORM.create(&resource("a", "old"));
    sandbox.migration("m", "edit {\nat = triggers\nset = \"no map\"\n}");
    let before = sandbox.contents();
    let apply = format!("apply -y --migrations fixes {}", TERRAFORM.verify());
    sandbox.run(&apply).fails("could not read null_resource.a after this change");
    // With another version named, the installed provider is not asked, and it is left to the plans.
    sandbox.run(&format!("{apply} --provider-version null=3.0.0")).fails("with the patch, the plan fails");
    assert!(sandbox.contents() == before);
}

#[test]
fn a_remote_backend_is_only_read_and_plan_arguments_are_passed() {
    let (backend, sandbox) = (HttpBackend::start(), Sandbox::new());
    let url = format!("{}/state", backend.server.url());
    let settings =
        format!("address = \"{url}\"\nlock_address = \"{url}/lock\"\nunlock_address = \"{url}/lock\"");
    sandbox.write(
        "backend.tf",
        format!("terraform {{\nbackend \"http\" {{\n{settings}\n}}\n}}\nvariable \"t\" {{}}\n"),
    );
    sandbox.write("main.tf", resource("a", "${var.t}"));
    TERRAFORM.init(&sandbox, &["null-3.2.4"]).ok();
    TERRAFORM.run(&sandbox, "apply -auto-approve -var t=old").ok();
    set_trigger(&sandbox, "new");
    backend.server.requests();
    let (before, plan) = (sandbox.contents(), format!("plan --migrations fixes {}", TERRAFORM.verify()));
    sandbox.run(&plan).fails("No value for required variable").says("--var-file");
    sandbox.run(&format!("{plan} --plan-arg=-var=t=new")).ok().says("the diff is gone");
    assert!(backend.server.requests().iter().all(|request| request.method == "GET"));
    assert!(sandbox.contents() == before);
}

#[test]
fn a_new_cause_blocks_the_write_although_the_resource_is_replaced_anyway() {
    let sandbox = TERRAFORM.create(&resource("a", "old").replace("t = ", "other = \"old\"\nt = "));
    sandbox.write("main.tf", resource("a", "old").replace("t = ", "other = \"new\"\nt = "));
    sandbox
        .run(&format!("set null_resource.a triggers.t new -y {}", TERRAFORM.verify()))
        .fails("one more cause to replace");
}

#[test]
fn a_plan_that_leaves_the_resource_out_proves_nothing() {
    let sandbox = TERRAFORM.create(&(resource("a", "old") + &resource("b", "old")));
    let set = format!(
        "set null_resource.a triggers.t new -y {} --plan-arg=-target=null_resource.b",
        TERRAFORM.verify()
    );
    sandbox.run(&set).fails("the plan leaves null_resource.a out");
}

#[test]
fn an_adopted_dynamic_value_has_the_type_that_the_configuration_gives_it() {
    for (kind, value) in [
        ("map(string)", "{ a = \"b\" }"),
        ("set(string)", "[\"a\"]"),
        ("list(object({ n = optional(number) }))", "[{}]"),
    ] {
        let sandbox = TERRAFORM.create("resource \"terraform_data\" \"a\" {}\n");
        let variable =
            format!("variable \"v\" {{\ntype = {kind}\ndefault = {value}\n}}\nlocals {{\nl = var.v\n}}\n");
        for argument in ["var.v", value, "{ x = local.l, y = toset([1]), z = null }", "null"] {
            sandbox.write(
                "main.tf",
                format!(
                    "{variable}resource \"terraform_data\" \"a\" {{\ntriggers_replace = {argument}\n}}\n"
                ),
            );
            TERRAFORM.save_plan(&sandbox);
            sandbox.run("adopt terraform_data.a --plan-json plan.json -y").ok().says("Made 1 change");
            TERRAFORM.run(&sandbox, "plan -detailed-exitcode").ok();
        }
    }
}

#[test]
fn the_proof_says_when_the_plan_destroys_or_replaces_what_is_edited() {
    for tool in ALL {
        let sandbox = tool.create(&(resource("a", "old") + &resource("b", "old")));
        sandbox.write("main.tf", resource("b", "new"));
        let verify =
            |edit: &str| sandbox.run(&format!("set {edit} --dry-run --format json {}", tool.verify())).ok();
        let field = if tool == TERRAFORM_0_11 { "meta.note" } else { "create_before_destroy" };
        let ran = verify(&format!("null_resource.a (instance).{field} false --json --create"));
        assert_eq!(ran.says("still destroys null_resource.a").proofs(), ["unknown unknown"], "{tool:?}");
        let report = verify("null_resource.b id other").says("still replaces null_resource.b").json();
        assert_eq!(report["states"][0]["findings"][0]["verified"]["replaced"][0], "null_resource.b");
    }
}

#[test]
fn json_output_in_the_environment_does_not_hide_why_a_plan_fails() {
    let mut sandbox = TERRAFORM.create(&resource("a", "old"));
    sandbox.write("variables.tf", "variable \"t\" {}\n");
    let set = format!("set null_resource.a id other --dry-run {}", TERRAFORM.verify());
    sandbox.set("TF_CLI_ARGS_plan", "-json");
    sandbox.run(&set).fails("No value for required variable");
    sandbox.set("TF_CLI_ARGS", "-var 't=a \"b\" $c'");
    sandbox.run(&set).ok();
}

#[test]
fn an_encrypted_state_of_another_directory_can_be_read_during_the_proof() {
    let keys = "key_provider \"pbkdf2\" \"k\" {\npassphrase = \"a passphrase that is long\"\niterations = 200000\n}\n\
                method \"aes_gcm\" \"m\" {\nkeys = key_provider.pbkdf2.k\n}\nstate {\nmethod = method.aes_gcm.m\nenforced = true\n}\n\
                remote_state_data_sources {\ndefault {\nmethod = method.aes_gcm.m\n}\n}\n";
    let block = format!("terraform {{\nencryption {{\n{keys}}}\n}}\n");
    let other = OPENTOFU.create(&format!("{block}output \"o\" {{\nvalue = 1\n}}\n"));
    let data = format!(
        "data \"terraform_remote_state\" \"r\" {{\nbackend = \"local\"\nconfig = {{ path = {:?} }}\n}}\n",
        other.path(STATE)
    );
    let mut sandbox = OPENTOFU.create(&(block + &data + &resource("a", "old")));
    let set = format!("set null_resource.a triggers.t new --dry-run {}", OPENTOFU.verify());
    sandbox.write("main.tf", sandbox.read("main.tf").replace("\"old\"", "\"new\""));
    sandbox.run(&set).ok().says("the diff is gone. That holds after a refresh");
    sandbox.write("main.tf", data + &resource("a", "new"));
    sandbox.set("TF_ENCRYPTION", keys);
    sandbox.run(&set).ok().says("the diff is gone. That holds after a refresh");
}
