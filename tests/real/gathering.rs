//! The evidence that commands get from Terraform, OpenTofu and Terragrunt by themselves.

use serde_json::json;

use crate::support::*;
use crate::through_cli;
use crate::tools::{ALL, TERRAFORM, installed};
use crate::workdir::{FIX, RANDOM, Workdir};

const PET: &str = "resource \"random_pet\" \"a\" {}\n";

#[test]
fn a_healthy_directory_of_any_release_is_left_as_it_is() {
    for tool in ALL {
        let sandbox =
            tool.create("resource \"null_resource\" \"a\" {\n  triggers = {\n    t = \"1\"\n  }\n}\n");
        let before = sandbox.read(STATE);
        let ran =
            sandbox.run(&format!("{FIX} --cli {}", tool.path().display())).ok().says("plan shows no changes");
        assert_eq!(
            (ran.stderr.matches("plan -refresh").count(), sandbox.read(STATE)),
            (1, before),
            "{tool:?}"
        );
    }
}

#[test]
fn the_plan_has_the_name_of_the_workspace() {
    let workdir =
        Workdir::new(TERRAFORM, RANDOM, "resource \"random_pet\" \"a\" {\nprefix = terraform.workspace\n}\n");
    for arguments in ["workspace new prod", "apply -auto-approve", "workspace select default"] {
        workdir.terraform(arguments).ok();
    }
    workdir.look("doctor --workspace prod").ok().says("plan shows no changes");
}

#[test]
fn schemas_are_kept_for_each_build_of_a_provider() {
    let workdir = Workdir::applied(TERRAFORM, RANDOM, PET);
    let asks = |workdir: &Workdir| {
        let ran = Ran::of(workdir.sandbox.command("doctor").env("TFSTATE_FIX_LOG", "debug"));
        ran.ok().never_says("Not checked").says("no changes").stderr.contains("terraform-provider-random")
    };
    assert_eq!([asks(&workdir), asks(&workdir)], [true, false]);
    for file in workdir.outside.files("cache") {
        workdir.outside.write(&file, "{\"provider_schemas\": {\"cut");
    }
    assert_eq!([asks(&workdir), asks(&workdir)], [true, false]);
    let mut older = Workdir::applied(TERRAFORM, "random-3.1.0", PET);
    older.sandbox.set("XDG_CACHE_HOME", workdir.outside.path("cache").display());
    assert!(asks(&older));
}

#[test]
fn a_directory_that_its_state_keeps_from_being_initialised_is_repaired() {
    let mut workdir = Workdir::of_case("provider-gone");
    workdir.sandbox.shell("rm -r .terraform .terraform.lock.hcl").ok();
    workdir.tool.init(&workdir.sandbox, &[RANDOM]).fails("Failed to query available provider packages");
    workdir
        .sandbox
        .set("TF_CLI_ARGS_init", format!("-plugin-dir={}", installed(RANDOM).join("plugins").display()));
    workdir.look("doctor").exits(1).says("init -backend=false");
    workdir.run(FIX).ok().says("After `terraform init`, terraform plan shows no changes");
    workdir.tool.init(&workdir.sandbox, &[RANDOM]).ok();
    workdir.plans_no_change();
}

#[test]
fn adopt_makes_its_own_plan_or_takes_a_binary_one() {
    for commands in [
        &["adopt random_string.s -y --verify"][..],
        &["adopt random_string.s -y --plan-json tfplan"],
        &["adopt random_string.s --state terraform.tfstate -y --plan-json tfplan"],
        &["adopt random_string.s --out saved", "apply --plan saved -y"],
        &["apply --only random-import-inputs -y --verify"],
    ] {
        let workdir = Workdir::of_case("import-string");
        workdir.terraform("plan -out=tfplan").ok();
        for command in commands {
            workdir.run(command).ok().says("special = true -> false");
            assert!(workdir.runs_of("plan") <= 5, "{command}");
        }
        workdir.plans_no_change();
    }
}

#[test]
fn retype_keeps_the_attributes_that_fit() {
    let string = |kind: &str| format!("resource \"random_{kind}\" \"a\" {{\nlength = 12\n}}\n");
    for commands in [&["-y --verify"][..], &["--out saved", "apply --plan saved -y"]] {
        let workdir = Workdir::applied(TERRAFORM, RANDOM, &string("password"));
        let result = workdir.sandbox.attributes()["result"].take();
        workdir.sandbox.write("main.tf", string("string"));
        let ran = workdir.run(&format!("mv random_password.a random_string.a --retype {}", commands[0])).ok();
        ran.says("schema_version = 3 -> 2").says("- bcrypt_hash = (value hidden)").never_says("$2a$");
        for command in &commands[1..] {
            workdir.run(command).ok();
        }
        assert_eq!(workdir.sandbox.attributes()["result"], result);
        workdir.terraform("show -json").ok();
        workdir.terraform("plan").ok().says("0 to destroy.");
    }
}

#[test]
fn terragrunt_gives_the_plans_its_source_inputs_and_arguments() {
    let sandbox = through_cli::sandbox();
    let unit = r#"
        remote_state {
          backend  = "local"
          generate = { path = "backend.tf", if_exists = "overwrite" }
          config   = { path = "${get_terragrunt_dir()}/../app.json" }
        }
        terraform {
          source = "../module"
          extra_arguments "more" {
            commands  = ["plan", "apply"]
            arguments = ["-var=second=FAKE-argument"]
          }
        }
        terraform_binary = "terraform"
        inputs = { first = "FAKE-input" }"#;
    let module = |name: &str| {
        let variables = "variable \"first\" {}\nvariable \"second\" {}\n";
        format!(
            "{variables}resource \"terraform_data\" \"{name}\" {{\ninput = \"${{var.first}} ${{var.second}}\"\n}}\n"
        )
    };
    sandbox.write("app/terragrunt.hcl", unit);
    sandbox.write("module/main.tf", module("a"));
    sandbox.shell("cd app; terragrunt apply -auto-approve --non-interactive").ok();
    sandbox.write("module/main.tf", module("b"));
    let before = sandbox.read("app.json");
    sandbox
        .run("mv terraform_data.a terraform_data.b --state app --dry-run --verify")
        .ok()
        .says("neither creates nor destroys");
    sandbox.run("doctor app").ok().says("renamed-resource").never_says("FAKE");
    assert_eq!(sandbox.read("app.json"), before);
    sandbox.run(&format!("{FIX} app")).ok().says("terraform plan now shows no changes");
    assert_eq!(sandbox.json("app.json")["resources"][0]["name"], json!("b"));
    sandbox.shell("cd app; terragrunt plan -detailed-exitcode --non-interactive").ok();
}
