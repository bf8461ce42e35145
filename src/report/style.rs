//! Colour and layout for a terminal. Colour is always emitted; the stream drops it where it is unwanted.

use anstyle::{AnsiColor, Style};

use crate::base::printable;

pub const WIDTH: usize = 80;

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Wraps prose. `first` begins the first line, and the others line up under its end.
pub fn wrap(first: &str, text: &str) -> String {
    const GLUE: &str = "\u{a0}";
    let margin = " ".repeat(textwrap::core::display_width(first));
    let mut out = String::new();
    for (number, paragraph) in text.split('\n').enumerate() {
        // What stands in backticks is meant to be pasted, so it stays on one line.
        let paragraph = printable(paragraph);
        let pieces = paragraph.split('`').enumerate();
        let pieces: Vec<_> = pieces
            .map(|(i, piece)| if i % 2 == 1 { piece.replace(' ', GLUE) } else { piece.into() })
            .collect();
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(if number == 0 { first } else { &margin })
            .subsequent_indent(&margin)
            .break_words(false)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        out += &textwrap::fill(&pieces.join("`"), options).replace(GLUE, " ");
        out.push('\n');
    }
    out
}

/// A labelled paragraph within a finding.
pub fn field(label: &str, text: &str) -> String {
    wrap(&format!("    {:9}", format!("{label}:")), text)
}
