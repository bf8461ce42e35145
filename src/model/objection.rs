//! A reason not to write.

/// A harm that a write may do. It stops the write unless the user has answered it by name. `-y` answers none.
#[derive(Clone)]
pub struct Objection {
    pub kind: ObjectionKind,
    /// What it is about, where each needs a consent of its own.
    pub subject: Option<String>,
    /// What would happen, in whole sentences without the last full stop.
    pub reason: String,
    /// The sentence with a command that goes on without the harm. It is printed in place of the command that agrees to it.
    pub better_way: Option<String>,
}

/// The one list of objections.
#[derive(Clone, Copy, PartialEq)]
pub enum ObjectionKind {
    /// An object would be in no state.
    Forgets,
    /// An object would be in two states.
    TwoStates,
    /// An object that is sound now would be replaced by the next apply.
    Taints,
    /// Two entries of one state would have one id, and may be one object.
    SameId,
    /// What was written after the copy would be discarded.
    LaterWork,
    /// A copy that may be newer cannot be read.
    UnreadCopy,
    OtherLineage,
    /// A server that refuses the write would be told to skip its checks.
    ForcedWrite,
    /// The sides of a conflict are known only from lines that git has merged already.
    SidesUnknown,
    /// A file of actions may have run before, and a second run would change the state again.
    MayRepeat,
    /// An entry would get another type with nothing to tell whether its attributes fit that.
    NoSchema,
    /// The next apply would replace or destroy an object that is imported.
    ReplacesImport,
}

impl ObjectionKind {
    const IDS: [(Self, &'static str); 12] = [
        (Self::Forgets, "forgets-objects"),
        (Self::TwoStates, "two-states"),
        (Self::Taints, "taints-objects"),
        (Self::SameId, "same-id"),
        (Self::LaterWork, "later-work"),
        (Self::UnreadCopy, "unread-copy"),
        (Self::OtherLineage, "other-lineage"),
        (Self::ForcedWrite, "forced-write"),
        (Self::SidesUnknown, "sides-unknown"),
        (Self::MayRepeat, "may-repeat"),
        (Self::NoSchema, "no-schema"),
        (Self::ReplacesImport, "replaces-import"),
    ];

    pub fn id(self) -> &'static str {
        Self::IDS.iter().find(|(kind, _)| *kind == self).map_or("", |(_, id)| id)
    }

    /// Whether a value of `--agree` is meant for an objection, and not for a finding.
    pub fn is_named_by(name: &str) -> bool {
        Self::IDS.iter().any(|(_, id)| name.split(':').next() == Some(id))
    }
}

impl Objection {
    pub fn new(kind: ObjectionKind, reason: impl Into<String>) -> Self {
        Objection { kind, subject: None, reason: reason.into(), better_way: None }
    }

    /// What names it in `--agree`.
    pub fn name(&self) -> String {
        let id = self.kind.id();
        self.subject.as_ref().map_or(id.into(), |subject| format!("{id}:{subject}"))
    }
}
