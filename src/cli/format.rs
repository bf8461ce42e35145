//! The values of `--format`.

use clap::ValueEnum;

/// The forms of a report.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Diff,
    Markdown,
    Json,
    Sarif,
}

/// The forms of a report that has no findings.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

impl From<PlainFormat> for Format {
    fn from(format: PlainFormat) -> Self {
        if format == PlainFormat::Json { Format::Json } else { Format::Text }
    }
}
