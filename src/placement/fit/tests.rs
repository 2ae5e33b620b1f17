//! Which flavors have a fitting node, and what the affinity and the findings make of that.

use serde_json::{Value, json};

use crate::dev::builders::{self, annotated, cluster_queue, flavor, local_queue, resource_group};
use crate::dev::testing;
use crate::finding::Severity;
use crate::placement::tests::model::{ModelLabels, kueue_picks};
use crate::placement::{Arrival, Guard, Outcome, Placement, read_workload};
use crate::workload::WorkloadKind;

const BASELINE: &str = "flavorguard.dev/cpu-baseline";
const ALLOWED: &str = "flavorguard.dev/allowed-flavors";
const FAMILIES: &str = "flavorguard.dev/instance-families";
const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const TYPE: &str = "node.kubernetes.io/instance-type";
const HOST: &str = "kubernetes.io/hostname";
const GPU: &str = "nvidia.com/gpu";

/// What becomes of a Job.
struct Answer {
    is_changed: bool,
    /// The flavors that the Job's stored affinity makes Kueue skip, by the separate model of Kueue.
    excluded: Vec<String>,
    eligible: Vec<String>,
    /// Each finding, as `rule: message`, with `deny` before a denial.
    findings: Vec<String>,
    help: String,
}

impl Answer {
    fn of(objects: &[Value], job: &Value) -> Self {
        let cluster = testing::cluster_of(objects.to_vec());
        let stored = testing::mutated(job, None, &cluster);
        assert_eq!(testing::mutated(&stored, None, &cluster), stored);
        let is_excluded = |flavor: &Value| {
            let labels: ModelLabels = serde_json::from_value(flavor["spec"]["nodeLabels"].clone()).unwrap();
            !kueue_picks(&stored["spec"]["template"]["spec"], &labels, &Vec::from_iter(labels.keys()))
        };
        let flavors = objects.iter().filter(|object| object["kind"] == "ResourceFlavor");
        let mut excluded: Vec<String> = Vec::new();
        for flavor in flavors {
            // A later flavor replaces an earlier one of the same name.
            let name = flavor["metadata"]["name"].as_str().unwrap();
            excluded.retain(|earlier| earlier != name);
            excluded.extend(is_excluded(flavor).then(|| name.to_owned()));
        }

        let kind = WorkloadKind::of("batch/v1", "Job").unwrap();
        let workload = read_workload(kind, &stored.to_string(), "default", &cluster).unwrap();
        let placement = Placement::decide(Guard::of(&workload, Arrival::Manifest, &cluster), &cluster);
        let outcomes = placement.outcomes(&cluster);
        let eligible = outcomes[0].flavors().filter(|flavor| flavor.outcome == Outcome::Eligible);

        let findings = testing::validated(&stored, None, &cluster);
        let line = |finding: &crate::finding::Finding| {
            let prefix = if finding.severity == Severity::Deny { "deny " } else { "" };
            format!("{prefix}{}: {}", finding.rule, finding.message)
        };
        Self {
            is_changed: stored != *job,
            excluded,
            eligible: eligible.map(|flavor| flavor.candidate.name().to_string()).collect(),
            findings: findings.iter().map(line).collect(),
            help: findings.iter().map(|finding| finding.help.to_string()).collect(),
        }
    }

    #[track_caller]
    fn assert(&self, excluded: &[&str], eligible: &[&str], findings: &[&str]) {
        assert_eq!(self.excluded, excluded, "{:#?}", self.findings);
        assert_eq!(self.eligible, eligible, "{:#?}", self.findings);
        assert_eq!(self.findings.len(), findings.len(), "{:#?}", self.findings);
        for (finding, part) in std::iter::zip(&self.findings, findings) {
            assert!(finding.contains(part) && finding.starts_with("deny") == part.starts_with("deny"), "{finding}");
        }
    }
}

fn with(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}

/// A Node of the pool with this name, with 16 cpu.
fn node(pool: &str, instance_type: &str) -> Value {
    let name = format!("{pool}-{instance_type}");
    let node = builders::node(&name, json!({"pool": pool, TYPE: instance_type, HOST: name}));
    with(node, json!({"status": {"allocatable": {"cpu": 16, "memory": "30Gi"}}}))
}

fn fast(pool: &str) -> Value {
    node(pool, "c6i.4xlarge")
}

fn sized(node: Value, allocatable: Value) -> Value {
    with(node, json!({"status": {"allocatable": allocatable}}))
}

fn labelled(node: Value, labels: Value) -> Value {
    with(node, json!({"metadata": {"labels": labels}}))
}

fn tainted(node: Value, key: &str) -> Value {
    with(node, json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))
}

fn pool_flavor(name: &str) -> Value {
    flavor(name, json!({"pool": name}))
}

fn queues(groups: &[Value]) -> Vec<Value> {
    vec![cluster_queue("batch", groups), local_queue("batch", "batch")]
}

fn cpu_group(flavors: &[&str]) -> Value {
    resource_group(flavors, &[("cpu", "64"), ("memory", "256Gi")])
}

/// A queue over the flavors `a` and `b`, and a Node of `b` that fits every pod here. `more` may replace any of them.
fn cluster(more: &[Value]) -> Vec<Value> {
    let roomy = labelled(sized(fast("b"), json!({"cpu": 64, "memory": "128Gi"})), json!({"disk": "ssd"}));
    [&queues(&[cpu_group(&["a", "b"])]), &[pool_flavor("a"), pool_flavor("b"), roomy][..], more].concat()
}

/// A Job of 4 cpu with no baseline, whose pod spec also has what `pod` has.
fn plain(pod: Value) -> Value {
    builders::queued(builders::job("render", with(builders::pod_spec(json!({"cpu": 4})), pod)), "batch")
}

fn guarded(pod: Value) -> Value {
    annotated(plain(pod), BASELINE, "c6i")
}

fn requesting(requests: Value) -> Value {
    builders::pod_spec(requests)
}

fn required(term: Value) -> Value {
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}})
}

#[test]
fn a_flavor_with_no_fitting_node_is_skipped_by_a_guarded_job_and_named_to_any_other() {
    let small = || sized(node("a", "c6i.large"), json!({"cpu": "1930m"}));
    let cases = [
        (vec![small()], json!({}), "one pod needs 4 cpu, and its largest Node has at most 1930m"),
        (vec![tainted(fast("a"), "db")], json!({}), "each of its Nodes has the taint db:NoSchedule"),
        (vec![fast("a")], json!({"nodeSelector": {"disk": "ssd"}}), "matches none of its Nodes"),
        (
            vec![fast("a")],
            required(json!({"matchExpressions": [{"key": "disk", "operator": "Exists"}]})),
            "matches none",
        ),
        (
            vec![fast("a")],
            required(json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b-c6i.4xlarge"]}]})),
            "matches none",
        ),
        // The Node's class has its memory rounded up to 1Gi.
        (vec![sized(fast("a"), json!({"memory": "1000Mi"}))], requesting(json!({"memory": "1Gi"})), "at most 1000Mi"),
        (
            vec![small(), tainted(fast("a"), "db")],
            json!({}),
            "has the taint db:NoSchedule or has less than the 4 cpu that one pod needs",
        ),
        (
            vec![small(), sized(fast("a"), json!({"memory": "1Gi"}))],
            requesting(json!({"cpu": 4, "memory": "8Gi"})),
            "has too little cpu or memory",
        ),
    ];
    for (nodes, pod, why) in cases {
        let objects = cluster(&nodes);
        Answer::of(&objects, &guarded(pod.clone())).assert(&["a"], &["b"], &[]);
        Answer::of(&objects, &annotated(plain(pod.clone()), ALLOWED, "a,b")).assert(&["a"], &["b"], &[]);
        let unguarded = Answer::of(&objects, &plain(pod));
        unguarded.assert(&[], &["b"], &[why]);
        assert!(!unguarded.is_changed && unguarded.help.starts_with("leave `a` out with"));
    }
}

#[test]
fn a_flavor_that_is_mixed_only_through_a_node_that_the_pod_cannot_use_is_skipped() {
    let objects = cluster(&[node("a", "m5.4xlarge"), tainted(fast("a"), "db")]);
    Answer::of(&objects, &guarded(json!({}))).assert(&["a"], &["b"], &[]);
    let tolerant = guarded(json!({"tolerations": [{"key": "db", "operator": "Exists"}]}));
    Answer::of(&objects, &tolerant).assert(&[], &["a", "b"], &[]);
}

#[test]
fn with_nothing_eligible_the_flavors_are_left_to_kueue_and_the_job_is_warned() {
    let nowhere = guarded(json!({"nodeSelector": {"disk": "tape"}}));
    let warnings =
        ["pod-fits-no-node: Kueue may give its pods the flavor `a`", "the flavor `b`, where they would hold"];
    Answer::of(&cluster(&[fast("a")]), &nowhere).assert(&[], &[], &warnings);

    // A flavor whose quota can never hold the pods is not eligible either.
    let mut objects = cluster(&[tainted(fast("a"), "db")]);
    objects[0]["spec"]["resourceGroups"][0]["flavors"][1]["resources"][0]["nominalQuota"] = "1".into();
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &[], &["the flavor `a`"]);
}

#[test]
fn what_comes_and_goes_or_is_tolerated_for_the_pod_is_no_evidence() {
    let mut pool = builders::node_pool("other", "karpenter.k8s.aws", json!([]));
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([{"key": "warming", "effect": "NoSchedule"}]);
    let tolerating = with(pool_flavor("a"), json!({"spec": {"tolerations": [{"key": "db", "operator": "Exists"}]}}));
    let cases = [
        vec![with(tainted(fast("a"), "node.kubernetes.io/unschedulable"), json!({"spec": {"unschedulable": true}}))],
        vec![tainted(fast("a"), "node.kubernetes.io/not-ready")],
        vec![tainted(fast("a"), "warming"), pool],
        vec![tainted(fast("a"), "db"), tolerating],
        // A flavor with no Nodes at all may be a pool that is scaled to zero.
        vec![],
    ];
    for more in cases {
        Answer::of(&cluster(&more), &guarded(json!({}))).assert(&[], &["a", "b"], &[]);
    }
}

#[test]
fn a_device_is_missing_from_a_node_only_if_another_node_lists_it() {
    const FPGA: &str = "example.com/fpga";
    let queue = cluster_queue("batch", &[resource_group(&["a", "b"], &[("cpu", "64"), (FPGA, "4")])]);
    let job = guarded(requesting(json!({"cpu": 1, FPGA: 1})));
    Answer::of(&cluster(&[queue.clone(), fast("a")]), &job).assert(&[], &["a", "b"], &[]);

    // A pod tolerates the taint that is named after a resource which it requests.
    let with_fpga = tainted(sized(fast("b"), json!({FPGA: 1})), FPGA);
    Answer::of(&cluster(&[queue, fast("a"), with_fpga]), &job).assert(&["a"], &["b"], &[]);
}

#[test]
fn a_node_pool_counts_with_the_sizes_taints_and_labels_that_it_can_launch() {
    let pool = |change: Value| {
        let pool = builders::node_pool("a", "karpenter.k8s.aws", json!([]));
        let pool = with(pool, json!({"spec": {"template": {"metadata": {"labels": {"pool": "a"}}}}}));
        with(pool, json!({"spec": {"template": {"spec": change}}}))
    };
    let requiring = |key, operator, value: &str| {
        pool(json!({"requirements": [{"key": key, "operator": operator, "values": [value]}]}))
    };
    let on_ssd = json!({"nodeSelector": {"disk": "ssd"}});
    let cases = [
        (pool(json!({})), json!({}), true),
        (requiring("karpenter.k8s.aws/instance-cpu", "Lt", "4"), json!({}), false),
        (pool(json!({"taints": [{"key": "db", "effect": "NoSchedule"}]})), json!({}), false),
        (pool(json!({})), on_ssd.clone(), false),
        (requiring("disk", "In", "hdd"), on_ssd.clone(), false),
        (requiring("disk", "In", "ssd"), on_ssd, true),
    ];
    for (pool, pod, fits) in cases {
        let objects = cluster(&[sized(node("a", "c6i.large"), json!({"cpu": 2})), pool.clone()]);
        assert_eq!(Answer::of(&objects, &guarded(pod)).excluded.is_empty(), fits, "{pool}");
    }
}

#[test]
fn declared_families_count_with_all_their_sizes_and_the_taints_of_their_nodes() {
    let small = || sized(node("a", "c6i.large"), json!({"cpu": 2}));
    let untyped = with(small(), json!({"metadata": {"labels": {TYPE: null}}}));
    let cases = [
        ("c6i", small(), true),
        ("c6i.large", small(), false),
        ("c6i", tainted(small(), "db"), false),
        ("c6i,c7i", tainted(small(), "db"), true),
        ("c6i", untyped, false),
    ];
    for (families, node, fits) in cases {
        let objects = cluster(&[annotated(pool_flavor("a"), FAMILIES, families), node.clone()]);
        assert_eq!(Answer::of(&objects, &guarded(json!({}))).excluded.is_empty(), fits, "{families} on {node}");
    }
}

#[test]
fn a_flavor_whose_only_nodes_an_exclusion_takes_away_is_skipped_or_named() {
    let spot = [flavor("spot", json!({"capacity": "spot"})), labelled(fast("a"), json!({"capacity": "spot"}))];
    let objects = cluster(&[&queues(&[cpu_group(&["a", "spot", "b"])]), &spot[..]].concat());
    Answer::of(&objects, &annotated(plain(json!({})), ALLOWED, "spot,b")).assert(&["a", "spot"], &["b"], &[]);
    let why = "each of its Nodes has pool=a, which is shut out so that Kueue skips another flavor";
    Answer::of(&objects, &annotated(plain(json!({})), ALLOWED, "spot")).assert(&["a", "b"], &[], &[why]);
}

#[test]
fn a_flavor_that_no_affinity_can_exclude_is_named() {
    let overlapping = flavor("b", json!({"pool": "a", "tier": "db"}));
    let tolerating = with(overlapping, json!({"spec": {"tolerations": [{"key": "db", "operator": "Exists"}]}}));
    let node = labelled(tainted(fast("a"), "db"), json!({"tier": "db"}));
    let objects = [queues(&[cpu_group(&["a", "b"])]), vec![pool_flavor("a"), tolerating, node]].concat();
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &["b"], &["Kueue may give its pods the flavor `a`"]);
}

#[test]
fn flavors_of_two_groups_are_tried_on_the_same_node() {
    let gpu_node = |pool, model| labelled(sized(node(pool, "g5.4xlarge"), json!({GPU: 1})), json!({"gpu": model}));
    let groups = queues(&[cpu_group(&["a", "b"]), resource_group(&["t4", "a10"], &[(GPU, "4")])]);
    let flavors =
        [pool_flavor("a"), pool_flavor("b"), flavor("t4", json!({"gpu": "t4"})), flavor("a10", json!({"gpu": "a10"}))];
    let objects = |nodes: &[Value]| [&groups, &flavors[..], nodes].concat();
    let pod = requesting(json!({"cpu": 1, GPU: 1}));
    let job = annotated(plain(pod.clone()), ALLOWED, "a,b");

    let both_on_b = objects(&[fast("a"), gpu_node("b", "t4"), labelled(gpu_node("b2", "a10"), json!({"pool": "b"}))]);
    Answer::of(&both_on_b, &job).assert(&["a"], &["b", "t4", "a10"], &[]);

    // Kueue chooses in each group apart, so only one of the two good pairs can be left to it.
    let crossed = objects(&[gpu_node("a", "a10"), gpu_node("b", "t4")]);
    Answer::of(&crossed, &job).assert(&["b", "t4"], &["a", "a10"], &[]);
    Answer::of(&crossed, &plain(pod)).assert(&[], &["a", "a10"], &["`b` with `a10`", "`t4` with `a`"]);

    // The GPU flavors have no Nodes yet, so the CPU Nodes say nothing of where they will come up.
    Answer::of(&objects(&[fast("a"), fast("b")]), &job).assert(&[], &["a", "b", "t4", "a10"], &[]);
}

#[test]
fn a_pod_that_gets_no_flavor_is_tried_on_every_node() {
    let objects = cluster(&[]);
    Answer::of(&objects, &guarded(requesting(json!({})))).assert(&[], &[], &["unqueued-workload"]);
    let on_arm = annotated(plain(requesting(json!({}))), BASELINE, "c7g");
    assert!(Answer::of(&objects, &on_arm).findings.concat().contains("each of the cluster's Nodes fails the baseline"));
}

#[test]
fn a_multikueue_managers_own_nodes_are_no_evidence() {
    let check = builders::kueue("AdmissionCheck", "mk", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    let mut objects = cluster(&[tainted(fast("a"), "db"), check]);
    objects[0]["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": [{"name": "mk"}]});
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &["a", "b"], &[]);
}

/// The flavor with a Topology of the same name, which has these levels.
fn with_topology(name: &str, levels: &[&str]) -> Vec<Value> {
    let levels: Value = levels.iter().map(|level| json!({"nodeLabel": level})).collect();
    let topology = builders::kueue("Topology", name, json!({"levels": levels}));
    vec![with(pool_flavor(name), json!({"spec": {"topologyName": name}})), topology]
}

fn asking(job: Value, annotations: &[(&str, &str)]) -> Value {
    let annotations = annotations.iter().map(|(key, value)| (format!("kueue.x-k8s.io/podset-{key}"), *value));
    with(job, json!({"spec": {"template": {"metadata": {"annotations": Value::from_iter(annotations)}}}}))
}

#[test]
fn topology_flavors_and_requests_are_matched_in_every_direction() {
    let racked = labelled(fast("a"), json!({"rack": "1"}));
    let one = cluster(&[with_topology("a", &["rack", HOST]), vec![racked]].concat());
    let both = [one.clone(), with_topology("b", &[HOST])].concat();
    let slices = r#"[{"topology": "rack", "size": 1}]"#;
    let cases: [(&[(&str, &str)], &[&str], &[&str]); 7] = [
        (&[], &["b"], &["a", "b"]),
        (&[("unconstrained-topology", "true")], &["a"], &["a", "b"]),
        (&[("required-topology", HOST)], &["a"], &["a", "b"]),
        (&[("required-topology", "rack")], &["a"], &["a"]),
        (&[("preferred-topology", "rack")], &["a"], &["a"]),
        (&[("slice-required-topology", "rack"), ("slice-size", "1")], &["a"], &["a"]),
        (&[("slice-required-topology-constraints", slices)], &["a"], &["a"]),
    ];
    for (annotations, with_one, with_both) in cases {
        let job = asking(guarded(json!({})), annotations);
        Answer::of(&one, &job).assert(&[], with_one, &[]);
        Answer::of(&both, &job).assert(&[], with_both, &[]);
    }
    let by_block = asking(guarded(json!({})), &[("required-topology", "block")]);
    Answer::of(&one, &by_block).assert(&[], &[], &["`a` has no topology level block; `b` has no topology"]);
    Answer::of(&both, &plain(requesting(json!({})))).assert(&[], &[], &["request nothing by which Kueue could"]);
    let counts_pods = [both, queues(&[resource_group(&["a", "b"], &[("pods", "8")])])].concat();
    Answer::of(&counts_pods, &plain(requesting(json!({})))).assert(&[], &["a", "b"], &["request nothing by which"]);
}

#[test]
fn kueue_itself_skips_a_topology_flavor_whose_nodes_cannot_hold_all_the_pods() {
    let second = labelled(fast("a2"), json!({"pool": "a"}));
    let objects = cluster(&[with_topology("a", &[HOST]), vec![fast("a"), second]].concat());
    let job = |count: u32, key| with(asking(plain(json!({})), &[(key, HOST)]), json!({"spec": {"parallelism": count}}));
    Answer::of(&objects, &job(8, "preferred-topology")).assert(&[], &["a"], &[]);
    Answer::of(&objects, &job(9, "preferred-topology")).assert(&[], &[], &["room for 8 of the 9 pods"]);
    let too_wide = job(5, "required-topology");
    Answer::of(&objects, &too_wide).assert(&[], &[], &["room for 4 of the 5 pods within one kubernetes.io/hostname"]);
    Answer::of(&[objects, with_topology("b", &[HOST])].concat(), &too_wide).assert(&[], &["b"], &[]);
}

#[test]
fn a_topology_that_stops_short_of_nodes_is_a_last_resort_if_one_of_its_domains_does_not_fit() {
    let in_rack = |node, rack| labelled(node, json!({"rack": rack}));
    let racks = |slow_rack| vec![in_rack(fast("a"), "1"), in_rack(node("a", "m5.4xlarge"), slow_rack)];
    let objects = |levels, slow_rack| {
        cluster(&[with_topology("a", levels), with_topology("b", &[HOST]), racks(slow_rack)].concat())
    };
    let job = guarded(json!({}));
    Answer::of(&objects(&["rack"], "2"), &job).assert(&["a"], &["b"], &[]);
    Answer::of(&objects(&["rack"], "1"), &job).assert(&[], &["a", "b"], &[]);
    Answer::of(&objects(&["rack", HOST], "2"), &job).assert(&[], &["a", "b"], &[]);

    // A flavor that cannot run the pods at all is still skipped in its favour.
    let useless = [with_topology("b", &["rack"]), vec![in_rack(tainted(fast("b"), "db"), "3")]].concat();
    let last_resort = Answer::of(&[objects(&["rack"], "2"), useless].concat(), &job);
    assert_eq!(last_resort.excluded, ["b"]);
    assert!(
        matches!(&last_resort.findings[..], [one] if one.contains("`a`") && one.contains("no Node with rack=2 fits"))
    );
    assert!(last_resort.help.contains("last level is kubernetes.io/hostname"));

    // Kueue does not pick a rack that has too little room for the pods that must share one.
    let more_room = vec![in_rack(node("a", "c6i.8xlarge"), "1")];
    let together = with(asking(job, &[("required-topology", "rack")]), json!({"spec": {"parallelism": 5}}));
    Answer::of(&[objects(&["rack"], "2"), more_room].concat(), &together).assert(&[], &["a"], &[]);
}

#[test]
fn no_node_is_given_up_to_exclude_a_flavor_that_topology_closes() {
    let spot = [flavor("b", json!({"capacity": "spot"})), labelled(fast("a"), json!({"capacity": "spot"}))];
    let objects = cluster(&[&with_topology("a", &[HOST]), &spot[..]].concat());
    let job = asking(annotated(plain(json!({})), ALLOWED, "a"), &[("unconstrained-topology", "true")]);
    Answer::of(&objects, &job).assert(&[], &["a"], &[]);
}

#[test]
fn allowed_flavors_binds_a_group_of_accelerators_only_for_pods_that_may_use_it() {
    let cards = [flavor("t4", json!({"card": "t4"})), flavor("a10", json!({"card": "a10"}))];
    let objects = |resource| {
        let groups = queues(&[cpu_group(&["a"]), resource_group(&["t4", "a10"], &[(resource, "4")])]);
        [&groups, &cards[..], &[pool_flavor("a"), labelled(fast("a"), json!({"card": "a10"}))]].concat()
    };
    let job = annotated(plain(json!({})), ALLOWED, "a,t4");
    Answer::of(&objects(GPU), &job).assert(&[], &["a"], &[]);
    Answer::of(&objects("example.com/credits"), &job).assert(&["a10"], &[], &["card=a10, which is shut out"]);
}

#[test]
fn a_request_of_zero_that_kueue_may_transform_is_named() {
    let objects = |resource, labels| {
        let groups = queues(&[cpu_group(&["b"]), resource_group(&["device"], &[(resource, "4")])]);
        cluster(&[groups, vec![flavor("device", labels)]].concat())
    };
    let job = guarded(requesting(json!({"cpu": 1, "example.com/fpga": 0})));
    let told = Answer::of(&objects("example.com/credits", json!({"device": "yes"})), &job);
    told.assert(&[], &["b"], &["request 0 example.com/fpga"]);
    assert_eq!(told.help, "remove `example.com/fpga: 0`");
    Answer::of(&objects("example.com/credits", json!({})), &job).assert(&[], &["b"], &[]);
    Answer::of(&objects(GPU, json!({"device": "yes"})), &job).assert(&[], &["b"], &[]);
}

#[test]
fn of_two_pairs_of_flavors_the_one_with_quota_for_every_pod_is_kept() {
    let mut devices = resource_group(&["few", "many"], &[("example.com/claimed", "8")]);
    devices["flavors"][0]["resources"][0]["nominalQuota"] = "1".into();
    let flavors = ["few", "many"].map(|name| flavor(name, json!({"device": name})));
    let nodes = [("a", "few"), ("b", "many")].map(|(pool, device)| labelled(fast(pool), json!({"device": device})));
    let objects = cluster(&[&queues(&[cpu_group(&["a", "b"]), devices]), &flavors[..], &nodes].concat());
    let job = guarded(json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": "one"}]}));
    Answer::of(&objects, &job).assert(&["b", "many"], &["a", "few"], &[]);
    Answer::of(&objects, &with(job, json!({"spec": {"parallelism": 3}}))).assert(&["a", "few"], &["b", "many"], &[]);
}

#[test]
fn a_workload_asks_for_a_topology_in_its_own_field() {
    let cluster = testing::cluster_of(cluster(&[]));
    let findings = |pod_set: Value| {
        let pod_set = with(json!({"name": "main", "template": {"spec": requesting(json!({"cpu": 1}))}}), pod_set);
        let workload = builders::kueue("Workload", "w", json!({"queueName": "batch", "podSets": [pod_set]}));
        testing::validated(&builders::in_namespace(workload, "default"), None, &cluster).len()
    };
    assert_eq!(findings(json!({"topologyRequest": {"required": HOST}})), 1);
    assert_eq!(findings(json!({"topologyRequest": {"podIndexLabel": "index"}})), 0);
}

#[test]
fn a_group_that_may_be_reached_through_a_transformation_is_steered_and_never_refused() {
    const FPGA: &str = "example.com/fpga";
    let groups = queues(&[cpu_group(&["any"]), resource_group(&["a", "b"], &[("example.com/credits", "4")])]);
    let flavors = [flavor("any", json!({})), pool_flavor("a"), pool_flavor("b")];
    let with_fpga = |node| sized(node, json!({FPGA: 1}));
    let job = guarded(requesting(json!({"cpu": 1, FPGA: 1})));
    for useless in [with_fpga(node("a", "m5.4xlarge")), with_fpga(tainted(fast("a"), "db"))] {
        let objects = [&groups, &flavors[..], &[useless, with_fpga(fast("b"))]].concat();
        Answer::of(&objects, &job).assert(&["a"], &["any"], &["unless its settings exclude or transform"]);
        Answer::of(&objects, &guarded(json!({}))).assert(&[], &["any"], &[]);
    }
}

#[test]
fn a_device_claim_is_tried_on_the_only_group_that_can_count_it() {
    let with_device = |node| labelled(node, json!({"device": "yes"}));
    let devices = |name, resource| resource_group(&[name], &[(resource, "4")]);
    let flavors = [pool_flavor("a"), pool_flavor("b"), flavor("dra", json!({"device": "yes"})), pool_flavor("other")];
    let objects = |groups: &[Value], nodes: &[Value]| [&queues(groups), &flavors[..], nodes].concat();
    let job = guarded(json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": "one"}]}));
    let two_groups = [cpu_group(&["a", "b"]), devices("dra", "example.com/claimed")];

    let only_on_b = [fast("a"), with_device(fast("b"))];
    Answer::of(&objects(&two_groups, &only_on_b), &job).assert(&["a"], &["b", "dra"], &[]);
    let on_neither = [fast("a"), fast("b"), with_device(fast("c"))];
    Answer::of(&objects(&two_groups, &on_neither), &job).assert(&[], &[], &["`a`", "`b`", "`dra`"]);

    // With a second group of devices, nothing says which of them the claim is counted against.
    let three_groups = [&two_groups[..], &[devices("other", "example.com/other")]].concat();
    Answer::of(&objects(&three_groups, &only_on_b), &job).assert(&[], &["a", "b"], &[]);
}

/// The objects of a file in `tests/placement/`, and the Job with which it ends.
fn case(name: &str) -> (Vec<Value>, Value) {
    let yaml = std::fs::read_to_string(format!("{}/tests/placement/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let documents = testing::documents(&yaml).into_iter();
    let documents = documents.filter(|document| !document.api_version.starts_with("resource.k8s.io/"));
    let mut objects: Vec<Value> = documents.map(|document| serde_json::from_str(&document.json).unwrap()).collect();
    let job = objects.pop().unwrap();
    (objects, job)
}

fn answer_to(name: &str) -> Answer {
    let (objects, job) = case(name);
    Answer::of(&objects, &job)
}

#[test]
fn allowed_flavors_binds_a_group_that_a_claim_or_a_transformation_reaches() {
    answer_to("allowed-flavors-by-claim").assert(&["dra-t4"], &["any", "a100"], &[]);
    answer_to("allowed-flavors-transformed").assert(&["t4m"], &["any", "a100m"], &["unless its settings"]);
}

#[test]
fn a_selector_that_only_the_second_flavors_nodes_match() {
    let (objects, job) = case("selector-on-second-flavor");
    let unguarded = Answer::of(&objects, &job);
    unguarded.assert(&[], &["r-genoa"], &["pod-fits-no-node: Kueue may give its pods the flavor `r-rome`"]);
    assert!(!unguarded.is_changed);
    Answer::of(&objects, &annotated(job, ALLOWED, "r-rome,r-genoa")).assert(&["r-rome"], &["r-genoa"], &[]);
}

#[test]
fn a_job_that_topology_leaves_no_flavor_is_told() {
    answer_to("topology-flavor-only").assert(&["m5a"], &[], &["`c6i-tas` takes only pods that ask for a topology"]);
    let without_flavor = answer_to("topology-without-flavor");
    assert!(without_flavor.eligible.is_empty());
    assert!(
        matches!(&without_flavor.findings[..], [one] if one.starts_with("no-acceptable-flavor") && one.contains("has no topology"))
    );
}

#[test]
fn a_request_of_zero_needs_a_flavor() {
    let answer = answer_to("zero-gpu-request");
    answer.assert(&["t4"], &["any"], &["deny no-acceptable-flavor"]);
    assert!(answer.help.starts_with("remove `nvidia.com/gpu: 0`"), "{}", answer.help);

    let (mut objects, job) = case("zero-gpu-request");
    objects.push(flavor("t4", json!({FAMILY: "c6i"})));
    assert_eq!(Answer::of(&objects, &job).eligible, ["any", "t4"]);
}
