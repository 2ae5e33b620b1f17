//! One pod template: what it asks for, counted as Kueue counts it, and where it may run.

use serde::Deserialize;

use super::json::{Json, bounded};
use crate::k8s::{FieldPath, Labels, Map, Metadata, Name, ParseError, Quantity, Term, Toleration, or_default};

/// The keys from a pod spec down to its required node affinity's terms.
pub const AFFINITY_KEYS: [&str; 4] =
    ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];

pub type Amounts = Map<Quantity>;

/// Pods that are alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSet {
    /// Unique in its workload, and the same after an update.
    pub name: Name,
    /// What holds `affinity`: the pod spec, in most kinds.
    pub path: FieldPath,
    /// Ours, on the template, and where the template keeps them.
    pub annotations: Labels,
    pub annotations_path: FieldPath,
    /// How many pods one Workload has, and the fewest that Kueue may admit it with.
    pub count: u32,
    pub min_count: u32,
    /// For one pod. Amounts of zero are left out.
    pub requests: Amounts,
    pub limits: Amounts,
    pub claims_devices: bool,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub terms: Vec<Term>,
    /// How many of [`AFFINITY_KEYS`] the document has.
    pub affinity_depth: usize,
    /// It has no affinity of its own, and takes the one under this path. The terms and their depth are that one's.
    pub inherits_affinity: Option<FieldPath>,
    /// Scheduling constraints that it has and we do not model, by field name.
    pub other_constraints: Vec<&'static str>,
}

impl PodSet {
    /// Reads a pod template, or a Pod.
    pub(super) fn from_template(
        template: &Json<'_>,
        path: FieldPath,
        name: Name,
        count: u32,
    ) -> Result<Self, ParseError> {
        // A Pod's annotations are the workload's own, and are read as such.
        let own = path.segments().is_empty();
        let metadata: Metadata = if own { Metadata::default() } else { template.parse("metadata", &path)? };
        Ok(Self {
            annotations: metadata.annotations,
            annotations_path: path.clone().keys("metadata.annotations"),
            ..template.parse::<PodSpec>("spec", &path)?.into_pod_set(path.key("spec"), name, count)
        })
    }

    pub fn terms_path(&self) -> FieldPath {
        AFFINITY_KEYS.iter().fold(self.path.clone(), |path, key| path.key(key))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub node_selector: Labels,
    affinity: Option<Affinity>,
    #[serde(deserialize_with = "bounded")]
    pub tolerations: Vec<Toleration>,
    #[serde(deserialize_with = "bounded")]
    containers: Vec<Container>,
    #[serde(deserialize_with = "bounded")]
    init_containers: Vec<Container>,
    overhead: Amounts,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    resource_claims: Option<Vec<serde::de::IgnoredAny>>,
    topology_spread_constraints: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: Option<NodeAffinity>,
    pod_affinity: Option<serde::de::IgnoredAny>,
    pod_anti_affinity: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: Option<Required>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Required {
    #[serde(deserialize_with = "bounded")]
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    ports: Option<Vec<Port>>,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    restart_policy: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Resources {
    /// A limit stands in for a missing request.
    pub fn request(&self, resource: &str) -> Option<Quantity> {
        self.requests.get(resource).or(self.limits.get(resource)).copied()
    }

    fn limit(&self, resource: &str) -> Option<Quantity> {
        self.limits.get(resource).or(self.requests.get(resource)).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> + Clone {
        self.requests.keys().chain(self.limits.keys())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Port {
    host_port: Option<serde::de::IgnoredAny>,
}

impl Port {
    fn is_on_host(&self) -> bool {
        self.host_port.is_some()
    }
}

impl PodSpec {
    pub fn into_pod_set(self, path: FieldPath, name: Name, count: u32) -> PodSet {
        let (requests, limits) = (self.total(Resources::request), self.total(Resources::limit));
        let affinity = self.affinity.as_ref();
        let other_constraints = [
            ("podAffinity", affinity.is_some_and(|affinity| affinity.pod_affinity.is_some())),
            ("podAntiAffinity", affinity.is_some_and(|affinity| affinity.pod_anti_affinity.is_some())),
            ("hostPort", self.containers.iter().flat_map(|all| all.ports.iter().flatten()).any(Port::is_on_host)),
            ("topologySpreadConstraints", self.topology_spread_constraints.is_some_and(|all| !all.is_empty())),
        ];
        let (affinity_depth, terms) = match self.affinity.map(|affinity| affinity.node_affinity) {
            None => (0, Vec::new()),
            Some(None) => (1, Vec::new()),
            Some(Some(node)) => match node.required_during_scheduling_ignored_during_execution {
                None => (2, Vec::new()),
                Some(required) => (3, required.node_selector_terms),
            },
        };
        PodSet {
            name,
            path,
            count,
            min_count: count,
            requests,
            limits,
            claims_devices: self.resource_claims.is_some_and(|claims| !claims.is_empty()),
            node_selector: self.node_selector,
            tolerations: self.tolerations,
            terms,
            affinity_depth,
            other_constraints: other_constraints.into_iter().filter_map(|(name, has)| has.then_some(name)).collect(),
            ..PodSet::default()
        }
    }

    /// The most that the pod needs at any time: an init container runs beside the sidecars that started before it.
    fn total(&self, amount: fn(&Resources, &str) -> Option<Quantity>) -> Amounts {
        let containers = self.containers.iter().chain(&self.init_containers);
        let names = containers.flat_map(|container| container.resources.names()).chain(self.resources.names());
        let mut names: Vec<&Name> = names.chain(self.overhead.keys()).collect();
        names.sort();
        names.dedup();
        // A real pod names a handful. This bounds the work on a made-up one, far above what any queue covers.
        names.truncate(1024);
        let totals = names.into_iter().map(|name| {
            let of = |container: &Container| amount(&container.resources, name).unwrap_or_default();
            let (mut sidecars, mut starting) = (Quantity::ZERO, Quantity::ZERO);
            for container in &self.init_containers {
                starting = starting.max(sidecars + of(container));
                if container.restart_policy.as_deref() == Some("Always") {
                    sidecars = sidecars + of(container);
                }
            }
            let containers = starting.max(sidecars + self.containers.iter().map(of).sum());
            let pod = amount(&self.resources, name).unwrap_or(containers);
            (name.clone(), pod + self.overhead.get(name).copied().unwrap_or_default())
        });
        totals.filter(|(_, total)| total.is_positive()).collect()
    }
}
