//! What real plans showed about a finding's patch.

use crate::base::count;

/// What real plans showed where a finding was patched.
#[derive(Clone)]
pub struct Verified {
    pub without_refresh: Diff,
    pub after_refresh: Diff,
    /// The edited objects that a plan of the patched state destroys.
    pub destroyed: Vec<String>,
    /// The edited objects that this plan replaces.
    pub replaced: Vec<String>,
    /// For a finding that changes no value: what the plans of the patched state do at its addresses.
    pub actions: Option<String>,
}

/// The plan's diff for the patched values, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Diff {
    /// There is none, and there was none.
    None,
    /// There is none, where there was one or the plan failed.
    Gone,
    /// The plan failed, or left the resource out.
    Unknown,
    /// The refresh brings the old value or its diff back.
    Returns,
    Remains,
    /// The patch causes it.
    New,
}

impl Diff {
    /// From whether there is a diff without the patch and with it. `None` stands for a plan that does not tell.
    pub fn between(before: Option<bool>, after: Option<bool>) -> Self {
        match (before, after) {
            (_, None) => Diff::Unknown,
            (Some(false), Some(false)) => Diff::None,
            (_, Some(false)) => Diff::Gone,
            (Some(false), Some(true)) => Diff::New,
            (_, Some(true)) => Diff::Remains,
        }
    }
}

impl Verified {
    pub fn sentence(&self) -> String {
        if let Some(actions) = &self.actions {
            return format!("{actions}.");
        }
        let without_refresh = match self.without_refresh {
            Diff::None => "there is no diff, with or without the patch",
            Diff::Gone => "the diff is gone",
            Diff::Unknown => "the plan does not tell",
            Diff::Returns | Diff::Remains => "the diff remains, so the patch does not help",
            Diff::New => "the patch causes a diff",
        };
        let after_refresh = match (self.without_refresh, self.after_refresh) {
            (Diff::None | Diff::Gone, Diff::None) | (Diff::Gone, Diff::Gone) => "That holds after a refresh",
            (_, Diff::None) => "After a refresh, there is no diff",
            (_, Diff::Gone) => "After a refresh, the diff or error is gone",
            (_, Diff::Unknown) => "After a refresh, the plan does not tell",
            (_, Diff::Returns) => "The fault returns on refresh",
            (_, Diff::Remains) => "It remains after a refresh",
            (_, Diff::New) => "After a refresh, the patch causes a diff",
        };
        let losses = String::from_iter(self.losses().map(|loss| format!(" With the patch, {loss}.")));
        format!("with -refresh=false, {without_refresh}. {after_refresh}.{losses}")
    }

    /// A clause for what is destroyed, and one for what is replaced.
    pub fn losses(&self) -> impl Iterator<Item = String> {
        let still = if self.after_refresh == Diff::New { "" } else { "still " };
        let clause = move |(verb, addresses): (&str, &Vec<String>)| {
            let (first, others) = addresses.split_first()?;
            Some(format!("the plan {still}{verb} {first}{}", and_others(others.len())))
        };
        [("destroys", &self.destroyed), ("replaces", &self.replaced)].into_iter().filter_map(clause)
    }
}

/// ` and 2 others`, or nothing if there are none.
pub fn and_others(number: usize) -> String {
    if number == 0 { String::new() } else { format!(" and {}", count(number, "other")) }
}
