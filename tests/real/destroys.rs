//! What `doctor` says of objects that a plan destroys or replaces by mistake.

use crate::lost_entries::{database, scripted};
use crate::tools::TERRAFORM;
use crate::workdir::{FIX, RANDOM, Workdir};

#[test]
fn a_rename_with_a_change_is_made_only_by_name() {
    let workdir = scripted(&database("old", "sales"));
    workdir.sandbox.write("main.tf", database("new", "sales").replace("\n}", "\n  comment = \"c\"\n}"));
    let ran = workdir.look(&format!("{FIX} --only near-rename")).ok().says("differs only in comment");
    workdir.run_printed(&ran, "tfstate-fix doctor").ok();
    workdir.terraform("plan").ok().says("0 to add, 1 to change, 0 to destroy");
}

#[test]
fn a_similar_name_is_no_rename() {
    let workdir = scripted(&database("sales", "sales"));
    workdir.sandbox.write("main.tf", database("sales2", "sales2"));
    workdir
        .look("doctor")
        .ok()
        .says("The nearest object that the plan creates is standin_database.sales2")
        .never_says("near-rename");
    assert_eq!(workdir.runs_of("plan"), 1);
}

#[test]
fn twins_are_told_apart_by_what_refers_to_them() {
    let configuration = |[first, second]: [&str; 2], input: u8| {
        let twin = |name| format!("resource \"terraform_data\" \"{name}\" {{\n  input = {input}\n}}\n");
        let user = |name, of| {
            format!(
                "resource \"random_pet\" \"{name}\" {{\n  keepers = {{ of = terraform_data.{of}.id }}\n}}\n"
            )
        };
        [twin(first), twin(second), user("one", first), user("two", second)].concat()
    };
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &configuration(["a", "b"], 1));
    let before = workdir.ids();
    workdir.sandbox.write("main.tf", configuration(["b2", "a2"], 2));
    workdir.repair("", "near-rename");
    assert_eq!(workdir.ids()["terraform_data.b2"], before["terraform_data.a"]);
    workdir.terraform("plan").ok().says("0 to add, 2 to change, 0 to destroy");
}

#[test]
fn the_destroy_of_an_object_that_another_entry_manages_is_stopped() {
    let workdir = scripted(&(database("old", "sales") + &database("other", "stock")));
    workdir.sandbox.write("main.tf", database("new", "sales"));
    workdir.terraform("import standin_database.new sales").ok();
    workdir.run(FIX).ok().says("managed-twice").says("Patched 1 finding");
    assert_eq!(Vec::from_iter(workdir.ids().into_keys()), ["standin_database.new", "standin_database.other"]);
}

#[test]
fn each_replacement_stands_under_its_cause() {
    let pet = |name, keeper| {
        format!("resource \"random_pet\" \"{name}\" {{\n  keepers = {{ of = {keeper} }}\n}}\n")
    };
    let configuration =
        [pet("a", "random_pet.b.id"), pet("b", "random_pet.c.id"), pet("c", "\"old\"")].concat();
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &configuration);
    workdir.reconfigure("old", "new");
    let ran = workdir.look("doctor").ok();
    assert_eq!(
        Vec::from_iter(ran.stdout.lines().filter(|line| line.contains("# "))),
        [
            "  # random_pet.c is replaced",
            "      # random_pet.b is replaced, because random_pet.c is replaced",
            "      # random_pet.a is replaced, because random_pet.b is replaced",
        ]
    );
    let report = workdir.look("doctor --format json").json();
    assert_eq!(report["states"][0]["doctor"]["losses"][1]["because_of"], "random_pet.c");
}
