//! Reading a file of actions, which is a migration file of tfmigrate, in HCL or JSON.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use super::action_words::{revealed, revealed_as_json, shielded, split};
use super::block::Block;
use super::logic::IMPORT;
use super::{Action, MV, Part, REPLACE_PROVIDER, RM, TAINT, UNTAINT};
use crate::backend::{Place, StateArg};
use crate::base::{invisible_end, sha256};
use crate::commands::{Request, SET, UNSET};
use crate::hcl::{Fields, Source};
use crate::json::describe_error;
use crate::model::{ActionFileId, Operation, PlanCheck};
use crate::sys::Disk;

impl Part {
    /// Reads a file of actions.
    pub fn read(path: &Path) -> Result<Self> {
        let original = Source::read(&Disk, path)?;
        let checksum = sha256(original.text.as_bytes());
        let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let source = if is_json { json_as_hcl(&original)? } else { original };
        let body = source.parse()?;
        let file = Fields::of_file(&source, &body);
        file.allow(&[], &["migration"])?;
        if file.blocks("migration", 1).is_ok_and(|blocks| !blocks.is_empty()) {
            bail!(
                "{} is a migration that finds a fault; give its directory to `tfstate-fix apply --migrations`",
                path.display()
            );
        }
        let block = Block::new(file.one_block("migration", 2)?);
        let (state, to_state, skips) = match block.fields.label() {
            "state" => {
                let keys = ["dir", "workspace", "actions", "force", "skip_plan", "to_skip_plan"];
                block.fields.allow(&keys, &[])?;
                let state = block.state("", Some("."))?;
                (state, None, [block.flag("skip_plan")? || block.flag("to_skip_plan")?, true])
            }
            "multi_state" => {
                block.fields.allow(
                    &[
                        "from_dir",
                        "to_dir",
                        "from_workspace",
                        "to_workspace",
                        "from_skip_plan",
                        "to_skip_plan",
                        "actions",
                        "force",
                    ],
                    &[],
                )?;
                let destination = StateArg { may_be_new: true, ..block.state("to_", None)? };
                let state = block.state("from_", None)?;
                (state, Some(destination), [block.flag("from_skip_plan")?, block.flag("to_skip_plan")?])
            }
            _ => bail!(block.fields.at.error("the type of a migration is \"state\" or \"multi_state\"")),
        };
        let check = if block.flag("force")? { PlanCheck::Succeeds } else { PlanCheck::IsEmpty };
        let (actions, addresses_sha256) = block.actions(to_state.is_some())?;
        let id = ActionFileId { path: path.into(), sha256: checksum, addresses_sha256 };
        let labels = body.blocks().flat_map(|block| &block.labels).map(|label| label.as_str().to_owned());
        Ok(Part {
            actions,
            file: Some(id),
            plan_checks: skips.map(|skips| (!skips).then_some(check)),
            routes: Vec::new(),
            directories: Some((state, to_state)),
            labels: Vec::from_iter(labels).try_into().unwrap_or_default(),
        })
    }
}

/// In HCL's JSON syntax, a string is a template, and is spelled just as in the native one.
fn json_as_hcl(source: &Source) -> Result<Source> {
    let mut level: Value = serde_json::from_str(&source.text)
        .map_err(|error| anyhow!("{}: {}", source.name, describe_error(&error)))?;
    let members = |value: Value| {
        let objects = if let Value::Array(items) = value { items } else { vec![value] };
        let members = objects
            .into_iter()
            .flat_map(|object| if let Value::Object(map) = object { map } else { Map::new() });
        Vec::from_iter(members.filter(|(name, _)| name != "//"))
    };
    let mut heading = Vec::new();
    for _ in 0..3 {
        let Ok([(label, inner)]) = <[_; 1]>::try_from(members(level)) else {
            bail!(
                "{}: expected one migration, as in {{\"migration\": {{\"state\": {{\"NAME\": {{…}}}}}}}}",
                source.name
            );
        };
        heading.push(if heading.is_empty() { label } else { Value::from(label).to_string() });
        level = inner;
    }
    let keys =
        String::from_iter(members(level).into_iter().map(|(name, value)| format!("{name} = {value}\n")));
    let text = format!("{} {{\n{keys}}}\n", heading.join(" "));
    Ok(Source::new(&format!("{} (read as HCL)", source.name), &text))
}

impl Block<'_> {
    fn state(&self, prefix: &str, default: Option<&str>) -> Result<StateArg> {
        let key = format!("{prefix}dir");
        let folder =
            self.text(&key)?.or(default.map(str::to_owned)).ok_or_else(|| self.fields.missing(&key))?;
        let workspace = self.text(&format!("{prefix}workspace"))?.unwrap_or("default".into());
        let named = StateArg::to(&folder);
        let place =
            if named.environment.is_some() { named.place.clone() } else { Place::Path(folder.into()) };
        Ok(StateArg { place, workspace: Some(workspace), ..named })
    }

    /// The actions, and a checksum of their addresses if the environment has a say in those.
    fn actions(&self, is_between_states: bool) -> Result<(Vec<Action>, Option<String>)> {
        let lines = |environment| -> Result<Vec<String>> {
            let lines = serde_json::from_value(self.evaluate("actions", environment)?)
                .ok()
                .filter(|lines: &Vec<_>| !lines.is_empty());
            lines.ok_or_else(|| {
                self.fields.error("actions", "`actions` must be a list of at least one string")
            })
        };
        // What the environment supplies is taken for a secret. It shows as a difference from a run with masked values.
        let variables = || self.environment.as_object().into_iter().flatten();
        let masked = Value::from_iter(variables().map(|(name, _)| (name, "masked")));
        let safe = variables().map(|(name, value)| (name, shielded(value.as_str().unwrap_or_default())));
        let safe = Value::from_iter(safe);
        let (plain, masked) = (lines(&self.environment)?, lines(&masked).unwrap_or_default());
        let real = lines(&safe).unwrap_or_default();
        ensure!(
            real.iter().map(|line| revealed(line)).eq(plain),
            self.fields.error(
                "actions",
                "`actions` computes with the quotes, backslashes or white space in an environment variable, so it \
                 is not clear where its words end. Prepare the value before the run, and use the variable as it is"
            )
        );
        let action = |(number, line): (usize, &String)| {
            let request = parse_request(line, masked.get(number) != Some(line), is_between_states);
            let action = request.and_then(|request| Action::of(&request));
            action.map_err(|error| self.fields.error("actions", format!("action {}: {error:#}", number + 1)))
        };
        let [given, fixed] =
            [&real, &masked].map(|lines| Value::from_iter(lines.iter().map(|line| addresses_in(line))));
        let actions = real.iter().enumerate().map(action).collect::<Result<_>>()?;
        Ok((actions, (given != fixed).then(|| sha256(given.to_string().as_bytes()))))
    }
}

/// The words of an action without a VALUE or an ID, since even the checksum of a secret can give it away.
fn addresses_in(line: &str) -> Vec<String> {
    let mut words = Vec::from_iter(split(line).unwrap_or_default().iter().map(|word| revealed(word)));
    if words.first().is_some_and(|verb| verb == "set" || verb == "import") {
        words.pop();
    }
    words
}

/// The verbs of a file, each with its operation, its usage, and the number of its arguments unless it takes any number.
const VERBS: [(&str, Operation, &str, Option<usize>); 9] = [
    ("mv", MV, "FROM TO", Some(2)),
    ("xmv", MV, "FROM TO", Some(2)),
    ("rm", RM, "ADDRESS...", None),
    ("import", IMPORT, "ADDRESS ID", Some(2)),
    ("replace-provider", REPLACE_PROVIDER, "FROM TO", Some(2)),
    ("taint", TAINT, "ADDRESS...", None),
    ("untaint", UNTAINT, "ADDRESS...", None),
    ("set", SET, "[--json] [--create] [--sensitive] ADDRESS PATH VALUE", Some(3)),
    ("unset", UNSET, "ADDRESS PATH", Some(2)),
];

/// The request that one line of `actions` makes. No message repeats an ID or a value, which may be a secret.
fn parse_request(line: &str, may_be_secret: bool, is_between_states: bool) -> Result<Request> {
    let shielded_words = split(line)?;
    let words = Vec::from_iter(shielded_words.iter().map(|word| revealed(word)));
    let (verb, rest) = words.split_first().context("it is empty")?;
    let known = VERBS.into_iter().find(|(known, ..)| known == verb);
    ensure!(
        !is_between_states || known.is_some_and(|(_, operation, ..)| operation == MV),
        "a multi_state migration takes only mv and xmv"
    );
    let Some((verb, operation, usage, length)) = known else {
        bail!("an action starts with one of: {}", VERBS.map(|(verb, ..)| verb).join(", "))
    };
    let is_flag =
        |word: &&String| operation == SET && ["--json", "--create", "--sensitive"].contains(&word.as_str());
    let (flags, arguments) = rest.split_at(rest.iter().take_while(is_flag).count());
    let mut request = Request::new(operation, arguments)
        .with_words(flags.to_vec())
        .with_switch("sensitive", may_be_secret)
        .with_switch("unanchored", verb == "xmv");
    let last = shielded_words.last().map_or("", String::as_str);
    if may_be_secret
        && [SET, IMPORT].contains(&operation)
        && !request.has("json")
        && let Some(end) = invisible_end(&revealed(last))
    {
        bail!("its last word {end}, which the mask would hide. Remove that from the environment variable");
    }
    ensure!(
        length.map_or(!arguments.is_empty(), |length| length == arguments.len()),
        "expected `{verb} {usage}`; put a word that has spaces in single quotes"
    );
    if request.has("json") {
        request.arguments[2] = revealed_as_json(last);
    }
    Ok(request)
}
