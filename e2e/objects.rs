//! The smallest object of each workload kind. Where each keeps its pods is written out here, apart from the list that
//! the server and the registrations share, so that a mistake in that list shows.

use serde_json::{Value, json};

use crate::harness::builders;
pub use crate::harness::builders::QUEUE_LABEL;

#[derive(Clone)]
pub struct Sample {
    pub object: Value,
    /// A JSON Pointer to each pod template's affinity.
    pub affinities: Vec<String>,
    /// A JSON Pointer to each map below the top in which our annotations count.
    pub annotations: Vec<String>,
}

impl Sample {
    /// Puts [`template`] at each of `templates`, which are pointers below `spec`.
    fn new(api_version: &str, kind: &str, spec: Value, templates: &[&str]) -> Self {
        let pointers = |tail| templates.iter().map(|template| format!("/spec/{template}{tail}")).collect::<Vec<_>>();
        let mut object = builders::object(api_version, kind, &kind.to_lowercase(), spec);
        for pointer in pointers("") {
            put(&mut object, &pointer, template());
        }
        Self { object, affinities: pointers("/spec/affinity"), annotations: pointers("/metadata/annotations") }
    }

    pub fn queued(self, queue: &str) -> Self {
        let patch = match self.object["kind"].as_str() {
            Some("Workload") => json!({"spec": {"queueName": queue}}),
            _ => json!({"metadata": {"labels": {QUEUE_LABEL: queue}}}),
        };
        self.merge(&patch)
    }

    pub fn merge(self, patch: &Value) -> Self {
        Self { object: merged(&self.object, patch), ..self }
    }

    /// The object with `value` at `pointer`.
    pub fn with(&self, pointer: &str, value: Value) -> Value {
        let mut object = self.object.clone();
        put(&mut object, pointer, value);
        object
    }
}

/// Sets a value, making any map that is missing on the way to it.
fn put(object: &mut Value, pointer: &str, value: Value) {
    let place = pointer.split('/').skip(1).fold(object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    });
    *place = value;
}

/// `object` after a JSON merge patch.
pub fn merged(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, patch);
    object
}

/// An affinity that requires one of `terms`.
pub fn required(terms: Value) -> Value {
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
}

/// Its image is never pulled: a test ends when the Pod is bound.
pub fn template() -> Value {
    let resources = json!({"requests": {"cpu": "10m", "memory": "16Mi"}});
    let container = json!({"name": "main", "image": "e2e", "imagePullPolicy": "Never", "resources": resources});
    json!({"spec": {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}})
}

pub fn pod() -> Sample {
    let pod = Sample::new("v1", "Pod", template()["spec"].take(), &[]);
    Sample { affinities: vec!["/spec/affinity".into()], ..pod }
}

pub fn job() -> Sample {
    Sample::new("batch/v1", "Job", json!({"suspend": true}), &["template"])
}

pub fn cron_job() -> Sample {
    let spec = json!({"schedule": "0 0 1 1 *", "suspend": true});
    let mut cron_job = Sample::new("batch/v1", "CronJob", spec, &["jobTemplate/spec/template"]);
    cron_job.annotations.push("/spec/jobTemplate/metadata/annotations".into());
    cron_job
}

pub fn deployment() -> Sample {
    serving("Deployment")
}

pub fn stateful_set() -> Sample {
    serving("StatefulSet")
}

fn serving(kind: &str) -> Sample {
    let labels = json!({"app": kind.to_lowercase()});
    let template = json!({"metadata": {"labels": labels}, "spec": {"restartPolicy": "Always"}});
    Sample::new("apps/v1", kind, json!({"selector": {"matchLabels": labels}}), &["template"])
        .merge(&json!({"spec": {"template": template}}))
}

pub fn workload() -> Sample {
    let spec = json!({"podSets": [{"name": "leader", "count": 1}, {"name": "workers", "count": 2}]});
    Sample::new("kueue.x-k8s.io/v1beta2", "Workload", spec, &["podSets/0/template", "podSets/1/template"])
}

/// It refers to a TrainingRuntime `runtime` that has one job, `node`.
pub fn train_job() -> Sample {
    let patch = json!({
        "manager": "example.com/user",
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [{"name": "node"}]}}},
    });
    let runtime = json!({"apiGroup": "trainer.kubeflow.org", "kind": "TrainingRuntime", "name": "runtime"});
    let spec = json!({"runtimeRef": runtime, "runtimePatches": [patch]});
    let job = "/spec/runtimePatches/0/trainingRuntimeSpec/template/spec/replicatedJobs/0";
    let affinity = format!("{job}/template/spec/template/spec/affinity");
    Sample { affinities: vec![affinity], ..Sample::new("trainer.kubeflow.org/v1alpha1", "TrainJob", spec, &[]) }
}

fn ray(kind: &str, cluster: &str, more: &[&str]) -> Sample {
    let groups = json!({
        "headGroupSpec": {},
        "workerGroupSpecs": [{"groupName": "a", "replicas": 1}, {"groupName": "b", "replicas": 1}],
    });
    let spec = match cluster.strip_suffix('/') {
        Some(key) => json!({key: groups}),
        None => groups,
    };
    let templates =
        ["headGroupSpec", "workerGroupSpecs/0", "workerGroupSpecs/1"].map(|group| format!("{cluster}{group}/template"));
    let templates: Vec<_> = templates.iter().map(String::as_str).chain(more.iter().copied()).collect();
    Sample::new("ray.io/v1", kind, spec, &templates)
}

fn kubeflow(version: &str, kind: &str, field: &str, roles: &[&str]) -> Sample {
    let replicas: Value = roles.iter().map(|role| (*role, json!({"replicas": 1}))).collect();
    let templates: Vec<_> = roles.iter().map(|role| format!("{field}/{role}/template")).collect();
    let templates: Vec<_> = templates.iter().map(String::as_str).collect();
    Sample::new(&format!("kubeflow.org/{version}"), kind, json!({field: replicas}), &templates)
}

fn spark_application() -> Sample {
    let role = json!({"cores": 1, "coreRequest": "10m", "memory": "512m"});
    let spec = json!({
        "type": "Scala",
        "mode": "cluster",
        "driver": role,
        "executor": merged(&role, &json!({"instances": 1})),
    });
    let pointers = |field| ["driver", "executor"].map(|role| format!("/spec/{role}/{field}")).into();
    let object = Sample::new("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec, &[]).object;
    Sample { object, affinities: pointers("affinity"), annotations: pointers("annotations") }
}

/// Annotations inside a component are not listed: they are read when the component itself is created.
fn app_wrapper() -> Sample {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "wrapped"}});
    let spec =
        json!({"components": [{"podSets": [{"path": "template.spec.template", "replicas": 1}], "template": job}]});
    let wrapper =
        Sample::new("workload.codeflare.dev/v1beta2", "AppWrapper", spec, &["components/0/template/spec/template"]);
    Sample { annotations: Vec::new(), ..wrapper }
}

/// One of each kind that gets an affinity.
pub fn every_kind() -> Vec<Sample> {
    let jobs = json!({"replicatedJobs": [{"name": "leader", "replicas": 1}, {"name": "workers", "replicas": 1}]});
    let job_templates = ["replicatedJobs/0/template/spec/template", "replicatedJobs/1/template/spec/template"];
    let group = json!({"replicas": 1, "startupPolicy": "LeaderCreated", "leaderWorkerTemplate": {"size": 2}});
    let group_templates = ["leaderWorkerTemplate/leaderTemplate", "leaderWorkerTemplate/workerTemplate"];
    let submitted = json!({"spec": {"submissionMode": "K8sJobMode", "shutdownAfterJobFinishes": true}});
    vec![
        pod(),
        job(),
        stateful_set(),
        workload(),
        Sample::new("jobset.x-k8s.io/v1alpha2", "JobSet", jobs, &job_templates),
        Sample::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", group, &group_templates),
        ray("RayCluster", "", &[]),
        ray("RayJob", "rayClusterSpec/", &["submitterPodTemplate"]).merge(&submitted),
        ray("RayService", "rayClusterConfig/", &[]),
        kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs", &["Launcher", "Worker"]),
        kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs", &["Master", "Worker"]),
        kubeflow("v1", "TFJob", "tfReplicaSpecs", &["Chief", "PS", "Worker"]),
        kubeflow("v1", "XGBoostJob", "xgbReplicaSpecs", &["Master", "Worker"]),
        kubeflow("v1", "PaddleJob", "paddleReplicaSpecs", &["Master", "Worker"]),
        kubeflow("v1", "JAXJob", "jaxReplicaSpecs", &["Worker"]),
        train_job(),
        spark_application(),
        app_wrapper(),
    ]
}
