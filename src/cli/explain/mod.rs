//! `explain`: why a workload goes where it does, and what a queue would do with one.

#[cfg(test)]
mod agreement;
mod flavors;
mod page;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use serde_json::json;

use super::input::{InputArgs, exit_status};
use super::output;
use crate::finding::{Finding, Severity};
use crate::input::{Content, Item, Named, item_findings};
use crate::kueue::{LocalQueue, QUEUE_LABEL};
use crate::placement::{Arrival, Guard, Placement, read_workload};
use crate::report::{self, Entry};
use crate::snapshot::{Kind, Object, Snapshot};
use crate::workload::WorkloadKind;
use page::{Page, WorkloadState};

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.help(
    "A file, a folder or - for standard input; or KIND/NAME, such as job/train, for that object alone"
)))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let as_name = |path: &PathBuf| path.to_str().filter(|_| !path.exists()).and_then(Named::parse);
    let named: Vec<_> = args.input.paths.iter().filter_map(as_name).collect();
    let paths: Vec<_> = args.input.paths.iter().filter(|path| as_name(path).is_none()).cloned().collect();
    let input = args.input.load_for(crate::input::Purpose::Check, &paths, &named)?;
    let cluster = &input.snapshot;

    let items: Vec<_> = input.items.iter().filter(|item| !named.is_empty() || is_of_interest(item, cluster)).collect();
    ensure!(!items.is_empty() || !input.errors.is_empty(), "the input has no workload or queue to explain");
    let findings: Vec<Vec<Finding>> = items.iter().map(|item| item_findings(item, cluster)).collect();
    let refused: Vec<bool> = findings.iter().map(|own| own.iter().any(|one| one.severity == Severity::Deny)).collect();
    let located =
        items.iter().zip(findings).flat_map(|(item, own)| own.into_iter().map(|one| (item.origin.as_ref(), one)));
    let entries = Entry::locate(located.collect());
    output::print(|out| {
        items.iter().zip(&refused).try_for_each(|(item, is_refused)| explain(item, *is_refused, cluster, out))?;
        report::write_entries(&entries, out)
    })?;
    Ok(exit_status(&input, refused.contains(&true)))
}

/// Whether an item gets a page when no object is named. A LocalQueue with no baseline of its own or of its
/// namespace would only repeat its ClusterQueue.
fn is_of_interest(item: &Item, cluster: &Snapshot) -> bool {
    match &item.content {
        Content::Config(Object::LocalQueue(queue)) => {
            let namespace = item.object.namespace.as_ref().and_then(|name| cluster.namespace(name));
            let mut holders = namespace.map(|namespace| &namespace.metadata).into_iter().chain([&queue.metadata]);
            holders.any(|metadata| metadata.sets_baseline())
        }
        Content::Config(Object::ClusterQueue(_)) | Content::Workload(_) => true,
        Content::Config(_) => false,
        Content::Unreadable => true,
    }
}

fn explain(item: &Item, is_refused: bool, cluster: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    if let Content::Config(queue) = &item.content {
        return explain_queue(item, queue, cluster, out);
    }
    // A workload that cannot be read gets no page, and a finding says why.
    let read = |(kind, json)| read_workload(kind, json, item.namespace(), cluster).ok();
    let Some(workload) = item.workload().and_then(read) else { return Ok(()) };
    let (arrival, state) = match (item.is_stored(), is_refused) {
        (true, _) => (Arrival::Stored, WorkloadState::Stored),
        (false, true) => (Arrival::Manifest, WorkloadState::Refused),
        (false, false) => (Arrival::Manifest, WorkloadState::Accepted),
    };
    Page { out, cluster }.workload(&Placement::decide(Guard::of(&workload, arrival, cluster), cluster), state)
}

/// A queue is explained by what it would do with the plainest of jobs, so that it never disagrees with a real one.
fn explain_queue(item: &Item, queue: &Object, cluster: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    let mut cluster = cluster.with(queue.clone());
    // No real namespace has this name, so none lends the ClusterQueue a baseline.
    let namespace = item.object.namespace.as_deref().unwrap_or("*");
    if queue.kind() == Kind::ClusterQueue {
        let mut local = LocalQueue::default();
        (local.metadata.name, local.metadata.namespace) = (item.object.name.clone(), Some(namespace.into()));
        local.spec.cluster_queue = item.object.name.clone();
        cluster.insert(Object::LocalQueue(local.into()));
    }
    let pod = json!({
        "metadata": {"labels": {QUEUE_LABEL: item.object.name}},
        "spec": {"containers": [{"resources": {"requests": {"cpu": "1m", "memory": "1"}}}]},
    });
    let read = |kind| read_workload(kind, &pod.to_string(), namespace, &cluster).ok();
    let Some(pod) = WorkloadKind::of("v1", "Pod").and_then(read) else { return Ok(()) };
    let placement = Placement::decide(Guard::of(&pod, Arrival::Manifest, &cluster), &cluster);
    Page { out, cluster: &cluster }.queue(&item.object, &placement)
}
