//! Two versions of a state that have both changed, and the user's choice where they disagree.

use anyhow::{Context, Result, ensure};

use super::Fault;
use super::fault::choice;
use crate::base::some_of;
use crate::commands::recover::WayBack;
use crate::model::{Consent, Objection, ObjectionKind, Rewind, RewindSource, first_choice};
use crate::redact::KnownSecrets;
use crate::run::Loaded;
use crate::state::{Conflict, ConflictSides, Merge, MergeRule, Merged, Side, State};
use crate::sys::git;

const BOTH: &str = "both";

/// The merged text. `fault` gets a question for each conflict. `names` are what the user calls our side and theirs.
pub fn merge(
    fault: &mut Fault,
    sides: &Merge,
    names: [&str; 2],
    secrets: &KnownSecrets,
    consent: &Consent,
) -> Result<String> {
    let ask = |Conflict { address, namesake, is_of_two_objects }: &Conflict| {
        let ([ours, theirs], address) = (names, secrets.mask_address(address));
        let (sides, question) = match namesake {
            None => {
                let loss =
                    ", and have different real objects there. Terraform forgets the one that you do not keep";
                let loss = if *is_of_two_objects { loss } else { "" };
                let question = format!(
                    "The sides disagree on {address}{loss}. `{ours}` or `{theirs}` alone decides for every such object"
                );
                (vec![(ours, Side::Ours), (theirs, Side::Theirs)], question)
            }
            Some(other) => (
                vec![(BOTH, Side::Both), (ours, Side::Ours), (theirs, Side::Theirs)],
                format!(
                    "{address} of `{ours}` and {} of `{theirs}` have the same id. If they are two objects, keep `{BOTH}`. If \
                     they are one, keep the side that is up to date",
                    secrets.mask_address(other)
                ),
            ),
        };
        let for_all = sides.iter().map(|(name, side)| (name.to_string(), *side));
        let answers = Vec::from_iter(
            for_all.chain(sides.iter().map(|(name, side)| (format!("{name}:{address}"), *side))),
        );
        let (input, chosen) =
            choice(consent, question, answers.iter().map(|(answer, _)| answer.clone()).collect());
        let chosen = answers.into_iter().find(|(answer, _)| Some(answer) == chosen.as_ref());
        // Until the user has chosen, the diff shows what their side would change, and forgets no object.
        (input, chosen.map_or(if namesake.is_some() { Side::Both } else { Side::Theirs }, |(_, side)| side))
    };
    let Merged { text, conflicts } = sides
        .run(&|conflict| ask(conflict).1)
        .context("the two versions cannot be merged. Choose one with `tfstate-fix restore --from`")?;
    fault.inputs = conflicts.iter().map(|conflict| ask(conflict).0).collect();
    let mut choices = Vec::from_iter(fault.inputs.iter().flat_map(|input| input.choices.clone()));
    choices.extend(
        fault.optional_choices.iter().map(String::as_str).chain(names).chain([BOTH]).map(String::from),
    );
    ensure!(
        consent.kept.iter().all(|kept| first_choice(std::slice::from_ref(kept), &choices).is_some()),
        "`keep` has a choice that does not exist here. The sides are {} and {}, and they disagree on {}",
        names[0],
        names[1],
        if conflicts.is_empty() {
            "nothing".into()
        } else {
            some_of(conflicts.iter().map(|conflict| conflict.address.to_string()))
        }
    );
    Ok(text)
}

/// The repair of a state that has git's conflict markers.
pub fn repair_conflict(fault: &Fault, loaded: &mut Loaded, consent: &Consent) -> Result<Fault> {
    let in_file = ConflictSides::of(&State::decode(&loaded.snapshot.bytes)?)
        .context("the file has no conflict markers")?;
    // Git's own copies are whole, whereas the lines outside the markers have the changes that git has merged, rightly or not.
    let of_git = loaded.handle.file().and_then(|file| git::conflict_sides(file, ConflictSides::has_markers));
    let is_doubtful = of_git.is_none() && in_file.has_shared_lines;
    let (our_text, their_text, base_text) = of_git.unwrap_or((in_file.ours, in_file.theirs, None));
    let decrypted = |text: String| anyhow::Ok(State::into_text(loaded.handle.decode(text.into())?.bytes)?);
    let (our_text, their_text) = (decrypted(our_text)?, decrypted(their_text)?);
    let base_text = base_text.and_then(|text| decrypted(text).ok());
    let way_out =
        "Save a whole version from git to a file, and put it back with `tfstate-fix restore --from FILE`";
    let parse = |text| {
        State::parse(text).map_err(|error| {
            anyhow::anyhow!(
                "one side of git's conflict is no state ({error}), so doctor cannot merge them. {way_out}"
            )
        })
    };
    let (ours, theirs) = (parse(&our_text)?, parse(&their_text)?);
    ensure!(
        ours.lineage == theirs.lineage,
        "the two sides of git's conflict have different lineages, so they are different states. {way_out}"
    );
    let base = base_text.as_deref().and_then(|text| State::parse(text).ok());
    let base = base.filter(|base| base.lineage == ours.lineage);
    *loaded.secrets = KnownSecrets::of(&ours).and(&KnownSecrets::of(&theirs));
    let because = format!("{}. The diff shows what `theirs` changes in `ours`", fault.because);
    let mut fault = Fault::new(fault.check, because, "Run `terraform plan`, and then `git add` the file.");
    if base.is_none() {
        fault.because +=
            ". Their common ancestor is not known, so an object that one side destroyed comes back";
    }
    let sides = Merge { base: base.as_ref(), ours: &ours, theirs: &theirs, rule: MergeRule::Object };
    let text = merge(&mut fault, &sides, ["ours", "theirs"], loaded.secrets, consent)?;
    let rewind = Rewind::new("theirs".into(), RewindSource::Repair);
    let rewind = Rewind { readable: Some(ours.text.into()), is_named: true, ..rewind };
    let mut way = WayBack { highest_serial: ours.serial.max(theirs.serial), ..WayBack::new(text, rewind) };
    if is_doubtful {
        let result = State::parse(&way.text)?;
        let tainted = result.instances().map(|(_, object)| object).filter(|object| object.is_tainted());
        let tainted = Vec::from_iter(tainted.map(|object| object.address().to_string()));
        let taints = if tainted.is_empty() {
            String::new()
        } else {
            format!(", such as the taint of {}", some_of(tainted))
        };
        let doubt = format!(
            "git no longer has the two sides, so they are rebuilt from the file. Git merged its other lines by their text, \
             and may have put a change on the wrong resource{taints}"
        );
        fault.because += &format!(". Also, {doubt}");
        drop(result);
        way.objections.push(Objection::new(ObjectionKind::SidesUnknown, doubt));
    }
    Ok(Fault { way: Some(way), ..fault })
}
