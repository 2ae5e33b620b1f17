//! `mutate`: workloads and NodePools as the cluster would store them.

use std::process::ExitCode;

use super::input::{InputArgs, exit_status};
use super::output;
use crate::finding::{Finding, Severity};
use crate::input::{item_findings, mutated};
use crate::manifest::to_yaml;
use crate::report::{self, Entry};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.input.load()?;
    let (mut documents, mut findings) = (Vec::new(), Vec::new());
    for item in &input.items {
        let mut found = item_findings(item, &input.snapshot);
        if !found.iter().any(is_denial)
            && let Some(object) = mutated(item, &input.snapshot)?
        {
            documents.push(to_yaml(&object)?);
        }
        // The faults of queues and flavors are for `check` to show. The exception is an object or an annotation that
        // cannot be read, which would leave workloads unguarded without a word.
        if item.json.is_none() && item.malformed.is_empty() {
            found.retain(|finding| is_denial(finding) && finding.rule == "invalid-annotation");
        }
        findings.extend(found.into_iter().map(|finding| (item.origin.as_ref(), finding)));
    }
    if input.errors.is_empty() && input.items.iter().all(|item| item.json.is_none()) {
        output::say("note", "the input has no workload or NodePool");
    }
    let entries = Entry::locate(findings);
    // A failure to write the findings to standard error must not keep the objects from being printed.
    let _ = report::write_entries(&entries, &mut anstream::stderr());
    output::print(|out| out.write_all(documents.join("---\n").as_bytes()))?;
    Ok(exit_status(&input, entries.iter().any(|entry| is_denial(&entry.finding))))
}

fn is_denial(finding: &Finding) -> bool {
    finding.severity == Severity::Deny
}
