//! `cpu-features` on cloud machines. `racks` has the tests for own hardware.

use super::*;

fn families(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({FAMILY: name})).collect()
}

#[test]
fn a_job_keeps_to_the_families_of_which_every_host_has_the_features() {
    let flavors = families(&["c6a", "m5", "c6i", "c7a", "c7i", "c7g"]);
    let cluster = fleet(&flavors, &[], &[]);
    for (baseline, features, expected) in [
        (None, "AVX-512", &["m5", "c6i", "c7a", "c7i"][..]),
        (None, "avx512_vnni", &["c6i", "c7a", "c7i"]),
        (None, "avx512f,amx_tile", &["c7i"]),
        (None, "sve", &["c7g"]),
        (Some("c6i"), "x86-64-v4", &["c6i", "c7a", "c7i"]),
        (Some("c6i"), "x86-64-v3", &["c6a", "c6i", "c7a", "c7i"]),
    ] {
        let job =
            baseline.iter().fold(annotated(job(), FEATURES, features), |job, text| annotated(job, BASELINE, text));
        let (stored, findings) = admit(&job, None, &cluster);
        assert_eq!(findings, [], "{features}");
        for test in [may_get, runs_on] {
            let passing = flavors.iter().filter(|labels| test(&stored, labels));
            assert_eq!(Vec::from_iter(passing.map(|labels| &labels[FAMILY])), expected, "{features}");
        }
        assert_eq!(denials(&validated(&job, None, &cluster)), ["unguarded-workload"], "{features}");
    }
}

#[test]
fn features_add_up_from_every_place_but_an_accelerator_job_has_only_its_own() {
    let flavors = families(&["c6a", "m5", "c6i", "c7a", "c7i"]);
    let policy = builders::flavor_policy("all", json!({"cpuFeatures": ["avx512f"]}));
    let namespace = annotated(builders::namespace("default"), FEATURES, "vaes");
    let usable = |job: &Value, others: &[Value]| {
        let stored = mutated(job, None, &fleet(&flavors, &[], others));
        flavors.iter().filter(|labels| runs_on(&stored, labels)).count()
    };
    let both = [policy, namespace];
    assert_eq!([&both[..1], &both[1..], &both].map(|others| usable(&job(), others)), [4, 4, 3]);

    let mut on_template = job();
    on_template["spec"]["template"]["metadata"] = json!({"annotations": {FEATURES: "avx512bf16"}});
    assert_eq!(usable(&on_template, &both), 2);

    let mut with_gpu = job();
    pod_spec(&mut with_gpu)["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": 1});
    assert_eq!(usable(&with_gpu, &both), 5);
}

#[test]
fn messages_name_the_missing_feature() {
    let cluster = fleet(&families(&["c6a", "m5", "c7g"]), &[], &[]);
    let of_job = |features| admit(&annotated(job(), FEATURES, features), None, &cluster).1;
    let queue = cpu_queue(&["f0", "f1"]);
    let of_object = |object: Value| validated(&object, None, &cluster);
    let old = mutated(&annotated(job(), FEATURES, "avx2"), None, &cluster);
    insta::assert_snapshot!(transcript([
        ("no flavor has it", of_job("avx512vnni")),
        ("a misspelled feature", of_job("avx521f")),
        ("an edit", admit(&annotated(old.clone(), FEATURES, "avx512f"), Some(&old), &cluster).1),
        ("a queue with a flavor that lacks it", of_object(annotated(queue, FEATURES, "avx512f"))),
        ("a policy", of_object(builders::flavor_policy("all", json!({"cpuFeatures": ["avx2", "sve"]})))),
        ("a family", of_object(builders::machine_family("rack", json!({"like": "icelake", "features": ["sve"]})))),
    ]));
}
