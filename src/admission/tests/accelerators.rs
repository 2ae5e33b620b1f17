//! An update that adds or drops an accelerator request is judged like a change of queue.

use super::*;
use crate::dev::builders::GPU;
use crate::dev::testing::cluster_with;
use crate::snapshot::Settings;

/// The queue `batch` under the baseline c6i and the queue `open` under none. Their GPUs are in `gpu_flavor`.
fn objects(gpu_flavor: &Value) -> Vec<Value> {
    let groups = [
        builders::resource_group(&["any"], &[("cpu", "64"), ("memory", "256Gi")]),
        builders::resource_group(&["gpu"], &[(GPU, "8")]),
    ];
    vec![
        flavor("any", json!({})),
        gpu_flavor.clone(),
        annotated(builders::cluster_queue("batch", &groups), BASELINE, "c6i"),
        builders::local_queue("batch", "batch"),
        builders::cluster_queue("open", &groups),
        builders::local_queue("open", "open"),
    ]
}

fn gpus_on(labels: Value) -> Snapshot {
    cluster_of(objects(&flavor("gpu", labels)))
}

fn asking(mut job: Value, resource: &str, amount: u32) -> Value {
    pod_spec(&mut job)["containers"][0]["resources"]["limits"] = json!({resource: amount});
    job
}

fn claiming(mut job: Value) -> Value {
    pod_spec(&mut job)["resourceClaims"] = json!([{"name": "gpu"}]);
    job
}

/// The findings on applying `after` over what was stored for `before`.
fn update(before: &Value, after: &Value, cluster: &Snapshot) -> Vec<Finding> {
    let (stored, findings) = admit(before, None, cluster);
    assert_eq!(denials(&findings), [""; 0], "{before}");
    admit(after, Some(&stored), cluster).1
}

#[test]
fn dropping_the_request_that_lifted_the_baseline_is_refused() {
    let cluster = gpus_on(json!({FAMILY: "g4dn"}));
    let mut in_init_container = job();
    pod_spec(&mut in_init_container)["initContainers"] = json!([{"resources": {"requests": {GPU: "1"}}}]);
    let cases = [
        (asking(job(), GPU, 1), job()),
        (asking(job(), GPU, 1), asking(job(), GPU, 0)),
        (asking(job(), GPU, 1), asking(job(), "example.com/licence", 1)),
        (in_init_container, job()),
        (claiming(job()), job()),
    ];
    for (before, after) in cases {
        assert_eq!(denials(&update(&before, &after, &cluster)), ["unguarded-workload"], "{before} to {after}");
    }
}

#[test]
fn a_resource_that_the_admin_names_counts_too() {
    let settings = Settings { accelerator_resources: vec!["example.com/fpga".to_owned()], ..Settings::default() };
    let yaml: Vec<String> = objects(&flavor("gpu", json!({}))).iter().map(Value::to_string).collect();
    let cluster = cluster_with(settings, &yaml.join("\n---\n"));
    assert_eq!(denials(&update(&asking(job(), "example.com/fpga", 1), &job(), &cluster)), ["unguarded-workload"]);
}

#[test]
fn an_edit_that_the_stored_affinity_still_suits_passes_in_silence() {
    let cluster = gpus_on(json!({FAMILY: "g6"}));
    let open = || builders::queued(job(), "open");
    let own = || annotated(job(), BASELINE, "c6i");
    let cases = [
        ("asks for more GPUs", asking(job(), GPU, 1), asking(job(), GPU, 2)),
        ("asks for no GPU in another way", job(), asking(job(), GPU, 0)),
        ("asks for something else", job(), asking(job(), "example.com/licence", 1)),
        ("keeps a claim", claiming(asking(job(), GPU, 1)), claiming(job())),
        ("drops a GPU under no baseline", asking(open(), GPU, 1), open()),
        ("adds a GPU under no baseline", open(), asking(open(), GPU, 1)),
        ("adds a claim under no baseline", open(), claiming(open())),
        ("drops a GPU and meets the baseline already", asking(own(), GPU, 1), own()),
        ("adds a GPU whose machines its affinity lists", job(), asking(job(), GPU, 1)),
    ];
    for (name, before, after) in cases {
        assert_eq!(update(&before, &after, &cluster), [], "{name}");
    }
}

#[test]
fn a_pod_set_that_comes_or_goes_counts_with_its_gpus() {
    let cluster = gpus_on(json!({FAMILY: "g4dn"}));
    let ray = |workers: &[Value]| {
        let groups: Value =
            workers.iter().map(|job| json!({"groupName": "w", "template": job["spec"]["template"]})).collect();
        let spec = json!({"headGroupSpec": job()["spec"], "workerGroupSpecs": groups});
        builders::queued(builders::object("ray.io/v1", "RayCluster", "ray", spec), "batch")
    };
    let (head_only, with_gpus) = (ray(&[]), ray(&[asking(job(), GPU, 1)]));
    assert_eq!(update(&head_only, &with_gpus, &cluster), []);
    assert_eq!(denials(&update(&with_gpus, &head_only, &cluster)), ["unguarded-workload"]);
}

#[test]
fn a_baseline_cannot_be_edited_under_cover_of_a_new_gpu() {
    let before = annotated(job(), BASELINE, "c6i");
    let after = annotated(asking(job(), GPU, 1), BASELINE, "m5");
    assert_eq!(denials(&update(&before, &after, &gpus_on(json!({FAMILY: "g6"})))), ["unguarded-workload"]);
}

#[test]
fn messages() {
    let with_gpu = asking(job(), GPU, 1);
    let by_pool = flavor("gpu", json!({"pool": "gpu"}));
    let slow_node = node("n", json!({"pool": "gpu", FAMILY: "g4dn", TYPE: "g4dn.xlarge"}));
    let on_slow_nodes = cluster_of(objects(&by_pool).into_iter().chain([slow_node]));
    let elsewhere = |job| builders::queued(job, "later");
    let cases = [
        ("drops its GPU", update(&with_gpu, &job(), &gpus_on(json!({FAMILY: "g4dn"})))),
        ("drops its claim", update(&claiming(job()), &job(), &gpus_on(json!({})))),
        (
            "drops its GPU before its queue exists",
            update(&elsewhere(with_gpu.clone()), &elsewhere(job()), &gpus_on(json!({}))),
        ),
        ("adds a GPU of a family that it lacks", update(&job(), &with_gpu, &gpus_on(json!({FAMILY: "g4dn"})))),
        ("adds a GPU of a type that it lacks", update(&job(), &with_gpu, &gpus_on(json!({TYPE: "g4dn.xlarge"})))),
        ("adds a GPU whose nodes it lacks today", update(&job(), &with_gpu, &on_slow_nodes)),
        ("adds a GPU on unknown machines", update(&job(), &with_gpu, &gpus_on(json!({"pool": "gpu"})))),
        ("adds a claim", update(&job(), &claiming(job()), &gpus_on(json!({})))),
    ];
    insta::assert_snapshot!(transcript(cases));
}
