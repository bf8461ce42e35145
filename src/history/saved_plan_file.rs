//! Reading and writing the file of a saved plan.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::SavedPlan;
use super::older::read_saved_plan;
use crate::base::{Limit, decode};
use crate::json::{Allowance, Node, pretty_json, stored};
use crate::sys::{self, write_private};

fn is_plan(text: &str) -> bool {
    Node::parse(text).is_ok_and(|top| top.member("kind").string().is_some_and(|kind| kind == SavedPlan::KIND))
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self> {
        let not_ours = || format!("{} is not a plan that `tfstate-fix plan --out` saved", path.display());
        let bytes = sys::read(path, Limit::SAVED_PLAN)?;
        let text = decode(&bytes).ok().filter(|text| is_plan(text)).with_context(not_ours)?;
        SavedPlan::parse(&text).with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let plan: SavedPlan = match stored::format_version(text)? {
            SavedPlan::FORMAT_VERSION => stored::read_whole(text)?,
            1 | 2 => read_saved_plan(text)?,
            other => bail!(stored::unknown_version(other)),
        };
        ensure!(
            plan.edits().all(|edit| ["confirmed", "suspected"].contains(&edit.verdict.as_str())),
            "it has a verdict that needs a newer tfstate-fix"
        );
        Ok(plan)
    }

    /// Saves the plan. Fails if `path` is a file of another kind, or if the plan is too large to be read again.
    pub fn write(&self, path: &Path) -> Result<()> {
        let is_replaceable =
            || sys::read_text(path, Limit::SAVED_PLAN).is_ok_and(|text| text.is_empty() || is_plan(&text));
        ensure!(
            !path.exists() || (path.is_file() && is_replaceable()),
            "{} exists and is not a saved plan",
            path.display()
        );
        let text = pretty_json(&serde_json::to_value(self)?);
        Limit::SAVED_PLAN.check(text.len()).and_then(|()| Allowance::check(stored::MOST_VALUES, &text)).context(
            "no plan was saved, since `apply` could not read it. Plan for fewer states or objects at a time",
        )?;
        write_private(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    }
}
