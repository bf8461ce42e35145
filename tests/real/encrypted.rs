//! No state is written in the clear where its directory asks for encryption.

use serde_json::{Value, json};

use crate::backends::s3_settings;
use crate::servers::{Daemon, block_on};
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::{OPENTOFU, TERRAFORM};

const KEYS: &str = "key_provider \"pbkdf2\" \"k\" {\npassphrase = \"a passphrase that is long\"\niterations = 200000\n}\n\
    method \"aes_gcm\" \"m\" {\nkeys = key_provider.pbkdf2.k\n}\n";
const ENFORCED: &str = "state {\nmethod = method.aes_gcm.m\nenforced = true\n}\n";
const MOVE: &str = "mv terraform_data.a terraform_data.a -y --state app --to-state";

/// A plain state in `app`, and an initialised directory `new` without one.
fn with_destination(file: &str, state: &str, backend: Value) -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("app/main.tf", format!("resource \"terraform_data\" \"a\" {{\ninput = \"{SECRET}\"\n}}\n"));
    OPENTOFU.run(&sandbox, "-chdir=app apply -auto-approve").ok();
    sandbox.write("new/backend.tf.json", json!({"terraform": {"backend": backend}}).to_string());
    if !file.is_empty() {
        sandbox.write(&format!("new/{file}"), format!("terraform {{\nencryption {{\n{KEYS}{state}}}\n}}\n"));
    }
    OPENTOFU.run(&sandbox, "-chdir=new init").ok();
    sandbox
}

#[track_caller]
fn assert_is_encrypted(sandbox: &Sandbox, stored: &str) {
    assert!(stored.contains("encrypted_data") && !stored.contains(SECRET), "{stored}");
    OPENTOFU.run(sandbox, "-chdir=new state list").ok().says("terraform_data.a");
}

#[test]
fn a_new_deleted_or_emptied_local_state_is_written_encrypted_or_not_at_all() {
    let sandbox = with_destination("e.tofu", ENFORCED, json!({"local": {"path": "../kept/new.tfstate"}}));
    let file = "kept/new.tfstate";
    sandbox.write("copy.tfstate", sandbox.read("app/terraform.tfstate"));
    sandbox.write("kept/other", "");
    // Otherwise the move is refused earlier, for the version that Terraform would stamp.
    sandbox.write("app/terraform.tfstate", sandbox.read("copy.tfstate").replace("1.11.5", "1.15.5"));
    sandbox
        .run(&format!("{MOVE} new --via-cli --cli {}", TERRAFORM.path().display()))
        .fails("Name OpenTofu with --cli");
    assert!(!sandbox.path(file).exists());
    sandbox.write("app/terraform.tfstate", sandbox.read("copy.tfstate"));
    sandbox.run(&format!("{MOVE} new")).ok();
    assert_is_encrypted(&sandbox, &sandbox.read(file));

    let restore = "restore --from ../copy.tfstate --force --other-lineage -y";
    let in_new = |arguments: &str| Ran::of(sandbox.command(arguments).current_dir(sandbox.path("new")));
    for damage in ["rm", "truncate -s 0"] {
        sandbox.shell(&format!("{damage} {file}")).ok();
        in_new(&format!("apply -y ../copy.tfstate --output ../{file}"))
            .fails("would be written in the clear");
        for name in [String::new(), format!("../{file}")] {
            sandbox.shell(&format!("touch {file}; {damage} {file}")).ok();
            in_new(&format!("{restore} {name}")).ok();
            assert_is_encrypted(&sandbox, &sandbox.read(file));
        }
    }
    sandbox.shell(&format!("truncate -s -9 {file}")).ok();
    in_new(restore).ok();
    assert_is_encrypted(&sandbox, &sandbox.read(file));
}

#[test]
fn a_new_state_in_a_bucket_is_encrypted() {
    let minio = Daemon::minio();
    let mut settings = s3_settings(&format!("http://127.0.0.1:{}", minio.port));
    settings["use_lockfile"] = true.into();
    let sandbox = with_destination("e.tf", ENFORCED, json!({"s3": settings}));
    sandbox.run(&format!("{MOVE} new")).ok();
    let object = block_on(minio.s3().get_object().bucket("states").key("app/state").send()).unwrap();
    let stored = block_on(object.body.collect()).unwrap().to_vec();
    assert_is_encrypted(&sandbox, &String::from_utf8(stored).unwrap());
}

#[test]
fn the_environment_can_ask_for_encryption_and_a_plain_state_is_then_encrypted_or_only_read() {
    let mut sandbox = with_destination("", "", json!({"local": {}}));
    let (file, taint) = ("new/terraform.tfstate", "taint terraform_data.a -y --state");
    sandbox.write(file, sandbox.read("app/terraform.tfstate"));
    sandbox.set("TF_ENCRYPTION", format!("{KEYS}{ENFORCED}"));
    sandbox.run("list new").ok().says("terraform_data.a");
    sandbox.run(&format!("{taint} new")).fails("OpenTofu refuses to read it so");
    sandbox.run(&format!("{taint} {file}")).fails("Name its working directory, new,");
    assert_eq!(sandbox.read(file), sandbox.read("app/terraform.tfstate"));

    let state = "state {\nmethod = method.aes_gcm.m\nfallback {\nmethod = method.unencrypted.old\n}\n}\n";
    sandbox.set("TF_ENCRYPTION", format!("{KEYS}method \"unencrypted\" \"old\" {{}}\n{state}"));
    sandbox.run(&format!("{taint} new")).ok();
    assert_is_encrypted(&sandbox, &sandbox.read(file));
    sandbox.run("undo -y").ok();
    assert_is_encrypted(&sandbox, &sandbox.read(file));
}

#[test]
fn nothing_goes_from_an_encrypted_state_into_a_plain_one() {
    let sandbox = with_destination("e.tofu", ENFORCED, json!({"local": {}}));
    sandbox.run(&format!("{MOVE} new")).ok();
    let plain = sandbox.read("app/terraform.tfstate");
    for command in [
        "mv terraform_data.a terraform_data.a -y --state new --to-state app",
        "mv terraform_data.a terraform_data.a -y --state new --to-state other.tfstate",
        "restore app --from new --other-lineage --force -y",
    ] {
        sandbox.run(command).fails("would be stored in the clear");
    }
    assert_eq!(sandbox.read("app/terraform.tfstate"), plain);
    assert!(!sandbox.path("other.tfstate").exists());
    assert_is_encrypted(&sandbox, &sandbox.read("new/terraform.tfstate"));
}
