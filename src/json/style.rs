//! How a file lays out its JSON, so that new text looks like the rest.

use std::borrow::Borrow;

use serde_json::Value;

use super::Members;

/// The white space that a JSON file uses.
#[derive(Clone)]
pub struct Style {
    /// The line ending and one level of indentation; `None` in a one-line file.
    lines: Option<(&'static str, String)>,
    colon: String,
}

impl Style {
    /// Reads the style off the first member of the top-level object.
    pub fn of(text: &str, top: &Members) -> Self {
        let Some(first) = top.0.first() else { return Style { lines: None, colon: ":".into() } };
        let key = first.key.span_in(text);
        let before = &text[..key.start];
        let gap = &before[before.trim_end().len()..];
        let newline = if gap.contains("\r\n") { "\r\n" } else { "\n" };
        // The parser does not keep the span of every value.
        let value = text[key.end..].trim_start().trim_start_matches(':').trim_start();
        Style {
            lines: gap.rsplit_once('\n').map(|(_, unit)| (newline, unit.to_owned())),
            colon: text[key.end..text.len() - value.len()].to_owned(),
        }
    }

    /// The indentation of the line on which `before` ends, if that line starts within `before`.
    pub fn margin<'t>(&self, before: &'t str) -> Option<&'t str> {
        self.lines.as_ref()?;
        let (_, line) = before.rsplit_once('\n')?;
        Some(&line[..line.len() - line.trim_start().len()])
    }

    /// The text between two items that stand at `margin`.
    pub fn separator(&self, margin: &str) -> String {
        match &self.lines {
            Some((newline, _)) => format!(",{newline}{margin}"),
            None if self.colon.ends_with(' ') => ", ".into(),
            None => ",".into(),
        }
    }

    pub fn member(&self, name: &str, value: &Value, margin: &str) -> String {
        format!("{}{}{}", go_string(name), self.colon, self.render(value, margin))
    }

    /// Writes a value that starts on a line indented by `margin`.
    pub fn render(&self, value: &Value, margin: &str) -> String {
        let inner = self.indented(margin);
        let (open, items, close): (_, Vec<String>, _) = match value {
            Value::String(text) => return go_string(text),
            Value::Array(items) => ('[', items.iter().map(|item| self.render(item, &inner)).collect(), ']'),
            Value::Object(map) => ('{', map.iter().map(|(k, v)| self.member(k, v, &inner)).collect(), '}'),
            scalar => return scalar.to_string(),
        };
        self.enclose([open, close], &items, margin)
    }

    /// The margin of what lies within a value at `margin`.
    pub fn indented(&self, margin: &str) -> String {
        format!("{margin}{}", self.lines.as_ref().map_or("", |(_, unit)| unit))
    }

    /// Puts the texts of items between two brackets, of which the first is on a line indented by `margin`.
    pub fn enclose<S: Borrow<str>>(&self, [open, close]: [char; 2], items: &[S], margin: &str) -> String {
        let inner = self.indented(margin);
        let body = items.join(&self.separator(&inner));
        match &self.lines {
            Some((newline, _)) if !items.is_empty() => {
                format!("{open}{newline}{inner}{body}{newline}{margin}{close}")
            }
            _ => format!("{open}{body}{close}"),
        }
    }
}

/// Applies the extra escapes of Go's encoder, which Terraform uses, to JSON text.
pub fn go_escapes(json: &str) -> String {
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(json.to_owned(), |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c))))
}

fn go_string(text: &str) -> String {
    go_escapes(&Value::from(text).to_string())
}
