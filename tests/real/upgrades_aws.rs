//! The aws migrations, with the real provider against moto. The provider is slow to start, so cases share a state.

use serde_json::{Value, json};

use crate::servers::{Daemon, block_on, sign_in_to_aws};
use crate::support::*;
use crate::workdir::{Workdir, resource};

fn applied(folder: &str, provider: &str) -> (Workdir, Daemon) {
    let (mut workdir, moto) = (Workdir::of_upgrade(folder, provider), Daemon::moto());
    sign_in_to_aws(&mut workdir.sandbox, "AWS_ENDPOINT_URL", moto.port);
    // The provider would ask for a bucket's tags at a host that is named after the account.
    block_on(moto.s3().create_bucket().bucket("files").send()).unwrap();
    workdir.terraform("apply -auto-approve").ok();
    (workdir, moto)
}

#[test]
fn renamed_types_and_an_imported_client_are_kept() {
    let (workdir, _moto) = applied("aws", "aws-6.46.0");
    let client = resource(&mut workdir.sandbox.json(STATE), "app")["instances"][0]["attributes"].take();
    let id = [&client["user_pool_id"], &client["id"]].map(|part| part.as_str().unwrap()).join("/");
    workdir.run("rm aws_cognito_user_pool_client.app -y").ok();
    workdir.terraform(&format!("import aws_cognito_user_pool_client.app {id}")).ok();
    workdir.use_new_types("aws");
    let plan = workdir.terraform("plan -out=.tfplan").ok().says("8 to add, 0 to change, 8 to destroy");
    plan.says("aws_cognito_user_pool_client.app must be replaced");

    let mut found = workdir.patch("--include-suspected --plan-json .tfplan");
    assert_eq!(found.len(), 8, "{found:?}");
    found.dedup();
    assert_eq!(
        found,
        [
            "aws-cognito-generate-secret confirmed",
            "aws-same-object-types confirmed",
            "aws-same-object-types suspected",
            "aws-security-group-rule confirmed",
            "aws-security-group-rule suspected",
        ]
    );
    workdir.plans_no_change();
}

#[test]
fn an_imported_cluster_and_a_newer_identity_plan_clean_on_aws_5() {
    let (workdir, _moto) = applied("eks", "aws-5.100.0");
    workdir.run("rm aws_eks_cluster.demo -y").ok();
    workdir.terraform("import aws_eks_cluster.demo demo").ok();
    // As aws 6 stores it.
    workdir.edit("eks", |role| role["identity"] = json!({"account_id": "123456789012", "name": "eks"}));
    workdir.terraform("show -json").fails("no resource identity schema found");

    workdir.sandbox.write("schema.json", workdir.terraform("providers schema -json").ok().stdout);
    assert_eq!(workdir.patch("--schema-json schema.json"), ["undecodable-identity confirmed"]);
    workdir.tool.save_plan(&workdir.sandbox);
    let changes = workdir.sandbox.json("plan.json")["resource_changes"].take();
    assert_eq!(changes[0]["change"]["replace_paths"], json!([["bootstrap_self_managed_addons"]]));
    let found = workdir.patch("--plan-json plan.json --only eks-bootstrap-addons");
    assert_eq!(found, ["eks-bootstrap-addons suspected"]);
    workdir.plans_no_change();
}

#[test]
fn a_database_goes_back_to_aws_4_and_forward_again() {
    let (workdir, _rds) = Workdir::of_database();
    workdir.terraform("plan").fails("managed by newer provider version");
    assert_eq!(workdir.patch("--include-suspected"), ["aws-db-instance-rollback suspected"]);
    assert_eq!(workdir.sandbox.attributes()["id"], Value::from("demo"));
    workdir.plans_no_change();
    workdir.sandbox.write("main.tf", workdir.sandbox.read("main.tf").replace("4.67.0", "5.100.0"));
    workdir.use_provider("aws-5.100.0");
    workdir.terraform("plan").ok().never_says("will be created").never_says("must be replaced");
}
