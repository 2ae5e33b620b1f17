//! Two reviews as a real API server sent them, the cluster that they refer to, and larger ones grown from those.

use serde_json::{Map, Value, json};

use crate::{
    harness::{
        builders::{self, KUEUE, flavor},
        documents, items,
    },
    servers::Server,
};

pub const FAMILY_LABEL: &str = "karpenter.k8s.aws/instance-family";
pub const TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const BASELINE: &str = "flavorguard.dev/cpu-baseline";
pub const TERMS: &str =
    "/spec/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const QUEUES_IN_A_COHORT: usize = 100;

pub struct Review {
    pub name: &'static str,
    pub path: &'static str,
    document: Value,
    around_uid: (String, String),
}

impl Review {
    /// A ClusterQueue of eight flavors that joins the cohort `research`.
    pub fn queue() -> Self {
        let document = serde_json::from_str(include_str!("data/review-clusterqueue.json")).unwrap();
        Self::new("ClusterQueue", "/validate", document)
    }

    /// The same ClusterQueue with other resource groups.
    pub fn queue_of(resource_groups: Value) -> Self {
        Self::queue().edited(|queue| {
            queue["spec"]["resourceGroups"] = resource_groups;
            queue["metadata"]["annotations"][LAST_APPLIED] = json!({"spec": queue["spec"]}).to_string().into();
        })
    }

    /// A Job with the baseline c6i, for a queue that has slower flavors too.
    pub fn job() -> Self {
        Self::new("Job", "/mutate", serde_json::from_str(include_str!("data/review-job.json")).unwrap())
    }

    fn new(name: &'static str, path: &'static str, document: Value) -> Self {
        let text = document.to_string();
        let (before, after) = text.split_once(document["request"]["uid"].as_str().unwrap()).unwrap();
        Self { name, path, around_uid: (before.into(), after.into()), document }
    }

    pub fn body(&self, uid: &str) -> String {
        [&self.around_uid.0, uid, &self.around_uid.1].concat()
    }

    pub fn object(&self) -> &Value {
        &self.document["request"]["object"]
    }

    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut document = self.document.clone();
        edit(&mut document["request"]["object"]);
        Self::new(self.name, self.path, document)
    }

    /// The review that `/validate` gets next, of the object with the patch of `server`.
    pub fn after_mutation_by(&self, server: &Server) -> Self {
        Self { path: "/validate", ..self.edited(|object| *object = self.patched_by(server)) }
    }

    /// Its object, as `server` would have it stored.
    pub fn patched_by(&self, server: &Server) -> Value {
        let patch: json_patch::Patch = serde_json::from_value(server.verdict(self).patch.into()).unwrap();
        let mut object = self.object().clone();
        json_patch::patch(&mut object, &patch).unwrap();
        object
    }
}

/// Fails unless `server` does the real work on both reviews, so that no figure comes from a short cut.
pub fn assert_real_verdicts(server: &Server) {
    assert_guarded(&Review::job().patched_by(server));
    let queue = Review::queue();
    let warnings = Value::from(server.verdict(&queue).warnings).to_string();
    assert!(warnings.contains("slower-fallback"), "m5 after c7i got no warning: {warnings}");
    let guarded = queue.edited(|queue| queue["metadata"]["annotations"][BASELINE] = "c6i".into());
    assert!(!server.verdict(&guarded).allowed, "m5 was allowed under the baseline c6i");
}

pub fn assert_guarded(job: &Value) {
    let list = job.pointer(&format!("{TERMS}/0/matchExpressions/0")).expect("the Job got no affinity");
    let lists = |family: &str| items(&list["values"]).contains(&family.into());
    assert!(list["key"] == FAMILY_LABEL && lists("c6i") && lists("c7i") && !lists("m5"), "the Job got {list}");
}

/// The reviews' own cluster, with more queues like its one up to `queues`. Each has a LocalQueue and quota of its own.
pub fn cluster(queues: usize) -> String {
    let mut yaml = include_str!("data/cluster.yaml").to_owned();
    let pair = yaml[yaml.find(&format!("---\napiVersion: {KUEUE}\nkind: LocalQueue")).unwrap()..].to_owned();
    for number in 1..queues {
        let cohort = match number / QUEUES_IN_A_COHORT {
            0 => "research".to_owned(),
            cohort => format!("cohort-{cohort}"),
        };
        let pair = pair.replace("batch", &format!("queue-{number}")).replace("research", &cohort);
        yaml += &pair.replace("'256'", &format!("'{}'", 200 + number % 97));
    }
    yaml
}

pub fn cluster_objects(queues: usize) -> Vec<Value> {
    cluster(queues).split("---\n").flat_map(documents).collect()
}

pub fn yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

pub fn resource_group(resources: &[&str], flavors: &[Value]) -> Value {
    let quotas: Vec<_> =
        resources.iter().map(|name| (*name, if *name == "memory" { "512Gi" } else { "256" })).collect();
    let names: Vec<_> = flavors.iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap()).collect();
    builders::resource_group(&names, &quotas)
}

/// The review of a queue with this many flavors, and those flavors. Kueue allows 64 in a group, so it has four groups:
/// machines by type, and three kinds of device by model.
pub fn wide_queue(count: usize) -> (Review, Vec<Value>) {
    let families = ["c7i", "m5", "c6i", "m6a", "c6a", "m6i", "r6i", "m7i"];
    let sizes = ["large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge", "24xlarge"];
    let (mut groups, mut all) = (Vec::new(), Vec::new());
    for group in 0..4 {
        let device = format!("example.com/device-{group}");
        let one = |index: usize| match group {
            0 => {
                let name = format!("{}.{}", families[index % 8], sizes[index / 8]);
                flavor(&name, json!({TYPE_LABEL: name}))
            }
            _ => flavor(&format!("device-{group}-{index}"), json!({&device: format!("model-{index}")})),
        };
        let flavors: Vec<_> = (0..(count + 3 - group) / 4).map(one).collect();
        let resources = if group == 0 { vec!["cpu", "memory"] } else { vec![device.as_str()] };
        groups.push(resource_group(&resources, &flavors));
        all.extend(flavors);
    }
    (Review::queue_of(groups.into()), all)
}

/// A Node as Karpenter and the kubelet leave it on AWS: 30 labels, its conditions, and the 50 images that are reported.
pub fn node(number: usize) -> Value {
    let name = format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number / 250, number % 250);
    let family = ["c7i", "c6i", "m6a", "m5"][number % 4];
    let (size, cpus) = [("2xlarge", 8), ("4xlarge", 16), ("8xlarge", 32)][number % 3];
    let (kind, zone) = (format!("{family}.{size}"), format!("eu-west-1{}", ["a", "b", "c"][number / 24 % 3]));
    let mut labels = json!({
        "kubernetes.io/hostname": name, FAMILY_LABEL: family,
        TYPE_LABEL: kind, "beta.kubernetes.io/instance-type": kind,
        "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": zone, "failure-domain.beta.kubernetes.io/zone": zone,
        "topology.ebs.csi.aws.com/zone": zone, "topology.k8s.aws/zone-id": "euw1-az1",
        "topology.kubernetes.io/region": "eu-west-1", "failure-domain.beta.kubernetes.io/region": "eu-west-1",
        "k8s.io/cloud-provider-aws": "5f3c19aa5f3c19aa5f3c19aa5f3c19aa",
        "karpenter.sh/capacity-type": (["spot", "on-demand"][number / 12 % 2]),
        "karpenter.sh/nodepool": "batch", "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true",
    });
    let instance = json!({
        "category": family[..1], "generation": family[1..2], "size": size, "cpu": cpus.to_string(),
        "cpu-manufacturer": if family == "m6a" { "amd" } else { "intel" }, "cpu-sustained-clock-speed-mhz": "3500",
        "memory": (cpus * 2048).to_string(), "hypervisor": "nitro", "encryption-in-transit-supported": "true",
        "ebs-bandwidth": "10000", "network-bandwidth": "6250",
    });
    let instance: &Map<_, _> = instance.as_object().unwrap();
    instance.iter().for_each(|(key, value)| labels[format!("karpenter.k8s.aws/instance-{key}")] = value.clone());

    let resources = json!({"cpu": cpus, "memory": format!("{}Ki", cpus * 2_000_000 + number % 50), "pods": 110});
    let condition = |kind: &str| {
        json!({"type": kind, "status": if kind == "Ready" { "True" } else { "False" }, "reason": format!("Kubelet{kind}"),
            "message": "the kubelet has checked this and found nothing wrong",
            "lastHeartbeatTime": "2026-01-01T00:00:00Z", "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    let image = |index: usize| {
        let name = format!("registry.example.com/team-{index}/service");
        json!({"names": [format!("{name}@sha256:{index:064x}"), format!("{name}:v1.2.3")], "sizeBytes": 250_000_000})
    };
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {
            "csi.volume.kubernetes.io/nodeid": format!(r#"{{"ebs.csi.aws.com":"i-{number:017x}"}}"#),
            "volumes.kubernetes.io/controller-managed-attach-detach": "true",
        }},
        "spec": {"providerID": format!("aws:///{zone}/i-{number:017x}")},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "InternalDNS", "address": name}, {"type": "Hostname", "address": name}],
            "conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition)),
            "images": (0..50).map(image).collect::<Vec<_>>(),
        },
    })
}
