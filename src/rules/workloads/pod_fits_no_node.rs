//! Kueue counts quota, not nodes, so it may admit a pod to a flavor on which the scheduler can never place it.

use crate::catalog::{Catalog, Cloud, Machine, Machines};
use crate::finding::Severity;
use crate::k8s::Quantity;
use crate::placement::{Acceptability, Candidate, GroupCandidates, Placement, PodSetPlacement};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{MachineSource, Snapshot};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "pod-fits-no-node",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "Kueue may admit the workload to a flavor whose machines cannot hold its pods, do not meet its selectors, or are of unknown class",
    docs: include_str!("pod_fits_no_node.md"),
    checks: &[Check::Workload(check)],
};

const GPU: &str = "nvidia.com/gpu";
const DECLARE: &str = "ask an admin to declare these machines with a MachineFamily, or to set flavorguard.dev/instance-families on the flavor";

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    for placed in placement.pod_sets.iter().filter(|placed| !placed.is_unsatisfiable(cluster.catalog())) {
        check_own_selectors(placement, placed, report);
        for group in placed.requested() {
            for candidate in group.candidates.iter().filter(|candidate| candidate.barrier.is_none()) {
                let Some((problem, help)) = problem(placed, group, candidate, cluster) else { continue };
                if placement.quota_shortfall(placed, candidate, cluster).is_some() {
                    continue;
                }
                let name = candidate.name();
                let message = format!(
                    "Kueue may give {} the flavor `{name}`, where they would never be scheduled: {problem}",
                    pods(placement, placed)
                );
                let finding = report
                    .at(placed.pod_set.path.clone(), message, help)
                    .involving([name.clone(), placed.pod_set.name.clone()]);
                if candidate.machines.upper_bound.is_none() || candidate.acceptability == Acceptability::UnknownClass {
                    finding.warn_only();
                }
            }
        }
    }
}

/// Selectors that leave only machines of unknown class.
fn check_own_selectors(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, report: &mut Reporter<'_>) {
    let (Some(own), Some(filter)) = (&placed.selectable_machines, &placed.baseline.filter) else { return };
    if !own.intersects(&filter.accepts) && !placed.candidates().any(Candidate::is_declared_acceptable) {
        let message = format!(
            "{} select only machines that are not known to meet the {}, so they would never be scheduled",
            pods(placement, placed),
            placed.baseline.describe(),
        );
        let help = "select a family that the catalog scores, or ask an admin to declare this one with a MachineFamily";
        report.at(placed.pod_set.path.clone(), message, help).involving([placed.pod_set.name.clone()]).warn_only();
    }
}

fn problem(
    placed: &PodSetPlacement<'_>,
    group: &GroupCandidates<'_>,
    candidate: &Candidate<'_>,
    cluster: &Snapshot,
) -> Option<(String, String)> {
    let (catalog, machines) = (cluster.catalog(), candidate.machines.known.as_ref()?);
    match candidate.acceptability {
        Acceptability::UnknownClass if candidate.unskippable || !group.candidates.iter().any(Candidate::is_open) => {
            let strange = candidate.machines.other_types.iter().filter(|name| catalog.machine(name).is_none());
            let known = machines.families(catalog).map(|family| &family.name).chain(strange);
            let names = Some(listed(known, "and")).filter(|names| !names.is_empty()).map(|names| format!(" ({names})"));
            return Some((
                format!(
                    "none of its machines{} is known to meet the {}",
                    names.unwrap_or_default(),
                    placed.baseline.describe()
                ),
                DECLARE.to_owned(),
            ));
        }
        Acceptability::Wanted => {}
        _ => return None,
    }

    let mut left = machines.clone();
    if let Some(filter) = &placed.baseline.filter {
        left.retain(&filter.accepts);
    }
    let elsewhere = || format!("leave `{}` out with flavorguard.dev/allowed-flavors", candidate.name());
    if let Some(own) = placed.selectable_machines.as_ref().filter(|_| !machines.has_unlisted()) {
        if !left.intersects(own) {
            let families = listed(left.families(catalog).map(|family| &family.name), "and");
            let help = format!("select by the labels that the queue's flavors have, or {}", elsewhere());
            return Some((format!("their selectors match none of the flavor's machines ({families})"), help));
        }
        left.retain(own);
    }
    let quota_shortfall = too_large(placed, candidate, &left, catalog)?;
    Some((quota_shortfall, format!("request less for each pod, or {}", elsewhere())))
}

/// The most cpu, memory and GPUs that a pod can get. None is not known.
type Room = [Option<Quantity>; 3];

/// How the pod exceeds every machine in `machines`, if it does.
fn too_large(
    placed: &PodSetPlacement<'_>,
    candidate: &Candidate<'_>,
    machines: &Machines,
    catalog: &Catalog,
) -> Option<String> {
    const RESOURCES: [&str; 3] = ["cpu", "memory", GPU];
    let asked = RESOURCES.map(|resource| placed.pod_set.requests.get(resource).copied().unwrap_or_default());
    let holds = |room: &Room| room.iter().zip(asked).all(|(room, asked)| room.is_none_or(|room| asked <= room));
    let mut rooms: Vec<Room> = Vec::new();
    if let (MachineSource::Nodes, Some(flavor)) = (candidate.machines.source, candidate.flavor) {
        let is_left = |name: &crate::k8s::Name| catalog.machine(name).is_none_or(|machine| machines.contains(machine));
        let classes = flavor.nodes.iter().filter(|class| class.instance_type.as_ref().is_none_or(is_left));
        rooms.extend(classes.map(|class| [class.cpu, class.memory, None]));
    } else if !machines.has_unlisted() {
        for room in machines.iter(catalog).filter_map(room) {
            if holds(&room) {
                return None;
            }
            rooms.push(room);
        }
    }
    if rooms.is_empty() || rooms.iter().any(holds) {
        return None;
    }
    let largest =
        |index: usize| rooms.iter().map(|room| room[index].unwrap_or(Quantity::MAX)).max().unwrap_or_default();
    Some(match (0..RESOURCES.len()).find(|index| asked[*index] > largest(*index)) {
        Some(index) => format!(
            "one pod needs {} {}, and its largest machine has at most {} for pods",
            asked[index],
            RESOURCES[index],
            largest(index)
        ),
        None => format!("none of its machines has {} cpu and {} memory for one pod", asked[0], asked[1]),
    })
}

/// None for the unlisted sizes of a family that has listed ones: those stand for it.
fn room(machine: Machine<'_>) -> Option<Room> {
    // The least that any cloud's kubelet keeps for itself.
    const RESERVED: (Quantity, Quantity) = (Quantity::from_milli(60), Quantity::from_mib(355));
    let Some(size) = machine.size else {
        return (machine.family.types.is_empty() || machine.family.cloud == Cloud::Own).then_some([None; 3]);
    };
    Some([
        size.vcpus.map(|vcpus| Quantity::from_units(vcpus.into()) - RESERVED.0),
        size.memory_mib.map(|mib| Quantity::from_mib(mib) - RESERVED.1),
        // A machine with none may have them attached; `impossible-flavor` knows which.
        size.gpus.filter(|gpus| *gpus > 0).map(|gpus| Quantity::from_units(gpus.into())),
    ])
}
