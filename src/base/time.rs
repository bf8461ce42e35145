//! Points in time, as users write them.

use anyhow::{Result, anyhow, ensure};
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

/// Reads the start of a period that lasts until `now`: an age such as `36h`, or what [`parse_time`] reads.
pub fn parse_since(text: &str, now: Timestamp) -> Result<Timestamp> {
    if let Ok(age) = humantime::parse_duration(text.trim()) {
        return Ok(now.checked_sub(age).unwrap_or(Timestamp::MIN).max(Timestamp::UNIX_EPOCH));
    }
    let forms =
        "expected an age such as 36h or 7d, a date, or a time with its zone, such as 2024-01-31T12:00:00Z";
    let time = parse_time(text).map_err(|_| anyhow!(forms))?;
    ensure!(time.as_second() <= now.as_second(), "that is in the future. It is {now} now");
    Ok(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_starts_at_an_age_a_date_or_a_time_in_the_past() {
        let since = |text| {
            parse_since(text, "2024-03-10T12:00:00Z".parse().unwrap()).ok().map(|time| time.to_string())
        };
        for (text, time) in [
            ("36h", "2024-03-09T00:00:00Z"),
            ("2024-03-09", "2024-03-09T00:00:00Z"),
            ("2024-03-09T08:00:00+02:00", "2024-03-09T06:00:00Z"),
            ("99999999y", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(since(text).as_deref(), Some(time));
        }
        assert!(
            ["", "7", "-1d", "2024-03-11", "2024-03-09T08:00"].into_iter().all(|text| since(text).is_none())
        );
    }
}
