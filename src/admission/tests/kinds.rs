//! Every kind: each template gets the affinity, unknown fields survive, and a second pass changes nothing.

use super::*;
use crate::admission::submit;
use crate::placement::read_workload;
use crate::workload::{KINDS, PodSet, Role, Workload, WorkloadKind};

/// Each kind's spec, with `POD` for a pod template, and the pod sets that Kueue's adapter makes of it.
const SPECS: [(&str, &str, &str); 20] = [
    ("Job", "{parallelism: 3, template: POD}", "main=3"),
    ("Pod", "SPEC", "main=1"),
    ("StatefulSet", "{replicas: 2, template: POD}", "main=2"),
    ("Deployment", "{replicas: 2, template: POD}", "main=1"),
    ("CronJob", "{jobTemplate: {metadata: {labels: {kueue.x-k8s.io/queue-name: batch}}, spec: {parallelism: 2, template: POD}}}", "main=2"),
    ("JobSet", "{replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 3, template: POD}}}, {name: b, template: {spec: {template: POD}}}]}", "a=6 b=1"),
    ("LeaderWorkerSet", "{replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: POD, workerTemplate: POD}}", "leader=1 worker=3"),
    ("RayCluster", "RAY", "head=1 w=4"),
    ("RayJob", "{rayClusterSpec: RAY, submitterPodTemplate: POD}", "head=1 w=4 submitter=1"),
    ("RayService", "{rayClusterConfig: RAY}", "head=1 w=4"),
    ("MPIJob", "{mpiReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("PyTorchJob", "{pytorchReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("TFJob", "{tfReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("XGBoostJob", "{xgbReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("PaddleJob", "{paddleReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("JAXJob", "{jaxReplicaSpecs: ROLES}", "Master=1 Worker=3"),
    ("TrainJob", "{runtimeRef: {name: torch}, trainer: {numNodes: 4}, runtimePatches: [{manager: kueue.x-k8s.io/manager}]}", "init=1 node=4"),
    ("SparkApplication", "{driver: {coreRequest: '1', memory: 512m, future: 1}, executor: {instances: 5, coreRequest: '1', future: 1}}", "driver=1 executor=5"),
    (
        "AppWrapper",
        "{components: [{template: {apiVersion: v1, kind: ConfigMap}}, {template: {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, template: POD}}},
          {podSets: [{replicas: 3, path: 'template.spec.parts[0]'}], template: {apiVersion: example.com/v1, kind: Custom, spec: {parts: [POD]}}}]}",
        "1-0=2 2-0=3",
    ),
    ("Workload", "{queueName: batch, podSets: [{name: a, count: 2, template: POD}]}", "a=2"),
];

fn expanded(yaml: &str) -> Value {
    let yaml = yaml.replace("RAY", "{headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: w, replicas: 2, numOfHosts: 2, template: POD}]}");
    let yaml = yaml
        .replace("ROLES", "{Master: {template: POD}, Worker: {replicas: 3, template: POD}}")
        .replace("POD", "{spec: SPEC}");
    value(&yaml.replace("SPEC", "{future: 1, containers: [{name: main, resources: {requests: {cpu: 1}}}]}"))
}

fn object(name: &str, spec: &str) -> (&'static WorkloadKind, Value) {
    let kind = KINDS.iter().find(|kind| kind.name == name).unwrap();
    let api_version = format!("{}/{}", kind.group, kind.version);
    (
        kind,
        json!({"apiVersion": api_version.trim_start_matches('/'), "kind": name, "metadata": job()["metadata"], "spec": expanded(spec)}),
    )
}

fn cluster() -> Snapshot {
    let zoned = with_terms(job(), json!([term("zone", "In", &["x"])]));
    let jobs = json!([{"name": "init", "template": {"spec": job()["spec"]}}, {"name": "node", "template": {"spec": zoned["spec"]}}]);
    let spec = json!({"template": {"spec": {"replicatedJobs": jobs}}});
    by_family(&[builders::object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", spec)])
}

/// Whether everything in `before` is still in `after`, where it was.
fn survives(before: &Value, after: &Value) -> bool {
    match before {
        Value::Object(fields) => fields.iter().all(|(key, value)| survives(value, &after[key])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| survives(item, &after[index])),
        _ => before == after,
    }
}

fn lists_in(object: &Value) -> usize {
    object["spec"].to_string().matches(FAMILY).count()
}

#[test]
fn every_template_is_guarded_once() {
    assert_eq!(KINDS.iter().map(|kind| kind.name).collect::<Vec<_>>(), SPECS.map(|(name, ..)| name));
    let cluster = cluster();
    for (name, spec, counts) in SPECS {
        let (kind, object) = object(name, spec);
        let pod_sets = read_workload(kind, &object.to_string(), "default", &cluster).unwrap().pod_sets;
        let read: Vec<String> = pod_sets.iter().map(|pod_set| format!("{}={}", pod_set.name, pod_set.count)).collect();
        assert_eq!(read.join(" "), counts, "{name}");

        let (stored, findings) = admit(&object, None, &cluster);
        let offline = submit(kind, &object.to_string(), "default", &cluster).unwrap();
        assert_eq!((findings, offline.findings), (vec![], vec![]), "{name}");
        assert_eq!(offline.mutated.unwrap_or(object.clone()), stored, "{name}: a file gets what the webhook gives");
        if matches!(kind.role, Role::Parent(_)) {
            assert_eq!(stored, object, "{name} is never changed");
            continue;
        }
        assert_eq!(lists_in(&stored), pod_sets.len(), "{name}: {stored}");
        assert!(survives(&object, &stored), "{name}");
        assert_eq!(mutated(&stored, None, &cluster), stored, "{name}: a second pass");
        assert_eq!(admit(&object, Some(&stored), &cluster), (stored, vec![]), "{name}: a re-apply");
        assert_eq!(denials(&validated(&object, None, &cluster)).len(), pod_sets.len(), "{name}: without the mutator");
    }
}

#[test]
fn a_train_job_keeps_its_runtimes_terms_in_either_list() {
    let (kind, bare) = object("TrainJob", "{runtimeRef: {name: torch}}");
    let stored = mutated(&bare, None, &cluster());
    for path in [
        "/runtimePatches/0/trainingRuntimeSpec/template/spec/replicatedJobs/1/template/spec/template/spec",
        "/podTemplateOverrides/1/spec",
    ] {
        let requirements = stored["spec"].pointer(&format!("{path}{TERMS}/0/matchExpressions")).unwrap();
        assert_eq!([&requirements[0]["key"], &requirements[1]["key"]], ["zone", FAMILY]);
    }
    let in_a_file = submit(kind, &bare.to_string(), "default", &cluster()).unwrap().mutated.unwrap();
    assert!(in_a_file["spec"]["podTemplateOverrides"].is_null());

    // An older Trainer's API server drops the newer list.
    let mut pruned = stored.clone();
    pruned["spec"].as_object_mut().unwrap().remove("runtimePatches");
    assert_eq!(admit(&pruned, None, &cluster()), (pruned, vec![]));
}

#[test]
fn spark_carries_over_the_affinity_in_its_template() {
    let affinity = "{podAntiAffinity: {x: 1}, nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}";
    let (_, spark) = object(
        "SparkApplication",
        &format!("{{driver: {{coreRequest: '1', template: {{spec: {{affinity: {affinity}}}}}}}}}"),
    );
    let stored = mutated(&spark, None, &cluster());
    assert!(survives(&value(affinity), &stored["spec"]["driver"]["affinity"]) && lists_in(&stored) == 1, "{stored}");
}

#[test]
fn a_workload_that_kueue_built_is_left_alone() {
    let (_, mut workload) = object("Workload", SPECS[19].1);
    workload["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Pod", "name": "one-of-a-group"}]);
    assert_eq!(admit(&workload, None, &cluster()), (workload, vec![]));
}

#[test]
fn what_cannot_be_reached_is_reported() {
    let cases = [
        ("a RayJob without a submitter template", "RayJob", "{rayClusterSpec: RAY}"),
        ("a RayJob that needs no submitter", "RayJob", "{submissionMode: HTTPMode, rayClusterSpec: RAY}"),
        ("a RayJob on another's cluster", "RayJob", "{clusterSelector: {ray.io/cluster: shared}}"),
        ("a TrainJob without its runtime", "TrainJob", "{runtimeRef: {name: absent}}"),
        (
            "an AppWrapper with undeclared pods",
            "AppWrapper",
            "{components: [{template: {kind: Custom, spec: {parts: [POD]}}}]}",
        ),
        (
            "an AppWrapper with a wrong path",
            "AppWrapper",
            "{components: [{podSets: [{path: template.spek}], template: {kind: Custom}}]}",
        ),
    ];
    let found = cases.map(|(case, name, spec)| (case, admit(&object(name, spec).1, None, &cluster()).1));
    let restricted = annotated(object("RayJob", "{rayClusterSpec: RAY}").1, ALLOWED, "c6i");
    let no_baseline = by_family(&queues("batch", &["m5", "c6i"], None));
    let restricted = ("a submitter under allowed-flavors", admit(&restricted, None, &no_baseline).1);
    insta::assert_snapshot!(transcript(found.into_iter().chain([restricted])));
}

/// Each pod set as `COUNT NAME: REQUESTS`.
pub(super) fn sizes(workload: &Workload) -> Vec<String> {
    let size = |pod_set: &PodSet| {
        let requests = Vec::from_iter(pod_set.requests.iter().map(|(name, amount)| format!("{amount} {name}")));
        format!("{} {}: {}", pod_set.count, pod_set.name, requests.join(", "))
    };
    workload.pod_sets.iter().map(size).collect()
}

#[test]
fn what_an_operator_adds_is_counted_as_kueue_counts_it() {
    let head = "headGroupSpec: {template: POD}";
    let cases: [(&str, &str, &[&str]); 8] = [
        ("RayJob", "{rayClusterSpec: {HEAD}}", &["1 head: 1 cpu", "1 submitter: 500m cpu, 200Mi memory"]),
        ("RayJob", "{submissionMode: HTTPMode, submitterPodTemplate: POD, rayClusterSpec: {HEAD}}", &["1 head: 1 cpu"]),
        ("RayJob", "{submissionMode: SidecarMode, rayClusterSpec: {HEAD}}", &["1 head: 1500m cpu, 200Mi memory"]),
        ("RayCluster", "{enableInTreeAutoscaling: true, HEAD}", &["1 head: 1500m cpu, 512Mi memory"]),
        (
            "RayService",
            "{rayClusterConfig: {enableInTreeAutoscaling: true, autoscalerOptions: {resources: {limits: {cpu: 2}}}, HEAD}}",
            &["1 head: 3 cpu"],
        ),
        (
            "SparkApplication",
            "{driver: {cores: 8, coreRequest: '1', coreLimit: '2', memoryLimit: 2g}}",
            &["1 driver: 1 cpu, 2Gi memory"],
        ),
        (
            "SparkApplication",
            "{driver: {coreRequest: '1', gpu: {name: nvidia.com/gpu, quantity: 1}, sidecars: [{resources: {requests: {cpu: 2}}}]}}",
            &["1 driver: 3 cpu, 1 nvidia.com/gpu"],
        ),
        (
            "SparkApplication",
            "{driver: {coreRequest: '1', initContainers: [{resources: {requests: {cpu: 4}}}]}}",
            &["1 driver: 4 cpu"],
        ),
    ];
    for (name, spec, expected) in cases {
        let (kind, object) = object(name, &spec.replace("HEAD", head));
        assert_eq!(
            sizes(&read_workload(kind, &object.to_string(), "default", &cluster()).unwrap()),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn resources_per_node_change_only_the_node_container() {
    let containers =
        "[{name: proxy, resources: {requests: {cpu: 1}}}, {name: node, resources: {requests: {cpu: 4, memory: 8Gi}}}]";
    let spec = format!(
        "{{template: {{spec: {{replicatedJobs: [{{name: node, template: {{spec: {{template: {{spec: {{containers: {containers}}}}}}}}}}}]}}}}}}"
    );
    let runtime = builders::object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", value(&spec));
    let cluster = by_family(&[runtime]);
    for (resources, expected) in [
        ("{}", "1 node: 5 cpu, 8Gi memory"),
        ("{requests: {cpu: 2}}", "1 node: 3 cpu, 8Gi memory"),
        ("{limits: {cpu: 16, nvidia.com/gpu: 2}}", "1 node: 5 cpu, 8Gi memory, 2 nvidia.com/gpu"),
    ] {
        let (kind, job) =
            object("TrainJob", &format!("{{runtimeRef: {{name: torch}}, trainer: {{resourcesPerNode: {resources}}}}}"));
        assert_eq!(sizes(&read_workload(kind, &job.to_string(), "default", &cluster).unwrap()), [expected]);
    }
}

#[test]
fn a_submitter_without_a_template_is_never_patched() {
    let cluster = cluster();
    let (_, implicit) = object("RayJob", "{rayClusterSpec: RAY}");
    let stored = mutated(&implicit, None, &cluster);
    assert!(stored["spec"]["submitterPodTemplate"].is_null() && lists_in(&stored) == 2, "{stored}");

    // Kueue v0.19 writes the template when it starts the job.
    let mut started = stored.clone();
    started["spec"]["submitterPodTemplate"] = expanded("POD");
    assert_eq!(admit(&started, Some(&stored), &cluster), (started.clone(), vec![]));
    assert_eq!(admit(&implicit, Some(&started), &cluster), (stored, vec![]));

    let explicit = mutated(&object("RayJob", SPECS[8].1).1, None, &cluster);
    assert!(mutated(&implicit, Some(&explicit), &cluster)["spec"]["submitterPodTemplate"].is_null());
}

#[test]
fn kueue_learns_sparks_top_level_selector_from_our_affinity() {
    let pools = ["slow", "a", "b"].map(|pool| flavor(pool, json!({"pool": pool})));
    let in_queue = |baseline| cluster_of(pools.iter().cloned().chain(queues("batch", &["slow", "a", "b"], baseline)));
    let (_, spark) = object("SparkApplication", "{nodeSelector: {pool: b}, driver: {coreRequest: '1'}}");
    for (spark, baseline) in [(spark.clone(), Some("c6i")), (annotated(spark.clone(), ALLOWED, "a,b"), None)] {
        let cluster = in_queue(baseline);
        let (stored, findings) = admit(&spark, None, &cluster);
        let driver = json!({"spec": {"template": {"spec": stored["spec"]["driver"]}}});
        assert_eq!((listed(&driver, "pool", "In"), findings), (vec!["b".to_owned()], vec![]));
        assert_eq!(mutated(&stored, None, &cluster), stored);
    }

    // With nothing to guard we change nothing, and can only warn.
    let (stored, findings) = admit(&spark, None, &in_queue(None));
    assert_eq!(stored, spark);
    insta::assert_snapshot!(transcript([("no baseline", findings)]));
}

#[test]
fn a_job_with_no_labels_has_those_of_its_template() {
    let cluster = cluster();
    let template = "{metadata: {labels: {kueue.x-k8s.io/queue-name: batch}}, spec: SPEC}";
    let queue = |name, spec: &str, labels| {
        let (kind, mut object) = object(name, &spec.replace("TEMPLATE", template));
        object["metadata"]["labels"] = labels;
        let workload = read_workload(kind, &object.to_string(), "default", &cluster).unwrap();
        workload.queue.is_some().then(|| workload.queue_path().to_string())
    };
    let label = |holder| Some(format!("{holder}.metadata.labels[{QUEUE}]"));
    assert_eq!(queue("Job", "{template: TEMPLATE}", json!(null)), label("spec.template"));
    assert_eq!(queue("Job", "{template: TEMPLATE}", json!({})), label("spec.template"));
    assert_eq!(queue("Job", "{template: TEMPLATE}", json!({"team": "a"})), None);
    assert_eq!(queue("StatefulSet", "{template: TEMPLATE}", json!({})), None);
    let cron_job = "{jobTemplate: {spec: {template: TEMPLATE}}}";
    assert_eq!(queue("CronJob", cron_job, json!({"team": "a"})), label("spec.jobTemplate.spec.template"));
}

#[test]
fn a_workload_that_escapes_its_queues_quota_is_warned() {
    let (cluster, with_default) = (cluster(), by_family(&[builders::local_queue("default", "batch")]));
    let by_annotation = |mut object: Value| {
        object["metadata"]["labels"] = json!({});
        annotated(object, QUEUE, "batch")
    };
    let live = |object: &Value, cluster| admit(object, None, cluster).1;
    let in_a_file = |object: &Value, cluster| {
        let kind = WorkloadKind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        submit(kind.unwrap(), &object.to_string(), "default", cluster).unwrap().findings
    };
    let defaulted = builders::queued(by_annotation(job()), "default");
    assert_eq!(in_a_file(&by_annotation(job()), &with_default), live(&defaulted, &with_default));

    let idle = object("Job", "{template: {spec: {containers: [{name: main}]}}}").1;
    let counts_pods = builders::cluster_queue("batch", &[builders::resource_group(&["c6i"], &[("pods", "9")])]);
    let counts_pods = by_family(&[counts_pods]);
    let debug_pod = builders::queued(object("Pod", "{containers: [{name: main}]}").1, "default");
    let idle_leader =
        "{leaderWorkerTemplate: {size: 2, leaderTemplate: {spec: {containers: []}}, workerTemplate: POD}}";
    let quiet = [
        ("the label is there too", live(&annotated(job(), QUEUE, "batch"), &cluster)),
        ("it names the default queue", live(&annotated(defaulted.clone(), QUEUE, "default"), &with_default)),
        ("a CronJob has the label in both places", live(&object("CronJob", SPECS[4].1).1, &cluster)),
        ("the queue counts pods", live(&idle, &counts_pods)),
        ("a Pod has fallen into the default queue", live(&debug_pod, &with_default)),
        ("only some pods request nothing", live(&object("LeaderWorkerSet", idle_leader).1, &cluster)),
    ];
    for (case, findings) in quiet {
        assert_eq!(findings, [], "{case}");
    }
    insta::assert_snapshot!(transcript([
        ("an annotation", live(&by_annotation(job()), &cluster)),
        ("an annotation beside a default queue", live(&defaulted, &with_default)),
        ("an annotation on a Deployment", live(&by_annotation(object("Deployment", SPECS[3].1).1), &cluster)),
        ("a label on a CronJob", live(&object("CronJob", "{jobTemplate: {spec: {template: POD}}}").1, &cluster)),
        ("no requests", live(&idle, &cluster)),
    ]));
}

#[test]
fn spark_and_trainer_ask_for_a_topology_in_their_own_places() {
    let patches = "[{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {metadata: {RACK}}}}}]}}}}]";
    for (name, spec) in [
        ("SparkApplication", "{driver: {}, executor: {RACK}}"),
        ("SparkApplication", "{driver: {}, executor: {template: {metadata: {RACK}}}}"),
        ("TrainJob", &format!("{{runtimeRef: {{name: torch}}, runtimePatches: {patches}}}")),
    ] {
        let (kind, object) =
            object(name, &spec.replace("RACK", "annotations: {kueue.x-k8s.io/podset-required-topology: rack}"));
        let pod_sets = read_workload(kind, &object.to_string(), "default", &cluster()).unwrap().pod_sets;
        let levels = pod_sets.iter().map(|pod_set| pod_set.topology.as_ref()?.required.as_deref());
        assert_eq!(Vec::from_iter(levels), [None, Some("rack")], "{spec}");
    }
}
