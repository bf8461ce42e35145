//! The signs that a copy is of another state, or that others have written since.

use super::restore_from;
use crate::history::{CopyKind, Entry, Survey};
use crate::model::{Objection, ObjectionKind};
use crate::run::Loaded;
use crate::state::State;

/// The objection to a copy that nothing shows to be of this state. `of_journal` are the lineages of the state's own journal.
pub fn other_lineage(
    loaded: &Loaded,
    name: &str,
    copy: &State,
    of_journal: &[Option<String>],
    survey: &Survey,
    is_adopted: bool,
) -> Option<Objection> {
    let stored = survey.stored().map(|whole| whole.summary.lineage.as_deref());
    let known = match loaded.state.lineage() {
        Some(lineage) => vec![Some(lineage)],
        None => Vec::from_iter(of_journal.iter().map(Option::as_deref).chain(stored)),
    };
    let reason = match known.contains(&copy.lineage.as_deref()) {
        false if !known.is_empty() => format!("{name} has another lineage, so it is a copy of another state"),
        false if is_adopted => format!("nothing shows that the backup {name} is of this state"),
        _ => return None,
    };
    Some(Objection::new(ObjectionKind::OtherLineage, reason))
}

/// The objection if something else than our `writes` has written the state since the copy `name`. `is_chain` says that nothing
/// came between the copy and the last of them.
pub fn work_of_others(
    loaded: &Loaded,
    name: &str,
    copy: &State,
    writes: &[&Entry],
    is_chain: bool,
    survey: &Survey,
) -> Option<Objection> {
    let objection = |reason: String| Some(Objection::new(ObjectionKind::LaterWork, reason));
    let since = format!("something else has written the state since backup {name}");
    let now = loaded.state.get().ok().filter(|now| now.lineage == copy.lineage);
    let (serial, is_pulled) = (now.map(|now| now.serial), loaded.handle.backend.provenance().is_pulled);
    match (loaded.state.get(), writes.last()) {
        (Err(error), _) if !error.is_damage() => {
            objection(format!("something else has replaced the state ({error})"))
        }
        (_, None) => objection(since),
        _ if !is_chain => objection(since),
        (_, Some(last)) if last.has_left(loaded.snapshot.sha256(), serial, is_pulled) => None,
        (Ok(now), Some(last)) if !loaded.state.is_blank() => objection(format!(
            "{since} (our last serial was {}, and it is now {})",
            last.record.after_serial, now.serial
        )),
        _ => later_work(loaded, writes, survey, copy.lineage.as_deref()),
    }
}

/// The objection if something else wrote a state that is lost now, after our last write.
fn later_work(
    loaded: &Loaded,
    writes: &[&Entry],
    survey: &Survey,
    lineage: Option<&str>,
) -> Option<Objection> {
    let ours = writes.iter().map(|entry| entry.record.after_serial).max().unwrap_or(0);
    let mut copies = survey.stored().filter(|whole| whole.summary.lineage.as_deref() == lineage).enumerate();
    let newer = copies.find(|(rank, whole)| match whole.copy.kind {
        // Terraform makes that copy just before it writes, so one with our serial means that it wrote after us.
        CopyKind::TerraformBackup => whole.summary.serial >= ours,
        CopyKind::Version => *rank == 0 && whole.summary.serial != ours,
        _ => false,
    });
    if let Some((_, whole)) = newer {
        let (id, serial) = (&whole.copy.id, whole.summary.serial);
        let reason = format!("the copy {id} is newer than ours (serial {serial})");
        let better_way = Some(format!("To put that copy back, run `{}`", restore_from(id, loaded)));
        return Some(Objection { better_way, ..Objection::new(ObjectionKind::LaterWork, reason) });
    }
    // One more than ours is the write that tore it.
    let serial = loaded.state.remains().serial.filter(|serial| *serial > ours.saturating_add(1))?;
    let reason = format!(
        "the damaged file has serial {serial}, and our last write had {ours}, so it holds later work"
    );
    let better_way = Some("`tfstate-fix doctor` can salvage that".into());
    Some(Objection { better_way, ..Objection::new(ObjectionKind::LaterWork, reason) })
}
