//! The cases that need no cloud: real Terraform fails before the patch, and works after it.

use serde_json::json;

use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, TERRAFORM_0_12};

const PLAN: &str = "plan -detailed-exitcode";

/// The lock files of the cases have no checksums of our builds.
fn initialised(case: &str, provider: &str) -> Sandbox {
    let sandbox = Sandbox::with_case(case);
    sandbox.shell("rm -f terraform.tfstate .terraform.lock.hcl plan.json schema.json").ok();
    TERRAFORM.init(&sandbox, &[provider]).ok();
    sandbox.write(STATE, sandbox.read("broken.tfstate"));
    sandbox
}

#[test]
fn a_duplicate_stops_the_plan_until_it_is_gone() {
    let sandbox = initialised("duplicate-instance/basic", "null-3.2.4");
    TERRAFORM.run(&sandbox, PLAN).fails("Duplicate resource instance");
    assert_eq!(
        sandbox.run(&format!("apply -y --format json {}", TERRAFORM.verify())).ok().proofs(),
        ["gone gone"]
    );
    TERRAFORM.run(&sandbox, PLAN).ok();
}

#[test]
fn a_cycle_stops_the_destroy_until_either_edge_is_gone() {
    for edge in ["null_resource.a,null_resource.b", "null_resource.b,null_resource.a"] {
        let sandbox = initialised("dependency-cycle/basic", "null-3.2.4");
        TERRAFORM.run(&sandbox, "apply -auto-approve").fails("Cycle:");
        sandbox.run(&format!("apply -y --var drop_edge={edge} {}", TERRAFORM.verify())).ok();
        TERRAFORM.run(&sandbox, "apply -auto-approve").ok().says("2 destroyed");
    }
}

#[test]
fn a_dropped_attribute_stops_show_until_it_is_gone() {
    let sandbox = initialised("dropped-attribute/basic", "null-3.2.4");
    TERRAFORM.run(&sandbox, "show -json").fails("unsupported attribute");
    sandbox.write("schema.json", TERRAFORM.run(&sandbox, "providers schema -json").ok().stdout);
    sandbox.run("apply -y --schema-json schema.json").ok();
    TERRAFORM.run(&sandbox, "show -json").ok();
    TERRAFORM.run(&sandbox, PLAN).ok();
}

#[test]
fn a_state_of_0_12_stops_init_until_its_providers_have_a_namespace() {
    let old = TERRAFORM_0_12.create("resource \"null_resource\" \"a\" {}\n");
    let written_by_0_12 = Sandbox::with_state(old.read(STATE));
    written_by_0_12.write("main.tf", old.read("main.tf"));
    for sandbox in [written_by_0_12, Sandbox::with_case("legacy-provider-address/basic")] {
        sandbox.shell("rm -f .terraform.lock.hcl").ok();
        TERRAFORM.init(&sandbox, &["null-3.2.4"]).fails("Invalid legacy provider address");
        sandbox.run("apply -y --only legacy-provider-address").ok();
        TERRAFORM.init(&sandbox, &["null-3.2.4"]).ok();
        TERRAFORM.run(&sandbox, PLAN).ok();
    }
}

#[test]
fn random_values_are_replaced_until_their_inputs_are_stored() {
    for case in ["random-import-inputs/basic", "random-import-inputs/null", "random-pet-separator/basic"] {
        let sandbox = initialised(case, "random-3.9.0");
        TERRAFORM.run(&sandbox, PLAN).exits(2).says("must be replaced");
        TERRAFORM.save_plan(&sandbox);
        sandbox
            .run(&format!("apply -y --plan-json plan.json --only {}", case.split('/').next().unwrap()))
            .ok();
        TERRAFORM.run(&sandbox, PLAN).ok();
        TERRAFORM.run(&sandbox, "apply -refresh-only -auto-approve").ok();
        TERRAFORM.run(&sandbox, PLAN).ok();
    }
}

#[test]
fn a_null_of_dynamic_type_can_be_adopted() {
    for tool in [TERRAFORM, OPENTOFU] {
        let sandbox = tool.create("resource \"terraform_data\" \"d\" {}\n");
        sandbox.write(
            "main.tf",
            "resource \"terraform_data\" \"d\" {\n  triggers_replace = sensitive([\"FAKE-a\", 1])\n}\n",
        );
        tool.save_plan(&sandbox);
        sandbox.run("adopt terraform_data.d --plan-json plan.json -y").ok().never_says("FAKE");
        assert_eq!(sandbox.attributes()["triggers_replace"]["value"], json!(["FAKE-a", 1]));
        tool.run(&sandbox, PLAN).ok();
    }
}

#[test]
fn a_cycle_that_the_configuration_overrides_is_only_suspected() {
    let sandbox = initialised("dependency-cycle/basic", "null-3.2.4");
    sandbox.write("more.tf", "resource \"null_resource\" \"a\" {}\n");
    assert_eq!(sandbox.run("plan --format json").ok().findings(), ["dependency-cycle suspected"]);
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok();
    sandbox.run("plan").ok().says("No findings");
}

#[test]
fn the_built_in_provider_under_a_legacy_address_is_mended() {
    let sandbox =
        TERRAFORM.create("resource \"terraform_data\" \"a\" {}\nresource \"null_resource\" \"b\" {}\n");
    sandbox.write(STATE, sandbox.read(STATE).replace("terraform.io/builtin/", "registry.terraform.io/-/"));
    TERRAFORM.init(&sandbox, &["null-3.2.4"]).fails("Invalid legacy provider address");
    sandbox.run("apply -y").ok().says("Patched 1 finding");
    TERRAFORM.run(&sandbox, PLAN).ok();
}
