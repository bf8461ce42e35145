//! Objects of which no state has a copy are found and imported, with the real providers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use crate::kubernetes_server::Kubernetes;
use crate::lost_entries::{database, scripted};
use crate::servers::{Daemon, sign_in_to_aws};
use crate::support::Ran;
use crate::support::terminal::Terminal;
use crate::tools::{TERRAFORM, installed};
use crate::workdir::{APPLY, LOG, Workdir};

/// Resources that were never applied, of types that have existing objects too.
const NEW: &str = r#"
resource "aws_iam_user" "new" {
  name = "new"
}
resource "aws_subnet" "new" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.22.2.0/24"
}
resource "kubernetes_config_map_v1" "new" {
  metadata {
    name = "web"
  }
}
"#;

/// A folder of `testdata/importing`, with a moto of its own.
fn on_moto(folder: &str, providers: &str) -> (Workdir, Daemon) {
    let (mut workdir, moto) = (Workdir::of_folder(TERRAFORM, &format!("importing/{folder}")), Daemon::moto());
    sign_in_to_aws(&mut workdir.sandbox, "AWS_ENDPOINT_URL", moto.port);
    workdir.use_provider(providers);
    (workdir, moto)
}

/// The actions of the next plan at each address, joined by `+`.
fn planned(workdir: &Workdir) -> BTreeMap<String, String> {
    workdir.tool.save_plan(&workdir.sandbox);
    let changes = workdir.sandbox.json("plan.json")["resource_changes"].take();
    let actions = |change: &serde_json::Value| {
        let actions: Vec<String> = serde_json::from_value(change["change"]["actions"].clone()).unwrap();
        (change["address"].as_str().unwrap().to_owned(), actions.join("+"))
    };
    changes.as_array().unwrap().iter().map(actions).collect()
}

#[test]
fn one_command_gets_nine_tenths_of_a_deleted_state_back() {
    let (mut workdir, _moto) = on_moto("mixed", "aws-5.100.0 kubernetes-3.1.0");
    let _server = Kubernetes::serve("1.34.3", &mut workdir.sandbox);
    workdir.terraform(&format!("{APPLY} -parallelism=40")).ok();
    let original = workdir.ids();
    let of_aws = original.keys().filter(|address| address.contains("aws_")).count();
    assert_eq!((of_aws, original.len()), (30, 40));
    workdir.lose_state();
    workdir.sandbox.write("new.tf", NEW);

    let mut terminal = Terminal::start_signed_in(&workdir.sandbox, "doctor --find-existing");
    assert!(terminal.agree_to_all(Duration::from_secs(900)) > 0, "an import needs consent");
    assert!(!terminal.raw().contains("FAKE"));
    terminal.finish(0);

    let (found, plan) = (workdir.ids(), planned(&workdir));
    for (address, id) in &found {
        // The provider makes up the id of an attachment, and makes up another at an import.
        let is_same = |old: &String| old == id || address.contains("aws_iam_role_policy_attachment");
        assert!(original.get(address).is_some_and(is_same), "{address} is wrongly imported as {id}");
        assert!(["no-op", "update"].contains(&&*plan[address]), "{address}: {}", plan[address]);
    }
    let missing = Vec::from_iter(original.keys().filter(|address| !found.contains_key(*address)));
    assert!(missing.len() * 10 <= original.len(), "{missing:#?}");
}

/// Kills an apply that has created four objects, and leaves its log and the state that has them.
fn killed(flags: &str) -> (Workdir, Daemon, BTreeMap<String, String>) {
    let (workdir, moto) = on_moto("killed", "aws-5.100.0");
    let mut apply = workdir.tool.command(&workdir.sandbox, &format!("{APPLY} {flags}"));
    apply.env_remove("TF_CLI_ARGS_apply");
    let log = workdir.kill_after(apply, "Executing:");
    workdir.sandbox.write(LOG, &log);
    assert_eq!(log.matches("Creation complete").count(), 4, "{log}");
    let mut created = workdir.ids();
    created.remove("terraform_data.slow");
    assert_eq!(created.len(), 4);
    (workdir, moto, created)
}

#[track_caller]
fn recovers(workdir: &Workdir, created: &BTreeMap<String, String>) {
    workdir.repair(&format!("--log {LOG}"), "existing-object");
    assert_eq!(&workdir.ids(), created);
    workdir.terraform("plan").ok().says("1 to add, 0 to change, 0 to destroy");
}

#[test]
fn a_killed_apply_is_recovered_from_its_coloured_log() {
    let (workdir, _moto, created) = killed("");
    assert!(workdir.sandbox.read(LOG).contains("\x1b["));
    // A remote backend would have only the state from before the apply.
    workdir.edit_state(|state| state["resources"] = json!([]));
    recovers(&workdir, &created);
}

#[test]
fn a_killed_first_apply_is_recovered_from_its_json_log() {
    let (workdir, _moto, created) = killed("-json");
    workdir.lose_state();
    recovers(&workdir, &created);
}

#[test]
fn an_identity_finds_what_no_formula_does() {
    // The region shows that the identity's optional attributes are given too.
    let configuration = "resource \"aws_glue_job\" \"j\" {\nregion = \"eu-west-1\"\nname = \"nightly\"\n\
                         role_arn = \"arn:aws:iam::123456789012:role/r\"\ncommand {\nscript_location = \"s3://b/s\"\n}\n}\n";
    let (mut workdir, moto) = (Workdir::new(TERRAFORM, "aws-6.46.0", configuration), Daemon::moto());
    sign_in_to_aws(&mut workdir.sandbox, "AWS_ENDPOINT_URL", moto.port);
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    workdir.lose_state();
    workdir
        .run("doctor --find-existing --fix -y --agree existing-object:aws_glue_job.j")
        .ok()
        .says("Patched 1 finding");
    assert_eq!(workdir.ids(), ids);
}

#[test]
fn a_provider_that_is_configured_by_a_lost_object_is_asked_again() {
    let configuration = r#"
provider "kubernetes" {
  config_path = standin_database.cluster.id
}
resource "kubernetes_config_map_v1" "app" {
  metadata {
    name = "app"
  }
}
"#;
    let mut workdir = scripted("");
    let _server = Kubernetes::serve("1.34.3", &mut workdir.sandbox);
    let file = workdir.sandbox.shell("printf %s \"$KUBE_CONFIG_PATH\"").ok().stdout;
    workdir.sandbox.set("KUBE_CONFIG_PATH", "");
    workdir.sandbox.write("main.tf", database("cluster", &file) + configuration);
    let mut init = workdir.tool.command(&workdir.sandbox, "init");
    for folder in [workdir.outside.path("plugins"), installed("kubernetes-3.1.0/plugins")] {
        init.arg("-plugin-dir").arg(folder);
    }
    Ran::of(&mut init).ok();
    workdir.terraform(APPLY).ok();
    let ids = workdir.ids();
    workdir.lose_state();
    workdir.repair("--find-existing", "existing-object");
    assert_eq!(ids.len(), 2);
    assert_eq!(workdir.ids(), ids);
}
