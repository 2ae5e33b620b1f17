//! `check`: the webhook's verdicts, offline.

#[cfg(test)]
mod tests;

use std::process::ExitCode;

use super::input::{InputArgs, exit_status};
use super::output;
use crate::finding::Severity;
use crate::input::{findings, note_early_workloads, note_stopped_queues, note_unknown_kinds, stopped_queues};
use crate::report::{Entry, Report, ReportFormat};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
    /// Exit with 1 for a warning too
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.input.load()?;
    let mut findings = findings(&input);
    let stopped = stopped_queues(&input);
    output::with_notices(|notices| {
        note_unknown_kinds(&input, notices);
        note_stopped_queues(&stopped, notices);
        note_early_workloads(&input, notices);
        input.weigh_by_placement(&mut findings, notices);
    });
    let report = Report {
        entries: Entry::locate(findings),
        errors: &input.errors,
        checked: input.checked_count(),
        stopped_queues: stopped.len(),
    };
    output::print(|out| report.write(args.format, out))?;
    let refused = report.count(Severity::Deny) > 0 || (args.deny_warnings && report.count(Severity::Warn) > 0);
    Ok(exit_status(&input, refused))
}
