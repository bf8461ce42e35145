//! Each case of each built-in migration, as tests with its name.
//!
//! A case is a working directory in `testdata/migrations/ID/CASE`. It has `broken.tfstate`, `case.json` and, unless the
//! finding is advice, `repaired.tfstate`.

mod support;

use libtest_mimic::{Arguments, Trial};
use serde::Deserialize;
use serde_json::Value;

use support::*;

/// The content of `case.json`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    /// The flags that give evidence and inputs.
    args: String,
    /// The flags that give secrets, which a saved plan needs again.
    secrets: String,
    /// `ID VERDICT` for each finding.
    findings: Vec<String>,
    /// Whether it takes `--only` to patch them.
    only_when_named: bool,
    /// Whether the patch is of the state as a whole, and of none of its objects.
    changes_no_object: bool,
}

impl Case {
    fn only(&self) -> String {
        self.findings
            .iter()
            .map(|finding| format!(" --only {}", finding.split(' ').next().unwrap()))
            .collect()
    }
}

fn is_advice(sandbox: &Sandbox) -> bool {
    !sandbox.path("repaired.tfstate").exists()
}

fn assert_is_repaired(sandbox: &Sandbox) {
    let [(serial, text), (old_serial, _)] =
        [STATE, "broken.tfstate"].map(|name| without_serial(&sandbox.read(name)));
    assert_eq!((serial, text), (old_serial + 1, without_serial(&sandbox.read("repaired.tfstate")).1));
}

fn is_repaired_and_restored(sandbox: &Sandbox, case: &Case) {
    let apply = format!("apply -y --format json {} {}", case.args, case.secrets);
    let found = sandbox.run(&format!("{apply} --include-suspected")).ok().never_says("FAKE").findings();
    assert!(!found.is_empty() && found == case.findings, "{found:?}");
    if case.only_when_named || is_advice(sandbox) {
        assert_eq!(sandbox.read(STATE), sandbox.read("broken.tfstate"));
        sandbox.run(&format!("{apply} {}", case.only())).ok();
    }
    if is_advice(sandbox) {
        return assert_eq!(sandbox.read(STATE), sandbox.read("broken.tfstate"));
    }
    assert_is_repaired(sandbox);
    assert_eq!(sandbox.run(&apply).ok().statuses(), ["clean"]);
    let restored = sandbox.run("restore -y").ok().never_says("FAKE");
    assert_eq!(restored.all().contains("changes 0 objects"), case.changes_no_object);
    let [restored, broken] = [STATE, "broken.tfstate"].map(|name| without_serial(&sandbox.read(name)).1);
    assert_eq!(restored, broken);
}

fn goes_through_a_saved_plan(sandbox: &Sandbox, case: &Case) {
    sandbox.run(&format!("plan --out saved {} {}", case.only(), case.args)).ok();
    let applied = sandbox.run(&format!("apply -y --plan saved {}", case.secrets)).ok();
    if is_advice(sandbox) {
        applied.says("nothing to patch");
    } else {
        assert_is_repaired(sandbox);
    }
}

fn is_quiet_once_repaired(sandbox: &Sandbox, _: &Case) {
    sandbox.write(STATE, sandbox.read("repaired.tfstate"));
    let caveat = "Not checked: the providers' schemas and a real plan. Run `tfstate-fix doctor`.";
    assert_eq!(
        sandbox.run("plan --now 2025-01-01").ok().all(),
        format!("No findings in 1 state.\n{caveat}\n")
    );
}

fn every_migration_has_a_case(cases: &[String]) {
    let listed = Sandbox::new().run("migrations list --format json").ok().json();
    let mut ids =
        Vec::from_iter(listed["migrations"].as_array().unwrap().iter().map(|each| each["id"].clone()));
    let mut folders = Vec::from_iter(cases.iter().map(|case| Value::from(case.split('/').next())));
    folders.dedup();
    // The storage checks come first. Their faults are not in a state's content, so `tests/cli/recovering.rs` has them.
    let storage = [
        "damaged-state",
        "merge-conflict",
        "errored-state",
        "wrong-digest",
        "wrong-lineage",
        "stray-state-file",
    ];
    assert_eq!(Vec::from_iter(ids.drain(..storage.len())), storage);
    // The last check needs several states, so `tests/cli/two_owners.rs` has its cases.
    assert_eq!(ids.pop().unwrap(), "two-owners");
    // The checks of `doctor` come before it. They need real plans, so `tests/real/` has their cases.
    let of_doctor = [
        "lost-entry",
        "existing-object",
        "stale-id",
        "gone-object",
        "blocking-entry",
        "near-rename",
        "managed-twice",
    ];
    assert_eq!(ids.split_off(ids.len() - of_doctor.len()), of_doctor);
    ids.sort_by_key(Value::to_string);
    assert_eq!(folders, ids);
}

fn main() {
    let name =
        |state: &String| Some(state.strip_prefix("migrations/")?.strip_suffix("/broken.tfstate")?.to_owned());
    let cases = Vec::from_iter(fixtures_in("migrations").iter().filter_map(name));
    let mut trials = Vec::new();
    for case in &cases {
        let mut checks = vec![
            ("is_repaired_and_restored", is_repaired_and_restored as fn(&Sandbox, &Case)),
            ("goes_through_a_saved_plan", goes_through_a_saved_plan),
        ];
        if repository(&format!("testdata/migrations/{case}/repaired.tfstate")).exists() {
            checks.push(("is_quiet_once_repaired", is_quiet_once_repaired));
        }
        for (check, run) in checks {
            let case = case.clone();
            trials.push(Trial::test(format!("{}::{check}", case.replace('/', "::")), move || {
                let sandbox = Sandbox::with_case(&case);
                run(&sandbox, &serde_json::from_str(&sandbox.read("case.json"))?);
                Ok(())
            }));
        }
    }
    trials.push(Trial::test("every_migration_has_a_case", move || {
        every_migration_has_a_case(&cases);
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
