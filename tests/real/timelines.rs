//! The timeline and the search through all copies, on what real Terraform leaves in buckets.

use serde_json::{Value, json};

use crate::backends::{Project, on_azure, on_gcs, s3_settings};
use crate::incidents::{KEY, get, keep_versions, put};
use crate::keys::with_passphrase;
use crate::servers::{Daemon, block_on, sign_in_to_s3};
use crate::support::server::Server;
use crate::support::states::state_text;
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::TERRAFORM;

const BUCKET: &str = "s3://states/ --backend-config use_path_style=true";

fn writes(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    sandbox.run(&format!("history {arguments} --format json")).ok().json()["writes"]
        .as_array()
        .unwrap()
        .clone()
}

fn column(writes: &[Value], pointer: &str) -> Value {
    writes.iter().map(|write| write.pointer(pointer).cloned()).collect()
}

/// The kinds of the copies that hold a value, each once.
fn kinds_holding(sandbox: &Sandbox, arguments: &str, value: &str) -> Vec<String> {
    let search = format!("list {arguments} --holding-file - --all-copies --format json");
    let report = sandbox.pipe(&search, value.as_bytes()).ok().never_says(value).json();
    let places = report["places"].as_array().unwrap().iter();
    Vec::from_iter(std::collections::BTreeSet::from_iter(
        places.map(|place| place["kind"].as_str().unwrap().into()),
    ))
}

/// A versioned bucket, behind a server that records the requests.
fn bucket(sandbox: &mut Sandbox) -> (Daemon, Server) {
    let minio = Daemon::minio();
    let port = minio.port;
    let front = Server::start(move |request| request.forward(port));
    keep_versions(&minio);
    sign_in_to_s3(sandbox, front.url().rsplit(':').next().unwrap().parse().unwrap());
    (minio, front)
}

fn delete(minio: &Daemon, key: &str) {
    block_on(minio.s3().delete_object().bucket("states").key(key).send()).unwrap();
}

#[test]
fn in_s3_a_lock_file_or_our_journal_names_the_writer_and_nothing_else_does() {
    let mut sandbox = Sandbox::new();
    let (minio, front) = bucket(&mut sandbox);
    let mut settings = s3_settings(&front.url());
    settings["use_lockfile"] = true.into();
    let project = Project::create(sandbox, TERRAFORM, json!({"s3": settings}));
    project.terraform("taint -lock=false terraform_data.a").ok();
    let (sandbox, ours) = (&project.sandbox, "--backup-dir s3://states/backups/");
    sandbox.pipe(&format!("set terraform_data.a input - -y {ours}"), b"p&ssw0rd-1").ok();
    let our_bytes = get(&minio, KEY);
    project.terraform("state rm terraform_data.a").ok();
    put(&minio, KEY, our_bytes);
    delete(&minio, KEY);

    let all = writes(sandbox, &format!("{BUCKET} --since 1h {ours}"));
    let operations = json!(["apply", null, "tfstate-fix set", "state-rm", null, null]);
    assert_eq!(column(&all, "/writer/operation"), operations);
    assert_eq!(column(&all, "/changes/summary/removed"), json!([0, 0, 0, 1, 0, 1]));
    assert!(all[3]["writer"]["who"].as_str().unwrap().contains('@') && all[5]["deleted"] == true);
    assert_eq!(writes(sandbox, &format!("-r . --since 1h {ours}")), all);
    let before = all[3]["previous_id"].as_str().unwrap();
    assert_eq!(sandbox.run(&format!("list {before}")).ok().stdout, "terraform_data.a\n");

    assert_eq!(kinds_holding(sandbox, &format!("{BUCKET} {ours}"), "p&ssw0rd-1"), ["version", "written"]);
    // Without the flag, our files below the prefix are searched as what they are.
    let ran = sandbox.pipe(&format!("list {BUCKET} --holding-file - --all-copies"), b"p&ssw0rd-1");
    ran.ok().says(".tfstate-fix-patch present");
}

#[test]
fn only_what_the_period_needs_is_downloaded_and_the_same_bytes_once() {
    let mut sandbox = Sandbox::new();
    let (minio, front) = bucket(&mut sandbox);
    let write = |key: &str, serial, objects: &str| put(&minio, key, state_text(serial, key, objects).into());
    for key in ["busy.tfstate", "quiet.tfstate", "unusual-name"] {
        (1..4).for_each(|serial| write(key, serial, "t.a=FAKE-old"));
    }
    std::thread::sleep(std::time::Duration::from_millis(20));
    let since = jiff::Timestamp::now();
    [(4, "t.b=B"), (3, "t.a=FAKE-old"), (4, "t.b=B")]
        .into_iter()
        .for_each(|(serial, objects)| write("busy.tfstate", serial, objects));
    put(&minio, "notes.txt", "FAKE-old".into());
    delete(&minio, "notes.txt");
    let downloads = || {
        let all = front.requests();
        let paths = all.iter().map(|request| request.url.path());
        let mut keys = Vec::from_iter(paths.map(|path| path["/states".len()..].trim_matches('/').to_owned()));
        keys.retain(|key| key.contains("tfstate"));
        keys.sort();
        keys
    };
    let all = writes(&sandbox, &format!("{BUCKET} --since {since}"));
    assert_eq!(
        (column(&all, "/serial"), column(&all, "/present")),
        (json!([4, 3, 4]), json!([false, false, true]))
    );
    assert_eq!(downloads(), ["busy.tfstate"; 2]);

    delete(&minio, "unusual-name");
    let ran = sandbox.pipe(&format!("list {BUCKET} --holding-file - --all-copies"), b"FAKE-old").ok();
    assert_eq!(ran.says("Searched 3 states").stdout.lines().count(), 4 + 3 + 3);
    assert_eq!(downloads(), [&["busy.tfstate"; 4][..], &["quiet.tfstate"; 3]].concat());
}

#[test]
fn an_encrypted_unit_and_its_deleted_workspace_are_read_with_the_key_of_the_directory() {
    let mut sandbox = sandbox();
    let (minio, front) = bucket(&mut sandbox);
    let mut settings = s3_settings(&front.url());
    settings["use_lockfile"] = true.into();
    sandbox.write("app/terragrunt.hcl", "terraform_binary = \"tofu\"\n");
    sandbox.write("app/backend.tf.json", json!({"terraform": {"backend": {"s3": settings}}}).to_string());
    let resource = format!("resource \"terraform_data\" \"db\" {{\ninput = sensitive(\"{SECRET}\")\n}}\n");
    sandbox.write(
        "app/main.tf",
        format!("terraform {{\nencryption {{\n{}}}\n}}\n{resource}", with_passphrase()),
    );
    sandbox.shell("cd app; terragrunt apply -auto-approve").ok();
    put(&minio, &format!("env:/dev/{KEY}"), get(&minio, KEY));
    delete(&minio, &format!("env:/dev/{KEY}"));

    let all = writes(&sandbox, "-r . --since 1h");
    assert_eq!(column(&all, "/state"), json!(["app", "app (workspace dev)", "app (workspace dev)"]));
    assert_eq!(column(&all, "/changes/removed"), json!([[], [], ["terraform_data.db"]]));
    assert_eq!(kinds_holding(&sandbox, "-r .", SECRET), ["present", "version"]);
    let search = format!("list {BUCKET} --holding-file - --all-copies");
    sandbox.pipe(&search, SECRET.as_bytes()).fails("OpenTofu has encrypted it");
    sandbox.run(&format!("history {BUCKET} --since 1h")).fails("are not known").says("under the lock of");
}

#[test]
fn in_gcs_the_generations_of_the_lock_name_the_writer() {
    let (project, _front) = on_gcs();
    project.terraform("taint -lock=false terraform_data.a").ok();
    project.terraform("state rm terraform_data.a").ok();
    let all = writes(&project.sandbox, "--since 1h");
    let last = &all[all.len() - 3..];
    assert_eq!(column(last, "/writer/operation"), json!(["apply", null, "state-rm"]));
    assert_eq!(column(last, "/changes/removed"), json!([[], [], ["terraform_data.a"]]));
    assert_eq!(kinds_holding(&project.sandbox, "--all-workspaces", "terraform_data.a"), ["version"]);
}

#[test]
fn in_azure_snapshots_tell_what_changed_but_not_who_changed_it() {
    let (project, _front, _azurite) = on_azure();
    project.terraform("state rm terraform_data.a").ok();
    let all = writes(&project.sandbox, "--since 1h");
    let last = all.last().unwrap();
    assert_eq!((&last["changes"]["removed"], &last["writer"]), (&json!(["terraform_data.a"]), &Value::Null));
    assert!(last["earliest_time"].is_string() && last["present"] == true);
    assert_eq!(kinds_holding(&project.sandbox, "--all-workspaces", "terraform_data.a"), ["version"]);
}

#[test]
fn below_a_prefix_no_lock_and_no_packed_copy_is_passed_over() {
    let mut sandbox = Sandbox::new();
    let (minio, _front) = bucket(&mut sandbox);
    put(&minio, "a.tfstate", state_text(1, "l", "t.a=a").into());
    put(&minio, "a.tfstate.tflock", Vec::new());
    put(&minio, "first.tflock", r#"{"ID": "first-apply", "Who": "ci"}"#.into());
    sandbox.run(&format!("unlock {BUCKET} --lock=false")).fails("its lock was not checked");
    let ran = sandbox.run(&format!("unlock {BUCKET} --backend-config use_lockfile=true")).ok();
    ran.says("--id=first-apply").says("delete the object s3://states/a.tfstate.tflock").says("2 locks held");

    put(&minio, "2026.tfstate.gz", "packed in some way".into());
    let search = format!("list {BUCKET} --holding-file - --all-copies");
    sandbox.pipe(&search, b"hunter2-hunter2").fails("2026.tfstate.gz was not fully searched");
}
