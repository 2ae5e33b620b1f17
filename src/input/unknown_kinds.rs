//! Notes on what a check could not see, or passes over on purpose. None of them is a finding.

use std::collections::BTreeSet;

use super::{Content, Input, Notices};
use crate::k8s::Name;
use crate::placement::{Arrival, Guard, read_workload};
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::text::listed;

/// Adds one note for all the kinds that would bear on the checked objects, and of which nothing is known.
pub fn note_unknown_kinds(input: &Input, notices: &mut Notices) {
    let cluster = &input.snapshot;
    let mut kinds = BTreeSet::new();
    for item in &input.items {
        if let Content::Config(object) = &item.content {
            kinds.extend(kinds_behind_object(object));
        } else if let Some((kind, json)) = item.workload()
            && let Ok(workload) = read_workload(kind, json, item.namespace(), cluster)
        {
            kinds.extend(kinds_behind_workload(&Guard::of(&workload, Arrival::Manifest, cluster), cluster));
        }
    }
    // The loader has already named the kinds that a cluster would not list.
    kinds.retain(|kind| !cluster.knows(*kind) && !cluster.is_unreadable(*kind));
    if input.live_snapshot.is_some() {
        if kinds.contains(&Kind::Configuration) {
            notices.note(format_args!(
                "ConfigMap {} is absent or cannot be read, so Kueue's default settings are assumed. If Kueue's ConfigMap has another name, pass --kueue-config NAMESPACE/NAME",
                cluster.settings().kueue_config
            ));
        }
        return;
    }
    let assumed = if kinds.contains(&Kind::Configuration) { ", and Kueue's default settings are assumed" } else { "" };
    let names = kinds.iter().map(|kind| match kind {
        Kind::Node => "Node or NodePool",
        Kind::Configuration => "Kueue Configuration",
        other => other.name(),
    });
    if !kinds.is_empty() {
        let names = listed(names.map(|name| format!("no {name}")), "and");
        notices.note(format_args!(
            "the input has {names}, so the checks that need them are skipped{assumed}; add them to the input, or use --cluster"
        ));
    }
}

fn kinds_behind_object(object: &Object) -> impl Iterator<Item = Kind> {
    let selects_nodes = matches!(object, Object::ResourceFlavor(flavor) if !flavor.spec.node_labels.is_empty());
    // A cohort needs no object, so none can be missing.
    let named = object.references().into_iter().map(|key| key.kind).filter(|kind| *kind != Kind::Cohort);
    named.chain(selects_nodes.then_some(Kind::Node))
}

fn kinds_behind_workload(guard: &Guard<'_>, cluster: &Snapshot) -> Vec<Kind> {
    if guard.local_queue.is_none() {
        return Vec::new();
    }
    let lacks_request = guard.workload.pod_sets.iter().any(|pod_set| pod_set.requests.is_empty());
    let named = cluster.classes_named_by(guard.workload).into_iter().map(|Key { kind, .. }| kind);
    named.chain([Kind::LocalQueue, Kind::Configuration]).chain(lacks_request.then_some(Kind::LimitRange)).collect()
}

/// The cluster's queues that an admin has stopped. Kueue calls them inactive, and no rule objects.
pub fn stopped_queues(input: &Input) -> Vec<&Name> {
    let stopped = input.items.iter().filter(|item| item.is_stored()).filter(|item| {
        matches!(&item.content, Content::Config(Object::ClusterQueue(queue)) if queue.stop_policy.stop().is_some())
    });
    stopped.map(|item| &item.object.name).collect()
}

pub fn note_stopped_queues(names: &[&Name], notices: &mut Notices) {
    if !names.is_empty() {
        let names = listed(names, "and");
        notices.note(format_args!(
            "a stopPolicy keeps ClusterQueue {names} inactive; no job is admitted there until it is removed"
        ));
    }
}
