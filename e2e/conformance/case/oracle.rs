//! Where a workload could run, found by trying every flavor and every Node.
//!
//! Pods are tested one at a time. That is enough, since the generator sizes them so that all the pods of a workload
//! fit together on any node that each of them fits alone.

use super::machines::{CPU_VENDOR, has_feature, meets};
use super::{
    Amounts, CLAIMED, CREDITS, Cluster, Expression, FPGA, Flavor, GPU, Group, Labels, Node, OWN_CPU, PodSet, TYPE,
    TopologyRequest, Work, includes,
};

/// A way to run one pod set: a flavor from each resource group that it uses, and a node that all of them select.
#[derive(Clone)]
pub struct Spot<'a> {
    pub flavors: Vec<&'a Flavor>,
    pub node: &'a Node,
}

/// Every way to run the whole workload within quota. Each has one [`Spot`] for each pod set.
pub fn ways_to_run<'a>(cluster: &'a Cluster, work: &Work) -> Vec<Vec<Spot<'a>>> {
    let mut ways = combinations(work.pod_sets.iter().map(|pod_set| spots(cluster, pod_set)));
    ways.retain(|way| is_within_quota(cluster, work, way));
    ways
}

/// Whether flavorguard may change the pod set. Without a baseline or `allowed-flavors` it can only warn.
pub fn is_guarded(cluster: &Cluster, pod_set: &PodSet) -> bool {
    baselines(cluster, pod_set).next().is_some() || pod_set.is_annotated()
}

/// Whether the node's CPU and GPUs meet all of the pod set's baselines.
pub fn is_acceptable(node: &Node, cluster: &Cluster, pod_set: &PodSet) -> bool {
    meets_baselines(&node.machine.family, cluster, pod_set)
        && pod_set.gpu_baseline.iter().all(|baseline| node.machine.meets_gpu_baseline(&node.labels, baseline))
}

/// Whether `family` meets all of the pod set's CPU baselines. A GPU or a device claim lifts the admin's.
fn meets_baselines(family: &str, cluster: &Cluster, pod_set: &PodSet) -> bool {
    baselines(cluster, pod_set).all(|baseline| meets(family, baseline))
        && pod_set.cpu_feature.iter().all(|feature| has_feature(family, feature))
}

fn baselines<'a>(cluster: &'a Cluster, pod_set: &'a PodSet) -> impl Iterator<Item = &'a String> {
    let admins = cluster.baseline.iter().filter(|_| !pod_set.needs(GPU) && !pod_set.needs(CLAIMED));
    admins.map(|(_, baseline)| baseline).chain(&pod_set.baseline)
}

/// Whether `allowed-flavors` permits the flavor. The list binds only the groups of which it names a flavor.
pub fn is_allowed(flavor: &str, cluster: &Cluster, pod_set: &PodSet) -> bool {
    let is_listed = |name: &str| pod_set.allowed_flavors.iter().any(|listed| listed == name);
    let own_group = cluster.groups.iter().filter(|group| group.flavors.iter().any(|each| each.name == flavor));
    is_listed(flavor) || !own_group.flat_map(|group| &group.flavors).any(|sibling| is_listed(&sibling.name))
}

/// Every way to take one element from each list.
fn combinations<T: Clone>(lists: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    let mut all = vec![Vec::new()];
    for list in lists {
        let extended = |start: &Vec<T>, next: &T| start.iter().chain([next]).cloned().collect();
        all = all.iter().flat_map(|start| list.iter().map(move |next| extended(start, next))).collect();
    }
    all
}

/// What Kueue charges for one pod.
fn charges(pod_set: &PodSet) -> Amounts {
    let charged = |resource: &String| if resource == FPGA { CREDITS.to_owned() } else { resource.clone() };
    pod_set.requests.iter().map(|(resource, amount)| (charged(resource), *amount)).collect()
}

fn spots<'a>(cluster: &'a Cluster, pod_set: &PodSet) -> Vec<Spot<'a>> {
    let mut spots = Vec::new();
    for flavors in flavor_choices(cluster, pod_set) {
        let is_good = |node: &&Node| {
            can_host(node, &flavors, cluster, pod_set) && is_known_to_be_acceptable(node, &flavors, cluster, pod_set)
        };
        spots.extend(cluster.nodes.iter().filter(is_good).map(|node| Spot { flavors: flavors.clone(), node }));
    }
    spots
}

/// Every way to give the pod set an open flavor in each resource group that it uses, whatever the quota.
pub fn flavor_choices<'a>(cluster: &'a Cluster, pod_set: &PodSet) -> Vec<Vec<&'a Flavor>> {
    let charges = charges(pod_set);
    let is_used = |group: &&Group| group.resources.iter().any(|resource| charges.contains_key(resource));
    let open_flavors =
        |group: &'a Group| group.flavors.iter().filter(|flavor| is_open(flavor, group, cluster, pod_set)).collect();
    let mut choices: Vec<Vec<&Flavor>> = combinations(cluster.groups.iter().filter(is_used).map(open_flavors));
    // Kueue places a pod set in a topology through exactly one flavor, and by what its containers request.
    if pod_set.topology.is_some() || has_only_topology_flavors(cluster) {
        let has_request = pod_set.requests.keys().any(|resource| resource != CLAIMED);
        let topologies = |flavors: &[&Flavor]| flavors.iter().filter(|flavor| !flavor.topology.is_empty()).count();
        choices.retain(|flavors| has_request && topologies(flavors) == 1);
    }
    choices
}

fn has_only_topology_flavors(cluster: &Cluster) -> bool {
    cluster.flavors().all(|flavor| !flavor.topology.is_empty())
}

/// Whether the user allows the flavor, and Kueue would too for its taints and its topology.
fn is_open(flavor: &Flavor, group: &Group, cluster: &Cluster, pod_set: &PodSet) -> bool {
    let is_tolerated = !flavor.declares_taint || flavor.tolerates_taint || pod_set.tolerates_taint;
    let has_topology = !flavor.topology.is_empty();
    let is_in_containers = |resource: &String| resource != CLAIMED && pod_set.requests.contains_key(resource);
    let suits_topology = match &pod_set.topology {
        None => !has_topology || has_only_topology_flavors(cluster),
        // A group that is reached only through a transformation or a claim provides quota, and needs no topology.
        Some(_) if !has_topology => !group.resources.iter().any(is_in_containers),
        Some(TopologyRequest::Unconstrained) => true,
        Some(TopologyRequest::Required(level) | TopologyRequest::Preferred(level)) => flavor.topology.contains(level),
    };
    is_tolerated && suits_topology && is_allowed(&flavor.name, cluster, pod_set)
}

/// Whether the pods may be bound to `node` once they have `flavors`.
pub fn can_host(node: &Node, flavors: &[&Flavor], cluster: &Cluster, pod_set: &PodSet) -> bool {
    let has_room = |(resource, amount): (&String, &u64)| node.allocatable.get(resource).unwrap_or(&0) >= amount;
    let is_tolerated = pod_set.tolerates_taint || flavors.iter().any(|flavor| flavor.tolerates_taint);
    flavors.iter().all(|flavor| includes(&node.labels, &flavor.labels))
        && pod_set.requests.iter().all(has_room)
        && (is_tolerated || !node.is_tainted)
        && selects(pod_set, &node.labels)
        && is_acceptable(node, cluster, pod_set)
}

fn selects(pod_set: &PodSet, labels: &Labels) -> bool {
    let holds = |expression: &Expression| match expression {
        Expression::In(key, value) => labels.get(key) == Some(value),
        Expression::NotIn(key, value) => labels.get(key) != Some(value),
        Expression::Exists(key) => labels.contains_key(key),
    };
    includes(labels, &pod_set.node_selector)
        && (pod_set.terms.is_empty() || pod_set.terms.iter().any(|term| term.iter().all(holds)))
}

/// A node whose labels do not say what it is counts only where its flavor declares nothing but acceptable families.
fn is_known_to_be_acceptable(node: &Node, flavors: &[&Flavor], cluster: &Cluster, pod_set: &PodSet) -> bool {
    let is_acceptable = |family: &String| meets_baselines(family, cluster, pod_set);
    [TYPE, CPU_VENDOR, OWN_CPU].iter().any(|key| node.labels.contains_key(*key))
        || (baselines(cluster, pod_set).next().is_none() && pod_set.cpu_feature.is_none())
        || flavors.iter().any(|flavor| !flavor.families.is_empty() && flavor.families.iter().all(is_acceptable))
}

fn is_within_quota(cluster: &Cluster, work: &Work, way: &[Spot<'_>]) -> bool {
    let mut used = std::collections::BTreeMap::new();
    for (pod_set, spot) in work.pod_sets.iter().zip(way) {
        for (resource, amount) in charges(pod_set) {
            let flavor = spot.flavors.iter().find(|flavor| flavor.quota.contains_key(&resource));
            let flavor = flavor.expect("a generated queue covers all that is requested");
            *used.entry((&flavor.name, resource)).or_insert(0) += amount * pod_set.count;
        }
    }
    used.iter().all(|((name, resource), amount)| {
        let flavor = cluster.flavor(name);
        let borrowable = if flavor.may_not_borrow { 0 } else { flavor.lent.get(resource).copied().unwrap_or(0) };
        *amount <= flavor.quota[resource] + borrowable
    })
}
