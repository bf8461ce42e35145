//! What a missing, empty or torn state still tells about the writes that came after ours.

use std::path::Path;

use regex::bytes::Regex;

use super::copies::terraform_backups;
use crate::base::{Limit, name_of};
use crate::state::State;
use crate::sys;

/// What is known of the serials of a state that cannot be read.
pub struct SerialClues {
    /// The highest serial known to have been used.
    pub serial: u64,
    /// The sign that something newer than our backup exists.
    pub objection: Option<String>,
}

/// `ours` is the serial of our last write.
pub fn examine(bytes: &[u8], file: Option<&Path>, lineage: Option<&str>, ours: u64) -> SerialClues {
    let torn = serial_in(bytes);
    let copy = file.and_then(|file| newest_terraform_backup(file, lineage));
    let objection = match (&copy, torn) {
        // Terraform makes that copy just before it writes, so one with our serial means that it wrote after us.
        (Some((serial, name)), _) if *serial >= ours => {
            Some(format!("Terraform's own backup {name} is newer than ours (serial {serial})"))
        }
        // One more than ours is the write that tore it.
        (_, Some(serial)) if serial > ours.saturating_add(1) => Some(format!(
            "the damaged file has serial {serial}, and our last write had {ours}, so it holds later work, \
             which `tfstate-fix doctor` can salvage"
        )),
        _ => None,
    };
    SerialClues {
        serial: [Some(ours), torn, copy.map(|(serial, _)| serial)]
            .into_iter()
            .flatten()
            .max()
            .unwrap_or(ours),
        objection,
    }
}

fn newest_terraform_backup(file: &Path, lineage: Option<&str>) -> Option<(u64, String)> {
    let copies = terraform_backups(file).into_iter();
    let serial = |path: &Path| {
        let text = sys::read_text(path, Limit::STATE).ok()?;
        State::parse(&text).ok().filter(|copy| copy.lineage.as_deref() == lineage).map(|copy| copy.serial)
    };
    copies.filter_map(|path| Some((serial(&path)?, name_of(&path)))).max()
}

/// The serial stands near the start, so a torn file often still has it.
fn serial_in(bytes: &[u8]) -> Option<u64> {
    let found = Regex::new(r#""serial":\s*([0-9]{1,18})"#).ok()?.captures(&bytes[..bytes.len().min(512)])?;
    std::str::from_utf8(&found[1]).ok()?.parse().ok()
}
