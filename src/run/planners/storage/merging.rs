//! Two versions of a state that have both changed, and the user's choice where they changed the same object.

use anyhow::{Context, Result, ensure};

use super::{Fault, changes_between, choice};
use crate::address::ObjectAddress;
use crate::base::some_of;
use crate::plan::{Inputs, Merge, MergeRule, Merged, Side};
use crate::redact::KnownSecrets;
use crate::run::Loaded;
use crate::state::{ConflictSides, State};
use crate::sys::git;

/// `names` are what the user calls our side and theirs.
pub fn merge(
    mut fault: Fault,
    sides: &Merge,
    names: [&str; 2],
    secrets: &KnownSecrets,
    inputs: &Inputs,
) -> Result<Fault> {
    let ask = |address: &ObjectAddress| {
        let address = secrets.mask_address(address);
        let choices =
            names.map(str::to_owned).into_iter().chain(names.map(|name| format!("{name}:{address}")));
        choice(
            inputs,
            format!(
                "The sides disagree on {address}. `{}` or `{}` alone decides for every such object",
                names[0], names[1]
            ),
            choices.collect(),
        )
    };
    // Until the user has chosen, the diff shows what their side would change.
    let side = |address: &ObjectAddress| match ask(address).1 {
        Some(chosen) if chosen.starts_with(names[0]) => Side::Ours,
        _ => Side::Theirs,
    };
    let Merged { text, conflicts } = sides
        .run(&side)
        .context("the two versions cannot be merged. Choose one with `tfstate-fix restore --from`")?;
    fault.because += &format!(". The diff shows what `{}` changes in `{}`", names[1], names[0]);
    if sides.base.is_none() && sides.rule == MergeRule::Object {
        fault.because +=
            ". Their common ancestor is not known, so an object that one side destroyed comes back";
    }
    fault.inputs = conflicts.iter().map(|address| ask(address).0).collect();
    let choices =
        Vec::from_iter(fault.inputs.iter().flat_map(|input| &input.choices).map(String::as_str).chain(names));
    ensure!(
        inputs.keeps_only(&choices),
        "`keep` has a choice that does not exist here. The sides are {} and {}, and they disagree on: {}",
        names[0],
        names[1],
        some_of(conflicts.iter().map(ToString::to_string))
    );
    fault.changes = changes_between(sides.ours, &State::parse(&text)?)?;
    let is_decided = fault.inputs.iter().all(|input| input.supplied);
    Ok(Fault { repair: is_decided.then(|| (text, sides.ours.serial.max(sides.theirs.serial))), ..fault })
}

pub fn repair_conflict(fault: &Fault, loaded: &mut Loaded, inputs: &Inputs) -> Result<Fault> {
    // Git's own copies are whole, whereas the lines between the markers need not add up to a state.
    let of_git = |file| {
        Some(ConflictSides {
            ours: git::stage(file, 2)?,
            theirs: git::stage(file, 3)?,
            base: git::stage(file, 1),
        })
    };
    let in_file = || ConflictSides::of(&State::decode(&loaded.snapshot.bytes).ok()?);
    let texts =
        loaded.handle.file().and_then(of_git).or_else(in_file).context("the file has no conflict markers")?;
    let way_out =
        "Save a whole version from git to a file, and put it back with `tfstate-fix restore --from FILE`";
    let parse = |text| {
        State::parse(text).map_err(|error| {
            anyhow::anyhow!(
                "one side of git's conflict is no state ({error}), so doctor cannot merge them. {way_out}"
            )
        })
    };
    let (ours, theirs) = (parse(&texts.ours)?, parse(&texts.theirs)?);
    ensure!(
        ours.lineage == theirs.lineage,
        "the two sides of git's conflict have different lineages, so they are different states. {way_out}"
    );
    let base = texts
        .base
        .as_deref()
        .and_then(|text| State::parse(text).ok())
        .filter(|base| base.lineage == ours.lineage);
    *loaded.secrets = KnownSecrets::of(&ours).and(&KnownSecrets::of(&theirs));
    let fault =
        Fault::new(fault.check, fault.because.clone(), "Run `terraform plan`, and then `git add` the file.");
    let sides = Merge { base: base.as_ref(), ours: &ours, theirs: &theirs, rule: MergeRule::Object };
    merge(fault, &sides, ["ours", "theirs"], loaded.secrets, inputs)
}
