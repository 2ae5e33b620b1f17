//! What the webhook would do with the loaded objects: its findings on each, and each as the cluster would store it.

mod at_risk;
mod repeats;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Content, Input, Item, schema};
use crate::finding::{Finding, Severity};
use crate::k8s::{ParseError, from_json};
use crate::manifest::Origin;
use crate::placement::read_workload;
use crate::snapshot::{Kind, Snapshot};
use crate::{admission, rules};

/// Returns every finding on the input, each with the place of its object. An object of the live cluster has no place.
pub fn findings(input: &Input) -> Vec<(Option<&Origin>, Finding)> {
    let caused = findings_caused_by_edits(input);
    let is_denial = |finding: &&Finding| finding.severity == Severity::Deny;
    let refusing_an_edit: HashSet<_> = caused.iter().filter(is_denial).map(Finding::identity).collect();
    let (mut findings, mut missing_queues) = (Vec::new(), repeats::MissingQueues::default());
    for item in &input.items {
        for mut finding in findings_on(item, input.live_snapshot.as_ref(), &input.snapshot) {
            // A fault that an edit to a flavor gives a queue is new, although the queue's own file does not bring it.
            if refusing_an_edit.contains(&finding.identity()) {
                finding.severity = Severity::Deny;
            }
            if !missing_queues.is_repeat(&finding, findings.len(), item, &input.snapshot) {
                findings.push((item.origin.as_ref(), finding));
            }
        }
    }
    for (position, sentence) in missing_queues.additions() {
        findings[position].1.message += &sentence;
    }
    let in_files: HashSet<_> = input.items.iter().map(|item| &item.object).collect();
    let elsewhere = caused.iter().filter(|finding| !in_files.contains(&finding.object));
    findings.extend(elsewhere.map(|finding| (None, finding.clone())));
    findings
}

/// Returns the findings on `item` itself, as if it were created last. What it does to another object of the input is
/// among that object's own findings, so each finding is given once.
pub fn item_findings(item: &Item, cluster: &Snapshot) -> Vec<Finding> {
    findings_on(item, None, cluster)
}

/// As [`item_findings`], except that a file's object which `live` has already is judged as an update of that one.
fn findings_on(item: &Item, live: Option<&Snapshot>, cluster: &Snapshot) -> Vec<Finding> {
    let live = live.filter(|_| !item.is_stored());
    // The webhook would never see a malformed object, and a misspelt field would set off rules that miss the point.
    if !item.malformed.is_empty() {
        return item.malformed.clone();
    }
    if let Content::Config(object) = &item.content {
        let stored = live.and_then(|live| live.get(&object.key()));
        // The cluster has accepted what the stored object has, whatever the Kueue that we know would say of it.
        let accepted =
            LazyCell::new(|| stored.map(|stored| admission::own_findings(stored, cluster)).unwrap_or_default());
        let settle = |found: Finding| match accepted.iter().any(|old| old.rule == found.rule) {
            true => Some(found),
            false => schema::predicted(found, item, cluster.settings()),
        };
        return admission::update_findings(object, stored, cluster).into_iter().filter_map(settle).collect();
    }
    let Some((kind, json)) = item.workload() else { return Vec::new() };
    let findings = if item.is_stored() {
        read_workload(kind, json, item.namespace(), cluster)
            .map(|workload| admission::stored_findings(&workload, cluster))
    } else if let Some(update) = live.and(item.update.as_ref()) {
        admission::reapply(kind, &update.applied, &update.stored, item.namespace(), cluster)
    } else {
        admission::submit(kind, json, item.namespace(), cluster).map(|submitted| submitted.findings)
    };
    findings.unwrap_or_else(|error| vec![rules::unreadable(item.object.clone(), &error)])
}

/// Returns the findings that applying each of the files' objects to the live cluster would cause on other objects.
fn findings_caused_by_edits(input: &Input) -> Vec<Finding> {
    let Some(live_snapshot) = &input.live_snapshot else { return Vec::new() };
    let mut caused = Vec::new();
    for item in input.items.iter().filter(|item| !item.is_stored()) {
        let Content::Config(object) = &item.content else { continue };
        let stored = live_snapshot.get(&object.key());
        if stored != Some(object) {
            caused.extend(admission::dependent_findings(object, stored, &input.snapshot));
        }
    }
    // Two edits can cause the same finding. The more severe of the two is kept.
    caused.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut seen = BTreeSet::new();
    caused.retain(|finding| {
        seen.insert((finding.rule, finding.object.clone(), finding.field.clone(), finding.names.clone()))
    });
    caused
}

/// Returns a workload or a NodePool as the cluster would store it, and None for a kind that the webhook never changes.
pub fn mutated(item: &Item, cluster: &Snapshot) -> Result<Option<Value>, ParseError> {
    let Some(json) = &item.json else { return Ok(None) };
    let changed = match item.content {
        Content::Workload(kind) => admission::submit(kind, json, item.namespace(), cluster)?.mutated,
        _ => admission::mutated_node_pool(json, cluster),
    };
    match changed {
        Some(changed) => Ok(Some(changed)),
        None => from_json(json).map(Some),
    }
}

impl Input {
    /// Returns how many objects a report counts as checked. Nodes, training runtimes and Namespaces without our
    /// annotations are read only for the sake of other objects, and are left out.
    pub fn checked_count(&self) -> usize {
        let is_counted = |item: &&Item| match &item.content {
            Content::Config(object) => match object.kind() {
                Kind::Node | Kind::TrainingRuntime | Kind::ClusterTrainingRuntime => false,
                Kind::Namespace => !object.metadata().annotations.is_empty(),
                kind => !kind.is_background(),
            },
            Content::Workload(_) | Content::Unreadable => true,
        };
        self.items.iter().filter(is_counted).count()
    }
}
