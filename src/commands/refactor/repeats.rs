//! Whether a file of actions would change a state again on a second run, as a swap does.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{Importer, Step, Subject, propose_actions};
use crate::state::State;

/// The states that `steps` change, each with its new text. `texts` take the place of those of `subjects`.
fn run(
    subjects: &[Subject],
    texts: &HashMap<usize, String>,
    steps: &[Step],
    importer: &dyn Importer,
) -> Result<HashMap<usize, String>> {
    let parsed = texts.iter().map(|(index, text)| Ok((*index, State::parse(text)?)));
    let parsed: Vec<_> = parsed.collect::<Result<_>>()?;
    let mut current = subjects.to_vec();
    for (index, state) in &parsed {
        current[*index].state = state;
    }
    let mut changed = HashMap::new();
    for (index, proposal) in propose_actions(&current, steps, importer)?.proposals.into_iter().enumerate() {
        if !proposal.patch.is_empty() {
            let text = proposal.patch.result(current[index].state.text.as_bytes())?.into_owned();
            if !State::parse(&text)?.has_content_of(current[index].state) {
                changed.insert(index, text);
            }
        }
    }
    Ok(changed)
}

/// The numbers of the files that would change a state again right after they have run. Each file comes with its steps, and
/// with whether the answer is wanted.
pub fn repeating(
    subjects: &[Subject],
    files: &[(&[Step], bool)],
    importer: &dyn Importer,
) -> Result<Vec<usize>> {
    let (mut texts, mut found) = (HashMap::new(), Vec::new());
    let needed = files.iter().rposition(|(_, is_wanted)| *is_wanted).map_or(0, |last| last + 1);
    for (number, (steps, is_wanted)) in files[..needed].iter().enumerate() {
        let changed =
            run(subjects, &texts, steps, importer).context("cannot tell whether the files may run twice")?;
        texts.extend(changed);
        // A second run that fails writes nothing, and so does no harm.
        if *is_wanted && run(subjects, &texts, steps, importer).is_ok_and(|again| !again.is_empty()) {
            found.push(number);
        }
    }
    Ok(found)
}
