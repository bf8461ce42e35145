//! `tfstate-fix completions` and `tfstate-fix man`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use clap_complete::Shell;

use super::{Command, console};

pub const MAN: Command = Command {
    name: "man",
    about: "Print the man page, or write one for each command",
    examples: &["tfstate-fix man --out-dir ~/.local/share/man/man1"],
    main_flags: &["out-dir"],
    page: "install.md",
    arguments: ManArgs::augment_args,
    run: |call| man(call.args::<ManArgs>()?.out_dir.as_deref()),
};

pub const COMPLETIONS: Command = Command {
    name: "completions",
    about: "Print a completion script for a shell",
    examples: &["source <(tfstate-fix completions bash)"],
    main_flags: &[],
    page: "install.md",
    arguments: CompletionsArgs::augment_args,
    run: |call| completions(call.args::<CompletionsArgs>()?.shell),
};

/// The arguments of `completions`.
#[derive(Args)]
struct CompletionsArgs {
    /// The shell to complete in
    shell: Shell,
}

/// The arguments of `man`.
#[derive(Args)]
struct ManArgs {
    /// Write the pages of all commands here
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
}

fn completions(shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::definition(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete spells a program name with a dash in two ways, and then matches no subcommand.
    console::print(&String::from_utf8(script)?.replace("tfstate__subcmd__fix", "tfstate__fix"))?;
    Ok(ExitCode::SUCCESS)
}

fn man(folder: Option<&Path>) -> Result<ExitCode> {
    if let Some(folder) = folder {
        let written = std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(super::definition(), folder));
        written.with_context(|| format!("cannot write to {}", folder.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(super::definition()).render(&mut page)?;
        console::print(&String::from_utf8(page)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
