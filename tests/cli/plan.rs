//! `plan`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{pipe, read, run};

const NODES: &str = "--nodes tests/data/packing/nodes.csv";
const SHOP: &str = "tests/data/plan/shop.yaml";
/// Leaves the search out, for tests of the other strategies or of input and output.
const AT_ONCE: &str = "--time-limit 0";

/// How many pods of each name a JSON plan places on types that start with `prefix`.
fn placed(plan: &Value, prefix: &str) -> BTreeMap<String, u64> {
    let mut placed = BTreeMap::new();
    for node in
        plan["nodes"].as_array().unwrap().iter().filter(|node| node["type"].as_str().unwrap().starts_with(prefix))
    {
        for (name, each) in node["pods"].as_object().unwrap() {
            *placed.entry(name.clone()).or_default() += each.as_u64().unwrap() * node["count"].as_u64().unwrap();
        }
    }
    placed
}

/// Plans a set of `tests/data/packing` and compares it with the reference: its costs by column name.
fn against_reference(set: &str, flags: &str) -> (Value, BTreeMap<String, f64>) {
    let table = read("tests/data/packing/reference.csv");
    let row = table.lines().find(|line| line.starts_with(&format!("{set},"))).unwrap();
    let cells = table.lines().next().unwrap().split(',').zip(row.split(',')).skip(1);
    let reference: BTreeMap<String, f64> = cells.map(|(name, cell)| (name.to_owned(), cell.parse().unwrap())).collect();
    let plan = run(&format!("plan tests/data/packing/{set}.csv {NODES} --format json {flags}")).json();
    assert_eq!(placed(&plan, "").values().sum::<u64>() as f64, reference["pods"]);
    assert!(plan["lower_bound"].as_f64().unwrap() <= reference["best_known"]);
    (plan, reference)
}

#[test]
fn cheapest_is_within_a_tenth_of_a_per_cent_of_the_best_known() {
    for set in ["boutique", "openb-cpu", "openb-all"] {
        let (plan, reference) = against_reference(set, "--time-limit 1h");
        assert!(
            plan["cost_per_hour"].as_f64().unwrap() <= reference["best_known"] * 1.001,
            "{set}: {}",
            plan["cost_per_hour"]
        );
        assert!(plan["gap"].as_f64().unwrap() < 0.005, "{set}: {}", plan["gap"]);
    }
}

#[test]
fn the_other_strategies_are_within_two_per_cent_of_their_references() {
    for set in ["boutique", "openb-cpu", "openb-all"] {
        for strategy in ["single-type", "karpenter"] {
            let (plan, reference) = against_reference(set, &format!("--strategy {strategy} {AT_ONCE}"));
            let ratio = plan["cost_per_hour"].as_f64().unwrap() / reference[&strategy.replace('-', "_")];
            assert!((0.98..=1.02).contains(&ratio), "{set} by {strategy}: {ratio}");
        }
    }
}

#[test]
fn manifests_count_each_pod_once_and_honour_selectors() {
    let plan = run(&format!("plan {SHOP} --baseline c6i --format json {AT_ONCE}")).json();
    assert_eq!(json!(placed(&plan, "")), json!({"index": 3, "train": 1, "web": 12}));
    assert_eq!(placed(&plan, "r6i.")["index"], 3);
    // g4ad has the cheapest GPUs, but they are AMD's.
    assert!(!placed(&plan, "g4ad.").contains_key("train"));
    assert_eq!(plan["not_modelled"], json!(["the node label team (on index)", "topologySpreadConstraints (on web)"]));
}

#[test]
fn reservations_daemonsets_and_the_pod_limit_come_off_each_node() {
    let daemon = read(SHOP).rsplit("---").next().unwrap().to_owned();
    let pods = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "tiny"}, "spec": {
        "replicas": 57, "template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "1m"}}}]}},
    }});
    let plan =
        pipe("plan - --family c6i.large --strategy single-type --format json", format!("{daemon}---\n{pods}")).json();
    let left = ["cpu", "memory"].map(|resource| &plan["rationale"][resource]["left_for_workloads"]);
    assert_eq!(left, ["1730m", "2814Mi"]);
    // A c6i.large takes 29 pods, and the DaemonSet is one of them.
    assert_eq!(
        json!(
            plan["nodes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|node| [&node["count"], &node["pods"]["tiny"]])
                .collect::<Vec<_>>()
        ),
        json!([[1, 1], [2, 28]])
    );
}

#[test]
fn pods_stay_on_amd64_unless_told_otherwise() {
    let first_type = |flags: &str| {
        let plan = pipe(&format!("plan - --format json {flags}"), "name,cpu,memory\nweb,3,6Gi\n").json();
        let name = plan["nodes"][0]["type"].as_str().unwrap();
        run(&format!("catalog show {name} --format json")).json()["arch"].take()
    };
    assert_eq!(
        [first_type(""), first_type("--arch amd64,arm64"), first_type("--baseline c7g")],
        ["amd64", "arm64", "arm64"]
    );
}

#[test]
fn text_gives_nodes_cost_rationale_and_the_other_strategies() {
    insta::assert_snapshot!(
        "custom_shapes",
        run("plan tests/data/packing/boutique.csv --custom-shapes --min-nodes 3 --vcpus 2 --memory -3Gi")
    );
    insta::assert_snapshot!("text", run(&format!("plan {SHOP} --family c6i,r6i,g5")));
}

#[test]
fn kueue_output_passes_check_with_no_finding() {
    insta::assert_snapshot!("kueue", run(&format!("plan {SHOP} --baseline c6i --family c6i,r6i,g5 --format kueue")));
    let (cpu, all) = ("tests/data/packing/openb-cpu.csv", "tests/data/packing/openb-all.csv");
    let cases = [
        format!("{SHOP} --baseline c6i --tolerance 5%"),
        format!("{cpu} --baseline c6i,c7g"),
        format!("{cpu} --arch amd64,arm64"),
        format!("{cpu} --baseline gcp/c3"),
        format!("{cpu} --cloud azure"),
        format!("{all} {NODES}"),
        format!("{all} {NODES} --platform karpenter-aws"),
        format!("{cpu} --platform gke"),
        format!("{all} {NODES} --baseline c6i"),
        "tests/data/packing/boutique.csv --custom-shapes".to_owned(),
    ];
    for case in cases {
        let plan = run(&format!("plan {case} --format kueue {AT_ONCE}"));
        assert!(plan.stdout.contains("flavorguard.dev/cpu-baseline"), "{case}: {plan}");
        assert_eq!(pipe("check - --format json", plan.stdout).json()["findings"], json!([]), "{case}");
    }
}

#[test]
fn a_platform_with_a_family_label_gets_a_flavor_for_each_family() {
    let pods = "name,cpu,memory,replicas\nlarge,7,1Gi,2\nsmall,1500m,1Gi,1\n";
    let queue = pipe("plan - --family c6i.2xlarge,c6i.large --platform karpenter-aws --format kueue", pods).stdout;
    assert_eq!(queue.matches("kind: ResourceFlavor").count(), 1);
    assert!(queue.contains("karpenter.k8s.aws/instance-family: \"c6i\""), "{queue}");
    // Two nodes of 7910m and one of 1930m.
    assert!(queue.contains("{name: cpu, nominalQuota: \"17750m\"}"), "{queue}");
}

#[test]
fn what_cannot_be_planned_exits_2_with_the_cause() {
    let cases = [
        (NODES, "name,cpu,memory\nhuge,2,2Ti\n", "`huge` needs 2048Gi memory, but the largest node has only 1082712Mi"),
        (NODES, "name,cpu,memory,replicas\nmany,1,1Gi,9999999\n", "a plan takes at most 2000000"),
        ("", "kind: ConfigMap\n", "the input has no pods"),
        (
            "--baseline c6i --family m5",
            "name,cpu,memory\na,1,1Gi\n",
            "no machine type with a known price meets the baseline c6i",
        ),
        ("--baseline c6i --custom-shapes", "name,cpu,memory\na,1,1Gi\n", "custom shapes are e2 machines"),
        ("--baseline c6i --family c6i", "name,cpu,memory,gpu\na,1,1Gi,1\n", "only types that meet the baseline c6i"),
        ("--strategy karpenter --min-nodes 2", "", "applies only to --strategy single-type"),
    ];
    for (flags, input, cause) in cases {
        let run = pipe(&format!("plan - {flags}"), input);
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{run}");
    }
}

#[test]
fn a_queued_workload_is_planned_at_its_namespaces_baseline() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": "team", "annotations": {"flavorguard.dev/cpu-baseline": "c6i"},
    }});
    let job = |name: &str, labels: Value| {
        let container = json!({"resources": {"requests": {"cpu": "1500m"}}, "ports": [{"hostPort": 80}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": "team", "labels": labels},
            "spec": {"template": {"spec": {"containers": [container]}}}})
    };
    let input = json!([namespace, job("queued", json!({"kueue.x-k8s.io/queue-name": "q"})), job("free", json!({}))]);
    let plan = pipe("plan - --family m5a.large,m6i.large --format json", input.to_string()).json();
    assert_eq!(json!([placed(&plan, "m6i."), placed(&plan, "m5a.")]), json!([{"queued": 1}, {"free": 1}]));
    assert_eq!(plan["not_modelled"], json!(["hostPort (on free and queued)"]));
}

#[test]
fn nodes_that_the_catalog_lacks_pass_check_and_are_pointed_out() {
    let command = "plan tests/data/packing/boutique.csv --nodes - --format kueue --baseline c6i";
    let plan = pipe(command, "name,cpu,memory,price\nrack-big,16,64Gi,1\n");
    assert!(plan.stderr.contains("rack-big from --nodes, which meets no baseline"), "{plan}");
    assert!(plan.stderr.contains("the catalog does not list rack-big"), "{plan}");
    assert_eq!(pipe("check - --format json", plan.stdout).json()["findings"], json!([]));
}

#[test]
fn thousands_separators_are_read_or_refused() {
    let command = "plan tests/data/packing/boutique.csv --nodes - --format json";
    for nodes in ["name,cpu,memory,price\nn,8,8Gi,\"1,212.5\"\n", "name;cpu;memory;price\nn;8;8Gi;1.212,5\n"] {
        assert_eq!(pipe(command, nodes).json()["cost_per_hour"], 1212.5, "{nodes}");
    }
    for (row, meant) in [("a;1.500m;1Gi", "looks like 1500m"), ("a;1;1,024Mi", "looks like 1024Mi")] {
        let run = pipe("plan -", format!("name;cpu;memory\n{row}\n"));
        assert!(run.status == 2 && run.stderr.contains(meant), "{run}");
    }
}

#[test]
fn a_row_that_is_taken_for_a_comment_is_named() {
    let run = pipe("plan - --family c6i.large", "name,cpu,memory\n# the shop, mostly\n#1 web,1,1Gi\napi,1,1Gi\n");
    assert_eq!(run.stderr, "note: <stdin>: the row `#1 web` is left out, as `#` starts a comment\n");
}

#[test]
fn features_limit_the_machines_and_reach_the_queue() {
    let pods = "name,cpu,memory,gpu,replicas\nweb,3,4Gi,0,10\n";
    let queue = pipe("plan - --features amx --format kueue", pods).stdout;
    assert!(
        queue.contains(r#"flavorguard.dev/cpu-features: "amx""#) && queue.contains("flavorguard.dev/cpu-baseline"),
        "{queue}"
    );
    let checked = pipe("check -", queue);
    assert_eq!(checked.status, 0, "{checked}");

    let job = serde_json::json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "infer", "annotations": {"flavorguard.dev/cpu-features": "sve"}},
        "spec": {"template": {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}}},
    });
    let flavors = pipe("plan - --format kueue", job.to_string()).stdout;
    let rented =
        flavors.lines().find_map(|line| line.trim().strip_prefix("node.kubernetes.io/instance-type: ")).unwrap();
    let features = run(&format!("catalog show {} --format json", rented.trim_matches('"'))).json()["features"].take();
    assert!(features.as_array().unwrap().contains(&"sve".into()), "{rented}: {features}");
}
