//! Whether the program may write a state: it must encrypt where that is asked for, and be no newer than the team's.

use anyhow::{Result, bail, ensure};

use super::CliState;
use crate::backend::Encrypts;
use crate::terraform::{Release, TeamVersion};

impl CliState {
    /// The program's release. `None` if the program does not say what it is.
    fn release(&self) -> Result<Option<&Release>> {
        if self.release.get().is_none() {
            _ = self.release.set(Release::named_in(&self.run(&["version"], b"")?.stdout));
        }
        Ok(self.release.get().and_then(Option::as_ref))
    }

    /// Fails if the program would not encrypt. Terraform, and OpenTofu before 1.7, ignore `TF_ENCRYPTION` and `.tofu`.
    pub(super) fn check_program_encrypts(&self) -> Result<()> {
        ensure!(
            !self.encrypts() || self.release()?.is_some_and(Release::can_encrypt),
            "this state is meant to be encrypted, which takes OpenTofu 1.7 or later, and `{}` would write it in the \
             clear. Name OpenTofu with --cli",
            self.program.name()
        );
        Ok(())
    }

    /// Fails if the program is newer than the team's. It stamps its version, which Terraform 0.13 and earlier refuse.
    pub(super) fn check_version_stays(&self) -> Result<()> {
        let signs = self.signs_of_team_version();
        if signs.is_empty() {
            return Ok(());
        }
        let ours = match self.pulled_signs().version {
            Some(version) => Some(version),
            None => self.release()?.map(|release| release.version.clone()),
        };
        let Some(ours) = ours else { return Ok(()) };
        let is_raised =
            |team: &&TeamVersion| team.version < ours && !team.is_left_for(&ours, self.module_folder());
        let Some(team) = signs.iter().find(is_raised) else { return Ok(()) };
        bail!(
            "`{}` would stamp version {ours} on this state and on its backup, but {}. Name your team's own program \
             with --cli. If the team has moved on, say so in the configuration, with required_version = \">= {ours}\"{}",
            self.program.name(),
            team.sign,
            if team.ends_with_init { ", or run `init -reconfigure`" } else { "" }
        )
    }

    /// The signs of the team's version. The stored version settles it, but only a native backend can show that.
    fn signs_of_team_version(&self) -> Vec<TeamVersion> {
        if let Some(version) = &self.stored().version {
            let sign = format!("version {version} last wrote the state");
            return vec![TeamVersion { version: version.clone(), sign, ends_with_init: false }];
        }
        let is_terraform =
            || self.release().is_ok_and(|release| release.is_some_and(|release| !release.is_opentofu));
        let of_state = self.pulled_signs().has_legacy_provider.then(TeamVersion::of_legacy_providers);
        of_state.into_iter().chain(TeamVersion::of_directory(self.module_folder(), is_terraform)).collect()
    }
}
