//! A disk that is really full, and one that is really read-only.

use crate::support::*;

#[test]
fn the_state_stays_as_it_was() {
    for (spoil, message) in [
        ("cat /dev/zero > disk/filler", "No space left"),
        ("mount -o remount,ro disk", "Read-only file system"),
    ] {
        let sandbox = Sandbox::with_fixture(PHANTOM);
        let script = format!(
            "mkdir disk; mount -t tmpfs -o size=1m none disk; cp {STATE} disk; {spoil} 2> /dev/null
             tfstate-fix apply disk -y; code=$?; cp disk/{STATE} after; exit $code"
        );
        Ran::of(sandbox.program("unshare").args(["--mount", "sh", "-c", &script])).fails(message);
        assert_eq!(sandbox.read("after"), fixture(PHANTOM));
    }
}
