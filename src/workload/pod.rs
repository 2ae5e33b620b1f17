//! One pod template: what it asks for, counted as Kueue counts it, and where it may run.

use serde::Deserialize;

use super::json::{Json, bounded};
use super::topology;
use crate::k8s::{FieldPath, Labels, Map, Metadata, Name, ParseError, Quantity, Term, Toleration, or_default};
use crate::kueue::TopologyRequest;

/// The keys from a pod spec down to its required node affinity's terms.
pub const AFFINITY_KEYS: [&str; 4] =
    ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];

pub type Amounts = Map<Quantity>;

/// A group of pods that are made from one template, like Kueue's pod set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSet {
    /// A name that is unique in the workload and stays the same after an update.
    pub name: Name,
    /// The path of the value that holds `affinity`. In most kinds that is the pod spec.
    pub path: FieldPath,
    /// The operator supplies the template, so nothing can be added to it. `path` is where a user would write one.
    pub is_implicit: bool,
    /// Our annotations on the template.
    pub annotations: Labels,
    /// Where the template keeps its annotations.
    pub annotations_path: FieldPath,
    /// How many of these pods one Workload has.
    pub count: u32,
    /// The fewest pods with which Kueue may admit the Workload.
    pub min_count: u32,
    /// The requests of one pod. Amounts of zero are left out, here and in `limits`.
    pub requests: Amounts,
    pub limits: Amounts,
    /// The resources of which the pod requests zero. Kueue still gives it a flavor for each one that the queue covers.
    pub zero_requests: Vec<Name>,
    pub topology: Option<TopologyRequest>,
    /// Whether the pod has `resourceClaims`, through which it can get devices that its requests do not show.
    pub claims_devices: bool,
    pub node_selector: Labels,
    /// Where the node selector is written, if Kueue does not read it there when it picks a flavor.
    pub unread_selector: Option<FieldPath>,
    pub tolerations: Vec<Toleration>,
    pub unseen_by_kueue: UnseenByKueue,
    /// The terms of the required node affinity.
    pub terms: Vec<Term>,
    /// How many of the maps on the way to the terms the document has, from 0 to 3, so that a patch can create the rest.
    /// [`AFFINITY_KEYS`] names them.
    pub affinity_depth: usize,
    /// Set if the pod has no affinity of its own and takes the one under this path, as a Spark pod takes its
    /// template's. `terms` and `affinity_depth` then describe the inherited affinity.
    pub inherits_affinity: Option<FieldPath>,
    /// The field names of the pod's scheduling constraints that we do not model.
    pub other_constraints: Vec<&'static str>,
}

/// What an operator or the API server gives the pods when they are created. It decides which nodes fit them, and plays
/// no part in Kueue's choice of a flavor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnseenByKueue {
    /// What one pod will really request, if that may differ from what Kueue counts.
    pub requests: Option<Amounts>,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    /// The pods name a RuntimeClass, which may give them any toleration.
    pub has_runtime_class: bool,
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
        let is_pod = path.segments().is_empty();
        let metadata: Metadata = if is_pod { Metadata::default() } else { template.parse("metadata", &path)? };
        Ok(Self {
            annotations: metadata.annotations,
            annotations_path: path.clone().keys("metadata.annotations"),
            topology: template.at("metadata.annotations").and_then(topology::from_annotations),
            ..template.parse::<PodSpec>("spec", &path)?.into_pod_set(path.key("spec"), name, count)
        })
    }

    pub fn node_selector_path(&self) -> FieldPath {
        self.unread_selector.clone().unwrap_or_else(|| self.path.clone().key("nodeSelector"))
    }

    /// What one pod needs of its node.
    pub fn scheduled_requests(&self) -> &Amounts {
        self.unseen_by_kueue.requests.as_ref().unwrap_or(&self.requests)
    }

    /// The node selectors that a pod's node has to match.
    pub fn scheduled_selectors(&self) -> [&Labels; 2] {
        [&self.node_selector, &self.unseen_by_kueue.node_selector]
    }

    /// Every resource that the pod requests, even if only zero of it.
    pub fn named_resources(&self) -> impl Iterator<Item = &Name> {
        self.requests.keys().chain(&self.zero_requests)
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
    runtime_class_name: Option<Name>,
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

/// Returns [`PodSet::affinity_depth`] and [`PodSet::terms`].
fn required_terms(affinity: Option<Affinity>) -> (usize, Vec<Term>) {
    let Some(affinity) = affinity else { return (0, Vec::new()) };
    let Some(node_affinity) = affinity.node_affinity else { return (1, Vec::new()) };
    let Some(required) = node_affinity.required_during_scheduling_ignored_during_execution else {
        return (2, Vec::new());
    };
    (3, required.node_selector_terms)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    ports: Option<Vec<Port>>,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    restart_policy: Option<Name>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Resources {
    /// The request for `resource`. As in Kubernetes, a limit stands in for a missing request.
    pub fn request(&self, resource: &str) -> Option<Quantity> {
        self.requests.get(resource).or(self.limits.get(resource)).copied()
    }

    pub fn limit(&self, resource: &str) -> Option<Quantity> {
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
    /// Adds containers that the kind describes outside `containers`.
    pub fn add_containers(&mut self, added: impl IntoIterator<Item = Resources>) {
        self.containers.extend(added.into_iter().map(|resources| Container { resources, ..Container::default() }));
    }

    pub fn into_pod_set(self, path: FieldPath, name: Name, count: u32) -> PodSet {
        let names = self.resource_names();
        let (requests, limits) = (self.total(&names, Resources::request), self.total(&names, Resources::limit));
        let zero_requests = names.into_iter().filter(|name| requests.get(name).is_none()).cloned().collect();
        let affinity = self.affinity.as_ref();
        let other_constraints = [
            ("podAffinity", affinity.is_some_and(|affinity| affinity.pod_affinity.is_some())),
            ("podAntiAffinity", affinity.is_some_and(|affinity| affinity.pod_anti_affinity.is_some())),
            (
                "hostPort",
                self.containers.iter().flat_map(|container| container.ports.iter().flatten()).any(Port::is_on_host),
            ),
            ("topologySpreadConstraints", self.topology_spread_constraints.is_some_and(|all| !all.is_empty())),
        ];
        let (affinity_depth, terms) = required_terms(self.affinity);
        PodSet {
            name,
            path,
            count,
            min_count: count,
            requests,
            limits,
            zero_requests,
            claims_devices: self.resource_claims.is_some_and(|claims| !claims.is_empty()),
            node_selector: self.node_selector,
            tolerations: self.tolerations,
            unseen_by_kueue: UnseenByKueue {
                has_runtime_class: self.runtime_class_name.is_some_and(|name| !name.is_empty()),
                ..UnseenByKueue::default()
            },
            terms,
            affinity_depth,
            other_constraints: other_constraints.into_iter().filter_map(|(name, has)| has.then_some(name)).collect(),
            ..PodSet::default()
        }
    }

    /// The resources that the pod names anywhere, in order.
    fn resource_names(&self) -> Vec<&Name> {
        let containers = self.containers.iter().chain(&self.init_containers);
        let names = containers.flat_map(|container| container.resources.names()).chain(self.resources.names());
        let mut names: Vec<&Name> = names.chain(self.overhead.keys()).collect();
        names.sort();
        names.dedup();
        // A real pod names a handful of resources. This limit, far above what any queue covers, bounds the work on a
        // pod that names thousands.
        names.truncate(1024);
        names
    }

    /// The most of each of `names` that the pod needs at any time, where `amount` picks requests or limits.
    ///
    /// An init container runs beside the sidecars that started before it, and the main containers run beside all the
    /// sidecars. A pod-level amount replaces what the containers add up to, and the overhead comes on top.
    fn total(&self, names: &[&Name], amount: fn(&Resources, &str) -> Option<Quantity>) -> Amounts {
        let totals = names.iter().map(|&name| {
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
