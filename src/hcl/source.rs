//! HCL files, read so that every error has a file, a line and a column, and quotes no value.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow};
use hcl_edit::Span;
use hcl_edit::structure::Body;

use crate::base::{FileSystem, Limit, decode_damaged, portable_text};

/// The name and the text of one HCL file.
#[derive(Clone)]
pub struct Source {
    pub name: Arc<str>,
    pub text: Arc<str>,
    /// The offset of each line break, found when a line is first asked for.
    breaks: Arc<OnceLock<Vec<usize>>>,
}

impl Source {
    /// A source with uniform line endings, so that heredocs and checksums do not depend on the checkout.
    pub fn new(name: &str, text: &str) -> Self {
        Source::verbatim(name, &text.replace("\r\n", "\n"))
    }

    /// A source with its own line endings, for a text that Terraform is to read again.
    pub fn verbatim(name: &str, text: &str) -> Self {
        Source { name: name.into(), text: text.into(), breaks: Arc::default() }
    }

    pub fn read(files: &dyn FileSystem, path: &Path) -> Result<Self> {
        Ok(Source::new(&portable_text(path), &files.read_text(path, Limit::SOURCE)?))
    }

    /// Reads one of Terraform's own files, where a stray byte in a comment does no harm.
    pub fn read_configuration(files: &dyn FileSystem, path: &Path) -> Result<Self> {
        let bytes = files.read(path, Limit::CONFIGURATION)?;
        Ok(Source::new(&portable_text(path), &decode_damaged(&bytes)))
    }

    pub fn parse(&self) -> Result<Body> {
        self.check_size(false)?;
        hcl_edit::parser::parse_body(&self.text).map_err(|error| {
            Position { source: self.clone(), offset: error.location().offset() }.error(error.message())
        })
    }

    pub fn at(&self, item: &impl Span) -> Position {
        self.at_offset(item.span().map_or(0, |span| span.start))
    }

    pub fn at_offset(&self, offset: usize) -> Position {
        Position { source: self.clone(), offset }
    }
}

/// An offset in a [`Source`], which prints as file, line and column.
#[derive(Clone)]
pub struct Position {
    source: Source,
    offset: usize,
}

impl Position {
    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn line(&self) -> usize {
        let Source { text, breaks, .. } = &self.source;
        let breaks = breaks.get_or_init(|| memchr::memchr_iter(b'\n', text.as_bytes()).collect());
        breaks.partition_point(|at| *at < self.offset) + 1
    }

    pub fn error(&self, message: impl fmt::Display) -> Error {
        anyhow!("{self}: {message}")
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.source.text[..self.source.text.floor_char_boundary(self.offset)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        write!(f, "{}:{}:{column}", self.file(), self.line())
    }
}
