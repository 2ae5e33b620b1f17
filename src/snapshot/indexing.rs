//! Keeps a snapshot's indexes in step with its objects.
//!
//! An object is counted into the simple indexes at once. Whatever rests on several objects is only noted as
//! [`Outdated`], and is worked out once for a whole batch of changes.

use std::sync::Arc;

use super::flavors::FlavorChanges;
use super::{Kind, Object, Snapshot};
use crate::k8s::Labels;
use crate::kueue::TreeChanges;
use crate::persistent::{edit, tally, toggle};

/// What has to be worked out again before a snapshot is read.
#[derive(Default)]
pub(super) struct Outdated {
    catalog: bool,
    cohorts: TreeChanges,
    flavors: FlavorChanges,
}

/// The labels of an object that is a Node. Anything else counts as having none.
fn labels_of_node(object: Option<&Object>) -> &Labels {
    static NONE: Labels = Labels::EMPTY;
    if let Some(Object::Node(node)) = object { &node.metadata.labels } else { &NONE }
}

impl Snapshot {
    /// Counts `old` out of the indexes and `new` into them. Either may be absent.
    pub(super) fn index(&mut self, old: Option<&Object>, new: Option<&Object>, outdated: &mut Outdated) {
        self.node_labels.replace(labels_of_node(old), labels_of_node(new));
        for (object, present) in [(old, false), (new, true)] {
            let Some(object) = object else { continue };
            let name = &object.metadata().name;
            self.references.count(object, present);
            self.provisioner_signs.count(object, present);
            self.quota_totals.count(object, present);
            match object {
                Object::ClusterQueue(queue) => {
                    self.cohort_index.count_queue(queue, present, &mut outdated.cohorts);
                    toggle(&mut self.queues_with_own_baseline, name, present && queue.metadata.sets_baseline());
                }
                // An edited Cohort is replaced in one step, so that its members move only if its parent changes.
                Object::Cohort(cohort) if present || new.is_none() => {
                    self.cohort_index.replace_cohort(name, present.then_some(cohort), &mut outdated.cohorts);
                }
                Object::FlavorPolicy(policy) => self.policy_index.count(policy, present),
                Object::Node(node) => self.count_node(node, present, &mut outdated.flavors),
                Object::NodePool(pool) => self.count_pool(pool, present, &mut outdated.flavors),
                Object::ResourceFlavor(flavor) => self.count_flavor(flavor, present, &mut outdated.flavors),
                Object::ComputeClass(_) => outdated.flavors.add_compute_class(name),
                Object::MachineFamily(_) => outdated.catalog = true,
                Object::DaemonSet(set) => self.daemon_sets.count(&object.key(), set, present),
                Object::PriorityClass(Kind::PriorityClass, class) if class.global_default => {
                    tally(&mut self.default_priorities, &class.value, present);
                }
                Object::DeviceClass(class) if let Some(resource) = &class.spec.extended_resource_name => {
                    edit(&mut self.device_classes_by_resource, resource, |classes| toggle(classes, name, present));
                }
                _ => {}
            }
        }
    }

    pub(super) fn catch_up(&mut self, Outdated { catalog, cohorts, mut flavors }: Outdated) {
        self.cohort_index.catch_up(cohorts);
        if catalog {
            self.rebuild_catalog();
            self.recount_flavors(&mut flavors);
        }
        self.refresh_flavors(flavors);
    }

    /// Adds the MachineFamilies to the base catalog. One that cannot be resolved adds nothing, and the rules report it.
    fn rebuild_catalog(&mut self) {
        let (families, types): (Vec<_>, Vec<_>) = (self.of_kind(Kind::MachineFamily))
            .filter_map(|object| match object {
                Object::MachineFamily(family) => family.spec.resolve(&family.metadata.name, &self.base_catalog).ok(),
                _ => None,
            })
            .unzip();
        self.catalog = match families.is_empty() {
            true => self.base_catalog.clone(),
            false => Arc::new(self.base_catalog.extended(families, types.concat())),
        };
    }
}
