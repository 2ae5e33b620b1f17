//! Clusters and workloads, drawn from a seed.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::case::machines::{CPU_VENDOR, GPU_PRODUCT, Machine, UNKNOWN_FAMILY};
use crate::case::{
    Amounts, CAPACITY_TYPE, CLAIMED, CREDITS, Cluster, DEVICE, DISK, Expression, FAMILY, FPGA, Flavor, GPU, Group,
    HOST, Kind, Labels, Level, Node, OWN_CPU, POOL, PodSet, RACK, TYPE, TopologyRequest, Work, ZONE, includes,
};

pub const WORKLOADS_PER_CLUSTER: usize = 10;

/// In these lists, a value is repeated to make it more frequent.
const FAMILIES: [&str; 14] =
    ["m5", "m5", "m5", "c6i", "c6i", "c6i", "m6i", "c6a", "c7i", "c7a", "c7a", "c6g", "c7g", UNKNOWN_FAMILY];
const BASELINES: [&str; 9] = ["c6i", "c6i", "c6i", "c6i", "c6i", "m5", "c7a", "c7g", "c6i,c7g"];

const GPU_BASELINES: [&str; 6] = ["t4", "t4", "a10g", "a10g", "nvidia/20Gi", "a100-40gb"];
const CPU_FEATURES: [&str; 6] = ["avx512f", "avx512f", "avx512f", "avx512vnni", "amx", "sve"];

/// What a pool's labels say of its machines.
#[derive(Clone, Copy)]
enum Labelling {
    Cloud,
    /// Node Feature Discovery describes the CPU.
    Discovered,
    /// An admin's own label names the CPU, and a MachineFamily selects by it.
    Own,
    Nothing,
}

/// The label keys by which a flavor may select its nodes.
const FLAVOR_KEYS: [&[&str]; 10] = [
    &[OWN_CPU],
    &[FAMILY],
    &[FAMILY],
    &[TYPE],
    &[POOL],
    &[POOL],
    &[POOL],
    &[CAPACITY_TYPE],
    &[FAMILY, CAPACITY_TYPE],
    &[POOL, ZONE],
];

/// Millicores and MiB for each pod of a workload with several. Three fit together on any node that one fits.
const SHARING_SIZES: [(u64, u64); 4] = [(500, 512), (500, 512), (2500, 4096), (9000, 16384)];
/// Sizes for a lone pod. Some equal a machine's nominal size, which is more than its node can allocate.
const LONE_SIZES: [(u64, u64); 6] =
    [(2000, 1024), (8000, 8192), (1000, 16384), (500, 24576), (20000, 4096), (40000, 1024)];

/// The cluster with this index, and its workloads. They depend on nothing but the arguments.
pub fn cluster_and_work(seed: u64, index: usize, with_claims: bool) -> (Cluster, Vec<Work>) {
    let mut root = Rng::with_seed(seed);
    let own_seed = std::iter::repeat_with(|| root.u64(..)).nth(index).unwrap();
    let mut dice = Dice(Rng::with_seed(own_seed));
    let cluster = dice.cluster(index, with_claims);
    let numbers = index * WORKLOADS_PER_CLUSTER..(index + 1) * WORKLOADS_PER_CLUSTER;
    let work = numbers.map(|number| dice.work(number, &cluster)).collect();
    (cluster, work)
}

fn amounts<const N: usize>(pairs: [(&str, u64); N]) -> Amounts {
    pairs.into_iter().map(|(resource, amount)| (resource.to_owned(), amount)).collect()
}

struct Dice(Rng);

impl Dice {
    fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn cluster(&mut self, index: usize, with_claims: bool) -> Cluster {
        use Labelling::{Cloud, Discovered, Nothing, Own};
        // Most clusters are in a cloud. The rest are racks, or both.
        let labellings: &[Labelling] = match self.0.u8(..100) {
            0..60 => &[Cloud],
            60..75 => &[Discovered],
            75..82 => &[Own],
            _ => &[Cloud, Discovered, Own],
        };
        let mut nodes = Vec::new();
        for pool in &["red", "green", "blue", "grey"][..self.0.usize(2..=4)] {
            let family = self.pick(&FAMILIES);
            let labelling = if self.percent(8) { Nothing } else { self.pick(labellings) };
            self.add_pool(&mut nodes, index, pool, (family, labelling), None);
        }
        let claimed = if with_claims { CLAIMED } else { FPGA };
        let device = self.percent(45).then(|| self.pick(&[GPU, GPU, FPGA, claimed]));
        let models = match device {
            Some(GPU) => vec![("t4", "g4dn"), ("a10g", "g5")],
            Some(_) => vec![("small", self.pick(&FAMILIES)), ("big", self.pick(&FAMILIES))],
            None => Vec::new(),
        };
        for (model, family) in models {
            let labelling = if device == Some(GPU) && self.percent(40) { Discovered } else { Cloud };
            self.add_pool(&mut nodes, index, model, (family, labelling), device);
        }

        let mut groups = self.groups(index, &nodes, device);
        let has_cohort = self.percent(30);
        for flavor in groups.iter_mut().flat_map(|group| &mut group.flavors) {
            self.describe_nodes(flavor, &nodes);
            if has_cohort {
                flavor.lent = flavor.quota.iter().map(|(resource, own)| (resource.clone(), own * 4)).collect();
                flavor.may_not_borrow = self.percent(30);
            }
        }
        let level = self.pick(&[Level::ClusterQueue, Level::LocalQueue, Level::Namespace]);
        let baseline = self.percent(55).then(|| (level, self.pick(&["c6i", "c6i", "c6i,c7g", "m5"]).to_owned()));
        Cluster { name: format!("team-{index}"), nodes, groups, baseline }
    }

    /// Adds a few nodes that are mostly alike. Those of a pool with a `device` carry the pool's name as its model.
    fn add_pool(
        &mut self,
        nodes: &mut Vec<Node>,
        cluster: usize,
        pool: &str,
        (family, labelling): (&str, Labelling),
        device: Option<&str>,
    ) {
        let sizes: &[u64] = if device == Some(GPU) { &[8, 32] } else { &[2, 8, 8, 32, 32] };
        let (vcpus, capacity_type) = (self.pick(sizes), self.pick(&["spot", "on-demand"]));
        let (is_tainted, is_mixed) = (self.percent(22), device.is_none() && self.percent(35));
        let has_gpu_labeller = device == Some(GPU) && (matches!(labelling, Labelling::Discovered) || self.percent(40));
        for _ in 0..self.0.usize(1..=2) + usize::from(is_mixed) {
            let family = if is_mixed && self.percent(50) { self.pick(&FAMILIES) } else { family };
            let vcpus = if self.percent(25) { self.pick(sizes) } else { vcpus };
            let machine = Machine { family: family.to_owned(), vcpus };
            let name = format!("node-{cluster}-{}", nodes.len());
            let zone = self.pick(&["us-east-1a", "us-east-1b"]);
            let rack = format!("{zone}-{}", self.0.u8(1..=2));
            let mut labels = vec![
                (HOST, name.as_str()),
                ("kubernetes.io/os", "linux"),
                ("kubernetes.io/arch", machine.architecture()),
                (POOL, pool),
                (CAPACITY_TYPE, capacity_type),
                (ZONE, zone),
                (RACK, &rack),
            ];
            if self.percent(40) {
                labels.push((DISK, "ssd"));
            }
            let mut allocatable = machine.allocatable();
            if let Some(resource) = device {
                labels.push((DEVICE, pool));
                allocatable.insert(resource.to_owned(), if resource == GPU { machine.gpus() } else { 4 });
            }
            let mut labels: Labels = labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
            match labelling {
                Labelling::Cloud => labels.extend(machine.labels()),
                Labelling::Discovered => labels.extend(machine.discovered_labels()),
                Labelling::Own if family != UNKNOWN_FAMILY => labels.extend([(OWN_CPU.into(), family.into())]),
                Labelling::Own | Labelling::Nothing => {}
            }
            if has_gpu_labeller {
                labels.extend(machine.gpu_labels(self.percent(25)));
            }
            nodes.push(Node { name, machine, labels, is_tainted: is_tainted != self.percent(6), allocatable });
        }
    }

    fn groups<'n>(&mut self, cluster: usize, nodes: &'n [Node], device: Option<&str>) -> Vec<Group> {
        let mut flavors = self.cpu_flavors(cluster, nodes);
        let mut resources = vec!["cpu".to_owned(), "memory".to_owned()];
        let Some(device) = device else { return vec![Group { resources, flavors }] };

        if device == GPU && self.percent(40) {
            resources.push(GPU.to_owned());
            for flavor in &mut flavors {
                let mut own_nodes = nodes.iter().filter(|node| includes(&node.labels, &flavor.labels));
                let has_gpus = own_nodes.any(|node| node.allocatable.contains_key(GPU));
                flavor.quota.insert(GPU.to_owned(), if has_gpus { 4 } else { 0 });
            }
            return vec![Group { resources, flavors }];
        }
        // Beside a group of devices, many queues give cpu and memory a single flavor that selects no nodes.
        if self.percent(40) {
            flavors = vec![Flavor { labels: Labels::new(), topology: Vec::new(), ..flavors.remove(0) }];
        }
        let charged = if device == FPGA { CREDITS } else { device };
        let topology = if self.percent(12) { vec![RACK.to_owned(), HOST.to_owned()] } else { Vec::new() };
        let key = if device == GPU { self.pick(&[DEVICE, DEVICE, GPU_PRODUCT, FAMILY]) } else { DEVICE };
        let selector = |node: &'n Node| {
            node.labels.get_key_value(DEVICE).map(|model| node.labels.get_key_value(key).unwrap_or(model))
        };
        let models: BTreeSet<_> = nodes.iter().filter_map(selector).collect();
        let device_flavor = |(key, model): (&String, &String)| Flavor {
            name: format!("{}-{cluster}", model.to_lowercase()),
            labels: Labels::from([(key.clone(), model.clone())]),
            topology: topology.clone(),
            quota: amounts([(charged, self.pick(&[1, 4, 4]))]),
            ..Flavor::default()
        };
        let mut device_flavors: Vec<_> = models.into_iter().map(device_flavor).collect();
        self.0.shuffle(&mut device_flavors);
        vec![Group { resources, flavors }, Group { resources: vec![charged.to_owned()], flavors: device_flavors }]
    }

    /// Each flavor takes its labels from a node, so none is without nodes.
    fn cpu_flavors(&mut self, cluster: usize, nodes: &[Node]) -> Vec<Flavor> {
        let (usual_keys, is_uneven) = (self.pick(&FLAVOR_KEYS), self.percent(30));
        let mut selectors = BTreeSet::new();
        for node in nodes {
            let keys = if is_uneven { self.pick(&FLAVOR_KEYS) } else { usual_keys };
            let mut labels = node.labels.clone();
            labels.retain(|key, _| keys.contains(&key.as_str()));
            selectors.insert(labels);
        }
        let mut selectors = Vec::from_iter(selectors);
        self.0.shuffle(&mut selectors);
        selectors.truncate(4);
        if self.percent(12) && !selectors.contains(&Labels::new()) {
            selectors.insert(self.0.usize(..=selectors.len()), Labels::new());
        }

        let topology_percent = self.pick(&[0, 0, 0, 0, 0, 50, 50, 100]);
        let flavor = |(letter, labels): (char, Labels)| {
            let cpus = self.pick(&[2, 8, 64, 64, 64, 64]);
            let levels = self.pick::<&[&str]>(&[&[RACK, HOST], &[RACK, HOST], &[RACK, HOST], &[HOST], &[ZONE, RACK]]);
            // Kueue refuses a topology flavor that has no labels.
            let has_topology = !labels.is_empty() && self.percent(topology_percent);
            Flavor {
                name: format!("{letter}-{cluster}"),
                labels,
                topology: levels.iter().filter(|_| has_topology).map(|level| level.to_string()).collect(),
                quota: amounts([("cpu", cpus * 1000), ("memory", cpus * 4096)]),
                ..Flavor::default()
            }
        };
        ('a'..).zip(selectors).map(flavor).collect()
    }

    /// Lets the flavor say some true things about its nodes: their taint, and their families.
    fn describe_nodes(&mut self, flavor: &mut Flavor, nodes: &[Node]) {
        let nodes: Vec<_> = nodes.iter().filter(|node| includes(&node.labels, &flavor.labels)).collect();
        flavor.declares_taint = nodes.iter().all(|node| node.is_tainted) && self.percent(50);
        flavor.tolerates_taint = nodes.iter().any(|node| node.is_tainted) && self.percent(30);

        let families: BTreeSet<_> = nodes.iter().map(|node| node.machine.family.clone()).collect();
        let labels_say_it = flavor.labels.contains_key(FAMILY) || flavor.labels.contains_key(TYPE);
        let tells_its_cpu = |node: &&Node| [TYPE, CPU_VENDOR, OWN_CPU].iter().any(|key| node.labels.contains_key(*key));
        let chance = if nodes.iter().all(tells_its_cpu) { 15 } else { 70 };
        if !labels_say_it && !families.contains(UNKNOWN_FAMILY) && self.percent(chance) {
            flavor.families = Vec::from_iter(families);
        }
    }

    fn work(&mut self, number: usize, cluster: &Cluster) -> Work {
        let kind = match self.0.u8(..100) {
            0..50 => Kind::Job,
            50..62 => Kind::Pod,
            62..78 => Kind::PodGroup,
            78..90 => Kind::JobSet,
            _ => Kind::Prebuilt { repeats_annotations: self.percent(50) },
        };
        let count = if matches!(kind, Kind::Job | Kind::Prebuilt { .. }) { self.pick(&[1, 1, 1, 2, 3]) } else { 1 };
        let has_two_pod_sets = matches!(kind, Kind::PodGroup | Kind::JobSet);
        let mut first = self.pod_set(cluster, count, count == 1 && !has_two_pod_sets);
        if matches!(kind, Kind::Prebuilt { .. }) {
            first.topology = None;
        }
        let mut pod_sets = vec![first.clone()];
        if has_two_pod_sets {
            let count = self.0.u64(1..=2);
            pod_sets.push(match self.percent(50) {
                true => PodSet { count, baseline: Some(self.pick(&BASELINES).to_owned()), ..first },
                false => PodSet { topology: first.topology, ..self.pod_set(cluster, count, false) },
            });
            self.0.shuffle(&mut pod_sets);
        }
        Work { name: format!("case-{number}"), kind, pod_sets }
    }

    fn pod_set(&mut self, cluster: &Cluster, count: u64, is_lone_pod: bool) -> PodSet {
        let mut pod_set = PodSet {
            count,
            requests: self.requests(cluster, is_lone_pod),
            annotates_template: self.percent(30),
            tolerates_taint: self.percent(30),
            ..PodSet::default()
        };
        if self.percent(if cluster.baseline.is_some() { 15 } else { 70 }) {
            pod_set.baseline = Some(self.pick(&BASELINES).to_owned());
        }
        if self.percent(15) {
            pod_set.cpu_feature = Some(self.pick(&CPU_FEATURES).to_owned());
        }
        if pod_set.needs(GPU) && self.percent(70) {
            pod_set.gpu_baseline = Some(self.pick(&GPU_BASELINES).to_owned());
        }
        if self.percent(22) {
            let allowed = cluster.flavors().filter(|_| self.percent(55));
            pod_set.allowed_flavors = allowed.map(|flavor| flavor.name.clone()).collect();
        }
        if self.percent(20) {
            pod_set.node_selector.extend([self.label(cluster)]);
        }
        if self.percent(20) {
            pod_set.terms = (0..self.0.u8(1..=2)).map(|_| vec![self.expression(cluster)]).collect();
        }
        let has_topology = cluster.flavors().any(|flavor| !flavor.topology.is_empty());
        if self.percent(if has_topology { 50 } else { 3 }) {
            let level = self.pick(&[RACK, RACK, HOST]).to_owned();
            let requests = [
                TopologyRequest::Required(level.clone()),
                TopologyRequest::Preferred(level),
                TopologyRequest::Unconstrained,
            ];
            pod_set.topology = Some(self.pick(&requests));
        }
        pod_set
    }

    fn requests(&mut self, cluster: &Cluster, is_lone_pod: bool) -> Amounts {
        let (cpu, memory) =
            if is_lone_pod && self.percent(30) { self.pick(&LONE_SIZES) } else { self.pick(&SHARING_SIZES) };
        let mut requests = match self.0.u8(..100) {
            0..4 => Amounts::new(),
            4..9 => amounts([("cpu", 0)]),
            _ => amounts([("cpu", cpu), ("memory", memory)]),
        };
        if cluster.has(GPU) && is_lone_pod && self.percent(55) {
            requests.insert(GPU.to_owned(), self.pick(&[0, 1, 1, 1, 2]));
        }
        if cluster.has(FPGA) && self.percent(45) {
            requests.insert(FPGA.to_owned(), self.pick(&[0, 1, 1, 1, 1, 1]));
        }
        if cluster.has(CLAIMED) && is_lone_pod && self.percent(60) {
            requests.insert(CLAIMED.to_owned(), 1);
        }
        requests
    }

    /// A label that a user might select by. It is on some node, except that no node may have an SSD.
    fn label(&mut self, cluster: &Cluster) -> (String, String) {
        let key = self.pick(&[ZONE, ZONE, DISK, DISK, DISK, CAPACITY_TYPE, POOL, FAMILY, TYPE]);
        match self.pick(&cluster.nodes).labels.remove(key) {
            Some(value) => (key.to_owned(), value),
            None => (DISK.to_owned(), "ssd".to_owned()),
        }
    }

    fn expression(&mut self, cluster: &Cluster) -> Expression {
        let (key, value) = self.label(cluster);
        match self.0.u8(..10) {
            0..6 => Expression::In(key, value),
            6..9 => Expression::NotIn(key, value),
            _ => Expression::Exists(key),
        }
    }
}
