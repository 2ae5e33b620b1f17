//! A shorthand for the clusters in the rules' tables of cases.

use serde_json::{Value, json};

use crate::dev::builders;

#[derive(Clone, Default)]
pub struct Setup(Vec<Value>);

/// Flavors that are each named after their family on Karpenter for AWS.
pub fn families(names: &str) -> Setup {
    names.split_whitespace().fold(Setup::default(), |setup, name| setup.flavor(name, &format!("family={name}")))
}

pub fn flavor(name: &str, labels: &str) -> Setup {
    Setup::default().flavor(name, labels)
}

/// Reads labels written as `family=c6i pool=a`, with short names for the well-known keys.
fn labels(text: &str) -> Value {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let key = |key| match key {
        "family" => "karpenter.k8s.aws/instance-family",
        "generation" => "karpenter.k8s.aws/instance-generation",
        "capacity" => "karpenter.sh/capacity-type",
        "gke" => "cloud.google.com/machine-family",
        "type" => "node.kubernetes.io/instance-type",
        "arch" => "kubernetes.io/arch",
        other => other,
    };
    pairs.map(|(name, value)| (key(name), value)).collect()
}

/// Reads resource groups written as `cpu memory: a, b 0 0; gpu: c 4/2/1`.
///
/// Amounts are nominal/borrowing/lending, and ample where they are left out.
/// Without the part before the colon, a group covers cpu and memory.
fn groups(text: &str) -> Vec<Value> {
    let group = |text: &str| {
        let (resources, flavors) = text.split_once(':').unwrap_or(("cpu memory", text));
        let resources: Vec<_> =
            resources.split_whitespace().map(|name| if name == "gpu" { "nvidia.com/gpu" } else { name }).collect();
        let flavors = flavors.split(',').filter(|flavor| !flavor.trim().is_empty()).map(|flavor| {
            let mut words = flavor.split_whitespace();
            let name = words.next();
            let quotas = resources.iter().map(|resource| {
                let amounts =
                    words.next().unwrap_or(if resource.eq_ignore_ascii_case("memory") { "32Gi" } else { "8" });
                let amounts = ["nominalQuota", "borrowingLimit", "lendingLimit"].into_iter().zip(amounts.split('/'));
                std::iter::once(("name", *resource)).chain(amounts.filter(|(_, amount)| !amount.is_empty())).collect()
            });
            json!({"name": name, "resources": quotas.collect::<Vec<Value>>()})
        });
        json!({"coveredResources": resources, "flavors": flavors.collect::<Vec<_>>()})
    };
    text.split(';').filter(|text| !text.is_empty()).map(group).collect()
}

impl Setup {
    fn with(mut self, object: Value) -> Self {
        self.0.push(object);
        self
    }

    pub fn object(self, api_version: &str, kind: &str, name: &str, spec: Value) -> Self {
        self.with(builders::object(api_version, kind, name, spec))
    }

    pub fn kueue(self, kind: &str, name: &str, spec: Value) -> Self {
        self.with(builders::kueue(kind, name, spec))
    }

    pub fn flavor(self, name: &str, node_labels: &str) -> Self {
        self.with(builders::flavor(name, labels(node_labels)))
    }

    /// Adds the ClusterQueue `batch`.
    pub fn queue(self, resource_groups: &str) -> Self {
        self.with(builders::cluster_queue("batch", &groups(resource_groups)))
    }

    /// Adds a ClusterQueue that is a member of `cohort`.
    pub fn member(self, name: &str, cohort: &str, resource_groups: &str) -> Self {
        self.queue(resource_groups).merge(json!({"metadata": {"name": name}, "spec": {"cohortName": cohort}}))
    }

    pub fn cohort(self, name: &str, parent: &str, resource_groups: &str) -> Self {
        self.kueue("Cohort", name, json!({"parentName": parent, "resourceGroups": groups(resource_groups)}))
    }

    pub fn policy(self, name: &str, spec: Value) -> Self {
        self.with(builders::flavor_policy(name, spec))
    }

    pub fn machine_family(self, name: &str, spec: Value) -> Self {
        self.with(builders::machine_family(name, spec))
    }

    pub fn node(self, name: &str, node_labels: &str) -> Self {
        self.with(builders::node(name, labels(node_labels)))
    }

    /// Adds a NodePool on AWS, with requirements written as `family=c6i,m6i capacity=spot`.
    pub fn pool(self, name: &str, requirements: &str) -> Self {
        let requirement = |(key, values): (&String, &Value)| json!({"key": key, "operator": "In", "values": Vec::from_iter(values.as_str().unwrap().split(','))});
        let requirements = labels(requirements).as_object().unwrap().iter().map(requirement).collect();
        self.with(builders::node_pool(name, "karpenter.k8s.aws", requirements))
    }

    /// Applies a JSON merge patch to the object that was added last.
    pub fn merge(mut self, patch: Value) -> Self {
        json_patch::merge(self.0.last_mut().unwrap(), &patch);
        self
    }

    pub fn spec(self, spec: Value) -> Self {
        self.merge(json!({"spec": spec}))
    }

    pub fn annotated(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {format!("flavorguard.dev/{key}"): value}}}))
    }

    pub fn baseline(self, baseline: &str) -> Self {
        self.annotated("cpu-baseline", baseline)
    }

    pub fn order(self, order: &str) -> Self {
        self.annotated("flavor-order", order)
    }

    pub fn yaml(&self) -> String {
        self.0.iter().map(|object| format!("---\n{object}\n")).collect()
    }
}
