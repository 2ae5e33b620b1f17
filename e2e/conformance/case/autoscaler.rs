//! Nodes that a cluster does not have, and that an autoscaler might add. No autoscaler runs in the suite.

use super::machines::Machine;
use super::oracle::{can_host, flavor_choices};
use super::{CLAIMED, Cluster, Expression, FPGA, Flavor, GPU, Labels, Node, OWN_CPU, PodSet};

/// Whether some node that the flavors' own labels and annotations permit would run the pods, which forbids a denial.
pub fn some_new_node_fits(cluster: &Cluster, pod_set: &PodSet) -> bool {
    let no_terms = [Vec::new()];
    let terms = if pod_set.terms.is_empty() { &no_terms[..] } else { &pod_set.terms };
    flavor_choices(cluster, pod_set).iter().any(|flavors| {
        terms.iter().any(|term| fits_like(&made_to_order(pod_set, term, flavors), flavors, cluster, pod_set))
    })
}

/// Whether the pods fit a machine that one of `flavors` declares in `instance-families`, if its node has the labels and
/// the taint of one of today's. Such a flavor is eligible, and the pods wait only for the autoscaler.
pub fn declared_machine_fits(flavors: &[&Flavor], cluster: &Cluster, pod_set: &PodSet) -> bool {
    flavors.iter().any(|flavor| !flavor.families.is_empty())
        && cluster.nodes.iter().any(|node| fits_like(node, flavors, cluster, pod_set))
}

/// A node with every label and device that the pods and their flavors ask for.
fn made_to_order(pod_set: &PodSet, term: &[Expression], flavors: &[&Flavor]) -> Node {
    let wish = |expression: &Expression| match expression {
        Expression::In(key, value) => Some((key.clone(), value.clone())),
        Expression::Exists(key) => Some((key.clone(), "any".to_owned())),
        Expression::NotIn(..) => None,
    };
    let mut labels: Labels = term.iter().filter_map(wish).collect();
    labels.extend(pod_set.node_selector.clone());
    labels.extend(flavors.iter().flat_map(|flavor| flavor.labels.clone()));
    let allocatable = [FPGA, CLAIMED].map(|device| (device.to_owned(), 4)).into();
    Node { labels, allocatable, ..Node::default() }
}

/// Whether the pods would fit `model`, were it another of the machines that `flavors` and its own CPU label permit.
fn fits_like(model: &Node, flavors: &[&Flavor], cluster: &Cluster, pod_set: &PodSet) -> bool {
    let is_permitted = |machine: &Machine| {
        flavors.iter().all(|flavor| flavor.families.is_empty() || flavor.families.contains(&machine.family))
            && model.labels.get(OWN_CPU).is_none_or(|family| *family == machine.family)
    };
    Machine::all().filter(is_permitted).any(|machine| {
        let mut node = model.clone();
        node.labels.extend(machine.labels());
        node.allocatable.extend(machine.allocatable());
        node.allocatable.insert(GPU.to_owned(), machine.gpus());
        node.machine = machine;
        can_host(&node, flavors, cluster, pod_set)
    })
}
