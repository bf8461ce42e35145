//! Talking to providers, and forecasting with them.

use std::fs;

use serde_json::{Value, json};

use crate::programs::with_program;
use crate::support::*;

pub const SECRET: &str = "FAKE-marker-7731";
const FORECAST: &str = "plan --upgrade fake=2.0.0 --format json";

/// A state with one resource for each word of `entries`. `a.crash` is `fake_a.crash`, whose `name` is `crash`.
pub fn state(entries: &str) -> Value {
    let resource = |entry: &str| {
        let (kind, name) = entry.split_once('.').unwrap();
        let attributes = json!({"id": entry, "name": name, "size": null, "tags": null, "any": null, "blob": SECRET, "rules": []});
        json!({
            "mode": "managed", "type": format!("fake_{kind}"), "name": name,
            "provider": "provider[\"registry.terraform.io/hashicorp/fake\"]",
            "instances": [{"schema_version": 1, "attributes": attributes, "sensitive_attributes": []}],
        })
    };
    json!({"version": 4, "serial": 1, "lineage": entries, "resources": Value::from_iter(entries.split(' ').map(resource))})
}

/// A sandbox with a state, in which the stand-in for Terraform fetches the scripted provider.
pub fn sandbox(script: Value, state: &Value) -> Sandbox {
    let mut sandbox = with_program("terraform");
    sandbox.set("XDG_CACHE_HOME", sandbox.path("cache").display());
    sandbox.set("AWS_SECRET_ACCESS_KEY", "FAKE-key");
    sandbox.write("script.json", script.to_string());
    sandbox.write("calls", "");
    sandbox.write(STATE, format!("{state:#}\n"));
    sandbox
}

pub fn calls(sandbox: &Sandbox, start: &str) -> usize {
    sandbox.read("calls").lines().filter(|line| line.starts_with(start)).count()
}

fn has_ended(sandbox: &Sandbox) -> bool {
    fs::File::open(sandbox.path("running")).unwrap().try_lock().is_ok()
}

/// `ADDRESS: TEXT` for each note of this kind on the first state.
fn notes(ran: &Ran, kind: &str) -> Vec<String> {
    let all = ran.json()["states"][0]["upgrade"]["notes"].take();
    let of_kind = all.as_array().unwrap().iter().filter(|note| note["kind"] == kind);
    of_kind
        .map(|note| format!("{}: {}", note["address"].as_str().unwrap(), note["text"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn assert_each_has(found: &[String], expected: &[&str]) {
    let has_all = found.len() == expected.len()
        && found.iter().zip(expected).all(|(found, expected)| {
            let (address, text) = expected.split_once(": ").unwrap();
            found.starts_with(address) && found.contains(text)
        });
    assert!(has_all, "{found:#?}");
}

pub fn both_protocols_give_findings_and_notes_and_no_secret() {
    for protocol in [5, 6] {
        let mut state = state("a.fine a.refuse gone.x b.ahead c.new-id d.old e.unconfigured");
        state["resources"][3]["instances"][0]["schema_version"] = 2.into();
        state["resources"][5]["instances"][0]["schema_version"] = 0.into();
        state["resources"][5]["instances"][0]["attributes"]["old"] = "FAKE-unmarked".into();
        let sandbox = sandbox(json!({"protocol": protocol}), &state);
        let ran = sandbox
            .run(&format!("{FORECAST} --detailed-exitcode"))
            .exits(2)
            .says("Fetching hashicorp/fake 2.0.0");
        assert_eq!(
            ran.findings(),
            [
                "upgrade-unreadable-entry confirmed",
                "upgrade-missing-type confirmed",
                "upgrade-newer-version confirmed"
            ]
        );
        assert_each_has(
            &notes(&ran, "dropped-value"),
            &["fake_c.new-id: `blob`", "fake_d.old: `old` is set"],
        );
        assert_each_has(&notes(&ran, "new-id"), &["fake_c.new-id: id would change"]);
        assert_each_has(&notes(&ran, "no-way-back"), &["fake_d.old: version 0 would become 1"]);
        assert_each_has(
            &notes(&ran, "cannot-tell"),
            &["fake_e.unconfigured: may only lack its configuration"],
        );
        for format in ["text", "diff", "markdown", "json", "sarif"] {
            let ran = sandbox.run(&format!("plan --upgrade fake=2.0.0 --format {format}")).ok();
            ran.never_says("Fetching")
                .says("cannot parse")
                .says("fake_e.unconfigured")
                .says("fake_d.old")
                .never_says("FAKE")
                .never_says("marker");
        }
        let known =
            ["start", "GetSchema", "GetProviderSchema", "GetResourceIdentitySchemas", "UpgradeResourceState"];
        assert!(sandbox.read("calls").lines().all(|line| known.contains(&line.split(' ').next().unwrap())));
        assert!(has_ended(&sandbox));
        assert_eq!((sandbox.json(STATE), sandbox.files("temp")), (state, vec!["temp/.keep".into()]));
    }
}

pub fn one_process_with_no_variable_of_ours_serves_a_fleet() {
    let sandbox = sandbox(json!({"protocol": 6}), &state("a.fine"));
    for (folder, entries) in
        [("a", "a.one b.two"), ("b", "gone.x"), ("c", "a.unconfigured"), ("d", "a.three")]
    {
        sandbox.write(&format!("fleet/{folder}/{STATE}"), state(entries).to_string());
    }
    sandbox.write(&format!("fleet/e/{STATE}"), state_of("other_a", json!({"attributes": {"id": "i"}})));
    let ran = sandbox.run("plan -r fleet --upgrade fake=~>2.0").ok().says("Only a plan shows new defaults");
    let end = "Ready 2 Need work 1 fleet/b/terraform.tfstate Need a plan to tell 1 fleet/c/terraform.tfstate Not concerned 1";
    assert!(unwrapped(&ran.stdout).replace('\\', "/").ends_with(end), "{}", ran.stdout);
    assert_eq!((calls(&sandbox, "start"), sandbox.read("log").lines().count()), (1, 1));
    let start = sandbox.read("calls").lines().next().unwrap().to_owned();
    if cfg!(unix) {
        assert_eq!(start, "start PLUGIN_CLIENT_CERT PLUGIN_PROTOCOL_VERSIONS TF_PLUGIN_MAGIC_COOKIE TMPDIR");
    }
    assert!(!start.contains("AWS_SECRET"));
    // Without the flag, no provider runs, even where one is installed.
    crate::stand_in::install(&sandbox.path(".terraform/providers"), &sandbox.path(""));
    sandbox.run("plan --provider-version fake=2.0.0").ok().says("--upgrade=fake=2.0.0");
    assert_eq!(calls(&sandbox, "start"), 1);
}

pub fn a_crash_a_hang_and_nonsense_cost_only_their_entries() {
    let sandbox = sandbox(
        json!({"protocol": 5}),
        &state("a.crash a.after b.hang c.huge d.nonsense e.misfit f.fine f.refuse"),
    );
    let ran = sandbox.run(&format!("{FORECAST} --timeout 5s")).ok();
    let expected = [
        "fake_a.crash: crashed on fake_a at schema version 1",
        "fake_a.after: crashed on fake_a at schema version 1",
        "fake_b.hang: did not answer within 5s",
        "fake_c.huge: larger than the limit of 64 MiB",
        "fake_d.nonsense: not MessagePack",
        "fake_e.misfit: does not fit the provider's own schema",
    ];
    assert_each_has(&notes(&ran, "cannot-tell"), &expected);
    assert_eq!(ran.findings(), ["upgrade-unreadable-entry confirmed"]);
    assert_eq!((calls(&sandbox, "start"), calls(&sandbox, "UpgradeResourceState")), (5, 9));
    assert!(has_ended(&sandbox));
}

/// A sandbox with 16 states of sound entries. Every fourth state also has one of `faulty`, while those last.
fn fleet(faulty: &[&str]) -> Sandbox {
    let sandbox = sandbox(json!({"protocol": 6}), &state("a.fine"));
    let sound = Vec::from_iter((0..30).map(|number| format!("b.r{number}"))).join(" ");
    for number in 0..16 {
        let second = if number % 4 == 0 { faulty.get(number / 4) } else { None };
        sandbox.write(
            &format!("fleet/{number}/{STATE}"),
            state(&format!("f.n{number} {} {sound}", second.unwrap_or(&"f.fine"))).to_string(),
        );
    }
    sandbox
}

pub fn a_crash_is_not_blamed_on_the_entries_of_other_states() {
    let sandbox = fleet(&["a.crash", "c.crash", "d.crash", "e.crash"]);
    sandbox
        .run("plan -r fleet --upgrade fake=2.0.0")
        .ok()
        .says("Ready 12")
        .says("Need a plan to tell 4")
        .never_says("did not answer")
        .never_says("fake_b");
    assert!(has_ended(&sandbox));
}

pub fn a_hang_of_the_whole_process_is_not_blamed_on_the_entries_of_other_states() {
    let sandbox = fleet(&["a.freeze"]);
    sandbox
        .run("plan -r fleet --upgrade fake=2.0.0 --timeout 4s")
        .ok()
        .says("On fake_a at schema version 1, the provider did not answer within 4s")
        .says("Ready 15")
        .says("Need a plan to tell 1")
        .never_says("fake_b");
    assert!(has_ended(&sandbox));
}

pub fn a_provider_that_keeps_hanging_is_asked_nothing_more() {
    let sandbox = sandbox(json!({"protocol": 6}), &state("a.hang a.after b.hang f.before c.hang f.after"));
    let ran = sandbox.run(&format!("{FORECAST} --timeout 3s")).ok();
    let expected = [
        "fake_a.hang: did not answer",
        "fake_a.after: did not answer",
        "fake_b.hang: did not answer",
        "fake_c.hang: did not answer",
        "fake_f.after: has hung on 3 entries",
    ];
    assert_each_has(&notes(&ran, "cannot-tell"), &expected);
}

pub fn a_crash_is_noticed_while_the_connection_stays_open() {
    let sandbox = sandbox(json!({"protocol": 6, "start": "launcher"}), &state("a.crash b.fine"));
    let ran = sandbox.run(FORECAST).ok();
    assert_each_has(&notes(&ran, "cannot-tell"), &["fake_a.crash: crashed on fake_a at schema version 1"]);
    // On Windows, a child that starts at once can do so before the provider has joined our job.
    if cfg!(unix) {
        wait_until("the provider's child to end", || has_ended(&sandbox));
    }
}

pub fn a_provider_that_does_not_start_as_it_must_gets_no_entry() {
    for (start, why) in [
        ("wrong-certificate", "does not prove that it has the certificate"),
        ("no-tls", "offers no TLS"),
        ("exit", "ends before its handshake"),
        ("chatter", "not the handshake of a provider"),
        ("hang", "did not answer within 4s"),
    ] {
        let sandbox = sandbox(json!({"protocol": 6, "start": start}), &state("a.one gone.two"));
        let timeout = if start == "hang" { "1s" } else { "30s" };
        let ran = sandbox.run(&format!("{FORECAST} --timeout {timeout}")).fails(why);
        assert_each_has(
            &notes(&ran, "cannot-tell"),
            &[&format!("fake_a.one: {why}"), &format!("fake_gone.two: {why}")],
        );
        let upgrade = &ran.json()["states"][0]["upgrade"];
        assert_eq!((&upgrade["readiness"], &upgrade["entries"]), (&json!("needs-plan"), &json!(0)));
        assert_eq!(ran.statuses(), ["affected"]);
        assert_eq!(sandbox.read("calls").lines().count(), calls(&sandbox, "start"), "{start}");
        assert!(calls(&sandbox, "start") <= 2, "{start}");
    }
}

pub fn a_provider_that_dies_once_at_its_start_is_started_again() {
    let sandbox = sandbox(json!({"protocol": 6, "start": "exit-once"}), &state("a.one b.two"));
    sandbox.run("plan --upgrade fake=2.0.0").ok().says("got a verdict on 2 entries").says("Ready 1");
    assert_eq!(calls(&sandbox, "start"), 2);
}

pub fn no_provider_outlives_a_run_that_is_killed() {
    let sandbox = sandbox(json!({"protocol": 6}), &state("a.hang"));
    let mut run = sandbox.command(&format!("{FORECAST} --timeout 10m")).spawn().unwrap();
    wait_until("the provider to hang", || calls(&sandbox, "UpgradeResourceState") == 1);
    assert!(!has_ended(&sandbox));
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the provider to end", || has_ended(&sandbox));
    if cfg!(unix) {
        assert_eq!(sandbox.files("temp"), ["temp/.keep"]);
    }
}

pub fn a_forecast_that_cannot_be_made_fails() {
    let sandbox = sandbox(json!({"protocol": 6}), &state("a.one"));
    sandbox.write("other.tfstate", state("a.two").to_string());
    let ran = sandbox.run("plan . other.tfstate --upgrade fake=9.9.9").fails("no available releases match");
    assert_eq!((ran.stderr.matches("cannot fetch").count(), ran.stdout.as_str()), (1, ""));
    for (arguments, error) in [
        ("plan --upgrade faek=2.0.0", "no state of this run uses the provider faek (did you mean fake?)"),
        ("plan --upgrade fake=2", "'fake=~> 2.0'"),
        ("plan --upgrade fake", "expected NAME=VERSION"),
        ("plan --upgrade fake=2.0.0 --upgrade hashicorp/fake=2.1.0", "twice"),
        ("plan --upgrade fake=2.0.0 --out saved", "no plan for --out"),
        ("plan --upgrade fake=2.0.0 --target fake_a.tow", "matches no resource"),
        ("apply --upgrade fake=2.0.0", "--upgrade"),
        ("doctor --upgrade fake=2.0.0 --fix", "takes no --fix"),
    ] {
        sandbox.run(arguments).fails(error);
    }
    sandbox
        .run("plan --upgrade registry.terraform.io/hashicorp/else=1.0.0")
        .ok()
        .says("no state of this run uses");
}
