//! Every kind: each template gets the affinity, unknown fields survive, and a second pass changes nothing.

use super::*;
use crate::admission::submit;
use crate::placement::read_workload;
use crate::workload::{KINDS, Role, WorkloadKind};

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
    insta::assert_snapshot!(transcript(
        cases.map(|(case, name, spec)| (case, admit(&object(name, spec).1, None, &cluster()).1))
    ));
}
