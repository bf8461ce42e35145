//! The interactive session, through a pseudo-terminal.

use crate::http::backend_with;
use crate::support::*;
use crate::terminal::Terminal;

const CONFIRM: &str = "(yes/no)";
const SECRET_PROMPT: &str = "client_secret (hidden";
const CTRL_C: &str = "\x03";

fn remaining(sandbox: &Sandbox, state: &str) -> Vec<String> {
    sandbox.run(&format!("plan --format json {state}")).ok().findings()
}

fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
    assert_eq!(sandbox.files(""), [".terraform.lock.hcl", STATE]);
}

#[test]
fn patch_skip_explain_and_a_hidden_secret_make_one_write() {
    let sandbox = Sandbox::demo();
    let mut session = Terminal::start(&sandbox, "");
    session.choose("Patch").answer(SECRET_PROMPT, "typed-secret");
    session.choose("Explain").choose("Skip").choose("Patch").choose("Patch").answer(CONFIRM, "yes");
    let screen = session.ends_with(0, "silently cancels the rotation");
    assert!(screen.contains("Azure answers 400") && !session.raw().contains("typed-secret"));
    assert!(
        screen.lines().all(|line| line.chars().count() <= 80 || line.trim().starts_with("gcloud ")),
        "{screen}"
    );

    assert!(sandbox.read(STATE).contains("\"client_secret\": \"typed-secret\""));
    assert_eq!(remaining(&sandbox, ""), ["aks-stale-start-date confirmed"]);
    assert_eq!(
        (sandbox.json(STATE)["serial"].as_u64(), sandbox.files_ending(".backup").len()),
        (Some(13), 1)
    );
    sandbox.shell(&format!("{} -y", screen.lines().last().unwrap())).ok();
    assert_eq!(remaining(&sandbox, "").len(), 4);
}

#[test]
fn enter_alone_never_writes() {
    let sandbox = Sandbox::demo();
    let mut session = Terminal::start(&sandbox, "");
    (0..4).for_each(|_| _ = session.answer("What now", ""));
    session.ends_with(0, "Nothing was written");

    let mut session = Terminal::start(&sandbox, "");
    session.choose("Patch").answer(SECRET_PROMPT, "").choose("Patch").choose("Skip").choose("Skip");
    session.answer("patch 1 finding in 1 state", "").ends_with(0, "Nothing was written");
    Terminal::start(&sandbox, "apply").answer(CONFIRM, "").ends_with(1, "cancelled");
    assert_untouched(&sandbox);
    Terminal::start(&sandbox, "apply").answer(CONFIRM, "yes").ends_with(0, "Patched 2 findings");
}

#[test]
fn quitting_writes_nothing() {
    let sandbox = Sandbox::demo();
    Terminal::start(&sandbox, "")
        .choose("Skip")
        .choose("Patch")
        .choose("Quit")
        .ends_with(0, "Nothing was written");
    Terminal::start(&sandbox, "").prompt("What now").keys(&["q"]).ends_with(0, "Nothing was written");
    assert_untouched(&sandbox);
}

#[test]
fn ctrl_c_at_any_prompt_writes_nothing_and_leaves_the_terminal_usable() {
    let sandbox = Sandbox::demo();
    let prompts: [fn(&mut Terminal) -> &mut Terminal; 3] = [
        |session| session.choose("Skip").choose("Patch").prompt("What now"),
        |session| session.choose("Patch").prompt(SECRET_PROMPT).keys(&["half-a-sec"]),
        |session| {
            session
                .choose("Skip")
                .choose("Patch")
                .choose("Patch")
                .choose("Patch")
                .prompt(CONFIRM)
                .keys(&["yes"])
        },
    ];
    for reach in prompts {
        let mut session = Terminal::start(&sandbox, "");
        reach(&mut session).keys(&[CTRL_C]).ends_with(1, "Interrupted. Nothing was written.");
        assert!(!session.raw().contains("half-a-sec"));
        assert_untouched(&sandbox);
    }
    sandbox.write("other.tfstate", fixture(PHANTOM));
    Terminal::start(&sandbox, "").prompt("Which states?").keys(&[CTRL_C]).ends_with(1, "Interrupted");
}

#[test]
fn a_state_that_changed_meanwhile_is_gone_through_again() {
    let sandbox = Sandbox::with_fixture(NO_SECRET);
    let mut session = Terminal::start(&sandbox, "");
    session.choose("Patch").answer(SECRET_PROMPT, "typed-secret").prompt(CONFIRM);
    sandbox.write(STATE, fixture(NO_SECRET).replace("\"k8s\"", "\"renamed\""));
    session.keys(&["yes\r"]).choose("Patch").answer(CONFIRM, "yes");
    session.ends_with(0, "changed while you were deciding, so it was not written. Starting again");
    assert!(sandbox.read(STATE).contains("\"renamed\"") && sandbox.read(STATE).contains("typed-secret"));
    assert_eq!(sandbox.files_ending(".backup").len(), 1);
}

#[test]
fn states_and_workspaces_are_found_and_a_secret_is_asked_once_per_client_id() {
    let sandbox = Sandbox::new();
    let states = [
        "a/terraform.tfstate",
        "a/terraform.tfstate.d/dev/terraform.tfstate",
        "b/terraform.tfstate",
        "loose.tfstate",
    ];
    states.iter().for_each(|name| sandbox.write(name, fixture(NO_SECRET)));
    sandbox.write(states[2], fixture(NO_SECRET).replace("11111111-", "22222222-"));
    sandbox.write("clean/terraform.tfstate", "{\"version\": 4}");
    sandbox.write("a/terraform.tfstate.backup", fixture(NO_SECRET));
    sandbox.write(".hidden/terraform.tfstate", fixture(NO_SECRET));

    let mut session = Terminal::start(&sandbox, "");
    session.prompt("Which states?").keys(&["\x1b[A", " ", "\r"]);
    session
        .choose("Patch all of this migration")
        .answer(SECRET_PROMPT, "first")
        .answer(SECRET_PROMPT, "second");
    session.answer("patch 3 findings in 3 states", "y").ends_with(0, "States: 1 clean, 4 affected");
    for (state, secret) in states.iter().zip(["first", "first", "second", ""]) {
        assert!(sandbox.read(state).contains(&format!("\"client_secret\": \"{secret}\"")), "{state}");
    }
}

#[test]
fn advice_offers_no_patch_and_a_clean_state_asks_nothing() {
    let sandbox =
        Sandbox::with_fixture("migrations/aks-autoscaler-pool-count/tf0.11.14-az1.35.0/broken.tfstate");
    let mut session = Terminal::start(&sandbox, "");
    session.choose("Go on").ends_with(0, "Upgrading alone plans to destroy the cluster");
    assert!(!session.raw().contains("Patch"));
    Terminal::start(&sandbox, "--provider-version azurerm=1.44.0").ends_with(0, "No findings");
    Terminal::start(&Sandbox::new(), "").ends_with(1, "there is no terraform.tfstate");
}

#[test]
fn a_held_lock_does_not_cost_the_answers() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let holder = sandbox.pause_under_lock("apply -y");
    let mut session = Terminal::start(&sandbox, "");
    session.choose("Patch").answer(CONFIRM, "yes").prompt("Try again?");
    drop(holder);
    session.keys(&["yes\r"]).ends_with(0, "Patched 1 finding");
}

#[test]
fn the_real_fix_is_shown_for_a_finding_that_a_refresh_brings_back_even_if_it_is_skipped() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let report = sandbox.run("plan --format json").ok().json();
    let next = report["states"][0]["findings"][0]["next"].as_str().unwrap();
    let screen = Terminal::start(&sandbox, "").choose("Skip").ends_with(0, "Next steps");
    let (before_question, at_end) = (screen.split("What now").next(), screen.split("Next steps").last());
    for part in [before_question, at_end] {
        assert!(unwrapped(part.unwrap()).contains(&unwrapped(next)), "{screen}");
    }
}

#[test]
fn states_are_found_at_the_depths_of_terragrunt_and_the_end_of_the_search_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("live/account/region/stage/group/unit/terraform.tfstate", fixture(PHANTOM));
    sandbox.write("a/b/c/d/e/f/too-deep/terraform.tfstate", fixture(NO_SECRET));
    let mut session = Terminal::start(&sandbox, "");
    let screen = session.choose("Patch").answer(CONFIRM, "yes").ends_with(0, "Patched 1 finding");
    assert!(
        unwrapped(&screen).contains("stopped 6 directories down, before a/b/c/d/e/f/too-deep"),
        "{screen}"
    );
}

#[test]
fn advice_is_shown_on_a_state_that_cannot_be_locked() {
    let (backend, sandbox) = (backend_with(&["fixable"]), Sandbox::new());
    let advice = fixture("migrations/aks-autoscaler-pool-count/tf0.11.14-az1.35.0/broken.tfstate");
    backend.with("advice", |slot| slot.state = Some(advice));
    let session = |name| Terminal::start(&sandbox, &format!("{}/{name}", backend.server.url()));
    session("advice").choose("Go on").ends_with(0, "Upgrading alone plans to destroy the cluster");
    assert!(session("fixable").ends_with(1, "--lock=false").contains("aks-phantom-upgrade-settings"));
}
