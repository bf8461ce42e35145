//! What `doctor` makes of real plans: renames, errors, progress and harm.

use serde_json::{Value, json};

use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM};
use crate::workdir::{FIX, RANDOM, Workdir, resource};

fn pet(name: &str, arguments: &str) -> String {
    format!("resource \"random_pet\" \"{name}\" {{\n{arguments}\n}}\n")
}

fn two_pets() -> Workdir {
    Workdir::applied(TERRAFORM, RANDOM, &(pet("a", "") + &pet("b", "")))
}

fn causes(report: &Value) -> Vec<&str> {
    let errors = report["states"][0]["doctor"]["errors"].as_array().unwrap();
    errors.iter().map(|error| error["cause"].as_str().unwrap()).collect()
}

#[test]
fn parents_move_first_and_tell_their_children_apart() {
    let families = |[a, b, c, d]: [&str; 4]| {
        let child = |name, parent| pet(name, &format!("keepers = {{ of = random_pet.{parent}.id }}"));
        pet(a, "prefix = \"x\"") + &pet(b, "prefix = \"y\"") + &child(c, a) + &child(d, b)
    };
    for tool in [TERRAFORM, OPENTOFU] {
        let workdir = Workdir::applied(tool, RANDOM, &families(["a", "b", "c", "d"]));
        workdir.sandbox.write("main.tf", families(["n", "m", "p", "o"]));
        let ran = workdir.look("doctor").ok().says("from = random_pet.a to = random_pet.n");
        ran.never_says("needs your choice").says("4 findings").says("comes to light once");
        let serial = without_serial(&workdir.sandbox.read(STATE)).0;
        workdir.run(FIX).ok().says("Patched 4 findings").says(&format!("(serial {})", serial + 1));
        assert_eq!(workdir.runs_of("plan"), 4);
        workdir.plans_no_change();
    }
}

#[test]
fn a_shifted_count_is_followed_and_a_rotation_that_looks_like_one_is_not() {
    let counted = |list: &str| {
        format!("locals {{\nl = {list}\n}}\n")
            + &pet("p", "count = length(local.l)\nprefix = local.l[count.index]")
    };
    for (list, outcome) in [
        (r#"["b", "c"]"#, "now shows 1 to destroy"),
        (r#"["x", "a", "b", "c"]"#, "now shows 1 to create"),
        (r#"["b", "c", "d"]"#, "plan shows 3 to replace"),
    ] {
        let workdir = Workdir::applied(TERRAFORM, RANDOM, &counted(r#"["a", "b", "c"]"#));
        workdir.sandbox.write("main.tf", counted(list));
        workdir.run(FIX).ok().says("renamed-resource").says(outcome);
    }
}

#[test]
fn a_move_to_another_directory_gets_its_command() {
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &(pet("a", "prefix = \"x\"") + &pet("b", "")));
    let other = Workdir::new(TERRAFORM, RANDOM, &pet("moved", "prefix = \"x\""));
    workdir.sandbox.write("main.tf", pet("b", ""));
    let ran = workdir.look(&format!("{FIX} . {}", other.sandbox.path("").display())).ok();
    workdir.run_printed(&ran, "tfstate-fix mv random_pet.a random_pet.moved --state=. --to-state=").ok();
    workdir.plans_no_change();
    other.plans_no_change();
}

#[test]
fn a_patch_that_removes_one_of_two_errors_goes_ahead() {
    for command in
        ["doctor --fix -y", "apply -y --verify", "set random_pet.a separator --json \"-\" -y --verify"]
    {
        let workdir = two_pets();
        workdir.edit("a", |instance| instance["attributes"]["separator"] = json!(["-"]));
        workdir.edit("b", |instance| instance["attributes"]["length"] = "".into());
        let ran = workdir.run(command).exits(command.starts_with("doctor").into());
        ran.says(if command.starts_with("set") { "Made 1 change" } else { "Patched 1 finding" })
            .says("still fails");
        assert_eq!(workdir.sandbox.attributes()["separator"], "-");
        workdir.run(FIX).ok();
        workdir.plans_no_change();
    }
}

#[test]
fn verify_blocks_a_patch_after_which_a_failing_object_is_created_again() {
    let workdir = Workdir::applied(TERRAFORM, "random-3.1.0", &pet("a", ""));
    workdir.edit("a", |instance| {
        (instance["schema_version"], instance["attributes"]["id"]) = (5.into(), "".into())
    });
    workdir.look("apply -y --include-suspected --verify").fails("random_pet.a is created a second time");
    workdir.look(FIX).exits(1).says("random_pet.a is created a second time");
}

#[test]
fn a_wanted_replacement_elsewhere_does_not_block_a_repair_and_a_harmful_finding_is_left_alone() {
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &["a", "b", "c"].map(|name| pet(name, "")).concat());
    workdir.sandbox.write("main.tf", pet("a", "") + &pet("b", "prefix = \"new\"") + &pet("c", ""));
    workdir.edit("a", |instance| instance["private"] = "!".into());
    workdir.sandbox.migration("m", "edit {\nat = length\nwhen = resource.name == \"c\"\nset = 9\n}");
    let ran = workdir
        .run(&format!("{FIX} --migrations fixes"))
        .ok()
        .says("random_pet.c is replaced, because of length");
    ran.says("Patched 1 finding").says("prefix = null -> \"new\"").says("now shows 1 to replace");
}

#[test]
fn an_error_that_is_not_about_the_state_is_passed_on_and_proves_nothing() {
    let workdir = two_pets();
    workdir.edit("a", |instance| instance["attributes"]["dropped"] = true.into());
    for (file, text) in [
        ("locals {\n  a = = \"FAKE\"\n}\n", "at more.tf:2"),
        ("variable \"v\" {}\n", "--var-file"),
        ("output \"o\" {\n  value = file(\"FAKE\")\n}\n", "with an empty state too"),
    ] {
        workdir.sandbox.write("more.tf", file);
        workdir.look(FIX).exits(1).says(text).says("nothing is proven").never_says("FAKE");
        assert!(
            causes(&workdir.look("doctor --format json").json()).iter().all(|cause| *cause == "not-state")
        );
    }
    workdir.sandbox.write("more.tf", "variable \"v\" {}\n");
    let ran = workdir.look("doctor --plan-arg=-var=v=FAKE-value").ok().never_says("FAKE");
    ran.says("leave out the values of your variables").says("It had no diff at this value before");
}

#[test]
fn each_loss_has_its_reason_and_nothing_is_untainted() {
    let password =
        |arguments: &str| format!("resource \"random_password\" \"s\" {{\nlength = 16\n{arguments}\n}}\n");
    let before =
        pet("tainted", "") + &pet("gone", "length = 3") + &pet("copy", "") + &pet("late", "") + &password("");
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &before);
    let secret =
        resource(&mut workdir.sandbox.json(STATE), "s")["instances"][0]["attributes"]["result"].take();
    workdir.edit("tainted", |instance| instance["status"] = "tainted".into());
    let copy = pet("copy", "prefix = nonsensitive(random_password.s.result)");
    workdir
        .sandbox
        .write("main.tf", pet("tainted", "") + &copy + &pet("late", "prefix = timestamp()") + &password(""));
    for format in ["text", "markdown", "json"] {
        let ran = workdir.look(&format!("{FIX} --format {format} --detailed-exitcode")).ok();
        let ran = ran.says("tfstate-fix untaint random_pet.tainted").says("tfstate-fix rm random_pet.gone");
        ran.says("prefix will be known only after the apply")
            .says("sensitive value")
            .never_says(&secret.as_str().unwrap()[..8]);
    }
}

#[test]
fn a_type_that_the_provider_lacks_is_forgotten_only_with_consent_if_it_has_a_secret() {
    let workdir = Workdir::applied(TERRAFORM, "random-3.1.0", &pet("a", ""));
    workdir.edit_state(|state| {
        let mut bytes = resource(state, "a").clone();
        bytes["type"] = "random_bytes".into();
        bytes["instances"][0]["attributes"] = json!({"hex": "FAKE-0011", "length": 2});
        bytes["instances"][0]["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "hex"}]]);
        state["resources"].as_array_mut().unwrap().push(bytes);
    });
    let ran = workdir
        .look(FIX)
        .exits(1)
        .says("First try a version of the provider random")
        .says("only copy of hex");
    workdir.run_printed(&ran.never_says("FAKE"), "tfstate-fix doctor").ok();
    workdir.plans_no_change();
}

#[test]
fn no_patch_in_bulk_loses_or_swaps_a_password_or_cancels_its_rotation() {
    let password = |name: &str, arguments: &str| {
        format!("resource \"random_password\" \"{name}\" {{\n{arguments}\n}}\n")
    };
    let keyed = |lengths: &str| password("p", &format!("for_each = {{ {lengths} }}\nlength = each.value"));
    let plain = password("p", "length = 16");
    let removed = password("q", "length = 16") + "removed {\nfrom = random_password.p\n}\n";
    let sound: fn(&mut Value) = |_| {};
    let cases = [
        (keyed("admin = 16, intern = 32"), keyed("admin = 32"), sound, 0),
        (plain.clone(), removed, |_| {}, 0),
        (plain.clone(), plain.clone(), |own| own["result"] = json!({"value": own["result"]}), 1),
        (plain.clone(), password("p", "length = 32"), |own| own["length"] = "".into(), 1),
    ];
    for (before, after, damage, code) in cases {
        let workdir = Workdir::applied(TERRAFORM, RANDOM, &before);
        workdir.sandbox.write("main.tf", after);
        workdir.edit("p", |instance| damage(&mut instance["attributes"]));
        workdir.look(FIX).exits(code);
    }
}

#[test]
fn the_path_of_the_copy_is_no_change() {
    let configuration =
        pet("a", "keepers = { here = abspath(path.module) }") + "output \"o\" {\nvalue = path.cwd\n}\n";
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &configuration);
    workdir.look(FIX).ok().says("plan shows no changes").never_says("adopt");
    workdir.look("adopt random_pet.a -y").never_says("/root/");
}

#[test]
fn a_replacement_that_is_prevented_is_still_repaired_or_explained() {
    let guarded =
        |arguments: &str| pet("a", &format!("{arguments}\nlifecycle {{\nprevent_destroy = true\n}}"));
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &guarded(""));
    workdir.edit("a", |instance| instance["attributes"]["length"] = Value::Null);
    workdir.run(FIX).ok().says("null-for-default").says("now shows no changes");
    workdir.sandbox.write("main.tf", guarded("length = 3"));
    let ran = workdir.look(FIX).exits(1).says("`prevent_destroy` forbids").says("length = 2 -> 3");
    workdir.run_printed(&ran, "tfstate-fix adopt").ok();
    workdir.plans_no_change();
}

#[test]
fn a_printed_consent_works_beside_other_faults() {
    let workdir = Workdir::applied(
        TERRAFORM,
        RANDOM,
        &(pet("db_credentials", "") + &pet("old", "length = 3") + &pet("c", "prefix = \"a\"")),
    );
    workdir.sandbox.write(
        "main.tf",
        pet("db_credentials", "") + &pet("new", "length = 3") + &pet("c", "prefix = \"wanted\""),
    );
    workdir.edit("db_credentials", |instance| instance["schema_version"] = 9.into());
    workdir.edit("c", |instance| instance["attributes"]["prefix"] = json!(["a"]));
    let ran = workdir.look("doctor").exits(1).never_says("or the network");
    let ran =
        workdir.run_printed(&ran, "tfstate-fix doctor --fix '--agree=newer").ok().says("Patched 2 findings");
    workdir.run_printed(&ran, "tfstate-fix doctor --fix").ok().says("now shows 1 to replace");
}

#[test]
fn a_secret_stays_masked_when_its_broken_mark_is_dropped() {
    let workdir =
        Workdir::applied(TERRAFORM, RANDOM, &pet("a", "keepers = { t = sensitive(\"FAKE-keeper\") }"));
    workdir.sandbox.write("main.tf", pet("a", "keepers = { t = \"v2\" }"));
    workdir.edit("a", |instance| instance["sensitive_attributes"][0][1]["type"] = "splat".into());
    workdir.look("doctor").exits(1).says("random_pet.a is replaced").never_says("FAKE");
}
