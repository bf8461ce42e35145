//! The release binary beside its peers, in one run. `scripts/benchmark` installs those and starts this.

mod doctor;
// Shared with the tests, which use more of them.
#[allow(dead_code)]
#[path = "../../tests/real/servers.rs"]
mod servers;
mod states;
#[path = "../../tests/support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../../tests/real/tools.rs"]
mod tools;
mod upgrade;
mod versions;
mod workloads;

use servers::{Daemon, block_on, sign_in_to_s3};
use support::{Ran, STATE, Sandbox};
use tools::{TERRAFORM, installed};

const MB: usize = 1_000_000;
const FLEET: usize = 1000;
const OURS: &str = "$TFSTATE_FIX";
const FLAGS: &str = "--provider-version azurerm=3.67.0";
/// The same edit as ours, with no lock, backup, sync or check.
const JQ: &str = r#"$JQ '(.resources[] | select(.type == "azurerm_kubernetes_cluster") | .instances[].attributes
    .maintenance_window_auto_upgrade[].start_date | select(. < "2025")) = "" | .serial += 1'"#;

/// The median time in seconds of each script. They take turns, and `before` runs untimed ahead of each.
fn race<const N: usize>(sandbox: &Sandbox, rounds: usize, before: &str, scripts: [&str; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (script, times) in scripts.iter().zip(&mut times) {
            sandbox.shell(before).ok();
            // The shell takes the time, since starting it from a harness that holds large states is slow.
            let timed =
                format!("start=${{EPOCHREALTIME/.}}\n{script}\necho $((${{EPOCHREALTIME/.}} - start))");
            let ran = sandbox.shell(&timed).ok();
            times.push(ran.stdout.lines().last().unwrap().parse::<f64>().unwrap() / 1e6);
        }
    }
    times.map(median)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn row(work: &str, ours: f64, peer: &str, theirs: f64, ratio: &str) {
    println!("| {work} | {:.0} ms | {peer}: {:.0} ms | {ratio} |", ours * 1e3, theirs * 1e3);
}

fn faster(work: &str, ours: f64, peer: &str, theirs: f64) {
    row(work, ours, peer, theirs, &format!("{:.1} times as fast", theirs / ours));
}

fn longer(work: &str, ours: f64, peer: &str, theirs: f64) {
    row(work, ours, peer, theirs, &format!("{:.1} times as long", ours / theirs));
}

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TFSTATE_FIX", std::env::var("TFSTATE_FIX").expect("run this with scripts/benchmark"));
    for (name, program) in
        [("JQ", "jq-1.6/bin/jq"), ("OPENSSL", "peers-1/bin/openssl"), ("TIME", "peers-1/bin/time")]
    {
        sandbox.set(name, installed(program).display());
    }
    sandbox
}

fn commands(file: &str) -> [String; 2] {
    ["plan", "apply -y"].map(|verb| format!("{OURS} {verb} {FLAGS} {file} > report"))
}

fn fresh(original: &str) -> String {
    format!("rm -rf .tfstate-fix copy; cp {original} state; sync state")
}

fn one_large_state() {
    let (sandbox, text) = (sandbox(), states::state(50 * MB, 1));
    sandbox.write("original", &text);
    let ([plan, apply], jq) = (commands("state"), format!("{JQ} state > copy"));
    let floor = "cp state copy; sync copy; $OPENSSL dgst -sha256 state";
    let [planned, applied, rewritten, copied] =
        race(&sandbox, 9, &fresh("original"), [&plan, &apply, &jq, floor]);
    faster("`apply`, 50 MB", applied, "jq's rewrite", rewritten);
    longer("`apply`, 50 MB", applied, "copy, sync and hash", copied);
    faster("`plan`, 50 MB", planned, "jq's rewrite", rewritten);

    let peak = |script: &str| {
        sandbox.shell(&format!("$TIME -f %M -o peak {script}")).ok();
        sandbox.read("peak").trim().parse::<f64>().unwrap() * 1024.0 / MB as f64
    };
    let (theirs, ours, size) = (peak(&jq), peak(&apply), (text.len() / MB) as f64);
    println!(
        "| Peak memory of that `apply` | {ours:.0} MB | jq: {theirs:.0} MB | {:.2} times the file |",
        ours / size
    );
    assert!(sandbox.json("state") == sandbox.json("copy"), "jq and we made different edits");
}

fn listing() {
    let sandbox = sandbox();
    sandbox.write("state", states::state(50 * MB, 1));
    let theirs = format!("{} state list -state=state > theirs", TERRAFORM.path().display());
    let [ours, theirs] = race(&sandbox, 9, "", [&format!("{OURS} list state > ours"), &theirs]);
    assert!(sandbox.read("ours") == sandbox.read("theirs"), "Terraform and we list different addresses");
    faster("`list`, 50 MB", ours, "`terraform state list`", theirs);
}

fn start() {
    let sandbox = sandbox();
    sandbox
        .write("state", support::state_of("null_resource", serde_json::json!({"attributes": {"id": "1"}})));
    let [ours, theirs] =
        race(&sandbox, 51, "", [&format!("{OURS} plan state > report"), "$JQ . state > copy"]);
    assert!(sandbox.read("report").contains("No findings"));
    faster("`plan`, a state with one resource", ours, "`jq .`", theirs);
}

fn growth() {
    let sandbox = sandbox();
    for (what, unit, small, large) in [
        ("250 MB", "25 MB", (25 * MB, 1), (250 * MB, 1)),
        ("4,000 findings in 50 MB", "400 in 5 MB", (5 * MB, 400), (50 * MB, 4000)),
    ] {
        let [small, large] = [small, large].map(|(size, broken)| {
            sandbox.write("original", states::state(size, broken));
            let [plan, apply] = commands("state");
            let times = race(&sandbox, 5, &fresh("original"), [&plan, &apply]);
            assert!(sandbox.read("report").contains(&format!("Patched {broken} finding")));
            times
        });
        for (number, verb) in ["plan", "apply"].iter().enumerate() {
            longer(&format!("`{verb}`, {what}"), large[number], unit, small[number]);
        }
    }
}

fn growth_of_two_numbers() {
    for work in workloads::ALL {
        let sandbox = sandbox();
        let sizes = [work.size, work.size * 10];
        let scripts = sizes.map(|size| {
            let folder = Sandbox::new();
            folder.migration("m", "edit {\nat = note\nset = \"the new note\"\n}");
            (work.prepare)(&folder, size);
            let script =
                format!("cd {}; rm -rf saved; {OURS} {} > report", folder.path("").display(), work.arguments);
            (folder, script)
        });
        let [small, large] = race(&sandbox, 15, "", [&scripts[0].1, &scripts[1].1]);
        for ((folder, _), size) in scripts.iter().zip(sizes) {
            assert!(
                folder.read("report").contains(&work.expected.replace('N', &size.to_string())),
                "{}",
                work.name
            );
        }
        longer(&format!("{}, N = {}", work.name, sizes[1]), large, &format!("N = {}", sizes[0]), small);
    }
}

fn check_fleet(sandbox: &Sandbox) {
    assert!(sandbox.read("report").contains(&format!("States: {FLEET} affected")));
}

fn local_fleet(text: &str) {
    let sandbox = sandbox();
    (0..FLEET).for_each(|number| sandbox.write(&format!("fleet/{number}.tfstate"), text));
    let [plan, _] = commands("fleet/*");
    let [ours, theirs] =
        race(&sandbox, 3, "", [&plan, &format!("for state in fleet/*; do {JQ} $state > copy; done")]);
    check_fleet(&sandbox);
    faster("`plan`, 1,000 files of 100 KB", ours, "a jq loop", theirs);
}

fn fleet_in_a_bucket(text: &str) {
    const PULLS: usize = 10;
    let (minio, mut sandbox) = (Daemon::minio(), sandbox());
    let s3 = minio.s3();
    for number in 0..FLEET {
        let upload = s3.put_object().bucket("states").key(format!("{number}.tfstate"));
        block_on(upload.body(text.as_bytes().to_vec().into()).send()).unwrap();
    }
    sign_in_to_s3(&mut sandbox, minio.port);
    let flags = ["use_path_style", "skip_credentials_validation", "skip_requesting_account_id"]
        .map(|flag| format!("{flag} = true\n"))
        .concat();
    sandbox.write(
        "main.tf",
        format!("terraform {{\nbackend \"s3\" {{\nbucket = \"states\"\nkey = \"0.tfstate\"\n{flags}}}\n}}\n"),
    );
    // It records the backend, and then fails on the providers, which `state pull` does without.
    Ran::of(&mut TERRAFORM.command(&sandbox, "init -plugin-dir=."));
    let [plan, _] = commands("s3://states/ --backend-config use_path_style=true");
    let pulls = format!("for _ in $(seq {PULLS}); do {} state pull > copy; done", TERRAFORM.path().display());
    let search = format!(
        "{OURS} list s3://states/ --backend-config use_path_style=true --where 'self.maintenance_window_auto_upgrade[0].start_date == \"{}\"' --select id > found",
        states::PAST
    );
    let [ours, searched, theirs] = race(&sandbox, 5, "", [&plan, &search, &pulls]);
    assert!(sandbox.read("found").lines().count() >= FLEET);
    longer("`list --where --select`, 1,000 states in MinIO", searched, "their `plan`", ours);
    check_fleet(&sandbox);
    assert_eq!(sandbox.json("copy")["serial"], 42);
    faster(
        "`plan`, 1,000 states in MinIO",
        ours,
        "`terraform state pull`, scaled up from 10",
        theirs / PULLS as f64 * FLEET as f64,
    );
}

fn renames() {
    const SAMPLE: usize = 10;
    let sandbox = sandbox();
    let sizes = [FLEET * 10, FLEET].map(|size| {
        workloads::write_chain(&sandbox, size);
        sandbox.write("original", sandbox.read(STATE));
        let ours = format!("{OURS} mv -y 'null_resource.old_*' 'null_resource.new_$1' > report");
        let [time] = race(&sandbox, 9, "rm -rf .tfstate-fix; cp original terraform.tfstate", [&ours]);
        assert!(sandbox.read("report").contains(&format!("Made {size} changes")));
        time
    });
    sandbox.write("main.tf", "");
    TERRAFORM.init(&sandbox, &["null-3.2.4"]).ok();
    let terraform = TERRAFORM.path();
    let moves = format!(
        "for n in $(seq {SAMPLE}); do {} state mv null_resource.old_$n null_resource.new_$n; done",
        terraform.display()
    );
    let [theirs] = race(&sandbox, 3, "cp original terraform.tfstate", [&moves]);
    faster(
        "`mv -y`, 1,000 renames",
        sizes[1],
        "a `terraform state mv` loop, scaled up from 10",
        theirs / SAMPLE as f64 * FLEET as f64,
    );
    longer("`mv -y`, 10,000 renames", sizes[0], "1,000", sizes[1]);
}

fn main() {
    println!("| Work | tfstate-fix | Compared with | Ratio |\n|---|--:|---|---|");
    let small = states::state(100_000, 1);
    let groups: [(&str, &dyn Fn()); 11] = [
        ("large", &one_large_state),
        ("large", &listing),
        ("start", &start),
        ("fleet", &|| local_fleet(&small)),
        ("fleet", &|| fleet_in_a_bucket(&small)),
        ("renames", &renames),
        ("doctor", &doctor::beside_one_plan),
        ("upgrade", &upgrade::beside_a_loop_of_plans),
        ("growth", &growth_of_two_numbers),
        ("growth", &growth),
        ("versions", &versions::growth),
    ];
    let wanted = Vec::from_iter(std::env::args().skip(1));
    assert!(wanted.iter().all(|name| groups.iter().any(|(own, _)| own == name)), "no such group: {wanted:?}");
    for (_, run) in groups.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        run();
    }
}
