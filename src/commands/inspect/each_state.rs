//! Working through the states of a command that looks at their copies too, and so outside the pipeline.

use anyhow::{Result, anyhow};

use crate::backend::StateHandle;
use crate::run::{Pipeline, Stage, StateRun};

/// The location of each state, and what `work` makes of it, a few at a time. `has_failed` counts for `--max-failures`.
pub fn for_each_state<R: Send>(
    pipeline: &Pipeline,
    mut states: Vec<StateRun>,
    work: impl Fn(&mut StateHandle) -> Result<R> + Sync,
    has_failed: impl Fn(&R) -> bool + Sync,
) -> Vec<(String, Result<R>)> {
    let (mut batch, progress) = (pipeline.options.batch, pipeline.ui.progress("Reading", states.len()));
    let results = batch.run(
        &progress,
        states.iter_mut().enumerate().collect(),
        |(_, state): (usize, &mut StateRun)| {
            // The handle goes with its turn, and with it the keys that it has made.
            let result = match (state.handle.take(), &state.stage) {
                (_, Stage::Failed(error)) => Err(anyhow!("{error}")),
                (Some(mut handle), _) => work(&mut handle),
                (None, _) => Err(anyhow!("the argument names no state")),
            };
            let has_failed = result.as_ref().map_or(true, &has_failed);
            (result, has_failed)
        },
    );
    let skipped = |_| Err(anyhow!("skipped, since the run was stopped"));
    let results = Vec::from_iter(results.into_iter().map(|result| result.unwrap_or_else(skipped)));
    states.into_iter().map(|state| state.location).zip(results).collect()
}
