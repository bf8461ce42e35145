//! Only the states that were meant are written: what `--recursive` takes, and what `--to-state` means.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::states::*;
use crate::support::*;

const REMOVE: &str = "rm t.a -r -y";
const MOVE: &str = "mv -y t.a t.a";

fn state(lineage: &str) -> String {
    let mut state = state_with("t.a");
    state["lineage"] = lineage.into();
    state.to_string()
}

fn emptied(sandbox: &Sandbox) -> Vec<String> {
    let mut files = sandbox.files_ending(".tfstate");
    files.retain(|file| !sandbox.read(file).contains("\"attributes\""));
    files
}

#[test]
fn a_search_reads_every_workspace_and_writes_only_those_that_the_flags_name() {
    let (sandbox, blue) = (Sandbox::new(), "app/terraform.tfstate.d/blue/terraform.tfstate");
    sandbox.write("app/terraform.tfstate", state("default"));
    sandbox.write(blue, state("blue"));
    assert_eq!(sandbox.run("list -r").ok().stdout.lines().count(), 2);
    assert_eq!(sandbox.run("plan -r --format json").ok().statuses().len(), 2);
    sandbox.refuses(REMOVE, "app (blue). Give --all-workspaces to take them all, or --workspace NAME");
    sandbox.run(&format!("{REMOVE} --workspace blue")).ok();
    assert_eq!(emptied(&sandbox), [blue]);
    sandbox.run(&format!("{REMOVE} --all-workspaces")).ok();
    assert_eq!(emptied(&sandbox).len(), 2);
}

#[test]
fn a_search_does_the_same_for_the_workspaces_of_a_remote_backend() {
    let sandbox = Sandbox::new();
    sandbox.write("app/main.tf", "terraform {\n  backend \"pg\" {}\n}\n");
    sandbox.write("default", state("default"));
    sandbox.write("prod", state("prod"));
    let cases = "list) printf '* default\\n  prod\\n';;\npull) cat ~/${TF_WORKSPACE:-default};;";
    sandbox.script("terraform", &format!("case $2 in\n{cases}\nesac"));
    sandbox.run("list -r --cli ./terraform").ok().says("app t.a app (workspace prod) t.a");
    sandbox.refuses(&format!("{REMOVE} --cli ./terraform"), "app (prod). Give --all-workspaces");
}

#[test]
fn a_search_writes_no_copy_of_a_state() {
    let sandbox = Sandbox::new();
    sandbox.write("prod/main.tf", "");
    for file in
        ["prod/terraform.tfstate", "prod/before.tfstate", "saved/prod.tfstate", "saved/terraform.tfstate"]
    {
        sandbox.write(file, state("prod"));
    }
    for file in ["bare/terraform.tfstate", "bare/2024/terraform.tfstate", "bare/old.tfstate"] {
        sandbox.write(file, state("bare"));
    }
    for file in ["new/errored.tfstate", "backups/gone.tfstate", "loose.tfstate"] {
        sandbox.write(file, state(file));
    }
    let copies = "leaves out these copies of states: backups/gone.tfstate";
    assert_eq!(sandbox.run("list -r").ok().says(copies).stdout.lines().count(), 3);
    assert_eq!(
        sandbox.run("history -r --format json").ok().says(copies).json()["states"].as_array().unwrap().len(),
        3
    );
    sandbox.run("rm t.a -r --out plan").ok();
    assert_eq!(sandbox.json("plan")["states"].as_array().unwrap().len(), 3);
    sandbox.run(REMOVE).ok().says("leaves out these copies of states: backups/gone.tfstate");
    assert_eq!(emptied(&sandbox), ["bare/terraform.tfstate", "loose.tfstate", "prod/terraform.tfstate"]);
    sandbox.refuses(&format!("{REMOVE} --state new"), "copies of states: new/errored.tfstate");
    sandbox.run(&format!("{REMOVE} --state new/errored.tfstate")).ok();
}

#[test]
fn a_search_writes_no_pulled_copy_of_a_remote_state() {
    let (sandbox, backend) = (Sandbox::new(), HttpBackend::start());
    backend.with("app", |slot| slot.state = Some(state("app")));
    let block = json!({"terraform": {"backend": {"http": {"address": backend.server.url() + "/app"}}}});
    sandbox.write("app/main.tf.json", block.to_string());
    sandbox.write("pulled.tfstate", state("app"));
    sandbox.run(&format!("{REMOVE} --lock=false")).ok();
    assert_eq!(sandbox.read("pulled.tfstate"), state("app"));
    assert!(!backend.state("app").contains("attributes"));
}

#[test]
fn a_search_writes_no_state_that_may_be_a_copy() {
    let sandbox = Sandbox::new();
    for folder in ["prod", "prod2"] {
        sandbox.write(&format!("{folder}/main.tf"), "");
        sandbox.write(&format!("{folder}/{STATE}"), state("prod"));
    }
    sandbox.refuses(REMOVE, "it has the same lineage as prod2/terraform.tfstate, so it may be a copy");
    assert_eq!(sandbox.run("plan -r --format json").ok().statuses(), ["clean"; 2]);
    sandbox.write("main.tf", "");
    sandbox.write(STATE, state("prod"));
    sandbox.run(REMOVE).fails("prod2/terraform.tfstate: it has the same lineage as terraform.tfstate");
    assert_eq!(emptied(&sandbox), [STATE]);
    sandbox.run("rm t.a -y --state prod --state prod2").ok();

    let sandbox = Sandbox::with_state("");
    sandbox.write("yesterday.tfstate", state("only"));
    sandbox.refuses(REMOVE, "it cannot be compared with terraform.tfstate");
}

#[test]
fn a_destination_whose_workspace_could_be_either_stops_the_move() {
    let sandbox = Sandbox::new();
    sandbox.write("app/terraform.tfstate.d/prod/terraform.tfstate", state("app"));
    sandbox.write("data/terraform.tfstate.d/prod/.keep", "");
    let command = format!("{MOVE} --state app --to-state data");
    for flag in ["--workspace prod", "--all-workspaces"] {
        sandbox.refuses(&format!("{command} {flag}"), "--to-workspace prod or --to-workspace default");
    }
    sandbox.write("app/.terraform/environment", "prod");
    sandbox.refuses(&command, "--to-workspace prod or --to-workspace default");
    sandbox.write("data/.terraform/environment", "prod");
    sandbox.run(&format!("{command} --workspace prod")).ok();
    assert_eq!(sandbox.listing("data/terraform.tfstate.d/prod/terraform.tfstate"), "t.a=0");
}

#[test]
fn a_destination_that_may_be_mistyped_stops_the_move() {
    let sandbox = Sandbox::with_state(state("app"));
    sandbox.write("data/.keep", "");
    sandbox.write("data.tfstate", state("data"));
    sandbox.write("remote/main.tf", "terraform {\n  backend \"pg\" {}\n}\n");
    for (destination, message) in [
        ("dta", "give a name that ends in .tfstate"),
        ("new.json", "give a name that ends in .tfstate"),
        ("dta/", "there is no directory dta/"),
        ("data", "there is also the file data.tfstate"),
        ("remote/terraform.tfstate", "Terraform would never read the new file"),
    ] {
        sandbox.refuses(&format!("{MOVE} --to-state {destination}"), message);
    }
    sandbox.run(&format!("{MOVE} --to-state data/")).ok();
    assert_eq!(sandbox.listing("data/terraform.tfstate"), "t.a=0");
}

#[test]
fn a_printed_command_works_for_a_name_that_begins_with_a_dash() {
    let sandbox = Sandbox::new();
    sandbox.write("-x.tfstate", state("x"));
    let ran = sandbox.run("rm t.a -y --state=-x.tfstate").ok();
    let restore = ran.stdout.lines().find(|line| line.trim().starts_with("tfstate-fix restore")).unwrap();
    sandbox.shell(&format!("{restore} -y")).ok();
    assert_eq!(sandbox.listing("-x.tfstate"), "t.a=0");
}

#[test]
fn reimport_suggests_no_sibling_for_an_absent_address() {
    let sandbox = Sandbox::with_addresses("t.a[0]");
    sandbox.write("main.tf", "");
    sandbox.refuses("reimport -y t.a[1] id", "there is no entry to replace").never_says("t.a[0]");
}

#[test]
fn a_search_for_a_value_finds_it_with_or_without_quotes() {
    let attributes = json!({"port": 5432, "version": "13", "public": true});
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": attributes})));
    for (condition, is_found) in [
        (r#"self.port=="5432""#, true),
        (r#"self.port!="5432""#, false),
        (r#"self.port=="5433""#, false),
        (r#"contains(["5432"],self.port)"#, true),
        ("self.version==13", true),
        (r#"self.version=="13.0""#, false),
        (r#"self.public=="true""#, true),
    ] {
        assert_eq!(
            sandbox.run(&format!("list --where {condition}")).ok().stdout == "a_b.r\n",
            is_found,
            "{condition}"
        );
    }
}
