//! Each incident is caused with real Terraform, and one command must lead to a plan without changes.

use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use serde_json::json;

use crate::backends::{Project, on_azure, on_gcs, s3};
use crate::servers::{Daemon, block_on, sign_in_to_s3};
use crate::support::http_backend::HttpBackend;
use crate::support::server::Fate;
use crate::support::*;
use crate::tools::TERRAFORM;

pub const KEY: &str = "app/state";

impl Project {
    pub fn add(&self, name: &str, input: &str) {
        self.sandbox.write(
            &format!("{name}.tf"),
            format!("resource \"terraform_data\" \"{name}\" {{\n  input = \"{input}\"\n}}\n"),
        );
    }

    pub fn apply(&self) {
        self.terraform("apply -auto-approve").ok();
    }

    pub fn is_cured_by(&self, command: &str) -> Ran {
        let ran = self.sandbox.run(&format!("{command} --cli {}", self.tool.path().display())).ok();
        self.terraform("plan -detailed-exitcode").ok();
        ran
    }

    /// The id of the newest copy with this number of resources.
    fn copy_with(&self, resources: usize) -> String {
        let history = self.sandbox.run("history --all --format json").ok().json();
        let mut copies = history["copies"].as_array().unwrap().iter();
        copies.find(|copy| copy["resources"] == resources).unwrap_or_else(|| panic!("{history}"))["id"]
            .as_str()
            .unwrap()
            .into()
    }
}

pub const FIX: &str = "doctor --fix --include-suspected -y";

fn local() -> Project {
    Project::create(Sandbox::new(), TERRAFORM, json!({"local": {}}))
}

pub fn keep_versions(minio: &Daemon) {
    let on = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
    block_on(minio.s3().put_bucket_versioning().bucket("states").versioning_configuration(on).send())
        .unwrap();
}

pub fn get(minio: &Daemon, key: &str) -> Vec<u8> {
    let object = block_on(minio.s3().get_object().bucket("states").key(key).send()).unwrap();
    block_on(object.body.collect()).unwrap().to_vec()
}

pub fn put(minio: &Daemon, key: &str, bytes: Vec<u8>) {
    block_on(minio.s3().put_object().bucket("states").key(key).body(bytes.into()).send()).unwrap();
}

/// The limit on the size of a file stops Terraform in the middle of its write, after it has made its backup.
#[test]
fn an_apply_that_dies_while_it_writes() {
    let project = local();
    let size = project.sandbox.read("terraform.tfstate").len();
    project.add("b", &"x".repeat(size));
    let apply =
        format!("ulimit -f {}; exec {} apply -auto-approve", size / 512 + 1, TERRAFORM.path().display());
    assert_ne!(project.sandbox.shell(&apply).code, Some(0));
    project.terraform("plan").exits(1);
    project.sandbox.run("plan").fails("doctor");
    // Nothing recorded the new object.
    project.sandbox.write("b.tf", "");
    project.is_cured_by(FIX).says("terraform.tfstate.backup");
}

#[test]
fn a_store_that_goes_away_during_an_apply() {
    let backend = HttpBackend::start();
    let url = format!("{}/app", backend.server.url());
    let settings = json!({"address": url, "lock_address": format!("{url}/lock"), "unlock_address": format!("{url}/lock"), "retry_max": 0});
    let project = Project::create(Sandbox::new(), TERRAFORM, json!({"http": settings}));
    let fail_to_add = |name: &str| {
        project.add(name, "new");
        backend
            .server
            .intercept(|request| if request.method == "POST" { Fate::LoseRequest } else { Fate::Pass });
        project.terraform("apply -auto-approve").fails("errored.tfstate");
        backend.server.intercept(|_| Fate::Pass);
        project.terraform("plan -detailed-exitcode").exits(2);
    };
    fail_to_add("b");
    project.sandbox.run("plan").ok().says("errored.tfstate is ahead");
    project.is_cured_by(FIX);
    project.sandbox.run("plan").ok().says("No findings");

    // A colleague applies something else before anyone notices.
    fail_to_add("c");
    project.add("d", "theirs");
    project.terraform("apply -auto-approve -target=terraform_data.d").ok();
    // Nothing says whether the failed apply destroyed `d`, or never saw it.
    project.sandbox.run(FIX).exits(1).says("has diverged").says("The sides disagree on terraform_data.d");
    project.is_cured_by(&format!("{FIX} --var keep=stored:terraform_data.d"));
}

#[test]
fn a_git_merge_of_two_applies() {
    let project = local();
    let git = |arguments: &str| {
        project.sandbox.shell(&format!("git -c user.name=t -c user.email=t@example.com {arguments}"))
    };
    let commit = || {
        project.apply();
        git("add -- '*.tf' terraform.tfstate").ok();
        git("commit -qm m").ok();
    };
    git("init -qb main").ok();
    project.add("destroyed", "x");
    commit();
    git("checkout -qb other").ok();
    project.add("b", "theirs");
    project.sandbox.write("destroyed.tf", "");
    commit();
    let serial = || project.sandbox.json("terraform.tfstate")["serial"].clone();
    let theirs = serial();
    git("checkout -q main").ok();
    project.add("c", "ours");
    project.configure("changed");
    // How far an apply raises the serial depends on timing. With equal serials, git may see no conflict.
    project.apply();
    if serial() == theirs {
        project.terraform("apply -auto-approve -replace=terraform_data.c").ok();
    }
    commit();
    git("merge other").exits(1).says("CONFLICT");
    project.terraform("plan").exits(1);
    project.is_cured_by(FIX).says("merge-conflict");
}

#[test]
fn an_old_version_copied_back_a_deleted_state_and_a_cut_one_in_s3() {
    let (project, front, [minio, _table]) = s3(json!({"dynamodb_table": "locks"}));
    keep_versions(&minio);
    let old = get(&minio, KEY);
    project.add("b", "new");
    project.apply();
    front.requests();
    project.sandbox.run("plan").ok().says("No findings");
    assert_eq!(front.requests().len(), 3);

    put(&minio, KEY, old.clone());
    project.terraform("plan").fails("does not have the expected content");
    project.sandbox.run("plan").ok().says("wrong-digest");
    project.sandbox.run(FIX).exits(1).says("The digest is that of version:");
    project.is_cured_by(&format!("{FIX} --var keep=matching"));

    block_on(minio.s3().delete_object().bucket("states").key(KEY).send()).unwrap();
    project.is_cured_by(FIX).says("there is no state");
    put(&minio, KEY, get(&minio, KEY)[..200].to_vec());
    project.is_cured_by(FIX).says("it ends after 200 bytes");

    put(&minio, KEY, old);
    project.sandbox.write("b.tf", "");
    project.is_cured_by(&format!("{FIX} --var keep=stored"));
    project.add("b", "new");
    project.is_cured_by(&format!("restore -y --from {} --target terraform_data.b", project.copy_with(2)));
}

fn a_forgotten_resource_comes_back_from_a_version(project: &Project) {
    project.add("b", "new");
    project.apply();
    project.terraform("state rm terraform_data.b").ok();
    let id = project.copy_with(2);
    project.sandbox.run(&format!("diff {id} .")).ok().says("terraform_data.b is removed");
    project.is_cured_by(&format!("restore -y --from {id}"));
}

#[test]
fn a_snapshot_in_azure() {
    let (project, _front, _azurite) = on_azure();
    a_forgotten_resource_comes_back_from_a_version(&project);
    // Azurite answers with the current blob, which must not pass for the version.
    project.sandbox.run("diff version:2020-01-01T00:00:00.0000000Z .").fails("neither a file nor a copy");
}

#[test]
fn a_generation_in_gcs() {
    a_forgotten_resource_comes_back_from_a_version(&on_gcs().0);
}

#[test]
fn through_the_cli_a_lock_is_released_and_a_run_is_undone() {
    let (project, _front, _daemons) = s3(json!({"use_lockfile": true}));
    let mut theirs = project.terraform_at_its_question();
    theirs.kill().unwrap();
    theirs.wait().unwrap();
    let cli = format!("--via-cli --cli {}", TERRAFORM.path().display());
    let shown = project.sandbox.run(&format!("unlock {cli}")).ok().stdout;
    project.is_cured_by(&format!("unlock -y --via-cli {}", shown.split_whitespace().last().unwrap()));

    project.sandbox.run(&format!("mv terraform_data.a terraform_data.moved -y {cli}")).ok();
    project.add("b", "later");
    project.terraform("apply -auto-approve -target=terraform_data.b").ok();
    project.is_cured_by("undo -y");
}

#[test]
fn a_batch_of_200_is_undone_with_later_work_on_some() {
    let (project, _front, [minio, _table]) = s3(json!({"use_lockfile": true}));
    let (original, mut fleet) = (get(&minio, KEY), Sandbox::new());
    let keys = Vec::from_iter((0..200).map(|number| format!("env:/w{number}/{KEY}")));
    for key in &keys {
        put(&minio, key, original.clone());
    }
    sign_in_to_s3(&mut fleet, minio.port);
    let flags = "--backend-config use_lockfile=true --backend-config use_path_style=true --backend-config dynamodb_table= \
                 --backup-dir s3://states/backups/";
    let ran = fleet
        .run(&format!("set terraform_data.a input edited -y --state s3://states/env:/ {flags}"))
        .ok()
        .says("200 changed");
    let terraform = |workspace: &str, arguments: &str| {
        Ran::of(TERRAFORM.command(&project.sandbox, arguments).env("TF_WORKSPACE", workspace))
    };
    project.add("b", "later");
    for workspace in ["w3", "w77", "w199"] {
        terraform(workspace, "apply -auto-approve -target=terraform_data.b").ok();
    }
    project.configure("changed again");
    terraform("w5", "apply -auto-approve").ok();
    let changed = get(&minio, &keys[5]);

    let undo = ran.stdout.lines().last().unwrap();
    fleet
        .shell(&format!("{undo} -y"))
        .fails("w5/app/state: what the run changed")
        .says("199 restored, 1 failed");
    project.configure("old");
    for workspace in ["w3", "w77", "w199"] {
        terraform(workspace, "plan -detailed-exitcode").ok();
    }
    let content = |bytes: Vec<u8>| without_serial(&String::from_utf8(bytes).unwrap()).1;
    assert_eq!(keys.iter().filter(|key| content(get(&minio, key)) == content(original.clone())).count(), 196);
    assert_eq!(get(&minio, &keys[5]), changed);
}
