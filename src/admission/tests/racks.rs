//! Own hardware, which Node Feature Discovery or a MachineFamily's selector describes.

use super::*;
use crate::snapshot::{Key, Kind};

const NFD: &str = "feature.node.kubernetes.io/cpu-";

/// The labels of a node in `pool` whose CPU has these ids, with spaces between them, and these flags.
fn rack(pool: &str, ids: &str, flags: &[&str]) -> Value {
    let ids = ["vendor_id", "family", "id"].into_iter().zip(ids.split(' '));
    let ids = ids.map(|(key, value)| (format!("{NFD}model.{key}"), value));
    let flags = flags.iter().map(|flag| (format!("{NFD}cpuid.{flag}"), "true"));
    ids.chain(flags).chain([("pool".to_owned(), pool)]).collect()
}

fn broadwell(pool: &str) -> Value {
    rack(pool, "Intel 6 79", &["AVX2"])
}

fn icelake(pool: &str) -> Value {
    rack(pool, "Intel 6 106", &["AVX2", "AVX512F", "AVX512VNNI"])
}

fn milan(pool: &str) -> Value {
    rack(pool, "AMD 25 1", &["AVX2"])
}

fn with(labels: &Value, key: &str, value: &str) -> Value {
    let mut labels = labels.clone();
    labels[key] = value.into();
    labels
}

fn pools(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({"pool": name})).collect()
}

/// Submits a Job with these annotations, which must pass with no finding, and tells on which of `nodes` it may run.
#[track_caller]
fn placed(annotations: &[(&str, &str)], nodes: &[&Value], cluster: &Snapshot) -> (Value, Vec<bool>) {
    let job = annotations.iter().fold(job(), |job, (key, text)| annotated(job, key, text));
    let (stored, findings) = admit(&job, None, cluster);
    assert_eq!(findings, [], "for {stored}");
    let runs = nodes.iter().map(|labels| runs_on(&stored, labels)).collect();
    (stored, runs)
}

#[test]
fn one_annotation_is_enough_for_flavors_by_pool_mixed_or_without_labels() {
    for baseline in ["icelake", "Ice Lake", "c6i", "zen3"] {
        let nodes = [&broadwell("old"), &icelake("new"), &broadwell("mixed"), &milan("mixed")];
        for flavors in [pools(&["old", "mixed", "new"]), vec![json!({})]] {
            let (stored, runs) = placed(&[(BASELINE, baseline)], &nodes, &fleet(&flavors, &nodes, &[]));
            assert_eq!(runs, [false, true, false, true], "{baseline} on {flavors:?}");
            assert!(flavors.iter().all(|labels| may_get(&stored, labels) == (labels["pool"] != "old")), "{stored}");
        }
    }
}

#[test]
fn a_job_on_racks_of_three_kinds_gains_under_two_kilobytes() {
    let nodes = [&broadwell("old"), &icelake("new"), &milan("new"), &rack("new", "AMD 23 49", &[])];
    let (stored, runs) = placed(&[(BASELINE, "icelake")], &nodes, &fleet(&pools(&["old", "new"]), &nodes, &[]));
    assert_eq!(runs, [false, true, true, true]);
    let gain = stored.to_string().len() - annotated(job(), BASELINE, "icelake").to_string().len();
    assert!(gain < 2048, "{gain} bytes: {stored}");
}

#[test]
fn designs_that_share_a_model_are_told_apart_by_their_flags() {
    let flags: [&[&str]; 3] = [&[], &["AVX512VNNI"], &["AVX512VNNI", "AVX512BF16"]];
    let [skylake, cascade_lake, cooper_lake] = flags.map(|flags| rack("a", "Intel 6 85", flags));
    let nodes = [&skylake, &cascade_lake, &cooper_lake, &rack("a", "Intel 6 143", &["AVX512VNNI", "AVX512BF16"])];
    let cluster = fleet(&pools(&["a"]), &nodes, &[]);
    // Cooper Lake has no score, and the slowest Skylake part is faster than the slowest Cascade Lake.
    for (baseline, tolerance, expected) in [
        ("skylake", "15%", [true, true, false, true]),
        ("skylake", "0%", [true, false, false, true]),
        ("cascadelake", "0%", [false, true, false, true]),
        ("icelake", "15%", [false, false, false, true]),
    ] {
        let annotations = [(BASELINE, baseline), ("flavorguard.dev/cpu-tolerance", tolerance)];
        assert_eq!(placed(&annotations, &nodes, &cluster).1, expected, "{baseline} within {tolerance}");
    }
}

#[test]
fn features_go_by_each_nodes_own_flags() {
    let (hiding, desktop) = (rack("virtual", "Intel 6 106", &["AVX2"]), rack("desktops", "AMD 25 97", &["AVX512F"]));
    let nodes = [&milan("amd"), &hiding, &icelake("new"), &desktop];
    let flavors = pools(&["amd", "virtual", "new", "desktops"]);
    let cluster = fleet(&flavors, &nodes, &[]);
    for (annotations, expected) in [
        (&[(FEATURES, "avx512f")][..], [false, false, true, true]),
        (&[(FEATURES, "x86-64-v4"), (BASELINE, "rome")], [false, false, true, false]),
    ] {
        let (stored, runs) = placed(annotations, &nodes, &cluster);
        assert_eq!(runs, expected, "{annotations:?}");
        assert_eq!(Vec::from_iter(flavors.iter().map(|labels| may_get(&stored, labels))), expected, "{annotations:?}");
    }
}

#[test]
fn a_known_type_comes_before_what_is_discovered_and_an_unknown_one_does_not() {
    let burstable = with(&rack("a", "Intel 6 106", &[]), TYPE, "t3.large");
    let [cloud, slow_k3s, fast_k3s] =
        [json!({"pool": "a", TYPE: "c7i.large"}), with(&broadwell("a"), TYPE, "k3s"), with(&icelake("a"), TYPE, "k3s")];
    let nodes = [&burstable, &cloud, &slow_k3s, &fast_k3s, &milan("a")];
    let (_, runs) = placed(&[(BASELINE, "c6i")], &nodes, &fleet(&pools(&["a"]), &nodes, &[]));
    assert_eq!(runs, [false, true, false, true, true]);
}

#[test]
fn discovery_on_cloud_nodes_changes_no_affinity() {
    let plain = json!({"pool": "a", TYPE: "c6i.large"});
    let affinity = |node: &Value| placed(&[(BASELINE, "c6i")], &[], &fleet(&pools(&["a", "b"]), &[node], &[])).0;
    assert_eq!(affinity(&with(&icelake("a"), TYPE, "c6i.large")), affinity(&plain));
}

fn selecting(name: &str, like: &str, labels: Value) -> Value {
    builders::machine_family(name, json!({"like": like, "nodeSelector": labels}))
}

#[test]
fn a_selector_comes_before_a_type_and_before_discovery_and_the_longest_comes_first() {
    let families = [
        selecting("throttled", "haswell", json!({"capped": "true"})),
        selecting("hall", "genoa", json!({"hall": "b"})),
        selecting("old-corner", "broadwell", json!({"hall": "b", "row": "9"})),
    ];
    let [hall, corner] = [json!({"pool": "a", "hall": "b", "row": "1"}), json!({"pool": "a", "hall": "b", "row": "9"})];
    let cloud = json!({"pool": "a", TYPE: "c7i.large"});
    let [capped_rack, capped_cloud] = [&icelake("a"), &cloud].map(|labels| with(labels, "capped", "true"));
    let upgraded = with(&with(&broadwell("a"), "hall", "b"), TYPE, "m5.large");
    let nodes = [&hall, &corner, &icelake("a"), &capped_rack, &cloud, &capped_cloud, &upgraded];
    let (_, runs) = placed(&[(BASELINE, "icelake")], &nodes, &fleet(&pools(&["a"]), &nodes, &families));
    assert_eq!(runs, [true, false, true, false, true, false, true]);
}

#[test]
fn nodes_follow_a_family_that_comes_changes_and_goes() {
    let (a, b) = (json!({"pool": "a", "cpu": "x"}), json!({"pool": "b", "cpu": "y"}));
    let others = [selecting("y", "genoa", json!({"cpu": "y"}))];
    let mut cluster = fleet(&pools(&["a", "b"]), &[&a, &b], &others);
    let takes_a =
        |cluster: &Snapshot| may_get(&placed(&[(BASELINE, "icelake")], &[], cluster).0, &json!({"pool": "a"}));
    assert!(!takes_a(&cluster));
    for (like, expected) in [("genoa", true), ("haswell", false), ("turin", true)] {
        let family = selecting("x", like, json!({"cpu": "x"}));
        cluster.insert(crate::snapshot::Object::parse(Kind::MachineFamily, &family.to_string()).unwrap());
        assert_eq!(takes_a(&cluster), expected, "like {like}");
    }
    cluster.remove(&Key::new(Kind::Node, None, "n0"));
    assert!(cluster.flavor("f0").unwrap().nodes.is_empty());
}

#[test]
fn a_flavor_that_names_its_cpu_gets_no_list_of_cloud_types_outside_a_cloud() {
    let node_labels = json!({"pool": "a"});
    let declared = annotated(flavor("f0", node_labels.clone()), "flavorguard.dev/instance-families", "Ice Lake, zen4");
    let cluster = fleet(&pools(&["a"]), &[&node_labels], &[declared]);
    let (stored, runs) = placed(&[(BASELINE, "c6i"), (FEATURES, "avx512f")], &[&node_labels], &cluster);
    assert_eq!(runs, [true]);
    assert!(stored.to_string().len() < 1024, "{stored}");
}

#[test]
fn a_users_family_wins_over_the_design_of_its_name() {
    let nodes = [&icelake("a"), &broadwell("a")];
    let cluster = fleet(&pools(&["a"]), &nodes, &[builders::machine_family("genoa", json!({"like": "haswell"}))]);
    assert_eq!(placed(&[(BASELINE, "genoa")], &nodes, &cluster).1, [true, true]);
}

/// The mutating webhook fails open, so these terms can reach the validating one as a tenant wrote them.
#[test]
fn terms_that_only_resemble_ours_are_refused() {
    let families = [
        selecting("hall", "genoa", json!({"hall": "b"})),
        selecting("old", "haswell", json!({"hall": "b", "row": "9"})),
    ];
    let nodes = [&icelake("a"), &json!({"pool": "a", "hall": "b"})];
    let cluster = fleet(&pools(&["a"]), &nodes, &families);
    let job = annotated(annotated(job(), BASELINE, "icelake"), FEATURES, "avx512f");
    let ours = terms(&mutated(&job, None, &cluster));
    assert_eq!(ours.len(), 2, "{ours:?}");
    let verdict = |term: Value| denials(&validated(&with_terms(job.clone(), json!([term])), None, &cluster));
    for term in &ours {
        assert_eq!(verdict(term.clone()), [""; 0]);
        for (index, expression) in term["matchExpressions"].as_array().unwrap().iter().enumerate() {
            let mut without = term.clone();
            without["matchExpressions"].as_array_mut().unwrap().remove(index);
            assert_eq!(verdict(without), ["unguarded-workload"], "without {expression}");
            if expression["operator"] == "In" {
                let mut wider = term.clone();
                wider["matchExpressions"][index]["values"].as_array_mut().unwrap().push("79".into());
                assert_eq!(verdict(wider), ["unguarded-workload"], "with more than {expression}");
            }
        }
    }
}

#[test]
fn messages_name_the_cpu() {
    let nodes = [&broadwell("old"), &milan("amd"), &icelake("new")];
    let cluster = fleet(&pools(&["old", "amd"]), &nodes, &[]);
    let of_job = |key, text| admit(&annotated(job(), key, text), None, &cluster).1;
    let queue = cpu_queue(&["f1", "f0"]);
    let of_object = |object: Value| validated(&object, None, &cluster);
    insta::assert_snapshot!(transcript([
        ("every rack is too slow", of_job(BASELINE, "turin")),
        ("no rack has the feature", of_job(FEATURES, "avx512f")),
        ("a misspelled design", of_job(BASELINE, "icelak")),
        ("a design with no score", of_job(BASELINE, "bergamo")),
        ("a slower fallback", of_object(queue.clone())),
        ("a queue with a slow rack", of_object(annotated(queue, BASELINE, "milan"))),
        ("an empty selector", of_object(selecting("rack", "genoa", json!({})))),
        ("an impossible selector", of_object(selecting("rack", "genoa", json!({"cpu": "AMD EPYC"})))),
    ]));
}

#[test]
fn a_flavors_annotation_does_not_speak_for_a_node_whose_labels_contradict_it() {
    let nodes = [&broadwell("a"), &icelake("a")];
    let declared = annotated(flavor("f0", json!({"pool": "a"})), "flavorguard.dev/instance-families", "icelake");
    let cluster = fleet(&pools(&["a"]), &nodes, &[declared]);
    for annotation in [(BASELINE, "icelake"), (FEATURES, "avx512f")] {
        assert_eq!(placed(&[annotation], &nodes, &cluster).1, [false, true]);
    }
}

#[test]
fn a_flavor_keyed_by_a_type_of_another_cloud_is_judged_by_its_nodes() {
    let nodes = [&with(&broadwell("a"), TYPE, "VM.Standard.B1"), &with(&milan("a"), TYPE, "VM.Standard.E4.Flex")];
    let flavors = nodes.map(|labels| json!({TYPE: labels[TYPE]}));
    let (stored, runs) = placed(&[(BASELINE, "icelake")], &nodes, &fleet(&flavors, &nodes, &[]));
    assert_eq!(runs, [false, true]);
    assert_eq!(flavors.map(|labels| may_get(&stored, &labels)), [false, true]);
}

#[test]
fn a_flavor_keyed_by_discovered_labels_needs_no_node() {
    let flavors = [rack("a", "Intel 6 79", &[]), rack("a", "Intel 6 106", &[])];
    let (stored, runs) =
        placed(&[(BASELINE, "icelake")], &[&broadwell("a"), &icelake("a")], &fleet(&flavors, &[], &[]));
    assert_eq!(runs, [false, true]);
    assert_eq!(flavors.map(|labels| may_get(&stored, &labels)), [false, true]);
    assert!(stored.to_string().len() < 2048, "{stored}");
}

#[test]
fn a_family_like_a_design_without_a_score_has_its_features() {
    let family = builders::machine_family("dense", json!({"like": "bergamo", "nodeSelector": {"pool": "a"}}));
    assert_eq!(validated(&family, None, &cluster_of([])), []);
    let node = json!({"pool": "a"});
    assert_eq!(placed(&[(FEATURES, "avx512f")], &[&node], &fleet(&pools(&["a"]), &[&node], &[family])).1, [true]);
}
