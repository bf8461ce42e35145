//! Terraform's own lock, held through the CLI from the check until the state has been read back.

use serde_json::json;

use crate::backends::{APPLY, Project, on_gcs, s3};
use crate::kubernetes_server::Kubernetes;
use crate::servers::Daemon;
use crate::support::*;
use crate::through_cli::{postgresql, sandbox};
use crate::tools::{OPENTOFU, TERRAFORM};

/// A colleague tries a destroy just before our push, and again just after it.
fn keeps_a_destroy_out(project: &Project) {
    let (sandbox, real) = (&project.sandbox, project.tool.path().display().to_string());
    let destroy = format!("[ \"$2\" != push ] || {real} destroy -auto-approve </dev/null &>>theirs");
    sandbox.script("racing", &format!("{destroy}\n{real} \"$@\"; code=$?\n{destroy}\nexit $code"));
    let mut ours = sandbox.command(&format!("{APPLY} --via-cli --cli ./racing"));
    Ran::of(ours.env("TF_CLI_ARGS_state_replace_provider", "-auto-approve -lock=false"))
        .ok()
        .says("Lock: held by `racing`")
        .never_says("for the push only");
    assert_eq!(sandbox.read("theirs").matches("Error acquiring the state lock").count(), 2);
    assert!(project.is_patched());
    project.terraform("plan").ok();
}

#[test]
fn no_destroy_gets_between_the_check_and_the_read_back() {
    let (project, _database) = postgresql();
    keeps_a_destroy_out(&project);
}

#[test]
fn the_lock_of_a_file_or_a_bucket_is_held_too() {
    for tool in [TERRAFORM, OPENTOFU] {
        keeps_a_destroy_out(&Project::create(sandbox(), tool, json!({"local": {}})));
    }
    keeps_a_destroy_out(&s3(json!({"use_lockfile": true, "dynamodb_table": "locks"})).0);
    keeps_a_destroy_out(&on_gcs().0);
}

#[test]
fn the_lease_in_kubernetes_is_held_too() {
    let mut sandbox = sandbox();
    let _server = Kubernetes::serve("1.34.3", &mut sandbox);
    keeps_a_destroy_out(&Project::create(
        sandbox,
        TERRAFORM,
        json!({"kubernetes": {"secret_suffix": "app", "insecure": true}}),
    ));
}

#[test]
fn the_lock_is_released_if_we_are_killed() {
    let (project, _front, _daemons) = s3(json!({"use_lockfile": true}));
    let real = TERRAFORM.path().display().to_string();
    let holder = format!("replace-provider) {real} \"$@\"; touch ended; exit;;");
    project.sandbox.script(
        "fatal",
        &format!("case $2 in\npush) kill -9 $PPID; exit;;\n{holder}\nesac\nexec {real} \"$@\""),
    );
    assert_eq!(project.sandbox.run(&format!("{APPLY} --via-cli --cli ./fatal")).code, None);
    wait_until("the holder's end", || project.sandbox.path("ended").exists());
    project.terraform("plan -detailed-exitcode").ok();
}

#[test]
fn two_opposite_moves_take_turns() {
    let (database, sandbox) = (Daemon::postgresql(), sandbox());
    for name in ["a", "b"] {
        let backend = json!({"pg": {"conn_str": database.connection(), "schema_name": name}});
        let resources = json!({"terraform_data": {name: {"count": 3}}});
        let file = json!({"terraform": {"backend": backend}, "resource": resources});
        sandbox.write(&format!("{name}/main.tf.json"), file.to_string());
        sandbox.shell(&format!("cd {name}; terraform init; terraform apply -auto-approve")).ok();
    }
    // Neither takes a lock before both have read the states.
    let meet = "touch ../ready-$PPID; until [ $(ls ../ready-* | wc -l) -ge 2 ]; do sleep 0.05; done";
    sandbox.script(
        "meeting",
        &format!("case $2 in rm | replace-provider) {meet};; esac\nexec terraform \"$@\""),
    );
    let moves = [("a", "b"), ("b", "a")].map(|(from, to)| {
        let address = format!("terraform_data.{from}[0]");
        format!("mv {address} {address} --state {from} --to-state {to} -y --lock-timeout 2m --cli ./meeting")
    });
    let runs = moves.each_ref().map(|arguments| sandbox.command(arguments).spawn().unwrap()).map(Ran::finish);
    assert_eq!(runs.iter().filter(|ran| ran.code == Some(0)).count(), 1, "{runs:?}");
    for (ran, arguments) in runs.into_iter().zip(&moves).filter(|(ran, _)| ran.code != Some(0)) {
        ran.fails("has changed since it was read, so nothing was written").never_says("unfinished");
        sandbox.run(arguments).ok().never_says("no lock can be held");
    }
    let listed =
        |name: &str| unwrapped(&sandbox.shell(&format!("cd {name}; terraform state list")).ok().stdout);
    assert_eq!(listed("a"), "terraform_data.a[1] terraform_data.a[2] terraform_data.b[0]");
    assert_eq!(listed("b"), "terraform_data.a[0] terraform_data.b[1] terraform_data.b[2]");
}
