//! `rm`, `taint`, `untaint` and `replace-provider`.

use serde_json::{Value, json};

use crate::support::states::*;
use crate::support::*;

const LEGACY: &str = "reported/deleted-stack/broken.tfstate";

fn with_deposed(addresses: &str) -> Value {
    let mut state = state_with(addresses);
    let deposed = |key: &str| json!({"deposed": key, "attributes": {"id": key}});
    state["resources"][0]["instances"].as_array_mut().unwrap().extend(["aaaaaaaa", "bbbbbbbb"].map(deposed));
    state
}

#[test]
fn instances_resources_and_modules_are_removed() {
    const ALL: &str = "t.a[0] t.a[1] t.b<t.a module.k[0].t.c module.k[1].module.j.t.d module.kk.t.e";
    for (addresses, left) in [
        ("t.a[1] module.k module.kk", "t.a[0]=0 t.b=2<t.a"),
        ("t.a t.b t.a module.k[1]", "module.k[0].t.c=3 module.kk.t.e=5"),
        ("*", ""),
    ] {
        let sandbox = Sandbox::with_addresses(ALL);
        sandbox.run(&format!("rm -y {addresses}")).ok().says("The real object stays");
        assert_eq!(sandbox.listing(STATE), left);
        assert_eq!(sandbox.read(STATE), format!("{:#}\n", sandbox.json(STATE)));
    }
    let sandbox = Sandbox::with_addresses(ALL);
    sandbox.run("rm t.a --dry-run").ok().says("These depend on t.a: t.b.").never_says("secret");
    for addresses in ["t.a t.missing", "t", "module", "t.a[2]", "t.a[x]"] {
        sandbox.refuses(&format!("rm -y {addresses}"), "matches no resource");
    }
}

#[test]
fn the_only_copy_of_a_secret_is_warned_of() {
    let sandbox = Sandbox::with_state(state_of(
        "random_password",
        json!({"attributes": {"id": "none", "result": "FAKE-1"}}),
    ));
    sandbox
        .run("rm -y random_password.r")
        .ok()
        .says("only copy of a secret")
        .says("r (result)")
        .never_says("FAKE");
}

#[test]
fn one_deposed_object_is_removed_alone() {
    let sandbox = Sandbox::with_json(&with_deposed("t.a"));
    sandbox.refuses("rm -y t.a --deposed cccccccc", "it has aaaaaaaa, bbbbbbbb");
    sandbox.run("rm -y t.a --deposed aaaaaaaa").ok();
    assert_eq!(sandbox.listing(STATE), "t.a=0 t.a=bbbbbbbb");
    sandbox.run("rm -y t.a").ok().says("with 1 deposed object");
}

#[test]
fn a_taint_is_of_one_current_object_unless_a_glob_asks_for_more() {
    let sandbox = Sandbox::with_json(&with_deposed("t.a t.b[0] t.b[1] data.t.c module.m.t.d"));
    let old = sandbox.read(STATE);
    let tainted = || {
        let state = sandbox.json(STATE);
        Vec::from_iter(
            objects(&state)
                .into_iter()
                .filter(|(_, object)| object["status"] == "tainted")
                .map(|(address, _)| address),
        )
    };
    for (command, message) in [
        ("taint t.b", "all of them with t.b[*]"),
        ("taint module.m", "all of them with module.m.*"),
        ("taint data.t.c", "data source"),
        ("taint t.x", "matches no resource"),
        ("untaint t.a", "is not tainted"),
    ] {
        sandbox.refuses(&format!("{command} -y"), message);
    }
    sandbox.run("taint -y t.a t.b[*]").ok().says("destroys the real object");
    assert_eq!(tainted(), ["t.a", "t.b[0]", "t.b[1]"]);
    sandbox.run("taint -y t.a").ok().says("No changes");
    sandbox.run("untaint -y *").ok();
    assert_eq!(without_serial(&sandbox.read(STATE)), (3, without_serial(&old).1));
}

#[test]
fn version_3_takes_removals_and_taints_and_refuses_the_rest() {
    let mut state: Value = serde_json::from_str(&fixture(LEGACY)).unwrap();
    let entry = |depends_on: &[&str]| {
        json!({
            "type": "t", "depends_on": depends_on, "primary": {"id": "1"}, "deposed": [{"id": "2"}, {"id": "3"}],
        })
    };
    state["modules"].as_array_mut().unwrap().push(json!({"path": ["root", "m"], "resources": {"t.a.0": entry(&[]), "t.a.1": entry(&[]), "t.b": entry(&["t.a.*"])}}));
    let sandbox = Sandbox::with_json(&state);
    for command in [
        "mv module.m module.n",
        "replace-provider aws acme/aws",
        "reimport module.m.t.b",
        "mv module.m module.m --to-state b.tfstate",
    ] {
        sandbox.refuses(&format!("{command} -y"), "state version 3");
    }
    sandbox.run("rm -y module.m.t.a[0]").ok().says("These depend on module.m.t.a: module.m.t.b.");
    sandbox.run("rm -y module.m.t.b --deposed 0").ok();
    sandbox.run("taint -y module.m.t.a[1] module.m.t.b").ok();
    sandbox.run("untaint -y module.m.t.b").ok();
    let resources = &mut state["modules"][1]["resources"];
    resources.as_object_mut().unwrap().shift_remove("t.a.0");
    (resources["t.a.1"]["primary"]["tainted"], resources["t.b"]["primary"]["tainted"]) =
        (true.into(), false.into());
    resources["t.b"]["deposed"] = json!([{"id": "3"}]);
    assert_eq!(sandbox.json(STATE)["modules"], state["modules"]);

    sandbox.migration("m", "move {\nto = \"module.n.${resource.type}.${resource.name}\"\n}");
    sandbox.run("plan --migrations fixes").ok().says("cannot be done in a state of version 3");
}

#[test]
fn a_provider_is_replaced_with_its_alias_kept_changed_or_dropped() {
    let spelled = |name: &str, alias: &str| format!("provider[\"registry.terraform.io/{name}\"]{alias}");
    let old = [
        spelled("hashicorp/t", ""),
        spelled("hashicorp/t", ".east"),
        format!("module.m.{}", spelled("hashicorp/t", "")),
        "provider.t".into(),
    ];
    for (arguments, changed) in [
        (
            "hashicorp/t acme/t",
            vec![
                (0, spelled("acme/t", "")),
                (1, spelled("acme/t", ".east")),
                (2, format!("module.m.{}", spelled("acme/t", ""))),
            ],
        ),
        ("hashicorp/t acme/t --target t.b", vec![(1, spelled("acme/t", ".east"))]),
        ("hashicorp/t.east hashicorp/t", vec![(1, spelled("hashicorp/t", ""))]),
        ("hashicorp/t hashicorp/t.west --target t.*", vec![(0, spelled("hashicorp/t", ".west"))]),
        ("-/t acme/t", vec![(3, spelled("acme/t", ""))]),
    ] {
        let mut state = state_with("t.a[0] t.a[1] t.b module.m.t.c t.empty");
        for (number, spelling) in old.iter().enumerate() {
            state["resources"][number]["provider"] = spelling.as_str().into();
        }
        state["resources"][3]["instances"] = json!([]);
        let sandbox = Sandbox::with_json(&state);
        sandbox.refuses("replace-provider -y other/t acme/t", "the state has");
        sandbox.refuses("replace-provider -y hashicorp/t acme/t --target t.a[0]", "share one provider");
        sandbox.run(&format!("replace-provider -y {arguments}")).ok();
        for (number, spelling) in changed {
            state["resources"][number]["provider"] = spelling.into();
        }
        assert_eq!(sandbox.json(STATE)["resources"], state["resources"], "{arguments}");
    }
}

#[test]
fn each_command_can_be_saved_and_applied() {
    for command in [
        "rm t.a --deposed aaaaaaaa",
        "taint t.a",
        "replace-provider null acme/null.x --target t.b",
        "mv t.b u.b --retype --agree no-schema --provider acme/u",
    ] {
        let [direct, saved] = [(); 2].map(|()| Sandbox::with_json(&with_deposed("t.a t.b")));
        direct.run(&format!("{command} -y")).ok();
        saved.run(&format!("{command} --out plan")).ok();
        saved.run("apply -y --plan plan").ok();
        assert_eq!(saved.read(STATE), direct.read(STATE), "{command}");
        saved.run("history").ok().says(&format!("{}, serial 1 -> 2", command.split(' ').next().unwrap()));
    }
}

#[test]
fn a_namespace_may_have_an_underscore_since_terraform_1_16() {
    let mut state = state_with("a.b[0] a.b[1]");
    let replace = |source: &str| format!("replace-provider hashicorp/null tfe.example.com/{source} -y");
    Sandbox::with_json(&state).refuses(&replace("my_org/null"), "only since Terraform 1.16");

    state["terraform_version"] = "1.16.0-rc1".into();
    let sandbox = Sandbox::with_json(&state);
    for source in ["_org/null", "org_/null", "my_org/nu_ll"] {
        sandbox.refuses(&replace(source), "is not a provider");
    }
    sandbox.run(&replace("my_org/null")).ok();
    assert_eq!(sandbox.run("plan --format json").ok().statuses(), ["clean"]);
    sandbox.run("mv a.b[1] a.c -y").ok();
    assert_eq!(sandbox.json(STATE)["resources"][1]["provider"], "provider[\"tfe.example.com/my_org/null\"]");
}
