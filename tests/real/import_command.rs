//! `import`, and `adopt` of what an `import` block brings.

use crate::lost_entries::{database, scripted};
use crate::support::*;
use crate::tools::{TERRAFORM, TERRAFORM_1_3};
use crate::workdir::{APPLY, RANDOM, Workdir};

const STRING: &str = "resource \"random_string\" \"s\" {\n  length = 8\n  min_lower = 1\n}\n";

#[test]
fn the_pairs_of_a_file_become_one_write_or_none() {
    let numbers =
        "resource \"random_integer\" \"n\" {\nfor_each = toset([\"a b\", \"$${c}\"])\nmin = 1\nmax = 9\n}\n";
    let pairs =
        "\u{feff}# mine\r\nrandom_integer.n[\"a b\"]  3,1,9\r\nrandom_integer.n[\"$${c}\"], 4,1,9\r\n";
    for (tool, imports) in [(TERRAFORM, 0), (TERRAFORM_1_3, 2)] {
        let workdir = Workdir::new(tool, RANDOM, numbers);
        workdir.sandbox.write("bad.txt", pairs.replace("4,1,9", "4"));
        workdir.look("import --from-file bad.txt -y").fails("the state is as it was");
        workdir.sandbox.write("ids.txt", pairs);
        workdir.run("import --from-file ids.txt -y").ok();
        assert_eq!(
            (workdir.runs_of("import"), workdir.sandbox.json(STATE)["serial"].as_u64()),
            (imports, Some(1))
        );
        assert_eq!(Vec::from_iter(workdir.ids().into_values()), ["4", "3"]);
        workdir.plans_no_change();
    }
}

#[test]
fn terraform_imports_the_same_by_the_printed_blocks() {
    const NAME: &str = "a \"${b}\" \\ %{c}";
    let workdir = scripted(&database("a", r#"a \"$${b}\" \\ %%{c}"#));
    workdir.lose_state();
    workdir.sandbox.write("ids.txt", format!("standin_database.a {NAME}"));
    workdir
        .sandbox
        .write("imports.tf", workdir.look("import --from-file ids.txt --print-blocks").ok().stdout);
    workdir.terraform(APPLY).ok().says("1 imported, 0 added, 0 changed");
    assert_eq!(workdir.sandbox.attributes()["id"], NAME);
}

#[test]
fn an_import_that_would_be_replaced_or_doubled_needs_an_answer() {
    let workdir = scripted(&database("a", "a"));
    workdir.sandbox.write("new.tf", database("b", "a") + STRING);
    workdir.init_standin();
    let ran = workdir
        .look("import random_string.s FAKEpass -y")
        .fails("because of min_lower")
        .never_says("FAKEpass");
    ran.says("add `--agree=replaces-import`");

    let ran = workdir.look("import standin_database.b a -y").fails("objection same-id");
    let command = unwrapped(&ran.stderr).rsplit('`').nth(1).unwrap().to_owned();
    workdir.sandbox.shell(&format!("{command} -y")).ok();
    assert_eq!(Vec::from_iter(workdir.ids().into_values()), ["a", "a"]);
}

#[test]
fn a_saved_import_is_replayed_unless_its_id_holds_a_secret() {
    let workdir = scripted(&(database("a", "a") + &database("b", "b-${sensitive(\"FAKE-part-1\")}")));
    workdir.terraform("state rm standin_database.a standin_database.b").ok();
    workdir
        .run("import standin_database.b b-FAKE-part-1 --out b.json")
        .fails("no plan was saved")
        .never_says("FAKE");
    workdir.run("import standin_database.a a --out a.json").ok();
    workdir.run("apply --plan a.json -y").ok();
    assert_eq!(Vec::from_iter(workdir.ids().into_values()), ["a"]);
}

#[test]
fn adopt_first_imports_what_an_import_block_brings() {
    let workdir = Workdir::applied(TERRAFORM, RANDOM, "resource \"random_pet\" \"p\" {}\n");
    workdir
        .sandbox
        .write("new.tf", format!("{STRING}import {{\n  to = random_string.s\n  id = \"abcd1234\"\n}}\n"));
    let ran = workdir.look("doctor").ok().says("An `import` block brings it");
    workdir.run_printed(&ran, "tfstate-fix adopt").ok();
    assert_eq!(workdir.ids()["random_string.s"], "abcd1234");
    workdir.plans_no_change();
}
