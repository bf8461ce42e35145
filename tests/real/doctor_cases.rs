//! `doctor` on the cases of `testdata/diagnosis`, with the providers that wrote them.

use serde_json::Value;

use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, TERRAFORM_1_3, write_mirror};
use crate::workdir::{FIX, RANDOM, Workdir, resource};

const MOST_PLANS: usize = 5;

/// The address, the version and the attributes of each object.
fn objects(state: &Value) -> Vec<(String, Value, Value)> {
    let own = |(address, object): (String, &Value)| {
        (address, object["schema_version"].clone(), object["attributes"].clone())
    };
    states::objects(state).into_iter().map(own).collect()
}

fn assert_is_repaired(workdir: &Workdir, case: &str) {
    let expected: Value =
        serde_json::from_str(&fixture(&format!("diagnosis/{case}/repaired.tfstate"))).unwrap();
    let state = workdir.sandbox.json(STATE);
    assert_eq!(objects(&state), objects(&expected), "{case}");
    let serial = without_serial(&fixture(&format!("diagnosis/{case}/broken.tfstate"))).0;
    assert_eq!(state["serial"], serial + 1, "{case} is written once");
}

#[test]
fn five_cases_end_in_a_clean_plan() {
    for (case, code) in [
        ("count-to-for-each", 0),
        ("deposed-twin", 0),
        ("provider-gone", 1),
        ("random-rollback", 1),
        ("wrong-types", 1),
    ] {
        let workdir = Workdir::of_case(case);
        workdir.look("doctor --include-suspected").exits(code).says("With the patch, it shows no changes");
        workdir.run(FIX).ok().says("terraform plan now shows no changes").never_says("$2a$");
        assert!(workdir.runs_of("plan") <= MOST_PLANS, "{case}");
        assert_is_repaired(&workdir, case);
        workdir.plans_no_change();
        workdir
            .look(&format!("{FIX} --detailed-exitcode"))
            .ok()
            .says("No findings")
            .says("plan shows no changes");
        assert_eq!((workdir.runs_of("plan"), workdir.runs_of("providers")), (1, 0), "{case}");
        workdir.run("restore -y").ok();
    }
}

#[test]
fn two_cases_need_the_printed_consent() {
    for (case, code, outcome) in
        [("import-string", 0, "now shows no changes"), ("alias-gone", 1, "now shows 1 to destroy")]
    {
        let workdir = Workdir::of_case(case);
        let ran = workdir.look(FIX).exits(code);
        assert!(workdir.runs_of("plan") <= MOST_PLANS, "{case}");
        workdir.run_printed(&ran, "tfstate-fix doctor").ok().says(outcome);
        assert_is_repaired(&workdir, case);
        workdir.terraform("plan").ok();
    }
}

#[test]
fn each_trap_is_explained_and_left() {
    // The plans are the real one, its control in the copy, and one for each command that might be offered.
    for (case, plans, texts) in [
        ("trap-ambiguous-move", 4, ["the match is not unique", "random_password.a -> random_password.db"]),
        (
            "trap-new-trigger",
            3,
            ["triggers = null -> { schema = \"v2\" }", "adopt null_resource.migrate triggers"],
        ),
        (
            "trap-rotation",
            3,
            ["{ rotation = \"2025\" } -> { rotation = \"2026\" }", "It cancels the replacement"],
        ),
    ] {
        let workdir = Workdir::of_case(case);
        let secret = workdir.sandbox.attributes()["result"].as_str().unwrap_or("FAKE").to_owned();
        let ran = workdir.look(FIX).ok().says(texts[0]).says(texts[1]).never_says(&secret);
        assert_eq!(workdir.runs_of("plan"), plans, "{case}");
        // The command is the user's to run, and must work.
        let ran = workdir.run_printed(&ran, "tfstate-fix ").ok();
        // Each password needs a consent of its own.
        if case == "trap-ambiguous-move" {
            workdir.run_printed(&ran, "tfstate-fix doctor").ok();
        }
        workdir.plans_no_change();
    }
}

#[test]
fn lowering_the_version_of_a_database_is_blocked() {
    let (workdir, _rds) = Workdir::of_database();
    let fix = format!("{FIX} --skip aws-db-instance-rollback");
    let ran = workdir
        .look(&format!("{fix} --skip stale-id"))
        .exits(1)
        .says("managed by newer provider version")
        .says("First try to upgrade the provider aws");
    ran.says("aws_db_instance.db is created a second time").never_says("FAKE");
    assert!(workdir.runs_of("plan") <= MOST_PLANS);
    // The database is there, and the plan finds it under the id that this version means.
    workdir.run(&fix).ok().says("Patched 2 findings");
    assert_eq!(workdir.sandbox.attributes()["id"], "demo");
    assert_eq!(workdir.runs_of("providers"), 0);
}

#[test]
fn check_results_go_only_for_a_terraform_that_cannot_load_them() {
    let file = |name: &str| fixture(&format!("migrations/check-results/basic/{name}"));
    let newer = Workdir::applied(TERRAFORM, RANDOM, &file("main.tf"));
    for command in ["plan", FIX] {
        newer.look(command).ok().says("No findings");
    }
    assert_eq!(newer.runs_of("plan"), 1);

    // `init` fails on the state too, so a fresh checkout has no provider.
    let mut older = Workdir::empty(TERRAFORM_1_3);
    older.sandbox.set("TF_CLI_CONFIG_FILE", write_mirror(&older.outside, &[RANDOM]));
    older.sandbox.write("main.tf", file("main.tf"));
    older.sandbox.write(STATE, newer.sandbox.read(STATE));
    older.terraform("init").fails("unsupported checkable object kind");
    let ran = older.look("doctor --fix -y").exits(1).says("(check-results)").says("suspected");
    older.run_printed(&ran, "tfstate-fix doctor").says("Patched 1 finding");
    older.terraform("init").ok();
    older.plans_no_change();
}

/// The certificates of tls 3, in a directory that has tls 4.
fn upgraded_certificates() -> Workdir {
    let configuration = fixture("diagnosis/tls-3-to-4/main.tf");
    let workdir = Workdir::applied(TERRAFORM, "tls-3.1.0", &configuration.replace("#OLD ", ""));
    workdir.sandbox.write("main.tf", configuration);
    workdir.use_provider("tls-4.3.0");
    workdir
}

#[test]
fn the_certificates_of_tls_3_are_kept() {
    let workdir = upgraded_certificates();
    let certificates = || {
        let mut state = workdir.sandbox.json(STATE);
        ["ca", "c"].map(|name| resource(&mut state, name)["instances"][0]["attributes"]["cert_pem"].take())
    };
    let before = certificates();
    let ran = workdir.look("doctor --fix -y").ok().says("3 to replace").never_says("PRIVATE KEY");
    workdir.run_printed(&ran, "tfstate-fix doctor --fix --include-suspected").ok().says("Patched 3 findings");
    workdir.terraform("apply -auto-approve").ok().says("0 added, 3 changed, 0 destroyed");
    assert_eq!(certificates(), before);
    workdir.plans_no_change();
}

#[test]
fn a_new_subject_or_key_still_replaces_the_certificates_of_tls_3() {
    let workdir = upgraded_certificates();
    let (configuration, state) = (workdir.sandbox.read("main.tf"), workdir.sandbox.read(STATE));
    for (old, new) in [
        ("common_name = \"a\"", "common_name = \"b\""),
        ("tls_private_key.rsa.private_key_pem", "tls_private_key.ec.private_key_pem"),
    ] {
        workdir.sandbox.write("main.tf", configuration.replace(old, new));
        workdir.sandbox.write(STATE, &state);
        workdir.run(FIX).ok().says("Patched 1 finding");
        let planned = workdir.terraform("plan").ok().says("tls_self_signed_cert.ca will be updated");
        planned
            .says("tls_cert_request.r must be replaced")
            .says("tls_locally_signed_cert.c must be replaced");
    }
}

#[test]
fn imported_times_are_kept_and_configured_triggers_need_their_name() {
    let workdir = Workdir::of_case("time-static-import");
    let ran = workdir.look("doctor --include-suspected").ok().says("1 to patch, 1 left");
    let command = "tfstate-fix doctor --fix --include-suspected '--agree=time-import-triggers:time_static.t'";
    workdir.run_printed(&ran, command).ok().says("now shows no changes");
    workdir.plans_no_change();

    let rotating = "resource \"time_rotating\" \"r\" { rotation_years = 100 }\n\
                    resource \"time_sleep\" \"s\" { create_duration = \"1s\" }";
    let workdir = Workdir::new(TERRAFORM, "time-0.14.0", rotating);
    workdir.terraform("import time_rotating.r 2020-02-12T06:36:13Z,100,0,0,0,0").ok();
    workdir.terraform("import time_sleep.s 1s,").ok();
    workdir.run(FIX).ok();
    workdir.terraform("plan").ok().never_says("must be replaced");
}

#[test]
fn terraform_keeps_a_password_that_had_a_provider_key() {
    let workdir = Workdir::of_case("tofu-provider-for-each");
    let password = workdir.sandbox.attributes()["result"].clone();
    let ran = workdir.look("doctor --fix -y").ok().says("(tofu-provider-keys)").never_says("$2a$");
    workdir.run_printed(&ran, "tfstate-fix doctor").ok().says("now shows no changes");
    workdir.plans_no_change();
    assert_eq!(workdir.sandbox.attributes()["result"], password);
}

#[test]
fn provider_keys_are_no_fault_for_opentofu_and_a_module_gets_the_provider_that_is_passed() {
    let call = |provider: &str| {
        format!(
            "module \"m\" {{\nsource = \"./m\"\nfor_each = toset([\"a\", \"b\"])\nproviders = {{ random = {provider} }}\n}}\n"
        )
    };
    let with_module = |tool, configuration: String| {
        let workdir = Workdir::empty(tool);
        let source = "terraform {\nrequired_providers {\nrandom = { source = \"registry.terraform.io/hashicorp/random\" }\n}\n}";
        workdir.sandbox.write("m/main.tf", format!("{source}\nresource \"random_pet\" \"p\" {{}}"));
        workdir.sandbox.write("main.tf", configuration);
        workdir.use_provider(RANDOM);
        workdir
    };
    let keyed = "provider \"random\" {\nalias = \"by\"\nfor_each = toset([\"a\", \"b\", \"c\"])\n}\n";
    let tofu = with_module(OPENTOFU, keyed.to_owned() + &call("random.by[each.key]"));
    tofu.terraform("apply -auto-approve").ok();
    tofu.look(FIX).ok().says("No findings");
    assert_eq!(tofu.runs_of("plan"), 1);

    let terraform =
        with_module(TERRAFORM, "provider \"random\" { alias = \"one\" }\n".to_owned() + &call("random.one"));
    terraform.sandbox.write(STATE, tofu.sandbox.read(STATE));
    terraform.run(FIX).ok().says("now shows no changes");
    let provider = r#"provider["registry.terraform.io/hashicorp/random"].one"#;
    assert_eq!(terraform.sandbox.json(STATE)["resources"][1]["provider"], provider);
    terraform.plans_no_change();
}

#[test]
fn provider_keys_stay_if_the_one_provider_does_not_find_each_object() {
    let files = "resource \"local_file\" \"f\" {\nfor_each = toset([\"a\", \"b\"])\nfilename = each.key\ncontent = \"x\"\n}";
    let workdir = Workdir::applied(TERRAFORM, "local-2.9.0", files);
    workdir.edit_state(|state| {
        let file = resource(state, "f");
        let shared = file.as_object_mut().unwrap().remove("provider").unwrap();
        for instance in file["instances"].as_array_mut().unwrap() {
            instance["provider"] =
                format!("{}.by[{}]", shared.as_str().unwrap(), instance["index_key"]).into();
        }
    });
    workdir.look(FIX).says("2 different provider configurations");
    std::fs::remove_file(workdir.sandbox.path("b")).unwrap();
    workdir.look(&format!("{FIX} --only tofu-provider-keys")).says("is created a second time");
}

#[test]
fn the_readme_shows_real_output() {
    let workdir = Workdir::of_case("wrong-types");
    workdir.sandbox.write(STATE, fixture("diagnosis/wrong-types/repaired.tfstate"));
    workdir.edit("s", |instance| instance["attributes"]["input"] = "a".into());
    let example = format!("$ tfstate-fix doctor\n{}```", workdir.look("doctor").exits(1).stdout);
    assert!(std::fs::read_to_string(repository("README.md")).unwrap().contains(&example), "{example}");
}
