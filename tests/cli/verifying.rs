//! What `--verify` does around its plans, with a script in place of Terraform. The real ones are in `tests/real`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

const APPLY: &str = "apply work -y --verify --cli ./terraform";

fn with_planner(plan: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("work/terraform.tfstate", fixture(PHANTOM));
    sandbox.write("work/main.tf", "");
    sandbox.write("scratch/.keep", "");
    sandbox.set("TMPDIR", sandbox.path("scratch").display());
    sandbox.script("terraform", &format!("[ \"$1\" = plan ] || exit 0\n{plan}"));
    sandbox
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let sandbox = with_planner("echo > litter; echo > main.tf; touch \"$HOME/started\"; sleep 100");
    let before = sandbox.contents();
    let child = sandbox.command(APPLY).spawn().unwrap();
    wait_until("the plan", || sandbox.path("started").exists());
    kill(Pid::from_raw(child.id().try_into().unwrap()), Signal::SIGINT).unwrap();
    Ran::finish(child).fails("Nothing was written");
    std::fs::remove_file(sandbox.path("started")).unwrap();
    assert!(sandbox.contents() == before);
}

#[test]
fn plans_that_always_fail_prove_nothing_and_leak_nothing() {
    let sandbox = with_planner(
        "echo \"Error: cannot use FAKE-variable or $(grep -o -m1 'FAKE-kube-token' terraform.tfstate)\" >&2; exit 1",
    );
    let before = sandbox.contents();
    sandbox
        .run(&format!("{APPLY} --verify-arg=-var=x=FAKE-variable"))
        .fails("proves nothing")
        .says("cannot use")
        .never_says("FAKE");
    assert!(sandbox.contents() == before);
}

#[test]
fn a_proof_that_cannot_run_blocks_the_write() {
    let sandbox = with_planner("");
    let before = sandbox.contents();
    sandbox.run("apply work/terraform.tfstate -y --verify").fails("needs the state's working directory");
    sandbox.run("apply work -y --verify --cli ./absent").fails("could not be run");
    sandbox.run(&format!("{APPLY} --verify-arg=-state=other")).fails("cannot be -state");
    assert!(sandbox.contents() == before);
}

#[test]
fn values_from_variable_files_are_not_repeated() {
    let sandbox = with_planner("echo 'Error: cannot use FAKE-automatic or FAKE-named' >&2; exit 1");
    sandbox.write("work/a.auto.tfvars", "a = \"FAKE-automatic\"");
    sandbox.write("prod", "b = { c = \"FAKE-named\" }");
    sandbox.run(&format!("{APPLY} --verify-arg=-var-file=../prod")).fails("cannot use").never_says("FAKE");
}

#[test]
fn a_plan_writes_into_copies_of_hidden_folders_and_local_modules() {
    let sandbox = with_planner(
        "cat ../other && touch .build/a.zip ../modules/m/a.zip $TMPDIR/socket && echo 'Error: written' >&2; exit 1",
    );
    ["work/.build/keep", "modules/m/main.tf", "other"].iter().for_each(|name| sandbox.write(name, ""));
    sandbox.write(
        "work/.terraform/modules/modules.json",
        r#"{"Modules": [{"Dir": "."}, {"Dir": "../modules/m"}]}"#,
    );
    let before = sandbox.contents();
    sandbox.run(APPLY).fails("patch: written");
    assert!(sandbox.contents() == before);
}

#[test]
fn arguments_from_the_environment_stay_off_the_command_line() {
    let mut sandbox = with_planner("echo \"$* / $TF_CLI_ARGS_plan\" > $HOME/seen; exit 1");
    sandbox.set("TF_CLI_ARGS", "-json -var=a=FAKE");
    sandbox.run(APPLY).exits(1);
    let seen = sandbox.read("seen");
    let (arguments, inherited) = seen.split_once(" / ").unwrap();
    assert!(!arguments.contains("FAKE") && inherited.contains("FAKE") && !seen.contains("-json"), "{seen}");
}

#[test]
fn the_default_of_a_sensitive_variable_is_not_repeated() {
    let sandbox = with_planner("echo 'Error: cannot use FAKE-default' >&2; exit 1");
    sandbox.write("work/main.tf", "variable \"a\" {\n  sensitive = true\n  default = \"FAKE-default\"\n}\n");
    sandbox.run(APPLY).fails("cannot use").never_says("FAKE");
}
