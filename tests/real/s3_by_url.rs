//! What an S3 URL does not say: how each team below a prefix locks its state, and the object's ACL.

use aws_sdk_s3::types::VersioningConfiguration;
use serde_json::{Value, json};

use crate::backends::{Project, s3_settings};
use crate::servers::{Daemon, block_on, sign_in_to_aws};
use crate::support::server::{Fate, Server};
use crate::support::*;
use crate::tools::TERRAFORM;

const FILE: &str = "--backend-config use_lockfile=true";
const TABLE: &str = "--backend-config dynamodb_table=locks";
const NO_TABLE: &str = "--backend-config dynamodb_table=";

/// A server with the table `locks` and the bucket `states`, and a sandbox that reaches it through another.
fn aws() -> (Daemon, Server, Sandbox) {
    let (moto, mut sandbox) = (Daemon::dynamodb(), Sandbox::new());
    block_on(moto.s3().create_bucket().bucket("states").send()).unwrap();
    let port = moto.port;
    let front = Server::start(move |request| request.forward(port));
    sign_in_to_aws(&mut sandbox, "AWS_ENDPOINT_URL", front.port);
    (moto, front, sandbox)
}

fn team(moto: &Daemon, key: &str, locking: Value) -> Project {
    let mut settings = s3_settings(&format!("http://127.0.0.1:{}", moto.port));
    settings.as_object_mut().unwrap().extend(locking.as_object().cloned().unwrap());
    settings["key"] = key.into();
    Project::create(Sandbox::new(), TERRAFORM, json!({"s3": settings}))
}

fn set(sandbox: &Sandbox, value: &str, place: &str, flags: &str) -> Ran {
    sandbox.run(&format!(
        "set terraform_data.a input {value} -y --state s3://states/{place} {flags} --format json"
    ))
}

#[test]
fn one_setting_for_a_prefix_neither_passes_a_teams_lock_nor_breaks_its_digest() {
    let (moto, _front, sandbox) = aws();
    let new = team(&moto, "new.tfstate", json!({"use_lockfile": true}));
    let old = team(&moto, "old.tfstate", json!({"dynamodb_table": "locks"}));
    assert_eq!(sandbox.run(&format!("list s3://states/ {FILE}")).ok().stderr, "");
    set(&sandbox, "one", "", FILE).fails("Also give --backend-config dynamodb_table=TABLE");
    let ran = set(&sandbox, "two", "", TABLE).fails("the table has no digest of this state");
    assert_eq!(ran.statuses(), ["failed", "patched"]);

    let both = format!("{FILE} {TABLE}");
    let ran = old.while_terraform_holds_the_lock(|| set(&sandbox, "three", "", &both));
    assert_eq!(ran.statuses(), ["patched", "locked"]);
    new.while_terraform_holds_the_lock(|| set(&sandbox, "four", "new.tfstate", TABLE))
        .fails("is locked with a lock file");
    // A digest of ours would be out of date after this.
    new.terraform("apply -auto-approve").ok();
    assert_eq!(set(&sandbox, "five", "", &both).ok().statuses(), ["patched", "patched"]);
    old.terraform("plan").ok();
}

#[test]
fn the_versions_of_a_lock_file_can_contradict_the_settings() {
    let (moto, _front, sandbox) = aws();
    let versioning = VersioningConfiguration::builder().status("Enabled".into()).build();
    block_on(moto.s3().put_bucket_versioning().bucket("states").versioning_configuration(versioning).send())
        .unwrap();
    team(&moto, "both.tfstate", json!({"use_lockfile": true, "dynamodb_table": "locks"}));
    let old = team(&moto, "old.tfstate", json!({"dynamodb_table": "locks"}));
    old.terraform("apply -auto-approve -replace=terraform_data.a").ok();
    let ran = set(&sandbox, "one", "", TABLE).fails("Also give --backend-config use_lockfile=true");
    assert_eq!(ran.statuses(), ["failed", "patched"]);

    team(&moto, "both.tfstate.d/new.tfstate", json!({"use_lockfile": true}));
    set(&sandbox, "two", "both.tfstate.d/", &format!("{FILE} {NO_TABLE}")).ok();
    block_on(moto.s3().delete_object().bucket("states").key("both.tfstate").send()).unwrap();
    let ran =
        set(&sandbox, "three", "", &format!("{FILE} {NO_TABLE}")).fails("last written without a lock file");
    assert_eq!(ran.statuses(), ["patched", "failed"]);
    old.terraform("plan").ok();
}

#[test]
fn a_write_by_url_keeps_the_acl_or_stops() {
    let (moto, front, sandbox) = aws();
    team(&moto, "shared", json!({"use_lockfile": true, "acl": "authenticated-read"}));
    let grants =
        || block_on(moto.s3().get_object_acl().bucket("states").key("shared").send()).unwrap().grants;
    let sorted = || {
        let describe = |grant: aws_sdk_s3::types::Grant| {
            let grantee = grant.grantee.unwrap();
            format!("{:?} {:?} {:?}", grant.permission, grantee.id, grantee.uri)
        };
        std::collections::BTreeSet::from_iter(grants().unwrap().into_iter().map(describe))
    };
    let before = sorted();
    assert_eq!(before.len(), 2);
    set(&sandbox, "one", "shared", FILE).ok();
    assert_eq!(sorted(), before);

    front.intercept(|request| if request.query("acl").is_some() { Fate::Refuse(403) } else { Fate::Pass });
    set(&sandbox, "two", "shared", FILE).fails("ACL cannot be read");
    set(&sandbox, "two", "shared", &format!("{FILE} --backend-config acl=authenticated-read")).ok();
    assert_eq!(sorted(), before);
    set(&sandbox, "three", "shared", &format!("{FILE} --backend-config acl=")).ok();

    // The default is not sent, since a bucket without ACLs would refuse it.
    front.intercept(|_| Fate::Pass);
    front.requests();
    set(&sandbox, "four", "shared", FILE).ok();
    assert!(front.requests().iter().all(|request| request.header("x-amz-grant-full-control").is_none()));
}
