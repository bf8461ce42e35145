//! Synthetic states in Terraform's format: many small resources, some policies, and a few very large values.

use fastrand::Rng;
use serde_json::{Value, json};

pub const PAST: &str = "2023-07-14T00:00:00Z";
const FUTURE: &str = "2099-01-01T00:00:00Z";
/// How many different resources are made. The rest are these again, under other names.
const VARIETY: usize = 400;

fn word(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.digit(16)).collect()
}

fn rule(rng: &mut Rng) -> Value {
    json!({
        "access": "Allow", "description": "", "destination_port_ranges": ["443", "8443"], "direction": "Inbound",
        "enabled": true, "priority": rng.u32(100..4096), "protocol": "Tcp",
        "source_address_prefix": format!("10.{}.0.0/16", rng.u8(..)), "source_port_ranges": [],
    })
}

fn policy(rng: &mut Rng) -> Value {
    let length = rng.usize(5..80);
    let statement = |_| json!({"Action": ["s3:GetObject", "s3:PutObject"], "Effect": "Allow", "Resource": format!("arn:aws:s3:::{}/*", word(rng, 16))});
    json!({"policy": json!({"Statement": Value::from_iter((0..length).map(statement))}).to_string()})
}

fn chart(rng: &mut Rng, size: usize) -> Value {
    let alert = |_| {
        format!("- alert: \"a{}\"\n  expr: rate(errors[5m]) > {}\n  for: 10m\n", word(rng, 12), rng.u8(..99))
    };
    json!({"chart": "monitoring", "values": [String::from_iter((0..size / 78).map(alert))]})
}

fn cluster(rng: &mut Rng, start_date: &str) -> Value {
    let window = |date| json!([{"day_of_week": "Friday", "duration": 4, "frequency": "Weekly", "interval": 1, "not_allowed": [], "start_date": date, "start_time": "00:00"}]);
    json!({
        "kube_config_raw": format!("token: FAKE-{}\n", word(rng, 8000)), "location": "westeurope",
        "maintenance_window_auto_upgrade": window(start_date), "maintenance_window_node_os": window(FUTURE),
    })
}

/// Indented for its place, with `NAME` for its name.
fn resource(rng: &mut Rng, kind: &str, count: usize, make: impl Fn(&mut Rng) -> Value) -> String {
    let instance = |index| {
        let (mut attributes, name) = (make(rng), format!("app-{}", word(rng, 8)));
        attributes["id"] = format!("/subscriptions/{}/resourceGroups/rg/{name}", word(rng, 32)).into();
        attributes["name"] = name.into();
        attributes["tags"] = json!({"env": "prod", "team": rng.choice(["platform", "données", "R&D"])});
        attributes["timeouts"] = Value::Null;
        attributes.sort_all_objects();
        let mut instance = json!({
            "index_key": format!("key-{index:02}"), "schema_version": 0, "attributes": attributes, "sensitive_attributes": [],
            "identity_schema_version": 0, "private": "bnVsbA==", "dependencies": ["azurerm_resource_group.main"],
        });
        if count == 1 {
            instance.as_object_mut().unwrap().shift_remove("index_key");
        }
        instance
    };
    let instances = Value::from_iter((0..count).map(instance));
    let provider =
        format!("provider[\"registry.terraform.io/hashicorp/{}\"]", kind.split('_').next().unwrap());
    let module = rng.choice(["module.app", "module.net", "module.env[\"prod\"].module.app"]);
    let resource = json!({"module": module, "mode": "managed", "type": kind, "name": "NAME", "provider": provider, "instances": instances});
    format!("    {resource:#}").replace('\n', "\n    ").replace('&', "\\u0026").replace('>', "\\u003e")
}

/// About `size` bytes, with `broken` clusters whose maintenance window starts in the past.
pub fn state(size: usize, broken: usize) -> String {
    let rng = &mut Rng::with_seed(7);
    let [stale, healthy] =
        [PAST, FUTURE].map(|date| resource(rng, "azurerm_kubernetes_cluster", 1, |rng| cluster(rng, date)));
    let large = resource(rng, "helm_release", 1, |rng| chart(rng, 300_000.min(size / 6)));
    let small = |number: usize| match (rng.choice([1, 1, 1, 1, 2, 3, 8]).unwrap(), number % 12) {
        (count, 11) => resource(rng, "aws_iam_policy", count, policy),
        (count, _) => resource(rng, "azurerm_network_security_rule", count, rule),
    };
    let small = Vec::from_iter((0..VARIETY).map(small));
    let first = [
        (&stale, broken),
        (&healthy, 1 + size / 2_000_000),
        (&large, (size * 15 / 100).div_ceil(large.len())),
    ];
    let (first, mut text) =
        (first.into_iter().flat_map(|(text, count)| std::iter::repeat_n(text, count)), String::new());
    text += "{\n  \"version\": 4,\n  \"terraform_version\": \"1.15.5\",\n  \"serial\": 42,\n";
    text +=
        "  \"lineage\": \"3f2c1b7e-0000-4000-8000-000000000001\",\n  \"outputs\": {},\n  \"resources\": [";
    for (number, resource) in first.chain(small.iter().cycle()).enumerate() {
        if text.len() >= size {
            break;
        }
        text += if number == 0 { "\n" } else { ",\n" };
        text += &resource.replacen("NAME", &format!("r{number}"), 1);
    }
    text + "\n  ],\n  \"check_results\": null\n}\n"
}
