//! A marker in every attribute that a real provider's schema calls sensitive, in states without marks.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::*;
use crate::tools::{TERRAFORM, namespace};

const PROVIDERS: [&str; 16] = [
    "aws-4.67.0",
    "aws-5.100.0",
    "aws-6.46.0",
    "azurerm-1.35.0",
    "azurerm-3.62.1",
    "azurerm-4.74.0",
    "google-3.51.0",
    "kubernetes-2.23.0",
    "kubernetes-3.1.0",
    "helm-2.17.0",
    "helm-3.1.1",
    "github-5.45.0",
    "postgresql-1.26.0",
    "local-2.9.0",
    "random-3.9.0",
    "tls-4.3.0",
];

/// How many of the other texts version 0.2.0 hides in `diff`. It was measured with that program in place of ours.
const HIDDEN_BY_0_2_0: usize = 1384;

/// The maker of attributes, in which each text is a marker with a number of its own.
struct Planter {
    /// What follows the number, so that the texts of two states differ.
    version: char,
    secrets: usize,
    others: usize,
}

impl Planter {
    fn value(&mut self, kind: &Value, is_secret: bool) -> Value {
        match (kind.as_str(), kind[0].as_str()) {
            (Some("string"), _) => {
                let (start, count) =
                    if is_secret { ("zqs", &mut self.secrets) } else { ("zqo", &mut self.others) };
                *count += 1;
                format!("{start}{count}{}", self.version).into()
            }
            (_, Some("list" | "set")) => json!([self.value(&kind[1], is_secret)]),
            (_, Some("map")) => json!({"k": self.value(&kind[1], is_secret)}),
            (_, Some("object")) => kind[1]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, kind)| (name, self.value(kind, is_secret)))
                .collect(),
            _ => Value::Null,
        }
    }

    fn nested(&mut self, holder: &Value, block: &Value, is_secret: bool) -> Value {
        let inner = self.block(block, is_secret);
        match holder["nesting_mode"].as_str().unwrap() {
            "list" | "set" => json!([inner]),
            "map" => json!({"k": inner}),
            _ => inner,
        }
    }

    fn block(&mut self, block: &Value, is_secret: bool) -> Value {
        let mut attributes = json!({});
        for (name, attribute) in block["attributes"].as_object().into_iter().flatten() {
            let is_secret = is_secret || attribute["sensitive"] == true;
            attributes[name] = match attribute.get("nested_type") {
                Some(nested) => self.nested(nested, nested, is_secret),
                None => self.value(&attribute["type"], is_secret),
            };
        }
        // Some blocks without a secret nest so deep that they have a million attributes.
        for (name, nested) in block["block_types"].as_object().into_iter().flatten() {
            if has_secret(nested) || nested["block"].get("block_types").is_none() {
                attributes[name] = self.nested(nested, &nested["block"], is_secret);
            }
        }
        attributes
    }
}

fn has_secret(schema: &Value) -> bool {
    schema["sensitive"] == true || schema.as_object().is_some_and(|members| members.values().any(has_secret))
}

fn schema_of(provider: &str) -> Value {
    let (sandbox, name) = (Sandbox::new(), provider.split('-').next().unwrap());
    let source = format!("{}/{name}", namespace(name));
    sandbox.write(
        "main.tf.json",
        json!({"terraform": {"required_providers": {name: {"source": source}}}}).to_string(),
    );
    TERRAFORM.init(&sandbox, &[provider]).ok();
    let mut all = TERRAFORM.run(&sandbox, "providers schema -json").ok().json();
    all["provider_schemas"][format!("registry.terraform.io/{source}")].take()
}

/// A state with an entry for each type that has a secret, and for each tenth of the others.
fn state_of_types(schema: &Value, planter: &mut Planter) -> Value {
    let mut resources = Vec::new();
    for (mode, part) in [("managed", "resource_schemas"), ("data", "data_source_schemas")] {
        for (number, (kind, schema)) in schema[part].as_object().into_iter().flatten().enumerate() {
            if number % 10 == 0 || has_secret(schema) {
                let instance = json!({"schema_version": schema["version"], "attributes": planter.block(&schema["block"], false)});
                let provider = "provider[\"registry.terraform.io/hashicorp/any\"]";
                resources.push(json!({"mode": mode, "type": kind, "name": "r", "provider": provider, "instances": [instance]}));
            }
        }
    }
    json!({"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "l", "outputs": {}, "resources": resources})
}

/// The commands that print the values of the state, or those of `old`.
fn commands(state: &Value) -> Vec<String> {
    let resources = state["resources"].as_array().unwrap();
    let attributes =
        resources.iter().flat_map(|resource| resource["instances"][0]["attributes"].as_object().unwrap());
    let with_secret = attributes.filter(|(_, value)| value.to_string().contains("zqs"));
    let names = BTreeSet::from_iter(with_secret.map(|(name, _)| name.as_str()));
    let select = String::from_iter(names.iter().map(|name| format!(" --select {name}")));
    let mut all = Vec::from_iter(["text", "json"].map(|format| format!("list --format {format}{select}")));
    all.extend(["text", "diff", "markdown"].map(|format| format!("diff old . --format {format}")));
    all.extend(
        ["text", "json"].map(|format| format!("restore --from old --force --dry-run --format {format}")),
    );
    let mut random = fastrand::Rng::with_seed(25);
    let secret = resources
        .iter()
        .filter(|resource| resource["mode"] == "managed" && resource.to_string().contains("zqs"));
    for (resource, format) in
        random.choose_multiple(secret, 5).into_iter().zip(["text", "diff", "markdown", "json", "sarif"])
    {
        let address = format!("{}.r", resource["type"].as_str().unwrap());
        let mut attributes = resource["instances"][0]["attributes"].as_object().unwrap().iter();
        let (name, _) = attributes.rfind(|(_, value)| value.to_string().contains("zqs")).unwrap();
        all.extend([
            format!("show {address}"),
            format!("unset {address} {name} --dry-run --format {format}"),
        ]);
        all.push(format!("edit {address} --dry-run"));
    }
    all
}

#[test]
fn no_command_prints_one_and_fewer_other_texts_are_hidden_than_before() {
    let (marker, other) = (Regex::new(r"zqs\d+[ab]").unwrap(), Regex::new(r"zqo\d+b").unwrap());
    let (mut secrets, mut others, mut hidden) = (0, 0, 0);
    for provider in PROVIDERS {
        let (schema, mut sandbox) = (schema_of(provider), Sandbox::new());
        let mut planters = ['a', 'b'].map(|version| Planter { version, secrets: 0, others: 0 });
        let [old, mut new] = planters.each_mut().map(|planter| state_of_types(&schema, planter));
        new["serial"] = 2.into();
        sandbox.write("old", old.to_string());
        sandbox.write(STATE, new.to_string());
        sandbox.script("editor", "cat \"$1\" >&2");
        sandbox.set("EDITOR", sandbox.path("editor").display());
        let compared = sandbox.run("diff old . --format json").ok().stdout;
        let shown = BTreeSet::from_iter(other.find_iter(&compared).map(|found| found.as_str())).len();
        (secrets, others) = (secrets + planters[1].secrets, others + planters[1].others);
        hidden += planters[1].others - shown;
        let printed = commands(&new).into_iter().map(|command| (sandbox.run(&command).ok().all(), command));
        for (text, command) in printed.chain([(compared.clone(), "diff".into())]) {
            assert_eq!(marker.find(&text).map(|found| found.as_str()), None, "{provider}: {command:.80}");
        }
    }
    println!("{secrets} secrets, and {others} other texts, of which {hidden} are hidden");
    assert!(secrets > 2000 && hidden < HIDDEN_BY_0_2_0, "{secrets} {others} {hidden}");
}
