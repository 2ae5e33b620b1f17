//! Which FlavorPolicies are in force. One with `mode: Audit` is stored like any other and hidden from every decision,
//! so what it would do is found by deciding again in a snapshot that enforces it.

use std::collections::BTreeMap;

use imbl::OrdSet;
use itertools::Either;

use super::selector_index::SelectorIndex;
use super::{Object, Policy, Snapshot};
use crate::crd::PolicyMode;
use crate::k8s::{Labels, Name};
use crate::kueue::ClusterQueue;
use crate::persistent::toggle;

impl Policy {
    pub fn selects(&self, queue: &ClusterQueue) -> bool {
        self.selector.matches(&queue.metadata.labels)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct PolicyIndex {
    by_queue_labels: SelectorIndex,
    /// The policies that select only some queues.
    selective: OrdSet<Name>,
    /// The policies that set a baseline for CPUs or GPUs.
    with_baseline: OrdSet<Name>,
    /// The policies that are stored and not enforced.
    audit_only: OrdSet<Name>,
}

impl PolicyIndex {
    /// Counts a policy in, or out if it is no longer `present`.
    pub fn count(&mut self, Policy { metadata, spec, selector }: &Policy, present: bool) {
        let name = &metadata.name;
        let has_baseline = spec.cpu_baseline.is_some() || spec.cpu_features.is_some() || spec.gpu_baseline.is_some();
        self.by_queue_labels.count(name, selector.requirements(), present);
        toggle(&mut self.selective, name, present && !selector.is_empty());
        toggle(&mut self.with_baseline, name, present && has_baseline);
        toggle(&mut self.audit_only, name, present && spec.mode == PolicyMode::Audit);
    }
}

impl Snapshot {
    pub fn is_enforced(&self, policy: &Policy) -> bool {
        !self.policy_index.audit_only.contains(&policy.metadata.name)
    }

    /// The policies of either mode that select `queue`, in order of name. Given no queue, those that select every queue.
    pub fn stored_policies_for(&self, queue: Option<&ClusterQueue>) -> impl Iterator<Item = &Policy> {
        let names =
            self.policy_index.by_queue_labels.for_labels(queue.map_or(&Labels::EMPTY, |queue| &queue.metadata.labels));
        let policies = names.into_iter().filter_map(|name| self.stored_policy(name));
        policies.filter(move |policy| queue.map_or(policy.selector.is_empty(), |queue| policy.selects(queue)))
    }

    /// The enforced policies that select `queue`.
    pub fn policies_for(&self, queue: &ClusterQueue) -> impl Iterator<Item = &Policy> {
        self.stored_policies_for(Some(queue)).filter(|policy| self.is_enforced(policy))
    }

    /// The policies of either mode that select a queue which `object` is or serves, and those that select every queue.
    pub fn stored_policies_over(&self, object: &Object) -> Vec<&Policy> {
        let name = &object.metadata().name;
        let queues: Vec<&ClusterQueue> = match object {
            _ if self.policy_index.selective.is_empty() => Vec::new(),
            Object::ClusterQueue(queue) => vec![queue],
            Object::LocalQueue(local) => Vec::from_iter(self.queue(&local.spec.cluster_queue)),
            Object::ResourceFlavor(_) => self.queues_listing(name).collect(),
            Object::Cohort(_) => self.quota_tree().queues_under(name).map(|queue| &**queue).collect(),
            _ => Vec::new(),
        };
        let policies = queues.into_iter().map(Some).chain([None]).flat_map(|queue| self.stored_policies_for(queue));
        let by_name: BTreeMap<&Name, &Policy> = policies.map(|policy| (&policy.metadata.name, policy)).collect();
        by_name.into_values().collect()
    }

    /// The queues to which an annotation or a policy may give a baseline, in order of name.
    pub fn queues_that_may_have_baseline(&self) -> impl Iterator<Item = &ClusterQueue> {
        if self.policy_index.with_baseline.is_empty() {
            Either::Left(self.queues_with_own_baseline.iter().filter_map(|name| self.queue(name)))
        } else {
            Either::Right(self.queues())
        }
    }

    /// Whether any policy only audits. It takes no search, so a review can ask first.
    pub fn has_audit_policies(&self) -> bool {
        !self.policy_index.audit_only.is_empty()
    }

    /// The policies that only audit.
    pub fn audit_policies(&self) -> impl Iterator<Item = &Policy> {
        self.policy_index.audit_only.iter().filter_map(|name| self.stored_policy(name))
    }

    /// The cluster as it would be if `policies` were enforced. It costs no more than a clone, and
    /// `cluster.enforcing(cluster.audit_policies())` enforces them all.
    pub fn enforcing<'p>(&self, policies: impl IntoIterator<Item = &'p Policy>) -> Self {
        let mut enforced = self.clone();
        for policy in policies {
            enforced.policy_index.audit_only.remove(&policy.metadata.name);
        }
        enforced
    }
}
