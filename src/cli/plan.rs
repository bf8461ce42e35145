//! `tfstate-fix plan`

use std::process::ExitCode;

use anyhow::Result;

use super::args::{Format, PlanArgs};
use super::console::Reporter;
use super::run::{Keep, Run, find_states};
use super::settings::Settings;
use crate::migration::Catalogue;

pub fn run(args: &PlanArgs) -> Result<ExitCode> {
    let catalogue = Catalogue::load(&args.examine.migrations)?;
    let settings = Settings::new(&args.examine, &catalogue)?;
    let run = Run::by_policy(&settings, find_states(&settings), Keep::None);
    let mut reporter = Reporter::new(args.examine.format);
    match reporter.format {
        Format::Text => reporter.preview(&run.report)?,
        _ => reporter.conclude(&run.report)?,
    }
    Ok(run.exit_code(args.examine.detailed_exitcode))
}
