//! What `--verify` does around its plans, with a script in place of Terraform. The real ones are in `tests/real`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

const APPLY: &str = "apply work -y --verify --cli ./terraform";
/// What follows this runs only in the private copy. The real directory fails as the copy does if all goes well there.
const IN_COPY: &str = "[ -n \"$TF_DATA_DIR\" ] || { echo 'Error: written' >&2; exit 1; };";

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
    let sandbox =
        with_planner(&format!("{IN_COPY} echo > litter; echo > main.tf; touch \"$HOME/started\"; sleep 100"));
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
        .run(&format!("{APPLY} --plan-arg=-var=x=FAKE-variable"))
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
    sandbox.run(&format!("{APPLY} --plan-arg=-state=other")).fails("cannot be -state");
    assert!(sandbox.contents() == before);
}

#[test]
fn values_from_variable_files_are_not_repeated() {
    let sandbox = with_planner("echo 'Error: cannot use FAKE-automatic or FAKE-named' >&2; exit 1");
    sandbox.write("work/a.auto.tfvars", "a = \"FAKE-automatic\"");
    sandbox.write("prod", "b = { c = \"FAKE-named\" }");
    sandbox.run(&format!("{APPLY} --plan-arg=-var-file=../prod")).fails("cannot use").never_says("FAKE");
}

#[test]
fn the_copy_has_what_the_directory_names_and_no_link_to_it() {
    let named = "../other ../src ../src/node_modules/a ../lib/deep linked/file ../modules/m/../shared";
    let sandbox = with_planner(&format!(
        "{IN_COPY} for name in {named}; do [ -e $name ] && [ ! -L $name ] || exit 1; done; [ ! -e ../unnamed ] &&\n\
         touch .build/a.zip ../modules/m/a.zip ../build/new.zip linked/new absolute/new ../src/new $TMPDIR/socket &&\n\
         echo changed > ../other && echo 'Error: written' >&2; exit 1"
    ));
    for name in [
        "work/.build/keep",
        "other",
        "unnamed",
        "src/node_modules/a",
        "lib/deep",
        "target/file",
        "modules/shared",
        "build/old",
    ] {
        sandbox.write(name, "");
    }
    std::os::unix::fs::symlink("../target", sandbox.path("work/linked")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("build"), sandbox.path("work/absolute")).unwrap();
    let paths = r#"[file("../other"), "${path.module}/../src", "../build/new.zip", "../../../../../../../../above/the/top"]"#;
    sandbox.write(
        "work/main.tf",
        format!("module \"m\" {{\nsource = \"../modules/m\"\n}}\nlocals {{\na = {paths}\n}}\n"),
    );
    sandbox.write("modules/m/main.tf", "locals {\na = file(\"${path.module}/../shared\")\n}\n");
    sandbox.write("work/scripts/hash.sh", "find ../lib -type f");
    let before = sandbox.contents();
    sandbox.run(APPLY).fails("with and without the patch: written");
    assert!(sandbox.contents() == before);
}

#[test]
fn each_directory_gets_the_variables_that_it_declares_and_none_as_an_argument() {
    let files =
        "for word in $TF_CLI_ARGS_plan; do cat $(echo $word | tr -d \\' | cut -d= -f2) 2>/dev/null; done";
    let sandbox = with_planner(&format!(
        "echo \"$* / $TF_CLI_ARGS_plan $({files})\" > $HOME/$(basename $PWD).seen; exit 1"
    ));
    sandbox.write("second/terraform.tfstate", with_lineage(&fixture(PHANTOM), "second"));
    sandbox.write("work/main.tf", "variable \"a\" {}\nvariable \"c\" {}\n");
    sandbox.write("second/main.tf.json", r#"{"variable": {"b": {}, "d": {}}}"#);
    let command = format!("{APPLY} second --var a=FAKE-a --var b=FAKE-b --var-file /dev/stdin");
    sandbox
        .pipe(&command, b"c = \"FAKE-c\"\nd = \"FAKE-d\"\ne = 1\n")
        .fails("ignored 1 unknown variable")
        .never_says("FAKE");
    for (folder, own) in [("work", "ac"), ("second", "bd")] {
        let seen = sandbox.read(&format!("{folder}.seen"));
        let (arguments, hidden) = seen.split_once(" / ").unwrap();
        let given = String::from_iter("abcd".chars().filter(|name| hidden.contains(&format!("FAKE-{name}"))));
        assert!(given == own && !arguments.contains("FAKE"), "{seen}");
    }
    sandbox
        .run(&format!("{APPLY} --var b=FAKE-b"))
        .fails("--var names an unknown variable")
        .never_says("plan -refresh");
    sandbox.run("set a.b c d --state work --var b=1").fails("the configuration declares: a, c");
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
