//! The files in `tests/placement/` that turn on how Kueue or an operator treats a kind.

use super::*;
use crate::admission::{Review, mutate, validate};
use crate::input::{self, Input, Item, Purpose, load_yaml};
use crate::placement::read_workload;
use crate::snapshot::Settings;

fn text(case: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/placement/{case}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn load(yaml: &str) -> Input {
    load_yaml(Purpose::Check, Settings::default(), yaml)
}

fn item<'a>(input: &'a Input, name: &str) -> &'a Item {
    input.items.iter().find(|item| item.object.name == name && item.workload().is_some()).unwrap()
}

fn written(input: &Input, name: &str) -> Value {
    serde_json::from_str(item(input, name).json.as_ref().unwrap()).unwrap()
}

fn stored(input: &Input, name: &str) -> Value {
    input::mutated(item(input, name), &input.snapshot).unwrap().unwrap()
}

/// Every finding on the input's workloads, as `NAME: SEVERITY RULE at FIELD`, and then all of their messages.
fn findings(input: &Input) -> (Vec<String>, String) {
    let workloads = input.items.iter().filter(|item| item.workload().is_some());
    let found: Vec<Finding> = workloads.flat_map(|item| input::item_findings(item, &input.snapshot)).collect();
    let line = |one: &Finding| format!("{}: {} {} at {}", one.object.name, one.severity.name(), one.rule, one.field);
    (found.iter().map(line).collect(), found.iter().map(|one| format!("{}\n", one.message)).collect())
}

fn pod_sets(input: &Input, name: &str) -> Vec<String> {
    let (kind, json) = item(input, name).workload().unwrap();
    super::kinds::sizes(&read_workload(kind, json, "default", &input.snapshot).unwrap())
}

#[test]
fn pod_group() {
    let input = load(&text("pod-group"));
    assert_eq!(findings(&input).0, [""; 0]);
    let [driver, worker] = ["a-driver", "b-worker"].map(|name| {
        let stamped = annotated(written(&input, name), ROLE, "1a2b3c4d");
        let (stored, findings) = admit(&stamped, None, &input.snapshot);
        assert_eq!(findings, []);
        stored
    });
    assert_eq!(driver, annotated(written(&input, "a-driver"), ROLE, "1a2b3c4d"));
    assert_ne!(worker["metadata"]["annotations"][ROLE], "1a2b3c4d");
    let families = listed(&json!({"spec": {"template": worker}}), FAMILY, "In");
    assert!(has(&families, "c6i") && !has(&families, "m5a"), "{families:?}");
}

#[test]
fn prebuilt_workload() {
    let yaml = text("prebuilt-workload");
    let (found, messages) = findings(&load(&yaml));
    assert_eq!(found, ["j: warn unguarded-workload at metadata.labels[kueue.x-k8s.io/prebuilt-workload-name]"]);
    assert!(messages.contains("prebuilt Workload `w`, and may give it `m5a`, where"), "{messages}");

    let annotated = "{name: w, namespace: pre, annotations: {flavorguard.dev/cpu-baseline: c6i}}";
    assert_eq!(findings(&load(&yaml.replace("{name: w, namespace: pre}", annotated))).0, [""; 0]);
}

#[test]
fn queue_name_elsewhere() {
    let input = load(&text("queue-name-elsewhere"));
    let expected = "annotated: warn unqueued-workload at metadata.annotations[kueue.x-k8s.io/queue-name]";
    assert_eq!(findings(&input).0, [expected]);
    // Kueue v0.14 still queues `annotated`, so it is guarded too.
    for name in ["annotated", "on-template"] {
        let families = listed(&stored(&input, name), FAMILY, "In");
        assert!(has(&families, "c6i") && !has(&families, "m5a"), "{name}: {families:?}");
    }
}

#[test]
fn spark_core_limit() {
    let input = load(&text("spark-core-limit"));
    assert_eq!(pod_sets(&input, "s"), ["1 driver: 1 cpu, 1Gi memory", "10 executor: 4 cpu, 1Gi memory"]);
    let (found, messages) = findings(&input);
    assert_eq!(found, ["s: warn unadmittable-workload at spec.executor"]);
    assert!(messages.contains("8 of the 40 cpu"), "{messages}");
}

#[test]
fn spark_selector() {
    let (found, messages) = findings(&load(&text("spark-selector")));
    assert_eq!(found, ["s: deny no-acceptable-flavor at spec.nodeSelector"; 2]);
    assert!(messages.contains("`driver`") && messages.contains("`executor`"), "{messages}");
}

#[test]
fn trainjob_dry_run() {
    let input = load(&text("trainjob-dry-run"));
    assert_eq!(findings(&input).0, [""; 0]);
    assert!(stored(&input, "control")["spec"]["runtimePatches"].to_string().contains("c6i"));

    // After the baseline has risen above every flavor, Kueue reconciles the TrainJobs again.
    let raised = load(&text("trainjob-dry-run").replace("cpu-baseline: c6i", "cpu-baseline: c7a")).snapshot;
    let pod_sets = json!([{"name": "node", "count": 1, "template": job()["spec"]["template"]}]);
    let mut workload = kueue("Workload", "raised", json!({"queueName": "q", "podSets": pod_sets}));
    workload["metadata"]["namespace"] = "train".into();
    // Whether the request is patched, and whether it is allowed.
    let answer = |finalizer: &str, is_dry_run: bool| {
        let mut review = builders::review(&workload, None, "anyone");
        review["request"]["object"]["metadata"]["finalizers"] = json!([finalizer]);
        review["request"]["dryRun"] = is_dry_run.into();
        let review = Review::parse(review.to_string().as_bytes()).unwrap();
        (mutate(&review, &raised).patch.is_some(), validate(&review, &raised).allowed())
    };
    assert_eq!(answer("kueue.x-k8s.io/resource-in-use", true), (false, true));
    assert_eq!(answer("kueue.x-k8s.io/resource-in-use", false), (true, false));
    assert_eq!(answer("example.com/other", true), (true, false));
}

#[test]
fn trainjob_merged_resources() {
    let yaml = text("trainjob-merged-resources");
    let input = load(&yaml);
    assert_eq!(pod_sets(&input, "t"), ["1 node: 2 cpu, 1 nvidia.com/gpu"]);
    assert_eq!(stored(&input, "t"), written(&input, "t"), "an admin's baseline does not bind a GPU job");
    assert_eq!(findings(&input).0, ["t: warn unqueued-workload at spec.trainer.resourcesPerNode"]);

    let with_gpus = |count| load(&format!("{yaml}      limits: {{nvidia.com/gpu: '{count}'}}\n"));
    for (input, is_guarded) in [(with_gpus(1), false), (with_gpus(0), true)] {
        assert_eq!(findings(&input).0, [""; 0]);
        assert_eq!(stored(&input, "t") != written(&input, "t"), is_guarded);
    }
}

#[test]
fn trainjob_mpi_launcher() {
    let yaml = text("trainjob-mpi-launcher");
    let input = load(&yaml);
    assert_eq!(pod_sets(&input, "t"), ["1 launcher: 2 cpu", "3 node: 2 cpu"]);
    assert_eq!(findings(&input).0, [""; 0]);

    let five_nodes = load(&yaml.replace("numNodes: 4", "numNodes: 5"));
    assert!(findings(&five_nodes).1.contains("10 cpu"), "{:?}", findings(&five_nodes));
    assert_eq!(pod_sets(&load(&yaml.replace("numNodes: 4", "numNodes: 1")), "t")[1], "1 node: 2 cpu");
    let apart = load(&yaml.replace("runLauncherAsNode: true", "runLauncherAsNode: false"));
    assert_eq!(pod_sets(&apart, "t"), ["1 launcher: 2 cpu", "4 node: "]);
}
