//! Terraform's spellings of flags, and arguments that stand in the wrong place.

use crate::support::states::state_text;
use crate::support::*;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("prod/main.tf", "variable \"region\" {}\n");
    sandbox.write("prod/terraform.tfstate", state_text(1, "l", "a_b.a=1:x a_b.b=2:x"));
    sandbox.write("prod/prod.tfvars", "region = \"eu\"\n");
    sandbox
}

#[test]
fn a_flag_means_the_same_with_one_dash() {
    let sandbox = sandbox();
    for flags in [
        "-var-file=prod/prod.tfvars",
        "-var-file prod/prod.tfvars",
        "-var-file=absent.tfvars",
        "-var region=eu",
        "-var=other=1",
        "-target=a_b.a",
        "-target a_b.absent",
        "-lock-timeout=5s -no-color -lock=false",
        "-lock-timeout=soon",
    ] {
        let [one, two] = [flags.to_owned(), format!(" {flags}").replace(" -", " --")]
            .map(|flags| sandbox.run(&format!("apply prod -auto-approve {flags}")));
        assert_eq!((one.code, one.all()), (two.code, two.all()), "{flags}");
        assert!(!one.all().contains("unexpected argument"), "{flags}");
    }
    sandbox.run("plan prod -out=saved").ok();
    sandbox.run("apply saved").fails("write `apply --plan` before it");
    sandbox.run("rm -auto-approve=true -state=prod a_b.a").ok();
    assert_eq!(sandbox.objects("prod/terraform.tfstate"), "a_b.b=2:x");
    sandbox.run("-version").ok().says(env!("CARGO_PKG_VERSION"));
    sandbox.run("rm -ry -j2 a_b.b").ok();
}

#[test]
fn a_value_that_looks_like_such_a_flag_stays_a_value() {
    let sandbox = sandbox();
    for (arguments, value) in
        [("-Xmx2g", "-Xmx2g"), ("-- -no-color", "-no-color"), ("-1.5 --expect -no-color -j4", "-1.5")]
    {
        sandbox.run(&format!("set -auto-approve -state prod a_b.a v {arguments}")).ok();
        assert_eq!(sandbox.objects("prod/terraform.tfstate"), format!("a_b.a=1:{value} a_b.b=2:x"));
    }
}

#[test]
fn chdir_moves_every_path_and_the_printed_commands_work_from_where_the_user_is() {
    for line in ["-chdir=prod rm a_b.a -y -var-file=prod.tfvars", "rm a_b.a -y --chdir prod"] {
        let sandbox = sandbox();
        // A command that lost the flag would reach this one.
        sandbox.write(STATE, state_text(1, "other", "a_b.a=9"));
        let output = sandbox.run(line).ok().stdout;
        assert_eq!(sandbox.objects("prod/terraform.tfstate"), "a_b.b=2:x");
        sandbox
            .run("-chdir=prod history --all")
            .ok()
            .says("`tfstate-fix --chdir=prod restore terraform.tfstate --from=ID`");
        let undo = output.lines().find(|line| line.contains("tfstate-fix --chdir=prod ")).unwrap();
        sandbox.shell(&format!("{undo} -y")).ok();
        assert_eq!(sandbox.objects("prod/terraform.tfstate"), "a_b.a=1:x a_b.b=2:x");
        assert_eq!(sandbox.objects(STATE), "a_b.a=9");
    }
    let sandbox = sandbox();
    sandbox.write("prod/errored.tfstate", state_text(2, "l", "a_b.a=1:x a_b.b=2:x a_b.c=3"));
    sandbox.run("-chdir=prod doctor terraform.tfstate").says("rm -- prod/errored.tfstate");
    sandbox.run("-chdir=absent plan").fails("cannot go to absent");
}

#[test]
fn a_stray_argument_or_flag_gets_the_right_one_named() {
    let sandbox = sandbox();
    for (line, advice) in [
        ("plan prod prod/prod.tfvars", "write --var-file before it"),
        ("doctor prod region=planted", "write --var before it"),
        ("list a_b.a", "write --target before it"),
        ("mv a_b.a a_b.c prod/ -y", "write --state before it"),
        ("rm a_b.a prod -y", "write --state before it"),
        ("show a_b.a prod/", "write --state before it"),
        ("set a_b.a v planted prod/terraform.tfstate -y", "write --state before it"),
        ("restore prod 2", "write --backup before it"),
        ("restore prod prod/terraform.tfstate", "write --from before it"),
        ("unlock 6c1f0a5e-2b7d-4c58-9d3e-8f1a2b3c4d5e", "write --id before it"),
        ("list prod -json", "Give --format json"),
        ("list -state=prod", "Give the state as an argument"),
        ("mv a_b.a a_b.a -state-out=x.tfstate", "Give --to-state"),
        ("doctor prod -parallelism=2", "--plan-arg=-parallelism"),
        ("rm -target=a_b.a", "Give the address as an argument"),
        ("plan prod -destroy", "Leave it out"),
        ("-dry-run rm a_b.a", "'--dry-run' goes after 'rm'"),
        ("set a_b.a v -input=false -state=prod -y", "`set` has no --input"),
        ("set a_b.a v -dryrun -state=prod -y", "looks like a mistyped flag"),
        ("rm a_b.a -state=prod -auto-approve=false", "no terminal to ask at"),
        ("plan prod -auto-approve", "That is a flag of `doctor`, `apply`"),
        ("plan prod -var-fiel=x", "--var-file"),
        ("plan prod --verify --verify-arg=-target=a_b.a", "--plan-arg"),
        ("unlock prod --backup-dir b", "`unlock` has no --backup-dir"),
        ("state mv a_b.a a_b.c", "leave it out"),
        ("list prod --settings absent.hcl", "absent.hcl"),
    ] {
        sandbox.refuses(line, advice).never_says("planted");
    }
}
