//! Lays an explanation out: the answer, the queue, the baselines, each flavor in order, and how Kueue chooses among them.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use anstyle::Style;

use super::Explained;
use super::flavors::{self, OutcomeLine};
use crate::cli::gpus;
use crate::explanation::{Answer, Question, State};
use crate::finding::ObjectRef;
use crate::input::Content;
use crate::kueue::{ClusterQueue, FlavorQuotas, Ledger, ResourceGroup};
use crate::placement::{Alternative, GroupOutcome, Guard, Ownership, PodSetOutcome, PodSetPlacement, QueueLookup};
use crate::snapshot::{EffectiveBaseline, EffectiveGpuBaseline, FlavorMachines, Kind, Snapshot};
use crate::text::{counted, listed, printable};

const BAR_CELLS: usize = 20;
/// The score of a full bar. It is the same everywhere, so that bars compare across queues.
const BAR_SCALE: f64 = 200.0;

pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub cluster: &'a Snapshot,
    pub ledger: &'a Ledger,
    /// Whether anything was read of what is running. Files of manifests do not tell.
    pub knows_usage: bool,
}

impl Page<'_> {
    pub fn write(&mut self, Explained { item, answer, question, .. }: &Explained<'_>) -> io::Result<()> {
        let bold = Style::new().bold();
        writeln!(self.out, "{bold}{}{bold:#}", printable(&answer.message))?;
        answer.details.iter().try_for_each(|detail| self.line(2, detail))?;
        writeln!(self.out)?;
        match (question, &item.content) {
            (Some(question), Content::Config(_)) => self.queue(&item.object, question, answer),
            (Some(question), _) => self.workload(question, answer),
            (None, _) => Ok(()),
        }
    }

    fn workload(&mut self, question: &Question<'_>, answer: &Answer) -> io::Result<()> {
        let (placement, guard) = (question.placement, &question.placement.guard);
        if guard.local_queue.is_some() {
            self.queue_lookup(guard)?;
        }
        if let Some(children) = guard.workload.kind.queued_children {
            self.line(2, format_args!("It is stored unchanged. What follows applies to each of its {children}."))?;
        }
        let is_left_alone = !question.is_stored && placement.is_left_alone(self.cluster);
        if let Some(oversized) = placement.oversized.filter(|_| !placement.is_checked()) {
            self.line(2, format_args!("What follows may be incomplete, because {}.", oversized.cause()))?;
        } else if is_left_alone {
            self.line(2, why_nothing_is_added(guard))?;
        }
        if guard.is_accelerated {
            self.line(2, "It asks for an accelerator, so the CPU baselines of its queue, namespace and policies do not apply. One that it sets itself does.")?;
        }
        self.baselines(2, &guard.baseline, 0)?;
        if placement.pod_sets.iter().all(|placed| !placed.has_baseline()) {
            self.no_baseline("No baseline applies: any CPU will do.")?;
        }
        for outcome in question.outcomes {
            self.pod_set(outcome, guard, answer)?;
            if question.is_stored {
                self.affinity("that flavorguard added", &guard.stored_alternatives(outcome.placed.pod_set))?;
            } else if !is_left_alone && answer.state != State::Refused {
                self.affinity("that is added", &outcome.placed.alternatives)?;
            }
        }
        let falls_short = || placement.is_checked() && !placement.is_met(self.cluster);
        if question.is_stored && answer.state != State::Finished && falls_short() {
            self.line(2, "Its stored node affinity is weaker than the one that it would get today. To give it that one, delete it and create it again.")?;
        }
        let is_to_be_placed = matches!(answer.state, State::Starts | State::MayPreempt | State::Waits);
        self.close(guard.queue().filter(|_| is_to_be_placed && question.queued.is_none_or(|one| !one.holds_quota())))
    }

    /// Writes `certain`, unless a baseline may be set where the user cannot see it.
    fn no_baseline(&mut self, certain: &str) -> io::Result<()> {
        let holders = [Kind::FlavorPolicy, Kind::Namespace].into_iter();
        match listed(holders.filter(|kind| self.cluster.is_unreadable(*kind)).map(|kind| kind.name()), "or") {
            unread if unread.is_empty() => self.line(2, certain),
            unread => {
                self.line(2, format_args!("No baseline was found, but a {unread} that could not be read may set one."))
            }
        }
    }

    fn pod_set(&mut self, outcome: &PodSetOutcome<'_>, guard: &Guard<'_>, answer: &Answer) -> io::Result<()> {
        let (placed, pod_set) = (outcome.placed, outcome.placed.pod_set);
        let requests = pod_set.requests.iter().map(|(resource, amount)| format!("{resource} {amount}"));
        let requests = if pod_set.requests.is_empty() { "no requests".to_owned() } else { listed(requests, "and") };
        let pods = counted(pod_set.count.into(), "pod");
        writeln!(self.out)?;
        self.line(2, format_args!("Pod set {}: {pods} with {requests}", pod_set.name))?;
        self.baselines(4, &placed.baseline, guard.baseline.sources.len())?;
        self.gpu_baselines(4, &placed.gpu_baseline)?;
        let Some(queue) = guard.queue() else { return Ok(()) };
        outcome.groups.iter().try_for_each(|group| self.group(group, placed, queue, answer))?;
        if outcome.groups.is_empty() {
            self.line(4, "It asks for nothing that the queue covers, so Kueue gives it no flavor.")?;
        }
        Ok(())
    }

    /// Explains a queue by `question`, which is about a pod that asks for cpu and memory and nothing else.
    fn queue(&mut self, name: &ObjectRef, question: &Question<'_>, answer: &Answer) -> io::Result<()> {
        let guard = &question.placement.guard;
        if name.namespace.is_some() {
            self.queue_lookup(guard)?;
        }
        self.baselines(2, &guard.baseline, 0)?;
        if guard.baseline.filter.is_none() {
            self.no_baseline("It has no CPU baseline: any CPU will do, unless a namespace or a job sets one.")?;
        }
        let Some(queue) = guard.queue() else { return self.close(None) };
        self.gpu_baselines(2, &guard.inherited_gpu_baseline(self.cluster))?;
        for PodSetOutcome { placed, groups, .. } in question.outcomes {
            writeln!(self.out)?;
            self.line(2, "For a job with no selector, toleration or accelerator:")?;
            groups.iter().try_for_each(|group| self.group(group, placed, queue, answer))?;
            if groups.is_empty() {
                self.line(4, "No resource group covers cpu or memory.")?;
            }
            self.affinity("that is added", &placed.alternatives)?;
            for resource_group in &queue.resource_groups {
                if !groups.iter().any(|shown| std::ptr::eq(shown.group.resource_group, resource_group)) {
                    self.unrequested_group(resource_group, queue)?;
                }
            }
        }
        self.close(Some(queue))
    }

    /// Lists the flavors of a group that a plain job does not use, without an outcome.
    fn unrequested_group(&mut self, resource_group: &ResourceGroup, queue: &ClusterQueue) -> io::Result<()> {
        writeln!(self.out)?;
        self.line(
            2,
            format_args!("For a job that also asks for {}:", listed(&resource_group.covered_resources, "or")),
        )?;
        let is_multikueue = self.cluster.is_multikueue(queue);
        for (index, quotas) in resource_group.flavors.iter().enumerate() {
            let flavor = self.cluster.flavor(&quotas.name);
            let machines = flavor.map_or(FlavorMachines::nothing(), |flavor| flavor.machines_for(is_multikueue));
            self.flavor(index, quotas, name_width(&resource_group.flavors), machines)?;
            self.usage(queue, quotas)?;
        }
        Ok(())
    }

    fn queue_lookup(&mut self, guard: &Guard<'_>) -> io::Result<()> {
        let local = guard.local_queue.map_or("", |name| name.as_str());
        let text = match guard.queue_lookup {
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

    /// Lists baselines, without the first `shown` of them: a pod template inherits those, and they are listed above it.
    fn baselines(&mut self, indent: usize, baseline: &EffectiveBaseline, shown: usize) -> io::Result<()> {
        for sourced in baseline.sources.iter().skip(shown) {
            let baseline = &sourced.baseline;
            if !baseline.asks_for_speed() {
                let features = baseline.features.in_words();
                self.line(
                    indent,
                    format_args!("Baseline {baseline}, set by {}: the CPU must have {features}.", sourced.source),
                )?;
                continue;
            }
            let least = baseline.any_of.iter().map(|one| {
                format!("an {} CPU with a score of at least {:.1}", one.arch.name(), baseline.least(one.score))
            });
            self.line(
                indent,
                format_args!("Baseline {baseline}, set by {}: {}.", sourced.source, listed(least, "or")),
            )?;
        }
        Ok(())
    }

    fn gpu_baselines(&mut self, indent: usize, baseline: &EffectiveGpuBaseline) -> io::Result<()> {
        baseline.sources.iter().try_for_each(|(baseline, source)| {
            let needs = gpus::requirements(baseline).collect::<Vec<_>>().join(", or ");
            self.line(indent, format_args!("GPU baseline {baseline}, set by {source}: {needs}."))
        })
    }

    fn group(
        &mut self,
        group: &GroupOutcome<'_>,
        placed: &PodSetPlacement<'_>,
        queue: &ClusterQueue,
        answer: &Answer,
    ) -> io::Result<()> {
        let (is_refused, catalog) = (answer.state == State::Refused, self.cluster.catalog());
        let resource_group = group.group.resource_group;
        self.line(4, format_args!("Flavors for {}, in order:", listed(&resource_group.covered_resources, "and")))?;
        for (index, flavor) in group.flavors.iter().enumerate() {
            self.flavor(
                index,
                flavor.candidate.quotas,
                name_width(&resource_group.flavors),
                flavor.candidate.machines,
            )?;
            let is_assigned = answer.is_assigned(&placed.pod_set.name, flavor.candidate.name());
            let is_held = is_assigned && !matches!(answer.state, State::Starts | State::MayPreempt);
            let OutcomeLine { word, colour, reason } = match OutcomeLine::unsuitable(flavor, placed, catalog) {
                _ if flavor.candidate.flavor.is_none() && self.cluster.is_unreadable(Kind::ResourceFlavor) => {
                    OutcomeLine::unreadable()
                }
                Some(line) if is_held => line,
                _ => OutcomeLine::new(flavor, placed, is_refused, catalog),
            };
            let style = colour.on_default().bold();
            let mark = match (is_assigned, is_held) {
                (false, _) => "",
                (true, false) => ", and Kueue's choice",
                (true, true) => ", and assigned",
            };
            writeln!(self.out, "{:8}{style}{word}{mark}{style:#}: {}", "", printable(&reason))?;
            self.usage(queue, flavor.candidate.quotas)?;
            if flavors::older_kueue_skips(flavor, group, placed) {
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
        machines: &FlavorMachines,
    ) -> io::Result<()> {
        let catalog = self.cluster.catalog();
        let (score, machines) = (score_bar(flavors::scores(machines, catalog)), flavors::machines(machines, catalog));
        self.line(4, format_args!("{:2}. {:width$}  {score}  {machines}", index + 1, quotas.name.as_str()))
    }

    fn usage(&mut self, queue: &ClusterQueue, quotas: &FlavorQuotas) -> io::Result<()> {
        match self.ledger.queue(&queue.metadata.name).filter(|_| self.knows_usage) {
            Some(member) => self.line(8, flavors::usage(quotas, member, self.ledger)),
            None => self.line(8, flavors::quota(quotas)),
        }
    }

    fn affinity(&mut self, whose: &str, alternatives: &[Alternative]) -> io::Result<()> {
        for (index, alternative) in alternatives.iter().enumerate() {
            self.line(4, if index == 0 { format!("Required node affinity {whose}:") } else { "or:".to_owned() })?;
            alternative.iter().try_for_each(|requirement| self.line(8, requirement))?;
        }
        Ok(())
    }

    /// Ends the page with how Kueue chooses among the flavors that are left to it.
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
        self.line(2, "Kueue moves on to the next flavor only when quota runs out. If the cloud has no machine for a flavor that has quota, the job waits.")?;
        writeln!(self.out)
    }

    fn line(&mut self, indent: usize, text: impl Display) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{}", "", printable(&text.to_string()))
    }
}

fn why_nothing_is_added(guard: &Guard<'_>) -> String {
    match guard.workload.owners.first() {
        Some(owner) if guard.ownership != Ownership::Independent => {
            format!("Kueue built it from {} {}, and nothing is added to it.", owner.kind, owner.name)
        }
        _ => "It was created by a controller and its own node affinity is already strict enough, so nothing is added to it.".to_owned(),
    }
}

fn name_width(flavors: &[FlavorQuotas]) -> usize {
    const WIDEST: usize = 40;
    flavors.iter().map(|flavor| flavor.name.len()).max().unwrap_or_default().min(WIDEST)
}

/// A bar that is solid up to the slowest machine's score, and shaded from there to the fastest one's.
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
