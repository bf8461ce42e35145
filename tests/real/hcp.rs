//! HCP Terraform's stand-in, used by real Terraform and by our driver.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::support::hcp::{Hcp, Lock, ORGANIZATION, TOKEN, declare};
use crate::support::server::Fate;
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::{OPENTOFU, TERRAFORM};

const SET: &str = "set terraform_data.r id new -y";

fn old_state() -> String {
    state_of("terraform_data", json!({"attributes": {"id": "old"}}))
        .replace("registry.terraform.io/hashicorp", "terraform.io/builtin")
}

/// The `cloud` block takes its workspace from the environment.
fn project() -> (Sandbox, Hcp) {
    let mut sandbox = sandbox();
    let hcp = Hcp::start(&mut sandbox);
    sandbox.set("TF_WORKSPACE", "app");
    declare(&sandbox, "cloud", "");
    hcp.add("app", &old_state());
    TERRAFORM.run(&sandbox, "init").ok();
    (sandbox, hcp)
}

#[test]
fn each_kind_of_block_is_read_as_init_records_it() {
    for (tool, block, workspaces, selected) in [
        (TERRAFORM, "cloud", "name = \"my-app\"", None),
        (TERRAFORM, "cloud", "tags = [\"env\"]", Some("my-app")),
        (TERRAFORM, "cloud", "tags = { env = \"prod\" }\nproject = \"web\"", Some("my-app")),
        (TERRAFORM, "backend \"remote\"", "name = \"my-app\"", None),
        (TERRAFORM, "backend \"remote\"", "prefix = \"my-\"", Some("app")),
        (OPENTOFU, "cloud", "tags = [\"env\"]", Some("my-app")),
    ] {
        let mut sandbox = sandbox();
        let hcp = Hcp::start(&mut sandbox);
        hcp.add("my-app", &old_state());
        hcp.with("my-app", |own| (own.project, own.tags) = ("web", [("env".into(), "prod".into())].into()));
        declare(&sandbox, block, &format!("workspaces {{\n{workspaces}\n}}"));
        selected.inspect(|name| sandbox.write(".terraform/environment", name));
        tool.run(&sandbox, "init").ok();
        sandbox.run(SET).ok().says("Lock: the workspace's own").never_says("CLI");
        tool.run(&sandbox, "state pull").ok().says("\"new\"");
    }
}

#[test]
fn terraform_reads_the_outputs_and_respects_our_lock() {
    let (sandbox, hcp) = project();
    hcp.with("app", |own| own.runs_locally = true);
    sandbox.write("more.tf", "resource \"terraform_data\" \"r\" {}\noutput \"plain\" { value = toset([1]) }\noutput \"hidden\" {\nvalue = \"FAKE\"\nsensitive = true\n}\n");
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok();
    let outputs = TERRAFORM.run(&sandbox, "output -json").ok().json();
    hcp.server.intercept(|request| {
        if request.url.path().ends_with("/unlock") { Fate::Refuse(500) } else { Fate::Pass }
    });
    sandbox.run(SET).fails("terraform force-unlock org/app");
    hcp.server.intercept(|_| Fate::Pass);
    let sent =
        |back: usize| hcp.with("app", |own| own.versions[own.versions.len() - back].outputs.clone().unwrap());
    assert_eq!(sent(1), sent(2));
    assert_eq!(TERRAFORM.run(&sandbox, "output -json").ok().json(), outputs);

    TERRAFORM.run(&sandbox, "plan").fails("already locked");
    sandbox.run("unlock").ok().says("user tester (tfstate-fix by");
    TERRAFORM.run(&sandbox, "force-unlock -force org/app").ok();
    TERRAFORM.run(&sandbox, "plan -detailed-exitcode").ok();
}

#[test]
fn variables_that_exist_only_remotely_are_named() {
    let (mut sandbox, hcp) = project();
    sandbox
        .write("more.tf", "variable \"region\" { default = \"a\" }\nresource \"terraform_data\" \"r\" {}\n");
    hcp.with("app", |own| own.variables = vec![("terraform", "region"), ("env", "CLOUD_KEY")]);
    for command in ["doctor", "set terraform_data.r id new --verify --dry-run"] {
        let ran = sandbox
            .run(command)
            .ok()
            .says("--var-file FILE: region")
            .says("environment: CLOUD_KEY")
            .never_says("FAKE-remote-value");
        assert_eq!(unwrapped(&ran.all()).matches("exist only in HCP Terraform").count(), 1);
    }
    sandbox.set("CLOUD_KEY", "FAKE");
    sandbox
        .run("doctor --var region=b")
        .ok()
        .says("would start a run in HCP Terraform")
        .never_says("exist only");
    hcp.with("app", |own| own.denied.push("can-read-variable"));
    sandbox.run("doctor").ok().says("may have variables that exist only in HCP Terraform");
    hcp.with("app", |own| own.runs_locally = true);
    sandbox.run("doctor").ok().never_says("exist only").never_says("private copy");
}

#[test]
fn three_hundred_workspaces_are_planned_patched_and_undone() {
    let (sandbox, hcp) = project();
    let names = Vec::from_iter((0..300).map(|number| format!("w{number:03}")));
    for name in &names {
        hcp.add(name, &fixture(PHANTOM));
        hcp.with(name, |own| own.tags = [("aks".into(), String::new())].into());
    }
    hcp.with("w123", |own| own.lock = Lock::of("run-abc", ""));
    hcp.service().rate_limit = 150;
    let fleet = format!("{ORGANIZATION} --tag aks --jobs 64 --format json");
    let pulled = |name: &str| {
        Ran::of(TERRAFORM.command(&sandbox, "state pull").env("TF_WORKSPACE", name)).ok().json()["resources"]
            .take()
    };
    let original = pulled("w299");

    // A run cannot know what the one before it has used of the limit.
    let run = |arguments: &str| {
        hcp.service().recent.clear();
        let ran = sandbox.run(arguments);
        hcp.service().recent.clear();
        ran
    };
    assert_eq!(run(&format!("plan {fleet}")).ok().statuses(), ["affected"; 300]);
    let statuses = run(&format!("apply -y {fleet}")).fails("locked by run run-abc").statuses();
    assert_eq!(
        (statuses.iter().filter(|status| *status == "patched").count(), statuses[123].as_str()),
        (299, "locked")
    );
    let settings = "/2/instances/0/attributes/upgrade_settings";
    assert_ne!(original.pointer(settings).unwrap(), &json!([]));
    assert_eq!(pulled("w299").pointer(settings).unwrap(), &json!([]));

    run("undo -y --jobs 64").ok();
    assert_eq!(pulled("w299"), original);
    for name in &names {
        assert_eq!(without_serial(&hcp.state(name)).1, without_serial(&fixture(PHANTOM)).1);
        let expected = if name == "w123" { (1, Lock::of("run-abc", "")) } else { (3, None) };
        assert_eq!((hcp.with(name, |own| own.versions.len()), hcp.lock(name)), expected);
    }
    assert_eq!(hcp.service().too_many, 0);
}

#[test]
fn what_version_0_1_stored_through_the_cli_still_works() {
    let (sandbox, hcp) = project();
    hcp.add("app", &without_serial(&fixture(PHANTOM)).1.replacen('{', "{\"serial\": 9,", 1));
    sandbox.run("plan --via-cli --out plan.json").ok();
    let mut plan = sandbox.json("plan.json");
    plan["tool_version"] = "0.1.0".into();
    plan["states"][0]["reference"].as_object_mut().unwrap().remove("via_cli").unwrap();
    assert_eq!(plan["states"][0]["location"], ". (workspace app)");
    sandbox.write("plan.json", plan.to_string());
    sandbox.run("apply --plan plan.json -y").ok().says("Patched 1 finding");
    // Version 0.1 kept it in the module, in a folder whose name is the checksum of the route and of the workspace.
    let backup = sandbox.files_ending(".tfstate.backup").remove(0);
    let (folder, _) = backup.rsplit_once('/').unwrap();
    sandbox.shell(&format!("mkdir -p .tfstate-fix; mv '{folder}' .tfstate-fix/app-b2d937b69daa")).ok();
    sandbox.run("restore -y --workspace=app --backup 1").ok();
    sandbox.run("plan").ok().says("1 to patch");
}

#[test]
fn a_wrapper_that_supplies_the_token_is_used() {
    let (mut sandbox, hcp) = project();
    sandbox.set("TF_TOKEN_hcp_example_test", "");
    sandbox.script("wrapper", &format!("TF_TOKEN_hcp_example_test={TOKEN} exec terraform \"$@\""));
    sandbox
        .run(&format!("{SET} --cli ./wrapper"))
        .ok()
        .says("no token was found for hcp.example.test, so this goes through the CLI");
    assert!(hcp.state("app").contains("\"new\""));
}

#[test]
fn through_the_cli_a_workspace_is_patched_despite_notices_of_retries() {
    let (sandbox, hcp) = project();
    let reads = AtomicUsize::new(0);
    hcp.server.intercept(move |request| {
        let is_read = request.url.path().ends_with("current-state-version");
        if is_read && reads.fetch_add(1, SeqCst) < 2 { Fate::Refuse(503) } else { Fate::Pass }
    });
    sandbox.run(&format!("{SET} --via-cli")).ok().says("Made 1 change");
    assert!(hcp.state("app").contains("\"new\"") && hcp.lock("app").is_none());

    hcp.server.requests();
    sandbox.run("plan --via-cli --workspace typo").fails("there is no workspace \"typo\"");
    assert!(hcp.server.requests().iter().all(|request| request.method == "GET"));
    hcp.with("app", |own| own.versions.clear());
    sandbox.run("plan --via-cli").fails("the token may not read").says("no such state");
}

#[test]
fn through_the_cli_refusals_are_named_and_a_lock_that_stays_is_reported() {
    let ((sandbox, hcp), set) = (project(), &format!("{SET} --via-cli"));
    hcp.with("app", |own| own.lock = Lock::of("run-abc", ""));
    sandbox.run(set).fails("locked by another run (lock ID org/app).").never_says("left behind");

    hcp.with("app", |own| (own.lock, own.terraform_version) = (None, Some("0.13.0")));
    sandbox.run(set).fails("nothing was written").says("Incompatible Terraform version");
    assert!(sandbox.files_ending(".tfstate.backup").is_empty());

    hcp.with("app", |own| own.terraform_version = None);
    hcp.server.intercept(|request| if request.method == "PUT" { Fate::Refuse(403) } else { Fate::Pass });
    sandbox.run(set).fails("could not be confirmed").says("TF_WORKSPACE=app terraform force-unlock org/app");
    assert!(hcp.lock("app").is_some());
    TERRAFORM.run(&sandbox, "force-unlock -force org/app").ok();
    assert!(hcp.lock("app").is_none());
}

#[test]
fn a_workspace_with_a_wrong_lineage_on_record_takes_the_errored_state_by_force() {
    let (sandbox, hcp) = project();
    hcp.with("app", |own| own.runs_locally = true);
    sandbox.write("more.tf", "resource \"terraform_data\" \"r\" {}\n");
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok();
    hcp.with("app", |own| own.versions.last_mut().unwrap().attributes["lineage"] = json!(""));
    let resources = "resource \"terraform_data\" \"r\" {}\nresource \"terraform_data\" \"b\" {}\n";
    sandbox.write("more.tf", resources);
    TERRAFORM.run(&sandbox, "apply -auto-approve").fails("errored.tfstate");
    // Terraform keeps its lock after a failed upload.
    hcp.with("app", |own| own.lock = None);
    let errored = sandbox.json("errored.tfstate");

    let ran = sandbox.run(&format!("doctor --cli {}", TERRAFORM.path().display())).says("(wrong-lineage)");
    let command = ran.stdout.lines().find(|line| line.contains("forced-write")).unwrap();
    let command = command.trim().replacen("tfstate-fix", BINARY, 1);
    sandbox.shell(&format!("{command} -y")).ok();
    let stored: serde_json::Value = serde_json::from_str(&hcp.state("app")).unwrap();
    assert_eq!([&stored["lineage"], &stored["resources"]], [&errored["lineage"], &errored["resources"]]);
    TERRAFORM.run(&sandbox, "plan -detailed-exitcode").ok();
    sandbox.write("more.tf", format!("{resources}resource \"terraform_data\" \"c\" {{}}\n"));
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok();
}
