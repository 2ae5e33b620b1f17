//! Lays an explanation out: the route, the baselines, each flavor in order, and how Kueue chooses among them.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use anstyle::{AnsiColor, Style};

use super::fate;
use super::fate::Fate;
use crate::finding::ObjectRef;
use crate::kueue::{ClusterQueue, FlavorQuotas};
use crate::placement::{GroupCandidates, Placement, PodSetPlacement, QueueLookup};
use crate::snapshot::{EffectiveBaseline, FlavorMachines, Snapshot};
use crate::text::{counted, listed, printable};
use crate::workload::Role;

const BAR_CELLS: usize = 20;
/// The score of a full bar. It is the same everywhere, so that bars compare across queues.
const BAR_SCALE: f64 = 200.0;

pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub cluster: &'a Snapshot,
}

impl Page<'_> {
    /// `stored` is whether it is in the cluster already, with the affinity that it was given then.
    pub fn workload(&mut self, placement: &Placement<'_>, stored: bool) -> io::Result<()> {
        let workload = placement.workload;
        self.title(&workload.reference())?;
        self.queue_lookup(placement)?;
        if let Role::Parent(_) = workload.kind.role {
            let children = if workload.kind.name == "CronJob" { "Jobs" } else { "Pods" };
            self.line(2, format_args!("It is stored unchanged. What follows applies to each of its {children}."))?;
        }
        if placement.accelerated {
            self.line(2, "It asks for an accelerator, so only its own baseline applies.")?;
        }
        self.baselines(2, &placement.baseline, 0)?;
        if placement.pod_sets.iter().all(|placed| placed.baseline.filter.is_none()) {
            self.line(2, "No baseline applies: any CPU will do.")?;
        }
        for placed in &placement.pod_sets {
            let pod_set = placed.pod_set;
            let requests = pod_set.requests.iter().map(|(resource, amount)| format!("{resource} {amount}"));
            let requests = if pod_set.requests.is_empty() { "no requests".to_owned() } else { listed(requests, "and") };
            writeln!(self.out)?;
            self.line(
                2,
                format_args!("Pod set {}: {} with {requests}", pod_set.name, counted(pod_set.count.into(), "pod")),
            )?;
            self.baselines(4, &placed.baseline, placement.baseline.sources.len())?;
            placed.requested().try_for_each(|group| self.group(group, placed, placement))?;
            if placement.queue_lookup.queue().is_some() && placed.requested().next().is_none() {
                self.line(4, "It asks for nothing that the queue covers, so Kueue gives it no flavor.")?;
            }
            self.affinity(placed)?;
        }
        if stored && !matches!(workload.kind.role, Role::Parent(_)) && !placement.is_met(self.cluster) {
            self.line(2, "That is what it would get today. The affinity that it has stored falls short of it.")?;
        }
        self.close(placement.queue_lookup.queue())
    }

    /// `placement` is that of a pod that asks for cpu and memory and nothing else.
    pub fn queue(&mut self, name: &ObjectRef, placement: &Placement<'_>) -> io::Result<()> {
        self.title(name)?;
        if name.namespace.is_some() {
            self.queue_lookup(placement)?;
        }
        self.baselines(2, &placement.baseline, 0)?;
        if placement.baseline.filter.is_none() {
            self.line(2, "It has no baseline: any CPU will do, unless a namespace or a job sets one.")?;
        }
        let (Some(queue), [placed]) = (placement.queue_lookup.queue(), &placement.pod_sets[..]) else {
            return self.close(None);
        };
        writeln!(self.out)?;
        self.line(2, "For a job with no selector, toleration or accelerator:")?;
        placed.requested().try_for_each(|group| self.group(group, placed, placement))?;
        if placed.requested().next().is_none() {
            self.line(4, "No resource group covers cpu or memory.")?;
        }
        self.affinity(placed)?;
        let is_shown =
            |resource_group| placed.requested().any(|group| std::ptr::eq(group.resource_group, resource_group));
        for resource_group in queue.resource_groups.iter().filter(|&resource_group| !is_shown(resource_group)) {
            writeln!(self.out)?;
            self.line(
                2,
                format_args!("For a job that also asks for {}:", listed(&resource_group.covered_resources, "or")),
            )?;
            for (index, quotas) in resource_group.flavors.iter().enumerate() {
                let is_multikueue = self.cluster.is_multikueue(queue);
                let flavor_machines = self
                    .cluster
                    .flavor(&quotas.name)
                    .map_or(FlavorMachines::nothing(), |flavor| flavor.machines_for(is_multikueue));
                self.flavor(index, quotas, name_width(&resource_group.flavors), flavor_machines)?;
            }
        }
        self.close(Some(queue))
    }

    fn queue_lookup(&mut self, placement: &Placement<'_>) -> io::Result<()> {
        let local = placement.workload.queue.as_deref().unwrap_or_default();
        let text = match placement.queue_lookup {
            QueueLookup::Unqueued => "It names no queue, so Kueue gives it no flavor.".to_owned(),
            QueueLookup::NoLocalQueue(_) => {
                format!("Its LocalQueue {local} was not found, so its flavors are unknown.")
            }
            QueueLookup::NoClusterQueue(name) => {
                format!("LocalQueue {local} leads to ClusterQueue {name}, which was not found.")
            }
            QueueLookup::Queued(queue) => format!("LocalQueue {local} leads to ClusterQueue {}.", queue.metadata.name),
        };
        self.line(2, text)
    }

    /// Leaves out the first `shown`, which a pod template inherits.
    fn baselines(&mut self, indent: usize, baseline: &EffectiveBaseline, shown: usize) -> io::Result<()> {
        for sourced in baseline.sources.iter().skip(shown) {
            let baseline = &sourced.baseline;
            let least = baseline
                .any_of
                .iter()
                .map(|one| format!("{} scoring at least {:.1}", one.arch.name(), baseline.least(one.score)));
            self.line(
                indent,
                format_args!("Baseline {baseline}, set by {}: {}.", sourced.source, listed(least, "or")),
            )?;
        }
        Ok(())
    }

    fn group(
        &mut self,
        group: &GroupCandidates<'_>,
        placed: &PodSetPlacement<'_>,
        placement: &Placement<'_>,
    ) -> io::Result<()> {
        self.line(
            4,
            format_args!("Flavors for {}, in order:", listed(&group.resource_group.covered_resources, "and")),
        )?;
        for (index, candidate) in group.candidates.iter().enumerate() {
            self.flavor(index, candidate.quotas, name_width(&group.resource_group.flavors), candidate.machines)?;
            let quota_shortfall = placement.quota_shortfall(placed, candidate, self.cluster);
            let (fate, reason) = Fate::of(candidate, placed, quota_shortfall, self.cluster.catalog());
            let colour = match fate {
                Fate::Taken => AnsiColor::Green,
                Fate::Narrowed => AnsiColor::Cyan,
                Fate::Skipped => AnsiColor::Yellow,
                Fate::Trouble(_) => AnsiColor::Red,
            };
            let style = colour.on_default().bold();
            writeln!(self.out, "{:8}{style}{}{style:#}: {}", "", fate.word(), printable(&reason))?;
            if fate != Fate::Skipped && fate::older_kueue_skips(candidate, group, placed) {
                self.line(
                    8,
                    "Kueue before v0.17.6, and v0.18.0 and v0.18.1, would skip it: it lacks a label key that",
                )?;
                self.line(8, "the pods select by and that other flavors of its group have.")?;
            }
        }
        Ok(())
    }

    fn flavor(
        &mut self,
        index: usize,
        quotas: &FlavorQuotas,
        width: usize,
        flavor_machines: &FlavorMachines,
    ) -> io::Result<()> {
        let catalog = self.cluster.catalog();
        let (score, machines) =
            (score_bar(fate::scores(flavor_machines, catalog)), fate::machines(flavor_machines, catalog));
        self.line(4, format_args!("{:2}. {:width$}  {score}  {machines}", index + 1, quotas.name.as_str()))
    }

    fn affinity(&mut self, placed: &PodSetPlacement<'_>) -> io::Result<()> {
        for (index, alternative) in placed.alternatives.iter().enumerate() {
            self.line(4, if index == 0 { "Required node affinity that is added:" } else { "or:" })?;
            for requirement in alternative {
                self.line(
                    8,
                    format_args!(
                        "{} {:?} {}",
                        requirement.key,
                        requirement.operator,
                        listed(&requirement.values, "and")
                    ),
                )?;
            }
        }
        Ok(())
    }

    /// How Kueue chooses among the flavors that are left to it.
    fn close(&mut self, queue: Option<&ClusterQueue>) -> io::Result<()> {
        writeln!(self.out)?;
        let Some(queue) = queue else { return Ok(()) };
        let fungibility = &queue.fungibility;
        self.line(2, "Kueue picks the first flavor that is not skipped and has quota left for the job.")?;
        if queue.cohort.is_some() {
            self.line(
                2,
                match fungibility.tries_next_before_borrowing() {
                    true => "It tries later flavors before it borrows from the cohort (whenCanBorrow: TryNextFlavor).",
                    false => {
                        "It borrows from the cohort before it tries a later flavor (whenCanBorrow: MayStopSearch)."
                    }
                },
            )?;
        }
        self.line(
            2,
            match fungibility.tries_next_before_preempting() {
                true => "It tries later flavors before it preempts (whenCanPreempt: TryNextFlavor).",
                false => {
                    "Where it may preempt, it does so before it tries a later flavor (whenCanPreempt: MayStopSearch)."
                }
            },
        )?;
        match fungibility.preference.as_deref() {
            Some("PreemptionOverBorrowing") => {
                self.line(2, "If no flavor fits outright, it would rather preempt than borrow.")?
            }
            Some(_) => self.line(2, "If no flavor fits outright, it would rather borrow than preempt.")?,
            None => {}
        }
        self.line(2, "Fallback follows quota, not cloud capacity: with quota but no machines to be had, a job waits.")?;
        writeln!(self.out)
    }

    fn title(&mut self, object: &ObjectRef) -> io::Result<()> {
        let bold = Style::new().bold();
        writeln!(self.out, "{bold}{}{bold:#}", printable(&object.to_string()))
    }

    fn line(&mut self, indent: usize, text: impl Display) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{}", "", printable(&text.to_string()))
    }
}

fn name_width(flavors: &[FlavorQuotas]) -> usize {
    const WIDEST: usize = 40;
    flavors.iter().map(|flavor| flavor.name.len()).max().unwrap_or_default().min(WIDEST)
}

/// Solid up to the slowest machine, and shaded from there to the fastest.
fn score_bar(scores: Option<RangeInclusive<f64>>) -> String {
    let cells = |score: f64| ((score / BAR_SCALE * BAR_CELLS as f64).round() as usize).min(BAR_CELLS);
    let (lowest, highest) = scores.clone().map_or((0.0, 0.0), RangeInclusive::into_inner);
    let figure = match scores {
        None => "?".to_owned(),
        Some(_) if lowest.round() == highest.round() => format!("{lowest:.0}"),
        Some(_) => format!("{lowest:.0}-{highest:.0}"),
    };
    let bar = "█".repeat(cells(lowest)) + &"▒".repeat(cells(highest) - cells(lowest));
    format!("{bar:·<BAR_CELLS$} {figure:>7}")
}
