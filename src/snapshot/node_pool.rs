//! Karpenter's NodePools: which labels a pool can give a node, and on which machines.

use serde::Deserialize;

use super::FutureLabel;
use crate::catalog::{Baseline, Capacity, Catalog, Cloud, InvalidValue, Machines, Platform};
use crate::k8s::{
    Labels, Map, Metadata, Name, Operator, ParseError, Quantity, Requirement, Taint, annotation, from_json, or_default,
};
use crate::kueue::Resource;
use crate::text::shortened;

/// The key by which a NodePool's requirement names a baseline. Karpenter has no such label and its CRD refuses the key,
/// so the mutating webhook replaces the requirement before the pool is stored.
pub const BASELINE_REQUIREMENT: &str = "karpenter.k8s.aws/baseline-instance-family-performance";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Resource<NodePoolSpec>")]
pub struct NodePool {
    pub metadata: Metadata,
    /// Whether `metadata.annotations` exists. If not, a patch must create the map before adding to it.
    pub has_annotations: bool,
    /// The requirements as they are written in `spec.template.spec.requirements`.
    pub requirements: Vec<Requirement>,
    /// The labels that the pool gives to every node, including the one that holds the pool's name.
    pub node_labels: Labels,
    pub taints: Vec<Taint>,
    /// The taints that a node has only until it is ready.
    pub startup_taints: Vec<Taint>,
    pub platform: Option<Platform>,
    /// The most of each resource that the pool's nodes may have together.
    pub limits: Map<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePoolSpec {
    #[serde(deserialize_with = "or_default")]
    template: Resource<TemplateSpec>,
    /// Karpenter judges these. A limit that is no quantity is left out here, so that the pool can still be read.
    limits: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    #[serde(deserialize_with = "or_default")]
    requirements: Vec<Requirement>,
    #[serde(deserialize_with = "or_default")]
    node_class_ref: NodeClassRef,
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
    #[serde(deserialize_with = "or_default")]
    startup_taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: Name,
    kind: Name,
}

impl From<Resource<NodePoolSpec>> for NodePool {
    fn from(Resource { metadata, spec: NodePoolSpec { template, limits } }: Resource<NodePoolSpec>) -> Self {
        let TemplateSpec { requirements, node_class_ref: class, taints, startup_taints } = template.spec;
        let platform = match (class.group.as_str(), class.kind.as_str()) {
            ("karpenter.k8s.aws", _) | (_, "EC2NodeClass") => Some(Platform::KarpenterAws),
            ("eks.amazonaws.com", _) => Some(Platform::EksAuto),
            ("karpenter.azure.com", _) | (_, "AKSNodeClass") => Some(Platform::KarpenterAzure),
            _ => requirements.iter().find_map(|requirement| Platform::of_label(&requirement.key)),
        };
        let own = [("karpenter.sh/nodepool".into(), metadata.name.clone())];
        let given = template.metadata.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
        let limits = limits.as_object().into_iter().flatten();
        Self {
            limits: limits.filter_map(|(name, limit)| Some((name, Quantity::deserialize(limit).ok()?))).collect(),
            node_labels: own.into_iter().chain(given).collect(),
            metadata,
            has_annotations: false,
            requirements,
            taints,
            startup_taints,
            platform,
        }
    }
}

impl NodePool {
    pub(super) fn parse(json: &str) -> Result<Self, ParseError> {
        #[derive(Deserialize)]
        struct PoolOutline {
            metadata: Option<MetadataOutline>,
        }
        #[derive(Deserialize)]
        struct MetadataOutline {
            annotations: Option<serde::de::IgnoredAny>,
        }
        let has_annotations =
            from_json::<PoolOutline>(json)?.metadata.is_some_and(|metadata| metadata.annotations.is_some());
        Ok(Self { has_annotations, ..from_json(json)? })
    }

    /// The position of the pool's baseline requirement, and the baseline that it names. None if the pool has no such
    /// requirement.
    pub fn baseline(&self, catalog: &Catalog) -> Option<(usize, Result<Baseline, InvalidValue>)> {
        let mut found =
            self.requirements.iter().enumerate().filter(|(_, requirement)| requirement.key == BASELINE_REQUIREMENT);
        let (index, requirement) = found.next()?;
        let is_repeated = found.next().is_some();
        if requirement.operator != Operator::In || is_repeated {
            let problem = "a NodePool can have only one baseline requirement, and its operator must be In".to_owned();
            let family = requirement.values.first().map_or("FAMILY".into(), |value| shortened(value, 60));
            let help = format!("write `operator: In` and `values: [{family}]`, once");
            return Some((index, Err(InvalidValue { problem, help })));
        }
        let tolerance = self.metadata.annotation(annotation::CPU_TOLERANCE);
        let clouds = self.platform.and_then(Platform::cloud).into_iter().collect();
        Some((index, Baseline::parse(&requirement.values.join(","), tolerance, catalog, clouds)))
    }

    /// The machines on which this pool can launch a node that carries all of `labels`. None if it can launch no such
    /// node.
    pub fn machines_for(&self, labels: &Labels, catalog: &Catalog) -> Option<Machines> {
        if !labels.iter().all(|(key, value)| self.can_label(key, value)) {
            return None;
        }
        let cloud = self.platform.and_then(Platform::cloud);
        let mut machines = Machines::of_families(catalog, |family| family.is_in(cloud));
        machines.insert(None);
        // A pool that was read from a file still has its baseline requirement, which the webhook would have replaced
        // with a list of families.
        if let Some((_, Ok(baseline))) = self.baseline(catalog) {
            machines.retain(&baseline.filter(catalog).accepts);
        }
        let requirements = [self.requirements.clone(), self.node_labels.requirements(), labels.requirements()].concat();
        if let Some(selected) = catalog.selected_by(&requirements, true) {
            machines.retain(&selected);
        }
        (!machines.is_empty()).then_some(machines)
    }

    /// Whether this pool can launch a node that meets `requirement`.
    pub fn can_meet(&self, requirement: &Requirement) -> bool {
        let key = &requirement.key;
        if let Some(given) = self.node_labels.value(key) {
            return requirement.admits(Some(given));
        }
        let can_have = |value: &Name| requirement.admits(Some(value)) && self.can_label(key, value);
        let mut own = self.requirements.iter().filter(|own| own.key == *key);
        if let Some(list) = own.clone().find(|own| own.operator == Operator::In) {
            return list.values.iter().any(can_have);
        }
        match requirement.operator {
            Operator::In => requirement.values.iter().any(can_have),
            Operator::NotIn | Operator::DoesNotExist => true,
            _ => own.any(|own| own.operator != Operator::DoesNotExist) || self.sets_by_itself(key),
        }
    }

    /// What the nodes of this pool will have as the label `key`.
    pub(super) fn future_label(&self, key: &Name) -> FutureLabel<'_> {
        match self.node_labels.value(key) {
            Some(value) => FutureLabel::Known(value),
            None if self.can_meet(&Requirement::new(key.clone(), Operator::Exists, [])) => FutureLabel::Open,
            None => FutureLabel::Absent,
        }
    }

    /// The capacity type of every node of this pool, if its requirements leave only one.
    pub fn capacity(&self) -> Option<Capacity> {
        let (key, values) = Capacity::LABELS.into_iter().find(|(key, _)| is_karpenter_label(key))?;
        let mut possible = values.iter().filter(|(value, _)| self.can_label(key, value));
        possible.next().filter(|_| possible.next().is_none()).map(|(_, capacity)| *capacity)
    }

    /// Each label that the pool's template or requirements spell out, with each of the values that they name.
    pub fn named_labels(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let lists = self.requirements.iter().filter(|requirement| requirement.operator == Operator::In);
        self.node_labels.iter().chain(lists.flat_map(|list| list.values.iter().map(|value| (&list.key, value))))
    }

    /// Whether this pool can launch a node whose label `key` has this value.
    pub fn can_label(&self, key: &str, value: &str) -> bool {
        if let Some(given) = self.node_labels.get(key) {
            return given == value;
        }
        let mut requirements = self.requirements.iter().filter(|requirement| requirement.key == key).peekable();
        // Karpenter gives a node a custom label only if one of the pool's requirements defines it.
        let is_defined = requirements.peek().is_some_and(|requirement| requirement.operator != Operator::DoesNotExist);
        let is_allowed = requirements.all(|requirement| requirement.admits(Some(value)));
        is_allowed && (is_defined || self.sets_by_itself(key))
    }

    /// Whether Karpenter puts this label on nodes without being told to.
    fn sets_by_itself(&self, key: &str) -> bool {
        if Platform::marks_node_group(key) {
            false
        } else if let Some(platform) = Platform::of_label(key) {
            self.platform.is_none_or(|own| own == platform)
        } else if let Some(cloud) = Cloud::of_label(key) {
            // Of a cloud's other labels, a pool in that cloud sets only those for the capacity type and compute type.
            let is_set = Capacity::LABELS.iter().any(|(label, _)| *label == key) || key.ends_with("/compute-type");
            is_set && self.platform.and_then(Platform::cloud) == Some(cloud)
        } else {
            is_karpenter_label(key) || is_kubernetes_label(key)
        }
    }
}

/// Whether only nodes that Karpenter launched carry this label.
pub fn is_karpenter_label(key: &str) -> bool {
    key.starts_with("karpenter.sh/") || Platform::of_label(key).is_some_and(|platform| platform != Platform::Gke)
}

/// Whether this is one of Kubernetes' standard labels, which a node carries whatever launched it.
pub fn is_kubernetes_label(key: &str) -> bool {
    let prefixes = ["kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/instance-type", "topology."];
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}
