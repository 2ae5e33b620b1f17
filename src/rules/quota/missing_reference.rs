//! A name that leads to no object, now or once a flavor is deleted.

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::kueue::{LocalQueue, ResourceGroup};
use crate::rules::engine::queue::{self, QueueContext, flavor_path};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Snapshot};
use crate::text::{closest, listed};

pub const RULE: Rule = Rule {
    id: "missing-reference",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "A flavor, admission check or ClusterQueue that is named does not exist, or is being deleted",
    docs: include_str!("missing_reference.md"),
    checks: &[
        Check::Queue(check_queue),
        Check::Cohort(|cohort, cluster, report| {
            check_flavors(&cohort.resource_groups, "no job can use this quota", cluster, report)
        }),
        Check::LocalQueue(check_local_queue),
        Check::FlavorDeletion(check_deletion),
    ],
};

const INACTIVE: &str = "the whole queue is inactive and admits no job";

/// Returns the one of `names` for which `typed` is most likely a typing error. Among very many names, one would be
/// close by chance, so none is returned.
pub fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_NAMES: usize = 200;
    let names: Vec<&str> = names.filter(|name| *name != typed).take(MAX_NAMES + 1).collect();
    if names.len() > MAX_NAMES { None } else { closest(typed, names) }
}

fn help(near: Option<&str>, kind: &str) -> String {
    match near {
        Some(near) => format!("did you mean {near}? Otherwise create the {kind}"),
        None => format!("create the {kind}, or correct the name"),
    }
}

fn check_queue(QueueContext { spec, cluster, groups, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if groups.iter().any(|group| group.flavors.len() < group.resource_group.flavors.len()) {
        check_flavors(&spec.resource_groups, INACTIVE, cluster, report);
    }
    for check in spec.admission_checks.iter().filter(|check| cluster.admission_check(&check.name).is_none()) {
        let near = suggestion(&check.name, cluster.admission_checks().map(|check| check.metadata.name.as_str()));
        let message = format!("AdmissionCheck {} does not exist, so {INACTIVE}", check.name);
        report.at(check.path.clone(), message, help(near, "AdmissionCheck")).about(&check.name);
    }
}

fn check_flavors(groups: &[ResourceGroup], harm: &str, cluster: &Snapshot, report: &mut Reporter<'_>) {
    /// When more flavors than this are missing, the cause is not a typing error.
    const MAX_SUGGESTIONS: usize = 4;
    let missing = queue::flavors(groups).filter(|(.., flavor)| cluster.flavor(&flavor.name).is_none());
    for (count, (group, position, flavor)) in missing.enumerate() {
        let unlisted = |name: &&str| !queue::flavors(groups).any(|(.., listed)| listed.name == *name);
        let known = cluster.flavors().map(|flavor| flavor.name().as_str());
        let near = if count < MAX_SUGGESTIONS { suggestion(&flavor.name, known).filter(unlisted) } else { None };
        let message = format!("ResourceFlavor {} does not exist, so {harm}", flavor.name);
        let field = flavor_path(group, position).key("name");
        report.at(field, message, help(near, "ResourceFlavor")).involving([flavor.name.clone()]);
    }
}

fn check_local_queue(local: &LocalQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = &local.spec.cluster_queue;
    if cluster.queue(name).is_none() {
        let near = suggestion(name, cluster.queues().map(|queue| queue.metadata.name.as_str()));
        let problem = if name.is_empty() {
            "no ClusterQueue is named".to_owned()
        } else {
            format!("ClusterQueue {name} does not exist")
        };
        let message = format!("{problem}, so every job sent to this LocalQueue waits");
        report.at(FieldPath::new("spec.clusterQueue"), message, help(near, "ClusterQueue")).about(name);
    }
}

fn check_deletion(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = flavor.name();
    let queues: Vec<_> = cluster.queues_listing(name).map(|queue| &queue.metadata.name).collect();
    if !queues.is_empty() {
        let message = format!(
            "flavor {name} is still listed by ClusterQueue {}. It stays Terminating and goes on taking jobs; forced out, it leaves each such queue inactive",
            listed(queues, "and")
        );
        report.at(FieldPath::new("metadata.name"), message, format!("remove {name} from the queues that list it"));
    }
}
