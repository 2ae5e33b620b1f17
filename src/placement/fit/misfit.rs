//! Why no machine of a flavor can take a pod, and how to say so.

use crate::k8s::{Name, Quantity, Taint};
use crate::text::{counted, listed};

/// Why a flavor has no fitting node for a pod set.
#[derive(Clone, Debug)]
pub struct Misfit {
    pub evidence: Evidence,
    /// What keeps the pods off the machines that were tried. Each machine is stopped by one of these.
    pub obstacles: Vec<Obstacle>,
    /// The flavors of the other resource groups, if the flavor would fit together with different ones.
    pub together_with: Vec<Name>,
    /// The flavor has a topology, for which Kueue makes the same test. So the pods are never admitted to it.
    pub is_seen_by_kueue: bool,
    /// The machines that are too small were sized less their DaemonSets.
    pub has_daemons: bool,
}

/// The machines that were tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Today's Nodes. An autoscaler that we cannot see may add others.
    Nodes,
    /// Today's Nodes, with whatever the NodePools could launch and `instance-families` declares. For a flavor
    /// with none of those, the machines that its labels allow, by the room that they usually have.
    NodesAndPools,
    /// Every machine that the flavor can ever have.
    Certain,
}

/// What keeps a pod off one machine.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The machine is not known to meet the baseline.
    Baseline,
    Taint(Taint),
    /// One pod needs more of `resource` than the largest of the machines has for pods.
    TooLarge {
        resource: Name,
        need: Quantity,
        most: Quantity,
    },
    /// Each of these resources is there in some machine, but no machine has enough of all of them.
    NoShape(Vec<Name>),
    /// The pod's own node selector or affinity rules the machine out.
    Selectors,
    /// The machine carries this label, by which our affinity makes Kueue skip another flavor.
    Exclusion {
        key: Name,
        values: Vec<Name>,
    },
    /// The machine does not belong to the flavors of the other resource groups.
    OtherGroups,
    /// A flavor of another resource group has a different value for this label. Kueue keeps either one, by chance.
    ConflictingLabel(Name),
    /// The flavor has a topology and no Node. Kueue does not wait for an autoscaler there.
    NoNodes,
    /// The Node lacks the label of this level of the flavor's Topology.
    TopologyLevel(Name),
    /// The Nodes that fit have room for only `most` of the `need` pods, within one domain of `level` if that is given.
    TooFew {
        level: Option<Name>,
        need: u32,
        most: u32,
    },
    /// Some Nodes fit, but Kueue may hold the pods to this domain of the flavor's Topology, in which none does.
    Domain {
        level: Name,
        value: Name,
    },
    /// Some Nodes fit, but Kueue may hold the pods to this Node of their topology flavor, which their flavors in the
    /// other resource groups do not have.
    NodeOutsideOtherGroups(Name),
    /// The pods would get a topology flavor from more than one resource group.
    SeveralTopologies,
}

impl Misfit {
    pub(super) fn new(evidence: Evidence, obstacles: Vec<Obstacle>) -> Self {
        Self { evidence, obstacles, together_with: Vec::new(), is_seen_by_kueue: false, has_daemons: false }
    }

    /// Whether the pods may yet run on the flavor, depending on the topology domain that Kueue picks.
    pub fn is_partial(&self) -> bool {
        matches!(self.obstacles[..], [Obstacle::Domain { .. } | Obstacle::NodeOutsideOtherGroups(_)])
    }

    /// Whether the pods may run by chance, for that reason or because Kueue keeps the label that suits them.
    pub fn leaves_a_chance(&self) -> bool {
        self.is_partial() || matches!(self.obstacles[..], [Obstacle::ConflictingLabel(_)])
    }

    /// Whether a node that an autoscaler adds could mend the misfit.
    pub fn may_be_mended_by_autoscaler(&self) -> bool {
        let is_our_doing = self.obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Exclusion { .. }));
        self.evidence == Evidence::Nodes && !self.is_seen_by_kueue && !self.is_partial() && !is_our_doing
    }

    /// The misfit as a clause, in which "its" is the flavor's and "they" are the pods.
    pub fn describe(&self) -> String {
        self.describe_among("its")
    }

    /// Like [`Self::describe`], with another word for whose machines were tried, such as "the cluster's".
    pub fn describe_among(&self, whose: &str) -> String {
        let machine = if self.evidence == Evidence::Nodes { "Node" } else { "machine" };
        match &self.obstacles[..] {
            [Obstacle::TooLarge { resource, need, most }] if most.is_positive() => {
                let room = if self.has_daemons { "left beside DaemonSets" } else { "for pods" };
                format!("one pod needs {need} {resource}, and {whose} largest {machine} has at most {most} {room}")
            }
            [Obstacle::TooLarge { resource, .. }] if self.has_daemons && !resource.contains('/') => {
                format!("DaemonSets take all the {resource} of {whose} {machine}s")
            }
            [Obstacle::TooLarge { resource, .. }] => format!("none of {whose} {machine}s has {resource}"),
            [Obstacle::NoNodes] => {
                "it has no Node, and Kueue admits a workload to a flavor with a topology only if Nodes already exist for it".to_owned()
            }
            [Obstacle::Selectors] => format!("their node selector or affinity matches none of {whose} {machine}s"),
            [Obstacle::TooFew { level, need, most }] => {
                let within = level.as_ref().map(|level| format!(" within one {level}")).unwrap_or_default();
                format!("{whose} Nodes have room for {most} of the {}{within}", counted((*need).into(), "pod"))
            }
            [Obstacle::Domain { level, value }] => {
                format!("Kueue picks a topology domain by its free capacity alone, and no Node with {level}={value} fits them")
            }
            [Obstacle::NodeOutsideOtherGroups(node)] => {
                format!(
                    "Kueue may pick the Node {node} for them, which lacks the labels of their flavor in another resource group"
                )
            }
            [Obstacle::ConflictingLabel(key)] => {
                format!("their flavor in another resource group has a different value for {key}, and Kueue may give the pods either value")
            }
            [Obstacle::SeveralTopologies] => {
                "they would get a flavor with a topology from more than one resource group, and Kueue allows only one".to_owned()
            }
            all => format!("each of {whose} {machine}s {}", listed(all.iter().map(Obstacle::predicate), "or")),
        }
    }

    /// What the pods' author can do about each obstacle, without repeats.
    pub fn fixes(&self) -> Vec<String> {
        let mut fixes: Vec<String> = Vec::new();
        for fix in self.obstacles.iter().filter_map(Obstacle::fix) {
            if !fixes.contains(&fix) {
                fixes.push(fix);
            }
        }
        fixes
    }
}

impl Obstacle {
    /// The obstacle as words that follow "the machine".
    fn predicate(&self) -> String {
        match self {
            Self::Baseline => "is below the baseline".to_owned(),
            Self::Taint(taint) => format!("has the taint {taint}"),
            Self::TooLarge { resource, most, .. } if !most.is_positive() => format!("has no {resource}"),
            Self::TooLarge { resource, need, .. } => format!("has less than the {need} {resource} that one pod needs"),
            Self::NoShape(resources) => format!("has too little {} for one pod", listed(resources, "or")),
            Self::Selectors => "does not match their node selector or affinity".to_owned(),
            Self::Exclusion { key, values } => {
                format!(
                    "has {key}={} (which flavorguard's node affinity rules out, so that Kueue skips another flavor)",
                    listed(values, "or")
                )
            }
            Self::OtherGroups | Self::ConflictingLabel(_) | Self::NodeOutsideOtherGroups(_) => {
                "lacks the labels of the flavor that they get in another resource group".to_owned()
            }
            Self::NoNodes => "does not exist yet".to_owned(),
            Self::TopologyLevel(level) => format!("lacks the topology label {level}"),
            Self::TooFew { .. } => "has room for too few of them".to_owned(),
            Self::Domain { level, value } => format!("is outside {level}={value}"),
            Self::SeveralTopologies => "belongs to more than one flavor with a topology".to_owned(),
        }
    }

    fn fix(&self) -> Option<String> {
        Some(match self {
            Self::Taint(taint) => format!("tolerate the taint {}", taint.key),
            Self::TooLarge { most, .. } if !most.is_positive() => return None,
            Self::TooLarge { .. } | Self::NoShape(_) => "request less for each pod".to_owned(),
            Self::Selectors => "select by labels that those nodes have".to_owned(),
            Self::Exclusion { .. } => "ask an admin for flavors that share no nodes".to_owned(),
            Self::TooFew { level: Some(_), .. } => {
                "run fewer pods at once, or make that topology level preferred instead of required".to_owned()
            }
            Self::TooFew { level: None, .. } => "run fewer pods at once".to_owned(),
            Self::Domain { .. } => "ask an admin for a Topology whose last level is kubernetes.io/hostname".to_owned(),
            Self::SeveralTopologies | Self::ConflictingLabel(_) | Self::NodeOutsideOtherGroups(_) => {
                "ask an admin to put these resources in one resource group".to_owned()
            }
            Self::NoNodes => "ask an admin for Nodes, or for an admission check that provisions them".to_owned(),
            Self::Baseline | Self::OtherGroups | Self::TopologyLevel(_) => return None,
        })
    }
}
