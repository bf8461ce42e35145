//! Input past a stated limit is refused within little memory, and a closed pipe is quiet.

use serde_json::json;

use crate::support::states::state_text;
use crate::support::*;

fn capped(sandbox: &Sandbox, megabytes: usize, arguments: &str) -> Ran {
    sandbox.shell(&format!("ulimit -d {}; tfstate-fix {arguments}", megabytes << 10))
}

#[test]
fn a_file_past_its_limit_is_not_read() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write("fixes/large.hcl", "");
    std::fs::File::create(sandbox.path("fixes/large.hcl")).unwrap().set_len(2 << 30).unwrap();
    for (arguments, limit) in [
        ("plan fixes/large.hcl", 1024),
        ("plan --plan-json fixes/large.hcl", 256),
        ("plan --schema-json fixes/large.hcl", 128),
        ("apply --plan fixes/large.hcl", 128),
        ("plan --migrations fixes", 4),
        ("plan --var-file /dev/zero", 4),
        ("set a_b.r a - < /dev/zero", 4),
    ] {
        capped(&sandbox, 100, arguments).fails(&format!("larger than the limit of {limit} MiB"));
    }
    capped(&sandbox, 100, "plan - < /dev/zero").fails("memory");
}

#[test]
fn too_many_objects_and_too_large_an_instance_are_refused() {
    let many = state_of("a_b", json!("MANY"))
        .replace("\"MANY\"", &["{}"; 1000].join(",").replace("{}", &["{}"; 3000].join(",")));
    capped(&Sandbox::with_state(many), 200, "plan")
        .fails("more resources and instances than the limit of 1000000");
    let large = state_of("azurerm_kubernetes_cluster", json!({"attributes": {"a": "LONG"}}));
    capped(&Sandbox::with_state(large.replace("LONG", &"x".repeat(65 << 20))), 200, "plan")
        .fails("larger than the limit of 64 MiB");
}

#[test]
fn an_instance_is_edited_up_to_its_limit_of_values_and_refused_beyond() {
    let with_list = |item: &str, count| {
        let state = state_of("a_b", json!({"attributes": {"a": 1, "list": ["MANY"]}}));
        Sandbox::with_state(state.replace("\"MANY\"", &vec![item; count].join(",")))
    };
    capped(&with_list("0", 3_000_000), 100, "set a_b.r a 2 -y").fails("more values than the limit of 500000");
    capped(&with_list("{\"k\":0}", 249_990), 2000, "set a_b.r a 2 -y").ok();
}

#[test]
fn a_very_long_text_is_edited_without_being_shown() {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": "x y ".repeat(300_000)}})));
    capped(&sandbox, 200, "set a_b.r a z -y").ok().says("Made 1 change").never_says("x y");
}

#[test]
fn an_expression_that_grows_without_end_is_refused() {
    for doubled in ["\"${X}${X}\"", "[X, X]", "X == X", "replace_text(X, \"\", X)", "join(X, split(\"\", X))"]
    {
        let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": "some text"}})));
        let local = |number: usize| {
            format!("l{} = {}\n", number + 1, doubled.replace('X', &format!("local.l{number}")))
        };
        let locals = String::from_iter((0..60).map(local));
        sandbox.migration(
            "m",
            &format!("locals {{\nl0 = it\n{locals}}}\nedit {{\nat = a\nset = try(local.l60, 1)\n}}"),
        );
        capped(&sandbox, 2000, "plan --migrations fixes")
            .fails("the limit of 512 MiB for all that it computes");
    }
}

#[test]
fn a_long_chain_of_locals_is_refused() {
    for (length, limit) in [(999, "the limit of 300 levels"), (20_000, "the limit of 1000")] {
        let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": 1}})));
        let locals =
            String::from_iter((0..length).map(|number| format!("l{} = abs(local.l{number})\n", number + 1)));
        sandbox.migration(
            "m",
            &format!("locals {{\nl0 = it\n{locals}}}\nedit {{\nat = a\nset = local.l{length}\n}}"),
        );
        sandbox.run("plan --migrations fixes").fails(limit);
    }
}

#[test]
fn deep_nesting_is_refused_where_it_is_read() {
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let state = |kind, instance| Sandbox::with_state(state_of(kind, instance).replace("\"DEEP\"", &deep));
    capped(&state("azurerm_kubernetes_cluster", json!({"attributes": {"a": "DEEP"}})), 100, "plan")
        .fails("nesting deeper than 128 levels");
    capped(&state("a_b", json!({"identity": "DEEP"})), 100, "plan").fails("nesting deeper than 128 levels");
    capped(&state("a_b", json!({"attributes": {"a": "DEEP"}})), 100, "plan").ok();
    let flat = json!({"attributes_flat": {"a.".repeat(100_000) + "b": "c"}});
    capped(&state("azurerm_kubernetes_cluster", flat), 100, "plan").ok().says("No findings");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = Sandbox::demo();
    for arguments in [
        "plan",
        "plan --format json",
        "migrations list",
        "migrations test",
        "completions bash",
        "man",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(sandbox.command(arguments).stdout(writer)).ok().stderr, "", "{arguments}");
    }
}

#[test]
fn states_that_are_too_large_together_are_refused() {
    let sandbox = Sandbox::with_addresses("t.a");
    std::fs::File::create(sandbox.path("large")).unwrap().set_len(128 << 20).unwrap();
    capped(&sandbox, 300, "mv -y t.a t.a --to-state large")
        .fails("together: it is larger than the limit of 128 MiB");
}

#[test]
fn a_state_that_can_be_patched_may_be_too_large_to_merge() {
    let sandbox = Sandbox::with_state(state_text(2, "L", "t.a=A t.b=B"));
    sandbox.run("rm t.a -y").ok();
    let later = sandbox.read(STATE).replace("\"B\"", "\"C\"") + &" ".repeat(128 << 20);
    sandbox.write(STATE, &later);
    capped(&sandbox, 600, "undo -y")
        .fails("cannot be merged with a copy: it is larger than the limit of 128 MiB");
    assert!(sandbox.read(STATE) == later);
}

#[test]
fn a_write_with_too_many_changes_or_too_much_new_text_is_refused() {
    let instances = (0..=100_000).map(|key| format!(r#"{{"index_key":{key},"attributes":{{}}}}"#));
    let many = state_of("a_b", json!("MANY")).replace("\"MANY\"", &Vec::from_iter(instances).join(","));
    let long =
        state_text(2, "L", "t.a=LONG t.b=B").replace("\"LONG\"", &format!("\"A\"{}", " ".repeat(65 << 20)));
    for (state, arguments, message) in [
        (many, "rm a_b.r -y", "more changes in one state than the limit of 100000"),
        (long, "mv t.a t.c -y", "a part at a time: it is larger than the limit of 64 MiB"),
    ] {
        let sandbox = Sandbox::with_state(&state);
        capped(&sandbox, 600, arguments).fails(message);
        assert!(sandbox.read(STATE) == state);
    }
}

/// A JSON list of this many values, in the form that takes the most memory.
fn costly(values: usize) -> String {
    format!("[{}0]", r#"{"":{"":{"":{"":0}}}},"#.repeat(values / 5))
}

#[test]
fn an_input_with_too_many_values_is_refused_before_it_is_decoded() {
    let many = || costly(2_100_000);
    let hcl = || format!("x = [{}]\n", "0,".repeat(1_100_000));
    let block = |inside: String| format!("migration \"state\" \"m\" {{\n{inside}}}\n");
    for (file, text, arguments, message) in [
        (
            "f",
            format!(r#"{{"resource_changes":[{{"address":"a_b.r","change":{{"after":{}}}}}]}}"#, many()),
            "adopt a_b.r --plan-json f",
            "values than the limit of 250000",
        ),
        (
            "f",
            format!(
                r#"{{"provider_schemas":{{"a/b":{{"resource_schemas":{{"a_b":{{"block":{}}}}}}}}}}}"#,
                many()
            ),
            "plan --schema-json f",
            "values than the limit of 500000",
        ),
        (
            "f",
            format!(r#"{{"kind":"tfstate-fix plan","format_version":1,"variables":{{"a":{}}}}}"#, many()),
            "apply --plan f",
            "values than the limit of 2000000",
        ),
        ("f", costly(600_000), "set a_b.r a --json --value-file f", "values than the limit of 500000"),
        ("f", "a\n".repeat(100_001), "plan --states-from f", "more states than the limit of 100000"),
        ("f", hcl(), "plan --var-file f", "words and signs than the limit of 2000000"),
        ("f", block(hcl()), "run f", "words and signs than the limit of 2000000"),
        ("fixes/f.hcl", block(hcl()), "plan --migrations fixes", "words and signs than the limit of 1000000"),
        ("f.tf", hcl() + "# backend", "plan", "words and signs than the limit of 2000000"),
    ] {
        let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"a": 1}})));
        sandbox.write(file, text);
        capped(&sandbox, 150, arguments).fails(message);
    }
}

#[test]
fn values_that_a_plan_repeats_take_memory_once() {
    let change = format!(r#"{{"actions":["no-op"],"before":{0},"after":{0}}}"#, costly(20_000));
    let changes = (0..50).map(|number| format!(r#"{{"address":"t.a[{number}]","change":{change}}}"#));
    let sandbox =
        Sandbox::with_addresses(&Vec::from_iter((0..50).map(|number| format!("t.a[{number}]"))).join(" "));
    sandbox.write("plan.json", format!(r#"{{"resource_changes":[{}]}}"#, Vec::from_iter(changes).join(",")));
    capped(&sandbox, 150, "plan --plan-json plan.json").ok();
}

#[test]
fn a_large_file_of_the_configuration_is_read_or_is_an_error() {
    let renamed = "resource \"kubernetes_namespace_v1\" \"r\" {}\n";
    let state = state_of("kubernetes_namespace", json!({"attributes": {"id": "a"}}));
    for (folder, module) in [(".", ""), ("child", "\"module\": \"module.m\", ")] {
        let sandbox = Sandbox::with_state(state.replace("\"mode\"", &format!("{module}\"mode\"")));
        sandbox.write("call.tf", "module \"m\" { source = \"./child\" }\n");
        let file = format!("{folder}/main.tf");
        sandbox.write(&file, format!("{renamed}# {}\n", "x".repeat(5 << 20)));
        sandbox.run("plan").ok().says("kubernetes-v1-types");
        sandbox.write(&file, format!("{renamed}locals {{\nx = [{}]\n}}\n", "0,".repeat(1_100_000)));
        capped(&sandbox, 150, "plan").fails("main.tf, the configuration has more words and signs");
        std::fs::File::create(sandbox.path(&file)).unwrap().set_len(65 << 20).unwrap();
        capped(&sandbox, 150, "plan").fails("main.tf: it is larger than the limit of 64 MiB");
    }
}

#[test]
fn a_journal_entry_with_too_many_values_is_named() {
    let sandbox = Sandbox::with_addresses("t.a");
    sandbox.run("rm -y t.a").ok();
    let is_entry = |name: &String| sandbox.read(name).contains("\"patches\"");
    let entry = sandbox.files_ending(".json").into_iter().find(is_entry).unwrap();
    sandbox
        .write(&entry, sandbox.read(&entry).replacen('{', &format!("{{\"later\":{},", costly(2_100_000)), 1));
    capped(&sandbox, 150, "history").says("more values than the limit of 2000000");
}
