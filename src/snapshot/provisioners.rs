//! The signs of the provisioners that an affinity can stop from launching a node.
//!
//! No API says which autoscaler a cluster runs, so we count the objects that point to each.

use super::node::Node;
use super::{Flavor, NodePool, Object, Snapshot, is_karpenter_label};
use crate::catalog::{Cloud, GKE_POOL_LABEL, Platform};
use crate::k8s::{Labels, Name};

/// The label that Karpenter puts on every node that it launches.
const KARPENTER_POOL_LABEL: &str = "karpenter.sh/nodepool";

/// The provisioners that may launch the nodes for one queue's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Provisioners {
    /// Karpenter in any form, which includes EKS Auto Mode and node auto-provisioning on AKS.
    pub karpenter: bool,
    /// A flavor, a NodePool or `--platform` points to Karpenter, and not only today's Nodes.
    pub karpenter_is_configured: bool,
    pub eks_auto_mode: bool,
    /// GKE has created a node pool by itself, through node auto-provisioning or Autopilot.
    pub gke_creates_pools: bool,
    pub gke_autopilot: bool,
    /// The work runs in other clusters, so only the flavors and `--platform` were consulted.
    pub are_remote: bool,
}

/// What one object can point to.
#[derive(Clone, Copy)]
enum Sign {
    Karpenter,
    EksAutoMode,
    GkeCreatedPool,
    AutopilotNode,
    StandardGkeNode,
    ProvisioningCheck,
    MultiKueueCheck,
}

/// For each [`Sign`], how many objects of one kind show it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts([usize; 7]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ProvisionerSigns {
    flavors: Counts,
    pools: Counts,
    nodes: Counts,
    checks: Counts,
}

impl Counts {
    fn count(&mut self, signs: impl IntoIterator<Item = (Sign, bool)>, present: bool) {
        for (sign, _) in signs.into_iter().filter(|(_, is_shown)| *is_shown) {
            let count = &mut self.0[sign as usize];
            *count = if present { *count + 1 } else { count.saturating_sub(1) };
        }
    }

    fn has(self, sign: Sign) -> bool {
        self.0[sign as usize] > 0
    }
}

impl ProvisionerSigns {
    /// Enters the signs that `object` shows, or takes them out.
    pub fn count(&mut self, object: &Object, present: bool) {
        match object {
            Object::ResourceFlavor(flavor) => self.flavors.count(karpenter_signs(&flavor.spec.node_labels), present),
            Object::NodePool(pool) => {
                let is_auto_mode = pool.platform == Some(Platform::EksAuto);
                self.pools.count([(Sign::Karpenter, true), (Sign::EksAutoMode, is_auto_mode)], present);
            }
            Object::Node(node) => {
                self.nodes.count(karpenter_signs(&node.metadata.labels).into_iter().chain(gke_signs(node)), present);
            }
            Object::AdmissionCheck(check) => {
                let signs = [
                    (Sign::ProvisioningCheck, check.spec.is_provisioning()),
                    (Sign::MultiKueueCheck, check.spec.is_multikueue()),
                ];
                self.checks.count(signs, present);
            }
            _ => {}
        }
    }
}

fn karpenter_signs(labels: &Labels) -> [(Sign, bool); 2] {
    let is_auto_mode = labels.value("eks.amazonaws.com/compute-type") == Some("auto")
        || labels.keys().any(|key| Platform::of_label(key) == Some(Platform::EksAuto));
    let is_karpenter = is_auto_mode || labels.keys().any(|key| is_karpenter_label(key));
    [(Sign::Karpenter, is_karpenter), (Sign::EksAutoMode, is_auto_mode)]
}

/// Whether a Node with these labels and this `spec.providerID` belongs to a cloud, or to a tool that adds and removes
/// machines. An autoscaler finds its machines by their provider IDs.
pub(super) fn is_managed_node(labels: &Labels, provider_id: Option<&str>) -> bool {
    /// These distributions give a provider ID to machines that nothing manages.
    const UNMANAGED_PROVIDERS: [&str; 4] = ["k3s", "rke2", "kind", "talos"];
    let provider = provider_id.filter(|id| !id.is_empty()).map(|id| id.split_once("://").map_or(id, |(name, _)| name));
    provider.is_some_and(|name| !UNMANAGED_PROVIDERS.contains(&name)) || labels.keys().any(|key| is_managed_label(key))
}

/// Whether a cloud, or a tool that adds and removes machines, is what puts this label on a node.
pub fn is_managed_label(key: &str) -> bool {
    const DOMAINS: [&str; 12] = [
        "cluster-autoscaler.kubernetes.io",
        "cluster.x-k8s.io",
        "coreweave.cloud",
        "doks.digitalocean.com",
        "ibm-cloud.kubernetes.io",
        "k8s.scaleway.com",
        "kops.k8s.io",
        "lke.linode.com",
        "machine.openshift.io",
        "oraclecloud.com",
        "sagemaker.amazonaws.com",
        "worker.gardener.cloud",
    ];
    let has_domain = key.split_once('/').is_some_and(|(domain, _)| DOMAINS.iter().any(|one| domain.ends_with(one)));
    has_domain || Cloud::of_label(key).is_some() || Platform::marks_node_group(key) || is_karpenter_label(key)
}

/// GKE's autoscaler starts the name of each pool that it creates with `nap-`. The machines of an Autopilot cluster have
/// names that start with `gk3-`, and those of a Standard cluster with `gke-`.
fn gke_signs(node: &Node) -> [(Sign, bool); 3] {
    let pool = node.metadata.labels.value(GKE_POOL_LABEL);
    let is_named = |prefix| pool.is_some() && node.metadata.name.starts_with(prefix);
    [
        (Sign::GkeCreatedPool, is_named("gk3-") || pool.is_some_and(|pool| pool.starts_with("nap-"))),
        (Sign::AutopilotNode, is_named("gk3-")),
        (Sign::StandardGkeNode, is_named("gke-")),
    ]
}

impl Snapshot {
    /// The provisioners for a queue that sends its work to other clusters, or for one that runs it here.
    pub fn provisioners(&self, is_multikueue: bool) -> Provisioners {
        let ProvisionerSigns { flavors, pools, nodes, .. } = match is_multikueue {
            true => ProvisionerSigns { flavors: self.provisioner_signs.flavors, ..ProvisionerSigns::default() },
            false => self.provisioner_signs,
        };
        let given = self.settings.platform;
        let karpenter_is_configured = flavors.has(Sign::Karpenter)
            || pools.has(Sign::Karpenter)
            || matches!(given, Some(Platform::KarpenterAws | Platform::EksAuto | Platform::KarpenterAzure));
        Provisioners {
            karpenter: karpenter_is_configured || nodes.has(Sign::Karpenter),
            karpenter_is_configured,
            eks_auto_mode: given == Some(Platform::EksAuto)
                || [flavors, pools, nodes].iter().any(|counts| counts.has(Sign::EksAutoMode)),
            gke_creates_pools: nodes.has(Sign::GkeCreatedPool),
            gke_autopilot: nodes.has(Sign::AutopilotNode) && !nodes.has(Sign::StandardGkeNode),
            are_remote: is_multikueue,
        }
    }

    /// Whether any AdmissionCheck has nodes provisioned, which shows that the cluster has an autoscaler.
    pub fn has_provisioning_check(&self) -> bool {
        self.provisioner_signs.checks.has(Sign::ProvisioningCheck)
    }

    /// Whether the flavor's work runs in other clusters, so that this cluster's Nodes and pools say nothing of it. A
    /// flavor that no queue lists yet is taken to, if the cluster is a MultiKueue manager.
    pub fn serves_only_other_clusters(&self, flavor: &Flavor) -> bool {
        self.provisioner_signs.checks.has(Sign::MultiKueueCheck)
            && self.queues_listing(flavor.name()).all(|queue| self.is_multikueue(queue))
    }

    /// The NodePools from which `provisioners` launch nodes, as far as this cluster shows them.
    pub fn pools_of(&self, provisioners: Provisioners) -> impl Iterator<Item = &NodePool> {
        self.node_pools().filter(move |_| !provisioners.are_remote).map(|pool| &**pool)
    }
}

/// A node's labels, without those whose value Karpenter made up.
///
/// If a pod names a key only in `NotIn`, as our exclusions do, and no NodePool defines that key, Karpenter labels the
/// new node with it and a random 63-bit number. Such a label could pass for another platform's family label, and it
/// would make every one of these nodes differ from the others.
pub(super) fn without_made_up_labels(labels: Labels) -> Labels {
    /// All but one in 90,000 of the random numbers are this large. An account id or a time in milliseconds is smaller.
    const SMALLEST: i64 = 100_000_000_000_000;
    let is_made_up = |value: &Name| value.parse::<i64>().is_ok_and(|number| number >= SMALLEST);
    if labels.get(KARPENTER_POOL_LABEL).is_none() || !labels.iter().any(|(_, value)| is_made_up(value)) {
        return labels;
    }
    labels.iter().filter(|(_, value)| !is_made_up(value)).map(|(key, value)| (key.clone(), value.clone())).collect()
}
