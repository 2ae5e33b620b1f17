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
        let path = FieldPath::new("spec").key(role);
        let Some(pod) = root.at("spec").and_then(|spec| spec.get(role)).filter(|pod| pod.is_object()) else { continue };
        let spark: SparkPod = pod.parse("", &path)?;
        let count = if role == "driver" { 1 } else { spark.instances.unwrap_or(0) };
        let mut pod_set = pod.parse::<PodSpec>("", &path)?.into_pod_set(path.clone(), role.into(), count);

        // Kueue reads neither the requests nor the affinity in `template`, but the operator does. It sets the pod's
        // affinity to the one that we write, so the template's is carried over when there is no other.
        let template = pod
            .at("template")
            .map(|template| PodSet::from_template(template, path.clone().key("template"), role.into(), count));
        let template = template.transpose()?.unwrap_or_default();
        if pod_set.affinity_depth == 0 && template.affinity_depth > 0 {
            (pod_set.terms, pod_set.affinity_depth) = (template.terms, template.affinity_depth);
            pod_set.inherits_affinity = Some(template.path);
        }
        let asked = [
            spark.core_request.map(|cpu| ("cpu".into(), cpu)),
            spark.memory.and_then(|memory| java_memory(&memory)).map(|memory| ("memory".into(), memory)),
            spark.gpu.map(|gpu| (gpu.name, gpu.quantity)),
        ];
        let devices = template
            .requests
            .iter()
            .filter(|(name, _)| name.contains('/'))
            .map(|(name, amount)| (name.clone(), *amount));
        pod_set.requests =
            asked.into_iter().flatten().chain(devices).filter(|(_, amount)| amount.is_positive()).collect();
        pod_set.limits = pod_set.requests.clone();
        pod_set.claims_devices = template.claims_devices;
        pod_sets.push(PodSet { annotations: spark.annotations, annotations_path: path.key("annotations"), ..pod_set });
    }
    Ok(pod_sets)
}

/// Java writes `512m` and `4g` for `512Mi` and `4Gi`.
fn java_memory(text: &str) -> Option<Quantity> {
    let upper = text.to_ascii_uppercase();
    let upper = upper.trim_end_matches('B').trim_end_matches('I');
    let suffix = if upper.ends_with(['K', 'M', 'G', 'T', 'P']) { "i" } else { "" };
    format!("{upper}{suffix}").parse().ok()
}
