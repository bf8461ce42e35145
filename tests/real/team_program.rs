//! The program that writes through the CLI: its version, and the wrappers that CI actions put in its place.

use crate::backends::APPLY;
use crate::servers::Daemon;
use crate::support::*;
use crate::through_cli::{postgresql, sandbox};
use crate::tools::{OPENTOFU, TERRAFORM, TERRAFORM_0_12, Tool, installed};

const RESOURCE: &str = "resource \"null_resource\" \"x\" {}\n";
const TAINT: &str = "taint null_resource.x -y";

#[test]
fn a_team_on_0_12_is_not_locked_out_by_a_newer_terraform() {
    let (database, sandbox, old) = (Daemon::postgresql(), sandbox(), TERRAFORM_0_12);
    let backend =
        format!("terraform {{\nbackend \"pg\" {{\nconn_str = \"{}\"\n}}\n}}\n", database.connection());
    sandbox.write("main.tf", backend + RESOURCE);
    // On this backend, that version starts without any workspace.
    old.init(&sandbox, &["null-2.1.2"]).fails("No existing workspaces");
    old.run(&sandbox, "workspace new prod").ok();
    old.init(&sandbox, &["null-2.1.2"]).ok();
    old.run(&sandbox, "apply -auto-approve").ok();
    sandbox.run(TAINT).fails("would stamp version 1.15.5").says("Terraform 0.12 or earlier").says("--cli");
    assert_eq!(sandbox.files_ending(".backup"), [""; 0]);
    old.run(&sandbox, "plan -detailed-exitcode").ok();

    sandbox.run(&format!("{TAINT} --cli {}", old.path().display())).ok().says("for the push only");
    old.run(&sandbox, "plan").ok().says("1 to add");
    assert!(sandbox.read(&sandbox.files_ending(".tfstate.backup")[0]).contains("\"0.12.31\""));
}

#[test]
fn a_stored_version_that_can_be_read_is_never_raised() {
    let sandbox = TERRAFORM.create(RESOURCE);
    let older = sandbox.read(STATE).replace("1.15.5", "1.15.4");
    sandbox.write(STATE, &older);
    let taint = format!("{TAINT} --via-cli --cli {}", TERRAFORM.path().display());
    sandbox.run(&taint).fails("version 1.15.4 last wrote the state");
    assert_eq!(sandbox.read(STATE), older);
    sandbox.write("versions.tf.json", r#"{"terraform": {"required_version": ">= 1.15.5"}}"#);
    sandbox.run(&taint).ok();
}

/// Installs a wrapper as the setup actions do. It passes no input on, and copies what is printed to the job's outputs.
fn behind_wrapper(sandbox: &mut Sandbox, tool: Tool, name: &str) {
    let (folder, variable) = (sandbox.path(".action"), format!("{}_CLI_PATH", name.to_uppercase()));
    sandbox.write(".action/outputs", "");
    std::os::unix::fs::symlink(tool.path(), folder.join(format!("{name}-bin"))).unwrap();
    let wrapper =
        format!("touch ${variable}/used; ${variable}/{name}-bin \"$@\" </dev/null | tee -a $GITHUB_OUTPUT");
    sandbox.script(&format!(".action/{name}"), &wrapper);
    let terragrunt = installed("terragrunt-1.0.6/bin");
    sandbox.set("PATH", format!("{}:{}:/usr/bin:/bin", folder.display(), terragrunt.display()));
    sandbox.set(&variable, folder.display());
    sandbox.set("GITHUB_OUTPUT", folder.join("outputs").display());
}

fn assert_wrapper_is_unused(sandbox: &Sandbox) {
    assert!(!sandbox.path(".action/used").exists() && sandbox.read(".action/outputs").is_empty());
}

#[test]
fn the_wrapper_of_setup_terraform_is_passed_over() {
    let (mut project, _database) = postgresql();
    behind_wrapper(&mut project.sandbox, TERRAFORM, "terraform");
    project.sandbox.run(APPLY).ok();
    assert!(project.is_patched());
    project.sandbox.script("own", "echo leak >> $GITHUB_OUTPUT; exec terraform \"$@\"");
    project.sandbox.run("undo -y --cli ./own").ok();
    project.sandbox.run("doctor --cli .action/terraform").ok();
    assert_wrapper_is_unused(&project.sandbox);
}

#[test]
fn terragrunt_gets_past_the_wrapper_of_setup_opentofu() {
    let mut sandbox = sandbox();
    let state = "remote_state {\nbackend = \"local\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n\
        config = { path = \"${get_terragrunt_dir()}/.state.json\" }\n}\n";
    sandbox.write("terragrunt.hcl", state);
    sandbox.write("main.tf", "resource \"terraform_data\" \"a\" {}\n");
    sandbox.shell("terragrunt apply -auto-approve --non-interactive").ok();
    behind_wrapper(&mut sandbox, OPENTOFU, "tofu");
    sandbox.run("taint terraform_data.a -y").ok().never_says("for the push only");
    assert!(sandbox.read(".state.json").contains("tainted"));
    assert_wrapper_is_unused(&sandbox);
}
