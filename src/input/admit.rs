//! What the webhook would do with the loaded objects: its findings on each, and each as the cluster would store it.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Content, Input, Item, schema};
use crate::finding::Finding;
use crate::k8s::{ParseError, from_json};
use crate::manifest::Origin;
use crate::placement::read_workload;
use crate::snapshot::{Kind, Snapshot};
use crate::{admission, rules};

/// Returns every finding on the input, each with the place of its object. An object of the live cluster has no place.
pub fn findings(input: &Input) -> Vec<(Option<&Origin>, Finding)> {
    let mut findings = Vec::new();
    for item in &input.items {
        let own = item_findings(item, &input.snapshot);
        findings.extend(own.into_iter().map(|finding| (item.origin.as_ref(), finding)));
    }
    findings.extend(findings_caused_in_cluster(input).into_iter().map(|finding| (None, finding)));
    findings
}

/// Returns the findings on `item` itself, as if it were created last. What it does to another object of the input is
/// among that object's own findings, so each finding is given once.
pub fn item_findings(item: &Item, cluster: &Snapshot) -> Vec<Finding> {
    // The webhook would never see a malformed object, and a misspelt field would set off rules that miss the point.
    if !item.malformed.is_empty() {
        return item.malformed.clone();
    }
    if let Content::Config(object) = &item.content {
        let findings = admission::own_findings(object, cluster);
        return findings.into_iter().filter_map(|found| schema::predicted(found, item, cluster.settings())).collect();
    }
    let Some((kind, json)) = item.workload() else { return Vec::new() };
    let findings = if item.is_stored() {
        read_workload(kind, json, item.namespace(), cluster)
            .map(|workload| admission::stored_findings(&workload, cluster))
    } else {
        admission::submit(kind, json, item.namespace(), cluster).map(|submitted| submitted.findings)
    };
    findings.unwrap_or_else(|error| vec![rules::unreadable(item.object.clone(), &error)])
}

/// Returns the findings that applying the files would cause on the live objects that the files do not replace.
fn findings_caused_in_cluster(input: &Input) -> Vec<Finding> {
    let Some(live_snapshot) = &input.live_snapshot else { return Vec::new() };
    let in_files = || input.items.iter().filter(|item| !item.is_stored());
    let replaced: HashSet<_> = in_files().map(|item| &item.object).collect();
    let mut caused = Vec::new();
    for item in in_files() {
        if let Content::Config(object) = &item.content {
            let findings = admission::change_findings(object, live_snapshot.get(&object.key()), &input.snapshot);
            caused.extend(findings.into_iter().filter(|finding| !replaced.contains(&finding.object)));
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
