//! A name that leads to no object, now or once a flavor is deleted.

use std::collections::BTreeSet;

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::kueue::{Cohort, LocalQueue, ResourceGroup};
use crate::rules::engine::queue::{self, QueueContext, flavor_path};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, InactiveCause, Key, Kind, Snapshot};
use crate::text::{closest, listed, shortened};

pub const RULE: Rule = Rule {
    id: "missing-reference",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "A flavor, Topology, ClusterQueue, admission check or its settings do not exist, or a flavor in use is being deleted",
    docs: include_str!("missing_reference.md"),
    checks: &[
        Check::Queue(check_queue),
        Check::Cohort(check_cohort),
        Check::Flavor(check_flavor),
        Check::LocalQueue(check_local_queue),
        Check::FlavorDeletion(check_deletion),
    ],
};

pub const INACTIVE: &str = "the whole queue is inactive and admits no job";

/// Returns the one of `names` for which `typed` is most likely a typing error. Among very many names, one would be
/// close by chance, so none is returned.
pub fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_NAMES: usize = 200;
    let names: Vec<&str> = names.filter(|name| *name != typed).take(MAX_NAMES + 1).collect();
    if names.len() > MAX_NAMES { None } else { closest(typed, names) }
}

/// The fix for a name that leads nowhere, with the nearest name of its kind that exists.
pub fn fix_for(missing: &Key, cluster: &Snapshot) -> String {
    fix_without(missing, |_| false, cluster)
}

/// As [`fix_for`], without offering a name that `is_taken`.
fn fix_without(missing: &Key, is_taken: impl Fn(&str) -> bool, cluster: &Snapshot) -> String {
    /// This bounds the work for each missing name.
    const MAX_NAMES: usize = 1000;
    let (kind, typed) = (missing.kind.name(), shortened(&missing.name, 253));
    let existing = cluster.in_namespace(missing.kind, missing.namespace.as_deref().unwrap_or_default());
    let names = existing.take(MAX_NAMES).map(|object| object.metadata().name.as_str()).filter(|name| !is_taken(name));
    let names: Vec<&str> = names.collect();
    // A name is often given without its prefix or suffix, as `spot` is for `spot-flavor`.
    let extends = |long: &str, short: &str| format!("-{long}-").contains(&format!("-{short}-"));
    let likeness = |name: &str| strsim::jaro_winkler(&typed, name);
    let nearest = |names: &mut dyn Iterator<Item = &str>| {
        names.min_by(|a, b| likeness(b).total_cmp(&likeness(a))).map(str::to_owned)
    };
    let extended = || nearest(&mut names.iter().copied().filter(|name| extends(name, &typed) || extends(&typed, name)));
    if let Some(meant) = suggestion(&typed, names.iter().copied()).map(str::to_owned).or_else(extended) {
        return format!("did you mean {meant}? Otherwise create the {kind}");
    }
    match nearest(&mut names.iter().copied()) {
        Some(nearest) => format!("create the {kind}, or correct the name; the nearest that exists is {nearest}"),
        None => format!("create the {kind}, or correct the name"),
    }
}

/// The fix for the `count`th missing object of a queue or Cohort with these `groups`.
fn fix_in(groups: &[ResourceGroup], missing: &Key, count: usize, cluster: &Snapshot) -> String {
    /// When more objects than this are missing, the cause is not a typing error.
    const MAX_SUGGESTIONS: usize = 16;
    if count >= MAX_SUGGESTIONS {
        return format!("create the {}, or correct the name", missing.kind.name());
    }
    let listed: BTreeSet<&str> = queue::flavors(groups).map(|(.., flavor)| flavor.name.as_str()).collect();
    fix_without(missing, |name| missing.kind == Kind::ResourceFlavor && listed.contains(name), cluster)
}

fn check_queue(QueueContext { spec, cluster, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for (count, inactivity) in cluster.inactivity(spec).into_iter().enumerate() {
        let InactiveCause::Missing { key, named_by } = &inactivity.cause else { continue };
        let help = fix_in(&spec.resource_groups, key, count, cluster);
        let finding = report.at(inactivity.field.clone(), format!("{inactivity}, so {INACTIVE}"), help);
        match named_by {
            None if key.kind == Kind::ResourceFlavor => finding.involving([key.name.clone()]),
            None => finding.about(&key.name),
            Some(by) if by.kind == Kind::ResourceFlavor => {
                finding.involving([by.name.clone()]).about(&key.to_string()).warn_only()
            }
            Some(_) => finding.about(&key.to_string()).warn_only(),
        };
    }
}

fn check_cohort(cohort: &Cohort, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let groups = &cohort.resource_groups;
    let missing = queue::flavors(groups).filter(|(.., flavor)| cluster.flavor(&flavor.name).is_none());
    for (count, (group, position, flavor)) in missing.enumerate() {
        let key = Key::new(Kind::ResourceFlavor, None, &flavor.name);
        let message = format!("{key} does not exist, so no job can use this quota");
        let field = flavor_path(group, position).key("name");
        report.at(field, message, fix_in(groups, &key, count, cluster)).involving([flavor.name.clone()]);
    }
}

/// Once a queue lists the flavor, the finding is that queue's.
fn check_flavor(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(key) = cluster.missing_topology(flavor) else { return };
    if cluster.queues_listing(flavor.name()).next().is_none() {
        let message = format!("{key} does not exist, so a queue that lists this flavor will be inactive");
        report.at(FieldPath::new("spec.topologyName"), message, fix_for(&key, cluster)).about(&key.name).warn_only();
    }
}

fn check_local_queue(local: &LocalQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = &local.spec.cluster_queue;
    let key = Key::new(Kind::ClusterQueue, None, name);
    if name.is_empty() || cluster.is_missing(&key) {
        let problem =
            if name.is_empty() { "no ClusterQueue is named".to_owned() } else { format!("{key} does not exist") };
        let message = format!("{problem}, so every job sent to this LocalQueue waits");
        report.at(FieldPath::new("spec.clusterQueue"), message, fix_for(&key, cluster)).about(name);
    }
}

fn check_deletion(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = flavor.name();
    let queues: Vec<_> = cluster.queues_listing(name).map(|queue| &queue.metadata.name).collect();
    if !queues.is_empty() {
        let message = format!(
            "flavor {name} is still listed by ClusterQueue {}. It will stay Terminating and go on taking jobs. If its finalizer is removed by force, each of those queues becomes inactive",
            listed(queues, "and")
        );
        report.at(FieldPath::new("metadata.name"), message, format!("remove {name} from the queues that list it"));
    }
}
