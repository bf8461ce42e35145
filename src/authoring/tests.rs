//! The built-in migrations' own tests, and the errors that authors meet.

use crate::hcl::Source;
use crate::migration::{Catalogue, Migration};
use crate::sys::Disk;

#[test]
fn every_built_in_migration_passes_tests_of_both_kinds() {
    for migration in Catalogue::load(&Disk, &[]).and_then(Catalogue::with_tests).unwrap().migrations {
        let id = &migration.about.id;
        assert_eq!(migration.source.name[4..], format!("-{id}.hcl"));
        let body = migration.source.parse().unwrap();
        assert!(body.blocks().all(|block| block.body.has_attribute("phase")), "{id}: declare its `phase`");
        let mut items = body.blocks().next().unwrap().body.iter().map(|item| item.as_block());
        let is_test =
            |item: &Option<&hcl_edit::structure::Block>| item.is_some_and(|block| block.has_ident("test"));
        assert!(
            items.find(is_test).is_some() && items.all(|item| is_test(&item)),
            "{id}: its tests must come last"
        );
        for expects_finding in [true, false] {
            assert!(migration.tests.iter().any(|test| test.expects_finding() == expects_finding), "{id}");
        }
        for test in &migration.tests {
            migration.run_test(test).unwrap_or_else(|error| panic!("{id}: {}: {error:#}", test.name));
        }
    }
}

fn parse(body: &str) -> anyhow::Result<Migration> {
    let head =
        "migration \"m\" {\nrevision = 1\nsummary = \"s\"\neffect = \"lasting\"\nwhy = \"w\"\nnext = \"n\"\n";
    Migration::parse(Source::new("m.hcl", &format!("{head}match {{ types = [\"t\"] }}\n{body}\n}}\n")))
}

#[test]
fn mistakes_fail_at_load_with_their_position() {
    for (body, expected) in [
        ("", "m.hcl:1:1: an `edit` block is required"),
        ("edit {\n  at = a\n  sett = 1\n}", "m.hcl:10:3: unknown key `sett` (did you mean set?)"),
        ("edit {\n  at = a\n  set = itt\n}", "m.hcl:10:9: unknown variable `itt`"),
        ("edit {\n  at = a\n  set = var.x\n}", "m.hcl:10:9: no `variable \"x\"`"),
        ("edit {\n  at = [a[it]]\n  set = 1\n}", "m.hcl:9:9: expected a static path"),
        ("edit {\n  at = a\n  set = 1\n  remove = true\n}", "m.hcl:8:1: an edit needs exactly one"),
        ("find { at = a }", "m.hcl:8:1: with the effect \"lasting\", use `edit`"),
        ("phase = \"first\"\nforget {}", "m.hcl:8:"),
        ("edits {}", "m.hcl:8:1: unknown block `edits`"),
        ("edit { at = }", "m.hcl:8:13: "),
        (&format!("links = {}", "[".repeat(100_000)), "m.hcl:8:"),
    ] {
        let message = parse(body).err().unwrap().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_failing_test_says_how_it_failed() {
    for (set, test, expected) in [
        ("2", "before = { a = 1 }", "noisy"),
        ("2", "before = { b = 1 }\nafter = { b = 2 }", "missed"),
        ("2", "before = { a = 1 }\nafter = { a = 3 }", "another result"),
        ("2", "before = { a = 1 }\nverdict = \"suspected\"", "another verdict"),
        ("it + 1", "before = { a = 1 }\nafter = { a = 2 }", "does not converge"),
    ] {
        let migration =
            parse(&format!("edit {{\nat = a\nset = {set}\n}}\ntest \"t\" {{\n{test}\n}}")).unwrap();
        let message = format!("{:#}", migration.run_test(&migration.tests[0]).unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_that_declares_no_property_has_those_of_its_algorithm() {
    for (body, expected) in [
        ("edit {\nat = a\nset = 1\n}", (false, false)),
        ("edit {\nalgorithm = \"wrong-types\"\nset = 1\n}", (true, true)),
        ("edit {\nalgorithm = \"flat-attributes\"\nexpand = true\n}", (true, false)),
        ("converts = true\nedit {\nat = a\nset = 1\n}", (true, false)),
        ("stand_in = false\nedit {\nalgorithm = \"wrong-types\"\nset = 1\n}", (true, false)),
    ] {
        let properties = parse(body).unwrap().properties;
        assert_eq!((properties.converts, properties.has_stand_in), expected, "{body}");
    }
}
