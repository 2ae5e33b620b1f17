//! Whether any machine can take a pod set's pods. Kueue counts quota and not nodes, so it does not ask this.

use super::{Candidate, PodSetPlacement};
use crate::catalog::{Catalog, Cloud, GpuVendor, Machine, MachineFilter, Machines, pins_machine};
use crate::k8s::{Name, Operator, Quantity, Term};
use crate::snapshot::MachineSource;
use crate::text::listed;

/// Why a pod set can run on no machine anywhere, whatever its queue's flavors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadEnd {
    /// All of the user's node selector terms are empty, and an empty term matches no node.
    EmptyTerm,
    /// No machine meets all of the baselines at once.
    ConflictingBaselines,
    /// The pods' own selectors allow only machines below the baseline, or contradict each other.
    SelectsOnlyBelow,
    /// The pods' own selectors allow only machines that are not known to meet the baseline.
    SelectsOnlyUnknown,
}

impl DeadEnd {
    /// Whether it holds even if an admin declares more machines.
    pub fn is_certain(self) -> bool {
        self != Self::SelectsOnlyUnknown
    }
}

/// Why none of a flavor's acceptable machines can take a pod.
#[derive(Clone, Debug)]
pub enum Misfit {
    /// The pods' own selectors match none of these machines, which are the flavor's acceptable ones.
    Selectors(Machines),
    /// One pod needs more of `resource` than the largest machine has for pods.
    TooLarge { resource: &'static str, need: Quantity, most: Quantity },
    /// One machine has enough cpu and another enough memory, but none has both.
    NoShape { cpu: Quantity, memory: Quantity },
    /// A node needs a flavor from each resource group, and the other groups have none of this flavor's machines.
    NotInOtherGroups,
}

const RESOURCES: [&str; 3] = ["cpu", "memory", GpuVendor::Nvidia.resource()];

/// The most of each of [`RESOURCES`] that one pod can get on a machine. None stands for an amount that is not known.
type Room = [Option<Quantity>; 3];

impl PodSetPlacement<'_> {
    /// Whether the user's terms are all empty. Such terms select no node, and nothing can be added to them.
    pub(super) fn selects_no_node(&self) -> bool {
        !self.own_terms.is_empty() && self.own_terms.iter().all(Term::is_empty)
    }

    pub(super) fn dead_end(&self, catalog: &Catalog) -> Option<DeadEnd> {
        if self.selects_no_node() {
            return Some(DeadEnd::EmptyTerm);
        }
        let baseline = self.baseline.filter.as_ref()?;
        if baseline.accepts.is_empty() {
            return Some(DeadEnd::ConflictingBaselines);
        }
        let selected = self.selectable_machines.as_ref()?;
        if selected.is_subset(&baseline.below) {
            return Some(DeadEnd::SelectsOnlyBelow);
        }
        // A flavor's `instance-families` can declare any node acceptable, whatever the node's labels say.
        if selected.intersects(&baseline.accepts) || self.candidates().any(Candidate::is_declared_acceptable) {
            return None;
        }
        // A broad selector, such as an architecture, always leaves room for machines of which the catalog knows
        // nothing. We count those machines only if the pod names a family or a type.
        let names_a_machine = self
            .own_requirements()
            .any(|requirement| requirement.operator == Operator::In && pins_machine(&requirement.key));
        let is_below = !names_a_machine && all_known_are_below(selected, baseline, catalog);
        Some(if is_below { DeadEnd::SelectsOnlyBelow } else { DeadEnd::SelectsOnlyUnknown })
    }

    /// Whether every machine that the flavor could ever have is below the baseline, and not only today's Nodes.
    pub fn is_certainly_below(&self, candidate: &Candidate<'_>) -> bool {
        self.baseline.filter.as_ref().is_some_and(|baseline| candidate.machines.certainly_below(baseline))
    }

    /// The machines of a mixed flavor that the pods' own selectors leave, if all of those are below the baseline.
    pub(super) fn selected_below_baseline(&self, candidate: &Candidate<'_>) -> Option<Machines> {
        let left = self.selectable_machines.as_ref()?.and(candidate.machines.upper_bound.as_ref()?);
        (!left.is_empty() && left.is_subset(&self.baseline.filter.as_ref()?.below)).then_some(left)
    }

    /// The flavor's machines that meet the baseline. None if its machines are not known.
    fn acceptable_machines(&self, candidate: &Candidate<'_>) -> Option<Machines> {
        let known = candidate.machines.known.as_ref()?;
        Some(self.baseline.filter.as_ref().map_or_else(|| known.clone(), |baseline| known.and(&baseline.accepts)))
    }

    /// The flavor's machines that meet the baseline and the pods' own selectors. None if its machines are not known.
    pub fn usable_machines(&self, candidate: &Candidate<'_>) -> Option<Machines> {
        let mut usable = self.acceptable_machines(candidate)?;
        if let Some(selected) = &self.selectable_machines {
            usable.retain(selected);
        }
        Some(usable)
    }

    /// Why no acceptable machine of the flavor can take a pod, if that is known to be so.
    pub(super) fn misfit(&self, candidate: &Candidate<'_>, catalog: &Catalog) -> Option<Misfit> {
        let mut machines = self.acceptable_machines(candidate)?;
        // A machine that the catalog lacks might match any selector.
        let all_are_listed = candidate.machines.known.as_ref().is_some_and(|known| !known.has_unlisted());
        if let Some(selected) = self.selectable_machines.as_ref().filter(|_| all_are_listed) {
            if !machines.intersects(selected) {
                return Some(Misfit::Selectors(machines));
            }
            machines.retain(selected);
        }
        self.too_large(candidate, &machines, catalog)
    }

    /// How one pod exceeds every one of `machines`, if it does.
    fn too_large(&self, candidate: &Candidate<'_>, machines: &Machines, catalog: &Catalog) -> Option<Misfit> {
        let needs = RESOURCES.map(|resource| self.pod_set.requests.get(resource).copied().unwrap_or_default());
        let holds = |room: &Room| room.iter().zip(needs).all(|(room, need)| room.is_none_or(|room| need <= room));
        let mut rooms: Vec<Room> = Vec::new();
        if let (MachineSource::Nodes, Some(flavor)) = (candidate.machines.source, candidate.flavor) {
            let is_left = |name: &Name| catalog.machine(name).is_none_or(|machine| machines.contains(machine));
            let classes = flavor.nodes.iter().filter(|class| class.instance_type.as_ref().is_none_or(is_left));
            rooms.extend(classes.map(|class| [class.cpu, class.memory, None]));
        } else if !machines.has_unlisted() {
            for room in machines.iter(catalog).filter_map(room) {
                // A flavor may have hundreds of types, and the first one is usually large enough.
                if holds(&room) {
                    return None;
                }
                rooms.push(room);
            }
        }
        if rooms.is_empty() || rooms.iter().any(holds) {
            return None;
        }
        let exceeded = RESOURCES.into_iter().enumerate().find_map(|(index, resource)| {
            let most = rooms.iter().map(|room| room[index].unwrap_or(Quantity::MAX)).max()?;
            (needs[index] > most).then_some(Misfit::TooLarge { resource, need: needs[index], most })
        });
        let [cpu, memory, _] = needs;
        Some(exceeded.unwrap_or(Misfit::NoShape { cpu, memory }))
    }
}

impl Misfit {
    /// The misfit in words, as a clause about "the flavor" or "its" machines and "their" selectors.
    pub fn describe(&self, catalog: &Catalog) -> String {
        match self {
            Self::Selectors(machines) => {
                let families = listed(machines.families(catalog).map(|family| &family.name), "and");
                format!("their selectors match none of the flavor's machines ({families})")
            }
            Self::TooLarge { resource, need, most } => {
                format!("one pod needs {need} {resource}, and its largest machine has at most {most} for pods")
            }
            Self::NoShape { cpu, memory } => {
                format!("none of its machines has {cpu} cpu and {memory} memory for one pod")
            }
            Self::NotInOtherGroups => {
                "none of its acceptable machines also belongs to a flavor of the other resource groups".to_owned()
            }
        }
    }
}

/// Whether `selected` has machines below the baseline, and no others among those whose architecture is known.
fn all_known_are_below(selected: &Machines, baseline: &MachineFilter, catalog: &Catalog) -> bool {
    let mut known = selected.iter(catalog).filter(|machine| machine.family.arch.is_some());
    selected.intersects(&baseline.below) && known.all(|machine| baseline.below.contains(machine))
}

/// The room on a machine of the catalog. The unlisted sizes of a family get None if the family has listed sizes, which
/// stand for it.
///
/// This deliberately overstates the room, so that no pod is called too large that might fit. The planner, which must
/// not overfill a node, has an estimate of its own.
fn room(machine: Machine<'_>) -> Option<Room> {
    // The least that any cloud's kubelet keeps for itself.
    const RESERVED_CPU: Quantity = Quantity::from_milli(60);
    const RESERVED_MEMORY: Quantity = Quantity::from_mib(355);
    let Some(size) = machine.size else {
        return (machine.family.types.is_empty() || machine.family.cloud == Cloud::Own).then_some([None; 3]);
    };
    Some([
        size.vcpus.map(|vcpus| Quantity::from_units(vcpus.into()) - RESERVED_CPU),
        size.memory_mib.map(|mib| Quantity::from_mib(mib) - RESERVED_MEMORY),
        // GPUs may be attached to a machine type that has none of its own. `impossible-flavor` knows where they cannot.
        size.built_in_gpus().map(|gpus| Quantity::from_units(gpus.into())),
    ])
}
