//! `check`: the webhook's verdicts, offline.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::process::ExitCode;

use super::output;
use crate::finding::{Finding, Severity};
use crate::input::{Content, Input, InputArgs, Item};
use crate::manifest::Origin;
use crate::report::{Entry, Report, ReportFormat};
use crate::snapshot::{Kind, Snapshot};
use crate::{admission, rules};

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
    let checked = input.items.iter().filter(|item| is_counted(item)).count();
    let report = Report { entries: Entry::locate(findings(&input)), errors: &input.errors, checked };
    output::print(|out| report.write(args.format, out))?;
    Ok(input.status(report.count(Severity::Deny) > 0 || args.deny_warnings && report.count(Severity::Warn) > 0))
}

fn findings(input: &Input) -> Vec<(Option<&Origin>, Finding)> {
    let mut findings = Vec::new();
    for item in &input.items {
        findings.extend(judge(item, &input.snapshot).into_iter().map(|finding| (item.origin.as_ref(), finding)));
    }
    findings.extend(effects_on_cluster(input).into_iter().map(|finding| (None, finding)));
    findings
}

/// The findings on `item` itself, as if it were created last. What it does to another object of the input is among
/// that object's own findings, so each is given once.
pub fn judge(item: &Item, cluster: &Snapshot) -> Vec<Finding> {
    let unreadable = |error| vec![rules::unreadable(item.object.clone(), &error)];
    match (&item.content, item.workload()) {
        // The webhook would never see it, and a misspelt field would only set off rules that miss the point.
        _ if !item.malformed.is_empty() => item.malformed.clone(),
        (Content::Config(object), _) => admission::own_findings(object, cluster),
        (_, Some((kind, json))) if item.is_stored() => admission::read_workload(kind, json, item.namespace(), cluster)
            .map_or_else(unreadable, |workload| admission::stored_findings(&workload, cluster)),
        (_, Some((kind, json))) => admission::submit(kind, json, item.namespace(), cluster)
            .map_or_else(unreadable, |submitted| submitted.findings),
        (_, None) => Vec::new(),
    }
}

/// What applying the files would do to the live objects that they do not replace.
fn effects_on_cluster(input: &Input) -> Vec<Finding> {
    let Some(live_snapshot) = &input.live_snapshot else { return Vec::new() };
    let in_files = || input.items.iter().filter(|item| !item.is_stored());
    let replaced: HashSet<_> = in_files().map(|item| &item.object).collect();
    let mut effects = Vec::new();
    for item in in_files() {
        if let Content::Config(object) = &item.content {
            let findings = admission::judge(object, live_snapshot.get(&object.key()), &input.snapshot);
            effects.extend(findings.into_iter().filter(|finding| !replaced.contains(&finding.object)));
        }
    }
    // Two edits can bring about the same finding. The graver verdict is the one to keep.
    effects.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut seen = BTreeSet::new();
    effects.retain(|finding| {
        seen.insert((finding.rule, finding.object.clone(), finding.field.clone(), finding.names.clone()))
    });
    effects
}

/// Nodes and their like are read for the sake of other objects, and would only swell the count.
fn is_counted(item: &Item) -> bool {
    let is_background = |kind| matches!(kind, Kind::Node | Kind::TrainingRuntime | Kind::ClusterTrainingRuntime);
    match &item.content {
        Content::Config(object) if object.kind() == Kind::Namespace => !object.metadata().annotations.is_empty(),
        Content::Config(object) => !is_background(object.kind()),
        Content::Workload(_) | Content::Unreadable => true,
    }
}
