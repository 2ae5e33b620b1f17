//! SparkApplication, whose driver and executor describe pods in Spark's own terms.

use serde::Deserialize;

use super::json::{Json, bounded};
use super::pod::{PodSet, PodSpec, UnseenByKueue};
use super::resources::{Amounts, Resources};
use super::topology;
use crate::k8s::{FieldPath, Labels, Name, ParseError, Quantity, or_default, our_annotations};

const NODE_SELECTOR: &str = "spec.nodeSelector";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SparkPod {
    #[serde(deserialize_with = "our_annotations")]
    annotations: Labels,
    cores: Option<Quantity>,
    core_request: Option<Quantity>,
    core_limit: Option<Quantity>,
    memory: Option<Name>,
    memory_overhead: Option<Name>,
    memory_limit: Option<Name>,
    gpu: Option<SparkGpu>,
    instances: Option<u32>,
    #[serde(deserialize_with = "bounded")]
    sidecars: Vec<Sidecar>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sidecar {
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SparkGpu {
    name: Name,
    quantity: Quantity,
}

pub fn pod_sets(root: &Json<'_>) -> Result<Vec<PodSet>, ParseError> {
    let mut pod_sets = Vec::new();
    for role in ["driver", "executor"] {
        if let Some(pod) = root.at("spec").and_then(|spec| spec.get(role)).filter(|pod| pod.is_object()) {
            pod_sets.push(pod_set(role, pod)?);
        }
    }
    // Kueue picks flavors without this selector, and puts it in place of each role's own when it starts the application.
    let selector: Labels = root.parse(NODE_SELECTOR, &FieldPath::default())?;
    if !selector.is_empty() {
        for pod_set in &mut pod_sets {
            pod_set.node_selector = selector.clone();
            pod_set.unread_selector = Some(FieldPath::new(NODE_SELECTOR));
        }
    }
    Ok(pod_sets)
}

/// Reads `spec.driver` or `spec.executor`.
fn pod_set(role: &str, pod: &Json<'_>) -> Result<PodSet, ParseError> {
    let path = FieldPath::new("spec").key(role);
    let spark: SparkPod = pod.parse("", &path)?;
    let count = if role == "driver" { 1 } else { spark.instances.unwrap_or(0) };

    // Kueue reads neither the requests nor the affinity in the optional `template`, but the Spark operator does.
    let template = match pod.at("template") {
        Some(template) => PodSet::from_template(template, path.clone().key("template"), role.into(), count)?,
        None => PodSet::default(),
    };
    let with_main_container = |main: Resources| -> Result<PodSet, ParseError> {
        let mut spec: PodSpec = pod.parse("", &path)?;
        spec.add_containers([main]);
        spec.add_containers(spark.sidecars.iter().map(|sidecar| sidecar.resources.clone()));
        Ok(spec.into_pod_set(path.clone(), role.into(), count))
    };
    let counted = spark.main_container(&template);
    let scheduled = with_main_container(Resources { requests: spark.real_requests(), ..counted.clone() })?;
    let mut pod_set = with_main_container(counted)?;
    pod_set.unseen_by_kueue = UnseenByKueue {
        requests: Some(scheduled.requests),
        node_selector: template.node_selector,
        tolerations: template.tolerations,
        has_runtime_class: template.unseen_by_kueue.has_runtime_class,
    };
    // The operator replaces the template's affinity with the one that we write. So where only the template has an
    // affinity, ours must start from that one.
    if pod_set.affinity_depth == 0 && template.affinity_depth > 0 {
        pod_set.terms = template.terms;
        pod_set.affinity_depth = template.affinity_depth;
        pod_set.inherits_affinity = Some(template.path);
    }
    pod_set.topology = pod.at("annotations").and_then(topology::from_annotations).or(template.topology);
    (pod_set.claims_devices, pod_set.claims) = (template.claims_devices, template.claims);
    Ok(PodSet { annotations: spark.annotations, annotations_path: path.key("annotations"), ..pod_set })
}

impl SparkPod {
    /// The least that Spark requests for its own container. Without a stated overhead it adds 384Mi or more.
    fn real_requests(&self) -> Amounts {
        let cpu = self.core_request.or(self.cores).unwrap_or(Quantity::from_units(1));
        let overhead = self.memory_overhead.as_deref().and_then(java_memory).unwrap_or(Quantity::from_mib(384));
        let memory = self.memory.as_deref().and_then(java_memory).unwrap_or_default() + overhead;
        [("cpu", cpu), ("memory", memory)].into_iter().collect()
    }

    /// The resources of Spark's own container. Kueue counts neither `cores` nor the memory overhead.
    fn main_container(&self, template: &PodSet) -> Resources {
        let amounts = |cpu: Option<Quantity>, memory: &Option<Name>| {
            let cpu = cpu.map(|cpu| (Name::from("cpu"), cpu));
            cpu.into_iter().chain(memory.as_deref().and_then(java_memory).map(|memory| ("memory".into(), memory)))
        };
        let gpu = self.gpu.iter().map(|gpu| (&gpu.name, &gpu.quantity));
        let devices = gpu.chain(template.requests.iter().filter(|(name, _)| name.contains('/')));
        let devices = devices.filter(|(name, amount)| !name.is_empty() && amount.is_positive());
        let devices = devices.map(|(name, amount)| (name.clone(), *amount));
        Resources {
            requests: amounts(self.core_request, &self.memory).collect(),
            limits: amounts(self.core_limit, &self.memory_limit).chain(devices).collect(),
        }
    }
}

/// Reads an amount of memory as Java writes it, where `512m` and `4g` mean `512Mi` and `4Gi`.
fn java_memory(text: &str) -> Option<Quantity> {
    let upper = text.to_ascii_uppercase();
    let upper = upper.trim_end_matches('B').trim_end_matches('I');
    let suffix = if upper.ends_with(['K', 'M', 'G', 'T', 'P']) { "i" } else { "" };
    format!("{upper}{suffix}").parse().ok()
}
