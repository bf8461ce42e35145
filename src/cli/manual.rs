//! `tfstate-fix completions` and `tfstate-fix man`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::command_line::Cli;
use super::console;

pub fn completions(shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete spells a program name with a dash in two ways, and then matches no subcommand.
    console::print(&String::from_utf8(script)?.replace("tfstate__subcmd__fix", "tfstate__fix"))?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(folder: Option<&Path>) -> Result<ExitCode> {
    if let Some(folder) = folder {
        let written =
            std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
        written.with_context(|| format!("cannot write to {}", folder.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        console::print(&String::from_utf8(page)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
