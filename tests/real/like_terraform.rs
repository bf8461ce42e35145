//! Where a native driver must do as Terraform does: keys, encryption, conditions, endpoints and variables.

use serde_json::json;

use crate::backends::{APPLY, Project, s3_settings};
use crate::gcs_mock::Gcs;
use crate::servers::{Daemon, KEY, KMS_KEY, block_on, sign_in_to_s3};
use crate::support::server::{Request, Response, Server};
use crate::support::*;
use crate::tools::TERRAFORM;

const BY_URL: &str = "s3://states/a --backend-config use_lockfile=true --backend-config use_path_style=true";

/// A broken state in MinIO with S3's own encryption, behind a server that gives `answer`'s answers where it has one.
fn s3_behind(answer: fn(&Request) -> Option<Response>) -> (Sandbox, Server, Daemon) {
    let (minio, mut sandbox) = (Daemon::minio(), Sandbox::new());
    let upload = minio.s3().put_object().bucket("states").key("a").body(fixture(PHANTOM).into_bytes().into());
    block_on(upload.server_side_encryption("AES256".into()).send()).unwrap();
    let port = minio.port;
    let front = Server::start(move |request| answer(request).unwrap_or_else(|| request.forward(port)));
    sign_in_to_s3(&mut sandbox, front.port);
    (sandbox, front, minio)
}

fn asks_for_encryption(front: &Server) -> bool {
    front.requests().iter().any(|request| request.header("x-amz-server-side-encryption").is_some())
}

#[test]
fn a_server_that_refuses_a_quoted_etag_or_any_condition_is_written() {
    let (sandbox, front, _minio) =
        s3_behind(|request| request.header("if-match")?.contains('"').then(|| Response::new(412, "")));
    sandbox.run(&format!("apply -y {BY_URL}")).ok().never_says("without a condition");
    let conditions = front.requests().iter().filter(|request| request.header("if-match").is_some()).count();
    assert_eq!(conditions, 2);

    let (sandbox, _front, _minio) =
        s3_behind(|request| request.header("if-match").map(|_| Response::new(501, "")));
    sandbox.run(&format!("apply -y {BY_URL}")).ok().says("without a condition");
    sandbox.run(&format!("plan {BY_URL}")).ok().says("No findings");
}

#[test]
fn an_objects_algorithm_is_repeated_only_where_the_bucket_needs_it() {
    fn with_default(request: &Request) -> Option<Response> {
        let rule = "<Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>aws:kms</SSEAlgorithm></ApplyServerSideEncryptionByDefault></Rule>";
        let body = format!("<ServerSideEncryptionConfiguration>{rule}</ServerSideEncryptionConfiguration>");
        request.query("encryption").map(|_| Response::new(200, body))
    }
    fn with_policy(request: &Request) -> Option<Response> {
        let is_plain = request.method == "PUT" && request.header("x-amz-server-side-encryption").is_none();
        (is_plain || request.query("encryption").is_some()).then(|| Response::new(403, ""))
    }
    for (bucket, is_repeated) in
        [(with_default as fn(&Request) -> _, false), (with_policy, true), (|_| None, true)]
    {
        let (sandbox, front, _minio) = s3_behind(bucket);
        sandbox.run(&format!("apply -y {BY_URL} --backup-dir s3://states/backups")).ok();
        assert_eq!(asks_for_encryption(&front), is_repeated);
    }
}

#[test]
fn a_working_directory_gets_terraforms_key_and_terraforms_encryption() {
    let (_, front, minio) = s3_behind(|_| None);
    let mut settings = s3_settings(&front.url());
    (settings["use_lockfile"], settings["key"]) = (true.into(), "b.tfstate".into());
    let project = Project::create(Sandbox::new(), TERRAFORM, json!({"s3": settings}));
    project.terraform("workspace new dev").ok();
    project.terraform("apply -auto-approve").ok();
    let upload = minio.s3().put_object().bucket("states").key("env:/dev/b.tfstate");
    let upload = upload.body(project.terraform("state pull").ok().stdout.into_bytes().into());
    block_on(upload.server_side_encryption("aws:kms".into()).ssekms_key_id(KMS_KEY).send()).unwrap();
    front.requests();
    project
        .sandbox
        .run(&format!("{APPLY} --backend-config key=./b.tfstate"))
        .ok()
        .says("s3://states/env:/dev/b.tfstate");
    assert!(!asks_for_encryption(&front) && project.is_patched());
}

#[test]
fn without_the_right_to_list_there_is_only_the_default_workspace() {
    let (sandbox, _front, _minio) = s3_behind(|request| {
        request.query("list-type").map(|_| Response::new(403, "<Error><Code>AccessDenied</Code></Error>"))
    });
    let plan = format!("plan {BY_URL} --all-workspaces");
    sandbox.run(&plan).ok().says("1 to patch").says("only the default workspace");
    sandbox.run(&format!("{plan} --backend-config workspace_key_prefix=w")).fails("AccessDenied");
}

#[test]
fn gcs_keeps_the_path_of_an_endpoint_and_reaches_an_emulator_without_signing_in() {
    let store = Gcs::default();
    store.put(json!({"name": "a"}), &fixture(PHANTOM));
    let server = Server::start(move |request| {
        let mut request = request.clone();
        request.url = request.url.as_str().replace("/gateway/", "/").parse().unwrap();
        request.headers.push(("authorization".into(), "Bearer any".into()));
        store.handle(&request)
    });
    let mut sandbox = Sandbox::new();
    for path in ["/gateway/storage/v1/", "/gateway/storage/v1/b", "/gateway/storage/v1"] {
        let settings = format!(
            "--backend-config access_token=dummy --backend-config storage_custom_endpoint={}{path}",
            server.url()
        );
        sandbox.run(&format!("plan gs://states/a {settings}")).ok().says("1 to patch");
        let mut paths = Vec::from_iter(server.requests().iter().map(|request| request.url.path().to_owned()));
        paths.sort();
        paths.dedup();
        assert_eq!(paths, ["a", "a.tflock"].map(|name| format!("/gateway/storage/v1/b/states/o/{name}")));
    }
    sandbox.set("STORAGE_EMULATOR_HOST", format!("127.0.0.1:{}", server.port));
    sandbox.run("apply -y gs://states/a").ok().says("Patched");
    assert!(server.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn a_variable_that_only_opentofu_knows_leads_to_the_cli() {
    let azure = json!({"azurerm": {"storage_account_name": "lab", "container_name": "states", "key": "a", "use_oidc": true}});
    for (backend, name, value) in [
        (&azure, "ARM_CUSTOMER_PROVIDED_KEY", KEY),
        (&azure, "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID", "id"),
        (&json!({"gcs": {"bucket": "states"}}), "GOOGLE_BACKEND_UNIVERSE_DOMAIN", "example.test"),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.set(name, value);
        sandbox.write("main.tf.json", json!({"terraform": {"backend": backend}}).to_string());
        sandbox.run("plan --cli absent").fails("reached through `absent`").says(&format!("lacks `{name}`"));
    }
}
