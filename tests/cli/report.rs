//! `report`: where pods run, from files.

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{pipe, read, run};

const CLUSTER: &str = "tests/cli/report.yaml";

#[test]
fn the_page_answers_first_and_names_the_workloads_that_are_below() {
    assert_snapshot!(run(&format!("report {CLUSTER}")));
}

#[test]
fn flags_replace_the_baselines_that_are_set() {
    assert_snapshot!(run(&format!("report {CLUSTER} --baseline m5 --gpu-baseline a100-40gb")));
}

#[test]
fn json_has_a_row_for_each_queue_flavor_machine_and_standing() {
    let row = |queue, flavor, machine: Option<&str>, standing, pods: u8, cpu| json!({"queue": queue, "flavor": flavor, "machine": machine, "standing": standing, "pods": pods, "cpu": cpu});
    let rows = [
        row("batch", "on-demand", Some("c7i"), "meets", 1, "8"),
        row("batch", "spot", None, "unknown", 1, "1250m"),
        row("batch", "spot", Some("c7i"), "meets", 1, "1250m"),
        row("batch", "spot", Some("m5"), "below", 2, "2500m"),
        row("ml", "t4", Some("g4dn"), "no-baseline", 1, "3"),
    ];
    assert_eq!(run(&format!("report {CLUSTER} --format json")).json(), json!({"rows": rows}));
    assert_eq!(run(&format!("report {CLUSTER} --format json -n maths")).json(), json!({"rows": rows[..1]}));
}

#[test]
fn with_no_baseline_or_no_pod_it_says_what_to_try() {
    assert_snapshot!(format!("{}\n\n{}", run(&format!("report {CLUSTER} -n vision")), run("report examples/good")));
}

#[test]
fn a_baseline_that_names_no_cpu_is_refused() {
    for (baseline, words) in [("c6l", "c6i"), ("h100", "give it with --gpu-baseline")] {
        let run = run(&format!("report {CLUSTER} --baseline {baseline}"));
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(words), "{run}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let unreadable_pod = pipe("report -", read(CLUSTER).replace(r#"cpu: "8""#, "cpu: lots"));
    assert!(unreadable_pod.stderr.contains("Pod maths/solver-a is left out"), "{unreadable_pod}");
    let missing_file = run(&format!("report {CLUSTER} absent.yaml"));
    assert!(missing_file.status == 2 && missing_file.stderr.contains("absent.yaml"), "{missing_file}");
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let run = pipe(
        "report -",
        read(CLUSTER).replace("name: render, uid", r#"name: "\e[2J", uid"#).replace("ml,", r#""\e[H","#),
    );
    assert!(run.stdout.contains("[2J") && run.stdout.contains("[H") && !run.stdout.contains('\u{1b}'), "{run}");
}
