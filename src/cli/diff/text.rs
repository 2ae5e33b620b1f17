//! A diff for people. It is Markdown, so that it can be posted as it is on a pull request.

use std::collections::BTreeSet;
use std::io::{self, Write};

use indexmap::IndexMap;

use super::markdown::{code, prose};
use super::path_of;
use crate::diff::{Change, Diff, Edit, FlavorChange, QueueChange, QueueEffect};
use crate::finding::{Finding, ObjectRef, Severity};
use crate::report::Entry;
use crate::text::{counted, listed, shortened};

/// With these limits, the text of any realistic change fits in the 65,536 characters of a comment on GitHub.
const MAX_ENTRIES: usize = 12;
const LONGEST_MESSAGE: usize = 600;

pub fn write(diff: &Diff, new: &[Entry], cleared: &[Entry], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", headline(diff, new, cleared))?;
    if !diff.edits.is_empty() {
        writeln!(out, "\n{}", edits(diff))?;
    }
    section("Queues", queues(&diff.queues), out)?;
    section("Workloads, if they are created again", workloads(diff), out)?;
    section("New findings", findings(new, true), out)?;
    section("Cleared findings", findings(cleared, false), out)
}

fn section(title: &str, entries: impl ExactSizeIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let count = entries.len();
    if count > 0 {
        writeln!(out, "\n### {title}\n")?;
    }
    entries.take(MAX_ENTRIES).try_for_each(|entry| writeln!(out, "- {entry}"))?;
    if count > MAX_ENTRIES {
        writeln!(out, "- And {} more, which `--format json` lists.", count - MAX_ENTRIES)?;
    }
    Ok(())
}

/// The whole answer in one sentence.
fn headline(diff: &Diff, new: &[Entry], cleared: &[Entry]) -> String {
    let queues = |has: fn(&QueueEffect) -> bool| diff.queues.iter().filter(|queue| has(&queue.effect)).count();
    let workloads = |change| diff.workloads.iter().filter(|workload| workload.change == change).count();
    let is_otherwise_changed = |effect: &QueueEffect| effect.lost.is_empty() && effect.gained.is_empty();
    let clauses = [
        (queues(|effect| !effect.lost.is_empty()), "queue", "would lose flavors"),
        (queues(|effect| !effect.gained.is_empty()), "queue", "would gain flavors"),
        (queues(is_otherwise_changed), "queue", "would change in price or usable quota"),
        (workloads(Change::Refused), "workload", "would be refused"),
        (workloads(Change::Accepted), "workload", "would no longer be refused"),
        (workloads(Change::Affinity), "workload", "would get a different node affinity"),
        (new.len(), "finding", "would appear"),
        (cleared.len(), "finding", "would clear"),
    ];
    let clauses = clauses.into_iter().filter(|(count, ..)| *count > 0);
    let clauses = clauses.map(|(count, noun, verb)| format!("{} {verb}", counted(count as u64, noun)));
    match listed(clauses, "and") {
        none if none.is_empty() => {
            "**No queue's flavors, no workload's placement and no finding would change.**".to_owned()
        }
        clauses => format!("**{clauses}.**"),
    }
}

fn edits(diff: &Diff) -> String {
    let clause = |(wanted, verb)| {
        let keys = diff.edits.iter().filter(|(edit, _)| *edit == wanted);
        let objects: Vec<ObjectRef> = keys.map(|(_, key)| key.reference()).collect();
        (!objects.is_empty()).then(|| format!("{verb} {}", named(&objects)))
    };
    let clauses = [(Edit::Created, "create"), (Edit::Changed, "change"), (Edit::Deleted, "delete")]
        .into_iter()
        .filter_map(clause);
    format!("The files {}.", Vec::from_iter(clauses).join("; they "))
}

fn named<'a>(objects: impl IntoIterator<Item = &'a ObjectRef>) -> String {
    listed(
        objects.into_iter().map(|object| format!("{} {}", object.kind, code(&shortened(&path_of(object), 150)))),
        "and",
    )
}

/// Queues that fare alike share an entry.
fn queues(queues: &[QueueChange]) -> impl ExactSizeIterator<Item = String> {
    let mut alike: IndexMap<String, Vec<&ObjectRef>> = IndexMap::new();
    for QueueChange { queue, effect } in queues {
        alike.entry(effect_lines(effect).join("\n  - ")).or_default().push(queue);
    }
    alike.into_iter().map(|(lines, queues)| {
        let each = if queues.len() > 1 { "Each of " } else { "" };
        format!("{each}{}\n  - {lines}", named(queues))
    })
}

fn effect_lines(effect: &QueueEffect) -> Vec<String> {
    const MAX_LOST: usize = 4;
    let flavor = |flavor: &FlavorChange| match flavor.only_with_gpus {
        None => code(&flavor.name),
        Some(true) => format!("{} for jobs with GPUs", code(&flavor.name)),
        Some(false) => format!("{} for jobs without GPUs", code(&flavor.name)),
    };
    let cause = |lost: &FlavorChange| prose(&shortened(lost.cause.as_deref().unwrap_or_default(), LONGEST_MESSAGE));
    let (explained, others) = effect.lost.split_at(effect.lost.len().min(MAX_LOST));
    let mut lines: Vec<String> =
        explained.iter().map(|lost| format!("loses {}: {}", flavor(lost), cause(lost))).collect();
    for (verb, flavors) in [("also loses", others), ("gains", &effect.gained)] {
        lines.extend((!flavors.is_empty()).then(|| format!("{verb} {}", listed(flavors.iter().map(flavor), "and"))));
    }
    if !effect.stranded_quota.is_empty() {
        let amounts = effect.stranded_quota.iter().map(|(resource, amount)| format!("{amount} {}", prose(resource)));
        lines.push(format!("is left with quota that none of its jobs can use: {}", listed(amounts, "and")));
    }
    // The currency is a word, because GitHub reads the text between two dollar signs as a formula.
    lines.extend(match (effect.price_before, effect.price_after) {
        (Some(before), Some(after)) if before != after => Some(format!(
            "its cheapest machine would cost {after:.4} USD for a vCPU-hour, instead of {before:.4} ({:+.1}%)",
            (after / before - 1.0) * 100.0
        )),
        (None, Some(after)) => Some(format!("its cheapest machine would cost {after:.4} USD for a vCPU-hour")),
        (Some(before), None) => Some(format!(
            "would have no machine with a known price left; the cheapest now costs {before:.4} USD for a vCPU-hour"
        )),
        _ => None,
    });
    lines
}

fn workloads(diff: &Diff) -> impl ExactSizeIterator<Item = String> {
    let entry = |(change, label)| {
        let objects =
            diff.workloads.iter().filter(|workload| workload.change == change).map(|workload| &workload.object);
        Some(named(objects)).filter(|names| !names.is_empty()).map(|names| format!("{label}: {names}"))
    };
    let labels = [
        (Change::Refused, "Refused"),
        (Change::Accepted, "No longer refused"),
        (Change::Affinity, "A different node affinity"),
    ];
    Vec::from_iter(labels.into_iter().filter_map(entry)).into_iter()
}

/// The errors come first, and objects with the very same finding share an entry.
fn findings(entries: &[Entry], with_fix: bool) -> impl ExactSizeIterator<Item = String> {
    let mut alike: IndexMap<_, Vec<&Entry>> = IndexMap::new();
    for entry in entries {
        let Finding { severity, rule, message, .. } = &entry.finding;
        alike.entry((*severity, *rule, message)).or_default().push(entry);
    }
    alike.sort_by_cached_key(|(severity, ..), _| std::cmp::Reverse(*severity));
    alike.into_iter().map(move |((severity, rule, message), entries)| {
        let level = if severity == Severity::Deny { "**Error**" } else { "Warning" };
        let objects = named(BTreeSet::from_iter(entries.iter().map(|entry| &entry.finding.object)));
        let place = match entries[..] {
            [Entry { position: Some(position), .. }] if with_fix => {
                format!(" ({})", code(&format!("{}:{}", position.file, position.line)))
            }
            _ => String::new(),
        };
        let mut text = format!("{level} `{rule}` on {objects}{place}: {}", prose(&shortened(message, LONGEST_MESSAGE)));
        if let Some(fix) = entries[0].finding.help.lines().next().filter(|_| with_fix) {
            text += &format!("\n  - Fix: {}", prose(&shortened(fix, LONGEST_MESSAGE)));
        }
        text
    })
}
