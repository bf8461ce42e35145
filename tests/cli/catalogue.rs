//! The built-in migrations on states that real providers wrote, and a team's own beside them.

use serde_json::{Value, json};

use crate::support::*;

const FIX_ALL: &str = "apply -y --include-suspected --var client_secret=FAKE-sp-secret-0000 --now 2025-01-01";

/// Patches a fixture twice, and returns the result less its serial.
fn patched(name: &str, arguments: &str) -> String {
    let sandbox = Sandbox::with_fixture(name);
    sandbox.run(arguments).ok();
    let once = sandbox.read(STATE);
    sandbox.run(arguments).ok();
    assert_eq!(sandbox.read(STATE), once, "{name}: a second run changed it");
    let (serial, text) = without_serial(&once);
    assert_eq!(serial, without_serial(&fixture(name)).0 + 1, "{name}");
    text
}

#[test]
fn a_state_indented_by_four_keeps_its_indentation() {
    let name = "migrations/aks-empty-client-secret/tf0.11.14-az1.35.0/broken.tfstate";
    let expected = without_serial(&fixture(name))
        .1
        .replace("client_secret\": \"\"", &format!("client_secret\": \"{SECRET}\""));
    assert_eq!(patched(name, FIX_ALL), expected);
}

#[test]
fn keys_are_repaired_without_the_secret() {
    let twin = without_serial(&fixture("migrations/aks-empty-client-secret/rekeyed/broken.tfstate")).1;
    assert_eq!(
        patched(
            "migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate",
            "apply -y"
        ),
        twin
    );
}

#[test]
fn a_secret_is_never_written_under_a_hash() {
    let name = "migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate";
    let sandbox = Sandbox::with_fixture(name);
    sandbox
        .run(&format!("{FIX_ALL} --only aks-empty-client-secret"))
        .fails("a secret under a hash key does nothing");
    sandbox.run(&format!("{FIX_ALL} --provider-version azurerm=1.33.1")).ok().says("0 to patch, 1 left");
    assert_eq!(sandbox.read(STATE), fixture(name));
}

#[test]
fn where_there_is_no_twin_only_the_fault_changes() {
    for name in ["after-values", "with-data-source"] {
        let name = format!("migrations/aks-phantom-upgrade-settings/{name}/broken.tfstate");
        let mut expected: Value = serde_json::from_str(&without_serial(&fixture(&name)).1).unwrap();
        let mut resources = expected["resources"].as_array_mut().unwrap().iter_mut();
        let spot =
            resources.find(|resource| resource["name"] == "spot" && resource["mode"] == "managed").unwrap();
        spot["instances"][0]["attributes"]["upgrade_settings"] = json!([]);
        assert_eq!(serde_json::from_str::<Value>(&patched(&name, FIX_ALL)).unwrap(), expected, "{name}");
    }
    let open_ended = patched("migrations/gke-leftover-exclusions/open-ended/broken.tfstate", FIX_ALL);
    assert!(open_ended.contains("part3") && !open_ended.contains("part1") && !open_ended.contains("part2"));
}

#[test]
fn each_fixture_has_these_findings() {
    let mut table = String::new();
    for name in [fixtures_in("migrations"), fixtures_in("healthy"), fixtures_in("by-version")].concat() {
        let findings =
            Sandbox::with_fixture(&name).run("plan --format json --now 2025-01-01").ok().findings();
        if !name.ends_with("/broken.tfstate") {
            assert!(findings.iter().all(|finding| finding.ends_with("suspected")), "{name}: {findings:?}");
        }
        table += &format!("{name}: [{}]\n", findings.join(", "));
    }
    insta::assert_snapshot!(table);
}

#[test]
fn the_provider_version_confirms_or_rules_out() {
    let sandbox =
        Sandbox::with_fixture("migrations/aks-stale-start-date/tf1.5.7-az3.67-derived/broken.tfstate");
    let verdicts = |flags: &str| sandbox.run(&format!("plan --format json {flags}")).ok().findings();
    assert_eq!(verdicts(""), ["aks-stale-start-date suspected"]);
    assert!(verdicts("--now 2023-01-01T00:00:00Z").is_empty());
    sandbox.write(
        ".terraform.lock.hcl",
        "provider \"registry.opentofu.org/hashicorp/azurerm\" {\n  version = \"3.83.0\"\n}\n",
    );
    assert_eq!(verdicts(""), ["aks-stale-start-date confirmed"]);
    assert!(verdicts("--provider-version hashicorp/azurerm=3.84.0").is_empty());
    sandbox
        .run("plan -v --provider-version azurerm=3.62.1")
        .ok()
        .says("ruled out: azurerm 3.62.1 is outside");
    sandbox
        .run("plan --provider-version azurem=3.67.0")
        .ok()
        .says("no migration is about the provider azurem");
    sandbox.write(".terraform.lock.hcl", "<<<<<<< HEAD\n");
    sandbox.run("plan").fails(".terraform.lock.hcl:1:1");
}

#[test]
fn advice_writes_nothing_and_remains() {
    for version in ["0.11.14", "0.12.31"] {
        let name = format!("migrations/aks-autoscaler-pool-count/tf{version}-az1.35.0/broken.tfstate");
        let sandbox = Sandbox::with_fixture(&name);
        let ran = sandbox.run("apply -y --provider-version azurerm=1.35.0 --detailed-exitcode");
        ran.exits(2).says("Upgrading alone plans to destroy the cluster");
        assert_eq!((sandbox.read(STATE), sandbox.files("")), (fixture(&name), vec![STATE.to_owned()]));
    }
}

#[test]
fn own_migrations_run_after_the_built_in_ones_in_number_order() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.migration("10-second", "edit {\nat = name\nwhen = it == \"first\"\nset = \"second\"\n}");
    sandbox.migration(
        "9-first",
        "edit {\nat = name\nwhen = it == \"spot\" && self.upgrade_settings == []\nset = \"first\"\n}",
    );
    let ran = sandbox.run("apply -y --migrations fixes --format json").ok();
    assert_eq!(
        ran.findings(),
        ["aks-phantom-upgrade-settings confirmed", "9-first confirmed", "10-second confirmed"]
    );
    assert!(sandbox.read(STATE).contains("\"name\": \"second\""));
    assert_eq!(sandbox.json(STATE)["serial"], without_serial(&fixture(PHANTOM)).0 + 1);
}

#[test]
fn one_migration_patches_every_version_and_its_deposed_objects() {
    for name in fixtures_in("by-version").into_iter().filter(|name| name.contains("deposed")) {
        let sandbox = Sandbox::with_fixture(&name);
        sandbox.migration("gen", "edit {\nat = triggers.gen\nset = \"<9>\"\n}");
        sandbox.run("apply -y --migrations fixes").ok().says("null_resource.cbd (deposed object ");
        let serial = serde_json::from_str::<Value>(&fixture(&name)).unwrap()["serial"].as_u64().unwrap();
        let space = if name.contains("opentofu") { "" } else { " " };
        let mut expected = fixture(&name)
            .replace(&format!("serial\":{space}{serial},"), &format!("serial\":{space}{},", serial + 1));
        for old in ["1", "2"] {
            expected = expected
                .replace(&format!("gen\":{space}\"{old}\""), &format!("gen\":{space}\"\\u003c9\\u003e\""));
        }
        assert_eq!(sandbox.read(STATE), expected, "{name}");
    }
}

#[test]
fn a_migration_that_cannot_work_changes_nothing() {
    let state = state_of("a_b", json!({"attributes_flat": {"n": "1", "s.#": "1", "s.99": "x"}}));
    for (edits, code, message) in [
        ("edit {\nat = n\nset = it + 1\n}", 1, "does not converge"),
        ("edit {\nat = n\nset = 2\n}\nedit {\nat = n\nremove = true\n}", 1, "two of its edits overlap at n"),
        (
            "edit {\nat = n\nset = self.absent\n}",
            1,
            "a_b.r: migration m: fixes/m.hcl:10:7: there is no such attribute",
        ),
        ("edit {\nat = s[*]\nset = \"y\"\n}", 0, "only the provider can compute"),
    ] {
        let sandbox = Sandbox::with_state(&state);
        sandbox.migration("m", edits);
        sandbox.run("apply -y --migrations fixes").exits(code).says(message);
        assert_eq!(sandbox.read(STATE), state);
    }
}

#[test]
fn migrations_are_listed_shown_and_tested() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("migrations list").ok().stdout);
    sandbox
        .run("migrations show aks-stale-start-date")
        .ok()
        .says("Azure answers 400")
        .says("timecmp(it, now)");
    sandbox.run("migrations show aks-stale-date").fails("did you mean aks-stale-start-date?");
    sandbox.run("migrations test").ok().says(" passed, 0 failed");
    sandbox.write(
        "fixes/0001-example.hcl",
        fixture("formats/migration-1/0001-expired-maintenance-date.hcl").replace('\n', "\r\n"),
    );
    sandbox.run("migrations test fixes").ok().says("2 passed, 0 failed");
    sandbox.migration("m", "edit {\nat = a\nset = 1\n}\ntest \"t\" { before = { a = 2 } }");
    sandbox.run("migrations test fixes").exits(1).says("fixes/m.hcl:12:1: noisy");
    sandbox.migration("aks-stale-start-date", "edit {\nat = a\nset = 1\n}");
    sandbox.run("migrations list --migrations fixes").fails("both have the id");
}
