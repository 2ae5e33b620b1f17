//! One pod template: what it asks for, and where it may run.

use serde::Deserialize;

use super::json::{Json, bounded};
use super::resources::{self, Amounts, PodResources, Resources, split_zeros};
use super::topology;
use crate::k8s::{FieldPath, Labels, Metadata, Name, ParseError, Segment, Term, Toleration, or_default};
use crate::kueue::{QUEUE_LABEL, TopologyRequest};

/// The keys from a pod spec down to its required node affinity's terms.
pub const AFFINITY_KEYS: [&str; 4] =
    ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];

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
    /// The amounts in each container, as they are written.
    pub resources: PodResources,
    /// What `resources` add up to for one pod. Amounts of zero are left out, here and in `limits`. The cluster may add
    /// to these: see [`Self::quota_requests`] and [`Self::scheduled_requests`].
    pub requests: Amounts,
    pub limits: Amounts,
    /// The resources of which the pod requests zero. Kueue still gives it a flavor for each one that the queue covers.
    pub zero_requests: Vec<Name>,
    /// What Kueue counts for one pod. None if the cluster shows nothing that bears on it.
    pub counted: Option<Counted>,
    pub runtime_class: Option<Name>,
    pub priority_class: Option<Name>,
    /// Whether the template has a queue label of its own, which its Pods then carry.
    pub names_queue: bool,
    pub topology: Option<TopologyRequest>,
    /// Whether the pod has `resourceClaims`, through which it can get devices that its requests do not show.
    pub claims_devices: bool,
    pub claims: Vec<DeviceClaim>,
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

/// What Kueue holds one pod to quota for, after LimitRanges, its RuntimeClass and Kueue's own settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counted {
    pub requests: Amounts,
    /// The resources that get a flavor although their amount is zero, or is known only to a device's driver.
    pub zero_requests: Vec<Name>,
    /// Whether all is known that could turn a request or a claim into another resource.
    pub is_complete: bool,
}

/// One entry of a pod's `resourceClaims`, which names either a claim or a template.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClaim {
    pub resource_claim_name: Option<Name>,
    pub resource_claim_template_name: Option<Name>,
}

/// What an operator or the API server gives the pods when they are created. It decides which nodes fit them, and plays
/// no part in Kueue's choice of a flavor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnseenByKueue {
    /// What one pod will really request, if that may differ from what Kueue counts.
    pub requests: Option<Amounts>,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    /// The pods name a RuntimeClass that is not known, and that may give them any toleration.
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
            names_queue: metadata.labels.get(QUEUE_LABEL).is_some(),
            annotations: metadata.annotations,
            annotations_path: path.clone().keys("metadata.annotations"),
            topology: template.at("metadata.annotations").and_then(topology::from_annotations),
            ..template.parse::<PodSpec>("spec", &path)?.into_pod_set(path.key("spec"), name, count)
        })
    }

    pub fn node_selector_path(&self) -> FieldPath {
        self.unread_selector.clone().unwrap_or_else(|| self.path.clone().key("nodeSelector"))
    }

    /// The path of a field of the pod spec. A TrainJob does not have its pod specs, so there it is the list of patches.
    pub fn spec_field(&self, key: &str) -> FieldPath {
        let is_list = matches!(self.path.segments().last(), Some(Segment::Key(last)) if last == "runtimePatches");
        if is_list { self.path.clone() } else { self.path.clone().key(key) }
    }

    /// Adds a container that an operator gives the pods.
    pub(super) fn add_container(&mut self, name: &str, resources: Resources) {
        self.resources.containers.push(resources::Container { name: name.into(), resources, is_sidecar: false });
        self.add_up();
    }

    fn add_up(&mut self) {
        (self.requests, self.zero_requests) = split_zeros(self.resources.requests());
        self.limits = split_zeros(self.resources.limits()).0;
    }

    /// What Kueue counts against quota for one pod, without amounts of zero.
    pub fn quota_requests(&self) -> &Amounts {
        self.counted.as_ref().map_or(&self.requests, |counted| &counted.requests)
    }

    /// Every resource for which Kueue gives the pod a flavor, if the queue covers it.
    pub fn quota_resources(&self) -> impl Iterator<Item = &Name> {
        let zeros = self.counted.as_ref().map_or(&self.zero_requests, |counted| &counted.zero_requests);
        self.quota_requests().keys().chain(zeros)
    }

    /// Whether Kueue is known to count nothing but [`Self::quota_resources`].
    pub fn is_fully_counted(&self) -> bool {
        self.counted.as_ref().is_some_and(|counted| counted.is_complete)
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
    priority_class_name: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    #[serde(deserialize_with = "bounded")]
    resource_claims: Vec<DeviceClaim>,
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
    name: Option<Name>,
    ports: Option<Vec<Port>>,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    restart_policy: Option<Name>,
}

impl From<Container> for resources::Container {
    fn from(Container { name, resources, restart_policy, .. }: Container) -> Self {
        Self { name: name.unwrap_or_default(), resources, is_sidecar: restart_policy.as_deref() == Some("Always") }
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
        let runtime_class = self.runtime_class_name.filter(|name| !name.is_empty());
        let mut pod_set = PodSet {
            name,
            path,
            count,
            min_count: count,
            resources: PodResources {
                containers: self.containers.into_iter().map(Into::into).collect(),
                init_containers: self.init_containers.into_iter().map(Into::into).collect(),
                pod_level: self.resources,
                overhead: self.overhead,
            },
            priority_class: self.priority_class_name.filter(|name| !name.is_empty()),
            claims_devices: !self.resource_claims.is_empty(),
            claims: self.resource_claims,
            node_selector: self.node_selector,
            tolerations: self.tolerations,
            unseen_by_kueue: UnseenByKueue { has_runtime_class: runtime_class.is_some(), ..UnseenByKueue::default() },
            runtime_class,
            terms,
            affinity_depth,
            other_constraints: other_constraints.into_iter().filter_map(|(name, has)| has.then_some(name)).collect(),
            ..PodSet::default()
        };
        pod_set.add_up();
        pod_set
    }
}
