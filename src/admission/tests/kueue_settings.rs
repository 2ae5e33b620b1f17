//! What Kueue's Configuration, LimitRanges and the classes that a workload names make of it.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{ALLOWED, by_family, job};
use crate::admission::{stored_findings, submit};
use crate::dev::builders::{self, FAMILY, annotated, flavor, resource_group};
use crate::dev::testing::{cluster_of, mutated, validated, value};
use crate::finding::Severity;
use crate::placement::read_workload;
use crate::snapshot::{Access, Kind, Priority, Snapshot};
use crate::workload::{Workload, WorkloadKind};

fn configuration(fields: &str) -> Value {
    value(&format!("{{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, {fields}}}"))
}

fn limit_range(container: &str) -> Value {
    let limits = value(&format!("{{limits: [{{type: Container, {container}}}]}}"));
    builders::object("v1", "LimitRange", "defaults", limits)
}

fn class(kind: &str, name: &str, value: i32, is_default: bool) -> Value {
    let api_version = if kind == "PriorityClass" { "scheduling.k8s.io/v1" } else { builders::KUEUE };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "value": value, "globalDefault": is_default})
}

/// Returns `object` with the YAML of `patch` merged into it.
fn with(mut object: Value, patch: &str) -> Value {
    json_patch::merge(&mut object, &value(patch));
    object
}

fn with_pod(spec: &str) -> Value {
    with(job(), &format!("{{spec: {{template: {{spec: {spec}}}}}}}"))
}

fn with_resources(resources: &str) -> Value {
    with_pod(&format!("{{containers: [{{name: main, resources: {resources}}}]}}"))
}

fn as_pod(job: Value) -> Value {
    builders::queued(builders::object("v1", "Pod", "render", job["spec"]["template"]["spec"].clone()), "batch")
}

fn kind_of(object: &Value) -> &'static WorkloadKind {
    WorkloadKind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap()
}

fn read(object: &Value, cluster: &Snapshot) -> Workload {
    read_workload(kind_of(object), &object.to_string(), "default", cluster).unwrap()
}

#[test]
fn quota_and_nodes_are_charged_apart() {
    let settings = configuration(
        "resources: {excludeResourcePrefixes: [x.io/free], deviceClassMappings: [{name: x.io/cards, deviceClassNames: [card]}], transformations: [\
         {input: x.io/slice, strategy: Replace, outputs: {x.io/credits: 1500m}},\
         {input: x.io/disk, multiplyBy: x.io/slice, outputs: {x.io/bytes: 1Gi}},\
         {input: x.io/rebate, strategy: Replace, outputs: {x.io/credits: -10}},\
         {input: x.io/free, outputs: {x.io/credits: 1}}]}",
    );
    let device_class =
        builders::object("resource.k8s.io/v1", "DeviceClass", "card", json!({"extendedResourceName": "x.io/gpu"}));
    let kata = value(
        "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 250m}}}",
    );
    let cluster = by_family(&[settings, device_class, kata, limit_range("defaultRequest: {cpu: 500m}")]);
    let requesting = |requests| with_resources(&format!("{{requests: {{cpu: 1, {requests}}}}}"));
    let cases = [
        (requesting("x.io/free: 1"), "cpu 1", "cpu 1, x.io/free 1"),
        (requesting("x.io/slice: 3"), "cpu 1, x.io/credits 4500m", "cpu 1, x.io/slice 3"),
        (
            requesting("x.io/slice: 2, x.io/disk: 3"),
            "cpu 1, x.io/bytes 6Gi, x.io/credits 3, x.io/disk 3",
            "cpu 1, x.io/disk 3, x.io/slice 2",
        ),
        (
            requesting("x.io/rebate: 1, x.io/credits: 2"),
            "cpu 1, x.io/credits 2",
            "cpu 1, x.io/credits 2, x.io/rebate 1",
        ),
        (requesting("x.io/gpu: 2"), "cpu 1, x.io/cards 2", "cpu 1, x.io/gpu 2"),
        (with_pod("{runtimeClassName: kata}"), "cpu 1250m", "cpu 1250m"),
        (with_pod("{runtimeClassName: kata, overhead: {cpu: 1}}"), "cpu 2", "cpu 2"),
        (with_pod("{containers: [{name: a}, {name: b}], initContainers: [{name: c}]}"), "cpu 1", "cpu 1"),
        (with_resources("{limits: {cpu: 4}}"), "cpu 500m", "cpu 4"),
        (as_pod(with_resources("{limits: {cpu: 4}}")), "cpu 4", "cpu 4"),
    ];
    for (object, of_quota, of_node) in cases {
        let pod_set = read(&object, &cluster).pod_sets.remove(0);
        let shown = [pod_set.quota_requests(), pod_set.scheduled_requests()]
            .map(|amounts| Vec::from_iter(amounts.iter().map(|(name, amount)| format!("{name} {amount}"))).join(", "));
        assert_eq!(shown, [of_quota, of_node], "{object}");
    }
}

#[test]
fn priority_comes_from_the_first_class_that_is_named() {
    let classes = [
        class("WorkloadPriorityClass", "high", 100, false),
        class("PriorityClass", "routine", 10, false),
        class("PriorityClass", "usual", 5, true),
    ];
    let routine = with_pod("{priorityClassName: routine}");
    let both = with(routine.clone(), "{metadata: {labels: {kueue.x-k8s.io/priority-class: high}}}");
    let priority = |object: &Value, cluster: Snapshot| cluster.priority_of(&read(object, &cluster));
    for (object, expected) in [(&both, 100), (&routine, 10), (&job(), 5)] {
        assert_eq!(priority(object, by_family(&classes)), Priority::Value(expected));
    }
    assert_eq!(priority(&job(), by_family(&[])), Priority::Value(0));
    assert!(matches!(priority(&both, by_family(&classes[1..])), Priority::Unknown(_)));
    for (access, is_missing) in [(Access::Listed, true), (Access::Unreadable, false)] {
        let mut cluster = by_family(&classes[2..]);
        cluster.set_access(Kind::PriorityClass, access);
        assert_eq!(matches!(priority(&routine, cluster), Priority::Missing(..)), is_missing);
    }
}

#[test]
fn sections_are_switched_on_as_each_api_version_has_it() {
    let switches = |version: &str, fields: &str| {
        let settings = with(configuration(fields), &format!("{{apiVersion: config.kueue.x-k8s.io/{version}}}"));
        let cluster = cluster_of([settings]);
        let known = cluster.kueue_configuration().unwrap();
        (known.has_fair_sharing(), known.blocks_admission_until_pods_are_ready())
    };
    assert_eq!(switches("v1beta2", "fairSharing: {}, waitForPodsReady: {timeout: 5m}"), (true, false));
    assert_eq!(switches("v1beta2", "waitForPodsReady: {blockAdmission: true}"), (false, true));
    assert_eq!(switches("v1beta1", "fairSharing: {}, waitForPodsReady: {blockAdmission: true}"), (false, false));
    assert_eq!(switches("v1beta1", "fairSharing: {enable: true}, waitForPodsReady: {enable: true}"), (true, true));
}

/// The objects of a queue `batch` whose second group, for credits, lists a slow flavor before `second`.
fn with_credits(second: &str) -> Vec<Value> {
    let groups = [
        resource_group(&["any"], &[("cpu", "64"), ("memory", "256Gi")]),
        resource_group(&["m5", second], &[("x.io/credits", "8"), (builders::GPU, "8")]),
    ];
    let families = ["m5", "c5", "c6i"].map(|name| flavor(name, json!({FAMILY: name})));
    let queues = [builders::cluster_queue("batch", &groups), builders::local_queue("batch", "batch")];
    [&families[..], &queues, &[flavor("any", json!({}))]].concat()
}

#[test]
fn no_setting_refuses_a_workload_or_outdates_its_affinity() {
    let facts = [
        configuration(""),
        configuration("resources: {excludeResourcePrefixes: [x.io/]}"),
        configuration("resources: {transformations: [{input: cpu, outputs: {x.io/credits: 1}}]}"),
        configuration(
            "resources: {transformations: [{input: x.io/slice, strategy: Replace, outputs: {x.io/credits: 9}}]}",
        ),
        configuration("integrations: {frameworks: [pod]}"),
        limit_range("default: {nvidia.com/gpu: 0}"),
        limit_range("default: {cpu: 100}"),
    ];
    let jobs = [job(), with_resources("{}"), with_resources("{requests: {cpu: 1, x.io/slice: 1}}")];
    let jobs = jobs.map(|job| annotated(job, builders::BASELINE, "c6i"));
    for second in ["c5", "c6i"] {
        let before = cluster_of(with_credits(second));
        for job in jobs.iter().flat_map(|job| [job.clone(), annotated(job.clone(), ALLOWED, second)]) {
            let stored = mutated(&job, None, &before);
            assert!(
                validated(&stored, None, &before).iter().all(|finding| finding.severity == Severity::Warn),
                "{job}"
            );
            for fact in &facts {
                let after = cluster_of(with_credits(second).into_iter().chain([fact.clone()]));
                // A replica that knows the fact may validate what one that does not has mutated, and the reverse.
                let anew = mutated(&job, None, &after);
                let found = [
                    validated(&stored, None, &after),
                    validated(&anew, None, &after),
                    validated(&anew, None, &before),
                    stored_findings(&read(&stored, &after), &after),
                ];
                let denial = found.iter().flatten().find(|finding| finding.severity == Severity::Deny);
                assert_eq!(denial, None, "{fact} and {job}");
            }
        }
    }
}

#[test]
fn a_group_is_judged_only_if_the_settings_lead_to_it() {
    let slice = annotated(with_resources("{requests: {cpu: 1, x.io/slice: 1}}"), builders::BASELINE, "c6i");
    let rules = |fields: &str| {
        let cluster = cluster_of(with_credits("c5").into_iter().chain([configuration(fields)]));
        let found = submit(kind_of(&slice), &slice.to_string(), "default", &cluster).unwrap().findings;
        Vec::from_iter(found.into_iter().map(|finding| finding.rule))
    };
    assert_eq!(rules("resources: {excludeResourcePrefixes: [x.io/]}"), [""; 0]);
    let replaced = "resources: {transformations: [{input: x.io/slice, strategy: Replace, outputs: {x.io/credits: 1}}]}";
    assert_eq!(rules(replaced), ["no-acceptable-flavor"]);
}

#[test]
fn messages() {
    let frameworks = |list| configuration(&format!("integrations: {{frameworks: [{list}]}}"));
    let selector = configuration("managedJobsNamespaceSelector: {matchLabels: {team: a}}");
    let labelled =
        |class| with(job(), &format!("{{metadata: {{labels: {{kueue.x-k8s.io/priority-class: {class}}}}}}}"));
    let classes = [class("WorkloadPriorityClass", "high", 100, false), class("PriorityClass", "routine", 10, false)];
    let deployment = with(job(), "{apiVersion: apps/v1, kind: Deployment}");
    let by_template =
        with(deployment.clone(), "{spec: {template: {metadata: {labels: {kueue.x-k8s.io/queue-name: batch}}}}}");
    let rack =
        with(job(), "{spec: {template: {metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}}}}");
    let unnamed = with(job(), "{metadata: {labels: null}}");
    let every_job = configuration("manageJobsWithoutQueueName: true");
    let cases = [
        ("the integration is off", job(), vec![frameworks("pod")], 1),
        ("only Jobs are on by default", as_pod(job()), vec![configuration("")], 1),
        ("a Deployment's integration brings that of Pods", as_pod(job()), vec![frameworks("deployment")], 0),
        ("a Deployment's label needs its integration", deployment, vec![frameworks("pod")], 1),
        ("its template's label does not", by_template, vec![frameworks("pod")], 0),
        ("the namespace is left out", job(), vec![selector.clone(), builders::namespace("default")], 1),
        ("the namespace's labels are unknown", job(), vec![selector], 0),
        ("a job needs a queue", unnamed.clone(), vec![every_job.clone()], 1),
        ("the default queue takes it", unnamed, vec![every_job, builders::local_queue("default", "batch")], 0),
        ("a class of the other kind", labelled("routine"), classes.to_vec(), 1),
        (
            "a class that only the pods need",
            with(labelled("high"), "{spec: {template: {spec: {priorityClassName: routin}}}}"),
            classes.to_vec(),
            1,
        ),
        ("no class is known", labelled("high"), vec![], 0),
        ("a LimitRange gives it requests", with_resources("{}"), vec![limit_range("default: {cpu: 1}")], 0),
        ("a LimitRange gives it none", with_resources("{}"), vec![limit_range("max: {}")], 1),
        ("a default limit is below its request", job(), vec![limit_range("default: {cpu: 500m}")], 1),
        ("a default outgrows the quota", with_resources("{}"), vec![limit_range("default: {cpu: 65}")], 1),
        (
            "all that it requests is excluded",
            job(),
            vec![configuration("resources: {excludeResourcePrefixes: [cpu]}")],
            1,
        ),
        ("no flavor has a topology", rack, vec![], 1),
    ];
    let mut text = String::new();
    for (title, object, others, count) in cases {
        let found = submit(kind_of(&object), &object.to_string(), "default", &by_family(&others)).unwrap().findings;
        assert!(found.len() == count && found.iter().all(|one| one.severity == Severity::Warn), "{title}: {found:#?}");
        for one in found {
            writeln!(text, "# {title}\n{}: {}\n  {}\n  Fix: {}\n", one.rule, one.field, one.message, one.help).unwrap();
        }
    }
    insta::assert_snapshot!(text);
}
