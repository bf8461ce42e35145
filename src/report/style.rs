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

/// Wraps prose. `first` begins the first line, and the others line up under its end. An indented line keeps its indent.
pub fn wrap(first: &str, text: &str) -> String {
    const GLUE: &str = "\u{a0}";
    let margin = " ".repeat(textwrap::core::display_width(first));
    let mut out = String::new();
    for (number, paragraph) in text.split('\n').enumerate() {
        let paragraph = printable(paragraph);
        let indent = margin.clone() + &paragraph[..paragraph.len() - paragraph.trim_start_matches(' ').len()];
        // What stands in backticks is meant to be pasted, so it stays on one line. Terraform may leave a backtick open.
        let mut pieces = Vec::from_iter(paragraph.split('`').map(String::from));
        for position in (1..pieces.len() - 1).step_by(2) {
            pieces[position] = pieces[position].replace(' ', GLUE);
        }
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(if number == 0 { first } else { &margin })
            .subsequent_indent(&indent)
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

/// Commands, one on each line. They are never wrapped, so that they can be pasted.
pub fn commands<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    lines.into_iter().map(|line| format!("      {}\n", paint(BOLD, line.as_ref()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_error_keeps_its_indent_and_a_command_its_line() {
        let (words, command) = ("word ".repeat(30), format!("`run{}`", " --flag".repeat(20)));
        let wrapped = wrap("error: ", &format!("it fails:\n  an open ` {words}end\nThen {command}."));
        let lines = Vec::from_iter(wrapped.lines());
        assert_eq!(lines[0], "error: it fails:");
        assert!(lines[1..4].iter().all(|line| line.len() <= WIDTH && line.find(|c| c != ' ') == Some(9)));
        assert_eq!(lines[4..], ["       Then".into(), format!("       {command}.")]);
    }
}
