//! An encrypted root and a Terragrunt unit, in a bucket that keeps versions.

use serde_json::{Value, json};

use crate::backends::s3_settings;
use crate::incidents::{FIX, KEY, get, keep_versions, put};
use crate::keys::with_passphrase;
use crate::servers::{AWS_KEY, Daemon, block_on, sign_in_to_s3};
use crate::support::*;
use crate::through_cli::sandbox;

const RESOURCES: &str = "variable \"secret\" {\nsensitive = true\n}\n\
    resource \"terraform_data\" \"db\" {\ninput = var.secret\n}\nresource \"terraform_data\" \"web\" {}\n";
const URL: &str =
    "s3://states/app/state --backend-config use_path_style=true --backend-config use_lockfile=true";

/// A root in `app`, which `program` runs.
struct Root {
    sandbox: Sandbox,
    minio: Daemon,
    program: &'static str,
}

impl Root {
    fn new(program: &'static str, write: impl FnOnce(&Sandbox, Value)) -> Self {
        let (minio, mut sandbox) = (Daemon::minio(), sandbox());
        keep_versions(&minio);
        sandbox.set("TF_VAR_secret", SECRET);
        let mut settings = s3_settings(&format!("http://127.0.0.1:{}", minio.port));
        settings["use_lockfile"] = true.into();
        write(&sandbox, settings);
        let root = Root { sandbox, minio, program };
        root.theirs("init").ok();
        root.theirs("apply -auto-approve").ok();
        root
    }

    fn theirs(&self, arguments: &str) -> Ran {
        self.sandbox.shell(&format!("cd app; {} {arguments}", self.program))
    }

    fn ours(&self, arguments: &str) -> Ran {
        Ran::of(self.sandbox.command(arguments).current_dir(self.sandbox.path("app")))
    }

    fn is_cured_by(&self, command: &str) {
        self.ours(command).ok().never_says("through the CLI");
        self.theirs("plan -detailed-exitcode").ok();
    }

    fn comes_back_from_each_incident(&self, before_each: impl Fn()) {
        self.theirs("state rm terraform_data.db").ok();
        let history = self.ours("history --all --format json").ok().json();
        self.is_cured_by(&format!("restore --from {} -y", history["copies"][0]["id"].as_str().unwrap()));

        block_on(self.minio.s3().delete_object().bucket("states").key(KEY).send()).unwrap();
        before_each();
        self.is_cured_by(FIX);

        let whole = get(&self.minio, KEY);
        put(&self.minio, KEY, whole[..whole.len() - 30].into());
        before_each();
        self.is_cured_by(FIX);

        // The bucket's versions outlive a job.
        let mut in_ci = self.sandbox.command("taint terraform_data.web -y --state app");
        Ran::of(in_ci.env("CI", "true"))
            .ok()
            .says("Lock: S3 lock file")
            .says("the backend keeps the old version");
        self.is_cured_by("restore -y");
        assert!(!self.sandbox.path("app/.tfstate-fix").exists());
    }

    /// The number of writes that the state has under its directory, and under its URL.
    fn writes(&mut self) -> [usize; 2] {
        sign_in_to_s3(&mut self.sandbox, self.minio.port);
        ["app", URL].map(|name| {
            self.sandbox.run(&format!("history {name} --format json")).ok().json()["entries"]
                .as_array()
                .unwrap()
                .len()
        })
    }
}

#[test]
fn an_encrypted_root_comes_back_and_is_passed_over_in_a_scan_without_its_key() {
    let mut root = Root::new("tofu", |sandbox, settings| {
        sandbox.write("app/backend.tf.json", json!({"terraform": {"backend": {"s3": settings}}}).to_string());
        sandbox.write(
            "app/main.tf",
            format!("terraform {{\nencryption {{\n{}}}\n}}\n{RESOURCES}", with_passphrase()),
        );
    });
    root.comes_back_from_each_incident(|| ());
    assert_eq!((root.writes(), root.sandbox.files_holding(SECRET)), ([5, 5], Vec::new()));

    let scan = "plan s3://states/ --backend-config use_path_style=true";
    root.sandbox.run(scan).ok().says("1 not checked").never_says("No findings in 1");
    put(&root.minio, "plain.tfstate", fixture("demo/terraform.tfstate").into());
    let report = root.sandbox.run(&format!("{scan} --format json")).ok();
    assert_eq!(
        (&report.json()["not_checked"], report.statuses().len()),
        (&json!(["s3://states/app/state"]), 1)
    );
    root.sandbox.run(&format!("plan {URL}")).fails("no encryption settings were found");
    let history = root.sandbox.run(&format!("history {URL} --all --format json")).ok().json();
    let mut ids = history["copies"].as_array().unwrap().iter().map(|copy| copy["id"].as_str().unwrap());
    let version = ids.find(|id| id.starts_with("version:")).unwrap();
    root.sandbox
        .run(&format!("restore {URL} --from {version} -y"))
        .fails("error: s3://states/app/state: OpenTofu has encrypted it")
        .never_says("warning:");
    root.sandbox.set("TF_ENCRYPTION", with_passphrase());
    assert_eq!(root.sandbox.run(&format!("{scan} --format json")).ok().statuses().len(), 2);
}

fn write_unit(sandbox: &Sandbox, settings: &Value, more: &str) {
    sandbox.write("module/main.tf", RESOURCES);
    let generate = "generate = { path = \"backend.tf\", if_exists = \"overwrite\" }";
    sandbox.write(
        "app/terragrunt.hcl",
        format!("terraform {{\nsource = \"../module\"\n}}\nremote_state {{\nbackend = \"s3\"\n{generate}\nconfig = {settings}\n{more}}}\n"),
    );
}

#[test]
fn a_terragrunt_unit_comes_back_even_in_a_new_checkout() {
    let mut root = Root::new("terragrunt", |sandbox, settings| write_unit(sandbox, &settings, ""));
    root.comes_back_from_each_incident(|| _ = root.sandbox.shell("rm -rf app/.terragrunt-cache").ok());
    assert_eq!(root.writes(), [5, 5]);
}

#[test]
fn a_unit_gets_its_passphrase_and_its_credentials_from_terragrunt() {
    let root = Root::new("terragrunt", |sandbox, mut settings| {
        settings
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !["access_key", "secret_key"].contains(&name.as_str()));
        write_unit(
            sandbox,
            &settings,
            "encryption = { key_provider = \"pbkdf2\", passphrase = \"a passphrase that is long\" }\n",
        );
        let variables = json!({"AWS_ACCESS_KEY_ID": AWS_KEY[0], "AWS_SECRET_ACCESS_KEY": AWS_KEY[1]});
        let arguments = format!(
            "extra_arguments \"keys\" {{\ncommands = [\"init\", \"apply\", \"plan\", \"state\"]\nenv_vars = {variables}\n}}\n"
        );
        let unit = sandbox.read("app/terragrunt.hcl");
        sandbox.write("app/terragrunt.hcl", unit.replacen("}\n", &(arguments + "}\n"), 1));
    });
    root.ours("rm terraform_data.db -y").ok().says("Lock: S3 lock file");
    root.is_cured_by("undo -y");
    assert_eq!(root.sandbox.files_holding(SECRET), [""; 0]);

    // Any other variable for the backend could lead a native driver to another account.
    let unit = root.sandbox.read("app/terragrunt.hcl");
    root.sandbox
        .write("app/terragrunt.hcl", unit.replace("env_vars = {", "env_vars = {AWS_MAX_ATTEMPTS = 2, "));
    root.ours("rm terraform_data.db -y")
        .ok()
        .says("Terragrunt sets AWS_MAX_ATTEMPTS for the backend, so this goes through the CLI");
    assert_eq!(root.sandbox.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_bucket_without_versions_is_no_way_back_for_a_ci_job() {
    let (minio, mut sandbox) = (Daemon::minio(), sandbox());
    sign_in_to_s3(&mut sandbox, minio.port);
    sandbox.set("CI", "true");
    put(&minio, KEY, states::state_text(1, "l", "t.a=A").into());
    let remove = format!("rm t.a -y --state {URL}");
    sandbox.run(&remove).fails("its backend is not seen to keep older versions");
    // The object has no version yet, and gets one when it is replaced.
    keep_versions(&minio);
    sandbox.run(&remove).ok();
    assert_eq!(
        sandbox.run(&format!("history {URL} --all --format json")).ok().json()["copies"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
