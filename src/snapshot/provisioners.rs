//! The signs of the provisioners that an affinity can stop from launching a node.
//!
//! No API says which autoscaler a cluster runs, so we count the flavors, NodePools and Nodes that point to each.

use super::node::Node;
use super::{Kind, NodePool, Object, Snapshot, is_karpenter_label};
use crate::catalog::{GKE_POOL_LABEL, Platform};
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
}

/// For each [`Sign`], how many objects of one kind show it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts([usize; 5]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ProvisionerSigns {
    flavors: Counts,
    pools: Counts,
    nodes: Counts,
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
        let ProvisionerSigns { flavors, pools, nodes } = match is_multikueue {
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

    /// The NodePools from which `provisioners` launch nodes, as far as this cluster shows them.
    pub fn pools_of(&self, provisioners: Provisioners) -> impl Iterator<Item = &NodePool> {
        let objects = self.of_kind(Kind::NodePool).filter(move |_| !provisioners.are_remote);
        objects.filter_map(|object| if let Object::NodePool(pool) = object { Some(&**pool) } else { None })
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
