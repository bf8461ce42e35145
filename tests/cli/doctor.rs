//! `doctor` without Terraform, and with a script in its place. The real ones are in `tests/real`.

use serde_json::json;

use crate::support::*;
use crate::terminal::Terminal;

/// A directory with one object whose `private` is broken, and a Terraform that fails for as long as it is.
fn with_script() -> Sandbox {
    let mut sandbox = Sandbox::with_case("undecodable-private/basic");
    let plan = json!({"resource_changes": [{"address": "random_pet.p", "change": {"actions": ["no-op"]}}]});
    let body = format!(
        "case $1 in\nplan) if grep -q 'not base64' {STATE}; then echo 'Error: cannot load' >&2; exit 1; fi;;\n\
         show) echo '{plan}';;\nproviders) echo '{{\"provider_schemas\": {{}}}}';;\nesac"
    );
    sandbox.write(".terraform/providers/.keep", "");
    sandbox.write("scratch/.keep", "");
    sandbox.set("TMPDIR", sandbox.path("scratch").display());
    sandbox.script("terraform", &body);
    sandbox
}

#[test]
fn no_healthy_fixture_is_changed() {
    for name in [fixtures_in("healthy"), fixtures_in("by-version")].concat() {
        let sandbox = Sandbox::with_fixture(&name);
        let ran = sandbox.run("doctor terraform.tfstate --fix -y --now 2025-01-01").ok();
        ran.says("Not checked: the configuration, the providers' schemas, a plan")
            .says("has no working directory");
        assert_eq!(sandbox.read(STATE), fixture(&name), "{name}");
    }
}

#[test]
fn a_file_gets_the_checks_that_need_no_terraform() {
    let sandbox = Sandbox::with_case("invalid-dependency/basic");
    let ran = sandbox.run("doctor terraform.tfstate --detailed-exitcode").exits(2);
    ran.says("tfstate-fix doctor --fix terraform.tfstate").never_says("plan shows");
    sandbox.refuses("doctor terraform.tfstate -y", "writes nothing without --fix");
    sandbox.refuses("doctor --cli ./absent", "`tfstate-fix plan` checks the state without one");
    sandbox.run("doctor terraform.tfstate --fix -y").ok().never_says("Proof");
    assert_eq!(sandbox.read(STATE), sandbox.read("repaired.tfstate"));
    sandbox.run("history").ok().says("invalid-dependency");
}

#[test]
fn a_given_plan_is_explained() {
    let sandbox = Sandbox::with_case("random-pet-separator/basic");
    let ran = sandbox.run("doctor terraform.tfstate --plan-json plan.json --fix -y --include-suspected").ok();
    ran.says("is replaced ~ separator = null")
        .says("--agree=random-pet-separator:random_pet")
        .never_says("null-for-default");
}

#[test]
fn a_particular_migration_keeps_its_stricter_consent_even_if_it_is_skipped() {
    let sandbox = Sandbox::with_case("random-pet-separator/basic");
    for flags in ["--include-suspected --skip random-pet-separator", "--only null-for-default"] {
        sandbox.run(&format!("apply -y --plan-json plan.json {flags}")).ok().says("No findings");
    }
}

#[test]
fn it_exits_with_1_until_the_plan_works() {
    let sandbox = with_script();
    let before = sandbox.contents();
    let ran = sandbox.run("doctor --cli ./terraform --detailed-exitcode").exits(1);
    ran.says("plan fails with 1 error. With the patch, it shows no changes")
        .says("doctor --fix --cli=./terraform");
    sandbox
        .run("doctor --cli ./terraform --skip undecodable-private --fix -y")
        .exits(1)
        .says("The cause is not known");
    sandbox.run("doctor --cli ./terraform --fix").fails("no terminal").says("plan fails with 1 error");
    assert!(sandbox.contents() == before);
    sandbox
        .run("doctor --cli ./terraform --fix -y --output new")
        .ok()
        .says("With the patch, it shows no changes");
    sandbox.run("doctor --cli ./terraform --fix -y").ok().says("terraform plan now shows no changes");
}

#[test]
fn an_ignored_finding_is_not_patched() {
    let sandbox = with_script();
    sandbox.write(
        ".tfstate-fix.hcl",
        "ignore {\n  migration = \"undecodable-private\"\n  reason = \"Later.\"\n}\n",
    );
    sandbox.run("doctor --cli ./terraform --fix -y").exits(1).says("Ignored: undecodable-private");
    assert_eq!(sandbox.read(STATE), sandbox.read("broken.tfstate"));
}

#[test]
fn the_json_report_fits_its_schema() {
    let failing = with_script().run("doctor --cli ./terraform --format json").exits(1).json();
    let explained = Sandbox::with_case("renamed-resource/basic");
    let explained = explained.run("doctor terraform.tfstate --plan-json plan.json --format json").ok().json();
    for (report, pointer, expected) in [
        (&failing, "/doctor/errors/0/cause", "patched"),
        (&explained, "/doctor/losses/0/action", "destroy"),
        (
            &explained,
            "/findings/0/block",
            "moved {\n  from = random_pet.env[0]\n  to   = random_pet.env[\"dev\"]\n}\n",
        ),
    ] {
        assert_eq!(report_schema::misfit(report), None);
        assert_eq!(report["states"][0].pointer(pointer), Some(&expected.into()));
    }
}

#[test]
fn at_a_terminal_it_asks_about_each_finding_once() {
    let sandbox = with_script();
    Terminal::start(&sandbox, "doctor --cli ./terraform")
        .choose("Skip")
        .ends_with(1, "plan fails with 1 error");
    let mut session = Terminal::start(&sandbox, "doctor --cli ./terraform");
    session.choose("Patch").answer("(yes/no)", "yes").ends_with(0, "plan now shows no changes");
    assert_eq!(sandbox.read(STATE), sandbox.read("repaired.tfstate"));
}

#[test]
fn ctrl_c_at_a_question_removes_the_private_copy() {
    let sandbox = with_script();
    let before = sandbox.contents();
    Terminal::start(&sandbox, "doctor --cli ./terraform")
        .prompt("What now")
        .keys(&["\x03"])
        .ends_with(1, "Nothing was written");
    assert!(sandbox.contents() == before);
}

#[test]
fn the_session_offers_it() {
    let sandbox = with_script();
    sandbox.write(STATE, sandbox.read("repaired.tfstate"));
    Terminal::start(&sandbox, ". --cli ./terraform")
        .answer("Run doctor", "yes")
        .ends_with(0, "plan shows no changes");
    let declined = Terminal::start(&sandbox, ". --cli ./terraform").answer("Run doctor", "no").finish(0);
    assert!(declined.contains("Not checked") && !declined.contains("plan shows"), "{declined}");
}
