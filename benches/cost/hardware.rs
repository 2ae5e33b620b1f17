//! The two reviews and their cluster again, on hardware for which flavorguard writes other affinities: GPUs, and racks
//! that no instance type describes.

use serde_json::{Value, json};

use crate::{
    fixtures::{self, BASELINE, FAMILY_LABEL, Review, TERMS},
    harness::{
        builders::{self, GPU, flavor},
        items,
    },
    servers::Server,
};

pub struct Fleet {
    /// What a row's name says of it.
    pub setting: &'static str,
    /// Eight flavors, of which the last two fail the baseline.
    flavors: Vec<Value>,
    /// Each queue's quota in each flavor.
    quotas: &'static [(&'static str, &'static str)],
    /// The Nodes, and whatever describes them.
    machines: Vec<Value>,
    /// The annotation that sets the baseline, and its value.
    baseline: (&'static str, &'static str),
    /// Label values that the Job's affinity must list, and one that it must not.
    admitted: [&'static str; 2],
    shut_out: &'static str,
}

const ACCEPTABLE_FLAVORS: usize = 6;

/// Spot and on-demand flavors of H100s, two kinds of A100, and L4s.
pub fn gpus() -> Fleet {
    let flavors = ["p5", "p4de", "p4d", "g6"].into_iter().flat_map(|family| {
        let labels = |capacity| json!({FAMILY_LABEL: family, "karpenter.sh/capacity-type": capacity});
        ["spot", "on-demand"].map(|capacity| flavor(&format!("{family}-{capacity}"), labels(capacity)))
    });
    Fleet {
        setting: " with a GPU baseline",
        flavors: flavors.collect(),
        quotas: &[("cpu", "256"), ("memory", "512Gi"), (GPU, "16")],
        machines: Vec::new(),
        baseline: ("flavorguard.dev/gpu-baseline", "a100-40gb"),
        admitted: ["p5.48xlarge", "p4d.24xlarge"],
        shut_out: "g6.12xlarge",
    }
}

/// Four generations of server in two rooms. Node Feature Discovery tells the CPU of three, and a MachineFamily that of
/// the fourth.
pub fn racks() -> Fleet {
    const NODES_IN_A_POOL: usize = 32;
    let intel = |model: &str| {
        json!({
            "feature.node.kubernetes.io/cpu-model.vendor_id": "Intel",
            "feature.node.kubernetes.io/cpu-model.family": "6",
            "feature.node.kubernetes.io/cpu-model.id": model,
        })
    };
    let bought = json!({"example.com/bought": "2023"});
    let mut machines = vec![builders::machine_family("bought-2023", json!({"like": "genoa", "nodeSelector": bought}))];
    let mut flavors = Vec::new();
    for (cpu, labels) in [("genoa", bought), ("sapphire", intel("143")), ("ice", intel("106")), ("broad", intel("79"))]
    {
        for pool in ["east", "west"].map(|room| format!("{cpu}-{room}")) {
            flavors.push(flavor(&pool, json!({"pool": pool})));
            machines.extend((0..NODES_IN_A_POOL).map(|number| {
                let mut node = builders::node(&format!("{pool}-{number}"), labels.clone());
                node["metadata"]["labels"]["pool"] = pool.as_str().into();
                node["metadata"]["labels"]["kubernetes.io/arch"] = "amd64".into();
                node["status"] = json!({"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}});
                node
            }));
        }
    }
    Fleet {
        setting: " on racks",
        flavors,
        // The Nodes of a pool have room for the quota of 1,024 such queues.
        quotas: &[("cpu", "2"), ("memory", "8Gi")],
        machines,
        baseline: (BASELINE, "icelake"),
        admitted: ["106", "2023"],
        shut_out: "79",
    }
}

impl Fleet {
    /// This many queues, each with all the flavors.
    pub fn cluster(&self, queues: usize) -> String {
        let mut objects = fixtures::cluster_objects(queues);
        objects.retain(|object| object["kind"] != "ResourceFlavor");
        for queue in objects.iter_mut().filter(|object| object["kind"] == "ClusterQueue") {
            queue["spec"]["resourceGroups"] = self.resource_groups(self.flavors.len());
        }
        fixtures::yaml(&[&self.machines[..], &self.flavors, &objects].concat())
    }

    /// A ClusterQueue and a Job that both set the baseline.
    pub fn reviews(&self) -> [Review; 2] {
        let job = Review::job().edited(|job| {
            job["metadata"]["annotations"].as_object_mut().unwrap().remove(BASELINE);
            self.set_baseline(job);
            if self.quotas.iter().any(|(resource, _)| *resource == GPU) {
                let resources = &mut job["spec"]["template"]["spec"]["containers"][0]["resources"];
                (resources["requests"][GPU], resources["limits"][GPU]) = ("1".into(), "1".into());
            }
        });
        [self.queue(ACCEPTABLE_FLAVORS), job]
    }

    /// Fails unless `server` holds both reviews to the baseline.
    pub fn assert_real_verdicts(&self, server: &Server) {
        // Only a flavor's own labels are certain enough for a denial, so on racks this is a warning.
        let verdict = server.verdict(&self.queue(self.flavors.len()));
        let is_warned = Value::from(verdict.warnings).to_string().contains("flavor-below-baseline");
        assert!(!verdict.allowed || is_warned, "a flavor below the baseline got no finding");
        let [_, job] = self.reviews();
        let stored = job.patched_by(server);
        let terms = stored.pointer(TERMS).expect("the Job got no affinity");
        let requirements = items(terms).iter().flat_map(|term| items(&term["matchExpressions"]));
        let listed =
            Vec::from_iter(requirements.filter(|one| one["operator"] == "In").flat_map(|one| items(&one["values"])));
        let lists = |value: &str| listed.contains(&&Value::from(value));
        assert!(self.admitted.into_iter().all(lists) && !lists(self.shut_out), "the Job got {terms}");
    }

    fn queue(&self, flavors: usize) -> Review {
        Review::queue_of(self.resource_groups(flavors)).edited(|queue| self.set_baseline(queue))
    }

    fn resource_groups(&self, flavors: usize) -> Value {
        let names = self.flavors[..flavors].iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap());
        json!([builders::resource_group(&Vec::from_iter(names), self.quotas)])
    }

    fn set_baseline(&self, object: &mut Value) {
        object["metadata"]["annotations"][self.baseline.0] = self.baseline.1.into();
    }
}
