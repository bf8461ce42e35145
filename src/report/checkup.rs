//! What `doctor` says beyond its findings: the errors and the losses of the plan, and where things stand.

use super::style::{BOLD, GREEN, RED, YELLOW, field, paint, wrap};
use super::{Report, StateReport, Status, change, text};
use crate::base::{count, printable};
use crate::model::{Checkup, ExplainedError, Loss, LossAction, Standing};

impl LossAction {
    /// Its name in JSON, and what a plan does to the object.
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

pub(super) fn losses_heading(checkup: &Checkup) -> &'static str {
    match checkup.patched {
        _ if checkup.is_unchecked => "What the plan of the private copy does",
        Some(_) => "What the plan still does, with the patch",
        None => "What the plan does",
    }
}

fn error(error: &ExplainedError) -> String {
    let place = error_place(error).map(|place| wrap("    at ", &place)).unwrap_or_default();
    wrap(&format!("  {} ", paint(RED.bold(), "Error:")), &error.summary)
        + &place
        + &wrap("    ", &error.why)
        + &text::commands(&error.commands)
        + "\n"
}

fn loss(loss: &Loss) -> String {
    let mut out = format!("  {}\n", paint(BOLD, &format!("# {} {}", loss.address, loss.action.words().1)));
    out.extend(loss.changes.iter().map(change::render));
    out += &field("Why", &loss.why);
    out.extend((!loss.next.is_empty()).then(|| field("Next", &loss.next)));
    out + &text::commands(&loss.commands) + "\n"
}

/// The errors and the losses.
pub fn details(checkup: &Checkup) -> String {
    let section = |heading: &str, body: String| {
        if body.is_empty() { body } else { format!("  {}\n\n{body}", paint(BOLD.underline(), heading)) }
    };
    section("The errors of the plan", checkup.errors.iter().map(error).collect())
        + &section(losses_heading(checkup), checkup.losses.iter().map(loss).collect())
}

/// What follows "terraform plan".
fn outcome(standing: &Standing) -> String {
    let Standing { errors, created, updated, replaced, destroyed, forgotten, other, .. } = *standing;
    let counts = [
        (created, "to create"),
        (updated, "to update"),
        (replaced, "to replace"),
        (destroyed, "to destroy"),
        (forgotten, "to forget"),
    ];
    let mut parts = Vec::from_iter(
        counts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")),
    );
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
    let standings = Vec::from_iter(
        report.states.iter().filter_map(|state| state.standing).filter(|own| own.is_alarming()),
    );
    let total = |number: fn(&Standing) -> usize| standings.iter().map(|own| number(own)).sum::<usize>();
    let losses = [
        ("replace", total(|own| own.replaced)),
        ("destroy", total(|own| own.destroyed)),
        ("re-create", total(|own| own.created_again)),
        ("forget", total(|own| own.forgotten)),
    ];
    let failing = total(|own| usize::from(own.errors > 0));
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
    Some(format!(
        "{} There is no finding to patch.\n",
        paint(YELLOW.bold(), &format!("{}{rest}.", first.to_uppercase()))
    ))
}

/// Where one state stands, in sentences.
pub(super) fn standing(state: &StateReport) -> Vec<String> {
    let Some(checkup) = state.checkup else { return Vec::new() };
    let (plan, is_in_place) =
        (format!("{} plan", checkup.program), state.written.is_some_and(|written| written.output.is_none()));
    let sentence = checkup.current.as_ref().map(|current| match &checkup.patched {
        Some(patched) if checkup.needs_init && is_in_place => {
            format!("After `{} init`, {plan} {}.", checkup.program, outcome(patched))
        }
        Some(patched) if checkup.needs_init => {
            format!(
                "{plan} {}. With the patch, and after `{} init`, it {}.",
                outcome(current),
                checkup.program,
                outcome(patched)
            )
        }
        Some(patched) if is_in_place => format!(
            "{plan} {} {}.",
            if patched.errors > 0 && current.errors > 0 { "still" } else { "now" },
            outcome(patched)
        ),
        Some(patched) => format!("{plan} {}. With the patch, it {}.", outcome(current), outcome(patched)),
        None => format!("{plan} {}.", outcome(current)),
    });
    let is_of_copy = checkup.is_unchecked && checkup.patched.is_some();
    let sentence = sentence.map(|sentence| {
        if is_of_copy {
            format!("{}, in the private copy.", sentence.trim_end_matches('.'))
        } else {
            sentence
        }
    });
    checkup.unchecked.iter().map(|what| format!("Not checked: {what}.")).chain(sentence).collect()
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
        if let Some(command) =
            checkup.fix_command.as_ref().filter(|_| offers_fix && state.status == Status::Affected)
        {
            out += &format!("To write the patch:\n  {}\n", paint(BOLD, command));
        }
    }
    if out.is_empty() { out } else { format!("\n{out}") }
}
