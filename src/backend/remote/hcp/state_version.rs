//! The document of a state version.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::backend::remote::encoding::base64;
use crate::backend::{Digest, Writer, WriterSource};
use crate::state::State;

/// The pause between two looks at a state version that is pending.
pub const PENDING_PAUSE: Duration = Duration::from_millis(250);

/// The attributes of a new version, without the state itself.
pub fn attributes(bytes: &[u8]) -> Result<Value> {
    let text = State::decode(bytes)?;
    let state = State::parse(&text)?;
    let mut attributes = json!({"serial": state.serial, "md5": Digest::of(bytes).0});
    if let Some(lineage) = &state.lineage {
        attributes["lineage"] = json!(lineage);
    }
    // Other workspaces read the outputs from this, and the web pages hide the sensitive ones by it.
    if !state.is_legacy() {
        attributes["json-state-outputs"] = base64(&serde_json::to_vec(&outputs(&state)?)?).into();
    }
    Ok(attributes)
}

/// The outputs as `terraform show -json` has them.
fn outputs(state: &State) -> Result<Map<String, Value>> {
    let all = state.outputs().0.into_iter().map(|output| {
        let stored: Value = output.value.decode().map_err(|_| anyhow::anyhow!("an output of the state cannot be read"))?;
        let shown = json!({"sensitive": stored["sensitive"] == true, "value": stored["value"], "type": stored["type"]});
        Ok((output.name().into(), shown))
    });
    all.collect()
}

/// The user who created a version, with the run if there was one. The document includes that user, if the server can.
pub fn writer(document: &Value) -> Option<Writer> {
    let related = &document["data"]["relationships"];
    let id = related["created-by"]["data"]["id"].as_str()?;
    let user = document["included"].as_array().into_iter().flatten().find(|other| other["id"] == id);
    Some(Writer {
        who: user.and_then(|user| user["attributes"]["username"].as_str()).unwrap_or(id).into(),
        operation: related["run"]["data"]["id"].as_str().map(Into::into),
        source: WriterSource::Server,
    })
}
