//! The flavors that each queue loses and gains, the quota that this strands, and the price of its cheapest vCPU.
//!
//! A queue is judged by a plain job, and by the same job with one GPU of each vendor for which the queue has quota.

use std::collections::{BTreeMap, BTreeSet};

use super::Wording;
use super::reach::Reach;
use crate::catalog::{Catalog, GpuVendor};
use crate::finding::ObjectRef;
use crate::k8s::{Name, Quantity};
use crate::kueue::flavor_match::Mismatch;
use crate::kueue::{ClusterQueue, ResourceQuota};
use crate::placement::{FlavorOutcome, Outcome, PlainJob, PodSetPlacement, Reason};
use crate::snapshot::{Key, Kind, Object, Profile, Snapshot};

#[derive(Debug, PartialEq)]
pub struct QueueChange {
    pub queue: ObjectRef,
    pub effect: QueueEffect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueEffect {
    pub lost: Vec<FlavorChange>,
    pub gained: Vec<FlavorChange>,
    /// The nominal quota in flavors that the queue lists, and that none of its jobs can use any more.
    pub stranded_quota: BTreeMap<Name, Quantity>,
    /// The lowest list price of a vCPU that a plain job may get, in dollars an hour.
    pub price_before: Option<f64>,
    pub price_after: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FlavorChange {
    pub name: Name,
    /// Set if only jobs with GPUs, or only those without, lose or gain the flavor.
    pub only_with_gpus: Option<bool>,
    /// Why a flavor is lost.
    pub cause: Option<String>,
}

/// How far a flavor is open to one kind of job, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    /// The queue does not offer the flavor to such jobs, or has no quota in it for them.
    NotOffered,
    /// The queue has the flavor, and the jobs cannot run there.
    Closed,
    /// A job can use it by tolerating its taint or by asking for its topology.
    OnRequest,
    Open,
}

impl Access {
    fn of(flavor: &FlavorOutcome<'_>) -> Self {
        let is_up_to_job =
            |reason: &Reason<'_>| matches!(reason, Reason::Mismatch(Mismatch::Taint(_)) | Reason::Topology(_));
        if flavor.outcome == Outcome::Eligible {
            Self::Open
        } else if flavor.quota_shortfall().is_some() {
            Self::NotOffered
        } else if flavor.reasons.iter().all(is_up_to_job) {
            Self::OnRequest
        } else {
            Self::Closed
        }
    }

    fn is_usable(self) -> bool {
        self >= Self::OnRequest
    }
}

/// What one queue offers on one side of the change.
#[derive(Default)]
struct Offer<'a> {
    queue: Option<&'a ClusterQueue>,
    /// For each flavor, how far it is open to jobs without GPUs and to jobs with them.
    access: BTreeMap<Name, [Access; 2]>,
    /// Why a flavor is not open, by its name and by whether the jobs have GPUs.
    causes: BTreeMap<(Name, bool), String>,
    price: Option<f64>,
}

/// Returns the changes to ClusterQueues, followed by those to the LocalQueues that fare otherwise than their ClusterQueue.
pub(super) fn changes(before: &Snapshot, after: &Snapshot, reach: &Reach, wording: Wording) -> Vec<QueueChange> {
    let effect = |key: &Key| QueueEffect::between(&Offer::of(key, before, wording), &Offer::of(key, after, wording));
    let keys: BTreeSet<Key> =
        [before, after].iter().flat_map(|side| side.of_kind(Kind::ClusterQueue)).map(Object::key).collect();
    let reached = keys.into_iter().filter(|key| reach.has(key.kind, None, &key.name));
    let queues: BTreeMap<Name, QueueEffect> =
        reached.filter_map(|key| Some((key.name.clone(), effect(&key)?))).collect();

    let local_queues = after.of_kind(Kind::LocalQueue).filter_map(|object| {
        let (Object::LocalQueue(local), key) = (object, object.key()) else { return None };
        let (namespace, cluster_queue) = (key.namespace.as_deref()?, &local.spec.cluster_queue);
        let was = before.local_queue(namespace, &key.name)?;
        let has_own_baseline = [(was, before), (local, after)].iter().any(|(local, cluster)| {
            local.metadata.sets_baseline()
                || cluster.namespace(namespace).is_some_and(|its| its.metadata.sets_baseline())
        });
        let may_differ = has_own_baseline || was.spec.cluster_queue != *cluster_queue;
        let own = (may_differ && reach.has_route(namespace, &key.name, cluster_queue)).then(|| effect(&key))??;
        // Other LocalQueues can still use the quota that this one loses.
        let own = QueueEffect { stranded_quota: BTreeMap::new(), ..own }.if_any()?;
        let is_told = queues.get(cluster_queue).is_some_and(|shared| shared.is_same_for_jobs(&own));
        (!is_told).then(|| QueueChange { queue: key.reference(), effect: own })
    });
    let local_queues: Vec<_> = local_queues.collect();
    let change = |(name, effect): (Name, _)| QueueChange {
        queue: Key::new(Kind::ClusterQueue, None, &name).reference(),
        effect,
    };
    queues.into_iter().map(change).chain(local_queues).collect()
}

impl<'a> Offer<'a> {
    /// `key` names a ClusterQueue or a LocalQueue. One that does not exist offers nothing.
    fn of(key: &Key, cluster: &'a Snapshot, wording: Wording) -> Self {
        let object = cluster.get(key);
        let queue = match object {
            Some(Object::LocalQueue(local)) => cluster.queue(&local.spec.cluster_queue),
            _ => cluster.queue(&key.name).filter(|_| key.kind == Kind::ClusterQueue),
        };
        let mut offer = Self { queue, ..Self::default() };
        let (Some(object), Some(queue)) = (object, queue) else { return offer };
        let is_covered = |vendor: &GpuVendor| queue.resource_groups.iter().any(|group| group.covers(vendor.resource()));
        let gpus = GpuVendor::ALL.into_iter().filter(is_covered).map(Some);
        for gpu in std::iter::once(None).chain(gpus) {
            if let Some(job) = PlainJob::with_gpu(object, gpu, cluster) {
                offer.add(&job, gpu.is_some(), wording);
            }
        }
        offer
    }

    fn add(&mut self, job: &PlainJob, has_gpu: bool, wording: Wording) {
        let (placement, catalog) = (job.placement(), job.cluster.catalog());
        for pod_set in placement.outcomes(&job.cluster) {
            // A job with GPUs needs its cpu flavor too, but is held to no CPU baseline there, so that says nothing.
            let groups = pod_set
                .groups
                .iter()
                .filter(|group| !has_gpu || group.group.resource_group.covered_resources.iter().any(is_gpu));
            for flavor in groups.flat_map(|group| &group.flavors) {
                let (name, access) = (flavor.candidate.name(), Access::of(flavor));
                let known =
                    &mut self.access.entry(name.clone()).or_insert([Access::NotOffered; 2])[usize::from(has_gpu)];
                *known = access.max(*known);
                if let Some(cause) = cause(flavor, pod_set.placed, catalog, wording) {
                    self.causes.entry((name.clone(), has_gpu)).or_insert(cause);
                }
                let provides_cpu = !has_gpu && access == Access::Open && flavor.candidate.quotas.quota("cpu").is_some();
                // A flavor that spans every machine of an architecture has no price of its own.
                if provides_cpu && flavor.candidate.machines.profile.price.is_some() {
                    let machines = pod_set.placed.usable_machines(flavor.candidate);
                    let price = machines.and_then(|machines| Profile::lowest_price_per_vcpu(&machines, catalog));
                    self.price = self.price.into_iter().chain(price.map(rounded)).reduce(f64::min);
                }
            }
        }
    }

    fn access(&self, flavor: &Name) -> [Access; 2] {
        self.access.get(flavor).copied().unwrap_or([Access::NotOffered; 2])
    }

    /// Whether no job can use the queue's quota of `resource` in `flavor`.
    fn strands(&self, flavor: &Name, resource: &Name) -> bool {
        let [without_gpus, with_gpus] = self.access(flavor);
        Access::Closed == if is_gpu(resource) { with_gpus } else { with_gpus.max(without_gpus) }
    }

    /// The flavors that are less open in `other`, with its reasons.
    fn lost_in(&self, other: &Self) -> Vec<FlavorChange> {
        let listed = self.queue.into_iter().flat_map(ClusterQueue::flavors).map(|flavor| &flavor.name);
        let lost = listed.filter_map(|name| {
            let (own, others) = (self.access(name), other.access(name));
            let loses = [0, 1].map(|jobs| own[jobs].is_usable() && others[jobs] < own[jobs]);
            let has_gpu = loses.iter().position(|loses| *loses)? == 1;
            let is_kept_by_others = !loses[usize::from(!has_gpu)] && others[usize::from(!has_gpu)].is_usable();
            let cause = other.causes.get(&(name.clone(), has_gpu)).cloned().unwrap_or_else(|| match other.queue {
                Some(queue) if queue.flavors().any(|flavor| flavor.name == *name) => {
                    "its resource group no longer covers the resources that jobs request".to_owned()
                }
                Some(_) => "the queue no longer lists it".to_owned(),
                None => "the ClusterQueue is deleted".to_owned(),
            });
            Some(FlavorChange {
                name: name.clone(),
                only_with_gpus: is_kept_by_others.then_some(has_gpu),
                cause: Some(cause),
            })
        });
        lost.collect()
    }
}

/// Dividing a price by the vCPUs leaves noise in the last digits, by which two equal prices would differ.
pub(super) fn rounded(price: f64) -> f64 {
    (price * 1e8).round() / 1e8
}

fn is_gpu(resource: &Name) -> bool {
    GpuVendor::ALL.iter().any(|vendor| resource == vendor.resource())
}

/// Why a flavor is not eligible, with the baselines that it fails. None if it is eligible.
fn cause(
    flavor: &FlavorOutcome<'_>,
    placed: &PodSetPlacement<'_>,
    catalog: &Catalog,
    wording: Wording,
) -> Option<String> {
    let reason = flavor.reasons.first()?;
    let words = wording(flavor, placed, catalog);
    Some(match (reason, placed.describe_baselines()) {
        (Reason::BelowBaseline { .. }, Some(baselines)) => format!("it is below the {baselines}: {words}"),
        _ => words,
    })
}

impl QueueEffect {
    /// None if nothing changes.
    fn between(before: &Offer<'_>, after: &Offer<'_>) -> Option<Self> {
        let mut stranded_quota: BTreeMap<Name, Quantity> = BTreeMap::new();
        for flavor in after.queue.into_iter().flat_map(ClusterQueue::flavors) {
            for ResourceQuota { name: resource, nominal_quota, .. } in &flavor.resources {
                if nominal_quota.is_positive()
                    && after.strands(&flavor.name, resource)
                    && !before.strands(&flavor.name, resource)
                {
                    stranded_quota
                        .entry(resource.clone())
                        .and_modify(|sum| *sum = *sum + *nominal_quota)
                        .or_insert(*nominal_quota);
                }
            }
        }
        let gained = after.lost_in(before).into_iter().map(|flavor| FlavorChange { cause: None, ..flavor }).collect();
        let effect = Self {
            lost: before.lost_in(after),
            gained,
            stranded_quota,
            price_before: before.price,
            price_after: after.price,
        };
        effect.if_any()
    }

    fn if_any(self) -> Option<Self> {
        let has_same_flavors = self.lost.is_empty() && self.gained.is_empty();
        (!has_same_flavors || !self.stranded_quota.is_empty() || self.price_before != self.price_after).then_some(self)
    }

    /// Whether jobs lose and gain the same flavors, and pay the same, whatever the causes.
    fn is_same_for_jobs(&self, other: &Self) -> bool {
        let names = |flavors: &[FlavorChange]| Vec::from_iter(flavors.iter().map(|flavor| flavor.name.clone()));
        let figures =
            |effect: &Self| (names(&effect.lost), names(&effect.gained), effect.price_before, effect.price_after);
        figures(self) == figures(other)
    }
}
