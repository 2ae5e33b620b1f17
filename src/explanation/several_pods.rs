//! Workloads that are made of Pods which are objects of their own: pod groups and Deployments.

use std::collections::{BTreeMap, HashMap};

use super::{Answer, Explainer, Question, State};
use crate::activity::{Activity, KueueWorkload};
use crate::finding::ObjectRef;
use crate::forecast::{Demand, GroupDemand, PodSetDemand, Rank};
use crate::k8s::Name;
use crate::placement::{Placement, PodSetOutcome};
use crate::text::counted;
use crate::workload::Workload;

/// For each pod group in the files, by its namespace and name, how many of its Pods need the same.
pub(super) type PodGroups = HashMap<(Name, Name), BTreeMap<Vec<GroupDemand>, u32>>;

/// The unfinished Pods of one Deployment.
#[derive(Clone, Copy, Default)]
pub(super) struct Replicas {
    all: u64,
    /// Those that Kueue has admitted, and the scheduler has not turned down.
    admitted: u64,
}

/// Counts the Pods of each Deployment, by its namespace and name.
pub(super) fn count_replicas(activity: &Activity) -> HashMap<(&str, &str), Replicas> {
    let mut replicas: HashMap<_, Replicas> = HashMap::new();
    for pod in activity.pods().filter(|pod| !pod.is_finished()) {
        // A Deployment names each ReplicaSet after itself, with a dash and a hash.
        let replica_set = pod.controller.as_ref().filter(|owner| owner.kind == "ReplicaSet");
        let Some((deployment, _)) = replica_set.and_then(|owner| owner.name.rsplit_once('-')) else { continue };
        let is_turned_down = pod.unbound.as_ref().is_some_and(|unbound| unbound.scheduler_message.is_some());
        let is_admitted = activity.workload_of_pod(pod).is_some_and(KueueWorkload::is_admitted);
        let counts = replicas.entry((pod.namespace.as_str(), deployment)).or_default();
        counts.all += 1;
        counts.admitted += u64::from(is_admitted && !is_turned_down);
    }
    replicas
}

/// The namespace and name of a Pod's group, and its size. With fast admission, Kueue looks at one Pod alone.
fn group_of(pod: &Workload) -> Option<((Name, Name), u32)> {
    let joins = pod.joins.as_ref()?;
    let member = joins.member.as_ref().filter(|member| !member.has_fast_admission)?;
    Some(((pod.namespace.clone(), joins.workload.clone()), member.group_size?))
}

impl Explainer<'_> {
    /// Takes note of a Pod that is yet to be created, so that the answer for any Pod of its group counts it.
    pub fn add_to_its_group(&mut self, placement: &Placement<'_>, outcomes: &[PodSetOutcome<'_>]) {
        let Some(((group, _), queue)) = group_of(placement.guard.workload).zip(placement.guard.queue()) else { return };
        let roles = self.pod_groups.entry(group).or_default();
        for pod_set in Demand::of(outcomes, queue, Rank::of_new(0)).pod_sets {
            *roles.entry(pod_set.groups).or_default() += 1;
        }
    }

    /// Makes the demand of one Pod that of its whole group. Returns a doubt if some of the group's Pods are not known.
    pub(super) fn add_rest_of_group(&self, question: &Question<'_>, demand: &mut Demand) -> Option<String> {
        let (group, size) = group_of(question.placement.guard.workload)?;
        let (roles, own) = (self.pod_groups.get(&group)?, demand.pod_sets.first_mut()?);
        let others: Vec<_> = roles.iter().filter(|(needs, _)| **needs != own.groups).collect();
        let alike = size.saturating_sub(others.iter().map(|(_, count)| **count).sum()).max(1);
        (own.count, own.min_count) = (alike, alike);
        demand.pod_sets.extend(others.into_iter().enumerate().map(|(index, (needs, count))| PodSetDemand {
            name: format!("role {index}").as_str().into(),
            count: *count,
            min_count: *count,
            groups: needs.clone(),
        }));
        let known: u32 = roles.values().sum();
        (known < size).then(|| {
            format!("This is uncertain: the input has {known} of the group's {size} Pods, and the rest are assumed to be like this one. For a sure answer, explain them all at once.")
        })
    }

    /// Adds how the Pods of a stored Deployment are doing to the answer for its next one.
    pub fn with_replicas(&self, deployment: &ObjectRef, next: Answer) -> Answer {
        let place = (deployment.namespace.as_deref().unwrap_or_default(), deployment.name.as_str());
        let Some(Replicas { all, admitted }) = self.replicas.get(&place).copied() else { return next };
        let pods = counted(all, "Pod");
        match next.state {
            State::NotQueued => next,
            _ if admitted < all => next.with([format!(
                "Of the {pods} that it has now, {} still waiting. To see why, run explain pod/NAME.",
                if all - admitted == 1 { "1 is".to_owned() } else { format!("{} are", all - admitted) }
            )]),
            _ => Answer::new(State::Running, format!("{deployment} has {pods}, and Kueue holds none back."))
                .with([next.message])
                .with(next.details),
        }
    }
}
