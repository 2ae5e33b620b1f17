//! Seeded cohort trees, and jobs to submit to them.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::builders::{self, annotated};

pub const NAMESPACE: &str = "default";
const CPU_FLAVORS: [&str; 3] = ["a", "b", "c"];
const GPU_FLAVORS: [&str; 2] = ["g", "h"];
const GPU: &str = "example.com/device";
const PRIORITIES: [(&str, i32); 3] = [("low", 1), ("middle", 5), ("high", 9)];

/// The flavors and the priority classes, which every tree uses.
pub fn shared() -> Vec<Value> {
    let flavors = CPU_FLAVORS.map(|name| builders::flavor(name, json!({"pool": name})));
    let gpu_flavors = GPU_FLAVORS.map(|name| builders::flavor(name, json!({"device": name})));
    let classes = PRIORITIES.map(|(name, value)| {
        let version = &flavors[0]["apiVersion"];
        json!({"apiVersion": version, "kind": "WorkloadPriorityClass", "metadata": {"name": name}, "value": value})
    });
    [&flavors[..], &gpu_flavors, &classes].concat()
}

/// Draws the objects of one tree. Their names begin with `prefix`.
pub struct Generator {
    pub rng: Rng,
    pub prefix: String,
    pub preempts: bool,
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Up to four cohorts in up to three levels, and two to four ClusterQueues, each with a LocalQueue of its name.
    pub fn tree(&mut self) -> Vec<Value> {
        let mut objects = Vec::new();
        let cohorts: Vec<String> =
            (0..self.rng.usize(1..=4)).map(|index| format!("{}-cohort{index}", self.prefix)).collect();
        for (index, name) in cohorts.iter().enumerate() {
            let parent = (index > 0).then(|| &cohorts[self.rng.usize(..index.min(2))]);
            let groups = if self.chance(35) { self.resource_groups(parent.is_some()) } else { Vec::new() };
            objects.push(builders::kueue("Cohort", name, json!({"parentName": parent, "resourceGroups": groups})));
        }
        for index in 0..self.rng.usize(2..=4) {
            let name = format!("{}-queue{index}", self.prefix);
            let cohort = self.chance(92).then(|| &cohorts[self.rng.usize(..cohorts.len())]);
            let mut queue = builders::cluster_queue(&name, &self.resource_groups(cohort.is_some()));
            queue["spec"]["cohortName"] = json!(cohort);
            queue["spec"]["flavorFungibility"] = self.fungibility();
            if self.preempts {
                queue["spec"]["preemption"] = self.preemption();
            } else if self.chance(20) {
                queue["spec"]["queueingStrategy"] = "StrictFIFO".into();
            }
            objects.extend([queue, builders::in_namespace(builders::local_queue(&name, &name), NAMESPACE)]);
        }
        objects
    }

    fn resource_groups(&mut self, has_parent: bool) -> Vec<Value> {
        let mut groups = vec![self.resource_group(&CPU_FLAVORS, &[("cpu", ""), ("memory", "Gi")], has_parent)];
        if self.chance(85) {
            groups.push(self.resource_group(&GPU_FLAVORS, &[(GPU, "")], has_parent));
        }
        groups
    }

    fn resource_group(&mut self, flavors: &[&str], resources: &[(&str, &str)], has_parent: bool) -> Value {
        let mut names = flavors.to_vec();
        self.rng.shuffle(&mut names);
        names.truncate(self.rng.usize(1..=flavors.len()));
        let mut listed = Vec::new();
        for name in names {
            let size = self.one_of(&[0, 4, 4, 6, 6, 8]);
            let mut quotas = Vec::new();
            for (resource, unit) in resources {
                let nominal = if *resource == "memory" { size * self.rng.u32(2..=4) } else { size };
                let mut quota = json!({"name": resource, "nominalQuota": format!("{nominal}{unit}")});
                for (limit, most) in [("borrowingLimit", 6), ("lendingLimit", nominal)] {
                    if has_parent && self.chance(25) {
                        quota[limit] = format!("{}{unit}", self.rng.u32(..=most)).into();
                    }
                }
                quotas.push(quota);
            }
            listed.push(json!({"name": name, "resources": quotas}));
        }
        json!({"coveredResources": Vec::from_iter(resources.iter().map(|(name, _)| name)), "flavors": listed})
    }

    fn fungibility(&mut self) -> Value {
        let [borrow, preempt] = [(); 2].map(|()| self.one_of(&["MayStopSearch", "TryNextFlavor"]));
        let may_prefer = borrow == "TryNextFlavor" && preempt == "TryNextFlavor";
        let preference = may_prefer.then(|| self.one_of(&["BorrowingOverPreemption", "PreemptionOverBorrowing"]));
        json!({"whenCanBorrow": borrow, "whenCanPreempt": preempt, "preference": preference})
    }

    fn preemption(&mut self) -> Value {
        let within = self.one_of(&["Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"]);
        let reclaim = self.one_of(&["Never", "LowerPriority", "Any", "Any"]);
        let threshold = self.chance(40).then_some(1);
        let borrow = (reclaim != "Never" && self.chance(40))
            .then(|| json!({"policy": "LowerPriority", "maxPriorityThreshold": threshold}));
        json!({"withinClusterQueue": within, "reclaimWithinCohort": reclaim, "borrowWithinCohort": borrow})
    }

    /// A Job, which may accept fewer pods than it asks for, or a JobSet with two pod sets.
    pub fn job(&mut self, number: usize, queues: &[&str]) -> Value {
        let name = format!("{}-job{number}", self.prefix);
        let job = if self.chance(15) {
            let jobs = ["driver", "workers"]
                .map(|name| json!({"name": name, "replicas": 1, "template": {"spec": self.job_spec()}}));
            builders::object("jobset.x-k8s.io/v1alpha2", "JobSet", &name, json!({"replicatedJobs": jobs}))
        } else {
            let job = builders::object("batch/v1", "Job", &name, self.job_spec());
            let may_shrink = job["spec"]["parallelism"] != 1 && self.chance(25);
            if may_shrink { annotated(job, "kueue.x-k8s.io/job-min-parallelism", "1") } else { job }
        };
        let mut job = builders::in_namespace(builders::queued(job, self.one_of(queues)), NAMESPACE);
        job["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = self.one_of(&PRIORITIES).0.into();
        job
    }

    fn job_spec(&mut self) -> Value {
        let (cpu, memory) = (self.one_of(&["500m", "1", "1", "2", "3"]), self.one_of(&["512Mi", "1Gi", "2Gi", "4Gi"]));
        let mut pod = builders::pod_spec(json!({"cpu": cpu, "memory": memory}));
        (pod["restartPolicy"], pod["containers"][0]["image"]) = ("Never".into(), "example.invalid/work".into());
        if self.chance(15) {
            let resources = &mut pod["containers"][0]["resources"];
            (resources["requests"][GPU], resources["limits"][GPU]) = (1.into(), 1.into());
        }
        if self.chance(8) {
            pod["nodeSelector"] = json!({"pool": self.one_of(&CPU_FLAVORS)});
        }
        let pods = self.one_of(&[1, 1, 2, 2, 3]);
        json!({"parallelism": pods, "completions": pods, "template": {"spec": pod}})
    }
}
