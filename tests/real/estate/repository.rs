//! A repository of a dozen roots, whose states are in one bucket that keeps versions.

use serde_json::json;

use crate::incidents::keep_versions;
use crate::keys::with_passphrase;
use crate::servers::{Daemon, sign_in_to_s3};
use crate::support::*;
use crate::through_cli::sandbox;
use crate::tools::installed;

/// A password that JSON, a URL and base64 each spell in another way.
pub const PASSWORD: &str = "FAKE-p&ss/w0rd>+?";
const BUCKET: &str = "bucket = \"states\"\nregion = \"us-east-1\"\nuse_path_style = true\nuse_lockfile = true\n\
    skip_credentials_validation = true\nskip_requesting_account_id = true\n";

pub const NETWORK: &str = r#"
resource "terraform_data" "vpc" { input = "vpc-1234" }
resource "terraform_data" "subnet" {
  count = 2
  input = "${terraform_data.vpc.output}-${count.index}"
}
output "vpc" { value = terraform_data.vpc.output }
"#;
/// Two roots have this, with one id that names no real object.
const PORT: &str = "resource \"random_integer\" \"port\" {\nmin = 8080\nmax = 8080\n}\n";

const SETTINGS: &str = r#"
directory "web" {
  plan_args = ["-var-file=${workspace}.tfvars"]
}
directory "api" {
  plan_args = ["-var=stage=${environment}"]
  environment "prod" { backend_config = ["key=api/prod.tfstate"] }
  environment "test" { backend_config = ["key=api/test.tfstate"] }
}
"#;

/// The repository, with the server of its bucket.
pub struct Repository {
    pub sandbox: Sandbox,
    _minio: Daemon,
}

pub fn resource(name: &str, arguments: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n{arguments}\n}}\n")
}

pub fn remote_state(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"s3\"\nconfig = {{\n{BUCKET}key = \"{name}.tfstate\"\n}}\n}}\n"
    )
}

/// The configuration of `web`, which reads the network from this state.
pub fn web(upstream: &str) -> String {
    let trigger =
        format!("triggers_replace = [var.size, data.terraform_remote_state.{upstream}.outputs.vpc]");
    remote_state(upstream) + "variable \"size\" {}\n" + &resource("server", &trigger)
}

impl Repository {
    pub fn root(&self, name: &str, configuration: &str) {
        let key = if name == "api" { String::new() } else { format!("key = \"{name}.tfstate\"\n") };
        self.sandbox.write(
            &format!("{name}/backend.tf"),
            format!("terraform {{\nbackend \"s3\" {{\n{BUCKET}{key}}}\n}}\n"),
        );
        self.sandbox.write(&format!("{name}/main.tf"), configuration);
    }

    /// Writes a unit of Terragrunt, and its module.
    pub fn unit(&self, name: &str, settings: &str, module: &str) {
        let head = format!(
            "include \"root\" {{\npath = find_in_parent_folders(\"root.hcl\")\n}}\nterraform {{\nsource = \"../modules/{name}\"\n}}\n"
        );
        self.sandbox.write(&format!("{name}/terragrunt.hcl"), head + settings);
        self.sandbox.write(&format!("modules/{name}/main.tf"), module);
    }

    /// Runs a script in a root.
    #[track_caller]
    pub fn within(&self, root: &str, script: &str) -> Ran {
        self.sandbox.shell(&format!("cd {root}; {script}")).ok()
    }

    pub fn build() -> Self {
        let (minio, mut sandbox) = (Daemon::minio(), sandbox());
        keep_versions(&minio);
        sign_in_to_s3(&mut sandbox, minio.port);
        sandbox.set("TG_TF_PATH", "terraform");
        sandbox.set("TF_VAR_password", PASSWORD);
        sandbox.write(".tfstate-fix.hcl", SETTINGS);
        sandbox.write(
            "root.hcl",
            format!(
                "remote_state {{\nbackend = \"s3\"\ngenerate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n\
                 config = {{\n{BUCKET}key = \"${{path_relative_to_include()}}.tfstate\"\n}}\n}}\n"
            ),
        );
        let repository = Repository { sandbox, _minio: minio };
        repository.write_roots();
        repository.apply_roots();
        repository
    }

    fn write_roots(&self) {
        let password = |name: &str, value: &str| {
            "variable \"password\" {\nsensitive = true\n}\n".to_owned()
                + &resource(name, &format!("input = {value}"))
        };
        let db = resource("db", "input = \"db-1\"\ntriggers_replace = terraform_data.subnet[*].id");
        let app = resource("app", "triggers_replace = [terraform_data.db.id, terraform_data.vpc.output]");
        let encryption = format!("terraform {{\nencryption {{\n{}}}\n}}\n", with_passphrase());
        for (name, configuration) in [
            ("mono", NETWORK.to_owned() + &db + &app),
            ("web", web("mono")),
            ("api", "variable \"stage\" {}\n".to_owned() + &resource("api", "triggers_replace = var.stage")),
            ("vault", encryption + &password("boot", "base64encode(\"export KEY=${var.password}\")")),
            ("iam", password("user", "var.password")),
            ("dns", resource("zone", "") + &resource("record", "count = 2")),
            ("queue", resource("queue", "")),
            ("legacy", resource("old_queue", "") + &resource("cron", "")),
            ("cdn", resource("cdn", "triggers_replace = \"one\"")),
            ("logs", PORT.into()),
            ("mail", PORT.into()),
        ] {
            self.root(name, &configuration);
        }
        for workspace in ["default", "green"] {
            self.sandbox.write(&format!("web/{workspace}.tfvars"), format!("size = \"{workspace}\"\n"));
        }
        self.unit("edge", "", &password("proxy", "\"https://u:${urlencode(var.password)}@db\""));
    }

    fn apply_roots(&self) {
        let plugins = installed("random-3.9.0").join("plugins");
        self.sandbox.shell("git init -q .").ok();
        for root in ["mono", "iam", "dns", "queue", "legacy", "cdn", "logs", "mail"] {
            self.within(
                root,
                &format!("terraform init -plugin-dir {plugins:?}; terraform apply -auto-approve"),
            );
        }
        self.within("vault", "tofu init; tofu apply -auto-approve");
        self.within("edge", "terragrunt apply -auto-approve");
        self.within(
            "web",
            "terraform init; terraform apply -auto-approve -var-file=default.tfvars; terraform workspace new green; \
             terraform apply -auto-approve -var-file=green.tfvars",
        );
        for stage in ["prod", "test"] {
            let init = format!("terraform init -reconfigure -backend-config=key=api/{stage}.tfstate");
            self.within("api", &format!("{init}; terraform apply -auto-approve -var stage={stage}"));
        }
        // As after an import of the queue into a second state.
        let [queue, mut legacy] =
            ["queue", "legacy"].map(|root| self.within(root, "terraform state pull").json());
        crate::workdir::resource(&mut legacy, "old_queue")["instances"] =
            queue["resources"][0]["instances"].clone();
        legacy["serial"] = json!(legacy["serial"].as_u64().unwrap() + 1);
        self.sandbox.write("legacy/pushed.json", legacy.to_string());
        self.within("legacy", "terraform state push pushed.json; rm pushed.json");
    }
}
