//! Flags that choose findings, and exit codes.

use crate::support::*;

#[test]
fn a_suspected_finding_is_left_until_it_is_included() {
    let name = "migrations/gke-leftover-exclusions/google3.51.0/broken.tfstate";
    for flag in ["--include-suspected", "--only gke-leftover-exclusions"] {
        let sandbox = Sandbox::with_fixture(name);
        sandbox.run("apply -y --detailed-exitcode").ok().says("--include-suspected would patch it");
        assert_eq!(sandbox.read(STATE), fixture(name));
        sandbox.run(&format!("plan --detailed-exitcode {flag}")).exits(2);
        sandbox.run(&format!("apply -y --detailed-exitcode {flag}")).ok();
        assert!(!sandbox.read(STATE).contains("part1"));
    }
}

#[test]
fn only_skip_and_target_narrow_the_run() {
    let sandbox = Sandbox::demo();
    let found = |flags: &str| sandbox.run(&format!("plan --format json {flags}")).ok().findings();
    assert_eq!(found("").len(), 4);
    assert_eq!(found("--only aks-stale-start-date"), ["aks-stale-start-date confirmed"]);
    assert_eq!(found("--skip aks-stale-start-date,gke-leftover-exclusions").len(), 2);
    assert_eq!(
        found("--target *.main"),
        ["aks-stale-start-date confirmed", "gke-leftover-exclusions suspected"]
    );
    assert_eq!(found("--target azurerm_kubernetes_cluster.imported"), ["aks-empty-client-secret confirmed"]);
    sandbox
        .run("apply -y --target *.main --target module.typo")
        .fails("--target \"module.typo\" matches no resource");
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
}

#[test]
fn exit_codes_follow_terraform() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.run("plan").ok();
    sandbox.run("plan --detailed-exitcode").exits(2);
    sandbox.run("plan --detailed-exitcode . absent.tfstate").exits(1);
    sandbox.run("--help").ok();
    sandbox.run("--no-color --no-settings plan --detailed-exitcode").exits(2);
    sandbox.run("--skip aks-phantom-upgrade-settings apply -y").fails("goes after 'apply'");
    for wrong in [
        "plan --nonsense",
        "plan --only nonsense",
        "plan --now 2024-01-01T00:00",
        "plan --provider-version 3",
        "migrations",
    ] {
        sandbox.run(wrong).exits(1);
    }
    sandbox.run("apply -y --detailed-exitcode").ok();
    sandbox.run("plan --detailed-exitcode").ok().says("No findings");
}

#[test]
fn without_a_terminal_the_bare_command_is_plan() {
    let sandbox = Sandbox::demo();
    assert_eq!(sandbox.run("").ok().stdout, sandbox.run("plan").ok().stdout);
    assert_eq!(sandbox.run("terraform.tfstate --format json").ok().statuses(), ["affected"]);
    assert_eq!(sandbox.files(""), [".terraform.lock.hcl", STATE]);
}
