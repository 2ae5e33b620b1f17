//! A flavor that no Node or NodePool can serve.
//!
//! A node group at zero shows nothing of itself, so a flavor that merely has no Node is no fault. The rule speaks only
//! where something else shows that none will come.

mod misplaced_labels;
mod near_miss;

pub use misplaced_labels::labels_under_metadata;

use super::impossible_flavor;
use crate::catalog::{Cloud, Clouds, Platform};
use crate::finding::Severity;
use crate::k8s::annotation::{GPU_MODELS, IGNORE, INSTANCE_FAMILIES};
use crate::k8s::{FieldPath, Labels, Name, Operator, Requirement};
use crate::rules::any::invalid_object::MAX_ITEMS;
use crate::rules::engine::report::{FindingBuilder, yaml_string};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Kind, NodePool, Snapshot, is_karpenter_label, is_kubernetes_label, is_managed_label};
use crate::text::{closest, listed};

pub const RULE: Rule = Rule {
    id: "flavor-without-nodes",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "No Node or NodePool can serve a flavor, or its node labels are under `metadata`",
    docs: include_str!("flavor_without_nodes.md"),
    checks: &[Check::Flavor(misplaced_labels::check), Check::Flavor(check)],
};

fn check(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let sees_all = cluster.knows(Kind::Node) && !cluster.is_unreadable(Kind::NodePool);
    if !sees_all || cluster.serves_only_other_clusters(flavor) {
        return;
    }
    if !flavor.nodes.is_empty() {
        return check_topology(flavor, cluster, report);
    }
    let is_launchable = !flavor.machines.pools.is_empty() || cluster.compute_class(flavor.labels()).is_some();
    if is_launchable || flavor.labels().len() > MAX_ITEMS || impossible_flavor::faults_labels(flavor, cluster, report) {
        return;
    }
    let unserved = Unserved { flavor, cluster, pools: cluster.pools_of(cluster.provisioners(false)).collect() };
    // A cluster with neither is still being set up.
    if !unserved.pools.is_empty() || !cluster.all_nodes().nodes.is_empty() {
        let _reported = unserved.report_near_misses(report)
            || unserved.report_undefined_keys(report)
            || unserved.report_refusing_pools(report);
    }
}

fn label_path(key: &str) -> FieldPath {
    FieldPath::new("spec.nodeLabels").key(key)
}

/// A flavor that has no Node, and for which no NodePool can launch one. Each `report_` method returns whether it
/// reported anything.
struct Unserved<'a> {
    flavor: &'a Flavor,
    cluster: &'a Snapshot,
    pools: Vec<&'a NodePool>,
}

impl Unserved<'_> {
    fn report_near_misses(&self, report: &mut Reporter<'_>) -> bool {
        let mut has_reported = false;
        for (key, value) in self.flavor.labels().iter().filter(|(key, value)| !self.is_available(key, value)) {
            let Some((near_key, near_value)) = near_miss::of_label(key, value, self.cluster, &self.pools) else {
                continue;
            };
            let problem = format!("no Node or NodePool has {key}={value}, though one has {near_key}={near_value}");
            let help = format!("write `{near_key}: {}`", yaml_string(near_value));
            self.report(key, &problem, help, report).warn_only();
            has_reported = true;
        }
        has_reported
    }

    fn report_undefined_keys(&self, report: &mut Reporter<'_>) -> bool {
        let is_defined = |key: &Name| {
            let exists = Requirement::new(key.clone(), Operator::Exists, []);
            self.cluster.node_labels().has_key(key) || self.pools.iter().any(|pool| pool.can_meet(&exists))
        };
        let mut undefined = self.flavor.labels().iter().filter(|(key, _)| !is_defined(key) && !self.may_appear(key));
        let Some((key, value)) = undefined.next() else { return false };
        let (label, is_custom) = (format!("`{key}: {}`", yaml_string(value)), !is_managed_label(key));
        let help = match (&self.pools[..], is_custom) {
            ([], false) if is_karpenter_label(key) => {
                "add a NodePool, since only Karpenter sets this label, or select the nodes by a label that they carry"
                    .to_owned()
            }
            (_, false) => "select the nodes by a label that this cluster's nodes carry".to_owned(),
            ([], true) => format!(
                "put {label} on the flavor's Nodes, or select them by a label that they carry. If those Nodes do not exist yet, put `{}: REASON` in the flavor's {IGNORE}",
                RULE.id
            ),
            ([pool, others @ ..], true) => format!(
                "add {label} to spec.template.metadata.labels of {}NodePool {}, or select the nodes by a label that they carry",
                if others.is_empty() { "" } else { "a pool such as " },
                pool.metadata.name,
            ),
        };
        let problem = match self.pools[..] {
            [] => format!("no Node has the label {key}"),
            _ => format!("no Node has the label {key}, and no NodePool defines it"),
        };
        self.report(key, &problem, help, report).warn_only();
        true
    }

    /// Reports a flavor whose nodes only Karpenter could launch, by the label that keeps its pools from doing so.
    fn report_refusing_pools(&self, report: &mut Reporter<'_>) -> bool {
        let labels = self.flavor.labels();
        let needs_karpenter = labels.keys().any(|key| is_karpenter_label(key));
        let has_node_groups = self.cluster.all_nodes().nodes.iter().any(|class| !class.from_karpenter);
        // A cloud's provider sets more of that cloud's labels than we know of.
        let is_unsure = labels.keys().any(|key| is_managed_label(key) && !is_karpenter_label(key));
        if self.pools.is_empty() || is_unsure || (!needs_karpenter && (has_node_groups || self.is_declared())) {
            return false;
        }
        let can_launch =
            |labels: &Labels| self.pools.iter().any(|pool| pool.machines_for(labels, self.cluster.catalog()).is_some());
        let alone = |key: &Name, value: &Name| Labels::from_iter([(key.clone(), value.clone())]);
        let Some((key, value)) = labels.iter().find(|(key, value)| !can_launch(&alone(key, value))) else {
            let problem = format!("no single NodePool can launch a node with all of {labels}");
            let help = "widen the requirements of a NodePool to allow these labels together, or remove one of them";
            report.at(FieldPath::new("spec.nodeLabels"), format!("{problem}. {}", self.harm()), help).about("pools");
            return true;
        };
        let named = self.pools.iter().flat_map(|pool| pool.named_labels()).filter(|(other, _)| *other == key);
        let mut values: Vec<&Name> = named.map(|(_, value)| value).collect();
        values.sort();
        values.dedup();
        // A value is offered only if a pool can launch it together with the flavor's other labels.
        let with = |value: &Name| {
            [(key, value)].into_iter().chain(labels.iter()).map(|(k, v)| (k.clone(), v.clone())).collect()
        };
        let values: Vec<&Name> = values.into_iter().take(MAX_OFFERED).filter(|one| can_launch(&with(one))).collect();
        let help = match values[..] {
            [] => "add a NodePool that allows this label, or remove the label".to_owned(),
            _ => format!("write {}, or add a NodePool that allows {value}", listed(values, "or")),
        };
        self.report(key, &format!("no NodePool can launch a node with {key}={value}"), help, report);
        true
    }

    fn is_available(&self, key: &str, value: &str) -> bool {
        self.cluster.node_labels().has(key, value) || self.pools.iter().any(|pool| pool.can_label(key, value))
    }

    /// Whether the flavor's annotations say what its nodes are, as they should for a node group at zero.
    fn is_declared(&self) -> bool {
        [INSTANCE_FAMILIES, GPU_MODELS].iter().any(|key| self.flavor.resource.metadata.annotation(key).is_some())
    }

    /// Whether a node group that is now at zero may bring a label that no Node has and no NodePool defines.
    fn may_appear(&self, key: &str) -> bool {
        let (cluster, mut nodes) = (self.cluster, self.cluster.all_nodes().nodes.iter());
        let is_in_other_cloud = Cloud::of_label(key).is_some_and(|cloud| {
            let of_pools = self.pools.iter().filter_map(|pool| pool.platform.and_then(Platform::cloud)).collect();
            let clouds = cluster.all_nodes().nodes.iter().fold(of_pools, |all: Clouds, class| all.union(class.clouds));
            !clouds.may_have(cloud)
        });
        if is_in_other_cloud {
            return false;
        }
        if is_karpenter_label(key) {
            // With no NodePool in sight, Karpenter may be left out of the input, or be yet to come. Only a cloud whose
            // Nodes all come from its own node groups shows that the flavor was written for another cluster.
            let has_cloud_nodes = cluster.all_nodes().nodes.iter().any(|class| !class.clouds.is_empty());
            return self.pools.is_empty() && (!has_cloud_nodes || nodes.any(|class| class.from_karpenter));
        }
        let names_a_group = self.flavor.labels().keys().any(|key| is_managed_label(key) && !is_karpenter_label(key));
        // Where Karpenter runs, it is taken to be the only autoscaler.
        let has_other_autoscaler = self.pools.is_empty()
            && (nodes.any(|class| class.may_be_autoscaled(cluster.catalog()))
                || cluster.has_provisioning_check()
                || cluster.of_kind(Kind::ComputeClass).next().is_some());
        is_kubernetes_label(key) || names_a_group || has_other_autoscaler || self.is_declared()
    }

    fn harm(&self) -> &'static str {
        match self.flavor.has_topology() {
            true => NEVER_ADMITS,
            false => "Kueue still admits jobs to this flavor, and they stay Pending while they hold quota",
        }
    }

    fn report<'r>(
        &self,
        key: &Name,
        problem: &str,
        help: String,
        report: &'r mut Reporter<'_>,
    ) -> &'r mut FindingBuilder {
        report.at(label_path(key), format!("{problem}. {}", self.harm()), help).about(key)
    }
}

/// The most values that are tried as a replacement for one that no NodePool allows.
const MAX_OFFERED: usize = 16;

const NEVER_ADMITS: &str =
    "Kueue admits no job to a flavor that has a topology and no usable Node, so its quota sits idle";

/// Reports a topology flavor of whose Nodes Kueue uses none. It leaves out a Node that is cordoned, or that lacks the
/// label of any level.
fn check_topology(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(topology_name) = &flavor.resource.spec.topology_name else { return };
    // With a check that provisions nodes, Kueue does not rely on those that exist.
    let provisions = |name: &Name| cluster.admission_check(name).is_some_and(|check| check.spec.is_provisioning());
    let mut checks = cluster.queues_listing(flavor.name()).flat_map(|queue| &queue.admission_checks);
    if checks.any(|one| provisions(&one.name) && (one.on_flavors.is_empty() || one.on_flavors.contains(flavor.name())))
    {
        return;
    }
    let (name, field) = (flavor.name(), FieldPath::new("spec.topologyName"));
    let nodes = || flavor.nodes.with_nodes().filter(|(class, _)| !class.is_cordoned).flat_map(|(_, nodes)| nodes);
    let Some(first) = nodes().next() else {
        let example = flavor.nodes.with_nodes().flat_map(|(_, nodes)| nodes).next().map(|node| &node.metadata.name);
        let help = format!("uncordon one, as with `kubectl uncordon {}`, or add a Node", listed(example, "or"));
        let message = format!("every Node of flavor {name} is cordoned. {NEVER_ADMITS}");
        report.at(field, message, help).about("cordoned").warn_only();
        return;
    };
    // `missing-reference` reports a Topology that does not exist.
    let Some(topology) = cluster.topology_of(flavor) else { return };
    let has_all_levels = |labels: &Labels| topology.levels().all(|level| labels.get(level).is_some());
    let may_have_all = topology.levels().all(|level| cluster.node_labels().has_key(level));
    if may_have_all && nodes().any(|node| has_all_levels(&node.metadata.labels)) {
        return;
    }
    let labels = &first.metadata.labels;
    let lacked: Vec<&Name> = topology.levels().filter(|level| labels.get(level).is_none()).collect();
    let message = format!(
        "no schedulable Node of flavor {name} has the label of every level of Topology {topology_name}: {} lacks {}. {NEVER_ADMITS}",
        first.metadata.name,
        listed(&lacked, "and"),
    );
    let spare_keys = labels.keys().filter(|key| topology.levels().all(|level| level != *key)).map(Name::as_str);
    let near = if let [level] = lacked[..] { closest(level, spare_keys) } else { None };
    let help = match near {
        Some(near) => format!("did you mean {near} in the Topology? Otherwise put {} on the Nodes", lacked[0]),
        None => format!("put {} on the Nodes, or use a Topology of labels that they carry", listed(&lacked, "and")),
    };
    report.at(field, message, help).about("levels").warn_only();
}
