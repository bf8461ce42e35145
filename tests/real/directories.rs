//! Settings for each directory, with real plans.

use crate::servers::{Daemon, sign_in_to_s3};
use crate::support::*;
use crate::through_cli::sandbox;

/// A resource that is replaced if a plan gets the variables of another environment or workspace.
const NAMED: &str =
    "variable \"name\" {}\nresource \"terraform_data\" \"a\" {\n  triggers_replace = var.name\n}\n";
const ENVIRONMENTS: &str = r#"
directory "app" {
  plan_args = ["-var=name=${environment}"]
  environment "prod" { backend_config = ["prod.hcl"] }
  environment "test" { backend_config = ["test.hcl"] }
}
"#;

/// Applies both environments of `app`, whose settings are these, and leaves it initialised for `test`.
fn apply_environments(sandbox: &Sandbox, backend: &str, settings: impl Fn(&str) -> String) {
    sandbox.write("app/main.tf", format!("terraform {{\n{backend}\n}}\n{NAMED}"));
    for name in ["prod", "test"] {
        sandbox.write(&format!("app/{name}.hcl"), settings(name));
        let init = format!("terraform init -reconfigure -backend-config={name}.hcl");
        sandbox.shell(&format!("cd app; {init}; terraform apply -auto-approve -var name={name}")).ok();
    }
}

fn data_of_app(sandbox: &Sandbox) -> Vec<(String, Option<Vec<u8>>)> {
    sandbox.contents().into_iter().filter(|(name, _)| name.starts_with("app/")).collect()
}

#[test]
fn each_environment_is_planned_and_repaired_with_its_own_state_and_variables() {
    let (minio, mut sandbox) = (Daemon::minio(), sandbox());
    sign_in_to_s3(&mut sandbox, minio.port);
    let backend = "backend \"s3\" {\nbucket = \"states\"\nuse_lockfile = true\nuse_path_style = true\n\
                   skip_credentials_validation = true\nskip_requesting_account_id = true\n}";
    apply_environments(&sandbox, backend, |name| format!("key = \"{name}.tfstate\""));
    sandbox.write(".tfstate-fix.hcl", ENVIRONMENTS);
    let before = data_of_app(&sandbox);
    let healthy = sandbox.run("doctor -r . --format json").ok();
    assert_eq!(healthy.statuses(), ["clean", "clean"]);
    healthy.never_says("terraform_data.a");

    let id = sandbox.run("show terraform_data.a id --state app@test").ok().stdout;
    sandbox.write("app/new.tf", "resource \"terraform_data\" \"new\" {}\n");
    let import = format!("import terraform_data.new {} --state app@prod -y", id.trim().trim_matches('"'));
    sandbox.run(&import).fails("app@test has the object of terraform_data.new");
    std::fs::remove_file(sandbox.path("app/new.tf")).unwrap();

    // The proof compares the private copy with a plan of `prod`, although the directory is initialised for `test`.
    sandbox.run("mv -y terraform_data.a terraform_data.old --state app@prod").ok();
    let found = sandbox.run("doctor -r .").ok().says("not initialised for this environment");
    let fix = found.stdout.lines().find(|line| line.contains("doctor --fix")).expect(&found.stdout);
    assert!(fix.contains("app@prod"), "{fix}");
    sandbox.shell(&format!("'{BINARY}' {} -y", fix.split_once("tfstate-fix").unwrap().1)).ok();
    sandbox
        .run("list s3://states/ --backend-config use_path_style=true")
        .ok()
        .never_says("terraform_data.old");
    assert!(data_of_app(&sandbox) == before);
}

#[test]
fn an_environment_is_reached_through_the_cli_without_another_init() {
    let (database, sandbox) = (Daemon::postgresql(), sandbox());
    let settings = |name: &str| format!("conn_str = \"{}\"\nschema_name = \"{name}\"", database.connection());
    apply_environments(&sandbox, "backend \"pg\" {}", settings);
    sandbox.write(".tfstate-fix.hcl", ENVIRONMENTS);
    let before = data_of_app(&sandbox);
    let is_tainted = |schema: &str| {
        let query = format!("select data from {schema}.states");
        Ran::of(database.psql().args(["-c", &query])).ok().stdout.contains("tainted")
    };
    sandbox.run("taint -y terraform_data.a --state app@prod").ok().never_says("hunter2");
    assert_eq!(["prod", "test"].map(is_tainted), [true, false]);
    sandbox.run("restore -y app@test").fails("no backup");
    sandbox.run("undo -y").ok();
    assert_eq!(["prod", "test"].map(is_tainted), [false, false]);
    assert!(data_of_app(&sandbox) == before);
}

#[test]
fn the_variables_of_the_settings_serve_each_workspace_and_the_key_of_a_state() {
    let sandbox = sandbox();
    let encryption = "variable \"passphrase\" {}\nterraform {\nencryption {\n\
                      key_provider \"pbkdf2\" \"k\" {\npassphrase = var.passphrase\niterations = 200000\n}\n\
                      method \"aes_gcm\" \"m\" { keys = key_provider.pbkdf2.k }\nstate { method = method.aes_gcm.m }\n}\n}\n";
    sandbox.write("secret/main.tf", format!("{encryption}{NAMED}"));
    sandbox.write("secret/default.tfvars", "name = \"a\"\npassphrase = \"hunter2-hunter2-hunter2\"\n");
    sandbox.write("spaces/main.tf", NAMED);
    sandbox.write("spaces/blue.tfvars", "name = \"blue\"\n");
    sandbox.shell("cd secret; tofu apply -auto-approve -var-file=default.tfvars").ok();
    sandbox
        .shell("cd spaces; terraform workspace new blue; terraform apply -auto-approve -var-file=blue.tfvars")
        .ok();
    sandbox.write(".tfstate-fix.hcl", "directory \"*\" { plan_args = [\"-var-file=${workspace}.tfvars\"] }");

    let healthy =
        sandbox.run("doctor -r . --format json").ok().never_says("terraform_data.a").never_says("hunter2");
    assert_eq!(healthy.statuses(), ["clean", "clean"]);
    sandbox.run("list secret/terraform.tfstate").ok().says("terraform_data.a");
    sandbox.run("doctor spaces --var name=other").ok().says("terraform_data.a");
    std::fs::remove_file(sandbox.path("spaces/blue.tfvars")).unwrap();
    sandbox.run("doctor spaces").fails("`plan_args` names \"blue.tfvars\", which this directory lacks");
}

#[test]
fn an_import_names_the_workspace_in_which_it_could_not_look() {
    let sandbox = sandbox();
    sandbox.write("main.tf", "resource \"terraform_data\" \"a\" {}\n");
    sandbox.write(STATE, states::state_text(1, "l", ""));
    sandbox.write("terraform.tfstate.d/blue/terraform.tfstate", "{\"version\": 4, \"resou");
    let ran = sandbox.run("import terraform_data.a some-id --dry-run").ok();
    ran.says("not checked: whether another state manages these objects, since terraform.tfstate.d/blue/");
}

#[test]
fn a_move_to_another_directory_is_suggested_within_each_environment() {
    let (sandbox, backend) = (sandbox(), "terraform {\n  backend \"local\" {}\n}\n");
    let resource = "resource \"terraform_data\" \"a\" {\n  triggers_replace = \"same\"\n}\n";
    sandbox.write("app/main.tf", format!("{backend}{resource}"));
    sandbox.write("db/main.tf", format!("{backend}{resource}"));
    sandbox.shell("cd db; terraform init -backend-config=path=prod.tfstate").ok();
    let mut blocks = String::new();
    for name in ["prod", "test"] {
        let init = format!("terraform init -reconfigure -backend-config=path={name}.tfstate");
        sandbox.shell(&format!("cd app; {init}; terraform apply -auto-approve")).ok();
        sandbox.write(&format!("db/{name}.tfstate"), states::state_text(1, name, ""));
        blocks += &format!("environment \"{name}\" {{ backend_config = [\"path={name}.tfstate\"] }}\n");
    }
    sandbox.write("app/main.tf", backend);
    sandbox.write(".tfstate-fix.hcl", format!("directory \"*\" {{\n{blocks}}}\n"));
    let ran = sandbox.run("doctor -r .").ok();
    ran.says("'--state=app@prod' '--to-state=db@prod'").says("'--state=app@test' '--to-state=db@test'");
}
