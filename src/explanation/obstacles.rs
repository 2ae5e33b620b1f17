//! What keeps a workload out of Kueue's line altogether, whatever quota is free.

use super::{Answer, Explainer, Question, State, quoted};
use crate::activity::{Coverage, KueueWorkload};
use crate::kueue::{ClusterQueue, QUEUE_LABEL};
use crate::placement::{GroupOutcome, Outcome, QueueLookup};
use crate::rules;
use crate::snapshot::{Kind, Unmanaged};
use crate::text::{closest, listed};
use crate::workload::Role;

impl Explainer<'_> {
    /// The answer for a workload that holds no quota.
    pub(super) fn before_admission(&mut self, question: &Question<'_>) -> Answer {
        let queue = match self.queue_of(question) {
            Ok(queue) => queue,
            Err(answer) => return answer,
        };
        let obstacle = (question.queued.and_then(|workload| out_of_line(question, workload)))
            .or_else(|| self.never_admitted(question, queue))
            .or_else(|| self.stopped(question, queue))
            .or_else(|| self.lacks_workload(question));
        obstacle.unwrap_or_else(|| self.in_line(question, queue))
    }

    fn queue_of<'q>(&self, question: &Question<'q>) -> Result<&'q ClusterQueue, Answer> {
        let guard = &question.placement.guard;
        let namespace = &guard.workload.namespace;
        if question.queued.is_none()
            && let Some((cause, fix)) = self.why_not_queued(question)
        {
            let message = format!("{} is not queued, so it does not count against any quota: {cause}.", question.name);
            return Err(Answer::new(State::NotQueued, message).with([fix]));
        }
        let (kind, name, cause) = match guard.queue_lookup {
            QueueLookup::Queued(queue) => return Ok(queue),
            QueueLookup::Unqueued => {
                let cause = "it names no queue, and Kueue holds such a workload back";
                return Err(question.never(cause).with([self.how_to_queue(namespace)]));
            }
            QueueLookup::NoLocalQueue(name) => {
                (Kind::LocalQueue, name, format!("LocalQueue {name} in namespace {namespace}"))
            }
            QueueLookup::NoClusterQueue(name) => {
                (Kind::ClusterQueue, name, format!("ClusterQueue {name}, to which its LocalQueue points,"))
            }
        };
        if !self.cluster.knows(kind) {
            return Err(self.unknown(question, &format!("{cause} could not be read")));
        }
        let near = match kind {
            Kind::LocalQueue => closest(name, self.cluster.local_queue_names(namespace)),
            _ => closest(name, self.cluster.queues().map(|queue| queue.metadata.name.as_str())),
        };
        Err(question.never(format!("{cause} does not exist")).with(near.map(|near| format!("Did you mean {near}?"))))
    }

    /// Why Kueue ignores the workload, and what to do about it.
    fn why_not_queued(&self, question: &Question<'_>) -> Option<(String, String)> {
        let guard = &question.placement.guard;
        let (workload, cluster) = (guard.workload, question.cluster);
        let names = &workload.queue_names;
        if workload.kind.role == Role::Workload || question.is_about_queue {
            return None;
        }
        let is_only_annotated =
            names.read.is_none() && names.annotated.as_ref().map(|named| &named.name) == guard.local_queue;
        if (guard.local_queue.is_none() || is_only_annotated) && !cluster.manages_without_queue_name(workload) {
            let cause = match guard.local_queue {
                Some(_) => "its queue's name is in an annotation, which Kueue v0.15 and later do not read",
                None => "it names no queue",
            };
            return Some((cause.to_owned(), self.how_to_queue(&workload.namespace)));
        }
        Some(match cluster.unmanaged(workload)? {
            Unmanaged::IntegrationOff => (
                format!("Kueue's integration for the kind {} is off", workload.kind.name),
                "An admin can add it to integrations.frameworks in Kueue's Configuration.".to_owned(),
            ),
            Unmanaged::NamespaceLeftOut => (
                format!("Kueue does not manage namespace {}", workload.namespace),
                "Use another namespace, or ask an admin to change managedJobsNamespaceSelector in Kueue's Configuration.".to_owned(),
            ),
        })
    }

    fn how_to_queue(&self, namespace: &str) -> String {
        let queues = listed(self.cluster.local_queue_names(namespace), "or");
        let value = if queues.is_empty() { "the name of a LocalQueue" } else { &queues };
        format!("To queue it, set its label {QUEUE_LABEL} to {value}.")
    }

    fn never_admitted(&self, question: &Question<'_>, queue: &ClusterQueue) -> Option<Answer> {
        // Without the right to read flavors or checks, every one of them would seem to be missing.
        let causes =
            match [Kind::ResourceFlavor, Kind::AdmissionCheck].iter().any(|kind| self.cluster.is_unreadable(*kind)) {
                true => Vec::new(),
                false => self.cluster.inactivity(queue),
            };
        let by_kueue = queue.inactive.as_ref().filter(|condition| condition.reason != "Stopped");
        let inactive = match by_kueue {
            _ if !causes.is_empty() => Some(format!("because {}", listed(causes, "and"))),
            by_kueue => by_kueue.map(|condition| format!("and Kueue says {}", quoted(&condition.message))),
        };
        if let Some(why) = inactive {
            return Some(question.never(format!("ClusterQueue {} is inactive, {why}", queue.metadata.name)));
        }
        if queue.cohort.as_ref().is_some_and(|cohort| self.cluster.quota_tree().root(cohort).is_none()) {
            return Some(
                question.never(format!("the cohorts above ClusterQueue {} form a cycle", queue.metadata.name)),
            );
        }
        if self.cluster.is_unreadable(Kind::ResourceFlavor) {
            return None;
        }
        if let Some(finding) = rules::why_never_admitted(question.placement, question.cluster) {
            return Some(question.never(&finding.message).with([format!("Fix: {}.", finding.help)]));
        }
        let is_closed = |group: &&GroupOutcome<'_>| {
            group.group.is_expected && group.flavors.iter().all(|flavor| flavor.outcome == Outcome::Skipped)
        };
        let closed = question.outcomes.iter().flat_map(|pod_set| &pod_set.groups).find(is_closed)?;
        let resources = listed(&closed.group.resource_group.covered_resources, "and");
        let cause = format!("Kueue skips every flavor that ClusterQueue {} has for {resources}", queue.metadata.name);
        Some(question.never(cause))
    }

    fn stopped(&self, question: &Question<'_>, queue: &ClusterQueue) -> Option<Answer> {
        let guard = &question.placement.guard;
        let local = question.cluster.local_queue(&guard.workload.namespace, guard.local_queue?)?;
        let queues = [
            ("ClusterQueue", &queue.metadata.name, &queue.stop_policy),
            ("LocalQueue", &local.metadata.name, &local.spec.stop_policy),
        ];
        let (kind, name, policy) =
            queues.into_iter().find_map(|(kind, name, policy)| Some((kind, name, policy.stop()?)))?;
        let message = format!("{}, because {kind} {name} is stopped (stopPolicy: {policy}).", question.does("wait"));
        Some(
            Answer::new(State::Waits, message)
                .with(["It can be admitted again once that stopPolicy is set to None.".to_owned()]),
        )
    }

    /// A stored job that should have a Workload, and has none.
    fn lacks_workload(&self, question: &Question<'_>) -> Option<Answer> {
        if !question.is_stored || question.queued.is_some() {
            return None;
        }
        let workload = question.placement.guard.workload;
        if !workload.pod_sets.is_empty() && workload.pod_sets.iter().all(|pod_set| pod_set.count == 0) {
            let message = format!("{} asks for no pods, so Kueue has nothing to queue.", question.name);
            return Some(Answer::new(State::NotQueued, message));
        }
        let (cause, advice) = match &workload.joins {
            _ if !self.activity.workload_coverage.includes(&workload.namespace) => (
                "or has already started; which one is not known, because its Workload could not be read".to_owned(),
                format!("For a full answer, ask for permission to list workloads in namespace {}.", workload.namespace),
            ),
            Some(joins) if joins.is_prebuilt => (
                format!("for its prebuilt Workload {}, which does not exist", joins.workload),
                "Create that Workload, or create the job again without naming one.".to_owned(),
            ),
            Some(joins) => (
                format!("for the rest of its pod group {}", joins.workload),
                "Kueue queues a group once it has as many Pods as its pod-group-total-count annotation says."
                    .to_owned(),
            ),
            None => (
                "for Kueue to make a Workload of it".to_owned(),
                "That takes a moment. If it lasts, see whether Kueue is running, and read the job's events.".to_owned(),
            ),
        };
        Some(Answer::new(State::Waits, format!("{} waits {cause}.", question.name)).with([advice]))
    }

    /// The answer when the queue is not known well enough to tell more than Kueue has said itself.
    fn unknown(&self, question: &Question<'_>, cause: &str) -> Answer {
        let message = match question.queued.and_then(|workload| workload.condition("QuotaReserved")) {
            Some(verdict) => format!("{} waits, and Kueue says {}.", question.name, quoted(&verdict.message)),
            None => format!("{} may have to wait. That cannot be worked out, because {cause}.", question.name),
        };
        let advice = match self.activity.workload_coverage {
            Coverage::Files => "For a full answer, give the files of the queues and flavors too, or add --cluster.",
            _ => "For a full answer, ask for permission to list localqueues and clusterqueues.",
        };
        Answer::new(State::Waits, message).with([advice.to_owned()])
    }
}

/// The answer for a Workload that has been deactivated, or that Kueue holds back after an eviction.
fn out_of_line(question: &Question<'_>, workload: &KueueWorkload) -> Option<Answer> {
    let eviction =
        workload.true_condition("Evicted").map(|evicted| format!("Kueue says {}.", quoted(&evicted.message)));
    if !workload.is_active {
        let advice = format!(
            "To queue it again: kubectl patch workload {} -n {} --type=merge -p '{{\"spec\":{{\"active\":true}}}}'",
            workload.name, workload.namespace
        );
        return Some(question.never("its Workload has been deactivated").with(eviction).with([advice]));
    }
    let until = workload.requeue_at.filter(|_| !workload.is_pending())?;
    let message = format!("{} waits until {until}, when Kueue will queue it again after evicting it.", question.name);
    Some(Answer::new(State::Waits, message).with(eviction))
}
