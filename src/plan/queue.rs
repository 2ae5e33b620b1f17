//! A plan as ResourceFlavors and a ClusterQueue.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::bail;

use super::demand::Demands;
use super::supply::NodeCandidate;
use crate::catalog::{
    ARCH_LABEL, Baseline, Catalog, Clouds, DEFAULT_TOLERANCE, GpuVendor, Machine, Platform, TYPE_LABEL,
};
use crate::cli::columns::{counted, dollars};
use crate::cli::output::say;
use crate::cli::plan::{Pool, Proposal};
use crate::k8s::annotation::{CPU_BASELINE, CPU_TOLERANCE, IGNORE};
use crate::k8s::is_label_value;
use crate::plan::packing::{NodeResource, ResourceVector};
use crate::text::listed;

/// Kueue's limit for one resource group.
const MAX_FLAVORS: usize = 64;

/// A name that leaves room for a type's after it.
pub fn queue_name(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty()
        && is_label_value(text)
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid.then(|| text.to_owned()).ok_or("use up to 63 lower-case letters, digits and inner dashes")
}

pub struct PlannedQueue<'a> {
    name: &'a str,
    baseline: Option<Baseline>,
    /// The node label that tells the flavors apart.
    label: &'static str,
    /// In the order that Kueue is to try them.
    flavors: Vec<PlannedFlavor<'a>>,
}

/// The plan's nodes of one family, or of one type where nodes have no family label.
struct PlannedFlavor<'a> {
    name: String,
    label_value: &'a str,
    /// The largest of its types.
    node: &'a NodeCandidate<'a>,
    nodes: u64,
    room: ResourceVector,
    gpu: Option<GpuVendor>,
    /// Whether the plan puts pods without a GPU here, which are those that a queue's baseline binds.
    has_plain_pods: bool,
}

impl<'a> PlannedQueue<'a> {
    pub fn new(
        name: &'a str,
        proposal: &'a Proposal,
        baseline: Option<Baseline>,
        demands: &Demands,
    ) -> anyhow::Result<Self> {
        let platform = demands.snapshot.platform();
        let is_labelled = |pool: &Pool| {
            pool.node.machine.is_some_and(|machine| platform.and_then(Platform::cloud) == Some(machine.family.cloud))
        };
        let family_label =
            platform.and_then(Platform::family_label).filter(|_| proposal.pools().iter().all(is_labelled));
        let usual_gpu = demands.pods.iter().find_map(|pods| pods.constraints.gpu).unwrap_or(GpuVendor::Nvidia);
        let mut flavors = flavors(name, proposal, family_label.is_some(), usual_gpu)?;
        for PlannedFlavor { node, .. } in flavors.iter().filter(|flavor| flavor.gpu.is_none()) {
            if let Some(shortfall) =
                baseline.as_ref().zip(node.machine).and_then(|(baseline, machine)| baseline.shortfall(machine))
            {
                bail!("the queue would be refused, since {} {shortfall}; change the baseline or the nodes", node.name);
            }
        }
        let baseline = baseline.or_else(|| slowest(&flavors, demands.snapshot.catalog()));

        // Jobs without a GPU must meet the GPU flavors last. With no baseline to vouch for the later flavors, none may
        // be slower than the first. Kueue looks at quota and not at the size of a node, so single types go largest
        // first, where any pod fits; families, which come in every size, go cheapest first.
        let rank = |PlannedFlavor { node, gpu, .. }: &PlannedFlavor| {
            let score = node.machine.and_then(|machine| machine.family.score).filter(|_| baseline.is_none());
            let size = if family_label.is_some() { ResourceVector::default() } else { node.breakdown.size };
            let price_per_cpu = node.price / node.breakdown.size[NodeResource::Cpu].max(1) as f64;
            (gpu.is_some(), score.unwrap_or(f64::MAX), Reverse(size), price_per_cpu)
        };
        flavors.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
        if family_label.is_none() {
            note_small_nodes(&flavors, proposal);
        }
        let unlisted = flavors.iter().filter(|flavor| flavor.node.machine.is_none());
        let unlisted: Vec<&str> = unlisted.map(|flavor| flavor.label_value).collect();
        if !unlisted.is_empty() {
            let types = listed(unlisted, "or");
            say(
                "note",
                format_args!("the catalog does not list {types}; check that {TYPE_LABEL} says so on the nodes"),
            );
        }
        Ok(Self { name, baseline, label: family_label.unwrap_or(TYPE_LABEL), flavors })
    }

    pub fn write(&self, out: &mut dyn Write, proposal: &Proposal) -> io::Result<()> {
        let (nodes, cost) = (counted(proposal.plan.nodes(), "node"), dollars(proposal.plan.cost));
        writeln!(
            out,
            "# Quota for {nodes} at {cost} an hour, from `flavorguard plan --strategy {}`.",
            proposal.strategy.name()
        )?;
        writeln!(out, "# Prices are {}.", proposal.prices())?;
        let arch = |flavor: &PlannedFlavor| flavor.node.machine?.family.arch;
        // Kueue needs the same label keys on every flavor of a group to honour a job's selector.
        let with_arch = self.flavors.iter().all(|flavor| arch(flavor).is_some());
        for flavor in &self.flavors {
            write_head(out, "ResourceFlavor", &flavor.name)?;
            if flavor.node.machine.is_none() {
                writeln!(out, "  annotations:\n    {IGNORE}: \"impossible-flavor: a type of our own, from --nodes\"")?;
            }
            writeln!(out, "spec:\n  nodeLabels:\n    {}: \"{}\"", self.label, flavor.label_value)?;
            arch(flavor).filter(|_| with_arch).map_or(Ok(()), |arch| writeln!(out, "    {ARCH_LABEL}: {arch}"))?;
        }

        write_head(out, "ClusterQueue", self.name)?;
        if let Some(baseline) = &self.baseline {
            let names: Vec<&str> = baseline.any_of.iter().map(|reference| reference.name.as_str()).collect();
            writeln!(out, "  annotations:\n    {CPU_BASELINE}: \"{}\"", names.join(","))?;
            if baseline.tolerance != DEFAULT_TOLERANCE {
                writeln!(out, "    {CPU_TOLERANCE}: \"{}%\"", baseline.tolerance)?;
            }
        }
        let owners: BTreeSet<GpuVendor> = self.flavors.iter().filter_map(|flavor| flavor.gpu).collect();
        let covered: Vec<&str> =
            ["cpu", "memory"].into_iter().chain(owners.iter().map(|vendor| vendor.resource())).collect();
        writeln!(out, "spec:\n  namespaceSelector: {{}}\n  resourceGroups:")?;
        writeln!(out, "    - coveredResources: [{}]\n      flavors:", covered.join(", "))?;
        for PlannedFlavor { name, nodes, room, gpu, .. } in &self.flavors {
            writeln!(out, "        - name: \"{name}\" # {}\n          resources:", counted(*nodes, "node"))?;
            let gpus =
                owners.iter().map(|vendor| if *gpu == Some(*vendor) { room[NodeResource::Gpu] } else { 0 }.to_string());
            let quotas = [NodeResource::Cpu, NodeResource::Memory].map(|resource| resource.quantity(room[resource]));
            for (resource, quota) in covered.iter().zip(quotas.into_iter().chain(gpus)) {
                writeln!(out, "            - {{name: {resource}, nominalQuota: \"{quota}\"}}")?;
            }
        }
        Ok(())
    }
}

fn flavors<'a>(
    queue: &str,
    proposal: &'a Proposal,
    by_family: bool,
    usual_gpu: GpuVendor,
) -> anyhow::Result<Vec<PlannedFlavor<'a>>> {
    let mut flavors: BTreeMap<String, PlannedFlavor> = BTreeMap::new();
    for group in &proposal.plan.groups {
        let node = &proposal.candidates[group.node_type];
        let label_value = node.machine.filter(|_| by_family).map_or(node.name.as_str(), |machine| &machine.family.name);
        let name = format!("{queue}-{}", label_value.to_lowercase().replace(['_', '.'], "-"));
        let empty = PlannedFlavor {
            name: name.clone(),
            label_value,
            node,
            nodes: 0,
            room: ResourceVector::default(),
            gpu: None,
            has_plain_pods: false,
        };
        let flavor = flavors.entry(name).or_insert(empty);
        if label_value.is_empty() || !is_label_value(label_value) || flavor.label_value != label_value {
            bail!("`{label_value}` cannot name a flavor of its own; call each node what its {TYPE_LABEL} label says");
        }
        let room = node.breakdown.room();
        flavor.node = std::cmp::max_by_key(flavor.node, node, |node| node.breakdown.size);
        flavor.nodes += group.count;
        flavor.room = flavor.room + room.times(group.count);
        flavor.gpu = flavor.gpu.or((room[NodeResource::Gpu] > 0).then(|| node.gpu.unwrap_or(usual_gpu)));
        flavor.has_plain_pods |= group.pods.iter().any(|&(set, _)| proposal.sets[set].request[NodeResource::Gpu] == 0);
    }
    if flavors.len() > MAX_FLAVORS {
        let count = flavors.len();
        bail!(
            "the plan needs {count} flavors, and a ClusterQueue takes {MAX_FLAVORS}; narrow it with --family or --vcpus"
        );
    }
    Ok(flavors.into_values().collect())
}

/// Kueue admits a pod to a flavor whose quota holds it, even where no one node does.
fn note_small_nodes(flavors: &[PlannedFlavor], proposal: &Proposal) {
    let is_trap = |flavor: &&PlannedFlavor| {
        proposal
            .sets
            .iter()
            .any(|set| flavor.room.holds(set.request) && !flavor.node.breakdown.room().holds(set.request))
    };
    let small: Vec<&str> = flavors.iter().filter(is_trap).map(|flavor| flavor.label_value).collect();
    if !small.is_empty() {
        let (types, fix) =
            (listed(small, "or"), "--platform gives a flavor for each family instead, and --vcpus drops small types");
        say("note", format_args!("Kueue may admit pods to {types} that are too large for one such node; {fix}"));
    }
}

fn write_head(out: &mut dyn Write, kind: &str, name: &str) -> io::Result<()> {
    writeln!(out, "---\napiVersion: kueue.x-k8s.io/v1beta2\nkind: {kind}\nmetadata:\n  name: \"{name}\"")
}

/// A baseline that keeps jobs at the class of these machines and shuts none of them out: the slowest family, and then
/// any that it does not accept.
fn slowest(flavors: &[PlannedFlavor], catalog: &Catalog) -> Option<Baseline> {
    let mut machines: Vec<(Machine, f64)> = Vec::new();
    for PlannedFlavor { node, .. } in flavors.iter().filter(|flavor| flavor.has_plain_pods || flavor.gpu.is_none()) {
        let Some(scored) = node.machine.and_then(|machine| Some((machine, machine.family.score?))) else {
            say(
                "note",
                format_args!("no baseline is set, as {} has no CPU score; a MachineFamily can give it one", node.name),
            );
            return None;
        };
        machines.push(scored);
    }
    machines.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut names, mut baseline) = (Vec::new(), None::<Baseline>);
    for (machine, _) in machines {
        if baseline.as_ref().is_none_or(|baseline| baseline.shortfall(machine).is_some()) {
            names.push(catalog.unique_name(machine.family));
            baseline = Some(Baseline::parse(&names.join(","), None, catalog, Clouds::default()).ok()?);
        }
    }
    baseline
}
