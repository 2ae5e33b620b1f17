//! Our own custom resources. Their doc comments are what `kubectl explain` shows.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{
    Arch, Baseline, Catalog, Cloud, Clouds, DEFAULT_TOLERANCE, Family, Features, InvalidValue, MachineType,
};
use crate::k8s::{Labels, is_label_key, is_label_value, items, or_default};
use crate::text::{closest, listed, shortened};

pub const GROUP: &str = "flavorguard.dev";

/// Sets baselines, orders and rule severities for the ClusterQueues that it selects. Every policy that selects a
/// queue applies to it.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "flavorguard.dev", version = "v1alpha1", kind = "FlavorPolicy", plural = "flavorpolicies")]
#[kube(status = "FlavorPolicyStatus")]
#[kube(
    category = "flavorguard",
    doc = "FlavorPolicy sets CPU and GPU baselines, a flavor order and rule severities for Kueue's ClusterQueues.",
    printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}"#,
    printcolumn = r#"{"name": "Baseline", "type": "string", "jsonPath": ".spec.cpuBaseline.anyOf"}"#,
    printcolumn = r#"{"name": "Order", "type": "string", "jsonPath": ".spec.flavorOrder"}"#,
    printcolumn = r#"{"name": "Queues", "type": "integer", "jsonPath": ".status.selectedQueues"}"#,
    printcolumn = r#"{"name": "Denials", "type": "integer", "jsonPath": ".status.denials"}"#,
    printcolumn = r#"{"name": "Warnings", "type": "integer", "jsonPath": ".status.warnings"}"#,
    printcolumn = r#"{"name": "Would-Deny", "type": "integer", "jsonPath": ".status.wouldDeny"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct FlavorPolicySpec {
    /// Enforce or Audit. Under Audit the policy changes no workload and refuses nothing, and warns of what it would do.
    #[serde(default, deserialize_with = "or_default")]
    pub mode: PolicyMode,
    /// Selects ClusterQueues by their labels. Absent selects every queue.
    pub cluster_queue_selector: Option<LabelSelector>,
    /// The least CPU on which the workloads of these queues may run.
    pub cpu_baseline: Option<CpuBaseline>,
    /// The instruction sets that those CPUs must all have, such as avx512f, amx or x86-64-v4.
    #[schemars(length(min = 1, max = 32), inner(length(min = 1, max = 64)))]
    pub cpu_features: Option<Vec<String>>,
    /// The least GPU for those of their pods that request a whole nvidia.com/gpu or amd.com/gpu.
    pub gpu_baseline: Option<GpuBaseline>,
    /// The order that each resource group's flavors must be in. Later entries break ties.
    #[schemars(length(min = 1, max = 3), extend("x-kubernetes-validations" = [{
        "rule": "!('SpotFirst' in self && 'OnDemandFirst' in self)",
        "message": "SpotFirst and OnDemandFirst contradict each other; keep one of them",
    }]))]
    pub flavor_order: Option<Vec<FlavorOrder>>,
    /// Sets of resources that must share a resource group, such as [cpu, memory].
    #[schemars(length(max = 64), inner(length(min = 2, max = 64)))]
    pub coupled_resources: Option<Vec<Vec<String>>>,
    /// Deny, Warn or Ignore, by rule id (`flavorguard rules` lists them). The strictest that any policy sets
    /// replaces the rule's default.
    pub rules: Option<BTreeMap<String, RuleSetting>>,
}

impl FlavorPolicySpec {
    /// The features that `cpuFeatures` names, if it is set.
    pub fn features(&self) -> Option<Result<Features, InvalidValue>> {
        self.cpu_features.as_ref().map(|names| Features::parse(&names.join(",")))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PolicyMode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CpuBaseline {
    /// Families (c6i, gcp/c3), types (c6i.large), CPUs (icelake) or scores (amd64/95). Meeting any one is enough.
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 128)))]
    pub any_of: Vec<String>,
    /// How far below the baseline a family may score, from 0 to 50. The default is 15.
    #[schemars(range(min = 0, max = 50))]
    pub tolerance_percent: Option<f64>,
    /// Whether AWS's flex families, which may be throttled on long jobs, count. The default is true.
    pub allow_flex: Option<bool>,
}

impl CpuBaseline {
    pub fn resolve(&self, catalog: &Catalog, clouds: Clouds) -> Result<Baseline, InvalidValue> {
        let tolerance = format!("{}%", self.tolerance_percent.unwrap_or(DEFAULT_TOLERANCE));
        let baseline = Baseline::parse(&self.any_of.join(","), Some(&tolerance), catalog, clouds)?;
        Ok(Baseline { allow_flex: self.allow_flex.unwrap_or(true), ..baseline })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GpuBaseline {
    /// Models (a100-40gb, mi300x) or amounts of memory (nvidia/40Gi). Meeting any one is enough.
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 128)))]
    pub any_of: Vec<String>,
    /// How far below a model's bandwidth and throughput a GPU may be, from 0 to 50. The default is 15.
    #[schemars(range(min = 0, max = 50))]
    pub tolerance_percent: Option<f64>,
}

impl GpuBaseline {
    pub fn resolve(&self) -> Result<crate::catalog::GpuBaseline, InvalidValue> {
        let tolerance = self.tolerance_percent.map(|percent| format!("{percent}%"));
        crate::catalog::GpuBaseline::parse(&self.any_of.join(","), tolerance.as_deref())
    }
}

/// What the server finds in the ClusterQueues that the policy selects, as they are stored now.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FlavorPolicyStatus {
    /// How many ClusterQueues the policy selects.
    pub selected_queues: i32,
    /// How many of their findings would refuse the queue if it were created now.
    pub denials: i32,
    /// How many of their findings are warnings.
    pub warnings: i32,
    /// Under mode Audit, how many of those warnings would be denials if the policy were enforced.
    pub would_deny: i32,
    /// The queues, those with the worst findings first. At most 200 queues and 200 findings are listed.
    pub queues: Vec<QueueStatus>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct QueueStatus {
    /// The ClusterQueue's name.
    pub name: String,
    /// What is wrong with it. `flavorguard check --cluster` gives the fixes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<QueueFinding>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct QueueFinding {
    /// The rule's id, as `flavorguard rules` lists it.
    pub rule: String,
    /// Either deny or warn.
    pub severity: String,
    /// The path of the field at fault.
    pub field: String,
    /// What is wrong, and what will happen to jobs.
    pub message: String,
}

#[allow(clippy::enum_variant_names, reason = "these are the words that users write")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum FlavorOrder {
    SpotFirst,
    OnDemandFirst,
    CheapestFirst,
    FastestFirst,
}

impl FlavorOrder {
    const ALL: [Self; 4] = [Self::SpotFirst, Self::OnDemandFirst, Self::CheapestFirst, Self::FastestFirst];

    pub fn name(self) -> &'static str {
        match self {
            Self::SpotFirst => "SpotFirst",
            Self::OnDemandFirst => "OnDemandFirst",
            Self::CheapestFirst => "CheapestFirst",
            Self::FastestFirst => "FastestFirst",
        }
    }

    pub fn is_by_capacity(self) -> bool {
        matches!(self, Self::SpotFirst | Self::OnDemandFirst)
    }

    /// Reads the `flavor-order` annotation.
    pub fn parse(text: &str) -> Result<Vec<Self>, InvalidValue> {
        let names = Self::ALL.map(Self::name);
        let orders = items(text).map(|word| {
            Self::ALL.into_iter().find(|order| order.name().eq_ignore_ascii_case(word)).ok_or_else(|| InvalidValue {
                problem: format!("`{}` is not an order", shortened(word, 40)),
                help: match closest(word, names) {
                    Some(near) => format!("did you mean {near}?"),
                    None => format!("write one or more of {}", listed(names, "and")),
                },
            })
        });
        let mut orders: Vec<Self> = orders.collect::<Result<_, _>>()?;
        let mut seen = BTreeSet::new();
        orders.retain(|order| seen.insert(*order));
        Self::validate(&orders).map(|()| orders)
    }

    /// Refuses a list of orders that is empty or contradicts itself.
    pub fn validate(orders: &[Self]) -> Result<(), InvalidValue> {
        if orders.is_empty() {
            return Err(InvalidValue {
                problem: "no order is named".to_owned(),
                help: format!("write one or more of {}", listed(Self::ALL.map(Self::name), "and")),
            });
        }
        if orders.contains(&Self::SpotFirst) && orders.contains(&Self::OnDemandFirst) {
            return Err(InvalidValue {
                problem: "SpotFirst and OnDemandFirst contradict each other".to_owned(),
                help: "keep one of them".to_owned(),
            });
        }
        Ok(())
    }
}

/// What becomes of a rule's findings. The values run from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum RuleSetting {
    Ignore,
    Warn,
    Deny,
}

/// Adds a family to the machine catalog, or corrects the one of the same name. Give `like`, or `arch` and `score`.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "flavorguard.dev", version = "v1alpha1", kind = "MachineFamily", plural = "machinefamilies")]
#[kube(
    category = "flavorguard",
    doc = "MachineFamily adds a family of machines to flavorguard's catalog, or corrects one.",
    printcolumn = r#"{"name": "Like", "type": "string", "jsonPath": ".spec.like"}"#,
    printcolumn = r#"{"name": "Arch", "type": "string", "jsonPath": ".spec.arch"}"#,
    printcolumn = r#"{"name": "Score", "type": "number", "jsonPath": ".spec.score"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.like) || has(self.score) || has(self.scorePerVcpu) || has(self.types) || has(self.features) || has(self.nodeSelector)",
    "message": "set like to a family with the same CPU, or set arch and score",
}]))]
#[serde(rename_all = "camelCase")]
pub struct MachineFamilySpec {
    /// A family or a CPU whose architecture, scores and features this one takes, such as c6a, gcp/c3 or icelake.
    pub like: Option<String>,
    /// The CPU architecture: amd64 or arm64.
    // The field may be null, so an enum would have to list null, and kubectl refuses such a CRD inside a List.
    #[schemars(with = "Option<String>", extend("x-kubernetes-validations" = [{
        "rule": "self in ['amd64', 'arm64']",
        "message": "must be amd64 or arm64",
    }]))]
    pub arch: Option<Arch>,
    /// The speed of one thread, where c6i is 100.
    #[schemars(range(min = 1, max = 10000))]
    pub score: Option<f64>,
    /// The speed of each vCPU when all are busy, where c6i is 100.
    #[schemars(range(min = 1, max = 10000))]
    pub score_per_vcpu: Option<f64>,
    /// The values of node.kubernetes.io/instance-type on this family's nodes.
    #[schemars(length(max = 1024), inner(length(min = 1, max = 63)))]
    pub types: Option<Vec<String>>,
    /// Labels that make a node one of this family, whatever its instance type. Where several selectors match a node,
    /// the one with the most labels wins.
    #[schemars(extend("minProperties" = 1, "maxProperties" = MAX_SELECTOR_LABELS))]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The instruction sets that all of its nodes have, such as x86-64-v4 and amx. They replace those of `like`.
    #[schemars(length(min = 1, max = 32), inner(length(min = 1, max = 64)))]
    pub features: Option<Vec<String>>,
    /// The family's name where it cannot be the object's: Dads_v5, or gcp/c3 for a name that two clouds use.
    pub family: Option<String>,
}

/// The most labels in a MachineFamily's selector. Each may go into the affinity of every guarded pod.
const MAX_SELECTOR_LABELS: usize = 8;

impl MachineFamilySpec {
    /// The labels of `nodeSelector`, which are none if it is not set.
    pub fn selector(&self) -> Result<Labels, InvalidValue> {
        let Some(labels) = &self.node_selector else { return Ok(Labels::EMPTY) };
        let problem = match labels.iter().find(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
            Some((key, value)) => format!("no node can have the label `{}`", shortened(&format!("{key}: {value}"), 80)),
            None if labels.is_empty() => "an empty selector would claim every node".to_owned(),
            None if labels.len() > MAX_SELECTOR_LABELS => format!("the selector has over {MAX_SELECTOR_LABELS} labels"),
            None => return Ok(labels.iter().map(|(key, value)| (key.as_str(), value.into())).collect()),
        };
        Err(InvalidValue {
            problem,
            help: "give the fewest labels that set these nodes apart, such as rack: a".to_owned(),
        })
    }

    /// The catalog rows for the MachineFamily called `name`. `catalog` holds the families that it may correct or name
    /// in `like`.
    pub fn resolve(&self, name: &str, catalog: &Catalog) -> Result<(Family, Vec<MachineType>), InvalidValue> {
        let name = self.family.as_deref().unwrap_or(name).trim();
        let (qualifier, bare) = name.split_once('/').unwrap_or(("", name));
        // A MachineFamily corrects the family in the catalog that has its name, if there is one.
        let corrected = match catalog.lookup(name, Clouds::default()) {
            Ok(machine) => Some(machine.family).filter(|family| family.name.eq_ignore_ascii_case(bare)),
            Err(ambiguous) if qualifier.is_empty() && catalog.families_named(name).count() > 1 => {
                return Err(InvalidValue { help: format!("{} in spec.family", ambiguous.help), ..ambiguous });
            }
            Err(_) => None,
        };
        let like = self.like.as_ref().map(|like| catalog.lookup_cpu(like.trim(), Clouds::default())).transpose()?;
        let model = like.map(|machine| machine.family).or(corrected).cloned().unwrap_or_default();
        let cloud = Cloud::ALL.into_iter().find(|cloud| cloud.name() == qualifier).unwrap_or_default();
        let features = self.features.as_ref().map(|names| Features::parse(&names.join(","))).transpose()?;
        let arch = self.arch.or(model.arch).or(features.and_then(Features::arch));
        let family = Family {
            cloud: corrected.map_or(cloud, |family| family.cloud),
            name: corrected.map_or(bare.into(), |family| family.name.clone()),
            arch,
            score: self.score.or(model.score),
            // A new score drops the inherited figure for busy vCPUs, since the two would describe different CPUs.
            score_per_vcpu: self.score_per_vcpu.or(model.score_per_vcpu.filter(|_| self.score.is_none())),
            features: features.map(Features::with_implied).or(model.features.filter(|_| arch == model.arch)),
            features_of_some: if features.is_some() { Features::default() } else { model.features_of_some },
            microarchitecture: model.microarchitecture.filter(|_| self.score.is_none() && arch == model.arch),
            selector: self.selector()?,
            basis: "declared".into(),
            samples: 0,
            ..model
        };
        if let Some(features) = features.filter(|features| features.arch() != arch) {
            return Err(InvalidValue {
                problem: format!(
                    "{} is {}, which cannot have {}",
                    family.name,
                    arch.map_or("", Arch::name),
                    features.in_words()
                ),
                help: "correct `features`, or `like` and `arch`".to_owned(),
            });
        }
        // A family that is declared only for its features, or for those of a CPU design, needs no score.
        let has_features = features.is_some() || family.microarchitecture.is_some();
        if family.arch.is_none() || !family.score.map_or(has_features, |score| score > 0.0) {
            return Err(InvalidValue {
                problem: format!("{} would have no architecture or no score", family.name),
                help: "set `like` to a scored family with the same CPU, or set both `arch` and `score`".to_owned(),
            });
        }
        // These names go into workloads' affinity. One that is not a valid label value would make the API server refuse
        // every such workload.
        let is_usable = |name: &str| !name.is_empty() && is_label_value(name);
        if !is_usable(&family.name) {
            return Err(InvalidValue {
                problem: format!("no node can have the family `{}`", shortened(&family.name, 80)),
                help: "name it with up to 63 letters, digits, `-`, `_` and `.`".to_owned(),
            });
        }
        let types = self.types.iter().flatten().filter(|name| is_usable(name.trim())).map(|name| {
            let known = catalog.listed_type(name).map(|(_, size)| size.clone()).unwrap_or_default();
            MachineType { cloud: family.cloud, name: name.trim().into(), family: family.name.clone(), ..known }
        });
        let types = types.collect();
        Ok((family, types))
    }
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;

    use super::*;
    use crate::dev::testing::assert_generated;

    #[test]
    fn the_generated_crds_are_fresh() {
        for crd in [FlavorPolicy::crd(), MachineFamily::crd()] {
            let yaml = serde_saphyr::to_string(&crd).unwrap();
            let text = format!("# Generated from src/crd.rs by `UPDATE=1 cargo test generated`.\n{yaml}");
            assert_generated(&format!("crds/{}.yaml", crd.spec.names.plural), &text);
        }
    }
}
