//! Histories in a bucket, and the choice among a bucket's versions.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::backends::s3;
use crate::incidents::{FIX, KEY, get, keep_versions, put};
use crate::servers::*;
use crate::support::server::{Fate, Server};
use crate::support::states::state_text;
use crate::support::*;

const BACKUPS: &str = "--backup-dir s3://states/backups/ --backup-config use_path_style=true";

fn in_directory(sandbox: &Sandbox, directory: &str, command: &str) -> Ran {
    sandbox.shell(&format!("cd {directory}; tfstate-fix {command} {BACKUPS}"))
}

fn keys(minio: &Daemon) -> Vec<String> {
    let listed = block_on(minio.s3().list_objects_v2().bucket("states").send()).unwrap();
    listed.contents().iter().map(|object| object.key().unwrap().to_owned()).collect()
}

/// Alice and Bob have each removed a resource from their own `terraform.tfstate`, with one bucket for backups.
fn two_projects(minio: &Daemon, lineages: [&str; 2]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sign_in_to_s3(&mut sandbox, minio.port);
    for (name, lineage) in ["alice", "bob"].into_iter().zip(lineages) {
        sandbox.write(&format!("{name}/{STATE}"), state_text(5, lineage, &format!("t.a={name} t.b={name}2")));
        in_directory(&sandbox, name, "rm t.a -y").ok();
    }
    sandbox
}

#[test]
fn two_projects_that_share_a_backup_bucket_have_a_history_each() {
    // One was started from a copy of the other, so not even the lineage tells them apart.
    let minio = Daemon::minio();
    let sandbox = two_projects(&minio, ["template"; 2]);
    let history = in_directory(&sandbox, ".", "history alice --format json").ok().json();
    assert_eq!(history["entries"].as_array().unwrap().len(), 1);
    in_directory(&sandbox, "bob", "history --prune 0s -y").ok().says("No backup is old enough");
    in_directory(&sandbox, "alice", "undo -y").ok();
    sandbox.write("alice/terraform.tfstate", "");
    in_directory(&sandbox, "alice", &format!("{FIX} {STATE}")).ok();
    assert_eq!(
        ["alice", "bob"].map(|name| sandbox.objects(&format!("{name}/{STATE}"))),
        ["t.a=alice t.b=alice2", "t.b=bob2"]
    );
}

#[test]
fn a_folder_that_two_projects_shared_under_the_former_name_is_told_apart() {
    let minio = Daemon::minio();
    let sandbox = two_projects(&minio, ["alice", "bob"]);
    // Version 0.2.0 named the folder after the path from the current directory, and stored no owner.
    let former = "backups/terraform.tfstate-".to_owned() + &sha256_of("terraform.tfstate")[..12];
    for key in keys(&minio).into_iter().filter(|key| key.starts_with("backups/terraform.tfstate-")) {
        let mut bytes = get(&minio, &key);
        if key.ends_with(".json") {
            let mut entry: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
            entry.as_object_mut().unwrap().remove("owner").unwrap();
            entry["time"] = "2026-01-01T00:00:00Z".into();
            bytes = entry.to_string().into();
        }
        put(&minio, &format!("{former}/{}", key.rsplit('/').next().unwrap()), bytes);
        block_on(minio.s3().delete_object().bucket("states").key(key).send()).unwrap();
    }
    in_directory(&sandbox, "bob", "history --prune 0s -y").ok().says("No backup is old enough");
    in_directory(&sandbox, "bob", "restore -y").ok();
    assert_eq!(sandbox.objects("bob/terraform.tfstate"), "t.a=bob t.b=bob2");
    sandbox.write("alice/terraform.tfstate", "");
    in_directory(&sandbox, "alice", &format!("{FIX} {STATE}"))
        .fails("nothing shows that they are this state's");
    assert_eq!(sandbox.read("alice/terraform.tfstate"), "");
}

fn sha256_of(text: &str) -> String {
    use sha2::Digest;
    base16ct::lower::encode_string(&sha2::Sha256::digest(text))
}

#[test]
fn each_checkout_of_a_repository_finds_the_same_history() {
    let (minio, mut sandbox) = (Daemon::minio(), Sandbox::new());
    sign_in_to_s3(&mut sandbox, minio.port);
    for (job, origin) in [
        ("one", "https://ci:token@git.example.com/team/infra.git"),
        ("two", "git@git.example.com:team/infra"),
    ] {
        sandbox.write(&format!("{job}/prod/{STATE}"), state_text(5, "L", "t.a=A t.b=B"));
        sandbox.shell(&format!("cd {job}; git init -q; git remote add origin {origin}")).ok();
    }
    in_directory(&sandbox, "one", "rm t.a --state prod -y").ok();
    sandbox.write("two/prod/terraform.tfstate", sandbox.read("one/prod/terraform.tfstate"));
    in_directory(&sandbox, "two", "undo -y").ok();
    assert_eq!(sandbox.objects("two/prod/terraform.tfstate"), "t.a=A t.b=B");
}

#[test]
fn a_deleted_state_comes_back_from_the_version_that_was_written_last() {
    let (project, front, [minio, _table]) = s3(json!({"use_lockfile": true}));
    let delete = || block_on(minio.s3().delete_object().bucket("states").key(KEY).send()).unwrap();
    keep_versions(&minio);
    project.sandbox.run("set terraform_data.a input ours -y").ok();
    project.add("b", "later");
    project.apply();
    let good = get(&minio, KEY);
    delete();
    let refusal = project.sandbox.refuses("restore -y", "objection later-work");
    project.sandbox.shell(&format!("{} -y", refusal.stderr.split('`').nth(1).unwrap())).ok();
    project.terraform("plan -detailed-exitcode").ok();

    // After a rollback, the abandoned version has the highest serial.
    project.add("abandoned", "x");
    project.apply();
    project.sandbox.write("abandoned.tf", "");
    put(&minio, KEY, good);
    delete();
    front.intercept(
        |request| if request.query("versionId").is_some() { Fate::Refuse(403) } else { Fate::Pass },
    );
    project.sandbox.refuses(FIX, "objection unread-copy");
    front.intercept(|_| Fate::Pass);
    project.is_cured_by(FIX);
}

#[test]
fn a_move_during_which_the_credentials_expire_says_that_it_is_unfinished() {
    let (minio, mut sandbox, has_expired) = (Daemon::minio(), Sandbox::new(), AtomicBool::new(false));
    let port = minio.port;
    let front = Server::start(move |request| request.forward(port));
    sign_in_to_s3(&mut sandbox, front.port);
    put(&minio, "a", state_text(2, "A", "t.x=X").into());
    put(&minio, "b", state_text(2, "B", "t.o=O").into());
    front.intercept(move |request| {
        has_expired.fetch_or(request.method == "PUT" && request.url.path() == "/states/a", Ordering::SeqCst);
        if has_expired.load(Ordering::SeqCst) { Fate::Refuse(403) } else { Fate::Pass }
    });
    let flags = "--backend-config use_path_style=true --lock=false";
    let command = format!("mv t.x t.x --state s3://states/a --to-state s3://states/b -y {flags}");
    let ran = in_directory(&sandbox, ".", &command).fails("the move is unfinished");
    front.intercept(|_| Fate::Pass);
    let finish = unwrapped(&ran.stderr)
        .split("To finish it, run `")
        .nth(1)
        .unwrap()
        .split('`')
        .next()
        .unwrap()
        .to_owned();
    sandbox.shell(&format!("{finish} -y")).ok();
    assert_eq!(
        ["a", "b"].map(|key| String::from_utf8(get(&minio, key)).unwrap().contains("\"X\"")),
        [false, true]
    );
}
