//! The forecast beside real plans, for real versions of providers, up and down.
//!
//! Each state has entries for the types of one version, after the schema that Terraform prints for it, and seeded faults.
//! Terraform then plans with the other version: once with all entries that the forecast passed, which must work, and once
//! with its findings, of which it must get past none.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::azure_mock::Azure;
use crate::support::*;
use crate::tools::{TERRAFORM, write_mirror};
use crate::workdir::Workdir;

/// How many of the types that both versions have alike get an entry.
const SAMPLE: usize = 60;

fn value_of(kind: &Value, random: &mut fastrand::Rng) -> Value {
    match (kind.as_str(), kind[0].as_str()) {
        (Some("string"), _) => "text".into(),
        (Some("number"), _) => random.u8(..).into(),
        (Some("bool"), _) => random.bool().into(),
        (_, Some("list" | "set")) => json!([value_of(&kind[1], random)]),
        (_, Some("map")) => json!({"key": value_of(&kind[1], random)}),
        (_, Some("object")) => {
            kind[1].as_object().unwrap().iter().map(|(name, kind)| (name, value_of(kind, random))).collect()
        }
        _ => Value::Null,
    }
}

/// Attributes that fit a block of a schema.
fn attributes_of(block: &Value, depth: usize, random: &mut fastrand::Rng) -> Value {
    let mut attributes = json!({});
    for (name, attribute) in block["attributes"].as_object().into_iter().flatten() {
        let is_set = attribute["write_only"] != true && (name == "id" || random.bool());
        attributes[name] = if is_set { value_of(&attribute["type"], random) } else { Value::Null };
    }
    for (name, nested) in block["block_types"].as_object().into_iter().flatten() {
        attributes[name] = match nested["nesting_mode"].as_str().unwrap() {
            "list" | "set" if depth < 2 && random.bool() => {
                json!([attributes_of(&nested["block"], depth + 1, random)])
            }
            "list" | "set" => json!([]),
            _ => Value::Null,
        };
    }
    attributes
}

/// The resources of a state as the version with the schema `own` would write them. Every tenth has a value of a wrong type.
fn resources(name: &str, own: &Value, other: &Value) -> Vec<Value> {
    let (mut random, types) = (fastrand::Rng::with_seed(7), own["resource_schemas"].as_object().unwrap());
    let versions = |schema: &Value, kind: &str| {
        ["resource_schemas", "resource_identity_schemas"].map(|part| schema[part][kind]["version"].clone())
    };
    let (differing, alike): (Vec<_>, Vec<_>) =
        types.keys().partition(|kind| versions(own, kind) != versions(other, kind));
    let mut chosen =
        [random.choose_multiple(differing, 2 * SAMPLE), random.choose_multiple(alike, SAMPLE)].concat();
    // A small provider gets several entries of each type.
    chosen = chosen.repeat((30 / chosen.len()).max(1));
    let resource = |(number, kind): (usize, &String)| {
        let mut instance = json!({"schema_version": types[kind]["version"], "attributes": attributes_of(&types[kind]["block"], 0, &mut random)});
        if number % 10 == 3 && instance["attributes"]["id"].is_string() {
            instance["attributes"]["id"] = json!({"wrong": ["type"]});
        }
        if let identity @ Value::Object(_) = &own["resource_identity_schemas"][kind] {
            instance["identity_schema_version"] = identity["version"].clone();
            let members = identity["attributes"].as_object().unwrap();
            instance["identity"] =
                members.iter().map(|(name, member)| (name, value_of(&member["type"], &mut random))).collect();
        }
        let provider = format!("provider[\"registry.terraform.io/hashicorp/{name}\"]");
        json!({"mode": "managed", "type": kind, "name": format!("r{number}"), "provider": provider, "instances": [instance]})
    };
    chosen.into_iter().enumerate().map(resource).collect()
}

fn address(resource: &Value) -> String {
    format!("{}.{}", resource["type"].as_str().unwrap(), resource["name"].as_str().unwrap())
}

fn write_state<'r>(workdir: &Workdir, resources: impl Iterator<Item = &'r Value>) {
    let state = json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "resources": Vec::from_iter(resources)});
    workdir.sandbox.write(STATE, state.to_string());
}

/// Whether a real plan of the wanted resources works, and the addresses that it gets past. Terraform gives alike errors
/// only once and without an address, but it plans to destroy each entry that it can read.
fn plan(workdir: &Workdir, all: &[Value], wanted: &BTreeSet<String>) -> (bool, BTreeSet<String>) {
    let attributes = json!({"id": "i", "input": null, "output": null, "triggers_replace": null});
    let control = json!({
        "mode": "managed", "type": "terraform_data", "name": "control", "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": [{"schema_version": 0, "attributes": attributes}],
    });
    write_state(workdir, all.iter().filter(|resource| wanted.contains(&address(resource))).chain([&control]));
    let ran = workdir.terraform("plan -refresh=false -json");
    let log = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut planned = BTreeSet::from_iter(
        log.filter_map(|line| Some(line["change"]["resource"]["addr"].as_str()?.to_owned())),
    );
    assert!(planned.remove("terraform_data.control"), "{}", ran.all());
    (ran.code == Some(0), planned)
}

/// Compares the forecast with real plans in both directions. `provider` is the body of the `provider` block.
fn compare(name: &str, versions: [&str; 2], provider: &str) {
    let packages = versions.map(|version| format!("{name}-{version}"));
    let mut workdirs = packages.each_ref().map(|package| {
        Workdir::new(TERRAFORM, package, &format!("provider \"{name}\" {{\n{provider}\n}}\n"))
    });
    let schemas = workdirs.each_ref().map(|workdir| {
        workdir.terraform("providers schema -json").ok().json()["provider_schemas"]
            [format!("registry.terraform.io/hashicorp/{name}")]
        .take()
    });
    for (from, to) in [(0, 1), (1, 0)] {
        let (all, workdir) = (resources(name, &schemas[from], &schemas[to]), &mut workdirs[to]);
        let _azure = (name == "azurerm").then(|| Azure::serve(&mut workdir.sandbox));
        workdir.sandbox.set("TF_CLI_CONFIG_FILE", write_mirror(&workdir.outside, &[&packages[to]]));
        write_state(workdir, all.iter());
        let forecast = workdir
            .run(&format!("plan --upgrade {name}={} --format json", versions[to]))
            .ok()
            .json()["states"][0]
            .take();
        let addresses = |list: &Value, is_wanted: fn(&Value) -> bool| {
            let wanted = list.as_array().unwrap().iter().filter(|item| is_wanted(item));
            BTreeSet::from_iter(wanted.map(|item| item["address"].as_str().unwrap().to_owned()))
        };
        let findings = addresses(&forecast["findings"], |_| true);
        let unjudged = addresses(&forecast["upgrade"]["notes"], |note| note["kind"] == "cannot-tell");
        let passed = &(&BTreeSet::from_iter(all.iter().map(address)) - &findings) - &unjudged;
        let case = format!(
            "{name} {} to {}: {} passed, {} findings, {} unjudged",
            versions[from],
            versions[to],
            passed.len(),
            findings.len(),
            unjudged.len()
        );
        println!("{case}");
        // A forecast that judges nothing would be true too.
        assert!(!findings.is_empty() && unjudged.len() * 2 < all.len(), "{case}");

        assert_eq!(plan(workdir, &all, &passed), (true, passed), "{case}");
        assert_eq!(plan(workdir, &all, &findings), (false, BTreeSet::new()), "{case}");
    }
}

#[test]
fn aws_5_and_6() {
    let provider = "region = \"us-east-1\"\naccess_key = \"FAKE\"\nsecret_key = \"FAKE\"\nskip_credentials_validation = true\n\
                    skip_metadata_api_check = true\nskip_requesting_account_id = true";
    compare("aws", ["5.100.0", "6.46.0"], provider);
}

#[test]
fn azurerm_3_and_4() {
    compare("azurerm", ["3.62.1", "4.74.0"], "features {}");
}

#[test]
fn helm_2_and_3() {
    compare("helm", ["2.8.0", "3.1.1"], "");
    compare("helm", ["2.17.0", "3.1.1"], "");
}

#[test]
fn kubernetes_2_and_3() {
    compare("kubernetes", ["2.23.0", "3.1.0"], "");
}

#[test]
fn random_3_1_and_3_9() {
    compare("random", ["3.1.0", "3.9.0"], "");
}

#[test]
fn tls_3_and_4() {
    compare("tls", ["3.1.0", "4.3.0"], "");
}
