//! Holds the webhook, `check`, `mutate`, `explain` and `plan` to the same answers, on generated clusters.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::tests::{Answers, BASELINE, FAMILY, TYPE, demands};
use crate::dev::builders::{self, annotated};
use crate::dev::testing;
use crate::finding::Severity;
use crate::placement::tests::model::{ModelLabels, kueue_picks};

/// Flavors of every acceptability, known by their labels, their annotation, their Nodes, or not at all.
fn flavors() -> Vec<Value> {
    let declared = |name, families| {
        annotated(builders::flavor(name, json!({"pool": name})), "flavorguard.dev/instance-families", families)
    };
    let mut tainted = builders::flavor("tainted", json!({FAMILY: "c7a"}));
    tainted["spec"]["nodeTaints"] = json!([{"key": "spot", "effect": "NoSchedule"}]);
    vec![
        builders::flavor("unlabelled", json!({})),
        builders::flavor("m5", json!({FAMILY: "m5"})),
        builders::flavor("p5en", json!({FAMILY: "p5en"})),
        builders::flavor("small", json!({TYPE: "c6i.large"})),
        builders::flavor("by-nodes", json!({"pool": "by-nodes"})),
        declared("slow", "m5"),
        declared("mixed", "m5,c6i"),
        declared("unscored", "p5en"),
        tainted,
        builders::flavor("c7i", json!({FAMILY: "c7i"})),
    ]
}

fn with_baseline(object: Value, baseline: Option<&str>) -> Value {
    baseline.map_or(object.clone(), |baseline| annotated(object, BASELINE, baseline))
}

fn baseline(probability: f64) -> impl Strategy<Value = Option<&'static str>> {
    weighted(probability, select(vec!["c6i", "c6i", "c6i", "m5", "c7i", "c7g"]))
}

/// A ClusterQueue over some of the flavors, reached through the LocalQueue `default`, and perhaps a Node.
fn cluster() -> impl Strategy<Value = Vec<Value>> {
    let flavors = subsequence(flavors(), 1..4).prop_shuffle();
    let node_type = weighted(0.7, select(vec!["m5.4xlarge", "c6i.large", "c7i.4xlarge", "mystery"]));
    let baselines = (baseline(0.6), baseline(0.2), baseline(0.1));
    (flavors, node_type, baselines).prop_map(|(flavors, node_type, (on_queue, on_local_queue, on_namespace))| {
        let names: Vec<&str> = flavors.iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap()).collect();
        let group = builders::resource_group(&names, &[("cpu", "16"), ("nvidia.com/gpu", "4")]);
        let mut objects = vec![
            with_baseline(builders::cluster_queue("batch", &[group]), on_queue),
            with_baseline(builders::local_queue("default", "batch"), on_local_queue),
            with_baseline(builders::namespace("default"), on_namespace),
        ];
        objects.extend(node_type.map(|name| builders::node("n", json!({"pool": "by-nodes", TYPE: name}))));
        [flavors, objects].concat()
    })
}

fn job() -> impl Strategy<Value = Value> {
    let selectors =
        vec![json!({FAMILY: "m5"}), json!({FAMILY: "c6i"}), json!({TYPE: "p5en.48xlarge"}), json!({"pool": "mixed"})];
    let requests = select(vec![
        json!({"cpu": 1}),
        json!({"cpu": 1}),
        json!({"cpu": 8}),
        json!({"cpu": 100}),
        json!({"cpu": 1, "nvidia.com/gpu": 1}),
    ]);
    let pod = (requests, weighted(0.3, select(selectors)), any::<bool>());
    let metadata = (any::<bool>(), baseline(0.15), baseline(0.1), prop::bool::weighted(0.15));
    (pod, metadata).prop_map(|((requests, selector, tolerates), (is_labelled, on_job, on_template, is_restricted))| {
        let mut pod = builders::pod_spec(requests);
        pod["nodeSelector"] = selector.into();
        pod["tolerations"] = tolerates.then(|| json!([{"key": "spot", "operator": "Exists"}])).into();
        let mut job = with_baseline(builders::job("render", pod), on_job);
        job["spec"]["template"] = with_baseline(job["spec"]["template"].take(), on_template);
        // The flavor is named once the cluster is known.
        let job = if is_restricted { annotated(job, "flavorguard.dev/allowed-flavors", "") } else { job };
        if is_labelled { builders::queued(job, "default") } else { job }
    })
}

/// The word that `explain` gives each flavor, such as `eligible`, by the flavor's name.
fn words(page: &str) -> BTreeMap<&str, &str> {
    let lines = page.lines().map(str::trim);
    let pairs = lines.clone().zip(lines.skip(1)).filter_map(|(flavor_line, outcome_line)| {
        let (_, rest) = flavor_line.split_once(". ").filter(|(number, _)| number.parse::<u8>().is_ok())?;
        Some((rest.split_once(' ')?.0, outcome_line.split_once([':', ','])?.0))
    });
    pairs.collect()
}

/// Checks one cluster and job, and returns the kinds of answer that it met.
fn check_agreement(cluster: &[Value], job: &Value) -> Vec<String> {
    let objects = [cluster, std::slice::from_ref(job)].concat();
    let Answers { findings, stored, page } = Answers::of(&objects);

    // The webhook against `mutate` and `check`.
    let snapshot = testing::cluster_of(cluster.to_vec());
    assert_eq!(testing::mutated(job, None, &snapshot), stored);
    assert_eq!(testing::validated(&stored, None, &snapshot), findings);

    // `explain` against the patch and the findings.
    let is_refused = findings.iter().any(|finding| finding.severity == Severity::Deny);
    assert_eq!(page.contains("would be refused:"), is_refused, "{page}");
    assert_eq!(page.contains("affinity that is added"), stored != *job && !is_refused, "{page}");
    assert!(!(is_refused && page.contains("may run")), "{page}");
    let words = words(&page);
    assert!(!words.is_empty(), "{page}");
    for (name, word) in &words {
        let says = |phrase: String| findings.iter().any(|finding| finding.message.contains(&phrase));
        let may_strand =
            says(format!("the flavor `{name}`, where they would never")) || says(format!("flavor `{name}` is "));
        let flavor = cluster.iter().find(|object| object["metadata"]["name"] == *name).unwrap();
        let labels: ModelLabels = serde_json::from_value(flavor["spec"]["nodeLabels"].clone()).unwrap();
        let passes_kueue = kueue_picks(&stored["spec"]["template"]["spec"], &labels, &Vec::from_iter(labels.keys()));
        let is_untolerated = *name == "tainted" && job["spec"]["template"]["spec"]["tolerations"].is_null();
        let agrees = match *word {
            "eligible" => {
                passes_kueue && !may_strand && !says("can use no flavor".into()) && !says("never admits".into())
            }
            "not skipped" => passes_kueue && !findings.is_empty(),
            "skipped" => !may_strand && (!passes_kueue || is_untolerated || page.contains("cpu needed")),
            other => panic!("explain has no word {other}"),
        };
        assert!(agrees, "{name} is {word}, and the findings are {findings:#?}\n{page}");
    }
    let has_eligible_flavor = words.values().any(|word| *word == "eligible");
    assert!(has_eligible_flavor || !findings.is_empty(), "no flavor is eligible, and nothing says so\n{page}");

    // `plan` against the baselines that the webhook recorded.
    let applied = stored["metadata"]["annotations"]["flavorguard.dev/applied"].as_str().unwrap_or("{}");
    let reasons: Option<Vec<String>> =
        serde_json::from_value(serde_json::from_str::<Value>(applied).unwrap()["why"].take()).unwrap();
    let recorded: BTreeSet<String> =
        reasons.iter().flatten().filter_map(|why| Some(why.split_once(" from ")?.0.to_owned())).collect();
    let planned: BTreeSet<String> =
        demands(&objects).pods[0].constraints.baselines.iter().map(ToString::to_string).collect();
    assert_eq!(planned, recorded);

    let rules = findings.iter().map(|finding| finding.rule);
    words.into_values().chain(rules).map(str::to_owned).collect()
}

#[test]
fn the_webhook_check_explain_and_plan_give_the_same_answer() {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let met = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(config).run(&(cluster(), job()), |(cluster, mut job)| {
        if let Some(allowed) = job.pointer_mut("/metadata/annotations/flavorguard.dev~1allowed-flavors") {
            *allowed = cluster[0]["metadata"]["name"].clone();
        }
        met.borrow_mut().extend(check_agreement(&cluster, &job));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));

    // A generator that stopped reaching one of these would make the property hold for nothing.
    let words = ["eligible", "skipped", "not skipped"];
    let rules = ["no-acceptable-flavor", "pod-fits-no-node", "unadmittable-workload", "unskippable-flavor"];
    for answer in words.into_iter().chain(rules) {
        assert!(met.borrow().contains(answer), "no case came to {answer}");
    }
}
