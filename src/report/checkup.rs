//! What `doctor` says beyond its findings: the errors and the losses of the plan, and where things stand.

use super::finding::Fact;
use super::groups::gather;
use super::style::{BOLD, GREEN, RED, YELLOW, commands, field, paint, wrap};
use super::{Report, StateReport, Status, change, nonzero};
use crate::base::{count, distinct, printable};
use crate::model::{Checkup, ExplainedError, Loss, LossAction, NotImported, Standing};

const HOW_TO_IMPORT: &str =
    "The plan creates these. If one exists, import it first: `tfstate-fix import ADDRESS ID`.";

impl LossAction {
    /// The name of the action in JSON, and what it does to the object.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            LossAction::Replace => ("replace", "is replaced"),
            LossAction::Destroy => ("destroy", "is destroyed"),
            LossAction::Create => ("create", "is created again"),
        }
    }
}

/// The address and the place of an error, as far as it has them.
pub(super) fn error_place(error: &ExplainedError) -> Option<String> {
    match (&error.address, &error.place) {
        (Some(address), Some(place)) => Some(format!("{address}, in {place}")),
        (address, place) => address.as_ref().map(ToString::to_string).or(place.clone()),
    }
}

fn losses_heading(checkup: &Checkup) -> &'static str {
    match checkup.patched {
        _ if checkup.is_unchecked => "What the plan of the private copy does",
        Some(_) => "What the plan still does, with the patch",
        None => "What the plan does",
    }
}

/// Errors that have the same summary and the same cause.
fn errors(alike: &[&ExplainedError]) -> String {
    let mut out = wrap(&format!("  {} ", paint(RED.bold(), "Error:")), &alike[0].summary);
    out.extend(alike.iter().filter_map(|error| error_place(error)).map(|place| wrap("    at ", &place)));
    out += &wrap("    ", &alike[0].why);
    out + &commands(distinct(alike.iter().flat_map(|error| &error.commands))) + "\n"
}

/// The clause that names the loss which another one follows from.
pub(super) fn cause(loss: &Loss) -> String {
    loss.because_of
        .as_ref()
        .map(|(address, action)| format!(", because {address} {}", action.words().1))
        .unwrap_or_default()
}

/// Each loss that has no other cause, with its effects under it. They come in that order.
fn losses_from_roots(all: &[Loss]) -> String {
    let mut out = String::new();
    let trees = all.chunk_by(|_, next| next.because_of.is_some());
    // Only losses without effects share their explanation, so that each effect stays under its own cause.
    for alike in
        gather(trees, |tree| (&tree[0].why, &tree[0].next, (tree.len() > 1).then_some(&tree[0].address)))
    {
        out += &losses(&Vec::from_iter(alike.iter().map(|tree| &tree[0])));
        for effects in gather(&alike[0][1..], |loss| (&loss.because_of, &loss.why, &loss.next)) {
            let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
            out.extend(losses(&effects).lines().map(indented));
        }
    }
    out
}

/// What is said of an object that was not imported.
pub(super) fn not_imported(NotImported { why, form, .. }: &NotImported) -> [Fact; 2] {
    let form = form.clone().unwrap_or("see \"Import\" in the provider's page for this type".into());
    [("Why", format!("{}.", why.trim_end_matches('.'))), ("Id", form)]
}

fn left_out(all: &[NotImported]) -> String {
    let mut out = String::new();
    for alike in gather(all, |each| (&each.why, &each.form)) {
        out.extend(alike.iter().map(|each| format!("  {}\n", paint(BOLD, &format!("# {}", each.address)))));
        out.extend(not_imported(alike[0]).iter().map(|(label, text)| field(label, text)));
        out.push('\n');
    }
    if out.is_empty() { out } else { out + &wrap("  ", HOW_TO_IMPORT) + "\n" }
}

/// Losses that have the same cause and the same next step.
fn losses(alike: &[&Loss]) -> String {
    let mut out = String::new();
    for loss in alike {
        out += &format!(
            "  {}\n",
            paint(BOLD, &format!("# {} {}{}", loss.address, loss.action.words().1, cause(loss)))
        );
        out.extend(loss.changes.iter().map(change::render));
    }
    let Loss { why, next, .. } = alike[0];
    out += &field("Why", why);
    out.extend((!next.is_empty()).then(|| field("Next", next)));
    out + &commands(distinct(alike.iter().flat_map(|loss| &loss.commands))) + "\n"
}

/// The errors and the losses.
pub fn details(checkup: &Checkup) -> String {
    let section = |heading: &str, body: String| {
        if body.is_empty() { body } else { format!("  {}\n\n{body}", paint(BOLD.underline(), heading)) }
    };
    let all_errors = |all: &[ExplainedError]| {
        gather(all, |error| (&error.summary, &error.why)).iter().map(|alike| errors(alike)).collect()
    };
    section("The errors in the log", all_errors(&checkup.log.errors))
        + &section("The errors of the plan", all_errors(&checkup.errors))
        + &section(losses_heading(checkup), losses_from_roots(&checkup.losses))
        + &section("What could not be imported", left_out(&checkup.not_imported))
}

/// What a plan does, in words that follow "terraform plan".
pub(super) fn outcome(standing: &Standing) -> String {
    let Standing { errors, created, updated, replaced, destroyed, forgotten, other, .. } = *standing;
    let counts = [
        (created, "to create"),
        (updated, "to update"),
        (replaced, "to replace"),
        (destroyed, "to destroy"),
        (forgotten, "to forget"),
    ];
    let mut parts = nonzero(&counts);
    parts.extend((other > 0).then(|| count(other, "other change")));
    match (errors, parts.is_empty()) {
        (0, true) => "shows no changes".into(),
        (0, false) => format!("shows {}", parts.join(", ")),
        _ => format!("fails with {}", count(errors, "error")),
    }
}

/// What a headline must say of the plans of a run, if any of them fails or would lose an object. It is a clause such as
/// "the plan replaces 1 object and destroys 2".
pub fn alarm(report: &Report) -> Option<String> {
    let standings = report.states.iter().filter_map(|state| state.standing);
    let standings = Vec::from_iter(standings.filter(|standing| standing.is_alarming()));
    let total = |number: fn(&Standing) -> usize| standings.iter().copied().map(number).sum::<usize>();
    let losses = [
        ("replace", total(|standing| standing.replaced)),
        ("destroy", total(|standing| standing.destroyed)),
        ("re-create", total(|standing| standing.created_again)),
        ("forget", total(|standing| standing.forgotten)),
    ];
    let failing = total(|standing| usize::from(standing.errors > 0));
    let working = standings.len() - failing;
    let subject = |plans| if report.states.len() == 1 { "the plan".into() } else { count(plans, "plan") };
    let ending = |plans| if plans == 1 { "s" } else { "" };
    let losses = losses.into_iter().filter(|(_, number)| *number > 0);
    let losses = Vec::from_iter(
        losses.map(|(verb, number)| format!("{verb}{} {}", ending(working), count(number, "object"))),
    );
    let clauses = [
        (failing > 0).then(|| format!("{} fail{}", subject(failing), ending(failing))),
        (working > 0).then(|| format!("{} {}", subject(working), losses.join(" and "))),
    ];
    clauses.into_iter().flatten().reduce(|first, second| format!("{first}, and {second}"))
}

/// The line that stands in place of "No findings" where there is an [`alarm`].
pub fn alarm_without_findings(report: &Report) -> Option<String> {
    let alarm = alarm(report)?;
    let (first, rest) = alarm.split_at(1);
    let sentence = paint(YELLOW.bold(), &format!("{}{rest}.", first.to_uppercase()));
    Some(format!("{sentence} There is no finding to patch.\n"))
}

/// Where one state stands, in sentences.
pub(super) fn standing(state: &StateReport) -> Vec<String> {
    let Some(checkup) = state.checkup else { return Vec::new() };
    let (program, plan) = (&checkup.program, format!("{} plan", checkup.program));
    let is_in_place = state.written.is_some_and(|written| written.output.is_none());
    let place = if checkup.is_unchecked && checkup.patched.is_some() { ", in the private copy" } else { "" };
    let sentence = checkup.current.as_ref().map(|current| {
        let before = outcome(current);
        let Some(patched) = &checkup.patched else { return format!("{plan} {before}.") };
        let after = outcome(patched) + place;
        match (checkup.needs_init, is_in_place) {
            (true, true) => format!("After `{program} init`, {plan} {after}."),
            (true, false) => {
                format!("{plan} {before}. With the patch, and after `{program} init`, it {after}.")
            }
            (false, true) if patched.errors > 0 && current.errors > 0 => format!("{plan} still {after}."),
            (false, true) => format!("{plan} now {after}."),
            (false, false) => format!("{plan} {before}. With the patch, it {after}."),
        }
    });
    checkup
        .unchecked
        .iter()
        .map(|what| format!("Not checked: {what}."))
        .chain(checkup.log.verdict.clone())
        .chain(sentence)
        .collect()
}

/// The words before a command that patches several findings.
pub(super) fn joint_lead(state: &StateReport, command: &String) -> String {
    let covered = Vec::from_iter(state.findings.iter().filter(|finding| finding.consents.contains(command)));
    let ids = distinct(covered.iter().map(|finding| finding.migration)).join(" and ");
    format!("To patch the {} of {ids}:", count(covered.len(), "finding"))
}

/// The last lines of a run. With `offers_fix`, it gives the command that writes each patch.
pub fn conclusion(report: &Report, offers_fix: bool) -> String {
    let mut out = String::new();
    for state in &report.states {
        let Some(checkup) = state.checkup else { continue };
        let name =
            if report.states.len() > 1 { format!("{}: ", printable(state.location)) } else { String::new() };
        let is_clean = checkup.standing(state.written.is_some()) == Some(&Standing::default());
        let sentences = standing(state);
        for (number, sentence) in sentences.iter().enumerate() {
            let line = wrap("", &format!("{name}{sentence}"));
            let style = if is_clean { GREEN.bold() } else { BOLD };
            let is_verdict = checkup.current.is_some() && number + 1 == sentences.len();
            out +=
                &if is_verdict { line.lines().map(|line| paint(style, line) + "\n").collect() } else { line };
        }
        if offers_fix
            && state.status == Status::Affected
            && let Some(command) = &checkup.fix_command
        {
            out += &format!("To write the patch:\n  {}\n", paint(BOLD, command));
        }
        if let Some(command) = &checkup.find_command {
            out += &format!("To look for the objects that exist already:\n  {}\n", paint(BOLD, command));
        }
        for command in &checkup.joint_commands {
            out += &format!("{}\n  {}\n", joint_lead(state, command), paint(BOLD, command));
        }
    }
    if out.is_empty() { out } else { format!("\n{out}") }
}
