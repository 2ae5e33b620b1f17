//! A workload that holds quota or has ended. Its state is read from its Workload and its Pods.

use std::iter::zip;

use itertools::Itertools;

use super::{Answer, Explainer, Question, State, flavors, quoted, several};
use crate::activity::{CheckState, KueueWorkload, Pod};
use crate::forecast::{Demand, Rank};
use crate::k8s::{Name, Quantity};
use crate::kueue::FlavorResource;
use crate::text::{counted, listed};

impl<'a> Explainer<'a> {
    fn pods_of(&self, workload: &KueueWorkload) -> Vec<&'a Pod> {
        self.pods.get(&(&workload.namespace, &workload.name)).cloned().unwrap_or_default()
    }

    pub(super) fn finished(&self, question: &Question<'_>, workload: &KueueWorkload) -> Answer {
        let end = workload.true_condition("Finished");
        let how = match end.map(|end| end.reason.as_str()) {
            Some("Succeeded") => "has finished successfully",
            Some("Failed") => "has failed",
            _ => "has finished",
        };
        let mut message = format!("{} {how}", question.name);
        if workload.cluster_queue.is_some() {
            message += &format!(", after running{}{}", in_flavors(workload), on_nodes(&self.pods_of(workload)));
        }
        let said = end.filter(|end| end.reason != "Succeeded" && !end.message.is_empty());
        let answer = Answer::new(State::Finished, message + ".")
            .with(said.map(|end| format!("Kueue says {}.", quoted(&end.message))));
        Answer { assigned: assigned(question, workload), ..answer }
    }

    pub(super) fn holding_quota(&mut self, question: &Question<'_>, workload: &KueueWorkload) -> Answer {
        let answer = if let Some(evicted) = workload.true_condition("Evicted") {
            let message = format!("{} is being evicted, and Kueue says {}.", question.name, quoted(&evicted.message));
            let next = if workload.is_active {
                "It returns to its queue once its Pods have stopped."
            } else {
                "It has been deactivated, and will not be queued again."
            };
            Answer::new(State::Waits, message).with([next.to_owned()])
        } else if workload.is_admitted() {
            self.admitted(question, workload)
        } else {
            waiting_for_checks(question, workload)
        };
        Answer { assigned: assigned(question, workload), ..answer }
    }

    fn admitted(&mut self, question: &Question<'_>, workload: &KueueWorkload) -> Answer {
        let (name, place) = (&question.name, in_flavors(workload));
        let mut pods = self.pods_of(workload);
        pods.retain(|pod| !pod.is_finished());
        let borrowing = self.borrowing_of_admitted(question, workload);
        let (clause, advice) = borrowing.map_or((None, None), |borrowing| (Some(borrowing.clause), borrowing.advice));
        if let Some(answer) = self.unschedulable(question, workload, &pods) {
            return answer.with(clause.map(|clause| format!("It holds quota{place}, {clause}."))).with(advice);
        }
        let bound = pods.iter().filter(|pod| pod.node.is_some()).count() as u64;
        let stalled: Vec<&Name> = pods.iter().filter_map(|pod| pod.waiting_reason.as_ref()).collect();
        let reasons = listed(stalled.iter().unique(), "and");
        let is_all_stalled = bound > 0 && stalled.len() as u64 >= bound;
        let some_stalled = (!stalled.is_empty() && !is_all_stalled)
            .then(|| format!("In {} of its Pods, a container is not running ({reasons}).", stalled.len()));
        let state = match &workload.worker_cluster {
            Some(cluster) => format!("runs in worker cluster {cluster}"),
            None if is_all_stalled => {
                format!(
                    "has {}{}, with a container that is not running ({reasons})",
                    counted(bound, "Pod"),
                    on_nodes(&pods)
                )
            }
            None if bound > 0 => format!("is running {}{}", counted(bound, "Pod"), on_nodes(&pods)),
            None if !pods.is_empty() => "is admitted, and its Pods are about to be scheduled".to_owned(),
            None if self.activity.pod_coverage.includes(&workload.namespace) => {
                "is admitted, with no Pod at the moment".to_owned()
            }
            None => "is admitted, and its Pods could not be read".to_owned(),
        };
        let quota = if place.is_empty() { String::new() } else { format!("; it holds quota{place}") };
        let message = format!("{name} {state}{quota}{}.", clause.map_or(String::new(), |clause| format!(", {clause}")));
        let gates: Vec<&Name> =
            pods.iter().filter_map(|pod| pod.unbound.as_ref()).flat_map(|unbound| &unbound.gates).collect();
        let gated = (!gates.is_empty())
            .then(|| format!("Some of its Pods are held back by {}.", several("scheduling gate", gates)));
        Answer::new(State::Running, message).with(some_stalled).with(gated).with(advice)
    }

    fn borrowing_of_admitted(
        &self,
        question: &Question<'_>,
        workload: &KueueWorkload,
    ) -> Option<super::borrowing::Borrowing> {
        let (queue, ledger) = (self.cluster.queue(workload.cluster_queue.as_ref()?)?, self.forecaster.ledger());
        let member = ledger.queue(&queue.metadata.name)?;
        let is_over = |flavor, resource| {
            ledger.exceeds_quota_with(member, &FlavorResource::new(flavor, resource), Quantity::ZERO)
        };
        let borrowed =
            workload.usage().filter(|(flavor, resource, _)| is_over(flavor, resource)).map(|(flavor, ..)| flavor);
        self.borrowing(queue, &Demand::of(question.outcomes, queue, Rank::of(workload)), borrowed.collect())
    }
}

fn waiting_for_checks(question: &Question<'_>, workload: &KueueWorkload) -> Answer {
    let open: Vec<&CheckState> = workload.checks.iter().filter(|check| check.state != "Ready").collect();
    let cause = match open.is_empty() {
        true => "Kueue to place its pods in a topology, or to finish admitting it".to_owned(),
        false => several("admission check", open.iter().map(|check| &check.name)),
    };
    let describe = |CheckState { name, state, message }: &CheckState| match message.is_empty() {
        true => format!("Check {name} is {state}, and its controller has said nothing yet."),
        false => format!("Check {name} is {state}, and its controller says {}.", quoted(message)),
    };
    let message = format!("{} has quota{}, and waits for {cause}.", question.name, in_flavors(workload));
    Answer::new(State::Waits, message).with(open.into_iter().map(describe))
}

/// The Workload's flavors, under the names that the job has for its pod sets.
fn assigned(question: &Question<'_>, workload: &KueueWorkload) -> Vec<(Name, Name)> {
    let mut assigned = Vec::new();
    for (placed, queued_name) in zip(&question.placement.pod_sets, question.queued_pod_sets) {
        let assignments = workload.assignments.iter().filter(|assignment| assignment.pod_set == *queued_name);
        let flavors = assignments.flat_map(|assignment| assignment.flavors.iter());
        assigned.extend(flavors.map(|(_, flavor)| (placed.pod_set.name.clone(), flavor.clone())));
    }
    assigned
}

/// Writes ` in flavor a`, or nothing for a Workload that got no flavor.
pub(super) fn in_flavors(workload: &KueueWorkload) -> String {
    let mut names = workload.assignments.iter().flat_map(|one| one.flavors.iter()).map(|(_, flavor)| flavor).peekable();
    if names.peek().is_some() { format!(" in {}", flavors(names)) } else { String::new() }
}

/// Writes ` on nodes a and b`, or nothing if no Pod is bound.
fn on_nodes(pods: &[&Pod]) -> String {
    let mut nodes: Vec<&Name> = pods.iter().filter_map(|pod| pod.node.as_ref()).collect();
    nodes.sort();
    if nodes.is_empty() { String::new() } else { format!(" on {}", several("node", nodes)) }
}
