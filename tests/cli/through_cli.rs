//! The route through `state pull` and `state push`, with a script in place of Terraform. `tests/real` has the real one.

use crate::support::*;

const APPLY: &str = "apply -y --cli ./terraform";
const PG: &str = "terraform {\n  backend \"pg\" {}\n}\n";

/// The state is in the file `stored`. `cases` come first in a `case` on the subcommand of `state`.
fn with_terraform(cases: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", PG);
    sandbox.write("stored", fixture(PHANTOM));
    sandbox
        .script("terraform", &format!("case $2 in\n{cases}\npull) cat stored;;\npush) cat > stored;;\nesac"));
    sandbox
}

#[test]
fn a_push_that_may_have_left_its_lock_says_so_and_keeps_the_backup() {
    let unlock_fails = "cat > stored; echo 'Error: Error releasing the state lock' >&2";
    for (push, status) in [("sleep 100", "failed"), ("kill -9 $$", "failed"), (unlock_fails, "patched")] {
        let sandbox = with_terraform(&format!("push) {push};;"));
        let ran = sandbox
            .run(&format!("{APPLY} --timeout 500ms --format json"))
            .fails("our lock may be left behind");
        assert_eq!(ran.says("/terraform force-unlock ID").statuses(), [status]);
        assert_eq!(sandbox.files_ending(".backup").len(), 1);
    }
}

#[test]
fn a_pulled_state_warns_of_the_identities_that_an_old_program_drops() {
    let sandbox = with_terraform("");
    for (version, warns) in [("1.11.5", true), ("1.12.0", false)] {
        sandbox.write("stored", fixture(PHANTOM).replacen("1.5.7", version, 1));
        assert_eq!(
            sandbox.run("plan --cli ./terraform").ok().stderr.contains("drops resource identities"),
            warns
        );
    }
}

#[test]
fn a_state_store_and_a_backend_in_a_broken_file_are_not_taken_for_local() {
    for (name, text) in [
        ("main.tf", "terraform {\n  state_store \"a_b\" {\n    provider \"a\" {}\n  }\n}\n"),
        ("main.tf", "terraform {\n  cloud {\n"),
        ("main.tf.json", r#"{"terraform": {"state_store": {"a_b": {}}}}"#),
        ("main.tf.json", r#"{"terraform": [{"backend": {"s3": {"bucket": "b",}}}]}"#),
        (".terraform/terraform.tfstate", r#"{"version": 3, "state_store": {"type": "a_b"}}"#),
    ] {
        let sandbox = with_terraform("");
        sandbox.write("main.tf", "");
        sandbox.write(name, text);
        sandbox.write(STATE, state_of("a_stale", serde_json::json!({})));
        sandbox.run("plan --cli ./terraform").ok().says("1 to patch");
    }
}

#[test]
fn a_lock_that_could_not_be_held_or_was_lost_is_not_claimed() {
    let sandbox = with_terraform("");
    sandbox.run(APPLY).ok().says("so the state was locked for the push only");

    let sandbox = with_terraform("replace-provider) echo 'Error: no route to host' >&2; exit 1;;");
    sandbox.run(APPLY).fails("cannot lock the state, so nothing was written").says("no route to host");
    assert_eq!(sandbox.read("stored"), fixture(PHANTOM));

    // The holder dies while the state is being checked.
    let holder = r#"replace-provider) echo $$ > pid; echo "Only 'yes' will be accepted"; read -r;;"#;
    let pull =
        "pull) if [ -e pid ]; then kill -9 $(<pid); while kill -0 $(<pid); do :; done; fi; cat stored;;";
    let sandbox = with_terraform(&format!("{holder}\n{pull}"));
    sandbox.run(APPLY).fails("the program that held the lock has ended").says("our lock may be left behind");
    assert_eq!(sandbox.read("stored"), fixture(PHANTOM));
}

#[test]
fn a_program_that_is_newer_than_the_one_that_initialised_the_directory_does_not_write() {
    let record =
        |more: &str| format!(r#"{{"version": 3, "backend": {{"type": "pg", "config": {{}}}}, {more}}}"#);
    for (name, text, sign) in [
        (".terraform/plugins/linux_amd64/lock.json", "{}".into(), "Terraform 0.12 or earlier"),
        (".terraform/plugins/selections.json", "{}".into(), "Terraform 0.13"),
        (".terraform/terraform.tfstate", record(r#""modules": []"#), "Terraform 1.8 or earlier"),
        (".terraform/terraform.tfstate", record(r#""terraform_version": "1.9.8""#), "version 1.9.8"),
    ] {
        let sandbox = with_terraform("'') echo 'Terraform v1.12.0';;");
        sandbox.write("stored", fixture(PHANTOM).replacen("1.5.7", "1.12.0", 1));
        sandbox.write(name, text);
        sandbox.refuses(APPLY, &format!("this directory was initialised by {sign}"));
        sandbox.write("versions.tf", "terraform {\n  required_version = \">= 0.12\"\n}\n");
        sandbox.refuses(APPLY, "with --cli");
        sandbox.write("versions.tf", "terraform {\n  required_version = \">= 1.12.0\"\n}\n");
        sandbox.run(APPLY).ok();
    }
}
