//! The report on an upgrade: what the other versions cannot read, what they change, and where each state stands.

mod diff;
mod markdown;
mod text;

pub use diff::diff;
pub use markdown::markdown;
pub use text::text;

use super::groups::gather;
use super::{FindingReport, Report, StateReport, Status, checkup};
use crate::base::{count, distinct};
use crate::model::{Note, NoteKind, PlanComparison, PlanDifference, Readiness, UpgradeError};

/// Entries of which the same is to be said.
struct Group<'r> {
    title: String,
    /// Labelled sentences about all of them.
    facts: Vec<(&'static str, String)>,
    /// The location of each entry's state, and its address.
    entries: Vec<(&'r str, String)>,
}

/// The notes on one resource type: each sentence with its entries.
struct TypeNotes<'r> {
    type_name: &'r str,
    groups: Vec<Group<'r>>,
}

/// One row of the table with which the report ends.
struct Row<'r> {
    label: &'static str,
    states: Vec<&'r str>,
    /// Whether the reader has anything to do about them, and so wants their names.
    is_named: bool,
}

/// `3 entries in 2 states`
fn size(groups: &[&Group]) -> String {
    let locations =
        Vec::from_iter(groups.iter().flat_map(|group| &group.entries).map(|(location, _)| *location));
    format!("{} in {}", entries(locations.len()), count(distinct(locations).len(), "state"))
}

fn entries(number: usize) -> String {
    format!("{number} {}", if number == 1 { "entry" } else { "entries" })
}

fn sentence(text: &str) -> String {
    let mut characters = text.trim_end_matches('.').chars();
    // The name of a provider or of an attribute stays as it is.
    let is_word = text.split(' ').next().is_some_and(|word| word.chars().all(char::is_alphabetic));
    let first = characters
        .next()
        .map(|first| if is_word { first.to_uppercase().collect() } else { first.to_string() });
    format!("{}{}.", first.unwrap_or_default(), characters.as_str())
}

/// The versions that were asked, as in `hashicorp/aws 6.46.0`.
fn versions(report: &Report) -> String {
    let asked =
        report.states.iter().filter_map(|state| state.forecast).flat_map(|(forecast, _)| &forecast.providers);
    distinct(asked.map(|each| format!("{} {}", each.provider.short(), each.version))).join(", ")
}

/// The sentences on what was checked, and what was not.
fn coverage(report: &Report) -> String {
    let judged =
        report.states.iter().filter_map(|state| state.forecast).map(|(forecast, _)| forecast.entries);
    let unchecked = report.unchecked.unwrap_or_default();
    format!("Asked {}, and got a verdict on {}. {unchecked}", versions(report), entries(judged.sum()))
}

fn findings<'r>(report: &'r Report) -> Vec<Group<'r>> {
    let all = report
        .states
        .iter()
        .flat_map(|state| state.findings.iter().map(move |finding| (state.location, finding)));
    let alike = gather(all, |(_, finding)| (finding.migration, finding.because, finding.next));
    let group = |members: Vec<(&'r str, &FindingReport)>| {
        let first = members[0].1;
        Group {
            title: format!("{} ({})", first.summary, first.migration),
            facts: vec![("Why", sentence(first.because)), ("Next", first.next.into())],
            entries: members
                .iter()
                .map(|(location, finding)| (*location, finding.address.to_string()))
                .collect(),
        }
    };
    alike.into_iter().map(group).collect()
}

fn grouped<'r>(notes: impl IntoIterator<Item = (&'r str, &'r Note)>) -> Vec<Group<'r>> {
    let group = |members: Vec<(&'r str, &Note)>| Group {
        title: sentence(&members[0].1.text),
        facts: Vec::new(),
        entries: members.iter().map(|(location, note)| (*location, note.address.to_string())).collect(),
    };
    gather(notes, |(_, note)| note.text.clone()).into_iter().map(group).collect()
}

/// The entries that could not be judged, by the reason.
fn unjudged<'r>(report: &'r Report) -> Vec<Group<'r>> {
    let of_state = |state: &'r StateReport| {
        state
            .forecast
            .into_iter()
            .flat_map(|(forecast, _)| forecast.unjudged())
            .map(|note| (state.location, note))
    };
    grouped(report.states.iter().flat_map(of_state))
}

fn notes<'r>(report: &'r Report) -> Vec<TypeNotes<'r>> {
    let of_state = |state: &'r StateReport| {
        state
            .forecast
            .into_iter()
            .flat_map(|(forecast, _)| &forecast.notes)
            .map(|note| (state.location, note))
    };
    let type_of = |note: &'r Note| note.address.instance.resource.type_name.as_str();
    let mut all = Vec::from_iter(
        report.states.iter().flat_map(of_state).filter(|(_, note)| note.kind != NoteKind::CannotTell),
    );
    all.sort_by_key(|(_, note)| (type_of(note), note.kind));
    let of_type = |members: Vec<(&'r str, &'r Note)>| TypeNotes {
        type_name: type_of(members[0].1),
        groups: grouped(members),
    };
    gather(all, |(_, note)| type_of(note)).into_iter().map(of_type).collect()
}

fn error_line(UpgradeError { summary, address, place, is_new }: &UpgradeError) -> String {
    let at = Vec::from_iter(
        address.iter().map(ToString::to_string).chain(place.clone()).map(|at| format!("`{at}`")),
    );
    let at = if at.is_empty() { String::new() } else { format!(" at {}", at.join(", in ")) };
    let (kind, today) = if *is_new { ("New error", "") } else { ("Error", " Today's plan fails there too.") };
    format!("{kind}{at}: {}{today}", sentence(summary))
}

fn difference_line(PlanDifference { address, today, upgraded, attributes }: &PlanDifference) -> String {
    let verb = |action: &str| match action {
        "keep" => "left as it is".to_owned(),
        "forget" => "forgotten".into(),
        "destroy" => "destroyed".into(),
        "read" => "read during the apply".into(),
        other => format!("{other}d"),
    };
    let names = Vec::from_iter(attributes.iter().map(|name| format!("`{name}`"))).join(", ");
    let cause = if names.is_empty() { names } else { format!(", because of {names}") };
    let before = if [*upgraded, PlanDifference::UNKNOWN].contains(today) {
        String::new()
    } else {
        format!(" Today it is {}.", verb(today))
    };
    format!("`{address}` is {}{cause}.{before}", verb(upgraded))
}

/// What the real plans of a state show: one sentence, and then a line for each difference.
fn plans(state: &StateReport) -> Option<(String, Vec<String>)> {
    Some(match state.forecast?.0.plans.as_ref()? {
        Err(why) => (sentence(&format!("Not checked: real plans, since {why}")), Vec::new()),
        Ok(PlanComparison { program, is_today_in_copy, today, upgraded, errors, differences }) => {
            let (before, after) = (checkup::outcome(today), checkup::outcome(upgraded));
            let lines =
                Vec::from_iter(errors.iter().map(error_line).chain(differences.iter().map(difference_line)));
            let start =
                if *is_today_in_copy { "With today's versions, in the private copy" } else { "Today" };
            let end = match (today.errors, upgraded.errors) {
                (0, _) if lines.is_empty() => " The upgrade changes nothing in it.",
                (0, _) | (_, 0) => "",
                _ => {
                    " The plan must work today to show what the upgrade changes. `tfstate-fix doctor` explains its errors."
                }
            };
            (format!("{start}, {program} plan {before}. After the upgrade, it {after}.{end}"), lines)
        }
    })
}

/// What is said of a state beside its findings, each with its level in SARIF.
pub(super) fn remarks(state: &StateReport) -> Vec<(&'static str, String)> {
    let Some((forecast, _)) = state.forecast else { return Vec::new() };
    let judged = forecast.notes.iter().filter(|note| note.kind != NoteKind::CannotTell);
    let mut remarks =
        Vec::from_iter(judged.map(|note| ("note", format!("{}: {}", note.address, sentence(&note.text)))));
    remarks.extend(forecast.unjudged().map(|note| {
        ("warning", format!("{}: only a plan can tell. {}", note.address, sentence(&note.text)))
    }));
    if let Some((summary, lines)) = plans(state) {
        remarks.push(("note", summary));
        remarks.extend(lines.into_iter().map(|line| ("warning", line)));
    }
    remarks
}

/// The table. It always has its first three rows.
fn rows<'r>(report: &'r Report) -> Vec<Row<'r>> {
    let row = |label, readiness: Option<Readiness>| {
        let is_in = |state: &&StateReport| {
            let is_read = !matches!(state.status, Status::Failed | Status::Locked | Status::Skipped);
            (if is_read { state.forecast } else { None }).map(|(_, readiness)| readiness) == readiness
        };
        let is_named = !matches!(readiness, Some(Readiness::Ready | Readiness::NotConcerned));
        Row {
            label,
            is_named,
            states: report.states.iter().filter(is_in).map(|state| state.location).collect(),
        }
    };
    let mut rows = vec![
        row("Ready", Some(Readiness::Ready)),
        row("Need work", Some(Readiness::NeedsWork)),
        row("Need a plan to tell", Some(Readiness::NeedsPlan)),
    ];
    let others = [row("Not concerned", Some(Readiness::NotConcerned)), row("Not checked", None)];
    rows.extend(others.into_iter().filter(|row| !row.states.is_empty()));
    rows
}
