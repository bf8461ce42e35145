//! States that OpenTofu encrypts with a passphrase, with no OpenTofu at hand.

use serde_json::Value;

use crate::support::http_backend::HttpBackend;
use crate::support::*;

const PASSPHRASE: &str = "a made-up passphrase for samples";
const FIX: &str = "doctor --fix --include-suspected -y terraform.tfstate";

/// A sample of `testdata/formats`, in which `terraform_data.db` holds the secret and has been tainted.
pub fn sample(name: &str) -> Sandbox {
    let (mut sandbox, sample) = (Sandbox::new(), repository(&format!("testdata/formats/{name}")));
    sandbox.shell(&format!("cp -R '{}'/. .; mv backups .tfstate-fix; mkdir tmp", sample.display())).ok();
    // Only the state is to hold the secret.
    sandbox.write("main.tf", sandbox.read("main.tf").replace(SECRET, "other"));
    sandbox.set("TMPDIR", sandbox.path("tmp").display());
    sandbox
}

fn is_tainted(sandbox: &Sandbox) -> bool {
    sandbox.run("show terraform_data.db --format json").ok().json()["tainted"] == true
}

/// The settings of the sample, as `TF_ENCRYPTION` takes them.
fn settings(sandbox: &Sandbox) -> String {
    let text = sandbox.read("main.tf");
    text[text.find("key_provider").unwrap()..text.find("  }\n}\n").unwrap()].into()
}

#[test]
fn each_stored_sample_restores_and_undoes_and_stays_encrypted() {
    for name in ["encrypted-1", "encrypted-carrier-1", "encrypted-plain-backup-1"] {
        for way_back in ["restore -y", "undo -y", "restore --from 1 -y"] {
            let sandbox = sample(name);
            let exposed = sandbox.files_holding(SECRET);
            assert!(is_tainted(&sandbox) && exposed.is_empty() != name.contains("plain"));
            sandbox.run(way_back).ok();
            assert!(!is_tainted(&sandbox), "{name}: {way_back}");
            assert_eq!(sandbox.files_holding(SECRET), exposed);
            assert_eq!(sandbox.run("show terraform_data.db input --reveal").ok().stdout.trim(), SECRET);
            sandbox.run("restore --backup 1 -y").ok();
        }
    }
}

#[test]
fn a_plain_backup_is_pointed_out_and_pruned_even_if_it_is_the_newest() {
    let sandbox = sample("encrypted-plain-backup-1");
    let entry = &sandbox.files_ending(".json")[0];
    sandbox.write(entry, sandbox.read(entry).replace("\"time\": \"2026-12", "\"time\": \"2025-12"));
    sandbox.run("history").ok().says("has 1 backup in the clear");
    sandbox.run("history --prune 100y -y").ok().says("No backup is old enough");
    sandbox.run("history --prune 0s -y").ok().says("(in the clear)").says("Deleted 1 backup");
    assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
    sandbox.run("history").ok().never_says("in the clear");
}

#[test]
fn a_write_changes_only_what_it_edits_and_backs_up_the_stored_bytes() {
    let sandbox = sample("encrypted-1");
    let plain = || sandbox.run("apply -y --output -").ok().stdout;
    let (stored, before) = (sandbox.read(STATE), plain());
    sandbox.run("set terraform_data.web id mine -y").ok();
    let id =
        serde_json::from_str::<Value>(&before).unwrap()["resources"][1]["instances"][0]["attributes"]["id"]
            .take();
    assert_eq!(plain(), before.replace(id.as_str().unwrap(), "mine").replace("\"serial\":2", "\"serial\":3"));
    assert_eq!(
        (&sandbox.json(STATE)["serial"], sandbox.read(&sandbox.files_ending(".backup")[1])),
        (&3.into(), stored)
    );

    sandbox.run("untaint terraform_data.db -y --output copy.tfstate").ok();
    sandbox.run("diff copy.tfstate .").ok().says("tainted");
    let piped =
        sandbox.pipe("untaint terraform_data.db -y --state - --output -", sandbox.read(STATE).as_bytes());
    assert!(piped.ok().stdout.starts_with("{\"serial\":4"));
    assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_damaged_or_deleted_state_is_repaired() {
    for damage in ["rm", "truncate -s 0", "truncate -s -40"] {
        let sandbox = sample("encrypted-1");
        sandbox.shell(&format!("{damage} {STATE}")).ok();
        sandbox.run(FIX).ok();
        assert!(is_tainted(&sandbox) && sandbox.files_holding(SECRET).is_empty(), "{damage}");
    }
}

#[test]
fn a_wrong_passphrase_says_so_and_writes_nothing() {
    for name in ["encrypted-1", "encrypted-plain-backup-1"] {
        let sandbox = sample(name);
        sandbox.write("main.tf", sandbox.read("main.tf").replace(PASSPHRASE, "another passphrase, as long"));
        for command in ["list", "plan", FIX, "rm terraform_data.web -y", "undo -y", "restore -y --force"] {
            sandbox
                .refuses(command, "the passphrase of key_provider.pbkdf2.team is wrong")
                .never_says("as long");
        }
    }
}

#[test]
fn a_state_whose_ciphertext_has_changed_is_replaced_only_with_consent() {
    let sandbox = sample("encrypted-1");
    let mut envelope = sandbox.json(STATE);
    envelope["encrypted_data"] = format!("AAAA{}", &envelope["encrypted_data"].as_str().unwrap()[4..]).into();
    sandbox.write(STATE, envelope.to_string());
    sandbox.refuses("restore -y", "objection later-work").says("the encrypted data is damaged");
    sandbox.run("restore -y --force").ok();
    assert!(!is_tainted(&sandbox));
}

#[test]
fn the_passphrase_comes_from_a_variable_in_every_way_that_opentofu_takes() {
    let sandbox = sample("encrypted-1");
    sandbox.write(
        "main.tf",
        sandbox.read("main.tf").replace(&format!("\"{PASSPHRASE}\""), "var.p") + "variable \"p\" {}\n",
    );
    sandbox.run("list").fails("needs the variable p, which has no value. Set TF_VAR_p");
    sandbox.write("right.tfvars", format!("p = \"{PASSPHRASE}\"\r\n"));
    for command in [
        "list",
        "show terraform_data.web",
        "history --all",
        "diff 1 .",
        "restore --dry-run",
        "undo --dry-run",
        "plan",
    ] {
        sandbox.run(&format!("{command} --var-file right.tfvars")).ok().never_says("OpenTofu has encrypted");
    }
    let list = |flags: &str, (name, value): (&str, &str)| {
        Ran::of(sandbox.command(&format!("list {flags}")).env(name, value))
    };
    list("", ("TF_VAR_p", PASSPHRASE)).ok();
    list("", ("TF_CLI_ARGS", "-var-file right.tfvars")).ok();
    sandbox.write("terraform.tfvars", "p = \"wrong\"");
    list("", ("TF_VAR_p", PASSPHRASE)).fails("is wrong");
    sandbox.write("a.auto.tfvars.json", format!("{{\"p\": \"{PASSPHRASE}\"}}"));
    list("", ("TF_VAR_p", "wrong")).ok();
    list("--var-file right.tfvars --var p=wrong", ("X", "")).fails("is wrong");
    list("--var p=wrong --var-file right.tfvars", ("X", "")).ok();
}

#[test]
fn a_plain_state_in_its_place_is_not_vouched_for() {
    let sandbox = sample("encrypted-1");
    sandbox.write(STATE, sandbox.run("apply -y --output -").ok().stdout);
    sandbox.run("list").ok().says("its encryption settings do not allow");
    sandbox.refuses("rm terraform_data.web -y", "a `fallback` with the method `unencrypted`");
    sandbox.run("restore -y").ok();
    assert_eq!(sandbox.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_url_takes_its_key_from_the_environment() {
    let (mut sandbox, server) = (sample("encrypted-1"), HttpBackend::start());
    server.with("app", |slot| slot.state = Some(sandbox.read(STATE)));
    let url = format!("{}/app", server.server.url());
    let untaint = format!("untaint terraform_data.db -y --state {url} --lock=false");
    sandbox.run(&untaint).fails("no encryption settings were found");
    sandbox.set("TF_ENCRYPTION", settings(&sandbox));
    sandbox.run(&untaint).ok();
    sandbox.write(STATE, server.state("app"));
    assert!(!is_tainted(&sandbox) && sandbox.files_holding(SECRET).is_empty());
}

#[test]
fn an_encrypted_errored_state_is_merged() {
    let sandbox = sample("encrypted-1");
    sandbox.run("untaint terraform_data.db -y --output errored.tfstate").ok();
    sandbox.run("plan").ok().says("errored.tfstate is ahead");
    sandbox.run(&format!("{FIX} --var keep=errored")).ok();
    assert!(!is_tainted(&sandbox) && sandbox.files_holding(SECRET).is_empty());
}

#[test]
fn a_lost_state_comes_back_neither_in_the_clear_nor_under_a_mistyped_key() {
    let (mut sandbox, server) = (sample("encrypted-1"), HttpBackend::start());
    sandbox.write("pulled.json", sandbox.run("apply -y --output -").ok().stdout);
    server.with("app", |slot| slot.state = Some(sandbox.read(STATE)));
    let (state, right) = (format!("{}/app --lock=false", server.server.url()), settings(&sandbox));
    sandbox.set("TF_ENCRYPTION", &right);
    sandbox.run(&format!("untaint terraform_data.db -y --state {state}")).ok();
    server.with("app", |slot| slot.state = None);

    let restore = format!("restore {state} --from pulled.json -y");
    sandbox.set("TF_ENCRYPTION", "");
    sandbox.run(&format!("{restore} --force")).fails("would be stored in the clear");
    sandbox.run(&format!("doctor {state}")).fails("it takes a key").never_says("no whole copy");
    sandbox.set("TF_ENCRYPTION", right.replace(PASSPHRASE, "another passphrase, as long"));
    sandbox.run(&restore).fails("a key that does not open its last copy").says("2 copies cannot be read");
    server.with("app", |slot| assert_eq!(slot.state, None));
    sandbox.set("TF_ENCRYPTION", &right);
    sandbox.run(&restore).ok();
    assert!(server.state("app").starts_with("{\"serial\":4") && !server.state("app").contains(SECRET));
}

#[test]
fn the_serial_of_a_copy_without_a_key_is_passed() {
    let sandbox = sample("encrypted-1");
    sandbox.write("pulled.json", sandbox.run("apply -y --output -").ok().stdout);
    sandbox.write("terraform.tfstate.backup", sandbox.read(STATE).replace("\"serial\":2", "\"serial\":9"));
    sandbox.shell(&format!("rm -r {STATE} .tfstate-fix")).ok();
    sandbox.write("main.tf", sandbox.read("main.tf").replace(PASSPHRASE, "another passphrase, as long"));
    sandbox.refuses("restore --from pulled.json -y", "objection unread-copy");
    sandbox.run("restore --from pulled.json -y --force").ok().says("serial 10");
}

#[test]
fn a_copy_that_lies_elsewhere_has_the_key_of_its_state() {
    let sandbox = sample("encrypted-1");
    sandbox.shell(&format!("mkdir app; mv main.tf {STATE} app")).ok();
    sandbox.run("untaint terraform_data.db -y --state app --output copy").ok();
    sandbox.run("diff app copy").ok().says("tainted");
    sandbox.run("restore app --from copy -y").ok();
}

#[test]
fn settings_that_do_not_parse_are_named_with_their_line_and_not_quoted() {
    let sandbox = sample("encrypted-1");
    sandbox.write("main.tf", sandbox.read("main.tf").replace("samples\"", "samples\" x"));
    sandbox.run("list").fails("do not parse").says("main.tf:4:").never_says("made-up");
}
