//! `plan --upgrade`, `doctor --upgrade` and the check of edits, with real Terraform and real providers.

use serde_json::json;

use crate::github::{self, context};
use crate::support::report_schema::misfit;
use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, TERRAFORM_0_12, TERRAFORM_0_13, Tool, installed, write_mirror};
use crate::workdir::{RANDOM, Workdir};

const PROVIDERS: [&str; 6] = ["random-3.1.0", "random-3.4.1", RANDOM, "tls-3.1.0", "tls-4.3.0", "helm-3.1.1"];
const PASSWORD: &str =
    "resource \"random_password\" \"a\" {\nlength = 12\n}\nresource \"random_pet\" \"b\" {}\n";

fn with_mirror(mut workdir: Workdir) -> Workdir {
    workdir.sandbox.set("TF_CLI_CONFIG_FILE", write_mirror(&workdir.outside, &PROVIDERS));
    workdir
}

#[test]
fn a_version_is_fetched_once_and_a_constraint_takes_the_newest() {
    for tool in [TERRAFORM, OPENTOFU] {
        let workdir = with_mirror(Workdir::applied(tool, "random-3.4.1", PASSWORD));
        workdir
            .look("plan --upgrade random=3.1.0 --detailed-exitcode")
            .exits(2)
            .says("The migration newer-schema-version mends it")
            .says("It removes `bcrypt_hash`, `numeric`. It needs your consent");
        assert_eq!(workdir.runs_of("init"), 1);
        workdir.look("plan --upgrade random=3.1.0").ok().says("Need work 1");
        assert_eq!(workdir.runs_of("init"), 0);
        let ran = workdir.look("plan --upgrade random=~>3.1 --detailed-exitcode").ok();
        ran.says("Asked hashicorp/random 3.9.0, and got a verdict on 2 entries")
            .says("Schema version 2 would become 3")
            .says("Ready 1");
        workdir.look("plan --upgrade random=>=3.2,<3.5").ok().says("hashicorp/random 3.4.1");
        workdir.look("plan --upgrade random=9.0.0").fails("no available releases match");
    }
}

#[test]
fn a_packed_version_is_kept_whole_and_is_not_unpacked_again() {
    let mut workdir = Workdir::applied(TERRAFORM, "random-3.4.1", PASSWORD);
    let (folder, mirror) = (
        installed("random-3.9.0/plugins/registry.terraform.io/hashicorp/random/3.9.0/linux_amd64"),
        "mirror/registry.terraform.io/hashicorp/random",
    );
    let python = installed("moto-5.1.22/bin/python");
    let pack = format!(
        "mkdir -p {mirror}; {python:?} -m zipfile -c {mirror}/terraform-provider-random_3.9.0_linux_amd64.zip {folder:?}/*"
    );
    workdir.outside.shell(&pack).ok();
    workdir.outside.write(
        "cli.tfrc",
        format!(
            "provider_installation {{\nfilesystem_mirror {{\npath = {:?}\n}}\n}}\n",
            workdir.outside.path("mirror")
        ),
    );
    workdir.sandbox.set("TF_CLI_CONFIG_FILE", workdir.outside.path("cli.tfrc").display());
    workdir.look("plan --upgrade random=~>3.1").ok().says("Ready 1");
    let kept = workdir.outside.files("cache");
    // Only what is in the cache can serve now.
    workdir.outside.write(&format!("{mirror}/terraform-provider-random_3.9.0_linux_amd64.zip"), "");
    workdir.look("plan --upgrade random=~>3.1").ok().says("Ready 1");
    assert_eq!(workdir.outside.files("cache"), kept);
}

#[test]
fn a_mirror_of_the_directory_or_of_its_environment_serves_too() {
    let plugins = installed("random-3.9.0/plugins");
    for is_own in [true, false] {
        let mut workdir = Workdir::applied(TERRAFORM, "random-3.4.1", PASSWORD);
        if is_own {
            workdir.sandbox.shell(&format!("mkdir terraform.d; cp -r {plugins:?} terraform.d")).ok();
        } else {
            workdir
                .sandbox
                .set("TF_CLI_ARGS_init", format!("-backend-config=absent -plugin-dir {plugins:?}"));
        }
        for _ in 0..2 {
            workdir.look("plan --upgrade random=3.9.0").ok().says("Ready 1");
        }
        assert_eq!(workdir.runs_of("init"), 0);
    }
}

#[test]
fn the_json_of_a_forecast_fits_the_schema() {
    let workdir = with_mirror(Workdir::applied(TERRAFORM, RANDOM, PASSWORD));
    for arguments in [
        "plan --upgrade random=3.1.0",
        "doctor --upgrade random=3.1.0",
        "doctor terraform.tfstate --upgrade random=3.1.0",
    ] {
        assert_eq!(misfit(&workdir.look(&format!("{arguments} --format json")).json()), None);
    }
    workdir.edit("a", |password| password["schema_version"] = 2.into());
    workdir.sandbox.write("main.tf", PASSWORD.replace("12", "13"));
    let report = workdir.look("doctor --upgrade random=3.9.0 --format json").json();
    assert_eq!(report["states"][0]["upgrade"]["notes"][0]["kind"], "no-way-back");
    assert_eq!(misfit(&report), None);
}

#[test]
fn the_readme_shows_a_real_forecast() {
    let workdir = with_mirror(Workdir::empty(TERRAFORM));
    for (name, case) in [("web", "helm-schema-zero/helm2.8.0"), ("api", "helm-rollback/helm3.1.1")] {
        workdir
            .sandbox
            .write(&format!("{name}/{STATE}"), fixture(&format!("migrations/{case}/broken.tfstate")));
    }
    let command = "plan --recursive . --upgrade helm=3.1.1";
    let shown = format!("$ tfstate-fix {command}\n{}```", workdir.look(command).ok().stdout);
    assert!(std::fs::read_to_string(repository("README.md")).unwrap().contains(&shown), "{shown}");
}

#[test]
fn doctor_plans_with_the_other_version_and_leaves_the_directory_alone() {
    let key = "resource \"tls_private_key\" \"k\" {\nalgorithm = \"ECDSA\"\n}\n";
    let request = "resource \"tls_cert_request\" \"r\" {\nkey_algorithm = \"ECDSA\"\nprivate_key_pem = tls_private_key.k.private_key_pem\n\
                   subject {\ncommon_name = \"a\"\n}\n}\n";
    let pinned = |version: &str| {
        format!(
            "terraform {{\nrequired_providers {{\ntls = {{ source = \"hashicorp/tls\", version = \"{version}\" }}\n}}\n}}\n"
        )
    };
    let workdir = with_mirror(Workdir::applied(
        TERRAFORM,
        "tls-3.1.0 random-3.9.0",
        &(pinned("~> 3.0") + key + request + PASSWORD),
    ));
    let links = || workdir.sandbox.shell("find .terraform -printf '%p %l\n' | sort").ok().stdout;
    let before = links();
    workdir.look("plan --upgrade tls=4.3.0").ok().says("Ready 1");
    let ran =
        workdir.look("doctor --upgrade tls=4.3.0").exits(1).says("Need work 1").never_says("PRIVATE KEY");
    ran.says("New error at `tls_cert_request.r`, in `main.tf:")
        .says("Today, terraform plan shows no changes. After the upgrade, it fails");

    // The pull request has changed the configuration, and nobody has run `init` yet.
    workdir.sandbox.write(
        "main.tf",
        pinned("~> 4.0") + key + &request.replace("key_algorithm = \"ECDSA\"\n", "") + PASSWORD,
    );
    let upgrade = workdir
        .look("doctor --upgrade tls=4.3.0 --detailed-exitcode --format json")
        .exits(2)
        .json()["states"][0]["upgrade"]
        .take();
    let difference = upgrade["plans"]["differences"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["address"] == "tls_cert_request.r");
    assert_eq!((&difference.unwrap()["upgraded"], links()), (&json!("replace"), before));
    workdir.terraform("init -upgrade").ok();
    workdir.terraform("plan").ok().says("tls_cert_request.r must be replaced");
}

#[test]
fn what_both_versions_do_is_not_put_down_to_the_upgrade_once_the_constraint_is_raised() {
    let pinned = |version: &str, length| {
        format!(
            "terraform {{\nrequired_providers {{\nrandom = {{ version = \"{version}\" }}\n}}\n}}\nresource \"random_pet\" \"a\" {{\nlength = {length}\n}}\n"
        )
    };
    let workdir = with_mirror(Workdir::applied(TERRAFORM, "random-3.4.1", &pinned("3.4.1", 2)));
    workdir.sandbox.write("main.tf", pinned("3.9.0", 3));
    let ran = workdir.look("doctor --upgrade random=3.9.0 --detailed-exitcode").ok().says("Ready 1");
    ran.says(
        "in the private copy, terraform plan shows 1 to replace. After the upgrade, it shows 1 to replace",
    );
}

#[test]
fn an_edit_keeps_a_terraform_data_readable_and_its_secrets_marked() {
    let data = "resource \"terraform_data\" \"s\" {\ntriggers_replace = { l = [\"x\", sensitive(\"FAKE-marked\"), \"y\"] }\n}\n";
    let mut workdir = Workdir::applied(TERRAFORM, "", data);
    for edit in ["(instance).schema_version 1", "id --json [1]"] {
        workdir
            .look(&format!("set terraform_data.s {edit} -y"))
            .fails("Terraform could not read terraform_data.s");
    }
    workdir.sandbox.set("EDITOR", r#"sed -i -e '/"x",/d' -e 's/"y"/"x","y"/'"#);
    workdir.run("edit terraform_data.s -y").ok().never_says("FAKE");
    assert_eq!(
        workdir.sandbox.attributes()["triggers_replace"]["value"]["l"],
        json!(["FAKE-marked", "x", "y"])
    );
    workdir.terraform("show -no-color").ok().says("\"x\"").never_says("FAKE");
}

#[test]
fn a_secret_that_has_left_the_input_of_a_terraform_data_stays_masked_in_its_output() {
    let data = "resource \"terraform_data\" \"s\" {\ninput = { name = \"plain\", l = [sensitive(\"FAKE-marked\"), \"y\"] }\n}\n";
    for edit in ["set terraform_data.s input.l[0] other -y", "edit terraform_data.s -y"] {
        let mut workdir = Workdir::applied(TERRAFORM, "", data);
        workdir.sandbox.set("EDITOR", r#"sed -i '0,/^ *"(sensitive value)",/{//d}'"#);
        workdir.run(edit).ok().never_says("FAKE");
        assert_eq!(workdir.sandbox.read(STATE).matches("FAKE-marked").count(), 1);
        workdir.sandbox.set("EDITOR", "cat");
        for command in ["show terraform_data.s", "edit terraform_data.s -y"] {
            workdir.look(command).ok().says("plain").never_says("FAKE");
        }
        workdir.look("undo --dry-run").ok().never_says("FAKE");
    }
}

#[test]
fn the_preview_of_an_edited_list_shows_a_new_element_without_its_likely_secret() {
    let data = "resource \"terraform_data\" \"s\" {\ntriggers_replace = [{ n = \"old\", s = sensitive(\"FAKE-marked\") }]\n}\n";
    let mut workdir = Workdir::applied(TERRAFORM, "", data);
    workdir.sandbox.set("EDITOR", r#"sed -i 's/^  ]/  , {"n": "added", "s": "FAKE-typed"}]/'"#);
    workdir.look("edit terraform_data.s --dry-run").ok().says("added").never_says("FAKE");
}

#[test]
fn an_error_at_an_object_that_fails_today_too_is_not_put_down_to_the_upgrade() {
    let release = "resource \"helm_release\" \"r\" {\nname = \"r\"\nchart = \"./missing\"\n}\n";
    let workdir = with_mirror(Workdir::new(TERRAFORM, "helm-2.17.0", release));
    let attributes = json!({"id": "r", "name": "r", "chart": "./missing", "namespace": "default", "status": "deployed", "metadata": [{"name": "r"}]});
    let resource = json!({
        "mode": "managed", "type": "helm_release", "name": "r", "provider": "provider[\"registry.terraform.io/hashicorp/helm\"]",
        "instances": [{"schema_version": 1, "attributes": attributes}],
    });
    let state = json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "resources": [resource]});
    workdir.sandbox.write(STATE, state.to_string());
    let ran = workdir.look("doctor --upgrade helm=3.1.1").exits(1);
    ran.says("Today's plan fails there too").says("Need a plan to tell 1").never_says("New error");
}

#[test]
fn doctor_calls_a_state_ready_only_after_a_plan() {
    for tool in [TERRAFORM, OPENTOFU] {
        let workdir = with_mirror(Workdir::applied(tool, RANDOM, "resource \"random_pet\" \"b\" {}\n"));
        workdir
            .look("doctor --upgrade random=3.4.1 --detailed-exitcode")
            .ok()
            .says("The upgrade changes nothing in it")
            .says("Ready 1");
        workdir
            .look("doctor terraform.tfstate --upgrade random=3.4.1")
            .ok()
            .says("Not checked: real plans")
            .says("Ready 0");
        workdir.sandbox.write("variables.tf", "variable \"needed\" {}\n");
        workdir
            .look("doctor --upgrade random=3.4.1")
            .exits(1)
            .says("No value for required variable")
            .says("Need a plan to tell 1");
        workdir.sandbox.shell("rm -r .terraform variables.tf").ok();
        workdir.look("doctor --upgrade random=3.4.1").ok().says("Ready 1");
    }
}

#[test]
fn the_provider_that_any_release_has_installed_checks_an_edit() {
    let tools: [Tool; 4] = [TERRAFORM_0_12, TERRAFORM_0_13, TERRAFORM, OPENTOFU];
    for tool in tools {
        let sandbox = tool.create("resource \"null_resource\" \"a\" {}\n");
        sandbox.run("set null_resource.a triggers x -y").fails("a list or a map");
        sandbox
            .run("set null_resource.a (instance).schema_version 1 -y")
            .fails("could not read null_resource.a");
        sandbox.run("set null_resource.a triggers --json {} -y").ok().never_says("warning");
    }
}

#[test]
fn a_development_build_is_asked_in_place_of_the_installed_one() {
    let mut workdir = Workdir::applied(TERRAFORM, "random-3.1.0", PASSWORD);
    let edit = "set random_password.a (instance).schema_version 1 --dry-run";
    workdir.look(edit).fails("hashicorp/random 3.1.0 could not read");
    let build = installed("random-3.9.0/plugins/registry.terraform.io/hashicorp/random/3.9.0/linux_amd64");
    let settings = format!(
        "provider_installation {{\ndev_overrides {{\n# \"hashicorp/tls\" = \"/a\"\n\"hashicorp/random\" = {build:?}\n}}\n}}\n"
    );
    workdir.outside.write("cli.tfrc", settings);
    workdir.sandbox.set("TF_CLI_CONFIG_FILE", workdir.outside.path("cli.tfrc").display());
    workdir.look(edit).ok();
    workdir.look(&edit.replace(" 1 ", " 9 ")).fails("hashicorp/random (a development build) could not read");
}

#[test]
fn a_pair_of_types_for_which_a_real_provider_has_no_mover_is_fitted_by_the_schema() {
    let workdir = Workdir::new(TERRAFORM, "aws-6.46.0", "provider \"aws\" {}\n");
    let rule =
        json!({"schema_version": 2, "attributes": {"id": "sgrule-1", "from_port": 80, "type": "ingress"}});
    workdir.sandbox.write(STATE, state_of("aws_security_group_rule", rule));
    let ran =
        workdir.run("mv aws_security_group_rule.r aws_vpc_security_group_ingress_rule.r --retype -y").ok();
    ran.says("keeps the attributes that fit").never_says("mover");
    assert_eq!(workdir.sandbox.attributes(), json!({"id": "sgrule-1", "from_port": 80}));
}

#[test]
fn a_pull_request_that_changes_a_lock_file_gets_the_forecast_as_a_comment() {
    let mut workdir = with_mirror(Workdir::applied(TERRAFORM, RANDOM, PASSWORD));
    let _server = github::start(&mut workdir.sandbox);
    let sandbox = &workdir.sandbox;
    sandbox.script("bin/terraform", &format!("exec {:?} \"$@\"", TERRAFORM.path()));
    sandbox.write("comments.json", "[]");
    let run = |changes: &[(&str, &str, &str)], upgrade: &str| {
        let file = |(name, provider, version): &(&str, &str, &str)| {
            let patch = format!(
                "@@ -3,3 +3,3 @@\n \n provider \"registry.terraform.io/hashicorp/{provider}\" {{\n-  version = \"3.9.0\"\n+  version     = \"{version}\""
            );
            json!({"filename": name, "patch": patch})
        };
        sandbox.write("files.json", json!(Vec::from_iter(changes.iter().map(file))).to_string());
        github::new_runner(sandbox);
        let given = [
            ("github.event.pull_request.number", "7"),
            ("github.token", "FAKE"),
            ("env.GITHUB_REPOSITORY", "o/r"),
            ("inputs.upgrade", upgrade),
            ("inputs.states", ". --include-suspected --only dependency-cycle"),
        ];
        let result = github::action(sandbox, &context(&given));
        let comments = sandbox.json("comments.json");
        (
            result,
            Vec::from_iter(
                comments
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|comment| comment["body"].as_str().unwrap().to_owned()),
            ),
        )
    };
    let (result, comments) = run(&[("notes.txt", "random", "3.1.0")], "auto");
    assert_eq!((result, comments.len()), (Ok(()), 1));
    let changes = [
        (".terraform.lock.hcl", "random", "3.1.0"),
        ("a/.terraform.lock.hcl", "random", "3.4.1"),
        ("a/.terraform.lock.hcl", "tls", "4.3.0"),
    ];
    let (result, comments) = run(&changes, "auto");
    assert!(
        result.is_ok() && comments[1].contains("upgrade to hashicorp/random 3.4.1 (need work: 1 state)"),
        "{result:?} {comments:#?}"
    );
    assert!(run(&changes, "random=~> 3.0\n").1[1].contains("random 3.9.0 (ready: 1 state)"));
    let (result, comments) = run(&changes, "random=9.0.0");
    assert!(result.is_err() && comments[1].contains("failed") && comments[0].contains("0 findings"));
    let (_, comments) = run(&changes, "false");
    assert!(comments.len() == 2 && comments[1].contains("no upgrade is forecast"));
}
