//! The output of `--print-blocks`.

use crate::base::{printable, printable_lines};
use crate::run::ChangeSet;

/// The blocks of each state. Where there are several states, a comment names each.
pub fn render(changes: &ChangeSet) -> String {
    let mut parts = Vec::new();
    for state in changes.states.iter().filter(|state| !state.proposal.blocks.is_empty()) {
        parts.extend((changes.states.len() > 1).then(|| format!("# {}\n", printable(&state.location))));
        parts.extend(state.proposal.blocks.iter().map(|block| printable_lines(block)));
    }
    parts.join("\n")
}
