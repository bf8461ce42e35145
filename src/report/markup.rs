//! Putting untrusted text into GitHub-flavoured Markdown, so that it stays text.

use crate::base::printable;

/// More backticks than any run of them in `text`.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

pub fn code(text: &str) -> String {
    let (text, ticks) = (printable(text), backticks(text, 1));
    let pad = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Code in a table's cell. Renderers disagree about `\|` after a backslash, so it holds no bar at all.
pub fn code_in_cell(text: &str) -> String {
    code(&text.replace('|', "\\u007c"))
}

pub fn code_in_html(text: &str) -> String {
    let escape = |c: char| {
        let is_markup = c.is_ascii_punctuation() && !"./-_:".contains(c);
        if is_markup { format!("&#{};", u32::from(c)) } else { c.into() }
    };
    format!("<code>{}</code>", printable(text).chars().map(escape).collect::<String>())
}

pub fn fence(language: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| format!("{}\n", printable(line))).collect();
    let ticks = backticks(&body, 3);
    format!("{ticks}{language}\n{body}{ticks}\n")
}

/// One line of prose, in which only code between backticks keeps its meaning.
pub fn prose(text: &str) -> String {
    let text = text.replace('\n', " ");
    let pieces: Vec<&str> = text.split('`').collect();
    // Two spans that touched would merge their backticks, so an empty piece stands for itself.
    let is_sound = pieces.len() % 2 == 1
        && pieces.iter().skip(1).take(pieces.len().saturating_sub(2)).all(|piece| !piece.is_empty());
    if !is_sound {
        return plain(&text);
    }
    pieces.iter().enumerate().map(|(i, piece)| if i % 2 == 1 { code(piece) } else { plain(piece) }).collect()
}

fn plain(text: &str) -> String {
    // GitHub finds mentions, references and links after it has removed escapes. An invisible break stops it.
    const BREAK: &str = "&#8203;";
    let text = printable(text);
    let mut out = String::new();
    for (offset, c) in text.char_indices() {
        let (before, after) = (&text[..offset], &text[offset + c.len_utf8()..]);
        let follows = |word: &str| {
            before.get(offset.saturating_sub(word.len())..).is_some_and(|end| end.eq_ignore_ascii_case(word))
        };
        let is_in_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        if "\\`*[]<>&|~$!#".contains(c) || (c == '_' && !is_in_word) {
            out.push('\\');
        }
        out.push(c);
        let could_link = match c {
            '@' | '#' => true,
            ':' => !after.starts_with(' '),
            '.' => follows("www"),
            '-' => follows("gh"),
            _ => false,
        };
        if could_link {
            out.push_str(BREAK);
        }
    }
    out
}
