//! What the reports look like.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

#[test]
fn the_demo_in_text_and_json() {
    let sandbox = Sandbox::demo();
    assert_snapshot!("demo_text", sandbox.run("plan").ok().stdout);
    assert_snapshot!("demo_json", sandbox.run("plan --format json").ok().stdout);
}

#[test]
fn flat_faults_and_advice() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hashed",
        fixture("migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate"),
    );
    sandbox
        .write("scaled", fixture("migrations/aks-autoscaler-pool-count/tf0.11.14-az1.35.0/broken.tfstate"));
    assert_snapshot!(sandbox.run("plan hashed scaled --var client_secret=s3cret").ok().stdout);
}

#[test]
fn what_changed_inside_long_text_is_marked() {
    let id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourcegroups/demo/providers/Microsoft.Network/x";
    let script = "one\ntwo\nresourcegroups: 3\nfour\ngone\nfive\n";
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"id": id, "script": script}})));
    let set = r#"replace(replace(it, "resourcegroups", "resourceGroups"), "gone\n", "")"#;
    sandbox.migration("m", &format!("edit {{\nat = [id, script]\nset = {set}\n}}"));
    assert_snapshot!(sandbox.run("plan --migrations fixes").ok().stdout);
}

#[test]
fn colour_is_used_only_where_it_is_wanted() {
    let sandbox = Sandbox::demo();
    let is_coloured = |flags: &str, variables: &[&str]| {
        Ran::of(sandbox.command(&format!("plan {flags}")).envs(variables.iter().map(|name| (name, "1"))))
            .ok()
            .stdout
            .contains("\x1b[31m")
    };
    assert!(is_coloured("--color always", &[]) && is_coloured("", &["CLICOLOR_FORCE"]));
    assert!(
        !is_coloured("", &[])
            && !is_coloured("", &["CLICOLOR_FORCE", "NO_COLOR"])
            && !is_coloured("--no-color", &["CLICOLOR_FORCE"])
    );
    assert!(!is_coloured("--color always --format json", &[]));
}

fn cluster(name: &str, exclusion: &str) -> String {
    let exclusions = json!([{"exclusion_name": exclusion, "end_time": "2020-01-01T00:00:00Z"}]);
    let attributes = json!({"name": name, "project": "p", "location": "l", "maintenance_policy": [{"maintenance_exclusion": exclusions}]});
    state_of("google_container_cluster", json!({"index_key": exclusion, "attributes": attributes}))
}

#[test]
fn text_from_a_state_stays_text() {
    for hostile in [
        "a b'; touch pwned #",
        "$(touch pwned)`touch pwned`",
        "x\n\x1b]0;t\x07\u{9b}2J\u{202e}'; touch pwned #",
    ] {
        let sandbox = Sandbox::with_state(cluster("c", hostile));
        for format in ["text", "diff", "markdown", "json", "sarif"] {
            let output = sandbox.run(&format!("plan --format {format}")).ok().all();
            assert!(!output.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{output}");
        }
        let report = sandbox.run("plan --format json").json();
        let command = report["states"][0]["findings"][0]["commands"][0].as_str().unwrap();
        let ran = sandbox.shell(&format!("gcloud() {{ printf %s \"$#:$9\"; }}; {command}")).ok();
        assert_eq!(ran.stdout, format!("9:--remove-maintenance-exclusion={hostile}"));
        assert_eq!(sandbox.files(""), [STATE]);
    }
    let sandbox = Sandbox::with_state(cluster("--impersonate-service-account=x", "e"));
    sandbox.run("plan").ok().says("would read as an option").never_says("impersonate");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = Sandbox::demo();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Ran::of(sandbox.command("plan").stdout(writer)).ok().stderr, "");
}
