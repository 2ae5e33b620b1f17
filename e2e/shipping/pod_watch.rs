//! `--watch-pods` and `report` on a real API server, with the objects that Kueue would write made by hand.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::monitoring::{POD_GAUGES, assert_exported, queries};
use crate::{
    harness::{
        Certificates, ControlPlane, FLAVORGUARD, Installation, Kubectl, Outcome, Replica, await_enforcing,
        builders::{self, FAMILY},
        crds, eventually, items, project, stream,
    },
    objects::merged,
};

const BASELINE: &str = "flavorguard.dev/cpu-baseline";

/// Creates a Job that is admitted to the flavor `any`, with one Pod on each of `nodes`. The Pods name no queue, as
/// before Kueue v0.17.
fn run_job(kubectl: &Kubectl, name: &str, annotations: Value, nodes: &[&str]) {
    let container = json!({"name": "main", "image": "work", "resources": {"requests": {"cpu": "1500m"}}});
    let spec = json!({"restartPolicy": "Never", "containers": [container]});
    let job = builders::queued(builders::job(name, spec.clone()), "main");
    let job = merged(&job, &json!({"metadata": {"annotations": annotations}}));
    let job = kubectl.pipe("create --validate=false -o json", job).json();
    let uid = &job["metadata"]["uid"];
    let owners = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": true}]);

    let pod_sets = json!([{"name": "main", "count": nodes.len(), "template": {"spec": spec}}]);
    let workload = builders::kueue("Workload", name, json!({"queueName": "main", "podSets": pod_sets}));
    let pod = |node: &&str| {
        let metadata = json!({"labels": {"kueue.x-k8s.io/podset": "main"}});
        let pod = builders::object("v1", "Pod", &format!("{name}-{node}"), spec.clone());
        merged(&pod, &json!({"metadata": metadata, "spec": {"nodeName": node}}))
    };
    let owned = |object| merged(&object, &json!({"metadata": {"ownerReferences": owners}}));
    let objects: Vec<_> = nodes.iter().map(pod).chain([workload]).map(owned).collect();
    kubectl.pipe("create --validate=false", stream(&objects)).accepted();
    let admission =
        json!({"clusterQueue": "batch", "podSetAssignments": [{"name": "main", "flavors": {"cpu": "any"}}]});
    let admitted = json!({
        "type": "Admitted", "status": "True", "reason": "Admitted", "message": "",
        "lastTransitionTime": job["metadata"]["creationTimestamp"],
    });
    let status = json!({"status": {"admission": admission, "conditions": [admitted]}});
    kubectl.patch(&format!("workloads.kueue.x-k8s.io/{name} --subresource=status"), &status).accepted();
}

fn metrics(replica: &Replica) -> String {
    replica.ops("/metrics").unwrap().1
}

/// Waits until the gauge of pods has these figures for `below`, `unknown`, `meets` and `no-baseline`.
#[track_caller]
fn await_pods(replica: &Replica, expected: &[f64]) {
    eventually("the gauges", || {
        let text = metrics(replica);
        let series = text.lines().filter(|line| line.starts_with(r#"flavorguard_bound_pods{queue="batch""#));
        let figures: Vec<f64> = series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
        if figures == expected { Ok(()) } else { Err(format!("they are {figures:?}")) }
    });
}

/// The rows of `report --cluster` as `machine standing pods`, and its notes.
fn report(kubeconfig: &Path, args: &[&str]) -> (Vec<String>, String) {
    let mut command = Command::new(FLAVORGUARD);
    command.args(["report", "--cluster", "--format=json", "--kubeconfig"]).arg(kubeconfig).args(args);
    let printed = Outcome::of(&mut command).accepted();
    let report: Value = serde_json::from_str(&printed.stdout).unwrap();
    let row = |row: &Value| format!("{} {} {}", row["machine"], row["standing"], row["pods"]).replace('"', "");
    (items(&report["rows"]).iter().map(row).collect(), printed.stderr.clone())
}

/// The kubeconfig of a user who may read the queues, and the workloads of the namespace `default`.
fn tenant(plane: &ControlPlane) -> std::path::PathBuf {
    let queues = "clusterqueues.kueue.x-k8s.io,resourceflavors.kueue.x-k8s.io";
    let own = "pods,jobs.batch,workloads.kueue.x-k8s.io,localqueues.kueue.x-k8s.io";
    for command in [
        "create serviceaccount tenant".to_owned(),
        format!("create clusterrole tenant --verb=get,list --resource={queues}"),
        format!("create role tenant --verb=get,list --resource={own}"),
        "create clusterrolebinding tenant --clusterrole=tenant --serviceaccount=default:tenant".to_owned(),
        "create rolebinding tenant --role=tenant --serviceaccount=default:tenant".to_owned(),
    ] {
        plane.kubectl.run(&command).accepted();
    }
    plane.kubeconfig_for("default", "tenant")
}

#[test]
fn the_gauges_follow_the_pods_and_agree_with_report_and_reviews_do_without_them() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    crds::install(kubectl, &crds::kueue());
    let queue = builders::cluster_queue("batch", &[builders::resource_group(&["any"], &[("cpu", "64")])]);
    let nodes = ["m5", "c7i"].map(|family| builders::node(family, json!({FAMILY: family})));
    let set_up = [builders::flavor("any", json!({})), queue, builders::local_queue("main", "batch")];
    kubectl.pipe("create --validate=false", stream(nodes.iter().chain(&set_up))).accepted();
    run_job(kubectl, "plain", json!({}), &["m5", "c7i"]);
    run_job(kubectl, "picky", json!({BASELINE: "c6i"}), &["m5"]);

    let first_look = report(kubectl.kubeconfig(), &["--baseline=c6i"]);
    assert_eq!(first_look, (vec!["c7i meets 1".to_owned(), "m5 below 2".to_owned()], String::new()));
    let tenant = tenant(&plane);
    let (rows, notes) = report(&tenant, &[]);
    assert_eq!(rows, ["null unknown 1", "null no-baseline 2"]);
    assert!(
        notes.contains("the Node is not known for 3 pods") && notes.contains("pods only in namespace default"),
        "{notes}"
    );
    kubectl.run(r#"patch role/tenant --type=json -p [{"op":"remove","path":"/rules/0"}]"#).accepted();
    eventually("the tenant to lose the Pods", || match report(&tenant, &[]) {
        (same, notes) if same == rows && notes.contains("counted from their admitted Workloads") => Ok(()),
        other => Err(format!("{other:?}")),
    });

    let installation = Installation::new(&plane, Certificates::Managed);
    let mut replica = installation.spawn(&plane, &["--watch-pods"]);
    replica.await_ready();
    await_enforcing(kubectl);
    eventually("the watch to be refused", || {
        let log = replica.process.log();
        if log.contains("pods is forbidden") { Ok(()) } else { Err(log) }
    });
    assert!(!metrics(&replica).contains(POD_GAUGES));

    kubectl.apply(fs::read_to_string(project("manifests/watch-pods/rbac.yaml")).unwrap()).accepted();
    await_pods(&replica, &[1.0, 0.0, 0.0, 2.0]);
    assert_eq!(report(kubectl.kubeconfig(), &[]).0, ["c7i no-baseline 1", "m5 below 1", "m5 no-baseline 1"]);
    let exported = metrics(&replica);
    assert!(exported.contains(r#"flavorguard_bound_cpu_cores{queue="batch",standing="below"} 1.5"#), "{exported}");
    assert_exported(queries().into_iter().filter(|query| query.contains(POD_GAUGES)), &exported);

    let policy = builders::flavor_policy("floor", json!({"mode": "Audit", "cpuBaseline": {"anyOf": ["c6i"]}}));
    kubectl.apply(policy).accepted();
    kubectl.patch("pod/picky-m5 --subresource=status", &json!({"status": {"phase": "Succeeded"}})).accepted();
    await_pods(&replica, &[1.0, 0.0, 1.0, 0.0]);
    kubectl.run("delete pods --all --force").accepted();
    await_pods(&replica, &[]);
}
