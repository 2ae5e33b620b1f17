//! `explain`: the page for a workload and for a queue.

use insta::assert_snapshot;

use crate::harness::{pipe, read, run};

const QUEUE: &str = "tests/cli/explain.yaml";
const JOB: &str = "examples/good/workload.yaml";

#[test]
fn a_job_sees_every_flavor_with_its_fate() {
    assert_snapshot!(run(&format!("explain job/render {QUEUE} {JOB}")));
}

#[test]
fn a_queue_is_explained_by_a_plain_job() {
    let run = run(&format!("explain cq/batch {QUEUE}"));
    let (page, _findings) = run.stdout.split_once("warning[").unwrap();
    assert_snapshot!(page);
}

#[test]
fn without_names_everything_that_has_something_to_show_is_explained() {
    let titles = |args: &str| {
        let stdout = run(args).stdout;
        let openings = stdout.lines().filter(|line| line.starts_with(char::is_uppercase));
        let subjects =
            openings.map(|line| line.trim_start_matches("A small job sent to ").split(" would ").next().unwrap());
        subjects.map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(titles("explain examples/good"), ["ClusterQueue batch", "Job default/render"]);
    assert_eq!(titles(&format!("explain {QUEUE}")), ["ClusterQueue batch", "LocalQueue default/batch"]);
}

#[test]
fn a_job_s_own_choices_are_given_as_reasons() {
    let annotations =
        "  annotations: {flavorguard.dev/allowed-flavors: 'fast,spot', flavorguard.dev/cpu-baseline: c7i}\n";
    let job = read(JOB).replace("  labels:\n", &format!("{annotations}  labels:\n"));
    let job = job.replace("restartPolicy: Never", "nodeSelector: {karpenter.sh/capacity-type: on-demand}");
    let run = pipe(&format!("explain job/render {QUEUE} -"), job);
    for phrase in [
        "c7i, set by Job default/render",
        "skipped: the flavorguard.dev/allowed-flavors annotation does not list it",
        "own node selector",
    ] {
        assert!(run.stdout.contains(phrase), "{phrase}: {run}");
    }
}

#[test]
fn a_refused_job_is_explained_and_exits_1() {
    assert_snapshot!(run("explain examples/refused/no-acceptable-flavor.yaml"));
}

#[test]
fn json_has_each_state_and_outcome_and_exits_0_whatever_the_answer() {
    assert_snapshot!(run(&format!("explain --format json cq/batch job/render {QUEUE} {JOB}")));
    let refused = run("explain --format json examples/refused/no-acceptable-flavor.yaml");
    assert!(refused.stdout.contains(r#""state": "refused""#) && refused.status == 0, "{refused}");
}

#[test]
fn a_name_that_is_not_there_says_where_else_to_look() {
    assert_snapshot!(run("explain job/absent examples/good"), @r"
    error: no file has Job default/absent. To look for it in the cluster, add --cluster. If it is in another namespace, add -n NAMESPACE
    [exit status 2]
    ");
}

#[test]
fn a_flavor_that_can_never_hold_the_job_is_skipped() {
    let run = pipe(&format!("explain job/render {QUEUE} -"), read(JOB).replace("cpu: 2", "cpu: 65"));
    assert!(run.stdout.contains("skipped: its quota is at most 64 of the 65 cpu needed"), "{run}");
    assert!(!run.stdout.contains("eligible"), "{run}");
}

#[test]
fn a_slow_flavor_without_labels_is_not_skipped() {
    let queue = read(QUEUE).replace("{nodeLabels: {pool: mixed}}", "{}").replace("m5,c6i", "m5");
    let run = pipe(&format!("explain job/render - {JOB}"), queue);
    assert!(run.stdout.contains("not skipped") && run.stdout.contains(": m5 scores 72.2"), "{run}");
}

#[test]
fn older_kueue_is_named_where_a_flavor_lacks_a_key_that_the_job_selects_by() {
    let job = read(JOB).replace("restartPolicy: Never", "nodeSelector: {karpenter.sh/capacity-type: spot}");
    let run = pipe(&format!("explain job/render {QUEUE} -"), job);
    assert_eq!(run.stdout.matches("Kueue before v0.17.6").count(), 2, "for fast and mixed: {run}");
}
