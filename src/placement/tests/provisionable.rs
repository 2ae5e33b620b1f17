//! The "provisionable" invariant, on generated clusters that each have one cloud's provisioners.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::model::{ModelLabels, carries, kueue_picks, schedules};
use super::provisioner_models::*;
use crate::dev::builders::{self, annotated};
use crate::dev::testing::{cluster_of, mutated, validated};
use crate::finding::Finding;
use crate::snapshot::Snapshot;

const ZONE: &str = "topology.kubernetes.io/zone";
const OS: &str = "kubernetes.io/os";
const CAPACITY: &str = "karpenter.sh/capacity-type";
const PROVISIONING: &str = "cloud.google.com/gke-provisioning";

/// Each machine's type and family, and the highest of its cloud's baselines that it meets, counted from one.
const MACHINES: [(&str, &str, usize); 14] = [
    ("e2-standard-4", "e2", 1),
    ("e2-small", "e2", 0),
    ("n2d-standard-4", "n2d", 2),
    ("n2d-custom-4-8192", "n2d", 2),
    ("c3-standard-4", "c3", 3),
    ("c4-standard-4", "c4", 3),
    ("ek-standard-8", "ek", 0),
    ("q9-standard-4", "q9", 0),
    ("m5.large", "m5", 0),
    ("c6i.large", "c6i", 1),
    ("c7i.large", "c7i", 1),
    ("Standard_D4s_v3", "Ds_v3", 0),
    ("Standard_D4s_v5", "Ds_v5", 1),
    ("Standard_D4ads_v5", "Dads_v5", 1),
];
const GKE_BASELINES: [&str; 3] = ["e2", "n2d", "gcp/c3"];

#[derive(Clone, Debug)]
struct Flavor {
    labels: ModelLabels,
    families: Option<&'static str>,
}

#[derive(Clone, Debug, Default)]
struct World {
    /// The baseline, and its rank in [`MACHINES`].
    baseline: (&'static str, usize),
    flavors: Vec<Flavor>,
    /// The index of a flavor that `allowed-flavors` leaves out.
    left_out: Option<usize>,
    pod: Value,
    requests: bool,
    nodes: Vec<(String, ModelLabels)>,
    node_pools: Vec<Value>,
    groups: Vec<NodeGroup>,
    karpenter: Option<Karpenter>,
    auto_provisioning: Option<AutoProvisioning>,
    is_autopilot: bool,
}

fn flavor<const N: usize>(pairs: [(&str, &str); N]) -> Flavor {
    Flavor { labels: labels(pairs), families: None }
}

fn declared<const N: usize>(families: &'static str, pairs: [(&str, &str); N]) -> Flavor {
    Flavor { families: Some(families), ..flavor(pairs) }
}

fn with(mut node: ModelLabels, more: ModelLabels) -> ModelLabels {
    node.extend(more);
    node
}

/// A pod with one term for each key and its values.
fn requiring(terms: &[(&str, &[&str])]) -> Value {
    let term = |(key, values): &(&str, &[&str])| json!({"matchExpressions": [{"key": key, "operator": "In", "values": values}]});
    let required = json!({"nodeSelectorTerms": terms.iter().map(term).collect::<Value>()});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
}

/// A world with some of the `flavors`, in any order, and one of the `pods` or a pod with no selectors.
fn queue_and_job(flavors: Vec<Flavor>, pods: Vec<Value>) -> impl Strategy<Value = World> {
    let flavors = subsequence(flavors, 1..=4).prop_shuffle();
    let choices = (proptest::option::weighted(0.25, 0..4usize), proptest::bool::weighted(0.9));
    (flavors, proptest::option::weighted(0.4, select(pods)), choices).prop_map(
        |(flavors, pod, (left_out, requests))| {
            let left_out = left_out.filter(|index| *index < flavors.len() && flavors.len() > 1);
            World { flavors, left_out, requests, pod: pod.unwrap_or(json!({})), ..World::default() }
        },
    )
}

fn gke_offerings() -> Vec<ModelLabels> {
    let places = [("a", "standard"), ("b", "standard"), ("a", "spot")];
    let node = |(size, family, _): (&str, &str, usize), (zone, provisioning)| {
        labels([(TYPE, size), (GKE_FAMILY, family), (ZONE, zone), (PROVISIONING, provisioning)])
    };
    MACHINES[..8].iter().flat_map(|machine| places.map(|place| node(*machine, place))).collect()
}

fn gke() -> impl Strategy<Value = World> {
    let by_family = ["e2", "n2d", "c3", "c4"].map(|family| flavor([(GKE_FAMILY, family)]));
    let others = [
        flavor([(GKE_FAMILY, "c3"), (PROVISIONING, "spot")]),
        flavor([(GKE_FAMILY, "c4"), (GKE_CLASS, "Performance")]),
        flavor([(GKE_FAMILY, "c3"), (TYPE, "c3-standard-4")]),
        flavor([]),
        flavor([(PROVISIONING, "spot")]),
        flavor([(GKE_CLASS, "Balanced")]),
        flavor([(GKE_CLASS, AutoProvisioning::CUSTOM_CLASS.0)]),
        declared("e2", [(GKE_POOL, "old")]),
        flavor([(GKE_POOL, "custom")]),
        declared("c3", [("team", "a")]),
    ];
    let pods = vec![
        json!({"nodeSelector": {GKE_FAMILY: "c3"}}),
        requiring(&[(GKE_FAMILY, &["c3"])]),
        requiring(&[(GKE_FAMILY, &["e2"]), (GKE_FAMILY, &["c4"])]),
        requiring(&[(GKE_FAMILY, &["c3"]), (ZONE, &["b"])]),
        requiring(&[(GKE_FAMILY, &["c3", "c4"])]),
        requiring(&[(ZONE, &["a"]), (ZONE, &["b"])]),
    ];
    // The first node of a cluster shows how it is run: by hand, with auto-provisioning, or as Autopilot.
    let first_nodes = vec![("gke-n", "default"), ("gke-n", "nap-e2-standard-4-x"), ("gk3-n", "pool-1")];
    let cluster = (0..GKE_BASELINES.len(), select(first_nodes), any::<bool>());
    (queue_and_job([&by_family[..], &others].concat(), pods), cluster).prop_map(
        |(mut world, (rank, (first_name, first_pool), pools_have_nodes))| {
            let offerings = gke_offerings();
            let in_pool = |size: &str, pool| {
                with(offerings.iter().find(|node| node[TYPE] == size).unwrap().clone(), labels([(GKE_POOL, pool)]))
            };
            world.baseline = (GKE_BASELINES[rank], rank + 1);
            world.is_autopilot = first_name == "gk3-n";
            world.nodes.push((first_name.to_owned(), in_pool("e2-standard-4", first_pool)));
            let of_team = with(in_pool("c3-standard-4", "team-a"), labels([("team", "a")]));
            let pools = [in_pool("e2-standard-4", "old"), in_pool("n2d-custom-4-8192", "custom"), of_team];
            for node in pools.into_iter().filter(|_| first_name != "gk3-n") {
                world.nodes.extend(pools_have_nodes.then(|| (format!("gke-{}", node[GKE_POOL]), node.clone())));
                world.groups.push(NodeGroup { template: node.clone(), node });
            }
            let is_predefined = |node: &ModelLabels| !node[TYPE].contains("custom");
            let offerings = offerings.into_iter().filter(is_predefined).collect();
            world.auto_provisioning = Some(AutoProvisioning { offerings });
            world
        },
    )
}

fn karpenter(provider: Provider) -> impl Strategy<Value = World> {
    let (machines, family_key, class_group, group_key) = match provider {
        Provider::Aws => {
            (8..11, "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws", "eks.amazonaws.com/nodegroup")
        }
        Provider::AutoMode => {
            (8..11, "eks.amazonaws.com/instance-family", "eks.amazonaws.com", "eks.amazonaws.com/nodegroup")
        }
        Provider::Azure => {
            (11..14, "karpenter.azure.com/sku-series", "karpenter.azure.com", "kubernetes.azure.com/agentpool")
        }
    };
    let machines = &MACHINES[machines];
    let ((slow_type, slow, _), (fast_type, fast, _)) = (machines[0], machines[1]);
    let slow_group = labels([(TYPE, slow_type), (group_key, "old"), ("tier", "old"), ("accelerator", "none")]);
    let slow_group = with(slow_group, labels([(OS, "linux"), (ZONE, "a"), ("kubernetes.io/hostname", "old-1")]));
    let fast_group = labels([(TYPE, fast_type), (group_key, "new"), (OS, "linux"), (ZONE, "a")]);
    let flavors = vec![
        flavor([(CAPACITY, "spot")]),
        flavor([(CAPACITY, "on-demand")]),
        flavor([("karpenter.sh/nodepool", "general")]),
        flavor([(family_key, slow)]),
        flavor([(family_key, fast)]),
        declared(slow, [(group_key, "old")]),
        declared(slow, [(group_key, "old"), ("tier", "old")]),
        declared(slow, [(group_key, "old"), (OS, "linux")]),
        declared(slow, [(group_key, "old"), (ZONE, "a")]),
        declared(slow, [("accelerator", "none")]),
        declared(slow, [("kubernetes.io/hostname", "old-1")]),
        declared(fast, [(group_key, "new")]),
    ];
    let pods = vec![json!({"nodeSelector": {OS: "linux"}}), requiring(&[(ZONE, &["c"]), (OS, &["linux"])])];
    // An offline check may be given no NodePool. Only one that is in sight can be known to keep to a single zone.
    let pools = select(vec![(false, vec!["a", "b"]), (true, vec!["a", "b"]), (true, vec!["a"])]);
    (queue_and_job(flavors, pods), pools).prop_map(move |(mut world, (pool_is_in_sight, zones))| {
        let mut offerings = Vec::new();
        for (size, family, _) in machines {
            for (zone, capacity) in zones.iter().flat_map(|zone| [(zone, "spot"), (zone, "on-demand")]) {
                let node = labels([(TYPE, size), (family_key, family), (ZONE, zone), (CAPACITY, capacity)]);
                offerings.push(with(node, labels([(OS, "linux"), ("karpenter.sh/nodepool", "general")])));
            }
        }
        if pool_is_in_sight {
            let requirements = json!([{"key": ZONE, "operator": "In", "values": zones}]);
            world.node_pools.push(builders::node_pool("general", class_group, requirements));
        } else {
            let fast_nodes = offerings.iter().filter(|node| node[TYPE] == fast_type).enumerate();
            world.nodes.extend(fast_nodes.map(|(index, node)| (format!("k{index}"), node.clone())));
        }
        world.baseline = (fast, 1);
        world.groups =
            [&slow_group, &fast_group].map(|node| NodeGroup { template: node.clone(), node: node.clone() }).into();
        world.karpenter = Some(Karpenter { provider, offerings });
        world
    })
}

/// Cluster API groups that are all at zero, under flavors that declare their families.
fn cluster_api() -> impl Strategy<Value = World> {
    let groups = [("m5.large", "m5", "a"), ("c6i.large", "c6i", "a"), ("c7i.large", "c7i", "b")];
    let by_pool = groups.map(|(_, family, _)| declared(family, [("pool", family)]));
    let by_pair = groups.map(|(_, family, zone)| declared(family, [("pool", family), (ZONE, zone)]));
    queue_and_job([by_pool, by_pair].concat(), vec![requiring(&[(ZONE, &["a"]), (ZONE, &["b"])])]).prop_map(
        move |world| {
            let group = |(size, family, zone): (&str, &str, &str)| {
                let template = labels([("pool", family), (ZONE, zone)]);
                NodeGroup { node: with(template.clone(), labels([(TYPE, size)])), template }
            };
            // A pod that gets no flavor has none to declare its machines.
            World { baseline: ("c6i", 1), groups: groups.map(group).into(), requests: true, ..world }
        },
    )
}

impl World {
    fn cluster(&self) -> Snapshot {
        let names: Vec<String> = (0..self.flavors.len()).map(|index| format!("f{index}")).collect();
        let flavors = names.iter().zip(&self.flavors).map(|(name, flavor)| {
            let object = builders::flavor(name, json!(flavor.labels));
            flavor
                .families
                .iter()
                .fold(object, |object, all| annotated(object, "flavorguard.dev/instance-families", all))
        });
        let queue = builders::cluster_queue("q", &[builders::resource_group(&names, &[("cpu", "9")])]);
        let queues =
            [annotated(queue, "flavorguard.dev/cpu-baseline", self.baseline.0), builders::local_queue("q", "q")];
        let nodes = self.nodes.iter().map(|(name, labels)| builders::node(name, json!(labels)));
        cluster_of(flavors.chain(nodes).chain(self.node_pools.iter().cloned()).chain(queues))
    }

    fn job(&self) -> Value {
        let mut pod = self.pod.clone();
        let requests = if self.requests { json!({"cpu": "1"}) } else { json!({}) };
        pod["containers"] = builders::pod_spec(requests)["containers"].take();
        let job = builders::queued(builders::job("j", pod), "q");
        let Some(left_out) = self.left_out else { return job };
        let allowed: Vec<_> =
            (0..self.flavors.len()).filter(|one| *one != left_out).map(|one| format!("f{one}")).collect();
        annotated(job, "flavorguard.dev/allowed-flavors", &allowed.join(","))
    }

    fn is_acceptable(&self, node: &ModelLabels) -> bool {
        MACHINES.iter().any(|(size, _, rank)| node[TYPE] == *size && *rank >= self.baseline.1)
    }

    /// The acceptable nodes that a provisioner may launch for the pod, and on which the pod then runs.
    fn launched(&self, pod: &Value) -> Vec<ModelLabels> {
        if self.is_autopilot && !autopilot_admits(pod) {
            return Vec::new();
        }
        let mut nodes: Vec<ModelLabels> = self.groups.iter().filter_map(|group| group.launches(pod)).collect();
        nodes.extend(self.karpenter.iter().flat_map(|karpenter| karpenter.launches(pod)));
        nodes.extend(self.auto_provisioning.iter().flat_map(|gke| gke.launches(pod)));
        nodes.retain(|node| self.is_acceptable(node) && schedules(pod, node));
        nodes
    }

    /// Whether the pod as it was written would get such a node, other than one of a flavor that it rules out itself.
    fn provisions_without_us(&self, pod: &Value) -> bool {
        let is_left_out = |node| self.left_out.is_some_and(|index| carries(node, &self.flavors[index].labels));
        !self.launched(pod).iter().all(is_left_out)
    }
}

fn is_auto_provisioned(node: &ModelLabels) -> bool {
    node.get(GKE_POOL).is_some_and(|pool| pool.starts_with("nap-"))
}

/// The pod as it is once Kueue has admitted it to `flavor`, or None if Kueue skips that flavor.
fn admitted(pod: &Value, flavor: &Flavor) -> Option<Value> {
    let mut admitted = pod.clone();
    flavor.labels.iter().for_each(|(key, value)| admitted["nodeSelector"][key] = value.as_str().into());
    kueue_picks(pod, &flavor.labels, &flavor.labels.keys().collect::<Vec<_>>()).then_some(admitted)
}

struct Case {
    world: World,
    /// The pod spec as it is stored.
    pod: Value,
    findings: Vec<Finding>,
}

impl Case {
    fn says(&self, rule: &str, flavor: usize) -> bool {
        self.findings.iter().any(|one| one.rule == rule && one.names.iter().any(|name| *name == format!("f{flavor}")))
    }

    /// Returns how many flavors the invariant applied to.
    fn assert_provisionable(&self) -> usize {
        let world = &self.world;
        if !world.requests {
            let applies = world.left_out.is_none() && world.provisions_without_us(&world.pod);
            assert!(!applies || !world.launched(&self.pod).is_empty(), "no node is launched for {}", self.pod);
            return 0;
        }
        let gke_is_in_sight = world.is_autopilot || world.nodes.iter().any(|(_, node)| is_auto_provisioned(node));
        let mut applied = 0;
        for (index, flavor) in world.flavors.iter().enumerate().filter(|(index, _)| world.left_out != Some(*index)) {
            if !admitted(&world.pod, flavor).is_some_and(|pod| world.provisions_without_us(&pod)) {
                continue;
            }
            let has_nodes = world.nodes.iter().any(|(_, node)| carries(node, &flavor.labels));
            let Some(pod) = admitted(&self.pod, flavor) else {
                // Today's Nodes may be a reason to skip a flavor, unless GKE is seen to create the pools that pods name.
                let gets_own_pool = gke_is_in_sight && world.pod.to_string().contains(GKE_FAMILY);
                assert!(has_nodes && !gets_own_pool, "f{index} is skipped for {}", self.pod);
                continue;
            };
            applied += 1;
            // Soundness comes first. On GKE it needs a list where some flavor names no family, and we must then say so,
            // unless the flavor has Nodes and nothing shows that GKE creates pools.
            let needs_list = world.auto_provisioning.is_some()
                && world.flavors.iter().any(|other| !other.labels.contains_key(GKE_FAMILY));
            let is_excused = needs_list && (self.says("pod-fits-no-node", index) || (has_nodes && !gke_is_in_sight));
            let is_launched = !world.launched(&pod).is_empty();
            assert!(is_launched || is_excused, "no node is launched on f{index} for {pod}: {:#?}", self.findings);
        }
        applied
    }

    /// No node that could ever exist, even of a family that nobody knows yet, takes the pod unless it is acceptable.
    fn assert_sound(&self) {
        let world = &self.world;
        let of_groups = world.groups.iter().map(|group| group.node.clone());
        let of_karpenter = world.karpenter.iter().flat_map(|karpenter| karpenter.offerings.clone());
        let of_gke = world.auto_provisioning.iter().flat_map(|_| gke_offerings());
        let no_flavor = [flavor([])];
        let flavors = if world.requests { &world.flavors[..] } else { &no_flavor };
        for node in of_groups.chain(of_karpenter).chain(of_gke).filter(|node| !world.is_acceptable(node)) {
            for (flavor, pod) in flavors.iter().filter_map(|flavor| Some((flavor, admitted(&self.pod, flavor)?))) {
                let mut node = node.clone();
                node.extend(flavor.labels.get(GKE_CLASS).map(|class| (GKE_CLASS.to_owned(), class.clone())));
                assert!(!schedules(&pod, &node), "{node:?} takes {pod}");
            }
        }
    }

    /// Kueue skips a flavor that is left out or declared too slow, or we say that it cannot be made to.
    fn assert_steering(&self) {
        let world = &self.world;
        let is_slow = |name| MACHINES.iter().find(|(_, family, _)| *family == name).unwrap().2 < world.baseline.1;
        for (index, flavor) in world.flavors.iter().enumerate().filter(|_| world.requests) {
            let is_unwanted = world.left_out == Some(index) || flavor.families.is_some_and(is_slow);
            let is_picked = is_unwanted && admitted(&self.pod, flavor).is_some();
            assert!(!is_picked || self.says("unskippable-flavor", index), "f{index} is picked for {}", self.pod);
            let has_custom_label = flavor.labels.contains_key("tier");
            assert!(!(is_picked && has_custom_label), "f{index} could have been skipped for {}", self.pod);
        }
    }
}

fn check(worlds: impl Strategy<Value = World>) {
    let cases = std::env::var("PROPTEST_CASES").map_or(200, |cases| cases.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let applied = Cell::new(0);
    let outcome = TestRunner::new(config).run(&worlds, |world| {
        let (cluster, job) = (world.cluster(), world.job());
        let stored = mutated(&job, None, &cluster);
        let findings = validated(&stored, None, &cluster);
        assert!(findings.iter().all(|one| one.rule != "unguarded-workload"), "{stored} gets {findings:#?}");
        assert_eq!(mutated(&stored, None, &cluster), stored, "a copy gets the same affinity");
        assert_eq!(mutated(&job, Some(&stored), &cluster)["spec"], stored["spec"], "applying it again changes nothing");

        let case = Case { world, pod: stored["spec"]["template"]["spec"].clone(), findings };
        case.assert_sound();
        case.assert_steering();
        applied.set(applied.get() + case.assert_provisionable());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(applied.get() > cases as usize / 2, "the invariant applied to only {} flavors", applied.get());
}

#[test]
fn gke_still_creates_a_pool() {
    check(gke());
}

#[test]
fn karpenter_on_aws_still_launches_a_node() {
    check(karpenter(Provider::Aws));
}

#[test]
fn eks_auto_mode_still_launches_a_node() {
    check(karpenter(Provider::AutoMode));
}

#[test]
fn karpenter_on_azure_still_launches_a_node() {
    check(karpenter(Provider::Azure));
}

#[test]
fn a_declared_cluster_api_group_still_scales_up_from_zero() {
    check(cluster_api());
}
