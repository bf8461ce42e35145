//! Why a file is not a state that we can read, and how to get one that is.

use super::ConflictSides;
use crate::base::{EncodingError, quoted};
use crate::json::{Members, Node, describe_error};

const PULL: &str = "Name the working directory, or get the real state with `terraform state pull`";

/// The first line of a state file while it is being written in place.
pub const UNFINISHED_WRITE: &str = "!! A write was cut short. Run `tfstate-fix doctor --fix`.\n";

/// Why a text is not a state that can be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StateError {
    #[error("the file is empty, which is what `jq … f > f` or a killed Terraform leaves")]
    Empty,
    #[error(
        "a write by tfstate-fix was cut short, and `tfstate-fix doctor --fix` puts the state back from its backup"
    )]
    Unfinished,
    #[error(transparent)]
    Encoding(#[from] EncodingError),
    #[error("not valid JSON: {0}")]
    Syntax(String),
    #[error("not a valid state: {0}")]
    Malformed(String),
    #[error("Terraform reads the names of fields in any letter case. This state has {0}")]
    LetterCase(String),
    #[error("not a valid state: it has `{0}`, which version {1} does not")]
    Mislabelled(&'static str, u64),
    #[error("this is JSON but not a state: it has no `version` that is a whole number. {PULL}")]
    Foreign,
    #[error("it has more resources and instances than the limit of {0}")]
    TooMany(usize),
    #[error("state version {0} is not supported; versions 1 to 4 are")]
    Version(u64),
    #[error(
        "this is the backend pointer that `terraform init` leaves, not a state: the state is in the {} \
         backend. {PULL}", quoted(.0)
    )]
    BackendPointer(String),
    #[error("this is the output of `terraform show -json`, not a state. {PULL}")]
    ShowJson,
    #[error(
        "this is a plan that tfstate-fix has saved, not a state. To apply it, write `apply --plan` before it"
    )]
    OurPlan,
    #[error("this is a plan in JSON, not a state. {PULL}")]
    PlanJson,
    #[error("this is a provider schema, not a state. {PULL}")]
    SchemaJson,
    #[error("this is a zip archive, such as a saved Terraform plan, not a state. {PULL}")]
    SavedPlan,
    #[error("this file is compressed, and Terraform reads only a plain state. Unpack it with `{0} -d`")]
    Compressed(&'static str),
    #[error("OpenTofu has encrypted it, and no key at hand opens it")]
    Encrypted,
}

impl StateError {
    /// Whether the file looks like the remains of an interrupted write.
    pub fn is_torn(&self) -> bool {
        matches!(
            self,
            StateError::Empty | StateError::Unfinished | StateError::Encoding(_) | StateError::Syntax(_)
        )
    }

    /// Whether the file was a state, as far as can be told.
    pub fn is_damage(&self) -> bool {
        self.is_torn() || matches!(self, StateError::Malformed(_))
    }

    /// Whether the file is sound, and just not a state.
    pub fn is_another_kind(&self) -> bool {
        use StateError::{BackendPointer, Foreign, OurPlan, PlanJson, SavedPlan, SchemaJson, ShowJson};
        matches!(self, Foreign | OurPlan | BackendPointer(_) | ShowJson | PlanJson | SchemaJson | SavedPlan)
    }

    pub(super) fn malformed(text: &str, node: Node, problem: &str) -> Self {
        StateError::malformed_at(text, node.span_in(text).start, problem)
    }

    fn malformed_at(text: &str, offset: usize, problem: &str) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().len() + 1;
        StateError::Malformed(format!("{problem} at line {line} column {column}"))
    }

    /// The error for bytes that could not be read, if their start shows them to be an archive.
    pub(super) fn of_archive(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'P', b'K', 3, 4, ..] => Some(StateError::SavedPlan),
            [0x1f, 0x8b, ..] => Some(StateError::Compressed("gzip")),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(StateError::Compressed("zstd")),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(StateError::Compressed("xz")),
            [b'B', b'Z', b'h', ..] => Some(StateError::Compressed("bzip2")),
            _ => None,
        }
    }

    /// The error for a text in which the parser stopped at `offset`.
    pub(super) fn unexpected_at(text: &str, offset: usize) -> Self {
        // A wrong shape is only worth reporting in a file that is JSON and claims a version we know.
        match Node::parse(text).map(Node::members) {
            Err(error) if ConflictSides::has_markers(text) => {
                StateError::Syntax(format!("it has git's conflict markers ({})", describe_error(&error)))
            }
            Err(error) => {
                StateError::of_archive(text.as_bytes()).unwrap_or(StateError::Syntax(describe_error(&error)))
            }
            Ok(None) => StateError::Foreign,
            Ok(Some(top)) => sniff_version(&top)
                .err()
                .unwrap_or_else(|| StateError::malformed_at(text, offset, "a value of the wrong type")),
        }
    }
}

pub(super) fn sniff_version(top: &Members) -> Result<u64, StateError> {
    let has = |name| top.find(name).is_some();
    match top.get("version").and_then(|node| node.decode().ok()) {
        Some(version @ 1..=4) => Ok(version),
        Some(version) => Err(StateError::Version(version)),
        None if has("encrypted_data") => Err(StateError::Encrypted),
        None if has("planned_values") => Err(StateError::PlanJson),
        None if has("provider_schemas") => Err(StateError::SchemaJson),
        // For an empty state, `show -json` prints the format version alone.
        None if has("kind") && has("tool_version") && has("states") => Err(StateError::OurPlan),
        None if has("format_version") && (has("values") || top.0.len() == 1) => Err(StateError::ShowJson),
        None => Err(StateError::Foreign),
    }
}
