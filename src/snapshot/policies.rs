//! Which FlavorPolicies are in force. One with `mode: Audit` is stored like any other and hidden from every decision,
//! so what it would do is found by deciding again in a snapshot that enforces it.

use super::{Kind, Object, Policy, Snapshot};
use crate::crd::PolicyMode;
use crate::kueue::ClusterQueue;

impl Policy {
    pub fn selects(&self, queue: &ClusterQueue) -> bool {
        self.selector.matches(&queue.metadata.labels)
    }
}

impl Snapshot {
    /// Every FlavorPolicy, whatever its mode.
    pub fn stored_policies(&self) -> impl Iterator<Item = &Policy> {
        let objects = self.of_kind(Kind::FlavorPolicy);
        objects.filter_map(|object| if let Object::FlavorPolicy(policy) = object { Some(&**policy) } else { None })
    }

    /// The policies that are enforced.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.stored_policies().filter(|policy| !self.audit_only.contains(&policy.metadata.name))
    }

    /// The enforced policies that select `queue`.
    pub fn policies_for<'a>(&'a self, queue: &ClusterQueue) -> impl Iterator<Item = &'a Policy> {
        self.policies().filter(|policy| policy.selects(queue))
    }

    /// Whether any policy only audits. It takes no search, so a review can ask first.
    pub fn has_audit_policies(&self) -> bool {
        !self.audit_only.is_empty()
    }

    /// The policies that only audit.
    pub fn audit_policies(&self) -> impl Iterator<Item = &Policy> {
        self.stored_policies().filter(|policy| self.audit_only.contains(&policy.metadata.name))
    }

    /// The cluster as it would be if `policies` were enforced. It costs no more than a clone, and
    /// `cluster.enforcing(cluster.audit_policies())` enforces them all.
    pub fn enforcing<'p>(&self, policies: impl IntoIterator<Item = &'p Policy>) -> Self {
        let mut enforced = self.clone();
        for policy in policies {
            enforced.audit_only.remove(&policy.metadata.name);
        }
        enforced
    }

    /// Notes the mode of a policy that is added, or forgets that of one that is removed.
    pub(super) fn count_policy(&mut self, policy: &Policy, present: bool) {
        if present && policy.spec.mode == PolicyMode::Audit {
            self.audit_only.insert(policy.metadata.name.clone());
        } else {
            self.audit_only.remove(&policy.metadata.name);
        }
    }
}
