//! HCP Terraform through the real CLI, against a stand-in.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::hcp_mock::{HOST, Hcp};
use crate::support::server::{Fate, Server};
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::TERRAFORM;

const SET: &str = "set terraform_data.r id new -y";

/// The `cloud` block takes its workspace from the environment.
fn project() -> (Sandbox, Hcp, Server) {
    let (mut sandbox, hcp) = (sandbox(), Hcp::default());
    let served = hcp.clone();
    let server = Server::start(move |request| served.handle(request));
    server.stand_in_for_the_clouds(&mut sandbox);
    sandbox.set("TF_WORKSPACE", "app");
    sandbox.set("TF_TOKEN_hcp_example_test", "dummy-token");
    sandbox.write(
        "main.tf",
        format!("terraform {{\ncloud {{\nhostname = \"{HOST}\"\norganization = \"org\"\n}}\n}}\n"),
    );
    let state = state_of("terraform_data", json!({"attributes": {"id": "old"}}));
    hcp.workspace().state = Some(state.replace("registry.terraform.io/hashicorp", "terraform.io/builtin"));
    TERRAFORM.run(&sandbox, "init").ok();
    (sandbox, hcp, server)
}

#[test]
fn a_workspace_from_the_environment_is_patched_despite_notices_of_retries() {
    let (sandbox, hcp, server) = project();
    let reads = AtomicUsize::new(0);
    server.intercept(move |request| {
        let is_read = request.url.path().ends_with("current-state-version");
        if is_read && reads.fetch_add(1, SeqCst) < 2 { Fate::Refuse(503) } else { Fate::Pass }
    });
    sandbox.run(SET).ok().says("Patched 1 finding");
    assert!(hcp.workspace().state.as_ref().unwrap().contains("\"new\"") && !hcp.workspace().is_locked);

    server.requests();
    sandbox.run("plan --workspace typo").fails("there is no workspace \"typo\"");
    assert!(server.requests().iter().all(|request| request.method == "GET"));
    hcp.workspace().state = None;
    sandbox.run("plan").fails("the token may not read").says("no such state");
}

#[test]
fn refusals_are_named_and_a_lock_that_stays_is_reported() {
    let (sandbox, hcp, server) = project();
    hcp.workspace().is_locked = true;
    sandbox.run(SET).fails("locked by another run (lock ID org/app).").never_says("left behind");

    hcp.workspace().is_locked = false;
    hcp.workspace().terraform_version = Some("0.13.0");
    sandbox.run(SET).fails("nothing was written").says("Incompatible Terraform version");
    assert!(sandbox.files_ending(".tfstate.backup").is_empty());

    hcp.workspace().terraform_version = None;
    server.intercept(|request| if request.method == "PUT" { Fate::Refuse(403) } else { Fate::Pass });
    sandbox.run(SET).fails("could not be confirmed").says("TF_WORKSPACE=app terraform force-unlock org/app");
    assert!(hcp.workspace().is_locked);
    TERRAFORM.run(&sandbox, "force-unlock -force org/app").ok();
    assert!(!hcp.workspace().is_locked);
}
