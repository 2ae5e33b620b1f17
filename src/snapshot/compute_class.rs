//! GKE's ComputeClasses, cut down to the machines that they can launch.
//!
//! The fields and the built-in classes are as in `pkg/computeclass` and `machinetypes` of
//! github.com/GoogleCloudPlatform/cluster-autoscaler, at commit 7d25050.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::{Key, Kind, Object, Snapshot};
use crate::catalog::gpu::{GKE_ACCELERATOR_LABEL, GKE_SLICE_LABELS};
use crate::catalog::{
    Catalog, GKE_CLASS_LABEL, GKE_DEFAULT_FAMILY, GKE_FAMILY_LABEL, Machines, REQUESTED_PLATFORM_LABEL, TYPE_LABEL,
    pins_machine,
};
use crate::k8s::{Labels, Metadata, Name, Operator, Requirement, or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Document")]
pub struct ComputeClass {
    pub metadata: Metadata,
    /// For each way in which the class gets a node, the requirements that such a node meets. One that names no machine
    /// stands for any, such as those of a named node pool.
    priorities: Vec<Vec<Requirement>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    priorities: Vec<Priority>,
    when_unsatisfiable: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Priority {
    machine_family: Option<Name>,
    machine_type: Option<Name>,
    pod_family: Option<Name>,
    min_cpu_platform: Option<Name>,
    gpu: Option<PriorityGpu>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PriorityGpu {
    r#type: Option<Name>,
    gpu_sharing: Option<GpuSharing>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GpuSharing {
    gpu_partition_size: Option<Name>,
    sharing_strategy: Option<Name>,
}

fn of_families(names: &[&str]) -> Requirement {
    Requirement::new(GKE_FAMILY_LABEL, Operator::In, names.iter().copied().map(Name::from))
}

impl Priority {
    fn requirements(self) -> Vec<Requirement> {
        let by_pod_family = match self.pod_family.as_deref() {
            Some("general-purpose") => Some(of_families(&["e2", "e4", "ek"])),
            Some("general-purpose-arm") => Some(of_families(&["c4a", "e4a", "n4a"])),
            _ => None,
        };
        let sharing = self.gpu.iter().flat_map(|gpu| &gpu.gpu_sharing);
        let slices = sharing.flat_map(|sharing| {
            GKE_SLICE_LABELS.into_iter().zip([&sharing.gpu_partition_size, &sharing.sharing_strategy])
        });
        let slices = slices.filter(|(_, setting)| setting.is_some());
        let slices: Vec<_> = slices.map(|(key, _)| Requirement::new(key, Operator::Exists, [])).collect();
        let labels = [
            (GKE_FAMILY_LABEL, self.machine_family),
            (TYPE_LABEL, self.machine_type),
            (GKE_ACCELERATOR_LABEL, self.gpu.and_then(|gpu| gpu.r#type)),
            (REQUESTED_PLATFORM_LABEL, self.min_cpu_platform.map(|name| name.replace(' ', "_").into())),
        ];
        let named = labels.into_iter().filter_map(|(key, value)| Some(Requirement::new(key, Operator::In, [value?])));
        named.chain(by_pod_family).chain(slices).collect()
    }
}

impl From<Document> for ComputeClass {
    fn from(Document { metadata, spec }: Document) -> Self {
        let mut priorities: Vec<_> = spec.priorities.into_iter().map(Priority::requirements).collect();
        if priorities.is_empty() {
            priorities.push(Vec::new());
        } else if spec.when_unsatisfiable.as_deref() == Some("ScaleUpAnyway") {
            priorities.push(vec![of_families(&[GKE_DEFAULT_FAMILY])]);
        }
        Self { metadata, priorities }
    }
}

/// The classes that Autopilot has with no object, and whose families are fixed.
static BUILT_IN: LazyLock<[(&str, Arc<ComputeClass>); 2]> = LazyLock::new(|| {
    let class =
        |families| Arc::new(ComputeClass { priorities: vec![vec![of_families(families)]], ..Default::default() });
    [("Balanced", class(&["n2", "n2d"])), ("Scale-Out", class(&["t2a", "t2d"]))]
});

/// What a ComputeClass can launch for the pods of one flavor.
pub struct ClassMachines {
    /// For each priority that names machines, its requirements with the flavor's, and the machines that meet them.
    pub priorities: Vec<(Vec<Requirement>, Machines)>,
    /// The machines of all of those priorities.
    pub machines: Machines,
    /// Whether every priority names machines, so that the class launches no others.
    pub is_complete: bool,
}

impl ComputeClass {
    /// What the class can launch for pods that select `labels`.
    pub fn machines_for(&self, labels: &Labels, catalog: &Catalog) -> ClassMachines {
        let mut found = ClassMachines { priorities: Vec::new(), machines: Machines::none(catalog), is_complete: true };
        for own in &self.priorities {
            let requirements = [&own[..], &labels.requirements()].concat();
            match catalog.selected_by(own, false).and(catalog.selected_by(&requirements, false)) {
                Some(mut machines) => {
                    // A priority that names a known GPU alone gets one of the machines that are known to have it.
                    if !own.iter().any(|one| pins_machine(&one.key)) && machines.iter(catalog).next().is_some() {
                        machines.remove_unlisted();
                    }
                    found.machines.add(&machines);
                    found.priorities.push((requirements, machines));
                }
                None => found.is_complete = false,
            }
        }
        found
    }
}

impl Snapshot {
    /// All that a pod with this node selector can get, if it selects a ComputeClass that names every machine.
    pub fn machines_of_compute_class(&self, selector: &Labels) -> Option<Machines> {
        let class = self.compute_class(selector)?.machines_for(&Labels::EMPTY, &self.catalog);
        let mut machines = class.is_complete.then_some(class.machines)?;
        let name = selector.get(GKE_CLASS_LABEL);
        // An admin may give the label of a class to a pool of any machines.
        for nodes in self.all_nodes().nodes.iter().filter(|nodes| nodes.compute_class.as_ref() == name) {
            nodes.add_machine_to(&mut machines, &self.catalog);
        }
        Some(machines)
    }

    /// The ComputeClass that a flavor or a pod with these labels selects, if it is known.
    pub fn compute_class(&self, labels: &Labels) -> Option<&ComputeClass> {
        let name = labels.value(GKE_CLASS_LABEL)?;
        match self.get(&Key::new(Kind::ComputeClass, None, name)) {
            Some(Object::ComputeClass(class)) => Some(class),
            _ => BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, class)| &**class),
        }
    }
}
