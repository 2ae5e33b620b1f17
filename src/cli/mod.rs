//! The command line: arguments, printing and exit statuses, in one module for each command.

mod catalog;
mod check;
mod columns;
mod completions;
mod diff;
mod equivalents;
mod explain;
mod gpus;
mod input;
mod mutate;
mod options;
mod output;
mod plan;
mod report;
mod rules;
mod serve;
mod sizes;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::Parser;

use crate::catalog::CREDIT;

/// The exit status of a command that could not do its work. Status 1 means that the cluster would refuse the input.
const COULD_NOT_RUN: u8 = 2;

/// Keeps Kueue's flavors in order, and its jobs on CPUs that are fast enough
#[derive(Parser)]
#[command(name = "flavorguard", version, long_version = long_version(), max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check files or a live cluster for what the webhook would refuse or warn about
    Check(check::Args),
    /// Print workloads and NodePools as the cluster would store them
    Mutate(mutate::Args),
    /// Tell why a workload waits or where it would run, and which flavors it can use
    Explain(explain::Args),
    /// Show which machines the pods of queued workloads run on, and whether those meet their baselines
    Report(Box<report::Args>),
    /// Show what applying files would change for queues and workloads
    Diff(diff::Args),
    /// List the rules, or explain one with examples
    Rules(rules::Args),
    /// List the machine families or types that meet a CPU baseline
    Equivalents(equivalents::Args),
    /// Show what is known of a machine, or import new ones
    Catalog(catalog::Args),
    /// Find the cheapest nodes for a set of pods, and the quota to match
    Plan(Box<plan::Args>),
    /// Run the admission webhook
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Returns the text of `--version`, which carries the credit that the licence of the embedded CPU scores asks for.
fn long_version() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| format!("{}\n{CREDIT}", env!("CARGO_PKG_VERSION")));
    &TEXT
}

/// Runs the command named by the process's arguments.
pub fn run() -> ExitCode {
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Catalog(args) => catalog::run(args),
        Command::Equivalents(args) => equivalents::run(args),
        Command::Mutate(args) => mutate::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Check(args) => check::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Plan(args) => plan::run(*args),
        Command::Report(args) => report::run(*args),
        Command::Rules(args) => rules::run(args),
        Command::Serve(args) => serve::run(args),
    };
    outcome.unwrap_or_else(|error| {
        // A reader that stops early, such as `head`, is no error.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::say("error", format_args!("{error:#}"));
        ExitCode::from(COULD_NOT_RUN)
    })
}
