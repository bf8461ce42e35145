//! Reading a file of actions, which is a migration file of tfmigrate, in HCL or JSON.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use super::action_words::{revealed, revealed_as_json, shielded, split};
use super::logic::{Action, MoveRequest};
use super::part::Part;
use super::tfmigrate::Block;
use crate::address::{AddressPattern, AnyAddress, ProviderConfig};
use crate::backend::{Place, StateArg};
use crate::base::{invisible_end, sha256};
use crate::commands::edit::{Assignment, ValueArg, ValueEdit};
use crate::hcl::{Fields, Source};
use crate::json::{self, describe_error};
use crate::model::{ActionFileId, PlanCheck};
use crate::sys::Disk;

/// One file of actions, with the working directories that it names.
pub struct ActionFile {
    pub part: Part,
    pub state: StateArg,
    /// Set for a `multi_state` migration.
    pub to_state: Option<StateArg>,
    /// The two labels of its block: its type and its name.
    pub labels: [String; 2],
}

impl ActionFile {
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
                block
                    .fields
                    .allow(&["dir", "workspace", "actions", "force", "skip_plan", "to_skip_plan"], &[])?;
                (
                    block.state("", Some("."))?,
                    None,
                    [block.flag("skip_plan")? || block.flag("to_skip_plan")?, true],
                )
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
                (
                    block.state("from_", None)?,
                    Some(destination),
                    [block.flag("from_skip_plan")?, block.flag("to_skip_plan")?],
                )
            }
            _ => bail!(block.fields.at.error("the type of a migration is \"state\" or \"multi_state\"")),
        };
        let check = if block.flag("force")? { PlanCheck::Succeeds } else { PlanCheck::IsEmpty };
        let ((actions, addresses_sha256), plan_checks) =
            (block.actions(to_state.is_some())?, skips.map(|skips| (!skips).then_some(check)));
        let id = ActionFileId { path: path.into(), sha256: checksum, addresses_sha256 };
        let labels = body.blocks().flat_map(|block| &block.labels).map(|label| label.as_str().to_owned());
        Ok(ActionFile {
            labels: Vec::from_iter(labels).try_into().unwrap_or_default(),
            part: Part {
                actions,
                file: Some(id),
                plan_checks,
                routes: Vec::new(),
                is_known_new: false,
                listing: None,
            },
            state,
            to_state,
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
    Ok(Source::new(
        &format!("{} (read as HCL)", source.name),
        &format!("{} {{\n{keys}}}\n", heading.join(" ")),
    ))
}

impl Block<'_> {
    fn state(&self, prefix: &str, default: Option<&str>) -> Result<StateArg> {
        let key = format!("{prefix}dir");
        let folder =
            self.text(&key)?.or(default.map(str::to_owned)).ok_or_else(|| self.fields.missing(&key))?;
        let workspace = self.text(&format!("{prefix}workspace"))?.unwrap_or("default".into());
        Ok(StateArg { place: Place::Path(folder.into()), workspace: Some(workspace), ..StateArg::to(".") })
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
            let action = parse_action(line, masked.get(number) != Some(line), is_between_states);
            action.map_err(|error| self.fields.error("actions", format!("action {}: {error:#}", number + 1)))
        };
        let [own, fixed] =
            [&real, &masked].map(|lines| Value::from_iter(lines.iter().map(|line| addresses_in(line))));
        Ok((
            real.iter().enumerate().map(action).collect::<Result<_>>()?,
            (own != fixed).then(|| sha256(own.to_string().as_bytes())),
        ))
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

/// No message repeats an ID or a value, which may be a secret.
fn parse_action(line: &str, may_be_secret: bool, is_between_states: bool) -> Result<Action> {
    const USAGE: [(&str, &str); 9] = [
        ("mv", "FROM TO"),
        ("xmv", "FROM TO"),
        ("rm", "ADDRESS..."),
        ("import", "ADDRESS ID"),
        ("replace-provider", "FROM TO"),
        ("taint", "ADDRESS..."),
        ("untaint", "ADDRESS..."),
        ("set", "[--json] [--create] [--sensitive] ADDRESS PATH VALUE"),
        ("unset", "ADDRESS PATH"),
    ];
    let shielded_words = split(line)?;
    let words = Vec::from_iter(shielded_words.iter().map(|word| revealed(word)));
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let (verb, rest) = words.split_first().context("it is empty")?;
    ensure!(
        !is_between_states || ["mv", "xmv"].contains(verb),
        "a multi_state migration takes only mv and xmv"
    );
    let (flags, rest) = rest.split_at(
        rest.iter()
            .take_while(|word| *verb == "set" && ["--json", "--create", "--sensitive"].contains(word))
            .count(),
    );
    let addresses = || rest.iter().map(|address| (*address).to_owned()).collect();
    let edit = |address: &str, path: &str, value| -> Result<Action> {
        let (creates, is_secret) =
            (flags.contains(&"--create"), may_be_secret || flags.contains(&"--sensitive"));
        let assignment =
            Assignment { path: json::Path::parse(path)?, value, expected: Vec::new(), creates, is_secret };
        Ok(Action::Edit { request: ValueEdit::Assign(assignment), address: AddressPattern::new(address) })
    };
    let last = shielded_words.last().map_or("", String::as_str);
    if may_be_secret
        && ["set", "import"].contains(verb)
        && !flags.contains(&"--json")
        && let Some(end) = invisible_end(&revealed(last))
    {
        bail!("its last word {end}, which the mask would hide. Remove that from the environment variable");
    }
    Ok(match (*verb, rest) {
        ("mv" | "xmv", [from, to]) => {
            let request = MoveRequest { is_unanchored: *verb == "xmv", ..MoveRequest::new(from, to) };
            request.check()?;
            Action::Move(request)
        }
        ("rm", [_, ..]) => Action::Remove { addresses: addresses(), deposed: None },
        ("taint" | "untaint", [_, ..]) => {
            Action::Taint { addresses: addresses(), is_tainted: *verb == "taint" }
        }
        ("import", [address, id]) => {
            Action::Import { address: AnyAddress::parse_instance(address)?, id: (*id).into() }
        }
        ("replace-provider", [from, to]) => Action::ReplaceProvider {
            from: ProviderConfig::parse(from)?,
            to: ProviderConfig::parse(to)?,
            targets: Vec::new(),
        },
        ("set", [address, path, _]) if flags.contains(&"--json") => edit(
            address,
            path,
            Some(ValueArg::Json(
                serde_json::from_str(&revealed_as_json(last))
                    .map_err(|error| anyhow!("VALUE is not JSON: {}", describe_error(&error)))?,
            )),
        )?,
        ("set", [address, path, value]) => edit(address, path, Some(ValueArg::Text((*value).into())))?,
        ("unset", [address, path]) => edit(address, path, None)?,
        _ => match USAGE.iter().find(|(known, _)| known == verb) {
            Some((verb, usage)) => {
                bail!("expected `{verb} {usage}`; put a word that has spaces in single quotes")
            }
            None => bail!("an action starts with one of: {}", USAGE.map(|(verb, _)| verb).join(", ")),
        },
    })
}
