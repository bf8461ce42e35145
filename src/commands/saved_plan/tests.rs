//! Saving a request and replaying it, on states in memory.

use anyhow::Result;

use super::{ReplayProposer, save_plan};
use crate::commands::testing::{Team, errors, request, state};
use crate::commands::{proposer_of, request_of};
use crate::history::SavedPlan;
use crate::run::Goal;

const OBJECTS: &str = "a=1 b=2 c=3!";

fn saved(team: &Team, line: &str) -> SavedPlan {
    let proposer = proposer_of(&request(line)).unwrap();
    save_plan(&team.path("plan"), &*proposer, &team.run(&*proposer, Goal::Save), &team.options).unwrap();
    SavedPlan::read(&team.path("plan")).unwrap()
}

fn replay(team: &Team, plan: &SavedPlan) -> Result<String> {
    let proposer = ReplayProposer::new(plan, proposer_of(&request_of(&plan.request)?)?, &team.options)?;
    Ok(errors(&team.run(&proposer, Goal::WRITE_ALL)))
}

#[test]
fn a_replay_writes_what_the_command_does_and_only_once() {
    for line in [
        "set t.* size 2",
        "set t.a tags {\"a\":1} --json --create",
        "unset t.b size --expect=1",
        "mv t.a t.a --key=self.id",
        "mv t.a u.a --retype --provider=hashicorp/u",
        "rm t.a t.c",
        "taint t.a",
        "untaint t.c",
        "replace-provider hashicorp/t other/t --target=t.b",
    ] {
        let (mut direct, mut team) = (Team::with(&[OBJECTS]), Team::with(&[OBJECTS]));
        for team in [&mut direct, &mut team] {
            team.options.consent.agreed.push("no-schema".into());
        }
        assert_eq!(errors(&direct.edit(line)), "", "{line}");
        let plan = saved(&team, line);
        // What was answered for the plan is not asked again.
        team.options.consent.agreed.clear();
        assert_eq!(team.text(0), state(1, OBJECTS), "{line}");
        assert_eq!(replay(&team, &plan).unwrap(), "", "{line}");
        assert!(replay(&team, &plan).unwrap().contains("applied already"), "{line}");
        assert_eq!(team.text(0), direct.text(0), "{line}");
    }
}

#[test]
fn a_plan_is_refused_if_its_state_or_its_request_is_not_the_reviewed_one() {
    let team = Team::with(&[OBJECTS]);
    let mut plan = saved(&team, "rm t.a");
    plan.request.arguments.push("t.b".into());
    assert!(replay(&team, &plan).unwrap().contains("than was reviewed"));
    plan.request.arguments.pop();
    plan.request.flags.push("--later".into());
    assert!(replay(&team, &plan).unwrap_err().to_string().contains("needs a newer tfstate-fix"));
    plan.request.flags.pop();
    team.states[0].write_as_terraform(state(2, OBJECTS));
    assert!(replay(&team, &plan).unwrap().contains("its serial was 1 and is now 2"));
    assert_eq!(team.objects(0), OBJECTS);
}
