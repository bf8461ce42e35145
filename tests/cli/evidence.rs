//! The configuration, plan JSON and the provider schema as evidence.

use serde_json::{Value, json};

use crate::support::*;

const GKE: &str = "migrations/gke-leftover-exclusions/google3.51.0/broken.tfstate";
const RESOURCE: &str = "resource \"google_container_cluster\" \"gke_master\"";

fn policy(inside: &str) -> String {
    format!("\n{RESOURCE} {{\n  maintenance_policy {{\n{inside}\n  }}\n}}\n")
}

fn exclusions(names: &[&str]) -> String {
    policy(
        &names
            .iter()
            .map(|name| format!("maintenance_exclusion {{ exclusion_name = {name} }}\n"))
            .collect::<String>(),
    )
}

/// Each verdict, with the exclusions that it is about.
fn judged(sandbox: &Sandbox, flags: &str) -> String {
    let report = sandbox.run(&format!("plan --format json {flags}")).ok().json();
    let summary = |finding: &Value| {
        let names = finding["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["before"]["exclusion_name"].as_str().unwrap());
        format!("{} {}", finding["verdict"].as_str().unwrap(), names.collect::<Vec<_>>().join(" "))
    };
    report["states"][0]["findings"].as_array().unwrap().iter().map(summary).collect::<Vec<_>>().join("; ")
}

fn plan_for(state: &Value, address: &str, after: Value) -> String {
    let before = &state["resources"][0]["instances"][0]["attributes"];
    let change = json!({"actions": ["update"], "before": before, "after": after});
    json!({"planned_values": {}, "resource_changes": [{"address": address, "mode": "managed", "change": change}]}).to_string()
}

#[test]
fn the_configuration_says_yes_no_or_unknown() {
    let (all, unknown) = ("confirmed part1 part2 part3", "suspected part1 part2 part3");
    let in_json = json!({"resource": {"google_container_cluster": {"gke_master": {
        "maintenance_policy": {"maintenance_exclusion": [{"exclusion_name": "part2"}]},
    }}}});
    let dynamic = "dynamic \"maintenance_exclusion\" {\nfor_each = var.all\ncontent { exclusion_name = maintenance_exclusion.key }\n}";
    for (files, expected) in [
        (vec![("main.tf", fixture("providers/gke-without-exclusions.tf"))], all),
        (vec![("main.tf", format!("\u{feff}{}", policy("").replace('\n', "\r\n")))], all),
        (vec![("main.tf", fixture("providers/gke-with-exclusions.tf"))], ""),
        (vec![("main.tf", exclusions(&["\"part1\""]))], "confirmed part2 part3"),
        (vec![("main.tf", exclusions(&["\"part1\"", "var.other"]))], "suspected part2 part3"),
        (vec![("main.tf", policy(dynamic))], unknown),
        (vec![("main.tf.json", in_json.to_string())], "confirmed part1 part3"),
        (vec![("main.tf", policy("")), ("main.tofu", exclusions(&["\"part3\""]))], "confirmed part1 part2"),
        (vec![("main.tf", exclusions(&["\"part1\""])), ("a_override.tf", policy(""))], all),
        (
            vec![
                ("main.tf", policy("")),
                ("override.tf", format!("{RESOURCE} {{\nlifecycle {{ ignore_changes = all }}\n}}")),
            ],
            "",
        ),
        (vec![("main.tf", policy("")), ("override.tf", "resource {{".into())], unknown),
        (vec![("main.tf", policy("")), ("other.tf", "a = [,".into())], all),
        (vec![("main.tf", format!("{RESOURCE} {{ a = 1, b = 2 }}"))], unknown),
        (vec![("main.tf", "# It is gone.\n".into())], unknown),
    ] {
        let sandbox = Sandbox::with_fixture(GKE);
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        assert_eq!(judged(&sandbox, ""), expected, "{files:?}");
    }
}

#[test]
fn local_and_installed_modules_are_followed_to_the_line() {
    let mut state: Value = serde_json::from_str(&fixture(GKE)).unwrap();
    state["resources"][0]["module"] = "module.outer[\"a.b\"].module.inner".into();
    let sandbox = Sandbox::with_state(state.to_string());
    sandbox.write("main.tf", "module \"outer\" { source = \"./outer\" }");
    sandbox
        .write("outer/main.tf", "module \"inner\" {\nsource = \"team/gke/google\"\nversion = \"~> 2.0\"\n}");
    sandbox.run("plan").ok().says("module inner is not installed");
    sandbox.write(".terraform/modules/x/cluster.tf", policy(""));
    for (version, verdict) in [("1.0.0", "suspected"), ("2.1.0", "confirmed")] {
        let source = "registry.terraform.io/team/gke/google";
        let entry = json!({"Key": "outer.inner", "Source": source, "Version": version, "Dir": ".terraform/modules/x"});
        sandbox.write(".terraform/modules/modules.json", json!({"Modules": [entry]}).to_string());
        assert_eq!(judged(&sandbox, ""), format!("{verdict} part1 part2 part3"));
    }
    for format in ["text", "markdown"] {
        sandbox.run(&format!("plan --format {format}")).ok().says(".terraform/modules/x/cluster.tf:2");
    }
}

#[test]
fn a_state_file_takes_its_configuration_from_the_flag_also_in_a_saved_plan() {
    let sandbox = Sandbox::with_fixture(GKE);
    sandbox.write("code/main.tf", exclusions(&["\"part1\""]));
    assert_eq!(judged(&sandbox, STATE), "suspected part1 part2 part3");
    sandbox.run("plan --config-dir nowhere").fails("nowhere");
    sandbox.run("plan --config-dir .").fails("has no .tf");
    sandbox.run("plan terraform.tfstate --config-dir code --out saved").ok();
    sandbox.write("code/main.tf", exclusions(&["\"part1\"", "\"part2\""]));
    sandbox.run("apply -y --plan saved").fails("no longer makes the reviewed change");
    sandbox.write("code/main.tf", exclusions(&["\"part1\""]));
    sandbox.run("apply -y --plan saved").ok();
    assert!(sandbox.read(STATE).contains("part1") && !sandbox.read(STATE).contains("part2"));
}

#[test]
fn a_plan_decides_and_must_be_of_this_state() {
    let (sandbox, address) = (Sandbox::with_fixture(GKE), "google_container_cluster.gke_master");
    let after = json!({"maintenance_policy": [{"maintenance_exclusion": [{"exclusion_name": "part3"}]}]});
    let plan = plan_for(&sandbox.json(STATE), address, after);
    sandbox.write("plan.json", &plan);
    assert_eq!(judged(&sandbox, "--plan-json plan.json"), "confirmed part1 part2");
    for (text, message) in [
        (plan.replace("clusters/main", "clusters/other"), "has another id"),
        (
            plan.replace("gke_master", "other"),
            "it has google_container_cluster.other, and the state does not",
        ),
        (fixture(GKE), "not a plan"),
        ("{\"@level\":\"info\"}\n{\"@level\":\"info\"}".into(), "the log of `terraform plan -json`"),
        ("PK\x03\x04".into(), "convert it"),
        (plan[..50].into(), "line 1"),
    ] {
        sandbox.write("plan.json", text);
        sandbox.run("apply -y --plan-json plan.json").fails(message);
    }
    assert_eq!(sandbox.read(STATE), fixture(GKE));
}

#[test]
fn the_schema_masks_and_refuses_the_wrong_type() {
    let sandbox =
        Sandbox::with_state(state_of("a_b", json!({"attributes": {"motto": "FAKE-old", "size": 1}})));
    let attributes = json!({"motto": {"type": "string", "sensitive": true}, "size": {"type": "number"}});
    let provider = json!({"resource_schemas": {"a_b": {"version": 0, "block": {"attributes": attributes}}}});
    sandbox.write(
        "schema.json",
        json!({"provider_schemas": {"registry.terraform.io/hashicorp/a": provider}}).to_string(),
    );
    sandbox.migration("m", "edit {\nat = motto\nset = \"FAKE-new\"\n}");
    sandbox.run("plan --migrations fixes").ok().says("FAKE-old");
    sandbox
        .run("plan --migrations fixes --schema-json schema.json")
        .ok()
        .says("(sensitive value)")
        .never_says("FAKE");
    sandbox.migration("m", "edit {\nat = size\nset = \"large\"\n}");
    sandbox
        .run("apply -y --migrations fixes --only m --schema-json schema.json")
        .fails("at size, the provider's schema has a number");
    sandbox.run("plan --schema-json terraform.tfstate").fails("no `provider_schemas`");
}

#[test]
fn what_terraform_might_read_differently_is_never_confirmed() {
    let cluster = |body: &str| format!("resource \"google_container_cluster\" \"c\" {{\n{body}\n}}\n");
    let exclusion = json!({"exclusion_name": "old", "end_time": "2021-01-01T00:00:00Z"});
    let state = state_of(
        "google_container_cluster",
        json!({"attributes": {"maintenance_policy": [{"maintenance_exclusion": [exclusion]}]}}),
    );
    let repeated = r#"{"resource": {"google_container_cluster": {"c": {"maintenance_policy":
        {"maintenance_exclusion": {"exclusion_name": "old"}, "maintenance_exclusion": {"exclusion_name": "new"}}}}}}"#;
    for (file, text, expected) in [
        ("main.tf", cluster(""), &["gke-leftover-exclusions confirmed"][..]),
        ("main.tofu", cluster(""), &["gke-leftover-exclusions suspected"]),
        ("main.tf.json", repeated.into(), &["gke-leftover-exclusions suspected"]),
        ("main.tf", cluster("lifecycle { ignore_changes = [maintenance_policy[ 0 ]] }"), &[]),
    ] {
        let sandbox = Sandbox::with_state(state.replace("\"r\"", "\"c\""));
        sandbox.write(
            ".terraform.lock.hcl",
            "provider \"registry.terraform.io/hashicorp/google\" { version = \"3.51.0\" }",
        );
        sandbox.write(file, text);
        assert_eq!(sandbox.run("plan --format json").ok().findings(), expected, "{file}");
    }
}

#[test]
fn a_configuration_that_cannot_tell_leaves_a_start_date_suspected() {
    let sandbox = Sandbox::demo();
    sandbox.write("main.tf", "resource {{{");
    assert_eq!(
        sandbox.run("plan --format json --only aks-stale-start-date").ok().findings(),
        ["aks-stale-start-date suspected"]
    );
}

#[test]
fn each_instance_of_a_resource_or_a_module_gets_its_own_each_value() {
    let expected = [
        ("", "r", "x", "one"),
        ("", "r", "y", "two"),
        ("", "s", "x", "other"),
        ("module.m[\"x\"]", "r", "x", "one in x"),
        ("module.m[\"y\"]", "r", "x", "two in y"),
        ("module.m[\"y\"].module.n[1]", "r", "x", "two in y, 1"),
    ];
    let (mut resources, mut changes) = (Vec::<Value>::new(), Vec::new());
    for (module, name, key, _) in expected {
        let instance = json!({"index_key": key, "attributes": {"note": "old"}});
        match resources.last_mut().filter(|last| last["module"] == module && last["name"] == name) {
            Some(last) => last["instances"].as_array_mut().unwrap().push(instance),
            None => resources.push(json!({"module": module, "mode": "managed", "type": "a_b", "name": name, "provider": "provider.a", "instances": [instance]})),
        }
        let address = format!("{module}.a_b.{name}[\"{key}\"]");
        let change = json!({"actions": ["no-op"], "before": {"note": "old"}, "after": {"note": "old"}});
        changes.push(json!({"address": address.trim_start_matches('.'), "change": change}));
    }
    let sandbox = Sandbox::with_state(json!({"version": 4, "serial": 1, "resources": resources}).to_string());
    let plan =
        json!({"variables": {"notes": {"value": {"x": "one", "y": "two"}}}, "resource_changes": changes});
    sandbox.write("plan.json", plan.to_string());
    let resource = |name: &str, for_each: &str| {
        format!("resource \"a_b\" \"{name}\" {{\nfor_each = {for_each}\nnote = each.value\n}}\n")
    };
    let call = |name: &str, arguments: &str| {
        format!("module \"{name}\" {{\nsource = \"./{name}\"\n{arguments}\n}}\n")
    };
    let module = format!("variable \"note\" {{}}\n{}", resource("r", "{ x = var.note }"));
    let root = [
        "variable \"notes\" {}\nlocals { notes = var.notes }\n".into(),
        resource("r", "local.notes"),
        resource("s", "{ x = \"other\" }"),
        call("m", "for_each = var.notes\nnote = \"${var.notes[each.key]} in ${each.key}\""),
    ];
    sandbox.write("main.tf", root.concat());
    sandbox
        .write("m/main.tf", module.clone() + &call("n", "count = 2\nnote = \"${var.note}, ${count.index}\""));
    sandbox.write("m/n/main.tf", module);
    sandbox.migration("m", "edit {\nat = note\nset = config.note\n}");

    sandbox.run("apply -y --migrations fixes --plan-json plan.json").ok();
    let state = sandbox.json(STATE);
    let instances =
        state["resources"].as_array().unwrap().iter().flat_map(|each| each["instances"].as_array().unwrap());
    let notes = Vec::from_iter(instances.map(|instance| instance["attributes"]["note"].as_str().unwrap()));
    assert_eq!(notes, expected.map(|(.., note)| note));
}
