//! What a missing, empty or torn state still tells about the writes that came after ours.

use std::path::Path;

use regex::bytes::Regex;

use crate::base::{Limit, folder_of, name_of};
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
            "the damaged file has serial {serial}, and our last write had {ours}, so it holds later work \
             that may be mended by hand"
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

/// Among `FILE.backup`, and the `FILE.TIME.backup` that the `state` commands leave.
fn newest_terraform_backup(file: &Path, lineage: Option<&str>) -> Option<(u64, String)> {
    let stem = format!("{}.", name_of(file));
    let beside = folder_of(file).read_dir().ok()?.flatten().map(|entry| entry.path());
    let copies = beside.filter(|path| name_of(path).starts_with(&stem) && name_of(path).ends_with(".backup"));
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
