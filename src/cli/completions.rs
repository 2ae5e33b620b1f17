//! `completions`: a completion script for a shell.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut command = Cli::command().bin_name("flavorguard");
    command.build();
    output::print(|out| args.shell.try_generate(&command, out))?;
    Ok(ExitCode::SUCCESS)
}
