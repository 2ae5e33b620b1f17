//! The ResourceFlavors and the ClusterQueue that give a plan's nodes as quota.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use super::packing::{NodeResource, ResourceVector};
use super::supply::NodeCandidate;
use super::{Error, Proposal};
use crate::catalog::{Arch, Baseline, Catalog, Clouds, GpuVendor, Machine, TYPE_LABEL};
use crate::input::Notices;
use crate::k8s::is_label_value;
use crate::kueue::MAX_FLAVORS;
use crate::text::listed;

/// A ClusterQueue with one resource group, and its flavors.
pub struct PlannedQueue<'a> {
    pub name: &'a str,
    pub baseline: Option<Baseline>,
    /// The node label that tells the flavors apart.
    pub label: &'static str,
    /// The flavors, in the order that Kueue is to try them.
    pub flavors: Vec<PlannedFlavor<'a>>,
}

/// The plan's nodes of one family, or of one type where nodes have no family label.
pub struct PlannedFlavor<'a> {
    pub name: String,
    pub label_value: &'a str,
    pub nodes: u64,
    largest_node: &'a NodeCandidate<'a>,
    /// What all of the flavor's nodes together have left for workloads.
    room: ResourceVector,
    gpu: Option<GpuVendor>,
    /// Whether the plan puts pods without a GPU here. A queue's baseline applies to such pods only.
    has_cpu_only_pods: bool,
}

impl<'a> PlannedQueue<'a> {
    pub fn new(name: &'a str, proposal: &'a Proposal, notices: &mut Notices) -> Result<Self, Error> {
        let family_label = family_label(proposal);
        let by_family = family_label.is_some();
        let mut flavors = flavors(name, proposal, by_family)?;
        if let Some(baseline) = &proposal.baseline {
            refuse_flavors_below(baseline, &flavors)?;
        }
        let baseline = match proposal.baseline.clone() {
            Some(baseline) if baseline.asks_for_speed() => Some(baseline),
            only_features => {
                let features = only_features.as_ref().map(|baseline| baseline.features).unwrap_or_default();
                let implied = implied_baseline(&flavors, proposal.demands.snapshot.catalog(), notices);
                implied.map(|speed| Baseline { features, ..speed }).or(only_features)
            }
        };
        sort_for_kueue(&mut flavors, baseline.as_ref().is_some_and(Baseline::asks_for_speed), by_family);
        if !by_family {
            note_small_nodes(&flavors, proposal, notices);
        }
        let unlisted = flavors.iter().filter(|flavor| !flavor.is_in_catalog());
        let unlisted: Vec<&str> = unlisted.map(|flavor| flavor.label_value).collect();
        if !unlisted.is_empty() {
            let types = listed(unlisted, "or");
            notices.note(format_args!(
                "the catalog does not list {types}; check that your nodes have that name in their {TYPE_LABEL} label"
            ));
        }
        Ok(Self { name, baseline, label: family_label.unwrap_or(TYPE_LABEL), flavors })
    }

    /// Returns cpu, memory, and the GPU resource of each vendor in the plan.
    pub fn covered_resources(&self) -> Vec<&'static str> {
        let vendors: BTreeSet<GpuVendor> = self.flavors.iter().filter_map(|flavor| flavor.gpu).collect();
        ["cpu", "memory"].into_iter().chain(vendors.into_iter().map(GpuVendor::resource)).collect()
    }

    /// Returns the architecture to label `flavor` with. No flavor gets one unless all can, because Kueue honours a
    /// job's selector only if every flavor of a group has the same label keys.
    pub fn arch_label(&self, flavor: &PlannedFlavor) -> Option<Arch> {
        let arch = |flavor: &PlannedFlavor| flavor.largest_node.machine?.family.arch;
        if self.flavors.iter().all(|other| arch(other).is_some()) { arch(flavor) } else { None }
    }
}

impl PlannedFlavor<'_> {
    pub fn is_in_catalog(&self) -> bool {
        self.largest_node.machine.is_some()
    }

    /// Returns the nominal quota for one of the queue's covered resources, as a Kubernetes quantity.
    pub fn quota(&self, resource: &str) -> String {
        let resource = match resource {
            "cpu" => NodeResource::Cpu,
            "memory" => NodeResource::Memory,
            gpu if self.gpu.map(GpuVendor::resource) == Some(gpu) => NodeResource::Gpu,
            _ => return "0".to_owned(),
        };
        resource.quantity(self.room[resource])
    }
}

/// Returns the platform's label for a machine family, if every node of the plan would carry that label.
fn family_label(proposal: &Proposal) -> Option<&'static str> {
    let platform = proposal.demands.snapshot.platform()?;
    let is_on_platform = |machine: Machine| platform.cloud() == Some(machine.family.cloud);
    let all_are_labelled = proposal.pools().iter().all(|pool| pool.node.machine.is_some_and(is_on_platform));
    if all_are_labelled { platform.family_label() } else { None }
}

/// Groups the plan's nodes into one flavor for each family, or for each type.
fn flavors<'a>(queue: &str, proposal: &'a Proposal, by_family: bool) -> Result<Vec<PlannedFlavor<'a>>, Error> {
    // This is the vendor of the GPUs on a node that the catalog does not know.
    let assumed_gpu = proposal.demands.pods.iter().find_map(|pods| pods.constraints.gpu).unwrap_or(GpuVendor::Nvidia);
    let mut flavors: BTreeMap<String, PlannedFlavor> = BTreeMap::new();
    for group in &proposal.plan.groups {
        let node = &proposal.candidates[group.node_type];
        let label_value = match node.machine {
            Some(machine) if by_family => machine.family.name.as_str(),
            _ => node.name.as_str(),
        };
        let name = format!("{queue}-{}", label_value.to_lowercase().replace(['_', '.'], "-"));
        let flavor = flavors.entry(name.clone()).or_insert(PlannedFlavor {
            name,
            label_value,
            nodes: 0,
            largest_node: node,
            room: ResourceVector::default(),
            gpu: None,
            has_cpu_only_pods: false,
        });
        let name_is_taken = flavor.label_value != label_value;
        if label_value.is_empty() || !is_label_value(label_value) || name_is_taken {
            return Err(Error::UnusableNodeName { node: label_value.to_owned() });
        }
        let room = node.breakdown.room();
        flavor.largest_node = std::cmp::max_by_key(flavor.largest_node, node, |node| node.breakdown.size);
        flavor.nodes += group.count;
        flavor.room = flavor.room + room.times(group.count);
        if flavor.gpu.is_none() && room[NodeResource::Gpu] > 0 {
            flavor.gpu = Some(node.gpu.unwrap_or(assumed_gpu));
        }
        flavor.has_cpu_only_pods |=
            group.pods.iter().any(|&(set, _)| proposal.sets[set].request[NodeResource::Gpu] == 0);
    }
    if flavors.len() > MAX_FLAVORS {
        return Err(Error::TooManyFlavors(flavors.len()));
    }
    Ok(flavors.into_values().collect())
}

/// Fails if the webhook would refuse the queue for having a flavor without GPUs below its baseline.
fn refuse_flavors_below(baseline: &Baseline, flavors: &[PlannedFlavor]) -> Result<(), Error> {
    for flavor in flavors.iter().filter(|flavor| flavor.gpu.is_none()) {
        let node = flavor.largest_node;
        if let Some(shortfall) = node.machine.and_then(|machine| baseline.shortfall(machine)) {
            return Err(Error::FlavorBelowBaseline { node: node.name.clone(), shortfall });
        }
    }
    Ok(())
}

/// Puts the flavors in the order that Kueue should try them. In order of precedence:
///
/// 1. GPU flavors go last, so that jobs without a GPU reach them last.
/// 2. If the queue has no baseline, the slowest goes first, so that no fallback is slower than the first flavor.
/// 3. Single types go largest first, where any pod fits, because Kueue looks at quota and not at the size of a node.
/// 4. The cheapest vCPU goes first. This is what orders families, which come in every size.
fn sort_for_kueue(flavors: &mut [PlannedFlavor], has_baseline: bool, by_family: bool) {
    let rank = |flavor: &PlannedFlavor| {
        let node = flavor.largest_node;
        let score = if has_baseline { None } else { node.machine.and_then(|machine| machine.family.score) };
        let size = if by_family { ResourceVector::default() } else { node.breakdown.size };
        let price_per_cpu = node.price / node.breakdown.size[NodeResource::Cpu].max(1) as f64;
        (flavor.gpu.is_some(), score.unwrap_or(f64::MAX), Reverse(size), price_per_cpu)
    };
    flavors.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
}

/// Points out the flavors whose quota holds a pod that none of their nodes holds. Kueue would admit such a pod there.
fn note_small_nodes(flavors: &[PlannedFlavor], proposal: &Proposal, notices: &mut Notices) {
    let may_strand_a_pod = |flavor: &&PlannedFlavor| {
        let node_room = flavor.largest_node.breakdown.room();
        proposal.sets.iter().any(|set| flavor.room.holds(set.request) && !node_room.holds(set.request))
    };
    let small: Vec<&str> = flavors.iter().filter(may_strand_a_pod).map(|flavor| flavor.label_value).collect();
    if !small.is_empty() {
        let types = listed(small, "or");
        let fix =
            "to avoid that, add --platform to get one flavor for each family, or leave out small types with --vcpus";
        notices.note(format_args!(
            "some pods are too large for one node of {types}, but Kueue may still admit them to its flavor; {fix}"
        ));
    }
}

/// Returns a baseline that keeps jobs at the speed of the plan's machines and accepts all of those machines. It names
/// the slowest family, and then each family that the names so far do not accept.
fn implied_baseline(flavors: &[PlannedFlavor], catalog: &Catalog, notices: &mut Notices) -> Option<Baseline> {
    let mut machines: Vec<(Machine, f64)> = Vec::new();
    for flavor in flavors.iter().filter(|flavor| flavor.has_cpu_only_pods || flavor.gpu.is_none()) {
        let NodeCandidate { name, machine, .. } = flavor.largest_node;
        let Some(scored) = machine.and_then(|machine| Some((machine, machine.family.score?))) else {
            notices.note(format_args!(
                "the queue gets no baseline, because {name} has no CPU score; a MachineFamily can give it one"
            ));
            return None;
        };
        machines.push(scored);
    }
    machines.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut names = Vec::new();
    let mut baseline: Option<Baseline> = None;
    for (machine, _) in machines {
        if baseline.as_ref().is_none_or(|baseline| baseline.shortfall(machine).is_some()) {
            names.push(catalog.unique_name(machine.family));
            baseline = Some(Baseline::parse(&names.join(","), None, catalog, Clouds::default()).ok()?);
        }
    }
    baseline
}
