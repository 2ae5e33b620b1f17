//! `explain`: why a workload goes where it does, and what a queue would do with one.

mod fate;
mod page;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use serde_json::json;

use super::input::{InputArgs, exit_status};
use super::output;
use crate::admission;
use crate::finding::Severity;
use crate::input::{Content, Item, Named, item_findings};
use crate::k8s::annotation;
use crate::kueue::{LocalQueue, QUEUE_LABEL};
use crate::placement::Placement;
use crate::report::{self, Entry};
use crate::snapshot::{Kind, Object, Snapshot};
use crate::workload::{Workload, WorkloadKind};
use page::Page;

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
    let input = args.input.load_with(&paths, &named)?;
    let cluster = &input.snapshot;

    let items: Vec<_> = input.items.iter().filter(|item| !named.is_empty() || is_of_interest(item, cluster)).collect();
    ensure!(!items.is_empty() || !input.errors.is_empty(), "the input has no workload or queue to explain");
    let findings = items
        .iter()
        .flat_map(|item| item_findings(item, cluster).into_iter().map(|finding| (item.origin.as_ref(), finding)));
    let entries = Entry::locate(findings.collect());
    output::print(|out| {
        items.iter().try_for_each(|item| explain(item, cluster, out))?;
        report::write_entries(&entries, out)
    })?;
    Ok(exit_status(&input, entries.iter().any(|entry| entry.finding.severity == Severity::Deny)))
}

/// A LocalQueue with no baseline of its own or of its namespace would only repeat its ClusterQueue.
fn is_of_interest(item: &Item, cluster: &Snapshot) -> bool {
    match &item.content {
        Content::Config(Object::LocalQueue(queue)) => {
            let namespace = item.object.namespace.as_ref().and_then(|name| cluster.namespace(name));
            let mut holders = namespace.map(|namespace| &namespace.metadata).into_iter().chain([&queue.metadata]);
            holders.any(|metadata| metadata.annotation(annotation::CPU_BASELINE).is_some())
        }
        Content::Config(Object::ClusterQueue(_)) | Content::Workload(_) => true,
        Content::Config(_) => false,
        Content::Unreadable => true,
    }
}

fn explain(item: &Item, cluster: &Snapshot, out: &mut dyn Write) -> io::Result<()> {
    if let Content::Config(queue) = &item.content {
        return explain_queue(item, queue, cluster, out);
    }
    // What cannot be read is among the findings.
    let read = |(kind, json)| admission::read_workload(kind, json, item.namespace(), cluster).ok();
    let Some(mut workload) = item.workload().and_then(read) else { return Ok(()) };
    if !item.is_stored() {
        admission::default_queue(&mut workload, cluster);
    }
    Page { out, cluster }.workload(&Placement::decide(&workload, cluster), item.is_stored())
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
    let pod = WorkloadKind::of("v1", "Pod")
        .and_then(|kind| Workload::parse(kind, &pod.to_string(), namespace, |_, _| None).ok());
    pod.map_or(Ok(()), |pod| Page { out, cluster: &cluster }.queue(&item.object, &Placement::decide(&pod, &cluster)))
}
