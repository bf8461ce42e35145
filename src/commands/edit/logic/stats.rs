//! What an assignment did across the instances that it met.

use serde_json::Value;

use crate::json::Path;

/// How the instances at the address fared with an [`Assignment`].
#[derive(Clone, Default)]
pub struct AssignStats {
    /// How many instances are edited, or are as wanted already.
    pub reached: usize,
    /// How many instances lack the path.
    pub missed: usize,
    /// Why an instance was passed over. One that has the path with another value says more than one without it.
    pub reason: Option<(bool, String)>,
    /// The edit as it came out, once for each resource type.
    pub recorded: Vec<RecordedEdit>,
}

impl AssignStats {
    pub fn merge(&mut self, other: AssignStats) {
        (self.reached, self.missed) = (self.reached + other.reached, self.missed + other.missed);
        let weight = |reason: &Option<(bool, String)>| reason.as_ref().map(|(has_path, _)| *has_path);
        if weight(&other.reason) > weight(&self.reason) {
            self.reason = other.reason;
        }
        for edit in other.recorded {
            match self.recorded.iter_mut().find(|known| known.kind == edit.kind) {
                Some(known) => {
                    known.is_secret |= edit.is_secret;
                    known.has_secret_path |= edit.has_secret_path;
                    known.has_secret_key |= edit.has_secret_key;
                    known.repeats |= edit.repeats;
                    known.length = known.length.filter(|length| Some(*length) == edit.length);
                }
                None => self.recorded.push(edit),
            }
        }
    }
}

/// One edit as it came out, for writing a migration that makes it.
#[derive(Clone)]
pub struct RecordedEdit {
    pub address: String,
    pub kind: String,
    pub is_data: bool,
    pub path: Path,
    pub new: Option<Value>,
    /// The old value, if the user has said which one is expected.
    pub old: Option<Value>,
    pub is_secret: bool,
    pub has_secret_path: bool,
    /// The address has a key that is a secret, and is masked.
    pub has_secret_key: bool,
    /// For the removal of an element, the length of its list, if that is the same in every instance.
    pub length: Option<usize>,
    /// The element that takes the removed one's place has the same value.
    pub repeats: bool,
}
