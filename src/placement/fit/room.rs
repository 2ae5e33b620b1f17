//! How much of each resource that a pod requests there is on a Node, or on a machine of the catalog.

use crate::catalog::allocatable::{Hardware, Reservations};
use crate::catalog::{Cloud, Device, GpuVendor, Machine, Platform, TypeGpu};
use crate::k8s::{Name, Quantity};
use crate::snapshot::{NodeClass, Snapshot};
use crate::workload::Amounts;

use super::Obstacle;

/// What one machine has for pods, in the order of a pod's requests. An amount that is not known is [`Quantity::MAX`].
pub type Room = Vec<Quantity>;

/// How to size a machine of the catalog.
#[derive(Clone, Copy)]
pub enum Sizing {
    /// By what this platform usually leaves for pods, as the planner does. An admin can make the kubelet keep less.
    Usual(Option<Platform>),
    /// By the most that any cloud leaves for pods. A pod that is too large for this can never run there.
    Utmost,
}

/// The room on a machine of the catalog.
pub fn of_machine(requests: &Amounts, machine: Machine<'_>, sizing: Sizing) -> Room {
    requests.keys().map(|resource| catalog_amount(resource, machine, sizing).unwrap_or(Quantity::MAX)).collect()
}

/// What is left of `room` once `taken` is gone. An amount that is not known stays so.
pub fn less(room: &Room, taken: &Room) -> Room {
    let left = |(room, taken): (&Quantity, &Quantity)| match *room == Quantity::MAX {
        true => *room,
        false => (*room - *taken).max(Quantity::ZERO),
    };
    room.iter().zip(taken).map(left).collect()
}

/// Whether the catalog lists other machines that are a better guide to this one's room: other sizes of its family, or
/// any machines at all if it is only a CPU design.
pub fn is_unlisted_size(machine: Machine<'_>) -> bool {
    let family = machine.family;
    family.is_microarchitecture() || (machine.size.is_none() && !family.types.is_empty() && family.cloud != Cloud::Own)
}

fn catalog_amount(resource: &str, machine: Machine<'_>, sizing: Sizing) -> Option<Quantity> {
    // The least that any cloud's kubelet keeps for itself.
    const RESERVED_CPU: Quantity = Quantity::from_milli(60);
    const RESERVED_MEMORY: Quantity = Quantity::from_mib(355);
    let is_impossible = |device: Device| !device.is_possible_on(machine.family);
    let usual = || {
        let (Sizing::Usual(platform), hardware) = (sizing, Hardware::of(machine)?) else { return None };
        let reserved = Reservations::usual(machine.family.cloud, platform).reserved(hardware, None);
        let (milli, bytes) = hardware.allocatable(reserved);
        Some((Quantity::from_milli(milli.try_into().ok()?), Quantity::from_mib((bytes >> 20).try_into().ok()?)))
    };
    match resource {
        "cpu" => usual().unzip().0.or(Some(Quantity::from_units(machine.size?.vcpus?.into()) - RESERVED_CPU)),
        "memory" => usual().unzip().1.or(Some(Quantity::from_mib(machine.size?.memory_mib?) - RESERVED_MEMORY)),
        _ if Device::of_resource(resource).is_some_and(is_impossible) => Some(Quantity::ZERO),
        _ => {
            let (vendor, size) = (GpuVendor::of_resource(resource)?, machine.size?);
            match TypeGpu::of_type(&size.name) {
                Some(gpu) if gpu.model.vendor != vendor => Some(Quantity::ZERO),
                _ => Some(Quantity::from_units(size.built_in_gpus()?.into())),
            }
        }
    }
}

/// The room on the Nodes of a class. Where they do not say, the catalog does. A Node in a file may not say, and nor
/// does a new Node list its GPUs until the device plugin has started.
///
/// A Node lacks any other device only if another Node lists it. A resource that no Node lists may be
/// provided in some other way, such as through a device claim.
pub fn of_class(requests: &Amounts, class: &NodeClass, cluster: &Snapshot) -> Room {
    let amount = |resource: &Name| {
        let listed = match resource.as_str() {
            "cpu" => class.cpu,
            "memory" => class.memory,
            _ => class.other_resources.get(resource).copied(),
        };
        let is_absent = || class.cpu.is_some() && resource != "ephemeral-storage" && cluster.any_node_lists(resource);
        listed
            .or_else(|| catalog_amount(resource, class.machine(cluster.catalog())?, Sizing::Usual(cluster.platform())))
            .or_else(|| is_absent().then_some(Quantity::ZERO))
    };
    requests.keys().map(|resource| amount(resource).unwrap_or(Quantity::MAX)).collect()
}

/// How many pods with these requests fit in `room`.
pub fn pods_held(requests: &Amounts, room: &Room) -> u32 {
    let held = requests.iter().zip(room).map(|((_, need), room)| match room >= need {
        true if *room == Quantity::MAX => u32::MAX,
        true => u32::try_from(room.milli() / need.milli().max(1)).unwrap_or(u32::MAX).max(1),
        false => 0,
    });
    held.min().unwrap_or(u32::MAX)
}

/// For each resource, the most and the least room among the machines that were too small for a pod.
#[derive(Default)]
pub struct TooSmall {
    ranges: Vec<(Quantity, Quantity)>,
    /// Whether DaemonSets took any of that room.
    pub has_daemons: bool,
}

impl TooSmall {
    /// Notes a machine that has `room` left once its DaemonSets have `taken` theirs.
    pub fn add(&mut self, room: &Room, taken: &Room) {
        self.has_daemons |= taken.iter().any(|amount| amount.is_positive());
        if self.ranges.is_empty() {
            self.ranges = room.iter().map(|amount| (*amount, *amount)).collect();
        }
        for ((most, least), amount) in self.ranges.iter_mut().zip(room) {
            (*most, *least) = ((*most).max(*amount), (*least).min(*amount));
        }
    }

    /// None if no machine was too small.
    pub fn obstacle(&self, requests: &Amounts) -> Option<Obstacle> {
        let rooms = || requests.iter().zip(&self.ranges);
        if let Some(((resource, need), (most, _))) = rooms().find(|((_, need), (most, _))| *need > most) {
            return Some(Obstacle::TooLarge { resource: resource.clone(), need: *need, most: *most });
        }
        let short = rooms().filter(|((_, need), (_, least))| *need > least).map(|((resource, _), _)| resource.clone());
        (!self.ranges.is_empty()).then(|| Obstacle::NoShape(short.collect()))
    }
}
