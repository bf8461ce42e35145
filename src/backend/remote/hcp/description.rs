//! What the API says about a workspace.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::base::{clip, pattern};
use crate::terraform::LockInfo;

/// The parts of a workspace's document that we use.
#[derive(Clone)]
pub struct Description {
    pub id: String,
    pub name: String,
    pub project_id: Option<String>,
    /// The workspace's plans do not run on the user's machine.
    pub runs_remotely: bool,
    /// The workspace's state is encrypted with the organisation's own key.
    pub has_own_key: bool,
    /// Whether the workspace has a state version, if the server tells.
    has_state: Option<bool>,
    permissions: Value,
    pub lock: Option<Lock>,
}

/// The lock of a workspace. It has no id of its own, and belongs to a user, a team or a run.
#[derive(Clone)]
pub struct Lock {
    /// The kind of holder: `user`, `team` or `run`, or empty if the server does not tell.
    pub kind: String,
    pub holder_id: String,
    pub reason: String,
    /// The name of a user or a team, or the status of a run.
    detail: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Description {
    /// Reads a workspace's document. `included` are the other objects of the same answer.
    pub fn of(data: &Value, included: &Value) -> Option<Self> {
        let (attributes, related) = (&data["attributes"], &data["relationships"]);
        let holder = &related["locked-by"]["data"];
        let about = included.as_array().into_iter().flatten().find(|other| other["id"] == holder["id"]);
        let detail = about.and_then(|about| {
            ["username", "name", "status"].into_iter().find_map(|name| about["attributes"][name].as_str())
        });
        let mode = attributes["execution-mode"].as_str();
        Some(Description {
            id: data["id"].as_str()?.into(),
            name: attributes["name"].as_str()?.into(),
            project_id: related["project"]["data"]["id"].as_str().map(Into::into),
            runs_remotely: mode.map_or(attributes["operations"] == true, |mode| mode != "local"),
            has_own_key: attributes["hyok-enabled"] == true,
            has_state: related["current-state-version"].get("data").map(|version| !version.is_null()),
            permissions: attributes["permissions"].clone(),
            lock: (attributes["locked"] == true).then(|| Lock {
                kind: text(&holder["type"]).trim_end_matches('s').into(),
                holder_id: text(&holder["id"]),
                reason: text(&attributes["locked-reason"]),
                detail: detail.unwrap_or_default().into(),
            }),
        })
    }

    /// Whether the token may read the state versions, if the server tells.
    fn may_read(&self) -> Option<bool> {
        self.permissions["can-read-state-versions"].as_bool()
    }

    /// Whether the server says that the token may read the state and may not write it.
    ///
    /// Terrakube denies both to any token that may not manage the workspace, and then takes its write.
    pub fn is_read_only(&self) -> bool {
        self.permissions["can-create-state-versions"] == false && self.may_read() != Some(false)
    }

    /// Whether it is certain that there is no state, and not only that the token cannot see one. `None` if the server
    /// tells that only when it is asked for the state.
    pub fn is_known_empty(&self) -> Option<bool> {
        self.has_state.map(|has_state| !has_state && self.may_read() == Some(true))
    }

    /// Fails unless a 404 for the current state version means that there is no state.
    pub fn check_not_hidden(&self) -> Result<()> {
        match (self.has_state, self.may_read()) {
            (Some(false) | None, Some(true)) => Ok(()),
            // OTF tells neither, and answers 403 for what a token may not read.
            (None, None) => Ok(()),
            (Some(_), Some(false)) => bail!("the token may not read this workspace's state versions"),
            _ => bail!(
                "the token may not read this workspace's state versions, or else there is no such state"
            ),
        }
    }
}

impl Lock {
    /// The reason that we give for a lock. It is the only way to tell ours from another one of the same user.
    pub fn reason_for(info: &LockInfo) -> String {
        format!("{} by {} at {}, ID {}", info.operation, info.who, info.created, info.id)
    }

    /// Whether this lock can be told from a lock of ours.
    pub fn says_whose(&self) -> bool {
        self.kind == "run" || !self.reason.is_empty()
    }

    /// Whether `later` may be this lock, which is as the answer to our request showed it.
    pub fn is_same_as(&self, later: &Lock) -> bool {
        self.reason == later.reason && (self.holder_id.is_empty() || self.holder_id == later.holder_id)
    }

    /// The lock as a [`LockInfo`]. Its id is ours if we took it, and otherwise the id of the run, the user or the team.
    pub fn info(&self, workspace_id: &str) -> LockInfo {
        let Lock { kind, holder_id, reason, detail } = self;
        let is_run = kind == "run";
        let name = if is_run || detail.is_empty() { holder_id } else { detail };
        let mut info = LockInfo::of_unknown(format!("{kind} {name}").trim().into());
        info.id = if holder_id.is_empty() { workspace_id.into() } else { holder_id.clone() };
        info.operation = clip(if is_run { detail } else { reason }, 200);
        if !is_run
            && let Some(ours) = pattern(r"^(tfstate-fix by .*) at (\S+), ID ([\w-]+)$").captures(reason)
        {
            (info.operation, info.created, info.id) = (ours[1].into(), ours[2].into(), ours[3].into());
        }
        info
    }
}
