//! Holding Terraform's own lock, with a `state replace-provider` that waits at its question and is never told yes.

use anyhow::Result;

use super::CliState;
use crate::backend::settings::BackendSettings;
use crate::sys::process::Asked;

/// The question that the program asks once it has the lock, and has read the state.
const QUESTION: &str = "Only 'yes' will be accepted";

/// Whether the backend has a lock that a pull and a `state push -lock=false` get past while another process holds it.
///
/// Such a push sends no lock ID, which http servers, Azure's leases and HCP Terraform ask for.
pub fn lets_a_push_pass(settings: &BackendSettings, workspace: &str) -> bool {
    let has = |name| settings.text(name).is_some();
    match settings.kind.as_str() {
        "pg" | "kubernetes" | "gcs" | "cos" | "oci" => true,
        "s3" => has("dynamodb_table") || settings.is_on("use_lockfile", &[]).unwrap_or(false),
        "oss" => has("tablestore_table"),
        // In any other workspace, even a pull takes the lock.
        "consul" => {
            workspace == "default" && settings.flag("lock", &[]).is_ok_and(|lock| lock != Some(false))
        }
        // On Windows, the lock of a file keeps readers out too.
        "local" => !cfg!(windows),
        _ => false,
    }
}

impl CliState {
    /// Starts the command, and waits until it has the lock or has ended. `provider` must be one that the state has.
    pub(super) fn ask_to_replace(&self, provider: &str) -> Result<Asked> {
        // These flags override any in TF_CLI_ARGS.
        let flags = ["-auto-approve=false", "-lock=true", "-lock-timeout=0s", "--"];
        let arguments = [&["state", "replace-provider"], &flags[..], &[provider, provider]].concat();
        self.check_reachable()?;
        self.program.run_to_question(&self.route.workdir, &arguments, QUESTION, self.route.timeout)
    }
}
