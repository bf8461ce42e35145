//! The workspaces of an organisation: one by its name, or all that match a filter.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::api::{Api, pair};
use super::description::Description;
use crate::backend::remote::net::{RequestError, unless};
use crate::base::{quoted, suggestion};

/// A choice of workspaces. A workspace must match every part.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    pub prefix: String,
    /// The key of each tag, with its value if it must have one.
    pub tags: Vec<(String, Option<String>)>,
    pub project: Option<String>,
}

impl Filter {
    /// The name of a workspace in its directory. Terraform adds the prefix only to a name that does not start with it.
    pub fn local_name<'n>(&self, name: &'n str) -> &'n str {
        let rest = name.strip_prefix(&self.prefix).unwrap_or_default();
        if rest.is_empty() || rest.starts_with(&self.prefix) { name } else { rest }
    }
}

/// Workspaces by their names.
pub type WorkspaceList = Arc<BTreeMap<String, Description>>;

/// One organisation on one host.
pub struct Organization {
    pub api: Api,
    pub name: String,
    /// The answer for each filter. It is kept, since the workspaces of one directory are opened one by one.
    listings: Mutex<HashMap<Filter, WorkspaceList>>,
}

impl Organization {
    pub fn new(api: Api, name: String) -> Self {
        Organization { api, name, listings: Mutex::default() }
    }

    pub fn describe(&self, workspace: &str) -> Result<Description> {
        let (what, path) = ("reading the workspace", ["organizations", &self.name, "workspaces", workspace]);
        let found =
            unless(self.api.get(what, &path, &[pair("include", "locked_by")]), RequestError::is_not_found)?;
        let found = found.with_context(|| {
            let (workspace, name) = (quoted(workspace), quoted(&self.name));
            format!(
                "there is no workspace {workspace} in the organisation {name}, or the token may not see it"
            )
        })?;
        Description::of(&found["data"], &found["included"])
            .with_context(|| format!("{what} failed: the answer is not a workspace"))
    }

    pub fn workspaces(&self, filter: &Filter) -> Result<WorkspaceList> {
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = listings.get(filter) {
            return Ok(known.clone());
        }
        let found = unless(self.list(filter), RequestError::is_not_found)?;
        let found = found.with_context(|| {
            format!("there is no organisation {}, or the token may not see it", quoted(&self.name))
        })?;
        Ok(listings.entry(filter.clone()).or_insert(found).clone())
    }

    fn list(&self, Filter { prefix, tags, project }: &Filter) -> Result<WorkspaceList> {
        let project = project.as_deref().map(|name| self.project_id(name)).transpose()?;
        let keys = Vec::from_iter(tags.iter().map(|(key, _)| key.as_str())).join(",");
        let mut query = vec![
            pair("search[name]", prefix),
            pair("search[tags]", keys),
            pair("filter[project][id]", project.as_deref().unwrap_or_default()),
        ];
        query.retain(|(_, value)| !value.is_empty());
        let with_values = Vec::from_iter(tags.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))));
        for (number, (key, value)) in with_values.iter().enumerate() {
            query.push(pair(&format!("filter[tagged][{number}][key]"), key));
            query.push(pair(&format!("filter[tagged][{number}][value]"), value));
        }
        let what = "listing the workspaces";
        let path = ["organizations", &self.name, "workspaces"];
        let mut items = self.api.list(what, &path, &query, usize::MAX)?;
        // Terrakube lists only what a search finds, and an empty name finds all.
        if items.is_empty() && prefix.is_empty() && tags.is_empty() {
            query.push(pair("search[name]", ""));
            items = self.api.list(what, &path, &query, usize::MAX)?;
        }
        let all: Option<Vec<_>> = items.iter().map(|item| Description::of(item, &().into())).collect();
        let mut all = all.with_context(|| format!("{what} failed: an item is not a workspace"))?;
        // The server searches for a name anywhere in the text, and ignores a filter that it does not know.
        all.retain(|each| each.name.starts_with(prefix) && (project.is_none() || each.project_id == project));
        if !with_values.is_empty()
            && let Some(first) = all.first()
        {
            let bindings = self.api.get(what, &["workspaces", &first.id, "tag-bindings"], &[]);
            unless(bindings, RequestError::is_not_found)?
                .context("this server's tags have no values, so give each tag by its name alone")?;
        }
        Ok(Arc::new(all.into_iter().map(|each| (each.name.clone(), each)).collect()))
    }

    fn project_id(&self, name: &str) -> Result<String> {
        let path = ["organizations", &self.name, "projects"];
        let items = self.api.list("listing the projects", &path, &[], usize::MAX)?;
        let projects =
            items.iter().filter_map(|item| item["attributes"]["name"].as_str().zip(item["id"].as_str()));
        let (_, id) = projects.clone().find(|(project, _)| *project == name).with_context(|| {
            let hint = suggestion(name, projects.map(|(project, _)| project));
            format!("the organisation has no project {} that the token may see{hint}", quoted(name))
        })?;
        Ok(id.into())
    }
}
