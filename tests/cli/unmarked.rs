//! Secrets that the state does not mark, and values that only look like ones.

use serde_json::{Value, json};

use crate::support::*;

/// A state of this writer, with one entry for each address and its attributes.
fn state(version: &str, registry: &str, entries: &[(&str, Value)]) -> String {
    let resource = |(address, attributes): &(&str, Value)| {
        let (mode, address) =
            address.strip_prefix("data.").map_or(("managed", *address), |rest| ("data", rest));
        let (address, key) =
            address.split_once('#').map_or((address, None), |(address, key)| (address, Some(key)));
        let (kind, name) = address.split_once('.').unwrap();
        json!({
            "mode": mode, "type": kind, "name": name, "provider": format!("provider[\"{registry}/x/y\"]"),
            "instances": [{"index_key": key, "attributes": attributes, "sensitive_attributes": []}],
        })
    };
    let resources = Value::from_iter(entries.iter().map(resource));
    json!({"version": 4, "terraform_version": version, "serial": 1, "lineage": "l", "resources": resources})
        .to_string()
}

const TERRAFORM: &str = "registry.terraform.io";
const OPENTOFU: &str = "registry.opentofu.org";

fn old_state(entries: &[(&str, Value)]) -> Sandbox {
    Sandbox::with_state(state("1.5.7", TERRAFORM, entries))
}

#[test]
fn texts_are_hidden_unless_a_schema_or_the_writer_can_tell() {
    let attributes = json!({"id": "i-1", "group_ids": ["g-1"], "port": 80, "motto": "planted"});
    for (version, registry, address, is_shown) in [
        ("1.5.7", TERRAFORM, "acme_vm.r", false),
        ("1.8.0", TERRAFORM, "acme_vm.r", true),
        ("1.8.0", TERRAFORM, "data.acme_vm.r", true),
        ("1.11.5", OPENTOFU, "acme_vm.r", true),
        ("1.11.5", OPENTOFU, "data.acme_vm.r", false),
        ("0.12.31", TERRAFORM, "aws_instance.r", true),
    ] {
        let sandbox = Sandbox::with_state(state(version, registry, &[(address, attributes.clone())]));
        let shown = sandbox.run(&format!("show {address}")).ok().says("i-1").says("g-1").says("80");
        assert_eq!(shown.stdout.contains("planted"), is_shown, "{version} {address}");
        assert_eq!(shown.stderr.contains("nothing tells which texts of acme_vm are secret"), !is_shown);
        sandbox.run(&format!("show {address} motto --reveal")).ok().says("planted");
    }
    let sandbox = old_state(&[("acme_vm.r", attributes.clone())]);
    let types =
        json!({"resource_schemas": {"acme_vm": {"block": {"attributes": {"motto": {"type": "string"}}}}}});
    sandbox.write("schema.json", json!({"provider_schemas": {"x/y": types}}).to_string());
    sandbox.write("other", sandbox.read(STATE).replace("planted", "changed"));
    for command in
        ["show acme_vm.r", "list --select motto", "diff other .", "set acme_vm.r motto x --dry-run"]
    {
        sandbox.run(command).ok().never_says("planted").says("(value hidden)").says("--schema-json");
        sandbox.run(&format!("{command} --schema-json schema.json")).ok().says("planted");
    }
    // `state pull` stamps its own version, and adds no mark.
    let restamped = [("acme_vm.r", attributes), ("aws_db_instance.r", json!({"password": "p4ss"}))];
    Sandbox::with_state(state("1.15.5", TERRAFORM, &restamped))
        .run("show acme_vm.r")
        .ok()
        .never_says("planted");
}

#[test]
fn a_hidden_text_goes_through_the_editor_unchanged_and_is_no_secret_to_a_saved_plan() {
    let mut sandbox =
        old_state(&[("acme_vm.r", json!({"port": 80, "motto": "planted", "list": ["a", "b"]}))]);
    sandbox.set("EDITOR", "sed -i s/80/81/");
    sandbox.run("edit acme_vm.r -y").ok().never_says("planted");
    assert_eq!(sandbox.attributes(), json!({"port": 81, "motto": "planted", "list": ["a", "b"]}));
    sandbox.set("EDITOR", "sed -i s/motto/slogan/");
    sandbox.run("edit acme_vm.r -y").fails("has (value hidden) in it");
    sandbox.run("set acme_vm.r motto new --out plan.json").ok();
    sandbox.run("apply --plan plan.json -y").ok();
    assert_eq!(sandbox.attributes()["motto"], "new");
}

#[test]
fn a_document_shows_all_but_its_secrets() {
    let containers = |image: &str, name: &str, value: &str| {
        json!([{"image": image, "environment": [{"name": name, "value": value}]}]).to_string()
    };
    let entry = |text: String| [("aws_ecs_task_definition.r", json!({"container_definitions": text}))];
    let sandbox = old_state(&entry(containers("app:1", "DB_PASSWORD", "planted-1")));
    sandbox.run("show aws_ecs_task_definition.r").ok().says("app:1").never_says("planted");
    sandbox.run("show aws_ecs_task_definition.r container_definitions").fails("holds one");
    for (new, is_compared) in [
        (containers("app:2", "DB_PASSWORD", "planted-2"), true),
        (containers("app:1", "DB_PASSWORD", "planted-2"), false),
        (containers("app:2", "RENAMED", "planted-1"), false),
    ] {
        sandbox.write("new.json", &new);
        sandbox.write("new", state("1.5.7", TERRAFORM, &entry(new)));
        let set = "set aws_ecs_task_definition.r container_definitions --value-file new.json --dry-run";
        for command in
            ["diff new . --format json", "diff . new --format json", &format!("{set} --format json")]
        {
            let ran = sandbox.run(command).ok().never_says("planted").says("(sensitive value)");
            assert_eq!(ran.stdout.contains("app:2"), is_compared, "{command}: {}", ran.stdout);
        }
        sandbox.run(&format!("{set} --sensitive")).ok().never_says("app:");
    }
}

#[test]
fn only_what_is_surely_secret_is_traced_and_only_a_credential_masks_an_address() {
    let sandbox = old_state(&[
        ("random_id.suffix", json!({"byte_length": 4, "hex": "06b4b5e2"})),
        ("aws_s3_object.page#index.html", json!({"id": "site-06b4b5e2/index.html", "key": "index.html"})),
        ("data.aws_ssm_parameter.env", json!({"id": "/env", "type": "String", "value": "production"})),
        ("aws_ssm_parameter.db", json!({"id": "/db", "type": "SecureString", "value": "plantedword"})),
        (
            "aws_instance.web#production",
            json!({"id": "production-optional", "metadata_options": [{"http_tokens": "optional"}]}),
        ),
        ("null_resource.login#plantedword", json!({"id": "as plantedword"})),
    ]);
    let listed = sandbox.run("list --select id").ok().never_says("planted");
    listed
        .says("page[\"index.html\"] site-06b4b5e2/index.html")
        .says("web[\"production\"] production-optional");

    let with_outputs = |number: u8| {
        let mut state = sandbox.json(STATE);
        let output = |value: String, is_sensitive| json!({"value": value, "type": "string", "sensitive": is_sensitive});
        state["outputs"] = json!({
            "vpc_id": output(format!("vpc-{number}"), false), "marked": output(format!("planted-{number}"), number == 1),
            "copy": output(format!("{number} plantedword"), false),
        });
        sandbox.write(&number.to_string(), state.to_string());
    };
    _ = [1, 2].map(with_outputs);
    for command in ["diff 1 2", "diff 2 1"] {
        sandbox.run(command).ok().says("vpc-1").says("vpc-2").never_says("planted");
    }
}

#[test]
fn secrets_that_no_schema_marks_are_told_by_their_names_and_their_shapes() {
    use base64::Engine;
    let base64 = |text: &str| base64::engine::general_purpose::STANDARD.encode(text);
    let variables = json!({
        "PGPASS": "planted1", "HOOK": "https://hooks.slack.com/services/T/B/planted2", "PAY": "sk_live_planted3",
        "app.yaml": "db:\n  password: planted4\n", "redis.conf": "requirepass planted5", "a.xml": "<password>planted6</password>",
        "start": "docker login -u ci -p planted7", "login": "machine h login u password planted8",
        "encoded": base64("#cloud-config\npassword: planted9"),
    });
    let secret = json!({"value": {"kind": "Secret", "data": {"tls": "planted10"}}, "type": ["object", {"kind": "string", "data": ["map", "string"]}]});
    let entries = [
        ("aws_lambda_function.r", json!({"environment": [{"variables": variables}]})),
        ("azurerm_container_app.r", json!({"template": [{"args": ["--password", "planted11"]}]})),
        ("kubernetes_manifest.r", json!({"manifest": secret})),
        (
            "data.terraform_remote_state.r",
            json!({"outputs": {"value": {"admin": "planted12"}, "type": ["map", "string"]}}),
        ),
    ];
    let sandbox = Sandbox::with_state(state("1.15.5", TERRAFORM, &entries));
    for (address, _) in entries {
        sandbox
            .run(&format!("show {address}"))
            .ok()
            .never_says("planted")
            .never_says(&base64("#cloud-c")[..8]);
    }
}

#[test]
fn a_secret_in_a_reason_stays_out_of_the_journal() {
    let (sandbox, token) = (crate::encrypted::sample("encrypted-1"), format!("ghp_{}", "madeup00"));
    sandbox.run(&format!("untaint terraform_data.db -y --reason was:{SECRET}")).ok();
    sandbox.run(&format!("taint terraform_data.db -y --reason {token}")).ok();
    sandbox.run("rm terraform_data.web -y --output copy").ok();
    sandbox.run(&format!("restore --from copy -y --reason {token}")).fails("--reason").never_says(&token);
    assert_eq!([SECRET, &token].map(|secret| sandbox.files_holding(secret)), [[""; 0]; 2]);
}
