//! `mv` within one state, and the `move` and `forget` blocks of migrations.

use serde_json::json;

use crate::support::states::*;
use crate::support::*;

#[test]
fn instances_resources_and_modules_move_and_dependencies_follow() {
    for (before, command, after) in [
        ("t.a t.b<t.a", "t.a t.c", "t.b=1<t.c t.c=0"),
        ("t.a[0] t.a[1]", "t.a module.m.t.a", "module.m.t.a[0]=0 module.m.t.a[1]=1"),
        ("t.a[0] t.a[1] t.b<t.a", "t.a[1] t.c", "t.a[0]=0 t.b=2<t.a<t.c t.c=1"),
        ("t.a t.b[0]<t.a", "t.a t.b[\"k\"]", "t.b[0]=1 t.b[\"k\"]=0"),
        ("t.a t.a[0]", "t.a t.b", "t.a[0]=1 t.b=0"),
        (
            "module.m.t.a module.m.module.n.t.b<module.m.t.a",
            "module.m module.m.module.x",
            "module.m.module.x.t.a=0 module.m.module.x.module.n.t.b=1<module.m.module.x.t.a",
        ),
        (
            "module.m[0].t.a module.m[0].t.b<module.m.t.a module.m[1].t.a module.m[1].t.b<module.m.t.a",
            "module.m[0] module.j",
            "module.j.t.a=0 module.j.t.b=1<module.j.t.a module.m[1].t.a=2 module.m[1].t.b=3<module.m.t.a",
        ),
        ("data.t.a t.z<data.t.a", "data.t.a data.t.b", "data.t.b=0 t.z=1<data.t.b"),
        ("t.old_a[0] t.old_b u.t_old_c", "t.old_* t.$1_new", "t.a_new[0]=0 t.b_new=1 u.t_old_c=2"),
        (
            "module.a.t.x module.b.t.x",
            "module.* module.all[\"${1}\"]",
            "module.all[\"a\"].t.x=0 module.all[\"b\"].t.x=1",
        ),
        ("t.a_b t.b_a t.c<t.a_b", "t.*_* t.$2_$1", "t.a_b=1 t.b_a=0 t.c=2<t.b_a"),
        ("t.a[0] t.a[1]", "t.a t.a --key key+1", "t.a[1]=0 t.a[2]=1"),
        ("t.a[0] t.a[1]", "t.a t.a --key 1-key", "t.a[0]=1 t.a[1]=0"),
        ("t.a[0] t.a[1]", "t.a t.a --key \"id-${self.id}\"", "t.a[\"id-0\"]=0 t.a[\"id-1\"]=1"),
        ("t.a[\"*\"] t.a[\"x\"]", "t.a[\"*\"] t.b", "t.a[\"x\"]=1 t.b=0"),
    ] {
        let sandbox = Sandbox::with_addresses(before);
        let old = sandbox.read(STATE);
        sandbox.run(&format!("mv -y {command}")).ok();
        assert_eq!(sandbox.listing(STATE), after, "{command}");
        assert_eq!(sandbox.read(STATE), format!("{:#}\n", sandbox.json(STATE)), "{command}");
        sandbox.run("restore -y").ok();
        assert_eq!(without_serial(&sandbox.read(STATE)), (3, without_serial(&old).1));
    }
}

#[test]
fn what_terraform_refuses_is_refused() {
    let sandbox = Sandbox::with_addresses("t.a[0] t.a[1] t.b u.c data.t.d module.k[0].t.e module.j.t.f");
    for (command, message) in [
        ("t.a t.b", "has t.b already"),
        ("t.a[0] t.a[1]", "has t.a[1] already"),
        ("t.a t.x[0]", "whole resource"),
        ("t.b u.x", "give --retype"),
        ("t.b data.t.x", "data source"),
        ("t.b module.x", "write module.x.t.b"),
        ("module.j t.x", "is a module"),
        ("module.k[0] module.j", "has module.j.t.f already"),
        ("module.k module.x", "matches no resource"),
        ("t.bb t.x", "did you mean t.b?"),
        ("a* t.x", "matches no resource"),
        ("t.b t.b", "nothing moves"),
        ("t.* t.x", "would both move to t.x"),
        ("t.* t.$2", "FROM has 1 wildcard"),
        ("t.* t.", "is not the address"),
        ("t.b t.x[key]", "single quotes"),
        ("t.b t.x[-1]", "is not the address"),
        ("t.b var.x", "is not the address"),
        ("t.a t.a --key \"same\"", "would both move"),
        ("t.a t.a --key self.missing", "t.a[0]"),
        ("t.a t.a --key self", "must give a string"),
        ("t.a t.a --key (", "--key:1"),
        ("module.j module.x --key key", "with --key"),
        ("t.b t.a[2] --provider hashicorp/null.east", "share one"),
        ("t.b t.x --provider a/b/c/d", "is not a provider"),
    ] {
        sandbox.refuses(&format!("mv -y {command}"), message);
    }
}

#[test]
fn a_moved_entry_keeps_its_bytes_and_its_deposed_objects() {
    let odd =
        r#"{ "schema_version":0,"attributes":{"id":"\u0031","n":1.50},"identity":{"a":1},"later":true }"#;
    let deposed = r#"{"deposed":"00000001","attributes":{"id":"old"}}"#;
    let provider = json!(NULL_PROVIDER);
    let text = |name: &str, serial| {
        format!(
            r#"{{"version":4,"serial":{serial},"resources":[{{"mode":"managed","type":"t","name":"{name}","provider":{provider},"instances":[{odd},{deposed}]}}]}}"#
        )
    };
    let sandbox = Sandbox::with_state(text("a", 1));
    sandbox.run("mv -y t.a t.b").ok();
    assert_eq!(sandbox.read(STATE), text("b", 2));

    let pretty = format!("{:#}\n", state_with("t.a t.b")).replace('\n', "\r\n");
    let sandbox = Sandbox::with_state(&pretty);
    sandbox.run("mv -y t.a module.m.t.c[0]").ok();
    assert_eq!(sandbox.read(STATE), format!("{:#}\n", sandbox.json(STATE)).replace('\n', "\r\n"));
}

#[test]
fn a_secret_never_becomes_a_key_and_a_secret_key_is_never_shown() {
    let mut state = state_with("t.a t.b t.c[\"FAKE-in-a-key\"]");
    state["outputs"] = json!({"o": {"value": "FAKE-in-a-key", "type": "string", "sensitive": true}});
    state["resources"][0]["instances"][0]["attributes"]["password"] = "FAKE-password".into();
    state["resources"][1]["instances"][0]["attributes"]["note"] = "copy of FAKE-password".into();
    let sandbox = Sandbox::with_json(&state);
    for command in
        ["t.a t.a --key self.password", "t.a t.a --key upper(self.password)", "t.b t.b --key self.note"]
    {
        sandbox.refuses(&format!("mv -y {command}"), "from a secret").never_says("FAKE");
    }
    sandbox.refuses("mv t.c[*] t.d[$1] --print-blocks", "is a secret").never_says("FAKE");
    sandbox.refuses("mv -y t.c[*] t.a", "already").never_says("FAKE");
    for format in ["text", "diff", "markdown", "json", "sarif"] {
        sandbox.run(&format!("mv t.c t.d --dry-run --format {format}")).ok().says("t.d").never_says("FAKE");
    }
    sandbox.run("mv -y t.c[*] t.d[$1] --to-state other.tfstate").ok().never_says("FAKE");
    sandbox.run("history other.tfstate --format json").ok().never_says("FAKE");
    sandbox.run("history").ok().never_says("FAKE");
}

#[test]
fn another_type_and_provider_are_spelled_as_the_state_spells_them() {
    for (old, provider, new) in [
        ("provider.t.east", "hashicorp/u", "provider.u"),
        (
            r#"module.m.provider["registry.opentofu.org/hashicorp/t"]"#,
            "acme/u.west",
            r#"module.m.provider["registry.opentofu.org/acme/u"].west"#,
        ),
        (NULL_PROVIDER, "u", r#"provider["registry.terraform.io/hashicorp/u"]"#),
    ] {
        let mut state = state_with("t_x.a");
        state["resources"][0]["provider"] = old.into();
        state["resources"][0]["instances"][0]["schema_version"] = 3.into();
        let sandbox = Sandbox::with_json(&state);
        sandbox
            .run("mv t_x.a u_x.a --retype --dry-run")
            .fails("(objection no-schema)")
            .says("give --provider");
        sandbox
            .run(&format!("mv -y t_x.a u_x.a --retype --agree no-schema --provider {provider}"))
            .ok()
            .says("going ahead although no schema tells whether the attributes and their schema version fit u_x");
        (state["resources"][0]["provider"], state["resources"][0]["type"]) = (new.into(), "u_x".into());
        assert_eq!(sandbox.json(STATE)["resources"], state["resources"]);
    }
}

#[test]
fn a_merge_that_makes_a_cycle_says_so() {
    Sandbox::with_addresses("t.a t.b<t.a t.c[0]<t.b").run("mv t.a t.c[1] --dry-run").ok().says("in a cycle");
}

#[test]
fn the_blocks_are_printed_or_the_reason_why_there_are_none() {
    let sandbox = Sandbox::with_addresses("t.a[0] t.a[1] data.t.d module.m[0].t.e module.m[1].t.e");
    let before = sandbox.contents();
    assert_eq!(
        sandbox.run("mv t.a t.a --key self.id --print-blocks").ok().stdout,
        "moved {\n  from = t.a[0]\n  to   = t.a[\"0\"]\n}\n\nmoved {\n  from = t.a[1]\n  to   = t.a[\"1\"]\n}\n"
    );
    let removed = |name: &str| {
        format!("removed {{\n  from = {name}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n")
    };
    assert_eq!(
        sandbox.run("rm t.a module.m --print-blocks").ok().stdout,
        removed("t.a") + "\n" + &removed("module.m")
    );
    sandbox.run("mv module.m[0] module.m[0].module.n --print-blocks").ok().says("from = module.m[0].t.e");
    assert!(sandbox.contents() == before);
    for (command, reason) in [
        ("mv t.a t.a --key key+1", "as a chain"),
        ("mv t.a u.a --retype", "changes a type"),
        ("mv data.t.d data.t.x", "data source"),
        ("mv t.a t.b --to-state b.tfstate", "within one state"),
        ("rm t.a[0]", "t.a[1] is to stay"),
        ("rm module.m[0]", "module.m[1].t.e is to stay"),
        ("rm data.t.d", "data source"),
    ] {
        assert_eq!(sandbox.refuses(&format!("{command} --print-blocks"), reason).stdout, "");
    }
}

#[test]
fn a_saved_swap_is_made_once() {
    let sandbox = Sandbox::with_addresses("t.a[0] t.a[1]");
    sandbox.run("mv t.a t.a --key 1-key --out plan").ok();
    let report = sandbox.run("apply -y --plan plan --format json").ok().json();
    assert_eq!(report["states"][0]["findings"][0]["moved_to"], json!({"address": "t.a[1]"}));
    sandbox.refuses("apply -y --plan plan", "applied already");
    assert_eq!(sandbox.listing(STATE), "t.a[0]=1 t.a[1]=0");
}

#[test]
fn in_a_fleet_an_address_must_match_somewhere() {
    let sandbox = Sandbox::new();
    for (name, addresses) in [("a", "t.a"), ("b", "t.other"), ("c", "t.a t.b")] {
        sandbox.write(&format!("{name}/{STATE}"), with_lineage(&state_with(addresses).to_string(), name));
    }
    sandbox.refuses("mv -y -r t.x t.y", "matches no resource");
    assert_eq!(
        sandbox.run("mv -y -r t.a t.b --format json").exits(1).statuses(),
        ["patched", "clean", "failed"]
    );
    assert_eq!(sandbox.listing("a/terraform.tfstate"), "t.b=0");
}

#[test]
fn the_reported_cases_are_repaired_in_one_write() {
    for (case, command) in [
        ("deleted-stack", "rm aws_cloudformation_stack.app"),
        ("move-into-module", "mv * module.core.$1"),
        ("rm-in-controller-state", "rm null_resource.gone"),
        ("taint-vanished-v3", "taint null_resource.gone"),
        ("type-removed", "rm confluent_schema_registry_cluster.sr"),
        (
            "type-to-other-provider",
            "mv azurerm_azuread_* azuread_$1 --retype --agree no-schema --provider azuread",
        ),
    ] {
        let sandbox = Sandbox::with_fixture(&format!("reported/{case}/broken.tfstate"));
        sandbox.run(&format!("{command} -y")).ok();
        assert_eq!(sandbox.read(STATE), fixture(&format!("reported/{case}/repaired.tfstate")), "{case}");
    }
}

#[test]
fn a_migration_moves_and_forgets() {
    let sandbox = Sandbox::with_addresses("t.gone t.new[1] t.old[0] t.old[1] t.user<t.old");
    sandbox
        .migration("1-move", "move {\nwhen = resource.name == \"old\"\nto = \"t.new[${resource.key}]\"\n}");
    sandbox.migration("2-forget", "forget {\nwhen = self.id == \"0\"\n}");
    sandbox.run("plan --migrations fixes --out plan").ok().says("the state has t.new[1] already");
    sandbox.run("apply -y --plan plan").ok();
    assert_eq!(sandbox.listing(STATE), "t.new[0]=2 t.new[1]=1 t.old[1]=3 t.user=4<t.new<t.old");

    sandbox.migration("1-move", "move {\nto = \"${resource.type}.${resource.name}_x[${self.id}]\"\n}");
    sandbox.refuses("apply -y --migrations fixes", "does not converge");
    sandbox.migration("1-move", "move {\nto = \"module.m\"\n}");
    sandbox.refuses("apply -y --migrations fixes", "the address of an instance is required");
}

#[test]
fn a_field_that_is_part_of_the_address_is_harmless_and_warned_of() {
    let sandbox = Sandbox::with_addresses("module.m.t.a");
    for field in ["name", "module"] {
        sandbox.migration("m", &format!("edit {{\nfield = {field}\nset = \"x\"\n}}"));
        sandbox.run("apply -y --migrations fixes").ok().says("No findings").says("use a `move` block");
    }
}
