use serde_json::{Value, json};

use super::survey::Group;
use super::*;
use crate::activity::{KueueWorkload, Pod};
use crate::catalog::{Baseline, Catalog, Clouds};
use crate::dev::builders::{self, FAMILY, GPU, TYPE, annotated, flavor, in_namespace, node, queued};
use crate::dev::testing::cluster_of;
use crate::k8s::annotation::{CPU_BASELINE, CPU_FEATURES, GPU_BASELINE, GPU_MODELS, INSTANCE_FAMILIES};
use crate::snapshot::{Key, Kind};
use crate::workload::WorkloadKind;

/// The Job `j` with one Pod on the Node `n`, admitted to the flavor `f` of the ClusterQueue `q`. A test changes what it is
/// about. An object that is null is left out.
struct Case {
    node: Value,
    flavor: Value,
    queue: Value,
    local_queue: Value,
    namespace: Value,
    job: Value,
    workload: Value,
    pod: Value,
    more: Vec<Value>,
}

fn owner(api_version: &str, kind: &str, name: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true}])
}

impl Case {
    fn on(node_labels: Value) -> Self {
        let spec = builders::pod_spec(json!({"cpu": "2"}));
        let mut workload = builders::kueue(
            "Workload",
            "w",
            json!({"queueName": "main", "podSets": [{"name": "main", "template": {"spec": spec}}]}),
        );
        workload["metadata"]["ownerReferences"] = owner("batch/v1", "Job", "j");
        let assignments = json!([{"name": "main", "flavors": {"cpu": "f", GPU: "f"}}]);
        workload["status"] = json!({"admission": {"clusterQueue": "q", "podSetAssignments": assignments}});
        let mut pod = annotated(builders::object("v1", "Pod", "p", spec.clone()), "kueue.x-k8s.io/workload", "w");
        pod["metadata"]["labels"] = json!({"kueue.x-k8s.io/podset": "main"});
        pod["metadata"]["ownerReferences"] = owner("batch/v1", "Job", "j");
        pod["spec"]["nodeName"] = "n".into();
        Self {
            node: node("n", node_labels),
            flavor: flavor("f", json!({})),
            queue: builders::cluster_queue("q", &[builders::resource_group(&["f"], &[("cpu", "64"), (GPU, "8")])]),
            local_queue: in_namespace(builders::local_queue("main", "q"), "team"),
            namespace: builders::namespace("team"),
            job: queued(builders::job("j", spec), "main"),
            workload,
            pod,
            more: Vec::new(),
        }
    }

    fn under(key: &str, value: &str, node_labels: Value) -> Self {
        let case = Self::on(node_labels);
        Self { queue: annotated(case.queue, key, value), ..case }
    }

    /// The queue asks for c6i, and the Node is an m5.
    fn slow() -> Self {
        Self::under(CPU_BASELINE, "c6i", json!({FAMILY: "m5"}))
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn with_gpu(self) -> Self {
        self.with(|case| case.pod["spec"]["containers"][0]["resources"]["requests"][GPU] = "1".into())
    }

    fn survey(&self, instead: Option<&Baselines>) -> Survey {
        let all = [&self.node, &self.flavor, &self.queue, &self.local_queue, &self.namespace];
        let all = all.into_iter().chain([&self.job, &self.workload, &self.pod]).chain(&self.more);
        let (mut census, mut configuration) = (Census::default(), Vec::new());
        for object in all.filter(|object| !object.is_null()) {
            let json = object.to_string();
            match WorkloadKind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()) {
                Some(kind) if kind.name == "Pod" => census.add_pod(&Pod::parse(&json, "team").unwrap().unwrap()),
                Some(kind) if kind.name == "Workload" => {
                    census.add_workload(&KueueWorkload::parse(&json, "team").unwrap()).unwrap()
                }
                Some(kind) => census.add_job(kind, &JobMetadata::parse(&json).unwrap(), "team"),
                None => configuration.push(object.clone()),
            }
        }
        Survey::of(&census, &cluster_of(configuration), instead)
    }

    /// The Pod's queue, flavor, machine and standing.
    fn row_against(&self, instead: Option<&Baselines>) -> String {
        let row = |group: &Group| {
            assert_eq!(group.shortfall.is_some(), group.standing == Standing::Below);
            let [flavor, machine] = [&group.flavor, &group.machine].map(|name| name.as_deref().unwrap_or("-"));
            format!("{} {flavor} {machine} {}", group.queue, group.standing.name())
        };
        self.survey(instead).groups.iter().map(row).collect()
    }

    fn row(&self) -> String {
        self.row_against(None)
    }
}

fn annotate(object: &mut Value, key: &str, value: &str) {
    object["metadata"]["annotations"][key] = value.into();
}

fn discovered(model: &str, flags: &[&str]) -> Value {
    let label = |name: &str| format!("feature.node.kubernetes.io/cpu-{name}");
    let ids = [("model.vendor_id", "Intel"), ("model.family", "6"), ("model.id", model)];
    let flags = flags.iter().map(|flag| (label(&format!("cpuid.{flag}")), "true"));
    ids.into_iter().map(|(name, value)| (label(name), value)).chain(flags).collect()
}

#[test]
fn a_node_is_judged_by_whatever_tells_its_cpu() {
    let n2 = json!({"cloud.google.com/machine-family": "n2"});
    let mut newer_n2 = n2.clone();
    newer_n2["cloud.google.com/requested-min-cpu-platform"] = "Intel_Ice_Lake".into();
    for (baseline, labels, expected) in [
        ("c6i", json!({FAMILY: "m5"}), "m5 below"),
        ("c6i", json!({TYPE: "c7i.large"}), "c7i meets"),
        ("c6i", json!({FAMILY: "c99z"}), "c99z unknown"),
        ("c6i", json!({}), "- unknown"),
        ("icelake", discovered("106", &[]), "icelake meets"),
        ("icelake", discovered("79", &[]), "broadwell below"),
        ("icelake", n2, "n2 below"),
        ("icelake", newer_n2, "n2 meets"),
    ] {
        assert_eq!(Case::under(CPU_BASELINE, baseline, labels).row(), format!("q f {expected}"));
    }
    assert_eq!(Case::on(json!({FAMILY: "m5"})).row(), "q f m5 no-baseline");

    let rack = builders::machine_family("rack", json!({"like": "c7a", "nodeSelector": {"rack": "new"}}));
    let selected = Case::under(CPU_BASELINE, "c6i", json!({FAMILY: "m5", "rack": "new"}));
    assert_eq!(selected.with(|case| case.more.push(rack)).row(), "q f rack meets");
}

#[test]
fn a_discovered_node_has_only_the_features_that_it_shows() {
    let row = |labels| Case::under(CPU_FEATURES, "avx512f", labels).row();
    assert_eq!(row(discovered("106", &["AVX", "AVX2", "AVX512F"])), "q f icelake meets");
    assert_eq!(row(discovered("106", &["AVX", "AVX2"])), "q f icelake below");
    assert_eq!(row(json!({FAMILY: "c6a"})), "q f c6a below");
}

#[test]
fn a_baseline_counts_wherever_it_is_set() {
    let holders: [fn(&mut Case) -> &mut Value; 6] = [
        |case| &mut case.queue,
        |case| &mut case.local_queue,
        |case| &mut case.namespace,
        |case| &mut case.job,
        |case| &mut case.workload,
        |case| &mut case.pod,
    ];
    for holder in holders {
        let case = Case::on(json!({FAMILY: "m5"})).with(|case| annotate(holder(case), CPU_BASELINE, "c6i"));
        assert_eq!(case.row(), "q f m5 below");
    }
    for mode in ["Enforce", "Audit"] {
        let policy = builders::flavor_policy("floor", json!({"mode": mode, "cpuBaseline": {"anyOf": ["c6i"]}}));
        assert_eq!(Case::on(json!({FAMILY: "m5"})).with(|case| case.more.push(policy)).row(), "q f m5 below", "{mode}");
    }
    assert_eq!(Case::slow().with(|case| case.local_queue = Value::Null).row(), "q f m5 below");
}

#[test]
fn a_baseline_that_cannot_be_read_is_named_and_judges_nothing() {
    let case = Case::under(CPU_BASELINE, "fast", json!({FAMILY: "m5"}));
    assert_eq!(case.row(), "q f m5 no-baseline");
    assert_eq!(Vec::from_iter(case.survey(None).unreadable.iter().map(ToString::to_string)), ["ClusterQueue q"]);
}

#[test]
fn an_accelerator_frees_its_whole_workload_of_the_admins_cpu_baseline_but_not_of_its_own() {
    assert_eq!(Case::slow().with_gpu().row(), "q f m5 no-baseline");
    assert_eq!(Case::slow().with_gpu().with(|case| annotate(&mut case.job, CPU_BASELINE, "c6i")).row(), "q f m5 below");
    let claim = |case: &mut Case| case.pod["spec"]["resourceClaims"] = json!([{"name": "gpu"}]);
    assert_eq!(Case::slow().with(claim).row(), "q f m5 no-baseline");

    let beside_gpu_workers = Case::slow().with(|case| {
        let workers = json!({"name": "workers", "template": {"spec": builders::pod_spec(json!({GPU: "1"}))}});
        case.workload["spec"]["podSets"].as_array_mut().unwrap().push(workers);
        let assignments = case.workload["status"]["admission"]["podSetAssignments"].as_array_mut().unwrap();
        assignments.push(json!({"name": "workers", "flavors": {GPU: "f"}}));
    });
    assert_eq!(beside_gpu_workers.row(), "q f m5 no-baseline");
    let in_pod_group = |case: &mut Case| case.workload["metadata"]["ownerReferences"] = owner("v1", "Pod", "worker");
    assert_eq!(beside_gpu_workers.with(in_pod_group).row(), "q f m5 below", "each member is guarded by itself");
}

#[test]
fn a_gpu_baseline_binds_the_pods_that_request_gpus() {
    let on = |labels| Case::under(GPU_BASELINE, "a100-40gb", labels);
    assert_eq!(on(json!({TYPE: "p5.48xlarge"})).with_gpu().row(), "q f p5 meets");
    assert_eq!(on(json!({TYPE: "g4dn.xlarge"})).with_gpu().row(), "q f g4dn below");
    assert_eq!(on(json!({TYPE: "g4dn.xlarge"})).row(), "q f g4dn no-baseline");
    assert_eq!(on(json!({})).with_gpu().row(), "q f - unknown");
    let declared = on(json!({})).with_gpu().with(|case| annotate(&mut case.flavor, GPU_MODELS, "h100"));
    assert_eq!(declared.row(), "q f - meets");
    let too_slow = |case: &mut Case| annotate(&mut case.job, CPU_BASELINE, "c7a");
    assert_eq!(on(json!({TYPE: "p4d.24xlarge"})).with_gpu().with(too_slow).row(), "q f p4d below");
}

#[test]
fn the_flavor_speaks_only_where_the_node_does_not() {
    let declaring = |families, labels| {
        Case::under(CPU_BASELINE, "c6i", labels).with(|case| annotate(&mut case.flavor, INSTANCE_FAMILIES, families))
    };
    assert_eq!(declaring("c7i", json!({})).row(), "q f c7i meets");
    assert_eq!(declaring("m5,m5a", json!({})).row(), "q f - below");
    assert_eq!(declaring("m5,c7i", json!({})).row(), "q f - unknown");
    assert_eq!(declaring("c7i", json!({FAMILY: "m5"})).row(), "q f m5 below");

    let without_node = Case::slow().with(|case| {
        case.node = Value::Null;
        case.more.push(node("another", json!({FAMILY: "c7i"})));
    });
    assert_eq!((without_node.row().as_str(), without_node.survey(None).without_node), ("q f - unknown", 1));
    assert_eq!(without_node.with(|case| case.flavor = flavor("f", json!({FAMILY: "m5"}))).row(), "q f m5 below");
}

#[test]
fn a_pod_that_does_not_name_its_workload_is_followed_through_its_controllers() {
    let unnamed = || Case::slow().with(|case| case.pod["metadata"]["annotations"] = Value::Null);
    let in_job_set = unnamed().with(|case| {
        let job_set = builders::object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", json!({}));
        case.more.push(annotated(job_set, CPU_BASELINE, "c7a"));
        case.node = node("n", json!({FAMILY: "c6i"}));
        for child in [&mut case.job, &mut case.workload] {
            child["metadata"]["ownerReferences"] = owner("jobset.x-k8s.io/v1alpha2", "JobSet", "set");
        }
    });
    let by_itself = unnamed().with(|case| {
        case.pod["metadata"]["ownerReferences"] = owner("apps/v1", "ReplicaSet", "web");
        case.workload["metadata"]["ownerReferences"] = owner("v1", "Pod", "p");
    });
    for (case, expected) in [(unnamed(), "q f m5 below"), (in_job_set, "q f c6i below"), (by_itself, "q f m5 below")] {
        assert_eq!((case.row().as_str(), case.survey(None).without_workload), (expected, 0));
    }
}

#[test]
fn without_its_workload_a_pod_has_the_queue_that_it_or_its_job_names() {
    let labelled = |label: &str, name: &str| {
        Case::slow().with(|case| {
            (case.workload, case.job) = (Value::Null, Value::Null);
            case.pod["metadata"]["labels"][format!("kueue.x-k8s.io/{label}")] = name.into();
        })
    };
    for (label, name) in [("cluster-queue-name", "q"), ("local-queue-name", "main"), ("queue-name", "main")] {
        assert_eq!(labelled(label, name).row(), "q f m5 below", "{label}");
    }
    assert_eq!(Case::slow().with(|case| case.workload = Value::Null).row(), "q f m5 below");
    let lost = labelled("queue-name", "gone").survey(None);
    assert_eq!((lost.groups.len(), lost.without_queue), (0, 1));
}

#[test]
fn only_a_bound_unfinished_pod_of_a_queued_workload_counts() {
    let edits: [fn(&mut Case); 4] = [
        |case| case.pod["spec"]["nodeName"] = Value::Null,
        |case| case.pod["status"] = json!({"phase": "Succeeded"}),
        |case| case.pod["status"] = json!({"phase": "Failed"}),
        |case| {
            case.workload = Value::Null;
            (case.job["metadata"]["labels"], case.pod["metadata"]["labels"]) = (Value::Null, Value::Null);
        },
    ];
    for edit in edits {
        let survey = Case::slow().with(edit).survey(None);
        assert_eq!((survey.groups.len(), survey.without_queue), (0, 0));
    }
}

#[test]
fn a_given_baseline_replaces_all_others_and_leaves_accelerator_jobs_alone() {
    let given = |name| {
        let (catalog, mut baselines) = (Catalog::builtin(), Baselines::default());
        let source = Key::new(Kind::ClusterQueue, None, "q").reference();
        baselines.cpu.add(Baseline::parse(name, None, &catalog, Clouds::default()), source, &catalog);
        baselines
    };
    let strict = Case::slow().with(|case| {
        [&mut case.job, &mut case.pod].into_iter().for_each(|own| annotate(own, CPU_BASELINE, "c7a"));
    });
    assert_eq!(strict.row_against(Some(&given("m5"))), "q f m5 meets");
    assert_eq!(Case::on(json!({FAMILY: "m5"})).row_against(Some(&given("c6i"))), "q f m5 below");
    assert_eq!(strict.with_gpu().row_against(Some(&given("c6i"))), "q f m5 no-baseline");
}
