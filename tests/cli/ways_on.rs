//! The one command that a refusal prints.

use regex::Regex;

use crate::support::states::state_text;
use crate::support::*;

/// The only command in the errors of a run.
fn printed(ran: Ran) -> String {
    let command = Regex::new("`(tfstate-fix [^`]+)`").unwrap();
    let all = Vec::from_iter(command.captures_iter(&ran.stderr).map(|found| found[1].to_owned()));
    let [only] = &all[..] else { panic!("{}", ran.stderr) };
    only.clone()
}

#[test]
fn a_restore_that_would_discard_later_work_leads_to_undo() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=1:x"));
    sandbox.run("set t.a v y -y").ok();
    sandbox.write(STATE, state_text(3, "l", "t.a=1:y t.b=2"));
    let command = printed(sandbox.run("restore -y").fails("later-work"));
    sandbox.shell(&format!("{command} -y")).ok();
    assert_eq!(sandbox.objects(STATE), "t.a=1:x t.b=2");
}

#[test]
fn the_command_that_agrees_writes_where_and_as_the_run_would_have() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=1 t.b=2"));
    let actions = r#"["mv t.a t.x", "mv t.b t.a", "mv t.x t.b"]"#;
    sandbox.write(
        "swap.hcl",
        format!("migration \"state\" \"swap\" {{\nskip_plan = true\nactions = {actions}\n}}\n"),
    );
    sandbox
        .shell(&printed(sandbox.run("run swap.hcl --out saved").fails("may-repeat")))
        .ok()
        .says("Saved the plan");
    assert_eq!(sandbox.objects(STATE), "t.a=1 t.b=2");

    let command =
        printed(sandbox.run("run swap.hcl --reason ticket-7 --lock-timeout 90s").fails("may-repeat"));
    sandbox.shell(&format!("{command} -y")).ok();
    sandbox.run("history").ok().says("ticket-7");

    sandbox.write("terraform.tfstate.backup", state_text(9, "l", "t.a=1"));
    sandbox.write(STATE, "");
    let output = sandbox.run("doctor terraform.tfstate --fix --output out.tfstate -y").stdout;
    let command = output.lines().find(|line| line.trim().starts_with("tfstate-fix doctor")).unwrap();
    sandbox.shell(&format!("{command} -y"));
    assert_eq!((sandbox.read(STATE), sandbox.objects("out.tfstate")), (String::new(), "t.a=1".to_owned()));
}
