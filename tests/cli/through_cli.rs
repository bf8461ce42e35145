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
