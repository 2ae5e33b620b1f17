//! Which pods may use which nodes, and what the DaemonSets take from each.

use fixedbitset::FixedBitSet;

use super::demand::{Demand, Demands, NodeConstraints, Unmodelled};
use super::supply::{NodeCandidate, Supply};
use crate::catalog::{Arch, Catalog, Cloud, GpuVendor, Machines, TYPE_LABEL};
use crate::k8s::Requirement;
use crate::plan::packing::{IdenticalPods, NodeResource, NodeType};

const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];

/// The planner's input. The DaemonSets are charged to the candidates on the way.
pub fn prepare(demands: &Demands, supply: &mut Supply) -> (Vec<IdenticalPods>, Vec<NodeType>) {
    let catalog = demands.snapshot.catalog();
    for daemon in demands.daemons.iter().filter(|_| !supply.is_final) {
        for index in allowed(&daemon.constraints, &supply.candidates, catalog).ones() {
            let system = &mut supply.candidates[index].breakdown.system;
            *system = *system + daemon.request;
        }
    }

    let candidates = &supply.candidates;
    // Where a sheet gives a count of GPUs and no maker, the pods are taken to want the usual one.
    let unnamed_gpu = Some(GpuVendor::Nvidia)
        .filter(|usual| !supply.is_final && candidates.iter().any(|node| node.gpu == Some(*usual)));
    let mut known: Vec<((&NodeConstraints, bool), FixedBitSet)> = Vec::new();
    let mut sets = Vec::new();
    for Demand { name, request, limit, count, constraints, .. } in &demands.pods {
        let key = (constraints, request[NodeResource::Gpu] > 0);
        let at = known.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            let mut usable = allowed(constraints, candidates, catalog);
            if let Some(vendor) = constraints.gpu.or(unnamed_gpu).filter(|_| key.1) {
                usable.intersect_with(&those(candidates, |node| node.gpu.is_none_or(|own| own == vendor)));
            }
            let amd64 =
                those(candidates, |node| node.machine.is_some_and(|machine| machine.family.arch == Some(Arch::Amd64)));
            if supply.prefers_amd64 && !usable.is_disjoint(&amd64) {
                usable.intersect_with(&amd64);
            }
            usable.toggle_range(..);
            known.push((key, usable));
            known.len() - 1
        });
        sets.push(IdenticalPods {
            name: name.clone(),
            request: *request,
            limit: *limit,
            count: *count,
            excluded: known[at].1.clone(),
        });
    }
    let types = candidates.iter().map(|node| NodeType {
        name: node.name.clone(),
        room: node.breakdown.room(),
        price: node.price,
    });
    (sets, types.collect())
}

/// Names the selectors that say nothing of a machine, or more than the catalog knows.
pub fn note_selectors(demands: &Demands, unmodelled: &mut Unmodelled) {
    let mut modelled = std::collections::HashMap::new();
    for demand in demands.pods.iter().chain(&demands.daemons) {
        for requirement in demand.constraints.terms.iter().flatten() {
            let key = requirement.key.as_str();
            let is_modelled = *modelled.entry(key).or_insert_with(|| {
                let of_machine =
                    demands.snapshot.catalog().selected_by(std::slice::from_ref(requirement), true).is_some();
                OS_LABELS.contains(&key) || (of_machine && (!key.contains("-gpu-") || key.ends_with("-count")))
            });
            if !is_modelled {
                unmodelled.add(format!("the node label {key}"), &demand.name);
            }
        }
    }
}

fn those(candidates: &[NodeCandidate], keep: impl Fn(&NodeCandidate) -> bool) -> FixedBitSet {
    let mut chosen = FixedBitSet::with_capacity(candidates.len());
    chosen.extend((0..candidates.len()).filter(|&index| keep(&candidates[index])));
    chosen
}

fn allowed(constraints: &NodeConstraints, candidates: &[NodeCandidate], catalog: &Catalog) -> FixedBitSet {
    let mut allowed = those(candidates, |_| constraints.terms.is_empty());
    for term in &constraints.terms {
        let selections: Vec<_> =
            term.iter().map(|one| (one, catalog.selected_by(std::slice::from_ref(one), true))).collect();
        allowed.union_with(&those(candidates, |node| {
            selections.iter().all(|(one, machines)| meets(node, one, machines.as_ref()))
        }));
    }
    for accepts in constraints.baselines.iter().map(|baseline| baseline.filter(catalog).accepts) {
        allowed
            .intersect_with(&those(candidates, |node| node.machine.is_some_and(|machine| accepts.contains(machine))));
    }
    allowed
}

/// Whether a node meets `requirement`, which selects `machines`. What cannot be told is taken to be met.
fn meets(node: &NodeCandidate, requirement: &Requirement, machines: Option<&Machines>) -> bool {
    let foreign = |cloud| Cloud::of_label(&requirement.key).is_some_and(|owner| owner != cloud);
    match (node.machine, machines) {
        _ if requirement.key == TYPE_LABEL => requirement.admits(Some(&node.name)),
        _ if OS_LABELS.contains(&requirement.key.as_str()) => requirement.admits(Some("linux")),
        (Some(machine), Some(_)) if foreign(machine.family.cloud) => requirement.admits(None),
        (Some(machine), Some(machines)) => machines.contains(machine),
        _ => true,
    }
}
