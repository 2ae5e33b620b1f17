//! The command line: one file a command, and the exit status that they share.

mod check;
mod completions;
mod input;
mod options;
mod output;
mod serve;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::finding::printable;

/// The command could not do its work. 1 is kept for "the cluster would refuse it".
const COULD_NOT_RUN: u8 = 2;

/// Keeps Kueue's flavors in order, and its jobs on CPUs that are fast enough
#[derive(Parser)]
#[command(name = "flavorguard", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Give the webhook's verdicts on files or on a live cluster
    Check(check::Args),
    /// Run the admission webhook
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Runs the command named by the process's arguments.
pub fn run() -> ExitCode {
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Check(args) => check::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Serve(args) => serve::run(args),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wanted.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(std::io::stderr(), "error: {}", printable(&format!("{error:#}")));
        ExitCode::from(COULD_NOT_RUN)
    })
}
