//! What the findings on an object depend on, and the reverse: which findings a change can alter.
//!
//! [`Object::references`] is the one list of what each kind names. The server's live reads, the webhook's check of what
//! a change does to other objects, and the audit all follow from it, so a new reference is added there alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdSet;

use super::{Key, Kind, Object, Snapshot};
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, ResourceGroup};
use crate::persistent::toggle;

impl Object {
    /// The objects that this one names directly, whether or not they exist.
    pub fn references(&self) -> Vec<Key> {
        let flavors_and_cohort = |groups: &[ResourceGroup], cohort: &Option<Name>| -> Vec<Key> {
            let flavors = groups.iter().flat_map(|group| &group.flavors);
            let flavors = flavors.map(|flavor| cluster_wide(Kind::ResourceFlavor, &flavor.name));
            flavors.chain(cohort.iter().map(|name| cluster_wide(Kind::Cohort, name))).collect()
        };
        match self {
            Self::ClusterQueue(queue) => {
                let mut keys = flavors_and_cohort(&queue.resource_groups, &queue.cohort);
                keys.extend(queue.admission_checks.iter().map(|check| cluster_wide(Kind::AdmissionCheck, &check.name)));
                keys
            }
            Self::Cohort(cohort) => flavors_and_cohort(&cohort.resource_groups, &cohort.parent),
            Self::LocalQueue(queue) => vec![cluster_wide(Kind::ClusterQueue, &queue.spec.cluster_queue)],
            Self::ResourceFlavor(flavor) => {
                Vec::from_iter(flavor.spec.topology_name.iter().map(|name| cluster_wide(Kind::Topology, name)))
            }
            Self::AdmissionCheck(check) => Vec::from_iter(check.parameters_key()),
            Self::MultiKueueConfig(config) => {
                config.spec.clusters.iter().map(|name| cluster_wide(Kind::MultiKueueCluster, name)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Kind {
    /// Whether an object of this kind can bear on any finding, although no object names it.
    pub fn applies_unnamed(self) -> bool {
        matches!(self, Self::FlavorPolicy | Self::MachineFamily)
    }
}

/// Every reference in a snapshot, as a pair of the named object and the object that names it.
///
/// The second key is always present. It is an Option so that `None` can start a range.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ReferenceIndex(OrdSet<(Key, Option<Arc<Key>>)>);

impl ReferenceIndex {
    /// Enters the references of `object`, or takes them out.
    pub fn count(&mut self, object: &Object, present: bool) {
        let referrer = Arc::new(object.key());
        for named in object.references() {
            toggle(&mut self.0, &(named, Some(referrer.clone())), present);
        }
    }
}

impl Snapshot {
    /// What the findings on `object` rest on, as far as this snapshot shows: all that the object names, the cohorts
    /// above its own, and for a queue what its flavors and admission checks name. A kind that cannot be read is left out.
    pub fn dependencies(&self, object: &Object) -> Vec<Key> {
        let mut keys = object.references();
        if let Some(cohort) = cohort_named_in(&keys).cloned() {
            keys.extend(
                self.quota_tree().ancestry(&cohort).into_iter().skip(1).map(|name| cluster_wide(Kind::Cohort, name)),
            );
        }
        if let Object::ClusterQueue(queue) = object {
            // A MultiKueue manager leaves topology to its workers.
            let flavors = queue.flavors().filter_map(|quotas| self.flavor(&quotas.name));
            let topologies = flavors.filter_map(|flavor| flavor.resource.spec.topology_name.as_ref());
            keys.extend(
                topologies.filter(|_| !self.is_multikueue(queue)).map(|name| cluster_wide(Kind::Topology, name)),
            );
            keys.extend(
                queue.admission_checks.iter().filter_map(|check| self.admission_check(&check.name)?.parameters_key()),
            );
        }
        keys.retain(|key| !self.is_unreadable(key.kind));
        keys
    }

    /// Whether a reference to `key` leads nowhere. A cohort needs no Cohort object once it has a member.
    pub fn lacks(&self, key: &Key) -> bool {
        let is_implicit_cohort = key.kind == Kind::Cohort && self.quota_tree().members(&key.name).is_some();
        !is_implicit_cohort && self.get(key).is_none() && !self.is_unreadable(key.kind)
    }

    /// The objects that name `key` directly.
    pub fn referrers(&self, key: Key) -> impl Iterator<Item = &Key> {
        let pairs = self.references.0.range((key.clone(), None)..);
        pairs.take_while(move |(named, _)| *named == key).filter_map(|(_, referrer)| referrer.as_deref())
    }

    /// The ClusterQueues that list `flavor`, by name.
    pub fn queues_listing(&self, flavor: &str) -> impl Iterator<Item = &ClusterQueue> {
        let referrers = self.referrers(cluster_wide(Kind::ResourceFlavor, flavor));
        referrers.filter(|key| key.kind == Kind::ClusterQueue).filter_map(|key| self.queue(&key.name))
    }

    /// The objects whose findings can differ when the `changed` objects do. Ask the snapshots from before and after a
    /// change, since an edit can move an object away from its dependents.
    ///
    /// Nodes, NodePools and ComputeClasses have none: they bear on findings only through a flavor's machines.
    pub fn dependents<'k>(&self, changed: impl IntoIterator<Item = &'k Key>) -> BTreeSet<Key> {
        let mut dependents = BTreeSet::new();
        let mut cohorts: BTreeSet<Name> = BTreeSet::new();
        for key in changed {
            dependents.extend(self.referrers(key.clone()).cloned());
            match key.kind {
                Kind::Cohort => cohorts.extend([key.name.clone()]),
                Kind::Configuration => {
                    dependents.extend(
                        self.of_kind(Kind::ClusterQueue).chain(self.of_kind(Kind::ResourceFlavor)).map(Object::key),
                    );
                }
                // These bear on a queue through the flavor or the admission check that leads to them.
                Kind::Topology | Kind::ProvisioningRequestConfig | Kind::MultiKueueConfig | Kind::MultiKueueCluster => {
                    dependents.extend(self.dependents(Vec::from_iter(self.referrers(key.clone()))));
                }
                _ => {}
            }
            match self.get(key) {
                // A flavor is checked under the policies of the queues that list it.
                Some(object @ (Object::ClusterQueue(_) | Object::Cohort(_))) => {
                    let references = object.references();
                    cohorts.extend(cohort_named_in(&references).cloned());
                    dependents.extend(references);
                }
                Some(Object::FlavorPolicy(policy)) if policy.spec.rules.is_none() => {
                    let selected = self.queues().filter(|queue| policy.selector.matches(&queue.metadata.labels));
                    dependents.extend(selected.map(|queue| cluster_wide(Kind::ClusterQueue, &queue.metadata.name)));
                }
                Some(object) if object.kind().applies_unnamed() => {
                    dependents.extend(self.objects().filter(|other| other.kind() != Kind::Node).map(Object::key));
                }
                _ => {}
            }
        }
        // The members of one cohort tree share quota, so they are checked against each other.
        let tops: BTreeSet<&Name> = cohorts.iter().filter_map(|name| self.quota_tree().ancestry(name).pop()).collect();
        dependents.extend(tops.into_iter().flat_map(|top| self.cohort_subtree(top)));
        dependents
    }

    /// `cohort`, and every cohort and ClusterQueue beneath it.
    pub fn cohort_subtree<'a>(&'a self, cohort: &'a Name) -> impl Iterator<Item = Key> {
        let tree = self.quota_tree();
        let cohorts = tree.subtree(cohort).into_iter().map(|name| cluster_wide(Kind::Cohort, name));
        cohorts.chain(tree.queues_under(cohort).map(|queue| cluster_wide(Kind::ClusterQueue, &queue.metadata.name)))
    }
}

fn cluster_wide(kind: Kind, name: &str) -> Key {
    Key::new(kind, None, name)
}

fn cohort_named_in(references: &[Key]) -> Option<&Name> {
    references.iter().find(|key| key.kind == Kind::Cohort).map(|key| &key.name)
}
