//! Replacing spans of a text.
//!
//! Invariants: splices may come in any order, must not overlap, and every byte outside them is kept.

use std::ops::Range;

use anyhow::{Context, Result};

/// New text for one span.
#[derive(Clone)]
pub struct Splice {
    pub span: Range<usize>,
    pub text: String,
}

impl Splice {
    /// The shortest splice that turns `old`, which starts at `offset`, into `new`.
    pub fn between(offset: usize, old: &str, new: &str) -> Self {
        let start = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count());
        let shared =
            old[start..].bytes().rev().zip(new[start..].bytes().rev()).take_while(|(a, b)| a == b).count();
        let end = old.ceil_char_boundary(old.len() - shared);
        Splice { span: offset + start..offset + end, text: new[start..new.len() - (old.len() - end)].into() }
    }
}

/// The spliced text in pieces, so that a large text need not be in memory twice.
pub fn pieces<'a>(original: &'a str, splices: &'a [Splice]) -> Result<Vec<&'a str>> {
    let mut ordered: Vec<&Splice> = splices.iter().collect();
    ordered.sort_by_key(|splice| (splice.span.start, splice.span.end));
    let (mut pieces, mut kept_from) = (Vec::new(), 0);
    for splice in ordered {
        pieces
            .extend([original.get(kept_from..splice.span.start).context("two edits overlap")?, &splice.text]);
        kept_from = splice.span.end;
    }
    pieces.push(original.get(kept_from..).context("an edit lies outside the text")?);
    Ok(pieces)
}

pub fn splice(original: &str, splices: &[Splice]) -> Result<String> {
    Ok(pieces(original, splices)?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(span: Range<usize>, text: &str) -> Splice {
        Splice { span, text: text.into() }
    }

    #[test]
    fn order_does_not_matter() {
        assert_eq!(splice("abcdef", &[at(4..5, ""), at(0..1, "XY"), at(3..3, "-")]).unwrap(), "XYbc-df");
    }

    #[test]
    fn overlaps_and_strays_are_errors() {
        assert!(splice("abcdef", &[at(0..3, ""), at(2..4, "")]).is_err());
        assert!(splice("abc", &[at(2..9, "")]).is_err());
    }
}
