//! Where a workload says how urgent it is.

use super::json::Json;
use super::{PodSet, Role, WorkloadKind};
use crate::k8s::{FieldPath, Labels, Name};

const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";
/// Where Kubeflow's kinds can name one PriorityClass for all of their pods.
const RUN_POLICY_CLASS: &str = "spec.runPolicy.schedulingPolicy.priorityClass";

/// A class's name, and the field that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassName {
    pub name: Name,
    pub field: FieldPath,
}

/// What a workload says of its priority. Kueue goes by the first of these that is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WrittenPriority {
    /// Only Kueue's own Workload has this. Kueue never looks up the class that a Workload names.
    pub value: Option<i32>,
    pub workload_class: Option<ClassName>,
    pub pod_class: Option<ClassName>,
}

impl WrittenPriority {
    /// `labels` are those of the object that Kueue queues, whose metadata is at `metadata_path`.
    pub(super) fn read(
        kind: &WorkloadKind,
        root: &Json<'_>,
        labels: &Labels,
        metadata_path: &FieldPath,
        pod_sets: &[PodSet],
    ) -> Self {
        if kind.role == Role::Workload {
            let value = root.parse("spec.priority", &FieldPath::default()).unwrap_or_default();
            return Self { value: Some(value), ..Self::default() };
        }
        let in_label = |name: Option<Name>, metadata: &FieldPath| {
            let name = name.filter(|name| !name.is_empty())?;
            Some(ClassName { name, field: metadata.clone().key("labels").key(PRIORITY_CLASS_LABEL) })
        };
        // Kueue copies this label to a Deployment's template, as it does the queue's name.
        let on_parent = || {
            let labels = kind.queue_label_reaches_template.then(|| root.at("metadata.labels"))??;
            in_label(labels.get(PRIORITY_CLASS_LABEL)?.text(""), &FieldPath::new("metadata"))
        };
        let workload_class = on_parent().or_else(|| in_label(labels.get(PRIORITY_CLASS_LABEL).cloned(), metadata_path));

        let of_run_policy = root.text(RUN_POLICY_CLASS).filter(|name| !name.is_empty());
        let of_run_policy = of_run_policy.map(|name| ClassName { name, field: FieldPath::new(RUN_POLICY_CLASS) });
        // Kubeflow's pod sets come from a map, and Kueue takes the workers after the pods that lead them.
        let follows = |pod_set: &&PodSet| ["Worker", "PS", "Evaluator"].contains(&pod_set.name.as_str());
        let first = pod_sets.iter().filter(|pod_set| pod_set.priority_class.is_some()).min_by_key(follows);
        Self { value: None, workload_class, pod_class: of_run_policy.or_else(|| first?.priority_class_name()) }
    }
}

impl PodSet {
    pub fn priority_class_name(&self) -> Option<ClassName> {
        let name = self.priority_class.clone()?;
        Some(ClassName { name, field: self.spec_field("priorityClassName") })
    }
}
