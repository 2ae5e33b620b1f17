//! `mutate`: what it prints, and what it leaves alone.

use serde_json::{Value, json};

use crate::harness::{Run, pipe, read, run};

const QUEUE: &str = "examples/good/queue.yaml";

fn job() -> Value {
    serde_saphyr::from_str(&read("examples/good/workload.yaml")).unwrap()
}

fn printed(run: &Run) -> Vec<Value> {
    serde_saphyr::from_str_multiple(&run.stdout).unwrap()
}

#[test]
fn a_job_gains_its_affinity_and_nothing_else_is_printed() {
    insta::assert_snapshot!(run("mutate examples/good"));
}

#[test]
fn its_own_output_comes_back_unchanged() {
    let first = run("mutate examples/good");
    assert_eq!(pipe(&format!("mutate {QUEUE} -"), first.stdout.as_str()), first);
}

#[test]
fn a_job_under_no_baseline_and_a_cron_job_are_printed_as_written() {
    let mut unqueued = job();
    unqueued["metadata"] = json!({"name": "plain"});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 * * *", "jobTemplate": {"metadata": job()["metadata"], "spec": job()["spec"]}}});
    let run = pipe(&format!("mutate {QUEUE} -"), format!("{unqueued}{cron_job}"));
    assert_eq!(printed(&run), [unqueued, cron_job]);
}

#[test]
fn a_refused_job_is_left_out_with_the_reason() {
    let run = run("mutate examples/refused/no-acceptable-flavor.yaml examples/good");
    let names: Vec<_> = printed(&run).iter().map(|object| object["metadata"]["name"].clone()).collect();
    assert_eq!((run.status, names), (1, vec![json!("render")]));
    assert!(run.stderr.contains("error[no-acceptable-flavor]"), "{run}");
}

#[test]
fn a_queue_whose_baseline_cannot_be_read_is_not_passed_over() {
    let run = pipe("mutate - examples/good/workload.yaml", read(QUEUE).replace("baseline: c6i", "baseline: c6l"));
    assert!(run.status == 1 && run.stderr.contains("invalid-annotation"), "{run}");
}

#[test]
fn a_node_pool_gets_families_for_its_baseline() {
    let baseline =
        json!({"key": "karpenter.k8s.aws/baseline-instance-family-performance", "operator": "In", "values": ["c6i"]});
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "batch"},
        "spec": {"template": {"spec": {"requirements": [baseline]}}}});
    let pool = printed(&pipe("mutate -", pool.to_string())).remove(0);
    let requirement = &pool["spec"]["template"]["spec"]["requirements"][0];
    let has = |family: &str| requirement["values"].as_array().unwrap().contains(&family.into());
    assert_eq!(requirement["key"], "karpenter.k8s.aws/instance-family");
    assert!(has("c6i") && has("c7i") && !has("m5"));
}
