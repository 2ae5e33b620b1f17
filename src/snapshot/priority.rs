//! The classes that a workload names, and the priority that Kueue gives it.

use super::{Key, Kind, Object, Snapshot};
use crate::k8s::FieldPath;
use crate::workload::{ClassName, Workload};

/// The classes that every API server creates for itself, and that files therefore never hold.
const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

#[derive(Clone, Debug, PartialEq)]
pub enum Priority {
    Value(i32),
    /// The workload names this class, in this field, and there is none. Kueue then makes no Workload for it.
    Missing(Key, FieldPath),
    /// The workload names this class, and no class of its kind is known.
    Unknown(Key),
}

impl Snapshot {
    /// The value of the workload's WorkloadPriorityClass, else of its pods' PriorityClass, else of the global default
    /// class, else zero. One of Kueue's own Workloads has the priority that is written in it.
    pub fn priority_of(&self, workload: &Workload) -> Priority {
        if let Some(value) = workload.priority.value {
            return Priority::Value(value);
        }
        let of_class = |kind, ClassName { name, field }: &ClassName| {
            let key = Key::new(kind, None, name);
            match self.class_value(&key) {
                Some(value) => Priority::Value(value),
                None if self.knows(kind) => Priority::Missing(key, field.clone()),
                None => Priority::Unknown(key),
            }
        };
        if let Some(class) = &workload.priority.workload_class {
            return of_class(Kind::WorkloadPriorityClass, class);
        }
        match (self.default_workload_priority(), &workload.priority.pod_class) {
            (Some(value), _) => Priority::Value(value),
            (None, Some(class)) => of_class(Kind::PriorityClass, class),
            (None, None) => Priority::Value(self.default_priorities.keys().next().copied().unwrap_or_default()),
        }
    }

    /// The value of the PriorityClass or WorkloadPriorityClass at `key`, if there is one.
    pub fn class_value(&self, key: &Key) -> Option<i32> {
        if let Some(Object::PriorityClass(_, class)) = self.get(key) {
            return Some(class.value);
        }
        let is_named = |(name, _): &&(&str, i32)| key.kind == Kind::PriorityClass && key.name == *name;
        SYSTEM_CLASSES.iter().find(is_named).map(|(_, value)| *value)
    }

    /// The classes and claim templates that a workload names, other than those that every cluster has.
    pub fn classes_named_by(&self, workload: &Workload) -> Vec<Key> {
        let written = &workload.priority;
        let mut named =
            Vec::from_iter(written.workload_class.iter().map(|class| (Kind::WorkloadPriorityClass, &class.name)));
        named.extend(written.pod_class.iter().map(|class| (Kind::PriorityClass, &class.name)));
        for pod_set in &workload.pod_sets {
            named.extend(pod_set.priority_class.iter().map(|name| (Kind::PriorityClass, name)));
            named.extend(pod_set.runtime_class.iter().map(|name| (Kind::RuntimeClass, name)));
            let templates = pod_set.claims.iter().flat_map(|claim| &claim.resource_claim_template_name);
            named.extend(templates.map(|name| (Kind::ResourceClaimTemplate, name)));
        }
        named.retain(|(kind, name)| *kind != Kind::PriorityClass || SYSTEM_CLASSES.iter().all(|(own, _)| own != name));
        named.into_iter().map(|(kind, name)| Key::new(kind, Some(&workload.namespace), name)).collect()
    }

    /// Behind a feature gate, Kueue gives the WorkloadPriorityClass `default` to each job that names none.
    fn default_workload_priority(&self) -> Option<i32> {
        self.kueue_configuration().filter(|known| known.has_feature("WorkloadPriorityClassDefaulting", false))?;
        self.class_value(&Key::new(Kind::WorkloadPriorityClass, None, "default"))
    }
}
