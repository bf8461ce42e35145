//! The judge and the prover, on the recorded plans of `testdata/plans`.

use std::cell::RefCell;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::prover::{PlanRequest, PlanSource};
use super::*;
use crate::commands::Request;
use crate::commands::edit::SET;
use crate::commands::refactor::{Action, Importer, MV, Step, Subject, propose_actions};
use crate::evidence::Evidence;
use crate::model::{Finding, PlanCheck, Standing};
use crate::redact::KnownSecrets;
use crate::state::{Excerpt, State};
use crate::terraform::{Import, PlanError, PlanOutput, PlanSite};

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!("testdata/plans/{name}")).unwrap()
}

/// A plan that was recorded, or the summary of the error with which a plan fails.
type Answer = Result<Value, &'static str>;

fn plan(name: &str) -> Answer {
    Ok(serde_json::from_str(&recorded(&format!("{name}.json"))).unwrap())
}

/// The source that answers from recordings, and notes what it is asked.
struct Recordings {
    /// The user's own plan, or `None` where it cannot be made.
    users_plan: Option<Answer>,
    control: Answer,
    patched: Answer,
    asked: RefCell<Vec<PlanSite>>,
}

impl Recordings {
    fn with(patched: Answer) -> Self {
        Recordings {
            users_plan: Some(plan("own")),
            control: plan("control"),
            patched,
            asked: RefCell::default(),
        }
    }
}

impl PlanSource for Recordings {
    fn plans_in_place(&self) -> bool {
        self.users_plan.is_some()
    }

    fn initialise_for(&self, _: &[PlanError]) -> Result<bool> {
        Ok(false)
    }

    fn plan(&self, PlanRequest { place, state, .. }: PlanRequest) -> Result<PlanResult> {
        self.asked.borrow_mut().push(place);
        let answer = match place {
            PlanSite::Real => self.users_plan.clone().unwrap(),
            // The real directory is one more path, too.
            PlanSite::MovedCopy => plan("own"),
            PlanSite::Copy if state == recorded("current.tfstate") => self.control.clone(),
            PlanSite::Copy => self.patched.clone(),
        };
        let output = match answer {
            Ok(json) => PlanOutput::Json(json.to_string().into_bytes()),
            Err(summary) => {
                PlanOutput::Failed(vec![PlanError { summary: summary.into(), ..PlanError::default() }].into())
            }
        };
        PlanResult::read(output, state, None)
    }
}

impl Importer for Recordings {
    fn import(&self, _: usize, _: &str, _: &[Import]) -> Result<Vec<Excerpt>> {
        bail!("no import is recorded")
    }
}

fn set(name: &str, value: &str) -> Action {
    Action::of(&Request::new(SET, [&format!("terraform_data.{name}"), "triggers_replace", value])).unwrap()
}

fn mv(from: &str, to: &str) -> Action {
    Action::of(&Request::new(MV, [from, to].map(|name| format!("terraform_data.{name}")))).unwrap()
}

/// The findings of the actions on the recorded state, their trial, and what the judge has against them.
fn judged(source: &Recordings, actions: &[Action]) -> (Vec<Finding>, Trial, Vec<Rejection>) {
    let (text, cache) = (recorded("current.tfstate"), PlanCache::default());
    let subject =
        Subject { state: &State::parse(&text).unwrap(), evidence: &Evidence::default(), location: "" };
    let step = |action| Step {
        action,
        state: 0,
        to_state: None,
        label: None,
        prints_blocks: false,
        is_reviewed: false,
    };
    let proposal = propose_actions(&[subject], &Vec::from_iter(actions.iter().map(step)), source)
        .unwrap()
        .proposals
        .remove(0);
    let (patched, prover) =
        (proposal.patch.result(text.as_bytes()).unwrap(), Prover { source, state: &text, cache: &cache });
    prover.trial(&patched, "").unwrap();
    let trial = prover.trial(&patched, "").unwrap();
    let rejections =
        judge_patch(&proposal.findings, &trial, &State::parse(&patched).unwrap(), &KnownSecrets::default);
    (proposal.findings, trial, rejections)
}

#[track_caller]
fn assert_rejects(source: &Recordings, action: Action, ground: Ground, words: &str) {
    let rejections = Vec::from_iter(
        judged(source, &[action]).2.into_iter().map(|rejection| (rejection.ground, rejection.why)),
    );
    assert!(
        matches!(&rejections[..], [(found, why)] if *found == ground && why.contains(words)),
        "{rejections:?}"
    );
}

#[test]
fn a_patch_that_helps_passes_on_three_plans_although_the_copy_differs_elsewhere() {
    for (name, action, replaced) in [("cured", set("changed", "new"), 0), ("renamed", mv("old", "new"), 1)] {
        let source = Recordings::with(plan(name));
        let (_, trial, rejections) = judged(&source, &[action]);
        assert!(rejections.is_empty(), "{name}");
        assert_eq!(*source.asked.borrow(), [PlanSite::Real, PlanSite::Copy, PlanSite::Copy]);
        // The copy replaces `hashed` too.
        assert_eq!(Standing::of(&trial.patched.believed().unwrap()).replaced, replaced);
    }
}

#[test]
fn a_patch_that_the_plans_disprove_is_rejected() {
    for (answer, action, words) in [
        (plan("not-cured"), set("changed", "other"), "terraform_data.changed still has a diff"),
        (
            plan("harmed"),
            set("steady", "other"),
            "terraform_data.steady is replaced, because of triggers_replace",
        ),
        (plan("forgotten"), mv("old", "dropped"), "it forgets terraform_data.dropped"),
        (plan("control"), set("changed", "new"), "the refresh undoes the patch"),
        (Err("a number is required"), set("changed", "new"), "the plan fails: a number is required"),
    ] {
        assert_rejects(&Recordings::with(answer), action, Ground::Disproved, words);
    }
}

#[test]
fn nothing_is_claimed_where_the_copy_differs() {
    let source = Recordings::with(plan("hash-set"));
    assert_rejects(
        &source,
        set("hashed", "other"),
        Ground::CopyDiffers,
        "does not plan terraform_data.hashed as",
    );
    let (mut findings, trial, _) = judged(&source, &[set("hashed", "other")]);
    record_proofs(&mut findings, &trial);
    assert!(findings[0].verified.is_none());

    for source in [
        Recordings { control: Err("no such file"), ..Recordings::with(plan("cured")) },
        Recordings { users_plan: Some(Err("no such file")), ..Recordings::with(plan("cured")) },
    ] {
        assert_rejects(&source, set("changed", "new"), Ground::CopyDiffers, "\"no such file\"");
        assert_eq!(*source.asked.borrow(), [PlanSite::Real, PlanSite::Copy]);
    }
}

#[test]
fn the_same_errors_prove_nothing() {
    let source = Recordings {
        users_plan: Some(Err("broken")),
        control: Err("broken"),
        ..Recordings::with(Err("broken"))
    };
    assert_rejects(&source, set("changed", "new"), Ground::NoProgress, "the same errors");
}

#[test]
fn without_the_users_own_plan_a_second_path_shows_what_the_copy_invents() {
    let (source, text) =
        (Recordings { users_plan: None, ..Recordings::with(plan("cured")) }, recorded("current.tfstate"));
    let current = Prover { source: &source, state: &text, cache: &PlanCache::default() }.current().unwrap();
    assert_eq!(
        Vec::from_iter(current.doubts.addresses().map(ToString::to_string)),
        ["terraform_data.hashed"]
    );
    assert_eq!(Standing::of(&current.believed().unwrap()).replaced, 1);
}

#[test]
fn an_edit_is_followed_to_the_address_that_a_later_move_gives_it() {
    let mut renamed = plan("cured").unwrap();
    let changes = renamed["resource_changes"].as_array_mut().unwrap();
    changes.iter_mut().find(|change| change["name"] == "changed").unwrap()["address"] =
        "terraform_data.other".into();
    let source = Recordings::with(Ok(renamed));
    assert_rejects(&source, set("changed", "new"), Ground::Unproven, "leaves terraform_data.changed out");
    assert!(judged(&source, &[set("changed", "new"), mv("changed", "other")]).2.is_empty());
}

#[test]
fn a_pending_import_or_moved_block_is_a_change_to_the_plan_check() {
    let (_, trial, rejections) = judged(&Recordings::with(plan("renamed")), &[mv("old", "new")]);
    let check = |check| check_plan(&trial, &rejections, check, &KnownSecrets::default());
    let refusal = check(PlanCheck::IsEmpty).unwrap_err().to_string();
    assert!(refusal.contains("after_block (move)") && refusal.contains("imported (import)"), "{refusal}");
    assert!(!refusal.contains("hashed") && check(PlanCheck::Succeeds).is_ok(), "{refusal}");
}

/// Whatever the copy makes of each object, the plan that is believed has the user's own changes where the patch has none.
#[test]
fn no_difference_of_the_copy_reaches_the_believed_plan() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut any_plan = || {
            let change = |number: usize| {
                let actions = [&["no-op"][..], &["update"], &["delete", "create"], &["create"], &["delete"]]
                    [random.usize(..5)];
                let before = if actions == ["create"] { Value::Null } else { json!({"v": 0}) };
                let after = match actions {
                    ["delete"] => Value::Null,
                    ["no-op"] => before.clone(),
                    _ => json!({"v": random.u8(1..3)}),
                };
                let change = json!({"address": format!("a.n{number}"), "change": {"actions": actions, "before": before, "after": after}});
                (random.u8(..8) > 0).then_some(change)
            };
            let json = json!({"resource_changes": Vec::from_iter((0..6).filter_map(change))});
            PlanResult::read(PlanOutput::Json(json.to_string().into_bytes()), "", None).unwrap()
        };
        let (users_plan, copy) = (any_plan(), any_plan());
        let told = |planned: &PlanResult| {
            let changes = planned.believed().unwrap().changes.clone().into_iter();
            let mut told =
                Vec::from_iter(changes.map(|planned| {
                    (planned.address, planned.change.actions, planned.change.after.to_string())
                }));
            told.sort();
            told
        };
        assert_eq!(told(&control::corrected(&copy, &users_plan, &copy)), told(&users_plan), "seed {seed}");
    }
}
