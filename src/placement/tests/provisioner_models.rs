//! How each provisioner decides on a node for a pending pod, written on plain JSON.
//!
//! Each model follows the upstream files that it names, and keeps only what a node affinity can change.

use std::collections::BTreeMap;

use serde_json::Value;

use super::model::{ModelLabels, TERMS, expressions, holds, schedules, selector};

pub const TYPE: &str = "node.kubernetes.io/instance-type";
pub const GKE_FAMILY: &str = "cloud.google.com/machine-family";
pub const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
pub const GKE_CLASS: &str = "cloud.google.com/compute-class";

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> ModelLabels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn terms(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.pointer(TERMS).and_then(Value::as_array).into_iter().flatten()
}

fn key(expression: &Value) -> &str {
    expression["key"].as_str().unwrap()
}

/// Every key that the pod names, under any operator.
fn all_keys(pod: &Value) -> impl Iterator<Item = &str> {
    selector(pod).map(|(key, _)| key.as_str()).chain(terms(pod).flat_map(expressions).map(key))
}

/// A group of Cluster Autoscaler's. It grows if the pod passes its template, and the node that joins may differ from
/// that: Cluster API's template for a group at zero has no instance type (`clusterapi_nodegroup.go` in
/// kubernetes/autoscaler).
#[derive(Clone, Debug)]
pub struct NodeGroup {
    pub template: ModelLabels,
    pub node: ModelLabels,
}

impl NodeGroup {
    pub fn launches(&self, pod: &Value) -> Option<ModelLabels> {
        schedules(pod, &self.template).then(|| self.node.clone())
    }
}

/// GKE's node auto-provisioning, after `pod_requirements.go`, `machine_selection.go` and `injection.go` in
/// GoogleCloudPlatform/cluster-autoscaler.
#[derive(Clone, Debug)]
pub struct AutoProvisioning {
    /// Every node that GKE can make, before it has a pool or a ComputeClass.
    pub offerings: Vec<ModelLabels>,
}

impl AutoProvisioning {
    /// The one custom ComputeClass, whose rule names a family.
    pub const CUSTOM_CLASS: (&str, &str) = ("fast", "c4");

    /// The values that the pod is taken to want for each key. No values stand for any.
    fn wanted_labels(pod: &Value) -> BTreeMap<&str, Vec<&str>> {
        let mut wanted: BTreeMap<_, _> = selector(pod).map(|(key, value)| (key.as_str(), vec![value])).collect();
        for expression in terms(pod).flat_map(expressions) {
            if expression["operator"] == "In" {
                let values = expression["values"].as_array().unwrap().iter().map(|value| value.as_str().unwrap());
                wanted.insert(key(expression), values.collect());
            } else if expression["operator"] == "Exists" {
                wanted.entry(key(expression)).or_default();
            }
        }
        wanted
    }

    pub fn launches(&self, pod: &Value) -> Vec<ModelLabels> {
        let wanted = Self::wanted_labels(pod);
        // Any other key is taken for workload separation, for which these pods lack the toleration.
        if !wanted.keys().all(|key| key.contains("cloud.google.com/") || key.contains("kubernetes.io/")) {
            return Vec::new();
        }
        let single = |key| wanted.get(key).filter(|values| values.len() == 1).map(|values| values[0]);
        let families = match (single(GKE_CLASS), single(GKE_FAMILY)) {
            (Some(class), _) if class == Self::CUSTOM_CLASS.0 => vec![Self::CUSTOM_CLASS.1],
            (Some("Balanced"), None) => vec!["n2", "n2d"],
            (Some("Balanced"), Some(_)) | (Some("Performance"), None) => Vec::new(),
            (_, Some(family)) => vec![family],
            (_, None) => vec!["e2"],
        };
        let is_considered = |node: &&ModelLabels| {
            families.contains(&node[GKE_FAMILY].as_str())
                && wanted.get(TYPE).is_none_or(|types| types.contains(&node[TYPE].as_str()))
        };
        let in_new_pool = |node: &ModelLabels| {
            let mut node = node.clone();
            node.extend(labels([(GKE_POOL, "nap-new")]));
            node.extend(single(GKE_CLASS).map(|class| (GKE_CLASS.to_owned(), class.to_owned())));
            node
        };
        self.offerings.iter().filter(is_considered).map(in_new_pool).filter(|node| schedules(pod, node)).collect()
    }
}

/// Whether Autopilot's admission lets the pod in. It has no public source: these are among the keys that its refusals
/// list as allowed (GoogleCloudPlatform/ai-on-gke, pull request 983). Nothing is known of the last two.
pub fn autopilot_admits(pod: &Value) -> bool {
    let allowed = [GKE_CLASS, GKE_FAMILY, "topology.kubernetes.io/zone", "cloud.google.com/gke-provisioning", TYPE];
    all_keys(pod).all(|key| allowed.contains(&key))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Aws,
    AutoMode,
    Azure,
}

/// Karpenter, after `provisioner.go`, `requirements.go` and `nodeclaimtemplate.go` in kubernetes-sigs/karpenter, and
/// each provider's `labels.go` and NodeClaim CRD. Auto Mode is taken to restrict its domain as the others do.
#[derive(Clone, Debug)]
pub struct Karpenter {
    pub provider: Provider,
    /// Every node that its NodePools allow.
    pub offerings: Vec<ModelLabels>,
}

impl Karpenter {
    const MADE_UP: &str = "5577006791947779410";

    /// Whether a pod that names this key, in any term, is ignored.
    fn is_restricted(&self, key: &str) -> bool {
        let own_domain = match self.provider {
            Provider::Aws => "karpenter.k8s.aws/",
            Provider::AutoMode => "eks.amazonaws.com/",
            Provider::Azure => "karpenter.azure.com/",
        };
        let is_well_known = self.offerings.iter().any(|node| node.contains_key(key));
        key == "kubernetes.io/hostname"
            || (!is_well_known && (key.starts_with("karpenter.sh/") || key.starts_with(own_domain)))
    }

    fn crd_refuses(&self, key: &str) -> bool {
        let is_reserved = key.starts_with("kubernetes.azure.com/") && key != "kubernetes.azure.com/mode";
        self.provider == Provider::Azure && (is_reserved || ["agentpool", "accelerator"].contains(&key))
    }

    pub fn launches(&self, pod: &Value) -> Vec<ModelLabels> {
        if all_keys(pod).any(|key| self.is_restricted(key)) {
            return Vec::new();
        }
        // The terms are tried in order, and the first that a NodePool can meet goes into the NodeClaim.
        let mut attempts: Vec<Vec<&Value>> = terms(pod).map(expressions).collect();
        attempts.resize(attempts.len().max(1), Vec::new());
        for required in attempts {
            let meets = |node: &&ModelLabels| {
                selector(pod).all(|(key, value)| node.get(key).is_some_and(|own| own == value))
                    && required.iter().all(|expression| holds(expression, node))
            };
            let mut nodes: Vec<ModelLabels> = self.offerings.iter().filter(meets).cloned().collect();
            if nodes.is_empty() {
                continue;
            }
            if required.iter().any(|expression| self.crd_refuses(key(expression))) {
                return Vec::new();
            }
            for node in &mut nodes {
                for expression in required.iter().filter(|expression| expression["operator"] == "NotIn") {
                    node.entry(key(expression).to_owned()).or_insert_with(|| Self::MADE_UP.to_owned());
                }
            }
            return nodes;
        }
        Vec::new()
    }
}
