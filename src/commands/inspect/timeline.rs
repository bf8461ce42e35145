//! The timelines of many states, for `history --since`.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::for_each_state;
use crate::backend::{BackendError, StateHandle};
use crate::history::{CopySummary, History, Timeline};
use crate::run::{Pipeline, RunOptions, StateRun};
use crate::state::starts_like_a_state;

/// The size from which an object with an unusual name is first asked for its start.
const WORTH_A_PEEK: u64 = 1 << 20;

/// The timeline of one state. It has errors, and no writes, if the state could not be reached.
pub struct StateTimeline {
    pub location: String,
    pub timeline: Timeline,
}

/// The timeline of each state from `since` on.
pub fn timelines(pipeline: &Pipeline, states: Vec<StateRun>, since: Timestamp) -> Vec<StateTimeline> {
    let work = |handle: &mut StateHandle| {
        let mut timeline = timeline(pipeline.options, handle, since)?;
        timeline.warnings.append(&mut handle.warnings);
        Ok(timeline)
    };
    let has_failed = |timeline: &Timeline| !timeline.errors.is_empty();
    let whole = |(location, timeline): (String, Result<Timeline>)| {
        let failed = |error| Timeline { errors: vec![format!("{error:#}")], ..Timeline::default() };
        StateTimeline { location, timeline: timeline.unwrap_or_else(failed) }
    };
    for_each_state(pipeline, states, work, has_failed).into_iter().map(whole).collect()
}

fn timeline(options: &RunOptions, handle: &StateHandle, since: Timestamp) -> Result<Timeline> {
    if handle.last_change.is_some_and(|last| last < since) {
        return Ok(Timeline::default());
    }
    if handle.may_be_foreign && handle.size >= Some(WORTH_A_PEEK) {
        let start = handle.backend.peek()?;
        if !start.is_empty() && !starts_like_a_state(&start) {
            return Ok(Timeline::default());
        }
    }
    let timeline = Timeline::of(handle, since, || history(options, handle))?;
    // A directory may never have been applied, but a file or a URL without any trace is mistyped.
    if timeline.is_missing && handle.workdir.is_none() {
        bail!(BackendError::Missing);
    }
    Ok(timeline)
}

/// The history of a state, which is read only if nothing but its lineage can tell whose some entries are.
fn history(options: &RunOptions, handle: &StateHandle) -> Result<History> {
    let history = options.history(handle)?;
    if !history.needs_lineage() || history.journal().is_ok_and(|journal| journal.others.is_empty()) {
        return Ok(history);
    }
    let present = handle.read_again().ok().and_then(|read| CopySummary::of(&read.bytes).ok());
    Ok(history.of_lineage(present.and_then(|summary| summary.lineage).as_deref()))
}
