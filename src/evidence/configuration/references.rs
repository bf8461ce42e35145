//! The references in the expressions of a configuration.

use hcl_edit::Decorate;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::visit::{Visit, visit_traversal};

use super::Configuration;
use super::body::{Body, Item};
use super::evaluate::LOCAL_DEPTH;
use super::module::{Module, written_address};
use crate::base::distinct;
use crate::redact::strings_in;

/// One step of a [`Reference`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Access {
    Name(String),
    /// A key in brackets, as it is written, if that is a constant. A splat has the key `*`.
    Key(Option<String>),
}

/// A name and all steps that follow it, such as `aws_subnet.a[0].id`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reference(pub Vec<Access>);

impl Reference {
    /// The steps after these names, if it starts with them.
    pub fn after(&self, names: &[&str]) -> Option<&[Access]> {
        let (start, rest) = self.0.split_at_checked(names.len())?;
        start.iter().zip(names).all(|(step, name)| step.name() == Some(name)).then_some(rest)
    }
}

impl Access {
    /// The attribute that it takes, also in the spelling `["name"]`.
    pub fn name(&self) -> Option<&str> {
        match self {
            Access::Name(name) => Some(name),
            Access::Key(key) => key.as_ref()?.strip_prefix('"')?.strip_suffix('"'),
        }
    }
}

/// The references that a walk over expressions has come across.
#[derive(Default)]
pub struct References(pub Vec<Reference>);

impl Visit for References {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        let access = |operator: &TraversalOperator| match operator {
            TraversalOperator::GetAttr(name) => Access::Name(name.as_str().into()),
            TraversalOperator::LegacyIndex(index) => Access::Key(Some(index.value().to_string())),
            TraversalOperator::Index(key @ (Expression::String(_) | Expression::Number(_))) => {
                let mut bare = key.clone();
                bare.decor_mut().clear();
                Access::Key(Some(bare.to_string()))
            }
            TraversalOperator::Index(_) => Access::Key(None),
            TraversalOperator::FullSplat(_) | TraversalOperator::AttrSplat(_) => {
                Access::Key(Some("*".into()))
            }
        };
        if let Some(root) = traversal.expr.as_variable() {
            let steps = traversal.operators.iter().map(|operator| access(operator.value()));
            self.0.push(Reference([Access::Name(root.as_str().into())].into_iter().chain(steps).collect()));
        }
        visit_traversal(self, traversal);
    }
}

impl References {
    fn add_item(&mut self, item: &Item) {
        match item {
            Item::Attribute(_, expression) => self.visit_expr(expression),
            Item::Json(_, value) => {
                let templates = strings_in(value)
                    .into_iter()
                    .filter_map(|text| hcl_edit::parser::parse_template(&text).ok());
                templates.for_each(|template| self.visit_template(&template));
            }
            Item::Blocks(blocks) => {
                for block in blocks {
                    block
                        .dynamic
                        .iter()
                        .flat_map(|dynamic| &dynamic.for_each)
                        .for_each(|item| self.add_item(item));
                    self.add_body(&block.body);
                }
            }
        }
    }

    /// Adds those that take a value. The others only order the objects.
    fn add_body(&mut self, body: &Body) {
        let takes_value = |(name, _): &(&String, _)| !["depends_on", "lifecycle"].contains(&name.as_str());
        body.0.iter().filter(takes_value).for_each(|(_, item)| self.add_item(item));
    }

    /// The references in all blocks of a module.
    pub(super) fn of_module(module: &Module) -> Self {
        let mut all = References::default();
        for kind in ["resource", "data", "module", "provider", "output", "locals"] {
            module.all(kind).for_each(|(_, body)| all.add_body(body));
        }
        all
    }

    /// The locals of a module that are nothing but the outputs of the value with these names.
    pub(super) fn aliases(module: &Module, holder: &[&str]) -> Vec<String> {
        let whole = holder.join(".") + ".outputs";
        let locals = module.all("locals").flat_map(|(_, body)| body.0.keys().map(move |name| (name, body)));
        let aliases =
            locals.filter(|(name, body)| written_address(body, name).is_some_and(|text| text == whole));
        aliases.map(|(name, _)| format!("local.{name}")).collect()
    }

    /// The name of the output that each use of the value with these names takes. `None` stands for a use of them all.
    /// `aliases` are the locals that are nothing but those outputs.
    pub fn outputs_taken(&self, holder: &[&str], aliases: &[String]) -> Vec<Option<&str>> {
        fn taken(steps: &[Access]) -> Option<Option<&str>> {
            match steps {
                [first, rest @ ..] if first.name() == Some("outputs") => {
                    Some(rest.first().and_then(Access::name))
                }
                [Access::Key(_), rest @ ..] => taken(rest),
                [_, ..] => None,
                [] => Some(None),
            }
        }
        let mut all = Vec::from_iter(self.0.iter().filter_map(|reference| taken(reference.after(holder)?)));
        for alias in aliases {
            // What counts is the uses of the local, and not its own expression.
            if let Some(position) = all.iter().position(Option::is_none) {
                all.remove(position);
            }
            let uses =
                self.0.iter().filter_map(|reference| reference.after(&Vec::from_iter(alias.split('.'))));
            all.extend(uses.map(|steps| steps.first().and_then(Access::name)));
        }
        all
    }
}

/// One block of the root module, with what it refers to, by itself or through locals.
pub struct Referrer {
    /// Its address, such as `aws_vpc.main`, `module.net` or `output.id`.
    pub address: String,
    pub references: Vec<Reference>,
    /// The expression of an output, as it is written.
    pub value: Option<String>,
}

impl Configuration {
    pub fn referrers(&self) -> Vec<Referrer> {
        let module = self.module(self.root.folder.clone());
        let referrer = |kind: &str, (labels, body): (&[String], &Body)| {
            let mut all = References::default();
            all.add_body(body);
            let mut followed = Vec::new();
            for _ in 0..LOCAL_DEPTH {
                let locals =
                    all.0.iter().filter_map(|reference| reference.after(&["local"])?.first()?.name());
                let mut new = distinct(locals.map(str::to_owned));
                new.retain(|name| !followed.contains(name));
                for name in &new {
                    module
                        .all("locals")
                        .filter_map(|(_, body)| body.0.get(name))
                        .for_each(|item| all.add_item(item));
                }
                followed.extend(new);
            }
            let prefix = if kind == "resource" { String::new() } else { format!("{kind}.") };
            let value = if kind == "output" { written_address(body, "value") } else { None };
            Referrer { address: prefix + &labels.join("."), references: distinct(all.0), value }
        };
        let kinds = ["resource", "data", "module", "provider", "output"].into_iter();
        kinds
            .flat_map(|kind| module.all(kind).map(move |block| (kind, block)))
            .map(|(kind, block)| referrer(kind, block))
            .collect()
    }

    /// Whether the root module declares this output. `None` if that cannot be told.
    pub fn has_output(&self, name: &str) -> Option<bool> {
        self.module(self.root.folder.clone()).has(&["output", name])
    }
}
