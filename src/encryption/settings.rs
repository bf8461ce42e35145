//! Reading the `encryption` block of a root module, with its override files and `TF_ENCRYPTION` merged over it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use serde_json::Value;

use crate::base::pattern;
use crate::evidence::{json_blocks, module_files};
use crate::hcl::Source;
use crate::json::describe_error;
use crate::sys::{Disk, variable};

/// The encryption settings of one root module, with nothing evaluated yet.
#[derive(Default)]
pub struct Settings {
    /// The root module. `None` if there is only `TF_ENCRYPTION`.
    pub(super) folder: Option<PathBuf>,
    /// The arguments of each key provider and each method, by an address such as `method.aes_gcm.new`.
    pub(super) blocks: BTreeMap<String, BTreeMap<String, Argument>>,
    pub(super) state: Option<Target>,
    plan: Option<Target>,
    /// Why a file that may have settings does not parse, with its name.
    pub(super) unreadable: Option<String>,
}

/// One argument of a block, in either syntax.
pub(super) enum Argument {
    Hcl(Source, Box<Expression>),
    Json(Value),
}

/// A `state` or a `plan` block.
#[derive(Default)]
pub(super) struct Target {
    /// The address of the method that writes.
    pub method: Option<String>,
    /// The addresses of the methods that are tried next in reading.
    pub fallbacks: Vec<String>,
    pub enforced: Vec<Argument>,
}

impl Argument {
    /// The expression, in the syntax of HCL.
    pub fn text(&self) -> String {
        match self {
            Argument::Hcl(_, expression) => expression.to_string().trim().into(),
            Argument::Json(Value::String(text)) => {
                text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).into()
            }
            Argument::Json(other) => other.to_string(),
        }
    }

    /// The address that it is a reference to, as `method.aes_gcm.new`, however it is spelled.
    pub fn reference(&self) -> Option<String> {
        let step = r#"(?:\.([\w-]+)|\["([\w-]+)"\])"#;
        let (reference, text) =
            (pattern(&format!(r#"^(?:"\$\{{)?\s*(\w+){step}{step}\s*(?:\}}")?$"#)), self.text());
        let found = reference.captures(&text)?;
        Some(Vec::from_iter(found.iter().skip(1).flatten().map(|part| part.as_str())).join("."))
    }

    fn method(self) -> String {
        self.reference().unwrap_or_else(|| self.text())
    }
}

impl Target {
    fn of_hcl(source: &Source, body: &Body) -> Self {
        let argument = |body: &Body, name| {
            Some(Argument::Hcl(source.clone(), body.get_attribute(name)?.value.clone().into()))
        };
        let fallbacks =
            std::iter::successors(Some(body), |body| Some(&body.get_blocks("fallback").next()?.body));
        Target {
            method: argument(body, "method").map(Argument::method),
            fallbacks: fallbacks
                .skip(1)
                .filter_map(|body| argument(body, "method"))
                .map(Argument::method)
                .collect(),
            enforced: Vec::from_iter(argument(body, "enforced")),
        }
    }

    fn of_json(block: &Value) -> Self {
        let argument = |block: &Value, name| Some(Argument::Json(block.get(name)?.clone()));
        let fallbacks =
            std::iter::successors(Some(block), |block| json_blocks(block.get("fallback")?).first());
        Target {
            method: argument(block, "method").map(Argument::method),
            fallbacks: fallbacks
                .skip(1)
                .filter_map(|block| argument(block, "method"))
                .map(Argument::method)
                .collect(),
            enforced: Vec::from_iter(argument(block, "enforced")),
        }
    }

    /// Merges a later block over this one. That never turns `enforced` off.
    fn merge(&mut self, later: Target) {
        self.method = later.method.or(self.method.take());
        if !later.fallbacks.is_empty() {
            self.fallbacks = later.fallbacks;
        }
        self.enforced.extend(later.enforced);
    }
}

/// The labelled blocks in a value of the JSON syntax, each with its label.
fn labelled(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json_blocks(value).iter().filter_map(Value::as_object).flatten().filter(|(label, _)| *label != "//")
}

impl Settings {
    /// Reads the settings of the module in `folder`. `environment` is the value of `TF_ENCRYPTION`.
    pub fn read(folder: Option<&Path>, environment: Option<String>) -> Self {
        let mut settings = Settings { folder: folder.map(Into::into), ..Settings::default() };
        for file in folder.and_then(|folder| module_files(&Disk, folder).ok()).unwrap_or_default() {
            if let Ok(source) = Source::read_configuration(&Disk, &file.path)
                && source.text.contains("encryption")
            {
                settings.add_file(&source, file.is_json);
            }
        }
        if let Some(text) = environment.filter(|text| !text.trim().is_empty()) {
            settings.add_environment(&Source::new("TF_ENCRYPTION", &text));
        }
        settings
    }

    pub(super) fn add_file(&mut self, source: &Source, is_json: bool) {
        if !is_json && let Ok(file) = source.parse() {
            for block in file.get_blocks("terraform").flat_map(|block| block.body.get_blocks("encryption")) {
                self.add_hcl(source, &block.body);
            }
        } else if let Ok(file) = serde_json::from_str::<Value>(&source.text) {
            let terraform = json_blocks(&file["terraform"]).iter();
            terraform
                .flat_map(|block| json_blocks(&block["encryption"]))
                .for_each(|block| self.add_json(block));
        } else if pattern(r#"(?s)\bencryption"?[\s:\[]*\{.*\bstate"?[\s:\[]*\{"#).is_match(&source.text) {
            self.unreadable = Some(syntax_error(source, is_json));
        }
    }

    pub(super) fn add_environment(&mut self, source: &Source) {
        match (serde_json::from_str(&source.text), source.parse()) {
            (Ok(block), _) => self.add_json(&block),
            (_, Ok(body)) => self.add_hcl(source, &body),
            _ => self.unreadable = Some(syntax_error(source, source.text.trim_start().starts_with('{'))),
        }
    }

    fn add_hcl(&mut self, source: &Source, encryption: &Body) {
        for block in encryption.blocks() {
            match (block.ident.as_str(), &block.labels[..]) {
                ("state", _) => self.state.get_or_insert_default().merge(Target::of_hcl(source, &block.body)),
                ("plan", _) => self.plan.get_or_insert_default().merge(Target::of_hcl(source, &block.body)),
                (kind, [type_name, name]) => {
                    let address = [kind, type_name.as_str(), name.as_str()].join(".");
                    let arguments = self.blocks.entry(address).or_default();
                    for item in block.body.attributes() {
                        arguments.insert(
                            item.key.as_str().into(),
                            Argument::Hcl(source.clone(), item.value.clone().into()),
                        );
                    }
                }
                _ => {}
            }
        }
    }

    fn add_json(&mut self, encryption: &Value) {
        for (name, target) in [("state", &mut self.state), ("plan", &mut self.plan)] {
            for block in encryption.get(name).map(json_blocks).unwrap_or_default() {
                target.get_or_insert_default().merge(Target::of_json(block));
            }
        }
        for kind in ["key_provider", "method"] {
            for (type_name, of_type) in labelled(&encryption[kind]) {
                for (name, block) in labelled(of_type) {
                    let arguments =
                        labelled(block).map(|(key, value)| (key.clone(), Argument::Json(value.clone())));
                    self.blocks.entry(format!("{kind}.{type_name}.{name}")).or_default().extend(arguments);
                }
            }
        }
    }

    /// Whether they ask for an encrypted state. `None` if they do not speak of the state, and false if they name the
    /// method `unencrypted`. Where no method can be made out, OpenTofu encrypts or fails.
    pub fn ask_for_encryption(&self) -> Option<bool> {
        if self.unreadable.is_some() {
            return Some(true);
        }
        Some(!self.state.as_ref()?.method.as_deref().is_some_and(is_unencrypted))
    }

    /// Whether they have any key provider or method.
    pub fn has_keys(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// Whether OpenTofu encrypts a plan that it saves.
    pub fn encrypt_plans(&self) -> bool {
        self.plan
            .as_ref()
            .and_then(|plan| plan.method.as_deref())
            .is_some_and(|method| !is_unencrypted(method))
    }
}

pub(super) fn is_unencrypted(method: &str) -> bool {
    method.starts_with("method.unencrypted.")
}

/// [`Settings::ask_for_encryption`], for the module in `folder` and the environment of this process.
pub fn asks_for_encryption(folder: &Path) -> Option<bool> {
    Settings::read(Some(folder), variable("TF_ENCRYPTION")).ask_for_encryption()
}

/// Whether `TF_ENCRYPTION` alone asks for an encrypted state.
pub fn environment_asks_for_encryption() -> bool {
    Settings::read(None, variable("TF_ENCRYPTION")).ask_for_encryption() == Some(true)
}

/// The place and the kind of the mistake in a file that does not parse.
fn syntax_error(source: &Source, is_json: bool) -> String {
    match (source.parse(), serde_json::from_str::<Value>(&source.text)) {
        (Err(error), _) if !is_json => format!("{error:#}"),
        (_, json) => {
            format!("{}: {}", source.name, String::from_iter(json.err().map(|error| describe_error(&error))))
        }
    }
}
