//! Which pods may use which nodes, and what the DaemonSets take from each.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::demand::{Demand, Demands, NodeConstraints, Unmodelled};
use super::supply::{NodeCandidate, Supply};
use crate::catalog::gpu::{AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL, NVIDIA_PRODUCT_LABEL, gpu_label_values};
use crate::catalog::{Arch, Catalog, Cloud, GpuVendor, Gpus, Machines, TYPE_LABEL, TypeGpu};
use crate::k8s::{Name, Requirement};
use crate::plan::packing::{IdenticalPods, NodeResource, NodeType};

const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];

/// Takes the requests of each DaemonSet off the candidates that it would run on.
pub fn reserve_for_daemons(demands: &Demands, supply: &mut Supply) {
    for daemon in &demands.daemons {
        for index in allowed(&daemon.constraints, &supply.candidates, demands.snapshot.catalog()).ones() {
            let system = &mut supply.candidates[index].breakdown.system;
            *system = *system + daemon.request;
        }
    }
}

/// Returns the pods and the node types in the form that the packing strategies take.
pub fn packing_input(demands: &Demands, supply: &Supply) -> (Vec<IdenticalPods>, Vec<NodeType>) {
    let candidates = &supply.candidates;
    // Many pods have the same constraints, so the nodes that those rule out are worked out once.
    // Constraints as a whole have no order, so they are filed under their terms, in which they vary most.
    let mut by_terms: BTreeMap<_, Vec<(&NodeConstraints, FixedBitSet)>> = BTreeMap::new();
    let mut sets = Vec::new();
    for Demand { name, request, limit, count, constraints, .. } in &demands.pods {
        let needs_gpu = request[NodeResource::Gpu] > 0;
        let known = by_terms.entry((&constraints.terms, needs_gpu)).or_default();
        let at = known.iter().position(|(other, _)| *other == constraints).unwrap_or(known.len());
        if at == known.len() {
            known.push((constraints, excluded(constraints, needs_gpu, supply, demands.snapshot.catalog())));
        }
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

/// Returns the candidates that a pod may not use, by index.
fn excluded(constraints: &NodeConstraints, needs_gpu: bool, supply: &Supply, catalog: &Catalog) -> FixedBitSet {
    let candidates = &supply.candidates;
    let mut usable = allowed(constraints, candidates, catalog);
    // A CSV file gives a count of GPUs and no vendor. Such pods get NVIDIA's, unless the user listed the nodes or
    // gave a GPU baseline.
    let assumes_nvidia = !supply.is_final
        && supply.acceptable_gpus.is_none()
        && candidates.iter().any(|node| node.gpu == Some(GpuVendor::Nvidia));
    let vendor = constraints.gpu.or(assumes_nvidia.then_some(GpuVendor::Nvidia));
    if needs_gpu && let Some(vendor) = vendor {
        usable.intersect_with(&indices_where(candidates, |node| node.gpu.is_none_or(|own| own == vendor)));
    }
    for acceptable in constraints.acceptable_gpus.into_iter().chain(supply.acceptable_gpus).filter(|_| needs_gpu) {
        usable.intersect_with(&indices_where(candidates, |node| node.has_gpus_among(acceptable)));
    }
    // A pod whose own selectors leave only machines with accelerators has asked for one.
    let plain =
        indices_where(candidates, |node| !node.machine.is_some_and(|machine| machine.family.has_accelerators()));
    let has_asked = !constraints.terms.is_empty() && usable.is_disjoint(&plain);
    if supply.spares_accelerators && !needs_gpu && !has_asked {
        usable.intersect_with(&plain);
    }
    let amd64 =
        indices_where(candidates, |node| node.machine.is_some_and(|machine| machine.family.arch == Some(Arch::Amd64)));
    if supply.prefers_amd64 && !usable.is_disjoint(&amd64) {
        usable.intersect_with(&amd64);
    }
    usable.toggle_range(..);
    usable
}

/// Records the node labels that pods select on and that the plan ignores: labels that do not describe a machine, and
/// GPUs that the catalog does not have.
pub fn note_selectors(demands: &Demands, unmodelled: &mut Unmodelled) {
    let mut modelled = BTreeMap::new();
    for demand in demands.pods.iter().chain(&demands.daemons) {
        for requirement in demand.constraints.terms.iter().flatten() {
            let key = requirement.key.as_str();
            let is_modelled = *modelled.entry(requirement).or_insert_with(|| {
                let catalog = demands.snapshot.catalog();
                let of_machine = catalog.selected_by(std::slice::from_ref(requirement), true).is_some();
                OS_LABELS.contains(&key) || of_machine || names_known_gpus(requirement, catalog)
            });
            if !is_modelled {
                unmodelled.add(format!("the node label {key}"), &demand.name);
            }
        }
    }
}

/// Whether the requirement is on the label of a GPU vendor's labeller, and all of its values name whole, known models.
fn names_known_gpus(requirement: &Requirement, catalog: &Catalog) -> bool {
    let is_known = |value: &Name| catalog.label_ensures(&requirement.key, value, Gpus::of_models(|_| true));
    [NVIDIA_PRODUCT_LABEL, AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL].contains(&requirement.key.as_str())
        && requirement.values.iter().all(is_known)
}

fn indices_where(candidates: &[NodeCandidate], keep: impl Fn(&NodeCandidate) -> bool) -> FixedBitSet {
    let mut chosen = FixedBitSet::with_capacity(candidates.len());
    chosen.extend((0..candidates.len()).filter(|&index| keep(&candidates[index])));
    chosen
}

/// Returns the candidates that meet a pod's selectors and baselines, by index.
fn allowed(constraints: &NodeConstraints, candidates: &[NodeCandidate], catalog: &Catalog) -> FixedBitSet {
    let mut allowed = indices_where(candidates, |_| constraints.terms.is_empty());
    for term in &constraints.terms {
        let selections: Vec<_> = term
            .iter()
            .map(|requirement| (requirement, catalog.selected_by(std::slice::from_ref(requirement), true)))
            .collect();
        allowed.union_with(&indices_where(candidates, |node| {
            selections.iter().all(|(requirement, machines)| meets(node, requirement, machines.as_ref(), catalog))
        }));
    }
    for accepts in constraints.baselines.iter().map(|baseline| baseline.filter(catalog).accepts) {
        allowed.intersect_with(&indices_where(candidates, |node| {
            node.machine.is_some_and(|machine| accepts.contains(machine))
        }));
    }
    allowed
}

/// Whether a node meets `requirement`, which selects `machines`. A requirement that cannot be decided counts as met.
fn meets(node: &NodeCandidate, requirement: &Requirement, machines: Option<&Machines>, catalog: &Catalog) -> bool {
    if requirement.key == TYPE_LABEL {
        return requirement.admits(Some(&node.name));
    }
    if OS_LABELS.contains(&requirement.key.as_str()) {
        return requirement.admits(Some("linux"));
    }
    if node.machine.is_some() && machines.is_none() && names_known_gpus(requirement, catalog) {
        // A card has several spellings, so the node is given the one that the requirement uses, if it uses any.
        let Some(gpu) = TypeGpu::of_type(&node.name) else { return requirement.admits(None) };
        let is_its_own = |value: &&Name| catalog.label_ensures(&requirement.key, value, gpu.gpus());
        let value = requirement
            .values
            .iter()
            .find(is_its_own)
            .or_else(|| gpu_label_values(&requirement.key, gpu.model, true).next());
        return requirement.admits(value.map(Name::as_str));
    }
    let (Some(machine), Some(machines)) = (node.machine, machines) else { return true };
    let is_other_clouds_label = Cloud::of_label(&requirement.key).is_some_and(|cloud| cloud != machine.family.cloud);
    if is_other_clouds_label { requirement.admits(None) } else { machines.contains(machine) }
}
