//! Points in time, as users write them.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use jiff::civil::Date;

/// Reads RFC 3339, or a bare date as its first moment in UTC.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    let time: Result<Timestamp, _> = match text.parse::<Date>() {
        Ok(date) if text.len() == "2024-01-31".len() => format!("{date}T00:00:00Z").parse(),
        _ => text.parse(),
    };
    time.map_err(|_| anyhow!("expected a date, or a time with its zone, such as 2024-01-31T12:00:00Z"))
}
