//! SparkApplication, whose driver and executor describe pods in Spark's own terms.

use serde::Deserialize;

use super::json::Json;
use super::pod::{PodSet, PodSpec};
use crate::k8s::{FieldPath, Labels, Name, ParseError, Quantity, our_annotations};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SparkPod {
    #[serde(deserialize_with = "our_annotations")]
    annotations: Labels,
    core_request: Option<Quantity>,
    memory: Option<Name>,
    gpu: Option<SparkGpu>,
    instances: Option<u32>,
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
    Ok(pod_sets)
}

/// Reads `spec.driver` or `spec.executor`.
fn pod_set(role: &str, pod: &Json<'_>) -> Result<PodSet, ParseError> {
    let path = FieldPath::new("spec").key(role);
    let spark: SparkPod = pod.parse("", &path)?;
    let count = if role == "driver" { 1 } else { spark.instances.unwrap_or(0) };
    let mut pod_set = pod.parse::<PodSpec>("", &path)?.into_pod_set(path.clone(), role.into(), count);

    // Kueue reads neither the requests nor the affinity in the optional `template`, but the Spark operator does.
    let template = match pod.at("template") {
        Some(template) => PodSet::from_template(template, path.clone().key("template"), role.into(), count)?,
        None => PodSet::default(),
    };
    // The operator replaces the template's affinity with the one that we write. So where only the template has an
    // affinity, ours must start from that one.
    if pod_set.affinity_depth == 0 && template.affinity_depth > 0 {
        pod_set.terms = template.terms;
        pod_set.affinity_depth = template.affinity_depth;
        pod_set.inherits_affinity = Some(template.path);
    }
    let spark_requests = [
        spark.core_request.map(|cpu| ("cpu".into(), cpu)),
        spark.memory.and_then(|memory| java_memory(&memory)).map(|memory| ("memory".into(), memory)),
        spark.gpu.map(|gpu| (gpu.name, gpu.quantity)),
    ];
    let extended_resources =
        template.requests.iter().filter(|(name, _)| name.contains('/')).map(|(name, amount)| (name.clone(), *amount));
    let requests = spark_requests.into_iter().flatten().chain(extended_resources);
    pod_set.requests = requests.filter(|(_, amount)| amount.is_positive()).collect();
    pod_set.limits = pod_set.requests.clone();
    pod_set.claims_devices = template.claims_devices;
    Ok(PodSet { annotations: spark.annotations, annotations_path: path.key("annotations"), ..pod_set })
}

/// Reads an amount of memory as Java writes it, where `512m` and `4g` mean `512Mi` and `4Gi`.
fn java_memory(text: &str) -> Option<Quantity> {
    let upper = text.to_ascii_uppercase();
    let upper = upper.trim_end_matches('B').trim_end_matches('I');
    let suffix = if upper.ends_with(['K', 'M', 'G', 'T', 'P']) { "i" } else { "" };
    format!("{upper}{suffix}").parse().ok()
}
