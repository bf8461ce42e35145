//! Real OpenTofu reads what we have encrypted, with each kind of key, and no file of ours holds the plain state.

use serde_json::{Value, json};

use crate::servers::{Daemon, sign_in_to_aws};
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::{OPENTOFU, OPENTOFU_1_9, Tool};

const STATE_BLOCK: &str = "state {\nmethod = method.aes_gcm.m\n}\n";

pub fn passphrase(name: &str, argument: &str) -> String {
    format!(
        "key_provider \"pbkdf2\" \"{name}\" {{\n{argument}\niterations = 200000\nhash_function = \"sha256\"\n}}\n"
    )
}

fn method(name: &str, keys: &str) -> String {
    format!("method \"aes_gcm\" \"{name}\" {{\nkeys = key_provider.{keys}\n}}\n")
}

pub fn with_passphrase() -> String {
    passphrase("k", "passphrase = \"a passphrase that is long\"") + &method("m", "pbkdf2.k") + STATE_BLOCK
}

fn configure(sandbox: &Sandbox, settings: &str) {
    sandbox.write("encryption.tf", format!("terraform {{\nencryption {{\n{settings}}}\n}}\n"));
}

/// A root whose state holds the secret, which is in none of its files.
fn applied(mut sandbox: Sandbox, tool: Tool, settings: &str) -> Sandbox {
    sandbox.write("tmp/.keep", "");
    sandbox.set("TMPDIR", sandbox.path("tmp").display());
    sandbox.set("TF_VAR_secret", SECRET);
    let resources = "resource \"terraform_data\" \"db\" {\ninput = var.secret\n}\nresource \"terraform_data\" \"web\" {}\n";
    sandbox.write("main.tf", format!("variable \"secret\" {{\nsensitive = true\n}}\n{resources}"));
    configure(&sandbox, settings);
    tool.run(&sandbox, "init").ok();
    tool.run(&sandbox, "apply -auto-approve").ok();
    sandbox
}

/// Removes an entry and takes that back after OpenTofu has written too. Gives the report of the removal.
fn round_trip(sandbox: &Sandbox, tool: Tool) -> Ran {
    let ours = |command: &str| sandbox.run(&format!("{command} -y --cli {}", tool.path().display())).ok();
    let removed = ours("rm terraform_data.db");
    assert_eq!(tool.run(sandbox, "state list").ok().stdout, "terraform_data.web\n");
    tool.run(sandbox, "taint terraform_data.web").ok();
    ours("undo");
    ours("untaint terraform_data.web");
    tool.run(sandbox, "plan -detailed-exitcode").ok();
    assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
    removed
}

/// The same for a local state that we write ourselves, which then also comes back from its deletion, under a new key.
fn native_round_trip(sandbox: &Sandbox) {
    round_trip(sandbox, OPENTOFU).never_says("tofu");
    sandbox.shell(&format!("rm {STATE}*")).ok();
    sandbox.run("doctor --fix --include-suspected -y").ok();
    OPENTOFU.run(sandbox, "plan -detailed-exitcode").ok();
    assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_chain_with_an_alias_a_short_key_and_additional_data() {
    let inner = passphrase("a", "passphrase = \"${var.secret} and more\"");
    let outer = passphrase(
        "k",
        "chain = key_provider.pbkdf2.a\nkey_length = 24\nencrypted_metadata_alias = \"team\"",
    );
    let method = method("m", "pbkdf2.k\naad = [1, 2, 3]");
    native_round_trip(&applied(sandbox(), OPENTOFU, &[&inner, &outer, &method, STATE_BLOCK].concat()));
}

#[test]
fn a_passphrase_in_a_heredoc_keeps_its_line_ends() {
    let heredoc = passphrase("k", "passphrase = <<E\r\na passphrase that is long\r\nE\r");
    let settings = heredoc + &method("m", "pbkdf2.k") + STATE_BLOCK;
    round_trip(&applied(sandbox(), OPENTOFU, &settings), OPENTOFU);
}

#[test]
fn the_file_of_a_workspace_has_that_workspace_in_its_passphrase() {
    let key = passphrase("k", "passphrase = \"a long passphrase for ${terraform.workspace}\"");
    let sandbox = applied(sandbox(), OPENTOFU, &(key + &method("m", "pbkdf2.k") + STATE_BLOCK));
    OPENTOFU.run(&sandbox, "workspace new stage").ok();
    OPENTOFU.run(&sandbox, "apply -auto-approve").ok();
    let state = format!("--state terraform.tfstate.d/stage/{STATE} --cli {}", OPENTOFU.path().display());
    sandbox.run(&format!("rm terraform_data.db -y {state}")).ok();
    assert_eq!(OPENTOFU.run(&sandbox, "state list").ok().stdout, "terraform_data.web\n");
}

#[test]
fn a_fallback_reads_the_old_key_and_the_new_one_writes() {
    let sandbox = applied(sandbox(), OPENTOFU, &with_passphrase());
    // The new key provider has OpenTofu's defaults.
    let new = format!(
        "key_provider \"pbkdf2\" \"new\" {{ passphrase = \"another long passphrase\" }}\n{}",
        method("new", "pbkdf2.new")
    );
    let both = "state {\nmethod = method.aes_gcm.new\nfallback { method = method.aes_gcm.m }\n}\n";
    configure(&sandbox, &(with_passphrase().replace(STATE_BLOCK, both) + &new));
    sandbox.run("taint terraform_data.web -y").ok();
    sandbox.run("restore -y").ok();
    configure(&sandbox, &(new + "state { method = method.aes_gcm.new }\n"));
    OPENTOFU.run(&sandbox, "plan -detailed-exitcode").ok();
    sandbox.run("restore --backup 1 -y").fails("its key is from key_provider.pbkdf2.k");
}

/// A sandbox that is signed in to moto, and the settings for a key there.
fn with_kms(moto: &Daemon) -> (Sandbox, String) {
    let scope = "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/kms/aws4_request, SignedHeaders=host, Signature=0";
    let headers = [
        ("x-amz-target", "TrentService.CreateKey"),
        ("authorization", scope),
        ("content-type", "application/x-amz-json-1.1"),
    ];
    let created: Value = serde_json::from_slice(&moto.send("POST", "/", &headers, "{}").body).unwrap();
    let (mut sandbox, id) = (sandbox(), &created["KeyMetadata"]["KeyId"]);
    sign_in_to_aws(&mut sandbox, "AWS_ENDPOINT_URL", moto.port);
    let provider = format!(
        "key_provider \"aws_kms\" \"k\" {{\nkms_key_id = {id}\nkey_spec = \"AES_256\"\nregion = \"us-east-1\"\n\
         skip_credentials_validation = true\nskip_requesting_account_id = true\nskip_metadata_api_check = true\n}}\n"
    );
    (sandbox, provider + &method("m", "aws_kms.k") + STATE_BLOCK)
}

#[test]
fn opentofu_hands_over_a_key_of_aws_kms_or_else_writes_the_state_itself() {
    let moto = Daemon::moto();
    let (sandbox, settings) = with_kms(&moto);
    let mut sandbox = applied(sandbox, OPENTOFU, &settings);
    native_round_trip(&sandbox);

    // A file away from its module has only the environment.
    sandbox.write("away/copy", sandbox.read(STATE));
    sandbox.set("TF_ENCRYPTION", &settings);
    let list = || Ran::of(sandbox.command("list copy").current_dir(sandbox.path("away")));
    list().ok().says("terraform_data.db");

    let (old, settings) = with_kms(&moto);
    round_trip(&applied(old, OPENTOFU_1_9, &settings), OPENTOFU_1_9).says("Lock: held by `tofu`");
}

#[test]
fn the_backups_of_a_backend_without_a_native_driver_are_encrypted_too() {
    let (database, sandbox) = (Daemon::postgresql(), sandbox());
    sandbox.write(
        "backend.tf.json",
        json!({"terraform": {"backend": {"pg": {"conn_str": database.connection()}}}}).to_string(),
    );
    let sandbox = applied(sandbox, OPENTOFU, &with_passphrase());
    round_trip(&sandbox, OPENTOFU);
    assert_eq!(sandbox.files_ending(".backup").len(), 3);
}

/// OpenTofu runs between all our steps, so the files that it finds at its start and leaves at its end are all that a kill
/// could leave.
#[test]
fn the_private_copy_and_the_saved_plans_are_encrypted() {
    let in_json =
        json!({"key_provider": {"pbkdf2": {"k": {"passphrase": "a passphrase that is long"}}}}).to_string();
    for (environment, commands) in [
        ("", &["taint terraform_data.db --verify", "reimport terraform_data.web other", "doctor --fix"][..]),
        (&in_json, &["rm terraform_data.web --verify"]),
    ] {
        let mut sandbox = applied(sandbox(), OPENTOFU, &with_passphrase());
        sandbox.set("TF_ENCRYPTION", environment);
        let keep = "cp -R \"$HOME/tmp\" \"$(mktemp -d \"$HOME/seen.XXXXXX\")\"";
        sandbox.script(
            "tofu",
            &format!("{keep}; {} \"$@\"; code=$?; {keep}; exit $code", OPENTOFU.path().display()),
        );
        for command in commands {
            sandbox
                .run(&format!("{command} -y --cli ./tofu"))
                .never_says("cannot be run")
                .never_says("fails");
        }
        for (ending, folder) in [("tfplan", "seen."), (STATE, "/root/")] {
            let kept =
                Vec::from_iter(sandbox.files_ending(ending).into_iter().filter(|file| file.contains(folder)));
            assert!(
                !kept.is_empty() && kept.iter().all(|file| sandbox.read(file).contains("\"encrypted_data\""))
            );
        }
        assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
    }
}
