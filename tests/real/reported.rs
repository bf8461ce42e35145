//! `doctor` on the cases of `testdata/reported` whose real provider runs here.

use serde_json::json;

use crate::azure_mock::Azure;
use crate::incidents::put;
use crate::kubernetes_server::Kubernetes;
use crate::servers::{Daemon, block_on, sign_in_to_aws, sign_in_to_s3};
use crate::support::server::{Response, Server};
use crate::support::*;
use crate::tools::{TERRAFORM, TERRAFORM_0_11};
use crate::workdir::{APPLY, BACKUP, LOG, Workdir, resource};

/// A case with aws 5 on moto, which has a bucket for the state.
fn on_moto(case: &str) -> (Workdir, Daemon) {
    let (mut workdir, moto) = (Workdir::of_report(TERRAFORM, case), Daemon::moto());
    sign_in_to_aws(&mut workdir.sandbox, "AWS_ENDPOINT_URL", moto.port);
    block_on(moto.s3().create_bucket().bucket("states").send()).unwrap();
    workdir.use_provider("aws-5.100.0");
    (workdir, moto)
}

/// A case applied by Terraform 0.11. A request that has `gone` in it is then refused, as AWS refuses a missing name.
fn on_0_11(case: &str, gone: &'static str) -> (Workdir, Daemon, Server) {
    let (mut workdir, moto) = (Workdir::of_report(TERRAFORM_0_11, case), Daemon::moto());
    let port = moto.port;
    let autoscaling = Server::start(move |request| {
        if !request.text().contains(gone) {
            return request.forward(port);
        }
        let error = "<Code>ValidationError</Code><Message>Launch configuration name not found</Message>";
        Response::new(400, format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"))
    });
    sign_in_to_aws(&mut workdir.sandbox, "AWS_ENDPOINT_URL", port);
    workdir.reconfigure(":5000", &format!(":{port}"));
    workdir.reconfigure(":5001\"", &format!(":{port}\" # autoscaling"));
    workdir.use_provider("aws-1.60.0");
    workdir.terraform(APPLY).ok();
    workdir.reconfigure(&format!(":{port}\" # autoscaling"), &format!(":{}\"", autoscaling.port));
    (workdir, moto, autoscaling)
}

/// `doctor` must offer to look for the objects, and that must bring each one back.
#[track_caller]
fn finds_existing(workdir: &Workdir) {
    workdir.look("doctor").says("--find-existing");
    workdir.repair("--find-existing", "existing-object");
}

#[test]
fn a_lost_entry_comes_back_from_the_backup() {
    let workdir = Workdir::of_report(TERRAFORM, "entries-lost");
    workdir.use_provider("null-3.2.4");
    workdir.sandbox.write(STATE, fixture("reported/entries-lost/broken.tfstate"));
    workdir.sandbox.write(BACKUP, fixture("reported/entries-lost/older.tfstate"));
    workdir.terraform("plan").ok().says("1 to add");
    workdir.repair("", "lost-entry");
    assert_eq!(
        workdir.sandbox.listing(STATE),
        "null_resource.net=301 null_resource.vm=302<null_resource.net"
    );
    workdir.plans_no_change();
}

#[test]
fn two_vanished_releases_come_back_from_the_backup() {
    let mut workdir = Workdir::of_report(TERRAFORM, "releases-vanished");
    let _server = Kubernetes::serve("1.34.3", &mut workdir.sandbox);
    workdir.use_provider("helm-3.1.1");
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    workdir.sandbox.write(BACKUP, workdir.sandbox.read(STATE));
    workdir.edit_state(|state| {
        state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
        resource(state, "app")["instances"].as_array_mut().unwrap().truncate(1);
    });
    workdir.terraform("plan").ok().says("2 to add");
    workdir.repair("", "lost-entry");
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn entries_that_a_crash_left_half_written_are_imported_again() {
    let (workdir, _moto) = on_moto("half-written-import");
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    // Last night's copy has only the first group.
    let mut older = workdir.sandbox.json(STATE);
    older["serial"] = 2.into();
    resource(&mut older, "sg")["instances"].as_array_mut().unwrap().truncate(1);
    workdir.sandbox.write(BACKUP, format!("{older:#}\n"));
    workdir.edit_state(|state| {
        let groups = resource(state, "sg")["instances"].as_array_mut().unwrap();
        groups.truncate(2);
        groups.iter_mut().for_each(|group| group["attributes"] = json!({}));
    });
    workdir.terraform("plan").ok().says("3 to add");
    finds_existing(&workdir);
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn a_deleted_state_is_built_again_from_azure() {
    let (mut workdir, minio) = (Workdir::of_report(TERRAFORM, "state-deleted"), Daemon::minio());
    let _azure = Azure::serve(&mut workdir.sandbox);
    sign_in_to_s3(&mut workdir.sandbox, minio.port);
    workdir.use_provider("azurerm-4.74.0");
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    block_on(minio.s3().delete_object().bucket("states").key("app.tfstate").send()).unwrap();
    workdir.terraform("plan").ok().says("2 to add");
    finds_existing(&workdir);
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn a_state_of_zero_bytes_in_s3_is_built_again() {
    let (workdir, moto) = on_moto("zero-bytes-in-s3");
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    put(&moto, "app.tfstate", Vec::new());
    workdir.terraform("plan").ok().says("2 to add");
    finds_existing(&workdir);
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn an_id_gets_the_letter_case_that_the_provider_can_parse() {
    let mut workdir = Workdir::of_report(TERRAFORM, "id-casing-after-portal");
    let _azure = Azure::serve(&mut workdir.sandbox);
    workdir.use_provider("azurerm-2.20.0");
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    workdir.sandbox.write(STATE, workdir.sandbox.read(STATE).replace("/frontdoors/", "/frontDoors/"));
    workdir.terraform("plan").fails("reading Front Door \"\"");
    workdir.repair("", "stale-id");
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn a_deposed_object_that_is_already_gone_is_forgotten_on_0_11() {
    const GONE: &str = "ecs-20180101000000000000000001";
    let (workdir, _moto, _autoscaling) = on_0_11("deposed-already-gone", "DeleteLaunchConfiguration");
    let good = workdir.sandbox.json(STATE)["modules"].take();
    workdir.edit_state(|state| {
        let entry = &mut state["modules"][0]["resources"]["aws_launch_configuration.ecs"];
        let old = entry["primary"].to_string().replace(entry["primary"]["id"].as_str().unwrap(), GONE);
        entry["deposed"] = json!([old.parse::<serde_json::Value>().unwrap()]);
    });
    workdir.look("doctor").ok().says("It was left over when a replacement stopped").says("doctor --log");
    workdir.logged(APPLY).fails("Launch configuration name not found").says("deposed");
    workdir.repair(&format!("--log {LOG}"), "gone-object").says("tfstate-fix rm");
    assert_eq!(workdir.sandbox.json(STATE)["modules"], good);
    workdir.plans_no_change();
}

#[test]
fn an_object_that_vanished_is_forgotten_on_0_11() {
    let (workdir, _moto, _autoscaling) = on_0_11("taint-vanished-v3", "=gone");
    workdir.terraform("plan").fails("Launch configuration name not found");
    workdir.repair("", "gone-object").says("tfstate-fix rm");
    assert_eq!(workdir.terraform("state list").ok().stdout, "aws_launch_configuration.kept\n");
    workdir.terraform("plan").ok().says("1 to add, 0 to change, 0 to destroy");
}

#[test]
fn the_state_is_not_the_cause_of_a_missing_ami() {
    let (workdir, _moto) = on_moto("missing-ami-after-rm");
    workdir.sandbox.write(STATE, fixture("reported/missing-ami-after-rm/broken.tfstate"));
    workdir.logged(APPLY).fails("collecting instance settings");
    workdir.acquits_the_state();
}

#[test]
fn a_changed_name_prefix_is_explained_and_no_edit_is_offered() {
    let (workdir, _moto) = on_moto("module-changes-prefix");
    workdir.reconfigure("\"demo-nodes-\"", "\"demo-nodes\"");
    workdir.terraform(APPLY).ok();
    workdir.reconfigure("\"demo-nodes\"", "\"demo-nodes-\"");
    workdir.logged("plan").ok().says("\"demo-nodes\" -> \"demo-nodes-\" # forces replacement");
    // The refresh derives the prefix from the name, so an edit would not last.
    workdir
        .look("doctor")
        .ok()
        .says("name_prefix")
        .never_says("tfstate-fix adopt")
        .never_says("doctor --fix");
    workdir.acquits_the_state();
}

#[test]
fn equal_objects_follow_their_code_into_a_module() {
    let workdir = Workdir::of_report(TERRAFORM, "move-into-module");
    workdir.sandbox.write(STATE, fixture("reported/move-into-module/broken.tfstate"));
    workdir.use_provider("null-3.2.4");
    workdir.repair("", "renamed-resource");
    let repaired: serde_json::Value = fixture("reported/move-into-module/repaired.tfstate").parse().unwrap();
    assert_eq!(workdir.sandbox.json(STATE)["resources"], repaired["resources"]);
    workdir.plans_no_change();
}
