//! Variables, with `client_secret` as the case.

use crate::support::*;

const FIRST: &str = "11111111-1111-1111-1111-111111111111";
const SECOND: &str = "abcdef22-2222-2222-2222-222222222222";

fn has_secret(sandbox: &Sandbox, state: &str, secret: &str) -> bool {
    sandbox.read(state).contains(&format!("\"client_secret\": \"{secret}\""))
}

#[test]
fn a_finding_without_its_input_is_left_or_an_error_if_named() {
    let sandbox = Sandbox::demo();
    sandbox
        .run("apply -y --only aks-empty-client-secret,aks-stale-start-date")
        .fails("it needs client_secret");
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
    let ran =
        Ran::of(sandbox.command("apply -y --detailed-exitcode").env("TFSTATE_FIX_VAR_client_secret", ""));
    ran.exits(2).says("Patched 2 findings").says("--var client_secret=");
    assert!(has_secret(&sandbox, STATE, ""));
}

#[test]
fn a_flag_beats_a_file_which_beats_the_environment() {
    for (flags, expected) in [
        ("", "env"),
        ("--var-file a.tfvars", "hcl"),
        ("--var-file a.tfvars --var-file b.json", "12345"),
        ("--var client_secret=a=b --var-file a.tfvars", "a=b"),
    ] {
        let sandbox = Sandbox::with_fixture(NO_SECRET);
        sandbox.write("a.tfvars", "\u{feff}# saved on Windows\r\nclient_secret = \"hcl\"\r\nregion = \"eu\"");
        sandbox.write("b.json", r#"{"client_secret": "12345"}"#);
        Ran::of(sandbox.command(&format!("apply -y {flags}")).env("TFSTATE_FIX_VAR_client_secret", "env"))
            .ok();
        assert!(has_secret(&sandbox, STATE, expected), "{flags}");
    }
}

#[test]
fn one_secret_belongs_to_one_client_id_across_all_states() {
    let sandbox = Sandbox::new();
    let states = [("a", FIRST), ("b", SECOND), ("c", FIRST)];
    states.iter().for_each(|(name, id)| sandbox.write(name, fixture(NO_SECRET).replace(FIRST, id)));
    sandbox
        .run("apply -y a b c --var client_secret=one")
        .fails("one client_secret belongs to one client_id")
        .says(SECOND);
    assert!(states.iter().all(|(name, _)| has_secret(&sandbox, name, "")));

    sandbox.write("map", format!("client_secret = {{ \"{}\" = \"two\" }}", SECOND.to_uppercase()));
    assert_eq!(
        sandbox.run("apply -y a b --var-file map --format json").ok().statuses(),
        ["affected", "patched"]
    );
    sandbox.run("apply -y a b c --var client_secret=one").ok();
    assert!(
        has_secret(&sandbox, "a", "one")
            && has_secret(&sandbox, "b", "two")
            && has_secret(&sandbox, "c", "one")
    );
}

#[test]
fn a_mistyped_secret_is_not_repeated() {
    let sandbox = Sandbox::with_fixture(NO_SECRET);
    sandbox.write("bare", "client_secret = hunter2\n");
    sandbox.write("open", "client_secret = \"hunter2\n");
    sandbox.write("number", "client_secret = 007123\n");
    sandbox.write("newline", "client_secret = \"hunter2\\r\\n\"\n");
    sandbox.write("list", "client_secret = [\"hunter2\"]\n");
    sandbox.write("json", "{\"client_secret\": hunter2}");
    sandbox.write("call", "client_secret = hunter2(x)\n");
    sandbox.write("template", "client_secret = \"a${hunter2}b\"\n");
    for (flags, message) in [
        ("--var hunter2", "NAME=VALUE"),
        ("--var client_secret hunter2", "NAME=VALUE"),
        ("--var hunter2==", "unknown variable"),
        ("--var client_secret=", "is empty"),
        ("--var client_secret={a=\"hunter2\"}", "looks like a map"),
        ("--var-file bare", "bare:1:17: a constant is required"),
        ("--var-file open", "open:"),
        ("--var-file number", "put the secret in double quotes"),
        ("--var-file newline", "stray white space"),
        ("--var client_secret=…", "placeholder"),
        ("--var-file client_secret=hunter2", "write --var before it"),
        ("client_secret=hunter2", "write --var before it"),
        ("--var-file list", "a string is required"),
        ("--var-file json", "line 1 column 19"),
        ("--var-file call", "call:1:"),
        ("--var-file template", "template:1:"),
    ] {
        sandbox.run(&format!("apply -y {flags}")).fails(message).never_says("hunter2");
    }
    assert_eq!(sandbox.read(STATE), fixture(NO_SECRET));
}
