//! A plan as ResourceFlavors and a ClusterQueue.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};

use anyhow::bail;

use super::demand::Demands;
use super::gpu::Maker;
use super::{Outcome, Pool};
use crate::catalog::{ARCH_LABEL, Baseline, Catalog, Clouds, DEFAULT_TOLERANCE, Machine, TYPE_LABEL, is_label_value};
use crate::cli::columns::{counted, dollars};
use crate::cli::output::say;
use crate::metadata::annotation::{CPU_BASELINE, CPU_TOLERANCE};
use crate::packing::Resource;

/// Kueue's limit for one resource group.
const MAX_FLAVORS: usize = 64;

/// A name that leaves room for a type's after it.
pub fn queue_name(text: &str) -> Result<String, &'static str> {
    let valid = is_label_value(text) && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid.then(|| text.to_owned()).ok_or("use up to 63 lower-case letters, digits and inner dashes")
}

pub(super) struct Queue<'a> {
    name: &'a str,
    baseline: Option<Baseline>,
    /// In the order that Kueue is to try them.
    flavors: Vec<Flavor<'a>>,
}

/// One node type. Every cloud labels nodes with it, and it ties quota to the size that the plan counted on.
struct Flavor<'a> {
    name: String,
    pool: Pool<'a>,
    gpu: Option<Maker>,
    /// Whether the plan puts pods without a GPU here, which are those that a queue's baseline binds.
    has_plain_pods: bool,
}

impl<'a> Queue<'a> {
    pub fn new(
        name: &'a str,
        outcome: &'a Outcome,
        baseline: Option<Baseline>,
        demands: &Demands,
    ) -> anyhow::Result<Self> {
        let pools = outcome.pools();
        if pools.len() > MAX_FLAVORS {
            let types = pools.len();
            bail!(
                "the plan uses {types} types, and a ClusterQueue takes {MAX_FLAVORS} flavors; narrow them with --family or --vcpus"
            );
        }
        let asked = demands.pods.iter().find_map(|pods| pods.placement.gpu).unwrap_or(Maker::Nvidia);
        let (mut flavors, mut names) = (Vec::new(), HashSet::new());
        for pool in pools {
            let node = pool.node;
            let flavor = format!("{name}-{}", node.name.to_lowercase().replace(['_', '.'], "-"));
            if !is_label_value(&node.name) || !names.insert(flavor.clone()) {
                bail!(
                    "`{}` cannot name a flavor of its own; call each node what its {TYPE_LABEL} label says",
                    node.name
                );
            }
            let gpu = (pool.room[Resource::Gpu] > 0).then(|| node.gpu.unwrap_or(asked));
            let shortfall =
                baseline.as_ref().zip(node.machine).and_then(|(baseline, machine)| baseline.shortfall(machine));
            if let Some(shortfall) = shortfall.filter(|_| gpu.is_none()) {
                bail!("the queue would be refused, since {} {shortfall}; change the baseline or the nodes", node.name);
            }
            let groups =
                outcome.plan.groups.iter().filter(|group| outcome.candidates[group.node_type].name == node.name);
            let has_plain_pods =
                groups.flat_map(|group| &group.pods).any(|&(set, _)| outcome.sets[set].request[Resource::Gpu] == 0);
            flavors.push(Flavor { name: flavor, pool, gpu, has_plain_pods });
        }
        let baseline = baseline.or_else(|| slowest(&flavors, demands.snapshot.catalog()));

        // Jobs without a GPU must meet the GPU flavors last. With no baseline to vouch for the later flavors, none may
        // be slower than the first; otherwise the cheapest vCPUs go first.
        let rank = |flavor: &Flavor| {
            let node = flavor.pool.node;
            let score = node.machine.and_then(|machine| machine.family.score).filter(|_| baseline.is_none());
            (
                flavor.gpu.is_some(),
                score.unwrap_or(f64::MAX),
                node.price / node.breakdown.size[Resource::Cpu].max(1) as f64,
            )
        };
        flavors.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));
        Ok(Self { name, baseline, flavors })
    }

    pub fn write(&self, out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
        let (nodes, cost) = (counted(outcome.plan.nodes(), "node"), dollars(outcome.plan.cost));
        writeln!(
            out,
            "# Quota for {nodes} at {cost} an hour, from `flavorguard plan --strategy {}`.",
            outcome.strategy.name()
        )?;
        writeln!(out, "# Prices are {}.", outcome.prices())?;
        let arch = |flavor: &Flavor| flavor.pool.node.machine?.family.arch;
        // Kueue needs the same label keys on every flavor of a group to honour a job's selector.
        let with_arch = self.flavors.iter().all(|flavor| arch(flavor).is_some());
        for flavor in &self.flavors {
            write_head(out, "ResourceFlavor", &flavor.name)?;
            writeln!(out, "spec:\n  nodeLabels:\n    {TYPE_LABEL}: \"{}\"", flavor.pool.node.name)?;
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
        let makers: BTreeSet<Maker> = self.flavors.iter().filter_map(|flavor| flavor.gpu).collect();
        let covered: Vec<&str> =
            ["cpu", "memory"].into_iter().chain(makers.iter().map(|maker| maker.resource())).collect();
        writeln!(out, "spec:\n  namespaceSelector: {{}}\n  resourceGroups:")?;
        writeln!(out, "    - coveredResources: [{}]\n      flavors:", covered.join(", "))?;
        for Flavor { name, pool, gpu, .. } in &self.flavors {
            writeln!(out, "        - name: \"{name}\" # {}\n          resources:", counted(pool.count, "node"))?;
            let gpus =
                makers.iter().map(|maker| if *gpu == Some(*maker) { pool.room[Resource::Gpu] } else { 0 }.to_string());
            let quotas = [Resource::Cpu, Resource::Memory].map(|resource| resource.quantity(pool.room[resource]));
            for (resource, quota) in covered.iter().zip(quotas.into_iter().chain(gpus)) {
                writeln!(out, "            - {{name: {resource}, nominalQuota: \"{quota}\"}}")?;
            }
        }
        Ok(())
    }
}

fn write_head(out: &mut dyn Write, kind: &str, name: &str) -> io::Result<()> {
    writeln!(out, "---\napiVersion: kueue.x-k8s.io/v1beta2\nkind: {kind}\nmetadata:\n  name: \"{name}\"")
}

/// A baseline that keeps jobs at the class of these machines and shuts none of them out: the slowest family, and then
/// any that it does not accept.
fn slowest(flavors: &[Flavor], catalog: &Catalog) -> Option<Baseline> {
    let mut machines: Vec<(Machine, f64)> = Vec::new();
    for Flavor { pool, .. } in flavors.iter().filter(|flavor| flavor.has_plain_pods || flavor.gpu.is_none()) {
        let Some(scored) = pool.node.machine.and_then(|machine| Some((machine, machine.family.score?))) else {
            say(
                "note",
                format_args!(
                    "no baseline is set, as {} has no CPU score; a MachineFamily can give it one",
                    pool.node.name
                ),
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
