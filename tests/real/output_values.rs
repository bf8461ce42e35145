//! The outputs that a move stores, compared with those that a real apply has stored.

use serde_json::Value;

use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, Tool};

const RESOURCES: &str = r#"
resource "terraform_data" "one" {
  input = { name = "a<b", port = 8080, ratio = 0.25, on = true, zones = toset(["b", "a"]), none = null }
}
resource "terraform_data" "counted" {
  count = 2
  input = "c${count.index}"
}
resource "terraform_data" "absent" {
  count = 0
}
resource "terraform_data" "keyed" {
  for_each = toset(["y", "x"])
  input    = tolist([each.key, "z"])
}
resource "random_shuffle" "order" {
  input   = ["p", "q"]
  keepers = { team = "net" }
}
resource "random_pet" "bare" {}
module "net" {
  source = "./net"
  names  = ["n1", "n2"]
}
module "zones" {
  source   = "./net"
  for_each = { east = "e", west = "w" }
  names    = [each.value]
}
locals {
  ids = terraform_data.counted[*].id
}
"#;
const MODULE: &str = r#"
variable "names" { type = list(string) }
variable "create" {
  type    = bool
  default = true
}
resource "terraform_data" "this" {
  count = var.create ? length(var.names) : 0
  input = var.names[count.index]
}
resource "terraform_data" "never" { count = var.create ? 0 : 1 }
output "id" { value = try(terraform_data.this[0].id, null) }
output "never" { value = try(terraform_data.never[0].id, null) }
output "ids" { value = terraform_data.this[*].id }
output "names" { value = var.names }
"#;

/// The expressions that a move must work out.
const KNOWN: &str = r#"terraform_data.one.id
terraform_data.one.output
terraform_data.one.output.port
terraform_data.one.output.zones
terraform_data.counted[1].output
terraform_data.counted[*].id
terraform_data.counted.*.output
terraform_data.keyed["x"].output
values(terraform_data.keyed)[*].id
keys(terraform_data.keyed)
{ for key, item in terraform_data.keyed : key => item.output[0] }
[for zone, same in terraform_data.one.output.zones : "${zone}-${same}" if zone != "b"]
{ for item in terraform_data.counted : "all" => item.id... }
random_shuffle.order.result
random_shuffle.order.keepers
random_shuffle.order
random_pet.bare
{ id = random_pet.bare.id, keepers = random_pet.bare.keepers, none = null }
local.ids
toset(local.ids)
module.net.id
module.net.ids
module.net
{ for name, zone in module.zones : name => zone.id }
module.zones["east"].ids
"arn:${terraform_data.one.id}/${terraform_data.one.output.port + 1}"
format("%s:%d", random_pet.bare.id, terraform_data.one.output.port)
join(",", local.ids)
jsonencode(terraform_data.one.output)
concat(random_shuffle.order.result, random_shuffle.order.input)
concat(local.ids, random_shuffle.order.result)
merge(random_shuffle.order.keepers, { id = random_pet.bare.id })
flatten([local.ids, [module.net.ids]])
zipmap(["a", "b"], local.ids)
element(concat(terraform_data.absent[*].id, local.ids, [""]), 0)
try(terraform_data.absent[0].id, random_pet.bare.id)
length(local.ids) > 0 ? local.ids : []
lookup(random_shuffle.order.keepers, "other", random_pet.bare.id)
jsonencode({ id = random_pet.bare.id, ratio = 1.50, size = 1e3 })
compact([random_pet.bare.id, ""])"#;
/// The expressions that Terraform works out in a way of its own.
const HARD: [&str; 4] = [
    r#"upper("ß${random_pet.bare.id}")"#,
    r#"length("e\u0301${random_pet.bare.id}")"#,
    "length(local.ids) / 3",
    "terraform_data.one.output.ratio + 0.1",
];

/// A random expression. `shape` is 0 for a string, 1 for a sequence of strings, and 2 for a mapping to strings.
fn expression(random: &mut fastrand::Rng, shape: usize, depth: usize) -> String {
    let leaves: [&[&str]; 3] = [
        &["random_pet.bare.id", "module.net.id", "terraform_data.counted[0].output", "\"text\""],
        &["local.ids", "random_shuffle.order.result", "terraform_data.one.output.zones", "module.net.names"],
        &["random_shuffle.order.keepers", "{ k = terraform_data.one.id }"],
    ];
    let forms: [&[&str]; 3] = [
        &[
            "join(\"-\", @1)",
            "\"${@0}/${@0}\"",
            "element(tolist(@1), 3)",
            "upper(@0)",
            "lookup(@2, \"k\", @0)",
            "jsonencode(@2)",
            "(length(@1) > 1 ? @0 : @0)",
            "coalesce(\"\", @0)",
            "try(@2.k, @0)",
        ],
        &[
            "[@0, @0]",
            "tolist(@1)",
            "toset(@1)",
            "concat(tolist(@1), [@0])",
            "concat(tolist(@1), sort(@1))",
            "[for v in @1 : lower(v)]",
            "values(@2)",
            "keys(@2)",
            "flatten([@1, @0])",
            "distinct(@1)",
            "@1[*]",
            "(length(@2) > 1 ? @1 : @1)",
            "split(\"-\", @0)",
        ],
        &[
            "{ a = @0, b = @0 }",
            "merge(@2, @2)",
            "tomap(@2)",
            "{ for k, v in @2 : v => k... }",
            "{ for v in toset(@1) : v => @0 }",
            "zipmap(keys(tomap({ m = 1 })), tolist([@0]))",
        ],
    ];
    if depth == 0 {
        return (*random.choice(leaves[shape]).unwrap()).into();
    }
    let form = random
        .choice(Vec::from_iter(forms[shape].iter().filter(|form| depth == 3 || !form.contains("..."))))
        .unwrap();
    let mut pieces = form.split('@');
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let depth = random.usize(..depth);
        format!("{text}({}){}", expression(random, piece[..1].parse().unwrap(), depth), &piece[1..])
    })
}

fn stores_what_an_apply_does(tool: Tool, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let generated = (0..300).map(|number| expression(&mut random, number % 3, 3));
    let all = Vec::from_iter(KNOWN.lines().chain(HARD).map(str::to_owned).chain(generated));
    let output = |(number, value)| format!("output \"o{number}\" {{\nvalue = {value}\n}}\n");
    let sandbox = Sandbox::new();
    for root in ["old", "new"] {
        sandbox.write(&format!("{root}/main.tf"), RESOURCES);
        sandbox.write(&format!("{root}/outputs.tf"), String::from_iter(all.iter().enumerate().map(output)));
        sandbox.write(&format!("{root}/net/main.tf"), MODULE);
    }
    tool.init_in(&sandbox, "old", &["random-3.9.0"]).ok();
    tool.run(&sandbox, "-chdir=old apply -auto-approve").ok();
    let ran = sandbox.run("mv * $1 --state old --to-state new -y").ok();
    let [applied, moved] =
        ["old", "new"].map(|root| sandbox.json(&format!("{root}/{STATE}"))["outputs"].take());
    let mut stored = 0;
    for (number, expression) in all.iter().enumerate() {
        let name = format!("o{number}");
        if moved[&name] == Value::Null && number >= KNOWN.lines().count() {
            assert!(unwrapped(&ran.stderr).contains(&format!("output.{name} is not stored")), "{expression}");
        } else {
            assert_eq!(moved[&name], applied[&name], "{expression}\n{}", ran.stderr);
            stored += 1;
        }
    }
    assert!(stored * 10 >= all.len() * 9, "only {stored} of {} are stored", all.len());
}

#[test]
fn a_move_stores_the_values_and_types_of_terraform() {
    stores_what_an_apply_does(TERRAFORM, 1);
}

#[test]
fn a_move_stores_the_values_and_types_of_opentofu() {
    stores_what_an_apply_does(OPENTOFU, 2);
}
