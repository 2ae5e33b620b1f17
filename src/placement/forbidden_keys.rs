//! The label keys that an exclusion must not use, because a provisioner would then launch no node for the pod.
//!
//! Karpenter ignores a pod that names a restricted key, even in `NotIn`, or copies the key into a NodeClaim that its own
//! CRD then refuses. Autopilot refuses the workload itself. The keys are from `labels.go` and the NodeClaim CRD in
//! kubernetes-sigs/karpenter, aws/karpenter-provider-aws and Azure/karpenter-provider-azure, as of August 2026. Auto
//! Mode and Autopilot's admission publish no source, so theirs are from the refusals that their users have reported.

use std::collections::BTreeMap;

use super::{Candidate, GroupCandidates, PodSetPlacement, gke};
use crate::catalog::{Capacity, Cloud, Clouds, GKE_POOL_LABEL, Machines, Platform, pins_machine};
use crate::k8s::{Labels, Name, Operator, Requirement};
use crate::snapshot::{NodePool, Provisioners, Snapshot};

/// Each restricted domain, who restricts it, and the names under it that a pod may use, with a space between them.
const RESTRICTED_DOMAINS: [(&str, Provisioner, &str); 4] = [
    ("karpenter.sh", Provisioner::Karpenter, "capacity-type nodepool"),
    (
        "karpenter.k8s.aws",
        Provisioner::Karpenter,
        "instance-family instance-category instance-generation instance-size instance-cpu instance-cpu-manufacturer \
         instance-cpu-sustained-clock-speed-mhz instance-memory instance-capability-flex instance-hypervisor \
         instance-tenancy instance-local-nvme instance-ebs-bandwidth instance-network-bandwidth \
         instance-encryption-in-transit-supported instance-gpu-name instance-gpu-manufacturer instance-gpu-count \
         instance-gpu-memory instance-accelerator-name instance-accelerator-manufacturer instance-accelerator-count \
         capacity-reservation-id capacity-reservation-type capacity-reservation-interruptible nitro-sandbox \
         placement-group-id placement-group-partition",
    ),
    (
        "karpenter.azure.com",
        Provisioner::KarpenterOnAzure,
        "sku-name sku-series sku-family sku-version sku-cpu sku-memory sku-gpu-name sku-gpu-manufacturer sku-gpu-count \
         sku-networking-accelerated sku-storage-premium-capable sku-storage-ultra-ssd sku-storage-ephemeralos-maxsize \
         placement-scope",
    ),
    (
        "kubernetes.azure.com",
        Provisioner::KarpenterOnAzure,
        "mode priority scalesetpriority os-sku fips_enabled cluster sku-cpu sku-memory ebpf-dataplane \
         ebpf-host-routing network-policy hostedvm",
    ),
];

/// A provisioner that refuses some keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provisioner {
    Karpenter,
    KarpenterOnAzure,
    EksAutoMode,
    GkeAutopilot,
}

impl Provisioner {
    /// The provisioner that refuses `key`, among those of which the cluster shows signs.
    fn refusing(key: &str, signs: Provisioners, clouds: Clouds) -> Option<Self> {
        if signs.gke_autopilot && (key == GKE_POOL_LABEL || key.starts_with("beta.") || !gke::is_system_label(key)) {
            return Some(Self::GkeAutopilot);
        }
        if !signs.karpenter {
            return None;
        }
        let is_on_azure = clouds.contains(Cloud::Azure);
        match key.split_once('/').unwrap_or(("", key)) {
            ("kubernetes.io", "hostname") => Some(Self::Karpenter),
            ("", "agentpool") => (is_on_azure || clouds.is_empty()).then_some(Self::KarpenterOnAzure),
            ("", "accelerator" | "storageprofile" | "storagetier") => is_on_azure.then_some(Self::KarpenterOnAzure),
            ("eks.amazonaws.com", name) => {
                let is_its_own =
                    ["instance-", "capacity-reservation-", "compute-type"].iter().any(|own| name.starts_with(own));
                (signs.eks_auto_mode && !is_its_own).then_some(Self::EksAutoMode)
            }
            (domain, name) => {
                let (_, provisioner, allowed) = RESTRICTED_DOMAINS.iter().find(|(known, ..)| *known == domain)?;
                allowed.split(' ').all(|allowed| allowed != name).then_some(*provisioner)
            }
        }
    }

    /// What it does with a pod whose affinity names a key that it refuses, in words that end before the key.
    pub fn refusal(self) -> &'static str {
        match self {
            Self::Karpenter => "Karpenter launches no node for a pod whose affinity names",
            Self::KarpenterOnAzure => "Karpenter on Azure launches no node for a pod whose affinity names",
            Self::EksAutoMode => "EKS Auto Mode launches no node for a pod whose affinity names",
            Self::GkeAutopilot => "GKE Autopilot refuses a pod whose affinity names",
        }
    }
}

/// The keys of one pod set's flavors that we must not exclude by.
#[derive(Debug, Default)]
pub struct ForbiddenKeys {
    refused: BTreeMap<Name, Provisioner>,
    /// The other keys of flavors with a refused one, where the provisioner's own nodes may all have the same value.
    shared: Vec<Name>,
}

/// The NodePools that can launch an acceptable node for a flavor that the pod set should use, with those machines.
type ServingPools<'a> = Vec<(&'a NodePool, Machines)>;

impl ForbiddenKeys {
    pub fn of(placed: &PodSetPlacement<'_>, cluster: &Snapshot) -> Self {
        let signs = placed.provisioners;
        if !signs.karpenter && !signs.gke_autopilot {
            return Self::default();
        }
        let clouds = placed.all_nodes.clouds;
        let keys = placed.candidates().flat_map(|candidate| candidate.labels().keys());
        let refused = keys.filter_map(|key| Some((key.clone(), Provisioner::refusing(key, signs, clouds)?))).collect();
        let mut forbidden = Self { refused, shared: Vec::new() };
        if forbidden.refused.is_empty() {
            return forbidden;
        }
        // Where Karpenter would launch no node for the pod anyway, an exclusion by its keys costs nothing.
        let pools = forbidden.serving_pools(placed, cluster);
        if pools.is_none() {
            forbidden.refused.retain(|_, provisioner| *provisioner == Provisioner::GkeAutopilot);
        }
        let pools = pools.unwrap_or_default();
        for group in &placed.groups {
            for candidate in group.candidates.iter().filter(|candidate| !candidate.is_open()) {
                if forbidden.refuses_any(candidate.labels()) {
                    let labels = candidate.labels().iter();
                    let shared = labels.filter(|label| !can_stand_in(*label, group, &pools, placed, cluster));
                    forbidden.shared.extend(shared.map(|(key, _)| key.clone()));
                }
            }
        }
        forbidden.shared.sort();
        forbidden
    }

    pub fn contains(&self, key: &str) -> bool {
        self.refused.contains_key(key) || self.shared.binary_search_by(|shared| shared.as_str().cmp(key)).is_ok()
    }

    /// Whether a provisioner refuses any key of `labels`.
    pub(super) fn refuses_any(&self, labels: &Labels) -> bool {
        labels.keys().any(|key| self.refused.contains_key(key))
    }

    /// The pools that may launch the pod's node, which is empty if no NodePool is in sight. None if Karpenter launches
    /// no node for the pod, because in some resource group it can serve none of the flavors that the pod should use.
    fn serving_pools<'c>(&self, placed: &PodSetPlacement<'_>, cluster: &'c Snapshot) -> Option<ServingPools<'c>> {
        let has_pools = cluster.pools_of(placed.provisioners).next().is_some();
        let pools_for = |labels: &Labels| -> ServingPools<'c> {
            // Karpenter sets more of a cloud's labels than a NodePool shows, so those are taken to match.
            let is_tested = |key: &Name| {
                Cloud::of_label(key).is_none() || Platform::of_label(key).is_some() || Platform::marks_node_group(key)
            };
            let tested = labels.iter().filter(|(key, _)| is_tested(key));
            let tested: Labels = tested.map(|(key, value)| (key.clone(), value.clone())).collect();
            let acceptable = |pool: &'c NodePool| {
                let mut machines = pool.machines_for(&tested, cluster.catalog())?;
                placed.baseline.filter.iter().for_each(|baseline| machines.retain(&baseline.accepts));
                (!machines.is_empty()).then_some((pool, machines))
            };
            cluster.pools_of(placed.provisioners).filter_map(acceptable).collect()
        };
        if placed.requested().next().is_none() {
            return Some(pools_for(&Labels::EMPTY));
        }
        let mut serving = Vec::new();
        for group in placed.requested() {
            let mut flavors = wanted(group).map(Candidate::labels).filter(|labels| !self.refuses_any(labels));
            let is_served = if has_pools {
                let before = serving.len();
                serving.extend(flavors.flat_map(pools_for));
                serving.len() > before
            } else {
                flavors.any(|labels| !labels.keys().any(|key| Platform::marks_node_group(key)))
            };
            if !is_served {
                return None;
            }
        }
        Some(serving)
    }
}

impl PodSetPlacement<'_> {
    /// A key by which `flavor` could be excluded if a provisioner did not refuse it, and that provisioner.
    pub fn refused_exclusion<'f>(&self, flavor: &Candidate<'f>) -> Option<(&'f Name, Provisioner)> {
        let is_its_own = |(key, value): &(&Name, &Name)| {
            let mut others = self.groups.iter().flat_map(wanted).filter(|other| other.name() != flavor.name());
            others.all(|other| other.labels().get(key) != Some(*value))
        };
        let mut own_labels = flavor.labels().iter().filter(is_its_own);
        own_labels.find_map(|(key, _)| Some((key, *self.forbidden_keys.refused.get(key)?)))
    }
}

/// The flavors of a group that Kueue may pick and that the pod set is meant to use.
fn wanted<'s, 'a>(group: &'s GroupCandidates<'a>) -> impl Iterator<Item = &'s Candidate<'a>> {
    group.candidates.iter().filter(|one| one.is_open())
}

/// Whether an exclusion by this label, in place of a refused one, leaves the provisioner a node to launch. A label such
/// as `kubernetes.io/os: linux` does not, and nor may a zone, since many pools have only one.
fn can_stand_in(
    (key, value): (&Name, &Name),
    group: &GroupCandidates<'_>,
    pools: &ServingPools<'_>,
    placed: &PodSetPlacement<'_>,
    cluster: &Snapshot,
) -> bool {
    if group.requested && wanted(group).all(|flavor| flavor.labels().get(key).is_some()) {
        return true;
    }
    let label = [Requirement::new(key.clone(), Operator::In, [value.clone()])];
    if let Some(lost) = cluster.catalog().selected_by(&label, false) {
        let loses_nothing = placed.partly_acceptable().is_some_and(|acceptable| !acceptable.intersects(&lost));
        return loses_nothing || (pins_machine(key) && pools.iter().all(|(_, machines)| !machines.is_subset(&lost)));
    }
    if let Some(capacity) = Capacity::of_label(key, value) {
        let differs = |flavor: &Candidate<'_>| Capacity::of_labels(flavor.labels()).is_some_and(|own| own != capacity);
        return group.requested && wanted(group).all(differs);
    }
    let always_has_it = |(pool, _): &(&NodePool, Machines)| {
        pool.node_labels.get(key) == Some(value) || pool.requirements.contains(&label[0])
    };
    let is_set_by_platform = gke::is_system_label(key) || Cloud::of_label(key).is_some();
    let varies = !is_set_by_platform || (key == "kubernetes.azure.com/mode" && value == "system");
    varies && !pools.iter().any(always_has_it)
}
