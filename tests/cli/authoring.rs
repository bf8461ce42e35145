//! Writing a migration, as the tutorial has it.

use crate::support::*;

#[test]
fn a_new_migration_works_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.run("migrations new first").ok().says("migrations/0001-first.hcl");
    sandbox.run("migrations new second").ok().says("migrations/0002-second.hcl");
    sandbox.run("migrations test migrations").ok().says("4 passed, 0 failed");
    for (id, message) in [("first", "already"), ("null-identity", "already"), ("../up", "an id is made of")] {
        sandbox.run(&format!("migrations new {id}")).fails(message);
    }
    assert_eq!(sandbox.files("").len(), 2);
}

#[test]
fn the_tutorial_can_be_followed() {
    let page = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    let (sandbox, mut said) = (Sandbox::demo(), String::new());
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("hcl", migration) => sandbox.write(&sandbox.files("fixes")[0], migration),
            (_, script) => said += &sandbox.shell(script).ok().all(),
        }
    }
    assert!(said.contains("Patched 1 finding") && said.contains("3 passed"), "{said}");
}
