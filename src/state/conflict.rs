//! The sides of a file that has git's conflict markers.

/// Two versions of a state that git could not merge.
#[derive(Default)]
pub struct ConflictSides {
    pub ours: String,
    pub theirs: String,
    /// Whether some lines stand outside the markers, and so have been through git's merge.
    pub has_shared_lines: bool,
}

/// The part of a file in which a line stands.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Shared,
    Ours,
    Base,
    Theirs,
}

impl ConflictSides {
    pub fn has_markers(text: &str) -> bool {
        text.lines().any(|line| line.starts_with("<<<<<<<"))
    }

    /// The two sides of a text, or `None` if it has no markers. No line of JSON starts like a marker.
    ///
    /// An ancestor is never taken from here: the shared lines have the changes that git did merge.
    pub fn of(text: &str) -> Option<Self> {
        let (mut sides, mut section, mut has_markers) = (ConflictSides::default(), Section::Shared, false);
        for line in text.split_inclusive('\n') {
            match line.get(..7) {
                Some("<<<<<<<") => (section, has_markers) = (Section::Ours, true),
                Some("|||||||") => section = Section::Base,
                Some("=======") => section = Section::Theirs,
                Some(">>>>>>>") => section = Section::Shared,
                _ => {
                    sides.has_shared_lines |= section == Section::Shared && !line.trim().is_empty();
                    sides.ours.extend(matches!(section, Section::Shared | Section::Ours).then_some(line));
                    sides.theirs.extend(matches!(section, Section::Shared | Section::Theirs).then_some(line));
                }
            }
        }
        has_markers.then_some(sides)
    }
}
