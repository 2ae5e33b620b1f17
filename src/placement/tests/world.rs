//! Generated clusters and jobs, with the truth about each node known beforehand.

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::{Value, json};

use super::model::{ModelLabels, carries};
use crate::dev::builders::{self, annotated};
pub use crate::dev::builders::{FAMILY, TYPE};
use crate::dev::testing;
use crate::snapshot::Snapshot;

const CAPACITY: &str = "karpenter.sh/capacity-type";
const KEYS: [&str; 7] = [FAMILY, TYPE, "pool", CAPACITY, "zone", OWN_CPU, CPU_MODEL];
/// An admin's own label for a node's CPU, by which a MachineFamily selects it.
const OWN_CPU: &str = "example.com/cpu";
const CPU_MODEL: &str = "feature.node.kubernetes.io/cpu-model.id";

/// What Node Feature Discovery shows for the families whose CPU meets exactly the baselines that the family does.
const CPU_IDS: [(&str, [&str; 3]); 5] = [
    ("c7a", ["AMD", "25", "17"]),
    ("c5a", ["AMD", "23", "49"]),
    ("c5", ["Intel", "6", "85"]),
    ("m5", ["Intel", "6", "85"]),
    ("c7g", ["ARM", "31", "54273"]),
];

/// Each machine, and the highest of [`BASELINES`] that it meets, counted from one. Zero is below all; None is unknown.
const MACHINES: [(&str, Option<usize>); 11] = [
    ("c7a.large", Some(3)),
    ("c7i.large", Some(2)),
    ("c6i.large", Some(2)),
    ("c6i.96xlarge", Some(2)),
    ("c5a.large", Some(1)),
    ("c5.xlarge", Some(0)),
    ("m5.large", Some(0)),
    ("t3.large", Some(0)),
    ("c7g.large", Some(0)),
    ("p5en.48xlarge", None),
    ("mystery", None),
];
pub const BASELINES: [(&str, &str); 3] = [("c6i", "15%"), ("c6i", "0%"), ("c7a", "15%")];

#[derive(Clone, Debug)]
pub struct GeneratedNode {
    pub labels: ModelLabels,
    pub machine: usize,
    /// Whether it is in the cluster when the job is submitted.
    pub present: bool,
}

impl GeneratedNode {
    /// Whether the node's own labels tell its machine.
    pub fn is_labelled(&self) -> bool {
        [TYPE, OWN_CPU, CPU_MODEL].iter().any(|key| self.labels.contains_key(*key))
    }
}

#[derive(Clone, Debug)]
pub struct GeneratedFlavor {
    pub name: String,
    pub labels: ModelLabels,
    /// The machines that its `instance-families` names: always those that its nodes really have.
    pub annotated: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct World {
    pub nodes: Vec<GeneratedNode>,
    /// The flavors of the resource group for cpu, and perhaps those of a group for a second resource.
    pub groups: Vec<Vec<GeneratedFlavor>>,
    pub baseline: Option<usize>,
    pub allowed: Option<Vec<String>>,
    /// Whether the pod requests any resource. Without requests, Kueue gives it no flavor.
    pub requests: bool,
    pub pod: Value,
}

fn family(machine: usize) -> &'static str {
    MACHINES[machine].0.split('.').next().unwrap()
}

/// Whether `machine` meets the baseline, if that is known.
pub fn meets(machine: usize, baseline: usize) -> Option<bool> {
    MACHINES[machine].1.map(|highest| highest > baseline)
}

fn node() -> impl Strategy<Value = GeneratedNode> {
    // A node comes from Karpenter (0) or from a node group (1), or stands in a rack, where it has no machine
    // labels (2), those of Node Feature Discovery (3) or an admin's own (4).
    let origin = select(vec![0, 0, 0, 0, 1, 1, 1, 2, 3, 3, 4]);
    let places = (select(vec!["a", "b", "c"]), select(vec!["spot", "on-demand"]), select(vec!["x", "y"]));
    (0..MACHINES.len(), origin, places, proptest::bool::weighted(0.85)).prop_map(
        |(machine, origin, (pool, capacity, zone), present)| {
            let karpenter = origin == 0 && MACHINES[machine].0.contains('.');
            let ids = CPU_IDS.iter().find(|(name, _)| origin == 3 && *name == family(machine)).map(|(_, ids)| *ids);
            let [vendor, cpu_family, model] = ids.unwrap_or_default();
            let labels = [
                ("feature.node.kubernetes.io/cpu-model.vendor_id", vendor, ids.is_some()),
                ("feature.node.kubernetes.io/cpu-model.family", cpu_family, ids.is_some()),
                (CPU_MODEL, model, ids.is_some()),
                (OWN_CPU, family(machine), origin == 4 && MACHINES[machine].1.is_some()),
                (TYPE, MACHINES[machine].0, origin < 2),
                (FAMILY, family(machine), karpenter),
                (CAPACITY, capacity, karpenter),
                ("pool", pool, true),
                ("zone", zone, true),
            ];
            let labels =
                labels.into_iter().filter(|(.., has)| *has).map(|(key, value, _)| (key.to_owned(), value.to_owned()));
            GeneratedNode { labels: labels.collect(), machine, present }
        },
    )
}

/// Picks one of `nodes`, and up to `most` of its labels.
fn labels(nodes: Vec<GeneratedNode>, most: usize) -> impl Strategy<Value = ModelLabels> {
    (select(nodes), subsequence(KEYS.to_vec(), 0..=most)).prop_map(|(mut node, keys)| {
        node.labels.retain(|key, _| keys.contains(&key.as_str()));
        node.labels
    })
}

fn pod(nodes: Vec<GeneratedNode>) -> impl Strategy<Value = Value> {
    let term = (labels(nodes.clone(), 2), select(vec!["In", "In", "NotIn"])).prop_map(|(labels, operator)| {
        let requirements: Vec<Value> =
            labels.iter().map(|(key, value)| json!({"key": key, "operator": operator, "values": [value]})).collect();
        if requirements.is_empty() { json!({}) } else { json!({"matchExpressions": requirements}) }
    });
    let terms = proptest::option::weighted(0.4, proptest::collection::vec(term, 1..4));
    (terms, proptest::option::weighted(0.15, labels(nodes, 1))).prop_map(|(terms, selector)| {
        let mut pod = json!({"futureField": [1], "nodeSelector": selector});
        if let Some(terms) = terms {
            let required = json!({"nodeSelectorTerms": terms});
            pod["affinity"] = json!({"podAffinity": {}, "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
        }
        pod
    })
}

pub fn world() -> impl Strategy<Value = World> {
    proptest::collection::vec(node(), 4..14).prop_flat_map(|nodes| {
        let flavors =
            |count| proptest::collection::vec((labels(nodes.clone(), 3), proptest::bool::weighted(0.3)), count);
        let groups = (flavors(1..6), proptest::option::weighted(0.25, flavors(1..3)));
        let allowed = proptest::option::weighted(0.3, proptest::collection::vec(any::<Index>(), 1..3));
        let baseline = proptest::option::weighted(0.9, select(vec![0, 0, 0, 1, 2]));
        let parts = (groups, baseline, allowed, proptest::bool::weighted(0.9), pod(nodes.clone()));
        parts.prop_map(move |((first, second), baseline, allowed, requests, pod)| {
            let flavor = |name: String, (labels, annotate): (ModelLabels, bool)| {
                let machines: Vec<usize> =
                    nodes.iter().filter(|node| carries(&node.labels, &labels)).map(|node| node.machine).collect();
                let annotated =
                    (annotate && machines.iter().all(|machine| MACHINES[*machine].0.contains('.'))).then_some(machines);
                GeneratedFlavor { name, labels, annotated }
            };
            let group = |(group, flavors): (usize, Vec<_>)| {
                flavors.into_iter().enumerate().map(|(at, one)| flavor(format!("f{group}{at}"), one)).collect()
            };
            let groups: Vec<Vec<GeneratedFlavor>> = [first].into_iter().chain(second).enumerate().map(group).collect();
            let names: Vec<&String> = groups.iter().flatten().map(|flavor| &flavor.name).collect();
            let allowed = allowed.map(|picks| picks.iter().map(|pick| (*pick.get(&names)).clone()).collect());
            World { nodes: nodes.clone(), groups, baseline, allowed, requests, pod }
        })
    })
}

impl World {
    const RESOURCES: [&str; 2] = ["cpu", "example.com/licence"];

    pub fn cluster(&self) -> Snapshot {
        let present = self.nodes.iter().enumerate().filter(|(_, node)| node.present);
        let nodes = present.map(|(index, node)| builders::node(&format!("n{index}"), json!(node.labels)));
        let flavors = self.groups.iter().flatten().map(|flavor| {
            let object = builders::flavor(&flavor.name, json!(flavor.labels));
            let Some(machines) = &flavor.annotated else { return object };
            let families: Vec<_> = machines.iter().map(|machine| family(*machine)).collect();
            annotated(object, "flavorguard.dev/instance-families", &families.join(","))
        });
        let groups = self.groups.iter().zip(Self::RESOURCES).map(|(flavors, resource)| {
            let names: Vec<_> = flavors.iter().map(|flavor| &flavor.name).collect();
            builders::resource_group(&names, &[(resource, "9")])
        });
        let mut queue = builders::cluster_queue("q", &groups.collect::<Vec<_>>());
        if let Some(index) = self.baseline {
            let (baseline, tolerance) = BASELINES[index];
            queue = annotated(queue, "flavorguard.dev/cpu-baseline", baseline);
            queue = annotated(queue, "flavorguard.dev/cpu-tolerance", tolerance);
        }
        let own_families = self.nodes.iter().filter_map(|node| node.labels.get(OWN_CPU)).map(|like| {
            builders::machine_family(&format!("own-{like}"), json!({"like": like, "nodeSelector": {OWN_CPU: like}}))
        });
        testing::cluster_of(flavors.chain(nodes).chain(own_families).chain([queue, builders::local_queue("q", "q")]))
    }

    pub fn job(&self) -> Value {
        let requested = if self.requests { &Self::RESOURCES[..self.groups.len()] } else { &[] };
        let mut pod = self.pod.clone();
        pod["containers"] =
            builders::pod_spec(requested.iter().map(|name| (*name, "1")).collect())["containers"].take();
        let job = builders::queued(builders::job("j", pod), "q");
        match &self.allowed {
            Some(allowed) => annotated(job, "flavorguard.dev/allowed-flavors", &allowed.join(",")),
            None => job,
        }
    }

    pub fn is_allowed(&self, group: &[GeneratedFlavor], flavor: &GeneratedFlavor) -> bool {
        let names = |flavor: &GeneratedFlavor| self.allowed.iter().flatten().any(|name| *name == flavor.name);
        names(flavor) || !group.iter().any(names)
    }

    /// Whether every machine that `flavor` can be known to have is below the baseline.
    pub fn is_below(&self, flavor: &GeneratedFlavor) -> bool {
        let pinned = [TYPE, FAMILY, OWN_CPU].iter().any(|key| flavor.labels.contains_key(*key));
        let nodes = self.nodes.iter().filter(|node| carries(&node.labels, &flavor.labels) && (node.present || pinned));
        let seen = nodes.map(|node| node.is_labelled().then_some(node.machine));
        let machines: Vec<Option<usize>> =
            flavor.annotated.as_ref().map_or_else(|| seen.collect(), |all| all.iter().copied().map(Some).collect());
        let below = |machine: &Option<usize>| {
            machine.zip(self.baseline).and_then(|(machine, baseline)| meets(machine, baseline)) == Some(false)
        };
        !machines.is_empty() && machines.iter().all(below)
    }

    pub fn is_declared_acceptable(&self, flavor: &GeneratedFlavor) -> bool {
        let acceptable = |machine: &usize| self.baseline.and_then(|baseline| meets(*machine, baseline)) == Some(true);
        flavor.annotated.as_ref().is_some_and(|machines| machines.iter().all(acceptable))
    }

    /// Whether `node` really is fast enough.
    pub fn is_fast(&self, node: &GeneratedNode) -> bool {
        self.baseline.is_none_or(|baseline| meets(node.machine, baseline) == Some(true))
    }
}
