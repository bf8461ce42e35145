//! Reading `edit`, `find`, `move`, `forget` and `retype` blocks.

use anyhow::Result;

use super::{Locator, Repair, Retype, Rule, Search, Structure};
use crate::address::ProviderConfig;
use crate::hcl::{Fields, Pattern, Vocabulary};
use crate::json::{Path, Step};
use crate::model::Effect;
use crate::state::fields;

const FINDING_KEYS: [&str; 5] = ["at", "field", "algorithm", "when", "allow_missing"];
const REPAIR_KEYS: [&str; 6] = ["set", "remove", "remove_chosen", "rekey", "expand", "move_to"];
const ALGORITHMS: [(&str, Locator); 14] = [
    ("keys-outside-schema", Locator::Search(Search::KeysOutsideSchema)),
    ("wrong-types", Locator::Search(Search::WrongTypes)),
    ("flat-attributes", Locator::Search(Search::FlatAttributes)),
    ("replace-paths", Locator::Search(Search::ReplacePaths)),
    ("invalid-dependencies", Locator::Search(Search::InvalidDependencies)),
    ("invalid-marks", Locator::Search(Search::InvalidMarks)),
    ("invalid-private", Locator::Search(Search::InvalidPrivate)),
    ("invalid-fields", Locator::Search(Search::InvalidFields)),
    ("duplicates", Locator::Structure(Structure::Duplicates)),
    ("cycles", Locator::Structure(Structure::Cycles)),
    ("deposed-twins", Locator::Structure(Structure::DeposedTwins)),
    ("renames", Locator::Structure(Structure::Renames)),
    ("instance-providers", Locator::Structure(Structure::InstanceProviders)),
    ("check-results", Locator::Structure(Structure::CheckResults)),
];

pub fn rules(block: &Fields, effect: Effect, vocabulary: &Vocabulary) -> Result<Vec<Rule>> {
    let is_advice = effect == Effect::Advice;
    let (wanted, unwanted) = if is_advice { ("find", "edit") } else { ("edit", "find") };
    if let Some(wrong) = block.blocks(unwanted, 0)?.first() {
        return Err(wrong.at.error(format!("with the effect \"{}\", use `{wanted}` blocks", effect.name())));
    }
    let mut blocks = block.blocks(wanted, 0)?;
    let mut rules =
        blocks.iter().map(|block| rule(block, is_advice, vocabulary)).collect::<Result<Vec<_>>>()?;
    for name in ["move", "forget", "retype"] {
        for block in block.blocks(name, 0)? {
            if is_advice {
                return Err(block.at.error("with the effect \"advice\", use `find` blocks"));
            }
            rules.push(match name {
                "retype" => retype_rule(&block, vocabulary)?,
                _ => address_rule(&block, name, vocabulary)?,
            });
            blocks.push(block);
        }
    }
    let structural = rules.iter().position(|rule| matches!(rule.locator, Locator::Structure(_)));
    match (rules.len(), structural) {
        // Advice about the instance as a whole.
        (0, _) if is_advice => {
            let locator = Locator::Paths { patterns: vec![Pattern::default()], allow_missing: false };
            Ok(vec![Rule { locator, when: None, repair: None }])
        }
        (0, _) => {
            Err(block.at.error("an `edit` block is required, or a `move`, a `forget` or a `retype` block"))
        }
        (2.., Some(position)) => Err(blocks[position]
            .at
            .error("this reaches beyond one instance, so it must be the migration's only edit")),
        _ => Ok(rules),
    }
}

fn rule(block: &Fields, is_advice: bool, vocabulary: &Vocabulary) -> Result<Rule> {
    block.allow(&[&FINDING_KEYS[..], if is_advice { &[] } else { &REPAIR_KEYS }].concat(), &[])?;
    let (locator, repair) = (locator(block)?, (!is_advice).then(|| repair(block, vocabulary)).transpose()?);
    let is_field = block.get("field").is_some();
    let wanted = match (&locator, &repair) {
        (Locator::Structure(Structure::Type | Structure::Provider), Some(Repair::Set(_)))
        | (
            Locator::Structure(Structure::Renames | Structure::InstanceProviders),
            Some(Repair::Set(_)) | None,
        )
        | (Locator::Search(Search::FlatAttributes), Some(Repair::Expand) | None)
        | (
            Locator::Structure(Structure::Duplicates | Structure::DeposedTwins | Structure::CheckResults),
            Some(Repair::Remove) | None,
        )
        | (Locator::Structure(Structure::Cycles), Some(Repair::RemoveChosen(_)) | None) => None,
        (Locator::Structure(Structure::Type | Structure::Provider), _) => Some("this field takes `set`"),
        (
            Locator::Structure(Structure::Duplicates | Structure::DeposedTwins | Structure::CheckResults),
            _,
        ) => Some("this algorithm takes `remove = true`"),
        (Locator::Structure(Structure::Renames | Structure::InstanceProviders), _) => {
            Some("this algorithm takes `set`")
        }
        (Locator::Search(Search::FlatAttributes), _) => Some("this algorithm takes `expand = true`"),
        (_, Some(Repair::Expand)) => Some("`expand` goes with the algorithm \"flat-attributes\""),
        (Locator::Structure(Structure::Cycles), _) => Some("this algorithm takes `remove_chosen`"),
        (_, Some(Repair::RemoveChosen(_))) => Some("`remove_chosen` goes with the algorithm \"cycles\""),
        (_, Some(Repair::Rekey | Repair::MoveTo(_))) if is_field => {
            Some("a field takes `set` or `remove = true`")
        }
        _ => None,
    };
    match wanted {
        Some(wanted) => Err(block.at.error(wanted)),
        None => Ok(Rule { locator, repair, when: block.expression("when", vocabulary)? }),
    }
}

fn address_rule(block: &Fields, name: &str, vocabulary: &Vocabulary) -> Result<Rule> {
    let repair = if name == "move" {
        block.allow(&["to", "when"], &[])?;
        Repair::Set(block.expression("to", vocabulary)?.ok_or_else(|| block.missing("to"))?)
    } else {
        block.allow(&["when"], &[])?;
        Repair::Remove
    };
    let when = block.expression("when", vocabulary)?;
    Ok(Rule { locator: Locator::Structure(Structure::Address), repair: Some(repair), when })
}

fn retype_rule(block: &Fields, vocabulary: &Vocabulary) -> Result<Rule> {
    block.allow(&["to", "provider", "same", "split", "schema_version", "keep", "drop", "set"], &[])?;
    let expression = |key| block.expression(key, vocabulary);
    let retype = Retype {
        to: expression("to")?.ok_or_else(|| block.missing("to"))?,
        provider: block.parsed("provider", ProviderConfig::parse)?,
        same: expression("same")?,
        splits: block.flag("split")?,
        schema_version: expression("schema_version")?,
        keep: expression("keep")?,
        drop: expression("drop")?,
        set: expression("set")?,
    };
    if retype.splits && retype.same.is_none() {
        return Err(block.error("split", "`split` needs `same`, which says what belongs to the old instance"));
    }
    let repair = Some(Repair::Retype(retype.into()));
    Ok(Rule { locator: Locator::Structure(Structure::Retype), repair, when: None })
}

/// A warning for each `field` that is part of a resource's address, and so is never found beside its attributes.
pub fn useless_fields(migration: &Fields) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for block in migration.blocks("edit", 0)?.iter().chain(&migration.blocks("find", 0)?) {
        let patterns =
            block.get("field").map(|field| Pattern::compile_all(block.source, field)).transpose()?;
        for name in ["name", "module"] {
            if patterns.iter().flatten().any(|pattern| pattern.start().0 == Path::key(name)) {
                warnings.push(format!(
                    "{}: `field = {name}` matches nothing. To change an address, use a `move` block, and to \
                     remove an instance, a `forget` block",
                    block.at
                ));
            }
        }
    }
    Ok(warnings)
}

fn locator(block: &Fields) -> Result<Locator> {
    let allow_missing = block.flag("allow_missing")?;
    match (block.get("at"), block.get("field"), block.optional::<String>("algorithm", "a string")?) {
        (Some(at), None, None) => {
            Ok(Locator::Paths { patterns: Pattern::compile_all(block.source, at)?, allow_missing })
        }
        (None, Some(field), None) => {
            let patterns = Pattern::compile_all(block.source, field)?;
            let is_only = |name| matches!(&patterns[..], [only] if only.start() == (Path::key(name), true));
            let is_editable = |pattern: &Pattern| matches!(&pattern.start().0.0[0], Step::Key(name) if fields::is_editable(name) && name != "type");
            match () {
                _ if is_only("type") => Ok(Locator::Structure(Structure::Type)),
                _ if is_only("provider") => Ok(Locator::Structure(Structure::Provider)),
                _ if patterns.iter().all(is_editable) => Ok(Locator::Paths {
                    patterns: patterns.into_iter().map(Pattern::among_fields).collect(),
                    allow_missing,
                }),
                _ => Err(block.error(
                    "field",
                    "this field cannot be edited, or not beside another; attributes take `at`",
                )),
            }
        }
        (None, None, Some(algorithm)) => {
            let named = ALGORITHMS.into_iter().find(|(name, _)| *name == algorithm);
            let names = || ALGORITHMS.map(|(name, _)| format!("\"{name}\"")).join(", ");
            named
                .map(|(_, locator)| locator)
                .ok_or_else(|| block.error("algorithm", format!("the algorithms are {}", names())))
        }
        _ => Err(block.at.error("exactly one of `at`, `field` and `algorithm` is required")),
    }
}

fn repair(block: &Fields, vocabulary: &Vocabulary) -> Result<Repair> {
    let destination = |to| match &Pattern::compile_all(block.source, to)?[..] {
        [only] if only.start().1 => Ok(Repair::MoveTo(only.start().0)),
        _ => Err(block.error("move_to", "`move_to` takes one path, without `[*]`")),
    };
    let given = [
        block.expression("set", vocabulary)?.map(Repair::Set),
        block.flag("remove")?.then_some(Repair::Remove),
        block.expression("remove_chosen", vocabulary)?.map(Repair::RemoveChosen),
        block.flag("rekey")?.then_some(Repair::Rekey),
        block.flag("expand")?.then_some(Repair::Expand),
        block.get("move_to").map(destination).transpose()?,
    ];
    match <[Repair; 1]>::try_from(Vec::from_iter(given.into_iter().flatten())) {
        Ok([repair]) => Ok(repair),
        Err(_) => Err(block
            .at
            .error("an edit needs exactly one of `set`, `remove = true`, `move_to` and `rekey = true`")),
    }
}
