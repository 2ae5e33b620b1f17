//! `explain`: the state of a workload and its cause, the flavors that it can use, and what a queue would do with one.

#[cfg(test)]
mod agreement;
pub(super) mod flavors;
mod json;
mod page;
#[cfg(test)]
mod states;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::input::{InputArgs, exit_status};
use super::{columns, output};
use crate::explanation::{Answer, Explainer, Question, State, Subject};
use crate::finding::{Finding, Severity};
use crate::input::{Content, Input, Item, Named, Purpose, item_findings, progress};
use crate::placement::{Arrival, Guard, Placement, PlainJob, read_workload};
use crate::report::{self, Entry};
use crate::snapshot::{Object, Snapshot};
use page::Page;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.help(
    "A file, a folder or - for standard input; or KIND/NAME, such as job/train, for that object alone"
)))]
pub struct Args {
    /// How to print the answers
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A page for each workload and queue
    Text,
    /// One JSON object, with a list of workloads and a list of queues
    Json,
}

/// All that there is to say of one item.
struct Explained<'e> {
    item: &'e Item,
    answer: Answer,
    /// None for an object that cannot be read, of which only the refusal is known.
    question: Option<&'e Question<'e>>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let as_name = |path: &PathBuf| path.to_str().filter(|_| !path.exists()).and_then(Named::parse);
    let named: Vec<_> = args.input.paths.iter().filter_map(as_name).collect();
    let paths: Vec<_> = args.input.paths.iter().filter(|path| as_name(path).is_none()).cloned().collect();
    let input = args.input.load_for(Purpose::Explain, &paths, &named)?;

    let is_wanted = |item: &&Item| !named.is_empty() || is_of_interest(item, &input.snapshot);
    let items: Vec<&Item> = input.items.iter().filter(is_wanted).collect();
    ensure!(!items.is_empty() || !input.errors.is_empty(), "the input has no workload or queue to explain");
    let mut is_any_refused = false;
    output::print(|out| match args.format {
        Format::Text => write_text(&items, &input, &mut is_any_refused, out),
        Format::Json => columns::json(out, &json::Document::of(&items, &input)?),
    })?;
    Ok(exit_status(&input, is_any_refused))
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

/// Writes a page for each item, and then the findings on all of them.
fn write_text(items: &[&Item], input: &Input, is_any_refused: &mut bool, out: &mut dyn Write) -> io::Result<()> {
    let step = progress("Checking");
    let findings: Vec<Vec<Finding>> =
        step.wrap_iter(items.iter()).map(|item| item_findings(item, &input.snapshot)).collect();
    drop(step);

    let located =
        items.iter().zip(&findings).flat_map(|(item, own)| own.iter().map(|one| (item.origin.as_ref(), one.clone())));
    let mut located: Vec<_> = located.collect();
    output::with_notices(|notices| input.weigh_by_placement(&mut located, notices));
    *is_any_refused = located.iter().any(|(_, finding)| finding.severity == Severity::Deny);
    write_pages(items, &findings, input, out)?;
    report::write_entries(&Entry::locate(located), out)
}

fn write_pages(items: &[&Item], findings: &[Vec<Finding>], input: &Input, out: &mut dyn Write) -> io::Result<()> {
    // Pages that scroll by on a terminal are progress enough.
    let step = (!io::stdout().is_terminal()).then(|| progress("Explaining"));
    let (cluster, knows_usage) = (&input.snapshot, input.activity.knows_usage());
    let mut explainer = explainer(input);
    for (item, findings) in items.iter().zip(findings) {
        step.iter().for_each(|step| step.inc(1));
        explain(item, findings, input, &mut explainer, |explained, explainer| {
            Page { out, cluster, ledger: explainer.forecaster().ledger(), knows_usage }.write(&explained)
        })?;
    }
    Ok(())
}

/// An explainer that knows the pod groups in the files.
fn explainer(input: &Input) -> Explainer<'_> {
    let cluster = &input.snapshot;
    let mut explainer = Explainer::new(cluster, &input.activity);
    for item in input.items.iter().filter(|item| item.object.kind == "Pod" && !item.is_stored()) {
        let read = |(kind, json)| read_workload(kind, json, item.namespace(), cluster).ok();
        let Some(pod) = item.workload().and_then(read).filter(|pod| pod.joins.is_some()) else { continue };
        let placement = Placement::decide(Guard::of(&pod, Arrival::Manifest, cluster), cluster);
        explainer.add_to_its_group(&placement, &placement.outcomes(cluster));
    }
    explainer
}

/// Answers for one item, and hands the result to `show`, which borrows from what is worked out here.
fn explain<'a>(
    item: &Item,
    findings: &[Finding],
    input: &Input,
    explainer: &mut Explainer<'a>,
    show: impl FnOnce(Explained<'_>, &Explainer<'a>) -> io::Result<()>,
) -> io::Result<()> {
    let cluster = &input.snapshot;
    let read = |(kind, json)| read_workload(kind, json, item.namespace(), cluster).ok();
    if let Content::Config(queue) = &item.content
        && let Some(job) = PlainJob::of(queue, cluster)
    {
        let placement = job.placement();
        let outcomes = placement.outcomes(&job.cluster);
        let name = format!("A small job sent to {}", item.object);
        let question =
            Question { is_about_queue: true, ..Question::about_new(name, &placement, &outcomes, &job.cluster) };
        let refusal = findings.iter().find(|finding| finding.severity == Severity::Deny && !item.is_stored());
        let answer = match refusal {
            Some(refusal) => Answer::refused(&item.object, refusal),
            None => explainer.answer(&question),
        };
        return show(Explained { item, answer, question: Some(&question) }, explainer);
    }
    let Some(workload) = item.workload().and_then(read) else {
        let Some(finding) = findings.first() else { return Ok(()) };
        return show(Explained { item, answer: Answer::refused(&item.object, finding), question: None }, explainer);
    };
    let subject = Subject::of(workload, &item.uid, item.is_stored(), cluster, &input.activity);
    let placement = subject.placement(cluster);
    let outcomes = placement.outcomes(cluster);
    let question = Question {
        is_stored: subject.is_stored,
        queued: subject.queued,
        queued_pod_sets: &subject.queued_pod_sets,
        has_ended: subject.queued.is_none() && item.has_ended(),
        findings: if subject.is_stored { &[] } else { findings },
        ..Question::about_new(subject.name(), &placement, &outcomes, cluster)
    };
    let mut answer = explainer.answer(&question);
    if item.object.kind == "Deployment" && !item.uid.is_empty() {
        answer = explainer.with_replicas(&item.object, answer);
    }
    answer.details.extend(context(item, &subject, &answer, input));
    show(Explained { item, answer, question: Some(&question) }, explainer)
}

/// Says what the answer is about, where that is not simply the object that was asked for.
fn context(item: &Item, subject: &Subject<'_>, answer: &Answer, input: &Input) -> Vec<String> {
    let mut context = Vec::new();
    context.extend(item.asked_as.iter().map(|child| format!("{child} belongs to it, and shares its state.")));
    if let Some(queued) = subject.queued.filter(|_| subject.unfinished_workloads > 1) {
        let count = subject.unfinished_workloads;
        context.push(format!("Kueue queues it as {count} Workloads, and this is about {}.", queued.name));
    }
    if item.object.kind == "Deployment" && answer.state == State::Starts {
        context.push("Kueue queues each replica by itself, so later ones may have to wait.".to_owned());
    }
    let is_new = !subject.is_stored && !item.is_stored() && answer.state != State::Refused;
    if is_new && input.activity.has_unfinished(&item.object) {
        let name = format!("{}/{}", item.object.kind.to_lowercase(), item.object.name);
        context.push(format!(
            "This treats the file as a new submission. To ask about the one that is in the cluster, run explain {name} without the file."
        ));
    }
    context
}
