//! Sorts the bound Pods into groups that are alike, and judges each group once.

use std::collections::{BTreeSet, HashMap};
use std::ops::AddAssign;

use super::census::{BoundPod, Census, Id, Origin};
use super::judge::{Baselines, Hardware, Standing};
use crate::catalog::GpuVendor;
use crate::finding::ObjectRef;
use crate::k8s::{Labels, Map, Name, Quantity};
use crate::placement::Guard;
use crate::snapshot::{Flavor, Node, NodeClass, Snapshot};
use crate::workload::{PodSet, Workload, WorkloadKind};

/// A number of pods, and the cpu that they request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub pods: u64,
    pub cpu: Quantity,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.pods += other.pods;
        self.cpu = self.cpu + other.cpu;
    }
}

/// Pods with the same queue, flavor and baselines, on Nodes of one class.
#[derive(Debug)]
pub struct Group {
    /// The ClusterQueue.
    pub queue: Name,
    /// The flavor that gave the pods their cpu, or else their first. None if they have none, or if nothing tells which.
    pub flavor: Option<Name>,
    /// The family of their Nodes, if it is known.
    pub machine: Option<Name>,
    pub standing: Standing,
    /// For pods that are below a baseline, which one and why.
    pub shortfall: Option<String>,
    pub amount: Amount,
    /// Each Pod, or pod set, with the number of Pods that it stands for.
    pub members: Vec<(Id, u32)>,
}

/// The standing of every bound Pod that has a queue.
#[derive(Debug, Default)]
pub struct Survey {
    /// These are in no particular order.
    pub groups: Vec<Group>,
    /// How many of the pods in `groups` are on a Node that is not known.
    pub without_node: u64,
    /// How many of the pods in `groups` have no admitted Workload that is known.
    pub without_workload: u64,
    /// How many Pods are left out because Kueue has started them or they name a LocalQueue, and nothing tells their
    /// ClusterQueue.
    pub without_queue: u64,
    /// The objects whose baselines would apply to some of the pods, if they could be read.
    pub unreadable: BTreeSet<ObjectRef>,
}

/// Each Node by name, with its class and a number for that class.
type Nodes<'a> = HashMap<&'a Name, (usize, &'a NodeClass, &'a Node)>;

impl Survey {
    /// Judges the Pods of `census` against the baselines that `cluster` sets now, those of policies in Audit mode
    /// included. If `instead` is given, it replaces them all, as though every ClusterQueue set it.
    pub fn of(census: &Census, cluster: &Snapshot, instead: Option<&Baselines>) -> Self {
        let cluster = &cluster.enforcing(cluster.audit_policies());
        let mut nodes = Nodes::new();
        for (number, (class, members)) in cluster.all_nodes().nodes.with_nodes().enumerate() {
            nodes.extend(members.map(|node| (&node.metadata.name, (number, class, node))));
        }
        let mut by_origin: HashMap<Origin<'_>, Vec<(Id, &BoundPod)>> = HashMap::new();
        for (id, pod, origin) in census.pods() {
            by_origin.entry(origin).or_default().push((id, pod));
        }
        let mut survey = Self::default();
        for (origin, pods) in &by_origin {
            survey.add(origin, pods, &nodes, cluster, instead);
        }
        survey
    }

    fn add(
        &mut self,
        origin: &Origin<'_>,
        pods: &[(Id, &BoundPod)],
        nodes: &Nodes<'_>,
        cluster: &Snapshot,
        instead: Option<&Baselines>,
    ) {
        let Some(queue) = origin.cluster_queue(cluster) else {
            if origin.local_queue().is_some() || origin.pod.pod_set.is_some() {
                self.without_queue += pods.len() as u64;
            }
            return;
        };
        let Some(baselines) = origin.baselines(queue, cluster, instead) else { return };
        let unreadable = baselines.cpu.unreadable.iter().chain(&baselines.gpu.unreadable);
        self.unreadable.extend(unreadable.map(|(source, _)| source.clone()));

        let mut groups = HashMap::new();
        for (id, pod) in pods {
            let node = pod.node.as_ref().and_then(|name| nodes.get(&**name));
            self.without_node += if node.is_none() { pod.count.into() } else { 0 };
            self.without_workload += u64::from(origin.admission.is_none());
            let flavor_of = |resource| match origin.admission {
                Some(_) => origin.assigned()?.get(resource),
                None => only_flavor_of(node?.2, resource, queue, cluster),
            };
            let gpu_flavor = GpuVendor::ALL.iter().map(|vendor| vendor.resource()).find_map(|resource| {
                origin.pod.devices.iter().any(|device| device == resource).then(|| flavor_of(resource))?
            });
            let first = || origin.assigned()?.iter().next().map(|(_, flavor)| flavor);
            let flavor = flavor_of("cpu").or(gpu_flavor).or_else(first);
            let group = groups.entry((node.map(|(number, ..)| *number), flavor, gpu_flavor)).or_insert_with(|| {
                let hardware = Hardware {
                    node: node.map(|(_, class, _)| *class),
                    flavor: flavor.and_then(|name| cluster.flavor(name)),
                    gpu_flavor: gpu_flavor.and_then(|name| cluster.flavor(name)),
                    catalog: cluster.catalog(),
                };
                Group {
                    queue: queue.clone(),
                    flavor: flavor.cloned(),
                    machine: hardware.family(),
                    standing: hardware.standing(&baselines),
                    shortfall: hardware.shortfall(&baselines),
                    amount: Amount::default(),
                    members: Vec::new(),
                }
            });
            group.amount += Amount { pods: pod.count.into(), cpu: Quantity::from_milli(pod.milli_cpu) };
            group.members.push((*id, pod.count));
        }
        self.groups.extend(groups.into_values());
    }
}

/// For a Pod whose Workload is not known, the one flavor of `resource` in the queue whose labels its Node carries.
fn only_flavor_of<'a>(node: &Node, resource: &str, queue: &str, cluster: &'a Snapshot) -> Option<&'a Name> {
    let group = cluster.queue(queue)?.resource_groups.iter().find(|group| group.covers(resource))?;
    let flavors = group.flavors.iter().filter_map(|quotas| cluster.flavor(&quotas.name));
    let mut matching = flavors.filter(|flavor| flavor.labels().is_subset(&node.metadata.labels));
    matching.next().filter(|_| matching.next().is_none()).map(Flavor::name)
}

impl<'a> Origin<'a> {
    fn local_queue(&self) -> Option<&'a Name> {
        let admitted = self.admission.map(|admission| &admission.local_queue);
        admitted.or(self.pod.local_queue.as_ref()).or_else(|| self.job?.local_queue.as_ref())
    }

    fn cluster_queue(&self, cluster: &'a Snapshot) -> Option<&'a Name> {
        let admitted = self.admission.map(|admission| &admission.cluster_queue);
        let by_local_queue =
            || Some(&cluster.local_queue(&self.pod.namespace, self.local_queue()?)?.spec.cluster_queue);
        admitted.or(self.pod.cluster_queue.as_ref()).or_else(by_local_queue)
    }

    /// The flavor that the Workload's admission gives the Pod for each resource.
    fn assigned(&self) -> Option<&'a Map<Name>> {
        let by_pod_set = &self.admission?.flavors;
        let named = self.pod.pod_set.as_ref().and_then(|name| by_pod_set.get(name));
        // A Pod that does not name its pod set has the flavors on which all of them agree.
        named.or_else(|| {
            let mut all = by_pod_set.iter().map(|(_, flavors)| flavors);
            all.next().filter(|first| all.all(|other| other == *first))
        })
    }

    /// The baselines that the Pod would be held to if its workload were created in `queue` now.
    fn baselines(&self, queue: &Name, cluster: &Snapshot, instead: Option<&Baselines>) -> Option<Baselines> {
        let own = |annotations: Option<&Labels>| annotations.filter(|_| instead.is_none()).cloned().unwrap_or_default();
        let pod_set = |devices: &[Name], claims_devices| PodSet {
            requests: devices.iter().map(|device| (device.clone(), Quantity::from_units(1))).collect(),
            claims_devices,
            ..PodSet::default()
        };
        let this = PodSet {
            name: self.pod.pod_set.clone().unwrap_or("main".into()),
            annotations: own(Some(&self.pod.annotations)),
            ..pod_set(&self.pod.devices, self.pod.claims_devices)
        };
        // An accelerator in any pod set frees the whole workload of the admins' CPU baselines.
        let others = self.admission.map(|admission| pod_set(&admission.devices, admission.claims_devices));
        let of_job = self.job.map(|job| &job.annotations).filter(|annotations| !annotations.is_empty());
        let mut workload =
            Workload::parse(WorkloadKind::kueue_workload()?, "{}", &self.pod.namespace, |_, _| None).ok()?;
        workload.pod_sets = [this].into_iter().chain(others).collect();
        workload.queue = Some(self.local_queue().cloned().unwrap_or_default());
        workload.annotations = own(of_job.or(self.admission.map(|admission| &admission.annotations)));

        let mut guard = Guard::admitted_to(queue, &workload, cluster);
        if let Some(Baselines { cpu, gpu }) = instead {
            guard.baseline = if guard.is_accelerated { Default::default() } else { cpu.clone() };
            guard.gpu_baseline = gpu.clone();
        }
        let this = workload.pod_sets.first()?;
        Some(Baselines { cpu: guard.pod_set_baseline(this, cluster), gpu: guard.pod_set_gpu_baseline(this) })
    }
}
