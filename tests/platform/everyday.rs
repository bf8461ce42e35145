//! The everyday commands, and the files that they leave.

use std::path::MAIN_SEPARATOR;

use serde_json::json;

use crate::support::*;

pub fn the_demo_is_patched_and_restored() {
    let sandbox = Sandbox::demo();
    sandbox.run("plan").ok().says("4 findings").never_says(SECRET);
    sandbox
        .run(&format!("apply -y --include-suspected --var client_secret={SECRET}"))
        .ok()
        .says("Patched 4 findings");
    sandbox.run("plan --detailed-exitcode --include-suspected").ok();
    assert_eq!(sandbox.read(&sandbox.files_ending(".tfstate.backup")[0]), fixture("demo/terraform.tfstate"));
    sandbox.run("restore -y").ok().says("Restored");
    assert_eq!(without_serial(&sandbox.read(STATE)).1, without_serial(&fixture("demo/terraform.tfstate")).1);
    let left = sandbox.files("").into_iter().filter(|name| !name.starts_with(".tfstate-fix/"));
    assert_eq!(Vec::from_iter(left), [".terraform.lock.hcl", STATE]);
}

pub fn a_resource_moves_between_states_and_back() {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"id": "moved-object"}})));
    sandbox.write("other/main.tf", "");
    sandbox.run("mv a_b.r a_b.s -y").ok();
    sandbox.run("mv a_b.s a_b.t --to-state other -y").ok();
    let homes = || [STATE, "other/terraform.tfstate"].map(|name| sandbox.read(name).contains("moved-object"));
    assert_eq!(homes(), [false, true]);
    sandbox.run("undo -y").ok();
    assert_eq!((homes(), &sandbox.json(STATE)["resources"][0]["name"]), ([true, false], &json!("s")));
}

pub fn paths_are_stored_with_slashes_and_ignores_match_them() {
    let sandbox = Sandbox::new();
    for name in ["envs/prod/terraform.tfstate", "envs/my test/terraform.tfstate"] {
        sandbox.write(name, fixture(PHANTOM));
    }
    sandbox.write(
        ".tfstate-fix.hcl",
        "backup_dir = \"kept\"\nignore {\naddress = \"*\"\nstate = \"envs\\\\my test/*\"\nreason = \"r\"\n}\n",
    );
    sandbox.write("list", format!("envs{MAIN_SEPARATOR}prod lock=true\r\n'envs{MAIN_SEPARATOR}my test'\r\n"));
    sandbox.run("plan --states-from list --out plan.json").ok().says("1 to patch").says("Ignored: ");
    sandbox.run("apply --plan plan.json -y").ok().says("restore envs/prod/terraform.tfstate");
    // The folder's name has the checksum of `../envs/prod/terraform.tfstate`.
    assert!(sandbox.files_ending(".tfstate.backup")[0].starts_with("kept/terraform.tfstate-ab62b7392fc8/"));
    for name in sandbox.files_ending(".json") {
        let text = sandbox.read(&name);
        assert!(!text.lines().any(|line| line.contains("envs\\") || line.contains("..\\")), "{text}");
    }
}

#[cfg(unix)]
fn is_private(path: &std::path::Path) -> bool {
    std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077 == 0
}

#[cfg(windows)]
fn is_private(path: &std::path::Path) -> bool {
    use windows_permissions::constants::{SeObjectType, SecurityInformation};
    let descriptor = windows_permissions::wrappers::GetNamedSecurityInfo(
        path,
        SeObjectType::SE_FILE_OBJECT,
        SecurityInformation::Dacl,
    )
    .unwrap();
    let (list, user) =
        (descriptor.dacl().unwrap(), windows_permissions::utilities::current_process_sid().unwrap());
    let mut named = (0..list.len()).map(|number| list.get_ace(number).unwrap().sid().unwrap());
    named.all(|sid| *sid == *user || sid.to_string() == "S-1-5-18")
}

/// Windows passes this on to each new file. Wine instead lets everyone read a new file that is not given a list.
#[cfg(windows)]
fn share_with_administrators(folder: &std::path::Path) {
    use windows_permissions::constants::{SeObjectType, SecurityInformation};
    let user = windows_permissions::utilities::current_process_sid().unwrap();
    let list: windows_permissions::LocalBox<windows_permissions::SecurityDescriptor> =
        format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;BA)", *user).parse().unwrap();
    let what = SecurityInformation::Dacl | SecurityInformation::ProtectedDacl;
    windows_permissions::wrappers::SetNamedSecurityInfo(
        folder,
        SeObjectType::SE_FILE_OBJECT,
        what,
        None,
        None,
        list.dacl(),
        None,
    )
    .unwrap();
}

pub fn backups_are_private() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    #[cfg(windows)]
    share_with_administrators(&sandbox.path(""));
    let before = is_private(&sandbox.path(STATE));
    sandbox.run("apply -y").ok();
    let backup = sandbox.path(&sandbox.files_ending(".tfstate.backup")[0]);
    assert!(backup.ancestors().take(3).all(is_private));
    assert!(!before && !is_private(&sandbox.path(STATE)));
}

pub fn a_long_path_is_no_obstacle() {
    // The state's own path is within Windows's usual limit of 260 characters, and that of its backup is not.
    let sandbox = Sandbox::new();
    let state = format!("{}/{STATE}", "d".repeat(220 - sandbox.path("").as_os_str().len()));
    sandbox.write(&state, fixture(PHANTOM));
    sandbox.run(&format!("apply -y {state}")).ok();
    sandbox.run(&format!("restore -y {state}")).ok().says("Restored");
}

pub fn the_built_in_migrations_pass_their_tests() {
    Sandbox::new().run("migrations test").ok().says("0 failed");
}

pub fn the_deepest_nesting_does_not_overflow_the_stack() {
    for depth in [100, 1000, 100_000] {
        let nested = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let sandbox = Sandbox::with_state(
            state_of("a_b", json!({"attributes": {"a": "NESTED"}})).replace("\"NESTED\"", &nested),
        );
        sandbox.write("main.tf", format!("resource \"a_b\" \"r\" {{\na = {nested}\n}}\n"));
        for command in ["plan", "show a_b.r"] {
            let ran = sandbox.run(command);
            assert!(matches!(ran.code, Some(0 | 1)), "{depth}: {ran:?}");
        }
    }
}
