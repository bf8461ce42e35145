//! The kubernetes and helm migrations, with the real providers against real API servers.

use serde_json::{Value, json};

use crate::kubernetes_server::Kubernetes;
use crate::workdir::{FIX, Workdir};

const APPLY: &str = "apply -auto-approve";

fn applied(folder: &str, provider: &str, server: &str) -> (Workdir, Kubernetes) {
    let mut workdir = Workdir::of_upgrade(folder, provider);
    let server = Kubernetes::serve(server, &mut workdir.sandbox);
    workdir.terraform(APPLY).ok();
    (workdir, server)
}

#[test]
fn objects_keep_their_place_under_the_types_of_newer_apis() {
    let (workdir, _server) = applied("kubernetes-1.21", "kubernetes-3.1.0", "1.21.2");
    workdir.use_new_types("kubernetes-1.21");
    workdir.terraform("plan").ok().says("4 to add, 0 to change, 4 to destroy");
    assert_eq!(
        workdir.patch("--skip kubernetes-manifest-api-version"),
        ["kubernetes-separate-types confirmed"; 3]
    );
    // A proof makes up for the flag that a suspected finding needs.
    assert_eq!(workdir.patch("--verify"), ["kubernetes-manifest-api-version confirmed"]);
    workdir.plans_no_change();
}

#[test]
fn an_autoscaler_is_not_moved_to_an_api_that_the_cluster_lacks() {
    let (workdir, _server) = applied("kubernetes-1.34", "kubernetes-3.1.0", "1.21.2");
    workdir.use_new_types("kubernetes-1.34");
    workdir
        .look("apply -y --verify --only kubernetes-separate-types")
        .exits(1)
        .says("--verify blocks the write");
}

#[test]
fn doctor_renames_types_and_a_bad_identity_is_read_again() {
    let (workdir, _server) = applied("kubernetes-1.34", "kubernetes-3.1.0", "1.34.3");
    workdir.edit("app", |object| {
        object["identity"].as_object_mut().unwrap().values_mut().for_each(|v| *v = Value::Null)
    });
    workdir.terraform("plan").fails("Unexpected Identity Change");
    assert_eq!(workdir.patch(""), ["null-identity confirmed"]);
    workdir.plans_no_change();

    workdir.edit("app", |object| object["identity"] = json!({"name": "app", "of_a_later_version": "x"}));
    workdir.terraform("plan").fails("failed to decode identity");
    workdir.run(FIX).ok().says("undecodable-identity").says("terraform plan now shows no changes");

    workdir.use_new_types("kubernetes-1.34");
    workdir.terraform("plan").ok().says("4 to add, 0 to change, 4 to destroy");
    let ran = workdir.run(FIX).ok().says("kubernetes-v1-types").says("kubernetes-separate-types");
    ran.says("terraform plan now shows no changes").never_says("FAKE");
    workdir.plans_no_change();
}

#[test]
fn a_release_goes_from_helm_2_8_to_3_back_to_2_and_forward_again() {
    let (workdir, _server) = applied("helm", "helm-2.8.0", "1.34.3");
    workdir.use_provider("helm-3.1.1");
    workdir.terraform("plan").fails("Unable to Upgrade Resource State");
    assert_eq!(workdir.patch(""), ["helm-schema-zero confirmed"]);
    workdir.terraform(APPLY).ok().says("0 added, 1 changed, 0 destroyed");
    workdir.plans_no_change();

    workdir.use_provider("helm-2.17.0");
    workdir.terraform("plan").fails("managed by newer provider version");
    assert_eq!(workdir.patch("--include-suspected"), ["helm-rollback suspected"]);
    workdir.plans_no_change();
    workdir.use_provider("helm-3.1.1");
    workdir.terraform("plan").ok().says("0 to add").says("0 to destroy");
}
