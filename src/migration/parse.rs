//! Reading a migration file. Whatever can be checked without a state is checked here.

use anyhow::{Result, ensure};
use hcl_edit::structure::Body;
use wildmatch::WildMatch;

use super::inline_test::InlineTest;
use super::parse_rule::{rules, useless_fields};
use super::{Condition, Migration, Properties, Requirement, Selector, Variable, VariableType};
use crate::address::{AddressPattern, Provider};
use crate::base::{Constraint, paragraphs, sha256};
use crate::hcl::{Expr, Fields, Source, Vocabulary};
use crate::model::About;
use crate::redact::is_secret_name;

const INSTANCE_NAMES: &[&str] = &[
    "self",
    "now",
    "resource",
    "provider",
    "provider_use",
    "config",
    "moved_to",
    "plan",
    "schema",
    "has_lock_file",
    "has_configuration",
    "is_legacy_state",
    "is_declared",
    "has_type",
    "is_failing",
    "will_verify",
    "secret_attributes",
];
const LOCATION_NAMES: &[&str] =
    &["it", "parent", "path", "key", "hashed", "configured", "planned", "ignored", "found"];

/// The most locals of one migration. Each may refer to the one before, and such a chain is freed on the stack.
const MOST_LOCALS: usize = 1000;

impl Migration {
    pub fn parse(source: Source) -> Result<Self> {
        Migration::of_body(&source.parse()?, source)
    }

    /// Parses a file up to its `test` blocks, which must come last, as they do in the built-in files.
    pub(super) fn parse_without_tests(source: Source) -> Result<Self> {
        let Some((start, _)) = source.text.split_once("\n  test \"") else { return Migration::parse(source) };
        Migration::of_body(&Source::new(&source.name, &format!("{start}}}")).parse()?, source)
    }

    fn of_body(body: &Body, source: Source) -> Result<Self> {
        let file = Fields::of_file(&source, body);
        file.allow(&[], &["migration"])?;
        let block = file.one_block("migration", 1)?;
        block.allow(
            &[
                "revision", "summary", "effect", "why", "next", "commands", "links", "caution", "proven",
                "errors", "symptom", "phase", "subject", "converts", "stand_in",
            ],
            &[
                "match", "needs", "variable", "edit", "find", "move", "forget", "retype", "locals",
                "rule_out", "confirm", "suspect", "hold", "advise", "test",
            ],
        )?;
        let about = about(&block)?;

        let variable_blocks = block.blocks("variable", 1)?;
        let inputs: Vec<&str> = variable_blocks.iter().map(Fields::label).collect();
        if let Some(second) = (1..inputs.len()).find(|&i| inputs[..i].contains(&inputs[i])) {
            return Err(variable_blocks[second].at.error("this variable is declared twice"));
        }
        let names = [LOCATION_NAMES, INSTANCE_NAMES].concat();
        let without_inputs = Vocabulary {
            questions: &[
                ("count_stored", 3..=3),
                ("declares", 1..=2),
                ("declares_type", 1..=1),
                ("fails_with", 1..=1),
                ("field", 1..=1),
            ],
            ..Vocabulary::new(&source, &names)
        };
        let mut of_location = Vocabulary { inputs: &inputs, ..without_inputs.clone() };
        for (name, value) in block.blocks("locals", 0)?.iter().flat_map(Fields::entries) {
            let local = of_location.compile(value)?;
            if of_location.locals.iter().any(|(known, _)| *known == name) {
                return Err(local.at.error("this local is defined twice"));
            }
            if of_location.locals.len() == MOST_LOCALS {
                return Err(local.at.error(format!("there are more locals than the limit of {MOST_LOCALS}")));
            }
            of_location.locals.push((name, local.into()));
        }
        let of_instance = Vocabulary { names: INSTANCE_NAMES.to_vec(), ..of_location.clone() };
        let conditions = |name| -> Result<Vec<Condition>> {
            block.blocks(name, 0)?.iter().map(|block| condition(block, name, &of_location)).collect()
        };

        let rules = rules(&block, about.effect, &of_location)?;
        let variables = variable_blocks.iter().map(|block| variable(block, &without_inputs));
        Ok(Migration {
            properties: Properties::parse(&block, &rules)?,
            selector: selector(&block.one_block("match", 0)?, &of_instance)?,
            variables: variables.collect::<Result<_>>()?,
            rules,
            rule_outs: conditions("rule_out")?,
            proofs: conditions("confirm")?,
            doubts: conditions("suspect")?,
            holds: conditions("hold")?,
            advice: conditions("advise")?,
            requirement: requirement(&block, &of_instance)?,
            caution: prose(&block, "caution")?,
            proven: prose(&block, "proven")?,
            errors: block.optional("errors", "a list of strings")?.unwrap_or_default(),
            symptom: prose(&block, "symptom")?,
            is_built_in: false,
            next: block.expression("next", &of_location)?.ok_or_else(|| block.missing("next"))?,
            commands: commands(&block, &of_location)?,
            tests: block.blocks("test", 1)?.iter().map(InlineTest::parse).collect::<Result<_>>()?,
            warnings: useless_fields(&block)?,
            about,
            source: source.clone(),
        })
    }
}

pub fn check_id(id: &str) -> Result<()> {
    let is_valid = id.starts_with(char::is_alphanumeric)
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_valid, "an id is made of letters, digits and dashes, such as \"stale-date\"");
    Ok(())
}

fn about(block: &Fields) -> Result<About> {
    let id = block.label();
    check_id(id).map_err(|error| block.at.error(error))?;
    Ok(About {
        id: id.to_owned(),
        revision: block.required("revision", "a whole number")?,
        sha256: sha256(block.source.text.as_bytes()),
        summary: block.required::<String>("summary", "a string")?.trim().into(),
        effect: block.required("effect", "\"lasting\", \"until-refresh\" or \"advice\"")?,
        why: prose(block, "why")?.ok_or_else(|| block.missing("why"))?,
        links: block.optional("links", "a list of strings")?.unwrap_or_default(),
    })
}

fn prose(block: &Fields, key: &str) -> Result<Option<String>> {
    Ok(block.optional::<String>(key, "a string")?.map(|text| paragraphs(&text)))
}

fn requirement(migration: &Fields, vocabulary: &Vocabulary) -> Result<Option<Requirement>> {
    let Some(block) = migration.optional_block("needs", 1)? else { return Ok(None) };
    block.allow(&["when"], &[])?;
    let need = serde_json::from_value(block.label().into());
    let need = need.map_err(|_| block.at.error("`needs` takes \"configuration\", \"plan\" or \"schema\""))?;
    Ok(Some(Requirement { need, when: block.expression("when", vocabulary)? }))
}

fn selector(block: &Fields, vocabulary: &Vocabulary) -> Result<Selector> {
    block.allow(&["providers", "types", "addresses", "mode", "versions", "when"], &[])?;
    let providers: Vec<String> = block.optional("providers", "a list of strings")?.unwrap_or_default();
    let (legacy, providers): (Vec<_>, Vec<_>) = providers.iter().partition(|source| *source == "-/*");
    let addresses: Vec<String> = block.optional("addresses", "a list of strings")?.unwrap_or_default();
    let providers = providers.iter().map(|source| Provider::parse(source)).collect::<Option<_>>();
    let types: Vec<String> = block.required("types", "a list of strings")?;
    if types.is_empty() {
        return Err(block.error("types", "`types` needs at least one type; \"*\" takes all"));
    }
    Ok(Selector {
        providers: providers
            .ok_or_else(|| block.error("providers", "expected addresses like \"hashicorp/aws\""))?,
        types: types.iter().map(|glob| WildMatch::new(glob)).collect(),
        takes_legacy_providers: !legacy.is_empty(),
        addresses: addresses.iter().map(|address| AddressPattern::new(address)).collect(),
        mode: block.optional("mode", "\"managed\", \"data\" or \"any\"")?.unwrap_or_default(),
        versions: block.parsed("versions", Constraint::parse)?,
        when: block.expression("when", vocabulary)?,
    })
}

fn variable(block: &Fields, vocabulary: &Vocabulary) -> Result<Variable> {
    block
        .allow(&["description", "warning", "sensitive", "type", "default", "choices"], &["per", "refuse"])?;
    let of_value = Vocabulary { names: vec!["it"], ..vocabulary.clone() };
    let refusal = |refuse: &Fields| {
        refuse.allow(&["when", "because"], &[])?;
        let when = refuse.expression("when", &of_value)?.ok_or_else(|| refuse.missing("when"))?;
        Ok((when, refuse.required("because", "a string")?))
    };
    let kind = match block.get("type").map(|kind| kind.as_variable().map(|name| name.as_str())) {
        None | Some(Some("any")) => VariableType::Any,
        Some(Some("string")) => VariableType::String,
        Some(Some("number")) => VariableType::Number,
        Some(Some("bool")) => VariableType::Bool,
        _ => return Err(block.error("type", "`type` must be string, number, bool or any, without quotes")),
    };
    let per = block.optional_block("per", 1)?.map(|per| -> Result<_> {
        per.allow(&["value"], &[])?;
        let value = per.expression("value", vocabulary)?.ok_or_else(|| per.missing("value"))?;
        Ok((per.label().to_owned(), value))
    });
    Ok(Variable {
        name: block.label().to_owned(),
        description: block.optional("description", "a string")?.unwrap_or_default(),
        warning: prose(block, "warning")?,
        choices: block.expression("choices", vocabulary)?,
        is_sensitive: block.flag("sensitive")? || is_secret_name(block.label()),
        default: block.optional("default", "a constant")?,
        refusals: block.blocks("refuse", 0)?.iter().map(refusal).collect::<Result<_>>()?,
        kind,
        per: per.transpose()?,
    })
}

fn condition(block: &Fields, kind: &str, vocabulary: &Vocabulary) -> Result<Condition> {
    let flags: &[&str] = match kind {
        "suspect" => &["only_when_named", "until_proven"],
        "rule_out" => &["unless_named"],
        _ => &[],
    };
    block.allow(&[&["when", "because"], flags].concat(), &[])?;
    let because = block.expression("because", vocabulary)?.ok_or_else(|| block.missing("because"))?;
    Ok(Condition {
        when: block.expression("when", vocabulary)?,
        because,
        yields_to_name: block.flag("only_when_named")? || block.flag("unless_named")?,
        yields_to_proof: block.flag("until_proven")?,
    })
}

fn commands(block: &Fields, vocabulary: &Vocabulary) -> Result<Vec<Vec<Expr>>> {
    let Some(commands) = block.get("commands") else { return Ok(Vec::new()) };
    let shape = || block.error("commands", "`commands` must be a list of lists of words");
    let command = |words: &hcl_edit::expr::Expression| {
        words.as_array().ok_or_else(shape)?.iter().map(|word| vocabulary.compile(word)).collect()
    };
    commands.as_array().ok_or_else(shape)?.iter().map(command).collect()
}
