//! `set` and `unset`

use serde_json::json;

use crate::support::*;
use crate::terminal::Terminal;

fn machine() -> Sandbox {
    let attributes = json!({"disk": [{"size": 1}, {"size": 2}], "motto": "old", "none": null, "on": true, "tags": {"a.b": "1"}});
    Sandbox::with_state(state_of("a_vm", json!({"attributes": attributes, "identity": {"id": "1"}})))
}

#[test]
fn a_value_keeps_its_type_unless_it_is_json() {
    for (command, pointer, expected) in [
        ("set a_vm.r disk[1].size -5", "/disk/1/size", json!(-5)),
        ("set a_vm.r disk.0.size 7", "/disk/0/size", json!(7)),
        ("set a_vm.r on false", "/on", json!(false)),
        ("set a_vm.r motto 5", "/motto", json!("5")),
        ("set a_vm.r none 5 --json", "/none", json!(5)),
        ("set a_vm.r motto null --json", "/motto", json!(null)),
        ("set a_vm.r tags.a.b 2", "/tags", json!({"a.b": "2"})),
        ("set a_vm.r tags.c 3 --create", "/tags", json!({"a.b": "1", "c": "3"})),
        ("unset a_vm.r disk[0]", "/disk", json!([{"size": 2}])),
        ("unset a_vm.r tags[\"a.b\"]", "/tags", json!({})),
    ] {
        let sandbox = machine();
        let before = sandbox.attributes();
        sandbox.run(&format!("{command} -y")).ok();
        assert_eq!(sandbox.attributes().pointer(pointer), Some(&expected), "{command}");
        sandbox.run("history").ok().says(&format!("{}, serial 1 -> 2", command.split(' ').next().unwrap()));
        sandbox.run("restore -y").ok();
        assert_eq!(sandbox.attributes(), before);
    }
}

#[test]
fn a_slip_is_an_error_that_suggests_the_nearest() {
    let sandbox = machine();
    let before = sandbox.contents();
    for (command, message) in [
        ("set a_vm.rr motto x", "did you mean a_vm.r?"),
        ("set a_vm.r moto x", "did you mean motto?"),
        ("unset a_vm.r disk[0].sise", "did you mean size?"),
        ("set a_vm.r disk.size 1", "disk is a list of 2"),
        ("set a_vm.r disk[0].size large", "it holds a number"),
        ("set a_vm.r tags x", "give the whole with --json"),
        ("set a_vm.r motto x --json", "not valid JSON"),
        ("set a_vm.r motto x --expect other", "another value at motto"),
        ("set a_vm.r motto", "no terminal"),
        ("set a_vm.r motto -", "it is empty"),
        ("set a_vm.r motto --dryrun", "mistyped flag"),
        ("set a_vm.r (instance).index_key 1 --create", "cannot be edited"),
    ] {
        sandbox.run(&format!("{command} -y")).fails(message);
        assert!(sandbox.contents() == before, "{command}");
    }
}

#[test]
fn flat_attributes_dynamic_values_and_fields_can_be_edited() {
    let flat = Sandbox::with_state(state_of(
        "a_vm",
        json!({"attributes_flat": {"l.#": "2", "l.0": "a", "l.1": "b", "m.%": "1", "m.k": "v"}}),
    ));
    flat.shell("tfstate-fix unset a_vm.r 'l[0]' -y; tfstate-fix set a_vm.r m.n w --create -y").ok();
    assert_eq!(
        flat.json(STATE)["resources"][0]["instances"][0]["attributes_flat"],
        json!({"l.#": "1", "l.0": "b", "m.%": "2", "m.k": "v", "m.n": "w"})
    );

    let input = |value, kind| json!({"value": {"n": value}, "type": ["object", {"n": kind}]});
    let dynamic = Sandbox::with_state(state_of(
        "terraform_data",
        json!({"attributes": {"input": input(json!(1), "number"), "triggers_replace": null}}),
    ));
    dynamic
        .shell("tfstate-fix set '*' input.n true --json -y; tfstate-fix set '*' triggers_replace '\"x\"' --json -y")
        .ok();
    assert_eq!(
        dynamic.attributes(),
        json!({"input": input(json!(true), "bool"), "triggers_replace": {"value": "x", "type": "string"}})
    );

    let sandbox = machine();
    sandbox.run("unset a_vm.r (instance).identity -y").ok();
    assert!(!sandbox.read(STATE).contains("identity"));
}

#[test]
fn a_secret_comes_from_a_pipe_or_a_hidden_prompt() {
    for input in ["FAKE-piped", "FAKE-piped\n", "\u{feff}FAKE-piped\r\n"] {
        let sandbox = machine();
        sandbox.pipe("set a_vm.r motto - -y", input.as_bytes()).ok().never_says("FAKE");
        assert_eq!(sandbox.attributes()["motto"], "FAKE-piped");
        sandbox.run("restore -y").ok().never_says("FAKE");
    }
    let sandbox = machine();
    let mut session = Terminal::start(&sandbox, "set a_vm.r motto");
    session
        .answer("Value (hidden)", "FAKE-typed")
        .answer("Once more", "FAKE-typed")
        .answer("(yes/no)", "yes")
        .finish(0);
    assert!(sandbox.attributes()["motto"] == "FAKE-typed" && !session.raw().contains("FAKE"));
}

#[test]
fn a_rotated_credential_is_swapped_only_where_it_is() {
    let sandbox = Sandbox::new();
    for (name, motto) in [("a", "FAKE-old"), ("b", "FAKE-other"), ("c", "FAKE-old")] {
        sandbox.write(
            &format!("{name}/{STATE}"),
            with_lineage(&state_of("a_vm", json!({"attributes": {"motto": motto}})), name),
        );
    }
    sandbox.write("old", "FAKE-old\n");
    for expected in [["patched", "clean", "patched"], ["clean"; 3]] {
        let ran = sandbox.pipe("set a_vm.* motto - --expect-file old -r -y --format json", b"FAKE-new");
        assert_eq!(ran.ok().never_says("FAKE").statuses(), expected);
    }
    assert!(sandbox.read("c/terraform.tfstate").contains("FAKE-new"));
}

#[test]
fn a_saved_edit_is_a_migration_that_makes_the_same_edit() {
    for command in [
        "set a_vm.r disk[1].size 5 --expect 2",
        "set a_vm.* tags.a.b ${x}\"",
        "unset a_vm.r (instance).identity",
        "set a_vm.r tags.n 1 --create",
    ] {
        let (by_hand, saved) = (machine(), machine());
        by_hand.run(&format!("{command} -y")).ok();
        saved.run(&format!("{command} --dry-run --save-as my-fix")).ok().says("migrations/0001-my-fix.hcl");
        saved.run("migrations test migrations").ok().says("1 passed");
        saved.run("apply -y --migrations migrations").ok();
        assert_eq!(saved.read(STATE), by_hand.read(STATE), "{command}");
        saved.run(&format!("{command} -y --save-as my-fix")).fails("there is a migration my-fix already");
    }
}

#[test]
fn a_saved_edit_holds_no_secret() {
    let sandbox =
        Sandbox::with_fixture("migrations/aks-empty-client-secret/tf1.15.5-az4.74.0/repaired.tfstate");
    let set =
        format!("set *.k8s service_principal[0].client_secret FAKE-new --expect {SECRET} --save-as swap");
    sandbox.run(&set).fails("no terminal");
    assert!(!sandbox.path("migrations").exists());
    sandbox.run(&format!("{set} --dry-run")).ok().never_says("FAKE");
    assert!(!sandbox.read("migrations/0001-swap.hcl").contains("FAKE"));
    sandbox
        .run(&format!("apply -y --migrations migrations --var old_swap={SECRET} --var new_swap=FAKE-new"))
        .ok()
        .never_says("FAKE");
    assert!(sandbox.read(STATE).contains("FAKE-new"));
}

#[test]
fn a_saved_edit_holds_neither_a_former_secret_nor_that_of_another_instance() {
    let resource = |name, attributes| json!({"mode": "managed", "type": "a_vm", "name": name, "instances": [{"attributes": attributes}]});
    let resources =
        [resource("r", json!({"motto": "new"})), resource("other", json!({"password": "FAKE-of-another"}))];
    for edit in ["new --expect postgres://u:FAKE-pw@h/x", "FAKE-of-another"] {
        let sandbox = Sandbox::with_state(json!({"version": 4, "resources": resources}).to_string());
        sandbox.run(&format!("set a_vm.r motto {edit} -y --save-as again")).ok().never_says("FAKE");
        assert!(!sandbox.read("migrations/0001-again.hcl").contains("FAKE"), "{edit}");
        sandbox.run("plan --migrations migrations --detailed-exitcode").ok();
    }
}

#[test]
fn a_deposed_object_is_edited_only_for_an_expected_value() {
    let instances = [
        json!({"attributes": {"motto": "old"}}),
        json!({"deposed": "00000001", "attributes": {"motto": "old"}}),
    ];
    let state = json!({"version": 4, "resources": [{"mode": "managed", "type": "a_vm", "name": "r", "instances": instances}]});
    for (flags, left) in [("", 1), ("--expect old", 0)] {
        let sandbox = Sandbox::with_state(state.to_string());
        sandbox.run(&format!("set a_vm.r motto new -y {flags}")).ok();
        assert_eq!(sandbox.read(STATE).matches("old").count(), left);
    }
}

#[test]
fn a_field_of_terraforms_own_takes_only_what_terraform_can_load() {
    let sandbox = machine();
    let before = sandbox.read(STATE);
    for edit in ["create_before_destroy true", "dependencies a.b", "status odd", "schema_version 1.5 --json"]
    {
        sandbox.run(&format!("set a_vm.r (instance).{edit} --create -y")).fails("that field takes");
    }
    assert_eq!(sandbox.read(STATE), before);
    sandbox.run("set a_vm.r (instance).create_before_destroy true --json --create -y").ok();
}

#[test]
fn a_key_of_a_sensitive_map_is_neither_saved_nor_repeated() {
    let instance = |marks| json!({"attributes": {"tags": {"FAKE-key": 1}}, "sensitive_attributes": marks});
    let sandbox = Sandbox::new();
    sandbox.write("open", state_of("a_vm", instance(json!([]))));
    sandbox.write("marked", state_of("a_vm", instance(json!([[{"type": "get_attr", "value": "tags"}]]))));
    for (rest, message) in [
        (" 2 --expect 3", "than the expected one"),
        (" text", "it holds a number"),
        (".inner 2", "has nothing in it"),
    ] {
        let ran = sandbox.run(&format!("set a_vm.r tags.FAKE-key{rest} --state marked --dry-run"));
        ran.fails(message).never_says("FAKE");
    }
    sandbox
        .run("set a_vm.r tags.FAKE-key 2 --state open --state marked --dry-run --save-as both")
        .fails("marked as a secret");
    assert!(!sandbox.path("migrations").exists());
}

#[test]
fn a_dependency_that_terraform_cannot_parse_is_refused_and_a_bad_one_can_be_mended() {
    let sandbox = Sandbox::with_state(state_of(
        "a_vm",
        json!({"attributes": {"a": 1}, "dependencies": ["a.b", "bad"]}),
    ));
    let before = sandbox.contents();
    for dependency in ["x.b[0]", "module.network", "data.x", "a.b.c.d", "1a.b", "var.a", "bad"] {
        sandbox
            .run(&format!("set a_vm.r (instance).dependencies[0] {dependency} -y"))
            .fails("Terraform could not load");
    }
    assert!(sandbox.contents() == before);
    for edit in ["a 2", "(instance).dependencies[0] module.m[0].data.x.y", "(instance).dependencies[1] c.d"] {
        sandbox.run(&format!("set a_vm.r {edit} -y")).ok();
    }
    sandbox.run("restore -y").ok().says("Terraform cannot load this backup. In a_vm.r, `dependencies`");
}

#[test]
fn no_migration_writes_what_terraform_cannot_load() {
    for (edit, code) in [
        ("field = dependencies[*]\nset = \"a.b[0]\"", 0),
        ("field = stray\nallow_missing = true\nset = 1", 0),
        ("field = provider\nset = \"acme/a_b\"", 1),
        ("field = type\nset = \"module\"", 1),
    ] {
        let sandbox =
            Sandbox::with_state(state_of("a_vm", json!({"attributes": {}, "dependencies": ["a_vm.r"]})));
        let before = sandbox.read(STATE);
        sandbox.migration("m", &format!("edit {{\n{edit}\n}}"));
        let ran = sandbox.run("apply -y --migrations fixes --skip dependency-cycle").exits(code);
        ran.says(if edit.contains("stray") { "no field `stray`" } else { "could not load" });
        assert_eq!(sandbox.read(STATE), before);
    }
}

#[test]
fn a_key_that_means_nothing_is_never_written_or_suggested() {
    let sandbox =
        Sandbox::with_state(state_of("a_vm", json!({"status": "tainted", "attributes": {}, "newer": 1})));
    let before = sandbox.contents();
    for flag in ["", "--create"] {
        for (name, message) in [
            ("type", "part of the address"),
            ("module", "part of the address"),
            ("mode", "part of the address"),
            ("provider", "replace-provider"),
            ("staus", "did you mean status?"),
        ] {
            sandbox
                .run(&format!("set a_vm.r (instance).{name} x -y {flag}"))
                .fails(message)
                .never_says("--create");
        }
    }
    sandbox.run("unset a_vm.r status -y").fails("(instance).status");
    assert!(sandbox.contents() == before);
    sandbox.run("unset a_vm.r (instance).newer -y").ok();
}

#[test]
fn a_value_of_a_doubtful_type_is_refused_or_warned_of() {
    let sandbox = machine();
    for value in [r#"{"a":"b"}"#, "[1]", "x", "5"] {
        sandbox.run(&format!("set a_vm.r none {value} -y")).fails("with --json");
    }
    for (edit, warning) in
        [("disk[0].size 1.5", "holds a whole number"), ("tags \"x\" --json", "another type")]
    {
        sandbox.run(&format!("set a_vm.r {edit} --dry-run")).ok().says(warning);
    }
    let schema =
        json!({"resource_schemas": {"a_vm": {"block": {"attributes": {"none": {"type": "string"}}}}}});
    sandbox.write("schema", json!({"provider_schemas": {"hashicorp/a": schema}}).to_string());
    for edit in [
        "none [1] --schema-json schema",
        "disk[0].size 2",
        "motto [1]",
        "none [1] --json",
        "tags.c [1] --create",
    ] {
        assert_eq!(sandbox.run(&format!("set a_vm.r {edit} --dry-run")).ok().stderr, "", "{edit}");
    }
}

#[test]
fn a_file_can_be_taken_exactly() {
    let (sandbox, content) = (machine(), "FAKE-first\r\nsecond\n");
    sandbox.pipe("set a_vm.r motto - -y", content.as_bytes()).ok().says("loses its last line break");
    sandbox.write("file", content);
    sandbox.run("set a_vm.r motto --value-file file -y").ok().never_says("FAKE").never_says("line break");
    assert_eq!(sandbox.attributes()["motto"], content);
    sandbox.pipe("set a_vm.r motto --value-file - --expect-file file -y", b"\nnext\n").ok();
    assert_eq!(sandbox.attributes()["motto"], "\nnext\n");
}

#[test]
fn a_map_may_have_the_keys_of_a_dynamic_value() {
    let value = r#"{"type":"string","value":"x"}"#;
    let wrapped = json!({"value": {"type": "string", "value": "x"}, "type": ["object", {"type": "string", "value": "string"}]});
    for (kind, path, stored) in
        [("a_vm", "tags", serde_json::from_str(value).unwrap()), ("terraform_data", "input", wrapped)]
    {
        let sandbox =
            Sandbox::with_state(state_of(kind, json!({"attributes": {"input": null, "tags": {"a": "b"}}})));
        sandbox.run(&format!("set * {path} {value} --json -y")).ok();
        assert_eq!(sandbox.attributes()[path], stored);
        sandbox.run(&format!("set * {path} {value} --json -y")).ok().says("No changes");
    }
    machine()
        .run(r#"set * tags {"type":["list","string"],"value":[]} --json -y"#)
        .fails("read as a dynamic value");
}

#[test]
fn a_star_in_a_key_that_exists_is_no_glob() {
    let instances = ["*", "a"].map(|key| json!({"index_key": key, "attributes": {"motto": "old"}}));
    let resource = json!({"mode": "managed", "type": "a_vm", "name": "r", "instances": instances});
    let sandbox = Sandbox::with_state(json!({"version": 4, "resources": [resource]}).to_string());
    sandbox.run(r#"set a_vm.r["*"] motto new -y"#).ok().says("Made 1 change");
    assert_eq!(sandbox.attributes()["motto"], "new");
}

#[test]
fn the_saved_removal_of_a_repeated_element_is_made_once() {
    let sandbox = Sandbox::with_state(state_of("a_vm", json!({"attributes": {"list": ["a", "a", "b"]}})));
    sandbox.run("unset a_vm.r list[0] --expect a --dry-run --save-as once").ok();
    sandbox.run("apply -y --migrations migrations").ok();
    assert_eq!(sandbox.attributes()["list"], json!(["a", "b"]));
    sandbox.run("plan --migrations migrations --detailed-exitcode").ok();
}

#[test]
fn the_rest_of_an_unquoted_value_is_not_repeated() {
    for rest in ["two FAKE --sensitive", "two --FAKE", "two -Fake", "new --expect two FAKE"] {
        machine()
            .run(&format!("set a_vm.r motto {rest}"))
            .fails("in quotes")
            .never_says("FAKE")
            .never_says("-F");
    }
    machine().run("set a_vm.r motto x --sensitiv").fails("--sensitive");
}

#[test]
fn an_interrupt_keeps_what_was_typed_in_the_editor() {
    let mut sandbox = machine();
    sandbox.write("temp/.keep", "");
    sandbox.set("TMPDIR", sandbox.path("temp").display());
    sandbox.script("editor", r#"sed -i.old 's/"none": null/"none": "typed"/' "$1"; kill -INT $RUN; while kill -0 $RUN 2>&-; do sleep 0.05; done"#);
    let ran = sandbox
        .shell("RUN=$$ EDITOR='exec 2>&- >&-; ./editor' exec tfstate-fix edit a_vm.r -y")
        .fails("Nothing was written");
    assert!(std::fs::read_to_string(ran.stderr.lines().last().unwrap().trim()).unwrap().contains("typed"));
}
