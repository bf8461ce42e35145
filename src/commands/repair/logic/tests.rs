//! Migrations on small states, and the choice among their findings.

use serde_json::{Value, json};

use super::*;
use crate::hcl::Source;
use crate::model::{Finding, NotPatchedReason};

const OLD: &str = r#"provider["registry.opentofu.org/hashicorp/a"]"#;
const NEW: &str = r#"provider["example.com/acme/a"]"#;
const TO_ACME: &str = "edit {\nfield = provider\nset = \"example.com/acme/a\"\n}";

fn migration(id: &str, body: &str) -> Migration {
    let prose = "revision = 1\nsummary = \"s\"\neffect = \"lasting\"\nwhy = \"w\"\nnext = \"n\"";
    let text = format!("migration \"{id}\" {{\n{prose}\nmatch {{ types = [\"a_*\"] }}\n{body}\n}}\n");
    Migration::parse(Source::new(id, &text)).unwrap()
}

fn resource(type_name: &str, name: &str, instances: Value) -> Value {
    json!({"mode": "managed", "type": type_name, "name": name, "provider": OLD, "instances": instances})
}

fn text_of(resources: &[Value], serial: u64) -> String {
    format!("{:#}\n", json!({"version": 4, "serial": serial, "resources": resources}))
}

fn with_size(size: impl Into<Value>) -> [Value; 1] {
    [resource("a_b", "r", json!([{"attributes": {"size": size.into()}}]))]
}

fn inputs(values: Value) -> Inputs {
    Inputs::from(values.as_object().unwrap().clone())
}

/// The findings of the migrations, and the text of the state after their patch.
fn run_with(
    migrations: &[Migration],
    resources: &[Value],
    mut policy: Policy,
) -> Result<(Vec<Finding>, String)> {
    let context = MigrationContext {
        catalogue: migrations,
        migrations: &Vec::from_iter(migrations),
        targets: &[],
        named: &[],
        ignores: None,
        evidence: &Evidence::default(),
        now: Timestamp::UNIX_EPOCH,
    };
    let text = text_of(resources, 1);
    let proposal = migrate(&State::parse(&text)?, &context, &mut policy)?;
    let result = proposal.patch.result(text.as_bytes())?.into_owned();
    Ok((proposal.findings, result))
}

fn run(migrations: &[Migration], resources: &[Value]) -> Result<(Vec<Finding>, String)> {
    run_with(migrations, resources, Policy::new(&Inputs::default(), &Consent::default()))
}

#[test]
fn each_migration_sees_the_result_of_those_before_it_and_the_serial_rises_once() {
    let migrations = [
        migration("first", "edit {\nat = size\nwhen = it == 1\nset = 2\n}"),
        migration("move", "move { to = \"a_b.moved\" }"),
        migration("second", "edit {\nat = size\nwhen = it == 2 && resource.name == \"moved\"\nset = 3\n}"),
    ];
    let (findings, text) = run(&migrations, &with_size(1)).unwrap();
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| finding.origin.name())),
        ["first", "move", "second"]
    );
    assert_eq!(text, text_of(&[resource("a_b", "moved", json!([{"attributes": {"size": 3}}]))], 2));
}

#[test]
fn a_migration_that_would_change_its_own_result_fails() {
    for body in ["edit {\nat = size\nset = it + 1\n}", "edit {\nfield = type\nset = \"${it}x\"\n}"] {
        assert!(run(&[migration("m", body)], &with_size(1)).err().unwrap().is::<NoConvergence>(), "{body}");
    }
}

#[test]
fn a_suspected_finding_needs_the_consent_that_its_migration_asks_for() {
    let in_bulk = Consent { suspected: true, ..Consent::default() };
    let by_name = Consent { migrations: vec!["m".into()], ..Consent::default() };
    for (only_when_named, consent, is_patched) in [
        (false, &Consent::default(), false),
        (false, &in_bulk, true),
        (true, &in_bulk, false),
        (true, &by_name, true),
    ] {
        let body = format!(
            "edit {{\nat = size\nset = 2\n}}\nsuspect {{\nbecause = \"b\"\nonly_when_named = {only_when_named}\n}}"
        );
        let (findings, text) =
            run_with(&[migration("m", &body)], &with_size(1), Policy::new(&Inputs::default(), consent))
                .unwrap();
        assert_eq!(findings[0].is_left_as(NotPatchedReason::Suspected), !is_patched);
        assert_eq!(text, if is_patched { text_of(&with_size(2), 2) } else { text_of(&with_size(1), 1) });
    }
}

#[test]
fn a_missing_input_keeps_the_patch_back_even_if_it_is_deferred() {
    let migrations =
        [migration("m", "variable \"size\" { type = number }\nedit {\nat = size\nset = var.size\n}")];
    let (none, given, consent) = (Inputs::default(), inputs(json!({"size": "7"})), Consent::default());
    for defers_inputs in [false, true] {
        let policy = Policy { defers_inputs, ..Policy::new(&none, &consent) };
        let (findings, text) = run_with(&migrations, &with_size(1), policy).unwrap();
        assert_eq!(findings[0].is_left_as(NotPatchedReason::Input), !defers_inputs);
        assert_eq!(text, text_of(&with_size(1), 1));
    }
    let (_, text) = run_with(&migrations, &with_size(1), Policy::new(&given, &consent)).unwrap();
    assert_eq!(text, text_of(&with_size(7), 2));
}

#[test]
fn a_sensitive_input_is_never_stored_and_a_blank_one_is_missing() {
    let declared = migration("m", "variable \"word\" { sensitive = true }\nvariable \"size\" {}\nforget {}");
    let given = |word: Value| {
        let values = json!({"word": word, "size": 1, "unused": 2});
        Inputs::new(values.as_object().unwrap().clone(), declared.variables.iter())
    };
    assert_eq!(Value::from(given(json!("open")).without_secrets(&["word", "size"])), json!({"size": 1}));
    let word = &declared.variables[0];
    assert_eq!(given(json!(" ")).get(word, None).unwrap(), None);
    assert_eq!(given(json!({"KEY": "open"})).get(word, Some("key")).unwrap(), Some(json!("open")));
}

#[test]
fn a_given_input_wins_over_a_saved_one_and_choices_add_up() {
    let mut given = inputs(json!({"edge": "a;b"}));
    given.fill_in(json!({"edge": "saved", "other": "saved"}).as_object().unwrap());
    given.choose("edge", "c");
    assert_eq!([given.choices("edge"), given.choices("other")].concat(), ["a", "b", "c", "saved"]);
}

#[test]
fn instances_with_providers_of_their_own_get_the_new_one_and_keep_their_keys() {
    let with_provider = |provider: &str| {
        let instance = |key| json!({"index_key": key, "provider": format!("{provider}.by_region[\"{key}\"]"), "attributes": {}});
        [
            json!({"mode": "managed", "type": "a_b", "name": "r", "instances": [instance("eu"), instance("us")]}),
        ]
    };
    let (findings, text) = run(&[migration("m", TO_ACME)], &with_provider(OLD)).unwrap();
    assert_eq!((findings.len(), findings[0].changes.len()), (1, 2));
    assert_eq!(text, text_of(&with_provider(NEW), 2));

    let spelled_out = migration("m", &format!("edit {{\nfield = provider\nset = {NEW:?}\n}}"));
    let (findings, text) = run(&[spelled_out], &with_provider(OLD)).unwrap();
    assert!(findings[0].is_left_as(NotPatchedReason::Held));
    assert_eq!(text, text_of(&with_provider(OLD), 1));
}

#[test]
fn a_new_type_keeps_the_order_of_the_resources_and_of_the_dependencies() {
    let with_type = |name: &str| {
        let dependent = json!([{"attributes": {}, "dependencies": [format!("{name}.r"), "a_c.s"]}]);
        [resource(name, "r", json!([{"attributes": {}}])), resource("a_c", "t", dependent)]
    };
    let retyping = migration("m", "edit {\nfield = type\nwhen = it == \"a_b\"\nset = \"a_z\"\n}");
    assert_eq!(run(&[retyping], &with_type("a_b")).unwrap().1, text_of(&with_type("a_z"), 2));
}

#[test]
fn of_identical_copies_only_the_first_stays() {
    let [first, second] = [0, 1].map(|key| json!({"index_key": key, "attributes": {}}));
    let resources =
        [resource("a_b", "r", json!([first, first])), resource("a_b", "r", json!([first, second]))];
    let (_, text) =
        run(&[migration("m", "edit {\nalgorithm = \"duplicates\"\nremove = true\n}")], &resources).unwrap();
    assert_eq!(text, text_of(&[resource("a_b", "r", json!([first, second]))], 2));
}

#[test]
fn a_resource_that_is_listed_with_two_providers_is_not_rewritten() {
    let mut resources = [0, 1].map(|key| resource("a_b", "r", json!([{"index_key": key, "attributes": {}}])));
    resources[1]["provider"] = format!("{OLD}.other_account").into();
    let (findings, text) = run(&[migration("m", TO_ACME)], &resources).unwrap();
    assert!(findings[0].is_left_as(NotPatchedReason::Held));
    assert_eq!(text, text_of(&resources, 1));
}
